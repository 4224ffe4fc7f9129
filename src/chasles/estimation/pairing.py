"""Choosing the pairs that suit a reference of poses or of positions."""

from __future__ import annotations

from dataclasses import replace

from ..engine.arrays import Array
from ..trajectories import Trajectory
from ..trajectories.names import require_same_order
from ..trajectories.positions import Positions
from .pose_pairs import PosePairs
from .position_pairs import PositionPairs


def paired_rows(
    estimate: Trajectory, reference: Trajectory | Positions, rows: Array, count: int
) -> Trajectory | Positions:
    """Without times, cut the reference as the estimate was: to these `rows` of `count`."""
    if not isinstance(reference, Trajectory | Positions):
        raise TypeError(f"expected a Trajectory, not {type(reference).__name__}")
    times = reference._times if isinstance(reference, Trajectory) else reference.times_ns
    if estimate.has_times and times is not None:
        return reference
    if len(reference) != count:
        raise ValueError(
            f"without times, {count} and {len(reference)} poses cannot be paired: "
            "read them with times= (--times) or rate= (--rate)"
        )
    if isinstance(reference, Positions):
        cut = slice(None) if rows is None else rows
        return replace(reference, times_ns=None, positions=reference.positions[cut])
    reference = reference if rows is None else reference[rows]
    require_same_order(estimate.names, reference.names)
    return reference


def trajectory_pairs(estimate: Trajectory, reference: Trajectory | Positions) -> PosePairs:
    if isinstance(reference, Positions):
        return PositionPairs(estimate, reference.as_trajectory())
    return PosePairs(estimate, reference)
