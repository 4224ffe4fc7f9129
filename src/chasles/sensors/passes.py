"""Running the orientation filter over blocks: forwards only, or forwards and backwards."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..formulas import attitude_filter, attitude_smoother, strapdown
from ..formulas.attitude_filter import FINE_TILT, ROUGH_TILT, UNKNOWN_HEADING, Estimate, Start
from ..formulas.attitude_model import GRAVITY, GYRO, GYRO_BIAS, MAG_DELAY, SIZE
from ..formulas.attitude_monitors import FORCE_SECONDS, Field
from ..formulas.attitude_smoother import Smoothed, Spread
from ..formulas.operands import matrix, scalar, vector
from ..formulas.records import flat, record
from ..groups.so3 import SO3
from ..trajectories.clock import NS_PER_SECOND
from .blocks import BLOCK, GYRO_ERRORS, ROTATION, Blocks
from .hard_iron import hard_iron

_VALUES, _TRIANGLE = vector("the state", SIZE), vector("the covariance", SIZE * (SIZE + 1) // 2)
_MEMORY, _FLAG = record("the memory", attitude_filter.Memory()), scalar("the flag")
_COVARIANCE: Any = matrix("the covariance", 3)
_ESTIMATE = Estimate._make(
    [
        ROTATION,
        _VALUES,
        _TRIANGLE,
        record("the field", Field()),
        _MEMORY,
        ROTATION,
        _COVARIANCE,
        _FLAG,
    ]
)
_SMOOTHED = Smoothed._make([_VALUES, ROTATION, _VALUES, ROTATION])
_filter = Recurrence(
    "orientation",
    lambda *x: attitude_filter.packed(attitude_filter.step(*x)),
    _ESTIMATE,
    BLOCK,
    record("the start", Start()),
    _FLAG,
)
_smooth = Recurrence(
    "orientation",
    attitude_smoother.step,
    _SMOOTHED,
    ROTATION,
    _VALUES,
    _TRIANGLE,
    _MEMORY,
    BLOCK,
    _FLAG,
)
_spread = Recurrence(
    "orientation",
    attitude_smoother.spread_step,
    Spread._make([_TRIANGLE, _COVARIANCE]),
    _TRIANGLE,
    _MEMORY,
)
_bridge = Kernel("orientation", strapdown.bridge, ROTATION, ROTATION, BLOCK, GYRO_ERRORS, _FLAG)
_field_in_world = Kernel("orientation", strapdown.field_in_world, BLOCK, ROTATION, scalar("delay"))
# Where a `Field` keeps its reference with that one's weight, and its proof.
_REFERENCE, _PROOF = slice(0, 3), 3
_BIAS_VARIANCES = np.flatnonzero(np.equal(*np.triu_indices(SIZE)))[GYRO_BIAS]
_LEAST_BIAS = 0.003  # rad/s


class Result(NamedTuple):
    """For each sample and sensor. The covariances are about the world's axes."""

    wxyz: Array
    gyro_bias: Array
    covariances: Callable[[], Array]


@cache
def prior(sensors: int) -> Any:
    fields: Any = zip(attitude_filter.prior(), _ESTIMATE, strict=True)
    rows = [np.array([*flat(x)]).reshape(operand.shape) for x, operand in fields]
    return Estimate._make(np.repeat(x[None], sensors, axis=0) for x in rows)


def _starts(blocks: Blocks, tilt_variance: float, force: Array, field: Array) -> Array:
    """Pack a `Start` for each block, from vectors (cuts, sensors, 3) in the sensor's frame."""
    starts = np.zeros((len(blocks.firsts), force.shape[1], len(flat(Start()))))
    variances = np.broadcast_to([tilt_variance, UNKNOWN_HEADING], (*force.shape[:2], 2))
    starts[blocks.is_cut] = np.concatenate([variances, force, np.nan_to_num(field)], axis=-1)
    return starts


def _filtered(last: Any, integrals: Array, starts: Array, field_may_change: bool) -> Any:
    return _filter(last, integrals, starts, np.full(starts.shape[:2], float(field_may_change)))


def _first_starts(blocks: Blocks, has_mag: bool) -> Array:
    _, _, accel, mag = blocks.readings.rows(blocks.firsts[blocks.is_cut])
    return _with_own_north(blocks, _starts(blocks, ROUGH_TILT, accel, mag), has_mag)


def _with_own_north(blocks: Blocks, starts: Array, has_mag: bool) -> Array:
    """Without a magnetometer, the first heading defines north, and so has no error."""
    if not has_mag and blocks.readings.times_ns[0] == 0:
        starts[0, :, 1] = 0
    return starts


def causal(blocks: Blocks, last: Any, has_mag: bool) -> tuple[Result, Any]:
    """Return the result, and the filter as it stood before the last block, which may be open."""
    states = _filtered(last, blocks.integrals(), _first_starts(blocks, has_mag), True)
    values = np.concatenate([last.values[None], states.values[:-1]])
    wxyz = blocks.replay(states.opening, values[..., GYRO])
    covariances = partial(_causal_covariances, blocks, states.opening_covariance)
    if len(values) > 1:
        last = Estimate._make(x[-2].copy() for x in states)
    return Result(wxyz, blocks.for_each_sample(values[..., GYRO_BIAS]), covariances), last


