"""Cutting an IMU's samples into short blocks of time, which are integrated side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..formulas import strapdown
from ..formulas.operands import element, scalar, vector
from ..formulas.records import flat, record
from ..formulas.so3 import Rotation3
from ..trajectories.clock import NS_PER_SECOND

BLOCK_NS = 200_000_000
# After a longer step, the gyro says nothing of the turn.
LONGEST_STEP_NS = 500_000_000
# The first sample, and the first after such a step, stand for this many seconds.
_INSTANT = 1e-9
# So many samples are integrated at a time, to stay in the cache.
_CHUNK = 4096


class Carried(NamedTuple):
    value: Array


ROTATION, GYRO_ERRORS = element("the rotation", Rotation3), vector("the gyro's errors", 12)
BLOCK, _SAMPLE = record("the block", strapdown.Block()), record("the sample", strapdown.Sample())
_EMPTY = Carried(np.array([*flat(strapdown.Block())]))
_sample = Kernel(
    "orientation",
    lambda *x: flat(strapdown.sample(*x)),
    scalar("the step"),
    *(vector(name, 3) for name in ("gyro", "accel", "mag")),
    scalar("the last step"),
    vector("the last gyro", 3),
)
_integrate = Recurrence(
    "orientation",
    lambda last, new: [flat(strapdown.extended(last.value, new))],
    Carried(BLOCK),
    _SAMPLE,
)
_replay, _replay_pulled = (
    Recurrence(
        "orientation",
        lambda last, *x: [strapdown.replayed(last.value, *x)],
        Carried(ROTATION),
        _SAMPLE,
        GYRO_ERRORS,
        *pull,
    )
    for pull in ([], [vector("the pull", 3)])
)


class Readings(NamedTuple):
    """Times (N,) from the first sample's, and float64 readings (N, sensors, 3)."""

    times_ns: Array
    gyro: Array
    accel: Array
    mag: Array  # NaN where there is none

    def rows(self, index: slice | Array) -> Readings:
        return Readings(*(x[index] for x in self))


class Blocks:
    """The readings in blocks. The first `known` only tell what came before."""

    def __init__(self, readings: Readings, known: int = 0) -> None:
        times, gyro, accel, mag = readings
        steps_ns = np.diff(times, prepend=times[0] - 2 * LONGEST_STEP_NS)
        is_cut = steps_ns > LONGEST_STEP_NS
        steps = np.where(is_cut, _INSTANT, steps_ns / NS_PER_SECOND)[:, None]
        usual = np.where(is_cut[:, None], np.inf, steps)
        before = [np.concatenate([x[:1], x[:-1]]) for x in (usual, gyro)]
        self._samples = _sample(steps, gyro, accel, mag, *before)[known:]
        self.readings = readings.rows(slice(known, None))
        numbers = self.readings.times_ns // BLOCK_NS
        self.firsts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        self.counts = np.diff(self.firsts, append=len(numbers))
        self.is_cut = is_cut[known:][self.firsts]

    def _chunks(self) -> Iterator[tuple[slice, Array, Array]]:
        """Yield some blocks, their samples (steps, blocks, sensors, n), and which are real."""
        size = max(4, _CHUNK // (self._samples.shape[1] * int(self.counts.max())))
        for first in range(0, len(self.firsts), size):
            chunk = slice(first, first + size)
            steps = np.arange(self.counts[chunk].max())[:, None]
            is_real = steps < self.counts[chunk]
            samples = self._samples.take(self.firsts[chunk] + steps, axis=0, mode="clip")
            samples[~is_real] = 0
            yield chunk, samples, is_real

    def integrals(self) -> Array:
        """Return a `strapdown.Block` (blocks, sensors, n) for each."""
        return np.concatenate(
            [_integrate(_EMPTY, x).value[-1].copy() for _, x, _ in self._chunks()]
        )

    def replay(self, openings: Array, gyro_errors: Array, *pulls: Array) -> Array:
        """Return quaternions (N, sensors, 4), by integrating again from each block's opening."""
        results = np.empty((*self._samples.shape[:2], 4))
        for chunk, samples, is_real in self._chunks():
            given = (np.ascontiguousarray(x[None, chunk]) for x in (gyro_errors, *pulls))
            turned = (_replay_pulled if pulls else _replay)(
                Carried(openings[chunk]), samples, *given
            ).value
            blocks, steps = np.nonzero(is_real.T)
            rows = steps * is_real.shape[1] + blocks
            out = results[self.firsts[chunk.start] :][: len(rows)]
            turned.reshape(-1, *turned.shape[2:]).take(rows, axis=0, out=out, mode="clip")
        return results

    def for_each_sample(self, values: Array) -> Array:
        return np.repeat(values, self.counts, axis=0)

    def doubts(self) -> Array:
        """Return `strapdown.doubt` (N, sensors), summed from the start of each sample's block."""
        each = _doubt(self._samples)
        sums = np.cumsum(each, axis=0)
        return np.maximum(sums - self.for_each_sample((sums - each)[self.firsts]), each)


_doubt = Kernel("orientation", strapdown.doubt, _SAMPLE)
