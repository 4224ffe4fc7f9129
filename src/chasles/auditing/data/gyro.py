"""Checks against a gyro, whose own faults are named but cannot be repaired in the trajectory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...estimation.gyro_pairs import GyroPairs
from ...estimation.pairs import BODY, SCALE, SHIFT, UNRELATED
from ...estimation.wording import with_sigma
from ...trajectories import clock
from ..report import Finding, Severity
from . import rule
from .axes import nearest_swap
from .clock_rate import check_clock_rate
from .faults import LEFT_HANDED, codes_of, numbers, turning_explanations
from .search import Search
from .track import Track
from .verdict import Verdict, repair

_READ_AS = "ch.read_gyro(path, angle_unit='{0}') (--gyro-angle-unit {0})"
_UNITS = {
    math.degrees(1): ("in degrees per second, but read as radians", _READ_AS.format("deg")),
    math.radians(1): ("in radians per second, but read as degrees", _READ_AS.format("rad")),
    1e3: ("in milliradians per second", "gyro.rates / 1000"),
    math.degrees(1e3): ("in millidegrees per second", "np.radians(gyro.rates / 1000)"),
}


def check_against_gyro(track: Track, gyro: Any, may_repair: bool) -> list[Finding]:
    """`may_repair` is false when a reference has had the say on the trajectory already."""
    pairs = GyroPairs(track.trajectory, gyro)
    explanations = turning_explanations(track, with_positions=False)[: None if may_repair else 1]
    verdict = Verdict(search := Search(track, pairs, explanations))
    (share,), (is_unexplained,) = verdict.agreement
    evidence = {"residual_fitted": share, "windows": len(verdict.best.fit.rows)}
    if share > UNRELATED or not search.judged[0]:
        severity: Severity = "error" if is_unexplained else "warning"
        message = "The body turns too little, beside the errors, for the gyro to show any fault."
        fix = "audit a stretch with brisk turns about all axes"
        if is_unexplained:
            message = "The gyro does not follow the trajectory, and no known fault explains it."
            fix = f"check that both record one motion, or {fix}"
        track.scope.append(
            "Not checked: the rotations' convention, as the gyro did not confirm it."
        )
        return [Finding("ambiguous", severity, "gyro", message, evidence, fix)]
    track.scope.append("Checked against the gyro: the rotations' convention, axes, unit and clock.")

    findings, sure = [], True
    is_inverse = verdict.sure and "rotation-inverted" in codes_of(verdict.best.faults)
    if is_inverse and track.trajectory.has_positions:
        sure, message = False, "A gyro cannot tell whether the positions are inverted too."
        facts = {"candidates": ["rotation-inverted: r.inv()", "pose-inverted: tr.inv()"]}
        findings.append(
            Finding("ambiguous", "warning", "positions", message, facts, "add a reference")
        )
    # An orientation filter, or the way that it integrates, lags by a sample or so.
    tolerated = 1.5 * pairs.estimate_step + clock.NS_PER_SECOND / 100
    steps = [verdict.faults(evidence, sure), verdict.offset("gyro", tolerated, may_repair)]
    findings += repair(search, steps, partial(_errors, pairs, LEFT_HANDED in verdict.best.faults))
    findings += check_clock_rate(verdict, "gyro")
    return [*findings, *_check_scale_and_bias(verdict, share), *_check_axes(verdict)]


def _errors(
    pairs: GyroPairs, is_mirrored: bool, estimate: Array, reference: Array
) -> dict[str, float]:
    """Return the share of the rates that the gyro's own axes, scale and bias do not explain."""
    start = pairs.start((-estimate if is_mirrored else estimate)[None], reference)
    return {"residual": float(start.errors[0, 0] / start.spread[0])}


def _check_axes(verdict: Verdict) -> Iterator[Finding]:
    fit, sign = verdict.best.fit, -1 if LEFT_HANDED in verdict.best.faults else 1
    body = fit.frames.body
    is_turned = fit.significance(BODY, body.log()) > rule.SIGNIFICANT
    if not verdict.is_decided or (sign > 0 and not (is_turned and body.angle() > rule.TURN.slight)):
        return
    swap, rest = nearest_swap(body.inv())
    matrix = numbers(sign * body.inv().as_matrix())
    message = "The gyro is mounted at an angle to the body."
    if rest < rule.NEAR_AXES and (sign < 0 or np.trace(swap) < 3):
        axes = (sign * swap @ [1, 2, 3]).astype(int).tolist()
        names = ", ".join("-" * (x < 0) + "xyz"[abs(x) - 1] for x in axes)
        message = (
            f"The gyro's x, y and z are the body's {names}, but for {math.degrees(rest):.2g}°."
        )
    if sign < 0:
        message += " That is a mirror image: two axes are swapped, or signs are wrong."
    code, severity = ("mirrored", "error") if sign < 0 else ("frame-change", "warning")
    facts = {"turn_deg": body.as_rotvec(degrees=True), "remaining_deg": math.degrees(rest)}
    yield Finding(code, severity, "gyro", message, facts, f"gyro.rates @ {matrix}")  # type: ignore[arg-type]


def _check_scale_and_bias(verdict: Verdict, share: float) -> Iterator[Finding]:
    fit, scale = verdict.best.fit, 1.0
    fitted, (sigma,) = fit.frames.scale, fit.sigma(np.eye(14)[SCALE])
    # What the trajectory misses of the motion also passes for a scale.
    tolerance = max(
        rule.SIGNIFICANT * sigma if sigma < math.inf else 0, rule.NEAR_UNIT / 2 + share**2
    )
    if abs(math.log(fitted)) > tolerance:
        unit = min(_UNITS, key=lambda size: abs(math.log(fitted / size)))
        is_unit = abs(math.log(fitted / unit)) < 2 * tolerance
        scale = unit if is_unit else fitted
        cause, fix = "by a wrong unit, gain or sample rate", f"gyro.rates / {scale:.5g}"
        if is_unit:
            cause, fix = _UNITS[unit]
        message = f"The gyro reads {fitted:.4g} times the trajectory's rates: {cause}."
        facts = {"scale": fitted, "sigma": sigma * fitted}
        yield Finding("gyro-unit", "error" if is_unit else "warning", "gyro", message, facts, fix)
    bias, sigmas = fit.frames.shift / scale, fit.sigma(np.eye(14)[SHIFT]) / scale
    is_biased = fit.significance(SHIFT, fit.frames.shift) > rule.SIGNIFICANT
    if is_biased and np.linalg.norm(bias) > rule.LEAST_BIAS:
        drift = math.degrees(60 * np.linalg.norm(bias))
        message = (
            f"The gyro has a bias of ({with_sigma(bias, sigmas)}) rad/s: {drift:.3g}° a minute."
        )
        fix = f"gyro.rates - {numbers(bias)}" + ", once in rad/s" * (scale != 1)
        yield Finding(
            "gyro-bias", "warning", "gyro", message, {"bias_rad_s": bias, "sigma": sigmas}, fix
        )
