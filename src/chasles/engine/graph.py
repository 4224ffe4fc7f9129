"""Tracing by operator overloading: symbolic scalars, and the graph that records their operations.

Constants are folded and common subexpressions are shared (hash consing) as each node is recorded.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeAlias


class Precision(NamedTuple):
    """A float type, for formulas whose series and limits depend on it."""

    name: str
    size: int
    eps: float
    largest: float

    def pick(self, *, float32: Any, float64: Any) -> Any:
        return float32 if self.size == 4 else float64


FLOAT32 = Precision("float32", 4, 2.0**-23, 3.4028234663852886e38)
FLOAT64 = Precision("float64", 8, 2.0**-52, 1.7976931348623157e308)
PRECISIONS = {4: FLOAT32, 8: FLOAT64}


def _forward(op: str) -> Callable[[Node, Scalar], Any]:
    return lambda self, other: apply(op, self, other) if is_scalar(other) else NotImplemented


def _reflected(op: str) -> Callable[[Node, Scalar], Any]:
    return lambda self, other: apply(op, other, self)


class Node:
    """One operation in a graph. Its arguments are earlier nodes or Python constants."""

    __slots__ = ("args", "index", "op")

    def __init__(self, op: str, args: tuple[Scalar, ...], index: int) -> None:
        self.op, self.args, self.index = op, args, index

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("sub"), _reflected("sub")
    __mul__, __rmul__ = _forward("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _forward("div"), _reflected("div")
    __and__, __rand__ = _forward("and"), _reflected("and")
    __or__, __ror__ = _forward("or"), _reflected("or")
    __lt__, __gt__ = _forward("lt"), _reflected("lt")
    __le__, __ge__ = _forward("le"), _reflected("le")

    def __neg__(self) -> Any:
        return apply("neg", self)

    def __abs__(self) -> Any:
        return apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula cannot branch on a value: use select(condition, a, b)")


Scalar: TypeAlias = Node | float
Condition: TypeAlias = Node | bool

BOOLEAN_OPS = frozenset({"lt", "le", "eq", "and", "or", "not", "rare"})

# The operations that Python floats and every array library spell alike.
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "and": operator.and_,
    "or": operator.or_,
    "rare": lambda condition: condition,
}
LIBRARY_FUNCTIONS = ("sqrt", "sin", "cos", "atan2", "exp", "log", "pow")

ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    **{name: getattr(math, name) for name in LIBRARY_FUNCTIONS},
    "abs": abs,
    "not": operator.not_,
    "round": round,
    "select": lambda condition, a, b: a if condition else b,
    "stop_gradient": lambda x: x,
    "variation": lambda x: 0.0,
    "exponent": lambda x: math.frexp(x)[1] - 1,
    "two_to": lambda n: 2.0**n,
}
# "repeat" and "reduce_angle" have several results, of which "part" picks one.
OPS = (*ON_CONSTANTS, "repeat", "reduce_angle", "part")


@dataclass
class Graph:
    """The nodes and validity checks of one trace."""

    precision: Precision
    nodes: dict[tuple[Any, ...], Node] = field(default_factory=dict)
    checks: list[tuple[Condition, str]] = field(default_factory=list)
    ignored: Condition = False  # the rows whose derivatives count as zero
    running: Condition = True  # the rows that are still in the loop being traced

    def node(self, op: str, *args: Scalar) -> Node:
        """Return the node for this operation, shared with any earlier use of it."""
        key = (op, *args)
        if key not in self.nodes:
            self.nodes[key] = Node(op, args, len(self.nodes))
        return self.nodes[key]

    def input(self) -> Node:
        return self.node("input", len(self.nodes))


_current: ContextVar[Graph] = ContextVar("graph")
current_graph = _current.get


@contextmanager
def recording(precision: Precision) -> Iterator[Graph]:
    token = _current.set(Graph(precision))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def is_scalar(x: object) -> bool:
    return isinstance(x, Node | float | int)


def is_op(x: Scalar, op: str) -> bool:
    return isinstance(x, Node) and x.op == op


def apply(op: str, *args: Any) -> Any:
    """Record an operation, unless constants or an identity give its result."""
    if op in ON_CONSTANTS and not any(isinstance(arg, Node) for arg in args):
        return ON_CONSTANTS[op](*args)
    if op in ("add", "mul", "and", "or"):
        args = tuple(sorted(args, key=lambda arg: arg.index if isinstance(arg, Node) else -1))
    simpler = _simplified(op, args)
    return current_graph().node(op, *args) if simpler is None else simpler


def _simplified(op: str, args: tuple[Scalar, ...]) -> Scalar | None:
    call: Any = (op, *args)
    match call:
        case ("add", 0, x) | ("sub", x, 0) | ("mul", 1, x) | ("div", x, 1):
            return x
        case ("mul", 0, _) | ("div", 0, _):
            return 0.0
        case ("sub", 0, x) | ("mul", -1, x):
            return -x
        case "neg", Node(op="neg", args=(x,)):
            return x
        case ("add", x, Node(op="neg", args=(y,))) | ("add", Node(op="neg", args=(y,)), x):
            return x - y
        case "sub", x, Node(op="neg", args=(y,)):
            return x + y
        case "div", x, y if not isinstance(y, Node) and math.frexp(y)[0] == 0.5:
            return x * (1 / y)
        case ("and", True, x) | ("or", False, x) | ("select", True, x, _) | ("select", False, _, x):
            return x
        case ("and", False, _) | ("or", True, _):
            return args[0]
        case "select", _, x, y if x == y:
            return x
    return None


def needed_by(results: list[Scalar]) -> list[Node]:
    """List the nodes that the results depend on, in topological order. The rest is dead code."""
    seen: set[Node] = set()
    pending = list(results)
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node not in seen:
            seen.add(node)
            pending += node.args
    return sorted(seen, key=lambda node: node.index)
