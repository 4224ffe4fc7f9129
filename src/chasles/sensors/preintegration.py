"""Preintegrating an IMU between keyframes, on every back end."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from ..engine.arrays import Array, backend_of, is_readable, take_rows, unify
from ..engine.errors import one_of
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence, total
from ..engine.times import as_times
from ..formulas import preintegration as formulas
from ..formulas.attitude_model import GRAVITY
from ..formulas.operands import element, scalar, vector
from ..formulas.preintegration import Increment
from ..formulas.so3 import Rotation3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import clock

_VECTOR, _DT = vector("the reading", 3), scalar("the step")
_INCREMENT = element("the rotation", Rotation3), _VECTOR, _VECTOR
_unbiased = Kernel("preintegrate", formulas.unbiased, _DT, _VECTOR, vector("the bias", 3))
_integrate = Recurrence(
    "preintegrate", formulas.step, Increment._make(_INCREMENT), _DT, _VECTOR, _VECTOR
)
_matrices = Kernel(
    "preintegrate",
    formulas.matrices,
    vector("the sums", formulas.SUMS_SIZE),
    _INCREMENT[0],
    scalar("gyro_noise"),
    scalar("accel_noise"),
)


def _effects_kernel(method: str) -> Kernel:
    def effects(*x: Any) -> Any:
        return formulas.effects(
            Increment(*x[:3]), x[3], x[4], x[5], x[6], Increment(*x[7:]), method
        )

    return Kernel("preintegrate", effects, *_INCREMENT, _DT, _DT, _VECTOR, _VECTOR, *_INCREMENT)


_effects = {method: _effects_kernel(method) for method in ("hold", "midpoint")}


class Increments(NamedTuple):
    """What the sensor measured from one time to another, along its axes at the first.

    `velocity` and `position` (..., 3) leave out gravity and the velocity at the start. Errors are
    ordered rotation, velocity, position: the first as in `rotation.plus(e, frame="body")`, and the
    others added. `bias_jacobian` (..., 9, 6) holds their slopes in the gyro's bias and then the
    accelerometer's. `covariance` (..., 9, 9) is None if no noise was given.
    """

    rotation: SO3
    velocity: Array
    position: Array
    duration: Array
    covariance: Array
    bias_jacobian: Array

    def corrected(self, gyro_bias_change: Array, accel_bias_change: Array) -> Increments:
        """Apply a change (..., 3) of each bias to first order, without integrating again."""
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
        """Carry the sensor's pose, and its velocity (..., 3) in the world, to the later time."""
        _, (dt, origin, v, g) = unify([self.duration, pose.translation, velocity, gravity])
        dt, turn = dt[..., None], pose.rotation
        position = origin + (v + g * dt / 2) * dt + turn.apply(self.position)
        return SE3.from_parts(turn @ self.rotation, position), v + g * dt + turn.apply(
            self.velocity
        )


def preintegrate(
    seconds: Any,
    gyro: Array = None,
    accel: Array = None,
    *,
    keyframes: Array = None,
    gyro_bias: Array = (0.0, 0.0, 0.0),
    accel_bias: Array = (0.0, 0.0, 0.0),
    gyro_noise: Array = None,
    accel_noise: Array = None,
    method: Literal["midpoint", "hold"] = "midpoint",
    max_gap: float | None = None,
) -> Increments:
    """Integrate readings (N, ..., 3) at `seconds` (N,) or (N, ...), or what `ch.read_imu` returns.

    The increments (...) go from the first sample to the last. With `keyframes`, K times in seconds
    that may fall between samples, there are (K - 1, ...) from each to the next.

    The noise densities are in rad/s/√Hz and m/s²/√Hz. They and the biases broadcast against the
    result. `midpoint` is of second order. `hold` keeps each reading until the next, as GTSAM does.
    A gap in the samples is an error, unless it lasts at most `max_gap` seconds.

    >>> t, still, push = np.linspace(0, 2, 201), np.zeros((201, 3)), [[1.0, 0, 0]] * 201
    >>> ch.imu.preintegrate(t, still, push, keyframes=[0, 1, 2]).position.round(9)
    array([[0.5, 0. , 0. ],
           [0.5, 0. , 0. ]])
    """
    one_of("method", method, ("midpoint", "hold"))
    if (gyro_noise is None) != (accel_noise is None):
        raise TypeError("give both gyro_noise and accel_noise, or neither")
    if hasattr(seconds, "accel") and gyro is None and accel is None:
        times_ns, gyro, accel = clock.as_nanoseconds(seconds.times_ns), seconds.gyro, seconds.accel
        seconds = (times_ns - times_ns[:1]) / clock.NS_PER_SECOND
    elif gyro is None or accel is None:
        raise TypeError("give seconds, gyro and accel, or what ch.read_imu returns")
    else:
        seconds = as_times(seconds)
        times_ns = clock.from_seconds(seconds) if is_readable(seconds) else None
    _, (gyro, accel) = unify([gyro, accel])
    _require_shapes(tuple(seconds.shape), tuple(gyro.shape), tuple(accel.shape))

    readings = [x[:-1] if method == "hold" else (x[:-1] + x[1:]) / 2 for x in (gyro, accel)]
    if keyframes is None:
        steps = seconds[1:] - seconds[:-1]
        if times_ns is not None:
            _require_unbroken(times_ns, max_gap)
    elif times_ns is None or times_ns.ndim != 1:
        raise ValueError("keyframes need one series of times (N,) that can be read, not traced")
    else:
        rows, steps = _between(times_ns, keyframes, max_gap)
        readings = [take_rows(x, rows) for x in readings]
    noise = [0.0, 0.0] if gyro_noise is None else [gyro_noise, accel_noise]
    result = _integrated(steps, readings, [gyro_bias, accel_bias], noise, method)
    return result._replace(covariance=None) if gyro_noise is None else result


