"""One step of the error-state (multiplicative) Kalman filter for orientation.

A step predicts over a block of preintegrated samples, and then applies four scalar updates: zero
position east and north, the magnetic heading, and at rest a zero rate about one axis.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import atan2, maximum, minimum, not_, select, sqrt
from . import kalman
from .attitude_model import (
    ACCEL_BIAS,
    ATTITUDE,
    DEFLECTION,
    GRAVITY,
    GYRO,
    GYRO_BIAS,
    GYRO_SCALE,
    HEADING,
    MAG_DELAY,
    MEASUREMENTS,
    POSITION,
    SIZE,
    TUNING,
    VELOCITY,
    Model,
    Tuning,
    places,
)
from .attitude_monitors import FORCE_SECONDS, Field, Motion
from .linear import Mat, Vec
from .quaternion import Quat
from .records import flat
from .so3 import Rotation3
from .strapdown import ZERO, Block

# Variances at a fresh start.
ROUGH_TILT, FINE_TILT, UNKNOWN_HEADING = 0.5**2, 0.1**2, 2.0**2
_VELOCITY, _POSITION = 1.0, 0.1
_LOST_TILT = 1.0  # a variance beyond what a linear model can correct


class Start(NamedTuple):
    """What a block that follows no other starts from. A tilt variance of zero means: go on."""

    tilt_variance: Scalar = 0.0
    heading_variance: Scalar = 0.0
    force: Vec = ZERO
    field: Vec = ZERO


class Memory(NamedTuple):
    """What the next step and the smoother need, besides the state and its covariance."""

    motion: Motion = Motion()
    correction: Scalar = 0.0  # the square of the last one to the tilt
    model: Model = Model()
    updates: tuple[kalman.Update, ...] = (kalman.Update(Vec.zero(SIZE), 0.0, 0.0),) * MEASUREMENTS


class Estimate(NamedTuple):
    """The filter at the end of a block, and the attitude with which it began that block."""

    rotation: Rotation3
    values: Vec  # zero for the attitude
    covariance: Vec  # the upper triangle
    field: Field
    memory: Memory
    opening: Rotation3
    opening_covariance: Mat
    is_cut: Scalar  # 1 if the block started afresh


def prior(tuning: Tuning = TUNING) -> Estimate:
    sigmas = _by_place(
        (GYRO_BIAS, tuning.gyro_bias),
        (GYRO_SCALE, tuning.gyro_scale),
        (ACCEL_BIAS, tuning.accel_bias),
    )
    sigmas[MAG_DELAY] = tuning.mag_delay
    covariance = kalman.symmetric_from(SIZE, lambda i, j: _square(sigmas.get(i, 0.0)) * (i == j))
    level, triangle = Rotation3.identity(), kalman.upper_triangle(covariance)
    return Estimate(level, Vec.zero(SIZE), triangle, Field(), Memory(), level, Mat.zero(3, 3), 0.0)


def levelled(rotation: Rotation3, force: Vec, field: Vec) -> Rotation3:
    """Turn by the least that makes the force point up, then about z so that the field is north."""
    x, y, z = rotation.apply(force.direction_or(Vec.axis(2)))
    tilt = Quat.rebuilt(Vec(1 + z, y, -x, 0.0).direction_or(Vec.axis(1, 4)))
    rotation = Rotation3(tilt) @ rotation
    east, north, _ = rotation.apply(field)
    heading = select(east * east + north * north > 0, atan2(east, north), 0.0)
    return Rotation3.exp(Vec(0.0, 0.0, heading)) @ rotation


def step(
    last: Estimate, block: Block, start: Start, field_may_change: Scalar, tuning: Tuning = TUNING
) -> Estimate:
    x, dt = last.values, block.duration
    covariance = kalman.from_upper_triangle(last.covariance.entries)
    opening, motion, kept, fresh = _initial_state(last, block, start)

    # Predict the state.
    attitude_by_gyro = opening.matrix() @ block.gyro_slopes() * -1.0
    half = Rotation3.exp(attitude_by_gyro @ x[GYRO] / 2)
    middle = Rotation3(half.q @ opening.q)
    rotation, to_world = Rotation3(half.q @ middle.q @ block.rotation.q), middle.matrix()
    velocity_by_bias = attitude_by_gyro.corner(3)
    offset = velocity_by_bias @ x[ACCEL_BIAS]
    gain, shift = to_world @ block.velocity + offset, to_world @ block.position + offset * (dt / 2)
    velocity = x[VELOCITY] * kept + gain[:2]
    position = (x[POSITION] + x[VELOCITY] * dt) * kept + shift[:2]
    predicted_position = position + velocity * tuning.lead_seconds
    motion = motion.after(block, opening.inverse() @ rotation, predicted_position, tuning)

    # Linearise, and predict the covariance.
    magnetic = _measure_heading(last, block, to_world, covariance, fresh, field_may_change, tuning)
    # A sensor at rest stays in the same field.
    moving = motion.rate_change / (motion.rate_change + _square(2 * tuning.rest_limit))
    deflection_kept = 1 - moving * dt / (dt + tuning.deflection_seconds)
    a, b, c = last.memory.model.rest_axis
    model = Model(
        kept,
        dt,
        attitude_by_gyro,
        gain[2],
        Mat(*velocity_by_bias.rows[:2]),
        deflection_kept,
        tuning.lead_seconds,
        magnetic.by_attitude,
        magnetic.by_delay,
        Vec(c, a, b),
    )
    noise = _process_noise(block, motion, last.memory.correction * kept, tuning)
    bias_variance = sum(covariance[i][i] for i in places(GYRO_BIAS))
    bend = motion.centripetal_variance(to_world.rows[2], x[GYRO_BIAS], bias_variance, tuning)
    for i in places(VELOCITY):
        noise[i] += bend * tuning.bend_seconds * dt
    noise[HEADING] += magnetic.jump_variance
    noise[DEFLECTION] = (1 - _square(deflection_kept)) * magnetic.deflection_variance
    noise = {i: variance + fresh.get(i, 0.0) for i, variance in noise.items()}
    opening_covariance = kalman.symmetric_from(
        3, lambda i, j: covariance[i][j] * kept + fresh[i] * (i == j)
    )
    covariance = kalman.propagate(model.transition(), covariance, noise)

    # Update.
    deflection, unbiased_rate = x[DEFLECTION] * deflection_kept, motion.rate - x[GYRO_BIAS]
    position_variance = (
        _square(tuning.position_noise)
        + _square(tuning.noise_by_position_variance) * motion.position_variance
        + _square(tuning.noise_by_position) * predicted_position.squared_norm()
    ) / dt
    readings = [
        (-predicted_position[0], position_variance),
        (-predicted_position[1], position_variance),
        (magnetic.heading - deflection, magnetic.variance),
        (
            unbiased_rate.dot(model.rest_axis),
            _zero_rate_variance(motion, unbiased_rate, covariance, dt, tuning),
        ),
    ]
    error, updates = Vec.zero(SIZE), []
    for row, reading in zip(model.measurements(), readings, strict=True):
        error, covariance, update = kalman.update(error, covariance, row, *reading)
        updates.append(update)
    values = Vec(*velocity, *position, *x[GYRO.start : DEFLECTION], deflection) + error[3:]
    return Estimate(
        Rotation3.exp(error[ATTITUDE]) @ rotation,
        Vec(*ZERO, *values),
        kalman.upper_triangle(covariance),
        magnetic.field,
        Memory(motion, error[:2].squared_norm(), model, tuple(updates)),
        opening,
        opening_covariance,
        1 - kept,
    )


def _initial_state(
    last: Estimate, block: Block, start: Start
) -> tuple[Rotation3, Motion, Scalar, kalman.Row]:
    """Go on from the last block, or start afresh, with the variances that this adds."""
    motion, is_given = last.memory.motion, start.tilt_variance > 0
    is_lost = last.covariance[0] > _LOST_TILT
    continues = not_(is_given | is_lost | motion.has_diverged(last.rotation))
    force = select(is_given, start.force, motion.force)
    opening = select(continues, last.rotation, levelled(last.rotation, force, start.field))
    seconds = select(start.tilt_variance < ROUGH_TILT, FORCE_SECONDS, 0.0)
    restarted = Motion(force, select(is_given, seconds, motion.force_seconds))
    restarted = restarted._replace(mean_rate=block.turn / block.duration)
    fresh = _by_place(
        (ATTITUDE, select(is_given, start.tilt_variance, ROUGH_TILT)),
        (VELOCITY, _VELOCITY),
        (POSITION, _POSITION),
    )
    fresh[HEADING] = select(is_given, start.heading_variance, UNKNOWN_HEADING)
    fresh = {i: select(continues, 0.0, variance) for i, variance in fresh.items()}
    return opening, select(continues, motion, restarted), select(continues, 1.0, 0.0), fresh


def _process_noise(block: Block, motion: Motion, correction: Scalar, tuning: Tuning) -> kalman.Row:
    dt = block.duration
    turn = (
        _square(tuning.gyro_noise) * dt + _square(tuning.gyro_noise_by_speed) * block.speed_squared
    )
    turn += block.turn_variance + _square(tuning.noise_by_correction) * correction
    travel = _square(tuning.noise_by_mean_position) * motion.mean_position.squared_norm()
    unknown = block.velocity_variance + GRAVITY**2 * block.turn_variance
    return _by_place(
        (ATTITUDE, turn),
        (VELOCITY, (_square(tuning.accel_noise) + travel) * dt + unknown),
        (POSITION, 0.0),
        (GYRO_BIAS, _square(tuning.gyro_bias_walk) * dt),
        (GYRO_SCALE, _square(tuning.gyro_scale_walk) * dt),
        (ACCEL_BIAS, _square(tuning.accel_bias_walk) * dt),
    )


def _zero_rate_variance(
    motion: Motion, unbiased_rate: Vec, covariance: Mat, dt: Scalar, tuning: Tuning
) -> Scalar:
    """Return the variance with which the gyro reads its bias. A steady turn is no rest."""
    bias_variance = sum(covariance[i][i] for i in places(GYRO_BIAS))
    gate = 9 * minimum(bias_variance, 3 * _square(tuning.gyro_bias)) + _square(tuning.rest_gate)
    is_resting = (motion.rate_change < _square(tuning.rest_limit)) & (
        unbiased_rate.squared_norm() < gate
    )
    return select(is_resting, _square(tuning.rest_noise) / dt + motion.rate_change, math.inf)


class _Heading(NamedTuple):
    field: Field
    heading: Scalar = 0.0
    variance: Scalar = math.inf
    by_attitude: Vec = ZERO
    by_delay: Scalar = 0.0
    deflection_variance: Scalar = 0.0
    jump_variance: Scalar = 0.0


def _measure_heading(
    last: Estimate,
    block: Block,
    to_world: Mat,
    covariance: Mat,
    fresh: kalman.Row,
    may_change: Scalar,
    tuning: Tuning,
) -> _Heading:
    """Measure the heading of the field, trusting it as far as its strength and dip are as usual."""
    seconds = block.field_duration
    lag = to_world @ block.field_lag / seconds
    field = to_world @ block.field / seconds - lag * last.values[MAG_DELAY]
    east, north, up = field
    level = east * east + north * north
    tilt_variance = covariance[0][0] + covariance[1][1] + fresh[0] + fresh[1]
    monitor, jump = last.field.after(
        Vec(sqrt(level), up), block, tilt_variance, may_change > 0, tuning
    )
    heading, slope = atan2(east, north), Vec(north, -east, 0.0) / level
    # The steeper the field, the more a small change of it swings its heading.
    steepness = field.squared_norm() / level
    noise = (
        _square(tuning.mag_noise)
        + _square(tuning.noise_by_disturbance) * monitor.disturbance
        + _square(tuning.noise_by_disturbance_squared * monitor.disturbance)
    )
    outlier = maximum(_square(heading) - 4 * (covariance[HEADING][HEADING] + fresh[HEADING]), 0.0)
    reading = _Heading(
        monitor,
        heading,
        (steepness * noise + _square(tuning.noise_by_residual) * outlier) / block.duration,
        slope.cross(field),
        slope.dot(lag),
        steepness * _square(tuning.deflection),
        steepness * jump,
    )
    return select((seconds > 0) & (level > 1e-6 * up * up), reading, _Heading(last.field))


def packed(estimate: Estimate) -> Estimate:
    """Make each field one array's item."""
    return estimate._replace(field=flat(estimate.field), memory=flat(estimate.memory))  # type: ignore[arg-type]


def _by_place(*parts: tuple[slice, Scalar]) -> kalman.Row:
    return {i: value for part, value in parts for i in places(part)}


def _square(x: Scalar) -> Scalar:
    return x * x
