"""Checks against another record of the same motion."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...estimation.pairing import paired_rows, trajectory_pairs
from ...estimation.pairs import Pairs
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...trajectories import Trajectory
from ...trajectories.positions import Positions
from ..report import Finding, Severity
from . import rule
from .clock_rate import check_clock_rate
from .faults import codes_of, path_explanations, turning_explanations
from .frames import frame_steps, scale_step
from .search import Search
from .track import EVERYWHERE, Track
from .tracking import check_tracking
from .verdict import Verdict, repair

_TRACE_BACK = "check the code that wrote the file, or audit the file that it was made from"


def beside(track: Track, reference: Trajectory | Positions) -> Trajectory | Positions:
    """Return the reference. If rows pair in order, it has the track's rows and any clock."""
    reference = paired_rows(track.trajectory, reference, track.places, track.count)
    times = track.trajectory._times
    if isinstance(reference, Trajectory) and not reference.has_times and times is not None:
        return reference._with(reference.poses, times if np.diff(times).all() else None)
    return reference


def check_against_reference(track: Track, reference: Trajectory | Positions) -> list[Finding]:
    pairs = trajectory_pairs(track.trajectory, reference)
    if pairs.has_turns:
        search = Search(track, pairs, turning_explanations(track, pairs.channels == 2))
    else:
        search = Search(track, pairs, path_explanations())
    verdict = Verdict(search)
    fit = verdict.best.fit
    evidence = {"angle_error_deg_fitted": math.degrees(fit.errors[0])} if pairs.has_turns else {}
    evidence["pairs"] = len(fit.rows)
    if search.judged[1:].any():
        evidence["position_error_fitted"] = fit.errors[1] * fit.frames.scale
    unexplained, losses = verdict.agreement.unexplained, check_tracking(verdict)
    if losses and not verdict.fits:
        track.scope.append("Not checked: frames, unit and clock. Audit again without the loss.")
        return losses
    if mismatch := _mismatch(verdict, unexplained, evidence):
        return [mismatch]
    _describe_scope(search)
    if unexplained.any() and not (pairs.has_turns and search.judged.any()):
        return [_stray_path(search, evidence)]
    if not search.judged.any():
        message = "The reference moves too little, beside the errors, for any fault to show."
        fix = "audit a motion that turns about all axes, on a path that is not flat"
        return [Finding("ambiguous", "note", EVERYWHERE, message, evidence, fix)]

    tolerated = rule.WITHIN_A_SAMPLE * max(pairs.estimate_step, pairs.reference_step)
    steps = [verdict.faults(evidence), verdict.offset("reference", tolerated)]
    # Tied explanations leave the frames open, but may share their scale.
    scales = [x.fit.frames.log_scale for x in verdict.tied]
    if pairs.channels == 2 and not unexplained[1] and np.ptp(scales) < rule.NEAR_UNIT:
        steps.append(scale_step(verdict))
    if verdict.sure and not (unexplained.any() and search.weight < 1):
        steps += frame_steps(verdict, with_lever=not unexplained.any())
    findings = repair(search, steps, partial(_errors, pairs))
    is_whole = sum(x.sure for step in steps for x in step.findings) == sum(x.sure for x in findings)
    if verdict.sure and verdict.is_body_observable and is_whole:
        track.has_open_mirror = False
    findings += check_clock_rate(verdict, "reference")
    if unexplained[1:].any():
        return [*findings, _stray_path(search, evidence)]
    if fit.errors[0] > rule.LARGE_ERROR:
        left = math.degrees(fit.errors[0])
        message = f"The best fit still leaves {left:.3g}°: much drift, or an unknown fault."
        return [
            *findings,
            Finding("ambiguous", "warning", EVERYWHERE, message, evidence, _TRACE_BACK),
        ]
    return [*findings, *losses, *verdict.blind_spots(evidence)]


def _stray_path(search: Search, evidence: dict[str, Any]) -> Finding:
    # A short path is a simple curve, which an estimator's error can outgrow.
    severity: Severity = "error" if search.weight == 1 else "warning"
    message = "The positions do not follow the reference's, and no known fault explains it."
    fix = "check the position columns, their unit and frame, and leave out any loss of tracking"
    return Finding("ambiguous", severity, "positions", message, evidence, fix)


def _mismatch(verdict: Verdict, unexplained: Array, evidence: dict[str, Any]) -> Finding | None:
    """Say so if the best explanation is no good, since then its rank means nothing."""
    if unexplained[0]:
        message = "The orientations do not follow the reference's, and no known fault explains it."
        candidates = [
            "angle-unit: degrees were read as radians, which only the original angles can undo",
            "three faults or more",
            "another motion, a clock at another rate, much drift, or tracking that is mostly lost",
            "the reference's rotations are placeholders: read it with ch.read_positions",
        ]
    elif verdict.is_decided and codes_of(verdict.best.faults) == ("frame-change",):
        split = verdict.best.faults
        message = "The positions and the orientations each fit, but not in one world frame."
        candidates = [
            f"frame-change: {split[0].message} Fix: {split[0].fix}",
            "three faults or more",
        ]
    else:
        return None
    facts = {**evidence, "candidates": candidates}
    return Finding("ambiguous", "error", EVERYWHERE, message, facts, _TRACE_BACK)


def _errors(pairs: Pairs, *pair: Array) -> dict[str, float]:
    """Return root mean squares, each after the change of world frame that suits it best."""
    estimate, reference = map(SE3._wrap, pair)
    turns = reference.rotation @ estimate.rotation.inv()
    angles = turns.angle_to(SO3.nearest(turns.as_matrix().mean(0)), degrees=True)
    errors = {"angle_error_deg": math.sqrt(np.mean(angles**2))} if pairs.has_turns else {}
    if pairs.channels == 2:
        a, b = (x.translation - x.translation.mean(0) for x in (estimate, reference))
        misses = SO3.nearest(b.T @ a).apply(a) - b
        errors["position_error"] = math.sqrt(np.mean(misses**2) * 3)
    return errors


def _describe_scope(search: Search) -> None:
    scope, (turns, *path) = search.track.scope, search.judged.tolist()
    if turns:
        scope.append("Checked against the reference: the rotations' convention, frames and clock.")
    else:
        why = "turns too little" if search.pairs.has_turns else "has none"
        scope.append(f"Not checked: the rotations, as the reference {why}.")
    if any(path):
        scope.append(
            "Checked against the reference: the positions' direction, handedness and unit."
        )
    elif search.track.trajectory.has_positions:
        why = "has too plain a path" if path else "has none"
        scope.append(f"Not checked: the positions, as the reference {why}.")
    if search.weight < 1:
        scope.append("So little data can hide slight faults: audit a longer recording if you can.")
