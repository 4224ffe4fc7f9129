"""A bag's tf messages, by the rules of tf2 (ros2/geometry2: buffer_core.cpp and cache.cpp)."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...groups.se3 import SE3
from ...trajectories import clock
from ...trajectories.forest import Forest
from ...trajectories.frames import FrameGraph
from ...trajectories.trajectory import Trajectory
from ..options import FileError, option
from ..recording import Recording
from .samples import TRANSFORM, Samples
from .storage import Bag

TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
# tf2's QUATERNION_NORMALIZATION_TOLERANCE, on the squared length.
_UNIT_TOLERANCE = 0.01

Link = tuple[str, str]


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def topics_of(bag: Bag, topic: str) -> list[str]:
    """List whichever the bag has of a tf topic and its static twin."""
    name = topic.removesuffix("_static").strip("/")
    topics = (x for x, kind in bag.types.items() if kind in TYPES)
    return [x for x in topics if x.strip("/") in (name, f"{name}_static")]


class _LinkSamples(Samples):
    def __init__(self) -> None:
        super().__init__(TRANSFORM)

    def _is_sample(self, message: Any, numbers: tuple[float, ...]) -> bool:
        x, y, z, w = numbers[:4]
        is_unit = abs(x * x + y * y + z * z + w * w - 1) < _UNIT_TOLERANCE
        return is_unit and not math.isnan(sum(numbers))


class _Track(NamedTuple):
    """A frame's poses in order of time, each with its parent and the number of its message."""

    parents: Array
    times_ns: Array
    lines: Array
    poses: SE3

    def rows(self, index: Array) -> _Track:
        return _Track._make(field[index] for field in self)

    def trajectory(self) -> Trajectory:
        return Trajectory(self.poses, times_ns=self.times_ns, length_unit="m")


