"""The formulas behind `Chain.inverse` and `Chain.follow`, on the operands that a caller gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.repetition import repeat
from ..engine.scalars import minimum, require, select, variation
from .ik_derivatives import with_derivatives
from .ik_problem import Goal, Problem, Task
from .ik_redundancy import Pace, dimensionless, nearest_solution, next_on_path
from .ik_search import Candidate, Restarts, evaluated, search
from .linear import Vec

# In place of `converged`: the way back along a path has met the way there.
JOINED = -1.0
# Joint values that are no further apart than this, in radians, count as the same configuration.
_NEGLIGIBLE = 1e-3


class Solution(NamedTuple):
    """All coordinates, 1 if they meet the targets, each link's errors, and the steps taken."""

    q: Any
    converged: Any
    position_errors: Any
    angle_errors: Any
    steps: Any


class SearchSettings(NamedTuple):
    """The numbers of a `Task` and of `Restarts`, as one operand."""

    tolerance: Any
    resolution: Any
    restarts: Any
    seed: Any
    max_attempts: Any


class PathSettings(NamedTuple):
    tolerance: Any
    resolution: Any
    pace: Pace


class _Arguments(NamedTuple):
    goals: list[Goal]
    start: Vec | None
    posture: Vec | None


class InverseFormulas(NamedTuple):
    """Each formula takes one item for each of `kinds`, its own operands, and the size of a float.

    That is the size in which the result is returned. The work is in float64.
    """

    problems: Mapping[int, Problem]
    links: Sequence[int]
    kinds: Sequence[str]

    def _arguments(self, items: Sequence[Any]) -> _Arguments:
        goals: list[Goal] = []
        named = dict(zip(self.kinds, items, strict=True))
        for kind, item in zip(self.kinds, items, strict=True):
            if kind == "offset":
                goals[-1] = goals[-1]._replace(offset=item)
            elif kind not in ("start", "posture"):
                position = item.translation if kind == "pose" else item if kind == "point" else None
                rotation = item.rotation if kind == "pose" else item if kind == "rotation" else None
                goals.append(Goal(self.links[len(goals)], Vec.zero(3), position, rotation))
        return _Arguments(goals, named.get("start", named.get("posture")), named.get("posture"))

    def inverse(self, *operands: Any) -> tuple[Any, ...]:
        *items, settings, size = operands
        problem, (goals, start, posture) = self.problems[size], self._arguments(items)
        task = Task(goals, settings.tolerance, settings.resolution, size == 4)
        initial = problem.initial_values(start)
        attempts = select(_require_finite(items), settings.max_attempts, 0.0)
        restarts = Restarts(settings.restarts, settings.seed, attempts)
        first = problem.gathered(initial)
        best, _, steps = search(problem, task, first, start is not None, restarts)
        if posture is not None:
            is_solved = best.is_solved
            near = nearest_solution(
                problem, task, best.q, problem.gathered(posture), runs=is_solved
            )
            refined = evaluated(problem, task, near.q, first)
            best, steps = select(is_solved & refined.is_solved, refined, best), steps + near.steps
        return (*_solution(problem, initial, best, steps),)

    def checked_path(self, *operands: Any) -> Scalar:
        """Name what is wrong with a path's arguments, which a recurrence only turns into NaN."""
        *items, settings, size = operands
        problem, start = self.problems[size], self._arguments(items).start
        assert start is not None
        is_finite = _require_finite(items)
        jump = dimensionless(problem, problem.gathered(problem.initial_values(start) - start))
        cause = "the start is more than max_step outside the limits"
        require(jump.largest() <= settings.pace.max_step, cause)
        return select(is_finite, 1.0, 0.0)

    def follow(self, last: Solution, *operands: Any) -> Solution:
        *items, settings, size = operands
        problem, (goals, start, posture) = self.problems[size], self._arguments(items)
        posture = start if posture is None else posture
        assert posture is not None
        _require_finite(items)
        task = Task(goals, settings.tolerance, settings.resolution, size == 4)
        return _next_solution(problem, task, last.q, posture, settings.pace)

    def ending(self, *operands: Any) -> tuple[Scalar, Scalar]:
        """Return the drift at a path's last point, and 1 if the joints should have come back.

        They should if the targets ended far nearer to the start than they did, unless the posture
        drew them away from it.
        """
        *items, end, settings, size = operands
        problem, (goals, start, posture) = self.problems[size], self._arguments(items)
        first, last = problem.gathered(problem.initial_values(start)), problem.gathered(end)
        wanted = first if posture is None else problem.gathered(posture)
        before, after = (dimensionless(problem, x - wanted).norm() for x in (first, last))
        _, errors = problem.link_errors(first, Task(goals, 0.0, 0.0, size == 4))
        gap, drift = problem.residual(errors).norm(), dimensionless(problem, last - first).largest()
        is_closed = gap <= minimum(settings.pace.max_step, drift / settings.pace.self_motion)
        return drift, select(is_closed & (after > before + _NEGLIGIBLE), 1.0, 0.0)

    def retrace(self, later: Solution, *operands: Any) -> Solution:
        """Take a step of the way back, towards the joint values of the way there.

        The way back ends where it misses a point, or where those values are about one step away.
        """
        *items, there, settings, size = operands
        problem, goals = self.problems[size], self._arguments(items).goals
        task = Task(goals, settings.tolerance, settings.resolution, size == 4)

        def step(last: Solution) -> tuple[Solution, Condition]:
            found = _next_solution(problem, task, last.q, there, settings.pace)
            moved, gap = (
                dimensionless(problem, problem.gathered(q - last.q)).largest()
                for q in (found.q, there)
            )
            is_joined = gap <= minimum(2 * moved, settings.pace.max_step)
            return found._replace(converged=select(is_joined, JOINED, found.converged)), False

        return repeat(step, later, select(later.converged > 0, 1.0, 0.0))

    def with_derivatives(self, *operands: Any) -> Vec:
        *items, found, converged, size = operands
        problem, (goals, start, posture) = self.problems[size], self._arguments(items)
        free = {variable.coordinate for variable in problem.variables if variable.scale}
        places = enumerate(zip(found, problem.initial_values(start), strict=True))
        q = Vec.rebuilt(x if i in free else x + variation(first) for i, (x, first) in places)
        task, values = Task(goals, 0.0, 0.0, size == 4), problem.gathered(q)
        wanted = None if posture is None else problem.gathered(posture)
        differentiable = with_derivatives(problem, task, values, wanted)
        return problem.scattered(q, select(converged > 0, differentiable, values))


def _require_finite(items: Sequence[Any]) -> Condition:
    is_finite = Vec(*(x for item in items for x in item)).is_finite()
    require(is_finite, "an argument is not finite")
    return is_finite


def _next_solution(problem: Problem, task: Task, last: Vec, posture: Vec, pace: Pace) -> Solution:
    q = problem.initial_values(last)
    found = next_on_path(problem, task, problem.gathered(q), problem.gathered(posture), pace)
    return _solution(problem, q, *found)


def _solution(problem: Problem, q: Vec, best: Candidate, steps: Scalar) -> Solution:
    q, converged = problem.scattered(q, best.q), select(best.is_solved, 1.0, 0.0)
    return Solution(q, converged, best.position_errors, best.angle_errors, steps)
