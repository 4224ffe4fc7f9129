"""Repeated movements, each stretched to 0-100% of its own duration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.arrays import Array, to_numpy
from . import clock
from .tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Cycles(Tabular):
    """Repeated movements, normalised in time to 0-100%.

    - `percent`: the places (points,) in a cycle, from 0 to 100.
    - `curves`: (cycles, points, channels), in the values' own unit. A curve is NaN where its
      samples are missing, and is left out of the mean and spread there.
    - `durations`: (cycles,) in seconds.
    - `names`: one for each channel.

    >>> t = np.arange(301) / 100
    >>> strides = ch.cycles(t, np.sin(t), events=[0, 1, 3])
    >>> strides.curves.shape, strides.durations
    ((2, 101, 1), array([1., 2.]))
    """

    percent: Array
    curves: Array
    durations: Array
    names: tuple[str, ...]

    @property
    def counts(self) -> Array:
        """How many cycles (points, channels) have a value."""
        return np.count_nonzero(~np.isnan(self.curves), axis=0)

    @property
    def mean(self) -> Array:
        """The mean curve (points, channels)."""
        return np.nansum(self.curves, axis=0) / np.where(self.counts, self.counts, np.nan)

    @property
    def std(self) -> Array:
        """The sample standard deviation (points, channels), which takes two cycles."""
        squares = np.nansum((self.curves - self.mean) ** 2, axis=0)
        return np.sqrt(squares / np.where(self.counts > 1, self.counts - 1, np.nan))

    def _columns(self) -> dict[str, Array]:
        columns = {"percent": self.percent}
        for name, mean, std in zip(self.names, self.mean.T, self.std.T, strict=True):
            columns |= {f"{name} mean": mean, f"{name} std": std}
        return columns

    def __repr__(self) -> str:
        return f"<{len(self.curves)} cycles of {', '.join(self.names)}>"


def cycles(
    seconds: Array,
    values: Array,
    events: Array,
    *,
    points: int = 101,
    names: Sequence[str] | None = None,
) -> Cycles:
    """Stretch values (N,) or (N, channels) to `points` places in each cycle, linearly.

    `events` are the seconds at which cycles start and end, such as heel strikes: increasing times
    (K,) for K - 1 cycles in a row, or pairs (K, 2). Gaps in the times give NaN.

    >>> t = np.arange(301) / 100
    >>> ch.cycles(t, t, [0, 1, 3], points=3).mean
    array([[0.5 ],
           [1.25],
           [2.  ]])
    """
    times, edges = clock.from_seconds(seconds), clock.from_seconds(events, "events")
    values = np.ma.filled(
        np.ma.asarray(values if hasattr(values, "mask") else to_numpy(values), float), np.nan
    )
    if times.ndim != 1 or len(times) < 2 or values.shape[:1] != times.shape or values.ndim > 2:
        raise ValueError(
            "two or more times (N,) need values (N,) or (N, channels), but the shapes are "
            f"{times.shape} and {values.shape}"
        )
    if (np.diff(times) <= 0).any():
        raise ValueError(f"the times stop increasing at index {np.argmax(np.diff(times) <= 0) + 1}")
    values = values.reshape(len(times), -1)
    names = channel_names(names, [f"channel {i + 1}" for i in range(values.shape[1])])
    if points < 2:
        raise ValueError(f"points must be at least 2, not {points}")
    starts, ends = _pairs(edges, times).T
    shares = np.linspace(0, 1, points)
    wanted = starts[:, None] + np.rint((ends - starts)[:, None] * shares).astype(np.int64)
    before = np.searchsorted(times[1:-1], wanted, side="right")
    share = ((wanted - times[before]) / (times[before + 1] - times[before]))[..., None]
    left, right = values[before], values[before + 1]
    between = np.where(np.isin(before, clock.find_gaps(times))[..., None], np.nan, right - left)
    curves = np.where(share == 0, left, np.where(share == 1, right, left + between * share))
    return Cycles(shares * 100, curves, (ends - starts) / clock.NS_PER_SECOND, names)


def channel_names(given: Sequence[str] | None, usual: list[str]) -> tuple[str, ...]:
    names = usual if given is None else [given] if isinstance(given, str) else [*map(str, given)]
    if not len({*names}) == len(names) == len(usual):
        raise ValueError(f"{len(usual)} channels need as many different names, not {names}")
    return tuple(names)


def _pairs(edges: Array, times: Array) -> Array:
    pairs = np.column_stack([edges[:-1], edges[1:]]) if edges.ndim == 1 else edges
    if pairs.shape[1:] != (2,) or not len(pairs) or (pairs[:, 1] <= pairs[:, 0]).any():
        raise ValueError("events must be two or more increasing times, or pairs of start and end")
    if pairs.min() < times[0] or pairs.max() > times[-1]:
        ends = map(clock.as_text, (pairs.min(), pairs.max(), times[0], times[-1]))
        raise ValueError("the events span {} to {} s, but the samples {} to {} s".format(*ends))
    return pairs
