"""Samples that measure nothing: the hidden (NaN) ones, and those that are frozen."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..trajectories import Trajectory
from .pairs import FEWEST_SAMPLES


def visible(trajectory: Trajectory) -> tuple[Trajectory, Array]:
    """Return the valid samples in NumPy's float64, and their rows, or None if that is all."""
    if not isinstance(trajectory, Trajectory):
        raise TypeError(f"expected a Trajectory, not {type(trajectory).__name__}")
    poses, covariances = trajectory.poses.like(np.zeros(0)), trajectory._covariances
    covariances = None if covariances is None else to_numpy(covariances)
    whole = trajectory._with(poses, trajectory._times, covariances)
    valid = np.isfinite(poses._data.sum(-1))
    if not valid.any():
        raise ValueError("a trajectory has no valid pose")
    return (whole, None) if valid.all() else (whole[valid], np.flatnonzero(valid))


def taken_or_hidden(trajectory: Trajectory, rows: Array) -> Trajectory:
    """Return the poses at these rows, without times. The row -1 gives a hidden pose."""
    poses = trajectory.poses.like(np.zeros(0))
    twist = np.full((1, 6 if trajectory.has_positions else 3), np.nan)
    padded = poses.concatenate([poses, type(poses).exp(twist, invalid="nan")])
    return Trajectory(padded[rows], length_unit=trajectory.length_unit)


def without_frozen(trajectory: Trajectory, rows: Array) -> tuple[Trajectory, Array]:
    """Cut what `visible` returns to the poses that differ from the one before, if enough do.

    A tracker that is lost writes its last pose, or the identity, again and again.
    """
    data = trajectory.poses._data
    fresh = np.flatnonzero(np.append(True, (data[1:] != data[:-1]).any(-1)))
    if not FEWEST_SAMPLES <= len(fresh) < len(data):
        return trajectory, rows
    return trajectory[fresh], fresh if rows is None else rows[fresh]
