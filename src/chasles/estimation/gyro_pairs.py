"""An estimate's short turns beside a gyro: gyro = scale * body⁻¹ @ (the estimate's rate) + bias."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..engine.scalars import exp
from ..formulas.linear import Vec
from ..formulas.operands import vector
from ..formulas.so3 import Rotation3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import Trajectory, clock
from .clocks import Speed, seconds
from .closed_form import robust_weights
from .least_squares import Residual
from .noise import lengths, median, running_median, trimmed_rms
from .pairs import BODY, FEWEST_SAMPLES, LAG, ROUNDING, SCALE, SHIFT, UNKNOWNS, Frames, Pairs, Start

_WINDOW_NS = 10**8


def _rate_error(
    world: Rotation3,
    body: Rotation3,
    bias: Vec,
    lever: Vec,
    lag: Vec,
    log_scale: Vec,
    estimate: Vec,
    reference: Vec,
    slope: Vec,
) -> Vec:
    return estimate - body.apply(reference + slope * lag[0] - bias) * exp(-log_scale[0])


class GyroPairs(Pairs):
    """Each row opens a window of about 0.1 s, over which both mean rates are taken."""

    residual = Residual("calibrate", _rate_error, UNKNOWNS, [vector("the rates", 3)] * 3)
    channels, unknowns, has_times = 1, np.r_[BODY, SHIFT, LAG, SCALE], True
    # An orientation that drifts as a random walk has white errors of rate.
    drifts, handedness = False, 1

    def __init__(self, estimate: Trajectory, gyro: Any) -> None:
        times, rates = _samples(gyro)
        super().__init__(estimate.times_ns, times)
        self._window = max(_WINDOW_NS, self.estimate_step, self.reference_step)
        self._seconds = seconds(times - times[0])
        turns = (rates[1:] + rates[:-1]) / 2 * np.diff(self._seconds)[:, None]
        self._angles = np.cumsum(np.pad(turns, ((1, 0), (0, 0))), axis=0).T.copy()
        self._gaps = times[clock.find_gaps(times)[:, None] + [0, 1]].ravel()
        grid = np.arange(times[0], times[-1] + 1, self.step)
        coarse = self._mean_rates(grid - self.step // 2, grid + self.step // 2 + 1)
        # While the body mostly rests, the median is the bias.
        speed = min(lengths(coarse), lengths(coarse - median(coarse)), key=median)
        self.speeds = [Speed(int(times[0]), np.minimum(speed, running_median(speed, 1) * 3))]

    def mirrored(self) -> GyroPairs:
        """Return the pairs for a gyro whose axes are left-handed."""
        other = copy.copy(self)
        other.handedness = -1
        return other

    def ends(self, rows: Array) -> Array:
        later = np.searchsorted(self.times, self.times[rows] + self._window * 9 // 10)
        later = later.clip(max=len(self.times) - 1)
        return np.stack([rows, (rows + later) // 2, later], -1)

    def covers(self, rows: Array, offset: int) -> Array:
        start, _, end = self.times[self.ends(rows)].T + offset
        before, after = np.searchsorted(self._gaps, [start, end])
        inside = (start >= self.reference_times[0]) & (end <= self.reference_times[-1])
        is_whole = (2 * (end - start) > self._window) & (end - start < 3 * self._window)
        return inside & is_whole & (before == after) & (before % 2 == 0)

    def observed(self, poses: Any, rows: Array) -> Array:
        r = poses.rotation if isinstance(poses, SE3) else poses
        halves = r[..., 1:].minus(r[..., :-1], frame="body")
        first, second = halves[..., 0, :], halves[..., 1, :]
        a, b = seconds(np.diff(self.times[self.ends(rows)])).T[..., None]
        # Turns do not commute. This coning term is exact for a rate that changes evenly.
        coning = np.cross(first, second) * ((a * a - a * b + b * b) / np.maximum(6 * a * b, 1e-18))
        return self.handedness * (first + second - coning * (a * b > 0)) / (a + b)

    def reference_at(self, rows: Array, offset: int) -> tuple[Array, Array, Array]:
        span = max(self._window // 4, self.reference_step)
        shifts = offset + span * np.array([[0], [-1], [1], [-2], [2]])
        start, _, end = self.times[self.ends(rows)].T
        rates, back, on, far_back, far_on = self._mean_rates(start + shifts, end + shifts)
        return rates, (on - back) / seconds(2 * span), (far_on - far_back) / seconds(4 * span)

    def _mean_rates(self, start_ns: Array, end_ns: Array) -> Array:
        ends = seconds(np.stack([start_ns, end_ns]) - self.reference_times[0])
        ends = ends.clip(0, self._seconds[-1])
        turns = np.stack([np.interp(ends, self._seconds, x) for x in self._angles], -1)
        return (turns[1] - turns[0]) / np.maximum(ends[1] - ends[0], 1e-9)[..., None]

    def error_units(self, frames: Frames) -> Array:
        return np.array([frames.scale])

    def implied(self, frames: Frames, observed: Array) -> Array:
        return frames.body.inv().apply(observed) * frames.scale + frames.shift

    def start(self, observed: Array, reference: Array) -> Start:
        far = [lengths(x - median(x, -2)[..., None, :]) for x in (observed, reference)]
        errors = sum(x / (trimmed_rms(x)[..., None] + 1e-300) for x in far)
        for _ in range(3):
            w = robust_weights(errors)[:, None]
            x, y = observed - w @ observed, reference - w @ reference
            correlation = (y.mT * w) @ x
            size, reference_size = ((w @ (v * v)).sum((1, 2)) + ROUNDING**2 for v in (x, y))
            # Of the turns that suit a single axis, take the least.
            nudge = 1e-3 * np.sqrt(size * reference_size)[:, None, None] * np.eye(3)
            axes = SO3.nearest(correlation + nudge)
            overlap = (axes.as_matrix() * correlation).sum((1, 2))
            scale = np.maximum(overlap / size, np.sqrt(reference_size / size) / 10)[:, None]
            errors = lengths(y - scale[..., None] * axes[:, None].apply(x))
        bias = (w @ reference)[:, 0] - scale * axes.apply((w @ observed)[:, 0])
        none, world = np.zeros_like(bias), SO3.identity(len(bias))
        frames = Frames(world, axes.inv(), bias, none, none[:, :1], np.log(scale), none)
        return Start(
            frames, np.maximum(trimmed_rms(errors), ROUNDING)[:, None], trimmed_rms(far[1])[None]
        )


def _samples(gyro: Any) -> tuple[Array, Array]:
    rates = getattr(gyro, "rates", getattr(gyro, "gyro", None))
    if rates is None:
        raise TypeError(f"expected a gyro as from ch.read_gyro, not {type(gyro).__name__}")
    times, rates = clock.as_nanoseconds(gyro.times_ns), np.asarray(to_numpy(rates), float)
    if times.ndim != 1 or rates.shape != (len(times), 3):
        raise ValueError(f"the gyro has times of shape {times.shape} but rates of {rates.shape}")
    valid = np.isfinite(rates).all(-1)
    times, first = np.unique(times[valid], return_index=True)
    if len(times) < FEWEST_SAMPLES:
        raise ValueError(f"the gyro has {len(times)} samples, and {FEWEST_SAMPLES} are needed")
    return times, rates[valid][first]
