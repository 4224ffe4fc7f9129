"""An estimate beside a reference that has positions alone, as from GPS or a total station."""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array
from ..engine.scalars import exp
from ..formulas.linear import Vec
from ..formulas.se3 import Pose3
from ..formulas.so3 import Rotation3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import Trajectory
from .closed_form import fit_frames
from .least_squares import Residual
from .pairs import LEVER, SHIFT, UNKNOWNS, Frames, Start
from .pose_pairs import POSE_DATA, PosePairs

# No second record confirms the estimate's turns, and its own drift could make smaller ones.
_LEAST_SWING = math.radians(5)


def _position_error(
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
    point = world.inverse().apply(reference.translation + velocity[3:] * lag[0] - shift)
    position = (point - estimate.rotation.apply(lever)) * exp(-log_scale[0])
    return Vec(0.0, 0.0, 0.0, *(estimate.translation - position))


class PositionPairs(PosePairs):
    """The reference's rotations are the identity, and the channel of turns has no error."""

    residual = Residual("calibrate", _position_error, UNKNOWNS, POSE_DATA)
    has_turns = False

    def __init__(self, estimate: Trajectory, reference: Trajectory) -> None:
        if not estimate.has_positions:
            raise ValueError("the reference has no rotations, and the estimate no positions")
        super().__init__(estimate, reference)

    def start(self, observed: Array, reference: Array) -> Start:
        path = SE3.from_translation(observed[..., 4:])
        start = fit_frames(path, SE3._wrap(reference), with_positions=True)
        return start._replace(frames=start.frames._replace(body=SO3.identity(len(observed))))

    def unobservable(self, frames: Frames, observed: Array) -> Array:
        axes = SE3._wrap(observed).rotation.as_matrix().mean(0)
        squared_cosines, levers = np.linalg.eigh(axes.T @ axes)
        levers = levers[:, squared_cosines > math.cos(_LEAST_SWING) ** 2]
        steps = np.zeros((14, levers.shape[1]))
        steps[LEVER], steps[SHIFT] = levers, -frames.world.as_matrix() @ axes @ levers
        return steps / math.sqrt(2)
