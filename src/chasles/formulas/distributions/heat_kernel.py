"""The isotropic Gaussian on SO3: Σ (2l + 1) exp(-l(l + 1)σ²/2) sin((l + ½)θ) / sin(θ/2).

For σ of 1 or more, nine terms of that series are exact. Below, Poisson's summation turns it into
Gaussians in θ + 2πk, of which three are exact (Nikolayev and Savyolova, 1997). Both are written
in cos(θ/2) and sin²(θ/2), which are smooth where θ is not.
"""

from __future__ import annotations

import math

from ...engine.derivatives import derivative_along
from ...engine.elementary import factorial_series
from ...engine.errors import one_of
from ...engine.graph import Scalar
from ...engine.scalars import (
    atan2,
    cos,
    exp,
    guarded,
    log,
    minimum,
    not_,
    precision,
    require,
    select,
    sign,
    sin,
    sqrt,
    stop_gradient,
)
from ..element import FRAMES
from ..linear import Vec
from ..ratios import angle_over_half_sine
from ..so3 import Rotation3
from . import rejection

_LAST_DEGREE = 8
# The midpoint rule converges geometrically here, as the integrand is even at both ends.
ENTROPY_NODES = 48
# Within these, the derivatives of 1/σ² are finite in float32.
_LEAST_SIGMA, _MOST_SIGMA = 1e-8, 1e8


def checked(mean: Rotation3, sigma: Scalar) -> tuple[Rotation3, Scalar]:
    require((sigma >= _LEAST_SIGMA) & (sigma <= _MOST_SIGMA), "sigma must lie between 1e-8 and 1e8")
    return mean, sigma


def _log1p(x: Scalar) -> Scalar:
    rounded = 1 + x
    return log(rounded) - stop_gradient(((rounded - 1) - x) / rounded)


def _by_series(half_cosine: Scalar, variance: Scalar) -> Scalar:
    """Return the log of the series. Its characters come from Chebyshev's recurrence."""
    twice_cosine, decay = 4 * half_cosine * half_cosine - 2, exp(-variance)
    characters: list[Scalar] = [-1.0, 1.0]
    ratio: Scalar = 1.0
    weight: Scalar = 1.0
    total: Scalar = 0.0
    for degree in range(1, _LAST_DEGREE + 1):
        characters.append(twice_cosine * characters[-1] - characters[-2])
        ratio *= decay
        weight *= ratio
        total += (2 * degree + 1) * weight * characters[-1]
    return _log1p(total)


def _images(half_cosine: Scalar, sine_squared: Scalar, variance: Scalar) -> Scalar:
    """Return the factor, from 1 to 2, by which the images at θ ± 2π change the Gaussian at θ."""
    rate, ratio = 2 * math.pi / variance, angle_over_half_sine(half_cosine)
    is_far = ratio * ratio * sine_squared * rate > 1 / rate

    def far(square: Scalar) -> Scalar:
        angle, to_half_turn = ratio * sqrt(square), 2 * atan2(half_cosine, sqrt(square))
        behind, ahead = exp(-rate * to_half_turn), exp(-rate * (math.pi + angle))
        return (behind - ahead) * (2 * math.pi / angle) - (behind + ahead)

    x = -(ratio * ratio * select(is_far, 0.0, sine_squared) * rate * rate)
    # The whole term is below 10⁻⁶, so short series of cosh and sinh do.
    cosh, sinhc = (factorial_series(k, x, precision().pick(float32=7, float64=15)) for k in (0, 1))
    near = exp(-math.pi * rate) * (4 * math.pi * rate * sinhc - 2 * cosh)
    return 1 + guarded(is_far, far, sine_squared, safe=1.0, otherwise=near)


def _log_density(half_cosine: Scalar, sine_squared: Scalar, sigma: Scalar) -> Scalar:
    is_wide = sigma > 1
    narrow, wide = select(is_wide, 1.0, sigma), select(is_wide, sigma, 1.0)
    variance, ratio = narrow * narrow, angle_over_half_sine(half_cosine)
    factor = math.sqrt(2 * math.pi) * ratio * _images(half_cosine, sine_squared, variance)
    exponent = variance / 8 - ratio * ratio * sine_squared / (2 * variance)
    by_images = log(factor) - 3 * log(narrow) + exponent
    return select(is_wide, _by_series(half_cosine, wide * wide), by_images)


def log_density(mean: Rotation3, sigma: Scalar, r: Rotation3) -> Scalar:
    q = mean.between(r).q
    return _log_density(abs(q.w), q.v.squared_norm(), sigma)


def score(mean: Rotation3, sigma: Scalar, r: Rotation3, frame: str) -> Vec:
    one_of("frame", frame, FRAMES)
    # A turn by ξ changes w by -v·ξ/2, and |v|² by w v·ξ.
    q = mean.between(r).q
    (slope,) = derivative_along(
        lambda x: [_log_density(x[0], x[1], sigma)],
        [abs(q.w), q.v.squared_norm()],
        [-0.5, abs(q.w)],
    )
    in_body = q.v * (slope * sign(q.w))
    return in_body if frame == "body" else r.apply(in_body)


def entropy_term(fraction: Scalar, sigma: Scalar) -> Scalar:
    """Return one quadrature node's term of the entropy, at a fraction of the likely angles."""
    max_angle = stop_gradient(minimum(10 * sigma, math.pi))
    half_angle = fraction * max_angle / 2
    sine_squared = sin(half_angle) * sin(half_angle)
    value = _log_density(cos(half_angle), sine_squared, sigma)
    return -value * exp(value + log(sine_squared * max_angle * (2 / math.pi / ENTROPY_NODES)))


def sample(mean: Rotation3, sigma: Scalar, seeds: Vec) -> Rotation3:
    """Propose normal rotation vectors where σ is small, and else uniform rotations."""
    is_wide, variance = sigma > 1, sigma * sigma
    peak = _by_series(1.0, variance)

    def propose(normals: Vec) -> tuple[Rotation3, Scalar]:
        uniform, xi = Rotation3.rebuilt(normals.normalized()), normals[:3] * sigma
        normal = Rotation3.exp(xi)
        w, sine_squared = abs(normal.q.w), normal.q.v.squared_norm()
        # The ratio of the densities is greatest at a half turn.
        ratio = _images(w, sine_squared, variance) * (math.pi / 2) / angle_over_half_sine(w)
        log_acceptance = select(xi.squared_norm() > math.pi**2, -math.inf, log(ratio))
        wide_log_acceptance = _by_series(uniform.q.w, variance) - peak
        return select(is_wide, (uniform, wide_log_acceptance), (normal, log_acceptance))

    return mean @ rejection.draw(seeds, propose)


def spread_term(r: Rotation3, weight: Scalar, mean: Rotation3) -> Scalar:
    # A weight of zero hides a missing sample.
    r = select((weight <= 0) & not_(r.q.vec.is_finite()), mean, r)
    return mean.between(r).q.v.squared_norm() * weight


def fitted_sigma(sine_squared: Scalar) -> Scalar:
    """Match the mean of sin²(θ/2), which is ¾ (1 - exp(-σ²))."""
    require(not_(sine_squared < _LEAST_SIGMA**2), "the samples are all alike, so sigma would be 0")
    return sqrt(-_log1p(-4 / 3 * sine_squared))
