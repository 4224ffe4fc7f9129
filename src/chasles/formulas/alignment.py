"""Rotations that take vectors to vectors."""

from __future__ import annotations

import math

from ..engine.graph import Condition, Scalar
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
from .so2 import Rotation2
from .so3 import Rotation3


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


def strongest_rotation(m: Mat) -> tuple[Rotation2 | Rotation3, Condition]:
    """Return the rotation nearest to m, and whether it is the only one."""
    if len(m) == 2:
        strength = Rotation2.conformal_part(m).largest()
        return Rotation2.nearest(m), strength > 16 * precision().eps * m.flat().largest()
    q, unique = projection.by_eigenvectors(m)
    return Rotation3.rebuilt(q).short_way(), unique


def share(weight: Scalar, total: Scalar) -> Scalar:
    return checked_weight(weight) / checked_total(total)


def _is_exact(weight: Scalar) -> Condition:
    return weight > precision().largest


def _finite_part(weight: Scalar) -> Scalar:
    return select(_is_exact(weight), 0.0, weight)


def _is_known(source: Vec, target: Vec) -> Condition:
    # This sum cannot overflow, and costs less than a test of each entry.
    return abs(sum(x / 8 for x in (*source, *target))) <= precision().largest


def _counted(terms: Vec, source: Vec, target: Vec, weight: Scalar) -> Vec:
    """A weight of zero hides a missing pair."""
    return select(equal(weight, 0) & not_(_is_known(source, target)), Vec.zero(len(terms)), terms)


def weight_terms(weight: Scalar) -> Vec:
    """Sum to the finite weights' total, and the numbers of infinite ones and of zeros."""
    counts = (select(condition, 1.0, 0.0) for condition in (_is_exact(weight), equal(weight, 0)))
    return Vec(_finite_part(weight), *counts)


def checked_sums(sums: Vec) -> Scalar:
    """Return what to divide the weights by, from the sums of `weight_terms`."""
    require(sums[1] <= 1, "only one weight may be infinite")
    return checked_total(select((sums[1] > 0) & equal(sums[0], 0), 1.0, sums[0]))


def share_or_infinity(weight: Scalar, sums: Vec) -> Scalar:
    return select(_is_exact(weight), math.inf, share(_finite_part(weight), checked_sums(sums)))


def checked_pair(source: Vec, target: Vec, weight: Scalar) -> Scalar:
    require(_is_known(source, target) | equal(weight, 0), "a point is not finite")
    return checked_weight(_finite_part(weight))


def offset_terms(
    source: Vec, target: Vec, share: Scalar, pivots: Vec, exact_count: Scalar, *, plain: bool
) -> Vec:
    """Sum to the way from the pivots to the two centres, then 1. An exact pair is the centres.

    Plain shares are neither zero nor infinite, and need less work.
    """
    terms = Vec(*(Vec(*source, *target) - pivots), 1.0)
    if plain:
        return terms * share
    share = select(exact_count > 0, weight_terms(share)[1], checked_pair(source, target, share))
    return _counted(terms, source, target, share) * share


def _to_centres(offsets: Vec) -> Vec:
    """Divide by the counted shares, which are 1 but vary with the weight of a missing pair."""
    return offsets[:-1] / (1 + variation(offsets[-1]))


def moment_terms(
    source: Vec, target: Vec, share: Scalar, pivots: Vec, offsets: Vec, *, plain: bool
) -> Vec:
    both, d = Vec(*source, *target) - pivots - _to_centres(offsets), len(source)
    finite_share = checked_pair(source, target, share)
    if not plain:
        both = _counted(both, source, target, share)
    # Weighting comes first, so that a point of weight zero cannot overflow a product.
    weighted = both[:d] * finite_share
    return Vec(*both[d:].outer(weighted).flat(), both[:d].dot(weighted))


def _correlation(sums: Vec) -> Mat:
    require(sums[:-1].is_finite(), "the vectors are too large to multiply")
    return Mat.square(sums[:-1].entries)


