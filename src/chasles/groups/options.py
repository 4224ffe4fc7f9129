"""The types of the options that many functions share."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from ..engine.errors import batch_shape
from ..engine.program import Operand

Invalid: TypeAlias = Literal["raise", "nan"]
Frame: TypeAlias = Literal["body", "space", "aligned"]
Axes: TypeAlias = Literal["intrinsic", "extrinsic"]
Layout: TypeAlias = Literal["columns", "rows"]
QuaternionOrder: TypeAlias = Literal["wxyz", "xyzw"]
ShapeLike: TypeAlias = int | Iterable[int]


def with_article(name: str) -> str:
    """Put "a" or "an" before the name of a type. SO3 and SE3 are spoken letter by letter."""
    return f"an {name}" if name.startswith(("SO", "SE")) else f"a {name}"


def as_shape(shape: ShapeLike) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Iterable) else (operator.index(shape),)


def batch_axis(axis: int, rank: int) -> int:
    """Count an axis from the front, so that it never means the axis of the stored numbers."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for {rank} batch axes")
    return axis % rank


def permutation(axes: tuple[Any, ...], rank: int) -> list[int]:
    """Read the arguments of `transpose`."""
    order = list(range(rank))
    if len(axes) == 2:
        i, j = (batch_axis(axis, rank) for axis in axes)
        order[i], order[j] = j, i
        return order
    if not axes:
        return order[::-1]
    given = as_shape(axes[0]) if len(axes) == 1 else axes
    new = [batch_axis(axis, rank) for axis in given]
    if sorted(new) != order:
        raise ValueError(f"the axes {given} must name each of the {rank} batch axes once")
    return new


def check_broadcast(name: str, shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Broadcast named batch shapes, or say which do not fit."""
    return batch_shape(_Scalars(name, [Operand(key, ()) for key in shapes]), [*shapes.values()])


class _Scalars(NamedTuple):
    name: str
    operands: list[Operand]


def tolerance(atol: float) -> float:
    if not atol >= 0:
        raise ValueError(f"atol must be zero or more, not {atol!r}")
    return float(atol)
