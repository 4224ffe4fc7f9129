"""The motions that leave the links on their targets: nearest postures, paths, and derivatives.

Steps are in the `unit` of each unknown, so that slides and turns can be compared.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..engine.derivatives import derivative_along
from ..engine.graph import Condition, Scalar
from ..engine.repetition import repeat
from ..engine.scalars import (
    maximum,
    minimum,
    not_,
    rare,
    select,
    sqrt,
    stop_gradient,
    variation,
)
from .inverse_kinematics import PATIENT, Effort, Outcome, Problem, Task
from .least_squares import damped_solution
from .linear import Mat, Vec
from .symmetric import solve

_DAMPING = 1e-10
# After a step along the tangent, a few more must bring the links back, or it was too long.
_RESTORING = Effort(12.0, 1e-2, may_wrap=0.0)
_LONGEST_STEP, _MOST_STEPS = 0.5, 200.0
# Along a path, the posture may move the joints this many times as far as the targets do.
_MOST_SELF_MOTION = 3.0
_EXACT_DERIVATIVES = 2


class Approach(NamedTuple):
    """The state of the search for the nearest posture."""

    q: Vec
    pull: Vec  # the part of the way to the posture that does not move the links
    cost: Scalar
    rate: Scalar  # the multiple of the pull to try next
    allowance: Scalar  # how much further the joints may go
    steps: Scalar


def _times(a: Vec, b: Vec) -> Vec:
    return Vec.rebuilt(x * y for x, y in zip(a, b, strict=True))


def _in_units(problem: Problem, step: Vec) -> Vec:
    return _times(step, Vec.rebuilt(u.unit and 1 / u.unit for u in problem.unknowns))


def _inside(q: Vec, limits: Sequence[Sequence[float]]) -> Vec:
    """Return 1 for each value that is clear of its limits, and 0 for the others."""
    pairs = zip(q, limits, strict=True)
    return Vec.rebuilt(select((x > lower) & (x < upper), 1.0, 0.0) for x, (lower, upper) in pairs)


def _null_part(columns: Mat, step: Vec) -> Vec:
    # The second pass removes what the damping left.
    for _ in range(2):
        step = step - damped_solution(columns, columns.T @ step, _DAMPING)
    return step


def _pull(problem: Problem, q: Vec, columns: Mat, wish: Vec) -> Vec:
    """Project a step, without the joints that it then presses to a limit."""
    pull, free = _null_part(columns, wish), Vec(*[1.0] * len(q))
    for _ in range(2):
        stops = [u.is_stopped(*pair) for u, *pair in zip(problem.unknowns, q, pull, strict=True)]
        free = _times(free, Vec.rebuilt(select(stop, 0.0, 1.0) for stop in stops))
        is_stopped = rare(sum(select(stop, 1.0, 0.0) for stop in stops) > 0)
        kept = Mat.rebuilt(column * x for column, x in zip(columns, free, strict=True))
        pull = select(is_stopped, _null_part(kept, _times(wish, free)), pull)
    return pull


def approach(
    problem: Problem,
    task: Task,
    start: Vec,
    posture: Vec,
    *,
    runs: Condition = True,
    max_step: Scalar | None = None,
) -> Approach:
    """Descend from the start to a solution, and then go along the solutions towards the posture.

    This is Rosen's gradient projection, with the step lengths of Barzilai and Borwein (1988).
    `max_step` ties the second part to the length of the first.
    """
    tolerance = maximum(task.tolerance, 1e-9)

    def step(last: Approach) -> tuple[Approach, Condition]:
        is_first, length = last.cost >= math.inf, sqrt(last.pull.squared_norm())
        rate = minimum(last.rate, minimum(last.allowance, _LONGEST_STEP) / (length + 1e-300))
        guess = last.q + _times(last.pull, problem.units) * rate
        # A joint that left its limit by a little would block the next step.
        inside = _inside(guess, [(u.lower, u.upper) for u in problem.unknowns])
        units = select(is_first, problem.units, _times(problem.units, inside))
        descent = problem.descend(task, guess, select(is_first, PATIENT, _RESTORING), units)
        # The pending step squares the error, which would else hide small gains in the cost.
        is_small = _in_units(problem, descent.step).largest() < minimum(100 * tolerance, 0.01)
        q = problem.within_limits(select(is_small, descent.best + descent.step, descent.best))

        linkage, misses = problem.misses(q, task)
        wish, moved = _in_units(problem, posture - q), _in_units(problem, q - last.q)
        pull = _pull(problem, q, problem.columns(linkage, misses, problem.units), wish)
        is_solved, cost = problem.is_solved(task, misses), wish.squared_norm()
        helps = is_solved & (cost <= last.cost * (1 + 1e-14) + 10 * tolerance * tolerance)

        curvature = maximum(moved.dot(last.pull - pull), 0.01 * moved.squared_norm(), 1e-300)
        next_rate = select(is_first, 1.0, maximum(moved.squared_norm() / curvature, 0.01))
        allowance = last.allowance - rate * length
        if max_step is not None:
            room = (max_step - moved.largest()) / 2
            tied = minimum(_MOST_SELF_MOTION * sqrt(moved.squared_norm()), room)
            allowance = select(is_first, tied, allowance)
        steps = last.steps + descent.steps
        accepted = Approach(q, pull, cost, next_rate, allowance, steps)
        new = select(is_first | helps, accepted, last._replace(rate=rate * 0.3, steps=steps))
        is_far = minimum(new.rate * sqrt(new.pull.squared_norm()), new.allowance) > tolerance
        return new, is_far & (is_solved | not_(is_first))

    untried = Approach(start, Vec.zero(len(start)), math.inf, 1.0, math.inf, 0.0)
    return repeat(step, untried, select(runs, _MOST_STEPS, 0.0))


def next_on_path(
    problem: Problem, task: Task, last: Vec, posture: Vec, max_step: Scalar
) -> tuple[Outcome, Scalar]:
    """Go towards the next solution, by at most `max_step` in each joint. Also count the steps."""
    found = approach(problem, task, last, posture, max_step=max_step)
    length = _in_units(problem, found.q - last).largest()
    q = select(length > max_step, last + (found.q - last) * (max_step / length), found.q)
    return problem.judged(task, problem.within_limits(q), last), found.steps


def with_derivatives(problem: Problem, task: Task, q: Vec, posture: Vec | None) -> Vec:
    """Give a solution the derivatives of the implicit function theorem, and keep its value.

    The conditions are that the error is zero, and that no pull towards the posture is left. Each
    Newton step on them, with a constant matrix, makes one more order exact. Without a posture,
    the steps are the shortest that keep the error zero. A joint on a limit stays there.
    """
    inside = _inside(q, [problem.limits[u.coordinate] for u in problem.unknowns])
    units = _times(problem.units, inside)

    def columns_at(q: Vec) -> Mat:
        return problem.columns(*problem.misses(q, task), units)

    def wish_at(q: Vec, posture: Vec) -> Vec:
        return _times(_in_units(problem, posture - q), inside)

    columns, identity = columns_at(q).mapped(stop_gradient), Mat.identity(len(q))
    if posture is not None:
        multipliers = damped_solution(columns.T, wish_at(q, posture), _DAMPING)
        slopes = Mat.rebuilt(
            derivative_along(lambda x: columns_at(Vec(*x)) @ multipliers, q, _times(axis, units))
            for axis in identity
        )
        null = Mat.rebuilt(_null_part(columns, axis) for axis in identity)
        # The Hessian of the Lagrangian, as it bears on the pull.
        hessian = (null @ (identity + slopes.T)).mapped(stop_gradient)
        reduced = hessian @ null + identity - null

    for _ in range(_EXACT_DERIVATIVES):
        error = Vec.rebuilt(map(variation, problem.weighted_error(problem.misses(q, task)[1])))
        step = damped_solution(columns, error, _DAMPING)
        if posture is not None:
            pull = Vec.rebuilt(map(variation, _null_part(columns_at(q), wish_at(q, posture))))
            step += solve(reduced, pull - hessian @ step)
        q += _times(step, units)
    return q
