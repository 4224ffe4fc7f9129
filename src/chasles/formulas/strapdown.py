"""Strapdown integration of an IMU's samples over a short block, in the frame of its start."""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import equal, maximum, not_, select
from .linear import Mat, Vec
from .so3 import Rotation3

ZERO = Vec.zero(3)
# After a longer step, in seconds, the gyro says nothing of the turn.
LONGEST_STEP = 0.5
# The first sample, and the first after such a step, stand for this many seconds.
_INSTANT = 1e-9
# How fast the rate may change in a dropout: in rad/s², and as a share of itself each second.
_DROPOUT_ACCELERATION, _DROPOUT_CHANGE = 1.0, 3.0
# In rad²/s: what a second of plain integration counts for, beside a dropout's variance.
_DRIFT = 1e-6
_STEADY_RATE = 0.03  # its standard deviation within a block, in rad/s


class Sample(NamedTuple):
    """What happened between two times. With every number zero, it is padding."""

    duration: Scalar = 0.0
    turn: Vec = ZERO
    force: Vec = ZERO
    field: Vec = ZERO  # zero if there is no reading
    # What a dropout or clipping leaves unknown.
    turn_variance: Scalar = 0.0
    velocity_variance: Scalar = 0.0


def sample(
    duration: Scalar,
    gyro: Vec,
    accel: Vec,
    mag: Vec,
    clipping_variances: Vec,
    last_duration: Scalar,
    last_gyro: Vec,
    last_mag: Vec,
) -> Sample:
    """Take a reading as the mean since the one before. Across lost ones, join the two by a line.

    A magnetometer that repeats itself exactly is slower than the gyro, or frozen: its reading
    belongs to an earlier attitude, and is left out.
    """
    is_new = mag.is_finite() & not_(equal((mag - last_mag).squared_norm(), 0.0))
    duration = select(duration > LONGEST_STEP, _INSTANT, duration)
    missing = maximum(duration - 1.5 * last_duration, 0.0)
    change = gyro - last_gyro
    # The two-sample correction for coning: Savage, J. Guid. Control Dyn. 21(1), 1998.
    coning = last_gyro.cross(gyro) * (duration * duration / 12)
    speed_squared = maximum(gyro.squared_norm(), last_gyro.squared_norm())
    acceleration_variance = _DROPOUT_ACCELERATION**2 + _DROPOUT_CHANGE**2 * speed_squared
    by_dropout = change.squared_norm() / 36 + acceleration_variance * missing * missing / 4
    return Sample(
        duration,
        gyro * duration - change * (missing / 2) + coning,
        accel,
        select(is_new, mag, ZERO),
        missing * missing * by_dropout + clipping_variances[0],
        clipping_variances[1],
    )


class Block(NamedTuple):
    """Integrals over time, in which R is the `rotation` so far, and ω the rate of turn."""

    rotation: Rotation3 = Rotation3.identity()
    duration: Scalar = 0.0
    velocity: Vec = ZERO  # ∫ R f, for the specific force f
    position: Vec = ZERO  # ∫∫ R f
    field: Vec = ZERO  # ∫ R m, while there are readings m
    field_lag: Vec = ZERO  # ∫ R cross(ω, m), the slope of that in the magnetometer's delay
    field_duration: Scalar = 0.0
    axes: Mat = Mat.zero(3, 3)  # ∫ R
    turned_axes: Mat = Mat.zero(3, 9)  # ∫ R ωx, ∫ R ωy and ∫ R ωz, side by side
    turn: Vec = ZERO  # ∫ ω
    speed_squared: Scalar = 0.0  # ∫ |ω|²
    turn_variance: Scalar = 0.0
    velocity_variance: Scalar = 0.0

    def gyro_slopes(self) -> Mat:
        """Return the turn (3, 12) that each of the gyro's errors adds: see `corrected_turn`."""
        return Mat.blocks([self.axes, self.turned_axes])

    def corrected(self, gyro_errors: Vec) -> Rotation3:
        return Rotation3.exp(-(self.gyro_slopes() @ gyro_errors)) @ self.rotation


def corrected_turn(new: Sample, gyro_errors: Vec) -> Vec:
    """Take off a bias (3), and a matrix of errors in scale and alignment (9, column by column)."""
    scale = Mat.square(gyro_errors[3:].entries).T
    return new.turn - gyro_errors[:3] * new.duration - scale @ new.turn


def extended(block: Block, new: Sample) -> Block:
    half = Rotation3.exp(new.turn / 2)
    middle = Rotation3(block.rotation.q @ half.q)
    axes, dt = middle.matrix(), new.duration
    gain = axes @ new.force * dt
    return Block(
        Rotation3(middle.q @ half.q),
        block.duration + dt,
        block.velocity + gain,
        block.position + (block.velocity + gain / 2) * dt,
        block.field + axes @ new.field * dt,
        block.field_lag + axes @ new.turn.cross(new.field),
        block.field_duration + select(new.field.squared_norm() > 0, dt, 0.0),
        block.axes + axes * dt,
        block.turned_axes + Mat.blocks([axes * angle for angle in new.turn]),
        block.turn + new.turn,
        block.speed_squared + new.turn.squared_norm() / select(dt > 0, dt, 1.0),
        block.turn_variance + new.turn_variance,
        block.velocity_variance + new.velocity_variance,
    )


def without_field_in_motion(block: Block) -> Block:
    """Leave out the magnetometer unless the rate of turn is steady, as it is at rest."""
    mean_rate = block.turn / block.duration
    is_steady = block.speed_squared / block.duration - mean_rate.squared_norm() < _STEADY_RATE**2
    return block._replace(field_duration=select(is_steady, block.field_duration, 0.0))


def means_in_world(block: Block, opening: Rotation3, delay: Scalar) -> tuple[Vec, Mat, Vec]:
    """Return the means of the field (NaN if there is none), the attitude and the specific force."""
    axes = opening.matrix()
    field = (block.field - block.field_lag * delay) / block.field_duration
    return (
        axes @ field,
        axes @ block.axes * (1 / block.duration),
        axes @ block.velocity / block.duration,
    )


def drift_variance(span: Sample | Block) -> Scalar:
    """Return a rough variance of the turn, by which a block's error is shared among its samples."""
    return _DRIFT * span.duration + span.turn_variance


def block_correction(
    before: Rotation3, after: Rotation3, block: Block, gyro_errors: Vec, is_cut: Scalar
) -> tuple[Rotation3, Vec]:
    """Return the start and the correction with which `propagated` ends the block at `after`."""
    start = after @ block.corrected(gyro_errors).inverse()
    before = select(is_cut > 0, start, before)
    return before, (start @ before.inverse()).log() / drift_variance(block)


def propagated(
    rotation: Rotation3, new: Sample, gyro_errors: Vec, correction: Vec = ZERO
) -> Rotation3:
    if correction is not ZERO:
        rotation = Rotation3(Rotation3.exp(correction * drift_variance(new)).q @ rotation.q)
    return rotation @ Rotation3.exp(corrected_turn(new, gyro_errors))


def propagated_by_reading(
    rotation: Rotation3,
    gyro_errors: Vec,
    duration: Scalar,
    gyro: Vec,
    clipping_variances: Vec,
    last_duration: Scalar,
    last_gyro: Vec,
) -> tuple[Rotation3, Scalar]:
    """Return the attitude after one more reading, and the variance that this adds."""
    new = sample(duration, gyro, ZERO, ZERO, clipping_variances, last_duration, last_gyro, ZERO)
    return propagated(rotation, new, gyro_errors), drift_variance(new)
