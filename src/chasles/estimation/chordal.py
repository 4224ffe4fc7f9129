"""A start for a pose graph, from linear least squares alone.

Rotations are relaxed to any matrices and projected back (Martinec and Pajdla, 2007). Given them,
log scales and then translations are linear.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array
from .graph_problem import GraphProblem
from .sparse import Factor, Pattern

# Relative to the largest. It keeps the systems regular where an edge tells nothing of one part.
_LEAST_WEIGHT = 1e-10
# Relative to an edge's own trace. It still ranks the edges if each is blind to some axis.
_LEAST_SHARE = 1e-6


def rotation_group(group: Any) -> Any:
    return getattr(group, "_rotations", group)


def chordal_start(problem: GraphProblem, held: Array) -> Array:
    """Return poses for all nodes. Of `held`, only those of the fixed nodes count."""
    group, pattern, measured = problem.group, problem.pattern, problem.measured
    kind, (start, end), is_free = group._kernels.kind, problem.edges.T, problem.is_free
    rotations, lengths = rotation_group(group), kind.lengths()
    turn, shift = rotations._kernels.kind.size, kind.size - len(lengths)
    information = problem.information.diagonal(0, 1, 2)

    poses = np.where(is_free[:, None], 0.0, held)
    known, steps = (rotations._wrap(x[:, :turn]).as_matrix() for x in (poses, measured))
    weights = _turn_weights(problem.information, lengths.start)
    relaxed = _relaxed(pattern, steps, weights, known.mT, 0.0)
    poses[pattern.nodes, :turn] = rotations.nearest(relaxed.mT)._data

    ones = np.ones((len(measured), 1, 1))
    for stored, entries in [
        (slice(turn, shift), slice(lengths.stop, None)),
        (slice(shift, kind.size), slice(lengths.start, lengths.stop)),
    ]:
        if stored.start < stored.stop:
            before = poses[start]
            offsets = (group._kernels.compose(before, measured) - before)[:, None, stored]
            # An error in the body's units is larger in space by the body's scale.
            sigma = poses[end, turn:shift].sum(1)
            shares = information[:, entries].sum(1) * np.exp(2 * (sigma.min() - sigma))
            known = poses[:, None, stored]
            poses[pattern.nodes, stored] = _relaxed(pattern, ones, shares, known, offsets)[:, 0]
    return poses


def _turn_weights(information: Array, angles: int) -> Array:
    """Return the inverse of each rotation's total variance, with the other parts marginalised.

    So the least known axis decides, since the measurement may hold any turn about it.
    """
    rest = np.moveaxis(information, 0, -1).copy()
    diagonal = np.einsum("mii->im", information)
    for k in reversed(range(angles, len(rest))):
        pivot = np.maximum(rest[k, k], _LEAST_SHARE * diagonal[k])
        rest[:k, :k] -= rest[:k, k, None] * (rest[k, :k] / np.where(pivot > 0, pivot, np.inf))
    trace = diagonal[:angles].sum(0)
    shares = rest[:angles, :angles] / np.where(trace > 0, trace, np.inf)
    if angles == 1:
        share = shares[0, 0]
    else:
        (a, d, e), (_, b, f), (_, _, c) = shares
        minors = a * b + b * c + c * a - d * d - e * e - f * f
        determinant = a * (b * c - f * f) - d * (d * c - e * f) + e * (d * f - e * b)
        share = determinant / np.maximum(minors, _LEAST_SHARE)
    return trace * share.clip(_LEAST_SHARE, 1)


def _relaxed(pattern: Pattern, maps: Array, weights: Array, known: Array, offsets: Array) -> Array:
    """Minimise Σ w |X_end - mapᵀ X_start - offset|² over the free nodes' X, for orthogonal maps.

    `known` (nodes, n, k) is zero at the free nodes.
    """
    n, (start, end) = maps.shape[-1], pattern.edges.T
    w = np.maximum(weights / (weights.max() or 1), _LEAST_WEIGHT)[:, None, None]
    blocks, own = pattern.with_blocks(n), np.tile(np.eye(n)[np.triu_indices(n)], 2)
    factor = Factor(blocks)
    terms = np.hstack([w[:, 0] * own, (-w * maps).reshape(-1, n * n)])
    factor.update(blocks.entries(lambda some: terms[some]))
    # Only the edges at a fixed node see `known`.
    errors = np.zeros((len(maps), *known.shape[1:])) - offsets
    at = ~(pattern.is_free[start] & pattern.is_free[end])
    errors[at] += known[end[at]] - maps[at].mT @ known[start[at]]
    errors *= w
    pulls = np.concatenate([np.einsum("mij,mjk->mik", maps, errors), -errors], 1)
    columns = [blocks.vector(pulls[..., k]) for k in range(pulls.shape[-1])]
    return factor.solve(np.stack(columns, -1)).reshape(-1, *known.shape[1:])
