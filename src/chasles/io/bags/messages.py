"""Reading one topic of a ROS bag."""

from __future__ import annotations

import re
import warnings
from typing import Any

from ...trajectories.frames import FrameGraph
from ...trajectories.trajectory import DataWarning
from ..options import FileError, Options, Path
from ..recording import Recording
from . import tf
from .samples import IMU, ODOMETRY, POSES, RATES, Samples
from .storage import Bag, opened
from .topics import OPTIONS, chosen_topic, with_options

# The world frames of REP 105, and those of simulators and MAVROS, as in "robot1/odom_ned".
_WORLD = re.compile(
    r"(.*[/_])?(map|odom|earth|world|utm|local_origin)(_(frame|combined|enu|ned))?", re.IGNORECASE
)


def read_bag(path: Path, options: Options, gyro: bool) -> Recording:
    options.allow_only(path, "a bag", *OPTIONS)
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
        if tf.topics_of(bag, topic):
            recording = tf.Transforms(bag, topic, options.repeated).between(frames)
        elif frames:
            raise FileError(path, f"{topic} holds no tf messages: leave out :{frames}")
        else:
            recording = _read_topic(bag, topic, gyro)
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


def _read_topic(bag: Bag, topic: str, gyro: bool) -> Recording:
    kind = bag.types[topic]
    samples = Samples(kind, gyro)
    for _, *message in bag.messages([topic]):
        samples.add(*message)
    if len(samples.frames) > 1:
        raise FileError(bag.path, f"{topic} mixes the frames {sorted(samples.frames)}")
    if gyro and kind != IMU:
        ((frame, child),) = samples.frames
        # Odometry gives its twist in the child frame.
        frame = (child if kind == ODOMETRY else frame).lstrip("/")
        if frame and (_WORLD.fullmatch(frame) or frame in _odometry_frames(bag)):
            raise FileError(
                bag.path,
                f"the twist of {topic} is in the world frame {frame!r}, so it is not what a gyro "
                "measures: angular rates must be about the body's own axes",
            )
    return samples.recording(bag.path, topic)


def _odometry_frames(bag: Bag) -> set[str]:
    """Return the frames that the bag's odometry takes as its world, and never as a body."""
    topics = [name for name, kind in bag.types.items() if kind == ODOMETRY]
    firsts = [next(bag.messages([name]))[-1] for name in topics]
    links = [(x.header.frame_id.lstrip("/"), x.child_frame_id.lstrip("/")) for x in firsts]
    worlds, bodies = {world for world, _ in links}, {body for world, body in links if body != world}
    return worlds - bodies
