"""What a calibration solves for, and what it needs of any kind of reference."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..engine.arrays import Array
from ..engine.sorting import sorted_union
from ..formulas.operands import element, vector
from ..formulas.so3 import Rotation3
from ..groups.so3 import SO3
from ..trajectories import clock
from . import clocks
from .least_squares import Residual

FEWEST_SAMPLES = 8
# Errors below this, in radians or as a share of the motion's size, are rounding.
ROUNDING = 1e-6
# Two motions have nothing in common if the errors are this share of the motion itself.
UNRELATED = 0.5
# A body rests while it moves at less than this share of its top speed.
_REST = 0.05
_MOST_CANDIDATES = 50_000

# The estimate's poses at some of its rows.
PosesAt: TypeAlias = Callable[[Array], Any]

# The places of the unknowns in a step.
WORLD, BODY, SHIFT, LEVER, LAG, SCALE = np.split(np.arange(14), [3, 6, 9, 12, 13])
UNKNOWNS = [
    *(element(name, Rotation3) for name in ("the world", "the body")),
    *(vector(name, 3) for name in ("the shift", "the lever")),
    *(vector(name, 1) for name in ("the lag", "the scale")),
]


class Frames(NamedTuple):
    """The unknowns. `shift` is where the estimate's `centre` lies in the reference's world.

    For a gyro, `shift` is the bias. The `lag` is in seconds, on top of the offset of the pairs.
    """

    world: SO3
    body: SO3
    shift: Array
    lever: Array
    lag: Array
    log_scale: Array
    centre: Array

    @property
    def scale(self) -> float:
        return float(np.exp(self.log_scale[0]))

    def operands(self) -> tuple[Array, ...]:
        return self.world._data, self.body._data, self.shift, self.lever, self.lag, self.log_scale

    def moved(self, step: Array) -> Frames:
        return Frames(
            self.world @ SO3.exp(step[WORLD]),
            self.body @ SO3.exp(step[BODY]),
            self.shift + step[SHIFT],
            self.lever + step[LEVER],
            self.lag + step[LAG],
            self.log_scale + step[SCALE],
            self.centre,
        )

    def at(self, index: Any) -> Frames:
        return Frames(*(each[index] for each in self))


class Start(NamedTuple):
    """Frames in closed form for several estimates, and their errors (estimates, channels).

    The errors and the `spread` (channels,) of the reference's motion are in the reference's units.
    """

    frames: Frames
    errors: Array
    spread: Array

    def shares(self) -> Array:
        """Return the errors as shares of the motion, or `UNRELATED` where they are no less."""
        return self.errors / np.maximum(self.spread, self.errors / UNRELATED)


class Pairs(ABC):
    """An estimate's times, and a reference that can be read at any time that it covers.

    The residual takes the unknowns, then what is `observed`, and the reference's value and slope.
    """

    residual: Residual
    channels: int
    has_times: bool
    unknowns: Array
    # Whether the errors can be a random walk.
    drifts = True
    # Whether the reference shows how the body turns.
    has_turns = True
    # How the reference moves, on steps of `step`: the turns, then any path.
    speeds: list[clocks.Speed]

    def __init__(self, times: Array, reference_times: Array) -> None:
        self.times, self.reference_times = times, reference_times
        self.estimate_step, self.reference_step = map(clock.usual_step, (times, reference_times))
        self.step = clocks.coarse_step(times, reference_times)
        self._is_used = np.ones(len(times), bool)

    def within(self, is_used: Array) -> Self:
        """Return pairs that pick only from these rows of the estimate."""
        part = copy.copy(self)
        part._is_used = is_used
        return part

    @abstractmethod
    def covers(self, rows: Array, offset: int) -> Array: ...

    @abstractmethod
    def observed(self, poses: Any, rows: Array) -> Array:
        """Return what the reference should predict of the poses at these rows."""

    @abstractmethod
    def reference_at(self, rows: Array, offset: int) -> tuple[Array, Array, Array]:
        """Return the reference's values, and two slopes in time whose noise is independent."""

    @abstractmethod
    def implied(self, frames: Frames, observed: Array) -> Array:
        """Return the values that the reference would have if the estimate had no error."""

    @abstractmethod
    def start(self, observed: Array, reference: Array) -> Start: ...

    def unobservable(self, frames: Frames, observed: Array) -> Array:
        """Return unit steps (14, k) that comparing the two records would wrongly take as known."""
        return np.zeros((14, 0))

    def centred(self, frames: Frames, observed: Array) -> Array:
        return observed

    def estimate_at(self, poses_at: PosesAt, rows: Array, frames: Frames) -> Array:
        return self.centred(frames, self.observed(poses_at(self.ends(rows)), rows))

    def by_channel(self, x: Array) -> Array:
        """Give errors, slopes or Jacobians the shape (samples, channels, 3, n)."""
        return x[:, : 3 * self.channels].reshape(len(x), self.channels, 3, -1)

    def error_units(self, frames: Frames) -> Array:
        """Return what takes each channel's error to the reference's unit."""
        return np.array([1, frames.scale])[: self.channels]

    def floors(self, observed: Array) -> Array:
        return np.array([ROUNDING])

    def rows(self, offset: int, most: int, with_rest: bool = False) -> Array:
        """Pick the estimate's rows to fit: mostly in motion, and near a sparser reference's."""
        ends = self.reference_times[[0, -1]] - offset
        if self.reference_step > 1.5 * self.estimate_step:
            wanted = spread_over(self.reference_times - offset, _MOST_CANDIDATES)
            rows = sorted_union(clock.nearest(self.times, wanted))
        else:
            rows = np.arange(*np.searchsorted(self.times, ends + np.array([0, 1])))
            rows = spread_over(rows, _MOST_CANDIDATES)
        rows = rows[self.covers(rows, offset) & self._is_used[rows]]
        return spread_over(rows if with_rest else self._mostly_moving(rows, offset), most)

    def _mostly_moving(self, rows: Array, offset: int) -> Array:
        """Thin out rest, where any frames fit, so that no median takes the motion for glitches."""
        if not (self.speeds and len(rows)):
            return rows
        places = (self.times[rows] + offset - self.speeds[0].start_ns + self.step // 2) // self.step
        speeds = np.stack([x.values.take(places, mode="clip") for x in self.speeds])
        moving = (speeds >= _REST * speeds.max(-1, keepdims=True).clip(ROUNDING)).any(0)
        resting = np.flatnonzero(~moving)
        stops = resting[np.unique(np.cumsum(moving)[resting], return_index=True)[1]]
        some = spread_over(resting, max(moving.sum() // 4, 2 * FEWEST_SAMPLES))
        moving[stops] = moving[some] = True
        return rows[moving]

    def likely_offsets(self, readings: Iterable[PosesAt]) -> list[int]:
        """Return zero, and the offsets at which the speeds of any of the readings match."""
        offsets = [0]
        for poses_at in readings:
            estimate = self._speeds_of(poses_at)
            for a, b in zip(estimate, self.speeds, strict=False):
                for offset in clocks.matching_offsets(a, b, self.step):
                    if all(abs(offset - other) > self.step for other in offsets):
                        offsets.append(offset)
        return offsets

    def _speeds_of(self, poses_at: PosesAt) -> list[clocks.Speed]:
        rows = np.flatnonzero(self._is_used)
        return clocks.speeds(self.times[rows], lambda some: poses_at(rows[some]), self.step)

    def ends(self, rows: Array) -> Array:
        """Return the rows whose poses `observed` needs."""
        return rows

    def duration(self, rows: Array) -> float:
        return clock.duration(self.times[rows[[0, -1]]])


def spread_over(rows: Array, most: int) -> Array:
    """Pick rows from end to end, unevenly so as not to beat with a periodic motion."""
    if len(rows) <= most:
        return rows
    jitter = np.random.default_rng(0).random(most)
    return rows[sorted_union(((np.arange(most) + jitter) * (len(rows) / most)).astype(int))]
