"""Where the items of a broadcast or strided operand lie in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import batch_shape
from ..program import Program, Shape


class Layout(NamedTuple):
    """What is compiled in about an operand. The rest is in its table, which is read at run time.

    If the scalars of an item do not follow each other, the table starts with the offset of each.
    Then come a divisor and a step for each of `axes`: item i is at the sum of
    (i // divisor) * step. Without axes, one item serves the whole batch. Places are in bytes.
    """

    axes: int
    is_scattered: bool = False


# Items that follow each other need no table.
PACKED = Layout(-1)


class Arrangement(NamedTuple):
    """A call's batch shape and layouts, and the table that its code reads.

    The table begins with the count of jobs, which are independent of each other, and the count of
    items. Job j has the items j, j + jobs, j + 2 jobs and so on. Each operand's words follow.
    """

    batch: Shape
    layouts: tuple[Layout, ...]
    table: list[int]


JOBS, ITEMS, OPERANDS = range(3)


def arrange(program: Program, shapes: Sequence[Shape], strides: Sequence[Shape]) -> Arrangement:
    """Check a call's shapes, and describe its operands. Strides are in bytes."""
    batch = batch_shape(program, shapes)
    placements = []
    for i, (shape, steps, operand) in enumerate(
        zip(shapes, strides, program.operands, strict=True)
    ):
        own = (1, *batch[1:]) if i < program.traversal.carried else batch
        placements.append(_place(shape, steps, operand.shape, own, program.precision.size))
    items = math.prod(batch)
    jobs = items // batch[0] if items and program.traversal.carried else items
    table = [jobs, items, *(n for _, own in placements for n in own)]
    return Arrangement(batch, tuple(layout for layout, _ in placements), table)


def packed_strides(shape: Shape, size: int) -> Shape:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _place(
    shape: Shape, strides: Sequence[int], item: Shape, batch: Shape, size: int
) -> tuple[Layout, list[int]]:
    """Return the layout and table of items, of `size` bytes a scalar, broadcast to `batch`."""
    rank = len(shape) - len(item)
    offsets = [0]
    for length, stride in zip(item, strides[rank:], strict=True):
        offsets = [offset + i * stride for offset in offsets for i in range(length)]

    steps: list[int] = []
    divisor, reached = 1, 0
    for back, length in enumerate(reversed(batch), 1):
        if length > 1:
            stride = strides[rank - back] if back <= rank and shape[rank - back] > 1 else 0
            if stride != reached:
                steps += [divisor, stride - reached]
            divisor, reached = divisor * length, stride * length

    item_size = size * len(offsets)
    is_scattered = offsets != list(range(0, item_size, size))
    if not is_scattered and (divisor == 1 or steps == [1, item_size]):
        return PACKED, []
    return Layout(len(steps) // 2, is_scattered), offsets * is_scattered + steps
