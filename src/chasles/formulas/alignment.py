"""Rotations that take vectors to vectors."""

from __future__ import annotations

from ..engine.graph import Condition, Scalar
from ..engine.scalars import precision, require, select, sign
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


def checked_pair(source: Vec, target: Vec, weight: Scalar) -> tuple[Vec, Vec, Scalar]:
    require(source.is_finite() & target.is_finite(), "a point is not finite")
    return source, target, checked_weight(weight)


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


def offset_terms(source: Vec, target: Vec, share: Scalar, pivots: Vec) -> Vec:
    return (Vec(*source, *target) - pivots) * share


def moment_terms(source: Vec, target: Vec, share: Scalar, pivots: Vec, offsets: Vec) -> Vec:
    """The sums of `offset_terms` lead from the pivots to the two centres."""
    checked_pair(source, target, share)
    both, d = Vec(*source, *target) - pivots - offsets, len(source)
    # Weighting comes first, so that a point of weight zero cannot overflow a product.
    weighted = both[:d] * share
    return Vec(*both[d:].outer(weighted).flat(), both[:d].dot(weighted))


def best_fit(
    sums: Vec, pivots: Vec, offsets: Vec, scaled: bool
) -> tuple[Rotation2 | Rotation3, Vec, Scalar]:
    """Return the rotation, translation and scale, from the sums of `moment_terms`."""
    correlation, centres = Mat.square(sums[:-1].entries), pivots + offsets
    require(correlation.flat().is_finite(), "the vectors are too large to multiply")
    rotation, unique = strongest_rotation(correlation)
    d = len(correlation)
    flaw = "coincide" if d == 2 else "lie on one line (see SO3.from_two_vectors)"
    require(unique, f"the rotation is undetermined: the data {flaw} or are a mirror image")
    scale = rotation.matrix().flat().dot(correlation.flat()) / sums[-1] if scaled else 1.0
    return rotation, centres[d:] - rotation.apply(centres[:d] * scale), scale
