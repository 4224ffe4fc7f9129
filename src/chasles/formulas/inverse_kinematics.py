"""Inverse kinematics by Levenberg–Marquardt with restarts, as one formula for one target.

The damping follows the squared error, after Sugihara, "Solvability-unconcerned inverse kinematics
by the Levenberg–Marquardt method" (2011).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.repetition import repeat
from ..engine.scalars import (
    clip,
    equal,
    maximum,
    minimum,
    nearest_integer,
    not_,
    select,
    sqrt,
)
from .chains import Linkage, Posture, rotated
from .least_squares import damped_solution
from .linear import Mat, Vec
from .so3 import Rotation3

_TURN = 2 * math.pi
# A limb is this many times the length that counts as one radian.
LIMB = 4
# The damping is this factor times the squared error at first. It then adapts, within these bounds.
_FIRST_FACTOR, _LEAST_FACTOR, _MOST_FACTOR = 0.2, 1e-3, 1e4
_LEAST_DAMPING = 1e-13
# Among failed attempts whose costs differ by less than this share, the one near the anchor wins.
_TIE = 1e-8
# Around a given start, restarts take two rounds to spread over the whole range.
_ROUND = 8


class Effort(NamedTuple):
    most_steps: Scalar
    least_gain: Scalar  # the share of the cost that a step must save for the attempt to go on
    may_wrap: Scalar  # 1 if an angle may pass its limit, to come back a whole turn away


# Giving up early and starting anew is quicker than crawling on. Only the attempts from the caller's
# start, and at the end from the best values found, are patient.
_QUICK, PATIENT = Effort(40.0, 1e-2, may_wrap=1.0), Effort(200.0, 1e-10, may_wrap=0.0)


class Goal(NamedTuple):
    """Where a point of a link should be, and how the link should be turned. None leaves it free."""

    link: int
    offset: Vec
    position: Vec | None
    rotation: Rotation3 | None


class Task(NamedTuple):
    goals: Sequence[Goal]
    tolerance: Scalar
    resolution: Scalar  # the share of a limb's length or of a position that rounding may cost
    is_float32: bool


class Restarts(NamedTuple):
    most: Scalar
    seed: Scalar
    most_attempts: Scalar  # cuts the search short, without changing it until then


class Descent(NamedTuple):
    """The state of one attempt."""

    best: Vec
    step: Vec  # to be tried next, from the best values
    cost: Scalar
    damping_factor: Scalar
    steps: Scalar


class Outcome(NamedTuple):
    """Solutions rank below zero, by their distance from the anchor, and others by their cost."""

    q: Vec
    distances: Vec
    angles: Vec
    rank: Scalar


class Search(NamedTuple):
    """The state between attempts."""

    best: Outcome
    attempts: Scalar
    steps: Scalar


class Unknown(NamedTuple):
    """A coordinate that moves one of the links."""

    coordinate: int
    lower: float
    upper: float
    unit: float  # what counts as much as one radian: 0 if it is locked
    is_slide: bool
    is_periodic: bool

    @property
    def is_bounded(self) -> bool:
        return self.upper - self.lower <= 2 * _TURN * self.unit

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

    def scattered(self, anchor: Scalar, share: Scalar, spread: Scalar) -> Scalar:
        """Go part of the way from the anchor to the value that lies at a share of the range."""
        reach = (4 * math.pi if self.is_bounded else math.pi) * self.unit
        low, high = maximum(anchor - reach, self.lower), minimum(anchor + reach, self.upper)
        return anchor + (low + (high - low) * share - anchor) * spread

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


class Miss(NamedTuple):
    """How far a link is from its target, along the axes of space."""

    link: int
    rows: slice
    point: Vec
    turn: Rotation3
    shift: Vec


class Problem(NamedTuple):
    """What is constant about a search. A miss by `length` costs as much as one by a radian."""

    linkage: Linkage
    limits: Sequence[Sequence[float]]  # of every coordinate, in the float type of the result
    unknowns: tuple[Unknown, ...]
    length: float

    @property
    def units(self) -> Vec:
        return Vec.rebuilt(unknown.unit for unknown in self.unknowns)

    def own(self, q: Vec) -> Vec:
        """Pick the unknowns from all coordinates."""
        return Vec.rebuilt(q[unknown.coordinate] for unknown in self.unknowns)

    def among(self, q: Vec, values: Vec) -> Vec:
        """Put the unknowns' values in their places among all coordinates."""
        known = {unknown.coordinate: x for unknown, x in zip(self.unknowns, values, strict=True)}
        return Vec.rebuilt(known.get(i, x) for i, x in enumerate(q))

    def first_values(self, start: Vec | None) -> Vec:
        """Without a start, joints begin in the middle of their range, far from both limits."""
        middles = {u.coordinate: (u.lower + u.upper) / 2 for u in self.unknowns if u.is_bounded}
        given = [middles.get(i, 0.0) for i in range(len(self.limits))] if start is None else start
        return Vec.rebuilt(clip(x, *limits) for x, limits in zip(given, self.limits, strict=True))

    def within_limits(self, values: Vec, may_wrap: Condition = False) -> Vec:
        pairs = zip(self.unknowns, values, strict=True)
        return Vec.rebuilt(unknown.within_limits(x, may_wrap) for unknown, x in pairs)

    def search(self, task: Task, anchor: Vec, has_start: bool, restarts: Restarts) -> Search:
        """Make a first attempt from the anchor, and restarts until one succeeds.

        With a start, they go on to the end of that round. If none succeeds, a last attempt goes on
        from the best values.
        """

        def attempt(search: Search) -> tuple[Search, Condition]:
            number, best = search.attempts, search.best
            is_first, is_last = equal(number, 0), number > restarts.most
            spread = minimum(number / (2 * _ROUND) if has_start else number, 1.0)
            guess = select(is_last, best.q, self._scattered(anchor, number + restarts.seed, spread))
            effort = select(is_last | (is_first & has_start), PATIENT, _QUICK)
            descent = self.descend(task, guess, effort, self.units)
            found = self.judged(task, self._unwound(descent.best, anchor), anchor)
            best = select(is_first | (found.rank < best.rank), found, best)
            is_mid_round = not_(equal(_fraction(number / _ROUND), 0)) & (number < restarts.most)
            goes_on = not_(best.rank < 0) | (is_mid_round & has_start)
            return Search(best, number + 1, search.steps + descent.steps), goes_on

        zeros = Vec.zero(len(task.goals))
        untried = Search(Outcome(anchor, zeros, zeros, 0.0), 0.0, 0.0)
        return repeat(attempt, untried, minimum(restarts.most + 2, restarts.most_attempts))

    def descend(self, task: Task, guess: Vec, effort: Effort, units: Vec) -> Descent:
        """Make one attempt. An unknown whose unit is zero keeps its guess."""
        untried = Descent(guess, Vec.zero(len(guess)), math.inf, _FIRST_FACTOR, steps=-1.0)
        return repeat(partial(self._step, task, effort, units), untried, effort.most_steps)

    def _scattered(self, anchor: Vec, number: Scalar, spread: Scalar) -> Vec:
        """Take a point of Richtmyer's sequence, which fills the ranges more evenly than chance."""
        primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
        return Vec.rebuilt(
            unknown.scattered(x, _fraction(number * math.sqrt(prime)), spread)
            for unknown, x, prime in zip(self.unknowns, anchor, primes, strict=False)
        )

    def _step(
        self, task: Task, effort: Effort, units: Vec, last: Descent
    ) -> tuple[Descent, Condition]:
        """Try the pending step. Keep it and plan the next if it helps, and else shorten it."""
        trial = self.within_limits(last.best + last.step, effort.may_wrap > 0)
        posture, misses = self.misses(trial, task)
        error = self.weighted_error(misses)
        cost = error.squared_norm()

        helps, factor = cost < last.cost, last.damping_factor
        factor = select(helps, maximum(factor * 0.5, _LEAST_FACTOR), factor * 5)
        error_scale = sqrt(1 + cost)
        damping = factor * cost / error_scale + _LEAST_DAMPING
        # A slide is exact however long, so it takes on more of the work the further the target is.
        units = Vec.rebuilt(
            x * (error_scale if u.is_slide else 1.0)
            for u, x in zip(self.unknowns, units, strict=True)
        )
        columns = self.columns(posture, misses, units)
        # A large system is solved once, since compiling it costs more than a few extra steps.
        direction = self._direction(trial, columns, error, damping, 1 if misses[1:] else 2)
        planned = Vec(*(x * unit for x, unit in zip(direction, units, strict=True)))

        # The margin is for rounding the result to a narrower float type.
        is_off: Condition = False
        for miss in misses:
            square = maximum(miss.turn.log().squared_norm(), miss.shift.squared_norm())
            is_off = is_off | (4 * square > task.tolerance * task.tolerance)
        gains = cost < last.cost * (1 - effort.least_gain)
        accepted = Descent(trial, planned, cost, factor, last.steps + 1)
        rejected = Descent(last.best, last.step * 0.3, last.cost, factor, last.steps + 1)
        goes_on = (is_off & gains) | (not_(helps) & (factor < _MOST_FACTOR))
        return select(helps, accepted, rejected), goes_on

    def _unwound(self, values: Vec, anchor: Vec) -> Vec:
        """Take whole turns out of an attempt's coordinates, to bring them nearest the anchor."""
        q = [u.nearest_equivalent(values[i], anchor[i]) for i, u in enumerate(self.unknowns)]
        for i in self._free_balls():
            v = Vec(*q[i : i + 3])
            axis = v.direction_or(Vec.axis(0))
            turns = nearest_integer(axis.dot(v - anchor[i : i + 3]) * (1 / _TURN))
            q[i : i + 3] = v - axis * (_TURN * turns)
        return Vec(*q)

    def judged(self, task: Task, q: Vec, anchor: Vec) -> Outcome:
        """Judge the values as they will be returned."""
        if task.is_float32:
            q = Vec.rebuilt(
                clip(_to_24_bits(x), *self.limits[unknown.coordinate])
                for unknown, x in zip(self.unknowns, q, strict=True)
            )
        _, misses = self.misses(q, task)
        distances = Vec(*(miss.shift.norm() for miss in misses))
        angles = Vec(*(miss.turn.angle() for miss in misses))
        away = Vec(*(x / u.unit for x, u in zip(q - anchor, self.unknowns, strict=True) if u.unit))
        cost = Vec(*distances / self.length, *angles).norm()
        nearness = 1 / (1 + away.squared_norm())
        rank = select(self.is_solved(task, misses), -nearness, cost * (1 - _TIE * nearness))
        return Outcome(q, distances, angles, rank)

    def is_solved(self, task: Task, misses: list[Miss]) -> Condition:
        is_solved = maximum(0.0, *(miss.turn.angle() for miss in misses)) <= task.tolerance
        for miss in misses:
            rounding = task.resolution * maximum(LIMB * self.length, miss.point.norm())
            is_solved = is_solved & (miss.shift.norm() <= maximum(task.tolerance, rounding))
        return is_solved

    def misses(self, values: Vec, task: Task) -> tuple[Posture, list[Miss]]:
        q = self.among(Vec.zero(len(self.limits)), values)
        posture, misses = Posture(self.linkage, q, (goal.link for goal in task.goals)), []
        for link, offset, position, rotation in task.goals:
            pose, turn, shift = posture.pose(link), Rotation3.identity(), Vec.zero(3)
            point = pose.translation + rotated(pose.rotation, offset)
            if rotation is not None:
                turn = Rotation3(rotation.q @ pose.rotation.q.conjugate())
            if position is not None:
                shift = position - point
            rows = slice(3 if rotation is None else 0, 3 if position is None else 6)
            misses.append(Miss(link, rows, point, turn, shift))
        return posture, misses

    def _weighted(self, twist: Vec, rows: slice) -> Vec:
        return Vec(*twist[:3], *twist[3:] * (1 / self.length))[rows]

    def weighted_error(self, misses: list[Miss]) -> Vec:
        return Mat(*(self._weighted(Vec(*m.turn.log(), *m.shift), m.rows) for m in misses)).flat()

    def columns(self, posture: Posture, misses: list[Miss], units: Vec) -> Mat:
        blocks = [(posture.columns(miss.link, miss.point), miss.rows) for miss in misses]
        return Mat.rebuilt(
            Mat.rebuilt(
                self._weighted(columns.get(u.coordinate, Vec.zero(6)) * unit, rows)
                for columns, rows in blocks
            ).flat()
            for u, unit in zip(self.unknowns, units, strict=True)
        )

    def _direction(self, q: Vec, columns: Mat, error: Vec, damping: Scalar, passes: int) -> Vec:
        """Solve without the joints that the gradient, or then the solution, presses to a limit."""
        direction = columns @ error
        for _ in range(passes):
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


def _fraction(x: Scalar) -> Scalar:
    rest = x - nearest_integer(x)
    return select(rest < 0, rest + 1, rest)


def _to_24_bits(x: Scalar) -> Scalar:
    """Round a double to a float's precision, by pushing its last bits out of a sum."""
    large = x * 2.0**29
    return (large + x) - large
