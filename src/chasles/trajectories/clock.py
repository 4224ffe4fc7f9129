"""Times as int64 nanoseconds: converting, pairing, and finding gaps."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from ..engine.arrays import Array, to_numpy

NS_PER_SECOND = 10**9
LATEST_NS = 2**63 - 1
MOST_SAMPLES = 10**8
GAP_IN_STEPS, _SHORTEST_GAP_NS = 5, 200_000_000


def _unmasked(times: Array, name: str) -> Array:
    """Refuse a masked time, whose arbitrary number would pass for a real one."""
    if isinstance(times, list | tuple) and any(hasattr(x, "mask") for x in times):
        times = np.ma.stack(times)
    if hasattr(times, "mask") and np.ma.is_masked(times):
        where = f" at index {int(np.argmax(times.mask))}" if times.ndim else ""
        raise ValueError(f"{name}{where} is masked: leave out the samples that have no time")
    return np.asarray(to_numpy(times))


def from_seconds(seconds: Array, name: str = "seconds") -> Array:
    """Round seconds to nanoseconds, losing none of a float's precision."""
    seconds = _unmasked(seconds, name)
    if seconds.dtype.kind in "mM":
        raise ValueError(f"{name} must be numbers: pass dates and durations as times_ns")
    seconds = seconds.astype(float, copy=False)
    valid = np.abs(seconds) < LATEST_NS // NS_PER_SECOND
    if not valid.all():
        index = int(np.argmin(valid))
        where = f" at index {index}" if seconds.ndim else ""
        raise ValueError(
            f"{name}{where} is {seconds.flat[index]}: a time must be finite and within 292 years"
        )
    whole = np.floor(seconds)
    fraction = np.rint((seconds - whole) * NS_PER_SECOND)
    return np.asarray(whole.astype(np.int64) * NS_PER_SECOND + fraction.astype(np.int64))


def as_nanoseconds(times_ns: Array) -> Array:
    """Check that times are integers, or NumPy's dates, and return them as int64."""
    times = _unmasked(times_ns, "times_ns")
    if times.dtype.kind in "mM":
        if (missing := np.isnat(times)).any():
            raise ValueError(f"times_ns at index {int(np.argmax(missing))} is NaT, not a time")
        # NumPy's own conversion wraps around.
        from_seconds(times.astype(f"{times.dtype.kind}8[s]").astype(np.int64), "the time")
        return times.astype(f"{times.dtype.kind}8[ns]").astype(np.int64)
    if times.size and times.dtype.kind not in "iu":
        raise ValueError(f"nanoseconds must be 64-bit integers, not {times.dtype}")
    if times.dtype == np.uint64 and times.size and times.max() > LATEST_NS:
        raise ValueError("times_ns must be below 2**63")
    return times.astype(np.int64, copy=False)


def to_seconds(times_ns: Array) -> Array:
    # Whole seconds first, since a float cannot hold the nanoseconds of a date.
    whole, fraction = np.divmod(np.abs(times_ns), NS_PER_SECOND)
    return np.copysign(whole + fraction / NS_PER_SECOND, times_ns)


def as_text(time_ns: int) -> str:
    """Write one time in seconds, exactly.

    >>> as_text(-1_500_000_000), as_text(0)
    ('-1.5', '0')
    """
    whole, fraction = divmod(abs(int(time_ns)), NS_PER_SECOND)
    return f"{'-' * bool(time_ns < 0)}{whole}.{fraction:09}".rstrip("0").rstrip(".")


def period_ns(rate: float) -> Fraction:
    """Return the exact step of a rate in hertz, taking 29.97 as the decimal that it reads as."""
    if not 0 < rate <= NS_PER_SECOND:
        raise ValueError(f"the rate must be above 0 and at most 1e9 Hz, not {rate}")
    return NS_PER_SECOND / Fraction(repr(float(rate)))


def ticks(counts: Array, rate: float) -> Array:
    """Return the times of numbered samples, each rounded by itself so that none drifts."""
    whole, part = divmod(period_ns(rate), 1)
    if max(1, int(np.abs(counts).max(initial=0))) * (whole + 1) > LATEST_NS:
        raise ValueError(f"at {rate} Hz the samples would span more than 292 years")
    times = counts * whole
    return times + np.rint(counts * float(part)).astype(np.int64) if part else times


