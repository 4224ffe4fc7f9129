"""Symmetric linear systems with one block for each node of a graph, and one for each edge."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.arrays import Array

try:
    import cvxopt
    from cvxopt import amd, cholmod
    from scipy.sparse import coo_matrix, csc_matrix
    from scipy.sparse.csgraph import connected_components
except ImportError:
    raise ImportError('pose graphs need an extra: pip install ".[graphs]" in a clone') from None

# Conjugate gradients stop when this share of a step's gain is still missing.
_MISSING_GAIN, _MOST_ITERATIONS = 1e-3, 4
_EDGES_AT_ONCE = 4096
# CHOLMOD's numbers for the systems with Lᵀ, with the permutation, and with its inverse.
_TRANSPOSED, _PERMUTE, _UNPERMUTE = 5, 7, 8


def components(edges: Array, count: int) -> Array:
    """Label each node by the piece of the graph that it is in."""
    links = coo_matrix((np.ones(len(edges)), tuple(edges.T)), (count, count))
    return connected_components(links, directed=False)[1]


class Pattern:
    """Where the terms of each edge go in the system, from which the fixed nodes are left out.

    `nodes` has the node of each block, and `places` the block of each node.
    """

    def __init__(self, edges: Array, is_free: Array) -> None:
        self.edges, self.is_free, self.count = edges, is_free, int(is_free.sum())
        # Hubs come first, which keeps the columns short: CVXOPT builds each in quadratic time.
        degrees = np.bincount(edges.ravel(), minlength=len(is_free))
        self.nodes = np.argsort(np.where(is_free, -degrees, 1), kind="stable")[: self.count]
        self.places = np.full(len(is_free), self.count)
        self.places[self.nodes] = np.arange(self.count)
        self._ends = self.places[edges]
        low, high = np.minimum(*self._ends.T), np.maximum(*self._ends.T)
        self._is_inner = high < self.count
        keys = (high * self.count + low)[self._is_inner]
        pairs, self._pair_of = np.unique(keys, return_inverse=True)
        self._columns, self._rows = np.divmod(pairs, self.count)
        # One fill-reducing order of the nodes serves blocks of every size.
        links = _cvxopt_pattern(self._rows, self._columns, self.count)
        self._order = np.ravel(amd.order(links, "U"))

    def with_blocks(self, n: int) -> BlockPattern:
        return BlockPattern(self, n)


class BlockPattern:
    """The upper triangle of a `Pattern` with n × n blocks, in compressed columns."""

    def __init__(self, pattern: Pattern, n: int) -> None:
        count, ends, columns = pattern.count, pattern._ends, pattern._columns
        self.block_size, self.size, within = n, count * n, np.arange(n)
        self.order = (pattern._order[:, None] * n + within).ravel()
        above = np.bincount(columns, minlength=count)
        starts = np.concatenate([[0], np.cumsum(above[:, None] * n + within + 1)])
        column_starts, self._length = starts[:-1].reshape(count, n), int(starts[-1])
        ranks = np.arange(len(columns)) - (np.cumsum(above) - above)[columns]
        a, b = np.triu_indices(n)
        diagonal = column_starts[:, b] + (above[:, None] * n + a)
        off = (column_starts[columns] + ranks[:, None] * n)[:, None] + within[:, None]
        rows = np.empty(self._length, np.int32)
        rows[diagonal] = np.arange(count)[:, None] * n + a
        rows[off] = (pattern._rows[:, None] * n + within)[:, :, None]
        self.structure = rows, starts.astype(np.int32)

        # What belongs to a fixed node goes to a place past the end.
        across = np.full((len(ends), n, n), self._length, np.int32)
        across[pattern._is_inner] = off[pattern._pair_of]
        is_reversed = ends[:, 0] > ends[:, 1]
        across[is_reversed] = across[is_reversed].mT
        own = np.vstack([diagonal, np.full(len(a), self._length)]).astype(np.int32)[ends]
        self._places = np.hstack([own.reshape(len(ends), -1), across.reshape(-1, n * n)])
        self._vector_places = (ends[:, :, None] * n + within).ravel()

    def entries(self, blocks_of: Callable[[slice], Array]) -> Array:
        """Sum the edges' `packed_blocks` into the stored entries, holding few at a time."""
        entries = np.zeros(self._length + 1)
        for first in range(0, len(self._places), _EDGES_AT_ONCE):
            some = slice(first, first + _EDGES_AT_ONCE)
            np.add.at(entries, self._places[some].ravel(), blocks_of(some).ravel())
        return entries[:-1]

    def matrix(self, entries: Array) -> Any:
        return csc_matrix((entries, *self.structure), (self.size, self.size))

    def vector(self, terms: Array) -> Array:
        """Sum each edge's n terms for its start and n for its end."""
        return np.bincount(self._vector_places, terms.ravel(), self.size)[: self.size]


