"""The derivatives of a solution of inverse kinematics, by the implicit function theorem."""

from __future__ import annotations

from ..engine.derivatives import derivative_along
from ..engine.scalars import stop_gradient, variation
from .ik_problem import Problem, Task
from .ik_redundancy import DAMPING, clear_of_limits, dimensionless, null_space_part, times
from .least_squares import damped_solution
from .linear import Mat, Vec
from .symmetric import solve

_EXACT_DERIVATIVES = 2


def with_derivatives(problem: Problem, task: Task, q: Vec, posture: Vec | None) -> Vec:
    """Give a solution its derivatives, and keep its value.

    It meets the optimality conditions: the residual is zero, and so is the projected gradient of
    the distance from the posture. Each Newton step on them, with a constant matrix, makes one more
    order of derivative exact. Without a posture, the change is the one of minimum norm. A joint on
    a limit stays there.
    """
    inside = clear_of_limits(problem, q)
    scales = times(problem.scales, inside)

    def columns_at(q: Vec) -> Mat:
        return problem.jacobian_columns(*problem.link_errors(q, task), scales)

    def to_posture(q: Vec, posture: Vec) -> Vec:
        return times(dimensionless(problem, posture - q), inside)

    columns, identity = columns_at(q).mapped(stop_gradient), Mat.identity(len(q))
    if posture is not None:
        multipliers = damped_solution(columns.T, to_posture(q, posture), DAMPING)
        curvature = Mat.rebuilt(
            derivative_along(lambda x: columns_at(Vec(*x)) @ multipliers, q, times(axis, scales))
            for axis in identity
        )
        projector = Mat.rebuilt(null_space_part(columns, axis) for axis in identity)
        # The Hessian of the Lagrangian, projected onto the null space.
        hessian = (projector @ (identity + curvature.T)).mapped(stop_gradient)
        reduced_hessian = hessian @ projector + identity - projector

    for _ in range(_EXACT_DERIVATIVES):
        residual = problem.residual(problem.link_errors(q, task)[1])
        step = damped_solution(columns, Vec.rebuilt(map(variation, residual)), DAMPING)
        if posture is not None:
            direction = null_space_part(columns_at(q), to_posture(q, posture))
            step += solve(reduced_hessian, Vec.rebuilt(map(variation, direction)) - hessian @ step)
        q += times(step, scales)
    return q
