"""A built-in Python function that checks NumPy arrays, allocates the outputs and runs a loop.

Doing that in Python costs as much as a thousand items do. This entry knows the patterns of a few
recent calls, in which the first batch axis may have any length, and returns None for anything else.
It keeps the GIL, so it serves small batches only. Use it only if `abi.is_as_expected()`.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..codegen.writer import Writer
from ..program import Shape
from . import driver
from .abi import DATA, DTYPE, NDIM, SHAPE, STRIDES, TYPE, function_address, new_function
from .compiler import compile_permanently

MOST_AXES = 8
_MOST_PATTERNS = 12

# The words of a pattern. A slot for each input and each output follows them, and then the table.
_KERNEL, _FLOAT_TYPE, _FLOAT_SIZE, _MOST_ROWS, _ROW_SIZE, _REFUSES, _INPUTS, _OUTPUTS = range(8)
_ALLOCATE, _OUTPUT_TYPE, _SLOTS = range(8, 11)
# The words of a slot. With rows, its first length is that of the call.
_RANK, _HAS_ROWS, _TAKES_FLOAT, _LENGTHS = range(4)
_STEPS, _SLOT_SIZE = _LENGTHS + MOST_AXES, _LENGTHS + 2 * MOST_AXES

_FUNCTIONS = {
    "PyTuple_Size": "i64",
    "PyTuple_GetItem": "ptr",
    "PyTuple_SetItem": "i32",
    "PyTuple_New": "ptr",
    "Py_IncRef": "void",
    "Py_DecRef": "void",
    "PyArray_Return": "ptr",
    "PyArray_EquivTypes": "i8",
}
_OBJECTS = (None, np.ndarray, float, np.float64)
# Their addresses are filled into a table, so that the code itself is the same in every process.
_ADDRESSED = (*_FUNCTIONS, *_OBJECTS)


@cache
def _address_of_entry() -> int:
    library = compile_permanently(ir(), ["from_python", "addresses"], run=driver.address())
    table = (ctypes.c_void_p * len(_ADDRESSED)).from_address(library["addresses"])
    table[:] = [*map(function_address, _FUNCTIONS), *map(id, _OBJECTS)]
    return library["from_python"]


def extended(entry: Any, pattern: bytes, owner: object) -> Callable[..., Any]:
    """Return an entry for one more pattern than `entry`, which may be None.

    It keeps `owner` alive, which must hold the pattern's compiled code.
    """
    known = entry.__self__[-1] if entry else {}
    if pattern in known:
        return entry
    known = dict([*known.items(), (pattern, owner)][-_MOST_PATTERNS:])
    own = (*(np.frombuffer(words, np.int64) for words in known), known)
    return new_function(_address_of_entry(), own)


def pattern(
    kernel: int,
    table: bytes,
    inputs: Sequence[Any],
    outputs: Sequence[Shape],
    has_rows: Sequence[bool],
    *,
    row_size: int,
    most_rows: int,
    refuses: bool,
    sums: bool,
) -> bytes:
    """Describe calls like one on these arrays. `has_rows` is for the inputs, then the outputs.

    Outputs that are `sums` are doubles, and start at zero.
    """
    dtype = np.dtype(inputs[0].dtype.type)
    words = [kernel, id(dtype), dtype.itemsize, most_rows, row_size, refuses]
    allocate = function_address("PyArray_Zeros" if sums else "PyArray_Empty")
    words += [len(inputs), len(outputs), allocate, id(np.dtype(np.float64) if sums else dtype)]
    buffers = [(x.shape, x.strides) for x in inputs] + [(shape, ()) for shape in outputs]
    for i, ((shape, strides), rows) in enumerate(zip(buffers, has_rows, strict=True)):
        # A float follows the arrays beside it. Without any, it is a double.
        takes_float = not shape and (i > 0 or dtype.itemsize == 8)
        words += [len(shape), rows, takes_float]
        for numbers in ((0, *shape[1:]) if rows else shape, strides):
            words += [*numbers, *[0] * (MOST_AXES - len(numbers))]
    return np.array(words, np.int64).tobytes() + table


def ir() -> str:
    """Write the entry. It calls `driver`'s function."""
    w = _Entry()
    w.write()
    table = f"@addresses = global [{len(_ADDRESSED)} x ptr] zeroinitializer\n"
    entry = w.function("ptr @from_python(ptr %self, ptr %args, i64 %given)")
    return table + driver.DECLARATION + entry


