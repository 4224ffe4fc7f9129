"""Robust nonlinear least squares on groups: residuals, losses and the Levenberg–Marquardt loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from ..engine.arrays import Array
from ..engine.derivatives import derivative_along, pull_back
from ..engine.kernel import Kernel
from ..engine.program import Operand
from ..formulas.element import Element
from ..formulas.linear import Mat, Vec

X = TypeVar("X")
_LEAST_DAMPING, _MOST_DAMPING = 1e-12, 1e12


class Residual:
    """A formula for one measurement's error, whose Jacobian the engine derives.

    The formula takes the unknowns, which are group elements or vectors, and then the data. It
    returns a vector. The Jacobian has a column for each entry of the unknowns' tangents, in their
    order. A group element g moves as g exp(ξ).

    >>> from chasles.formulas.operands import element, vector
    >>> from chasles.formulas.so3 import Rotation3
    >>> turn, point = element("the turn", Rotation3), vector("the point", 3)
    >>> miss = Residual("miss", lambda r, a, b: r.apply(a) - b, [turn], [point, point])
    >>> error, jacobian = miss.linearized([1, 0, 0, 0], [1, 0, 0], [0, 1, 0])
    >>> error, jacobian[:, 2] + 0
    (array([ 1., -1.,  0.]), array([0., 1., 0.]))
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Vec],
        unknowns: Sequence[Operand],
        data: Sequence[Operand],
    ) -> None:
        def with_jacobian(*items: Any) -> tuple[Vec, Mat]:
            error = formula(*items)
            bases = [(x, _tangent_basis(x)) for x in items[: len(unknowns)]]
            sources = [scalar for x, _ in bases for scalar in x]
            rows = []
            for entry in error:
                slopes = dict(zip(sources, pull_back([entry], [1.0], sources), strict=True))
                rows.append([d for x, basis in bases for d in basis @ Vec(*map(slopes.get, x))])  # type: ignore[arg-type]
            return error, Mat(*rows)

        self.values = Kernel(name, formula, *unknowns, *data)
        self.linearized = Kernel(name, with_jacobian, *unknowns, *data)


def _tangent_basis(x: Element | Vec) -> Mat:
    """Return a row for each tangent direction: how the stored scalars move along it."""
    if isinstance(x, Vec):
        return Mat.identity(len(x))
    zero, axes = Vec.zero(x.tangent_size), Mat.identity(x.tangent_size)
    return Mat(*(derivative_along(lambda xi: x @ x.exp(Vec(*xi)), zero, axis) for axis in axes))


@dataclass(frozen=True)
class Loss:
    """Plain least squares. A loss ρ takes the squared lengths of whitened residuals.

    A robust one gives way beyond `scale` standard deviations. Its `weight` is the slope of ρ.
    """

    scale: float = 1.0

    def __call__(self, squares: Array) -> Array:
        return squares

    def weight(self, squares: Array) -> Array:
        return np.ones_like(squares)


class Huber(Loss):
    """Grows as the length itself beyond the scale. It is convex."""

    def __call__(self, squares: Array) -> Array:
        inner = np.minimum(np.sqrt(squares), self.scale)
        return inner * (2 * np.sqrt(squares) - inner)

    def weight(self, squares: Array) -> Array:
        return self.scale / np.maximum(np.sqrt(squares), self.scale)


class Cauchy(Loss):
    """Grows as a logarithm: the likelihood of Student's t."""

    def __call__(self, squares: Array) -> Array:
        return self.scale**2 * np.log1p(squares / self.scale**2)

    def weight(self, squares: Array) -> Array:
        return 1 / (1 + squares / self.scale**2)


class GemanMcClure(Loss):
    """Levels off, so that a gross outlier has no pull at all."""

    def __call__(self, squares: Array) -> Array:
        return squares / (1 + squares / self.scale**2)

    def weight(self, squares: Array) -> Array:
        return 1 / (1 + squares / self.scale**2) ** 2


class Problem(Protocol[X]):
    def cost(self, x: X) -> float:
        """Return ½ Σ ρ(rᵀr)."""

    def normal_equations(self, x: X) -> tuple[Any, Array]:
        """Return Σ w JᵀJ, as any matrix with `diagonal()`, and the gradient Σ w Jᵀr."""

    def moved(self, x: X, step: Array) -> X: ...


# Takes H, a vector d and b, and solves (H + diag(d)) x = b. It may raise `LinAlgError`.
LinearSolver: TypeAlias = Callable[[Any, Array, Array], Array]


def solve_dense(hessian: Array, damping: Array, right_side: Array) -> Array:
    return np.linalg.solve(hessian + np.diag(damping), right_side)


@dataclass(frozen=True)
class Solution(Generic[X]):
    x: X
    cost: float
    converged: bool
    iterations: int


def levenberg_marquardt(
    problem: Problem[X],
    start: X,
    solve: LinearSolver = solve_dense,
    *,
    tolerance: float = 1e-9,
    negligible: float = 1e-20,
    max_iterations: int = 100,
    damping: float = 1e-8,
) -> Solution[X]:
    """Minimise until a step promises less than `tolerance` times the cost, plus `negligible`.

    The damping is a share of the Hessian's diagonal (Marquardt, 1963), and follows the ratio of
    the actual gain to the promised one (Nielsen, 1999).
    """
    x, cost = start, problem.cost(start)
    if not math.isfinite(cost):
        raise ValueError("the cost is not finite at the start")
    for iteration in range(max_iterations):
        hessian, gradient = problem.normal_equations(x)
        # An unknown that nothing depends on stays where it is.
        diagonal = np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0)
        growth = 4.0
        while True:
            try:
                step = solve(hessian, damping * diagonal, -gradient)
            except np.linalg.LinAlgError:
                step = np.full_like(gradient, np.nan)
            promised = float(step @ (damping * diagonal * step - gradient)) / 2
            if 0 <= promised < math.inf:
                moved = problem.moved(x, step)
                new_cost = problem.cost(moved)
                if promised <= tolerance * cost + negligible:
                    x, cost = (moved, new_cost) if new_cost < cost else (x, cost)
                    return Solution(x, cost, True, iteration + 1)
                if new_cost < cost:
                    break
            damping, growth = max(damping, _LEAST_DAMPING) * growth, 2 * growth
            if damping > _MOST_DAMPING:
                return Solution(x, cost, False, iteration + 1)
        gain = min((cost - new_cost) / promised, 1.0)
        damping = max(damping * max(0.1, 1 - (2 * gain - 1) ** 3), _LEAST_DAMPING)
        x, cost = moved, new_cost
    return Solution(x, cost, False, max_iterations)
