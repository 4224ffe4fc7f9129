"""Robots and skeletons: forward and inverse kinematics, Jacobians, and recorded motion."""

from .chain import Chain
from .clip import Clip
from .joints import Joint, Mimic
from .skeletons import world_poses
from .targets import InverseResult, PathResult

__all__ = ["Chain", "Clip", "InverseResult", "Joint", "Mimic", "PathResult", "world_poses"]
