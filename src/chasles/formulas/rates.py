"""Between values and their rates of change, from a few neighbouring samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

from ..engine.derivatives import derivative_along
from ..engine.graph import Scalar
from ..engine.scalars import equal, select
from .element import Element, checked_tangent
from .linear import Mat, Vec
from .symmetric import solve


def rate_of(function: Callable[[Scalar], Vec], t: Scalar) -> Vec:
    return Vec(*derivative_along(lambda x: function(x[0]), [t], [1.0]))


def body_velocity(path: Callable[[Scalar], Element], t: Scalar) -> Vec:
    """Return g⁻¹ dg/dt."""
    g = path(t)
    rate = Mat.square(rate_of(lambda t: path(t).matrix().flat(), t).entries)
    return g.vee(g.inverse().matrix() @ rate)


def _polynomial(times: Sequence[Scalar], values: Sequence[Vec]) -> Callable[[Scalar], Vec]:
    """Return the polynomial through the values, in Newton's form."""
    terms = list(values)
    for order in range(1, len(terms)):
        for i in reversed(range(order, len(terms))):
            terms[i] = (terms[i] - terms[i - 1]) * (1 / (times[i] - times[i - order]))

    def evaluate(t: Scalar) -> Vec:
        result = terms[-1]
        for time, term in zip(times[-2::-1], terms[-2::-1], strict=True):
            result = term + result * (t - time)
        return result

    return evaluate


def _times_from(at: int, steps: Sequence[Scalar]) -> list[Scalar]:
    before = [-t for t in accumulate(reversed(steps[:at]))]
    return [*reversed(before), 0.0, *accumulate(steps[at:])]


def sample_velocity(g: Sequence[Element], steps: Sequence[Scalar], at: int, frame: str) -> Vec:
    """Differentiate, at one of two or three samples, the polynomial through their logs."""
    zero = Vec.zero(g[1].tangent_size)
    logs = [zero if i == 1 else g[1].to(other).log() for i, other in enumerate(g)]
    slope = rate_of(_polynomial(_times_from(at, steps), logs), 0.0)
    return g[at].to_frame(frame) @ (g[at].left_jacobian(-logs[at]) @ slope)


def increment(
    kind: type[Element],
    rates: Sequence[Vec],
    steps: Sequence[Scalar],
    at: int,
    method: str,
    frame: str,
) -> Vec:
    """Return the log of the motion from sample `at` to the next."""
    h = steps[at]
    if method == "hold":
        return rates[at] * h
    if method == "midpoint":
        return (rates[at] + rates[at + 1]) * (h / 2)
    # Magnus's expansion to fourth order, on the two Gauss points of the interpolated rate.
    rate = _polynomial(_times_from(at, steps), rates)
    early, late = (rate(h * (0.5 + side * math.sqrt(3) / 6)) for side in (-1, 1))
    if frame == "aligned":
        # Here the origin's velocity adds up by itself.
        turning = kind.turning_size()
        a, b = (Vec(*x[:turning], *Vec.zero(len(x) - turning)) for x in (early, late))
    else:
        a, b = early, late
    bracket = kind.ad(a) @ b if frame == "body" else kind.ad(b) @ a
    return (early + late) * (h / 2) + bracket * (math.sqrt(3) / 12 * h * h)


def step_of(kind: type[Element], xi: Vec, frame: str) -> Element:
    checked_tangent(xi, "the rate")
    return kind.decoupled_exp(xi) if frame == "aligned" else kind.exp(xi)


def aligned_step(a: Element, b: Element, duration: Scalar) -> Vec:
    """Return the turn from a to b and the origin's shift, along the axes of space; and the time."""
    return Vec(*(a.to_frame("aligned") @ a.to(b).decoupled_log()), duration)


def _with_sample(sums: Vec, u: Scalar) -> Vec:
    n = len(sums) // 5 - 1
    weights = [*accumulate([u] * 4, lambda a, b: a * b, initial=(1 - u * u) * (1 - u * u))]
    moments = sums[5 + 2 * n :] + Vec(*weights[:3]).outer(sums[5 : 5 + n]).flat()
    return Vec(*(sums[:5] + Vec(*weights)), *sums[5 : 5 + 2 * n], *moments)


def add_to_window(
    sums: Vec, offset: Scalar, ahead: Scalar, reach: Scalar, steps: Sequence[Vec]
) -> Vec:
    """Add the sample before each step to the sums of a quadratic fit to the steps' running total.

    The first of them is at the time `offset` from the window's own sample, which is `ahead` steps
    further on. The sums are: five moments of time, the running total, that total at the own sample,
    and its three moments.
    """
    n, rate = len(steps[0]) - 1, 1 / reach
    for k, step in enumerate(steps):
        sums = _with_sample(sums, offset * rate)
        travelled = sums[5 : 5 + n] + step[:n]
        own = select(equal(ahead, k + 1), travelled, sums[5 + n : 5 + 2 * n])
        sums, offset = Vec(*sums[:5], *travelled, *own, *sums[5 + 2 * n :]), offset + step[n]
    return sums


def window_fit(
    g: Element, sums: Vec, last_offset: Scalar, reach: Scalar, frame: str
) -> tuple[Element, Vec]:
    """Add the last sample to the sums of `add_to_window`. Return the smooth value and velocity."""
    n, sums = g.tangent_size, _with_sample(sums, last_offset / reach)
    normal = Mat(sums[0:3], sums[1:4], sums[2:5])
    moments = Mat(*(sums[5 + k * n : 5 + (k + 1) * n] for k in (2, 3, 4))).T
    level, slope = (moments @ solve(normal, Vec.axis(k)) for k in (0, 1))
    smooth = g.after_aligned(g.decoupled_exp(level - sums[5 + n : 5 + 2 * n]))
    return smooth, smooth.to_frame(frame) @ (smooth.from_frame("aligned") @ slope) / reach
