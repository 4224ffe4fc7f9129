"""PX4's flight logs, through pyulog. The fields are those of PX4/px4_msgs, from 1.13 to 1.18.

Bodies are forward-right-down, quaternions are (w, x, y, z) from body to world, and times are
microseconds. Nothing is turned into other axes.
"""

from __future__ import annotations

import io
import os
from contextlib import redirect_stdout
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...groups.so3 import SO3
from ...trajectories import clock
from ..options import FileError, NoSamplesError, Options, Path, option
from ..recording import Recording
from .samples import known_covariances
from .topics import OPTIONS, chosen_topic, with_options

# Each topic of positions, and the topic of attitudes that goes with it.
_ATTITUDES = {
    f"{source}_local_position{suffix}": f"{source}_attitude{suffix}"
    for source, suffix in [
        ("vehicle", ""),
        ("vehicle", "_groundtruth"),
        ("estimator", ""),
        ("external_ins", ""),
    ]
}
_ODOMETRY = (
    "vehicle_odometry",
    "vehicle_visual_odometry",
    "vehicle_mocap_odometry",
    "estimator_odometry",
)
_POSES = (*_ATTITUDES, *_ATTITUDES.values(), *_ODOMETRY)
_GYROS = (
    "sensor_combined",
    "vehicle_angular_velocity",
    "vehicle_angular_velocity_groundtruth",
    "sensor_gyro",
)
_RATES = (*_GYROS, *_ATTITUDES.values(), *_ODOMETRY)


def _array(name: str, size: int) -> tuple[str, ...]:
    return tuple(f"{name}[{i}]" for i in range(size))


# The names that a quantity has in any topic or version. The first that a topic has counts.
_QUATERNION = [_array("q", 4)]
_POSITION = [_array("position", 3), ("x", "y", "z")]
_RATE = [
    *(_array(name, 3) for name in ("gyro_rad", "xyz", "angular_velocity")),
    ("rollspeed", "pitchspeed", "yawspeed"),
    ("x", "y", "z"),
]
_NED, _FRD = "north-east-down", "forward-right-down at some fixed heading"
_WORLDS = {"pose_frame": {1: _NED, 2: _FRD}, "local_frame": {0: _NED, 1: _FRD}}
_RESETS = ("quat_reset_counter", "xy_reset_counter", "z_reset_counter", "reset_counter")


class _Topic(NamedTuple):
    """One instance of a topic. Those after the first are labelled as in "sensor_gyro:1"."""

    name: str
    instance: int
    fields: dict[str, Array]

    @property
    def label(self) -> str:
        return f"{self.name}:{self.instance}" if self.instance else self.name

    @property
    def times_ns(self) -> Array:
        # The time of publication comes later than that of the sample, which some leave at zero.
        sampled = self.fields.get("timestamp_sample")
        times = sampled if sampled is not None and sampled.all() else self.fields["timestamp"]
        return times.astype(np.int64) * 1000

    def numbers(self, spellings: list[tuple[str, ...]]) -> Array:
        for names in spellings:
            if all(name in self.fields for name in names):
                return np.stack([self.fields[name] for name in names], axis=1, dtype=float)
        return None

    def quaternions(self) -> Array:
        """Return the attitudes, with NaN for the zeros that an estimator starts with."""
        q = self.numbers(_QUATERNION)
        return np.where(q.any(axis=1, keepdims=True), q, np.nan)

    def positions(self) -> Array:
        flags = self.numbers([("xy_valid", "z_valid")])
        positions = self.numbers(_POSITION)
        return positions if flags is None else np.where(flags.all(1)[:, None], positions, np.nan)


def read_ulog(path: Path, options: Options, gyro: bool) -> Recording:
    options.allow_only(path, "a ULog", *OPTIONS)
    logged, is_damaged = _load(path, _RATES if gyro else _POSES)
    topics = {x.label: x for x in logged if (_has_rates(x) if gyro else _has_poses(x, logged))}
    usual = [x for x in (_GYROS[:2] if gyro else _usual_poses(topics)) if x in topics]
    wanted = (options.topic or "").removesuffix(":0")
    topic = topics[chosen_topic(path, wanted, list(topics), usual[:1] or list(topics), gyro)]
    if gyro:
        recording = _recording(path, topic, "gyro", topic.numbers(_RATE))
    else:
        recording = _poses(path, topic, topics)
    if is_damaged:
        recording.remarks.append("parts of the log are damaged, and were skipped")
    if not wanted and len(topics) > 1:
        recording.assumed.append(f"the topic is {topic.label}, of {', '.join(topics)}")
    return with_options(recording, options)


def _load(path: Path, names: tuple[str, ...]) -> tuple[list[_Topic], bool]:
    """Return the topics with these names, and whether the log is damaged."""
    try:
        from pyulog import ULog  # type: ignore[import-untyped]
    except ImportError:
        raise ImportError('reading ULog needs an extra: pip install ".[ulog]" in a clone') from None
    # pyulog prints what it finds damaged, which would end up among the command's output.
    with open(path, "rb") as file, redirect_stdout(io.StringIO()):
        try:
            log = ULog(file, list(names))
        except Exception as error:
            # Its versions differ in what they raise for a file that is no ULog.
            raise FileError(path, f"the ULog cannot be read: {error}") from error
    return [_Topic(x.name, x.multi_id, x.data) for x in log.data_list], log.file_corruption


def _has_rates(topic: _Topic) -> bool:
    return topic.numbers(_RATE if topic.name in _GYROS else _RATE[:-1]) is not None


