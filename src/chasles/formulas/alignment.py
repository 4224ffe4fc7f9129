"""Alignment of vectors (Wahba's problem) and of points (Kabsch, 1976; Umeyama, 1991).

One pass over the pairs sums the centroids, and a second the cross-covariance about them. The
rotation is the one nearest to that matrix. A pair of infinite weight is called exact.
"""

from __future__ import annotations

import math
from itertools import repeat
from typing import NamedTuple, TypeVar

from ..engine.graph import Condition, Scalar
from ..engine.repetition import shaped_like
from ..engine.scalars import (
    equal,
    guarded,
    not_,
    precision,
    require,
    select,
    sign,
    sqrt,
    stop_gradient,
    variation,
)
from . import projection
from .linear import Mat, Vec
from .quaternion import Quat
from .records import flat
from .so2 import Rotation2
from .so3 import Rotation3

T = TypeVar("T")


def from_two_vectors(source: Vec, target: Vec) -> Rotation3:
    a, b = source.direction("the first vector"), target.direction("the second vector")
    # The small one of b ± a is exact, which keeps a × b and 1 + a·b accurate at both extremes.
    cosine = a.dot(b)
    small = b - a * sign(cosine)
    q = Quat(select(cosine < 0, small.squared_norm() / 2, 1 + cosine), a.cross(small))
    opposite = (cosine < 0) & (q.v.squared_norm() <= precision().eps ** 2)
    return Rotation3.rebuilt(select(opposite, Quat(0.0, a.perpendicular()), q).vec.normalized())


def checked_weight(weight: Scalar) -> Scalar:
    require((weight >= 0) & (weight <= precision().largest), "a weight is negative")
    return weight


def checked_total(total: Scalar) -> Scalar:
    require((total > 0) & (total <= precision().largest), "the weights are all zero")
    return total


def procrustes(m: Mat) -> tuple[Rotation2 | Rotation3, Condition]:
    """Return the rotation nearest to m in the Frobenius norm, and whether it is the only one."""
    if len(m) == 2:
        strength = Rotation2.conformal_part(m).largest()
        return Rotation2.nearest(m), strength > 16 * precision().eps * m.flat().largest()
    q, unique = projection.by_eigenvectors(m)
    return Rotation3.rebuilt(q).with_positive_w(), unique


def _is_exact(weight: Scalar) -> Condition:
    return weight > precision().largest


def _finite_part(weight: Scalar) -> Scalar:
    return select(_is_exact(weight), 0.0, weight)


def _is_known(source: Vec, target: Vec) -> Condition:
    # This sum cannot overflow, and costs less than a test of each entry.
    return abs(sum(x / 8 for x in (*source, *target))) <= precision().largest


def _unless_masked(terms: T, source: Vec, target: Vec, weight: Scalar) -> T:
    """Give zeros for a missing pair whose weight is zero."""
    is_masked = equal(weight, 0) & not_(_is_known(source, target))
    return select(is_masked, shaped_like(terms, repeat(0.0)), terms)


class WeightSums(NamedTuple):
    finite_total: Scalar = 0.0
    exact_count: Scalar = 0.0
    zero_count: Scalar = 0.0


def weight_terms(weight: Scalar) -> Vec:
    counts = (select(condition, 1.0, 0.0) for condition in (_is_exact(weight), equal(weight, 0)))
    return flat(WeightSums(_finite_part(weight), *counts))


def weight_divisor(sums: WeightSums) -> Scalar:
    require(sums.exact_count <= 1, "only one weight may be infinite")
    is_alone = (sums.exact_count > 0) & equal(sums.finite_total, 0)
    return checked_total(select(is_alone, 1.0, sums.finite_total))


def normalized_weight(weight: Scalar, sums: WeightSums) -> Scalar:
    """Scale the finite weights to a sum of 1. An infinite one stays so."""
    divisor = weight_divisor(sums)
    fraction = checked_weight(_finite_part(weight)) / checked_total(divisor)
    return select(_is_exact(weight), math.inf, fraction)


def checked_pair(source: Vec, target: Vec, weight: Scalar) -> Scalar:
    require(_is_known(source, target) | equal(weight, 0), "a point is not finite")
    return checked_weight(_finite_part(weight))


class Pair(NamedTuple):
    source: Vec
    target: Vec


class CentroidSums(NamedTuple):
    """Points are measured from a pivot pair, so that a distant origin costs no accuracy."""

    source: Vec
    target: Vec
    weight: Scalar

    def from_pivots(self) -> Pair:
        """Divide by the weights' sum, which is 1 but varies with the weight of a missing pair."""
        total = 1 + variation(self.weight)
        return Pair(self.source / total, self.target / total)


def centroid_terms(
    source: Vec, target: Vec, weight: Scalar, pivots: Pair, exact_count: Scalar, *, plain: bool
) -> Vec:
    """An exact pair, if there is one, takes the place of the centroids.

    `plain` weights are neither zero nor infinite, and need less work.
    """
    terms = flat(CentroidSums(source - pivots.source, target - pivots.target, 1.0))
    if plain:
        return terms * weight
    only_exact = select(_is_exact(weight), 1.0, 0.0)
    weight = select(exact_count > 0, only_exact, checked_pair(source, target, weight))
    return _unless_masked(terms, source, target, weight) * weight


