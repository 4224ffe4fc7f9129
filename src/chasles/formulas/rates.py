"""Between values and their rates of change, from a few neighbouring samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from ..engine.derivatives import derivative_along
from ..engine.graph import Scalar
from ..engine.scalars import equal, precision, require, select
from .element import Element, checked_tangent
from .linear import Mat, Vec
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
        turning = kind.turning_size()
        a, b = (Vec(*x[:turning], *Vec.zero(len(x) - turning)) for x in (early, late))
    else:
        a, b = early, late
    bracket = kind.ad(a) @ b if frame == "body" else kind.ad(b) @ a
    return (early + late) * (h / 2) + bracket * (math.sqrt(3) / 12 * h * h)


def step_of(kind: type[Element], xi: Vec, frame: str) -> Element:
    # No series of samples can follow such a step, so a unit is wrong or samples are missing.
    half_turn = math.pi * (1 + 8 * precision().eps)
    require(xi[: kind.turning_size()].squared_norm() <= half_turn**2, TOO_FAR)
    checked_tangent(xi, "the rate")
    return kind.decoupled_exp(xi) if frame == "aligned" else kind.exp(xi)


def aligned_step(a: Element, b: Element, duration: Scalar) -> Vec:
    """Return the turn from a to b and the origin's shift, along the axes of space; and the time."""
    return Vec(*(a.to_frame("aligned") @ a.between(b).decoupled_log()), duration)


class Window(NamedTuple):
    """A weighted quadratic fit, under way, to the running total of the steps between samples.

    It is held as a QR factorisation without square roots (Gentleman, 1973). Normal equations would
    lose every digit of float32 beside a long gap.
    """

    pivots: Vec
    # Each is a row of the unit triangular factor, after its 1, and then its right-hand side.
    rows: list[Vec]
    travelled: Vec
    # The running total at the sample that the fit is for.
    own: Vec

    @staticmethod
    def size(n: int) -> int:
        return 6 + 5 * n

    @classmethod
    def unpacked(cls, numbers: Vec) -> Window:
        n = (len(numbers) - 6) // 5
        edges = accumulate([3, n + 2, n + 1, n, n, n], initial=0)
        pivots, *rows, travelled, own = (numbers[a:b] for a, b in pairwise(edges))
        return cls(pivots, rows, travelled, own)

    def packed(self) -> Vec:
        return Vec(*self.pivots, *chain(*self.rows), *self.travelled, *self.own)

    def with_sample(self, u: Scalar) -> Window:
        """Add the present total, at the time u in units of the window's reach."""
        weight, new = (1 - u * u) * (1 - u * u), Vec(1.0, u, u * u, *self.travelled)
        pivots, rows = [], []
        for pivot, row in zip(self.pivots, self.rows, strict=True):
            lead, new = new[0], new[1:] - row * new[0]
            pivots.append(pivot + weight * lead * lead)
            share = weight * reciprocal_above(pivots[-1], 0.0)
            rows.append(row + new * (share * lead))
            weight = select(pivots[-1] > 0, share * pivot, weight)
        return self._replace(pivots=Vec(*pivots), rows=rows)


def add_to_window(
    numbers: Vec, offset: Scalar, ahead: Scalar, reach: Scalar, steps: Sequence[Vec]
) -> Vec:
    """Add the sample before each step to a `Window`.

    The first is at the time `offset` from the window's own sample, which is `ahead` steps on.
    """
    window, rate = Window.unpacked(numbers), 1 / reach
    for k, step in enumerate(steps):
        travelled = window.travelled + step[:-1]
        own = select(equal(ahead, k + 1), travelled, window.own)
        window = window.with_sample(offset * rate)._replace(travelled=travelled, own=own)
        offset = offset + step[-1]
    return window.packed()


def window_fit(
    g: Element, numbers: Vec, last_offset: Scalar, reach: Scalar, frame: str
) -> tuple[Element, Vec]:
    """Add the last sample to a `Window`, and return the smoothed value and velocity."""
    window = Window.unpacked(numbers).with_sample(last_offset / reach)
    first, second, curvature = window.rows
    slope = second[1:] - curvature * second[0]
    level = first[2:] - slope * first[0] - curvature * first[1]
    smooth = g.after_aligned(g.decoupled_exp(level - window.own))
    return smooth, smooth.to_frame(frame) @ (smooth.from_frame("aligned") @ slope) / reach
