"""How a call is spread over a GPU's threads, and its code as PTX."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from ..codegen import llvm
from ..codegen.layout import ITEMS, JOBS, Layout, arrange
from ..program import SUM, Program, Shape
from .thread_ir import THREADS, module_ir

# A sum keeps about this many threads busy, but none adds so many terms that rounding builds up.
_SUMMING_THREADS, _MOST_TERMS = 2**17, 64


class Grid(NamedTuple):
    """The threads of a call. Those of a sum leave partial sums, along their output's first axis."""

    layouts: tuple[Layout, ...]
    table: list[int]
    blocks: int
    output_shapes: list[Shape]


def grid_for(program: Program, shapes: Sequence[Shape], strides: Sequence[Shape]) -> Grid:
    batch, layouts, table = arrange(program, shapes, strides)
    if program.traversal == SUM:
        terms = min(1 + table[ITEMS] // _SUMMING_THREADS, _MOST_TERMS)
        batch = (-(-batch[0] // terms), *batch[1:])
        table[JOBS] = math.prod(batch)
    outputs = [(*batch, *item.shape) for item in program.outputs]
    return Grid(layouts, table, -(-table[JOBS] // THREADS), outputs)


def ptx(program: Program, layouts: Sequence[Layout], table: Sequence[int | None]) -> str:
    return as_ptx(module_ir(program, layouts, table))


def as_ptx(ir: str) -> str:
    with llvm.lock, llvm.parsed(ir, _machine()) as module:
        return _machine().emit_assembly(module)


@cache
def _machine() -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # The driver compiles this PTX for whatever newer card is present.
    target = binding.Target.from_triple("nvptx64-nvidia-cuda")
    return target.create_target_machine(cpu="sm_70", features="+ptx70", opt=2)
