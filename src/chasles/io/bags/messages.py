"""Reading one topic of a ROS bag."""

from __future__ import annotations

import re
import warnings
from itertools import islice
from typing import Any

from ...trajectories.frames import FrameGraph
from ...trajectories.trajectory import DataWarning
from ..options import FileError, Options, Path, option
from ..recording import Recording
from . import tf
from .samples import IMU, ODOMETRY, POSES, RATES, TRANSFORM, Samples
from .storage import Bag, opened
from .topics import OPTIONS, chosen_topic, with_options

# The world frames of REP 105, and those of simulators and MAVROS, as in "robot1/odom_ned".
_WORLD = re.compile(
    r"(.*[/_])?(map|odom|earth|world|utm|local_origin)(_(frame|combined|enu|ned))?", re.IGNORECASE
)
# The body frames of REP 105, and the usual names of IMUs.
_BODY = re.compile(r"(.*[/_])?(base|body|imu\d*)(_(link|footprint|frame|frd|flu))*", re.IGNORECASE)


def read_bag(path: Path, options: Options, gyro: bool) -> Recording:
    options.allow_only(path, "a bag", *OPTIONS, "sensor")
    with opened(path) as bag:
        wanted, _, frames = (options.topic or "").partition(":")
        readable = RATES if gyro else (*POSES, *tf.TYPES)
        choices = [name for name, kind in bag.types.items() if kind in readable]
        defaults = [name for name in choices if not tf.is_static(name)]
        if frames and not gyro and tf.topics_of(bag, wanted):
            # This holds even if the bag has only the static twin.
            topic = "/" + wanted.strip("/")
        else:
            topic = chosen_topic(path, wanted, choices, defaults, gyro)
        if not gyro:
            options.refuse(path, "a bag's poses", "sensor")
        if tf.topics_of(bag, topic):
            recording = tf.Transforms(bag, topic, options.repeated).between(frames)
        elif frames:
            raise FileError(path, f"{topic} holds no tf messages: leave out :{frames}")
        else:
            recording = _read_topic(bag, topic, gyro, options)
    return with_options(recording, options)


def read_transforms(path: Path, sort: bool) -> FrameGraph:
    with opened(path) as bag:
        transforms = tf.Transforms(bag, "/tf")
    graph = transforms.graph(sort)
    for note in transforms.notes:
        warnings.warn(f"{path}: {note}", DataWarning, stacklevel=3)
    return graph


def contents(path: Path) -> list[dict[str, Any]]:
    """List a bag's topics, and say of each whether it can be read."""
    with opened(path) as bag:
        return [
            {
                "topic": name,
                "type": topic.msgtype,
                "messages": topic.msgcount,
                "readable": bag.types.get(name) in (*POSES, *RATES, *tf.TYPES),
            }
            for name, topic in bag.topics.items()
        ]


def _read_topic(bag: Bag, topic: str, gyro: bool, options: Options) -> Recording:
    kind = bag.types[topic]
    samples = Samples(kind, gyro)
    for _, *message in bag.messages([topic]):
        samples.add(*message)
    if len(samples.frames) > 1:
        raise FileError(bag.path, f"{topic} mixes the frames {sorted(samples.frames)}")
    recording = samples.recording(bag.path, topic)
    if gyro:
        ((frame, child),) = samples.frames
        # Odometry gives its twist in the child frame.
        frame = (child if kind == ODOMETRY else frame).lstrip("/")
        if options.sensor is not None and options.sensor.lstrip("/") != frame:
            cause = f"the rates of {topic} are in the frame {frame!r}: leave out {option('sensor')}"
            raise FileError(bag.path, cause)
        if kind != IMU and frame:
            _require_body(bag, topic, frame, is_vouched_for=options.sensor is not None)
        elif kind != IMU:
            recording.assumed.append("the twist, which names no frame, is in the body's")
    return recording


def _require_body(bag: Bag, topic: str, frame: str, is_vouched_for: bool) -> None:
    """A twist is what a gyro measures only in a frame on the body, so that has to be shown."""
    worlds, bodies = set(), set()
    linking = {name: x for name, x in bag.types.items() if x in (ODOMETRY, TRANSFORM, IMU)}
    for name, kind in linking.items():
        for *_, message in islice(bag.messages([name]), 1):
            own = message.header.frame_id.lstrip("/")
            child = getattr(message, "child_frame_id", "").lstrip("/")
            worlds |= {own} if kind == ODOMETRY else set()
            bodies |= {own} if kind == IMU else {child} - {own}
    if _WORLD.fullmatch(frame) or frame in worlds - bodies:
        raise FileError(
            bag.path,
            f"the twist of {topic} is in the world frame {frame!r}, so it is not what a gyro "
            "measures: angular rates must be about the body's own axes",
        )
    if not (is_vouched_for or frame in bodies or _BODY.fullmatch(frame)):
        raise FileError(
            bag.path,
            f"the twist of {topic} is in the frame {frame!r}, which may be the world's: "
            f"if it turns with the body, as a gyro does, pass {option('sensor', frame)}",
        )
