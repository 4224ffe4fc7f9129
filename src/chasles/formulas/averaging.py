"""The terms that means and medians sum over their samples, and the steps made from the sums."""

from __future__ import annotations

import math

from ..engine.graph import Condition, Scalar
from ..engine.scalars import equal, not_, precision, require, select, sqrt, stop_gradient, variation
from .alignment import strongest_rotation
from .element import Element
from .linear import Mat, Vec
from .symmetric import reciprocal_above, solve


def _counted(sample: Element, weight: Scalar) -> Element:
    """A weight of zero hides a missing sample."""
    return select(equal(weight, 0) & not_(Vec(*sample).is_finite()), sample.identity(), sample)


def chordal_terms(sample: Element, weight: Scalar) -> Vec:
    sample = _counted(sample, weight)
    turn = sample.turn()
    return Vec(*turn.matrix().flat(), *Vec(*sample)[turn.size :], sample.reach()) * weight


def chordal_size(kind: type[Element]) -> int:
    return kind.dimension**2 + kind.size - kind.identity().turn().size + 1


def chordal_mean(kind: type[Element], sums: Vec) -> tuple[Element, Scalar]:
    """Return the rotation nearest to the mean matrix with the rest's mean, and the mean reach."""
    matrix, rest = sums[: kind.dimension**2], sums[kind.dimension**2 : -1]
    rotation, unique = strongest_rotation(Mat.square(matrix.entries))
    is_noise = matrix.largest() <= 64 * precision().eps
    cause = "the samples are spread so evenly that they have no single mean"
    require((unique & not_(is_noise)) | not_(sums.is_finite()), cause)
    return kind.rebuilt([*rotation, *rest]), sums[-1]


def rounding(kind: type[Element], reach: Scalar) -> Vec:
    """Return how far rounding alone may move each entry of a log between values of this reach."""
    sizes = (stop_gradient(reach) if i in kind.lengths() else 1.0 for i in range(kind.tangent_size))
    return Vec(*sizes) * (64 * precision().eps)


def exceeds(xi: Vec, limits: Vec) -> Condition:
    large: Condition = False
    for x, limit in zip(xi, limits, strict=True):
        large = large | (abs(x) > limit)
    return large


def karcher_terms(sample: Element, weight: Scalar, mean: Element) -> Vec:
    """Return the log from the mean, and minus its derivative in the mean."""
    xi = mean.between(_counted(sample, weight)).log()
    return Vec(*xi, *mean.left_jacobian_inverse(xi).flat()) * weight


def karcher_step(mean: Element, sums: Vec, reach: Scalar) -> tuple[Element, Scalar]:
    """Take Newton's step towards logs that sum to zero, and tell whether they did not yet."""
    n = mean.tangent_size
    step = solve(Mat.square(sums[n:].entries), sums[:n])
    return mean @ mean.exp(step), select(exceeds(sums[:n], rounding(type(mean), reach)), 1.0, 0.0)


def scatter_terms(sample: Element, weight: Scalar, mean: Element) -> Vec:
    xi = mean.between(_counted(sample, weight)).log()
    return Vec(*(xi.outer(xi) * weight).flat(), weight * (1 - weight))


def unbiased(sums: Vec) -> Mat:
    require(not_(sums[-1] <= 0), "a covariance needs at least two samples with weight")
    return Mat.square(sums[:-1].entries) * (1 / sums[-1])


def distance_term(sample: Element, weight: Scalar, centre: Element) -> Scalar:
    return centre.between(_counted(sample, weight)).decoupled_log().norm() * weight


def distance_if_counted(sample: Element, weight: Scalar, centre: Element) -> Scalar:
    return select(weight > 0, centre.between(sample).decoupled_log().norm(), math.inf)


def median_terms(sample: Element, weight: Scalar, centre: Element, reach: Scalar) -> Vec:
    """Return a sample's pull, Hessian, nearness and log; and its log again if at the centre."""
    n, turning = centre.tangent_size, centre.turning_size()
    xi = centre.between(_counted(sample, weight)).decoupled_log()
    is_apart = exceeds(xi, rounding(type(centre), reach))
    safe = select(is_apart, xi, Vec.axis(0, n))
    pull, nearness = safe.normalized(), 1 / sqrt(safe.squared_norm())
    jacobian = centre.left_jacobian_inverse(Vec(*safe[:turning], *Vec.zero(n - turning)))
    if turning < n:
        jacobian = Mat(*jacobian.rows[:turning], *Mat.identity(n).rows[turning:])
    hessian = (jacobian - pull.outer(pull)) * nearness
    apart = Vec(*pull, *hessian.flat(), nearness) * select(is_apart, weight, 0.0)
    return Vec(*apart, *(xi * weight), *(Vec(*xi, 1.0) * select(is_apart, 0.0, weight)))


def median_size(kind: type[Element]) -> int:
    return kind.tangent_size * (3 + kind.tangent_size) + 2


def median_steps(centre: Element, sums: Vec, reach: Scalar) -> tuple[list[Element], Scalar]:
    """Return steps to try, the first being Newton's, and whether the centre is yet to settle.

    Samples at the centre hold it there against a pull up to their weight (Vardi and Zhang, 2000).
    """
    n, eps = centre.tangent_size, precision().eps
    pull, hessian = sums[:n], Mat.square(sums[n : n + n * n].entries)
    nearness, to_mean = sums[n + n * n], sums[-2 * n - 1 : -n - 1]
    to_held, held = sums[-n - 1 : -1], sums[-1]
    scale = reach + float(centre.turning_size() == n)
    is_held = pull.norm() <= held + 4 * eps * (4 + scale * nearness)
    free = 1 - held * reciprocal_above(pull.norm(), 0.0)
    cautious = pull * (free * reciprocal_above(nearness, 0.0))
    # Where the cost is flat, as between two samples, the median stays, and moves with the mean.
    damping = stop_gradient(nearness) * (64 * eps**0.75)
    right = (
        select(is_held, Vec(*map(variation, pull)), pull) + Vec(*map(variation, to_mean)) * damping
    )
    newton = solve(hessian + Mat.identity(n) * damping, right)
    newton = select(is_held & (held > 0), to_held * reciprocal_above(held, 0.0), newton)
    is_moving = not_(is_held) & exceeds(newton, rounding(type(centre), reach))
    is_moving = is_moving & (abs(pull.dot(newton)) * nearness > eps**1.5)
    steps = [newton, newton / 4, *(cautious * stretch for stretch in (1, 4, 32, 1024))]
    return [centre @ centre.decoupled_exp(step) for step in steps], select(is_moving, 1.0, 0.0)


def settled(result: Element, unsettled: Scalar) -> Element:
    require(not_(unsettled > 0), "the search did not converge; the data may be spread too widely")
    return result
