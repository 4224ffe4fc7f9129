"""Blocks of a sparse matrix's inverse, from its factor alone.

This is the recursion of Takahashi, Fagan and Chen (1973), on supernodes: runs of columns of the
factor that have the same rows below them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..engine.arrays import Array
from .sparse import BlockPattern, Factor


class SingularError(ValueError):
    def __init__(self, block: int) -> None:
        super().__init__(block)
        self.block = block


def regular_factor(pattern: BlockPattern, upper: Any) -> tuple[Any, Array]:
    """Return the factor L and the order of its rows, or name a block that is undetermined."""
    n, diagonal, eps = pattern.block_size, upper.diagonal(), float(np.finfo(float).eps)
    if not (diagonal > 0).all():
        raise SingularError(int(diagonal.argmin()) // n)
    factor = Factor(pattern, supernodal=True)
    try:
        factor.update(upper.data)
    except np.linalg.LinAlgError:
        # A failed factor cannot be read. With this much added, its least pivot names the place.
        factor.update(upper.data, math.sqrt(eps) * diagonal)
        eps = math.inf
    lower, order = factor.taken_apart()
    shares = lower.data[lower.indptr[:-1]] ** 2 / diagonal[order]
    if not shares.min() > 256 * eps:
        raise SingularError(int(order[shares.argmin()]) // n)
    return lower, order


def inverse_blocks(lower: Any, order: Array, n: int, wanted: Array) -> Array:
    """Return the inverse (k, qn, qn) on each of k groups (k, q) of blocks that are all linked."""
    heights = np.diff(lower.indptr) - 1
    parents = np.full(len(heights), -1)
    parents[heights > 0] = lower.indices[lower.indptr[:-1][heights > 0] + 1]
    continues = (parents[:-1] == np.arange(1, len(parents))) & (heights[:-1] == heights[1:] + 1)
    bounds = np.concatenate([[0], np.flatnonzero(~continues) + 1, [len(parents)]])
    supernode_of = np.concatenate([[0], np.cumsum(~continues), [-1]])
    above = supernode_of[parents[bounds[1:] - 1]].tolist()

    # All of a group lies in the front of its first column, and needs the fronts above that.
    places = np.argsort(order).reshape(-1, n)[wanted].reshape(len(wanted), n * wanted.shape[1])
    served: dict[int, list[int]] = {}
    children: dict[int, list[int]] = {-1: []}
    for k, supernode in enumerate(supernode_of[places.min(1)].tolist()):
        served.setdefault(supernode, []).append(k)
        path = []
        while supernode not in children:
            path.append(supernode)
            children[supernode], supernode = [], above[supernode]
        for step in path:
            children[above[step]].append(step)

    blocks = np.empty((*places.shape, places.shape[1]))
    pending = [(root, np.zeros(0, int), np.zeros((0, 0))) for root in children[-1]]
    while pending:
        supernode, rows, front = pending.pop()
        rows, front = _front(lower, bounds[supernode], bounds[supernode + 1], rows, front)
        if groups := served.get(supernode):
            at = rows.searchsorted(places[groups])
            blocks[groups] = front.take(at[:, :, None] * len(rows) + at[:, None])
        pending += [(child, rows, front) for child in children[supernode]]
    return blocks


def _front(
    lower: Any, first: int, stop: int, outer_rows: Array, outer: Array
) -> tuple[Array, Array]:
    """Return a supernode's rows and the inverse on them, given those of the supernode above."""
    width, starts = stop - first, lower.indptr
    rows = lower.indices[starts[first] : starts[first + 1]]
    columns = np.zeros((width, len(rows)))
    is_stored = np.arange(len(rows)) >= np.arange(width)[:, None]
    columns[is_stored] = lower.data[starts[first] : starts[stop]]
    inverse = dtrtri(columns[:, :width])[0]
    reach, at = inverse @ columns[:, width:], outer_rows.searchsorted(rows[width:])
    front = np.empty((len(rows), len(rows)))
    front[width:, width:] = below = outer.take(at, 0).take(at, 1)
    front[:width, width:] = across = -reach @ below
    front[width:, :width] = across.T
    front[:width, :width] = inverse @ inverse.T - across @ reach.T
    return rows, front
