"""Inverse kinematics by Levenberg–Marquardt with restarts, as one formula for one target.

The damping is proportional to the squared error, after Sugihara, "Solvability-unconcerned inverse
kinematics by the Levenberg–Marquardt method" (2011). Joint limits are kept by projection and an
active set. An attempt that stalls is given up, and the next starts from a quasi-random point.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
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
    rare,
    select,
    sqrt,
)
from .ik_problem import FULL_TURN, Problem, Task
from .least_squares import damped_solution
from .linear import Mat, Vec

# The damping is this factor times the squared error at first. It then adapts, within these bounds.
_FIRST_FACTOR, _MIN_FACTOR, _MAX_FACTOR = 0.2, 1e-3, 1e4
_MIN_DAMPING = 1e-13
# Among failed attempts whose costs differ by less than this fraction, that nearest the start wins.
_TIE = 1e-8
# Restarts around a given start come in rounds, and take two to spread over the whole range.
_ROUND = 8


class StoppingRule(NamedTuple):
    """When one attempt gives up, and whether it may wrap around."""

    max_steps: Scalar
    min_decrease: Scalar  # the fraction of the cost that each step must save
    may_wrap: Scalar  # 1 if an angle may pass its limit, to come back a whole turn away


# Giving up early and restarting is quicker than converging slowly. Only the attempt from the
# caller's start, and the last one from the best values found, are thorough.
_QUICK, THOROUGH = StoppingRule(40.0, 1e-2, may_wrap=1.0), StoppingRule(200.0, 1e-10, may_wrap=0.0)


class Restarts(NamedTuple):
    limit: Scalar
    seed: Scalar
    max_attempts: Scalar  # cuts the search short, without changing it until then


class Iterate(NamedTuple):
    """The state of Levenberg–Marquardt."""

    q: Vec  # the best values so far
    step: Vec  # to be tried next
    cost: Scalar
    damping_factor: Scalar
    steps: Scalar


class Candidate(NamedTuple):
    """The result of an attempt, with each link's errors. The lowest score wins.

    Solutions score below zero, by their distance from the start. Failures score their error.
    """

    q: Vec
    position_errors: Vec
    angle_errors: Vec
    score: Scalar

    @property
    def is_solved(self) -> Condition:
        return self.score < 0


class Search(NamedTuple):
    """The state between attempts."""

    best: Candidate
    attempts: Scalar
    steps: Scalar


def search(problem: Problem, task: Task, start: Vec, has_start: bool, restarts: Restarts) -> Search:
    """Make a first attempt from the start, and restart until an attempt succeeds.

    If the caller gave the start, restarts go on to the end of that round, to find a solution near
    it. If none succeeds, a last attempt refines the best values.
    """

    def attempt(search: Search) -> tuple[Search, Condition]:
        number, best = search.attempts, search.best
        is_first, is_last = equal(number, 0), number > restarts.limit
        spread = minimum(number / (2 * _ROUND) if has_start else number, 1.0)
        fresh = _restart_point(problem, start, number + restarts.seed, spread)
        guess = select(is_last, best.q, fresh)
        rule = select(is_last | (is_first & has_start), THOROUGH, _QUICK)
        result = levenberg_marquardt(problem, task, guess, rule, problem.scales)
        found = evaluated(problem, task, _unwrapped(problem, result.q, start), start)
        best = select(is_first | (found.score < best.score), found, best)
        is_mid_round = not_(equal(_fraction(number / _ROUND), 0)) & (number < restarts.limit)
        goes_on = not_(best.is_solved) | (is_mid_round & has_start)
        return Search(best, number + 1, search.steps + result.steps), goes_on

    zeros = Vec.zero(len(task.goals))
    initial = Search(Candidate(start, zeros, zeros, 0.0), 0.0, 0.0)
    return repeat(attempt, initial, minimum(restarts.limit + 2, restarts.max_attempts))


def levenberg_marquardt(
    problem: Problem, task: Task, guess: Vec, rule: StoppingRule, scales: Vec
) -> Iterate:
    """Make one attempt. A variable whose scale is zero keeps its guess."""
    initial = Iterate(guess, Vec.zero(len(guess)), math.inf, _FIRST_FACTOR, steps=-1.0)
    return repeat(partial(_step, problem, task, rule, scales), initial, rule.max_steps)


def _step(
    problem: Problem, task: Task, rule: StoppingRule, scales: Vec, last: Iterate
) -> tuple[Iterate, Condition]:
    """Try the pending step. If it lowers the cost, keep it and plan the next; else backtrack."""
    trial = problem.within_limits(last.q + last.step, rule.may_wrap > 0)
    frames, errors = problem.link_errors(trial, task)
    residual = problem.residual(errors)
    cost = residual.squared_norm()

    is_lower, factor = cost < last.cost, last.damping_factor
    factor = select(is_lower, maximum(factor * 0.5, _MIN_FACTOR), factor * 5)
    error_scale = sqrt(1 + cost)
    damping = factor * cost / error_scale + _MIN_DAMPING
    # A prismatic joint is linear however far it goes, so it does more of the work for a far target.
    scales = Vec.rebuilt(
        x * (error_scale if v.is_prismatic else 1.0)
        for v, x in zip(problem.variables, scales, strict=True)
    )
    columns = problem.jacobian_columns(frames, errors, scales)
    # A large system is solved once, since compiling it costs more than a few extra steps.
    direction = _active_set_step(problem, trial, columns, residual, damping, 1 if errors[1:] else 2)
    planned = Vec(*(x * scale for x, scale in zip(direction, scales, strict=True)))

    # Half the tolerance leaves a margin for rounding the result to a narrower float type.
    is_off: Condition = False
    for error in errors:
        square = maximum(error.rotation.log().squared_norm(), error.translation.squared_norm())
        is_off = is_off | (4 * square > task.tolerance * task.tolerance)
    is_progress = cost < last.cost * (1 - rule.min_decrease)
    accepted = Iterate(trial, planned, cost, factor, last.steps + 1)
    rejected = Iterate(last.q, last.step * 0.3, last.cost, factor, last.steps + 1)
    goes_on = (is_off & is_progress) | (not_(is_lower) & (factor < _MAX_FACTOR))
    return select(is_lower, accepted, rejected), goes_on


def _active_set_step(
    problem: Problem, q: Vec, columns: Mat, residual: Vec, damping: Scalar, passes: int
) -> Vec:
    """Solve without the joints that the gradient, and then the solution, presses to a limit."""
    direction = columns @ residual
    for i in range(passes):
        each = zip(problem.variables, q, direction, strict=True)
        free = [select(variable.is_blocked(x, change), 0.0, 1.0) for variable, x, change in each]
        columns = Mat.rebuilt(column * x for column, x in zip(columns, free, strict=True))
        solution = damped_solution(columns, residual, damping)
        direction = select(rare(sum(free) < len(free)), solution, direction) if i else solution
    return direction


def evaluated(problem: Problem, task: Task, q: Vec, start: Vec) -> Candidate:
    """Round values to the float type in which they are returned, and score them."""
    if task.is_float32:
        q = Vec.rebuilt(
            clip(_to_24_bits(x), *problem.limits[variable.coordinate])
            for variable, x in zip(problem.variables, q, strict=True)
        )
    _, errors = problem.link_errors(q, task)
    distances = Vec(*(error.translation.norm() for error in errors))
    angles = Vec(*(error.rotation.angle() for error in errors))
    changes = zip(q - start, problem.variables, strict=True)
    from_start = Vec(*(x / variable.scale for x, variable in changes if variable.scale))
    cost = Vec(*distances / problem.length, *angles).norm()
    closeness = 1 / (1 + from_start.squared_norm())
    score = select(problem.is_solved(task, errors), -closeness, cost * (1 - _TIE * closeness))
    return Candidate(q, distances, angles, score)


def _restart_point(problem: Problem, start: Vec, number: Scalar, spread: Scalar) -> Vec:
    """Take a point of Richtmyer's sequence, which fills the ranges more evenly than chance."""
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    return Vec.rebuilt(
        variable.restart_value(x, _fraction(number * math.sqrt(prime)), spread)
        for variable, x, prime in zip(problem.variables, start, primes, strict=False)
    )


