"""Refusing a gyro or a magnetometer that would agree with the others in other units or axes.

Gravity and the field stay put in the world. If the gyro's turns do not keep them there, their mean
over a few seconds falls short of their size.
"""

from __future__ import annotations

import math
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.graph import Scalar
from ..engine.loops import Recurrence
from ..formulas.attitude_model import GRAVITY
from ..formulas.linear import Vec
from ..formulas.operands import scalar, vector
from ..formulas.so3 import Rotation3
from ..groups.so3 import SO3
from ..trajectories import clock
from .blocks import ROTATION, Readings

WINDOW_NS, _WINDOWS, _FIELDS_IN_A_WINDOW = 3 * clock.NS_PER_SECOND, 8, 16
_LONGEST_STEP = 0.15
# The shortfalls that real motion and an uneven field explain.
_OF_GRAVITY, _OF_THE_FIELD = 0.1, 0.01
# Among so many orders of the axes, one may fit fewer windows by chance.
FEWEST_WINDOWS = 4
# Where clipping may have lost this much, in rad or in m/s, the gyro cannot be judged.
_LOST_BY_CLIPPING = 0.1
FASTEST_RATE = math.radians(4000)  # beyond the range of nearly every gyro
# A gyro's ranges go up in powers of two.
_SCALES = 1 / 8, 1 / 4, 1 / 2, 2, 4, 8
# Each order of the axes with each choice of signs. The second half is the first, negated.
_AXES = np.array(
    [np.diag(s)[:, p] for s in product([1, -1], repeat=3) for p in permutations(range(3))], float
)


class _Sum(NamedTuple):
    rotation: Any
    velocity: Any


def _added(last: _Sum, dt: Scalar, gyro: Vec, accel: Vec) -> _Sum:
    rotation = last.rotation @ Rotation3.exp(gyro * dt)
    return _Sum(rotation, last.velocity + rotation.apply(accel) * dt)


_VECTOR = vector("the reading", 3)
_sum = Recurrence("orientation", _added, _Sum(ROTATION, _VECTOR), scalar("dt"), _VECTOR, _VECTOR)
_START = _Sum(np.array([1.0, 0, 0, 0]), np.zeros(3))


