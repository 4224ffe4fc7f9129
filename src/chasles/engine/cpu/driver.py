"""Running any compiled loop over any range of items. This code is compiled once for all of them.

`run(kernel, table, buffers, start, stop)` returns whether an item was invalid. Whole vectors run in
place, and the items left go through the same loop on a padded copy.
"""

from __future__ import annotations

from functools import cache

from ..codegen.writer import Writer
from .compiler import compile_permanently
from .loop_ir import Header

DECLARATION = "declare i32 @run(ptr, ptr, ptr, i64, i64) nonlazybind\n"
_MOST_LANES = 32


@cache
def address() -> int:
    return compile_permanently(ir(), ["run"])["run"]


def ir() -> str:
    w = Writer()
    loop = w.word("%kernel", Header.LOOP, "ptr")
    lanes, inputs, total = (
        w.word("%kernel", field) for field in (Header.LANES, Header.INPUTS, Header.BUFFERS)
    )
    item_sizes = w.at("%kernel", Header.ITEM_SIZES)
    left = w.let(f"and i64 {w.let('sub i64 %stop, %start')}, {w.let(f'sub i64 {lanes}, 1')}")
    middle = w.let(f"sub i64 %stop, {left}")
    bad, pointers = w.let("alloca i32"), w.let(f"alloca ptr, i64 {total}")
    w.do(f"store i32 0, ptr {bad}")

    def span(i: str, items: str) -> str:
        return w.let(f"mul i64 {items}, {w.word(item_sizes, i)}")

    def item(i: str, index: str) -> str:
        return w.at(w.word("%buffers", i, "ptr"), span(i, index), "i8")

    def run_loop(start: str, stop: str) -> None:
        found = w.let(f"call i32 {loop}(ptr {pointers}, ptr %table, i64 {start}, i64 {stop})")
        w.set_word(bad, 0, f"i32 {w.let(f'or i32 {found}, ' + w.word(bad, 0, 'i32'))}")

    with w.unless(f"sge i64 %start, {middle}"):
        with w.counting(0, total) as (i, _):
            w.set_word(pointers, i, f"ptr {item(i, '%start')}")
        run_loop("%start", middle)
    with w.unless(f"eq i64 {left}, 0"):
        with w.counting(0, total) as (i, skip):
            first, size = item(i, middle), w.word(item_sizes, i)
            w.set_word(pointers, i, f"ptr {first}")
            w.jump_if(f"eq i64 {size}, 0", skip)
            room = span(i, lanes)
            copy = w.let(f"alloca i8, i64 {room}, align 64")
            w.set_word(pointers, i, f"ptr {copy}")
            w.jump_if(f"sge i64 {i}, {inputs}", skip)
            _copy_and_pad(w, copy, first, span(i, left), room, size)
        run_loop(middle, "%stop")
        with w.counting(inputs, total) as (i, _):
            w.copy(item(i, middle), w.word(pointers, i, "ptr"), span(i, left))
    w.do(f"ret i32 {w.word(bad, 0, 'i32')}")
    return w.function("i32 @run(ptr %kernel, ptr %table, ptr %buffers, i64 %start, i64 %stop)")


def _copy_and_pad(w: Writer, target: str, source: str, used: str, room: str, size: str) -> None:
    """Pad the buffer with copies of the last item, doubling their number each time."""
    w.copy(target, source, used)
    offset = w.let(f"sub i64 {used}, {size}")
    last, wanted = w.at(target, offset, "i8"), w.let(f"sub i64 {room}, {offset}")
    with w.counting(0, _MOST_LANES.bit_length() - 1) as (doublings, skip):
        filled = w.let(f"shl i64 {size}, {doublings}")
        missing = w.let(f"sub i64 {wanted}, {filled}")
        w.jump_if(f"sle i64 {missing}, 0", skip)
        more = w.let(f"call i64 @llvm.smin(i64 {filled}, i64 {missing})")
        w.copy(w.at(last, filled, "i8"), last, more)
