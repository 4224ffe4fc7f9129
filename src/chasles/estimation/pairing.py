"""Choosing the pairs that suit a reference of poses or of positions."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from ..engine.arrays import Array
from ..trajectories import Trajectory
from ..trajectories.names import namesakes
from ..trajectories.positions import Positions
from .hidden import taken_or_hidden
from .pose_pairs import PosePairs
from .position_pairs import PositionPairs


def paired_rows(
    estimate: Trajectory, reference: Trajectory | Positions, rows: Array, count: int
) -> Trajectory | Positions:
    """Without times, give the reference a row for each of the estimate's.

    They pair by their names, or else in order: the estimate is these `rows` of `count`.
    """
    if not isinstance(reference, Trajectory | Positions):
        raise TypeError(f"expected a Trajectory, not {type(reference).__name__}")
    times = reference._times if isinstance(reference, Trajectory) else reference.times_ns
    shared = None
    if isinstance(reference, Trajectory):
        shared = namesakes(estimate, reference, by_times=True, any_offset=True)
    if estimate.has_times and times is not None:
        return reference
    if shared:
        sources = np.full(len(estimate), -1)
        sources[shared[0]] = shared[1]
        return taken_or_hidden(cast(Trajectory, reference), sources)
    if len(reference) != count:
        raise ValueError(
            f"without times, {count} and {len(reference)} poses cannot be paired: "
            "read them with times= (--times) or rate= (--rate)"
        )
    cut = np.arange(count) if rows is None else rows
    if isinstance(reference, Positions):
        return replace(reference, times_ns=None, positions=reference.positions[cut])
    own = reference[cut]
    # Its names tell nothing here, and would keep a report's figures from pairing likewise.
    return own._of(own.poses, own._times, own._covariances, own.length_unit)


def trajectory_pairs(estimate: Trajectory, reference: Trajectory | Positions) -> PosePairs:
    if isinstance(reference, Positions):
        return PositionPairs(estimate, reference.as_trajectory())
    return PosePairs(estimate, reference)
