"""Means and medians on a group: the terms that are summed over the samples, and the steps.

- The chordal mean projects the mean matrix onto the rotations (Moakher, 2002).
- The Karcher mean is found by Newton's method on the sum of the samples' logs.
- The geometric median is found by Newton's method, with Weiszfeld's steps as a safeguard.

For a survey, see Hartley, Trumpf, Dai and Li, "Rotation averaging" (2013).
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import equal, not_, precision, require, select, sqrt, stop_gradient, variation
from .alignment import procrustes
from .element import Element
from .linear import Mat, Vec
from .records import flat
from .symmetric import reciprocal_above, solve


def _unless_masked(sample: Element, weight: Scalar) -> Element:
    """Put the identity in the place of a missing sample whose weight is zero."""
    return select(equal(weight, 0) & not_(Vec(*sample).is_finite()), sample.identity(), sample)


def rounding_error(kind: type[Element], extent: Scalar) -> Vec:
    """Bound the rounding error in each entry of a log between values of this `extent`."""
    sizes = (
        stop_gradient(extent) if i in kind.lengths() else 1.0 for i in range(kind.tangent_size)
    )
    return Vec(*sizes) * (64 * precision().eps)


def exceeds(xi: Vec, limits: Vec) -> Condition:
    large: Condition = False
    for x, limit in zip(xi, limits, strict=True):
        large = large | (abs(x) > limit)
    return large


def require_converged(result: Element, is_unconverged: Scalar) -> Element:
    require(
        not_(is_unconverged > 0), "the search did not converge; the data may be spread too widely"
    )
    return result


class ChordalSums(NamedTuple):
    rotation_matrix: Mat
    rest: Vec  # any log scale and translation, as they are stored
    extent: Scalar

    @classmethod
    def zero(cls, kind: type[Element]) -> ChordalSums:
        d, rest = kind.dimension, kind.size - kind.identity().pure_rotation().size
        return cls(Mat.zero(d, d), Vec.zero(rest), 0.0)


def chordal_terms(sample: Element, weight: Scalar) -> Vec:
    sample = _unless_masked(sample, weight)
    rotation = sample.pure_rotation()
    terms = ChordalSums(rotation.matrix(), Vec(*sample)[rotation.size :], sample.extent())
    return flat(terms) * weight


def chordal_mean(kind: type[Element], sums: ChordalSums) -> tuple[Element, Scalar]:
    """Return the chordal mean, and the samples' mean extent."""
    rotation, unique = procrustes(sums.rotation_matrix)
    is_noise = sums.rotation_matrix.flat().largest() <= 64 * precision().eps
    cause = "the samples are spread so evenly that they have no single mean"
    require((unique & not_(is_noise)) | not_(flat(sums).is_finite()), cause)
    return kind.rebuilt([*rotation, *sums.rest]), sums.extent


class KarcherSums(NamedTuple):
    residual: Vec  # the logs from the mean to the samples
    jacobian: Mat  # minus their derivative with respect to the mean

    @classmethod
    def zero(cls, kind: type[Element]) -> KarcherSums:
        n = kind.tangent_size
        return cls(Vec.zero(n), Mat.zero(n, n))


def karcher_terms(sample: Element, weight: Scalar, mean: Element) -> Vec:
    xi = mean.between(_unless_masked(sample, weight)).log()
    return flat(KarcherSums(xi, mean.left_jacobian_inverse(xi))) * weight


def karcher_step(mean: Element, sums: KarcherSums, extent: Scalar) -> tuple[Element, Scalar]:
    """Take Newton's step. Also return 1 if the residual was still above rounding error."""
    step = solve(sums.jacobian, sums.residual)
    is_unconverged = exceeds(sums.residual, rounding_error(type(mean), extent))
    return mean @ mean.exp(step), select(is_unconverged, 1.0, 0.0)


class ScatterSums(NamedTuple):
    scatter: Mat
    divisor: Scalar  # 1 - Σw² for weights that sum to 1: Bessel's correction

    @classmethod
    def zero(cls, kind: type[Element]) -> ScatterSums:
        return cls(Mat.zero(kind.tangent_size, kind.tangent_size), 0.0)


