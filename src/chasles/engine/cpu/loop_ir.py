"""The LLVM module that maps a program over a batch.

Its loop takes (buffers, table, start, stop), and returns whether any of those items was invalid.
The buffers are the inputs, then the outputs. Outputs are packed; `layout` describes the inputs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from ..codegen.layout import PACKED, Layout
from ..codegen.lowering import lowered, rare_guards
from ..graph import Node
from ..program import Program
from . import transposing
from .vector_ir import VectorWriter

# "sum" adds the items' outputs to `SUM_LANES` doubles for each scalar, instead of storing them.
# "in turn" finishes one item before it reads the next, so that an output may be a later input.
# "draft" gives the same bits as "map", but compiles faster and runs slower.
Mode: TypeAlias = Literal["map", "sum", "in turn", "draft"]

# A long loop body reads in bursts, which the processor's own prefetcher follows badly.
_PREFETCH_BYTES = 4096
SUM_LANES = 8
# In rough units of one operation on one byte. A piece takes some 100 µs: well above the cost of
# handing it to a thread, and short enough to balance the load and to notice Ctrl-C.
_PIECE_COST = 80_000_000
_COST_OF_MOVING = 8


class Header:
    """The words of the module's constant `kernel`, by which `driver` runs the loop.

    It ends with the bytes of an item in each buffer, or 0 for one that is not packed.
    """

    LOOP, LANES, INPUTS, BUFFERS, ITEM_SIZES = range(5)


def _widths(program: Program) -> list[int]:
    return [*map(len, program.inputs), *(len(item.scalars) for item in program.outputs)]


def piece_size(program: Program) -> int:
    """Return how many items to hand to a thread at a time: always whole vectors."""
    usual = len(lowered(program).nodes) - len(rare_guards(lowered(program)))
    cost = (usual + _COST_OF_MOVING * sum(_widths(program))) * program.precision.size
    return 64 * (1 + _PIECE_COST // cost // 64)


def module_ir(
    program: Program, layouts: Sequence[Layout], register_bytes: int, mode: Mode = "map"
) -> str:
    program, widths = lowered(program), _widths(program)
    # Two registers per value hide the latency of long arithmetic, but slow down mere shuffling.
    registers = 2 if 4 * sum(widths) < len(program.nodes) < 1000 else 1
    if mode in ("in turn", "draft"):
        register_bytes, registers = program.precision.size, 1
    loop, summing = _Loop(program, register_bytes, registers), mode == "sum"
    loop.write(layouts, summing)
    packed = [layout == PACKED for layout in layouts] + [not summing] * len(program.outputs)
    sizes = [
        width * program.precision.size * is_packed
        for width, is_packed in zip(widths, packed, strict=True)
    ]
    words = [loop.lanes, len(layouts), len(widths), *sizes]
    header = f"{{ptr{', i64' * len(words)}}} {{ptr @loop{''.join(f', i64 {n}' for n in words)}}}"
    parameters = "ptr %buffers, ptr %table, i64 %start, i64 %stop"
    return "\n".join(
        [
            f"@kernel = constant {header}",
            # Without an aligned stack, each spilled register straddles two cache lines.
            loop.function(f"internal i32 @loop({parameters}) nounwind alignstack(64)"),
            *loop.helpers.values(),
            '!0 = !{!"branch_weights", i32 1, i32 100}\n',
        ]
    )


class _Loop(VectorWriter):
    """The vector loop. Packed operands point at item `start` and hold whole vectors."""

    def __init__(self, program: Program, register_bytes: int, registers: int) -> None:
        super().__init__(program.precision, register_bytes, registers)
        self.program = program
        self.table_place = 1

    def write(self, layouts: Sequence[Layout], summing: bool) -> None:
        program, guards = self.program, rare_guards(self.program)
        live = set(program.nodes)
        varying: set[Node] = set()
        buffers = [self.word("%buffers", i, "ptr") for i in range(len(_widths(program)))]
        moving = []
        for pointer, nodes, layout in zip(buffers, program.inputs, layouts, strict=False):
            offsets = self._read_table(len(nodes) * layout.is_scattered)
            steps = self._read_table(2 * max(layout.axes, 0))
            if layout.axes == 0:
                self._load_single(pointer, nodes, offsets)
            elif not live.isdisjoint(nodes):
                varying.update(nodes)
                moving.append((pointer, nodes, offsets, steps))
        for node in program.nodes:
            if not varying.isdisjoint(node.args):
                varying.add(node)
        work = [node for node in program.nodes if node.op != "input"]
        self.compute((node for node in work if node not in varying), guards)
        count, before = self.let("sub i64 %stop, %start"), self.block
        self.do("br label %loop")

        self.start_block("loop")
        self.do(f"%done = phi i64 [0, %{before}], [%done.next, %next]")
        self.do(f"%bad = phi i1 [false, %{before}], [%bad.next, %next]")
        for pointer, nodes, offsets, steps in moving:
            if steps:
                vectors = self._load_strided(pointer, len(nodes), offsets, steps)
            else:
                vectors = self._load_packed(pointer, len(nodes))
            self.values.update(zip(nodes, vectors, strict=True))
        self.compute((node for node in work if node in varying), guards)
        for pointer, item in zip(buffers[len(layouts) :], program.outputs, strict=True):
            vectors = [self.value(x) for x in item.scalars]
            if summing:
                self._add_to_sums(pointer, vectors)
            else:
                transposing.store_packed(self, self._current_item(pointer, len(vectors)), vectors)
        self.do("br label %next")

        self.start_block("next")
        invalid = self.let(f"xor {self.conditions} {self.value(program.valid)}, splat (i1 true)")
        self.do(f"%bad.next = or i1 %bad, {self.any_lane(invalid)}")
        self.do(f"%done.next = add i64 %done, {self.lanes}")
        self.do(f"br i1 {self.let(f'icmp slt i64 %done.next, {count}')}, label %loop, label %exit")
        self.start_block("exit")
        self.do(f"ret i32 {self.let('zext i1 %bad.next to i32')}")

    def _read_table(self, count: int) -> list[str]:
        places = range(self.table_place, self.table_place + count)
        self.table_place += count
        return [self.word("%table", place) for place in places]

    def _current_item(self, pointer: str, width: int) -> str:
        return self.at(pointer, "%done", f"[{width} x {self.float}]")

    def _load_single(self, pointer: str, nodes: list[Node], offsets: list[str]) -> None:
        for i, node in enumerate(nodes):
            address = self.at(pointer, offsets[i] if offsets else i * self.precision.size, "i8")
            scalar = self.let(f"load {self.float}, ptr {address}, align 1")
            self.values[node] = self.splat(self.float, scalar)

    def _load_packed(self, pointer: str, width: int) -> list[str]:
        first = self._current_item(pointer, width)
        self._prefetch(first, width * self.lanes)
        return transposing.load_packed(self, first, width)

    def _prefetch(self, pointer: str, scalars: int) -> None:
        for line in range(0, scalars * self.precision.size, 64):
            ahead = self.at(pointer, _PREFETCH_BYTES + line, "i8")
            self.do(f"call void @llvm.prefetch(ptr {ahead}, i32 0, i32 3, i32 1)")

    def _load_strided(
        self, pointer: str, width: int, offsets: list[str], steps: list[str]
    ) -> list[str]:
        items = self._locate(pointer, steps)
        for item in items:
            self._prefetch(item, 1 if offsets else width)
        if not offsets:
            return transposing.load_items(self, items, width)
        columns = ([self.at(item, offset, "i8") for item in items] for offset in offsets)
        return [transposing.load_items(self, column, 1)[0] for column in columns]

    def _locate(self, pointer: str, steps: list[str]) -> list[str]:
        """Return each lane's item. Lanes past the end repeat the last one."""
        # Doubles hold these integers exactly and, unlike integers, divide in vectors.
        kind = self.vector("double")

        def spread(integer: str) -> str:
            return self.splat("double", self.let(f"sitofp i64 {integer} to double"))

        lanes = ", ".join(f"double {lane}.0" for lane in range(self.lanes))
        index = self.let(f"fadd {kind} {spread(self.let('add i64 %start, %done'))}, <{lanes}>")
        last = spread(self.let("sub i64 %stop, 1"))
        inside = self.let(f"fcmp olt {kind} {index}, {last}")
        index = self.let(f"select {self.conditions} {inside}, {kind} {index}, {kind} {last}")
        total, integers = "zeroinitializer", self.vector("i64")
        for divisor, step in zip(steps[::2], steps[1::2], strict=True):
            ratio = self.let(f"fdiv {kind} {index}, {spread(divisor)}")
            count = self.let(f"fptosi {kind} {ratio} to {integers}")
            distance = self.let(f"mul {integers} {count}, {self.splat('i64', step)}")
            total = self.let(f"add {integers} {total}, {distance}")
        each = [self.let(f"extractelement {integers} {total}, i32 {i}") for i in range(self.lanes)]
        return [self.at(pointer, offset, "i8") for offset in each]

    def _add_to_sums(self, pointer: str, vectors: list[str]) -> None:
        lanes = ", ".join(f"i64 {lane}" for lane in range(self.lanes))
        n = min(self.lanes, SUM_LANES)
        left = self.splat("i64", self.let(f"sub i64 {self.let('sub i64 %stop, %start')}, %done"))
        is_item = self.let(f"icmp slt {self.vector('i64')} <{lanes}>, {left}")
        kind = f"<{n} x double>"
        for i, vector in enumerate(vectors):
            kept = f"{self.floats} {vector}, {self.floats} zeroinitializer"
            kept = self.let(f"select {self.conditions} {is_item}, {kept}")
            place = self.at(pointer, i * SUM_LANES, "double")
            total = self.let(f"load {kind}, ptr {place}, align 1")
            for first in range(0, self.lanes, n):
                part = self.shuffle(self.floats, kept, "poison", range(first, first + n))
                if self.float == "float":
                    part = self.let(f"fpext <{n} x float> {part} to {kind}")
                total = self.let(f"fadd {kind} {total}, {part}")
            self.do(f"store {kind} {total}, ptr {place}, align 1")
