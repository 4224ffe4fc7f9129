"""A ROS bag's topics and messages, through rosbags."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import progress
from ..options import MOST_ROWS, FileError, Path


class Bag:
    """An open bag. `types` has the full name of the type of each topic that has messages."""

    def __init__(self, path: Path, reader: Any) -> None:
        self.path, self._reader = path, reader
        self.topics: dict[str, Any] = reader.topics
        self.types = {name: x.msgtype for name, x in self.topics.items() if x.msgcount}
        self.is_ros2: bool = reader.is2

    def messages(self, topics: list[str]) -> Iterator[tuple[str, int, int, Any]]:
        """Yield each message's topic, its number in that topic, when it was logged, and itself."""
        reader = self._reader
        connections = [each for each in reader.connections if each.topic in topics]
        total = sum(each.msgcount for each in connections)
        if total > MOST_ROWS:
            raise FileError(self.path, f"the limit is {MOST_ROWS:,} messages")
        counts = dict.fromkeys(topics, 0)
        for done, (connection, logged_ns, raw) in enumerate(reader.messages(connections), 1):
            topic = connection.topic
            counts[topic] += 1
            yield topic, counts[topic], logged_ns, reader.deserialize(raw, connection.msgtype)
            if done % 10_000 == 0 or done == total:
                progress.report(f"Reading {self.path}", done, total)


@contextmanager
def opened(path: Path) -> Iterator[Bag]:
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
            yield Bag(path, bag)
    except (FileError, Warning):
        raise
    except Exception as error:
        # Each storage and compression library has its own errors for a damaged file.
        raise FileError(path, f"the bag cannot be read: {str(error) or 'it is damaged'}") from error
