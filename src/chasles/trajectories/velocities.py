"""Velocities that look across no gap."""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array, backend_of
from ..groups.options import Frame
from ..motion.rates import velocity, velocity_in_windows
from .gaps import Stretches


def velocities(runs: Stretches, count: int, frame: Frame, window: int | None) -> Array:
    """Return the velocity per nanosecond at all `count` samples: NaN if hidden, or alone."""
    times, poses, starts, stops = runs.times, runs.poses, runs.starts, runs.stops
    if len(times) == count > 1 and len(starts) == 1:
        return velocity(times, poses, frame=frame, window=window)
    lengths, found = stops - starts, []
    if window is not None:
        if window % 2 != 1 or not 3 <= window <= count:
            raise ValueError(
                f"window must be an odd number of samples from 3 to {count}, not {window!r}"
            )
        for start, stop in np.column_stack([starts, stops])[lengths > 2].tolist():
            most = min(window, (stop - start - 1) | 1)
            fit = velocity(times[start:stop], poses[start:stop], frame=frame, window=most)
            found.append((np.arange(start, stop), fit))
    # Each is the first samples of some windows, their size, and the place in them to look at.
    windows = [(starts[lengths == 2], 2, place) for place in (0, 1)]
    if window is None:
        inner = np.flatnonzero(np.arange(len(times)) + 2 < np.repeat(stops, lengths))
        windows += [(starts[lengths > 2], 3, 0), (inner, 3, 1), (stops[lengths > 2] - 3, 3, 2)]
    found += [
        (firsts + place, velocity_in_windows(times, poses, firsts, size, place, frame))
        for firsts, size, place in windows
    ]
    rows = np.concatenate([rows for rows, _ in found])
    index = np.full(count, len(rows))
    index[rows if runs.rows is None else runs.rows[rows]] = np.arange(len(rows))
    unknown = poses.identity(1, like=poses).log() + math.nan
    return backend_of(unknown).xp.concatenate([*(part for _, part in found), unknown])[index]
