"""3D rotations and rigid motion on NumPy, PyTorch and JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import losses, symmetry
from .engine.errors import InvalidItemError
from .engine.threads import get_num_threads, set_num_threads
from .groups.conversion import convert
from .groups.quaternions import wxyz, xyzw
from .groups.se2 import SE2
from .groups.se3 import SE3, Screw
from .groups.so2 import SO2
from .groups.so3 import SO3
from .motion.interpolation import interpolate
from .storage import restore as _restore  # noqa: F401

__version__ = "0.4.0"

# These load on first use, which keeps `import chasles` quick and free of optional packages.
_AREAS = {
    "groups.sim3": "Sim3",
    "motion.spline": "Spline",
    "motion.rates": "change_frame velocity",
    "trajectories.integration": "integrate",
    "motion.euler_rates": "euler_rate_condition euler_rate_matrix euler_rate_matrix_inv",
    "motion.series": "align_signs cumulative_product unwrap_euler",
    "stats": "Gaussian IsotropicGaussian MatrixFisher fuse mean median",
    "kinematics": "Chain",
    "estimation.calibration": "calibrate",
    "trajectories": "FrameGraph Trajectory compare",
    "io": "Positions read read_gyro read_positions",
    "trajectories.joints": "joint_angles",
    "trajectories.cycles": "cycles",
    "sensors.markers": "Markers",
    "io.markers": "read_markers",
    "io.imu": "read_imu",
    "io.robots.bvh": "read_bvh",
    "estimation.pose_graph": "PoseGraph",
    "io.g2o": "read_g2o",
    "auditing": "audit audit_function audit_pipeline",
}
_HOMES = {name: area for area, names in _AREAS.items() for name in names.split()}

if TYPE_CHECKING:
    from . import imu as imu
    from . import io as io
    from . import kinematics as kinematics
    from . import nn as nn
    from . import plot as plot
    from .auditing import audit, audit_function, audit_pipeline
    from .estimation.calibration import calibrate
    from .estimation.pose_graph import PoseGraph
    from .groups.sim3 import Sim3
    from .io import Positions, read, read_gyro, read_positions
    from .io.g2o import read_g2o
    from .io.imu import read_imu
    from .io.markers import read_markers
    from .io.robots.bvh import read_bvh
    from .kinematics import Chain
    from .motion.euler_rates import euler_rate_condition, euler_rate_matrix, euler_rate_matrix_inv
    from .motion.rates import change_frame, velocity
    from .motion.series import align_signs, cumulative_product, unwrap_euler
    from .motion.spline import Spline
    from .sensors.markers import Markers
    from .stats import Gaussian, IsotropicGaussian, MatrixFisher, fuse, mean, median
    from .trajectories import FrameGraph, Trajectory, compare
    from .trajectories.cycles import cycles
    from .trajectories.integration import integrate
    from .trajectories.joints import joint_angles
else:

    def __getattr__(name: str) -> Any:
        if name in ("imu", "io", "kinematics", "nn", "plot"):
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


__all__ = [
    "SE2",
    "SE3",
    "SO2",
    "SO3",
    "Chain",
    "FrameGraph",
    "Gaussian",
    "InvalidItemError",
    "IsotropicGaussian",
    "Markers",
    "MatrixFisher",
    "PoseGraph",
    "Positions",
    "Screw",
    "Sim3",
    "Spline",
    "Trajectory",
    "align_signs",
    "audit",
    "audit_function",
    "audit_pipeline",
    "calibrate",
    "change_frame",
    "compare",
    "convert",
    "cumulative_product",
    "cycles",
    "euler_rate_condition",
    "euler_rate_matrix",
    "euler_rate_matrix_inv",
    "fuse",
    "get_num_threads",
    "integrate",
    "interpolate",
    "joint_angles",
    "losses",
    "mean",
    "median",
    "read",
    "read_bvh",
    "read_g2o",
    "read_gyro",
    "read_imu",
    "read_markers",
    "read_positions",
    "set_num_threads",
    "symmetry",
    "unwrap_euler",
    "velocity",
    "wxyz",
    "xyzw",
]
