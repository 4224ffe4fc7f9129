"""Reading ROS 1, ROS 2 and MCAP bags."""

from __future__ import annotations

import os
import pathlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from ...trajectories.clock import NS_PER_SECOND
from ...trajectories.frames import FrameGraph
from .. import progress
from ..options import MOST_ROWS, FileError, NoSamplesError, Options, Path, option
from ..recording import Recording, ros_covariances
from .tf import Link, Links, between_frames, graph_of

# Where each type of message keeps its orientation, its position and its covariance.
_POSES = {
    "Pose": ("orientation", "position", None),
    "PoseStamped": ("pose.orientation", "pose.position", None),
    "PoseWithCovarianceStamped": ("pose.pose.orientation", "pose.pose.position", "pose.covariance"),
    "Odometry": ("pose.pose.orientation", "pose.pose.position", "pose.covariance"),
    "TransformStamped": ("transform.rotation", "transform.translation", None),
    "QuaternionStamped": ("quaternion", None, None),
    "Imu": ("orientation", None, "orientation_covariance"),
}
_RATES = {
    "Imu": "angular_velocity",
    "Odometry": "twist.twist.angular",
    "TwistStamped": "twist.angular",
}
_TF = ("TFMessage", "tfMessage")


class _Samples:
    """Gathers the messages of one topic, or the transforms of one link."""

    def __init__(self, kind: str, gyro: bool = False) -> None:
        self._gyro = gyro
        rotation, position, covariance = (_RATES[kind], None, None) if gyro else _POSES[kind]
        fields = [f"{rotation}.{part}" for part in ("xyz" if gyro else "xyzw")]
        fields += [f"{position}.{part}" for part in "xyz" if position]
        self._numbers_of, self._width = attrgetter(*fields), len(fields)
        self._covariance_of = attrgetter(covariance) if covariance else None
        # An IMU marks what it does not measure with -1 at the start of its covariance.
        self._marks_of = attrgetter(f"{rotation}_covariance") if kind == "Imu" else None
        self._numbers, self._covariances, self._times = array("d"), array("d"), array("q")
        self.frames: set[Link] = set()

    def add(self, number: int, logged_ns: int, message: Any) -> None:
        stamp = 0
        if header := getattr(message, "header", None):
            stamp = header.stamp.sec * NS_PER_SECOND + header.stamp.nanosec
            self.frames.add((header.frame_id, getattr(message, "child_frame_id", "")))
        self._times.extend((number, stamp, logged_ns))
        numbers = self._numbers_of(message)
        # Many drivers just leave the quaternion at zero.
        if self._marks_of and (
            self._marks_of(message)[0] == -1 or not (self._gyro or any(numbers))
        ):
            numbers = (np.nan,) * self._width
        self._numbers.extend(numbers)
        if self._covariance_of:
            self._covariances.frombytes(self._covariance_of(message).astype(float).tobytes())

    def recording(self, path: Path, name: str) -> Recording:
        numbers = np.array(self._numbers).reshape(-1, self._width)
        lines, stamps, logged = np.array(self._times).reshape(-1, 3).T
        whole = ~np.isnan(numbers).any(axis=1)
        if not whole.any():
            raise NoSamplesError(
                path, f"no message of {name} has a {'rate' if self._gyro else 'pose'}"
            )
        covariances = None
        if self._covariance_of:
            covariances = ros_covariances(
                np.array(self._covariances).reshape(len(whole), -1)[whole]
            )
        return Recording(
            os.fspath(path),
            "bag",
            "gyro" if self._gyro else "xyzw",
            numbers[whole, :4],
            lines[whole],
            times_ns=(stamps if stamps.any() or len(stamps) == 1 else logged)[whole],
            positions=numbers[whole, 4:] if self._width == 7 else None,
            covariances=covariances,
            dropouts=lines[~whole],
            columns={"topic": [name]},
        )


def read_bag(path: Path, options: Options, gyro: bool) -> Recording:
    for name, value in vars(options).items():
        if value is not None and name not in (
            "format",
            "topic",
            "inverted",
            "length_unit",
            "angle_unit",
        ):
            raise FileError(path, f"{option(name)} does not apply to a bag")
    with _opened(path) as bag:
        kinds = _kinds(bag)
        topic, _, frames = (options.topic or "").partition(":")
        topic = _topic(path, kinds, topic, gyro)
        if kinds[topic] in _TF:
            recording = between_frames(path, _links(path, bag, topic), topic, frames)
        elif frames:
            raise FileError(path, f"{topic} holds no tf messages: leave out :{frames}")
        else:
            samples = _Samples(kinds[topic], gyro)
            for _, *message in _messages(path, bag, [topic]):
                samples.add(*message)
            if len(samples.frames) > 1:
                raise FileError(path, f"{topic} mixes the frames {sorted(samples.frames)}")
            recording = samples.recording(path, topic)
    return replace(
        recording,
        inverted=bool(options.inverted),
        length_unit=options.length_unit or "m",
        degrees=gyro and options.angle_unit == "deg",
    )


