"""Small linear systems, and covariance matrices that may be singular."""

from __future__ import annotations

from itertools import combinations

from ..engine.graph import Condition, Scalar
from ..engine.scalars import (
    guarded,
    maximum,
    not_,
    precision,
    require,
    select,
    sqrt,
    stop_gradient,
)
from .linear import Mat, Vec

# The error that a covariance may have from being printed, relative to its `block_traces`.
_TOLERANCE = 1e-4


def reciprocal_above(x: Scalar, floor: Scalar) -> Scalar:
    """Return 1/x, or zero where x does not exceed the floor."""
    return guarded(not_(x <= floor), lambda x: 1 / x, x, safe=1.0, otherwise=0.0)


def symmetric(m: Mat) -> Mat:
    """Mirror the lower triangle, so that the upper one is never computed."""
    n = len(m)
    return Mat(*([m[max(i, j)][min(i, j)] for j in range(n)] for i in range(n)))


def transformed(covariance: Mat, by: Mat) -> Mat:
    """Return the congruence A Σ Aᵀ."""
    return symmetric(by @ covariance @ by.T)


def solve(m: Mat, right: Vec) -> Vec:
    """Solve by Gauss–Jordan elimination, for positive pivots. One that vanishes gives zero."""
    rows, n = [Vec(*row, b) for row, b in zip(m, right, strict=True)], len(m)
    for i in range(n):
        rows[i] = rows[i] * reciprocal_above(rows[i][i], 64 * precision().eps * abs(m[i][i]))
        rows = [row if j == i else row - rows[i] * row[i] for j, row in enumerate(rows)]
    return Vec(*(row[n] for row in rows))


def squared_heights(vectors: Mat, floor: Scalar) -> list[Scalar]:
    """Return each vector's squared distance from the span of those before it (Gram–Schmidt)."""
    pending, squares = list(vectors), []
    while pending:
        first = pending.pop(0)
        squares.append(first.squared_norm())
        dual = first * reciprocal_above(squares[-1], floor)
        pending = [v - first * dual.dot(v) for v in pending]
    return squares


def block_traces(m: Mat, lengths: range) -> Vec:
    """Return each entry's scale. Angles and lengths have their own, as their units differ."""
    return _block_sums([abs(stop_gradient(m[i][i])) for i in range(len(m))], lengths)


def _block_sums(diagonal: list[Scalar], lengths: range) -> Vec:
    angular = sum(x for i, x in enumerate(diagonal) if i not in lengths)
    linear = sum(diagonal[i] for i in lengths)
    return Vec(*(linear if i in lengths else angular for i in range(len(diagonal))))


def checked_covariance(m: Mat, scales: Vec, name: str = "the covariance") -> Mat:
    """Refuse what no rounding explains, given the `block_traces`, and symmetrise the rest."""
    n, roots = len(m), Vec(*map(sqrt, scales))
    require(Vec(*m.flat(), *scales).is_finite(), f"{name} is too large")
    is_symmetric: Condition = True
    for i, j in combinations(range(n), 2):
        is_symmetric = is_symmetric & (abs(m[i][j] - m[j][i]) <= _TOLERANCE * roots[i] * roots[j])
    require(is_symmetric, f"{name} is not symmetric")

    # With a little added to its diagonal, the matrix must have positive pivots.
    symmetrized, tiny = symmetric((m + m.T) * 0.5), 1 / sqrt(precision().largest)
    rest = symmetrized + diagonal_matrix(Vec(*(_TOLERANCE * scale + tiny for scale in scales)))
    is_positive: Condition = True
    for i in range(n):
        is_positive = is_positive & (rest[i][i] > 0) & (m[i][i] >= -4 * negligible() * scales[i])
        rest = symmetric(rest - rest[i].outer(rest[i] * reciprocal_above(rest[i][i], 0.0)))
    require(is_positive, f"{name} has a negative eigenvalue")
    return symmetrized


def as_covariance(m: Mat, lengths: range) -> Mat:
    """Raise the diagonal of a symmetric matrix if `checked_covariance` would refuse it.

    An optimiser's step may have left it indefinite. This is the modified Cholesky factorisation of
    Gill, Murray and Wright (1981), with the variances as bounds.
    """
    n, tiny = len(m), 1 / sqrt(precision().largest)
    scales = _block_sums([abs(m[i][i]) for i in range(n)], lengths)
    raised = [select(m[i][i] < -4 * negligible() * scales[i], -2 * m[i][i], 0.0) for i in range(n)]
    margins = [_TOLERANCE * scale + tiny for scale in scales]
    rest = m + diagonal_matrix(Vec(*raised) + Vec(*margins))
    bounds = [reciprocal_above(rest[i][i], 0.0) / 2 for i in range(n)]
    for j in range(n):
        row = rest[j]
        pivot = maximum(*(row[i] * (row[i] * bounds[i]) for i in range(j + 1, n)), abs(row[j]))
        raised[j] += select(pivot > row[j], pivot - row[j], 0.0)
        rest = symmetric(rest - row.outer(row * reciprocal_above(pivot, 0.0)))
    return m + diagonal_matrix(Vec(*raised))


def diagonal_matrix(entries: Vec) -> Mat:
    return Mat(*(Vec.axis(i, len(entries)) * x for i, x in enumerate(entries)))


def negligible() -> float:
    return 16 * precision().eps
