"""Sample times. They keep their own type, and are subtracted before they become floats."""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array, backend_of, is_free_to_read, to_numpy


def steps_between(times: Array, samples: int, name: str, *, at_least: int = 2) -> Array:
    """Check that there is one finite, increasing time for each sample, and return the steps."""
    if tuple(times.shape) != (samples,):
        raise ValueError(f"{name}: times must have shape ({samples},), not {tuple(times.shape)}")
    if samples < at_least:
        raise ValueError(f"{name}: there must be at least {at_least} samples, not {samples}")
    if not is_free_to_read(times):
        steps = times[1:] - times[:-1]
        return backend_of(steps).xp.where(steps > 0, steps, math.nan)
    if not ((times[1:] > times[:-1]).all() and -math.inf < times[0] <= times[-1] < math.inf):
        values = to_numpy(times)
        i = int(np.argmin(np.isfinite(values) & np.append(True, values[1:] > values[:-1])))
        cause = f"does not exceed {values[i - 1]}" if np.isfinite(values[i]) else "is not finite"
        raise ValueError(f"{name}: times must increase, but at index {i}, {values[i]} {cause}")
    return times[1:] - times[:-1]


def along_first_axis(x: Array, data: Array) -> Array:
    """Shape one number per sample so that it broadcasts against data (samples, ..., size)."""
    return x.reshape((x.shape[0],) + (1,) * (data.ndim - 2))
