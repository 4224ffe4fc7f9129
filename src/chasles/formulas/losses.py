"""Losses between rotations, as functions of the rotation that takes one to the other."""

from __future__ import annotations

from collections.abc import Callable

from ..engine.graph import Scalar
from .linear import Vec
from .quaternion import Quat
from .so2 import Rotation2
from .so3 import Rotation3

LOSSES: dict[str, Callable[[Rotation3], Scalar]] = {
    "geodesic": lambda error: error.angle(),
    "geodesic_squared": lambda error: error.log().squared_norm(),
    "chordal": lambda error: 8 * error.q.v.squared_norm(),
    # This is 2 - 2|w|, without the cancellation.
    "quaternion": lambda error: 2 * error.q.v.squared_norm() / (1 + abs(error.q.w)),
}


def as_rotation3(rotation: Rotation2 | Rotation3) -> Rotation3:
    """Read a rotation of the plane as a turn about z."""
    if isinstance(rotation, Rotation3):
        return rotation
    return Rotation3.exp(Vec(0.0, 0.0, *rotation.log()))


def without_twist(error: Rotation3, axis: Vec) -> Rotation3:
    """Return a rotation by the least angle left after any turn about the axis."""
    n = axis.direction("the axis of symmetry")
    along = error.q.v.dot(n)
    return Rotation3(Quat(Vec(error.q.w, along).norm(), error.q.v - n * along))
