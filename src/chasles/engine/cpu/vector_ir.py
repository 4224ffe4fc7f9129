"""LLVM instructions for graph nodes, each on a vector of items."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Mapping

from ..codegen.writer import Writer
from ..graph import BOOLEAN_OPS, Node, Precision, Scalar

# {F} and {B} are the vector types of floats and of conditions; {0}, {1} and {2} the arguments.
_TEMPLATES = {
    "add": "fadd {F} {0}, {1}",
    "sub": "fsub {F} {0}, {1}",
    "mul": "fmul {F} {0}, {1}",
    "div": "fdiv {F} {0}, {1}",
    "neg": "fneg {F} {0}",
    "fma": "call {F} @llvm.fmuladd({F} {0}, {F} {1}, {F} {2})",
    "abs": "call {F} @llvm.fabs({F} {0})",
    "sqrt": "call {F} @llvm.sqrt({F} {0})",
    "lt": "fcmp olt {F} {0}, {1}",
    "le": "fcmp ole {F} {0}, {1}",
    "eq": "fcmp oeq {F} {0}, {1}",
    "and": "and {B} {0}, {1}",
    "or": "or {B} {0}, {1}",
    "not": "xor {B} {0}, splat (i1 true)",
    "rare": "bitcast {B} {0} to {B}",
    "select": "select {B} {0}, {F} {1}, {F} {2}",
}


class VectorWriter(Writer):
    """Writes a function in which each value is a vector that fills a number of registers."""

    def __init__(self, precision: Precision, register_bytes: int, registers: int) -> None:
        super().__init__()
        self.precision, self.register_lanes = precision, register_bytes // precision.size
        self.lanes = registers * self.register_lanes
        self.float: str = precision.pick(float32="float", float64="double")
        self.floats, self.conditions = self.vector(self.float), self.vector("i1")
        self.helpers: dict[str, str] = {}
        self.values: dict[Scalar, str] = {}

    def vector(self, element: str, width: int = 1) -> str:
        return f"<{self.lanes * width} x {element}>"

    def shuffle(self, kind: str, a: str, b: str, picks: Iterable[int]) -> str:
        mask = [f"i32 {pick}" for pick in picks]
        return self.let(
            f"shufflevector {kind} {a}, {kind} {b}, <{len(mask)} x i32> <{', '.join(mask)}>"
        )

    def splat(self, element: str, scalar: str) -> str:
        first = self.let(f"insertelement {self.vector(element)} poison, {element} {scalar}, i32 0")
        return self.shuffle(self.vector(element), first, "poison", [0] * self.lanes)

    def any_lane(self, condition: str) -> str:
        return self.let(f"call i1 @llvm.vector.reduce.or({self.conditions} {condition})")

    def value(self, x: Scalar) -> str:
        if isinstance(x, Node):
            return self.values[x]
        if isinstance(x, bool):
            return f"splat (i1 {str(x).lower()})"
        # LLVM wants the bits of a double, and for a float one that it holds exactly.
        code = self.precision.pick(float32="f", float64="d")
        bits = struct.pack(">d", *struct.unpack(code, struct.pack(code, x)))
        return f"splat ({self.float} 0x{bits.hex()})"

    def compute(self, nodes: Iterable[Node], guards: Mapping[Node, Node]) -> None:
        """Write the nodes, jumping over guarded ones when no lane needs them."""
        for guard, run in itertools.groupby(nodes, key=guards.get):
            if guard in self.values:
                self._compute_if_any(self.values[guard], list(run))
            else:
                for node in run:
                    self._compute_node(node)

    def _compute_if_any(self, condition: str, nodes: list[Node]) -> None:
        before, label = self.block, self.new_label()
        self.do(f"br i1 {self.any_lane(condition)}, label %{label}, label %{label}.end, !prof !0")
        self.start_block(label)
        for node in nodes:
            self._compute_node(node)
        self.do(f"br label %{label}.end")
        self.start_block(f"{label}.end")
        for node in nodes:
            kind = self.conditions if node.op in BOOLEAN_OPS else self.floats
            self.values[node] = self.let(
                f"phi {kind} [{self.values[node]}, %{label}], [zeroinitializer, %{before}]"
            )

    def _compute_node(self, node: Node) -> None:
        args = [self.value(arg) for arg in node.args]
        if node.op in _TEMPLATES:
            instruction = _TEMPLATES[node.op].format(*args, F=self.floats, B=self.conditions)
        else:
            instruction = self._call_c_library(node.op, args)
        self.values[node] = self.let(instruction)

    def _call_c_library(self, op: str, args: list[str]) -> str:
        # These become one call per lane, so each is kept out of line and compiled once.
        kind = self.floats
        parameters = ", ".join(f"{kind} %x{i}" for i in range(len(args)))
        self.helpers[op] = (
            f"define internal {kind} @each.{op}({parameters}) noinline nounwind {{\n"
            f"%y = call {kind} @llvm.{op}({parameters})\nret {kind} %y\n}}"
        )
        return f"call {kind} @each.{op}({', '.join(f'{kind} {arg}' for arg in args)})"
