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
    rotation: Rotation3
    velocity: Vec
    position: Vec


def _acting(before: Rotation3, turn: Vec, method: str) -> Rotation3:
    """Return the attitude in which a step's force acts."""
    return before if method == "hold" else before @ Rotation3.exp(turn / 2)


def step(last: Increment, dt: Scalar, rate: Vec, force: Vec, method: str) -> Increment:
    require(dt >= 0, "the times go back")
    gain = _acting(last.rotation, rate * dt, method).apply(force) * dt
    return Increment(
        last.rotation @ Rotation3.exp(rate * dt),
        last.velocity + gain,
        last.position + (last.velocity + gain / 2) * dt,
    )


def effects(
    after: Increment,
    dt: Scalar,
    time_left: Scalar,
    rate: Vec,
    force: Vec,
    end: Increment,
    method: str,
) -> Vec:
    """Return one step's part of the sums that `matrices` takes."""
    turn = rate * dt
    before = Rotation3(after.rotation.q @ Rotation3.exp(turn).q.conjugate())
    axes = _acting(before, turn, method).matrix()
    # The slopes in an error of the turn, with the rotation's about the axes at the start.
    tilt = before.matrix() @ Rotation3.left_jacobian(turn)
    own = Mat.zero(3, 3)
    if method != "hold":
        own = Rotation3.hat(axes @ force * (dt / 2)) @ before.matrix()
        own = own @ Rotation3.left_jacobian(turn / 2)
    later_velocity = end.velocity - after.velocity
    later_position = end.position - after.position - after.velocity * time_left
    reach = time_left + dt / 2
    slopes = Mat(
        *tilt * -1.0,
        *Rotation3.hat(later_velocity) @ tilt + own,
        *Rotation3.hat(later_position) @ tilt + own * reach,
    )
    by_gyro = slopes * dt
    spread = kalman.symmetric_from(9, lambda i, j: by_gyro[i].dot(slopes[j]))
    by_accel = Mat(*axes * -dt, *axes * (-dt * reach))
    moments = dt, dt * reach, dt * reach * reach
    return Vec(*by_gyro.flat(), *by_accel.flat(), *moments, *kalman.upper_triangle(spread))


SUMS_SIZE = 93


def matrices(sums: Vec, end: Rotation3, gyro_noise: Scalar, accel_noise: Scalar) -> tuple[Mat, Mat]:
    """Return the Jacobian (9, 6) and the covariance (9, 9)."""
    require((gyro_noise >= 0) & (accel_noise >= 0), "a noise density is negative")
    rows = [sums[i : i + 3] for i in range(0, 45, 3)]
    jacobian = Mat.blocks([Mat(*rows[:9]), Mat(*Mat.zero(3, 3), *rows[9:])])
    zero, (a, b, c) = Mat.zero(3, 3), (Mat.identity(3) * moment for moment in sums[45:48])
    by_accel = Mat.blocks([zero, zero, zero], [zero, a, b], [zero, b, c])
    by_gyro = kalman.from_upper_triangle(sums[48:].entries)
    covariance = by_gyro * (gyro_noise * gyro_noise) + by_accel * (accel_noise * accel_noise)
    to_body = [dict(enumerate(row)) for row in end.inverse().matrix()] + [
        {i: 1.0} for i in range(3, 9)
    ]
    jacobian = Mat(*([kalman.dot(row, column) for column in jacobian.T] for row in to_body))
    return jacobian, kalman.congruent(to_body, covariance, {})


def unbiased(dt: Scalar, reading: Vec, bias: Vec) -> Vec:
    """An empty step needs no reading."""
    reading = select(dt > 0, reading - bias, Vec.zero(3))
    require(reading.is_finite(), "a reading or a bias is not finite: leave out lost samples")
    return reading
