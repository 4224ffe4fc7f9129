"""The links of a frame graph, and the routes along them at each time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.sorting import sorted_union
from ..groups.so3 import SO3
from . import clock
from .forest import Forest
from .lookup import require_usable
from .trajectory import Trajectory


@dataclass(frozen=True, eq=False, slots=True)
class Link:
    """A child's pose in a parent. A held link keeps its last pose until the next takes over."""

    parent: str
    child: str
    pose: Any
    is_held: bool = False

    def __str__(self) -> str:
        return f"{self.child!r} in {self.parent!r}"

    def clipped(self, times_ns: Array) -> Array:
        return np.minimum(times_ns, self.pose.times_ns[-1]) if self.is_held else times_ns


# Each link of a route, after the frame by which the route enters it.
Route = list[tuple[str, Link]]


class Period(NamedTuple):
    """From `start` to the next period: the route, if any, and a loop that makes it ambiguous."""

    start: int
    route: Route | None
    loop: tuple[Link, ...] = ()


class Parentage:
    """A frame's poses, each in a parent of its own: one link for each run of the same parent."""

    def __init__(self, parents: Sequence[str], child: str, trajectory: Trajectory) -> None:
        times = trajectory.times_ns
        if len(parents) != len(times):
            raise ValueError(f"there are {len(parents)} parents for {len(times)} poses")
        require_usable(times)
        self.child, self.trajectory = child, trajectory
        runs = [(str(name), len(list(run))) for name, run in groupby(parents)]
        cuts = np.cumsum([0, *(count for _, count in runs)])
        self._starts, self._lasts = times[cuts[:-1]], times[cuts[1:] - 1]
        self.links = [
            Link(name, child, trajectory[first:stop], is_held=True)
            for (name, _), (first, stop) in zip(runs, pairwise(cuts), strict=True)
        ]

    @property
    def parents(self) -> list[str]:
        return [link.parent for link in self.links for _ in range(len(link.pose))]

    def spans(self, max_gap: float | None) -> tuple[Array, Array]:
        """Return when each link begins, and when it no longer holds: it is not held over a gap."""
        times = self.trajectory.times_ns
        # Poses in different parents cannot be compared, so the times alone tell the gaps.
        silences = Trajectory._of(SO3.identity(len(times)), times).gaps(max_gap)[:, 0]
        takeovers = np.append(self._starts[1:], self._lasts[-1] + 1)
        return self._starts, np.where(np.isin(self._lasts, silences), self._lasts + 1, takeovers)


def periods(
    lasting: Forest[Link],
    changing: Sequence[Parentage],
    ends: tuple[str, str],
    max_gap: float | None,
) -> list[Period]:
    """Cut time wherever the route between two frames changes. The first and last have none."""
    spans = [each.spans(max_gap) for each in changing]
    cuts = sorted_union(*(times for span in spans for times in span))
    holding: list[list[Link]] = [[] for _ in cuts]
    for each, span in zip(changing, spans, strict=True):
        for link, first, stop in zip(each.links, *np.searchsorted(cuts, span), strict=True):
            for links in holding[first:stop]:
                links.append(link)
    found = [Period(-clock.LATEST_NS, None)]
    for start, links in zip(cuts.tolist(), holding, strict=True):
        route = _route(lasting, links, *ends)
        if route != found[-1][1:]:
            found.append(Period(start, *route))
    return found


def _route(
    lasting: Forest[Link], bridges: list[Link], start: str, end: str
) -> tuple[Route | None, tuple[Link, ...]]:
    """Find a route over bridges between the trees of lasting links, and any loop that it meets."""
    trees, root = Forest[Link](), lasting.root
    loops = []
    for link in bridges:
        a, b = root(link.parent), root(link.child)
        if trees.joins(a, b):
            loops.append((*(other for _, other in trees.route(a, b)), link))
        else:
            trees.join(a, b, link)
    if not trees.joins(root(start), root(end)):
        return None, ()
    route: Route = []
    for tree, link in trees.route(root(start), root(end)):
        near, far = link.parent, link.child
        if root(near) != tree:
            near, far = far, near
        route += [*lasting.route(start, near), (near, link)]
        start = far
    used = {link for _, link in route}
    return route + lasting.route(start, end), next(filter(used.intersection, loops), ())
