"""Redundancy resolution: the solution nearest to a posture, and the next one along a path.

A redundant arm has self-motions, in the null space of its Jacobian, which leave the links on their
targets. Steps are measured in each variable's `scale`, so that lengths and angles can be compared.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.repetition import repeat
from ..engine.scalars import maximum, minimum, not_, rare, select, sqrt
from .ik_problem import Problem, Task
from .ik_search import THOROUGH, Candidate, StoppingRule, evaluated, levenberg_marquardt
from .least_squares import damped_solution
from .linear import Mat, Vec

DAMPING = 1e-10
# After a step in the null space, a few more must bring the links back, or it was too long.
_RESTORATION = StoppingRule(12.0, 1e-2, may_wrap=0.0)
_MAX_STEP_LENGTH, _MAX_STEPS = 0.5, 200.0
# An attempt that has moved less than this has stalled. It is perturbed, and tried again.
_STALLED, _PERTURBATION = 1e-7, 1e-2


class Pace(NamedTuple):
    """How far the joints may go from one point of a path to the next."""

    max_step: Scalar
    self_motion: Scalar  # for the posture, as a multiple of how far they must go for the targets
    share: Scalar  # the most that the posture may use of what the targets leave of `max_step`


class ProjectedGradient(NamedTuple):
    """The state of the search for the solution nearest to a posture."""

    q: Vec
    direction: Vec  # the way to the posture, projected onto the null space
    cost: Scalar  # the squared distance from the posture
    step_size: Scalar  # the multiple of the direction to try next
    budget: Scalar  # how much further the joints may go
    steps: Scalar
    is_solved: Scalar


def times(a: Vec, b: Vec) -> Vec:
    return Vec.rebuilt(x * y for x, y in zip(a, b, strict=True))


def dimensionless(problem: Problem, step: Vec) -> Vec:
    """Divide by the variables' scales. Those that are locked give zero."""
    return times(step, Vec.rebuilt(v.scale and 1 / v.scale for v in problem.variables))


def clear_of_limits(problem: Problem, q: Vec) -> Vec:
    """Return 1 for each value that is clear of its limits, and 0 for the others."""
    pairs = zip(problem.variables, q, strict=True)
    return Vec.rebuilt(select((x > v.lower) & (x < v.upper), 1.0, 0.0) for v, x in pairs)


def null_space_part(columns: Mat, step: Vec) -> Vec:
    """Return (I - J⁺J) step, given the columns of J."""
    # The second pass removes what the damping left.
    for _ in range(2):
        step = step - damped_solution(columns, columns.T @ step, DAMPING)
    return step


def _feasible_direction(problem: Problem, q: Vec, columns: Mat, step: Vec) -> Vec:
    """Project a step onto the null space, without the joints that it then presses to a limit."""
    direction, free = null_space_part(columns, step), Vec(*[1.0] * len(q))
    for _ in range(2):
        each = zip(problem.variables, q, direction, strict=True)
        active = [variable.is_blocked(x, change) for variable, x, change in each]
        free = times(free, Vec.rebuilt(select(x, 0.0, 1.0) for x in active))
        is_blocked = rare(sum(select(x, 1.0, 0.0) for x in active) > 0)
        kept = Mat.rebuilt(column * x for column, x in zip(columns, free, strict=True))
        direction = select(is_blocked, null_space_part(kept, times(step, free)), direction)
    return direction