class Factor:
    """CHOLMOD's Cholesky factor for one pattern, which it analyses once."""

    def __init__(self, blocks: BlockPattern, supernodal: bool = False) -> None:
        rows, starts = blocks.structure
        columns = np.repeat(np.arange(blocks.size), np.diff(starts))
        self._matrix, self._diagonal = _cvxopt_pattern(rows, columns, blocks.size), starts[1:] - 1
        # CVXOPT takes options only as a global. These accept our order, and choose the method.
        theirs = cholmod.options
        cholmod.options = {"nmethods": 1, "supernodal": 2 if supernodal else 1}
        try:
            self._factor = cholmod.symbolic(self._matrix, cvxopt.matrix(blocks.order), "U")
        finally:
            cholmod.options = theirs

    def update(self, entries: Array, damping: Array = 0.0) -> None:
        """Factor the matrix that has these stored entries, with the damping on its diagonal."""
        damped = cvxopt.matrix(entries)
        np.asarray(damped)[self._diagonal, 0] += damping
        self._matrix.V = damped
        del damped
        try:
            cholmod.numeric(self._matrix, self._factor)
        except ArithmeticError as error:
            raise np.linalg.LinAlgError(*error.args) from None

    def solve(self, right_side: Array, system: int = 0) -> Array:
        x = cvxopt.matrix(right_side)
        cholmod.solve(self._factor, x, system)
        return np.asarray(x).reshape(right_side.shape)

    def samples(self, noise: Array) -> Array:
        """Turn columns of unit noise into samples whose covariance is the inverse matrix."""
        return self.solve(self.solve(noise, _TRANSPOSED), _UNPERMUTE)

    def taken_apart(self) -> tuple[Any, Array]:
        """Return a supernodal factor's L and the order of its rows. That uses the factor up."""
        size = self._matrix.size[0]
        order = self.solve(np.arange(float(size)), _PERMUTE).astype(int)
        starts, rows, entries = (np.ravel(x) for x in cholmod.getfactor(self._factor).CCS)
        return csc_matrix((entries, rows, starts), (size, size)), order


def _cvxopt_pattern(rows: Array, columns: Array, size: int) -> Any:
    rows, columns = (cvxopt.matrix(x.astype(np.int64)) for x in (rows, columns))
    return cvxopt.spmatrix(1.0, rows, columns, (size, size))


class SparseSolver:
    """Solves the damped systems of one search.

    Near the end they hardly change. The last factor then serves as the preconditioner of conjugate
    gradients, of which a few iterations cost far less than a new one.
    """

    def __init__(self, blocks: BlockPattern) -> None:
        self._factor, self._damping = Factor(blocks), math.inf

    def __call__(self, upper: Any, damping: Array, right_side: Array) -> Array:
        # A factor with far more damping would hide the errors along soft directions.
        if damping.sum() > self._damping / 20:
            step = self._conjugate_gradients(upper, damping, right_side)
            if step is not None:
                return step
        self._damping = math.inf
        self._factor.update(upper.data, damping)
        self._damping = damping.sum()
        return self._factor.solve(right_side)

    def _conjugate_gradients(self, upper: Any, damping: Array, residual: Array) -> Array:
        """Return the solution, or None as soon as the iteration falls behind."""
        lower, surplus = upper.T, upper.data[upper.indptr[1:] - 1] - damping
        x, direction = np.zeros_like(residual), self._factor.solve(residual)
        remaining, gain = residual @ direction, 0.0
        for done in range(1, _MOST_ITERATIONS + 1):
            image = upper @ direction + lower @ direction - surplus * direction
            curvature = direction @ image
            if not (curvature > 0 and remaining > 0):
                break
            length = remaining / curvature
            x, residual = x + length * direction, residual - length * image
            gain += length * remaining
            preconditioned = self._factor.solve(residual)
            before, remaining = remaining, residual @ preconditioned
            if remaining <= _MISSING_GAIN * gain:
                return x
            if remaining > _MISSING_GAIN ** (done / _MOST_ITERATIONS) * gain:
                break
            direction = preconditioned + (remaining / before) * direction
        return None