def _require_unique(unique: Condition, d: int) -> None:
    flaw = "coincide" if d == 2 else "lie on one line (see SO3.from_two_vectors)"
    require(unique, f"the rotation is undetermined: the data {flaw} or are a mirror image")


def best_fit(
    sums: Vec, pivots: Vec, offsets: Vec, scaled: bool
) -> tuple[Rotation2 | Rotation3, Vec, Scalar]:
    """Return the rotation, translation and scale, from the sums of `moment_terms`."""
    correlation, centres = _correlation(sums), pivots + _to_centres(offsets)
    rotation, unique = strongest_rotation(correlation)
    d = len(correlation)
    _require_unique(unique, d)
    scale = rotation.matrix().flat().dot(correlation.flat()) / sums[-1] if scaled else 1.0
    return rotation, centres[d:] - rotation.apply(centres[:d] * scale), scale


def best_rotation(sums: Vec, heaviest_pair: Vec, exact_count: Scalar) -> Rotation2 | Rotation3:
    """Like `best_fit` for vectors, of which the heaviest pair may be exact.

    The other pairs then count only across it, and it joins them with as much weight as they have.
    """
    correlation, is_exact = _correlation(sums), exact_count > 0
    d = len(correlation)
    a, b = (
        select(is_exact, v, Vec.axis(0, d)).direction("a vector of infinite weight")
        for v in (heaviest_pair[:d], heaviest_pair[d:])
    )
    pinned = b.outer(a)
    if d == 3:
        across = (Mat.identity(3) - b.outer(b)) @ correlation @ (Mat.identity(3) - a.outer(a))
        size = stop_gradient(correlation.flat().largest())
        # No entry exceeds `size`, so the singular values of `across` sum to less than 5 of it.
        pinned = pinned * (5 * size) + across
    rotation, unique = strongest_rotation(select(is_exact, pinned, correlation))
    _require_unique(unique, d)
    return rotation


def error_terms(source: Vec, target: Vec, weight: Scalar, rotation: Rotation2 | Rotation3) -> Vec:
    """Sum to the squared residual, its half Hessian, the finite weights and the exact direction."""
    both, d = (
        _counted(Vec(*source, *target, _finite_part(weight)), source, target, weight),
        len(source),
    )
    moved, target, finite = rotation.apply(both[:d]), both[d:-1], both[-1]
    moment = target.outer(moved * finite)
    hessian = Mat.identity(rotation.tangent_size) * moment.trace()
    hessian = hessian - (moment + moment.T) * 0.5 if d == 3 else hessian
    exact = select(_is_exact(weight), target, Vec.zero(d))
    error = target - moved
    return Vec(error.dot(error * finite), finite, *exact, *hessian.flat())


def errors(sums: Vec, count: Scalar, d: int) -> tuple[Scalar, Mat]:
    """Return the residual and the sensitivity, from the sums of `error_terms`."""
    residual = guarded(not_(sums[0] <= 0), sqrt, sums[0], safe=1.0, otherwise=0.0)
    exact = sums[2 : 2 + d]
    is_pinned = exact.largest() > 0
    hessian = Mat.square(sums[2 + d :].entries) * (count / select(sums[1] <= 0, 1.0, sums[1]))
    if d == 2:
        return residual, Mat(
            [guarded(not_(is_pinned), lambda h: 1 / h, hessian[0][0], safe=1.0, otherwise=0.0)]
        )
    # Beside an exact pair, only the turn about it is uncertain.
    axis, size = exact.direction_or(Vec.axis(0)), stop_gradient(hessian.flat().largest())
    hessian = hessian * (1 / size)
    x, y, z = select(is_pinned, Mat.identity(3) * axis.dot(hessian @ axis), hessian)
    inverse = Mat(y.cross(z), z.cross(x), x.cross(y)) * (1 / Mat(x, y, z).determinant() / size)
    return residual, select(is_pinned, axis.outer(inverse @ axis), inverse)
