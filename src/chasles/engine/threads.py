"""Splitting a large batch over threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from numbers import Integral
from queue import SimpleQueue
from typing import Any

# Few enough items for their intermediate results to stay in the processor's cache.
CHUNK = 8192

_chosen: int | None = None


def set_num_threads(count: int | None) -> None:
    """Set how many threads a large batch may use. `None` restores the default.

    The default is the number of processors that this process may run on, or `OMP_NUM_THREADS`
    if that is smaller. Results do not depend on the number of threads.

    >>> ch.set_num_threads(1)
    >>> ch.get_num_threads()
    1
    >>> ch.set_num_threads(None)
    """
    global _chosen
    if count is not None and not (isinstance(count, Integral) and count >= 1):
        raise ValueError(f"the number of threads must be a positive integer, not {count!r}")
    _chosen = count and int(count)


def get_num_threads() -> int:
    """Return how many threads a large batch may use.

    >>> ch.get_num_threads() >= 1
    True
    """
    if _chosen:
        return _chosen
    has_affinity = hasattr(os, "sched_getaffinity")
    processors = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(processors, int(outermost) or processors) if outermost.isdecimal() else processors


class _Pool:
    """Daemon threads, started on demand. Unlike an executor's, they still work during exit."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0

    def run_on_each(self, job: Callable[[], None], threads: int) -> None:
        while self._size < threads:
            threading.Thread(target=self._serve, name="chasles", daemon=True).start()
            self._size += 1
        for _ in range(threads):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def for_each_chunk(work: Callable[[slice], None], count: int, row_size: int, threads: int) -> None:
    rows = max(1, CHUNK // max(1, row_size))
    run_in_pieces(lambda start, stop: work(slice(start, stop)), count, rows, threads)


def run_in_pieces(work: Callable[[int, int], Any], count: int, piece: int, threads: int) -> bool:
    """Call `work(start, stop)` over range(count), and return whether any call returned true.

    The caller works too and waits only for pieces that were begun, so a busy machine costs
    little. `work` must keep its buffers alive: after Ctrl-C, other threads finish their piece.
    """
    pieces = -(-count // piece)
    threads = min(threads, pieces)
    # Work stealing: each thread has a stretch of memory, then takes from the far end of others'.
    bounds = [pieces * i // threads for i in range(threads + 1)]
    stretches = [list(range(bounds[i], bounds[i + 1]))[::-1] for i in range(threads)]
    unclaimed = iter(range(threads))
    results: SimpleQueue[Any] = SimpleQueue()

    def take_pieces() -> None:
        own = next(unclaimed)
        for i in range(threads):
            while True:
                try:
                    number = stretches[(own + i) % threads].pop(0 if i else -1)
                except IndexError:
                    break
                try:
                    results.put(work(number * piece, min((number + 1) * piece, count)))
                except Exception as error:
                    results.put(error)

    try:
        _pool.run_on_each(take_pieces, threads - 1)
        take_pieces()
        outcomes = [results.get() for _ in range(pieces)]
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return any(outcomes)
    finally:
        for stretch in stretches:
            stretch.clear()
        # A thread that wakes late must not keep the buffers alive.
        work = min