def regular_times(first_ns: int, last_ns: int, rate: float) -> Array:
    count = math.floor((last_ns - first_ns + Fraction(1, 2)) / period_ns(rate)) + 1
    if count > MOST_SAMPLES:
        raise ValueError(f"{rate} Hz gives {count:,} samples, and the limit is {MOST_SAMPLES:,}")
    return np.minimum(first_ns + ticks(np.arange(count), rate), last_ns)


def duration(times_ns: Array) -> float:
    """Return the seconds from the first time to the last."""
    return (int(times_ns[-1]) - int(times_ns[0])) / NS_PER_SECOND if len(times_ns) else 0.0


def steps(times_ns: Array) -> Array:
    """Return each step forward, or 0. It is unsigned, since it may exceed 292 years."""
    return (np.maximum(times_ns[1:], times_ns[:-1]) - times_ns[:-1]).astype(np.uint64)


def usual_step(times_ns: Array) -> int:
    """Return the lower median of the steps between distinct times, or 0 if there is none."""
    forward = steps(times_ns)
    forward = forward[forward > 0]
    middle = (len(forward) - 1) // 2
    return int(np.partition(forward, middle)[middle]) if len(forward) else 0


def longest_step(usual_ns: int) -> int:
    """Return the nanoseconds beyond which a step is a gap, however calm the motion around it."""
    return max(GAP_IN_STEPS * usual_ns, _SHORTEST_GAP_NS)


def find_gaps(times_ns: Array, max_gap: float | None = None) -> Array:
    """Return the indices after which the next sample is more than `max_gap` seconds away.

    By default, that is both five usual steps and 0.2 s. `Trajectory.gaps` also sees the motion.
    """
    if max_gap is None:
        limit: float = longest_step(usual_step(times_ns))
    elif max_gap >= 0:
        limit = np.rint(max_gap * NS_PER_SECOND)
    else:
        raise ValueError(f"max_gap must be zero or more seconds, not {max_gap}")
    return np.flatnonzero(steps(times_ns) > limit)


def nearest(times_ns: Array, wanted_ns: Array) -> Array:
    """Return the index of the sorted time nearest to each wanted one; on a tie, the earlier."""
    after = np.minimum(np.searchsorted(times_ns, wanted_ns, side="right"), len(times_ns) - 1)
    before = np.maximum(after - 1, 0)
    ahead = np.subtract(times_ns[after], wanted_ns).astype(np.uint64)
    behind = np.subtract(wanted_ns, times_ns[before]).astype(np.uint64)
    return np.where((ahead < behind) | (times_ns[after] < wanted_ns), after, before)


def pair_by_time(a_ns: Array, b_ns: Array, max_difference: float = 0.01) -> tuple[Array, Array]:
    """Pair each time of the shorter sorted list with the nearest of the other, as evo does.

    Returns indices into `a_ns` and `b_ns`, for the pairs within `max_difference` seconds.

    >>> pair_by_time(np.array([4, 50]) * 10**6, np.array([0, 10, 20]) * 10**6)
    (array([0]), array([0]))
    """
    if not max_difference >= 0:
        raise ValueError(f"max_difference must be zero or more seconds, not {max_difference}")
    if len(a_ns) > len(b_ns):
        in_b, in_a = pair_by_time(b_ns, a_ns, max_difference)
        return in_a, in_b
    in_b = nearest(b_ns, a_ns)
    most = round(min(max_difference * NS_PER_SECOND, LATEST_NS))
    in_a = np.flatnonzero(np.abs(b_ns[in_b] - a_ns) <= most)
    return in_a, in_b if len(in_a) == len(in_b) else in_b[in_a]


def without_repeats(times_ns: Array, keep: str) -> Array:
    """Return a mask that keeps the first or the last of each run of equal times."""
    mask = np.ones(len(times_ns), bool)
    (mask[1:] if keep == "first" else mask[:-1])[:] = times_ns[1:] != times_ns[:-1]
    return mask
