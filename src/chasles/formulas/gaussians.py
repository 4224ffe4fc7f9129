"""Concentrated Gaussians on a group: a mean that is moved by the exp of a normal vector.

Composition and fusion follow Barfoot and Furgale, "Associating uncertainty with three-dimensional
poses for use in estimation problems" (2014).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.scalars import exp, maximum, not_, require, select
from .averaging import exceeds, rounding_error
from .cholesky import SquareRoot, checked_factor, lower_triangle, triangular_factor
from .element import Element
from .euler_rates import inverse_rate_matrix, rate_matrix
from .linear import Mat, Vec
from .ratios import radians_per_unit, units_per_radian
from .records import flat
from .symmetric import as_covariance, block_traces, checked_covariance, symmetric, transformed

ORDERS = ("rotation-first", "translation-first")


def reordering(kind: type[Element], order: str | None) -> Mat:
    """Return the matrix that takes a tangent vector with rotation first to the given order."""
    rows, lengths = Mat.identity(kind.tangent_size).rows, kind.lengths()
    if order is not None or lengths:
        one_of("the order of a pose's covariance", order, ORDERS)
    if order != "translation-first":
        return Mat(*rows)
    return Mat(*rows[lengths.start : lengths.stop], *rows[: lengths.start], *rows[lengths.stop :])


def _rotation_first(kind: type[Element], covariance: Mat, order: str | None) -> Mat:
    back = reordering(kind, order).T
    covariance = back @ covariance @ back.T
    return checked_covariance(covariance, block_traces(covariance, kind.lengths()))


def anchored(mean: Element, covariance: Mat, frame: str, order: str | None) -> tuple[Element, Mat]:
    """Return the `anchor` and `covariance` of a `Normal`, from a caller's covariance."""
    return mean.pose_in(frame), _rotation_first(type(mean), covariance, order)


def as_valid_covariance(mean: Element, m: Mat) -> Mat:
    return as_covariance(symmetric(m), mean.lengths())


def anchored_factor(
    mean: Element, factor: Mat, frame: str, order: str | None
) -> tuple[Element, Mat]:
    reordering(type(mean), order)  # This checks the order, in which the factor stays.
    return mean.pose_in(frame), checked_factor(factor)


def _on_angles(mean: Element, m: Mat) -> Mat:
    """Extend a map of the angles to whole tangent vectors, of which it leaves the rest alone."""
    n, angular = mean.tangent_size, len(m)
    return Mat.blocks([m, Mat.zero(angular, n - angular)], [Mat(*Mat.identity(n).rows[angular:])])


def from_euler(
    mean: Element,
    covariance: Mat,
    angles: Vec,
    convention: tuple[str, str, bool],
    order: str | None,
) -> tuple[Element, Mat]:
    sequence, axes, degrees = convention
    rates = rate_matrix(angles, sequence, axes, "space", degrees) * radians_per_unit(degrees)
    anchor, given = anchored(mean, covariance, "aligned", order)
    return anchor, transformed(given, _on_angles(mean, rates))


