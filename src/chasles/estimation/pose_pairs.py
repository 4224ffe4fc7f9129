"""An estimate beside a reference trajectory."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.scalars import exp, sign
from ..formulas.linear import Vec
from ..formulas.operands import element, vector
from ..formulas.quaternion import Quat
from ..formulas.se3 import Pose3
from ..formulas.so3 import Rotation3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..motion.spline import Spline
from ..trajectories import Trajectory
from ..trajectories.lookup import Lookup
from . import clocks
from .closed_form import fit_frames
from .hidden import visible
from .least_squares import Residual
from .pairs import BODY, LAG, LEVER, ROUNDING, SCALE, SHIFT, UNKNOWNS, WORLD, Frames, Pairs, Start

# Rows without times pair in order, as if they were this far apart.
ROW_NS = 10**8
POSE_DATA = [element("the estimate", Pose3), element("the reference", Pose3), vector("velocity", 6)]


def _pose_error(
    world: Rotation3,
    body: Rotation3,
    shift: Vec,
    lever: Vec,
    lag: Vec,
    log_scale: Vec,
    estimate: Pose3,
    reference: Pose3,
    velocity: Vec,
) -> Vec:
    """Return the estimate less what the reference predicts of it, in the estimate's world.

    The unknowns thus multiply only the reference, so that the estimate's noise biases none.
    """
    onward = Quat.rebuilt(Vec(1.0, *velocity[:3] * (lag[0] / 2)).normalized())
    axes = Rotation3(onward @ reference.rotation.q @ body.q.conjugate())
    position = reference.translation + velocity[3:] * lag[0] - axes.apply(lever) - shift
    turn = estimate.rotation.q @ axes.q.conjugate() @ world.q
    miss = estimate.translation - world.inverse().apply(position) * exp(-log_scale[0])
    return Vec(*turn.v * (2 * sign(turn.w)), *miss)


class PosePairs(Pairs):
    """Rotations without positions are held as poses at the origin, and have one channel."""

    residual = Residual("calibrate", _pose_error, UNKNOWNS, POSE_DATA)

    def __init__(self, estimate: Trajectory, reference: Trajectory) -> None:
        self.has_times = estimate.has_times and reference.has_times
        reference, rows = visible(reference)
        if self.has_times:
            reference = reference.without_repeats()
            times, reference_times = estimate.times_ns, reference.times_ns
        else:
            times = np.arange(len(estimate)) * ROW_NS
            reference_times = times if rows is None else times[rows]
        super().__init__(times, reference_times)
        self.channels = 1 + (estimate.has_positions and reference.has_positions)
        self.unknowns = np.r_[WORLD, BODY, LAG]
        poses = reference.rotations
        if self.channels == 2:
            self.unknowns, poses = np.r_[self.unknowns, SHIFT, LEVER, SCALE], reference.poses
        max_gap = None if self.has_times else clocks.seconds(ROW_NS)
        self._covers = Lookup(reference_times, poses, "decoupled", max_gap).covers
        self.speeds = clocks.speeds(reference_times, poses.__getitem__, self.step)
        if len(poses) > 1:
            self._curve = Spline(
                reference_times, self._as_poses(poses), "decoupled", outside="hold"
            )

    def _as_poses(self, poses: Any) -> SE3:
        if self.channels == 2:
            return poses
        return SE3.from_rotation(poses.rotation if isinstance(poses, SE3) else poses)

    def covers(self, rows: Array, offset: int) -> Array:
        return self._covers(self.times[rows] + offset)

    def observed(self, poses: Any, rows: Array) -> Array:
        return self._as_poses(poses)._data

    def reference_at(self, rows: Array, offset: int) -> tuple[Array, Array, Array]:
        # Over whole samples to either side, a slope is free of the noise of the value between.
        span = self.reference_step * max(1, self.step // (4 * self.reference_step))
        times = self.times[rows] + offset + span * np.array([[0], [-1], [1], [-2], [2]])
        poses, h = self._curve(times), clocks.seconds(span)
        r, p = poses.rotation, poses.translation
        back, on, far_back, far_on = np.c_[r[1:].minus(r[0], frame="space"), p[1:] - p[0]]
        # A chord cuts the corner, by half the acceleration times the times to both samples.
        after = np.searchsorted(self.reference_times, times[0]).clip(
            1, len(self.reference_times) - 1
        )
        gaps = clocks.seconds(self.reference_times[[after - 1, after]] - times[0])
        bend = (back + on) * (gaps.prod(0) / (2 * h * h) * self._covers(times[1:3]).all(0))[:, None]
        values = SE3.from_parts(SO3.exp(bend[:, :3]) @ r[0], p[0] + bend[:, 3:])
        return values._data, (on - back) / (2 * h), (far_on - far_back) / (4 * h)

    def centred(self, frames: Frames, observed: Array) -> Array:
        return observed - np.append(np.zeros(4), frames.centre)

    def implied(self, frames: Frames, observed: Array) -> Array:
        poses = SE3._wrap(observed)
        axes = frames.world @ poses.rotation
        origin = frames.world.apply(poses.translation * frames.scale) + frames.shift
        return SE3.from_parts(axes @ frames.body, origin + axes.apply(frames.lever))._data

    def floors(self, observed: Array) -> Array:
        size = np.ptp(observed[:, 4:], axis=0).max()
        return ROUNDING * np.array([1, size or 1])[: self.channels]

    def start(self, observed: Array, reference: Array) -> Start:
        return fit_frames(SE3._wrap(observed), SE3._wrap(reference), self.channels == 2)
