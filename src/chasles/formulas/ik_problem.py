"""Inverse kinematics as bounded least squares: its variables, residual and Jacobian."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import clip, maximum, minimum, nearest_integer, not_, select
from .chains import Linkage, LinkFrames, rotated
from .linear import Mat, Vec
from .so3 import Rotation3

FULL_TURN = 2 * math.pi
# The characteristic length, which counts as much as one radian, goes this many times into a limb.
LENGTHS_PER_LIMB = 4


class Goal(NamedTuple):
    """Where a point of a link should be, and how the link should be turned. None leaves it free."""

    link: int
    offset: Vec
    position: Vec | None
    rotation: Rotation3 | None


class Task(NamedTuple):
    goals: Sequence[Goal]
    tolerance: Scalar
    resolution: Scalar  # the fraction of a limb's length or of a position that rounding may cost
    is_float32: bool


class Variable(NamedTuple):
    """A joint coordinate that moves one of the links."""

    coordinate: int
    lower: float
    upper: float
    scale: float  # the change that counts as much as one radian, and 0 if it is locked
    is_prismatic: bool
    is_periodic: bool

    @property
    def is_bounded(self) -> bool:
        return self.upper - self.lower <= 2 * FULL_TURN * self.scale

    def within_limits(self, x: Scalar, may_wrap: Condition) -> Scalar:
        """Clip a value, unless it may wrap around and whole turns bring it within the limits."""
        if self.is_periodic and math.isfinite(self.upper - self.lower):
            middle = (self.lower + self.upper) / 2
            wrapped = x - FULL_TURN * nearest_integer((x - middle) * (1 / FULL_TURN))
            is_better = self._contains(wrapped) & not_(self._contains(x))
            x = select(may_wrap & is_better, wrapped, x)
        if self.lower > -math.inf:
            x = select(x < self.lower, self.lower, x)
        return select(x > self.upper, self.upper, x) if self.upper < math.inf else x

    def is_blocked(self, x: Scalar, change: Scalar) -> Condition:
        """Tell whether x is on a limit that the change would pass: an active constraint."""
        below = self.lower > -math.inf and (x <= self.lower) & (change < 0)
        above = self.upper < math.inf and (x >= self.upper) & (change > 0)
        return below | above

    def restart_value(self, start: Scalar, fraction: Scalar, spread: Scalar) -> Scalar:
        """Go `spread` of the way from the start to the value at a fraction of the range."""
        radius = (4 * math.pi if self.is_bounded else math.pi) * self.scale
        low, high = maximum(start - radius, self.lower), minimum(start + radius, self.upper)
        return start + (low + (high - low) * fraction - start) * spread

    def nearest_equivalent(self, x: Scalar, start: Scalar) -> Scalar:
        """Add the whole turns that bring an angle nearest to the start, within the limits."""
        if not self.is_periodic:
            return x
        near = x - FULL_TURN * nearest_integer((x - start) * (1 / FULL_TURN))
        near = select(
            near < self.lower, near + FULL_TURN, select(near > self.upper, near - FULL_TURN, near)
        )
        return select(self._contains(near), near, x)

    def _contains(self, x: Scalar) -> Condition:
        return (x >= self.lower) & (x <= self.upper)


class LinkError(NamedTuple):
    """The way from a link to its goal, along the axes of space."""

    link: int
    rows: slice  # the entries of a twist that the goal constrains
    point: Vec  # where the link's point is now
    rotation: Rotation3
    translation: Vec


class Problem(NamedTuple):
    """What does not change between targets. An error of `length` costs as much as one radian."""

    linkage: Linkage
    limits: Sequence[Sequence[float]]  # of every coordinate, in the float type of the result
    variables: tuple[Variable, ...]
    length: float

    @property
    def scales(self) -> Vec:
        return Vec.rebuilt(variable.scale for variable in self.variables)

    def gathered(self, q: Vec) -> Vec:
        """Pick the variables' values from all coordinates."""
        return Vec.rebuilt(q[variable.coordinate] for variable in self.variables)

    def scattered(self, q: Vec, values: Vec) -> Vec:
        """Put the variables' values in their places among all coordinates."""
        known = {v.coordinate: x for v, x in zip(self.variables, values, strict=True)}
        return Vec.rebuilt(known.get(i, x) for i, x in enumerate(q))

    def initial_values(self, start: Vec | None) -> Vec:
        """Clip the start to the limits. Without one, joints begin in the middle of their range."""
        middles = {v.coordinate: (v.lower + v.upper) / 2 for v in self.variables if v.is_bounded}
        given = [middles.get(i, 0.0) for i in range(len(self.limits))] if start is None else start
        return Vec.rebuilt(clip(x, *limits) for x, limits in zip(given, self.limits, strict=True))

    def within_limits(self, values: Vec, may_wrap: Condition = False) -> Vec:
        pairs = zip(self.variables, values, strict=True)
        return Vec.rebuilt(variable.within_limits(x, may_wrap) for variable, x in pairs)

    def link_errors(self, values: Vec, task: Task) -> tuple[LinkFrames, list[LinkError]]:
        """Run the forward kinematics, and compare each link with its goal."""
        q = self.scattered(Vec.zero(len(self.limits)), values)
        frames, errors = LinkFrames(self.linkage, q, (goal.link for goal in task.goals)), []
        for link, offset, position, rotation in task.goals:
            pose, turn, shift = frames.pose(link), Rotation3.identity(), Vec.zero(3)
            point = pose.translation + rotated(pose.rotation, offset)
            if rotation is not None:
                turn = Rotation3(rotation.q @ pose.rotation.q.conjugate())
            if position is not None:
                shift = position - point
            rows = slice(3 if rotation is None else 0, 3 if position is None else 6)
            errors.append(LinkError(link, rows, point, turn, shift))
        return frames, errors

    def is_solved(self, task: Task, errors: list[LinkError]) -> Condition:
        is_solved = maximum(0.0, *(error.rotation.angle() for error in errors)) <= task.tolerance
        for error in errors:
            rounding = task.resolution * maximum(LENGTHS_PER_LIMB * self.length, error.point.norm())
            is_solved = is_solved & (error.translation.norm() <= maximum(task.tolerance, rounding))
        return is_solved

    def residual(self, errors: list[LinkError]) -> Vec:
        """Stack the links' errors, with distances in units of the characteristic length."""
        parts = (self._weighted(Vec(*e.rotation.log(), *e.translation), e.rows) for e in errors)
        return Mat(*parts).flat()

    def jacobian_columns(self, frames: LinkFrames, errors: list[LinkError], scales: Vec) -> Mat:
        """Return the geometric Jacobian's transpose, weighted as the residual is, and scaled."""
        blocks = [(frames.columns(error.link, error.point), error.rows) for error in errors]
        return Mat.rebuilt(
            Mat.rebuilt(
                self._weighted(columns.get(v.coordinate, Vec.zero(6)) * scale, rows)
                for columns, rows in blocks
            ).flat()
            for v, scale in zip(self.variables, scales, strict=True)
        )

    def _weighted(self, twist: Vec, rows: slice) -> Vec:
        return Vec(*twist[:3], *twist[3:] * (1 / self.length))[rows]
