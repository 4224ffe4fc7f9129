"""What all the figures of one page share: the zero of time, the unit of length, and the colours."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..engine.arrays import Array
from . import marks

UNKNOWN_UNIT = "input units"
# On one axis, recordings that lie this many times their total length apart would be slivers.
_FAR_APART = 10
# A clock that starts within this share of its length from 0 keeps its own numbers.
_NEAR_ZERO = 0.01


class Scales(NamedTuple):
    """A figure takes these from its page and never from its own series, so figures agree."""

    clocks: list[tuple[int, int]]
    """For each clock, in rising order, the nanoseconds of its first sample and of its last."""
    length_unit: str
    colours: dict[str, str]

    @classmethod
    def of(cls, recordings: Mapping[str, Any], colours: Mapping[str, str] | None = None) -> Scales:
        """Take trajectories and gyros by name. Those without a colour get the palette's."""
        timed = [x.times_ns for x in recordings.values() if getattr(x, "has_times", True)]
        palette = {name: marks.colour(i) for i, name in enumerate(recordings)}
        return cls(_clocks(timed), shared_unit(recordings.values()), palette | dict(colours or {}))

    def zero_of(self, times_ns: Array) -> int:
        """Return where the axis starts for these times: at their clock's first sample, or at 0."""
        start, end = max((x for x in self.clocks if x[0] <= times_ns[0]), default=self.clocks[0])
        return 0 if abs(start) <= _NEAR_ZERO * (end - start) else start


def _clocks(recordings: list[Array]) -> list[tuple[int, int]]:
    """Start a new clock only at a recording that lies far beyond all the earlier ones."""
    spans = sorted((int(times[0]), int(times[-1])) for times in recordings)
    total, clocks = sum(end - start for start, end in spans), spans[:1]
    for start, end in spans[1:]:
        first, last = clocks[-1]
        if start - last > _FAR_APART * total > 0:
            clocks.append((start, end))
        else:
            clocks[-1] = first, max(last, end)
    return clocks


def shared_unit(recordings: Iterable[Any]) -> str:
    """Return "m" only if all that have positions say so."""
    placed = [x for x in recordings if getattr(x, "has_positions", not hasattr(x, "rates"))]
    return "m" if all(getattr(x, "length_unit", None) for x in placed) else UNKNOWN_UNIT