def _causal_covariances(blocks: Blocks, openings: Array) -> Array:
    return blocks.for_each_sample(openings) + blocks.doubts()[..., None, None] * np.eye(3)


def _smoothed(blocks: Blocks, integrals: Array, states: Any) -> Any:
    times, sensors = blocks.readings.times_ns[blocks.firsts], integrals.shape[1]
    ages = times - np.maximum.accumulate(np.where(blocks.is_cut, times, 0))
    is_unsettled = (ages < FORCE_SECONDS * NS_PER_SECOND) & ~np.append(blocks.is_cut[1:], True)
    level, zero = prior(sensors)[:2]
    return _smooth(
        Smoothed(zero, level, zero, level),
        *(states.rotation, states.values, states.covariance, states.memory),
        integrals,
        np.repeat(is_unsettled[:, None], sensors, axis=1).astype(float),
        backwards=True,
    )


def whole(blocks: Blocks, has_mag: bool) -> Result:
    """Filter and smooth twice. The first round finds the start and what the field is like."""
    integrals, states, smoothed = _first_round(blocks, has_mag)
    if has_mag and (offsets := _hard_iron(integrals, smoothed)).any():
        blocks.subtract_from_field(offsets)
        integrals, states, smoothed = _first_round(blocks, has_mag)
    first, starts = _hindsight(blocks, states, smoothed, has_mag)
    del states
    states = _filtered(first, integrals, starts, False)
    smoothed = _smoothed(blocks, integrals, states)
    ends, errors = smoothed.rotation, np.ascontiguousarray(smoothed.values[..., GYRO])
    before = np.concatenate([ends[:1], ends[:-1]])
    openings, pulls = _bridge(before, ends, integrals, errors, states.is_cut)
    return Result(
        blocks.replay(openings, errors, pulls),
        blocks.for_each_sample(errors[..., :3]),
        partial(_smoothed_covariances, blocks, states.covariance, states.memory, states.is_cut),
    )


def _first_round(blocks: Blocks, has_mag: bool) -> tuple[Array, Any, Any]:
    integrals = blocks.integrals()
    states = _filtered(prior(integrals.shape[1]), integrals, _first_starts(blocks, has_mag), True)
    return integrals, states, _smoothed(blocks, integrals, states)


def _hard_iron(integrals: Array, smoothed: Any) -> Array:
    delays = smoothed.values[..., MAG_DELAY].copy()
    fields, axes = _field_in_world(integrals, smoothed.opening, delays)
    return np.array([hard_iron(fields[:, i], axes[:, i]) for i in range(integrals.shape[1])])


def _hindsight(blocks: Blocks, states: Any, smoothed: Any, has_mag: bool) -> tuple[Any, Array]:
    """Return a prior and starts from an earlier round, with the field that held longest."""
    count, sensors = states.is_cut.shape
    first = prior(sensors)
    best = count - 1 - states.field[::-1, :, _PROOF].argmax(axis=0)
    field, values = first.field.copy(), first.values.copy()
    field[:, _REFERENCE] = states.field[best, np.arange(sensors), _REFERENCE]
    values[:, GYRO] = smoothed.values[0, :, GYRO]
    covariance = first.covariance.copy()
    values[:, GYRO_BIAS], covariance[:, _BIAS_VARIANCES] = _bias_prior(values[:, GYRO_BIAS])
    axes = SO3._wrap(smoothed.opening[blocks.is_cut]).as_matrix()
    starts = _starts(blocks, FINE_TILT, axes[..., 2, :] * GRAVITY, axes[..., 1, :] * has_mag)
    first = first._replace(field=field, values=values, covariance=covariance)
    return first, _with_own_north(blocks, starts, has_mag)


def _bias_prior(found: Array) -> tuple[Array, Array]:
    """Return a mean and a variance for the gyro's bias, of the size that a first round found.

    To start from that bias would count the samples twice, and a short recording with no rest would
    then put ever more of its travel down to bias. Only what the usual prior cannot hold is kept.
    """
    mean_square = np.mean(found**2, axis=1, keepdims=True) + _LEAST_BIAS**2
    variance = np.minimum(mean_square, prior(1).covariance[:, _BIAS_VARIANCES])
    return found * (1 - variance / mean_square), variance


def _smoothed_covariances(blocks: Blocks, triangles: Array, memory: Array, is_cut: Array) -> Array:
    """Blend the covariances at a block's two ends, by where in the block the doubt arises."""
    nothing: Any = Spread._make([np.zeros_like(triangles[0]), np.zeros((triangles.shape[1], 3, 3))])
    after = _spread(nothing, triangles, memory, backwards=True).covariance
    before = np.where(is_cut[..., None, None] > 0, after, np.roll(after, 1, axis=0))
    doubts = blocks.doubts()[..., None, None]
    share = doubts / blocks.for_each_sample(doubts[blocks.firsts + blocks.counts - 1])
    covariances = blocks.for_each_sample(after - before)
    covariances *= share
    covariances += blocks.for_each_sample(before)
    covariances += doubts * (1 - share) * np.eye(3)
    return covariances
