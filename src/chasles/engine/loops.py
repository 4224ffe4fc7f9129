"""The ways to run beyond a map: sums, recurrences, scans and iterations, on every device."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from . import arrays
from .arrays import Array, backend_of, is_readable, is_traced, move_axis, unify
from .errors import batch_shape
from .kernel import Kernel
from .libraries import on_numpy
from .program import SUM, Operand, Traversal, several
from .scalars import like
from .threads import CHUNK, for_each_chunk, get_num_threads

_RADIX = 4
_SEQUENTIAL = Traversal("recurrence", carried=1)


def total(kernel: Kernel, samples: Sequence[Array], *shared: Array) -> Array:
    """Sum a kernel over the first axis of `samples`. The `shared` operands lack that axis.

    An invalid item makes its sum NaN.
    """
    entry = None if arrays.is_compiling() else kernel.entries.get(SUM)
    if entry and (sums := entry(*samples, *shared)) is not None:
        return on_numpy.over_pieces_and_lanes(sums, samples[0])
    return kernel.run(SUM, (*samples, *shared), (), "nan")


class Recurrence:
    """A state carried along the first axis, for each of a batch of series: a filter or a smoother.

    `state` is a named tuple with an operand for each field. The step takes such a tuple of one
    item's values, an item of each series, and any options. It returns the next state, which is NaN
    if it fails a check.
    """

    def __init__(self, name: str, step: Callable[..., Any], state: Any, *series: Operand) -> None:
        self._state, n = state, len(state)
        self._kernel = Kernel(
            name, lambda *x: (*step(like(state, x[:n]), *x[n:]),), *state, *series
        )

    def __call__(
        self, start: Any, *series: Array, backwards: bool = False, options: tuple[Any, ...] = ()
    ) -> Any:
        """Return the states (steps, ...) after each step, from a start and series (steps, ...).

        Behind the axis of steps, all batch shapes broadcast.
        """
        n, kernel = len(self._state), self._kernel
        _, given = unify([*start, *series])
        given = [x[None] for x in given[:n]] + given[n:]
        ranks = [x.ndim - len(o.shape) for x, o in zip(given, kernel.operands, strict=True)]
        if min(ranks) < 1:
            batch_shape(kernel, [x.shape for x in given])
            raise ValueError(f"{kernel.name}: each series needs a first axis of steps")
        most = max(ranks)
        aligned = [
            x if rank == most else x[(slice(None), *[None] * (most - rank))]
            for x, rank in zip(given, ranks, strict=True)
        ]
        states = kernel.run(Traversal("recurrence", n, backwards), aligned, options, "nan")
        return like(self._state, states if n > 1 else [states])


class Scan:
    """A parallel prefix scan of an associative formula along the first axis (Blelloch, 1990).

    Blocks of items are combined, the blocks' totals are scanned, and each block is then finished
    from the total before it. The work is linear and the depth logarithmic, which keeps rounding
    errors small and a GPU busy. On the CPU, up to `max_sequential` items run as a recurrence.
    """

    def __init__(
        self,
        name: str,
        combine: Callable[[Any, Any], Any],
        item: Operand,
        max_sequential: int = 512,
    ) -> None:
        self._max_sequential, self._pair = max_sequential, Kernel(name, combine, item, item)
        block = several(item, _RADIX)
        self._totals = Kernel(name, lambda items: reduce(combine, items), block)
        self._finish = Kernel(
            name, lambda *x: [*accumulate(x[1][:-1], combine, initial=x[0])], item, block
        )

    def __call__(self, start: Array, parts: Sequence[Array]) -> Array:
        """Return start (1, ...), then start combined with more and more of the parts' items."""
        count = 1 + sum([len(part) for part in parts])
        if count == 1:
            return start
        backend, shape = backend_of(start), tuple(start.shape[1:])
        if count * math.prod(shape[:-1]) <= self._max_sequential and (
            shared := _views([start, *parts])
        ):
            results = np.empty((count, *shape), shared[0].dtype)
            results[:1], rest = shared[0], np.concatenate(shared[1:]) if parts[1:] else shared[1]
            program = self._pair.program((), results.itemsize, _SEQUENTIAL)
            on_numpy.run_into(results[1:], program, [results[:1], rest], backend.most_threads)
            return backend.from_numpy(results)
        # torch.compile simplifies the shorter -(-count // _RADIX) wrongly.
        block_count = (count + _RADIX - 1) // _RADIX
        padding = [start] * (1 + block_count * _RADIX - count)
        blocks = backend.xp.concatenate([*parts, *padding]).reshape((block_count, _RADIX, *shape))
        blocks = move_axis(blocks, 1, -2)
        before = self(start, [self._totals(blocks[:-1])])
        if (shared := _views([before, blocks])) and shared[1].flags.c_contiguous:
            program = self._finish.program((), shared[1].itemsize)
            on_numpy.run_into(shared[1], program, shared, backend.most_threads)
        elif arrays.is_compiling() or is_traced([before, blocks]):
            # With a row to itself, a NaN that the loss leaves out does not spoil its neighbours.
            operands = before[None], move_axis(blocks, -2, 0)[:-1]
            later = self._pair.run(_SEQUENTIAL, operands, (), "nan")
            blocks = move_axis(backend.xp.concatenate([operands[0], later]), 0, -2)
        else:
            blocks = self._finish(before, blocks)
        return move_axis(blocks, -2, 1).reshape((block_count * _RADIX, *shape))[:count]


def _views(operands: Sequence[Array]) -> Sequence[Array] | None:
    """Return NumPy arrays that share the operands' memory, if they can stand in for them."""
    if arrays.is_compiling():
        return None
    backend = backend_of(operands[0])
    if any([backend_of(x) is not backend for x in operands]):
        return None
    return backend.numpy_views(operands)


def in_chunks(function: Callable[[Array], Array], x: Array, table: Array) -> Array:
    """Apply a function that looks up a row of a table (rows, ..., n) for each entry of x.

    On NumPy, its temporaries stay small.
    """
    if type(x) is not np.ndarray or type(table) is not np.ndarray or not is_readable(x):
        return function(x)
    row_size = math.prod(table.shape[1:-1])
    if not x.ndim or x.size * row_size <= 2 * CHUNK:
        return function(x)
    rows = x.reshape(-1)
    first = function(rows[:1])
    results = np.empty((len(rows), *first.shape[1:]), first.dtype)

    def fill(chunk: slice) -> None:
        results[chunk] = function(rows[chunk])

    for_each_chunk(fill, len(rows), row_size, get_num_threads())
    return results.reshape((*x.shape, *first.shape[1:]))


def iterate(step: Callable[[Array], tuple[Array, Array]], state: Array, limit: int) -> Array:
    """Repeat a step of several kernels. One that fits in a formula can use `repetition.repeat`.

    The step returns the next state, and a number above zero for unsettled items. Only whether
    there is one leaves the device. The step runs `limit` times if that number is None, and under
    PyTorch's tracing or capture, where nothing can be seen to settle.
    """
    state, unsettled = step(state)
    is_concrete = is_readable(state)
    if not is_concrete and (loop := backend_of(state).traced_loop):
        return loop(step, state, unsettled, limit)
    for _ in range(1, limit):
        if is_concrete and unsettled is not None and not (unsettled > 0).any():
            break
        state, unsettled = step(state)
    return state
