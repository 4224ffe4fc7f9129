"""Running statistics of the motion and the magnetic field, which adapt the filter's noise."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from ..engine.graph import Condition, Scalar
from ..engine.scalars import maximum, minimum, not_, select, sqrt
from .attitude_model import GRAVITY, Tuning
from .linear import Vec
from .so3 import Rotation3
from .strapdown import Block

T = TypeVar("T", Vec, Scalar)

FORCE_SECONDS = 5.0
_DIVERGED_COSINE = 0.9
_LOST_TURN = 0.3  # rad
_FIRST_POSITION_VARIANCE, _FIRST_RATE_CHANGE = 0.1, 1e-3
_VIBRATION_WEIGHT = 0.005
# A field that keeps its strength and dip while the sensor turns is no magnet's. The test and its
# figures follow Laidig and Seel, "VQF", Information Fusion 91, 2023.
_SAME_FIELD, _TURNING, _FEWEST_SECONDS, _MOST_SECONDS = 0.1, 0.35, 5.0, 20.0


def _low_pass(mean: T, new: T, dt: Scalar, seconds: Scalar) -> T:
    return mean + (new - mean) * (dt / (dt + seconds))


class Motion(NamedTuple):
    """For detecting rest, travel, bends and divergence."""

    force: Vec = Vec.zero(3)  # the mean specific force of the last seconds, in the sensor's frame
    force_seconds: Scalar = 0.0
    position_variance: Scalar = _FIRST_POSITION_VARIANCE  # the mean square of the position
    mean_position: Vec = Vec.zero(2)  # its mean
    rate: Vec = Vec.zero(3)
    rate_change: Scalar = _FIRST_RATE_CHANGE  # the recent peak of the rate's squared change
    mean_rate: Vec = Vec.zero(3)
    rate_variance: Scalar = 0.0

    def after(self, block: Block, turn: Rotation3, position: Vec, tuning: Tuning) -> Motion:
        dt = block.duration
        rate = block.turn / dt
        vibration = block.speed_squared / dt - rate.squared_norm()
        change = (rate - self.rate).squared_norm() + _VIBRATION_WEIGHT * vibration
        # The force from before a lost turn is along other axes.
        force_seconds = self.force_seconds / (1 + block.turn_variance / _LOST_TURN**2)
        force = _low_pass(self.force, block.velocity / dt, dt, force_seconds)
        seconds = tuning.steady_seconds
        mean_rate = _low_pass(self.mean_rate, rate, dt, seconds)
        return Motion(
            turn.inverse().apply(force),
            minimum(force_seconds + dt, FORCE_SECONDS),
            _low_pass(
                self.position_variance,
                position.squared_norm(),
                dt,
                tuning.position_variance_seconds,
            ),
            _low_pass(self.mean_position, position, dt, tuning.mean_position_seconds),
            rate,
            maximum(change, _low_pass(self.rate_change, 0.0, dt, tuning.rest_seconds)),
            mean_rate,
            _low_pass(self.rate_variance, (rate - mean_rate).squared_norm(), dt, seconds),
        )

    def centripetal_variance(
        self, up: Vec, gyro_bias: Vec, bias_variance: Scalar, tuning: Tuning
    ) -> Scalar:
        """Return the squared acceleration of a vehicle that turned like this.

        In a bend it is as steady as gravity, so the position alone would take it for a tilt.
        `bias_variance` is the squared rate that an error of the bias may explain.
        """
        rate = self.mean_rate - gyro_bias
        yaw_squared = maximum(rate.dot(up) * rate.dot(up) - bias_variance, 0.0)
        unsteady = tuning.unsteadiness * self.rate_variance + tuning.gyro_noise * tuning.gyro_noise
        share = yaw_squared / (rate.squared_norm() + unsteady)
        steadiness = (share * share) * (share * share)
        wanted = yaw_squared * tuning.bend_speed * tuning.bend_speed
        most = tuning.bend_acceleration * tuning.bend_acceleration
        return steadiness * wanted * most / (wanted + most)

    def has_diverged(self, rotation: Rotation3) -> Condition:
        """Tell whether gravity is far from where it should be, as after the gyro has clipped.

        Speeding up also leans the mean force, but leaves its vertical part at g.
        """
        up, size = rotation.apply(self.force)[2], sqrt(self.force.squared_norm())
        is_short = 2 * up * size < GRAVITY * (size + up)
        is_askew = (up < _DIVERGED_COSINE * size) & is_short & (size > 0.95 * GRAVITY)
        # An accelerometer that clips shortens the force, but does not turn it over.
        is_inverted = (up < 0) & (self.force_seconds >= FORCE_SECONDS) & (size > GRAVITY / 3)
        return is_askew | is_inverted


class Field(NamedTuple):
    """For rejecting magnetic disturbances, from the horizontal and vertical parts of the field."""

    reference: Vec = Vec.zero(2)
    weight: Scalar = 0.0
    confirmed_seconds: Scalar = 0.0  # the seconds of turning for which the reference has held
    disturbance: Scalar = 0.0  # the recent peak of the squared relative distance from it
    candidate: Vec = Vec.zero(2)
    candidate_seconds: Scalar = 0.0

    def after(
        self, parts: Vec, block: Block, tilt_variance: Scalar, may_change: Condition, tuning: Tuning
    ) -> tuple[Field, Scalar]:
        """Take in a reading. Also return the squared relative jump of the reference, if any."""
        dt = block.duration
        turning = select(block.speed_squared > _TURNING**2 * dt, dt, 0.0)
        is_steady = _distance(self.candidate, parts) < _SAME_FIELD**2
        candidate_seconds = select(is_steady, self.candidate_seconds + turning, 0.0)
        candidate = select(is_steady, _low_pass(self.candidate, parts, dt, _FEWEST_SECONDS), parts)

        reference = select(self.weight > 0, self.reference, parts)
        jump = _distance(reference, candidate)
        is_confirmed = candidate_seconds > minimum(
            _FEWEST_SECONDS + self.confirmed_seconds, _MOST_SECONDS
        )
        changes = may_change & is_confirmed & not_(jump < _SAME_FIELD**2)
        reference = select(changes, candidate, reference)

        distance = _distance(parts, reference)
        disturbance = maximum(
            distance, _low_pass(self.disturbance, distance, dt, tuning.disturbance_seconds)
        )
        gain = dt / (tuning.field_noise * tuning.field_noise + disturbance + tilt_variance)
        weight = select(changes, 0.0, self.weight) + gain
        confirmed_seconds = self.confirmed_seconds + select(distance < _SAME_FIELD**2, turning, 0.0)
        following = Field(
            reference + (parts - reference) * (gain / weight),
            weight,
            select(changes, candidate_seconds, confirmed_seconds),
            disturbance,
            candidate,
            candidate_seconds,
        )
        return following, select(changes, jump, 0.0)


def _distance(field: Vec, reference: Vec) -> Scalar:
    return (field - reference).squared_norm() / reference.squared_norm()