def nearest_solution(
    problem: Problem,
    task: Task,
    start: Vec,
    posture: Vec,
    *,
    runs: Condition = True,
    pace: Pace | None = None,
) -> ProjectedGradient:
    """Go from the start to a solution, and then along the solutions towards the posture.

    This is Rosen's gradient projection (1961), with the step sizes of Barzilai and Borwein (1988):
    each step in the null space is followed by a restoration, which puts the links back on their
    targets. With a `pace`, the way to the first solution sets a budget for the self-motion.
    """
    tolerance = maximum(task.tolerance, 1e-9)

    def step(last: ProjectedGradient) -> tuple[ProjectedGradient, Condition]:
        is_first, length = last.cost >= math.inf, sqrt(last.direction.squared_norm())
        size = minimum(last.step_size, minimum(last.budget, _MAX_STEP_LENGTH) / (length + 1e-300))
        guess = last.q + times(last.direction, problem.scales) * size
        # A joint that left its limit by a little would block the next step.
        inside = clear_of_limits(problem, guess)
        scales = select(is_first, problem.scales, times(problem.scales, inside))
        rule = select(is_first, THOROUGH, _RESTORATION)
        restored = levenberg_marquardt(problem, task, guess, rule, scales)
        # The pending step squares the error, which would else hide small gains in the cost.
        is_small = dimensionless(problem, restored.step).largest() < minimum(100 * tolerance, 0.01)
        q = problem.within_limits(select(is_small, restored.q + restored.step, restored.q))

        frames, errors = problem.link_errors(q, task)
        to_posture, moved = dimensionless(problem, posture - q), dimensionless(problem, q - last.q)
        columns = problem.jacobian_columns(frames, errors, problem.scales)
        direction = _feasible_direction(problem, q, columns, to_posture)
        is_solved, cost = problem.is_solved(task, errors), to_posture.squared_norm()
        is_better = is_solved & (cost <= last.cost * (1 + 1e-14) + 10 * tolerance * tolerance)

        change = moved.dot(last.direction - direction)
        curvature = maximum(change, 0.01 * moved.squared_norm(), 1e-300)
        next_size = select(is_first, 1.0, maximum(moved.squared_norm() / curvature, 0.01))
        budget = last.budget - size * length
        if pace is not None:
            room = (pace.max_step - moved.largest()) * pace.share
            first_budget = minimum(pace.self_motion * sqrt(moved.squared_norm()), room)
            budget = select(is_first, first_budget, budget)
            is_better = is_better & (dimensionless(problem, q - start).largest() <= pace.max_step)
        steps, solved = last.steps + restored.steps, select(is_solved, 1.0, 0.0)
        accepted = ProjectedGradient(q, direction, cost, next_size, budget, steps, solved)
        rejected = last._replace(step_size=size * 0.3, steps=steps)
        new = select(is_first | is_better, accepted, rejected)
        next_length = minimum(new.step_size * sqrt(new.direction.squared_norm()), new.budget)
        return new, (next_length > tolerance) & (is_solved | not_(is_first))

    initial = ProjectedGradient(start, Vec.zero(len(start)), math.inf, 1.0, math.inf, 0.0, 0.0)
    return repeat(step, initial, select(runs, _MAX_STEPS, 0.0))


def next_on_path(
    problem: Problem, task: Task, last: Vec, posture: Vec, pace: Pace
) -> tuple[Candidate, Scalar]:
    """Go towards the next solution, by at most `max_step` in each joint. Also count the steps."""
    found = nearest_solution(problem, task, last, posture, pace=pace)
    # At a singularity, such as a straight arm that is to shorten, the cost may have no gradient.
    is_still = dimensionless(problem, found.q - last).largest() < _STALLED
    is_stalled = is_still & not_(found.is_solved > 0)
    perturbed = last + times(_generic_direction(problem), problem.scales) * _PERTURBATION
    rule = THOROUGH._replace(max_steps=select(is_stalled, THOROUGH.max_steps, 0.0))
    retry = levenberg_marquardt(problem, task, perturbed, rule, problem.scales)
    cost = problem.residual(problem.link_errors(last, task)[1]).squared_norm()
    goal = select(rare(is_stalled), select(retry.cost < 0.99 * cost, retry.q, found.q), found.q)

    length, max_step = dimensionless(problem, goal - last).largest(), pace.max_step
    q = select(length > max_step, last + (goal - last) * (max_step / length), goal)
    steps = found.steps + select(is_stalled, retry.steps, 0.0)
    return evaluated(problem, task, problem.within_limits(q), last), steps


def _generic_direction(problem: Problem) -> Vec:
    """Return a step of the free joints that no symmetry of a robot singles out."""
    return Vec.rebuilt(v.scale and math.cos(1 + i * i) for i, v in enumerate(problem.variables))