def _integrated(
    steps: Array, readings: list[Array], biases: list[Array], noise: list[Array], method: str
) -> Increments:
    _, (*readings, gyro_bias, accel_bias, gyro_noise, accel_noise) = unify(
        [*readings, *biases, *noise]
    )
    # The times follow the readings' float type, and only once they are differences.
    _, (steps,) = unify([steps], like=readings[0])
    own = [x.ndim - 1 for x in (gyro_bias, accel_bias)] + [gyro_noise.ndim, accel_noise.ndim]
    extra = [None] * max(0, max(own) - (readings[0].ndim - 2))
    steps = steps[(..., *[None] * (readings[0].ndim - 1 - steps.ndim))]
    steps, *readings = (x[(slice(None), *extra)] for x in (steps, *readings))
    rates, forces = (
        _unbiased(steps, readings[0], gyro_bias),
        _unbiased(steps, readings[1], accel_bias),
    )
    _, start = unify([[1.0, 0, 0, 0], [0.0] * 3, [0.0] * 3], like=rates)
    states = _integrate(Increment(*start), steps, rates, forces, options=(method,))
    elapsed, xp = steps.cumsum(0), backend_of(rates).xp
    # A view would keep every step's state alive.
    end = [x[-1] * 1 for x in states]
    sums = total(_effects[method], [*states, steps, elapsed[-1] - elapsed, rates, forces], *end)
    jacobian, covariance = _matrices(sums, end[0], gyro_noise, accel_noise)
    duration = elapsed[-1] + xp.zeros_like(end[1][..., 0])
    return Increments(SO3._wrap(end[0]), end[1], end[2], duration, covariance, jacobian)


def _require_shapes(times: tuple[int, ...], gyro: tuple[int, ...], accel: tuple[int, ...]) -> None:
    if gyro != accel or gyro[-1:] != (3,) or times not in (gyro[:1], gyro[:-1]) or len(gyro) < 2:
        raise ValueError(
            "times (N,) or (N, ...) need readings of one shape (N, ..., 3), but the times are "
            f"{times} and the readings {gyro} and {accel}"
        )
    if times[0] < 2:
        raise ValueError("preintegrate needs at least two samples")


def _require_unbroken(times_ns: Array, max_gap: float | None, used: slice = slice(None)) -> None:
    steps = np.diff(times_ns, axis=0)
    for index in np.argwhere(steps < 0)[:1] if steps.min() < 0 else []:
        raise ValueError(f"the times go back after index {index[0]}")
    longest = int(steps[used].max(initial=0))
    if max_gap is not None:
        is_gap = not longest <= round(min(max_gap * clock.NS_PER_SECOND, clock.LATEST_NS))
    else:
        is_gap = longest > clock.longest_step(0) and longest > clock.longest_step(np.median(steps))
    if is_gap:
        raise ValueError(
            "the samples have a gap, and the motion in it is unknown: to bridge it, pass "
            f"max_gap={clock.as_text(longest)} or more"
        )


def _between(times_ns: Array, keyframes: Array, max_gap: float | None) -> tuple[Array, Array]:
    """Return each step's first sample and its seconds, (steps, K - 1). Padding takes no time."""
    keys = clock.from_seconds(keyframes, "keyframes")
    if keys.ndim != 1 or len(keys) < 2 or (np.diff(keys) <= 0).any():
        raise ValueError("keyframes must be two or more increasing times")
    # A float holds a date's time only to a fraction of a microsecond.
    if keys[0] < times_ns[0] - 1000 or keys[-1] > times_ns[-1] + 1000:
        ends = map(clock.as_text, (*keys[[0, -1]], *times_ns[[0, -1]]))
        raise ValueError("the keyframes span {} to {} s, but the samples {} to {} s".format(*ends))
    keys = keys.clip(times_ns[0], times_ns[-1])
    firsts = np.searchsorted(times_ns, keys[:-1], side="right") - 1
    ends = np.searchsorted(times_ns, keys[1:])
    _require_unbroken(times_ns, max_gap, slice(firsts[0], ends[-1]))
    rows = firsts + np.arange(max(1, (ends - firsts).max()) + 1)[:, None]
    bounds = times_ns.take(rows, mode="clip").clip(keys[:-1], keys[1:])
    return np.minimum(rows[:-1], len(times_ns) - 2), np.diff(bounds, axis=0) / clock.NS_PER_SECOND
