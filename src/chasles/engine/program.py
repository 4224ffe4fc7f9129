"""A traced formula, and the programs that derive from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import chain, compress
from operator import and_
from typing import Any, NamedTuple, TypeAlias

from .derivatives import pull_back, push_forward
from .graph import (
    ON_CONSTANTS,
    Condition,
    Node,
    Precision,
    Scalar,
    apply,
    is_scalar,
    needed_by,
    recording,
)
from .scalars import require, select

Shape: TypeAlias = tuple[int, ...]
Operations: TypeAlias = Mapping[str, Callable[..., Any]]

# Evaluating a program with these copies it into the graph being recorded.
RECORD: Operations = {op: partial(apply, op) for op in ON_CONSTANTS}


class Operand(NamedTuple):
    """An argument of a formula: its name in errors, one item's shape, and how it is presented.

    `build` gets the item's scalars as a flat list, row by row.
    """

    name: str
    shape: Shape
    build: Callable[[list[Any]], Any] = list


def several(item: Operand, count: int) -> Operand:
    """Present an axis of items as a list."""
    size = math.prod(item.shape)
    return Operand(
        item.name,
        (count, *item.shape),
        lambda scalars: [item.build(scalars[i * size : (i + 1) * size]) for i in range(count)],
    )


class Item(NamedTuple):
    """The scalars of one input or output, row by row."""

    shape: Shape
    scalars: list[Scalar]


def _flattened(value: Any) -> Item:
    if isinstance(value, Item):
        return value
    if is_scalar(value):
        return Item((), [value])
    parts = [_flattened(part) for part in value]
    return Item((len(parts), *parts[0].shape), [x for part in parts for x in part.scalars])


class Program:
    """The graph of a formula for one item, in one float type.

    The formula returns a scalar, nested iterables of scalars, or a plain tuple of several such
    outputs. Rows that fail one of its checks come out as NaN, and so do their derivatives.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Any],
        operands: Sequence[Operand],
        precision: Precision,
        *,
        mark_invalid: bool = True,
    ) -> None:
        self.name, self.precision = name, precision
        self.operands = [Operand(operand.name, operand.shape) for operand in operands]
        with recording(precision) as graph:
            self.inputs = [[graph.input() for _ in range(math.prod(o.shape))] for o in operands]
            result = formula(*(o.build(x) for o, x in zip(operands, self.inputs, strict=True)))
            self.outputs = [*map(_flattened, result if type(result) is tuple else [result])]
            self.checks = graph.checks
            self.valid: Condition = reduce(and_, (ok for ok, _ in self.checks), True)
            if mark_invalid:
                self.outputs = [self._nan_where_invalid(item) for item in self.outputs]
        self.nodes = needed_by([self.valid, *(x for item in self.outputs for x in item.scalars)])
        # Back ends keep what they make of this program here, so that it dies with the program.
        self.cache: dict[Any, Any] = {}
        self.plans: dict[Any, Any] = {}

    def _nan_where_invalid(self, item: Item) -> Item:
        factor = select(self.valid, 1.0, math.nan)
        scalars = [
            x * factor if isinstance(x, Node) else select(self.valid, x, math.nan)
            for x in item.scalars
        ]
        return Item(item.shape, scalars)

    def evaluate(self, operations: Operations, inputs: Iterable[Sequence[Any]]) -> Evaluation:
        """Run the graph with the given operations, on each input's scalars."""
        values = Evaluation()
        for nodes, scalars in zip(self.inputs, inputs, strict=True):
            values.update(zip(nodes, scalars, strict=True))
        for node in self.nodes:
            if node.op != "input":
                values[node] = operations[node.op](*[values[arg] for arg in node.args])
        return values

    def results(self, values: Evaluation) -> tuple[Item, ...]:
        return tuple(Item(item.shape, [values[x] for x in item.scalars]) for item in self.outputs)

    def _derived(self, formula: Callable[..., Any], extra: Iterable[Shape] = ()) -> Program:
        operands = self.operands + [Operand("derivative", shape) for shape in extra]
        return Program(self.name, formula, operands, self.precision, mark_invalid=False)

    def rewritten(self, operations: Operations) -> Program:
        """Trace this program again, with other meanings for its operations."""

        def formula(*inputs: list[Scalar]) -> tuple[Item, ...]:
            values = self.evaluate(operations, inputs)
            require(values[self.valid], "")
            return self.results(values)

        return self._derived(formula)

    @cached_property
    def diagnosis(self) -> Program:
        """A program that numbers each row's first failed check from 1, and gives 0 for none."""

        def formula(*inputs: list[Scalar]) -> Scalar:
            values = self.evaluate(RECORD, inputs)
            number: Scalar = 0.0
            for place in range(len(self.checks), 0, -1):
                number = select(values[self.checks[place - 1][0]], number, float(place))
            return number

        return self._derived(formula)

    def backward(self, wanted: tuple[bool, ...]) -> Program:
        """Return the program from inputs and output cotangents to the wanted inputs' gradients."""

        def formula(*given: list[Scalar]) -> tuple[Item, ...]:
            inputs, cotangents = given[: len(wanted)], given[len(wanted) :]
            results = self.results(self.evaluate(RECORD, inputs))
            outputs = [x for item in results for x in item.scalars]
            seeds = [x for item in cotangents for x in item]
            return tuple(
                Item(self.operands[i].shape, pull_back(outputs, seeds, inputs[i]))
                for i in range(len(wanted))
                if wanted[i]
            )

        key = ("backward", wanted)
        if key not in self.cache:
            self.cache[key] = self._derived(formula, (item.shape for item in self.outputs))
        return self.cache[key]

    def forward(self, moving: tuple[bool, ...]) -> Program:
        """Return the program from inputs, and tangents of those moving, to output tangents."""

        def formula(*given: list[Scalar]) -> tuple[Item, ...]:
            inputs, tangents = given[: len(moving)], given[len(moving) :]
            seeds = dict(zip(chain(*compress(inputs, moving)), chain(*tangents), strict=True))
            results = self.results(self.evaluate(RECORD, inputs))
            return tuple(Item(item.shape, push_forward(item.scalars, seeds)) for item in results)

        key = ("forward", moving)
        if key not in self.cache:
            shapes = [operand.shape for operand in compress(self.operands, moving)]
            self.cache[key] = self._derived(formula, shapes)
        return self.cache[key]


class Evaluation(dict[Any, Any]):
    """The value of each node. A constant is its own value."""

    def __missing__(self, constant: Any) -> Any:
        if isinstance(constant, Node):
            raise KeyError(constant)
        return constant
