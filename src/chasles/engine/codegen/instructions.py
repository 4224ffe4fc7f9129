"""LLVM instructions for the nodes of a lowered program, on one item or on a vector of items."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from ..graph import BOOLEAN_OPS, Node, Precision, Scalar
from ..program import Program
from . import angle_reduction
from .layout import OPERANDS, Layout
from .lowering import rare_guards
from .writer import Writer

# {F} and {B} are the types of floats and of conditions; {0}, {1} and {2} the arguments.
_TEMPLATES = {
    "add": "fadd {F} {0}, {1}",
    "sub": "fsub {F} {0}, {1}",
    "mul": "fmul {F} {0}, {1}",
    "div": "fdiv {F} {0}, {1}",
    "neg": "fneg {F} {0}",
    "fma": "call {F} @llvm.{fma}({F} {0}, {F} {1}, {F} {2})",
    "abs": "call {F} @llvm.fabs({F} {0})",
    "sqrt": "call {F} @llvm.sqrt({F} {0})",
    "lt": "fcmp olt {F} {0}, {1}",
    "le": "fcmp ole {F} {0}, {1}",
    "eq": "fcmp oeq {F} {0}, {1}",
    "and": "and {B} {0}, {1}",
    "or": "or {B} {0}, {1}",
    "not": "icmp eq {B} {0}, zeroinitializer",
    "rare": "bitcast {B} {0} to {B}",
    "select": "select {B} {0}, {F} {1}, {F} {2}",
}


class ProgramWriter(Writer):
    """Computes one item at a time. For vectors, a subclass overrides the methods on lanes."""

    fused_multiply_add = "fma"

    def __init__(self, precision: Precision) -> None:
        super().__init__()
        self.precision = precision
        self.float: str = precision.pick(float32="float", float64="double")
        self.floats, self.conditions = self.per_lane(self.float), self.per_lane("i1")
        # What must stand beside the function in its module.
        self.helpers = {"seldom": '!0 = !{!"branch_weights", i32 1, i32 100}\n'}
        self.values: dict[Scalar, Any] = {}
        self._table_places = itertools.count(OPERANDS)

    def per_lane(self, element: str) -> str:
        return element

    def in_each_lane(self, element: str, constant: str | int) -> str:
        return str(constant)

    def any_lane(self, condition: str) -> str:
        return condition

    def reduce_angle(self, x: str) -> list[str]:
        self.helpers["reduce_angle"] = angle_reduction.ir(self.float)
        pair = self.let(f"call [2 x {self.float}] @reduce_angle({self.float} {x})")
        return [self.let(f"extractvalue [2 x {self.float}] {pair}, {i}") for i in (0, 1)]

    def table_word(self, place: int) -> str:
        raise NotImplementedError

    def read_layout(self, layout: Layout, width: int) -> tuple[list[str], list[str]]:
        """Return the next operand's words in the table: its scalars' offsets, and its steps."""
        offsets, steps = (
            [self.table_word(next(self._table_places)) for _ in range(count)]
            for count in (width * layout.is_scattered, 2 * max(layout.axes, 0))
        )
        return offsets, steps

    def value(self, x: Scalar) -> str:
        if isinstance(x, Node):
            return self.values[x]
        if isinstance(x, bool):
            return self.in_each_lane("i1", str(x).lower())
        # LLVM wants the bits of a double, and for a float one that it holds exactly.
        code = self.precision.pick(float32="f", float64="d")
        bits = struct.pack(">d", *struct.unpack(code, struct.pack(code, x)))
        return self.in_each_lane(self.float, f"0x{bits.hex()}")

    def outputs_of(self, program: Program) -> list[list[str]]:
        return [[self.value(x) for x in item.scalars] for item in program.outputs]

    def compute(self, nodes: Iterable[Node], guards: Mapping[Node, Node]) -> None:
        """Write the nodes, jumping over guarded ones when no lane needs them."""
        work = (node for node in nodes if node.op != "input")
        for guard, run in itertools.groupby(work, key=guards.get):
            if guard in self.values:
                self._compute_if_any(self.values[guard], list(run))
            else:
                for node in run:
                    self.values[node] = self._computed(node)

    def _compute_if_any(self, condition: str, nodes: list[Node]) -> None:
        before, label = self.block, self.new_label()
        self.do(f"br i1 {self.any_lane(condition)}, label %{label}, label %{label}.end, !prof !0")
        self.start_block(label)
        self.compute(nodes, {})
        last = self.block
        self.do(f"br label %{label}.end")
        self.start_block(f"{label}.end")

        def merged(value: Any, kind: str) -> Any:
            if isinstance(value, list):
                return [merged(part, kind) for part in value]
            return self.let(f"phi {kind} [{value}, %{last}], [zeroinitializer, %{before}]")

        for node in nodes:
            kind = self.conditions if node.op in BOOLEAN_OPS else self.floats
            self.values[node] = merged(self.values[node], kind)

    def _computed(self, node: Node) -> str | list[str]:
        call: Any = (node.op, *node.args)
        match call:
            case op, *args if op in _TEMPLATES:
                names = {"F": self.floats, "B": self.conditions, "fma": self.fused_multiply_add}
                return self.let(_TEMPLATES[op].format(*map(self.value, args), **names))
            case "part", whole, place:
                return self.values[whole][place]
            case "repeat", body, *args:
                return self._repeat(body, [*map(self.value, args)])
            case "reduce_angle", x:
                return self.reduce_angle(self.value(x))
            case "exponent" | "two_to", x:
                return self._on_exponent_field(node.op, self.value(x))
        # LLVM would end the process on a function that the device lacks.
        raise NotImplementedError(f"no device has the operation {node.op!r}")

    def _repeat(self, body: Program, args: list[str]) -> list[str]:
        state, captured = body.inputs
        self.values.update(zip(captured, args[len(state) :], strict=True))

        def step(*current: str) -> tuple[list[str], str]:
            self.values.update(zip(state, current, strict=True))
            self.compute(body.nodes, rare_guards(body))
            (following,) = self.outputs_of(body)
            is_left = self.let(f"fcmp ogt {self.floats} {following[0]}, zeroinitializer")
            return following, self.any_lane(is_left)

        return self.do_while([self.floats] * len(state), args[: len(state)], step)

    def _on_exponent_field(self, op: str, x: str) -> str:
        """Move a whole number out of or into the exponent, by way of the lowest bits of a float."""
        fraction, bias = self.precision.pick(float32=(23, 127), float64=(52, 1023))
        integer = f"i{8 * self.precision.size}"
        integers, offset = self.per_lane(integer), self.value(2.0**fraction + bias)
        width = self.in_each_lane(integer, fraction)
        if op == "two_to":
            x = self.let(f"fadd {self.floats} {x}, {offset}")
        bits = self.let(f"bitcast {self.floats} {x} to {integers}")
        if op == "two_to":
            bits = self.let(f"shl {integers} {bits}, {width}")
            return self.let(f"bitcast {integers} {bits} to {self.floats}")
        unit = self.in_each_lane(integer, (fraction + bias) << fraction)
        bits = self.let(f"or {integers} {self.let(f'lshr {integers} {bits}, {width}')}, {unit}")
        biased = self.let(f"bitcast {integers} {bits} to {self.floats}")
        return self.let(f"fsub {self.floats} {biased}, {offset}")
