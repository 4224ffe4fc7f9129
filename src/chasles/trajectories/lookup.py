"""Interpolating between samples, but not across gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..motion.spline import Spline
from . import clock

METHODS = ("geodesic", "decoupled", "cubic")


def method_named(name: str) -> str:
    """Return the name that `Spline` has for a method. A plain "spline" is the cubic."""
    name = "cubic" if name == "spline" else name
    one_of("method", name, METHODS)
    return name


class Lookup:
    """The curve through samples at distinct times, in stretches that end at the gaps."""

    def __init__(self, times_ns: Array, poses: Any, method: str, max_gap: float | None) -> None:
        self._method: Any = method_named(method)
        if not len(times_ns):
            raise ValueError("the trajectory is empty")
        require_usable(times_ns)
        self._times, self._poses = times_ns, poses
        self.stretches = stretches(times_ns, max_gap)
        self._starts = times_ns[[each.start for each in self.stretches]]
        self._ends = times_ns[[each.stop - 1 for each in self.stretches]]
        self._curves: dict[int, Any] = {}

    def covers(self, times_ns: Array) -> Array:
        covered = times_ns >= self._starts[0]
        if len(self.stretches) == 1:
            return covered & (times_ns <= self._ends[0])
        return covered & (times_ns <= self._ends[self._stretch_of(times_ns)])

    def __call__(self, times_ns: Array) -> Any:
        covered = self.covers(times_ns)
        if not covered.all():
            raise ValueError(self._why_not(int(times_ns.flat[np.argmin(covered)])))
        if self._method != "cubic" or len(self.stretches) == 1 or not times_ns.size:
            return self._along(slice(0, len(self._times)), times_ns)
        # A cubic's shape depends on its neighbours, so each stretch has its own.
        flat = times_ns.ravel()
        owners = self._stretch_of(flat)
        order = np.argsort(owners, kind="stable")
        used, firsts = np.unique(owners[order], return_index=True)
        groups = np.split(flat[order], firsts[1:])
        parts = [self._along(self.stretches[i], t) for i, t in zip(used, groups, strict=True)]
        return self._poses.concatenate(parts)[np.argsort(order)].reshape(times_ns.shape)

    def _stretch_of(self, times_ns: Array) -> Array:
        return np.searchsorted(self._starts, times_ns, side="right") - 1

    def _along(self, keys: slice, times_ns: Array) -> Any:
        if keys.stop - keys.start == 1 or not times_ns.size:
            return self._poses[keys.start].broadcast_to(times_ns.shape)
        if keys.start not in self._curves:
            curve = Spline(self._times[keys], self._poses[keys], method=self._method)
            self._curves[keys.start] = curve
        return self._curves[keys.start](times_ns)

    def _why_not(self, time_ns: int) -> str:
        time, first, last = map(clock.as_text, (time_ns, self._starts[0], self._ends[-1]))
        if not self._starts[0] <= time_ns <= self._ends[-1]:
            return f"{time} s is outside the trajectory, which runs from {first} to {last} s"
        i = self._stretch_of(time_ns)
        start, end = self._ends[i], self._starts[i + 1]
        return (
            f"{time} s is in a gap of {clock.as_text(end - start)} s that starts at "
            f"{clock.as_text(start)} s: to bridge it, pass a larger max_gap= (--max-gap)"
        )


def stretches(times_ns: Array, max_gap: float | None) -> list[slice]:
    """Return the runs of samples between gaps."""
    edges = [0, *(clock.find_gaps(times_ns, max_gap) + 1).tolist(), len(times_ns)]
    return list(map(slice, edges[:-1], edges[1:]))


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
