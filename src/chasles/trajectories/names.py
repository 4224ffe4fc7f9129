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


def require_same_order(first: Sequence[str] | None, second: Sequence[str] | None) -> None:
    """Refuse to pair poses in order where both sides' names show them to be of other images."""
    rows = same_names(first or (), second or ())
    if rows and not all(map(np.array_equal, rows, (range(len(x or ())) for x in (first, second)))):
        raise ValueError(
            "the two have other names, so they cannot be paired in order: keep the poses that "
            "both have, which ch.compare(a, b).indices lists, or compose with b.poses"
        )


def require_same_times(first: Series, second: Series, any_offset: bool = False) -> None:
    """Refuse to pair poses by time where that would join other images than their names do.

    Times from a rate only count each model's own images. `any_offset` is for a use that finds
    the offset between the two clocks.
    """
    if not (rows := same_names(first.names or (), second.names or ())):
        return
    # Two cameras at different rates number their frames alike, and neither has skipped any.
    if any_offset and not np.ptp(rows[0] - rows[1]):
        return
    ours, theirs = first.times_ns[rows[0]], second.times_ns[rows[1]]
    offset = theirs[0] - ours[0] if any_offset else 0
    nearest = second.times_ns[clock.nearest(second.times_ns, ours + offset)]
    # Where one has image 2 and the other image 3 in its place, all the shared ones still agree.
    is_unshared = ~np.isin(np.intersect1d(first.times_ns, second.times_ns), ours)
    if (nearest != theirs).any() or (is_unshared.any() and not any_offset):
        raise ValueError(
            "poses of the same name have different times, as when a rate counts each model's own "
            "images: read them with times= (--times), or without rate= (--rate). Or leave the "
            "names out, as a TUM file does, or ch.Trajectory(b.poses, times_ns=b.times_ns)"
        )


def _parts(name: str) -> tuple[str, ...]:
    stem, suffix = posixpath.splitext(name.replace("\\", "/"))
    # In a name that is a time, such as 1305031102.175304, the digits are no suffix.
    return tuple((stem + suffix * suffix[1:].isdecimal()).split("/"))