def read_transforms(path: Path, sort: bool) -> FrameGraph:
    with _opened(path) as bag:
        return graph_of(path, _links(path, bag, "/tf"), sort)


def contents(path: Path) -> list[dict[str, Any]]:
    """List a bag's topics, and say of each whether it can be read."""
    with _opened(path) as bag:
        kinds = _kinds(bag)
        return [
            {
                "topic": name,
                "type": topic.msgtype,
                "messages": topic.msgcount,
                "readable": kinds.get(name) in (*_POSES, *_RATES, *_TF),
            }
            for name, topic in bag.topics.items()
        ]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise ImportError('reading bags needs an extra: pip install ".[bags]" in a clone') from None
    if os.path.isdir(path) and not os.path.exists(os.path.join(path, "metadata.yaml")):
        raise FileError(path, "this is a folder, and without metadata.yaml not a ROS 2 bag")
    os.stat(path)
    try:
        # Older ROS 2 bags hold no definitions of their messages.
        with AnyReader([pathlib.Path(path)], default_typestore=get_typestore(Stores.LATEST)) as bag:
            yield bag
    except (FileError, Warning):
        raise
    except Exception as error:
        # Each storage and compression library has its own errors for a damaged file.
        raise FileError(path, f"the bag cannot be read: {str(error) or 'it is damaged'}") from error


def _kinds(bag: Any) -> dict[str, str]:
    topics = bag.topics.items()
    return {name: x.msgtype.rsplit("/", 1)[-1] for name, x in topics if x.msgtype and x.msgcount}


def _topic(path: Path, kinds: dict[str, str], wanted: str, gyro: bool) -> str:
    choices = [
        name for name, kind in kinds.items() if kind in (_RATES if gyro else (*_POSES, *_TF))
    ]
    what = "angular rates" if gyro else "poses"
    if wanted:
        found = [name for name in choices if name.strip("/") == wanted.strip("/")]
        problem = f"there is no topic {wanted!r} with {what}"
    else:
        found = [name for name in choices if not _is_static(name)]
        problem = f"{'several topics have' if found else 'no topic has'} {what}"
    if len(found) == 1:
        return found[0]
    advice = f": pass {option('topic')} with one of {', '.join(choices)}" if choices else ""
    raise (FileError if found else NoSamplesError)(path, problem + advice)


def _is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def _messages(path: Path, bag: Any, topics: list[str]) -> Iterator[tuple[str, int, int, Any]]:
    """Yield each message's topic, its number within that topic, when it was logged, and itself."""
    connections = [each for each in bag.connections if each.topic in topics]
    total = sum(each.msgcount for each in connections)
    if total > MOST_ROWS:
        raise FileError(path, f"the limit is {MOST_ROWS:,} messages")
    counts = dict.fromkeys(topics, 0)
    for done, (connection, logged_ns, raw) in enumerate(bag.messages(connections), 1):
        topic = connection.topic
        counts[topic] += 1
        yield topic, counts[topic], logged_ns, bag.deserialize(raw, connection.msgtype)
        if done % 10_000 == 0 or done == total:
            progress.report(f"Reading {path}", done, total)


def _links(path: Path, bag: Any, topic: str) -> Links:
    """Return the moving links of a tf topic, and the fixed ones of its static twin."""
    name = topic.removesuffix("_static").strip("/")
    topics = [x for x in _kinds(bag) if x.strip("/") in (name, f"{name}_static")]
    if not topics:
        raise FileError(path, f"there is no topic {topic}")
    moving: dict[Link, _Samples] = defaultdict(lambda: _Samples("TransformStamped"))
    fixed: dict[Link, _Samples] = defaultdict(lambda: _Samples("TransformStamped"))
    for own, number, logged_ns, message in _messages(path, bag, topics):
        for each in message.transforms:
            link = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
            (fixed if _is_static(own) else moving)[link].add(number, logged_ns, each)
    first, second = (
        {
            link: cache(partial(x.recording, path, f"{topic}:{'.'.join(link)}"))
            for link, x in links.items()
        }
        for links in (moving, fixed)
    )
    return Links(first, second)
