"""The LLVM module that runs a program on a GPU, with one thread for each job.

Its parameters are the addresses of the inputs and of the packed outputs, and then the table.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from ..codegen.instructions import ProgramWriter
from ..codegen.layout import ITEMS, JOBS, PACKED, Layout
from ..codegen.lowering import lowered, rare_guards
from ..program import SUM, Program

THREADS = 128
_GLOBAL, _SHARED = "ptr addrspace(1)", "ptr addrspace(3)"
# Wider items go out through shared memory, so that a warp writes neighbouring words. Reading
# through it measured slower at every width.
_WIDEST_PLAIN_STORE = 4
# Small enough for several blocks to share a multiprocessor.
_TILE_BYTES = 24 * 1024


def module_ir(program: Program, layouts: Sequence[Layout], table: Sequence[int | None]) -> str:
    """Write the kernel. The words of the table that are None become parameters."""
    traversal = program.traversal
    w = _Thread(lowered(program), layouts, table)
    if traversal.carried:
        w.write_recurrence(traversal.carried, traversal.backwards)
    else:
        w.store_together([w.add_up()] if traversal == SUM else w.results(w.job))
    w.do("ret void")
    parameters = [f"{_GLOBAL} noalias {pointer}" for pointer in w.pointers]
    parameters += [f"i64 %word{i}" for i, word in enumerate(table) if word is None]
    head = f'ptx_kernel void @kernel({", ".join(parameters)}) "nvvm.reqntid"="{THREADS}"'
    tile = f"@tile = internal addrspace(3) global [{w.tile_size} x {w.float}] undef, align 16"
    return "\n".join(
        [tile, "declare void @llvm.nvvm.barrier0()", w.function(head), *w.helpers.values()]
    )


class _Thread(ProgramWriter):
    def __init__(
        self, program: Program, layouts: Sequence[Layout], table: Sequence[int | None]
    ) -> None:
        super().__init__(program.precision)
        self.program, self.table, self.tile_size = program, table, 1
        self.pointers = [f"%buffer{i}" for i in range(len(layouts) + len(program.outputs))]
        self.targets = self.pointers[len(layouts) :]
        self.sources = [
            (pointer, nodes, layout, *self.read_layout(layout, len(nodes)))
            for pointer, nodes, layout in zip(self.pointers, program.inputs, layouts, strict=False)
        ]
        self.jobs, self.items = self.table_word(JOBS), self.table_word(ITEMS)
        self.thread = self._register("tid.x")
        self.first_job = self.let(f"mul i64 {self._register('ctaid.x')}, {THREADS}")
        own = self.let(f"add i64 {self.first_job}, {self.thread}")
        self.is_spare = f"sge i64 {own}, {self.jobs}"
        # Spare threads repeat the last job, because all must reach the barriers.
        self.job = self._least(own, self.let(f"sub i64 {self.jobs}, 1"))

    def table_word(self, place: int) -> str:
        return f"%word{place}" if self.table[place] is None else str(self.table[place])

    def results(self, index: str, carried: int = 0) -> list[list[str]]:
        for place, nodes in enumerate(self.program.inputs[carried:], carried):
            self.values.update(zip(nodes, self._load(place, index), strict=True))
        self.compute(self.program.nodes, rare_guards(self.program))
        return self.outputs_of(self.program)

    def add_up(self) -> list[str]:
        def step(index: str, *sums: str) -> tuple[list[str], str]:
            terms = zip(sums, *self.results(index), strict=True)
            added = [self.let(f"fadd {self.float} {a}, {b}") for a, b in terms]
            index = self.let(f"add i64 {index}, {self.jobs}")
            return [index, *added], self.let(f"icmp slt i64 {index}, {self.items}")

        width = len(self.program.outputs[0].scalars)
        return self.do_while(["i64", *[self.float] * width], [self.job, *["0.0"] * width], step)[1:]

    def write_recurrence(self, carried: int, backwards: bool) -> None:
        nodes = [node for own in self.program.inputs[:carried] for node in own]

        def step(index: str, *state: str) -> tuple[list[str], str]:
            self.values.update(zip(nodes, state, strict=True))
            outputs = self.results(index, carried)
            for pointer, values in zip(self.targets, outputs, strict=True):
                self._store(_GLOBAL, pointer, self.let(f"mul i64 {index}, {len(values)}"), values)
            index = self.let(f"{'sub' if backwards else 'add'} i64 {index}, {self.jobs}")
            following = islice((x for values in outputs for x in values), len(nodes))
            return [index, *following], self.let(f"icmp ult i64 {index}, {self.items}")

        with self.unless(self.is_spare):
            start = [x for place in range(carried) for x in self._load(place, self.job)]
            skipped = self.let(f"sub i64 {self.items}, {self.jobs}") if backwards else 0
            first = self.let(f"add i64 {self.job}, {skipped}")
            self.do_while(["i64", *[self.float] * len(nodes)], [first, *start], step)

    def store_together(self, outputs: list[list[str]]) -> None:
        for pointer, values in zip(self.targets, outputs, strict=True):
            # An odd pitch keeps the threads of a warp in different banks.
            pitch = len(values) | 1
            rows = _TILE_BYTES // (pitch * self.precision.size)
            if len(values) > _WIDEST_PLAIN_STORE and rows:
                self._store_by_tile(
                    pointer, values, min(1 << rows.bit_length() - 1, THREADS), pitch
                )
            else:
                with self.unless(self.is_spare):
                    first = self.let(f"mul i64 {self.job}, {len(values)}")
                    self._store(_GLOBAL, pointer, first, values)

    def _store_by_tile(self, pointer: str, values: list[str], rows: int, pitch: int) -> None:
        """In each round some threads fill the tile with their items, and all copy it out."""
        width, self.tile_size = len(values), max(self.tile_size, rows * pitch)
        with self.counting(0, THREADS // rows) as (turn, _):
            skipped = self.let(f"mul i64 {turn}, {rows}")
            row = self.let(f"sub i64 {self.thread}, {skipped}")
            with self.unless(f"uge i64 {row}, {rows}"):
                self._store(_SHARED, "@tile", self.let(f"mul i64 {row}, {pitch}"), values)
            self.do("call void @llvm.nvvm.barrier0()")
            first = self.let(f"add i64 {self.first_job}, {skipped}")
            filled = self._least(self.let(f"sub i64 {self.jobs}, {first}"), rows)
            words = self.let(f"mul i64 {filled}, {width}")
            target = self._place(_GLOBAL, pointer, self.let(f"mul i64 {first}, {width}"))
            for start in range(0, rows * width, THREADS):
                word = self.let(f"add i64 {self.thread}, {start}")
                with self.unless(f"sge i64 {word}, {words}"):
                    self._store(_GLOBAL, target, word, [self._from_tile(word, width, pitch)])
            self.do("call void @llvm.nvvm.barrier0()")

    def _from_tile(self, word: str, width: int, pitch: int) -> str:
        if pitch > width:
            row = self.let(f"udiv i32 {self.let(f'trunc i64 {word} to i32')}, {width}")
            word = self.let(f"add i64 {word}, {self.let(f'zext i32 {row} to i64')}")
        return self._read(_SHARED, self._place(_SHARED, "@tile", word))

    def _load(self, place: int, index: str) -> list[str]:
        pointer, nodes, layout, offsets, steps = self.sources[place]
        size = self.precision.size
        start = self.let(f"mul i64 {index}, {len(nodes) * size}") if layout == PACKED else "0"
        for divisor, step in zip(steps[::2], steps[1::2], strict=True):
            distance = self.let(f"mul i64 {self.let(f'udiv i64 {index}, {divisor}')}, {step}")
            start = self.let(f"add i64 {start}, {distance}")
        item = self._place(_GLOBAL, pointer, start, "i8")
        return [
            self._read(_GLOBAL, self._place(_GLOBAL, item, offset, "i8"))
            for offset in offsets or range(0, len(nodes) * size, size)
        ]

    def _store(self, space: str, pointer: str, index: str, values: list[str]) -> None:
        first = self._place(space, pointer, index)
        for i, value in enumerate(values):
            place = self._place(space, first, i)
            self.do(f"store {self.float} {value}, {space} {place}, align {self.precision.size}")

    def _read(self, space: str, place: str) -> str:
        return self.let(f"load {self.float}, {space} {place}, align {self.precision.size}")

    def _place(self, space: str, pointer: str, index: str | int, kind: str = "") -> str:
        return self.let(f"getelementptr {kind or self.float}, {space} {pointer}, i64 {index}")

    def _least(self, a: str, b: str | int) -> str:
        return self.let(f"call i64 @llvm.smin(i64 {a}, i64 {b})")

    def _register(self, name: str) -> str:
        value = self.let(f"call i32 @llvm.nvvm.read.ptx.sreg.{name}()")
        return self.let(f"zext i32 {value} to i64")
