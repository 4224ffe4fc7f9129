"""A compiled program, set up for operands of given shapes and strides."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any

import numpy as np

from ..codegen.layout import JOBS, OPERANDS, arrange
from ..program import SUM, Program, Shape
from ..threads import get_num_threads, run_in_pieces
from . import abi, driver, python_entry
from .compiler import compile_module, ffi, host
from .loop_ir import SUM_LANES, Variant, module_ir, piece_size, variant_for

_MOST_PLANS = 256
_pointer_at = ctypes.c_void_p.from_address


class _Compiled:
    def __init__(self, program: Program, variant: Variant) -> None:
        ir = module_ir(program, variant.layouts, variant.register_bytes)
        self.library = compile_module(ir, ["kernel"], variant.optimise)
        self.kernel = self.library["kernel"]
        self.run = ffi.cast("int(*)(uintptr_t, char*, char*, int64_t, int64_t)", driver.address())
        self.pointers = Struct(f"{len(program.inputs) + len(program.outputs)}P").pack


def array_address(array: Any) -> int:
    if not abi.is_as_expected():
        return array.ctypes.data
    return _pointer_at(id(array) + 8 * abi.DATA).value or 0


class Plan:
    """Everything about a call but the addresses. Strides are in bytes.

    Running it fills the outputs, which follow the inputs, and tells whether a row was invalid.
    The caller answers for the buffers having the planned shapes, strides and float type.
    """

    def __init__(self, program: Program, shapes: Sequence[Shape], strides: Sequence[Shape]) -> None:
        self._batch, _, table = arrangement = arrange(program, shapes, strides)
        variant = variant_for(program, arrangement, host().register_bytes)
        if variant not in program.cache:
            program.cache[variant] = _Compiled(program, variant)
        self._code: _Compiled = program.cache[variant]
        self._count, self._piece = table[JOBS], piece_size(program, table)
        self._table = Struct(f"{len(table)}q").pack(*table)
        self.is_large = self._count > 2 * self._piece
        self.output_shapes = [self._batch + item.shape for item in program.outputs]
        self._sums = program.traversal == SUM
        if self._sums:
            # Each piece has its own sums, so threads do not change the result.
            pieces = -(-self._count // self._piece)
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

        return run_in_pieces(work, self._count, self._piece, most_threads())

    def add_up(self, arrays: Sequence[Any], most_threads: Callable[[], int]) -> Any:
        """Run a summing plan, and return the sums of each piece and lane."""
        code, addresses = self._code, [*map(array_address, arrays)]
        sums = np.zeros(self.output_shapes[0])
        first, step = array_address(sums), sums.strides[0]

        def work(start: int, stop: int, keep_alive: object = (arrays, sums)) -> int:
            pointers = code.pointers(*addresses, first + start // self._piece * step)
            return code.run(code.kernel, self._table, pointers, start, stop)

        if len(sums) == 1:
            work(0, self._count)
        else:
            run_in_pieces(work, self._count, self._piece, most_threads())
        return sums

    def extended_entry(
        self, entry: Any, program: Program, arrays: Sequence[Any], refuses: bool
    ) -> Any:
        """Return a `python_entry` that also takes calls like this one, if the batch is small.

        The table does not depend on the length of the first batch axis, beyond the count.
        """
        batch, code = self._batch, self._code
        ranks = [x.ndim for x in arrays] + [*map(len, self.output_shapes)]
        is_small = 0 < self._count <= self._piece and max(ranks) <= python_entry.MOST_AXES
        if not (is_small and abi.is_as_expected()):
            return entry
        rows = batch[0] if batch else 1
        has_rows = [
            rows > 1 and x.ndim == len(batch) + len(operand.shape) and len(x) == rows
            for x, operand in zip(arrays, program.operands, strict=True)
        ]
        pattern = python_entry.pattern(
            code.kernel,
            # The loop of a map or a sum does not read the counts.
            bytes(8 * OPERANDS) + self._table[8 * OPERANDS :],
            arrays,
            self.output_shapes,
            has_rows + [rows > 1 and not self._sums] * len(self.output_shapes),
            row_size=self._count // rows,
            most_rows=self._piece // (self._count // rows),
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
