"""A traced formula, and the programs that derive from it."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import chain, compress
from operator import and_
from typing import Any, NamedTuple, TypeAlias

from .derivatives import pull_back, push_forward
from .graph import (
    OPS,
    Condition,
    Node,
    Precision,
    Scalar,
    apply,
    current_graph,
    is_scalar,
    needed_by,
    recording,
)
from .scalars import equal, not_, require, select

Shape: TypeAlias = tuple[int, ...]
Operations: TypeAlias = Mapping[str, Callable[..., Any]]

# Evaluating a program with these copies it into the graph being recorded.
RECORD: Operations = {op: partial(apply, op) for op in OPS}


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


class Traversal(NamedTuple):
    """How a program goes over the batch.

    - `map` treats each item by itself.
    - `sum` adds the one output up along the first axis.
    - `recurrence` walks along the first axis. Its first `carried` outputs are the next step's first
      inputs. The operands for those inputs give the start, and have a first axis of length one.
    """

    name: str = "map"
    carried: int = 0
    backwards: bool = False


MAP, SUM = Traversal("map"), Traversal("sum")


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
        self.name, self.precision, self.traversal = name, precision, MAP
        self.operands = [Operand(operand.name, operand.shape) for operand in operands]
        with recording(precision) as graph:
            self.inputs = [[graph.input() for _ in range(math.prod(o.shape))] for o in operands]
            result = formula(*(o.build(x) for o, x in zip(operands, self.inputs, strict=True)))
            self.outputs = [*map(_flattened, result if type(result) is tuple else [result])]
            self.checks, self.ignored = graph.checks, graph.ignored
            self.valid: Condition = reduce(and_, (ok for ok, _ in self.checks), True)
            if mark_invalid:
                self.outputs = [self._nan_where_invalid(item) for item in self.outputs]
        self.roots = [self.valid, self.ignored, *(x for item in self.outputs for x in item.scalars)]
        self.nodes = needed_by(self.roots)
        # What libraries and devices make of this program is kept here, so that it dies with it.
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

    def inlined(self, inputs: Iterable[Sequence[Scalar]]) -> tuple[Item, ...]:
        """Copy this program into the graph being recorded, and return its outputs there."""
        values, graph = self.evaluate(RECORD, inputs), current_graph()
        graph.ignored = graph.ignored | values[self.ignored]
        return self.results(values)

    def run_as(self, traversal: Traversal) -> Program:
        """Return the same graph, for another traversal."""
        if traversal == self.traversal:
            return self
        if traversal not in self.cache:
            twin = copy.copy(self)
            twin.traversal, twin.cache, twin.plans = traversal, {self.traversal: self}, {}
            self.cache[traversal] = twin
        return self.cache[traversal]

    @cached_property
    def loops(self) -> list[Program]:
        """The bodies of the graph's `repeat` loops."""
        return [node.args[0] for node in self.nodes if node.op == "repeat"]  # type: ignore[misc]

    def digest(self) -> str:
        """Hash what the program computes. The result is the same in every process."""
        places = {node: place for place, node in enumerate(self.nodes)}

        def term(x: Any) -> Any:
            if isinstance(x, Node):
                return [places.get(x)]
            return x.digest() if isinstance(x, Program) else x

        if "digest" not in self.cache:
            shapes = [[x.shape for x in side] for side in (self.operands, self.outputs)]
            steps = [(node.op, *map(term, node.args)) for node in self.nodes if node.op != "input"]
            ends = [*map(term, chain(*self.inputs, self.roots))]
            text = repr((self.precision.name, self.traversal, shapes, steps, ends))
            self.cache["digest"] = hashlib.sha256(text.encode()).hexdigest()[:24]
        return self.cache["digest"]

    def _derived(self, formula: Callable[..., Any], extra: Iterable[Shape] = ()) -> Program:
        operands = self.operands + [Operand("derivative", shape) for shape in extra]
        return Program(self.name, formula, operands, self.precision, mark_invalid=False)

    def rewritten(self, operations: Operations) -> Program:
        """Trace this program again, with each operation replaced by its entry in `operations`."""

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
        """Return the vector–Jacobian product: from inputs and cotangents to the wanted gradients.

        A row whose cotangents are all zero has zero gradients, even if it holds NaN. Only such a
        NaN row is cut off: the others must keep their derivatives in the cotangents.
        """

        def formula(*given: list[Scalar]) -> tuple[Item, ...]:
            inputs, cotangents = given[: len(wanted)], given[len(wanted) :]
            outputs = [x for item in self.inlined(inputs) for x in item.scalars]
            seeds = [*chain(*cotangents)]
            used = compress(seeds, (isinstance(x, Node) for x in outputs))
            has_zero_seeds = reduce(and_, (equal(seed, 0.0) for seed in used), True)
            gradients = [pull_back(outputs, seeds, x) for x in compress(inputs, wanted)]
            total, graph = sum(chain(*gradients)), current_graph()
            graph.ignored = graph.ignored | (has_zero_seeds & not_(equal(total, total)))
            return tuple(
                Item(operand.shape, select(graph.ignored, [0.0] * len(scalars), scalars))
                for operand, scalars in zip(compress(self.operands, wanted), gradients, strict=True)
            )

        key = ("backward", wanted)
        if key not in self.cache:
            self.cache[key] = self._derived(formula, (item.shape for item in self.outputs))
        return self.cache[key]

    def forward(self, has_tangent: tuple[bool, ...]) -> Program:
        """Return the Jacobian–vector product: from inputs and their tangents to output tangents."""

        def formula(*given: list[Scalar]) -> tuple[Item, ...]:
            inputs, tangents = given[: len(has_tangent)], given[len(has_tangent) :]
            seeds = dict(zip(chain(*compress(inputs, has_tangent)), chain(*tangents), strict=True))
            results = self.inlined(inputs)
            return tuple(Item(item.shape, push_forward(item.scalars, seeds)) for item in results)

        key = ("forward", has_tangent)
        if key not in self.cache:
            shapes = [operand.shape for operand in compress(self.operands, has_tangent)]
            self.cache[key] = self._derived(formula, shapes)
        return self.cache[key]


class Evaluation(dict[Any, Any]):
    """The value of each node. A constant is its own value."""

    def __missing__(self, constant: Any) -> Any:
        if isinstance(constant, Node):
            raise KeyError(constant)
        return constant
