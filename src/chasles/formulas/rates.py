"""Finite differences, integration steps and local regression on a group, at uneven times."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..engine.derivatives import derivative_along
from ..engine.graph import Scalar
from ..engine.scalars import equal, precision, require, select
from .element import Element, checked_tangent
from .linear import Mat, Vec
from .records import flat
from .symmetric import reciprocal_above

TOO_FAR = "a step is more than a half turn"


def rate_of(function: Callable[[Scalar], Vec], t: Scalar) -> Vec:
    return Vec(*derivative_along(lambda x: function(x[0]), [t], [1.0]))


def body_velocity(path: Callable[[Scalar], Element], t: Scalar) -> Vec:
    """Return g⁻¹ dg/dt."""
    g = path(t)
    rate = Mat.square(rate_of(lambda t: path(t).matrix().flat(), t).entries)
    return g.vee(g.inverse().matrix() @ rate)


def _polynomial(times: Sequence[Scalar], values: Sequence[Vec]) -> Callable[[Scalar], Vec]:
    """Return the polynomial through the values, by Newton's divided differences."""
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
    logs = [zero if i == 1 else g[1].between(other).log() for i, other in enumerate(g)]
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
        angular = kind.angular_size()
        a, b = (Vec(*x[:angular], *Vec.zero(len(x) - angular)) for x in (early, late))
    else:
        a, b = early, late
    bracket = kind.ad(a) @ b if frame == "body" else kind.ad(b) @ a
    return (early + late) * (h / 2) + bracket * (math.sqrt(3) / 12 * h * h)


def step_of(kind: type[Element], xi: Vec, frame: str) -> Element:
    # No series of samples can follow such a step, so a unit is wrong or samples are missing.
    half_turn = math.pi * (1 + 8 * precision().eps)
    require(xi[: kind.angular_size()].squared_norm() <= half_turn**2, TOO_FAR)
    checked_tangent(xi, "the rate")
    return kind.decoupled_exp(xi) if frame == "aligned" else kind.exp(xi)


class Step(NamedTuple):
    """From one sample to the next: the turn and the origin's shift, along the axes of space."""

    change: Vec
    duration: Scalar

    @classmethod
    def zero(cls, kind: type[Element]) -> Step:
        return cls(Vec.zero(kind.tangent_size), 0.0)


def aligned_step(a: Element, b: Element, duration: Scalar) -> Vec:
    return flat(Step(a.to_frame("aligned") @ a.between(b).decoupled_log(), duration))


class Window(NamedTuple):
    """A local quadratic regression, under way, of the running total of the steps on time.

    Samples have biweight (1 - u²)², at u bandwidths from the one that the fit is for. The fit is
    updated by Givens rotations without square roots (Gentleman, 1973). Normal equations would lose
    every digit of float32 beside a long gap.
    """

    pivots: Vec
    # Each is a row of the unit triangular factor, after its 1, and then its right-hand side.
    rows: list[Vec]
    total: Vec
    total_at_centre: Vec  # at the sample that the fit is for

    @classmethod
    def zero(cls, kind: type[Element]) -> Window:
        n = kind.tangent_size
        return cls(Vec.zero(3), [Vec.zero(n + k) for k in (2, 1, 0)], Vec.zero(n), Vec.zero(n))

    def with_sample(self, u: Scalar) -> Window:
        """Add the present total, at the time u."""
        weight, new = (1 - u * u) * (1 - u * u), Vec(1.0, u, u * u, *self.total)
        pivots, rows = [], []
        for pivot, row in zip(self.pivots, self.rows, strict=True):
            lead, new = new[0], new[1:] - row * new[0]
            pivots.append(pivot + weight * lead * lead)
            gain = weight * reciprocal_above(pivots[-1], 0.0)
            rows.append(row + new * (gain * lead))
            weight = select(pivots[-1] > 0, gain * pivot, weight)
        return self._replace(pivots=Vec(*pivots), rows=rows)


def add_to_window(
    window: Window, offset: Scalar, ahead: Scalar, bandwidth: Scalar, steps: Sequence[Step]
) -> Vec:
    """Add the sample before each step.

    The first is at the time `offset` from the sample that the fit is for, `ahead` steps on.
    """
    rate = 1 / bandwidth
    for k, step in enumerate(steps):
        total = window.total + step.change
        at_centre = select(equal(ahead, k + 1), total, window.total_at_centre)
        window = window.with_sample(offset * rate)._replace(total=total, total_at_centre=at_centre)
        offset = offset + step.duration
    return flat(window)


def window_fit(
    g: Element, window: Window, last_offset: Scalar, bandwidth: Scalar, frame: str
) -> tuple[Element, Vec]:
    """Add the last sample, and back-substitute for the smoothed value and velocity."""
    window = window.with_sample(last_offset / bandwidth)
    first, second, curvature = window.rows
    slope = second[1:] - curvature * second[0]
    level = first[2:] - slope * first[0] - curvature * first[1]
    smooth = g.after_aligned(g.decoupled_exp(level - window.total_at_centre))
    return smooth, smooth.to_frame(frame) @ (smooth.from_frame("aligned") @ slope) / bandwidth
