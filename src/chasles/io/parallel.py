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
_MOST_THREADS = 8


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


def joined(parts: Iterator[dict[str, Array]]) -> dict[str, Array]:
    """Concatenate each key's arrays as they come, so that they are not all held twice."""
    wholes = next(parts)
    counts = {key: len(array) for key, array in wholes.items()}
    for part in parts:
        for key, array in part.items():
            start, end = counts[key], counts[key] + len(array)
            if end > len(wholes[key]):
                # Memory costs nothing until it is touched, so the steps can be long.
                larger = np.empty((6 * end, *array.shape[1:]), array.dtype)
                larger[:start] = wholes[key][:start]
                wholes[key] = larger
            if len(array):
                wholes[key][start:end], counts[key] = array, end
    for key, count in counts.items():
        if count < len(wholes[key]):
            wholes[key].resize((count, *wholes[key].shape[1:]), refcheck=False)
    return wholes
