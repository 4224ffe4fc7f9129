"""Orientation from a gyro, an accelerometer and perhaps a magnetometer."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from ..trajectories import clock
from ..trajectories.trajectory import Trajectory
from . import checks, passes
from .agreement import WINDOW_NS
from .blocks import Blocks, Readings
from .passes import Result

# What no filter can see: how the sensors are aligned, how the local field is bent, in radians,
# and how late the samples are, in seconds.
_ALIGNMENT, _LOCAL_FIELD, _LATENCY = math.radians(0.2), math.radians(0.7), 0.002


class Orientation:
    """An estimate for each sample, from the sensor to east-north-up. A lost sample's is NaN.

    `rotations` is an `SO3` (N, ...), and `gyro_bias` (N, ..., 3) is in rad/s.
    """

    def __init__(
        self, times_ns: Array, rotations: SO3, gyro_bias: Array, covariances: Callable[[], Array]
    ) -> None:
        self.times_ns, self.rotations, self.gyro_bias = times_ns, rotations, gyro_bias
        # This takes longer than the estimate itself, so it waits until it is asked for.
        self._covariances: Any = covariances

    def _covariance(self) -> Array:
        if callable(found := self._covariances):
            self._covariances = found = found().reshape(*self.rotations.shape, 3, 3)
        return found

    def __getstate__(self) -> dict[str, Any]:
        known = {name: getattr(self, name) for name in ("times_ns", "rotations", "gyro_bias")}
        return known | {"covariances": self._covariance()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Orientation.__init__(self, **state)
        shape = SO3._data_of(self.rotations).shape[:-1]
        found = self.times_ns.shape, self.gyro_bias.shape, self._covariances.shape
        if found != (shape[:1], (*shape, 3), (*shape, 3, 3)):
            raise ValueError(f"the shapes {found} do not fit rotations of the shape {shape}")

    @property
    def seconds(self) -> Array:
        return clock.to_seconds(self.times_ns)

    @property
    def uncertainty(self) -> Gaussian[SO3]:
        """A `Gaussian` about the rotations. In the space frame, x and y are tilt, and z heading."""
        return Gaussian(self.rotations, self._covariance(), frame="space", invalid="nan")

    @property
    def trajectory(self) -> Trajectory:
        """One sensor's rotations, with their times and their uncertainty."""
        if self.rotations.ndim != 1 or self.times_ns.ndim != 1:
            raise ValueError(
                "a trajectory is a series from one sensor, but the rotations have the shape "
                f"{self.rotations.shape}"
            )
        return Trajectory._of(self.rotations, self.times_ns, self._covariance())

    def __repr__(self) -> str:
        return f"<Orientation of shape {self.rotations.shape}>"


def orientation(
    seconds: Any, gyro: Array = None, accel: Array = None, mag: Array = None, causal: bool = False
) -> Orientation:
    """Estimate orientation from readings (N, ..., 3) at `seconds` (N,), or from `ch.read_imu`'s.

    `gyro` is in rad/s, `accel` in m/s² with gravity, and `mag` in any unit, along the same axes.
    Further axes are sensors on one clock. A lost reading is NaN. With `causal`, no estimate uses a
    later sample. Without `mag`, the heading is relative to the first. The results are on NumPy.

    >>> t = np.arange(500) / 100
    >>> lying_on_its_side = ch.imu.orientation(t, np.zeros((500, 3)), [[0, 9.81, 0]] * 500)
    >>> lying_on_its_side.rotations[-1].apply([0, 1, 0]).round(6) + 0
    array([0., 0., 1.])
    """
    times, gyro, accel, mag = checks.as_arrays(seconds, gyro, accel, mag)
    if not times.ndim or not gyro.size:
        raise ValueError("orientation needs a series of samples; a Tracker takes one at a time")
    checks.require_increasing(times)
    readings = _as_readings(times, gyro, accel, mag)
    if _are_whole(readings):
        result = _estimated(readings, mag is not None, causal)
    else:
        parts = []
        for i in range(readings.gyro.shape[1]):
            sensor = Readings(times, *(x[:, i : i + 1] for x in readings[1:]))
            if not (kept := _whole_rows(sensor)).any():
                raise ValueError("no sample has both a gyro's and an accelerometer's reading")
            parts.append(_spread_out(_estimated(sensor.rows(kept), mag is not None, causal), kept))
        wxyz, biases, covariances = zip(*parts, strict=True)
        result = Result(np.hstack(wxyz), np.hstack(biases), partial(_joined, covariances))
    return _shaped(times, result, gyro.shape[:-1])


