"""Named tuples of scalars, vectors and matrices, kept in one row of an array."""

from __future__ import annotations

from typing import Any

from ..engine.program import Operand
from ..engine.repetition import scalars_of, shaped_like
from .linear import Vec


def flat(structure: Any) -> Vec:
    return Vec(*scalars_of(structure))


def record(name: str, example: Any) -> Operand:
    """Present a row, as `flat` makes it, in the shape of the example."""
    return Operand(name, (len(flat(example)),), lambda row: shaped_like(example, iter(row)))