def scatter_terms(sample: Element, weight: Scalar, mean: Element) -> Vec:
    xi = mean.between(_unless_masked(sample, weight)).log()
    return flat(ScatterSums(xi.outer(xi) * weight, weight * (1 - weight)))


def unbiased_covariance(sums: ScatterSums) -> Mat:
    require(not_(sums.divisor <= 0), "a covariance needs at least two samples with weight")
    return sums.scatter * (1 / sums.divisor)


class MedianSums(NamedTuple):
    """The first three are over the samples apart from the centre, where the cost is smooth."""

    descent: Vec  # minus the gradient: the unit vectors towards the samples
    hessian: Mat
    inverse_distance: Scalar  # Weiszfeld's weights
    to_mean: Vec  # the logs of all samples
    to_coincident: Vec  # the logs of the samples that lie at the centre, to rounding error
    coincident_weight: Scalar

    @classmethod
    def zero(cls, kind: type[Element]) -> MedianSums:
        n = kind.tangent_size
        return cls(Vec.zero(n), Mat.zero(n, n), 0.0, Vec.zero(n), Vec.zero(n), 0.0)


def median_cost_term(sample: Element, weight: Scalar, centre: Element) -> Scalar:
    return centre.between(_unless_masked(sample, weight)).decoupled_log().norm() * weight


def distance_if_weighted(sample: Element, weight: Scalar, centre: Element) -> Scalar:
    return select(weight > 0, centre.between(sample).decoupled_log().norm(), math.inf)


def median_terms(sample: Element, weight: Scalar, centre: Element, extent: Scalar) -> Vec:
    n, angular = centre.tangent_size, centre.angular_size()
    xi = centre.between(_unless_masked(sample, weight)).decoupled_log()
    is_apart = exceeds(xi, rounding_error(type(centre), extent))
    safe = select(is_apart, xi, Vec.axis(0, n))
    unit, inverse_distance = safe.normalized(), 1 / sqrt(safe.squared_norm())
    jacobian = centre.left_jacobian_inverse(Vec(*safe[:angular], *Vec.zero(n - angular)))
    if angular < n:
        jacobian = Mat(*jacobian.rows[:angular], *Mat.identity(n).rows[angular:])
    hessian = (jacobian - unit.outer(unit)) * inverse_distance
    apart, coincident = select(is_apart, weight, 0.0), select(is_apart, 0.0, weight)
    smooth = unit * apart, hessian * apart, inverse_distance * apart
    return flat(MedianSums(*smooth, xi * weight, xi * coincident, coincident))


def median_steps(centre: Element, sums: MedianSums, extent: Scalar) -> tuple[list[Element], Scalar]:
    """Return the centres to try next, Newton's first, and 1 if the search has not converged.

    Samples at the centre hold it there against a gradient up to their weight, and else shorten
    Weiszfeld's step (Vardi and Zhang, 2000).
    """
    n, eps = centre.tangent_size, precision().eps
    descent, coincident = sums.descent, sums.coincident_weight
    scale = extent + float(centre.angular_size() == n)
    is_optimal = descent.norm() <= coincident + 4 * eps * (4 + scale * sums.inverse_distance)
    shortening = 1 - coincident * reciprocal_above(descent.norm(), 0.0)
    weiszfeld = descent * (shortening * reciprocal_above(sums.inverse_distance, 0.0))
    # Where the cost is flat, as between two samples, the median stays, and moves with the mean.
    damping = stop_gradient(sums.inverse_distance) * (64 * eps**0.75)
    right = select(is_optimal, Vec(*map(variation, descent)), descent)
    right += Vec(*map(variation, sums.to_mean)) * damping
    newton = solve(sums.hessian + Mat.identity(n) * damping, right)
    onto_sample = sums.to_coincident * reciprocal_above(coincident, 0.0)
    newton = select(is_optimal & (coincident > 0), onto_sample, newton)
    is_unconverged = not_(is_optimal) & exceeds(newton, rounding_error(type(centre), extent))
    is_unconverged = is_unconverged & (abs(descent.dot(newton)) * sums.inverse_distance > eps**1.5)
    steps = [newton, newton / 4, *(weiszfeld * stretch for stretch in (1, 4, 32, 1024))]
    return [centre @ centre.decoupled_exp(step) for step in steps], select(is_unconverged, 1.0, 0.0)
