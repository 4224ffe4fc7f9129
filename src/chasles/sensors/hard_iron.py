"""Finding a magnetometer's own offset, from a recording whose tilt is known.

With the offset taken away, the field's strength and its vertical part stay the same however the
sensor turns. No heading enters, so an offset that has spoilt the heading is still found.
"""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array

_MOST_BLOCKS, _FEWEST_BLOCKS, _STEPS = 400, 25, 40
# The field also changes from place to place, which this few independent samples stand for.
_PLACES = 10
# The offset that is expected, and the least scatter, as shares of the field.
_PRIOR, _NOISE = 0.1, 0.002
# An offset must leave no more than this share of the scatter.
_PROOF = 0.65


def hard_iron(fields: Array, axes: Array) -> Array:
    """Return the offset (3,), or zeros if none is proven.

    `fields` (blocks, 3) are in the world, and `axes` (blocks, 3, 3) took them there.
    """
    rows = np.flatnonzero(np.isfinite(fields).all(axis=1))
    if len(rows) < _FEWEST_BLOCKS:
        return np.zeros(3)
    # Evenly along the way turned, since a long rest shows just one attitude.
    way = np.cumsum(np.linalg.norm(np.diff(axes[rows], axis=0), axis=(1, 2)))
    rows = rows[np.unique(np.searchsorted(way, np.linspace(0, way[-1], _MOST_BLOCKS)))]
    fields, axes = fields[rows], axes[rows]
    size = np.median(np.linalg.norm(fields, axis=1))
    offset, scatters = np.zeros(3), []
    for _ in range(_STEPS):
        # A step of Gauss and Newton, with Cauchy's weights.
        rest = fields - axes @ offset
        strength = np.linalg.norm(rest, axis=1)
        parts = np.column_stack([strength, rest[:, 2]])
        along = (rest[:, None] @ axes)[:, 0] / strength[:, None]
        slopes = np.stack([along, axes[:, 2]], axis=1)
        squares = ((parts - np.median(parts, axis=0)) ** 2).sum(axis=1)
        scatters.append(np.median(squares) + (_NOISE * size) ** 2)
        weights = 1 / (1 + squares / (4 * scatters[-1]))
        weights /= weights.sum()
        slopes -= np.tensordot(weights, slopes, 1)
        weighted = (slopes * weights[:, None, None]).reshape(-1, 3).T
        ridge = scatters[-1] / (_PLACES * (_PRIOR * size) ** 2)
        normal = weighted @ slopes.reshape(-1, 3) + ridge * np.eye(3)
        step = np.linalg.solve(normal, weighted @ parts.ravel() - ridge * offset)
        offset = offset + step
        if np.linalg.norm(step) < _NOISE * size / 4:
            break
    return offset * (scatters[-1] < _PROOF**2 * scatters[0])
