"""Euler angles as they change: their rates, and their continuation along a series."""

from __future__ import annotations

import math

from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.scalars import guarded, nearest_integer, not_, precision, require, select
from .element import FRAMES
from .euler import about, axis_numbers
from .linear import Mat, Vec
from .ratios import sin_and_cos


def rate_matrix(angles: Vec, sequence: str, axes: str, frame: str, degrees: bool) -> Mat:
    """Return the matrix whose columns are the three axes of turning."""
    one_of("frame", frame, FRAMES)
    units = [Vec.axis(i) for i in axis_numbers(sequence, axes)]
    turns = [about(unit, a, degrees).matrix() for unit, a in zip(units, angles, strict=True)]
    if frame == "body":
        turns = [turn.T for turn in turns]
    # The turn next to the chosen frame keeps its axis, and carries the others.
    near, far = (0, 2) if (axes == "intrinsic") != (frame == "body") else (2, 0)
    units[1], units[far] = turns[near] @ units[1], turns[near] @ (turns[1] @ units[far])
    return Mat(*units).T


def _outer_axes_angle(angles: Vec, sequence: str, degrees: bool) -> tuple[Scalar, Scalar]:
    """Return the sine and cosine of the angle between the outer axes, without their signs."""
    first, _, last = axis_numbers(sequence, "intrinsic")
    sine, cosine = sin_and_cos(angles[1], degrees)
    return (abs(sine), abs(cosine)) if first == last else (abs(cosine), abs(sine))


def inverse_rate_matrix(angles: Vec, sequence: str, axes: str, frame: str, degrees: bool) -> Mat:
    a, b, c = rate_matrix(angles, sequence, axes, frame, degrees).T
    sine = _outer_axes_angle(angles, sequence, degrees)[0]
    require(sine > 4 * precision().eps, "the angles are at gimbal lock, where no rates exist")
    return Mat(b.cross(c), c.cross(a), a.cross(b)) * (1 / a.dot(b.cross(c)))


def rate_condition(angles: Vec, sequence: str, axes: str, degrees: bool) -> Scalar:
    """Return the condition number of the rate matrix."""
    axis_numbers(sequence, axes)
    require(angles.is_finite(), "the angles are not finite")
    sine, cosine = _outer_axes_angle(angles, sequence, degrees)
    is_free = not_(sine <= 4 * precision().eps)
    return guarded(is_free, lambda x: (1 + cosine) / x, sine, safe=1.0, otherwise=math.inf)


def unless_locked(angles: Vec, sequence: str) -> Vec:
    """Keep angles that are all determined. Those at gimbal lock become NaN, as if missing."""
    known = select(angles.is_finite(), angles, Vec.zero(3))
    sine = _outer_axes_angle(known, sequence, False)[0]
    is_free = angles.is_finite() & (sine > 4 * precision().eps)
    return select(is_free, angles, Vec(math.nan, math.nan, math.nan))


def through_lock(angles: Vec, last_free: Vec, sequence: str, axes: str) -> Vec:
    """At lock, keep the last angle as it was. Missing angles become the last ones off lock."""
    last_free = select(last_free.is_finite(), last_free, Vec.zero(3))
    angles = select(angles.is_finite(), angles, last_free)
    first, _, last = rate_matrix(angles, sequence, axes, "space", False).T
    change = last_free[2] - angles[2]
    return Vec(angles[0] - change * nearest_integer(first.dot(last)), angles[1], last_free[2])


def other_solution(angles: Vec, sequence: str) -> Vec:
    """Return the second set of Euler angles that gives the same rotation."""
    first, _, last = axis_numbers(sequence, "intrinsic")
    mirror = 0.0 if first == last else math.pi
    return Vec(angles[0] + math.pi, mirror - angles[1], angles[2] + math.pi)


def whole_turns(a: Vec, b: Vec) -> Vec:
    return Vec(*(nearest_integer(x / (2 * math.pi)) for x in b - a))


def changes_solution(a: Vec, b: Vec, sequence: str) -> Scalar:
    """Return -1 if the other solution of b is nearer to a than b is, and else 1."""

    def distance(b: Vec) -> Scalar:
        return (b - a - whole_turns(a, b) * (2 * math.pi)).squared_norm()

    return select(distance(other_solution(b, sequence)) < distance(b), -1.0, 1.0)