def _unwrapped(problem: Problem, values: Vec, start: Vec) -> Vec:
    """Take whole turns out of the angles and rotation vectors, to bring them nearest the start."""
    q = [v.nearest_equivalent(values[i], start[i]) for i, v in enumerate(problem.variables)]
    for i in _free_ball_joints(problem):
        rotvec = Vec(*q[i : i + 3])
        axis = rotvec.direction_or(Vec.axis(0))
        turns = nearest_integer(axis.dot(rotvec - start[i : i + 3]) * (1 / FULL_TURN))
        q[i : i + 3] = rotvec - axis * (FULL_TURN * turns)
    return Vec(*q)


def _free_ball_joints(problem: Problem) -> Iterator[int]:
    """Find where the rotation vectors without limits or locks begin among the variables."""
    free = {
        v.coordinate: i
        for i, v in enumerate(problem.variables)
        if v.scale and (v.lower, v.upper) == (-math.inf, math.inf)
    }
    for motion in problem.linkage.motions:
        if motion.kind == "ball" and all(i in free for i in motion.coordinates):
            yield free[motion.coordinate]


def _fraction(x: Scalar) -> Scalar:
    rest = x - nearest_integer(x)
    return select(rest < 0, rest + 1, rest)


def _to_24_bits(x: Scalar) -> Scalar:
    """Round a double to a float's precision, by pushing its last bits out of a sum."""
    large = x * 2.0**29
    return (large + x) - large
