"""Joining the links of a bag's tf messages, into a frame graph or along one route."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...groups.se3 import SE3
from ...trajectories.frames import FrameGraph
from ...trajectories.trajectory import DataWarning
from ..options import FileError, Path, option
from ..recording import Recording

Link = tuple[str, str]


class Links(NamedTuple):
    """Each link is read only when it is needed, so that its faults block no other."""

    moving: Mapping[Link, Callable[[], Recording]]
    fixed: Mapping[Link, Callable[[], Recording]]


def graph_of(path: Path, links: Links, sort: bool) -> FrameGraph:
    # As in tf2, the last fixed transform holds, and the first moving one of each time.
    poses = {link: read().poses()[-1] for link, read in links.fixed.items()}
    for link, read in links.moving.items():
        recording = read()
        poses[link] = recording.trajectory("first", sort)
        for note in recording.notes("first"):
            warnings.warn(f"{note}, for {link[1]} in {link[0]}", DataWarning, stacklevel=4)
    graph = FrameGraph()
    for link, pose in poses.items():
        try:
            graph.add(*link, pose)
        except ValueError as error:
            raise FileError(path, str(error)) from None
    return graph


def between_frames(path: Path, links: Links, topic: str, frames: str) -> Recording:
    """Return the poses that `frames` asks for as PARENT.CHILD."""
    moving, fixed = links
    if not frames and len(moving) == 1:
        return next(iter(moving.values()))()
    names = {name for link in [*moving, *fixed] for name in link}
    # A frame's name may itself hold a dot.
    cuts = [
        (frames[:i].lstrip("/"), frames[i + 1 :].lstrip("/"))
        for i, x in enumerate(frames)
        if x == "."
    ]
    ends = next((cut for cut in cuts if names.issuperset(cut)), None)
    if ends is None:
        example = option("topic", f"{topic}:{'.'.join(next(iter(moving), ('PARENT', 'CHILD')))}")
        raise FileError(path, f"name two frames, as in {example}, among {', '.join(sorted(names))}")
    if ends in moving:
        return moving[ends]()
    try:
        needed = _needed([*{**fixed, **moving}], ends)
        links = Links(*({x: read for x, read in each.items() if x in needed} for each in links))
        result: Any = graph_of(path, links, sort=True).pose(*ends) if needed else SE3.identity()
    except FileError:
        raise
    except ValueError as error:
        raise FileError(path, str(error)) from None
    times = getattr(result, "times_ns", None)
    poses = result[None] if times is None else result.poses
    return Recording(
        os.fspath(path),
        "bag",
        "xyzw",
        poses.rotation.as_xyzw(),
        np.arange(1, len(poses) + 1),
        times_ns=times,
        positions=poses.translation,
        columns={"topic": [f"{topic}:{frames}"]},
        restart=next(
            filter(None, (read().restart_error() for read in links.moving.values())), None
        ),
    )


def _needed(links: list[Link], ends: Link) -> set[Link]:
    """Return the links of a route, and of any loop that offers a second one."""
    tree, closing = FrameGraph(), []
    for link in links:
        try:
            tree.add(*link, SE3.identity())
        except ValueError:
            closing.append(link)

    def route(parent: str, child: str) -> set[Link]:
        return set() if parent == child else {x[:2] for x in tree._route(parent, child)}

    needed = route(*ends)
    return needed.union(*({link, *route(*link)} for link in closing if route(*link) & needed))
