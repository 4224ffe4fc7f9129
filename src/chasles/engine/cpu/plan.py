"""A compiled program, set up for operands of given shapes and strides."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from struct import Struct
from typing import Any

import numpy as np

from ..codegen.layout import Layout, arrange
from ..program import Program, Shape
from ..threads import get_num_threads, run_in_pieces
from . import driver, python_entry
from .compiler import compile_module, ffi, host
from .loop_ir import SUM_LANES, Mode, module_ir, piece_size

_MOST_PLANS = 256
# A draft loses as much on this many items as it saved in compiling. A call counts as some too.
_MOST_DRAFTED_ITEMS, _ITEMS_PER_CALL = 50_000, 200
_drafting = ContextVar("drafting", default=False)
_pointer_at = ctypes.c_void_p.from_address


@contextmanager
def drafting() -> Iterator[None]:
    """Run each program as a draft until better code would have paid off: for short processes.

    The library does not do this by itself, since a later call would then stop to compile.
    """
    token = _drafting.set(True)
    try:
        yield
    finally:
        _drafting.reset(token)


def _draft_will_do(program: Program, count: int) -> bool:
    program.cache["drafted"] = program.cache.get("drafted", 0) + count + _ITEMS_PER_CALL
    return program.cache["drafted"] <= _MOST_DRAFTED_ITEMS


class _Compiled:
    def __init__(self, program: Program, layouts: tuple[Layout, ...], mode: Mode) -> None:
        ir = module_ir(program, layouts, host().register_bytes, mode)
        self.library = compile_module(ir, ["kernel"], mode != "draft")
        self.kernel, self.piece = self.library["kernel"], piece_size(program)
        self.run = ffi.cast("int(*)(uintptr_t, char*, char*, int64_t, int64_t)", driver.address())
        self.pointers = Struct(f"{len(program.inputs) + len(program.outputs)}P").pack


def array_address(array: Any) -> int:
    return _pointer_at(id(array) + 8 * python_entry.DATA).value or 0


class Plan:
    """Everything about a call but the addresses. Strides are in bytes.

    Running it fills the outputs, which follow the inputs, and tells whether a row was invalid.
    The caller answers for the buffers having the planned shapes, strides and float type.
    """

    def __init__(
        self,
        program: Program,
        shapes: Sequence[Shape],
        strides: Sequence[Shape],
        mode: Mode = "map",
    ) -> None:
        self._batch, layouts, table = arrange(program, shapes, strides)
        self.is_draft = mode == "map" and _drafting.get() and _draft_will_do(program, table[0])
        mode = "draft" if self.is_draft else mode
        if (layouts, mode) not in program.cache:
            program.cache[layouts, mode] = _Compiled(program, layouts, mode)
        self._code: _Compiled = program.cache[layouts, mode]
        self._count, self._table = table[0], Struct(f"{len(table)}q").pack(*table)
        self.is_large = mode != "in turn" and self._count > 2 * self._code.piece
        self.output_shapes = [self._batch + item.shape for item in program.outputs]
        self._sums = mode == "sum"
        if self._sums:
            # Each piece has its own sums, so threads do not change the result.
            pieces = -(-self._count // self._code.piece)
            self.output_shapes = [(pieces, *program.outputs[0].shape, SUM_LANES)]

    def run(
        self,
        address: Callable[[Any], int],
        buffers: Sequence[Any],
        most_threads: Callable[[], int] = get_num_threads,
    ) -> int:
        """Run without the GIL, and on several threads if the batch is large."""
        code = self._code
        pointers = code.pointers(*map(address, buffers))
        if not self.is_large:
            return code.run(code.kernel, self._table, pointers, 0, self._count)

        def work(start: int, stop: int, keep_alive: object = buffers) -> int:
            return code.run(code.kernel, self._table, pointers, start, stop)

        return run_in_pieces(work, self._count, code.piece, most_threads())

    def add_up(self, arrays: Sequence[Any], most_threads: Callable[[], int]) -> Any:
        """Run a summing plan, and return the sums of each piece and lane."""
        code, addresses = self._code, [*map(array_address, arrays)]
        sums = np.zeros(self.output_shapes[0])
        first, step = array_address(sums), sums.strides[0]

        def work(start: int, stop: int, keep_alive: object = (arrays, sums)) -> int:
            pointers = code.pointers(*addresses, first + start // code.piece * step)
            return code.run(code.kernel, self._table, pointers, start, stop)

        if len(sums) == 1:
            work(0, self._count)
        else:
            run_in_pieces(work, self._count, code.piece, most_threads())
        return sums

    def taught_to(self, entry: Any, program: Program, arrays: Sequence[Any], refuses: bool) -> Any:
        """Return a `python_entry` that also takes calls like this one, if the batch is small.

        The table does not depend on the length of the first batch axis, beyond the count.
        """
        batch, code = self._batch, self._code
        ranks = [x.ndim for x in arrays] + [*map(len, self.output_shapes)]
        if not 0 < self._count <= code.piece or max(ranks) > python_entry.MOST_AXES:
            return entry
        rows = batch[0] if batch else 1
        has_rows = [
            rows > 1 and x.ndim == len(batch) + len(operand.shape) and len(x) == rows
            for x, operand in zip(arrays, program.operands, strict=True)
        ]
        pattern = python_entry.pattern(
            code.kernel,
            self._table,
            arrays,
            self.output_shapes,
            has_rows + [rows > 1 and not self._sums] * len(self.output_shapes),
            row_size=self._count // rows,
            most_rows=code.piece // (self._count // rows),
            refuses=refuses,
            sums=self._sums,
        )
        return python_entry.extended(entry, pattern, owner=code)


def remember(plans: dict[Any, Any], key: Any, plan: Any) -> Any:
    """Add to a cache keyed by shapes, which must not grow with each new batch size."""
    if len(plans) >= _MOST_PLANS:
        plans.clear()
    plans[key] = plan
    return plan
