"""Instructions on vectors, which have one item in each lane."""

from __future__ import annotations

from collections.abc import Iterable

from ..codegen.instructions import ProgramWriter
from ..graph import Precision


class VectorWriter(ProgramWriter):
    """Writes a function in which each value is a vector that fills a number of registers."""

    # This fuses only where the processor can.
    fused_multiply_add = "fmuladd"

    def __init__(self, precision: Precision, register_bytes: int, registers: int) -> None:
        self.register_lanes = register_bytes // precision.size
        self.lanes = registers * self.register_lanes
        super().__init__(precision)

    def per_lane(self, element: str, width: int = 1) -> str:
        return f"<{self.lanes * width} x {element}>"

    def in_each_lane(self, element: str, constant: str | int) -> str:
        return f"splat ({element} {constant})"

    def any_lane(self, condition: str) -> str:
        return self.let(f"call i1 @llvm.vector.reduce.or({self.conditions} {condition})")

    def table_word(self, place: int) -> str:
        return self.word("%table", place)

    def shuffle(self, kind: str, a: str, b: str, picks: Iterable[int]) -> str:
        mask = [f"i32 {pick}" for pick in picks]
        return self.let(
            f"shufflevector {kind} {a}, {kind} {b}, <{len(mask)} x i32> <{', '.join(mask)}>"
        )

    def splat(self, element: str, scalar: str) -> str:
        kind = self.per_lane(element)
        first = self.let(f"insertelement {kind} poison, {element} {scalar}, i32 0")
        return self.shuffle(kind, first, "poison", [0] * self.lanes)

    def reduce_angle(self, x: str) -> list[str]:
        """Go through the lanes in a function of its own, which is compiled once for the module."""
        kind = self.floats
        if "each_angle" not in self.helpers:
            w = ProgramWriter(self.precision)
            room = w.let(f"alloca [2 x {kind}]")
            with w.counting(0, self.lanes) as (lane, _):
                angle = w.let(f"extractelement {kind} %x, i64 {lane}")
                for i, part in enumerate(w.reduce_angle(angle)):
                    w.do(f"store {w.float} {part}, ptr {w.at(w.at(room, i, kind), lane, w.float)}")
            w.do(f"ret [2 x {kind}] {w.let(f'load [2 x {kind}], ptr {room}')}")
            head = f"internal [2 x {kind}] @each_angle({kind} %x) nounwind"
            self.helpers |= {**w.helpers, "each_angle": w.function(head)}
        pair = self.let(f"call [2 x {kind}] @each_angle({kind} {x})")
        return [self.let(f"extractvalue [2 x {kind}] {pair}, {i}") for i in (0, 1)]
