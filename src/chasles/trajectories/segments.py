"""Choosing the stretches over which relative errors are taken, as their first and last indices."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array
from . import clock


class NoSegmentsError(ValueError):
    """No two pairs are as far apart as was asked."""


def travelled(positions: Array) -> Array:
    """Return the length (N,) of the path up to each of the positions (N, 3)."""
    steps = np.diff(positions, axis=0)
    return np.concatenate([[0.0], np.cumsum(np.sqrt(np.einsum("ij,ij->i", steps, steps)))])


def by_count(count: int, step: int, consecutive: bool) -> tuple[Array, Array]:
    starts = np.arange(0, count - step, step if consecutive else 1)
    return starts, starts + step


def by_distance(
    path: Array, distance: float, tolerance: float, consecutive: bool
) -> tuple[Array, Array]:
    """Follow evo, whose consecutive segments end on reaching the distance, however far beyond."""
    if not consecutive:
        return _nearest_ends(path, distance, tolerance)
    ends = np.maximum(np.searchsorted(path, path + distance), np.arange(1, len(path) + 1))
    starts = np.flatnonzero(ends < len(path))
    return _end_to_end(starts, ends[starts])


def by_time(
    times_ns: Array, seconds: float, tolerance: float, consecutive: bool
) -> tuple[Array, Array]:
    # Floats hold the nanoseconds of 104 days exactly, and cannot overflow.
    elapsed = (times_ns - times_ns[0]).astype(np.uint64).astype(float)
    span = seconds * clock.NS_PER_SECOND
    starts, ends = _nearest_ends(elapsed, span, tolerance)
    # Else the tolerance would let a run of ever shorter segments end at the last sample.
    fits = elapsed[starts] + span <= elapsed[-1] + clock.usual_step(times_ns) / 2
    found = starts[fits], ends[fits]
    return _end_to_end(*found) if consecutive else found


def as_in_kitti(path: Array, length: float, every: int) -> tuple[Array, Array]:
    """Start at every so many samples, and end at the first that is more than `length` further."""
    starts = np.arange(0, len(path), every)
    ends = np.searchsorted(path, path[starts] + length, side="right")
    return starts[ends < len(path)], ends[ends < len(path)]


def _nearest_ends(places: Array, span: float, tolerance: float) -> tuple[Array, Array]:
    """From each sample, find the first of those nearest to `span` further on."""
    wanted = places + span
    after = np.minimum(np.searchsorted(places, wanted), len(places) - 1)
    before = np.maximum(after - 1, 0)
    ends = np.where(places[after] - wanted < wanted - places[before], after, before)
    if not np.diff(places).all():
        ends = np.searchsorted(places, places[ends])
    is_near = abs(places[ends] - wanted) <= tolerance * span
    starts = np.flatnonzero(is_near & (ends > np.arange(len(places))))
    return starts, ends[starts]


def _end_to_end(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Keep the first segment, and then always the first that starts where the last one ended."""
    following, count = np.asarray(np.searchsorted(starts, ends)).tolist(), len(starts)
    kept, i = [], 0
    while i < count:
        kept.append(i)
        i = following[i]
    return starts[kept], ends[kept]
