"""Square roots of covariance matrices, which may be singular."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..engine.graph import Condition, Scalar
from ..engine.scalars import (
    equal,
    guarded,
    log,
    maximum,
    not_,
    precision,
    rare,
    require,
    select,
    sqrt,
    stop_gradient,
)
from .linear import Mat, Vec
from .symmetric import (
    block_traces,
    diagonal_matrix,
    negligible,
    reciprocal_above,
    squared_heights,
    symmetric,
)


def lower_triangle(m: Mat) -> Mat:
    return Mat(*(Vec(*row[: i + 1], *Vec.zero(len(m) - i - 1)) for i, row in enumerate(m)))


def checked_factor(m: Mat) -> Mat:
    """Refuse what is not the Cholesky factor of a covariance."""
    lower = lower_triangle(m)
    require(m.flat().squared_norm() <= precision().largest, "scale_tril is too large")
    is_lower = (m - lower).flat().largest() <= 0 if len(m) > 1 else True
    require(is_lower, "scale_tril is not lower triangular; is it transposed?")
    is_regular: Condition = True
    for i in range(len(m)):
        is_regular = is_regular & (abs(m[i][i]) > 0)
    require(is_regular, "scale_tril has a zero on its diagonal; pass a singular covariance itself")
    return lower


def triangular_factor(wide: Mat) -> Mat:
    """Return the lower triangular L with LLᵀ = AAᵀ, for A of full rank, without forming that."""
    pending, columns = list(wide), []
    for done in range(len(wide)):
        first = pending.pop(0)
        length = first.norm()
        unit = first / length
        columns.append(Vec(*Vec.zero(done), length, *(unit.dot(row) for row in pending)))
        pending = [row - unit * unit.dot(row) for row in pending]
    return Mat(*columns).T


@dataclass(frozen=True)
class SquareRoot:
    """Cholesky's factor in some order: the covariance is the sum of each column times itself.

    Beyond the rank, the columns are zero.
    """

    columns: Mat
    pivots: Mat  # Each picks the entry that gives its column's coefficient.
    floors: Vec  # What rounding may leave of each variance.

    @classmethod
    def of_factor(cls, lower: Mat, back: Mat) -> Self:
        """Take a triangular factor, whose rows the permutation `back` puts in order."""
        inverses = Vec(*(1 / row[i] for i, row in enumerate(lower)))
        return cls(lower.T @ back.T, diagonal_matrix(inverses) @ back.T, Vec.zero(len(lower)))

    @classmethod
    def of(cls, covariance: Mat, lengths: range) -> Self:
        """Factor with pivoting, which reveals the rank.

        A variance that the others explain to within rounding error counts as zero. In float32 that
        would take in everyday covariances of full rank. There it counts as that error instead,
        unless it is zero by itself or the dependence is exact.
        """
        n, scales = len(covariance), block_traces(covariance, lengths)
        own = Vec(*(abs(stop_gradient(covariance[i][i])) for i in range(n)))
        sizes = own + scales * negligible()
        floors, least = sizes * negligible(), sizes * (precision().eps / 2)
        is_regular = precision().size == 4 and not_(_has_exact_dependence(covariance))
        limits = select(is_regular, own * (precision().eps / 2), floors)
        rest, columns, pivots = symmetric(covariance), [], []
        pending = Vec(*(select(covariance[i][i] <= 0, 0.0, 1.0) for i in range(n)))
        for _ in range(n):
            shares = [
                select(rest[i][i] <= limits[i], 0.0, rest[i][i] * reciprocal_above(scales[i], 0.0))
                for i in range(n)
            ]
            share, pivot = _largest([select(pending[i] > 0, shares[i], -1.0) for i in range(n)])
            is_lost = is_regular & equal(share, 0)
            # A variance that came out negative shows an error of at least its own size.
            error = maximum(pivot.dot(least), -stop_gradient(pivot.dot(rest @ pivot)))
            row = select(is_lost, pivot * error, rest @ pivot)
            is_real = not_(share <= 0) | is_lost
            scale = guarded(is_real, lambda x: 1 / sqrt(x), row.dot(pivot), safe=1.0, otherwise=0.0)
            columns.append(row * scale)
            pivots.append(pivot * scale)
            rest, pending = symmetric(rest - columns[-1].outer(columns[-1])), pending - pivot
        return cls(Mat(*columns), Mat(*pivots), floors)

    def rank(self) -> Scalar:
        return sum(select(pivot.largest() > 0, 1.0, 0.0) for pivot in self.pivots)

    def whiten(self, x: Vec) -> tuple[Vec, Vec]:
        """Write x in the columns, and return the coefficients and what is left over."""
        coefficients = []
        for column, pivot in zip(self.columns, self.pivots, strict=True):
            coefficients.append(pivot.dot(x))
            x = x - column * coefficients[-1]
        return Vec(*coefficients), x

    def excludes(self, x: Vec, rounding: Vec) -> Condition:
        """Tell whether x, known to within `rounding`, lies where there is no variance."""
        outside: Condition = False
        for left, floor, noise in zip(self.whiten(x)[1], self.floors, rounding, strict=True):
            outside = outside | (abs(left) > 8 * sqrt(floor) + noise)
        return outside & (self.rank() < len(x))

    def log_volume(self, change: Mat, log_determinant: Scalar) -> Scalar:
        """Return half the log of the product of the nonzero eigenvalues.

        They are those of the covariance after a change of coordinates, which has that determinant.
        """

        def sum_of_logs(values: Iterable[Scalar]) -> Scalar:
            return sum(guarded(not_(x <= 0), log, x, safe=1.0, otherwise=0.0) for x in values)

        def within_span(columns: Mat) -> Scalar:
            return sum_of_logs(squared_heights(columns @ change.T, 0.0)) / 2

        n = len(change)
        whole = log_determinant - sum_of_logs(pivot.largest() for pivot in self.pivots)
        is_singular = rare(self.rank() < n)
        return guarded(
            is_singular, within_span, self.columns, safe=Mat.identity(n), otherwise=whole
        )


def _largest(values: list[Scalar]) -> tuple[Scalar, Vec]:
    """Return the first of the largest values, and the unit vector that picks it."""
    best, pick = values[0], Vec.axis(0, len(values))
    for i, value in enumerate(values[1:], 1):
        larger = value > best
        best, pick = select(larger, value, best), select(larger, Vec.axis(i, len(values)), pick)
    return best, pick


def _has_exact_dependence(covariance: Mat) -> Condition:
    """Tell whether elimination leaves exactly nothing of a variance that is not zero."""
    rest = symmetric(Mat(*(map(stop_gradient, row) for row in covariance)))
    found: Condition = False
    for i in range(len(rest)):
        found = found | (equal(rest[i][i], 0) & (covariance[i][i] > 0))
        rest = symmetric(
            rest - rest[i].outer(rest[i] / select(rest[i][i] > 0, rest[i][i], math.inf))
        )
    return found
