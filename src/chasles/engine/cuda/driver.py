"""Loading and launching kernels through NVIDIA's driver. No call here waits for the GPU."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Sequence
from functools import cache
from struct import Struct
from typing import Any

import cffi

from ..program import Program
from . import grid
from .thread_ir import THREADS

ffi = cffi.FFI()
ffi.cdef("""
    int cuInit(unsigned);
    int cuGetErrorString(int, const char **);
    int cuDeviceGet(int *, int);
    int cuDevicePrimaryCtxRetain(void **, int);
    int cuCtxGetCurrent(void **);
    int cuCtxPushCurrent_v2(void *);
    int cuCtxPopCurrent_v2(void **);
    int cuModuleLoadData(void **, const void *);
    int cuModuleGetFunction(void **, void *, const char *);
    int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                       unsigned, uintptr_t, void **, void **);
""")
_BUFFER_POINTER, _BUFFER_SIZE = ffi.cast("void *", 1), ffi.cast("void *", 2)
# A kernel's parameters may take 4 KB.
MOST_PARAMETERS = 512


@cache
def library() -> Any:
    return ffi.dlopen("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _check(status: int) -> None:
    if status:
        text = ffi.new("const char **")
        cause = "" if library().cuGetErrorString(status, text) else ffi.string(text[0]).decode()
        raise RuntimeError(f"CUDA error {status}: {cause}")


def _answer(function: Callable[..., int], *arguments: Any, kind: str = "void **") -> Any:
    """Call a function whose first parameter receives its result."""
    result = ffi.new(kind)
    _check(function(result, *arguments))
    return result[0]


class Gpu:
    """A device's primary context, which is the one that PyTorch uses."""

    def __init__(self, index: int) -> None:
        self._cuda = cuda = library()
        _check(cuda.cuInit(0))
        device = _answer(cuda.cuDeviceGet, index, kind="int *")
        self._context = _answer(cuda.cuDevicePrimaryCtxRetain, device)
        # Queued launches and captured graphs hold functions, so none is ever unloaded.
        self._functions: dict[bytes, Any] = {}

    def function(self, ptx: str) -> Any:
        key = hashlib.sha256(ptx.encode()).digest()
        if key not in self._functions:
            self._functions[key] = self._in_context(self._load, ptx)
        return self._functions[key]

    def launch(self, function: Any, blocks: int, parameters: bytes, stream: int) -> None:
        size = ffi.new("size_t *", len(parameters))
        extra = [_BUFFER_POINTER, ffi.from_buffer(parameters), _BUFFER_SIZE, size, ffi.NULL]
        shape = blocks, 1, 1, THREADS, 1, 1
        _check(
            self._in_context(
                self._cuda.cuLaunchKernel, function, *shape, 0, stream, ffi.NULL, extra
            )
        )

    def _load(self, ptx: str) -> Any:
        module = _answer(self._cuda.cuModuleLoadData, ptx.encode() + b"\0")
        return _answer(self._cuda.cuModuleGetFunction, module, b"kernel")

    def _in_context(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The calling thread may be on another device, or, as autograd's is at first, on none."""
        if _answer(self._cuda.cuCtxGetCurrent) == self._context:
            return function(*arguments)
        _check(self._cuda.cuCtxPushCurrent_v2(self._context))
        try:
            return function(*arguments)
        finally:
            _answer(self._cuda.cuCtxPopCurrent_v2)


gpu = cache(Gpu)


class Launch:
    """Everything about a call but the addresses and the stream."""

    def __init__(self, program: Program, threads: grid.Grid, device: int) -> None:
        self._gpu, self._grid, self.output_shapes = gpu(device), threads, threads.output_shapes
        key = "cuda", device, threads.layouts
        if key not in program.cache:
            ptx = grid.ptx(program, threads.layouts, [None] * len(threads.table))
            program.cache[key] = self._gpu.function(ptx)
        self._function = program.cache[key]
        self._pack = Struct(
            f"{len(program.inputs) + len(program.outputs)}Q{len(threads.table)}q"
        ).pack

    def __call__(self, addresses: Sequence[int], stream: int) -> None:
        if self._grid.blocks:
            parameters = self._pack(*addresses, *self._grid.table)
            self._gpu.launch(self._function, self._grid.blocks, parameters, stream)
