"""Orientation from a gyro, an accelerometer and perhaps a magnetometer."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.arrays import Array, unify
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from ..trajectories import clock
from ..trajectories.trajectory import Trajectory
from . import checks, clipping, filtering, smoothing
from .blocks import Blocks, Readings
from .filtering import Result
from .timestamps import LATENCY

# What no filter can observe, besides the latency: the sensors' alignment and the declination.
_ALIGNMENT, _LOCAL_FIELD = math.radians(0.2), math.radians(0.7)
_UNKNOWN_NORTH = np.diag([0, 0, math.pi**2 / 3])  # the variance of a uniform angle


class Orientation:
    """What `ch.imu.orientation` estimates for each sample. A lost sample's values are NaN.

    - `rotations`: an `SO3` (N, ...), from the sensor to east-north-up.
    - `gyro_bias`: (N, ..., 3) in rad/s, along the sensor's axes.
    - `times_ns`: (N,) int64 nanoseconds.
    - `has_north`: whether there was a magnetometer. Otherwise the heading counts from the first.

    >>> t = np.arange(500) / 100
    >>> result = ch.imu.orientation(t, [[0.01, 0, 0]] * 500, [[0, 0, 9.81]] * 500)
    >>> result.gyro_bias[-1].round(3) + 0
    array([0.01, 0.  , 0.  ])
    """

    def __init__(
        self,
        times_ns: Array,
        rotations: SO3,
        gyro_bias: Array,
        covariances: Callable[[], Array],
        has_north: bool = True,
    ) -> None:
        self.times_ns, self.rotations, self.gyro_bias = times_ns, rotations, gyro_bias
        self.has_north = bool(has_north)
        # This takes longer than the estimate itself, so it waits until it is asked for.
        self._covariances: Any = covariances

    def _covariance(self) -> Array:
        if callable(found := self._covariances):
            matrices = found().reshape(*self.rotations.shape, 3, 3)
            self._covariances = found = unify([matrices], like=self.gyro_bias)[1][0]
        return found

    def __getstate__(self) -> dict[str, Any]:
        known = {name: getattr(self, name) for name in ("times_ns", "rotations", "gyro_bias")}
        return known | {"covariances": self._covariance(), "has_north": self.has_north}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Orientation.__init__(self, **state)
        shape = SO3._data_of(self.rotations).shape[:-1]
        found = self.times_ns.shape, self.gyro_bias.shape, self._covariances.shape
        if found != (shape[:1], (*shape, 3), (*shape, 3, 3)):
            raise ValueError(f"the shapes {found} do not fit rotations of the shape {shape}")

    @property
    def seconds(self) -> Array:
        """The samples' times (N,) in seconds."""
        return clock.to_seconds(self.times_ns)

    @property
    def uncertainty(self) -> Gaussian[SO3]:
        """A `Gaussian` (N, ...). In its space frame, x and y are the tilt, and z the heading."""
        return Gaussian(self.rotations, self._covariance(), frame="space", invalid="nan")

    @property
    def trajectory(self) -> Trajectory:
        """One sensor's rotations (N,), with their times and their uncertainty.

        A trajectory may be combined with others, so without a magnetometer its uncertainty also
        holds that north is unknown.
        """
        if self.rotations.ndim != 1 or self.times_ns.ndim != 1:
            raise ValueError(
                "a trajectory is a series from one sensor, but the rotations have the shape "
                f"{self.rotations.shape}"
            )
        covariances = self._covariance()
        if not self.has_north:
            covariances = covariances + unify([_UNKNOWN_NORTH], like=covariances)[1][0]
        return Trajectory._of(self.rotations, self.times_ns, covariances)

    def __repr__(self) -> str:
        return f"<Orientation of shape {self.rotations.shape}>"


