"""Davenport angles: three turns, of which the middle axis is at right angles to the others."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..engine.errors import one_of
from ..engine.scalars import atan2, precision, require, select
from . import euler
from .linear import Mat, Vec
from .quaternion import Quat
from .ratios import units_per_radian
from .so3 import Rotation3

# The cosine up to which two axes, rounded in print or in float32, count as at right angles.
RIGHT_ANGLE_TOLERANCE = 1e-5


def _checked_axes(basis: Sequence[Vec], axes: str) -> list[Vec]:
    """Return unit axes, the outer ones at exactly right angles to the second."""
    one_of("axes", axes, euler.AXES)
    units = [axis.direction("an axis") for axis in basis]
    for i in range(0, len(units), 2) if len(units) > 1 else ():
        cosine = units[i].dot(units[1])
        require(abs(cosine) <= RIGHT_ANGLE_TOLERANCE, "consecutive axes must be at right angles")
        units[i] = (units[i] - units[1] * cosine).renormalized()
    return units


def from_davenport(angles: Vec, basis: Sequence[Vec], axes: str, degrees: bool) -> Rotation3:
    return euler.about_axes(angles, _checked_axes(basis, axes), axes, degrees).renormalized()


def as_davenport(rotation: Rotation3, basis: Sequence[Vec], axes: str, degrees: bool) -> Vec:
    """Reduce to Euler angles whose first and last axes agree (Shuster and Markley, 2003).

    The last axis is the first, turned about the second by an offset, which the middle angle takes.
    """
    first, second, last = _checked_axes(basis, axes)
    q = rotation.q
    if axes == "extrinsic":
        # The inverse is made of intrinsic turns about the opposite axes.
        q, first, second, last = q.conjugate(), -first, -second, -last
    # Of the two solutions, take the one whose range of middle angles holds zero.
    sine, cosine = last.dot(second.cross(first)), last.dot(first)
    side = select(sine < -8 * precision().eps, -1.0, 1.0)
    second, sine = second * side, sine * side
    # This is the offset less a quarter turn, which keeps it clear of the cut of atan2.
    offset = atan2(-cosine, sine) + math.pi / 2
    q = q @ euler.about(second, offset, False).q
    local = Rotation3(Quat(q.w, Mat(first, second, first.cross(second)) @ q.v))
    a, b, c = euler.as_euler(local, "xyx", "intrinsic", False, rounding=4)
    return Vec(a, (b - offset) * side, c) * units_per_radian(degrees)
