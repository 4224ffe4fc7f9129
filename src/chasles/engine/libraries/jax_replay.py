"""A program as JAX operations, for any device."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..errors import batch_shape
from ..program import MAP, SUM, Operations, Program
from ..replay import library_operations, replay


def by_replay(*arrays: Any, program: Program) -> list[Any]:
    if program.traversal == SUM:
        return [sum_rows(*by_replay(*arrays, program=program.run_as(MAP)))]
    return _recurrence(program, arrays) if program.traversal.carried else _map(program, arrays)


def sum_rows(x: Any) -> Any:
    # XLA's sum of a few long rows takes twenty times as long as this product, which for many rows
    # would round worse.
    if isinstance(x.shape[0], int) and x.shape[0] <= 512 and x.ndim > 2:
        return jnp.tensordot(jnp.ones(len(x), x.dtype), x, 1, precision="highest")
    return x.sum(0)


def _map(program: Program, arrays: Any) -> list[Any]:
    batch = batch_shape(program, [x.shape for x in arrays])
    inputs = [
        jnp.unstack(x.reshape(*x.shape[: x.ndim - len(o.shape)], math.prod(o.shape)), axis=-1)
        for x, o in zip(arrays, program.operands, strict=True)
    ]
    # Going through the inputs gives every scalar the batch's shape and its sharding.
    zero = sum(jnp.zeros_like(scalars[0]) for scalars in inputs)
    constant = partial(jnp.asarray, dtype=arrays[0].dtype)
    operations = dict(library_operations(jnp, constant, lax.stop_gradient))
    operations["repeat"] = partial(_repeat, operations, zero)

    # XLA fuses a chain of calls by repeating each one in all its users, which takes exponential
    # time. It cannot fuse through a condition that it cannot see to be true.
    results = lax.cond(
        lax.optimization_barrier(True),
        lambda: [[zero + x for x in scalars] for scalars in replay(program, operations, inputs)],
        lambda: [[zero] * len(item.scalars) for item in program.outputs],
    )
    return [
        jnp.stack(scalars, -1).reshape(batch + item.shape)
        for scalars, item in zip(results, program.outputs, strict=True)
    ]


def _repeat(operations: Operations, zero: Any, body: Program, *args: Any) -> list[Any]:
    size = len(body.inputs[0])
    return lax.while_loop(
        lambda state: (state[0] > 0).any(),
        lambda state: [zero + x for x in replay(body, operations, [state, args[size:]])[0]],
        [zero + x for x in args[:size]],
    )


def _recurrence(program: Program, arrays: Any) -> list[Any]:
    batch, n = batch_shape(program, [x.shape for x in arrays]), program.traversal.carried
    shapes = [operand.shape for operand in program.operands]
    start = [
        jnp.broadcast_to(x[0], batch[1:] + shape)
        for x, shape in zip(arrays[:n], shapes, strict=False)
    ]
    series = [
        jnp.broadcast_to(x, batch + shape) for x, shape in zip(arrays[n:], shapes[n:], strict=True)
    ]

    def step(state: list[Any], inputs: list[Any]) -> tuple[list[Any], list[Any]]:
        outputs = _map(program, [*state, *inputs])
        return outputs[:n], outputs

    return lax.scan(step, start, series, reverse=program.traversal.backwards)[1]
