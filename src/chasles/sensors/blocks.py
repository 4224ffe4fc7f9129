"""Cutting an IMU's samples into short blocks of time, which are integrated side by side."""

from __future__ import annotations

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
# Where a `strapdown.Sample` keeps it.
_FIELD = slice(7, 10)


class Carried(NamedTuple):
    value: Array


ROTATION, GYRO_ERRORS = element("the rotation", Rotation3), vector("the gyro's errors", 12)
BLOCK, _SAMPLE = record("the block", strapdown.Block()), record("the sample", strapdown.Sample())
_doubt = Kernel("orientation", strapdown.doubt, _SAMPLE)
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


class _Chunk(NamedTuple):
    blocks: slice
    samples: Array  # (steps, blocks, sensors, n), padded with zeros
    places: Array  # of the real samples among the first two axes, in order of time

    def in_order(self, values: Array, out: Array = None) -> Array:
        return values.reshape(-1, *values.shape[2:]).take(self.places, 0, out, "clip")


class Blocks:
    """The readings in blocks. The first `known` only tell what came before."""

    def __init__(self, readings: Readings, known: int = 0) -> None:
        self.readings = readings.rows(slice(known, None))
        numbers = self.readings.times_ns // BLOCK_NS
        self.firsts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        self.counts = np.diff(self.firsts, append=len(numbers))
        steps_ns = np.diff(readings.times_ns, prepend=readings.times_ns[0] - 2 * LONGEST_STEP_NS)
        self.is_cut = steps_ns[known + self.firsts] > LONGEST_STEP_NS
        size = 4 * max(1, _CHUNK // (4 * readings.gyro.shape[1] * int(self.counts.max())))
        self._chunks = [
            self._chunk(readings, steps_ns, known, slice(first, first + size))
            for first in range(0, len(self.firsts), size)
        ]

    def _chunk(self, readings: Readings, steps_ns: Array, known: int, blocks: slice) -> _Chunk:
        counts, start = self.counts[blocks], known + self.firsts[blocks.start]
        rows = slice(start, start + counts.sum())
        before = slice(start - 1, rows.stop - 1) if start else np.arange(-1, rows.stop - 1).clip(0)
        steps, last_steps = (
            np.where(steps_ns[x] > LONGEST_STEP_NS, cut, steps_ns[x] / NS_PER_SECOND)[:, None]
            for x, cut in [(rows, _INSTANT), (before, np.inf)]
        )
        samples = _sample(steps, *readings.rows(rows)[1:], last_steps, readings.gyro[before])
        offsets = np.arange(len(counts)) - (np.cumsum(counts) - counts) * len(counts)
        places = np.arange(len(samples)) * len(counts) + np.repeat(offsets, counts)
        sources = np.full(counts.max() * len(counts), -1)
        sources[places] = np.arange(len(samples))
        padded = samples.take(sources, 0, mode="clip")
        padded[np.flatnonzero(sources < 0)] = 0
        return _Chunk(blocks, padded.reshape(-1, len(counts), *samples.shape[1:]), places)

    def subtract_from_field(self, offsets: Array) -> None:
        """Take an offset (sensors, 3) off each of the magnetometer's readings."""
        for chunk in self._chunks:
            field = chunk.samples[..., _FIELD]
            field -= offsets * field.any(axis=-1, keepdims=True)

    def integrals(self) -> Array:
        """Return a `strapdown.Block` (blocks, sensors, n) for each."""
        return np.concatenate(
            [_integrate(_EMPTY, x.samples).value[-1].copy() for x in self._chunks]
        )

    def replay(self, openings: Array, gyro_errors: Array, *pulls: Array) -> Array:
        """Return quaternions (N, sensors, 4), by integrating again from each block's opening."""
        results = np.empty((*self.readings.gyro.shape[:2], 4))
        run = _replay_pulled if pulls else _replay
        for chunk in self._chunks:
            given = (np.ascontiguousarray(x[None, chunk.blocks]) for x in (gyro_errors, *pulls))
            turned = run(Carried(openings[chunk.blocks]), chunk.samples, *given).value
            chunk.in_order(turned, results[self.firsts[chunk.blocks.start] :][: len(chunk.places)])
        return results

    def for_each_sample(self, values: Array) -> Array:
        return np.repeat(values, self.counts, axis=0)

    def doubts(self) -> Array:
        """Return `strapdown.doubt` (N, sensors), summed from the start of each sample's block."""
        return np.concatenate([x.in_order(_doubt(x.samples).cumsum(0)) for x in self._chunks])
