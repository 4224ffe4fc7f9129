"""Checks against a gyro, whose rates are regressed on the trajectory's short turns.

The model is: gyro = scale * axes @ (body rate at the shifted time) + bias.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array, to_numpy
from ...groups.so3 import SO3
from ...io.options import option
from ...trajectories import clock
from ..report import Finding, Severity
from . import timing
from .faults import Explanation, Fault, codes_of, turning_explanations, undone
from .track import Track, seconds, spread_over, typical
from .verdict import FEWEST_SAMPLES, Verdict, clear_margin, decide

_WINDOW_NS = 10**8
_MOST_WINDOWS = 600
_UNITS = {
    math.degrees(1): ("in degrees per second, but read as radians", option("angle_unit", "deg")),
    math.radians(1): ("in radians per second, but read as degrees", option("angle_unit", "rad")),
    1e3: ("in milliradians per second", "gyro.rates / 1000"),
    math.degrees(1e3): ("in millidegrees per second", "np.radians(gyro.rates / 1000)"),
}


class Regression(NamedTuple):
    """One entry for each explanation. `residual` is a share of the variation of the rates."""

    axes: Array
    scale: Array
    bias: Array
    residual: Array

    def at(self, index: Any) -> Regression:
        return Regression(*(each[index] for each in self))


class Windows:
    """Short intervals between the trajectory's samples, and the gyro's mean rate over each."""

    def __init__(self, track: Track, times_ns: Array, rates: Array) -> None:
        self.track, self.times, self._gyro_times = track, track.trajectory.times_ns, times_ns
        self.step = timing.coarse_step(self.times, times_ns)
        self.length = max(_WINDOW_NS, *map(clock.usual_step, (self.times, times_ns)))
        self._clock = seconds(times_ns - times_ns[0])
        turns = (rates[1:] + rates[:-1]) / 2 * np.diff(self._clock)[:, None]
        self._angles = np.cumsum(np.pad(turns, ((1, 0), (0, 0))), axis=0).T.copy()
        self._gaps = times_ns[clock.find_gaps(times_ns)[:, None] + [0, 1]].ravel()

    def likely_offsets(self) -> list[int]:
        grid = np.arange(self._gyro_times[0], self._gyro_times[-1] + 1, self.step)
        speeds = np.linalg.norm(
            self.measured(grid + self.step * np.array([[-1], [1]]) // 2), axis=-1
        )
        ours = timing.speeds(self.times, self.track.trajectory.rotations.__getitem__, self.step)
        theirs = timing.Signal(int(grid[0]), speeds)
        offset = timing.matching_offset(ours[0], theirs, self.step) if ours else None
        return [0] if offset is None or abs(offset) <= self.step else [0, offset]

    def within(self, *offsets: int) -> Array:
        """Return the rows (2, N) at the ends of windows that the gyro covers at these offsets."""
        first, last = self._gyro_times[0] - min(offsets), self._gyro_times[-1] - max(offsets)
        starts = spread_over(np.arange(*np.searchsorted(self.times, [first, last])), _MOST_WINDOWS)
        ends = np.searchsorted(self.times, self.times[starts] + self.length * 9 // 10)
        rows = np.stack([starts, ends])[:, ends < len(self.times)]
        start, end = self.times[rows]
        before = np.searchsorted(self._gaps, start + min(offsets))
        after = np.searchsorted(self._gaps, end + max(offsets))
        unbroken = (before == after) & (before % 2 == 0)
        return rows[:, unbroken & (end <= last) & (end - start < 3 * self.length)]

    def measured(self, ends_ns: Array) -> Array:
        start, end = seconds(ends_ns - self._gyro_times[0])
        turns = [
            np.interp(end, self._clock, x) - np.interp(start, self._clock, x) for x in self._angles
        ]
        return np.stack(turns, -1) / (end - start)[..., None]

    def body_rates(self, explanations: list[Explanation], rows: Array) -> Array:
        poses = undone(explanations, self.track.trajectory.rotations[rows], self.track.stored(rows))
        durations = seconds(self.times[rows[1]] - self.times[rows[0]])
        return poses[:, 1].minus(poses[:, 0], frame="body") / durations[:, None]


def regress(body: Array, measured: Array, axes: Array = None, handedness: int = 1) -> Regression:
    """Fit rates (H, N, 3). Without `axes`, fit those too, as a rotation or a reflection."""
    body, measured = np.broadcast_arrays(body, measured)
    weights = np.ones(body.shape[:2])
    # The second pass leaves out the worst tenth, since one jump can outweigh all the motion.
    for _ in range(2):
        shares = (weights / weights.sum(-1, keepdims=True))[:, None]
        centres = [shares @ each for each in (body, measured)]
        x, y = body - centres[0], measured - centres[1]
        correlation = (y.mT * shares) @ x
        best = (
            handedness * SO3.nearest(handedness * correlation).as_matrix() if axes is None else axes
        )
        size = (shares @ (x * x)).sum((1, 2))
        scale = np.maximum((best * correlation).sum((1, 2)), 0) / np.maximum(size, 1e-300)
        errors = np.linalg.norm(y - scale[:, None, None] * x @ best.mT, axis=-1)
        weights = errors <= np.percentile(errors, 90, axis=-1, keepdims=True)
    bias = (centres[1] - scale[:, None, None] * centres[0] @ best.mT)[:, 0]
    # About the plain mean, a brief turn amid rest would leave much for the bias alone to explain.
    variation = np.linalg.norm(y, axis=-1)
    residual = np.maximum(typical(errors) / np.maximum(typical(variation), 1e-300), 1e-4)
    residual = np.where(scale > 0, residual, 1.0)
    return Regression(np.broadcast_to(best, correlation.shape), scale, bias, residual)


class Trial(NamedTuple):
    offset: int
    windows: int
    fits: Regression
    verdict: Verdict

    @property
    def fit(self) -> Regression:
        return self.fits.at(self.verdict.best)


def check_against_gyro(track: Track, gyro: Any, may_repair: bool) -> Iterator[Finding]:
    """`may_repair` is false when a reference has had the say on the trajectory already."""
    windows = Windows(track, *_samples(gyro))
    explanations = turning_explanations(track, with_positions=False)[: None if may_repair else 1]
    trial = _best_trial(windows, explanations)
    verdict, fit = trial.verdict, trial.fit
    evidence = {"residual_before": trial.fits.residual[0], "residual_after": fit.residual}
    if fit.residual > 0.5:
        message = "The gyro does not follow the trajectory: too little turning, or another motion."
        fix = "audit a stretch with brisk turns about all axes"
        yield Finding("ambiguous", "warning", "gyro", message, evidence, fix)
        return

    repairs = tuple(fault for fault in verdict.faults if fault.undo is not _unchanged)
    sure = verdict.is_decided and len(verdict.tied) == 1 and bool(repairs)
    if sure and track.trajectory.has_positions and "rotation-inverted" in codes_of(repairs):
        sure, message = False, "A gyro cannot tell whether the positions are inverted too."
        facts = {"candidates": ["rotation-inverted: r.inv()", "pose-inverted: tr.inv()"]}
        yield Finding("ambiguous", "warning", "positions", message, facts, "add a reference")
    for finding in verdict.findings(sure, **evidence, windows=trial.windows):
        is_of_gyro = finding.code in ("frame-change", "mirrored")
        yield replace(finding, where="gyro", sure=False) if is_of_gyro else finding
    offset = _offset_finding(windows, trial, may_repair)
    yield from _check_scale_and_bias(windows, trial)
    if offset:
        yield offset
        if offset.sure:
            track.trajectory = track.trajectory.shifted(ns=trial.offset)
    if sure:
        track.set_poses(undone([repairs], track.trajectory.poses, track.stored())[0])


def _samples(gyro: Any) -> tuple[Array, Array]:
    if not hasattr(gyro, "rates"):
        raise TypeError(f"expected a gyro as from ch.read_gyro, not {type(gyro).__name__}")
    times, rates = clock.as_nanoseconds(gyro.times_ns), np.asarray(to_numpy(gyro.rates), float)
    if times.ndim != 1 or rates.shape != (len(times), 3):
        raise ValueError(f"the gyro has times of shape {times.shape} but rates of {rates.shape}")
    valid = np.isfinite(rates).all(-1)
    times, first = np.unique(times[valid], return_index=True)
    if len(times) < FEWEST_SAMPLES:
        raise ValueError(f"the gyro has {len(times)} samples, and an audit needs {FEWEST_SAMPLES}")
    return times, rates[valid][first]


def _best_trial(windows: Windows, explanations: list[Explanation]) -> Trial:
    trials = [_try(windows, explanations, offset) for offset in windows.likely_offsets()]
    for trial in sorted(
        filter(None, trials), key=lambda x: x.fit.residual * (1.5 if x.offset else 1)
    ):
        settled = _try(windows, explanations, _refined(windows, trial)) or trial
        # Among all the shifts of a long recording, one roughly suits any short stretch.
        is_far = abs(trial.offset) > settled.windows * windows.length
        if not is_far or settled.fit.residual * clear_margin(settled.windows) < 0.75:
            return settled
    raise ValueError(
        "the trajectory and the gyro share too little time, and no shift makes them match clearly"
    )


def _try(windows: Windows, explanations: list[Explanation], offset: int) -> Trial | None:
    rows = windows.within(offset)
    if rows.shape[1] < FEWEST_SAMPLES:
        return None
    body, measured = (
        windows.body_rates(explanations, rows),
        windows.measured(windows.times[rows] + offset),
    )
    simple = [i for i, each in enumerate(explanations) if len(codes_of(each)) < 2]
    fits = [regress(body, measured, np.eye(3))]
    everything = list(explanations)
    for handedness in (1, -1):
        fits.append(regress(body[simple], measured, handedness=handedness))
        pairs = zip(simple, fits[-1].axes, strict=True)
        everything += [(*explanations[i], _other_axes(axes, handedness)) for i, axes in pairs]
    joined = Regression(*map(np.concatenate, zip(*fits, strict=True)))
    # The windows overlap when there are many to the second.
    count = min(rows.shape[1], max(1, int(np.ptp(windows.times[rows]) // windows.length)))
    verdict = decide(everything, joined.residual, clear_margin(count), joined.residual)
    return Trial(offset, count, joined, verdict)


def _unchanged(poses: Any, _: Array) -> Any:
    return poses


def _other_axes(axes: Array, handedness: int) -> Fault:
    matrix: Array = np.rint(axes).astype(int)
    codes = ["frame-change" if handedness > 0 else "mirrored"]
    if abs(axes - matrix).max() < 0.15:
        names = [("", "-")[x < 0] + "xyz"[abs(x) - 1] for x in (matrix @ [1, 2, 3]).tolist()]
        message = f"The gyro's x, y and z are the body's {', '.join(names)}."
    else:
        message, matrix = "The gyro is mounted at an angle to the body.", axes.round(5)
        codes += ["frame-change"] * (handedness < 0)
    if handedness < 0:
        message += " That is a mirror image: two axes are swapped, or signs are wrong."
    return Fault(tuple(codes), message, f"gyro.rates @ {matrix.tolist()}", _unchanged)


def _residuals(windows: Windows, trial: Trial, rows: Array, offsets: Array) -> Array:
    body = windows.body_rates([trial.verdict.faults], rows)
    measured = windows.measured(windows.times[rows][:, None] + offsets[:, None])
    return regress(body, measured, trial.fit.axes).residual


def _refined(windows: Windows, trial: Trial) -> int:
    reach = 2 * windows.step
    rows = windows.within(trial.offset - reach, trial.offset + reach)
    if rows.shape[1] < FEWEST_SAMPLES:
        return trial.offset
    return timing.least_cost(lambda x: _residuals(windows, trial, rows, x), trial.offset, reach)


def _offset_finding(windows: Windows, trial: Trial, may_repair: bool) -> Finding | None:
    rows, before, after = windows.within(0, trial.offset), math.inf, float(trial.fit.residual)
    if rows.shape[1] >= FEWEST_SAMPLES:
        before, after = _residuals(windows, trial, rows, np.array([0, trial.offset])).tolist()
    if before < clear_margin(trial.windows) * after:
        return None
    # An orientation filter, or the way that it integrates, lags by a sample or so.
    is_error = abs(trial.offset) > 1.5 * clock.usual_step(windows.times) + clock.NS_PER_SECOND / 100
    severity: Severity = "error" if is_error else "warning"
    facts = {"residual_before": before, "residual_after": after}
    return timing.offset_finding(trial.offset, severity, "gyro", is_error and may_repair, **facts)


def _check_scale_and_bias(windows: Windows, trial: Trial) -> Iterator[Finding]:
    fit, rows = trial.fit, windows.within(trial.offset)
    body = windows.body_rates([trial.verdict.faults], rows)[0] @ fit.axes.T
    measured = windows.measured(windows.times[rows] + trial.offset)

    def error(scale: float, bias: Any) -> float:
        return float(typical(np.linalg.norm((measured - bias) / scale - body, axis=-1)))

    # Noise in the trajectory lowers the fitted scale by the square of the residual.
    tolerance = 0.05 + 2 * fit.residual**2
    scale, noise = 1.0, error(fit.scale, fit.bias)
    if abs(math.log(fit.scale)) > tolerance:
        unit = min(_UNITS, key=lambda size: abs(math.log(fit.scale / size)))
        is_unit = abs(math.log(fit.scale / unit)) < 2 * tolerance
        scale = unit if is_unit else float(fit.scale)
        cause, fix = "by a wrong unit, gain or sample rate", f"gyro.rates / {scale:.5g}"
        if is_unit:
            cause, fix = _UNITS[unit]
        message = f"The gyro reads {fit.scale:.4g} times the trajectory's rates: {cause}."
        facts = {"scale": fit.scale, "error_before": error(1, fit.bias), "error_after": noise}
        yield Finding("gyro-unit", "error" if is_unit else "warning", "gyro", message, facts, fix)
    bias = fit.bias / scale
    # A scale that is a little off makes a steady turn look like a bias.
    chance = 5 * noise / math.sqrt(trial.windows) + fit.residual**2 * np.linalg.norm(body.mean(0))
    if np.linalg.norm(bias) > max(chance, 1e-4):
        drift = math.degrees(60 * np.linalg.norm(bias))
        message = f"The gyro has a constant bias, which integrates to {drift:.3g}° a minute."
        facts = {"bias_rad_s": bias, "error_before": error(fit.scale, 0), "error_after": noise}
        fix = f"gyro.rates - {bias.round(6).tolist()}" + ", once in rad/s" * (scale != 1)
        yield Finding("gyro-bias", "warning", "gyro", message, facts, fix)
