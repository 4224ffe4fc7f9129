"""Checks against another record of the same motion."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...trajectories import Trajectory
from ..forms import rotation_of
from ..report import Finding, Severity
from . import timing
from .faults import MIRRORS, Explanation, codes_of, turning_explanations, undone
from .fitting import Fit, Reference
from .frames import LARGEST_DOUBT, body_changes, check_frames, check_scale
from .pairing import ROW_NS, Pairing
from .track import EVERYWHERE, Track, seconds
from .verdict import FEWEST_SAMPLES, MAYBE_DRIFT, Verdict, caution, clear_margin, decide

_SHORTLIST = 24
# A tracker's latency varies by up to about a video frame.
_LONGEST_WANDER_S = 0.05

# Without turns to judge them by, the faults that only reread angles would just fit the noise.
_PLAIN_CODES = {"quaternion-order", "rotation-inverted", "pose-inverted"}


class Trial(NamedTuple):
    """All the explanations, tried at one offset between the clocks."""

    offset: int
    rows: Array
    duration: float
    reference: Reference
    fits: Fit
    verdict: Verdict
    turns_match: bool
    paths_match: bool

    @property
    def fit(self) -> Fit:
        return self.fits.at(self.verdict.best)

    @property
    def matches(self) -> tuple[bool, bool]:
        return self.turns_match, self.paths_match

    @property
    def unexplained(self) -> float:
        """The share of the turning that is left as error, times that of the path."""
        fit, reference = self.fit, self.reference
        angle = fit.angle / reference.angle_spread if self.turns_match else 0.5
        return angle * (fit.position / reference.position_spread if self.paths_match else 0.5)


def check_against_reference(track: Track, reference: Trajectory) -> Iterator[Finding]:
    pairing = Pairing(track, reference)
    explanations = turning_explanations(track, pairing.with_positions)
    trial = _best_trial(pairing, explanations)
    verdict, fit = trial.verdict, trial.fit
    if mismatch := _mismatch(trial):
        yield mismatch
        return

    sample = pairing.repaired(verdict.faults, trial.rows)
    needs_no_frames = fit.body.angle() + fit.world.angle() < 10 * fit.angle
    is_unique = len(verdict.tied) == 1 or fit.doubt < LARGEST_DOUBT or needs_no_frames
    sure = bool(verdict.is_decided and is_unique)
    evidence = _errors(trial, trial.fits.at(0), "_before") | _errors(trial, fit, "_after")
    yield from verdict.findings(sure, **evidence, pairs=len(trial.rows))
    open_frames = _open_frames(trial)
    yield from [open_frames] if open_frames else _blind_spots(trial)
    yield from _unmatched_path(trial)
    if trial.offset and (offset := _offset_finding(pairing, trial)):
        yield offset
        if offset.sure:
            track.trajectory = track.trajectory.shifted(ns=trial.offset)
    is_open = verdict.faults and not sure
    # The variants of one fault leave the frames open, but share their scale.
    if is_open and not verdict.variants_differ:
        return
    if verdict.faults and sure:
        track.set_poses(undone([verdict.faults], track.trajectory.poses, track.stored())[0])
    if trial.paths_match or trial.reference.is_orbit:
        yield from check_scale(track, fit, trial.reference, sample, trial.duration)
    if not (is_open or open_frames):
        yield from check_frames(track, fit, trial.reference, sample, trial.duration)


def _best_trial(pairing: Pairing, explanations: list[Explanation]) -> Trial:
    trials = [_try(pairing, explanations, offset) for offset in pairing.likely_offsets()]
    for trial in sorted(
        filter(None, trials),
        key=lambda x: x.unexplained * (clear_margin(len(x.rows)) ** 2 if x.offset else 1),
    ):
        settled = _settled(pairing, explanations, trial)
        if not (trial.offset and _may_be_chance(pairing, settled, trials[0])):
            return settled
    raise ValueError(
        f"the trajectory and the reference share fewer than {FEWEST_SAMPLES} samples, "
        "and no shift in time makes their motions match clearly"
    )


def _may_be_chance(pairing: Pairing, trial: Trial, unshifted: Trial | None) -> bool:
    """Among all the shifts of a long reference, one roughly suits any short stretch."""
    is_far = abs(seconds(trial.offset)) > trial.duration
    if not (is_far and caution(trial.duration) > 1 and pairing.their_duration > 3 * trial.duration):
        return False
    if unshifted and 3 * trial.fit.angle > unshifted.fit.angle:
        return True
    reference, margin = trial.reference, clear_margin(len(trial.rows)) ** 2
    misses_path = reference.position_spread and not (trial.paths_match or reference.is_orbit)
    return bool(misses_path or trial.fit.angle * margin > reference.angle_spread / 2)


def _settled(pairing: Pairing, explanations: list[Explanation], trial: Trial) -> Trial:
    """A wrong clock hides a wrong convention and the reverse, so settle them in turns."""
    for _ in range(2):
        if not any(trial.matches):
            break
        offset = pairing.refined(trial.verdict.faults, trial.fit, trial.offset, trial.matches)
        if abs(offset - trial.offset) < pairing.step / 20:
            trial = trial._replace(offset=offset)
            break
        trial = _try(pairing, explanations, offset) or trial
    return trial


def _try(pairing: Pairing, explanations: list[Explanation], offset: int) -> Trial | None:
    rows = pairing.rows(offset)
    if len(rows) < FEWEST_SAMPLES:
        return None
    reference = Reference(pairing.theirs(rows, offset))
    poses, stored = pairing.poses[rows], pairing.track.stored(rows)
    # The rotations alone are quick to fit, and rule out most explanations.
    few = slice(None, None, 1 + len(rows) // 128)
    rough = Reference(reference.rotations[few])
    repaired = undone(explanations, poses[few], stored if stored is None else stored[few])
    errors = rough.fit_rotations(rotation_of(repaired))[1]
    turns_match = bool(errors.min() < rough.angle_spread / 2)
    counts = np.array([len(codes_of(each)) for each in explanations])
    good = turns_match & (errors < 3 * errors.min())
    duration = pairing.duration(rows)
    # On a short motion, the true explanation may be any of many that fit.
    size = round(_SHORTLIST * min(caution(duration), 4))
    promising = np.argsort(errors * 1.5**counts, kind="stable")[:size]
    plain = np.array([{*codes_of(each)} <= _PLAIN_CODES for each in explanations])
    kept = plain | (good & np.isin(np.arange(len(good)), promising))
    shortlist = [explanations[i] for i in np.flatnonzero(kept)]
    if pairing.with_positions:
        starts = [explanations[i] for i in np.flatnonzero(kept & good & (counts < 2))] or [()]
        shortlist += [(*each, mirror) for each in starts for mirror in MIRRORS]

    fits = reference.fit(undone(shortlist, poses, stored))
    paths_match = not reference.is_orbit and fits.position.min() < reference.position_spread / 2
    misfits = fits.angle**turns_match * fits.position**paths_match
    margin = clear_margin(len(rows)) ** (1.5 if turns_match and paths_match else 1)
    if not turns_match:
        # A short path is a simple curve, which a lever and wrong turns can fit by chance.
        margin *= math.sqrt(caution(duration))
    oddness = 2 * fits.body.angle() + fits.world.angle()
    # Where the path fixes the world, a turned body or a rare sequence counts as more to explain.
    rarity = np.array([sum(fault.is_rare for fault in each) / 4 for each in shortlist])
    changes = (body_changes(fits.body) + rarity) * (paths_match & (fits.doubt < LARGEST_DOUBT))
    verdict = decide(shortlist, misfits, margin, oddness, changes)
    if caution(duration) > 1:
        # A long motion ties only variants that repair it alike, but a short one ties any.
        verdict = verdict.with_variants_apart()
    return Trial(offset, rows, duration, reference, fits, verdict, turns_match, bool(paths_match))


def _errors(trial: Trial, fit: Fit, suffix: str = "") -> dict[str, Any]:
    errors = {f"angle_error_deg{suffix}": math.degrees(fit.angle)}
    if trial.reference.position_spread:
        errors[f"position_error{suffix}"] = fit.position
    return errors


def _mismatch(trial: Trial) -> Finding | None:
    """Say so if the best explanation is no good, since then its rank means nothing."""
    fit = trial.fit
    severity: Severity = "warning"
    large = fit.angle > math.radians(10)
    if large and not trial.turns_match:
        severity = "error" if trial.paths_match else severity
        message = "The orientations do not follow the reference's, and no known fault explains it."
        candidates = [
            "angle-unit: degrees were read as radians, which only the original angles can undo",
            "three faults or more",
            "another motion, or much drift",
        ]
    elif trial.turns_match and trial.paths_match and _disagree(fit, trial.reference):
        message = "The positions and the orientations each fit, but not in one world frame."
        candidates = [
            "frame-change: the axes were changed for only one of the two",
            "three faults or more",
        ]
    else:
        return None
    facts = {**_errors(trial, trial.fits.at(0)), "candidates": candidates}
    fix = "check the code that wrote the file, or audit the file that it was made from"
    return Finding("ambiguous", severity, EVERYWHERE, message, facts, fix)


def _disagree(fit: Fit, reference: Reference) -> bool:
    """Tell whether one world frame for both costs far more than drift would explain."""
    is_large = fit.angle > math.radians(5) or fit.position > reference.position_spread / 10
    return bool(is_large and fit.angle * fit.position > 5 * fit.angle_alone * fit.position_alone)


def _unmatched_path(trial: Trial) -> Iterator[Finding]:
    reference = trial.reference
    if trial.paths_match or reference.is_orbit or not reference.position_spread:
        return
    step = np.median(np.linalg.norm(np.diff(reference.positions, axis=0), axis=-1))
    # At rest, a reference spreads hardly further than it jitters.
    if reference.position_spread > 10 * step:
        message = "The positions do not follow the reference's, so only the rotations were judged."
        facts = {**_errors(trial, trial.fit), "reference_spread": reference.position_spread}
        fix = "check the position columns, and their unit and frame"
        yield Finding("ambiguous", "warning", "positions", message, facts, fix)


def _blind_spots(trial: Trial) -> Iterator[Finding]:
    """Say which faults would not have shown, so that no error is not mistaken for no fault."""
    verdict = trial.verdict
    hidden = [i for i in verdict.possible if len(codes_of(verdict.explanations[i])) == 1]
    if hidden and not verdict.faults:
        message = "The data fit as they are, but on this motion they would with these faults too."
        fix = "audit a motion that turns about all axes, on a path that is not flat"
        facts = {**_errors(trial, trial.fit), "codes": verdict.listed(hidden)["codes"]}
        yield Finding("ambiguous", "note", EVERYWHERE, message, facts, fix)


def _open_frames(trial: Trial) -> Finding | None:
    """A short motion is nearly flat, so a fault can pass for a turn of the body's axes."""
    verdict, changes = trial.verdict, body_changes(trial.fits.body)
    rivals = [
        i
        for i in verdict.possible
        if changes[i] == 0 and len(codes_of(verdict.explanations[i])) <= len(verdict.faults) + 1
    ]
    if not (rivals and changes[verdict.best] and caution(trial.duration) > 1):
        return None
    listed = verdict.listed(sorted(rivals, key=lambda i: verdict.misfits[i]))
    turn = f"frame-change: The body frame is turned {trial.fit.body.angle(degrees=True):.0f}°."
    facts = {
        **_errors(trial, trial.fit),
        "codes": ["frame-change", *listed["codes"]],
        "candidates": [turn, *listed["candidates"]],
    }
    message = "On so short a recording, a change of frames and these faults fit alike."
    fix = "choose a candidate, or audit a longer recording"
    return Finding("ambiguous", "warning", EVERYWHERE, message, facts, fix)