def _has_poses(topic: _Topic, logged: list[_Topic]) -> bool:
    if topic.name not in _ATTITUDES:
        return topic.numbers(_QUATERNION) is not None
    twins = (x for x in logged if x[:2] == (_ATTITUDES[topic.name], topic.instance))
    return topic.numbers(_POSITION) is not None and any(_has_poses(x, logged) for x in twins)


def _usual_poses(topics: dict[str, _Topic]) -> list[str]:
    """List the vehicle's own estimates, the fullest first. Indoors, it often has no position."""
    local = topics.get("vehicle_local_position")
    has_positions = local is not None and not np.isnan(local.positions()).any(axis=1).all()
    return ["vehicle_local_position"] * has_positions + ["vehicle_attitude"]


def _poses(path: Path, topic: _Topic, topics: dict[str, _Topic]) -> Recording:
    if topic.name in _ATTITUDES:
        twin = topics[topic._replace(name=_ATTITUDES[topic.name]).label]
        positions = topic.positions()
        if np.isnan(positions).any(axis=1).all():
            advice = f"for the rotations alone, pass {option('topic', twin.label)}"
            raise FileError(path, f"no position of {topic.label} is marked as valid: {advice}")
        q, sources = _attitudes_at(path, twin, topic.times_ns), [topic, twin]
    else:
        q, sources = topic.quaternions(), [topic]
        positions = topic.positions() if topic.name in _ODOMETRY else None
        if positions is not None and np.isnan(positions).all():
            positions = None
    recording = _recording(path, topic, "wxyz", q, positions)
    return replace(recording, remarks=recording.remarks + _resets(sources, recording.times_ns))


def _attitudes_at(path: Path, topic: _Topic, times_ns: Array) -> Array:
    """Interpolate a topic's quaternions, with NaN where it has none close by."""
    attitudes = _recording(path, topic, "wxyz", topic.quaternions()).trajectory("last", sort=True)
    covered = attitudes._lookup("geodesic", None).covers(times_ns)
    q = np.full((len(times_ns), 4), np.nan)
    q[covered] = attitudes.at_ns(times_ns[covered]).as_wxyz()
    return q


def _recording(
    path: Path, topic: _Topic, rotation: str, values: Array, positions: Array = None
) -> Recording:
    whole = ~np.isnan(values if positions is None else np.c_[values, positions]).any(axis=1)
    if not whole.any():
        what = "rate" if rotation == "gyro" else "pose"
        raise NoSamplesError(path, f"no message of {topic.label} has a {what}")
    lines, covariances = np.arange(1, len(whole) + 1), None
    remarks: list[str] = []
    axes = f"the {'board' if topic.name == 'sensor_gyro' else 'body'} is forward-right-down"
    if rotation != "gyro":
        axes = f"the world is {_world(path, topic, whole)}, and {axes}"
    if positions is not None:
        covariances, remarks = _covariances(topic, whole, values)
    return Recording(
        os.fspath(path),
        "ulog",
        rotation,
        values[whole],
        lines[whole],
        times_ns=topic.times_ns[whole],
        positions=None if positions is None else positions[whole],
        length_unit="m",
        covariances=covariances,
        dropouts=lines[~whole],
        columns={"topic": [topic.label]},
        stated=[f"the axes are PX4's: {axes}"],
        remarks=remarks,
    )


def _world(path: Path, topic: _Topic, rows: Array) -> str:
    """Name the world frame, which odometry states in each message."""
    for field, names in _WORLDS.items():
        if field in topic.fields:
            codes = np.unique(topic.fields[field][rows]).tolist()
            worlds = [names.get(code, "not stated") for code in codes]
            if len(worlds) > 1:
                raise FileError(path, f"{topic.label} mixes world frames: {'; '.join(worlds)}")
            return worlds[0]
    return _NED


def _covariances(topic: _Topic, rows: Array, q: Array) -> tuple[Array, list[str]]:
    """Return odometry's covariances in the aligned frame, rotation first."""
    matrices = np.zeros((np.count_nonzero(rows), 6, 6))
    variances = topic.numbers([_array("orientation_variance", 3) + _array("position_variance", 3)])
    if variances is not None:
        matrices[:, range(6), range(6)] = variances[rows]
        # The variances of the orientation are about the body's axes.
        turns = SO3.from_wxyz(q[rows], invalid="nan").as_matrix()
        matrices[:, :3, :3] = turns @ matrices[:, :3, :3] @ turns.mT
    elif (triangle := topic.numbers([_array("pose_covariance", 21)])) is not None:
        i, j = (np.array(np.triu_indices(6)) + 3) % 6
        matrices[:, i, j] = matrices[:, j, i] = triangle[rows]
    is_known = np.isfinite(matrices).all(axis=(1, 2)) & matrices.any(axis=(1, 2))
    return known_covariances(matrices, is_known)


def _resets(sources: list[_Topic], read_ns: Array) -> list[str]:
    resets: set[int] = set()
    for topic in sources:
        for name in filter(topic.fields.__contains__, _RESETS):
            resets.update(topic.times_ns[1:][np.diff(topic.fields[name]) != 0].tolist())
    first, last = read_ns.min(), read_ns.max()
    if times := sorted(time for time in resets if first < time <= last):
        listed = ", ".join(map(clock.as_text, times[:8])) + ", ..." * (len(times) > 8)
        return [f"the estimator was reset at {listed} s, where {sources[0].label} may jump"]
    return []
