"""An IMU's increments between two times, with their covariance and their slopes in the biases.

Forster, Carlone, Dellaert and Scaramuzza, "On-manifold preintegration for real-time visual-inertial
odometry", IEEE Trans. Robotics 33(1), 2017. Their recursions are solved here for each sample's own
effect on the end, so that the matrices are plain sums, and only the motion is carried along.
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import require, select
from . import kalman
from .linear import Mat, Vec
from .so3 import Rotation3


class Increment(NamedTuple):
    """The change of attitude, velocity and position over a span, along the axes at its start."""

    rotation: Rotation3 = Rotation3.identity()
    velocity: Vec = Vec.zero(3)
    position: Vec = Vec.zero(3)
    duration: Scalar = 0.0


class Step(NamedTuple):
    """What lies between two samples, along the axes at the first."""

    rotation: Rotation3 = Rotation3.identity()
    velocity: Vec = Vec.zero(3)
    turn: Vec = Vec.zero(3)
    duration: Scalar = 0.0


def _acting(turn: Vec, method: str) -> Rotation3:
    """Return the attitude in which a step's force acts."""
    return Rotation3.identity() if method == "hold" else Rotation3.exp(turn / 2)


def step_of(
    dt: Scalar, gyro: Vec, accel: Vec, gyro_bias: Vec, accel_bias: Vec, method: str
) -> Step:
    # An empty step needs no reading.
    rate, force = select(dt > 0, (gyro - gyro_bias, accel - accel_bias), (Vec.zero(3),) * 2)
    require(
        rate.is_finite() & force.is_finite(),
        "a reading or a bias is not finite: leave out lost samples",
    )
    require(dt >= 0, "the times go back")
    turn = rate * dt
    return Step(Rotation3.exp(turn), _acting(turn, method).apply(force) * dt, turn, dt)


def extended(last: Increment, new: Step) -> Increment:
    gain = last.rotation.apply(new.velocity)
    return Increment(
        last.rotation @ new.rotation,
        last.velocity + gain,
        last.position + (last.velocity + gain / 2) * new.duration,
        last.duration + new.duration,
    )


def sensitivities(after: Increment, new: Step, end: Increment, method: str) -> Vec:
    """Return one step's terms of the bias Jacobian and the covariance, which `finished` takes."""
    dt, turn, time_left = new.duration, new.turn, end.duration - after.duration
    before = Rotation3(after.rotation.q @ new.rotation.q.conjugate())
    axes = Rotation3(before.q @ _acting(turn, method).q).matrix()
    # The slopes in an error of the turn, with the rotation's about the axes at the start.
    tilt = before.matrix() @ Rotation3.left_jacobian(turn)
    own = Mat.zero(3, 3)
    if method != "hold":
        own = Rotation3.hat(before.matrix() @ new.velocity / 2) @ before.matrix()
        own = own @ Rotation3.left_jacobian(turn / 2)
    later_velocity = end.velocity - after.velocity
    later_position = end.position - after.position - after.velocity * time_left
    lever = time_left + dt / 2
    slopes = Mat(
        *tilt * -1.0,
        *Rotation3.hat(later_velocity) @ tilt + own,
        *Rotation3.hat(later_position) @ tilt + own * lever,
    )
    by_gyro = slopes * dt
    covariance = kalman.symmetric_from(9, lambda i, j: by_gyro[i].dot(slopes[j]))
    by_accel = Mat(*axes * -dt, *axes * (-dt * lever))
    moments = dt, dt * lever, dt * lever * lever
    return Vec(*by_gyro.flat(), *by_accel.flat(), *moments, *kalman.upper_triangle(covariance))


SUMS_SIZE = 93


def finished(
    sums: Vec, end: Increment, gyro_noise: Scalar, accel_noise: Scalar
) -> tuple[Rotation3, Vec, Vec, Scalar, Mat, Mat]:
    """Return the increment's parts, the covariance (9, 9) and the bias Jacobian (9, 6)."""
    require((gyro_noise >= 0) & (accel_noise >= 0), "a noise density is negative")
    rows = [sums[i : i + 3] for i in range(0, 45, 3)]
    jacobian = Mat.blocks([Mat(*rows[:9]), Mat(*Mat.zero(3, 3), *rows[9:])])
    zero, (a, b, c) = Mat.zero(3, 3), (Mat.identity(3) * moment for moment in sums[45:48])
    by_accel = Mat.blocks([zero, zero, zero], [zero, a, b], [zero, b, c])
    by_gyro = kalman.from_upper_triangle(sums[48:].entries)
    covariance = by_gyro * (gyro_noise * gyro_noise) + by_accel * (accel_noise * accel_noise)
    to_body = [dict(enumerate(row)) for row in end.rotation.inverse().matrix()] + [
        {i: 1.0} for i in range(3, 9)
    ]
    jacobian = Mat(*([kalman.dot(row, column) for column in jacobian.T] for row in to_body))
    return *end, kalman.propagate(to_body, covariance, {}), jacobian
