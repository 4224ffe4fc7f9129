"""A program as JAX operations, for any device."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..errors import batch_shape
from ..program import Program
from ..replay import library_operations, replay


def run_by_replay(*arrays: Any, program: Program) -> list[Any]:
    batch = batch_shape(program, [x.shape for x in arrays])
    dtype = arrays[0].dtype
    inputs = [
        jnp.unstack(x.reshape(*x.shape[: x.ndim - len(o.shape)], math.prod(o.shape)), axis=-1)
        for x, o in zip(arrays, program.operands, strict=True)
    ]
    operations = library_operations(jnp, lambda x: jnp.asarray(x, dtype), lax.stop_gradient)

    def as_outputs(inputs: Any, results: Any) -> Any:
        # Going through the inputs gives every scalar the batch's shape and its sharding.
        zero = sum(jnp.zeros_like(scalars[0]) for scalars in inputs)
        return [[zero + x for x in scalars] for scalars in results]

    # XLA fuses a chain of calls by repeating each one in all its users, which takes exponential
    # time. It cannot fuse through a condition that it cannot see to be true.
    results = lax.cond(
        lax.optimization_barrier(True),
        lambda inputs: as_outputs(inputs, replay(program, operations, inputs)),
        lambda inputs: as_outputs(inputs, [[0] * len(x.scalars) for x in program.outputs]),
        inputs,
    )
    return [
        jnp.stack(scalars, -1).reshape(batch + item.shape)
        for scalars, item in zip(results, program.outputs, strict=True)
    ]
