"""The turns that only rename axes."""

from __future__ import annotations

import itertools

import numpy as np

from ...engine.arrays import Array
from ...groups.so3 import SO3
from ...trajectories.axes import change_of_axes
from . import rule

_WORLDS = [("ned", "enu"), ("y-up", "z-up"), ("opencv", "opengl"), ("opencv", "ros")]
_BODIES = [("opencv", "opengl"), ("opencv", "ros"), ("opengl", "ros"), ("frd", "flu")]
_MOUNTS = np.stack([change_of_axes(pair) for pair in _BODIES])
_SIGNED = [
    np.eye(3)[list(order)] * signs
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
_SWAPS = np.stack([m for m in _SIGNED if np.linalg.det(m) > 0]) + 0.0
# Negated, these are the plain reflections.
_HALF_TURNS = _SWAPS[np.trace(_SWAPS, axis1=1, axis2=2) == -1]


def _angles(turns: SO3, matrices: Array) -> Array:
    """Return the angle (..., K) to each of K matrices, from the chordal distance."""
    chords = np.linalg.norm(turns.as_matrix()[..., None, :, :] - matrices, axis=(-1, -2))
    return 2 * np.arcsin(np.minimum(chords / 8**0.5, 1))


def nearest_swap(turns: SO3) -> tuple[Array, Array]:
    """Return the nearest matrices that only reorder and negate axes, and the angles that remain."""
    angles = _angles(turns, _SWAPS)
    return _SWAPS[angles.argmin(-1)], angles.min(-1)


def swap_names(matrix: Array, side: str) -> list[tuple[str, str]]:
    """Return the pairs of conventions that a signed permutation goes between."""
    known = _WORLDS if side == "world" else _BODIES
    pairs = list(itertools.chain.from_iterable((pair, pair[::-1]) for pair in known))
    names = [x for x in pairs if (change_of_axes(x, world=side == "world") == matrix).all()]
    letters = "".join(("rfu" if x.sum() > 0 else "lbd")[abs(x).argmax()] for x in matrix.T)
    return names or [(letters, "rfu")]


def turn_charges(bodies: SO3, is_mirror: Array = None) -> Array:
    """Count each turn of the body in faults. A gyro's mirror has paid for one sign or one swap."""
    is_large = bodies.angle() > rule.LARGE_TURN
    if is_mirror is not None:
        return np.where(is_mirror, _angles(bodies, _HALF_TURNS).min(-1) > rule.NEAR_AXES, is_large)
    to_known = _angles(bodies, np.concatenate([_MOUNTS, _MOUNTS.mT])).min(-1)
    return is_large * np.where(to_known < rule.NEAR_AXES, 0.5, 1)
