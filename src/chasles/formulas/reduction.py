"""Finding the nearest of a finite set of rotations."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine.scalars import not_, precision, select, sign, sqrt
from .element import Element
from .linear import Vec
from .so3 import Rotation3


def nearest_so_far(rotation: Element, search: Vec, candidates: Sequence[Element]) -> Vec:
    """Carry on a search: the least chord, the place where it was found, and the next place.

    The first missing candidate wins. So does the first of those that tie to rounding error, so that
    every back end chooses alike.
    """
    least, best, place = search
    for i, candidate in enumerate(candidates):
        a, b = Vec(*candidate), Vec(*rotation)
        a = a * sign(a.dot(b)) if isinstance(rotation, Rotation3) else a
        chord = sqrt((b - a).squared_norm())
        wins = (chord < least - 8 * precision().eps) | (not_(a.is_finite()) & (least >= 0))
        least, best = select(wins, chord, least), select(wins, place + i, best)
    return Vec(least, best, place + len(candidates))
