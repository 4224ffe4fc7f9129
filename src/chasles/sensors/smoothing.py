"""Orientation from a whole recording: rounds of filtering and fixed-interval smoothing.

The first round finds the initial attitude, the size of the gyro's bias, the undisturbed field and
the magnetometer's offset. The last one starts from those.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..formulas import attitude_smoother, strapdown
from ..formulas.attitude_filter import FINE_TILT
from ..formulas.attitude_model import GRAVITY, GYRO, GYRO_BIAS, MAG_DELAY
from ..formulas.attitude_monitors import FORCE_SECONDS
from ..formulas.attitude_smoother import Smoothed, SmoothedCovariance
from ..formulas.operands import scalar
from ..groups.so3 import SO3
from ..trajectories.clock import NS_PER_SECOND
from . import filtering
from .blocks import BLOCK, GYRO_ERRORS, ROTATION, Blocks
from .filtering import BIAS_VARIANCES, COVARIANCE, FLAG, MEMORY, TRIANGLE, VALUES, Result, prior
from .hard_iron import hard_iron

_smooth = Recurrence(
    "orientation",
    attitude_smoother.step,
    Smoothed._make([VALUES, ROTATION, VALUES, ROTATION]),
    *(ROTATION, VALUES, TRIANGLE, MEMORY, BLOCK, FLAG),
)
_smooth_covariance = Recurrence(
    "orientation",
    attitude_smoother.covariance_step,
    SmoothedCovariance._make([TRIANGLE, COVARIANCE]),
    *(TRIANGLE, MEMORY),
)
_block_correction = Kernel(
    "orientation", strapdown.block_correction, ROTATION, ROTATION, BLOCK, GYRO_ERRORS, FLAG
)
_means_in_world = Kernel("orientation", strapdown.means_in_world, BLOCK, ROTATION, scalar("delay"))
# Where a `Field` keeps its reference with that one's weight, and its confirmed seconds.
_REFERENCE, _CONFIRMED = slice(0, 3), 3
_LEAST_BIAS = 0.003  # rad/s
_CALIBRATIONS = 2


def smoothed(blocks: Blocks, has_mag: bool) -> Result:
    integrals, states, smooth = _first_round(blocks, has_mag)
    offsets = np.zeros((*integrals.shape[:2], 3))
    # An offset spoils the attitudes from which it is found, so the fit is repeated.
    for _ in range(_CALIBRATIONS * has_mag):
        found = _hard_iron(integrals, smooth, offsets)
        if not (found.any() or offsets.any()):
            break
        blocks.subtract_from_field(found - offsets)
        offsets, (integrals, states, smooth) = found, _first_round(blocks, has_mag)
    first, starts = _second_prior(blocks, states, smooth, has_mag)
    del states
    states = filtering.filtered(first, integrals, starts, field_may_change=False)
    smooth = _backward_pass(blocks, integrals, states)
    ends, errors = smooth.rotation, np.ascontiguousarray(smooth.values[..., GYRO])
    before = np.concatenate([ends[:1], ends[:-1]])
    openings, corrections = _block_correction(before, ends, integrals, errors, states.is_cut)
    return Result(
        blocks.propagate(openings, errors, corrections),
        blocks.for_each_sample(errors[..., :3]),
        partial(_covariances, blocks, states.covariance, states.memory, states.is_cut),
    )


def _first_round(blocks: Blocks, has_mag: bool) -> tuple[Array, Any, Any]:
    integrals, starts = blocks.integrals(), filtering.starts_from_readings(blocks, has_mag)
    usual, wide, test = filtering.priors(integrals.shape[1])
    states = filtering.filtered(usual, integrals, starts)
    is_wide = np.isfinite(filtering.bias_test(test, states, blocks, integrals, starts).wins)
    if is_wide.any():
        covariance = np.where(is_wide[:, None], wide.covariance, usual.covariance)
        states = filtering.filtered(usual._replace(covariance=covariance), integrals, starts)
    return integrals, states, _backward_pass(blocks, integrals, states)


def _backward_pass(blocks: Blocks, integrals: Array, states: Any) -> Any:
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


def _hard_iron(integrals: Array, smooth: Any, removed: Array) -> Array:
    """Return the offsets (blocks, sensors, 3), including those that were already `removed`."""
    delays = smooth.values[..., MAG_DELAY].copy()
    fields, attitudes, forces = _means_in_world(integrals, smooth.opening, delays)
    fields += np.einsum("...ij,...j->...i", attitudes, removed)
    means = [x.swapaxes(0, 1) for x in (fields, attitudes, forces - [0, 0, GRAVITY])]
    sensors = zip(*means, removed.any(axis=(0, 2)), strict=True)
    return np.stack([hard_iron(*x) for x in sensors], axis=1)


def _second_prior(blocks: Blocks, states: Any, smooth: Any, has_mag: bool) -> tuple[Any, Array]:
    """Return a prior and starts from an earlier round, with the field that held longest."""
    count, sensors = states.is_cut.shape
    first = prior(sensors)
    best = count - 1 - states.field[::-1, :, _CONFIRMED].argmax(axis=0)
    field, values, covariance = first.field.copy(), first.values.copy(), first.covariance.copy()
    field[:, _REFERENCE] = states.field[best, np.arange(sensors), _REFERENCE]
    values[:, GYRO] = smooth.values[0, :, GYRO]
    values[:, GYRO_BIAS], covariance[:, BIAS_VARIANCES] = _bias_prior(values[:, GYRO_BIAS])
    axes = SO3._wrap(smooth.opening[blocks.is_cut]).as_matrix()
    up, north = axes[..., 2, :], axes[..., 1, :]
    starts = filtering.starts(blocks, FINE_TILT, up * GRAVITY, north * has_mag, has_mag)
    return first._replace(field=field, values=values, covariance=covariance), starts


def _bias_prior(found: Array) -> tuple[Array, Array]:
    """Return a mean and a variance for the gyro's bias, by empirical Bayes from a first round.

    To start from that bias would count the samples twice, and a short recording with no rest would
    then put ever more of its travel down to bias. Only what the usual prior cannot hold is kept.
    """
    mean_square = np.mean(found**2, axis=1, keepdims=True) + _LEAST_BIAS**2
    variance = np.minimum(mean_square, filtering.USUAL_BIAS**2)
    return found * (1 - variance / mean_square), variance


def _covariances(blocks: Blocks, triangles: Array, memory: Array, is_cut: Array) -> Array:
    """Blend the covariances at a block's two ends, by where in the block the drift arises."""
    last: Any = SmoothedCovariance._make(
        [np.zeros_like(triangles[0]), np.zeros((triangles.shape[1], 3, 3))]
    )
    after = _smooth_covariance(last, triangles, memory, backwards=True).covariance
    before = np.where(is_cut[..., None, None] > 0, after, np.roll(after, 1, axis=0))
    drift = blocks.drift_variances()[..., None, None]
    share = drift / blocks.for_each_sample(drift[blocks.firsts + blocks.counts - 1])
    covariances = blocks.for_each_sample(after - before)
    covariances *= share
    covariances += blocks.for_each_sample(before)
    covariances += drift * (1 - share) * np.eye(3)
    return covariances
