"""Joints put together: their order, their coordinates, and the motions that they make."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from ..formulas.chains import SPACE, Linkage, Motion, Mount
from ..formulas.linear import Vec
from ..formulas.se3 import Pose3
from .joints import SUFFIXES, JointRecord
from .mimics import leaders, narrowed_limits

_IN_SPACE = Mount(SPACE, Pose3.identity())


def unknown_name(what: str, name: object, names: Collection[str]) -> ValueError:
    close = names if len(names) <= 12 else get_close_matches(str(name), names, 5, cutoff=0)
    return ValueError(f"there is no {what} {name!r}; try {', '.join(map(repr, close))}")


def require_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {what} are named {name!r}")


class Tree:
    """Checks that joints form a tree on the link `root`, or on space itself if that is None."""

    def __init__(self, joints: Sequence[JointRecord], root: str | None) -> None:
        require_unique("joints", (joint.name for joint in joints))
        self.root, self.joints = root, _parents_first(joints, root)
        self._leaders = leaders(self.joints)
        ranges, self.contradictions = narrowed_limits(self.joints, self._leaders)
        self.coordinates: dict[str, range] = {}
        names: list[str] = []
        limits: list[tuple[float, ...]] = []
        for joint in self.joints:
            if joint.limits and not joint.mimic:
                self.coordinates[joint.name] = range(len(names), len(names) + len(joint.limits))
                names += [joint.name + suffix for suffix in SUFFIXES[joint.kind]]
                limits += [ranges[joint.name]] if joint.name in ranges else joint.limits
        require_unique("coordinates", names)
        self.names, self.limits = tuple(names), np.array(limits, float).reshape(-1, 2)

        links = [name for name in (root, *(x.child for x in self.joints)) if name is not None]
        if not links:
            raise ValueError("a chain needs at least one link")
        self.links = {name: i for i, name in enumerate(links)}
        self.linkage = self.linkage_at([Pose3.rebuilt(joint.origin) for joint in self.joints])
        parents = {joint.parent for joint in joints}
        self.tips = [name for name in links if name not in parents]

    def link(self, name: str | None) -> int:
        """Look a link up. None stands for the tip of a chain without branches."""
        if name is None:
            if len(self.tips) > 1:
                raise ValueError(
                    f"name a link: this chain ends in {', '.join(map(repr, self.tips))}"
                )
            name = self.tips[0]
        if not isinstance(name, str) or name not in self.links:
            raise unknown_name("link", name, self.links)
        return self.links[name]

    def joints_to(self, link: int) -> list[int]:
        """List the joints between the root and a link."""
        first, path = int(self.root is not None), []
        while link >= first:
            path.append(link - first)
            link = self.links.get(self.joints[link - first].parent, -1)  # type: ignore[arg-type]
        return path[::-1]

    def coordinates_of(self, name: str) -> Iterable[int]:
        """Look up an independent joint, or one coordinate of it."""
        if name in self.coordinates:
            return self.coordinates[name]
        if name not in self.names:
            raise unknown_name("independent joint", name, self.coordinates)
        return [self.names.index(name)]

    def linkage_at(self, origins: Sequence[Pose3]) -> Linkage:
        """Place each joint at an origin, which may be a constant or a kernel's operand."""
        motions: list[Motion] = []
        mounts = dict.fromkeys([None, self.root], _IN_SPACE)
        for joint, origin in zip(self.joints, origins, strict=True):
            mount = mounts[joint.parent].moved(origin)
            for motion in self.motions(joint):
                motions.append(motion._replace(mount=mount))
                mount = Mount(len(motions) - 1, Pose3.identity())
            mounts[joint.child] = mount.moved(Pose3.rebuilt(joint.after))
        return Linkage(tuple(motions), tuple(mounts[name] for name in self.links))

    def motions(self, joint: JointRecord) -> list[Motion]:
        """List what a joint does, in order, and as if it stood at the origin of space."""
        mount = _IN_SPACE
        if joint.kind == "fixed":
            return []
        leader, multiplier, offset = self._leaders[joint.name]
        first, axis = self.coordinates[leader][0], Vec(*joint.axis)
        if joint.kind == "planar":
            slides = [Motion(mount, "slide", first + 1 + i, v) for i, v in enumerate(_plane(axis))]
            return [*slides, Motion(mount, "turn", first, axis)]
        if joint.kind in ("ball", "floating"):
            axes = range(3 if joint.kind == "floating" else 0)
            slides = [Motion(mount, "slide", first + 3 + i, Vec.axis(i)) for i in axes]
            return [*slides, Motion(mount, "ball", first)]
        rate, shift = joint.rate * multiplier, joint.rate * offset
        turn = Motion(mount, "turn", first, axis, rate, shift, joint.pitch)
        return [turn if joint.kind == "revolute" else turn._replace(kind="slide")]


def _plane(normal: Vec) -> tuple[Vec, Vec]:
    """Span a plane by x and y if it faces z, by y and z if it faces x, and by z and x for y."""
    facing = int(np.argmax(np.abs(np.array(normal.entries))))
    u = Vec.axis((facing + 1) % 3)
    u = (u - normal * normal.dot(u)).normalized()
    return u, normal.cross(u)


def _parents_first(joints: Sequence[JointRecord], root: str | None) -> list[JointRecord]:
    """Keep the order of the joints, except that none comes before the one that carries it."""
    carriers: dict[str | None, JointRecord] = {}
    for joint in joints:
        if (other := carriers.setdefault(joint.child, joint)) is not joint:
            raise ValueError(
                f"link {joint.child!r} is the child of both {other.name!r} and {joint.name!r}: "
                "a closed loop, or cycle, is not a tree"
            )
    placed: dict[str | None, JointRecord] = {}
    for joint in joints:
        line: dict[str | None, JointRecord] = {}
        link: str | None = joint.child
        while link in carriers and link not in placed:
            if link in line:
                cycle = [*line, link][list(line).index(link) :]
                raise ValueError(f"links form a cycle: {' -> '.join(map(str, cycle[::-1]))}")
            line[link] = last = carriers[link]
            link = last.parent
        if link not in placed and link not in (None, root):
            raise ValueError(
                f"the parent {link!r} of joint {last.name!r} is missing: "
                f"it is neither the root, {root!r}, nor the child of a joint"
            )
        placed.update(reversed(line.items()))
    if root in carriers:
        raise ValueError(f"the root {root!r} is the child of joint {carriers[root].name!r}")
    return list(placed.values())