def orientation(
    seconds: Any, gyro: Array = None, accel: Array = None, mag: Array = None, causal: bool = False
) -> Orientation:
    """Estimate an IMU's orientation and gyro bias, by an error-state Kalman filter and smoother.

    - `seconds`: the times of sampling (N,), or what `ch.read_imu` returns, in place of all four.
    - `gyro`: (N, ..., 3) in rad/s. Further axes are sensors on one clock. A lost reading is NaN.
    - `accel`: (N, ..., 3) in m/s², which is +9.81 upwards at rest.
    - `mag`: (N, ..., 3) in any unit, along the same axes. Without it, the heading starts at zero.
    - `causal`: whether each estimate uses only the samples up to its own.

    The work is done in float64 on the CPU. The `Orientation` is in the library, device and float
    type of `gyro` and `accel`, and has no gradients.

    >>> t = np.arange(500) / 100
    >>> lying_on_its_side = ch.imu.orientation(t, np.zeros((500, 3)), [[0, 9.81, 0]] * 500)
    >>> lying_on_its_side.rotations[-1].apply([0, 1, 0]).round(6) + 0
    array([0., 0., 1.])
    """
    times, gyro, accel, mag, like = checks.as_arrays(seconds, gyro, accel, mag)
    if not times.ndim or not gyro.size:
        raise ValueError("orientation needs a series of samples; a Tracker takes one at a time")
    checks.require_increasing(times)
    readings = Readings.of(times, gyro, accel, mag)
    if _are_complete(readings):
        result = _estimated(readings, mag is not None, causal)
    else:
        parts = []
        for i in range(readings.gyro.shape[1]):
            sensor = Readings(times, *(x[:, i : i + 1] for x in readings[1:]))
            if not (kept := sensor.are_complete()).any():
                raise ValueError("no sample has both a gyro's and an accelerometer's reading")
            parts.append(
                with_lost_samples(_estimated(sensor.rows(kept), mag is not None, causal), kept)
            )
        wxyz, biases, covariances = zip(*parts, strict=True)
        result = Result(np.hstack(wxyz), np.hstack(biases), partial(_joined, covariances))
    return as_orientation(times, result, gyro.shape[:-1], like, mag is not None)


def _are_complete(readings: Readings) -> bool:
    if np.isnan(readings.gyro.min() + readings.accel.min()):
        return False
    # Only a row with a zero can be all zeros.
    rows = np.flatnonzero(readings.accel[..., 0] == 0) // readings.accel.shape[1]
    return bool(readings.rows(rows).are_complete().all())


def _estimated(readings: Readings, has_mag: bool, causal: bool) -> Result:
    readings = readings._replace(times_ns=readings.times_ns - readings.times_ns[0])
    readings = clipping.with_variances(readings)[0]
    checks.require_plausible(readings)
    blocks = Blocks(readings)
    if causal:
        result = filtering.causal(blocks, filtering.priors(readings.gyro.shape[1]), has_mag)[0]
    else:
        result = smoothing.smoothed(blocks, has_mag)
    checks.require_live_magnetometer(readings.mag, result.wxyz)
    return with_unobservable_errors(result, readings.gyro, has_mag)


def with_unobservable_errors(result: Result, gyro: Array, has_mag: bool) -> Result:
    late = gyro * LATENCY

    def covariances() -> Array:
        turn = SO3._wrap(result.wxyz).apply(late)
        total = result.covariances()
        total += turn[..., :, None] * turn[..., None, :]
        total += np.diag(_ALIGNMENT**2 + np.array([0, 0, has_mag * _LOCAL_FIELD**2]))
        return total

    return Result(result.wxyz, result.gyro_bias, covariances)


def with_lost_samples(result: Result, kept: Array) -> Result:
    """Put NaN in the places of the lost samples."""
    if len(result.wxyz) == len(kept):
        return result

    def padded(values: Array) -> Array:
        everything = np.full((len(kept), *values.shape[1:]), np.nan)
        everything[kept] = values
        return everything

    wxyz, biases, covariances = result
    return Result(padded(wxyz), padded(biases), lambda: padded(covariances()))


def _joined(covariances: tuple[Callable[[], Array], ...]) -> Array:
    return np.hstack([each() for each in covariances])


def as_orientation(
    times_ns: Array, result: Result, shape: tuple[int, ...], like: Array, has_north: bool
) -> Orientation:
    wxyz, biases = result.wxyz.reshape(*shape, 4), result.gyro_bias.reshape(*shape, 3)
    if like is not None:
        _, (wxyz, biases) = unify([wxyz, biases], like=like)
    return Orientation(times_ns.copy(), SO3._wrap(wxyz), biases, result.covariances, has_north)