class Transforms:
    """A tf topic and its static twin. Links are decoded on demand, so a fault blocks no other."""

    def __init__(self, bag: Bag, topic: str, repeated: str | None = None) -> None:
        self._path, self._topic = bag.path, topic
        # Of two transforms at one stamp, ROS 1 keeps the first. ROS 2 answers with the last.
        self._kept = repeated or ("last" if bag.is_ros2 else "first")
        self.notes: list[str] = []
        if not (topics := topics_of(bag, topic)):
            raise FileError(bag.path, f"there is no topic {topic} with tf messages")
        self._samples: dict[tuple[Link, bool], _LinkSamples] = defaultdict(_LinkSamples)
        # For each frame, the parents of its valid transforms and whether they are static, with
        # the latest at the end.
        self._sources: dict[str, dict[tuple[str, bool], None]] = defaultdict(dict)
        for own, number, logged_ns, message in bag.messages(topics):
            fixed = is_static(own)
            for each in message.transforms:
                parent, child = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
                is_valid = self._samples[(parent, child), fixed].add(number, logged_ns, each)
                if is_valid and parent and child and parent != child:
                    sources = self._sources[child]
                    sources[parent, fixed] = sources.pop((parent, fixed), None)
        self._fixed: dict[str, str] = {}
        self._moving: dict[str, list[str]] = {}
        for child, sources in self._sources.items():
            parent, fixed = next(reversed(sources))
            if fixed:
                self._fixed[child] = parent
            else:
                self._moving[child] = sorted(name for name, fixed in sources if not fixed)

    def graph(self, sort: bool, children: Collection[str] | None = None) -> FrameGraph:
        """Link each of `children`, by default every frame, to its parents."""
        for (link, fixed), note in self._ignored():
            if children is None or link[1] in children:
                self._note(
                    f"the {'static ' * fixed}transforms of {link[1]!r} in {link[0]!r} {note}"
                )
        children = self._sources if children is None else children
        parents = {child: self._parents(child) for child in self._sources if child in children}
        # Frames that trade places are a tree only at each moment, so their links must end.
        is_tree = _is_acyclic(parents)
        links: list[tuple[Any, str, Any]] = []
        for child, names in parents.items():
            if child in self._fixed:
                links.append((names[0], child, self._fixed_pose(names[0], child)))
                continue
            for track in self._tracks(child, sort):
                is_lasting = is_tree and len(names) == 1
                own = names[0] if is_lasting else track.parents.tolist()
                links.append((own, child, track.trajectory()))
        graph = FrameGraph(method="decoupled")
        try:
            for each in sorted(links, key=lambda each: isinstance(each[0], list)):
                graph.add(*each)
        except ValueError as error:
            raise FileError(self._path, str(error)) from None
        return graph

    def between(self, frames: str) -> Recording:
        """Return the poses that `frames` asks for as PARENT.CHILD."""
        links = [(parent, child) for child in self._sources for parent in self._parents(child)]
        moving = [link for link in links if link[1] in self._moving]
        ends = moving[0] if not frames and len(moving) == 1 else self._ends(frames, moving + links)
        if ends in moving and not self._changes_parent(ends[1]):
            return self._recording(*ends)
        children = {child for _, child in _needed(links, ends)}
        if not children and ends[0] != ends[1]:
            raise FileError(self._path, f"no link joins {ends[0]!r} and {ends[1]!r}")
        try:
            result: Any = self.graph(True, children).pose(*ends) if children else SE3.identity()
        except FileError:
            raise
        except ValueError as error:
            raise FileError(self._path, str(error)) from None
        times = getattr(result, "times_ns", None)
        poses = result[None] if times is None else result.poses
        restarts = (self._recording(*x).restart_error() for x in moving if x[1] in children)
        return Recording(
            os.fspath(self._path),
            "bag",
            "xyzw",
            poses.rotation.as_xyzw(),
            np.arange(1, len(poses) + 1),
            times_ns=times,
            positions=poses.translation,
            length_unit="m",
            columns={"topic": [f"{self._topic}:{frames}"]},
            remarks=self.notes,
            restart=next(filter(None, restarts), None),
        )

    def _ends(self, frames: str, links: list[Link]) -> Link:
        names = {name for link in links for name in link}
        # A frame's name may itself hold a dot.
        cuts = [
            (frames[:i].lstrip("/"), frames[i + 1 :].lstrip("/"))
            for i, x in enumerate(frames)
            if x == "."
        ]
        if ends := next((cut for cut in cuts if names.issuperset(cut)), None):
            return ends
        for ((parent, child), _), note in self._ignored():
            if not links or ({parent, child} - names) & {name for cut in cuts for name in cut}:
                raise FileError(self._path, f"the transforms of {child!r} in {parent!r} {note}")
        if not links:
            raise FileError(self._path, f"the messages of {self._topic} hold no transforms")
        example = option("topic", f"{self._topic}:{'.'.join(links[0])}")
        cause = f"name two frames, as in {example}, among {', '.join(sorted(names))}"
        raise FileError(self._path, cause)

    def _parents(self, child: str) -> list[str]:
        return [self._fixed[child]] if child in self._fixed else self._moving.get(child, [])

    def _ignored(self) -> Iterator[tuple[tuple[Link, bool], str]]:
        """Yield each link of which tf2 would use nothing, and why."""
        for key in self._samples:
            (parent, child), fixed = key
            if not (parent and child and parent != child):
                yield key, "are ignored: a transform needs two frames"
            elif (parent, fixed) not in self._sources.get(child, ()):
                yield key, "are ignored: each has a NaN, or a quaternion that is not of unit length"
            elif fixed != (child in self._fixed) or parent not in self._parents(child):
                later = "static one" if child in self._fixed else "moving one"
                yield key, f"are replaced by a later {later} in {self._parents(child)[0]!r}"

    def _recording(self, parent: str, child: str) -> Recording:
        samples = self._samples[(parent, child), child in self._fixed]
        return samples.recording(self._path, f"{self._topic}:{parent}.{child}")

    def _fixed_pose(self, parent: str, child: str) -> SE3:
        poses = self._recording(parent, child).poses()
        if not poses.isclose(poses[-1]).all():
            self._note(f"the static transform of {child!r} in {parent!r} changes: kept the last")
        return poses[-1]

    def _changes_parent(self, child: str) -> bool:
        if len(self._moving[child]) == 1:
            return False
        return not _has_rivals(self._track(child, sort=True))

    def _tracks(self, child: str, sort: bool) -> list[_Track]:
        """Return a frame's one track or, if several parents publish it at once, one for each."""
        track = self._track(child, sort)
        if len(self._moving[child]) == 1:
            return [track]
        if _has_rivals(track):
            return [track.rows(track.parents == parent) for parent in self._moving[child]]
        kept = track.rows(clock.without_repeats(track.times_ns, self._kept))
        if count := len(track.lines) - len(kept.lines):
            self._note(
                f"the frame {child!r} has two parents at a stamp ({count}): kept the {self._kept}"
            )
        return [kept]

    def _track(self, child: str, sort: bool) -> _Track:
        parts = []
        for parent in self._moving[child]:
            recording = self._recording(parent, child)
            if not sort and (error := recording.restart_error()):
                raise error
            recording = _without_copies(recording)
            rows = recording.rows_in_order(self._kept, sort=True)
            for note in recording.notes(self._kept):
                self._note(f"{note.removeprefix(f'{recording.path}: ')}, for {child} in {parent}")
            times, names = recording.times_ns[rows], np.array([parent], object)
            poses = recording.poses()[rows]
            parts.append(_Track(names.repeat(len(times)), times, recording.lines[rows], poses))
        if len(parts) == 1:
            return parts[0]
        *columns, each_poses = zip(*parts, strict=True)
        parents, times, lines = map(np.concatenate, columns)
        track = _Track(parents, times, lines, SE3.concatenate(each_poses))
        return track.rows(np.lexsort((lines, times)))

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _without_copies(recording: Recording) -> Recording:
    """Drop each transform that only says again what an earlier one said of the same time."""
    if not len(recording.repeated_rows()):
        return recording
    times, numbers = recording.times_ns, np.c_[recording.values, recording.positions]
    rows = np.sort(np.unique(np.c_[times, numbers.view(np.int64)], axis=0, return_index=True)[1])
    fields = ("times_ns", "values", "positions", "lines")
    return replace(recording, **{name: getattr(recording, name)[rows] for name in fields})


def _has_rivals(track: _Track) -> bool:
    """Tell two publishers from a change of parent: their transforms keep taking turns."""
    differs = np.r_[False, track.parents[1:] != track.parents[:-1], False]
    ties = np.r_[False, track.times_ns[1:] == track.times_ns[:-1], False]
    is_contested = (differs[:-1] & differs[1:]) | ties[:-1] | ties[1:]
    own = (is_contested[track.parents == parent] for parent in set(track.parents))
    return any((x[:-2] & x[1:-1] & x[2:]).any() for x in own)


def _is_acyclic(parents: dict[str, list[str]]) -> bool:
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return False
    return True


def _needed(links: Iterable[Link], ends: Link) -> set[Link]:
    """Return the links of every route between two frames, at whatever time."""
    forest, loops = Forest[Link](), []
    for link in links:
        if forest.joins(*link):
            loops.append({link, *(other for _, other in forest.route(*link))})
        else:
            forest.join(*link, link)
    needed = {link for _, link in forest.route(*ends)} if forest.joins(*ends) else set()
    while detours := [loop for loop in loops if loop & needed and loop - needed]:
        needed = needed.union(*detours)
    return needed