@dataclass(frozen=True)
class Normal:
    """A covariance, with rotation first, in the frame in which the body has the pose `anchor`.

    It stays in the frame that it was given in. Moving it would round small variances away beside
    large ones: those of a planar robot beside its unknown height, or any far from the origin.
    """

    mean: Element
    anchor: Element
    covariance: Mat
    # A factor that was given is kept, since the covariance has lost its smallest variances.
    factor: SquareRoot | None = None

    @classmethod
    def stored_as(cls, mean: Element, anchor: Element, m: Mat, factor_order: str | None) -> Normal:
        """Read a covariance or, if its order is given, a Cholesky factor."""
        if factor_order is None:
            return cls(mean, anchor, symmetric(m))
        root = SquareRoot.of_factor(lower_triangle(m), reordering(type(mean), factor_order).T)
        return cls(mean, anchor, symmetric(root.columns.T @ root.columns), root)

    def change_to(self, anchor: Element) -> Mat:
        """Return the matrix that takes this frame's tangent vectors to those of another anchor."""
        return anchor.inverse().between(self.anchor.inverse()).adjoint()

    def in_frame(self, frame: str, order: str | None) -> Mat:
        change = reordering(type(self.mean), order) @ self.change_to(self.mean.pose_in(frame))
        return transformed(self.covariance, change)

    def as_euler(self, angles: Vec, convention: tuple[str, str, bool], order: str | None) -> Mat:
        sequence, axes, degrees = convention
        rates = inverse_rate_matrix(angles, sequence, axes, "space", degrees)
        change = _on_angles(self.mean, rates * units_per_radian(degrees))
        aligned = self.in_frame("aligned", "rotation-first")
        return transformed(aligned, reordering(type(self.mean), order) @ change)

    @property
    def root(self) -> SquareRoot:
        return self.factor or SquareRoot.of(self.covariance, self.mean.lengths())

    def sample(self, standard: Vec) -> Element:
        """Map a standard normal vector to a sample."""
        xi = self.anchor.inverse().adjoint() @ (self.root.columns.T @ standard)
        return self.mean @ self.mean.exp(xi)

    def _whitened(self, g: Element, slack: float = 1.0) -> tuple[Vec, Scalar]:
        """Undo `sample`. The number after it is infinite if g cannot occur, and else zero."""
        root, xi = self.root, self.anchor.adjoint() @ self.mean.between(g).log()
        extent = maximum(self.mean.extent(), g.extent(), self.anchor.extent())
        extent = extent * exp(self.anchor.log_scale())
        is_excluded = root.excludes(xi, rounding_error(type(g), extent) * slack)
        return root.whiten(xi)[0], select(is_excluded, math.inf, 0.0)

    def mahalanobis(self, g: Element) -> Scalar:
        standard, barrier = self._whitened(g)
        return standard.norm() + barrier

    def log_density(self, g: Element) -> Scalar:
        standard, barrier = self._whitened(g)
        rank, to_body = self.root.rank(), self.anchor.inverse()
        log_determinant = len(to_body.lengths()) * to_body.log_scale()
        log_volume = self.root.log_volume(to_body.adjoint(), log_determinant)
        return -(standard.squared_norm() + rank * math.log(2 * math.pi)) / 2 - log_volume - barrier

    def _product_jacobian(self, other: Normal) -> Mat:
        """Return the matrix that takes tangent vectors to `other`'s frame in the product."""
        return (other.anchor @ (self.anchor @ other.mean).inverse()).adjoint()

    def composed(self, other: Normal, method: str) -> Mat:
        """Return the covariance of the product of independent factors, in the frame of `other`."""
        one_of("method", method, ("first-order", "fourth-order"))
        first = transformed(self.covariance, self._product_jacobian(other))
        second = other.covariance
        if method == "first-order":
            return first + second
        ad = self.mean.ad

        # Barfoot and Furgale (2014), with each expectation over ξξᵀ summed along the basis.
        def expected(covariance: Mat, between: Mat | None) -> Mat:
            pairs = zip(Mat.identity(len(covariance)), covariance, strict=True)
            terms = (ad(e) @ (between @ ad(row).T if between else ad(row)) for e, row in pairs)
            return reduce(add, terms)

        mixed = expected(first, None) @ second + expected(second, None) @ first
        extra = expected(first, second) * 0.25 + (mixed + mixed.T) * (1 / 12)
        return symmetric(first + second + extra)

    def composed_factor(self, other: Normal, order: str) -> Mat:
        """Like `composed` to first order, as a Cholesky factor."""
        return other._factor_with(self._product_jacobian(other) @ self.root.columns.T, order)

    def _factor_with(self, columns: Mat, order: str) -> Mat:
        """Return the Cholesky factor after adding independent noise along each column."""
        wide = Mat.blocks([self.root.columns.T, columns])
        return triangular_factor(reordering(type(self.mean), order) @ wide)

    def correlated(self, other: Normal, cross: Mat, frame: str, order: str | None) -> Mat:
        """Like `composed`, for factors with a cross-covariance."""
        back = reordering(type(self.mean), order).T
        left, right = (x.anchor.adjoint() @ x.mean.from_frame(frame) @ back for x in (self, other))
        cross, lengths = left @ cross @ right.T, self.mean.lengths()
        scales = Vec(*(s for x in (self, other) for s in block_traces(x.covariance, lengths)))
        joint = Mat.blocks([self.covariance, cross], [cross.T, other.covariance])
        joint = checked_covariance(joint, scales, "the joint covariance")
        jacobian = Mat.blocks([self._product_jacobian(other), Mat.identity(len(cross))])
        return transformed(joint, jacobian)

    def applied(self, point: Vec, is_direction: bool) -> tuple[Vec, Mat]:
        """Return a moved point or direction, and its covariance to first order."""
        g, d = self.mean, self.mean.dimension
        homogeneous = Vec(*point, 0.0 if is_direction else 1.0)[: g.matrix_size]
        in_anchor = self.anchor.matrix() @ homogeneous
        by_twist = Mat(*((g.hat(e) @ in_anchor)[:d] for e in Mat.identity(g.tangent_size))).T
        jacobian = (g @ self.anchor.inverse()).matrix().corner(d) @ by_twist
        return (g.matrix() @ homogeneous)[:d], transformed(self.covariance, jacobian)

    def applied_to_uncertain(self, point: Vec, own: Mat) -> tuple[Vec, Mat]:
        moved, spread = self.applied(point, is_direction=False)
        own = checked_covariance(own, block_traces(own, range(len(own))), "the points' covariance")
        return moved, spread + transformed(own, self.mean.matrix().corner(self.mean.dimension))

    def with_clock_error(
        self, velocity: Vec, sigma: Scalar, frame: str, factor_order: str | None
    ) -> Mat:
        require(Vec(*velocity, sigma).is_finite() & (sigma >= 0), "sigma is negative")
        drift = self.anchor.adjoint() @ (self.mean.from_frame(frame) @ velocity) * sigma
        if factor_order is not None:
            return self._factor_with(Mat(drift).T, factor_order)
        return self.covariance + drift.outer(drift)

    def linearized(self, estimate: Element, anchor: Element) -> Vec:
        """Return this Gaussian in the tangent space at a nearby estimate, in an anchor's frame."""
        xi = anchor.adjoint() @ estimate.between(self.mean).log()
        jacobian = estimate.left_jacobian(xi) @ self.change_to(anchor)
        extent = self.mean.extent() + anchor.extent()
        return flat(TangentGaussian(xi, transformed(self.covariance, jacobian), extent))

    def require_support(self, estimate: Element) -> Element:
        """Refuse an estimate that lies where a singular covariance has no probability."""
        cause = "the estimates differ along a direction in which both are certain"
        require(not_(self._whitened(estimate, slack=16)[1] > 0), cause)
        return estimate


