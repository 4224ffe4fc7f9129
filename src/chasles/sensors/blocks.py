"""Cutting an IMU's samples into short blocks of time, which are integrated side by side."""

from __future__ import annotations

import math
from functools import reduce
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
LONGEST_STEP_NS = round(strapdown.LONGEST_STEP * NS_PER_SECOND)
# So many samples are integrated at a time, to stay in the cache.
_CHUNK = 8192
# A recurrence stores each state, which takes longer than to add a sample to it.
_AT_ONCE = 4
# Where a `strapdown.Sample` keeps it.
_FIELD = slice(7, 10)


class Carried(NamedTuple):
    value: Array


ROTATION, GYRO_ERRORS = element("the rotation", Rotation3), vector("the gyro's errors", 12)
BLOCK, _SAMPLE = record("the block", strapdown.Block()), record("the sample", strapdown.Sample())
_drift_variance = Kernel("orientation", strapdown.drift_variance, _SAMPLE)
_EMPTY = Carried(np.array([*flat(strapdown.Block())]))
_sample = Kernel(
    "orientation",
    lambda *x: flat(strapdown.sample(*x)),
    scalar("the step"),
    *(vector(name, 3) for name in ("gyro", "accel", "mag")),
    vector("the variances", 2),
    scalar("the last step"),
    vector("the last gyro", 3),
    vector("the last mag", 3),
)
_integrate = Recurrence(
    "orientation",
    lambda last, *new: [flat(reduce(strapdown.extended, new, last.value))],
    Carried(BLOCK),
    *[_SAMPLE] * _AT_ONCE,
)
_propagate, _propagate_corrected = (
    Recurrence(
        "orientation",
        lambda last, *x: [strapdown.propagated(last.value, *x)],
        Carried(ROTATION),
        _SAMPLE,
        GYRO_ERRORS,
        *correction,
    )
    for correction in ([], [vector("the correction", 3)])
)


class Readings(NamedTuple):
    """Times (N,) from the first sample's, and float64 readings (N, sensors, 3)."""

    times_ns: Array
    gyro: Array
    accel: Array
    mag: Array  # NaN where there is none
    clipping_variances: Array  # (N, sensors, 2), of the turn and of the change of velocity

    @staticmethod
    def of(
        times_ns: Array, gyro: Array, accel: Array, mag: Array, variances: Array = None
    ) -> Readings:
        """Bring readings (N, ..., 3) to one axis of sensors. `mag` may be None."""
        shape = (len(times_ns), gyro.size // max(1, 3 * len(times_ns)) or 1, 3)
        mag = np.full(shape, np.nan) if mag is None else mag
        variances = np.zeros((*shape[:2], 2)) if variances is None else variances
        return Readings(
            times_ns, gyro.reshape(shape), accel.reshape(shape), mag.reshape(shape), variances
        )

    @staticmethod
    def chained(parts: list[Readings]) -> Readings:
        return Readings(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, index: slice | Array) -> Readings:
        return Readings(*(x[index] for x in self))

    def are_complete(self) -> Array:
        """Tell (N,) which samples are not lost: NaN, or all zeros, which no real sensor reads."""
        return (np.abs(self.gyro) + np.abs(self.accel)).sum(axis=2).min(axis=1) > 0


def latest_readings(mag: Array) -> Array:
    """Fill the rows (N, sensors, 3) that have no reading with the latest that has one."""
    if np.abs(mag[..., 0]).min() > 0:
        return mag
    rows = np.arange(len(mag))[:, None] * (np.abs(mag) @ np.ones(3) > 0)
    return mag[np.maximum.accumulate(rows), np.arange(mag.shape[1])]


class _Chunk(NamedTuple):
    blocks: slice
    samples: Array  # (steps, blocks, sensors, n), padded with zeros
    places: Array  # of the real samples among the first two axes, in order of time

    def integrals(self) -> Array:
        series = (self.samples[i::_AT_ONCE] for i in range(_AT_ONCE))
        return _integrate(_EMPTY, *series).value[-1].copy()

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
        size = 8 * max(1, _CHUNK // (8 * readings.gyro.shape[1] * int(self.counts.max())))
        self._latest_mag = latest_readings(readings.mag)
        steps = steps_ns[:, None] / NS_PER_SECOND
        self._chunks, self._integrals = [], []
        for first in range(0, len(self.firsts), size):
            self._chunks.append(self._chunk(readings, steps, known, slice(first, first + size)))
            self._integrals.append(self._chunks[-1].integrals())

    def _chunk(self, readings: Readings, steps: Array, known: int, blocks: slice) -> _Chunk:
        counts, start = self.counts[blocks], known + self.firsts[blocks.start]
        rows = slice(start, start + counts.sum())
        last_steps, last_gyro, last_mag = (
            x[start - 1 : rows.stop - 1] if start else np.concatenate([x[:1], x[: rows.stop - 1]])
            for x in (steps, readings.gyro, self._latest_mag)
        )
        if not start:
            last_mag[0] = np.nan
        samples = _sample(steps[rows], *readings.rows(rows)[1:], last_steps, last_gyro, last_mag)
        firsts, fewest = np.cumsum(counts) - counts, counts.min()
        index = np.arange(math.ceil(counts.max() / _AT_ONCE) * _AT_ONCE)[:, None]
        padded = samples.take(firsts + index, 0, mode="clip")
        padded[fewest:][np.nonzero(index[fewest:] >= counts)] = 0
        places = np.repeat(np.arange(len(counts)) - firsts * len(counts), counts)
        places += np.arange(0, len(samples) * len(counts), len(counts))
        return _Chunk(blocks, padded, places)

    def subtract_from_field(self, offsets: Array) -> None:
        """Take an offset (blocks, sensors, 3) off the magnetometer's readings in each block."""
        for chunk in self._chunks:
            field = chunk.samples[..., _FIELD]
            field -= offsets[chunk.blocks] * field.any(axis=-1, keepdims=True)
        self._integrals = [chunk.integrals() for chunk in self._chunks]

    def integrals(self) -> Array:
        """Return a `strapdown.Block` (blocks, sensors, n) for each."""
        return np.concatenate(self._integrals)

    def propagate(self, openings: Array, gyro_errors: Array, *corrections: Array) -> Array:
        """Return quaternions (N, sensors, 4), by integrating again from each block's opening."""
        results = np.empty((*self.readings.gyro.shape[:2], 4))
        run = _propagate_corrected if corrections else _propagate
        for chunk in self._chunks:
            given = (
                np.ascontiguousarray(x[None, chunk.blocks]) for x in (gyro_errors, *corrections)
            )
            turned = run(Carried(openings[chunk.blocks]), chunk.samples, *given).value
            chunk.in_order(turned, results[self.firsts[chunk.blocks.start] :][: len(chunk.places)])
        return results

    def for_each_sample(self, values: Array) -> Array:
        return np.repeat(values, self.counts, axis=0)

    def drift_variances(self) -> Array:
        """Return `strapdown.drift_variance` (N, sensors), summed from the start of each block."""
        return np.concatenate(
            [x.in_order(_drift_variance(x.samples).cumsum(0)) for x in self._chunks]
        )
