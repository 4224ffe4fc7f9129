"""Scans, sums and iterations, made of batched kernel calls so that they run on every back end."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from . import arrays
from .arrays import Array, backend_of, is_readable, move_axis
from .errors import batch_shape
from .kernel import Kernel
from .libraries import on_numpy
from .program import Operand, several
from .threads import get_num_threads, run_in_pieces

_RADIX = 4
# Few enough items for their intermediate results to stay in the processor's cache.
_CHUNK = 8192


class Scan:
    """The running results of an associative formula along the first axis.

    Blocks of items are combined, the blocks' totals are scanned, and each block is then finished
    from the total before it. The work is linear and the depth logarithmic, which keeps rounding
    errors small. Up to `in_turn` items are simply taken one by one, where their memory can be read.
    """

    def __init__(
        self, name: str, combine: Callable[[Any, Any], Any], item: Operand, in_turn: int = 512
    ) -> None:
        self._in_turn, self._pair = in_turn, Kernel(name, combine, item, item)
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
        xp, shape = backend_of(start).xp, tuple(start.shape[1:])
        if count * math.prod(shape[:-1]) <= self._in_turn and (shared := _views([start, *parts])):
            items = np.empty((count, *shape), shared[0].dtype)
            np.concatenate(shared, out=items)
            on_numpy.overwrite_last(self._pair, [items[:-1], items[1:]], "in turn")
            return backend_of(start).from_numpy(items)
        # torch.compile simplifies the shorter -(-count // _RADIX) wrongly.
        block_count = (count + _RADIX - 1) // _RADIX
        padding = [start] * (1 + block_count * _RADIX - count)
        blocks = xp.concatenate([*parts, *padding]).reshape((block_count, _RADIX, *shape))
        blocks = move_axis(blocks, 1, -2)
        before = self(start, [self._totals(blocks[:-1])])
        if (shared := _views([before, blocks])) and shared[1].flags.c_contiguous:
            on_numpy.overwrite_last(self._finish, shared, "map", backend_of(start).most_threads)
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


def _for_each_chunk(work: Callable[[slice], None], count: int, row_size: int, threads: int) -> None:
    rows = max(1, _CHUNK // max(1, row_size))
    run_in_pieces(lambda start, stop: work(slice(start, stop)), count, rows, threads)


def in_chunks(function: Callable[[Array], Array], x: Array, row_size: int = 1) -> Array:
    """Apply a function that treats rows alike. On NumPy, its temporaries stay small."""
    if (
        type(x) is not np.ndarray
        or not is_readable(x)
        or not x.ndim
        or x.size * row_size <= 2 * _CHUNK
    ):
        return function(x)
    rows = x.reshape(-1)
    first = function(rows[:1])
    results = np.empty((len(rows), *first.shape[1:]), first.dtype)

    def fill(chunk: slice) -> None:
        results[chunk] = function(rows[chunk])

    _for_each_chunk(fill, len(rows), row_size, get_num_threads())
    return results.reshape((*x.shape, *first.shape[1:]))


def total(kernel: Kernel, samples: Sequence[Array], *shared: Array) -> Array:
    """Sum a kernel over the first axis of `samples`. The `shared` operands lack that axis.

    An invalid item makes its sum NaN.
    """
    operands = _views([*samples, *shared])
    if operands is None:
        terms = kernel(*samples, *shared, invalid="nan")
        return backend_of(terms).sum_rows(terms)
    backend, operands = backend_of(samples[0]), [np.asarray(x) for x in operands]
    if operands[0].ndim == len(kernel.operands[0].shape) + 1:
        return backend.from_numpy(on_numpy.add_up(kernel, operands, backend.most_threads))
    return backend.from_numpy(_totals_by_chunk(kernel, operands, backend.most_threads))


def _totals_by_chunk(
    kernel: Kernel, operands: Sequence[Array], threads: Callable[[], int]
) -> Array:
    """Sum many sets, a few sets and samples at a time."""
    program = kernel.program((), operands[0].itemsize)
    batch = batch_shape(program, [x.shape for x in operands])
    if math.prod(batch) <= _CHUNK:
        return on_numpy.sum_rows(on_numpy.run(kernel, (), "nan", *operands, threads=threads))
    whole = [
        np.broadcast_to(x, batch + o.shape) for x, o in zip(operands, kernel.operands, strict=True)
    ]
    sums = np.zeros(batch[1:] + program.outputs[0].shape)

    def add_up(sets: slice) -> None:
        rows = max(1, _CHUNK // ((sets.stop - sets.start) * math.prod(batch[2:])))
        for first in range(0, batch[0], rows):
            chunk = [x[first : first + rows, sets] for x in whole]
            terms = on_numpy.run(kernel, (), "nan", *chunk, threads=threads)
            sums[sets] += terms.sum(0, np.float64)

    _for_each_chunk(add_up, batch[1], batch[0] * math.prod(batch[2:]), threads())
    return sums.astype(operands[0].dtype, copy=False)


def iterate(step: Callable[[Array], tuple[Array, Array]], state: Array, limit: int) -> Array:
    """Repeat a step, which returns the next state and a number above zero for unsettled items.

    Under PyTorch's tracing nothing can be seen to settle, so the step runs `limit` times.
    """
    state, unsettled = step(state)
    if not is_readable(state) and (loop := backend_of(state).traced_loop):
        return loop(step, state, unsettled, limit)
    for _ in range(1, limit):
        if is_readable(state) and not (unsettled > 0).any():
            break
        state, unsettled = step(state)
    return state
