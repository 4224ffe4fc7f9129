"""The LLVM module that runs a program over a batch, a vector of items at a time.

Its loop takes (buffers, table, start, stop), does those jobs, and returns whether an item was
invalid. The buffers are the inputs, then the outputs, which are packed.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ..codegen.layout import ITEMS, JOBS, PACKED, Arrangement, Layout
from ..codegen.lowering import lowered, rare_guards
from ..graph import Node
from ..program import SUM, Program
from . import transposing
from .operands import Position, Source
from .vector_ir import VectorWriter

# A sum adds the items' outputs to this many doubles for each scalar, instead of storing them.
SUM_LANES = 8
# In rough units of one operation on one byte. A piece takes some 100 µs: well above the cost of
# handing it to a thread, and short enough to balance the load and to notice Ctrl-C.
_PIECE_COST = 80_000_000
_COST_OF_MOVING, _USUAL_REPEATS = 8, 8
_STEPS_TO_PREFETCH = 16


class Header:
    """The words of the module's constant `kernel`, by which `driver` runs the loop.

    It ends with the bytes of an item in each buffer, or 0 if the loop finds the items itself.
    """

    LOOP, LANES, INPUTS, BUFFERS, ITEM_SIZES = range(5)


def _widths(program: Program) -> list[int]:
    return [*map(len, program.inputs), *(len(item.scalars) for item in program.outputs)]


def _operations(program: Program) -> int:
    """Count the operations that a lowered program usually does for an item."""
    if "operations" not in program.cache:
        repeated = _USUAL_REPEATS * sum(map(_operations, program.loops))
        program.cache["operations"] = len(program.nodes) - len(rare_guards(program)) + repeated
    return program.cache["operations"]


def piece_size(program: Program, table: Sequence[int]) -> int:
    """Return how many jobs to hand to a thread at a time: always whole vectors."""
    operations = _operations(lowered(program)) + _COST_OF_MOVING * sum(_widths(program))
    cost = operations * program.precision.size * max(1, table[ITEMS] // max(1, table[JOBS]))
    unit = 16 if program.traversal.carried else 64
    return unit * (1 + _PIECE_COST // cost // unit)


class Variant(NamedTuple):
    """What a program's machine code depends on."""

    layouts: tuple[Layout, ...]
    register_bytes: int
    optimise: bool


def variant_for(program: Program, arrangement: Arrangement, register_bytes: int) -> Variant:
    """A recurrence needs a job for each lane, and one item alone needs one lane.

    That item's time is mostly Python's, so optimising its code would only double the compile.
    """
    _, layouts, table = arrangement
    is_alone = table[ITEMS] == 1
    if program.traversal.carried or is_alone:
        most_lanes = 1 << max(1, table[JOBS]).bit_length() - 1
        register_bytes = min(register_bytes, most_lanes * program.precision.size)
    return Variant(layouts, register_bytes, bool(program.loops) or not is_alone)


def module_ir(program: Program, layouts: Sequence[Layout], register_bytes: int) -> str:
    traversal, program, widths = program.traversal, lowered(program), _widths(program)
    # Two registers per value hide the latency of long arithmetic, but slow down mere shuffling.
    is_long = 4 * sum(widths) < len(program.nodes) < 1000 and not (
        traversal.carried or program.loops
    )
    registers = 2 if is_long and register_bytes > program.precision.size else 1
    loop = _Loop(program, layouts, traversal.carried, register_bytes, registers)
    if traversal.carried:
        loop.write_recurrence(traversal.backwards)
        lanes, packed = 1, [False] * len(widths)
    else:
        loop.write_map(summing=traversal == SUM)
        lanes = loop.lanes
        packed = [layout == PACKED for layout in layouts] + [traversal != SUM] * len(
            program.outputs
        )
    sizes = [
        width * program.precision.size * is_packed
        for width, is_packed in zip(widths, packed, strict=True)
    ]
    words = [lanes, len(layouts), len(widths), *sizes]
    header = f"{{ptr{', i64' * len(words)}}} {{ptr @loop{''.join(f', i64 {n}' for n in words)}}}"
    parameters = "ptr %buffers, ptr %table, i64 %start, i64 %stop"
    return "\n".join(
        [
            f"@kernel = constant {header}",
            # Without an aligned stack, each spilled register straddles two cache lines.
            loop.function(f"internal i32 @loop({parameters}) nounwind alignstack(64)"),
            *loop.helpers.values(),
        ]
    )