class Tracker:
    """The causal estimate of one sensor, fed a sample or a block at a time, in constant memory.

    The results are those of `orientation(..., causal=True)`, however the samples are split.

    >>> tracker = ch.imu.Tracker()
    >>> for i in range(3):
    ...     now = tracker.update(i / 100, [0, 0, 1], [0, 0, 9.81])
    >>> now.rotations.log().round(6) + 0
    array([0.  , 0.  , 0.02])
    """

    def __init__(self) -> None:
        self._filter = passes.prior(1)
        self._origin_ns: int | None = None
        self._latest_ns = np.zeros(0, np.int64)
        self._has_mag = False
        # The samples of the open block, after `_known` ones of the block before.
        self._open: list[Readings] = []
        self._known = 0
        self._unchecked: list[Readings] = []

    def update(
        self, seconds: Any, gyro: Array = None, accel: Array = None, mag: Array = None
    ) -> Orientation:
        """Take one sample (3,) or several (N, 3), as `orientation` does, and return theirs.

        After an error, the tracker is as it was before the call.
        """
        times, gyro, accel, mag = checks.as_arrays(seconds, gyro, accel, mag)
        if gyro.ndim != times.ndim + 1:
            raise ValueError(f"a Tracker follows one sensor, but gyro has the shape {gyro.shape}")
        new = _as_readings(times.reshape(-1), gyro, accel, mag)
        recent = np.concatenate([self._latest_ns, new.times_ns])
        checks.require_increasing(recent)
        if (kept := _whole_rows(new)).any():
            result = self._advanced(new.rows(kept), mag is not None)
        else:
            result = Result(
                np.zeros((0, 1, 4)), np.zeros((0, 1, 3)), partial(np.zeros, (0, 1, 3, 3))
            )
        self._latest_ns = recent[-1:]
        return _shaped(times, _spread_out(result, kept), times.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "filter": self._filter._asdict(),
            "origin_ns": self._origin_ns,
            "latest_ns": self._latest_ns,
            "has_mag": self._has_mag,
            "open": [[*x] for x in self._open],
            "known": self._known,
            "unchecked": [[*x] for x in self._unchecked],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        fresh = passes.prior(1)
        self._filter = fresh._replace(**state["filter"])
        if [x.shape for x in self._filter] != [x.shape for x in fresh]:
            raise ValueError("the tracker's filter has other states than this one")
        self._origin_ns, self._latest_ns = state["origin_ns"], state["latest_ns"]
        self._has_mag, self._known = bool(state["has_mag"]), int(state["known"])
        self._open = [_as_readings(*x) for x in state["open"]]
        self._unchecked = [_as_readings(*x) for x in state["unchecked"]]

    def _advanced(self, new: Readings, has_mag: bool) -> Result:
        origin = int(new.times_ns[0]) if self._origin_ns is None else self._origin_ns
        new = new._replace(times_ns=new.times_ns - origin)
        unchecked = [*self._unchecked, new]
        is_due = new.times_ns[-1] - unchecked[0].times_ns[0] >= WINDOW_NS
        if is_due or self._origin_ns is None:
            checks.require_si_units(_chained(unchecked))
        self._origin_ns, self._unchecked = origin, [] if is_due else unchecked
        self._has_mag |= has_mag

        readings = _chained([*self._open, new])
        blocks = Blocks(readings, self._known)
        result, self._filter = passes.causal(blocks, self._filter, self._has_mag)
        start = self._known + blocks.firsts[-1]
        self._known = min(int(start), 2)
        self._open = [readings.rows(np.arange(start - self._known, len(readings.times_ns)))]
        wxyz, biases, covariances = _with_unseen_errors(result, blocks.readings.gyro, self._has_mag)
        rows = slice(-len(new.times_ns), None)
        return Result(wxyz[rows], biases[rows], lambda: covariances()[rows])


def _as_readings(times_ns: Array, gyro: Array, accel: Array, mag: Array) -> Readings:
    shape = (len(times_ns), gyro.size // max(1, 3 * len(times_ns)) or 1, 3)
    mag = np.full(shape, np.nan) if mag is None else mag
    return Readings(times_ns, gyro.reshape(shape), accel.reshape(shape), mag.reshape(shape))


def _chained(parts: list[Readings]) -> Readings:
    return Readings(*map(np.concatenate, zip(*parts, strict=True)))


def _are_whole(readings: Readings) -> bool:
    if np.isnan(readings.gyro.min() + readings.accel.min()):
        return False
    return bool(_whole_rows(readings.rows(np.flatnonzero(~readings.accel[..., 0].all(1)))).all())


def _whole_rows(sensor: Readings) -> Array:
    """Loggers also fill a lost sample with zeros, which no real pair of sensors reads."""
    return (np.abs(sensor.gyro) + np.abs(sensor.accel)).sum(axis=2).min(axis=1) > 0


def _estimated(readings: Readings, has_mag: bool, causal: bool) -> Result:
    readings = readings._replace(times_ns=readings.times_ns - readings.times_ns[0])
    checks.require_si_units(readings)
    blocks = Blocks(readings)
    if causal:
        result = passes.causal(blocks, passes.prior(readings.gyro.shape[1]), has_mag)[0]
    else:
        result = passes.whole(blocks, has_mag)
    return _with_unseen_errors(result, readings.gyro, has_mag)


def _with_unseen_errors(result: Result, gyro: Array, has_mag: bool) -> Result:
    late = gyro * _LATENCY

    def covariances() -> Array:
        turn = SO3._wrap(result.wxyz).apply(late)
        total = result.covariances()
        total += turn[..., :, None] * turn[..., None, :]
        total += np.diag(_ALIGNMENT**2 + np.array([0, 0, has_mag * _LOCAL_FIELD**2]))
        return total

    return result._replace(covariances=covariances)


def _spread_out(result: Result, kept: Array) -> Result:
    """Put NaN in the places of the lost samples."""

    def padded(values: Array) -> Array:
        everything = np.full((len(kept), *values.shape[1:]), np.nan)
        everything[kept] = values
        return everything

    wxyz, biases, covariances = result
    return Result(padded(wxyz), padded(biases), lambda: padded(covariances()))


def _joined(covariances: tuple[Callable[[], Array], ...]) -> Array:
    return np.hstack([each() for each in covariances])


def _shaped(times_ns: Array, result: Result, shape: tuple[int, ...]) -> Orientation:
    rotations = SO3._wrap(result.wxyz.reshape(*shape, 4))
    biases = result.gyro_bias.reshape(*shape, 3)
    return Orientation(times_ns.copy(), rotations, biases, result.covariances)
