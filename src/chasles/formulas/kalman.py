"""A Kalman filter and its smoother, for a large state with sparse rows.

The smoother is the modified Bryson-Frazier one, which inverts no matrix: Bierman, Factorization
Methods for Discrete Sequential Estimation, 1977.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ..engine.graph import Scalar
from .linear import Mat, Vec

Row: TypeAlias = dict[int, Scalar]  # the entries that are not zero


class Update(NamedTuple):
    """What the smoother needs to know of one scalar measurement."""

    gain: Vec
    precision: Scalar  # one over the innovation's variance
    innovation: Scalar


def symmetric_from(size: int, entry: Callable[[int, int], Scalar]) -> Mat:
    """Build a symmetric matrix from its entries with i ≤ j."""
    upper = {(i, j): entry(i, j) for i in range(size) for j in range(i, size)}
    return Mat(*([upper[min(i, j), max(i, j)] for j in range(size)] for i in range(size)))


def upper_triangle(m: Mat) -> Vec:
    return Vec(*(x for i, row in enumerate(m) for x in row.entries[i:]))


def from_upper_triangle(entries: Sequence[Scalar]) -> Mat:
    pending = iter(entries)
    return symmetric_from(math.isqrt(2 * len(entries)), lambda i, j: next(pending))


def dot(row: Row, x: Vec) -> Scalar:
    return sum(entry * x[i] for i, entry in row.items())


def transposed(rows: Sequence[Row]) -> list[Row]:
    return [{i: row[j] for i, row in enumerate(rows) if j in row} for j in range(len(rows))]


def propagate(rows: Sequence[Row], m: Mat, diagonal: Row) -> Mat:
    """Return F M Fᵀ plus a diagonal, for the rows of F and a symmetric M."""
    half = [Vec(*(dot(row, column) for column in m)) for row in rows]

    def entry(i: int, j: int) -> Scalar:
        if len(rows[i]) < len(rows[j]):
            i, j = j, i
        return dot(rows[j], half[i]) + (diagonal.get(i, 0.0) if i == j else 0.0)

    return symmetric_from(len(rows), entry)


def update(
    error: Vec, covariance: Mat, row: Row, residual: Scalar, variance: Scalar
) -> tuple[Vec, Mat, Update]:
    """Apply the scalar measurement row · error = residual. An infinite variance changes nothing."""
    cross = Vec(*(dot(row, column) for column in covariance))
    precision = 1 / (dot(row, cross) + variance)
    gain, innovation = cross * precision, residual - dot(row, error)
    covariance = symmetric_from(len(error), lambda i, j: covariance[i][j] - gain[i] * cross[j])
    return error + gain * innovation, covariance, Update(gain, precision, innovation)


def adjoint_before(adjoint: Vec, row: Row, step: Update) -> Vec:
    """Carry λ back over a measurement. The smoothed state is the filter's plus P λ."""
    forcing = step.precision * step.innovation - step.gain.dot(adjoint)
    return Vec(*(x + row.get(i, 0.0) * forcing for i, x in enumerate(adjoint)))


def information_before(information: Mat, row: Row, step: Update) -> Mat:
    """Carry Λ back over a measurement. The smoothed covariance is P - P Λ P."""
    cross = information @ step.gain
    half = (step.precision + step.gain.dot(cross)) / 2
    side = [row.get(i, 0.0) * half - x for i, x in enumerate(cross)]
    return symmetric_from(
        len(information),
        lambda i, j: information[i][j] + row.get(i, 0.0) * side[j] + row.get(j, 0.0) * side[i],
    )
