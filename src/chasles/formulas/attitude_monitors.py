"""Running judgements that set the orientation filter's noise: of the motion, and of the field."""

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
_LOST_COSINE = 0.9
_SWAY_AT_FIRST, _UNREST_AT_FIRST = 0.1, 1e-3
_SHARE_OF_TREMOR = 0.005
# A field that keeps its strength and dip while the sensor turns is no magnet's. The test and its
# figures follow Laidig and Seel, "VQF", Information Fusion 91, 2023.
_SAME_FIELD, _TURNING, _LEAST_PROOF, _MOST_PROOF = 0.1, 0.35, 5.0, 20.0


def _followed(mean: T, new: T, dt: Scalar, seconds: Scalar) -> T:
    return mean + (new - mean) * (dt / (dt + seconds))


class Motion(NamedTuple):
    force: Vec = Vec.zero(3)  # the mean specific force of the last seconds, in the sensor's frame
    force_seconds: Scalar = 0.0
    sway: Scalar = _SWAY_AT_FIRST  # the mean square of the position
    travel: Vec = Vec.zero(2)  # its mean
    rate: Vec = Vec.zero(3)
    unrest: Scalar = _UNREST_AT_FIRST  # the recent peak of the rate's squared change
    mean_rate: Vec = Vec.zero(3)
    rate_variance: Scalar = 0.0

    def after(self, block: Block, turn: Rotation3, position: Vec, tuning: Tuning) -> Motion:
        dt = block.duration
        rate = block.turn / dt
        tremor = block.speed_squared / dt - rate.squared_norm()
        change = (rate - self.rate).squared_norm() + _SHARE_OF_TREMOR * tremor
        force = _followed(self.force, block.velocity / dt, dt, self.force_seconds)
        seconds = tuning.steady_seconds
        mean_rate = _followed(self.mean_rate, rate, dt, seconds)
        return Motion(
            turn.inverse().apply(force),
            minimum(self.force_seconds + dt, FORCE_SECONDS),
            _followed(self.sway, position.squared_norm(), dt, tuning.sway_seconds),
            _followed(self.travel, position, dt, tuning.travel_seconds),
            rate,
            maximum(change, _followed(self.unrest, 0.0, dt, tuning.rest_seconds)),
            mean_rate,
            _followed(self.rate_variance, (rate - mean_rate).squared_norm(), dt, seconds),
        )

    def centripetal_variance(
        self, up: Vec, gyro_bias: Vec, doubt: Scalar, tuning: Tuning
    ) -> Scalar:
        """Return the squared acceleration of a vehicle that turned like this.

        In a bend it is as steady as gravity, so the position alone would take it for a tilt.
        `doubt` is the squared rate that an error of the bias may explain.
        """
        rate = self.mean_rate - gyro_bias
        yaw_squared = maximum(rate.dot(up) * rate.dot(up) - doubt, 0.0)
        unsteady = tuning.unsteadiness * self.rate_variance + tuning.gyro_noise * tuning.gyro_noise
        share = yaw_squared / (rate.squared_norm() + unsteady)
        steadiness = (share * share) * (share * share)
        wanted = yaw_squared * tuning.bend_speed * tuning.bend_speed
        most = tuning.bend_acceleration * tuning.bend_acceleration
        return steadiness * wanted * most / (wanted + most)

    def contradicts(self, rotation: Rotation3) -> Condition:
        """Tell whether gravity is far from where it should be, as after the gyro has clipped.

        Speeding up also leans the mean force, but leaves its vertical part at g.
        """
        up, size = rotation.apply(self.force)[2], sqrt(self.force.squared_norm())
        is_short = 2 * up * size < GRAVITY * (size + up)
        return (up < _LOST_COSINE * size) & is_short & (size > 0.95 * GRAVITY)


class Field(NamedTuple):
    """Fields are kept as their horizontal and vertical parts, which no heading changes."""

    reference: Vec = Vec.zero(2)
    weight: Scalar = 0.0
    proof: Scalar = 0.0  # the seconds of turning for which the reference has held
    departure: Scalar = 0.0  # the recent peak of the squared relative distance from it
    candidate: Vec = Vec.zero(2)
    candidate_proof: Scalar = 0.0

    def after(
        self, parts: Vec, block: Block, tilt_variance: Scalar, may_change: Condition, tuning: Tuning
    ) -> tuple[Field, Scalar]:
        """Take in a reading. Also return the squared relative jump of the reference, if any."""
        dt = block.duration
        turning = select(block.speed_squared > _TURNING**2 * dt, dt, 0.0)
        is_steady = _distance(self.candidate, parts) < _SAME_FIELD**2
        candidate_proof = select(is_steady, self.candidate_proof + turning, 0.0)
        candidate = select(is_steady, _followed(self.candidate, parts, dt, _LEAST_PROOF), parts)

        reference = select(self.weight > 0, self.reference, parts)
        jump = _distance(reference, candidate)
        is_proven = candidate_proof > minimum(_LEAST_PROOF + self.proof, _MOST_PROOF)
        changes = may_change & is_proven & not_(jump < _SAME_FIELD**2)
        reference = select(changes, candidate, reference)

        distance = _distance(parts, reference)
        departure = maximum(
            distance, _followed(self.departure, distance, dt, tuning.departure_seconds)
        )
        gain = dt / (tuning.field_noise * tuning.field_noise + departure + tilt_variance)
        weight = select(changes, 0.0, self.weight) + gain
        proof = self.proof + select(distance < _SAME_FIELD**2, turning, 0.0)
        following = Field(
            reference + (parts - reference) * (gain / weight),
            weight,
            select(changes, candidate_proof, proof),
            departure,
            candidate,
            candidate_proof,
        )
        return following, select(changes, jump, 0.0)


def _distance(field: Vec, reference: Vec) -> Scalar:
    return (field - reference).squared_norm() / reference.squared_norm()
