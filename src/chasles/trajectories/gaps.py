"""Where the motion between two samples is unknown."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..engine.arrays import Array, known_values
from ..engine.sorting import sorted_union
from ..groups.se3 import SE3
from . import clock

TOLERANCE = math.radians(1)
# Fewer steps than this do not show that a clock is steady.
_FEWEST_STEPS = 8

# From indices (...) of samples to the changes (..., 3) from each of them to the next.
Changes: TypeAlias = Callable[[Array], Array]


def on_numpy(poses: Any) -> Any:
    """Return the poses without derivatives in main memory, or None under tracing."""
    if isinstance(poses._data, np.ndarray):
        return poses
    data = known_values(poses._stored)
    return None if data is None else poses._holding(data, poses)


def visible_rows(poses: Any) -> Array:
    """Return the indices of the poses that hold no NaN, or None if none is known to."""
    poses = on_numpy(poses)
    if poses is None or not len(poses) or not np.isnan(poses._data.min()):
        return None
    return np.flatnonzero(~np.isnan(poses._data.sum(-1)))


class Stretches:
    """The visible samples of a trajectory, in runs that end at its gaps.

    `rows` are their places in the trajectory, or None if they are all of it. Run i goes from
    `starts[i]` up to `stops[i]` among them.
    """

    def __init__(self, times_ns: Array, poses: Any, max_gap: float | None) -> None:
        known = on_numpy(poses)
        self.rows = rows = None if known is None else visible_rows(known)
        self._all_times = times_ns
        self.times, self.poses = (x if rows is None else x[rows] for x in (times_ns, poses))
        if max_gap is not None:
            ends = clock.find_gaps(self.times, max_gap)
        else:
            dropouts = Dropouts(self.times, None if rows is None else np.diff(rows) > 1, times_ns)
            ends = dropouts.gaps(_can_be_bridged(dropouts, known if rows is None else known[rows]))
        edges = np.concatenate([[0], ends + 1, [len(self.times)]]) if len(self.times) else ends
        self.starts, self.stops = edges[:-1], edges[1:]

    def gaps(self) -> Array:
        """Return the times (G, 2) on both sides of each gap, or of the end that it runs into."""
        whole = self._all_times
        borders = self.times[np.column_stack([self.starts, self.stops - 1]).ravel()]
        pairs = np.concatenate([whole[:1], borders, whole[-1:]]).reshape(-1, 2)
        return pairs[pairs[:, 0] < pairs[:, 1]]


class Dropouts:
    """The steps in which samples are missing, each named by the sample before it.

    `long` ones are gaps whatever the motion, and `short` ones only if it may have curved. Steps
    that are `hidden` count as long. `ticks` are the times with those of the hidden samples.
    """

    def __init__(self, times_ns: Array, hidden: Array = None, ticks: Array = None) -> None:
        self._times, steps = times_ns, clock.steps(times_ns)
        ticks = times_ns if ticks is None else ticks
        usual = clock.usual_step(ticks)
        is_long = steps > clock.longest_step(usual)
        if hidden is not None:
            is_long |= hidden
        self._is_missing = steps > 1.5 * usual
        if self._is_missing.any():
            self._is_missing &= steps > _longest_ordinary_step(ticks, usual)
        self._is_missing |= is_long
        self.long, self.short = np.flatnonzero(is_long), np.flatnonzero(self._is_missing ^ is_long)
        self.seconds = steps[self.short] / clock.NS_PER_SECOND

    def gaps(self, can_be_bridged: Array) -> Array:
        """Return the long dropouts, and the short ones for which the mask is false."""
        return sorted_union(self.long, self.short[~can_be_bridged])

    def interpolation_errors(self, changes: Changes) -> Array:
        """Return how far linear interpolation over each short dropout may be from the truth.

        That is its distance from the parabolas that continue the motion on either side, or NaN
        where neither side has a second sample.
        """
        times, before, after = self._times, self.short, self.short + 1
        span, bridge = times[after] - times[before], changes(before)
        run = np.searchsorted(self.long, before)
        first, last = np.append(0, self.long + 1)[run], np.append(self.long, len(times) - 1)[run]
        # Over a fixed share of the dropout, noise is amplified alike at any rate of sampling.
        reach = span // 4 + 1
        early = np.maximum(np.searchsorted(times, times[before] - reach, side="right") - 1, first)
        late = np.minimum(np.searchsorted(times, times[after] + reach), last)
        errors = []
        for start, stop in [(early, before), (after, late)]:
            share = (times[stop] - times[start]) / span
            share[share == 0] = np.nan
            bend = _totals(changes, start, stop) / share[:, None] - bridge
            errors.append(np.linalg.norm(bend, axis=1) / (4 * (1 + share)))
        return np.fmax(*errors)

    def distances(self, changes: Changes) -> Array:
        """Return how far each short dropout goes at the speed of the ordinary steps around it."""
        steps = clock.steps(self._times)
        ordinary = np.flatnonzero(~self._is_missing & (steps > 0))
        if not len(ordinary):
            return np.full(len(self.short), np.inf)
        following = np.searchsorted(ordinary, self.short)
        rows = ordinary.take([following - 1, following], mode="clip")
        speeds = np.linalg.norm(changes(rows), axis=-1) / steps[rows]
        return speeds.max(axis=0) * steps[self.short]

    def noise_bound(self, changes: Changes) -> float:
        """Return about five standard deviations, from third differences, which motion barely has.

        For white noise in three axes, their median length is 6.9 standard deviations.
        """
        missing = self._is_missing
        rows = _subsampled(np.flatnonzero(~(missing[:-2] | missing[1:-1] | missing[2:])))
        if not len(rows):
            return 0.0
        third = changes(rows) - 2 * changes(rows + 1) + changes(rows + 2)
        return 0.7 * float(np.median(np.linalg.norm(third, axis=1)))


def _longest_ordinary_step(times_ns: Array, usual: int) -> float:
    """Return the longest step that jitter or uneven keyframes explain, as Hampel's test does.

    The limit is ten median deviations above the median, or about seven standard deviations.
    """
    steps = clock.steps(times_ns)
    steps, most = steps[steps > 0], clock.GAP_IN_STEPS * usual
    if len(steps) < _FEWEST_STEPS:
        return most
    return min(most, usual + 10 * float(np.median(np.abs(steps - float(usual)))))


def _totals(changes: Changes, starts: Array, stops: Array) -> Array:
    """Add up the changes in each range. Unlike one log from end to end, this keeps whole turns."""
    counts = stops - starts
    ends = np.cumsum(counts)
    rows = np.arange(ends[-1]) + np.repeat(stops - ends, counts)
    running = np.cumsum(np.concatenate([np.zeros((1, 3)), changes(rows)]), axis=0)
    return running[ends] - running[ends - counts]


def _can_be_bridged(dropouts: Dropouts, poses: Any) -> Array:
    if not len(dropouts.short) or poses is None:
        # Under tracing, nothing shows that a bridge is safe.
        return np.zeros(len(dropouts.short), bool)
    r = poses.rotation if isinstance(poses, SE3) else poses

    def turns(rows: Array) -> Array:
        return r[rows + 1].minus(r[rows], frame="space")

    # Dropouts in a row, each over a half turn, agree with each other on the wrong way round.
    is_safe = (dropouts.interpolation_errors(turns) <= TOLERANCE) & (
        dropouts.distances(turns) < math.pi
    )
    if not isinstance(poses, SE3):
        return is_safe
    p = poses.translation

    def moves(rows: Array) -> Array:
        return p[rows + 1] - p[rows]

    # Lengths have any unit, so an error counts as the angle that it spans from the path's middle.
    # The path of a body at rest is all noise, which no bridge can follow.
    radius = math.sqrt(_subsampled(p).var(axis=0, dtype=float).sum())
    return is_safe & (
        dropouts.interpolation_errors(moves) <= max(TOLERANCE * radius, dropouts.noise_bound(moves))
    )


def _subsampled(samples: Array) -> Array:
    """Take enough samples for a statistic, from end to end."""
    return samples[:: len(samples) // 2000 + 1]
