"""Whether a fit explains the motion at all, since the best of wrong models still has a best fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from .fitting import Fit
from .gyro_pairs import GyroPairs
from .noise import Noise, lengths, median, trimmed_rms
from .pairs import UNRELATED, Pairs, PosesAt

# No tracker's errors reach this share of the motion, plus this angle.
_LARGEST_SHARE, _LARGEST_ANGLE = 0.25, math.radians(5)
# Two slopes of a real motion differ by less than this share. Those of a random walk differ by 0.7.
_SMOOTH = 0.35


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
