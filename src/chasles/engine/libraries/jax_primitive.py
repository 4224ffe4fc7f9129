"""A program as one JAX primitive, whose derivatives are further programs.

On one CPU device it runs the compiled kernel. Elsewhere, and for export, it is replayed.
"""

from __future__ import annotations

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..codegen.layout import Layout, arrange, packed_strides
from ..cpu import driver, xla_entry
from ..cpu.compiler import Library, compile_for_good, compile_module, host
from ..cpu.loop_ir import module_ir, piece_size
from ..errors import batch_shape
from ..program import Program
from .jax_replay import run_by_replay

kernel_p: Any = Primitive("chasles_kernel")
kernel_p.multiple_results = True
kernel_p.def_impl(run_by_replay)

# XLA cannot forget a handler, so neither can we.
_handlers: dict[str, Any] = {}


@kernel_p.def_abstract_eval  # type: ignore[untyped-decorator]
def _output_types(*arrays: Any, program: Program) -> list[Any]:
    batch = batch_shape(program, [x.shape for x in arrays])
    return [jax.core.ShapedArray(batch + item.shape, arrays[0].dtype) for item in program.outputs]


def _with_tangents(arrays: Any, tangents: Any, *, program: Program) -> tuple[Any, Any]:
    moving = tuple(not isinstance(tangent, ad.Zero) for tangent in tangents)
    given = [tangent for tangent in tangents if not isinstance(tangent, ad.Zero)]
    outputs = kernel_p.bind(*arrays, program=program)
    return outputs, kernel_p.bind(*arrays, *given, program=program.forward(moving))


def _transposed(cotangents: Any, *arrays: Any, program: Program) -> list[Any]:
    """The program is linear in the unknown inputs, so its gradient at zero is its transpose."""
    unknown = tuple(ad.is_undefined_primal(x) for x in arrays)
    inputs = [
        jnp.zeros(operand.shape, x.aval.dtype) if ad.is_undefined_primal(x) else x
        for x, operand in zip(arrays, program.operands, strict=True)
    ]
    seeds = map(ad.instantiate_zeros, cotangents)
    gradients = iter(kernel_p.bind(*inputs, *seeds, program=program.backward(unknown)))
    return [
        _summed_to(next(gradients), x.aval.shape) if ad.is_undefined_primal(x) else None
        for x in arrays
    ]


def _summed_to(x: Any, shape: tuple[int, ...]) -> Any:
    padded = (1,) * (x.ndim - len(shape)) + shape
    return x.sum([axis for axis in range(x.ndim) if padded[axis] != x.shape[axis]]).reshape(shape)


def _mapped(arrays: Any, axes: Any, *, program: Program) -> tuple[Any, Any]:
    """Make the mapped axis a new first batch axis."""
    ranks = [
        x.ndim - len(operand.shape) - (axis is not None)
        for x, axis, operand in zip(arrays, axes, program.operands, strict=True)
    ]
    aligned = [
        x
        if axis is None
        else jnp.expand_dims(jnp.moveaxis(x, axis, 0), range(1, 1 + max(ranks) - rank))
        for x, axis, rank in zip(arrays, axes, ranks, strict=True)
    ]
    return kernel_p.bind(*aligned, program=program), [0] * len(program.outputs)


@cache
def _api_version() -> tuple[int, ...]:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(encoding="utf-8")
    return tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", header)))


def _run_compiled(*arrays: Any, program: Program) -> Any:
    shapes = [x.shape for x in arrays]
    strides = [packed_strides(shape, program.precision.size) for shape in shapes]
    _, layouts, table = arrange(program, shapes, strides)
    if ("xla", layouts) not in program.cache:
        program.cache["xla", layouts] = _register(program, layouts)
    outputs = _output_types(*arrays, program=program)
    call: Any = jax.ffi.ffi_call(program.cache["xla", layouts], outputs)
    return call(*arrays, table=np.array(table, np.int64))


@cache
def _shared_code() -> Library:
    ir = xla_entry.shared_ir(_api_version()[1])
    return compile_for_good(ir, ["handle"], run=driver.address())


def _register(program: Program, layouts: tuple[Layout, ...]) -> str:
    ir = module_ir(program, layouts, host().register_bytes)
    ir += xla_entry.handler_ir(piece_size(program))
    # A name made from the code stays right in JAX's persistent compilation cache.
    name = f"chasles_{hashlib.sha256(ir.encode()).hexdigest()[:24]}"
    library = compile_module(ir, ["from_xla"], handle=_shared_code()["handle"])
    if _handlers.setdefault(name, library) is library:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library["from_xla"]), platform="cpu")
    return name


def _lower_for_cpu(context: Any, *arrays: Any, program: Program) -> Any:
    module = context.module_context
    can_call_out = (
        getattr(module.axis_context, "num_devices", None) == 1
        and not module.lowering_parameters.for_export
        and _api_version()[:1] == (xla_entry.API_MAJOR,)
    )
    run = _run_compiled if can_call_out else run_by_replay
    return mlir.lower_fun(run)(context, *arrays, program=program)


ad.primitive_jvps[kernel_p] = _with_tangents
ad.primitive_transposes[kernel_p] = _transposed
batching.primitive_batchers[kernel_p] = _mapped
mlir.register_lowering(kernel_p, mlir.lower_fun(run_by_replay))
mlir.register_lowering(kernel_p, _lower_for_cpu, platform="cpu")
