"""Finding the samples between keyframes, and refusing gaps among them. Times are in seconds."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..engine.times import as_times
from ..trajectories import clock
from ..trajectories.clock import NS_PER_SECOND

_SHORTEST_GAP = clock.longest_step(0) / NS_PER_SECOND
# A float holds a date's time only to a fraction of a microsecond.
_ROUNDING = 1e-6


def require_unbroken(times: Array, max_gap: float | None, used: slice = slice(None)) -> None:
    """Refuse times (N, ...) that go back, or that have a gap among the `used` steps."""
    steps = times[1:] - times[:-1]
    limit = _SHORTEST_GAP if max_gap is None else max_gap
    if np.count_nonzero((steps >= 0) & (steps <= limit)) == steps.size:
        return
    steps = np.diff(clock.from_seconds(times), axis=0)
    for index in np.argwhere(steps < 0)[:1]:
        raise ValueError(f"the times go back after index {index[0]}")
    longest = int(steps[used].max(initial=0))
    limit = clock.longest_step(np.median(steps)) if max_gap is None else max_gap * NS_PER_SECOND
    if not longest <= limit + 0.5:
        raise ValueError(
            "the samples have a gap, and the motion in it is unknown: to bridge it, pass "
            f"max_gap={clock.as_text(longest)} or more"
        )


def between(
    times: Array, keyframes: Array, origin_ns: int, max_gap: float | None
) -> tuple[Array, Array]:
    """Return each step's first sample and its seconds, (steps, K - 1). Padding takes no time.

    The `times` (N,) count from `origin_ns` on the keyframes' clock.
    """
    keys = to_numpy(as_times(keyframes)).astype(float)
    if keys.ndim != 1 or len(keys) < 2 or np.count_nonzero(keys[1:] > keys[:-1]) < len(keys) - 1:
        raise ValueError("keyframes must be two or more increasing times")
    if origin_ns:
        keys = (clock.from_seconds(keys, "keyframes") - origin_ns) / NS_PER_SECOND
    first, last = float(times[0]), float(times[-1])
    if not (first <= keys[0] and keys[-1] <= last):
        if not (first - _ROUNDING <= keys[0] and keys[-1] <= last + _ROUNDING):
            ends_ns = clock.from_seconds([keys[0], keys[-1], first, last]) + origin_ns
            message = "the keyframes span {} to {} s, but the samples {} to {} s"
            raise ValueError(message.format(*map(clock.as_text, ends_ns)))
        keys = keys.clip(first, last)
    starts, stops = keys[:-1], keys[1:]
    firsts, ends = times.searchsorted(starts, "right") - 1, times.searchsorted(stops)
    require_unbroken(times, max_gap, slice(firsts[0], ends[-1]))
    rows = firsts + np.arange(max(1, (ends - firsts).max()) + 1)[:, None]
    bounds = np.minimum(np.maximum(times.take(rows, mode="clip"), starts), stops)
    return np.minimum(rows[:-1], len(times) - 2), bounds[1:] - bounds[:-1]
