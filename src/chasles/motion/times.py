"""Sample times. They keep their own type, and are subtracted before they become floats."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine import arrays
from ..engine.arrays import Array, backend_of, is_readable, to_numpy, unify
from ..engine.libraries import on_numpy


def as_times(times: Any) -> Array:
    """Return int64 or float64 on NumPy, and any other library's array as it is."""
    if backend_of(times) is not on_numpy:
        return times
    if arrays.is_compiling():
        return np.asarray(times)
    if not hasattr(times, "mask") and (array := np.asarray(times)).dtype.kind in "iu":
        return array.astype(np.int64, copy=False)
    return on_numpy.as_floats(times, 8, None)


def beside(x: Array, data: Array) -> Array:
    """Give durations the library and float type of the data, which they must not widen."""
    return unify([x], like=data)[1][0] if backend_of(x) in (on_numpy, backend_of(data)) else x


def steps_between(times: Array, samples: int, name: str, *, at_least: int = 2) -> Array:
    """Check that there is one finite, increasing time for each sample, and return the steps."""
    if tuple(times.shape) != (samples,):
        raise ValueError(f"{name}: times must have shape ({samples},), not {tuple(times.shape)}")
    if samples < at_least:
        raise ValueError(f"{name}: there must be at least {at_least} samples, not {samples}")
    if not is_readable(times):
        steps = times[1:] - times[:-1]
        return backend_of(steps).xp.where(steps > 0, steps, math.nan)
    if not ((times[1:] > times[:-1]).all() and -math.inf < times[0] <= times[-1] < math.inf):
        values = to_numpy(times)
        i = int(np.argmin(np.isfinite(values) & np.append(True, values[1:] > values[:-1])))
        cause = f"does not exceed {values[i - 1]}" if np.isfinite(values[i]) else "is not finite"
        raise ValueError(f"{name}: times must increase, but at index {i}, {values[i]} {cause}")
    return times[1:] - times[:-1]


def along_first_axis(x: Array, data: Array) -> Array:
    """Shape one number per sample so that it broadcasts against data (samples, ..., size)."""
    return x.reshape((x.shape[0],) + (1,) * (data.ndim - 2))


class Intervals:
    """Finds the interval between increasing times that each query lies in, or else is nearest."""

    def __init__(self, times: Array) -> None:
        self.times = times
        self._buckets: tuple[Array, Array, bool] | None = None

    def common(self, queries: Array) -> tuple[Array, Array]:
        """Return the times and the queries in one library, without rounding either."""
        times, own, theirs = self.times, backend_of(self.times), backend_of(queries)
        if own is theirs:
            return times, queries
        if own is on_numpy:
            return theirs.as_times(times, queries, are_keys=True), queries
        return times, own.as_times(queries, times, are_keys=False)

    def locate(self, times: Array, queries: Array) -> Array:
        backend = backend_of(times)
        if (
            backend is on_numpy
            and not arrays.is_compiling()
            and self._buckets
            and queries.size > 100
        ):
            return self._locate_by_bucket(queries)
        return backend.count_at_most(times[1:-1], queries.reshape(-1)).reshape(queries.shape)

    def prepare_for(self, count: int) -> None:
        """Make a table from equal spans of time to intervals, if so many queries repay it."""
        if self._buckets is None and count > max(1000, len(self.times)):
            crowds = np.bincount(self._bucket(self.times[1:-1]), minlength=4 * len(self.times) + 1)
            ends = np.append(self.times[1:-1], self.times[-1])
            self._buckets = np.cumsum(crowds) - crowds, ends, bool(crowds.max() > 1)

    def _bucket(self, queries: Array) -> Array:
        first, last, count = self.times[0], self.times[-1], 4 * len(self.times)
        return ((queries.clip(first, last) - first) * (count / (last - first))).astype(np.intp)

    def _locate_by_bucket(self, queries: Array) -> Array:
        assert self._buckets
        firsts, ends, is_crowded = self._buckets
        index = firsts.take(self._bucket(queries))
        index += queries >= ends.take(index)
        np.minimum(index, len(ends) - 1, out=index)
        if is_crowded and (late := queries >= ends.take(index)).any():
            index[late] = np.searchsorted(ends[:-1], queries[late], side="right")
        return index
