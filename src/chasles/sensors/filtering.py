"""The forward pass of the orientation filter, under two hypotheses on the gyro's bias.

The usual prior suits a gyro within a few degrees a second of its zero. A second filter, with a wide
prior, runs beside it only until a Bayes factor has decided between the two. Until then, the gap
between them adds to the uncertainty. To use the wide prior always would cost accuracy wherever the
bias is hard to observe, as in a vehicle.

In motion, an offset or an uneven field turns the magnetic heading much as a bias would. So the
Bayes factor comes from a copy of the second filter that uses the field only while the sensor rests.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..formulas import attitude_filter, strapdown
from ..formulas.attitude_filter import ROUGH_TILT, UNKNOWN_HEADING, Estimate, Start
from ..formulas.attitude_model import GYRO, GYRO_BIAS, SIZE, TUNING
from ..formulas.attitude_monitors import Field, Motion
from ..formulas.operands import matrix, scalar, vector
from ..formulas.records import flat, record
from ..groups.so3 import SO3
from ..trajectories.clock import NS_PER_SECOND
from .blocks import BLOCK, ROTATION, Blocks

VALUES, TRIANGLE = vector("the state", SIZE), vector("the covariance", SIZE * (SIZE + 1) // 2)
MEMORY, FLAG = record("the memory", attitude_filter.Memory()), scalar("the flag")
COVARIANCE: Any = matrix("the covariance", 3)
_ESTIMATE = Estimate._make(
    [ROTATION, VALUES, TRIANGLE, record("the field", Field()), MEMORY, ROTATION, COVARIANCE, FLAG]
)
_filter = Recurrence(
    "orientation",
    lambda *x: attitude_filter.packed(attitude_filter.step(*x)),
    _ESTIMATE,
    BLOCK,
    record("the start", Start()),
    FLAG,
)
_without_field_in_motion = Kernel(
    "orientation",
    lambda block: (flat(x := strapdown.without_field_in_motion(block)), x.field_duration),
    BLOCK,
)
# Where the packed covariance keeps them.
BIAS_VARIANCES = np.flatnonzero(np.equal(*np.triu_indices(SIZE)))[GYRO_BIAS]
# The priors' standard deviations, in rad/s.
USUAL_BIAS, WIDE_BIAS = cast(float, TUNING.gyro_bias), 0.2
# Running also passes for a bias. So in motion, the usual filter must be seen to fail: its position
# has to stray so many times as far as the test's.
_STRAYING = 4.0
# Where a flat `Memory` keeps the position's mean square.
_SWAY = len(flat(Motion()[: Motion._fields.index("position_variance")]))
# Odds of 150 to 1, which Kass and Raftery call very strong.
_LOG_BAYES_FACTOR = 5.0
_LONGEST_TEST_NS, _BLOCKS_AT_A_TIME = 60 * NS_PER_SECOND, 16


class Result(NamedTuple):
    """For each sample and sensor. The covariances are about the world's axes."""

    wxyz: Array
    gyro_bias: Array
    covariances: Callable[[], Array]


class Filters(NamedTuple):
    """The filter in use, and two with the wide prior, which are None once the test is over."""

    current: Any
    wide: Any
    test: Any


@cache
def prior(sensors: int, bias_sigma: float = USUAL_BIAS) -> Any:
    """Return an `Estimate` of arrays (sensors, ...), which must not be changed."""
    fields: Any = zip(
        attitude_filter.prior(TUNING._replace(gyro_bias=bias_sigma)), _ESTIMATE, strict=True
    )
    rows = [np.array([*flat(x)]).reshape(operand.shape) for x, operand in fields]
    return Estimate._make(np.repeat(x[None], sensors, axis=0) for x in rows)


def priors(sensors: int) -> Filters:
    return Filters(prior(sensors), prior(sensors, WIDE_BIAS), prior(sensors, WIDE_BIAS))


def starts(
    blocks: Blocks, tilt_variance: float, force: Array, field: Array, has_mag: bool
) -> Array:
    """Pack a `Start` for each block, from vectors (cuts, sensors, 3) in the sensor's frame."""
    packed = np.zeros((len(blocks.firsts), force.shape[1], len(flat(Start()))))
    variances = np.broadcast_to([tilt_variance, UNKNOWN_HEADING], (*force.shape[:2], 2))
    packed[blocks.is_cut] = np.concatenate([variances, force, np.nan_to_num(field)], axis=-1)
    if not has_mag and blocks.readings.times_ns[0] == 0:
        # The first heading defines north, and so has no error.
        packed[0, :, 1] = 0
    return packed


def starts_from_readings(blocks: Blocks, has_mag: bool) -> Array:
    first = blocks.readings.rows(blocks.firsts[blocks.is_cut])
    return starts(blocks, ROUGH_TILT, first.accel, first.mag, has_mag)


def filtered(last: Any, integrals: Array, starts: Array, field_may_change: bool = True) -> Any:
    return _filter(last, integrals, starts, np.full(starts.shape[:2], float(field_may_change)))