class MomentSums(NamedTuple):
    cross_covariance: Mat  # of the target with the source
    source_variance: Scalar


def moment_terms(
    source: Vec, target: Vec, weight: Scalar, pivots: Pair, centroids: CentroidSums, *, plain: bool
) -> Vec:
    offsets = centroids.from_pivots()
    pair = Pair(source - pivots.source - offsets.source, target - pivots.target - offsets.target)
    finite_weight = checked_pair(source, target, weight)
    if not plain:
        pair = _unless_masked(pair, source, target, weight)
    # Weighting comes first, so that a point of weight zero cannot overflow a product.
    weighted = pair.source * finite_weight
    return flat(MomentSums(pair.target.outer(weighted), pair.source.dot(weighted)))


def _checked_covariance(sums: MomentSums) -> Mat:
    require(sums.cross_covariance.flat().is_finite(), "the vectors are too large to multiply")
    return sums.cross_covariance


def _require_unique(unique: Condition, d: int) -> None:
    flaw = "coincide" if d == 2 else "lie on one line (see SO3.from_two_vectors)"
    require(unique, f"the rotation is undetermined: the data {flaw} or are a mirror image")


def best_fit(
    sums: MomentSums, pivots: Pair, centroids: CentroidSums, scaled: bool
) -> tuple[Rotation2 | Rotation3, Vec, Scalar]:
    """Return Umeyama's rotation, translation and scale."""
    covariance, offsets = _checked_covariance(sums), centroids.from_pivots()
    source, target = pivots.source + offsets.source, pivots.target + offsets.target
    rotation, unique = procrustes(covariance)
    _require_unique(unique, len(covariance))
    scale: Scalar = 1.0
    if scaled:
        scale = rotation.matrix().flat().dot(covariance.flat()) / sums.source_variance
    return rotation, target - rotation.apply(source * scale), scale


def best_rotation(sums: MomentSums, heaviest: Pair, exact_count: Scalar) -> Rotation2 | Rotation3:
    """Solve Wahba's problem, in which the heaviest pair of vectors may be exact.

    That pair then fixes an axis, and the others decide only the turn about it.
    """
    covariance, is_exact = _checked_covariance(sums), exact_count > 0
    d = len(covariance)
    a, b = (
        select(is_exact, v, Vec.axis(0, d)).direction("a vector of infinite weight")
        for v in heaviest
    )
    constrained = b.outer(a)
    if d == 3:
        across = (Mat.identity(3) - b.outer(b)) @ covariance @ (Mat.identity(3) - a.outer(a))
        size = stop_gradient(covariance.flat().largest())
        # No entry exceeds `size`, so the singular values of `across` sum to less than 5 of it.
        constrained = constrained * (5 * size) + across
    rotation, unique = procrustes(select(is_exact, constrained, covariance))
    _require_unique(unique, d)
    return rotation


class ErrorSums(NamedTuple):
    squared_residual: Scalar
    finite_weight: Scalar
    exact_target: Vec  # zero if no pair is exact
    hessian: Mat  # of half the squared residual


def error_terms(source: Vec, target: Vec, weight: Scalar, rotation: Rotation2 | Rotation3) -> Vec:
    d, finite = len(source), _finite_part(weight)
    source, target, finite = _unless_masked((source, target, finite), source, target, weight)
    moved = rotation.apply(source)
    moment = target.outer(moved * finite)
    hessian = Mat.identity(rotation.tangent_size) * moment.trace()
    hessian = hessian - (moment + moment.T) * 0.5 if d == 3 else hessian
    exact = select(_is_exact(weight), target, Vec.zero(d))
    error = target - moved
    return flat(ErrorSums(error.dot(error * finite), finite, exact, hessian))


def errors(sums: ErrorSums, count: Scalar) -> tuple[Scalar, Mat]:
    """Return the residual, and the sensitivity: the inverse Hessian for weights of mean 1."""
    square, weight, exact, hessian = sums
    residual = guarded(not_(square <= 0), sqrt, square, safe=1.0, otherwise=0.0)
    has_exact = exact.largest() > 0
    hessian = hessian * (count / select(weight <= 0, 1.0, weight))
    if len(exact) == 2:
        return residual, Mat(
            [guarded(not_(has_exact), lambda h: 1 / h, hessian[0][0], safe=1.0, otherwise=0.0)]
        )
    # Beside an exact pair, only the turn about it is uncertain.
    axis, size = exact.direction_or(Vec.axis(0)), stop_gradient(hessian.flat().largest())
    hessian = hessian * (1 / size)
    x, y, z = select(has_exact, Mat.identity(3) * axis.dot(hessian @ axis), hessian)
    inverse = Mat(y.cross(z), z.cross(x), x.cross(y)) * (1 / Mat(x, y, z).determinant() / size)
    return residual, select(has_exact, axis.outer(inverse @ axis), inverse)
