"""Reading a vector of items from each operand, whatever its layout."""

from __future__ import annotations

from typing import NamedTuple

from ..codegen.layout import Layout
from ..graph import Node
from . import transposing
from .vector_ir import VectorWriter


class Position(NamedTuple):
    """Where a loop has got to."""

    item: str  # the index of the first lane's item in the batch
    packed: str  # the same, counted from where packed buffers point
    last: str  # lanes past this index repeat it
    prefetch: str | None = None  # how many items lie between this read and one to prepare for


# A long loop body reads in bursts, which the processor's own prefetcher follows badly.
_PREFETCH_BYTES = 4096


class Source:
    """One input's buffer, with its words from the table."""

    def __init__(self, w: VectorWriter, pointer: str, nodes: list[Node], layout: Layout) -> None:
        self.w, self.pointer, self.nodes = w, pointer, nodes
        self.is_shared = layout.axes == 0
        self._offsets, self._steps = w.read_layout(layout, len(nodes))

    def load(self, position: Position) -> list[str]:
        """Return a vector for each scalar of an item."""
        w, width = self.w, len(self.nodes)
        if self.is_shared:
            offsets = self._offsets or range(0, width * w.precision.size, w.precision.size)
            places = [w.at(self.pointer, offset, "i8") for offset in offsets]
            return [w.splat(w.float, w.let(f"load {w.float}, ptr {x}, align 1")) for x in places]
        if not self._steps:
            first = w.at(self.pointer, position.packed, f"[{width} x {w.float}]")
            self._prefetch(first, width * w.lanes, position.prefetch)
            return transposing.load_packed(w, first, width)
        items = self._locate(position)
        for item in items:
            self._prefetch(item, 1 if self._offsets else width)
        if not self._offsets:
            return transposing.load_items(w, items, width)
        columns = ([w.at(item, offset, "i8") for item in items] for offset in self._offsets)
        return [transposing.load_items(w, column, 1)[0] for column in columns]

    def _prefetch(self, pointer: str, scalars: int, items: str | None = None) -> None:
        w = self.w
        distance, unit = (
            (items, f"[{len(self.nodes)} x {w.float}]") if items else (_PREFETCH_BYTES, "i8")
        )
        ahead = w.at(pointer, distance, unit)
        for line in range(0, scalars * w.precision.size, 64):
            w.do(f"call void @llvm.prefetch(ptr {w.at(ahead, line, 'i8')}, i32 0, i32 3, i32 1)")

    def _locate(self, position: Position) -> list[str]:
        """Return the address of each lane's item."""
        # Doubles hold these integers exactly and, unlike integers, divide in vectors.
        w = self.w
        kind, integers = w.per_lane("double"), w.per_lane("i64")

        def spread(integer: str) -> str:
            return w.splat("double", w.let(f"sitofp i64 {integer} to double"))

        lanes = ", ".join(f"double {lane}.0" for lane in range(w.lanes))
        index, last = (
            w.let(f"fadd {kind} {spread(position.item)}, <{lanes}>"),
            spread(position.last),
        )
        inside = w.let(f"fcmp olt {kind} {index}, {last}")
        index = w.let(f"select {w.conditions} {inside}, {kind} {index}, {kind} {last}")
        total = "zeroinitializer"
        for divisor, step in zip(self._steps[::2], self._steps[1::2], strict=True):
            ratio = w.let(f"fdiv {kind} {index}, {spread(divisor)}")
            count = w.let(f"fptosi {kind} {ratio} to {integers}")
            distance = w.let(f"mul {integers} {count}, {w.splat('i64', step)}")
            total = w.let(f"add {integers} {total}, {distance}")
        each = [w.let(f"extractelement {integers} {total}, i32 {i}") for i in range(w.lanes)]
        return [w.at(self.pointer, offset, "i8") for offset in each]
