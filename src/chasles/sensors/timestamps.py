"""Refusing times that are not those at which an IMU took its samples."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array
from ..trajectories.clock import NS_PER_SECOND

SLOWEST_HZ, FASTEST_HZ = 10, 50_000
_LONGEST_STEP = 1.1 / SLOWEST_HZ  # A nominal rate may be a little slower in fact.
# The error of timing that the orientation's uncertainty allows for, in seconds.
LATENCY = 0.002
EVEN_TIMES = (
    "use the sensor's own clock or counter, or else even times such as "
    "np.linspace(seconds[0], seconds[-1], len(seconds))"
)
_FEWEST_TRIPLES, _MOST_TRIPLES = 30, 20_000


def require_rate(seconds: Array) -> None:
    """Refuse times (N,) whose first steps are too long or too short to be an IMU's in seconds."""
    first = seconds[:200]
    step = float(first[-1] - first[0]) / (len(first) - 1)
    if step > _LONGEST_STEP:
        # Leave out the dropouts.
        step = float(np.median(np.diff(first)))
    if step > _LONGEST_STEP or 0 < step < 1 / FASTEST_HZ:
        raise ValueError(
            f"the samples come at {1 / step:.3g} Hz, outside {SLOWEST_HZ} Hz to "
            f"{FASTEST_HZ // 1000} kHz: are the times in seconds?"
        )


def require_sampling_times(times_ns: Array, gyro: Array) -> None:
    """Tell uneven sampling from uneven arrival, by which makes the gyro (N, sensors, 3) smooth.

    Each reading is predicted from its two neighbours, by their times and by their order. If the
    times are true, they predict better. Noise cannot make them worse by more than a third.
    """
    # A prime, so as not to keep step with the packets.
    stride = 1 if len(times_ns) < _MOST_TRIPLES else 13
    before, middle, after = (slice(i, len(times_ns) - 2 + i, stride) for i in range(3))
    spans = times_ns[after] - times_ns[before]
    offsets = times_ns[middle] - times_ns[before] - spans / 2
    rows = np.flatnonzero(np.abs(offsets) > LATENCY * NS_PER_SECOND)
    # A few late stamps do no harm.
    if len(rows) < _FEWEST_TRIPLES or np.mean(offsets**2) < (LATENCY * NS_PER_SECOND) ** 2:
        return
    first, last = gyro[before][rows], gyro[after][rows]
    by_order = gyro[middle][rows] - (first + last) / 2
    by_time = by_order - (last - first) * (offsets / spans)[rows, None, None]
    # The quarter with the most motion, since at rest neither clock matters.
    busiest = np.argsort(((last - first) ** 2).sum(axis=2), axis=0)[len(rows) * 3 // 4 :]
    errors = [np.take_along_axis((x**2).sum(axis=2), busiest, 0) for x in (by_order, by_time)]
    if (np.mean(errors[1] > 4 * errors[0], axis=0) > 0.75).any():
        raise ValueError(
            "the times are uneven, but the gyro's readings are evenly spaced, so these are times "
            f"of arrival and not of sampling: {EVEN_TIMES}"
        )