def _offset_finding(pairing: Pairing, trial: Trial) -> Finding | None:
    if not any(trial.matches):
        return None
    errors = pairing.step_errors(trial.verdict.faults, trial.fit, [0, trial.offset], trial.matches)
    facts: dict[str, Any] = {}
    gain = math.inf
    if errors is not None:
        before, after = errors(np.array([0, trial.offset]))
        gain = (before / after).max()
        names = ["step_error_deg"] * trial.turns_match + ["step_error_m"] * trial.paths_match
        for name, old, new in zip(names, before, after, strict=True):
            unit = math.degrees(1) if name.endswith("deg") else 1
            facts |= {f"{name}_before": old * unit, f"{name}_after": new * unit}
    margin = clear_margin(len(trial.rows))
    if gain < margin:
        return None
    # Within a sample, an offset may be no more than the moment of exposure or a filter's delay.
    is_slight = abs(trial.offset) <= 0.4 * pairing.sample_step
    # Without turns, a change of speed lets an error of scale pass for an offset.
    is_plain = trial.turns_match and abs(seconds(trial.offset)) >= _LONGEST_WANDER_S
    sure = (is_plain and not is_slight) or gain >= margin * caution(trial.duration, is_slight)
    severity: Severity = "error" if sure and not is_slight else "warning"
    if not pairing.has_times:
        return timing.row_offset_finding(trial.offset / ROW_NS, severity, **facts)
    finding = timing.offset_finding(trial.offset, severity, "reference", bool(sure), **facts)
    return finding if sure else replace(finding, message=finding.message + MAYBE_DRIFT)
