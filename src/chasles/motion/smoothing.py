"""Local quadratic fits to noisy samples, like Savitzky and Golay's but for uneven times.

The fit is to the running total of the steps between samples. So a window may span any number of
turns, and a steady spin comes out exact. Positions are fitted apart, to keep the noise of the
orientation out of them.
"""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from ..engine.arrays import Array, backend_of, beside, take_rows, unify
from ..formulas import rates
from ..groups.generic import PerGroup, fields, group_kernel, number, value
from .times import along_first_axis

# Each pass over the samples takes this many steps, since the sums are costly to store.
_STEPS_AT_ONCE = 12

_sums = fields("the sums", rates.Window.zero)
_sums_size = PerGroup(lambda kind: _sums(kind).shape[0])
_time, _bandwidth = number("the time"), number("the bandwidth")
_steps = group_kernel("smoothing", rates.aligned_step, value(), value(), _time)
_add = group_kernel(
    "smoothing",
    lambda *x: rates.add_to_window(x[0], x[1], x[2], x[3], x[4 : 4 + x[-1]]),
    _sums,
    _time,
    number("the steps ahead"),
    _bandwidth,
    *[fields("the step", rates.Step.zero)] * _STEPS_AT_ONCE,
)
_fit = group_kernel("smoothing", rates.window_fit, value(), _sums, _time, _bandwidth)


def smooth(times: Array, g: Any, window: int, frame: str) -> tuple[Array, Array]:
    """Return the stored numbers and the velocity of the fit at each sample."""
    data, count = g._data, len(g)
    if not isinstance(window, Integral) or window % 2 == 0 or not 3 <= window <= count:
        raise ValueError(
            f"window must be an odd number of samples from 3 to {count}, not {window!r}"
        )
    half, windows = int(window) // 2, count - int(window) + 1

    def column(x: Array) -> Array:
        return along_first_axis(beside(x, data), data)

    steps = _steps[g](data[:-1], data[1:], column(times[1:] - times[:-1]))
    _, (empty,) = unify([[0.0] * _sums_size[g]], like=steps)

    def fitted(place: Any, kth: Callable[[Any], Any]) -> tuple[Array, Array]:
        """Fit at the samples that have this place in their windows, whose samples are `kth`."""

        def time_to(k: int) -> Array:
            return column(take_rows(times, kth(k)) - take_rows(times, kth(place)))

        first, last = time_to(0), time_to(2 * half)
        bandwidth, sums = backend_of(first).xp.maximum(-first, last) * (1 + 2 / window), empty
        places = column(np.zeros(len(first)) + place)
        for start in range(0, 2 * half, _STEPS_AT_ONCE):
            stop = min(start + _STEPS_AT_ONCE, 2 * half)
            block = [take_rows(steps, kth(k)) for k in range(start, stop)]
            block += [empty[: steps.shape[-1]]] * (_STEPS_AT_ONCE - len(block))
            operands = sums, time_to(start) if start else first, places - start, bandwidth, *block
            sums = _add[g](*operands, options=(stop - start,))
        return _fit[g](take_rows(data, kth(place)), sums, last, bandwidth, options=(frame,))

    # Near the ends, the window shifts rather than shrinks.
    ends = np.concatenate([np.arange(half), np.arange(count - half, count)])
    starts = np.where(ends < half, 0, windows - 1)
    outer = fitted(ends - starts, lambda k: starts + k)
    inner = fitted(half, lambda k: slice(k, k + windows))
    keys, velocities = (
        backend_of(b).xp.concatenate([a[:half], b, a[half:]])
        for a, b in zip(outer, inner, strict=True)
    )
    return keys, velocities
