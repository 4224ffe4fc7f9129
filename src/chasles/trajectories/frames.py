"""Named frames, and the transforms between them."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from . import clock
from .composing import alike, composed, joined
from .forest import Forest
from .links import Link, Parentage, Period, Route, periods
from .lookup import METHODS
from .trajectory import DataWarning, Method, Trajectory, given_times

_MOST_KEPT_ROUTES = 256


class FrameGraph:
    """Fixed and moving transforms between named frames, with one route between any two.

    `method` is how `pose` interpolates each link by default. tf2's way is "decoupled".

    >>> frames = ch.FrameGraph()
    >>> frames.add("base", "camera", SE3.from_translation([0, 0, 1.0]))
    >>> frames.add("base", "lidar", SE3.from_translation([2.0, 0, 0]))
    >>> frames.pose("camera", "lidar").translation
    array([ 2.,  0., -1.])
    """

    def __init__(self, *, method: Method = "geodesic") -> None:
        one_of("method", method, METHODS)
        self._method = method
        self._children: dict[str, list[Link]] = {}
        self._lasting = Forest[Link]()
        self._changing: list[Parentage] = []
        self._periods: dict[Any, list[Period]] = {}

    @property
    def frames(self) -> list[str]:
        """The names of all the frames."""
        return list(self._children)

    @property
    def links(self) -> list[tuple[str, str, Any]]:
        """Each (parent, child, pose or trajectory). A change of parent begins a new link."""
        return [(x.parent, x.child, x.pose) for each in self._children.values() for x in each]

    def add(self, parent: str | Sequence[str], child: str, pose: SE3 | SO3 | Trajectory) -> None:
        """Link two frames by the child's pose in the parent: child to parent coordinates.

        For a frame that changes its parent, give a trajectory and a list with each pose's parent.
        As in tf2, the last pose in one parent holds until the first in the next.

        >>> frames = ch.FrameGraph()
        >>> frames.add("table", "hand", SE3.from_translation([0, 0, 1.0]))
        >>> cup = ch.Trajectory(SE3.identity(4), seconds=[0, 1, 2, 3])
        >>> frames.add(["table", "table", "hand", "hand"], "cup", cup)
        >>> frames.pose("table", "cup", [1.5, 2.5]).translation[:, 2]
        array([0., 1.])
        """
        if not isinstance(pose, SE3 | SO3 | Trajectory):
            raise TypeError(f"expected an SE3, an SO3 or a Trajectory, not {type(pose).__name__}")
        if not isinstance(pose, Trajectory) and pose.ndim:
            raise ValueError(f"a fixed link is one pose, not {pose.shape}: use a Trajectory")
        if isinstance(pose, Trajectory) and not len(pose.times_ns):
            raise ValueError(f"the trajectory of {child!r} in {parent!r} is empty")
        if isinstance(parent, str) or not isinstance(parent, Iterable):
            links = [Link(parent, child, pose)]
            self._require_apart(parent, child)
            self._require_no_bridge(links[0])
            self._lasting.join(parent, child, links[0])
        elif isinstance(pose, Trajectory):
            parentage = Parentage(parent, child, pose)
            links = parentage.links
            for link in links:
                self._require_apart(link.parent, child)
            self._changing.append(parentage)
        else:
            raise TypeError("a list of parents needs a Trajectory, with one pose for each")
        for link in links:
            self._children.setdefault(link.parent, []).append(link)
            self._children.setdefault(child, [])
        self._periods = {}

    def _require_apart(self, parent: str, child: str) -> None:
        if self._lasting.joins(parent, child):
            names = [name for name, _ in self._lasting.route(parent, child)]
            loop = " - ".join([*names, child, parent] if names else [child, parent])
            raise ValueError(f"linking {parent!r} to {child!r} closes a loop: {loop}")

    def _require_no_bridge(self, new: Link) -> None:
        root = self._lasting.root
        for link in (link for each in self._changing for link in each.links):
            if {root(link.parent), root(link.child)} == {root(new.parent), root(new.child)}:
                raise ValueError(f"linking {new.parent!r} to {new.child!r} closes a loop: {link}")

    def pose(
        self,
        parent: str,
        child: str,
        seconds: Array = None,
        *,
        times_ns: Array = None,
        method: Method | None = None,
        max_gap: float | None = None,
    ) -> Any:
        """Return the pose of any frame `child` in any frame `parent`, at times of any shape.

        Without times, a fixed route gives one pose. A moving one gives a `Trajectory`, at those
        times of its most densely sampled link that all its links cover. That link's hidden poses
        stay hidden, and covariances follow, with the links taken as independent.

        >>> frames = ch.FrameGraph()
        >>> drive = ch.Trajectory(SE3.from_translation([[0.0, 0, 0], [4, 0, 0]]), seconds=[0, 2])
        >>> frames.add("map", "base", drive)
        >>> frames.add("base", "camera", SE3.from_translation([0, 0, 1.0]))
        >>> frames.pose("map", "camera", 0.5).translation
        array([1., 0., 1.])
        """
        for name in (parent, child):
            if name not in self._children:
                raise ValueError(f"there is no frame {name!r} among {self.frames}")
        if method is None:
            method = self._method
        else:
            one_of("method", method, METHODS)
        wanted = given_times(seconds, times_ns)
        if self._lasting.joins(parent, child):
            route = self._lasting.route(parent, child)
            if wanted is not None or not _moving(route):
                return _along(route, wanted, seconds is not None, method, max_gap)
            always = [Period(-clock.LATEST_NS, route), Period(clock.LATEST_NS, None)]
            return _trajectory(always, method, max_gap)
        found = self._periods_of(parent, child, max_gap)
        if wanted is None:
            return _trajectory(found, method, max_gap)
        if seconds is not None:
            rounded = wanted
            for each in self._changing:
                snapped = each.trajectory._snapped(seconds)
                wanted = np.where(snapped == rounded, wanted, snapped)
        return _across(found, wanted, seconds is not None, method, max_gap)

    def _periods_of(self, parent: str, child: str, max_gap: float | None) -> list[Period]:
        key = parent, child, max_gap
        found = self._periods.get(key, [])
        if not found and self._changing:
            if len(self._periods) >= _MOST_KEPT_ROUTES:
                self._periods = {}
            found = periods(self._lasting, self._changing, (parent, child), max_gap)
            self._periods[key] = found
        if len(found) < 2:
            a, b = ([x for x in self._children if self._lasting.joins(x, end)] for end in key[:2])
            raise ValueError(
                f"no link joins {parent!r} and {child!r}: nothing leads from {a} to {b}"
            )
        return found

    def __getstate__(self) -> dict[str, Any]:
        links = (link for each in self._children.values() for link in each)
        lasting = [(x.parent, x.child, x.pose) for x in links if not x.is_held]
        changing = [(x.parents, x.child, x.trajectory) for x in self._changing]
        return {"links": [*lasting, *changing], "method": self._method}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FrameGraph.__init__(self, method=state["method"])
        for link in state["links"]:
            self.add(*link)

    def __repr__(self) -> str:
        return f"<FrameGraph of {', '.join(self.frames) or 'no frames'}>"


def _moving(route: Route) -> list[Link]:
    return [link for _, link in route if isinstance(link.pose, Trajectory)]


def _along(route: Route, times_ns: Array, snap: bool, method: str, max_gap: float | None) -> Any:
    """Compose one route. `snap` is for times that were seconds, too coarse to hit a sample."""
    parts = []
    for entry, link in route:
        part = link.pose
        if isinstance(part, Trajectory):
            times = part._snapped(clock.to_seconds(times_ns)) if snap else times_ns
            part = _named(link, part.at_ns, link.clipped(times), method, max_gap)
        parts.append(part if entry == link.parent else part.inv())
    result = reduce(operator.matmul, alike(parts)) if parts else SE3.identity()
    return result if times_ns is None else result.broadcast_to(times_ns.shape)


def _across(
    found: list[Period], times_ns: Array, snap: bool, method: str, max_gap: float | None
) -> Any:
    """Take each time along the route of its own period."""
    flat = times_ns.ravel()
    if not flat.size:
        return _along(found[1].route or [], times_ns, snap, method, max_gap)
    owners = np.searchsorted([period.start for period in found], flat, side="right") - 1
    order = np.argsort(owners, kind="stable")
    used, firsts = np.unique(owners[order], return_index=True)
    parts = []
    for i, times in zip(used, np.split(flat[order], firsts[1:]), strict=True):
        if (route := found[i].route) is None:
            raise ValueError(_why_no_route(found, i, int(times[0])))
        _require_one_route(found[i], int(times[0]))
        parts.append(_along(route, times, snap, method, max_gap))
    parts = alike(parts)
    return type(parts[0]).concatenate(parts)[np.argsort(order)].reshape(times_ns.shape)


def _why_no_route(found: list[Period], i: int, time_ns: int) -> str:
    time = clock.as_text(time_ns)
    if 0 < i < len(found) - 1:
        start, end = clock.as_text(found[i].start - 1), clock.as_text(found[i + 1].start)
        return f"no link joins the frames at {time} s, nor at any time between {start} and {end} s"
    first, last = clock.as_text(found[1].start), clock.as_text(found[-1].start - 1)
    return f"{time} s is outside the times at which the frames are linked, {first} to {last} s"


def _require_one_route(period: Period, time_ns: int) -> None:
    if period.loop:
        raise ValueError(
            f"there are two routes at {clock.as_text(time_ns)} s, since these links close a loop: "
            + ", ".join(map(str, period.loop))
        )


def _trajectory(found: list[Period], method: str, max_gap: float | None) -> Trajectory:
    """Sample each period at the times of its densest link, and say what is left empty."""
    parts, links = [], {}
    for period, following in pairwise(found):
        _require_one_route(period, period.start)
        if moving := _moving(route := period.route or []):
            links.update(dict.fromkeys(moving))
            times = _shared_times(moving, (period.start, following.start), method, max_gap)
            if len(times):
                parts.append(composed(route, times, method, max_gap))
    if not parts:
        raise ValueError(f"these links have no time in common: {', '.join(map(str, links))}")
    whole = joined(parts)
    times, problems = whole.times_ns, []
    for link in links if len(links) > 1 else ():
        gaps = link.pose.gaps(max_gap)
        if count := np.count_nonzero((gaps[:, 1] > times[0]) & (gaps[:, 0] < times[-1])):
            problems.append(f"{link} has gaps ({count})")
    if breaks := sum(period.route is None for period in found[1:-1]):
        problems.append(f"there are periods in which no link joins the frames ({breaks})")
    for problem in problems:
        warnings.warn(f"{problem}, which were left empty", DataWarning, stacklevel=3)
    units = {link.pose.length_unit for link in links if link.pose.has_positions}
    return Trajectory._of(whole.poses, times, whole._covariances, "m" if units == {"m"} else None)


def _shared_times(
    moving: list[Link], span: tuple[int, int], method: str, max_gap: float | None
) -> Array:
    lookups = [(link, _named(link, link.pose._lookup, method, max_gap)) for link in moving]
    choices = []
    for link in moving:
        first, stop = np.searchsorted(link.pose.times_ns, span)
        own = link.pose.times_ns[first:stop]
        covered = {x: lookup.covers(x.clipped(own)) for x, lookup in lookups}
        count = np.count_nonzero(np.logical_and.reduce(list(covered.values())))
        # Without its hidden samples, their gap would pass for a dropout that may be bridged.
        del covered[link]
        kept = np.logical_and.reduce([np.full(len(own), count > 0), *covered.values()])
        choices.append((count, own[kept]))
    return max(choices, key=operator.itemgetter(0))[1]


def _named(link: Link, function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except ValueError as error:
        raise ValueError(f"{link}: {error}") from None
