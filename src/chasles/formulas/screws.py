"""Poses in space as screws (Chasles's theorem) and as unit dual quaternions."""

from __future__ import annotations

from ..engine.graph import Scalar
from ..engine.scalars import guarded, not_, precision, require, select
from .linear import Vec
from .quaternion import Quat
from .ratios import units_per_radian
from .representations import from_axis_angle
from .se3 import Pose3
from .so3 import Rotation3


def from_screw(axis: Vec, point: Vec, angle: Scalar, slide: Scalar, degrees: bool) -> Pose3:
    rotation = from_axis_angle(axis, angle, degrees)
    # This is p - Rp, without the cancellation at small angles.
    swing = rotation.q.v.cross(point) * -2
    translation = swing * rotation.q.w + rotation.q.v.cross(swing)
    require(Vec(*point, slide).is_finite(), "the screw is not finite")
    return Pose3.from_parts(rotation, translation + axis.direction("the axis") * slide)


def as_screw(pose: Pose3, degrees: bool) -> tuple[Vec, Vec, Scalar, Scalar]:
    """Return the axis, its point nearest to the origin, the angle, and the slide along it."""
    q, t, x = pose.rotation.with_positive_w().q, pose.translation, Vec.axis(0)
    # A turn within rounding of zero has no axis of its own.
    turns = not_(q.v.squared_norm() <= precision().eps ** 2)
    axis = select(turns, q.v, t).direction_or(x)

    def nearest_point(v: Vec) -> Vec:
        return (t - axis * axis.dot(t) + v.cross(t) * (q.w / v.squared_norm())) / 2

    point = guarded(turns, nearest_point, q.v, safe=x, otherwise=Vec.zero(3))
    angle = guarded(
        turns, lambda r: r.angle(), pose.rotation, safe=Rotation3.identity(), otherwise=0.0
    )
    return axis, point, angle * units_per_radian(degrees), axis.dot(t)


def from_dual_quaternion(numbers: Vec, order: str) -> Pose3:
    real = Quat.from_order(numbers[:4].direction("the real part"), order)
    dual = Quat.from_order(numbers[4:] / numbers[:4].norm(), order)
    return Pose3.from_parts(Rotation3(real), (dual @ real.conjugate()).v * 2)


def as_dual_quaternion(pose: Pose3, order: str) -> Vec:
    real = pose.rotation.q
    return Vec(*real.in_order(order), *(Quat(0.0, pose.translation / 2) @ real).in_order(order))
