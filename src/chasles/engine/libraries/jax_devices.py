"""Handing compiled code to XLA, on the CPU and on CUDA."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from .. import probe
from ..codegen.layout import arrange, packed_strides
from ..cpu import driver, xla_entry
from ..cpu.compiler import Library, compile_module, compile_permanently, host
from ..cpu.loop_ir import Variant, module_ir, piece_size, variant_for
from ..cuda import grid
from ..cuda.thread_ir import THREADS
from ..errors import output_shapes
from ..program import MAP, SUM, Program, Shape
from .jax_replay import by_replay, sum_rows

# XLA cannot unregister a handler, so its code must never be freed.
_handlers: dict[str, Any] = {}


def _shapes_and_strides(program: Program, arrays: Any) -> tuple[list[Shape], list[Shape]]:
    shapes = [x.shape for x in arrays]
    return shapes, [packed_strides(shape, program.precision.size) for shape in shapes]


def on_cpu(*arrays: Any, program: Program) -> Any:
    if program.traversal == SUM:
        return [sum_rows(*on_cpu(*arrays, program=program.run_as(MAP)))]
    shapes, strides = _shapes_and_strides(program, arrays)
    _, _, table = arrangement = arrange(program, shapes, strides)
    variant = variant_for(program, arrangement, host().register_bytes)
    if ("xla", variant) not in program.cache:
        program.cache["xla", variant] = _register(program, variant)
    outputs = [jax.ShapeDtypeStruct(x, arrays[0].dtype) for x in output_shapes(program, shapes)]
    call: Any = jax.ffi.ffi_call(program.cache["xla", variant], outputs)
    return call(*arrays, table=np.array([piece_size(program, table), *table], np.int64))


@cache
def _shared_code() -> Library:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(encoding="utf-8")
    if not xla_entry.is_as_expected(header):
        raise RuntimeError("the structures of its interface have changed")
    return compile_permanently(xla_entry.shared_ir(), ["handle"], run=driver.address())


def _register(program: Program, variant: Variant) -> str:
    code = module_ir(program, variant.layouts, variant.register_bytes) + xla_entry.HANDLER_IR
    # A name made from the code stays right in JAX's persistent compilation cache.
    name = f"chasles_{hashlib.sha256(code.encode()).hexdigest()[:24]}"
    library = compile_module(code, ["from_xla"], variant.optimise, handle=_shared_code()["handle"])
    if _handlers.setdefault(name, library) is library:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library["from_xla"]), platform="cpu")
    return name


def on_cuda(*arrays: Any, program: Program) -> Any:
    threads = grid.grid_for(program, *_shapes_and_strides(program, arrays))
    if not threads.blocks:
        return by_replay(*arrays, program=program)
    code, shapes = grid.ptx(program, threads.layouts, threads.table), tuple(threads.output_shapes)
    outputs = _ptx_p.bind(*arrays, code=code, blocks=threads.blocks, shapes=shapes)
    return [outputs[0].sum(0)] if program.traversal == SUM else outputs


def _lower_ptx(context: Any, *operands: Any, code: str, blocks: int, shapes: Any) -> Any:
    """XLA loads and launches PTX itself, through one of its internal custom calls."""

    def number(n: int) -> Any:
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(32), n)

    sizes = dict(grid_x=blocks, grid_y=1, grid_z=1, block_x=THREADS, block_y=1, block_z=1)
    texts = dict(name="kernel", kernel_type="ptx", kernel_data=code)
    outputs = [number(len(operands) + i) for i in range(len(shapes))]
    config = {"shared_mem_bytes": number(0), "output_indices": ir.ArrayAttr.get(outputs)}
    config |= {name: number(n) for name, n in sizes.items()}
    config |= {name: ir.StringAttr.get(text) for name, text in texts.items()}
    text = str(ir.DictAttr.get(config))
    call: Any = jax.ffi.ffi_lowering("__gpu$xla.gpu.ptx", api_version=1, backend_config=text)
    return call(context, *operands)


_ptx_p: Any = Primitive("chasles_ptx")
_ptx_p.multiple_results = True
_ptx_p.def_abstract_eval(
    lambda first, *_, shapes, **__: [jax.core.ShapedArray(shape, first.dtype) for shape in shapes]
)
mlir.register_lowering(_ptx_p, _lower_ptx)

DEVICES: dict[str, Callable[..., Any]] = {"cpu": on_cpu, "cuda": on_cuda}


@cache
def passes_probe(platform: str) -> bool:
    def run(program: Program, *arrays: Any) -> Any:
        placed = jax.device_put(arrays, jax.local_devices(backend=platform)[0])
        return jax.device_get(jax.jit(partial(DEVICES[platform], program=program))(*placed))

    return probe.passes(f"its kernels with this JAX on {platform}", run)
