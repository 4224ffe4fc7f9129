"""An IMU's readings in a ROS bag (sensor_msgs, and REP 145) or a PX4 log."""

from __future__ import annotations

import os
from array import array
from dataclasses import replace

import numpy as np

from ...engine.arrays import Array
from ...trajectories import clock
from ..options import NoSamplesError, Options, Path
from ..recording import Recording
from .samples import IMU, Samples
from .topics import chosen_topic

_MAGNETIC_FIELD = "sensor_msgs/msg/MagneticField"


def read_imu_messages(path: Path, format: str, options: Options, mag: bool) -> Recording:
    """Return rows of the gyro, the accelerometer and any magnetometer, side by side."""
    options.allow_only(path, "an IMU's messages", "topic")
    return (_bag if format == "bag" else _ulog)(path, options.topic or "", mag)


def _bag(path: Path, wanted: str, mag: bool) -> Recording:
    from .storage import opened

    with opened(path) as bag:
        choices = [name for name, kind in bag.types.items() if kind == IMU]
        if not choices:
            raise NoSamplesError(path, f"no topic holds {IMU}")
        topic = chosen_topic(path, wanted, choices, choices, True)
        samples, forces = Samples(IMU, gyro=True), array("d")
        for _, number, logged_ns, message in bag.messages([topic]):
            samples.add(number, logged_ns, message)
            a, is_known = (
                message.linear_acceleration,
                message.linear_acceleration_covariance[0] != -1,
            )
            forces.extend((number, *((a.x, a.y, a.z) if is_known else (np.nan,) * 3)))
        rows, accel = samples.recording(path, topic), np.array(forces).reshape(-1, 4)
        if len(samples.frames) > 1:
            raise NoSamplesError(path, f"{topic} mixes the frames {sorted(samples.frames)}")
        rows = _beside(rows, accel[np.isin(accel[:, 0], rows.lines), 1:])
        rows = _whole(rows, topic)
        # Only a field in the IMU's own frame is along the same axes.
        ((frame, _),) = samples.frames
        fields = {}
        for name in [name for name, kind in bag.types.items() if mag and kind == _MAGNETIC_FIELD]:
            if found := [
                (m.header.stamp.sec * clock.NS_PER_SECOND + m.header.stamp.nanosec or logged_ns, m)
                for _, _, logged_ns, m in bag.messages([name])
                if m.header.frame_id == frame
            ]:
                fields[name] = found
            else:
                rows.remarks.append(f"left out {name}, which is not in the IMU's frame {frame!r}")
    if len(fields) != 1:
        rows.remarks.extend(f"left out {name}, one of several magnetometers" for name in fields)
        return rows
    (found,) = fields.values()
    values = [(m.magnetic_field.x, m.magnetic_field.y, m.magnetic_field.z) for _, m in found]
    return _with_field(rows, np.array([time for time, _ in found]), np.array(values))


def _ulog(path: Path, wanted: str, mag: bool) -> Recording:
    from . import ulog

    logged, is_damaged = ulog._load(path, ("sensor_combined", "vehicle_magnetometer"))
    topics = {x.label: x for x in logged}
    if "sensor_combined" not in topics:
        raise NoSamplesError(path, "there is no sensor_combined, the topic of the raw IMU")
    topic = topics[chosen_topic(path, wanted, ["sensor_combined"], ["sensor_combined"], True)]
    values = topic.numbers([ulog._array("gyro_rad", 3) + ulog._array("accelerometer_m_s2", 3)])
    if values is None:
        raise NoSamplesError(path, "sensor_combined lacks the gyro or the accelerometer")
    rows = _whole(ulog._recording(path, topic, "gyro", values), topic.label)
    rows.remarks.extend(["parts of the log are damaged, and were skipped"] * is_damaged)
    compass = topics.get("vehicle_magnetometer", topic)
    field = compass.numbers([ulog._array("magnetometer_ga", 3)]) if mag else None
    return rows if field is None else _with_field(rows, compass.times_ns, field)


def _beside(rows: Recording, values: Array) -> Recording:
    return replace(rows, values=np.hstack([rows.values, values]))


def _whole(rows: Recording, topic: str) -> Recording:
    if not (is_whole := rows.is_whole()).any():
        raise NoSamplesError(os.fspath(rows.path), f"no message of {topic} has an acceleration")
    return rows.only(is_whole)


def _with_field(rows: Recording, times_ns: Array, field: Array) -> Recording:
    """Give each reading of the field to the nearest sample, if that is within one step."""
    order = np.argsort(rows.times_ns, kind="stable")
    nearest = order[clock.nearest(rows.times_ns[order], times_ns)]
    is_near = np.abs(rows.times_ns[nearest] - times_ns) <= clock.usual_step(rows.times_ns[order])
    if not is_near.any():
        rows.remarks.append("left out the magnetometer, whose times match none of the IMU's")
    placed = np.full((len(rows), 3), np.nan)
    placed[nearest[is_near]] = field[is_near]
    return _beside(rows, placed)