def require_agreement(readings: Readings, with_axes: bool = True) -> None:
    """Check the gyro's unit, and perhaps its range and the axes of all three sensors."""
    rows, steps = _windows(readings.times_ns)
    gyro, accel = (x.take(rows, axis=0) for x in (readings.gyro, readings.accel))
    # Under a tapered window, the speed at its two ends does not pass for a loss of gravity.
    elapsed = steps.cumsum(axis=0)
    taper = np.sin(math.pi * elapsed / np.maximum(elapsed[-1], _LONGEST_STEP))
    accel *= taper[..., None]
    expected = GRAVITY * (steps * taper).sum(axis=0)

    def shortfall(sums: Any) -> Array:
        missing = expected - np.linalg.norm(sums.velocity[-1], axis=-1)
        return _usual(missing / np.maximum(expected, 1.5 * GRAVITY))

    sums = _sum(_START, steps, gyro, accel)
    is_in_range = np.abs(gyro).max() < FASTEST_RATE
    if is_in_range and shortfall(sums).max() > _OF_GRAVITY:
        variances = readings.clipping_variances[rows].sum(axis=0).max(axis=-1)
        expected = expected * (variances <= _LOST_BY_CLIPPING**2)
    bound = (shortfall(sums) - _OF_GRAVITY) / 2
    is_long = with_axes and rows.shape[1] >= FEWEST_WINDOWS
    if bound.max() > 0:
        remedies = {"in degrees per second: convert it with np.radians": np.eye(3) * math.pi / 180}
        if is_long and is_in_range:
            remedies |= {
                f"with its axes as {_named(x)}: give it along accel's, or accel along its own": x
                for x in _AXES
            }
            advice = "check the range that it was scaled for, and the times"
            remedies |= {f"at {x:g} times its size: {advice}": np.eye(3) * x for x in _SCALES}
        left = np.array(
            [shortfall(_sum(_START, steps, gyro @ x.T, accel)) for x in remedies.values()]
        )
        for sensor in np.flatnonzero(left.min(axis=0) < bound)[:1]:
            remedy = [*remedies][left[:, sensor].argmin()]
            mean = gyro[:, :, sensor].mean(axis=(0, 1))
            if shortfall(_sum(_START, steps, gyro - mean, accel))[sensor] < bound[sensor]:
                remedy += f"; or else it has a bias of about {mean.round(2)} rad/s: subtract that"
            raise ValueError(f"gyro does not turn as gravity does, but would {remedy}")
    elif is_long:
        few = slice(None, None, 1 + len(rows) // _FIELDS_IN_A_WINDOW)
        _require_field_axes(SO3._wrap(sums.rotation[few]), readings.mag[rows[few]])


def _require_field_axes(rotations: SO3, mag: Array) -> None:
    """A field that is negated as a whole stays put too, so only half of the orders can be told."""
    mag = np.where(np.isnan(mag).any(axis=-1, keepdims=True), 0.0, mag)
    sizes = np.linalg.norm(mag, axis=-1).sum(axis=0)
    matrices = rotations.as_matrix()
    moments = np.einsum("n...ij,n...k->...ijk", matrices, mag)
    sums = moments.reshape(*sizes.shape, 3, 9) @ _AXES[: len(_AXES) // 2].reshape(-1, 9).T
    sizes = sizes[..., None]
    shortfalls = (sizes - np.linalg.norm(sums, axis=-2)) / np.where(sizes > 0, sizes, 1)
    left, bound = shortfalls.max(axis=0), (_usual(shortfalls[..., 0]) - _OF_THE_FIELD) / 10
    for sensor in np.flatnonzero(left.min(axis=1).clip(0) < bound):
        axes, own = _AXES[left[sensor].argmin()], (matrices[:, :, sensor], mag[:, :, sensor])
        # A magnet on the sensor can pass for other axes.
        if _scatter(*own) < _scatter(own[0], own[1] @ axes.T):
            continue
        raise ValueError(
            f"mag does not turn as the gyro does, but would with its axes as {_named(axes)} or "
            f"{_named(-axes)}: give it along the gyro's, or leave it out (--no-mag)"
        )


def _scatter(matrices: Array, mag: Array) -> float:
    """Return how far the fields (steps, windows, 3) stray in the world, with the best offset."""
    weights = mag.any(axis=-1)[..., None, None]
    system = np.concatenate([matrices, matrices @ mag[..., None]], axis=-1) * weights
    system = ((system - system.sum(axis=0) / weights.sum(axis=0).clip(1)) * weights).reshape(-1, 4)
    offset = np.linalg.lstsq(system[:, :3], system[:, 3])[0]
    return float(np.linalg.norm(system[:, 3] - system[:, :3] @ offset))


def _windows(times: Array) -> tuple[Array, Array]:
    """Return the rows (steps, windows) of a few stretches, and their seconds (..., 1)."""
    count = min(_WINDOWS, 1 + (times[-1] - times[0]) // WINDOW_NS)
    starts = np.linspace(times[0], max(times[0], times[-1] - WINDOW_NS), count).astype(np.int64)
    firsts, ends = np.searchsorted(times, [starts, starts + WINDOW_NS])
    rows = np.minimum(firsts + np.arange((ends - firsts).max())[:, None], np.maximum(ends - 1, 0))
    steps = np.diff(times[rows], axis=0, prepend=times[rows[:1]]) / clock.NS_PER_SECOND
    steps[steps > _LONGEST_STEP] = 0
    return rows, steps[..., None]


def _usual(shortfalls: Array) -> Array:
    """Return the upper quartile over the windows, as the sensor may rest in many."""
    return np.sort(shortfalls.clip(0), axis=0)[len(shortfalls) * 3 // 4]


def _named(axes: Array) -> str:
    return f"({', '.join('-' * int(row.sum() < 0) + 'xyz'[abs(row).argmax()] for row in axes)})"
