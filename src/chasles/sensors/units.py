"""Refusing a window of IMU samples that is plainly in other units, in a few microseconds.

A program may pass millions of windows, some in free fall, and one refusal stops it. A wrong unit is
in all of them. So unlike `checks`, this refuses only what real motion does not give.
"""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array, is_free_to_read, known_values
from ..engine.kernel import Kernel
from ..engine.loops import total
from ..engine.scalars import select
from ..formulas.attitude_model import GRAVITY
from ..formulas.linear import Vec
from ..formulas.operands import vector
from ..trajectories import clock
from .agreement import FASTEST_RATE, require_agreement
from .blocks import Readings

_LARGEST_FORCE = 50 * GRAVITY  # beyond the range of nearly every accelerometer
# In seconds. Times in milliseconds have longer steps at any rate up to 2 kHz.
_LONGEST_STEP = 0.4
# In a stride or a toss, the force can pass through 1 m/s², but does not stay for so many seconds.
_BRIEF_FALL = 0.5
_MOST_ROWS, _MOST_SENSORS = 512, 8


def _signs(gyro: Vec, accel: Vec) -> Vec:
    rate, force = gyro.norm(), accel.norm()
    signs = (
        abs(force - 1) < 0.25,
        (abs(force - 1) < 0.05) & (rate < 0.3),
        force > _LARGEST_FORCE,
        rate > FASTEST_RATE,
        rate > 2 * math.pi,
        abs(force - GRAVITY) < GRAVITY / 3,
    )
    return Vec(*(select(x, 1.0, 0.0) for x in signs))


_count = Kernel("preintegrate", _signs, vector("gyro", 3), vector("accel", 3))


def require_si_units(seconds: Array, gyro: Array, accel: Array) -> None:
    """Check times (N, ...) on NumPy or None, and readings (N, ..., 3) unless traced or on a GPU."""
    try:
        if seconds is not None and seconds.size:
            seconds = seconds if seconds.ndim == 1 else seconds.reshape(len(seconds), -1)[:, 0]
            _require_seconds(seconds)
        if is_free_to_read(gyro, accel):
            _require_readings(seconds, known_values(gyro), known_values(accel))
    except ValueError as error:
        raise ValueError(f"{error} (if the units are right, pass check_units=False)") from None


def _require_seconds(times: Array) -> None:
    # One long step may be a dropout.
    if len(times) > 2 and times[1] - times[0] > _LONGEST_STEP:
        step = np.median(np.diff(times[1:]))
        if step > _LONGEST_STEP:
            raise ValueError(f"the samples come at {1 / step:.3g} Hz: are the times in seconds?")


def _require_readings(seconds: Array, gyro: Array, accel: Array) -> None:
    if gyro is None or accel is None or not gyro.size:
        return
    stride = 1 + gyro.size // (3 * _MOST_ROWS)
    few = gyro.reshape(-1, 3)[::stride], accel.reshape(-1, 3)[::stride]
    near_one, resting_at_one, huge, beyond_range, fast, calm = total(_count, few).tolist()
    count = len(few[0])
    if near_one > count / 2:
        all_seconds = 0 if seconds is None else (seconds[-1] - seconds[0]) * (gyro[0].size // 3)
        if resting_at_one == count or all_seconds > _BRIEF_FALL:
            raise ValueError("accel is mostly near 1, as gravity is in g: multiply it by 9.80665")
    if huge > count / 2:
        raise ValueError("accel is mostly above 50 g: is it in mg or raw counts, and not m/s²?")
    if beyond_range > count / 10:
        raise ValueError(
            f"gyro exceeds {FASTEST_RATE:.0f} rad/s: if it is in degrees per second, convert it "
            "with np.radians"
        )
    # Turns that are slow enough to get here in degrees are gentle. Violent ones hide gravity.
    is_suspect = fast > count / 10 and calm > count * 0.9
    if is_suspect and seconds is not None and (seconds[1:] > seconds[:-1]).all():
        gyro, accel = (
            x.reshape(len(x), -1, 3)[:, :_MOST_SENSORS].astype(float) for x in (gyro, accel)
        )
        readings = Readings.of(clock.from_seconds(seconds), gyro, accel, None)
        require_agreement(readings, with_axes=False)
