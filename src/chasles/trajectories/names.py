"""Pairing poses by name: two models of cameras seldom have registered the same images."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

import numpy as np

from ..engine.arrays import Array
from . import clock
from .series import Series


def same_names(first: Sequence[str], second: Sequence[str]) -> tuple[Array, Array] | None:
    """Return the rows of the images that both lists name, or None if the names do not tell.

    A suffix does not count, nor do leading folders that only one of the two has.

    >>> same_names(["1.jpg", "3.jpg"], ["images/1.png", "images/2.png", "images/3.png"])
    (array([0, 1]), array([0, 2]))
    """
    if not (first and second):
        return None
    # Equal lists match even if they repeat a name, as BOP's do for two objects of one kind.
    if first == second:
        return np.arange(len(first)), np.arange(len(second))
    paths = [[_parts(name) for name in names] for names in (first, second)]
    depths = {len(x) for own in paths for x in own}
    # Compare the last parts of the paths, ever fewer; and if those repeat, the whole paths.
    for depth in (*range(min(depths), 0, -1), max(depths)):
        ours, theirs = ({x[-depth:]: i for i, x in enumerate(own)} for own in paths)
        if len(ours) < len(first) or len(theirs) < len(second):
            continue
        if pairs := [(i, theirs[key]) for key, i in ours.items() if key in theirs]:
            return np.array(pairs)[:, 0], np.array(pairs)[:, 1]
    return None


def namesakes(
    first: Series, second: Series, by_times: bool = False, any_offset: bool = False
) -> tuple[Array, Array] | None:
    """Return the rows that belong together by name, or None to leave it to the times or the order.

    This is the rule of `compare`, `@`, `calibrate` and `audit`. `by_times` is for a use that goes
    on to pair by the times, and `any_offset` for one that also finds the offset of the two clocks.
    """
    rows = same_names(first.names or (), second.names or ())
    has_times = first.has_times and second.has_times
    if first.names and second.names and not rows and not has_times:
        raise ValueError(
            f"the poses' names, such as {first.names[0]!r} and {second.names[0]!r}, do not match "
            "one to one. If both list the same images in the same order, leave out one side's "
            "names, as ch.Trajectory(b.poses) and a KITTI file (chasles convert --to kitti) do; "
            "or pass pair_by='order' (--pair-by order) to compare"
        )
    if rows and has_times and not _times_agree(first, second, rows, by_times, any_offset):
        raise ValueError(
            "poses of the same name have different times, as when a rate counts each model's own "
            "images: read them with times= (--times), or without rate= (--rate). Or leave out one "
            "side's names, as ch.Trajectory(b.poses, times_ns=b.times_ns) and a TUM file do; or "
            "pass pair_by='names' (--pair-by names) or 'times' to compare"
        )
    return rows


def _times_agree(
    first: Series, second: Series, rows: tuple[Array, Array], by_times: bool, any_offset: bool
) -> bool:
    """Tell whether each pose is the nearest in time to its namesake."""
    # Two cameras at different rates number their frames alike, and neither has skipped any.
    if any_offset and (np.diff(rows) == 1).all():
        return True
    ours, theirs = first.times_ns, second.times_ns
    if any_offset:
        ours = ours + (theirs[rows[1][0]] - ours[rows[0][0]])
    a, b = ours[rows[0]], theirs[rows[1]]
    if (theirs[clock.nearest(theirs, a)] != b).any() or (ours[clock.nearest(ours, b)] != a).any():
        return False
    # Where one has image 2 and the other image 3 in its place, all the shared ones still agree.
    return not by_times or bool(np.isin(np.intersect1d(ours, theirs), a).all())


def _parts(name: str) -> tuple[str, ...]:
    stem, suffix = posixpath.splitext(name.replace("\\", "/"))
    # In a name that is a time, such as 1305031102.175304, the digits are no suffix.
    return tuple((stem + suffix * suffix[1:].isdecimal()).split("/"))
