"""A pose graph as a problem of least squares. Poses are the stored numbers of a group's values."""

from __future__ import annotations

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..formulas import edges as formulas
from ..groups.generic import group_kernel, number, tangent, tangent_matrix, value
from .least_squares import Loss, Solution, levenberg_marquardt
from .sparse import BlockPattern, Pattern, SparseSolver, components

_MOST_REPAIRS = 3

_EDGE = value(), value(), value(), tangent_matrix("the information")
_squared_error = group_kernel("PoseGraph", formulas.squared_error, *_EDGE)
_normal_terms = group_kernel("PoseGraph", formulas.normal_terms, *_EDGE, number("the weight"))
_stepped = group_kernel("PoseGraph", lambda g, xi: g @ g.exp(xi), value(), tangent("the step"))


@dataclass(frozen=True)
class GraphProblem:
    group: Any
    edges: Array
    measured: Array
    information: Array
    is_free: Array
    is_trusted: Array  # The loss is not applied to these edges.
    loss: Loss | None = None

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.edges, self.is_free)

    @cached_property
    def blocks(self) -> BlockPattern:
        return self.pattern.with_blocks(self.information.shape[-1])

    @cached_property
    def is_informative(self) -> Array:
        return np.einsum("mii->m", self.information) > 0

    def weighted(self, weights: Array) -> GraphProblem:
        """Scale the information. Edges of weight zero are dropped, since they would cause fill."""
        kept = weights > 0
        return replace(
            self,
            edges=self.edges[kept],
            measured=self.measured[kept],
            information=self.information[kept] * weights[kept, None, None],
            is_trusted=self.is_trusted[kept],
            loss=None,
        )

    def pieces(self, is_used: Array) -> Array:
        """Label the nodes by the piece that these edges join them to: -1 if it has a fixed one."""
        labels = components(self.edges[is_used & self.is_informative], len(self.is_free))
        return np.where(np.isin(labels, labels[~self.is_free]), -1, labels)

    def _operands(self, poses: Array, some: slice = slice(None)) -> tuple[Array, ...]:
        start, end = (poses.take(nodes, 0) for nodes in self.edges[some].T)
        return start, end, self.measured[some], self.information[some]

    def squares(self, poses: Array) -> Array:
        return _squared_error[self.group](*self._operands(poses))

    def weights(self, poses: Array) -> Array:
        if self.loss is None:
            return np.ones(len(self.edges))
        return np.where(self.is_trusted, 1.0, self.loss.weight(self.squares(poses)))

    def cost(self, poses: Array) -> float:
        squares = self.squares(poses)
        if self.loss is not None:
            squares = np.where(self.is_trusted, squares, self.loss(squares))
        return float(squares.sum()) / 2

    def normal_equations(self, poses: Array) -> tuple[Any, Array]:
        weights = self.weights(poses)
        pulls = np.empty((len(weights), 2 * self.blocks.block_size))

        def blocks_of(some: slice) -> Array:
            operands = *self._operands(poses, some), weights[some]
            blocks, pulls[some] = _normal_terms[self.group](*operands)
            return blocks

        return self.blocks.matrix(self.blocks.entries(blocks_of)), self.blocks.vector(pulls)

    def moved(self, poses: Array, step: Array) -> Array:
        steps = np.zeros((len(poses), self.information.shape[-1]))
        steps[self.pattern.nodes] = step.reshape(-1, steps.shape[1])
        return np.where(self.is_free[:, None], _stepped[self.group](poses, steps), poses)

    def solved(self, start: Array, tolerance: float, max_iterations: int) -> Solution[Array]:
        search = _Search(self)
        # A long chain bends so easily that any more damping would slow the search.
        return levenberg_marquardt(
            search,
            start,
            search.solve,
            tolerance=tolerance,
            max_iterations=max_iterations,
            damping=1e-12,
        )


class _Search:
    """The problem, with steps that may go uphill for a while (Chamberlain et al., 1982).

    A step that rightly bends a long map also tears it, to second order, and the next step mends
    that. Damping the first until it gains by itself would take many times as long.
    """

    def __init__(self, problem: GraphProblem) -> None:
        self._problem, self._solver = problem, SparseSolver(problem.blocks)
        self._damping: Array = None
        self._costs: deque[tuple[Array, float]] = deque(maxlen=_MOST_REPAIRS + 2)
        self.normal_equations = problem.normal_equations

    def cost(self, x: Array) -> float:
        for known, cost in self._costs:
            if known is x:
                return cost
        self._costs.append((x, self._problem.cost(x)))
        return self._costs[-1][1]

    def solve(self, hessian: Any, damping: Array, right_side: Array) -> Array:
        self._damping = damping
        return self._solver(hessian, damping, right_side)

    def moved(self, x: Array, step: Array) -> Array:
        before, x = self.cost(x), self._problem.moved(x, step)
        with suppress(np.linalg.LinAlgError):
            for _ in range(_MOST_REPAIRS):
                if not before < self.cost(x) < math.inf:
                    break
                hessian, gradient = self.normal_equations(x)
                x = self._problem.moved(x, self._solver(hessian, self._damping, -gradient))
        return x
