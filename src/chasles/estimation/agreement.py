"""Whether a fit explains the motion at all, since the best of wrong models still has a best fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from .fitting import Fit, linearized
from .gyro_pairs import GyroPairs
from .noise import GLITCH, Noise, lengths, median, running_median, trimmed_rms
from .pairs import ROUNDING, UNRELATED, Pairs, PosesAt

# No tracker's errors reach this share of the motion, plus this angle.
_LARGEST_SHARE, _LARGEST_ANGLE = 0.25, math.radians(5)
# Two slopes of a real motion differ by less than this share. Those of a random walk differ by 0.7.
_SMOOTH = 0.35
# Strays are looked for in this many rows. A run of up to the second number is only a glitch.
_ROWS, _BRIEF = 1000, 10


class Agreement(NamedTuple):
    """One entry for each channel."""

    shares: Array
    """The errors as a share of the estimate's motion: overall, or scale by scale if less."""
    unexplained: Array
    """The reference clearly moves, and the estimate does not follow."""


def agreement(pairs: Pairs, poses_at: PosesAt, found: Fit) -> Agreement:
    estimate, floor = pairs.estimate_at(poses_at, found.rows, found.frames), 1e-300
    reference, slope, other_slope = pairs.reference_at(found.rows, found.offset)
    # Against a reference that stands still, the errors are the motion itself.
    middle = np.tile(reference[len(estimate) // 2], (len(estimate), 1))
    still = pairs.residual.values(*found.frames.operands(), estimate, middle, slope)
    motion = pairs.by_channel(still)[..., 0]
    overall = found.errors / (trimmed_rms(lengths(motion - median(motion)).T) + floor)
    shares = np.minimum(
        overall, np.exp(found.misfit - Noise(motion, pairs.floors(estimate)).misfit())
    )
    speed, roughness = (
        trimmed_rms(lengths(pairs.by_channel(x)[..., 0]).T) for x in (slope, slope - other_slope)
    )
    moves = roughness < _SMOOTH * speed
    if isinstance(pairs, GyroPairs):
        # Rates from differences are far noisier than poses.
        return Agreement(shares, moves & (shares > UNRELATED))
    unexplained = moves & (shares > _LARGEST_SHARE)
    unexplained[0] = found.errors[0] * (shares[0] - _LARGEST_SHARE) > _LARGEST_ANGLE * shares[0]
    return Agreement(shares, unexplained)


def strays(pairs: Pairs, poses_at: PosesAt, found: Fit, spread: Array) -> Array:
    """Mask the estimate's rows in stretches that a fit, perhaps of other rows, does not explain.

    Such a stretch has the errors of a glitch throughout, and somewhere those that no tracker has,
    beside the `spread` (channels,) of the reference's motion. That is hysteresis (Canny, 1986).
    """
    rows = pairs.rows(found.offset, _ROWS, with_rest=True)
    errors = running_median(lengths(linearized(pairs, poses_at, found, rows)[0]), _BRIEF)
    limits = _LARGEST_SHARE * spread / pairs.error_units(found.frames)
    limits[0] += _LARGEST_ANGLE
    is_large = (errors > GLITCH * found.errors + ROUNDING) & np.isfinite(spread)
    # A tracker that is lost may repeat its last pose, which the body can pass again.
    is_frozen = ~np.diff(poses_at(rows)._data, axis=0, prepend=np.nan).any(-1)
    is_odd = is_large.any(-1) | is_frozen
    runs = np.cumsum(~is_odd)
    is_stray = is_odd & np.isin(runs, runs[(is_large & (errors > limits)).any(-1)])
    return np.interp(np.arange(len(pairs.times)), rows, is_stray) > 0
