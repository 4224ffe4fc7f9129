"""EuRoC: nanoseconds, then a position and a quaternion with its scalar first, or the rates.

The columns are those of dataset_load_sensor_data.m in https://github.com/ethz-asl/dataset_tools.
"""

from __future__ import annotations

from ..profile import Choice, Profile
from ..table.layout import Layout
from .tum import time_position_quaternion


def _places(layout: Layout, gyro: bool) -> Choice | None:
    if gyro:
        return Choice("gyro", [1, 2, 3], [], [0]) if layout.width == 7 else None
    # The files of the IMU and of the laser tracker have names, and no pose.
    is_other = layout.names and layout.width < 8
    return None if is_other else time_position_quaternion(layout, "wxyz")


PROFILE = Profile(
    "euroc",
    sign=r"q_rs_w\b|w_rs_s_x\b|p_rs_r_x\b",
    units={"time": "ns", "position": "m", "gyro": "rad/s"},
    places=_places,
    written_as="euroc",
)
