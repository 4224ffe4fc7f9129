"""A grid on SO3 whose cells have equal volumes.

It is the product of HEALPix's 12 n² directions (Górski and others, 2005) and of 6 n turns about
each, after Yershova, Jain, LaValle and Mitchell, "Generating uniform incremental grids on SO(3)
using the Hopf fibration" (2010).
"""

from __future__ import annotations

import operator

import numpy as np

from ..engine.arrays import Array


def _directions(n: int) -> tuple[Array, Array]:
    """Return the colatitudes and longitudes of HEALPix's pixels, ring by ring from the north."""
    rings = np.arange(1, 4 * n)
    to_pole = np.minimum(rings, 4 * n - rings)
    is_polar, sizes = to_pole < n, 4 * np.minimum(to_pole, n)
    heights = np.where(is_polar, 1 - to_pole**2 / (3 * n * n), (4 * n - 2 * to_pole) / (3 * n))
    shifts = np.where(is_polar | ((rings - n) % 2 == 0), 0.5, 0.0)
    longitudes = [(np.arange(k) + shift) / k for k, shift in zip(sizes, shifts, strict=True)]
    colatitudes = np.arccos(heights * np.sign(2 * n - rings))
    return colatitudes.repeat(sizes), 2 * np.pi * np.concatenate(longitudes)


def grid_angles(count: int) -> Array:
    """Return the intrinsic zyz angles (72 n³, 3), for the least n that gives `count` or more."""
    if operator.index(count) < 1:
        raise ValueError(f"count must be 1 or more, not {count}")
    n = round((count / 72) ** (1 / 3))
    n += 72 * n**3 < count
    colatitudes, longitudes = (x[:, None] for x in _directions(n))
    twists = (np.arange(6 * n) + 0.5) * (2 * np.pi / (6 * n))
    angles = np.broadcast_arrays(longitudes, colatitudes, twists - longitudes)
    return np.stack(angles, -1).reshape(-1, 3)
