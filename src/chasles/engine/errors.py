"""Saying what is wrong with a call's operands."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numpy as np

from .program import SUM, Operand, Program, Shape


class InvalidItemError(ValueError):
    """An item of a batch is invalid. `cause` says why, and `index` is the first such item.

    >>> try:
    ...     SO3.from_wxyz([[1, 0, 0, 0], [0, 0, 0, 0]])
    ... except ch.InvalidItemError as error:
    ...     print(error.index)
    (1,)
    """

    def __init__(self, message: str, cause: str = "", index: Shape = ()) -> None:
        super().__init__(message)
        self.cause, self.index = cause, index


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


class _Function(Protocol):
    """A kernel or a program."""

    @property
    def name(self) -> str: ...
    @property
    def operands(self) -> Sequence[Operand]: ...


def batch_shape(program: _Function, shapes: Sequence[Shape]) -> Shape:
    """Check the operands' item shapes, and broadcast what comes before them."""
    batches = []
    for operand, shape in zip(program.operands, shapes, strict=True):
        rank = len(shape) - len(operand.shape)
        if rank < 0 or tuple(shape[rank:]) != operand.shape:
            expected = ", ".join(["...", *map(str, operand.shape)])
            raise ValueError(
                f"{program.name}: {operand.name} must have shape ({expected}), not {tuple(shape)}"
            )
        batches.append(tuple(shape[:rank]))
    # By hand, because sizes are symbols under compilation.
    batch: list[int] = [1] * max([len(own) for own in batches])
    for own in batches:
        for axis, length in enumerate(own, len(batch) - len(own)):
            if batch[axis] == 1:
                batch[axis] = length
            elif length != 1 and length != batch[axis]:
                listed = ", ".join(
                    f"{shape} for {operand.name}"
                    for operand, shape in zip(program.operands, batches, strict=True)
                )
                raise ValueError(f"{program.name}: the batch shapes do not broadcast: {listed}")
    return tuple(batch)


def output_shapes(program: Program, shapes: Sequence[Shape]) -> list[Shape]:
    batch = batch_shape(program, shapes)[program.traversal == SUM :]
    return [(*batch, *item.shape) for item in program.outputs]


def first_invalid_item(program: Program, arrays: Sequence[Any], failed: Any) -> InvalidItemError:
    """Build the error, from NumPy operands and the result of the program's diagnosis on them."""
    index = tuple(int(i) for i in np.unravel_index(np.argmax(failed > 0), np.shape(failed)))
    cause = program.checks[int(failed[index]) - 1][1]
    for operand, array in reversed(list(zip(program.operands, arrays, strict=True))):
        item = np.broadcast_to(array, np.shape(failed) + operand.shape)[index]
        if not np.isfinite(item).all():
            cause = f"{'NaN' if np.isnan(item).any() else 'infinity'} in {operand.name}"
    return invalid_item(program.name, cause, index)


def invalid_item(name: str, cause: str, index: Shape) -> InvalidItemError:
    where = f" at index {index[0] if len(index) == 1 else index}" if index else ""
    return InvalidItemError(f"{name}{where}: {cause}", cause, index)
