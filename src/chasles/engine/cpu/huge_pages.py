"""Asking Linux for huge pages behind a large output, as NumPy does but PyTorch and XLA do not.

Faulting small pages in takes several times as long as filling them.
"""

from __future__ import annotations

import mmap
from collections.abc import Callable
from functools import cache

from ..codegen.writer import Writer
from .compiler import compile_permanently, ffi

_LEAST_BYTES = 4 << 20


def ir() -> str:
    w = Writer()
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with w.unless(f"slt i64 %size, {_LEAST_BYTES}"):
            skip = w.let(f"and i64 {w.let('sub i64 0, %start')}, {mmap.PAGESIZE - 1}")
            start, size = w.let(f"add i64 %start, {skip}"), w.let(f"sub i64 %size, {skip}")
            w.let(f"call i32 @madvise(i64 {start}, i64 {size}, i32 {mmap.MADV_HUGEPAGE})")
    w.do("ret void")
    function = w.function("void @ask_for_huge_pages(i64 %start, i64 %size)")
    return function + "declare i32 @madvise(i64, i64, i32)\n"


@cache
def compiled() -> Callable[[int, int], None]:
    """Return the function, of an address and a size in bytes."""
    library = compile_permanently(ir(), ["ask_for_huge_pages"])
    return ffi.cast("void(*)(uintptr_t, int64_t)", library["ask_for_huge_pages"])
