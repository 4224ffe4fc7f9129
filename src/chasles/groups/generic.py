"""Help for algorithms that are written once for all groups."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..engine.arrays import Array, move_axis
from ..engine.kernel import Kernel
from ..engine.leaves import FusingKernel
from ..engine.program import Operand
from ..formulas.element import Element
from ..formulas.operands import element, matrix, scalar, vector
from ..formulas.records import record
from .group import Group
from .kernels import GroupKernels, for_every_group
from .options import batch_axis

G = TypeVar("G", bound=Group)
T = TypeVar("T")


class PerGroup(Generic[T]):
    """One thing for each group, looked up by a value or a class."""

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._things: dict[str, T] = {}

        # Building on first use would not do, since that may be under PyTorch's compiler.
        def add(kernels: GroupKernels) -> None:
            self._things[kernels.group] = build(kernels.kind)

        for_every_group(add)

    def __getitem__(self, group: Any) -> T:
        return self._things[group._kernels.group]


Maker = Callable[[type[Element]], Operand]


def group_kernel(name: str, formula: Callable[..., Any], *operands: Maker) -> PerGroup[Kernel]:
    return PerGroup(lambda kind: FusingKernel(name, formula, *(make(kind) for make in operands)))


def value(name: str = "the value") -> Maker:
    return lambda kind: element(name, kind)


def tangent(name: str) -> Maker:
    return lambda kind: vector(name, kind.tangent_size)


def tangent_matrix(name: str) -> Maker:
    return lambda kind: matrix(name, kind.tangent_size)


def point(name: str) -> Maker:
    return lambda kind: vector(name, kind.dimension)


def number(name: str) -> Maker:
    return lambda kind: scalar(name)


def fields(name: str, example: Callable[[type[Element]], Any]) -> Maker:
    """A named tuple, shaped like the group's example, that is kept in one row."""
    return lambda kind: record(name, example(kind))


def checked_group(g: G) -> G:
    if not isinstance(g, Group):
        raise TypeError(f"expected an SO2, SE2, SO3, SE3 or Sim3, not {type(g).__name__}")
    return g


def axis_first(g: Group, axis: int) -> Array:
    """Return the stored numbers, with one batch axis moved to the front."""
    axis = batch_axis(axis, checked_group(g).ndim)
    return move_axis(g._data, axis, 0)


def axis_back(data: Array, axis: int) -> Array:
    return move_axis(data, 0, batch_axis(axis, data.ndim - 1))
