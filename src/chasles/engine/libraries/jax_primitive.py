"""A program as one JAX primitive, whose derivatives are further programs.

On one CPU or CUDA device it runs compiled code. Elsewhere, and for export, it is replayed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import transforms
from ..errors import output_shapes
from ..program import MAP, SUM, Program
from . import jax_devices
from .jax_replay import by_replay, sum_rows

kernel_p: Any = Primitive("chasles_kernel")
kernel_p.multiple_results = True
kernel_p.def_impl(by_replay)


def jitted(program: Program) -> Any:
    def chasles(*arrays: Any) -> Any:
        return _bind(program, arrays)

    if "jax" not in program.cache:
        program.cache["jax"] = jax.jit(chasles)
    return program.cache["jax"]


def _is_on_mesh(kind: Any) -> bool:
    return not kind.sharding.mesh.empty


def _bind(program: Program, arrays: Sequence[Any]) -> Any:
    if not any(_is_on_mesh(jax.typeof(x)) for x in arrays):
        return kernel_p.bind(*arrays, program=program)
    if program.traversal.carried:
        return by_replay(*arrays, program=program)
    # Arrays on a mesh carry their sharding in their type. JAX's own operations bring all operands
    # to that of the whole batch, and in reverse sum over the devices.
    pairs = [(x, len(operand.shape)) for x, operand in zip(arrays, program.operands, strict=True)]
    zero: Any = sum(jnp.zeros_like(x[(..., *[0] * rank)]) for x, rank in pairs)
    alike = [x + zero[(..., *[None] * rank)] for x, rank in pairs]
    outputs = kernel_p.bind(*alike, program=program.run_as(MAP))
    return [sum_rows(*outputs)] if program.traversal == SUM else outputs


@kernel_p.def_abstract_eval  # type: ignore[untyped-decorator]
def _output_types(*kinds: Any, program: Program) -> list[Any]:
    if any(x.dtype != program.precision.name for x in kinds):
        raise TypeError(f"{program.name}: the operands must all be {program.precision.name}")
    first, shapes = kinds[0], output_shapes(program, [x.shape for x in kinds])
    if not _is_on_mesh(first):
        return [jax.core.ShapedArray(shape, first.dtype) for shape in shapes]
    batch = tuple(first.sharding.spec)[: first.ndim - len(program.operands[0].shape)]
    sharding = first.sharding.update(spec=jax.sharding.PartitionSpec(*batch))
    return [first.update(shape=shape, sharding=sharding, weak_type=False) for shape in shapes]


def _with_tangents(arrays: Any, tangents: Any, *, program: Program) -> tuple[Any, Any]:
    given = [None if isinstance(tangent, ad.Zero) else tangent for tangent in tangents]
    outputs = _bind(program, arrays)
    return outputs, transforms.jvp(_bind, program, arrays, outputs, given)


def _transposed(cotangents: Any, *arrays: Any, program: Program) -> list[Any]:
    """The program is linear in the unknown inputs, so its gradient at zero is its transpose."""
    unknown = tuple(ad.is_undefined_primal(x) for x in arrays)
    inputs = [
        jnp.zeros(operand.shape, x.aval.dtype) if ad.is_undefined_primal(x) else x
        for x, operand in zip(arrays, program.operands, strict=True)
    ]
    seeds = [*map(ad.instantiate_zeros, cotangents)]
    outputs = [*map(jnp.zeros_like, seeds[: program.traversal.carried])]
    gradients = iter(transforms.vjp(_bind, program, inputs, outputs, seeds, unknown))
    return [
        _summed_to(next(gradients), x.aval.shape) if ad.is_undefined_primal(x) else None
        for x in arrays
    ]


def _summed_to(x: Any, shape: tuple[int, ...]) -> Any:
    padded = (1,) * (x.ndim - len(shape)) + shape
    return x.sum([axis for axis in range(x.ndim) if padded[axis] != x.shape[axis]]).reshape(shape)


def _mapped(arrays: Any, axes: Any, *, program: Program) -> tuple[Any, Any]:
    outputs, axis = transforms.vmap(_bind, program, arrays, axes)
    return outputs, [axis] * len(outputs)


def _lower(platform: str | None, context: Any, *arrays: Any, program: Program) -> Any:
    module = context.module_context
    is_compiled = (
        platform
        and getattr(module.axis_context, "num_devices", None) == 1
        and not module.lowering_parameters.for_export
        and not _is_on_mesh(context.avals_in[0])
        and jax_devices.passes_probe(platform)
    )
    run = jax_devices.DEVICES[platform] if platform and is_compiled else by_replay
    return mlir.lower_fun(run)(context, *arrays, program=program)


def _in_its_float_type(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Keep float64 enabled in a rule, which JAX may apply after the call that enabled it."""

    def applied(*arguments: Any, program: Program) -> Any:
        with jax.enable_x64(True) if program.precision.size == 8 else nullcontext():
            return rule(*arguments, program=program)

    return applied


ad.primitive_jvps[kernel_p] = _in_its_float_type(_with_tangents)
ad.primitive_transposes[kernel_p] = _in_its_float_type(_transposed)
batching.primitive_batchers[kernel_p] = _in_its_float_type(_mapped)
for _platform in (None, *jax_devices.DEVICES):
    mlir.register_lowering(kernel_p, _in_its_float_type(partial(_lower, _platform)), _platform)