class TangentGaussian(NamedTuple):
    """An ordinary Gaussian of tangent vectors."""

    mean: Vec
    covariance: Mat
    extent: Scalar  # of the values that it came from, which sets its rounding error

    @classmethod
    def zero(cls, kind: type[Element]) -> TangentGaussian:
        n = kind.tangent_size
        return cls(Vec.zero(n), Mat.zero(n, n), 0.0)


def fused(estimate: Element, a: TangentGaussian, b: TangentGaussian) -> Vec:
    """Multiply two densities by Kalman's update, which inverts only the covariances' sum."""
    first, second = symmetric(a.covariance), symmetric(b.covariance)
    root = SquareRoot.of(first + second, estimate.lengths())
    gain, other = (Mat(*(root.whiten(row)[0] for row in m)) for m in (first, second))
    mean = a.mean + gain @ root.whiten(b.mean - a.mean)[0]
    return flat(TangentGaussian(mean, symmetric(gain @ other.T), maximum(a.extent, b.extent)))


def fusion_step(
    estimate: Element, anchor: Element, product: TangentGaussian
) -> tuple[Element, Scalar]:
    """Take the Gauss–Newton step. Also return 1 if it was still above rounding error."""
    step = anchor.inverse().adjoint() @ product.mean
    is_unconverged = exceeds(step, rounding_error(type(estimate), product.extent) * 16)
    return estimate @ estimate.exp(step), select(is_unconverged, 1.0, 0.0)
