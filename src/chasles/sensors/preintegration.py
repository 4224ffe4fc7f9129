"""Preintegrating an IMU between keyframes, on every back end."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ..engine.arrays import Array, known_values, take_rows, unify
from ..engine.errors import one_of
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence, total
from ..engine.times import as_times
from ..formulas import preintegration as formulas
from ..formulas.attitude_model import GRAVITY
from ..formulas.operands import scalar, vector
from ..formulas.records import flat, record
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import clock
from . import windows
from .blocks import Carried
from .units import require_si_units

_INCREMENT, _STEP = (
    record("the increment", formulas.Increment()),
    record("the step", formulas.Step()),
)
_START = np.array([*flat(formulas.Increment())])
_step = Kernel(
    "preintegrate",
    lambda *x: flat(formulas.step_of(*x)),
    scalar("the step"),
    *(vector(name, 3) for name in ("the reading", "the reading", "the bias", "the bias")),
)
_integrate = Recurrence(
    "preintegrate",
    lambda last, new: [flat(formulas.extended(last.value, new))],
    Carried(_INCREMENT),
    _STEP,
)
_sensitivities = {
    method: Kernel(
        "preintegrate",
        partial(formulas.sensitivities, method=method),
        _INCREMENT,
        _STEP,
        _INCREMENT,
    )
    for method in ("midpoint", "hold")
}
_finish = Kernel(
    "preintegrate",
    formulas.finished,
    vector("the sums", formulas.SUMS_SIZE),
    _INCREMENT,
    scalar("gyro_noise"),
    scalar("accel_noise"),
)


class Increments(NamedTuple):
    """What an IMU measured from one time to another, along its axes at the first.

    - `rotation`: an `SO3` (...), from the later axes to the earlier.
    - `velocity`, `position`: (..., 3) in m/s and m, without gravity and the velocity at the start.
    - `duration`: (...) in seconds.
    - `covariance`: (..., 9, 9), or None if no noise was given.
    - `bias_jacobian`: (..., 9, 6), the slopes in the gyro's bias and then the accelerometer's.

    Errors are ordered rotation, velocity, position. The first is as in
    `rotation.plus(e, frame="body")`, and the others are added.

    >>> t = np.arange(101) / 100
    >>> ch.imu.preintegrate(t, [[0, 0, 0]] * 101, [[0, 0, 9.8]] * 101).velocity.round(9)
    array([0. , 0. , 9.8])
    """

    rotation: SO3
    velocity: Array
    position: Array
    duration: Array
    covariance: Array
    bias_jacobian: Array

    def corrected(self, gyro_bias_change: Array, accel_bias_change: Array) -> Increments:
        """Apply changes (..., 3) of the biases, in rad/s and m/s², to first order.

        That is much faster than to integrate again.

        >>> steps = ch.imu.preintegrate([0, 0.1], [[0, 0, 0.5]] * 2, [[0, 0, 9.8]] * 2)
        >>> steps.corrected([0, 0, 0.2], [0, 0, 0]).rotation.log().round(9) + 0
        array([0.  , 0.  , 0.03])
        """
        _, (slopes, gyro, accel) = unify([self.bias_jacobian, gyro_bias_change, accel_bias_change])
        e = (slopes[..., :3] @ gyro[..., None] + slopes[..., 3:] @ accel[..., None])[..., 0]
        return self._replace(
            rotation=self.rotation.plus(e[..., :3], frame="body"),
            velocity=self.velocity + e[..., 3:6],
            position=self.position + e[..., 6:],
        )

    def predict(
        self, pose: SE3, velocity: Array, gravity: Array = (0, 0, -GRAVITY)
    ) -> tuple[SE3, Array]:
        """Return the sensor's pose (...) and velocity (..., 3) at the later time.

        `pose` goes from the sensor to the world at the earlier time. `velocity` in m/s and
        `gravity` in m/s² are (..., 3), along the world's axes.

        >>> steps = ch.imu.preintegrate([0, 0.1], [[0, 0, 0]] * 2, [[0, 0, 9.80665]] * 2)
        >>> pose, velocity = steps.predict(SE3.identity(), [2, 0, 0])
        >>> pose.translation.round(9) + 0
        array([0.2, 0. , 0. ])
        """
        _, (dt, origin, v, g) = unify([self.duration, pose.translation, velocity, gravity])
        dt, turn = dt[..., None], pose.rotation
        position = origin + (v + g * dt / 2) * dt + turn.apply(self.position)
        velocity = v + g * dt + turn.apply(self.velocity)
        return SE3.from_parts(turn @ self.rotation, position), velocity


def preintegrate(
    seconds: Any,
    gyro: Array = None,
    accel: Array = None,
    *,
    keyframes: Array = None,
    gyro_bias: Array = None,
    accel_bias: Array = None,
    gyro_noise: Array = None,
    accel_noise: Array = None,
    method: Literal["midpoint", "hold"] = "midpoint",
    max_gap: float | None = None,
    check_units: bool = True,
) -> Increments:
    """Preintegrate an IMU's readings on the manifold, as Forster et al. (2017) do.

    - `seconds`: (N,) or (N, ...), or what `ch.read_imu` returns, in place of the first three.
    - `gyro`, `accel`: (N, ..., 3) in rad/s, and in m/s² with gravity.
    - `keyframes`: K times in seconds, which may fall between samples. The `Increments` (K - 1, ...)
      then go from each to the next. Otherwise they (...) go from the first sample to the last.
    - `gyro_bias`, `accel_bias`: (..., 3), which are subtracted from the readings.
    - `gyro_noise`, `accel_noise`: densities (...) in rad/s/√Hz and m/s²/√Hz, for the covariance.
    - `method`: `midpoint` is of second order. `hold` keeps each reading, as GTSAM does.
    - `max_gap`: the seconds up to which a gap in the samples is bridged. By default it is an error.
    - `check_units`: whether to refuse what looks like g, degrees per second or milliseconds.

    >>> t, still, push = np.linspace(0, 2, 201), np.zeros((201, 3)), [[1.0, 0, 9.8]] * 201
    >>> ch.imu.preintegrate(t, still, push, keyframes=[0, 1, 2]).position.round(9)
    array([[0.5, 0. , 4.9],
           [0.5, 0. , 4.9]])
    """
    one_of("method", method, ("midpoint", "hold"))
    if (gyro_noise is None) != (accel_noise is None):
        raise TypeError("give both gyro_noise and accel_noise, or neither")
    origin_ns = 0
    if gyro is None and accel is None and hasattr(seconds, "accel"):
        times_ns, gyro, accel = clock.as_nanoseconds(seconds.times_ns), seconds.gyro, seconds.accel
        # A float cannot hold the nanoseconds of a date.
        origin_ns = int(times_ns.flat[0]) if times_ns.size else 0
        seconds = (times_ns - origin_ns) / clock.NS_PER_SECOND
    elif gyro is None or accel is None:
        raise TypeError("give seconds, gyro and accel, or what ch.read_imu returns")
    seconds = as_times(seconds)
    _, (gyro, accel) = unify([gyro, accel])
    _require_shapes(tuple(seconds.shape), tuple(gyro.shape), tuple(accel.shape))
    known = known_values(seconds)
    if check_units:
        require_si_units(known, gyro, accel)

    readings = [x[:-1] if method == "hold" else (x[:-1] + x[1:]) / 2 for x in (gyro, accel)]
    if keyframes is None:
        steps = seconds[1:] - seconds[:-1]
        if known is not None:
            windows.require_unbroken(known, max_gap)
    elif known is None or known.ndim != 1:
        raise ValueError("keyframes need one series of times (N,) that can be read, not traced")
    else:
        rows, steps = windows.between(known, keyframes, origin_ns, max_gap)
        readings = [take_rows(x, rows) for x in readings]
    sums, end = _integrated(steps, *readings, gyro_bias, accel_bias, method=method)
    noise = (0.0, 0.0) if gyro_noise is None else (gyro_noise, accel_noise)
    wxyz, velocity, position, duration, covariance, jacobian = _finish(sums, end, *noise)
    covariance = None if gyro_noise is None else covariance
    return Increments(SO3._wrap(wxyz), velocity, position, duration, covariance, jacobian)


def _integrated(
    steps: Array, gyro: Array, accel: Array, *biases: Array, method: str
) -> tuple[Array, Array]:
    """Return the sums of the sensitivities, and the last increment."""
    # The times follow the readings' float type, and only once they are differences.
    _, (steps, start) = unify([steps, _START], like=gyro)
    zero = start[-3:]
    _, (gyro, accel, *both) = unify([gyro, accel, *[zero if x is None else x for x in biases]])
    steps = steps[(..., *[None] * (gyro.ndim - 1 - steps.ndim))]
    if (extra := max(both[0].ndim, both[1].ndim) + 1 - gyro.ndim) > 0:
        steps, gyro, accel = (x[(slice(None), *[None] * extra)] for x in (steps, gyro, accel))
    each = _step(steps, gyro, accel, *both, options=(method,))
    increments = _integrate(Carried(start), each).value
    return total(_sensitivities[method], [increments, each], increments[-1]), increments[-1]


def _require_shapes(times: tuple[int, ...], gyro: tuple[int, ...], accel: tuple[int, ...]) -> None:
    if gyro != accel or gyro[-1:] != (3,) or times not in (gyro[:1], gyro[:-1]) or len(gyro) < 2:
        raise ValueError(
            "times (N,) or (N, ...) need readings of one shape (N, ..., 3), but the times are "
            f"{times} and the readings {gyro} and {accel}"
        )
    if times[0] < 2:
        raise ValueError("preintegrate needs at least two samples")
