"""The formulas of inverse kinematics, on the operands that a caller has given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import require, select, variation
from . import self_motion
from .inverse_kinematics import Goal, Outcome, Problem, Restarts, Task
from .linear import Vec
from .solution_derivatives import with_derivatives


class Found(NamedTuple):
    """All coordinates, 1 if they are a solution, each link's errors, and the steps taken."""

    q: Any
    converged: Any
    distances: Any
    angles: Any
    steps: Any


class _Given(NamedTuple):
    goals: list[Goal]
    start: Vec | None
    posture: Vec | None


class Reaching(NamedTuple):
    """Each formula takes one item for each of `kinds`, its own operands, and the size of a float.

    That is the size in which the result is returned. The work is in float64.
    """

    problems: Mapping[int, Problem]
    links: Sequence[int]
    kinds: Sequence[str]

    def _given(self, items: Sequence[Any]) -> _Given:
        goals: list[Goal] = []
        named = dict(zip(self.kinds, items, strict=True))
        for kind, item in zip(self.kinds, items, strict=True):
            if kind == "offset":
                goals[-1] = goals[-1]._replace(offset=item)
            elif kind not in ("start", "posture"):
                position = item.translation if kind == "pose" else item if kind == "point" else None
                rotation = item.rotation if kind == "pose" else item if kind == "rotation" else None
                goals.append(Goal(self.links[len(goals)], Vec.zero(3), position, rotation))
        return _Given(goals, named.get("start", named.get("posture")), named.get("posture"))

    def checked_path(self, *operands: Any) -> Scalar:
        *items, (_, _, max_step), size = operands
        problem, start = self.problems[size], self._given(items).start
        assert start is not None
        is_finite = _require_finite(items)
        jump = self_motion.in_units(problem, problem.own(problem.first_values(start) - start))
        require(jump.largest() <= max_step, "the start is more than max_step outside the limits")
        return select(is_finite, 1.0, 0.0)

    def search(self, *operands: Any) -> tuple[Any, ...]:
        *items, (tolerance, resolution, most, seed, attempts), size = operands
        problem, (goals, start, posture) = self.problems[size], self._given(items)
        task, first = Task(goals, tolerance, resolution, size == 4), problem.first_values(start)
        restarts = Restarts(most, seed, select(_require_finite(items), attempts, 0.0))
        anchor = problem.own(first)
        best, _, steps = problem.search(task, anchor, start is not None, restarts)
        if posture is not None:
            is_solved = best.rank < 0
            near = self_motion.approach(problem, task, best.q, problem.own(posture), runs=is_solved)
            outcome = problem.judged(task, near.q, anchor)
            best, steps = select(is_solved & (outcome.rank < 0), outcome, best), steps + near.steps
        return (*_found(problem, first, best, steps),)

    def follow(self, last: Found, *operands: Any) -> Found:
        *items, (tolerance, resolution, max_step), size = operands
        problem, (goals, start, posture) = self.problems[size], self._given(items)
        posture = start if posture is None else posture
        assert posture is not None
        _require_finite(items)
        task, q = Task(goals, tolerance, resolution, size == 4), problem.first_values(last.q)
        found = self_motion.next_on_path(
            problem, task, problem.own(q), problem.own(posture), max_step
        )
        return _found(problem, q, *found)

    def with_derivatives(self, *operands: Any) -> Vec:
        *items, found, converged, size = operands
        problem, (goals, start, posture) = self.problems[size], self._given(items)
        free = {unknown.coordinate for unknown in problem.unknowns if unknown.unit}
        places = enumerate(zip(found, problem.first_values(start), strict=True))
        q = Vec.rebuilt(x if i in free else x + variation(first) for i, (x, first) in places)
        task, own = Task(goals, 0.0, 0.0, size == 4), problem.own(q)
        wanted = None if posture is None else problem.own(posture)
        moving = with_derivatives(problem, task, own, wanted)
        return problem.among(q, select(converged > 0, moving, own))


def _require_finite(items: Sequence[Any]) -> Condition:
    is_finite = Vec(*(x for item in items for x in item)).is_finite()
    require(is_finite, "an argument is not finite")
    return is_finite


def _found(problem: Problem, q: Vec, outcome: Outcome, steps: Scalar) -> Found:
    converged = select(outcome.rank < 0, 1.0, 0.0)
    return Found(problem.among(q, outcome.q), converged, outcome.distances, outcome.angles, steps)
