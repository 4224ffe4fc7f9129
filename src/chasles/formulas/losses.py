"""Losses between rotations, as functions of the rotation that takes one to the other."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..engine.graph import Scalar
from ..engine.scalars import not_, select, sign
from .linear import Vec
from .quaternion import Quat
from .so2 import Rotation2
from .so3 import Rotation3

R = TypeVar("R", Rotation2, Rotation3)

LOSSES: dict[str, Callable[[Rotation3], Scalar]] = {
    "geodesic": lambda error: error.angle(),
    "geodesic_squared": lambda error: error.log().squared_norm(),
    "chordal": lambda error: 8 * error.q.v.squared_norm(),
    # This is 2 - 2|w|, without the cancellation.
    "quaternion": lambda error: 2 * error.q.v.squared_norm() / (1 + abs(error.q.w)),
}


def in_space(rotation: Rotation2 | Rotation3) -> Rotation3:
    """Read a rotation of the plane as a turn about z."""
    if isinstance(rotation, Rotation3):
        return rotation
    return Rotation3.exp(Vec(0.0, 0.0, *rotation.log()))


def nearest_turn(error: R, turns: Sequence[R]) -> R:
    """Return the first of the turns that are nearest to the error, or a missing one."""
    best = turns[0]
    least: Scalar = math.inf
    for turn in turns:
        a, b = Vec(*turn), Vec(*error)
        gap = (b - (a * sign(a.dot(b)) if isinstance(error, Rotation3) else a)).squared_norm()
        wins = (gap < least) | not_(a.is_finite())
        best, least = select(wins, turn, best), select(wins, gap, least)
    return best


def without_twist(error: Rotation3, axis: Vec) -> Rotation3:
    """Return a rotation by the least angle left after any turn about the axis."""
    n = axis.direction("the axis of symmetry")
    along = error.q.v.dot(n)
    return Rotation3(Quat(Vec(error.q.w, along).norm(), error.q.v - n * along))