class BiasTest(NamedTuple):
    """How the test stands after some blocks."""

    wins: Array  # (sensors,): the block at whose end the wide prior wins, or infinity
    chances: Array  # (blocks, sensors): its probability as each opens, while the test is open
    filter: Any  # None if every sensor is decided


def bias_test(test: Any, usual: Any, blocks: Blocks, integrals: Array, starts: Array) -> BiasTest:
    """Run the `test` filter beside the states of the `usual` one, until each sensor is decided."""
    wins, is_open = np.full(len(test.values), np.inf), np.ones(len(test.values), bool)
    chances = [_chance(_log_bayes_factor(test))[None]]
    for first in range(0, len(integrals), _BLOCKS_AT_A_TIME):
        rows = slice(first, min(first + _BLOCKS_AT_A_TIME, len(integrals)))
        steady, field_seconds = _without_field_in_motion(integrals[rows])
        states = filtered(test, steady, starts[rows])
        evidence = _log_bayes_factor(states)
        strays = usual.memory[rows, :, _SWAY] > _STRAYING**2 * states.memory[..., _SWAY]
        is_large = (evidence > _LOG_BAYES_FACTOR) & (strays | (field_seconds > 0))
        is_known = states.covariance[..., BIAS_VARIANCES].max(axis=-1) < (USUAL_BIAS / 2) ** 2
        is_late = blocks.readings.times_ns[blocks.firsts[rows], None] >= _LONGEST_TEST_NS
        is_decided = (is_large | (is_known & (evidence < 0)) | is_late) & is_open
        index = is_decided.argmax(axis=0)
        has_won = (is_decided & is_large)[index, np.arange(len(index))]
        wins[has_won] = first + index[has_won]
        stays_open = is_open & (is_decided.cumsum(axis=0) == 0)
        chances.append(_chance(evidence) * stays_open)
        is_open = stays_open[-1]
        if not is_open.any():
            return BiasTest(wins, np.concatenate(chances), None)
        test = _row(states, -1)
    return BiasTest(wins, np.concatenate(chances), test)


def _row(states: Any, block: int) -> Any:
    return Estimate._make(x[block].copy() for x in states)


def _log_bayes_factor(wide: Any) -> Array:
    """Weigh the wide prior against the usual one, by the Savage-Dickey ratio on each axis."""
    extra = USUAL_BIAS**-2 - WIDE_BIAS**-2
    ratio = 1 + extra * wide.covariance[..., BIAS_VARIANCES]
    by_mean = wide.values[..., GYRO_BIAS] ** 2 * extra / ratio
    return (by_mean + np.log(ratio * (USUAL_BIAS / WIDE_BIAS) ** 2)).sum(axis=-1) / 2


def _chance(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2


def causal(blocks: Blocks, last: Filters, has_mag: bool) -> tuple[Result, Filters]:
    """Return the result, and the filters as they stood before the last block, which may be open."""
    integrals, initial = blocks.integrals(), starts_from_readings(blocks, has_mag)
    (current, wide, test), states = last, filtered(last.current, integrals, initial)
    doubts = None
    if test is not None:
        wins, chances, test = bias_test(test, states, blocks, integrals[:-1], initial)
        tested = (x[: len(chances)] for x in (states.opening, integrals, initial))
        doubts = partial(_spread_of_hypotheses, wide, chances, *tested)
        for sensor in np.flatnonzero(np.isfinite(wins)):
            own = slice(sensor, sensor + 1)
            start = Estimate._make(x[own] for x in wide)
            winner = filtered(start, integrals[:, own], initial[:, own])
            for name, ours, theirs in zip(Estimate._fields, states, winner, strict=True):
                # A block is opened before its end is known.
                first = int(wins[sensor]) + name.startswith("opening")
                ours[first:, own] = theirs[first:]
    values = np.concatenate([current.values[None], states.values[:-1]])
    wxyz = blocks.propagate(states.opening, values[..., GYRO])
    covariances = partial(_causal_covariances, blocks, states.opening_covariance, doubts)
    if len(values) > 1:
        current = _row(states, -2)
        wide = test and _row(filtered(wide, integrals[:-1], initial[:-1]), -1)
    biases = blocks.for_each_sample(values[..., GYRO_BIAS])
    return Result(wxyz, biases, covariances), Filters(current, wide, test)


def _spread_of_hypotheses(
    wide: Any, chances: Array, openings: Array, integrals: Array, starts: Array
) -> Array:
    """Return the covariances (blocks, sensors, 3, 3) that come of the wide prior being right."""
    other = SO3._wrap(filtered(wide, integrals, starts).opening)
    gap = other.minus(SO3._wrap(openings), frame="space")
    return chances[..., None, None] * gap[..., :, None] * gap[..., None, :]


def _causal_covariances(
    blocks: Blocks, openings: Array, doubts: Callable[[], Array] | None
) -> Array:
    if doubts:
        openings, spread = openings.copy(), doubts()
        openings[: len(spread)] += spread
    return blocks.for_each_sample(openings) + blocks.drift_variances()[..., None, None] * np.eye(3)
