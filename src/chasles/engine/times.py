"""Times, which keep their own type in every library, and finding the intervals that hold them."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import arrays
from .arrays import Array, backend_of
from .libraries import on_numpy


def as_times(times: Any) -> Array:
    """Return int64 or float64 on NumPy, and any other library's array as it is."""
    if backend_of(times) is not on_numpy:
        return times
    if arrays.is_compiling():
        return np.asarray(times)
    if (
        not (hasattr(times, "mask") and np.ma.is_masked(times))
        and (array := np.asarray(times)).dtype.kind in "iu"
    ):
        return array.astype(np.int64, copy=False)
    return on_numpy.as_floats(times, 8, None)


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

    def prepare_for(self, queries: Array) -> None:
        """Index the intervals by equal buckets of time, if there are enough queries to repay it."""
        is_new = self._buckets is None and isinstance(queries, np.ndarray)
        if is_new and queries.size > max(1000, len(self.times)):
            counts = np.bincount(self._bucket(self.times[1:-1]), minlength=4 * len(self.times) + 1)
            ends = np.append(self.times[1:-1], self.times[-1])
            self._buckets = np.cumsum(counts) - counts, ends, bool(counts.max() > 1)

    def _bucket(self, queries: Array) -> Array:
        first, last, count = self.times[0], self.times[-1], 4 * len(self.times)
        return ((queries.clip(first, last) - first) * (count / (last - first))).astype(np.intp)

    def _locate_by_bucket(self, queries: Array) -> Array:
        assert self._buckets
        firsts, ends, has_collisions = self._buckets
        index = firsts.take(self._bucket(queries))
        index += queries >= ends.take(index)
        np.minimum(index, len(ends) - 1, out=index)
        if has_collisions and (late := queries >= ends.take(index)).any():
            index[late] = np.searchsorted(ends[:-1], queries[late], side="right")
        return index
