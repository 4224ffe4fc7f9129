"""One step of damped least squares towards targets for links, and the verdict on its result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import maximum, nearest_integer, not_, select, sqrt
from .chains import Linkage, Posture, rotated
from .least_squares import damped_solution
from .linear import Mat, Vec
from .se3 import Pose3
from .so3 import Rotation3

_TURN = 2 * math.pi
# Which rows of a twist count, for each kind of target.
_ROWS = {"pose": slice(6), "rotation": slice(3), "point": slice(3, 6)}

# A task is one row of numbers: for each link a pose and an offset on the link, then the settings.
TARGET_SIZE, SETTINGS = 10, slice(-4, None)
# A limb is this many times the length that counts as one radian.
LIMB = 4
# The last two numbers of a verdict.
STEPS, RANK = -2, -1
# The damping is this times the squared error at first. It then adapts, within these bounds.
FIRST_CAUTION, _LEAST_CAUTION, _MOST_CAUTION = 0.2, 1e-3, 1e4
_LEAST_DAMPING = 1e-13
# Among failed attempts whose costs differ by less than this share, the one near the anchor wins.
_TIE = 1e-8


class Settings(NamedTuple):
    tolerance: Scalar
    resolution: Scalar  # the share of a limb's length or of a position that rounding may cost
    least_gain: Scalar  # the share of the cost that a step must save for the attempt to go on
    may_wrap: Scalar  # 1 if an angle may pass its limit, to come back a whole turn away


class Progress(NamedTuple):
    """The end of an attempt's state, after its best coordinates and the step to try from them."""

    cost: Scalar
    caution: Scalar
    steps: Scalar
    running: Scalar


class Unknown(NamedTuple):
    """A coordinate that moves one of the links."""

    coordinate: int
    lower: float
    upper: float
    unit: float  # what counts as much as one radian: 0 if it is locked
    is_slide: bool
    is_periodic: bool

    def within_limits(self, x: Scalar, may_wrap: Condition) -> Scalar:
        if self.is_periodic and math.isfinite(self.upper - self.lower):
            wrapped = x - _TURN * nearest_integer((x - (self.lower + self.upper) / 2) * (1 / _TURN))
            is_better = self._contains(wrapped) & not_(self._contains(x))
            x = select(may_wrap & is_better, wrapped, x)
        if self.lower > -math.inf:
            x = select(x < self.lower, self.lower, x)
        return select(x > self.upper, self.upper, x) if self.upper < math.inf else x

    def is_stopped(self, x: Scalar, push: Scalar) -> Condition:
        """Tell whether a limit blocks the push."""
        below = self.lower > -math.inf and (x <= self.lower) & (push < 0)
        above = self.upper < math.inf and (x >= self.upper) & (push > 0)
        return below | above

    def nearest_equivalent(self, x: Scalar, anchor: Scalar) -> Scalar:
        if not self.is_periodic:
            return x
        near = x - _TURN * nearest_integer((x - anchor) * (1 / _TURN))
        near = select(
            near < self.lower, near + _TURN, select(near > self.upper, near - _TURN, near)
        )
        return select(self._contains(near), near, x)

    def _contains(self, x: Scalar) -> Condition:
        return (x >= self.lower) & (x <= self.upper)


class _Miss(NamedTuple):
    """How far a link is from its target, along the axes of space."""

    link: int
    rows: slice
    point: Vec
    turn: Rotation3
    shift: Vec