class _Loop(VectorWriter):
    """Writes the loop. What is the same for all items is hoisted out of it."""

    def __init__(
        self, program: Program, layouts: Sequence[Layout], carried: int, *register: int
    ) -> None:
        super().__init__(program.precision, *register)
        self.program, self.guards = program, rare_guards(program)
        buffers = [self.word("%buffers", i, "ptr") for i in range(len(_widths(program)))]
        sources = [Source(self, *x) for x in zip(buffers, program.inputs, layouts, strict=False)]
        self.states, self.targets = sources[:carried], buffers[len(layouts) :]
        live = set(program.nodes)
        used = [x for x in sources[carried:] if not live.isdisjoint(x.nodes)]
        self.varying_sources = [x for x in used if not x.is_shared]
        varying: set[Node] = {node for x in self.states + self.varying_sources for node in x.nodes}
        for node in program.nodes:
            if not varying.isdisjoint(node.args):
                varying.add(node)
        self.work = [node for node in program.nodes if node in varying]
        self._load([x for x in used if x.is_shared], Position("0", "0", "0"))
        self.compute((node for node in program.nodes if node not in varying), self.guards)

    def write_map(self, summing: bool) -> None:
        """Packed buffers point at item `start`, and hold whole vectors."""
        count, last = self.let("sub i64 %stop, %start"), self.let("sub i64 %stop, 1")

        def vector(done: str, bad: str) -> tuple[list[str], str]:
            outputs = self._results(Position(self.let(f"add i64 %start, {done}"), done, last))
            if summing:
                self._add_to_sums(outputs[0], left=self.let(f"sub i64 {count}, {done}"))
            else:
                self._store(outputs, done)
            valid = self.value(self.program.valid)
            invalid = self.any_lane(self.let(f"icmp eq {self.conditions} {valid}, zeroinitializer"))
            done = self.let(f"add i64 {done}, {self.lanes}")
            again = self.let(f"icmp slt i64 {done}, {count}")
            return [done, self.let(f"or i1 {bad}, {invalid}")], again

        _, bad = self.do_while(["i64", "i1"], [0, "false"], vector)
        self.do(f"ret i32 {self.let(f'zext i1 {bad} to i32')}")

    def write_recurrence(self, backwards: bool) -> None:
        """The state stays in registers. The last vector of jobs overlaps the one before it."""
        jobs, items = self.table_word(JOBS), self.table_word(ITEMS)
        stride = self.let(f"mul i64 {jobs}, {-1 if backwards else 1}")
        last = self.let(f"sub i64 {items}, 1")
        ahead = self.let(f"mul i64 {stride}, {_STEPS_TO_PREFETCH}")
        nodes = [node for source in self.states for node in source.nodes]

        def step(index: str, *state: str) -> tuple[list[str], str]:
            self.values.update(zip(nodes, state, strict=True))
            outputs = self._results(Position(index, index, last, ahead))
            self._store(outputs, index)
            index = self.let(f"add i64 {index}, {stride}")
            following = islice((x for output in outputs for x in output), len(nodes))
            return [index, *following], self.let(f"icmp ult i64 {index}, {items}")

        def vector(job: str) -> tuple[list[str], str]:
            latest = self.let(f"sub i64 {jobs}, {self.lanes}")
            first = self.let(f"call i64 @llvm.smin(i64 {job}, i64 {latest})")
            start = [x for state in self.states for x in state.load(Position(first, first, last))]
            if backwards:
                first = self.let(f"add i64 {first}, {self.let(f'sub i64 {items}, {jobs}')}")
            self.do_while(["i64", *[self.floats] * len(nodes)], [first, *start], step)
            job = self.let(f"add i64 {job}, {self.lanes}")
            return [job], self.let(f"icmp slt i64 {job}, %stop")

        self.do_while(["i64"], ["%start"], vector)
        self.do("ret i32 0")

    def _load(self, sources: list[Source], position: Position) -> None:
        for source in sources:
            self.values.update(zip(source.nodes, source.load(position), strict=True))

    def _results(self, position: Position) -> list[list[str]]:
        self._load(self.varying_sources, position)
        self.compute(self.work, self.guards)
        return self.outputs_of(self.program)

    def _store(self, outputs: list[list[str]], index: str) -> None:
        for pointer, vectors in zip(self.targets, outputs, strict=True):
            first = self.at(pointer, index, f"[{len(vectors)} x {self.float}]")
            transposing.store_packed(self, first, vectors)

    def _add_to_sums(self, vectors: list[str], left: str) -> None:
        lanes = ", ".join(f"i64 {lane}" for lane in range(self.lanes))
        n = min(self.lanes, SUM_LANES)
        is_item = self.let(f"icmp slt {self.per_lane('i64')} <{lanes}>, {self.splat('i64', left)}")
        kind = f"<{n} x double>"
        for i, vector in enumerate(vectors):
            kept = f"{self.floats} {vector}, {self.floats} zeroinitializer"
            kept = self.let(f"select {self.conditions} {is_item}, {kept}")
            place = self.at(self.targets[0], i * SUM_LANES, "double")
            total = self.let(f"load {kind}, ptr {place}, align 1")
            for first in range(0, self.lanes, n):
                part = self.shuffle(self.floats, kept, "poison", range(first, first + n))
                if self.float == "float":
                    part = self.let(f"fpext <{n} x float> {part} to {kind}")
                total = self.let(f"fadd {kind} {total}, {part}")
            self.do(f"store {kind} {total}, ptr {place}, align 1")
