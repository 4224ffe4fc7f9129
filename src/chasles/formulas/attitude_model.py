"""The states, the noise and the linear model of the orientation filter.

Errors of attitude are about the world's axes. The accelerometer is no measurement: it drives a
horizontal velocity and position, and that position is measured as zero. A wrong tilt lets gravity
carry it off, whereas a hand or a limb comes back.
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Scalar
from .kalman import Row
from .linear import Mat, Vec

GRAVITY = 9.80665

# Places in the state. The gyro's errors are those of `strapdown.corrected_turn`.
ATTITUDE, VELOCITY, POSITION = slice(0, 3), slice(3, 5), slice(5, 7)
GYRO, GYRO_BIAS, GYRO_SCALE, ACCEL_BIAS = slice(7, 19), slice(7, 10), slice(10, 19), slice(19, 22)
HEADING, MAG_DELAY, DEFLECTION = 2, 22, 23
SIZE, MEASUREMENTS = 24, 4


def places(part: slice) -> range:
    return range(SIZE)[part]


class Tuning(NamedTuple):
    """Standard deviations in SI units, per √s for what accumulates or averages, and time constants.

    They were fitted to the trials that `benchmarks/orientation.py` marks as tuned.
    """

    # What is known before the first sample.
    gyro_bias: Scalar = 0.02
    gyro_scale: Scalar = 0.003
    accel_bias: Scalar = 0.03
    mag_delay: Scalar = 0.05
    # How the states wander.
    gyro_noise: Scalar = 1e-4
    gyro_noise_by_speed: Scalar = 2.2e-4
    gyro_bias_walk: Scalar = 1.2e-4
    gyro_scale_walk: Scalar = 1e-5
    accel_noise: Scalar = 0.006
    accel_bias_walk: Scalar = 1e-4
    # A large correction shows that the model was linearised in the wrong place.
    noise_by_correction: Scalar = 0.8
    # The position counts for less the more it sways, and the velocity is freed while it travels.
    position_noise: Scalar = 0.016
    noise_by_position_variance: Scalar = 1.0
    noise_by_position: Scalar = 0.25
    noise_by_mean_position: Scalar = 0.25
    position_variance_seconds: Scalar = 15.0
    mean_position_seconds: Scalar = 5.0
    lead_seconds: Scalar = 1.0
    # A steady turn about the vertical may be a vehicle's bend, at this speed and up to this pull.
    bend_speed: Scalar = 15.0
    bend_acceleration: Scalar = 3.0
    bend_seconds: Scalar = 60.0
    steady_seconds: Scalar = 2.0
    unsteadiness: Scalar = 20.0
    # The field's direction, which is deflected from place to place, and by what disturbs its size.
    mag_noise: Scalar = 0.015
    noise_by_disturbance: Scalar = 0.7
    noise_by_disturbance_squared: Scalar = 10.0
    noise_by_residual: Scalar = 0.15
    disturbance_seconds: Scalar = 0.15
    field_noise: Scalar = 0.005
    deflection: Scalar = 0.006
    deflection_seconds: Scalar = 1.2
    # At rest the gyro reads its bias.
    rest_noise: Scalar = 6e-4
    rest_limit: Scalar = 0.009
    rest_gate: Scalar = 0.003
    rest_seconds: Scalar = 0.2


TUNING = Tuning()


class Model(NamedTuple):
    """The entries of one step's Jacobians that are not constant."""

    kept: Scalar = 0.0  # 0 where the attitude and the motion start afresh, otherwise 1
    duration: Scalar = 0.0
    attitude_by_gyro: Mat = Mat.zero(3, 12)
    velocity_by_tilt: Scalar = 0.0
    velocity_by_bias: Mat = Mat.zero(2, 3)
    deflection_kept: Scalar = 0.0
    lead_seconds: Scalar = 1.0
    heading_by_attitude: Vec = Vec.zero(3)
    heading_by_delay: Scalar = 0.0
    rest_axis: Vec = Vec.axis(0)  # A step measures the bias along one axis, each in turn.

    def transition(self) -> list[Row]:
        """Return the rows of the state transition matrix F."""
        rows: list[Row] = [{i: 1.0} for i in range(SIZE)]
        for i in places(ATTITUDE):
            rows[i] = {
                i: self.kept,
                **dict(zip(places(GYRO), self.attitude_by_gyro[i], strict=True)),
            }
        for i, (v, p) in enumerate(zip(places(VELOCITY), places(POSITION), strict=True)):
            # Turning the world about z moves nothing that is measured, so the heading has no part.
            tilt, slope = 1 - i, self.velocity_by_tilt * self.kept * (1 - 2 * i)
            by_bias = dict(zip(places(ACCEL_BIAS), self.velocity_by_bias[i], strict=True))
            rows[v] = {v: self.kept, tilt: slope, **by_bias}
            rows[p] = {p: self.kept, v: self.kept * self.duration, tilt: slope * self.duration / 2}
        rows[DEFLECTION] = {DEFLECTION: self.deflection_kept}
        return rows

    def measurements(self) -> list[Row]:
        """Return the rows of H: the position east and north, the field's heading, and the bias."""
        motion = zip(places(VELOCITY), places(POSITION), strict=True)
        by_attitude = dict(enumerate(self.heading_by_attitude))
        return [
            *({p: 1.0, v: self.lead_seconds} for v, p in motion),
            {**by_attitude, MAG_DELAY: self.heading_by_delay, DEFLECTION: 1.0},
            dict(zip(places(GYRO_BIAS), self.rest_axis, strict=True)),
        ]
