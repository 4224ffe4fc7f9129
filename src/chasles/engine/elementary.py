"""Elementary functions as polynomials. The C library's do not vectorise, and a GPU has none.

Arguments are reduced as in Cody and Waite, Software Manual for the Elementary Functions (1980).
"""

from __future__ import annotations

import math

from .graph import Condition, Scalar, apply
from .scalars import clip, equal, nearest_integer, precision, rare, select, sign

# Three parts of π/2. The first two are short, so that their multiples are exact even without
# a fused multiply-add, up to the limit beside them.
_QUARTER_TURN_32 = (1.57080078125, -4.453584551811218e-06, -8.705515752716053e-10), 6e3
_QUARTER_TURN_64 = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21), 1.6e6
# Two parts of log 2, of which the first has exact multiples in the same way.
_LOG_2 = 0.693359375, -2.1219444005469057e-4


def factorial_series(k: int, x: Scalar, last: int) -> Scalar:
    """Sum 1/k! - x/(k+2)! + x²/(k+4)! - ..., as far as 1/last!."""
    return 0.0 if k > last else 1 / math.factorial(k) - x * factorial_series(k + 2, x, last)


def arctangent_series(x: Scalar, terms: int) -> Scalar:
    """Sum 1 - x/3 + x²/5 - ..., which is atan(t)/t for x = t²."""
    # Even and odd terms go in two chains, which the processor runs side by side.
    square = x * x
    chains: list[Scalar] = [0.0, 0.0]
    for n in reversed(range(1, terms)):
        chains[n % 2] = 1 / (2 * n + 1) + square * chains[n % 2]
    return 1 - x * (chains[1] - x * chains[0])


def add_quarter_turns(turns: Scalar, sine: Scalar, cosine: Scalar) -> tuple[Scalar, Scalar]:
    """Return the sine and cosine of an angle that is a whole number of quarter turns larger."""
    quadrant = turns - 4 * nearest_integer(turns / 4 - 0.375)
    odd = equal(abs(quadrant - 2), 1)
    sine, cosine = select(odd, cosine, sine), select(odd, sine, cosine)
    return select(quadrant > 1.5, -sine, sine), select(abs(quadrant - 1.5) < 1, -cosine, cosine)


def sin_and_cos(x: Scalar) -> tuple[Scalar, Scalar]:
    parts, limit = precision().pick(float32=_QUARTER_TURN_32, float64=_QUARTER_TURN_64)
    last = precision().pick(float32=10, float64=17)
    turns = nearest_integer(x * (2 / math.pi))
    rest = x
    for part in parts:
        rest = rest - turns * part
    far = rare((abs(x) > limit) & (abs(x) <= precision().largest))
    exact = apply("reduce_angle", select(far, abs(x), limit))
    turns, rest = select(far, [apply("part", exact, i) * sign(x) for i in (0, 1)], [turns, rest])
    square = rest * rest
    return add_quarter_turns(
        turns,
        rest - rest * square * factorial_series(3, square, last),
        factorial_series(0, square, last),
    )


def atan2(y: Scalar, x: Scalar) -> Scalar:
    """Return the angle of (x, y), in (-π, π], for finite arguments well short of overflow."""
    steep = abs(y) > abs(x)
    low, high = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    past_eighth = low > math.tan(math.pi / 8) * high
    over, under = select(past_eighth, low - high, low), select(past_eighth, low + high, high)
    t = over / select(equal(under, 0), 1.0, under)
    angle = t * arctangent_series(t * t, precision().pick(float32=9, float64=20))
    angle = select(past_eighth, angle + math.pi / 4, angle)
    angle = select(steep, math.pi / 2 - angle, angle)
    angle = select(x < 0, math.pi - angle, angle)
    return select(y < 0, -angle, angle)


def _ldexp(x: Scalar, n: Scalar) -> Scalar:
    """Return x 2ⁿ. It takes two steps, so that the result may overflow or be subnormal."""
    half = nearest_integer(n / 2)
    return x * apply("two_to", half) * apply("two_to", n - half)


def _nearest_exponent(exponent: Scalar) -> Scalar:
    """Round a binary exponent, clipped to where every float has overflowed or become zero."""
    limit = precision().pick(float32=160.0, float64=1100.0)
    return nearest_integer(clip(exponent, -limit, limit))


def _exp_of_parts(exponent: Scalar, rest: Scalar) -> Scalar:
    rest, series = clip(rest, -1.0, 1.0), 0.0
    for k in range(precision().pick(float32=7, float64=13), 1, -1):
        series = 1 / math.factorial(k) + rest * series
    return _ldexp(1 + (rest + rest * rest * series), exponent)


def exp(x: Scalar) -> Scalar:
    exponent = _nearest_exponent(x * (1 / math.log(2)))
    return _exp_of_parts(exponent, x - exponent * _LOG_2[0] - exponent * _LOG_2[1])


def _log_in_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """Return the whole n and the small r for which log x = n log 2 + r."""
    is_tiny = x < 2.0**-100
    x = select(is_tiny, x * 2.0**64, x)
    exponent = apply("exponent", x * math.sqrt(0.5)) + 1
    f = _ldexp(x, -exponent) - 1
    # log(1 + f) = 2 artanh s, arranged so that the leading term f is exact.
    s, series = f / (2 + f), 0.0
    for k in range(precision().pick(float32=9, float64=21), 1, -2):
        series = s * s * (2 / k + series)
    return exponent - select(is_tiny, 64.0, 0.0), f - s * (f - series)


def _is_regular(x: Scalar) -> Condition:
    return (x > 0) & (x <= precision().largest)


def _irregular_log(x: Scalar) -> Scalar:
    return select(x < 0, math.nan, select(equal(x, 0), -math.inf, x))


def log(x: Scalar) -> Scalar:
    exponent, rest = _log_in_parts(x)
    regular = exponent * _LOG_2[0] + (exponent * _LOG_2[1] + rest)
    return select(_is_regular(x), regular, _irregular_log(x))


def power(x: Scalar, y: Scalar) -> Scalar:
    """Raise an x that is not negative. The binary exponent of x costs no accuracy."""
    exponent, rest = _log_in_parts(x)
    y = clip(y, -(precision().eps ** -2), precision().eps ** -2)
    whole = _nearest_exponent(y * (exponent + rest * (1 / math.log(2))))
    short = nearest_integer(y * 256) / 256
    rest = ((short * exponent - whole) + (y - short) * exponent) * math.log(2) + y * rest
    extreme = y * _irregular_log(x)
    extreme = select(equal(y, 0), 1.0, select(extreme < 0, 0.0, extreme))
    return select(_is_regular(x), _exp_of_parts(whole, rest), extreme)


def round_by_adding(x: Scalar) -> Scalar:
    """Round by pushing the fraction out of the mantissa: baseline x86-64 has no instruction."""
    shift = 1.5 / precision().eps
    return (x + shift) - shift
