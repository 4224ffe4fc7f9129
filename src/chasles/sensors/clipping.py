"""Giving each reading the variance of what a gyro or an accelerometer lost beyond its range."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.graph import Scalar
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..engine.program import several
from ..engine.scalars import select
from ..formulas import saturation
from ..formulas.attitude_model import GRAVITY
from ..formulas.linear import Vec
from ..formulas.operands import scalar, vector
from ..formulas.saturation import Plateau
from ..trajectories.clock import NS_PER_SECOND
from .blocks import Readings

_SMALLEST_RANGES = [[math.radians(125)], [2 * GRAVITY]]
_EACH_AXIS_FIRST = [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
_WINDOW = 4


def _level_axes(
    last_gyro: Vec, gyro: Vec, last_accel: Vec, accel: Vec, limits: list[Vec]
) -> Scalar:
    count: Scalar = 0.0
    for pair, own_limits in zip([(last_gyro, gyro), (last_accel, accel)], limits, strict=True):
        for axes, limit in zip(_EACH_AXIS_FIRST, own_limits, strict=True):
            before, now = (Vec(*(x[i] for i in axes)) for x in pair)
            count += select(saturation.is_level(before, now, limit), 1.0, 0.0)
    return count


_count_level_axes = Kernel(
    "orientation", _level_axes, *[vector("the reading", 3)] * 4, several(vector("the limits", 3), 2)
)
_follow = Recurrence(
    "orientation",
    saturation.followed,
    Plateau._make(map(scalar, Plateau._fields)),
    vector("the steps", _WINDOW - 1),
    *[vector("the reading", 3)] * _WINDOW,
)


class History(NamedTuple):
    """What the next readings need to know of those before."""

    recent: list[Readings]  # the last few, as they came
    plateaus: Array  # a `Plateau` (fields, sensors, 2, 3)
    is_idle: bool = False  # whether no plateau is open


def with_variances(new: Readings, last: History | None = None) -> tuple[Readings, History]:
    """Set the readings' `clipping_variances`, from the past alone."""
    if last and last.is_idle and len(new.times_ns) == 1:
        before = last.recent[-1]
        pairs = before.gyro[-1], new.gyro[0], before.accel[-1], new.accel[0]
        if not _count_level_axes(*pairs, last.plateaus[0])[0]:
            return new, History([*last.recent[2 - _WINDOW :], new], last.plateaus, True)
    raw = Readings.chained([*last.recent, new]) if last else new
    plateaus = last.plateaus if last else _no_plateaus(new.gyro.shape[1])
    recent = [Readings(*(x[1 - _WINDOW :].copy() for x in raw))]
    # Only a level step and the one after it can change anything.
    pairs = raw.gyro[:-1], raw.gyro[1:], raw.accel[:-1], raw.accel[1:]
    level = _count_level_axes(*pairs, plateaus[0]) > 0
    rows = np.flatnonzero(level[1:-1] | level[2:]) // level.shape[1] + _WINDOW - 1
    rows = rows[np.diff(rows, prepend=0) > 0]
    is_idle = not level[-1:].any()
    if not len(rows):
        return new, History(recent, plateaus, is_idle)
    windows = rows + np.arange(1 - _WINDOW, 1)[:, None]
    steps = np.diff(raw.times_ns[windows.T])[:, None, None, None] / NS_PER_SECOND
    values = np.stack([x.take(windows, 0) for x in (raw.gyro, raw.accel)], axis=3)
    states = _follow(Plateau(*plateaus), steps, *values[..., _EACH_AXIS_FIRST])
    variances = np.zeros(raw.clipping_variances.shape)
    variances[rows] = states.variance.sum(axis=-1)
    history = History(recent, np.array([x[-1] for x in states]), is_idle)
    return new._replace(clipping_variances=variances[-len(new.times_ns) :]), history


def _no_plateaus(sensors: int) -> Array:
    plateaus = np.zeros((len(Plateau._fields), sensors, 2, 3))
    plateaus[0] = _SMALLEST_RANGES
    return plateaus
