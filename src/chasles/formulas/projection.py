"""The quaternion of the rotation nearest to a 3×3 matrix (Bar-Itzhack, 2000).

It is the leading eigenvector of Davenport's symmetric 4×4 matrix. The singular values of a rotation
coincide, which spoils the derivatives of an SVD, but this eigenvalue is simple. Near a rotation,
power iteration finds it; elsewhere, Jacobi's method does.
"""

from __future__ import annotations

import math

from ..engine.graph import Condition, Scalar
from ..engine.scalars import (
    guarded,
    maximum,
    precision,
    select,
    sign,
    sqrt,
    stop_gradient,
    variation,
)
from .linear import Mat, Vec

# Beyond this distance from a rotation, iterating costs more than finding all the eigenvectors.
_FURTHEST_TO_ITERATE = 0.05
# In this order, neighbouring planes share no axis, and the processor turns both at once.
_PLANES = [(0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2)]
_EXACT_DERIVATIVES = 3


def davenport(m: Mat) -> Mat:
    """Return the K for which qᵀKq is the trace of R(q)ᵀm."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = m
    return Mat(
        [xx + (yy + zz), zy - yz, xz - zx, yx - xy],
        [zy - yz, xx - (yy + zz), xy + yx, xz + zx],
        [xz - zx, xy + yx, (yy - zz) - xx, yz + zy],
        [yx - xy, xz + zx, yz + zy, -(yy - zz) - xx],
    )


def _row_of_largest(keys: list[Scalar], rows: Mat) -> Vec:
    best_key, best = keys[0], rows[0]
    for key, row in zip(keys[1:], rows.rows[1:], strict=True):
        best_key, best = maximum(key, best_key), select(key > best_key, row, best)
    return best


def _power_iterates(m: Mat, steps: int) -> list[Vec]:
    """Return multiples of the power method's iterates. Each gains one order of accuracy."""
    # For a rotation, K + I is 4qqᵀ, and its longest row is the safest multiple of q.
    k = davenport(m) + Mat.identity(4)
    guesses = [_row_of_largest([k[i][i] for i in range(4)], k)]
    for _ in range(steps):
        guesses.append(k @ guesses[-1])
    return guesses


def by_power_iteration(m: Mat, steps: int) -> Vec:
    """Project a matrix near a rotation."""
    return _power_iterates(m, steps)[-1].normalized()


def by_two_power_steps(m: Mat, atol: float) -> tuple[Vec, Condition]:
    """Project in the usual case, in which m is a rotation but for rounding.

    Also tell whether m is within `atol`, and so near that two steps are exact. A third step only
    makes the derivatives exact.
    """
    _, first, second, third = _power_iterates(m, steps=3)
    # Times |first|², this is ‖m - R‖² = ‖m‖² + 3 - 2 qᵀKq for the first guess.
    scale = first.squared_norm()
    distance = (m.flat().squared_norm() + 5) * scale - 2 * first.dot(second)
    limit = precision().pick(float32=4e-3, float64=1e-6)
    is_exact = (2 * limit <= atol) & (distance < limit**2 * scale)
    pairs = zip(second.normalized(), third.normalized(), strict=True)
    return Vec(*(stop_gradient(value) + variation(finer) for value, finer in pairs)), is_exact


def within_tolerance(m: Mat, atol: float) -> Vec:
    """Project a matrix whose entries are within `atol` of a rotation's."""
    if atol > _FURTHEST_TO_ITERATE:
        return by_eigenvectors(m)[0]
    # The singular values deviate from 1 by 3√3 atol in sum, which bounds the other eigenvalues.
    deviation = 3 * math.sqrt(3) * max(atol, 1e-6)
    ratio = deviation / (4 - deviation)
    return by_power_iteration(m, steps=1 + math.ceil(math.log(precision().eps, ratio)))


def by_eigenvectors(m: Mat) -> tuple[Vec, Condition]:
    """Project any matrix. Also tell whether the answer is the only one, to working precision."""
    m = m * m.flat().safe_scale()
    largest = stop_gradient(m.flat().largest())
    k = davenport(m * (1 / select(largest > 0, largest, 1.0)))
    rotated, vectors = jacobi(Mat(*(map(stop_gradient, row) for row in k)))
    values = [rotated[i][i] for i in range(4)]
    leading, couplings = _row_of_largest(values, vectors), _row_of_largest(values, rotated)

    # Eigenvector perturbation theory removes the off-diagonal terms that are left, which shrink
    # slowly when the other eigenvalues tie, and then gives the derivatives. Eigenvalues that tie
    # with the largest are left out.
    resolvent = Mat.zero(4, 4)
    distinct: Scalar = 0.0
    for value, vector, coupling in zip(values, vectors, couplings, strict=True):
        gap = maximum(*values) - value
        is_distinct = gap > 64 * precision().eps
        weight = guarded(is_distinct, lambda gap: 1 / gap, gap, safe=1.0, otherwise=0.0)
        resolvent += vector.outer(vector) * weight
        leading += vector * (coupling * weight)
        distinct += select(is_distinct, 1.0, 0.0)
    leading = leading.normalized()
    change = Mat(*(map(variation, row) for row in k))
    shift = Vec.zero(4)
    for _ in range(_EXACT_DERIVATIVES):
        perturbed = change @ (leading + shift)
        shift = resolvent @ (perturbed - shift * leading.dot(perturbed))
    return (leading + shift) * (1 / sqrt(1 + shift.squared_norm())), distinct > 2.5


def jacobi(k: Mat) -> tuple[Mat, Mat]:
    """Make a symmetric 4×4 matrix nearly diagonal, by the cyclic Jacobi method.

    Return it, and its eigenvectors as rows. See Golub and Van Loan, "Matrix Computations", 8.5.
    """
    a = [list(row) for row in k]
    vectors = list(Mat.identity(4))
    for p, q in _PLANES * precision().pick(float32=5, float64=6):
        # The small term makes an entry that is already negligible ask for no turn at all.
        half_gap, off = (a[q][q] - a[p][p]) / 2, a[p][q]
        radius = sqrt(half_gap * half_gap + off * off + precision().eps ** 4)
        tangent = off * sign(half_gap) / (abs(half_gap) + radius)
        c = 1 / sqrt(1 + tangent * tangent)
        s = tangent * c
        a[p][p], a[q][q] = a[p][p] - tangent * off, a[q][q] + tangent * off
        a[p][q] = a[q][p] = 0.0
        for r in sorted({0, 1, 2, 3} - {p, q}):
            a[r][p], a[r][q] = c * a[r][p] - s * a[r][q], s * a[r][p] + c * a[r][q]
            a[p][r], a[q][r] = a[r][p], a[r][q]
        vectors[p], vectors[q] = vectors[p] * c - vectors[q] * s, vectors[p] * s + vectors[q] * c
    return Mat(*a), Mat(*vectors)
