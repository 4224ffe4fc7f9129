"""Working on a file's blocks in threads, which end with the work so that a fork is safe."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from ..engine.arrays import Array
from ..engine.threads import get_num_threads

_T = TypeVar("_T")
_MOST_THREADS, _PARTS_AT_ONCE = 8, 16


def in_threads(work: Callable[[Any], _T], items: Iterable[Any]) -> Iterator[_T]:
    """Like `map`. It takes only a few items ahead, which an executor's `map` does not."""
    items, threads = iter(items), min(get_num_threads(), _MOST_THREADS)
    first = list(islice(items, 2))
    if len(first) < 2 or threads == 1:
        yield from map(work, chain(first, items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        begun: deque[Future[_T]] = deque()
        for item in chain(first, items):
            begun.append(pool.submit(work, item))
            if len(begun) > 2 * threads:
                yield begun.popleft().result()
        yield from (each.result() for each in begun)


def joined(parts: list[Array]) -> Array:
    """Like `np.concatenate`. Touching fresh memory is slow enough to be worth sharing out."""
    if len(parts) < _PARTS_AT_ONCE:
        return np.concatenate(parts)
    starts = np.cumsum([0, *map(len, parts)])
    result = np.empty((starts[-1], *parts[0].shape[1:]), parts[0].dtype)

    def copy(first: int) -> None:
        some = parts[first : first + _PARTS_AT_ONCE]
        np.concatenate(some, out=result[starts[first] : starts[first + len(some)]])

    list(in_threads(copy, range(0, len(parts), _PARTS_AT_ONCE)))
    return result
