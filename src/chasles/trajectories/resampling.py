"""A trajectory between its samples."""

from __future__ import annotations

import warnings
from typing import Any, Literal, Self

import numpy as np

from ..engine.arrays import Array, is_readable
from . import clock
from .gaps import Stretches
from .lookup import Lookup, Outside
from .series import DataWarning, Series, in_order

Method = Literal["geodesic", "decoupled", "cubic"]


class Resampling(Series):
    """The methods of a `Trajectory` that interpolate."""

    __slots__ = ()

    def gaps(self, max_gap: float | None = None) -> Array:
        """Return the times (G, 2), in nanoseconds, of the samples on both sides of each gap.

        A gap is a run of hidden (NaN) poses, a step longer than both five usual ones and 0.2 s,
        or a shorter dropout where the motion on either side says that a bridge may be off by over
        a degree. With `max_gap`, it is any time of over that many seconds without a pose.

        >>> t = np.delete(np.arange(100), range(50, 60)) / 100
        >>> ch.Trajectory(SO3.about_z(np.sin(3 * t) / 10), seconds=t).gaps().tolist()
        []
        >>> ch.Trajectory(SO3.about_z(np.sin(9 * t)), seconds=t).gaps().tolist()
        [[490000000, 600000000]]
        """
        return Stretches(self.times_ns, self._poses, max_gap).gaps()

    def at(
        self,
        seconds: Array,
        method: Method = "geodesic",
        max_gap: float | None = None,
        *,
        outside: Outside = "error",
    ) -> Any:
        """Interpolate at times of any shape, and return an SO3 or an SE3 of that shape.

        The `method` follows the screw motion ("geodesic"), moves the origin on a line with slerp
        ("decoupled"), or keeps the velocity continuous ("cubic"). A time in one of the `gaps`
        is an error.

        `outside` says what a time beyond the samples gives: an `error`, the end pose (`hold`), or
        the motion continued at its last velocity (`extrapolate`). `nan` gives a NaN pose, both
        there and in gaps.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 12])
        >>> tr.at([11, 13], outside="hold").angle().round(9)
        array([0.5, 1. ])
        """
        return self.at_ns(self._snapped(seconds), method, max_gap, outside=outside)

    def at_ns(
        self,
        times_ns: Array,
        method: Method = "geodesic",
        max_gap: float | None = None,
        *,
        outside: Outside = "error",
    ) -> Any:
        """Like `at`, for times of any shape in integer nanoseconds.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0, 2.0]), seconds=[10, 11, 12])
        >>> tr.at_ns([10_500_000_000]).angle().round(9)
        array([0.5])
        """
        return self._lookup(method, max_gap)(clock.as_nanoseconds(times_ns), outside)

    def _snapped(self, seconds: Array) -> Array:
        """Convert to nanoseconds, so that each of `self.seconds` means its own sample."""
        wanted = clock.from_seconds(seconds)
        if not len(self) or max(-int(self.times_ns[0]), int(self.times_ns[-1])) < 2**50:
            return wanted
        near = self.times_ns[clock.nearest(self.times_ns, wanted)]
        return np.where(clock.to_seconds(near) == clock.to_seconds(wanted), near, wanted)

    def _lookup(self, method: str, max_gap: float | None) -> Lookup:
        lookup = self._lookups.get((method, max_gap))
        if lookup is None:
            lookup = Lookup(self.times_ns, self._poses, method, max_gap)
            if is_readable(self._poses._data):
                self._lookups = {(method, max_gap): lookup}
        return lookup

    def resample(
        self,
        rate: float | None = None,
        *,
        at: Series | Array = None,
        method: Method = "geodesic",
        max_gap: float | None = None,
    ) -> Self:
        """Interpolate at `rate` hertz from the first time, or `at` another trajectory's times.

        `at` may also be nanoseconds. Times in a gap or outside are left out, with a warning.
        Covariances are blended linearly, an upper bound however neighbours are correlated.

        >>> ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 11]).resample(4).seconds
        array([10.  , 10.25, 10.5 , 10.75, 11.  ])
        """
        if (rate is None) == (at is None):
            raise ValueError("give either a rate or at=, the times to sample")
        lookup = self._lookup(method, max_gap)
        if rate is not None:
            first, last = self.times_ns[[0, -1]].tolist()
            times = clock.regular_times(first, last, rate)
        else:
            times = in_order(clock.as_nanoseconds(getattr(at, "times_ns", at)).flatten())
        times = times[self._covered(lookup, times)]
        covariances = self._covariances
        covariances = None if covariances is None else lookup.blend(covariances, times)
        return self._with(lookup(times), times, covariances)

    def _covered(self, lookup: Lookup, times: Array) -> Array:
        """Return a mask of the times that have a pose, and warn of the others."""
        covered = lookup.covers(times)
        if not covered.all():
            outside = np.count_nonzero((times < self.times_ns[0]) | (times > self.times_ns[-1]))
            in_gaps = np.count_nonzero(~covered) - outside
            reasons = [f"{outside} outside the trajectory"] * bool(outside)
            reasons += [f"{in_gaps} in gaps, which max_gap= (--max-gap) can bridge"] * bool(in_gaps)
            message = f"of {len(times)} times, left out {' and '.join(reasons)}"
            if not covered.any():
                raise ValueError(f"{message}, so none remains")
            warnings.warn(message, DataWarning, stacklevel=3)
        return covered