class _Entry(Writer):
    def write(self) -> None:
        self.rows = self.let("alloca i64")
        self.lengths = self.let(f"alloca i64, i64 {MOST_AXES}")
        self.singles = self.let("alloca i64, i64 %given")
        known = self.let(f"sub i64 {self.call('PyTuple_Size', 'ptr %self')}, 1")
        with self.counting(0, known) as (i, mismatch):
            self.pattern = self.word(self.item("%self", i), DATA, "ptr")
            self.jump_if(f"ne i64 %given, {self.field(_INPUTS)}", mismatch)
            self.total = self.let(f"add i64 %given, {self.field(_OUTPUTS)}")
            self.buffers = self.let(f"alloca ptr, i64 {self.total}")
            self.set_word(self.rows, 0, "i64 -1")
            with self.counting(0, "%given") as (place, matched):
                self._match(place, matched, mismatch)
            self.jump_if(f"sle i64 {self.word(self.rows, 0)}, {self.field(_MOST_ROWS)}", "run")
        self.do("br label %decline")
        self.start_block("run")
        self._run()
        self.start_block("decline")
        self.call("Py_IncRef", f"ptr {self.address(None)}")
        self.do(f"ret ptr {self.address(None)}")

    def address(self, thing: object, kind: str = "ptr") -> str:
        return self.word("@addresses", _ADDRESSED.index(thing), kind)

    def call(self, name: str, arguments: str) -> str:
        instruction = f"call {_FUNCTIONS[name]} {self.address(name)}({arguments})"
        if _FUNCTIONS[name] != "void":
            return self.let(instruction)
        self.do(instruction)
        return ""

    def item(self, items: str, index: str | int) -> str:
        return self.call("PyTuple_GetItem", f"ptr {items}, i64 {index}")

    def field(self, index: int, kind: str = "i64") -> str:
        return self.word(self.pattern, index, kind)

    def slot(self, place: str) -> str:
        return self.at(self.at(self.pattern, _SLOTS), place, f"[{_SLOT_SIZE} x i64]")

    def _match(self, place: str, matched: str, mismatch: str) -> None:
        x, slot = self.word("%args", place, "ptr"), self.slot(place)
        kind = self.word(x, TYPE)
        with self.unless(f"eq i64 {kind}, {self.address(np.ndarray, 'i64')}"):
            self.jump_if(f"eq i64 {self.word(slot, _TAKES_FLOAT)}, 0", mismatch)
            with self.unless(f"eq i64 {kind}, {self.address(float, 'i64')}"):
                self.jump_if(f"ne i64 {kind}, {self.address(np.float64, 'i64')}", mismatch)
            self._take_float(place, x)
            self.jump(matched)
        rank, has_rows = self.word(slot, _RANK), self.word(slot, _HAS_ROWS)
        own_rank = self.let(f"sext i32 {self.word(x, NDIM, 'i32')} to i64")
        self.jump_if(f"ne i64 {own_rank}, {rank}", mismatch)
        shape, strides = self.word(x, SHAPE, "ptr"), self.word(x, STRIDES, "ptr")
        for first, own, field in [(has_rows, shape, _LENGTHS), ("0", strides, _STEPS)]:
            expected = self.at(slot, field)
            with self.counting(first, rank) as (axis, _):
                self.jump_if(
                    f"ne i64 {self.word(own, axis)}, {self.word(expected, axis)}", mismatch
                )
        types = f"ptr {self.word(x, DTYPE, 'ptr')}, ptr {self.field(_FLOAT_TYPE, 'ptr')}"
        self.jump_if(f"eq i8 {self.call('PyArray_EquivTypes', types)}, 0", mismatch)
        with self.unless(f"eq i64 {has_rows}, 0"):
            rows, so_far = self.word(shape, 0), self.word(self.rows, 0)
            with self.unless(f"slt i64 {so_far}, 0"):
                self.jump_if(f"ne i64 {rows}, {so_far}", mismatch)
            self.set_word(self.rows, 0, f"i64 {rows}")
        self.set_word(self.buffers, place, f"ptr {self.word(x, DATA, 'ptr')}")

    def _take_float(self, place: str, x: str) -> None:
        value = self.word(x, DATA, "double")
        self.set_word(self.singles, place, f"double {value}")
        with self.unless(f"eq i64 {self.field(_FLOAT_SIZE)}, 8"):
            single = self.let(f"fptrunc double {value} to float")
            self.set_word(self.singles, place, f"float {single}")
        self.set_word(self.buffers, place, f"ptr {self.at(self.singles, place)}")

    def _run(self) -> None:
        # Without rows, the -1 that stood for "not yet known" becomes one row.
        rows = self.let(f"call i64 @llvm.abs(i64 {self.word(self.rows, 0)}, i1 true)")
        outputs = self.field(_OUTPUTS)
        results = self.call("PyTuple_New", f"i64 {outputs}")
        self.jump_if(f"eq ptr {results}, null", "raise")
        with self.counting(0, outputs) as (i, _):
            place = self.let(f"add i64 %given, {i}")
            output = self._allocate(self.slot(place), rows)
            self.jump_if(f"eq ptr {output}, null", "raise")
            self.call("PyTuple_SetItem", f"ptr {results}, i64 {i}, ptr {output}")
            self.set_word(self.buffers, place, f"ptr {self.word(output, DATA, 'ptr')}")
        count = self.let(f"mul i64 {rows}, {self.field(_ROW_SIZE)}")
        plan = f"ptr {self.field(_KERNEL, 'ptr')}, ptr {self.slot(self.total)}"
        bad = self.let(f"call i32 @run({plan}, ptr {self.buffers}, i64 0, i64 {count})")
        with self.unless(f"eq i32 {bad}, 0"):
            self.jump_if(f"ne i64 {self.field(_REFUSES)}, 0", "refuse")
        with self.counting(0, outputs) as (i, _):
            output = self.item(results, i)
            self.call("Py_IncRef", f"ptr {output}")
            # This makes a scalar of an array without axes.
            output = self.call("PyArray_Return", f"ptr {output}")
            self.jump_if(f"eq ptr {output}, null", "raise")
            self.jump_if(f"eq i64 {outputs}, 1", "only")
            self.call("PyTuple_SetItem", f"ptr {results}, i64 {i}, ptr {output}")
        self.do(f"ret ptr {results}")
        ends = {"only": f"ret ptr {output}", "raise": "ret ptr null", "refuse": "br label %decline"}
        for label, end in ends.items():
            self.start_block(label)
            self.call("Py_DecRef", f"ptr {results}")
            self.do(end)

    def _allocate(self, slot: str, rows: str) -> str:
        self.copy(self.lengths, self.at(slot, _LENGTHS), 8 * MOST_AXES)
        with self.unless(f"eq i64 {self.word(slot, _HAS_ROWS)}, 0"):
            self.set_word(self.lengths, 0, f"i64 {rows}")
        rank, dtype = self.word(slot, _RANK), self.field(_OUTPUT_TYPE, "ptr")
        self.call("Py_IncRef", f"ptr {dtype}")
        rank = self.let(f"trunc i64 {rank} to i32")
        arguments = f"i32 {rank}, ptr {self.lengths}, ptr {dtype}, i32 0"
        return self.let(f"call ptr {self.field(_ALLOCATE, 'ptr')}({arguments})")
