"""Refusing IMU samples that are malformed, or plainly in other units."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.arrays import Array, backend_of, known_values, unify
from ..formulas.attitude_model import GRAVITY
from ..groups.so3 import SO3
from ..trajectories import clock
from . import timestamps
from .agreement import WINDOW_NS, require_agreement
from .blocks import Readings

_LARGEST, _LATEST_SECONDS = 1e12, clock.LATEST_NS // clock.NS_PER_SECOND
_MOST_FIELD_TURN = 0.2  # rad


def as_arrays(seconds: Any, gyro: Array, accel: Array, mag: Array) -> tuple[Array, ...]:
    """Return nanoseconds, float64 readings of one shape, and an array like the results, or None.

    `seconds` may be a whole log.
    """
    if hasattr(seconds, "accel"):
        if not (gyro is None and accel is None and mag is None):
            raise TypeError("give either what ch.read_imu returns, or the times and the readings")
        times, gyro, accel, mag = seconds
        times = clock.as_nanoseconds(times)
    elif gyro is None or accel is None:
        raise TypeError("give seconds, gyro and accel, or what ch.read_imu returns")
    else:
        try:
            times = clock.from_seconds(seconds)
        except ValueError as error:
            advice = "for nanoseconds, pass ch.imu.ImuLog(times_ns, gyro, accel, mag)"
            raise ValueError(f"{error}; {advice}") from None
    readings = [_floats(gyro, "gyro"), _floats(accel, "accel")]
    readings += [] if mag is None else [_floats(mag, "mag")]
    shapes = [x.shape for x in readings]
    if times.ndim > 1 or len({*shapes}) > 1 or shapes[0][:-1][: times.ndim] != times.shape:
        raise ValueError(
            f"times (N,) need readings of one shape (N, ..., 3), but the times are {times.shape} "
            f"and the readings {', '.join(map(str, shapes))}"
        )
    return (
        times,
        readings[0],
        readings[1],
        None if mag is None else readings[2],
        _result_like(gyro, accel),
    )


def as_plain_sample(
    seconds: Any, gyro: Any, accel: Any, mag: Any, last_ns: Array
) -> Readings | None:
    """Return one valid sample of plain floats that follows `last_ns` (1,), or else None.

    This is a shortcut: `as_arrays` takes ten times as long, and names what is wrong.
    """
    if not (isinstance(seconds, float) and abs(seconds) < _LATEST_SECONDS and len(last_ns)):
        return None
    numbers: list[Any] = []
    for part in (gyro, accel, (math.nan,) * 3 if mag is None else mag):
        values = part.tolist() if type(part) is np.ndarray and part.dtype == float else part
        if type(values) not in (list, tuple) or len(values) != 3:
            return None
        numbers += values
    if not {*map(type, numbers)} <= {float, int}:
        return None
    sizes, whole = [*map(abs, numbers)], math.floor(seconds)
    time_ns = whole * clock.NS_PER_SECOND + round((seconds - whole) * clock.NS_PER_SECOND)
    if not (sum(sizes[:6]) > 0 and max(sizes) < _LARGEST and time_ns > last_ns[0]):
        return None
    readings = np.array(numbers, float).reshape(3, 1, 1, 3)
    return Readings(np.array([time_ns]), readings[0], readings[1], readings[2], np.zeros((1, 1, 2)))


def _result_like(gyro: Array, accel: Array) -> Array:
    """Return an empty array of the readings' library, device and float type, unless NumPy's own."""
    if all(type(x) is np.ndarray and x.dtype == float for x in (gyro, accel)):
        return None
    _, (like, _) = unify([gyro, accel])
    return backend_of(like).detached(like)[..., :0]


def _floats(values: Array, name: str) -> Array:
    x = values.astype(float).filled(np.nan) if hasattr(values, "filled") else known_values(values)
    if x is None:
        raise TypeError("orientation cannot be traced: call it outside jit, vmap or compile")
    x = np.ascontiguousarray(x, float)
    if x.shape[-1:] != (3,):
        raise ValueError(f"{name} must have the shape (..., 3), not {x.shape}")
    if not (x.size and x.min() > -_LARGEST and x.max() < _LARGEST):
        for index in np.argwhere(np.abs(x) >= _LARGEST)[:1]:
            raise ValueError(f"{name} at index {index[0]} is {x[tuple(index)]}: a lost one is NaN")
    return x


def require_increasing(times_ns: Array) -> None:
    for i in (times_ns[1:] <= times_ns[:-1]).nonzero()[0][:1]:
        before, after = map(clock.as_text, times_ns[i : i + 2])
        advice = (before == after) * (
            ": if rows are repeated, read the file with repeated='first' (--repeated first); if "
            f"the samples of a packet share a time, {timestamps.EVEN_TIMES}"
        )
        raise ValueError(f"the times must increase, but {after} s follows {before} s{advice}")


def require_plausible(readings: Readings) -> None:
    """Judge each sensor by gravity, which has a known size and stays put in the world."""
    times = readings.times_ns
    if len(times) > 1:
        timestamps.require_sampling_times(times, readings.gyro)
        timestamps.require_rate(times[:200] / clock.NS_PER_SECOND)
    sizes = np.sort(np.linalg.norm(readings.accel[:: 1 + len(times) // 500], axis=-1), axis=0)
    low, high = sizes[len(sizes) // 10].max(), sizes[len(sizes) * 9 // 10].min()
    if high < GRAVITY / 2:
        raise ValueError(
            f"accel is mostly below {high:.3g}, but gravity alone gives 9.81 m/s²: if it is in g, "
            "multiply it by 9.80665; if gravity was taken out, use the raw signal"
        )
    if low > GRAVITY * (3 if times[-1] - times[0] >= WINDOW_NS else 50):
        raise ValueError(
            f"accel is mostly above {low:.3g}, but gravity gives 9.81 m/s²: is it in mg, ft/s² or "
            "raw counts?"
        )
    require_agreement(readings)


def require_live_magnetometer(mag: Array, wxyz: Array) -> None:
    """Refuse readings (N, sensors, 3) that never change, although the attitudes `wxyz` do.

    Repeats are left out anyway, but here nothing shows that even the first reading was new.
    """
    rows = slice(None, None, 1 + len(mag) // 100)
    mag = mag[rows]
    for sensor in range(mag.shape[1]):
        known = mag[np.abs(mag[:, sensor]).sum(axis=1) > 0, sensor]
        if len(known) < 2 or (known != known[0]).any():
            continue
        fields = SO3._wrap(wxyz[rows, sensor]).apply(known[0])
        if np.ptp(fields, axis=0).max() > _MOST_FIELD_TURN * np.linalg.norm(fields[0]):
            raise ValueError(
                "mag never changes although the sensor turns, so the magnetometer is frozen: "
                "leave it out (--no-mag)"
            )
