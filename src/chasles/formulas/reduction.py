"""Finding the nearest of a finite set of rotations, by the chords between their stored numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from ..engine.graph import Scalar
from ..engine.scalars import not_, precision, select, sign, sqrt
from .element import Element
from .linear import Vec
from .records import flat
from .so3 import Rotation3

T = TypeVar("T")

# A kernel takes this many candidates at once, so that one serves sets of any size.
BLOCK = 12


class IndexSearch(NamedTuple):
    """The state of a search between two blocks of candidates."""

    chord: Scalar = math.inf  # to the nearest so far
    nearest: Scalar = 0.0
    searched: Scalar = 0.0


def _nearest(
    rotation: Element, labelled: Iterable[tuple[Element, T]], least: Scalar, best: T, *, ties: bool
) -> tuple[Scalar, T]:
    """Update the least distance so far, and the label of the candidate that has it.

    A missing candidate wins. With `ties`, the first wins among those that agree to rounding error,
    so that every back end chooses alike. Without, squared chords will do, and are quicker.
    """
    for candidate, label in labelled:
        a, b = Vec(*candidate), Vec(*rotation)
        a = a * sign(a.dot(b)) if isinstance(rotation, Rotation3) else a
        distance, is_missing = (b - a).squared_norm(), not_(a.is_finite())
        wins = (distance < least) | is_missing
        if ties:
            distance = sqrt(distance)
            wins = (distance < least - 8 * precision().eps) | (is_missing & (least >= 0))
        least, best = select(wins, distance, least), select(wins, label, best)
    return least, best


def nearest_index(rotation: Element, search: IndexSearch, block: Sequence[Element]) -> Vec:
    labelled = [(candidate, search.searched + i) for i, candidate in enumerate(block)]
    chord, nearest = _nearest(rotation, labelled, search.chord, search.nearest, ties=True)
    return flat(IndexSearch(chord, nearest, search.searched + len(block)))


def nearest_element(rotation: Element, best: Element, block: Sequence[Element]) -> Element:
    labelled = [(candidate, candidate) for candidate in (best, *block)]
    return _nearest(rotation, labelled, math.inf, best, ties=False)[1]
