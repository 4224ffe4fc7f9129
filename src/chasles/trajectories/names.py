"""Pairing poses by name: two models of cameras seldom have registered the same images."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

import numpy as np

from ..engine.arrays import Array


def same_names(first: Sequence[str], second: Sequence[str]) -> tuple[Array, Array] | None:
    """Return the rows of the images that both lists name, or None if the names do not tell.

    A suffix does not count, nor do leading folders that only one of the two has.

    >>> same_names(["1.jpg", "3.jpg"], ["images/1.png", "images/2.png", "images/3.png"])
    (array([0, 1]), array([0, 2]))
    """
    paths = [[_parts(name) for name in names] for names in (first, second)]
    for depth in range(min((len(x) for own in paths for x in own), default=0), 0, -1):
        ours, theirs = ({x[-depth:]: i for i, x in enumerate(own)} for own in paths)
        if len(ours) < len(first) or len(theirs) < len(second):
            break
        if pairs := [(i, theirs[key]) for key, i in ours.items() if key in theirs]:
            return np.array(pairs)[:, 0], np.array(pairs)[:, 1]
    return None


def require_same_order(first: Sequence[str] | None, second: Sequence[str] | None) -> None:
    """Refuse to pair poses in order where both sides' names show them to be of other images."""
    rows = same_names(first or (), second or ()) if first != second else None
    if rows and not all(map(np.array_equal, rows, (range(len(x or ())) for x in (first, second)))):
        raise ValueError(
            "the two have other names, so they cannot be paired in order: keep the poses that "
            "both have, which ch.compare(a, b).indices lists"
        )


def _parts(name: str) -> tuple[str, ...]:
    stem, suffix = posixpath.splitext(name.replace("\\", "/"))
    # In a name that is a time, such as 1305031102.175304, the digits are no suffix.
    return tuple((stem + suffix * suffix[1:].isdecimal()).split("/"))
