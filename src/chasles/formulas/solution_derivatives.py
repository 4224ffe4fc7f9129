"""The derivatives of a solution of inverse kinematics."""

from __future__ import annotations

from ..engine.derivatives import derivative_along
from ..engine.scalars import stop_gradient, variation
from .inverse_kinematics import Problem, Task
from .least_squares import damped_solution
from .linear import Mat, Vec
from .self_motion import DAMPING, clear_of_limits, in_units, null_part, times
from .symmetric import solve

_EXACT_DERIVATIVES = 2


def with_derivatives(problem: Problem, task: Task, q: Vec, posture: Vec | None) -> Vec:
    """Give a solution the derivatives of the implicit function theorem, and keep its value.

    The conditions are that the error is zero, and that no pull towards the posture is left. Each
    Newton step on them, with a constant matrix, makes one more order exact. Without a posture,
    spare joints change the least. A joint on a limit stays there.
    """
    inside = clear_of_limits(q, [problem.limits[u.coordinate] for u in problem.unknowns])
    units = times(problem.units, inside)

    def columns_at(q: Vec) -> Mat:
        return problem.columns(*problem.misses(q, task), units)

    def wish_at(q: Vec, posture: Vec) -> Vec:
        return times(in_units(problem, posture - q), inside)

    columns, identity = columns_at(q).mapped(stop_gradient), Mat.identity(len(q))
    if posture is not None:
        multipliers = damped_solution(columns.T, wish_at(q, posture), DAMPING)
        slopes = Mat.rebuilt(
            derivative_along(lambda x: columns_at(Vec(*x)) @ multipliers, q, times(axis, units))
            for axis in identity
        )
        null = Mat.rebuilt(null_part(columns, axis) for axis in identity)
        # The Hessian of the Lagrangian, as it bears on the pull.
        hessian = (null @ (identity + slopes.T)).mapped(stop_gradient)
        reduced = hessian @ null + identity - null

    for _ in range(_EXACT_DERIVATIVES):
        error = Vec.rebuilt(map(variation, problem.weighted_error(problem.misses(q, task)[1])))
        step = damped_solution(columns, error, DAMPING)
        if posture is not None:
            pull = Vec.rebuilt(map(variation, null_part(columns_at(q), wish_at(q, posture))))
            step += solve(reduced, pull - hessian @ step)
        q += times(step, units)
    return q
