"""Each way to write down a rotation in space, as one decoder and one encoder."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..engine.errors import one_of
from ..engine.graph import Condition, Scalar
from ..engine.program import Operand
from ..engine.scalars import not_, precision, require, select, sign
from . import euler
from .element import checked_tangent
from .linear import Mat, Vec
from .operands import matrix, vector
from .quaternion import ORDERS, Quat
from .ratios import radians_per_unit, units_per_radian
from .so3 import Rotation3

LAYOUTS = ("columns", "rows")
DEFAULT_ATOL = 1e-2


def from_quaternion(numbers: Vec, order: str) -> Rotation3:
    return Rotation3(Quat.from_order(numbers, order).normalized())


def as_quaternion(rotation: Rotation3, order: str, canonical: bool) -> Vec:
    return (rotation.q.canonical() if canonical else rotation.q).in_order(order)


def from_rotvec(v: Vec, degrees: bool) -> Rotation3:
    return Rotation3.exp(checked_tangent(v * radians_per_unit(degrees), "the rotation vector"))


def as_rotvec(rotation: Rotation3, degrees: bool) -> Vec:
    return rotation.log() * units_per_radian(degrees)


def from_axis_angle(axis: Vec, angle: Scalar, degrees: bool) -> Rotation3:
    return euler.about(axis.direction("the axis"), angle, degrees)


def as_axis_angle(rotation: Rotation3, degrees: bool) -> tuple[Vec, Scalar]:
    axis = rotation.with_positive_w().q.v.direction_or(Vec.axis(0))
    return axis, rotation.angle() * units_per_radian(degrees)


def from_mrp(p: Vec) -> Rotation3:
    square = checked_tangent(p, "the vector of parameters").squared_norm()
    return Rotation3(Quat(1 - square, p * 2) * (1 / (1 + square)))


def as_mrp(rotation: Rotation3) -> Vec:
    return rotation.q.v * (sign(rotation.q.w) / (1 + abs(rotation.q.w)))


def _triad(first: Vec, second: Vec) -> tuple[Mat, Condition]:
    """Complete two unit vectors to a right-handed basis, and tell whether they were parallel."""
    normal = first.cross(second)
    parallel = normal.squared_norm() <= (4 * precision().eps) ** 2
    # Two cross products keep the right angle exact even when the vectors are nearly parallel.
    y = select(parallel, first.perpendicular(), normal).cross(first).normalized()
    return Mat(first, y, first.cross(y)), parallel


def gram_schmidt(first: Vec, second: Vec, layout: str) -> tuple[Rotation3, Condition]:
    one_of("layout", layout, LAYOUTS)
    rows, parallel = _triad(first, second)
    return Rotation3.from_exact_matrix(rows if layout == "rows" else rows.T), parallel


def from_6d(x: Vec, layout: str) -> Rotation3:
    first, second = x[:3].direction("the first vector"), x[3:].direction("the second vector")
    rotation, parallel = gram_schmidt(first, second, layout)
    require(not_(parallel), "the two vectors are parallel")
    return rotation


def from_axes(along: Vec, in_plane: Vec, axis: int, other: int) -> Rotation3:
    """Put one axis along a vector, and the other as near to a second vector as it can be."""
    triad, parallel = _triad(along.direction("the axis"), in_plane.direction("the plane's vector"))
    require(not_(parallel), "the two vectors are parallel")
    third = triad[2] if (other - axis) % 3 == 1 else -triad[2]
    columns = {axis: triad[0], other: triad[1]}
    return Rotation3.from_exact_matrix(Mat(*(columns.get(i, third) for i in range(3))).T)


def swing_twist(rotation: Rotation3, axis: Vec) -> tuple[Rotation3, Rotation3]:
    """Project the quaternion onto the turns about the axis; the swing is what is left."""
    n, q = axis.direction("the axis"), rotation.q
    along = q.v.dot(n)
    cosine, sine = Vec(q.w, along).direction_or(Vec.axis(0, 2))
    across = q.v - n * along
    swing = Quat(q.w * cosine + along * sine, across * cosine + n.cross(across) * sine)
    return Rotation3(swing), Rotation3(Quat(cosine, n * sine))


def as_6d(rotation: Rotation3, layout: str) -> Vec:
    one_of("layout", layout, LAYOUTS)
    return (rotation.matrix() if layout == "rows" else rotation.matrix().T).flat()[:6]


class Representation(NamedTuple):
    """Both functions also take `degrees`, which only those with an angle use."""

    operand: Operand
    decode: Callable[[Any, bool], Rotation3]
    encode: Callable[[Rotation3, bool], Any]


def _quaternion(order: str) -> Representation:
    return Representation(
        vector("the quaternion", 4),
        lambda q, degrees: from_quaternion(q, order),
        lambda rotation, degrees: rotation.q.in_order(order),
    )


def _six_numbers(layout: str) -> Representation:
    return Representation(
        vector("the two vectors", 6),
        lambda x, degrees: from_6d(x, layout),
        lambda rotation, degrees: as_6d(rotation, layout),
    )


def _euler_angles(sequence: str, axes: str) -> Representation:
    return Representation(
        vector("the angles", 3),
        lambda angles, degrees: euler.from_euler(angles, sequence, axes, degrees),
        lambda rotation, degrees: euler.as_euler(rotation, sequence, axes, degrees),
    )


def _axis_then_angle(rotation: Rotation3, degrees: bool) -> Vec:
    axis, angle = as_axis_angle(rotation, degrees)
    return Vec(*axis, angle)


REPRESENTATIONS = {
    "matrix": Representation(
        matrix("the matrix", 3),
        lambda m, degrees: Rotation3.from_matrix(m, DEFAULT_ATOL),
        lambda rotation, degrees: rotation.matrix(),
    ),
    **{order: _quaternion(order) for order in ORDERS},
    "rotvec": Representation(vector("the rotation vector", 3), from_rotvec, as_rotvec),
    "axis-angle": Representation(
        vector("the axis and angle", 4),
        lambda x, degrees: from_axis_angle(x[:3], x[3], degrees),
        _axis_then_angle,
    ),
    "mrp": Representation(
        vector("the parameters", 3),
        lambda p, degrees: from_mrp(p),
        lambda rotation, degrees: as_mrp(rotation),
    ),
    **{f"6d-{layout}": _six_numbers(layout) for layout in LAYOUTS},
    **{
        f"euler-{sequence}-{axes}": _euler_angles(sequence, axes)
        for sequence in euler.SEQUENCES
        for axes in euler.AXES
    },
}


def known_name(name: str) -> str:
    """Return the key of a representation, or say which convention the name leaves open."""
    key = str(name).lower()
    if key in REPRESENTATIONS:
        return key
    if key.startswith("euler") or key in euler.SEQUENCES or key in ("rpy", "ypr"):
        hint = "give the sequence and the axes, as in euler-zyx-intrinsic or euler-xyz-extrinsic"
    elif key.startswith("quat"):
        hint = "name a quaternion by its order, wxyz or xyzw"
    else:
        plain = ", ".join(known for known in REPRESENTATIONS if not known.startswith("euler"))
        hint = f"use {plain} or euler-<sequence>-<intrinsic|extrinsic>"
    raise ValueError(f"unknown representation {name!r}: {hint}")
