"""The rules for reverse mode (VJP), forward mode (JVP) and vmap, as calls of derived programs.

PyTorch and JAX both use these rules. `run` takes a program and a sequence of arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, TypeAlias

from .arrays import Array, backend_of, move_axis
from .graph import Scalar
from .program import MAP, Item, Operand, Program, Traversal

Run: TypeAlias = Callable[[Program, Sequence[Array]], Sequence[Array]]
Flags: TypeAlias = tuple[bool, ...]


def vjp(
    run: Run,
    program: Program,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    cotangents: Sequence[Array],
    wanted: Flags,
) -> Sequence[Array]:
    """Return the wanted inputs' gradients, not yet summed over the axes that were broadcast.

    Only a recurrence needs its `outputs`. Its gradients come from its adjoint, which runs in the
    other direction (backpropagation through time).
    """
    n = program.traversal.carried
    if not n:
        return run(program.backward(wanted), (*inputs, *cotangents))
    before = _states_before(program.traversal, inputs, outputs)
    zeros = [backend_of(x).xp.zeros_like(x[:1]) for x in before]
    results = run(_adjoint(program, wanted[n:]), (*zeros, *before, *inputs[n:], *cotangents))
    first_step = slice(-1, None) if program.traversal.backwards else slice(1)
    return [*(x[first_step] for x in compress(results[:n], wanted)), *results[n:]]


def jvp(
    run: Run,
    program: Program,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    given: Sequence[Array | None],
) -> Sequence[Array]:
    """Return the outputs' tangents. An input without a tangent is given None."""
    n = program.traversal.carried
    has_tangent = tuple(x is not None for x in given[n:])
    rest = [*compress(given[n:], has_tangent)]
    if not n:
        return run(program.forward(has_tangent).run_as(program.traversal), (*inputs, *rest))
    starts = [
        backend_of(x).xp.zeros_like(x) if tangent is None else tangent
        for x, tangent in zip(inputs[:n], given, strict=False)
    ]
    before = _states_before(program.traversal, inputs, outputs)
    return run(_linearised(program, has_tangent), (*starts, *before, *inputs[n:], *rest))


def vmap(
    run: Run, program: Program, arrays: Sequence[Array], axes: Sequence[int | None]
) -> tuple[Sequence[Array], int]:
    """Run with each operand's mapped axis as a further batch axis, and give its place."""
    ranks = [
        x.ndim - len(operand.shape) - (axis is not None)
        for x, axis, operand in zip(arrays, axes, program.operands, strict=True)
    ]
    # Sums and recurrences must keep their first axis.
    place, aligned = int(program.traversal != MAP), []
    for x, axis, rank in zip(arrays, axes, ranks, strict=True):
        if axis is not None or (place and rank == max(ranks)):
            x = x[None] if axis is None else move_axis(x, axis, 0)
            x = move_axis(x[(slice(None), *[None] * (max(ranks) - rank))], 0, place)
        aligned.append(x)
    return run(program, aligned), int(program.traversal.carried > 0)


def _states_before(
    traversal: Traversal, inputs: Sequence[Array], outputs: Sequence[Array]
) -> list[Array]:
    """Return the state that each step began with."""
    states = []
    for start, after in zip(inputs[: traversal.carried], outputs, strict=False):
        xp = backend_of(after).xp
        start = xp.broadcast_to(start, (1, *after.shape[1:]))
        states.append(
            xp.concatenate([after[1:], start] if traversal.backwards else [start, after[:-1]])
        )
    return states


def _adjoint(program: Program, wanted: Flags) -> Program:
    """Carry the state's cotangent against the recurrence, adding each output's own on the way."""
    n, count = program.traversal.carried, len(program.operands)
    backward = program.backward((True,) * n + wanted)

    def step(*given: list[Scalar]) -> tuple[Item, ...]:
        carried, inputs, seeds = given[:n], given[n : n + count], given[n + count :]
        totals = [
            [*map(sum, zip(*pair, strict=True))] for pair in zip(carried, seeds, strict=False)
        ]
        return backward.inlined([*inputs, *totals, *seeds[n:]])

    traversal = program.traversal._replace(backwards=not program.traversal.backwards)
    return _recurrence(program, ("adjoint", wanted), step, backward.operands, traversal)


def _linearised(program: Program, has_tangent: Flags) -> Program:
    """Carry the state's tangent along the recurrence."""
    n, count = program.traversal.carried, len(program.operands)
    forward = program.forward((True,) * n + has_tangent)

    def step(*given: list[Scalar]) -> tuple[Item, ...]:
        return forward.inlined([*given[n : n + count], *given[:n], *given[n + count :]])

    operands = program.operands + forward.operands[count + n :]
    return _recurrence(program, ("linearised", has_tangent), step, operands, program.traversal)


def _recurrence(
    program: Program, key: Any, step: Callable[..., Any], rest: list[Operand], traversal: Traversal
) -> Program:
    if key not in program.cache:
        operands = program.operands[: traversal.carried] + rest
        derived = Program(program.name, step, operands, program.precision, mark_invalid=False)
        program.cache[key] = derived.run_as(traversal)
    return program.cache[key]
