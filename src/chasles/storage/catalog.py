"""The types that are stored. Files hold these names, so a name stays when its class moves."""

from __future__ import annotations

from importlib import import_module
from typing import Any

# For each module, or package that exports them: named tuples, dataclasses, exceptions, PyTorch
# modules, and classes whose `__getstate__` gives a dictionary for their `__setstate__`.
HOMES = {
    "auditing": "Finding Report",
    "engine.errors": "InvalidItemError",
    "estimation.calibration": "Calibration Sigma",
    "estimation.pose_graph": "GraphSolution PoseGraph",
    "groups.quaternions": "wxyz xyzw",
    "groups.rotation": "Alignment",
    "groups.se2": "SE2",
    "groups.se3": "SE3 Screw",
    "groups.sim3": "Sim3",
    "groups.so2": "SO2",
    "groups.so3": "SO3",
    "io": "Gyro Recording",
    "io.options": "FileError IdleOptionError NoSamplesError TooFewColumnsError",
    "kinematics": "Chain Clip InverseResult Joint Mimic PathResult",
    "motion.spline": "Spline",
    "nn": "FisherHead GroupParameter PoseHead RotationHead",
    "sensors.log": "ImuLog",
    "sensors.markers": "Markers",
    "sensors.orientation": "Orientation",
    "sensors.preintegration": "Increments",
    "sensors.tracker": "Tracker",
    "stats.distributions": "IsotropicGaussian MatrixFisher",
    "stats.gaussian": "Gaussian SigmaPoints UncertainVector",
    "symmetry": "Cylindrical",
    "trajectories": "Comparison FrameGraph Trajectory",
    "trajectories.cycles": "Cycles",
    "trajectories.joints": "JointAngles",
    "trajectories.metrics": "Drift Errors RelativeErrors",
    "trajectories.pairing": "Indices",
    "trajectories.positions": "Positions",
    "trajectories.trajectory": "DataWarning",
    "trajectories.velocities": "ScrewAxes UncertainVelocity",
}
HOME_OF = {name: home for home, names in HOMES.items() for name in names.split()}


def named(name: str) -> Any:
    return getattr(import_module(f"chasles.{HOME_OF[name]}"), name)
