"""The poses or angular rates in ROS's standard messages (common_interfaces, and REP 103)."""

from __future__ import annotations

import math
import os
from array import array
from operator import attrgetter
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...trajectories.clock import NS_PER_SECOND
from ..options import NoSamplesError, Path
from ..recording import Recording

IMU, ODOMETRY = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry"
TRANSFORM = "geometry_msgs/msg/TransformStamped"
_WITH_COVARIANCE = ("pose.pose.orientation", "pose.pose.position", "pose.covariance")
# Where each type of message keeps its orientation, its position and its covariance.
POSES = {
    "geometry_msgs/msg/Pose": ("orientation", "position", None),
    "geometry_msgs/msg/PoseStamped": ("pose.orientation", "pose.position", None),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _WITH_COVARIANCE,
    "geometry_msgs/msg/QuaternionStamped": ("quaternion", None, None),
    TRANSFORM: ("transform.rotation", "transform.translation", None),
    ODOMETRY: _WITH_COVARIANCE,
    IMU: ("orientation", None, "orientation_covariance"),
}
RATES = {
    IMU: "angular_velocity",
    ODOMETRY: "twist.twist.angular",
    "geometry_msgs/msg/TwistStamped": "twist.angular",
}


class Samples:
    """Gathers the messages of one topic. `frames` has each pair of their frame and child frame."""

    def __init__(self, kind: str, gyro: bool = False) -> None:
        self._gyro = gyro
        rotation, position, covariance = (RATES[kind], None, None) if gyro else POSES[kind]
        fields = [f"{rotation}.{part}" for part in ("xyz" if gyro else "xyzw")]
        fields += [f"{position}.{part}" for part in "xyz" if position]
        self._numbers_of, self._width = attrgetter(*fields), len(fields)
        self._covariance_of = attrgetter(covariance) if covariance else None
        self._marks_of = attrgetter(f"{rotation}_covariance") if kind == IMU else None
        self._numbers, self._covariances, self._times = array("d"), array("d"), array("q")
        self.frames: set[tuple[str, str]] = set()

    def add(self, number: int, logged_ns: int, message: Any) -> bool:
        """Take a message, and tell whether it holds a sample."""
        stamp = 0
        if header := getattr(message, "header", None):
            stamp = header.stamp.sec * NS_PER_SECOND + header.stamp.nanosec
            self.frames.add((header.frame_id, getattr(message, "child_frame_id", "")))
        self._times.extend((number, stamp, logged_ns))
        numbers = self._numbers_of(message)
        is_sample = self._is_sample(message, numbers)
        self._numbers.extend(numbers if is_sample else (math.nan,) * self._width)
        if self._covariance_of:
            self._covariances.frombytes(self._covariance_of(message).astype(float).tobytes())
        return is_sample

    def _is_sample(self, message: Any, numbers: tuple[float, ...]) -> bool:
        # An IMU marks what it does not measure with -1 at the start of its covariance, but many
        # drivers just leave the quaternion at zero.
        if not self._marks_of:
            return True
        return self._marks_of(message)[0] != -1 and (self._gyro or any(numbers))

    def recording(self, path: Path, name: str) -> Recording:
        numbers = np.array(self._numbers).reshape(-1, self._width)
        lines, stamps, logged = np.array(self._times).reshape(-1, 3).T
        whole = ~np.isnan(numbers).any(axis=1)
        if not whole.any():
            raise NoSamplesError(
                path, f"no message of {name} has a {'rate' if self._gyro else 'pose'}"
            )
        covariances = None
        remarks: list[str] = []
        if self._covariance_of:
            rows = np.array(self._covariances).reshape(len(whole), -1)[whole]
            covariances, remarks = _covariances(rows)
        is_stamped = stamps.any() or len(stamps) == 1
        return Recording(
            os.fspath(path),
            "bag",
            "gyro" if self._gyro else "xyzw",
            numbers[whole, :4],
            lines[whole],
            times_ns=(stamps if is_stamped else logged)[whole],
            positions=numbers[whole, 4:] if self._width == 7 else None,
            covariances=covariances,
            dropouts=lines[~whole],
            length_unit="m",
            columns={"topic": [name]},
            assumed=["the times are those of logging, as no message has a stamp"]
            * (not is_stamped),
            remarks=remarks,
        )


def _covariances(rows: Array) -> tuple[Array, list[str]]:
    """Put the rotation first. An IMU's nine numbers are all zero where it does not know them."""
    if rows.shape[1] == 36:
        return np.roll(rows.reshape(-1, 6, 6), 3, axis=(1, 2)), []
    return known_covariances(rows.reshape(-1, 3, 3), rows.any(axis=1))


def known_covariances(covariances: Array, is_known: Array) -> tuple[Array, list[str]]:
    """Keep the covariances only if each is known, as a Gaussian needs, and say what is lost."""
    if is_known.all():
        return covariances, []
    count = f"{np.count_nonzero(~is_known)} of {len(is_known)}"
    note = f"the covariance is unknown in {count} messages, so all covariances are left out"
    return None, [note] if is_known.any() else []
