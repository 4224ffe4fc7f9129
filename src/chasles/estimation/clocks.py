"""Finding the offset between two clocks from speeds, which no change of frames alters much.

An offset is the nanoseconds to add to the estimate's times.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.sorting import sorted_union
from ..groups.se3 import SE3
from ..trajectories import clock
from .noise import lengths, running_median

_MOST_STEPS = 2**17
_LEAST_CORRELATION = 0.3
_PEAKS = 3


class Speed(NamedTuple):
    """Values at regular steps from a start."""

    start_ns: int
    values: Array


def seconds(nanoseconds: Any) -> Any:
    return nanoseconds / clock.NS_PER_SECOND


def coarse_step(*clocks: Array) -> int:
    """Return a step long enough to rise above noise, and short enough to follow a motion."""
    spans = [int(times[-1] - times[0]) for times in clocks]
    brief = min(clock.NS_PER_SECOND // 5, min(spans) // 100)
    return max(*map(clock.usual_step, clocks), brief, max(spans) // _MOST_STEPS, 1)


def speeds(times: Array, poses_at: Callable[[Array], Any], step: int) -> list[Speed]:
    """Return the angular speed, then any linear speed, without the spikes of glitches."""
    grid = np.arange(times[0], times[-1] + 1, step)
    rows = sorted_union(clock.nearest(times, grid))
    rows = rows[clock.without_repeats(times[rows], "first")]
    if len(rows) < 3:
        return []
    poses, at = poses_at(rows), times[rows] - times[0]
    moves = [poses[1:].angle_to(poses[:-1])]
    if isinstance(poses, SE3):
        moves.append(lengths(np.diff(poses.translation, axis=0)))
    middles, result = (at[1:] + at[:-1]) / 2, []
    for speed in moves / seconds(np.diff(at)):
        usual = running_median(speed, 4)
        speed = np.where(speed > 3 * usual, usual, speed)
        result.append(Speed(int(times[0]), np.interp(grid - times[0], middles, speed)))
    return result


def matching_offsets(estimate: Speed, reference: Speed, step: int) -> list[int]:
    """Return the offsets of best correlation over half of the shorter record or more."""
    a, b = (_standardised(each.values) for each in (estimate, reference))
    size = 1 << (len(a) + len(b)).bit_length()
    lags = np.arange(1 - len(a), len(b))
    products = np.fft.irfft(np.fft.rfft(b, size) * np.fft.rfft(a, size).conj(), size)[lags]
    start, stop = np.maximum(lags, 0), np.minimum(lags + len(a), len(b))
    count = stop - start

    def moments(x: Array, shift: Any) -> tuple[Array, Array]:
        sums = np.cumsum(np.pad([x, x * x], ((0, 0), (1, 0))), axis=1)
        mean, square = (sums[:, stop - shift] - sums[:, start - shift]) / count
        return mean, np.sqrt(np.maximum(square - mean**2, 1e-6))

    (mean_a, spread_a), (mean_b, spread_b) = moments(a, lags), moments(b, 0)
    correlation = (products / count - mean_a * mean_b) / (spread_a * spread_b)
    correlation[2 * count < min(len(a), len(b))] = -1
    # A motion that repeats matches in many places: prefer the one that shares the most time.
    score = correlation + 0.1 * count / count.max()
    is_peak = (score >= np.roll(score, 1)) & (score > np.roll(score, -1))
    peaks = np.flatnonzero(is_peak & (correlation > max(_LEAST_CORRELATION, score.max() - 0.3)))
    best = peaks[np.argsort(-score[peaks])[:_PEAKS]]
    return [reference.start_ns - estimate.start_ns + lag * step for lag in lags[best].tolist()]


def _standardised(x: Array) -> Array:
    # The root keeps a few brisk moments from deciding alone.
    x = np.sqrt(x)
    return (x - x.mean()) / (x.std() or 1.0)
