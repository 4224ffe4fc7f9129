"""The motions that leave the links on their targets: nearest postures, and paths.

Steps are in the `unit` of each unknown, so that slides and turns can be compared.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.repetition import repeat
from ..engine.scalars import (
    maximum,
    minimum,
    not_,
    rare,
    select,
    sqrt,
)
from .inverse_kinematics import PATIENT, Effort, Outcome, Problem, Task
from .least_squares import damped_solution
from .linear import Mat, Vec

DAMPING = 1e-10
# After a step along the tangent, a few more must bring the links back, or it was too long.
_RESTORING = Effort(12.0, 1e-2, may_wrap=0.0)
_LONGEST_STEP, _MOST_STEPS = 0.5, 200.0
# Along a path, the posture may move the joints this many times as far as the targets do.
_MOST_SELF_MOTION = 3.0
# An attempt that has moved less than the first is at rest. It tries again from the second away.
_AT_REST, _NUDGE = 1e-7, 1e-2


class Approach(NamedTuple):
    """The state of the search for the nearest posture."""

    q: Vec
    pull: Vec  # the part of the way to the posture that does not move the links
    cost: Scalar
    rate: Scalar  # the multiple of the pull to try next
    allowance: Scalar  # how much further the joints may go
    steps: Scalar
    is_solved: Scalar


def times(a: Vec, b: Vec) -> Vec:
    return Vec.rebuilt(x * y for x, y in zip(a, b, strict=True))


def in_units(problem: Problem, step: Vec) -> Vec:
    return times(step, Vec.rebuilt(u.unit and 1 / u.unit for u in problem.unknowns))


def clear_of_limits(q: Vec, limits: Sequence[Sequence[float]]) -> Vec:
    """Return 1 for each value that is clear of its limits, and 0 for the others."""
    pairs = zip(q, limits, strict=True)
    return Vec.rebuilt(select((x > lower) & (x < upper), 1.0, 0.0) for x, (lower, upper) in pairs)


def skew_step(problem: Problem) -> Vec:
    """Return a step of the free joints that no symmetry of a robot singles out."""
    return Vec.rebuilt(u.unit and math.cos(1 + i * i) for i, u in enumerate(problem.unknowns))


def null_part(columns: Mat, step: Vec) -> Vec:
    # The second pass removes what the damping left.
    for _ in range(2):
        step = step - damped_solution(columns, columns.T @ step, DAMPING)
    return step


def _pull(problem: Problem, q: Vec, columns: Mat, wish: Vec) -> Vec:
    """Project a step, without the joints that it then presses to a limit."""
    pull, free = null_part(columns, wish), Vec(*[1.0] * len(q))
    for _ in range(2):
        stops = [u.is_stopped(*pair) for u, *pair in zip(problem.unknowns, q, pull, strict=True)]
        free = times(free, Vec.rebuilt(select(stop, 0.0, 1.0) for stop in stops))
        is_stopped = rare(sum(select(stop, 1.0, 0.0) for stop in stops) > 0)
        kept = Mat.rebuilt(column * x for column, x in zip(columns, free, strict=True))
        pull = select(is_stopped, null_part(kept, times(wish, free)), pull)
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
        guess = last.q + times(last.pull, problem.units) * rate
        # A joint that left its limit by a little would block the next step.
        inside = clear_of_limits(guess, [(u.lower, u.upper) for u in problem.unknowns])
        units = select(is_first, problem.units, times(problem.units, inside))
        descent = problem.descend(task, guess, select(is_first, PATIENT, _RESTORING), units)
        # The pending step squares the error, which would else hide small gains in the cost.
        is_small = in_units(problem, descent.step).largest() < minimum(100 * tolerance, 0.01)
        q = problem.within_limits(select(is_small, descent.best + descent.step, descent.best))

        linkage, misses = problem.misses(q, task)
        wish, moved = in_units(problem, posture - q), in_units(problem, q - last.q)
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
        accepted = Approach(q, pull, cost, next_rate, allowance, steps, select(is_solved, 1.0, 0.0))
        new = select(is_first | helps, accepted, last._replace(rate=rate * 0.3, steps=steps))
        is_far = minimum(new.rate * sqrt(new.pull.squared_norm()), new.allowance) > tolerance
        return new, is_far & (is_solved | not_(is_first))

    untried = Approach(start, Vec.zero(len(start)), math.inf, 1.0, math.inf, 0.0, 0.0)
    return repeat(step, untried, select(runs, _MOST_STEPS, 0.0))


def next_on_path(
    problem: Problem, task: Task, last: Vec, posture: Vec, max_step: Scalar
) -> tuple[Outcome, Scalar]:
    """Go towards the next solution, by at most `max_step` in each joint. Also count the steps."""
    found = approach(problem, task, last, posture, max_step=max_step)
    # On a singularity, such as a straight arm that is to shorten, the error may have no slope.
    is_stuck = (in_units(problem, found.q - last).largest() < _AT_REST) & not_(found.is_solved > 0)
    nudged = last + times(skew_step(problem), problem.units) * _NUDGE
    effort = PATIENT._replace(most_steps=select(is_stuck, PATIENT.most_steps, 0.0))
    again = problem.descend(task, nudged, effort, problem.units)
    cost = problem.weighted_error(problem.misses(last, task)[1]).squared_norm()
    goal = select(rare(is_stuck), select(again.cost < 0.99 * cost, again.best, found.q), found.q)

    length = in_units(problem, goal - last).largest()
    q = select(length > max_step, last + (goal - last) * (max_step / length), goal)
    steps = found.steps + select(is_stuck, again.steps, 0.0)
    return problem.judged(task, problem.within_limits(q), last), steps