class Problem(NamedTuple):
    """What is constant about a search. A miss by `length` costs as much as one by a radian."""

    linkage: Linkage
    size: int
    unknowns: tuple[Unknown, ...]
    goals: tuple[tuple[int, str], ...]  # each link, and the kind of its target
    length: float

    def step(self, state: Vec, task: Vec) -> Vec:
        """Try the pending step. Keep it and plan the next if it helps, and else shorten it.

        The state of an attempt that has ended stays as it is.
        """
        n = len(self.unknowns)
        best, pending, last = state[:n], state[n : 2 * n], Progress(*state[2 * n :])
        settings = Settings(*task[SETTINGS])
        trial = Vec.rebuilt(
            unknown.within_limits(x, settings.may_wrap > 0)
            for unknown, x in zip(self.unknowns, best + pending, strict=True)
        )
        posture, misses = self._misses(trial, task)
        error = self._weighted_error(misses)
        cost = error.squared_norm()

        was_running = last.running > 0
        helps = was_running & (cost < last.cost)
        caution = select(helps, maximum(last.caution * 0.5, _LEAST_CAUTION), last.caution * 5)
        farness = sqrt(1 + cost)
        damping = caution * cost / farness + _LEAST_DAMPING
        # A slide is exact however long, so it takes on more of the work the further the target is.
        units = Vec(*(u.unit * (farness if u.is_slide else 1.0) for u in self.unknowns))
        direction = self._direction(trial, self._columns(posture, misses, units), error, damping)
        planned = Vec(*(x * unit for x, unit in zip(direction, units, strict=True)))

        # The margin is for rounding the result to a narrower float type.
        goes_on: Condition = False
        for miss in misses:
            square = maximum(miss.turn.log().squared_norm(), miss.shift.squared_norm())
            goes_on = goes_on | (4 * square > settings.tolerance * settings.tolerance)
        goes_on = goes_on & (cost < last.cost * (1 - settings.least_gain))
        running = was_running & ((helps & goes_on) | (not_(helps) & (caution < _MOST_CAUTION)))
        progress = Progress(
            select(helps, cost, last.cost),
            select(was_running, caution, last.caution),
            last.steps + last.running,
            select(running, 1.0, 0.0),
        )
        return Vec(*select(helps, trial, best), *select(helps, planned, pending * 0.3), *progress)

    def unwound(self, state: Vec, anchor: Vec) -> Vec:
        """Take whole turns out of an attempt's coordinates, to bring them nearest the anchor."""
        q = [u.nearest_equivalent(state[i], anchor[i]) for i, u in enumerate(self.unknowns)]
        for i in self._free_balls():
            v = Vec(*q[i : i + 3])
            axis = v.direction_or(Vec.axis(0))
            turns = nearest_integer(axis.dot(v - anchor[i : i + 3]) * (1 / _TURN))
            q[i : i + 3] = v - axis * (_TURN * turns)
        return Vec(*q)

    def verdict(self, q: Vec, anchor: Vec, state: Vec, task: Vec) -> Vec:
        """Return q, each link's distance, each link's angle, the steps taken, and a rank.

        Solutions rank below zero, by their distance from the anchor, and others by their cost.
        """
        _, misses = self._misses(q, task)
        distances = [miss.shift.norm() for miss in misses]
        angles = [miss.turn.angle() for miss in misses]
        settings = Settings(*task[SETTINGS])
        is_solved = maximum(0.0, *angles) <= settings.tolerance
        for miss, distance in zip(misses, distances, strict=True):
            rounding = settings.resolution * maximum(LIMB * self.length, miss.point.norm())
            is_solved = is_solved & (distance <= maximum(settings.tolerance, rounding))
        away = Vec(*(x / u.unit for x, u in zip(q - anchor, self.unknowns, strict=True) if u.unit))
        cost = Vec(*(x / self.length for x in distances), *angles).norm()
        nearness = 1 / (1 + away.squared_norm())
        rank = select(is_solved, -nearness, cost * (1 - _TIE * nearness))
        return Vec(*q, *distances, *angles, Progress(*state[2 * len(q) :]).steps, rank)

    def _misses(self, values: Vec, task: Vec) -> tuple[Posture, list[_Miss]]:
        known = {unknown.coordinate: x for unknown, x in zip(self.unknowns, values, strict=True)}
        q = Vec(*(known.get(i, 0.0) for i in range(self.size)))
        posture, misses = Posture(self.linkage, q, (link for link, _ in self.goals)), []
        for i, (link, kind) in enumerate(self.goals):
            numbers, pose = task[i * TARGET_SIZE : (i + 1) * TARGET_SIZE], posture.pose(link)
            target = Pose3.rebuilt(numbers[:7])
            point = pose.translation + rotated(pose.rotation, numbers[7:])
            turn = Rotation3(target.rotation.q @ pose.rotation.q.conjugate())
            turn = Rotation3.identity() if kind == "point" else turn
            shift = Vec.zero(3) if kind == "rotation" else target.translation - point
            misses.append(_Miss(link, _ROWS[kind], point, turn, shift))
        return posture, misses

    def _weighted(self, twist: Vec, rows: slice) -> Vec:
        return Vec(*twist[:3], *twist[3:] * (1 / self.length))[rows]

    def _weighted_error(self, misses: list[_Miss]) -> Vec:
        return Mat(*(self._weighted(Vec(*m.turn.log(), *m.shift), m.rows) for m in misses)).flat()

    def _columns(self, posture: Posture, misses: list[_Miss], units: Vec) -> Mat:
        blocks = [(posture.columns(miss.link, miss.point), miss.rows) for miss in misses]
        return Mat.rebuilt(
            Mat.rebuilt(
                self._weighted(columns.get(u.coordinate, Vec.zero(6)) * unit, rows)
                for columns, rows in blocks
            ).flat()
            for u, unit in zip(self.unknowns, units, strict=True)
        )

    def _direction(self, q: Vec, columns: Mat, error: Vec, damping: Scalar) -> Vec:
        """Solve without the joints that the gradient, or then the solution, presses to a limit."""
        direction = columns @ error
        # A large system is solved once, since compiling it costs more than a few extra steps.
        for _ in range(2 if len(self.goals) == 1 else 1):
            columns = Mat.rebuilt(
                column * select(unknown.is_stopped(x, push), 0.0, 1.0)
                for unknown, x, push, column in zip(
                    self.unknowns, q, direction, columns, strict=True
                )
            )
            direction = damped_solution(columns, error, damping)
        return direction

    def _free_balls(self) -> Iterator[int]:
        """Find where the rotation vectors without limits or locks begin among the unknowns."""
        free = {
            u.coordinate: i
            for i, u in enumerate(self.unknowns)
            if u.unit and (u.lower, u.upper) == (-math.inf, math.inf)
        }
        for motion in self.linkage.motions:
            if motion.kind == "ball" and all(i in free for i in motion.coordinates):
                yield free[motion.coordinate]


def task_size(links: int) -> int:
    return TARGET_SIZE * links + len(Settings._fields)
