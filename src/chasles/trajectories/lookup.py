"""Interpolating between samples, but not across gaps."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from ..engine.arrays import Array, unify
from ..engine.errors import one_of
from ..motion.spline import Spline
from . import clock
from .gaps import Stretches

METHODS = ("geodesic", "decoupled", "cubic")
Outside = Literal["error", "hold", "extrapolate", "nan"]


class Lookup:
    """The curve through samples at distinct times, in stretches that end at the gaps."""

    def __init__(self, times_ns: Array, poses: Any, method: Any, max_gap: float | None) -> None:
        one_of("method", method, METHODS)
        if not len(times_ns):
            raise ValueError("the trajectory is empty")
        require_usable(times_ns)
        self._method, self._all_times = method, times_ns
        self._runs = runs = Stretches(times_ns, poses, max_gap)
        if not len(runs.times):
            raise ValueError("every pose of the trajectory is hidden (NaN)")
        self._starts, self._ends = runs.times[runs.starts], runs.times[runs.stops - 1]
        self._curves: dict[tuple[int, str], Any] = {}

    def covers(self, times_ns: Array) -> Array:
        covered = times_ns >= self._starts[0]
        if len(self._starts) == 1:
            return covered & (times_ns <= self._ends[0])
        return covered & (times_ns <= self._ends[self._stretch_of(times_ns)])

    def __call__(self, times_ns: Array, outside: Outside = "error") -> Any:
        one_of("outside", outside, ("error", "hold", "extrapolate", "nan"))
        covered = self.covers(times_ns)
        if covered.all():
            return self._evaluate(times_ns, "error")
        first, last = self._starts[0], self._ends[-1]
        if outside == "nan":
            found = self._evaluate(np.where(covered, times_ns, first), "error")
            _, (blanks,) = unify([np.where(covered, 0, math.nan)[..., None]], like=found._data)
            return found._wrap(found._data + blanks)
        inside = times_ns if outside == "error" else np.asarray(times_ns.clip(first, last))
        if not (covered := self.covers(inside)).all():
            raise ValueError(self._why_not(int(inside.flat[np.argmin(covered)])))
        if outside == "hold":
            return self._evaluate(inside, "error")
        self._require_end_velocities(int(times_ns.min()), int(times_ns.max()))
        return self._evaluate(times_ns, outside)

    def blend(self, values: Array, times_ns: Array) -> Array:
        """Interpolate matrices (N, n, n), one for each sample, linearly at covered times (M,)."""
        times, rows = self._runs.times, self._runs.rows
        before = np.searchsorted(times, times_ns, side="right") - 1
        after = before + (times[before] < times_ns)
        share = (times_ns - times[before]) / np.maximum(times[after] - times[before], 1)
        a, b = (values[i if rows is None else rows[i]] for i in (before, after))
        return a + (b - a) * unify([share[:, None, None]], like=values)[1][0]

    def _evaluate(self, times_ns: Array, outside: Any) -> Any:
        runs = self._runs
        if self._method != "cubic" or len(self._starts) == 1 or not times_ns.size:
            return self._along(0, len(runs.times), times_ns, outside)
        # A cubic's shape depends on its neighbours, so each stretch has its own.
        flat = times_ns.ravel()
        owners = np.maximum(self._stretch_of(flat), 0)
        order = np.argsort(owners, kind="stable")
        used, firsts = np.unique(owners[order], return_index=True)
        parts = [
            self._along(int(runs.starts[i]), int(runs.stops[i]), t, outside)
            for i, t in zip(used, np.split(flat[order], firsts[1:]), strict=True)
        ]
        return runs.poses.concatenate(parts)[np.argsort(order)].reshape(times_ns.shape)

    def _stretch_of(self, times_ns: Array) -> Array:
        return np.searchsorted(self._starts, times_ns, side="right") - 1

    def _along(self, start: int, stop: int, times_ns: Array, outside: Any) -> Any:
        times, poses = self._runs.times, self._runs.poses
        if stop - start == 1 or not times_ns.size:
            return poses[start].broadcast_to(times_ns.shape)
        if (start, outside) not in self._curves:
            curve = Spline(times[start:stop], poses[start:stop], self._method, outside=outside)
            self._curves[start, outside] = curve
        return self._curves[start, outside](times_ns)

    def _require_end_velocities(self, earliest: int, latest: int) -> None:
        first, last = int(self._starts[0]), int(self._ends[-1])
        if max(last - earliest, latest - first) > clock.LATEST_NS:
            raise ValueError("a time is more than 292 years from the samples")
        for end, is_passed in [(0, earliest < first), (-1, latest > last)]:
            if is_passed and self._starts[end] == self._ends[end]:
                raise ValueError(
                    f"the sample at {clock.as_text(self._ends[end])} s has no neighbour, so there "
                    'is no velocity to extrapolate: pass outside="hold"'
                )

    def _why_not(self, time_ns: int) -> str:
        time, first, last = map(clock.as_text, (time_ns, self._starts[0], self._ends[-1]))
        if not self._starts[0] <= time_ns <= self._ends[-1]:
            which = "which runs" if self._runs.rows is None else "whose visible poses run"
            return (
                f"{time} s is outside the trajectory, {which} from {first} to {last} s: "
                'to allow that, pass outside="hold", "extrapolate" or "nan"'
            )
        i = self._stretch_of(time_ns)
        start, end = self._ends[i], self._starts[i + 1]
        length, why = clock.as_text(end - start), ""
        if np.diff(np.searchsorted(self._all_times, [start, end])) > 1:
            why = ", where poses are hidden (NaN)"
        return (
            f"{time} s is in a gap of {length} s that starts at {clock.as_text(start)} s{why}: "
            f"to bridge it, pass max_gap={length} (--max-gap {length}) or more"
        )


def require_usable(times_ns: Array) -> None:
    """Refuse times that no curve can go through."""
    if clock.duration(times_ns) >= clock.LATEST_NS // clock.NS_PER_SECOND:
        raise ValueError("the samples span more than 292 years: take a part with .between()")
    repeats = np.flatnonzero(times_ns[1:] == times_ns[:-1]) + 1
    if len(repeats):
        raise ValueError(
            f"the time {clock.as_text(times_ns[repeats[0]])} s is repeated at index {repeats[0]} "
            f"({len(repeats)} in all), so the pose there is ambiguous: read the file with "
            "repeated='first' or 'last' (--repeated), or call .without_repeats()"
        )
