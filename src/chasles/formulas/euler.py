"""Euler angles in all 24 conventions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import matmul

from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.scalars import atan2, guarded, not_, precision, select, sqrt
from .linear import Vec
from .quaternion import Quat
from .ratios import sin_and_cos, units_per_radian
from .so3 import Rotation3

SEQUENCES = tuple(a + b + c for a in "xyz" for b in "xyz" for c in "xyz" if a != b != c)
AXES = ("intrinsic", "extrinsic")


def about(axis: Vec, angle: Scalar, degrees: bool) -> Rotation3:
    """Turn about a unit axis."""
    sine, cosine = sin_and_cos(angle / 2, degrees)
    return Rotation3(Quat(cosine, axis * sine))


def axis_numbers(sequence: str, axes: str, count: int = 3) -> list[int]:
    letters = sequence.lower() if isinstance(sequence, str) else sequence
    one_of("the Euler sequence", letters, dict.fromkeys(whole[:count] for whole in SEQUENCES))
    one_of("axes", axes, AXES)
    return ["xyz".index(letter) for letter in letters]


def from_euler(angles: Vec, sequence: str, axes: str, degrees: bool) -> Rotation3:
    basis = [Vec.axis(i) for i in axis_numbers(sequence, axes, len(angles))]
    return about_axes(angles, basis, axes, degrees)


def about_axes(angles: Vec, basis: Sequence[Vec], axes: str, degrees: bool) -> Rotation3:
    """Compose turns about one unit axis after another."""
    turns = [about(axis, a, degrees).q for axis, a in zip(basis, angles, strict=True)]
    return Rotation3(reduce(matmul, turns if axes == "intrinsic" else turns[::-1]))


def as_euler(
    rotation: Rotation3, sequence: str, axes: str, degrees: bool, rounding: float = 1.5
) -> Vec:
    """Split a rotation by the method of Bernardes and Viollet (2022).

    Two complex numbers made from the quaternion point along half the sum and half the difference
    of the outer angles, and their lengths give the middle one. At gimbal lock one of them
    vanishes, to within `rounding` times eps; the last angle is then zero.
    """
    i, j, last = axis_numbers(sequence, axes)
    k = 3 - i - j
    # Extrinsic turns are the intrinsic turns of a mirror world.
    handedness = (1 if (j - i) % 3 == 1 else -1) * (1 if axes == "intrinsic" else -1)
    w, x, y, z = rotation.q.w, rotation.q.v[i], rotation.q.v[j], handedness * rotation.q.v[k]
    if last == i:
        total, difference = Vec(w, x), Vec(y, z)
    else:
        total, difference = Vec(w + y, x + z), Vec(w - y, x - z)

    total_square, difference_square = total.squared_norm(), difference.squared_norm()
    noise = (rounding * precision().eps) ** 2 * (1 if last == i else 2)
    no_total, no_difference = total_square <= noise, difference_square <= noise
    product = total_square * difference_square
    off_lock = guarded(not_(no_total | no_difference), sqrt, product, safe=1.0, otherwise=0.0)
    if last == i:
        middle = atan2(2 * off_lock, total_square - difference_square)
    else:
        middle = atan2(2 * (w * y + x * z), off_lock)

    (a, b), (c, d) = select(no_total, difference, total), select(no_difference, total, difference)
    first = atan2(a * d + b * c, a * c - b * d)
    third = select(no_total | no_difference, 0.0, atan2(b * c - a * d, a * c + b * d))
    return Vec(first, middle, third if last == i else handedness * third) * units_per_radian(
        degrees
    )
