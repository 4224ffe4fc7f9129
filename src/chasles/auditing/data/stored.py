"""Checks on the numbers and times as they are stored, before a reader repairs them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...engine.arrays import Array
from ...engine.sorting import sorted_union
from ...estimation.clocks import seconds
from ...formulas.representations import DEFAULT_ATOL
from ...groups.so3 import SO3
from ...io import Recording
from ...io.options import option
from ...trajectories import Trajectory, clock
from ..forms import Form
from ..report import Finding, Severity, counted
from .track import EVERYWHERE, Track, lines_of, listed

# Rounding to four decimals stays below this.
_ROUNDING = 2e-4
_FURTHEST_TO_PROJECT = 0.1


def load(
    source: Trajectory | Recording, repeated: str | None, sort: bool
) -> tuple[Track, list[Finding]]:
    """Return the valid samples in order of time, and what was wrong with the rest."""
    if isinstance(source, Recording):
        track, findings = _from_recording(source, repeated, sort)
        hidden = sorted_union(source.dropouts, source.lines[~source.is_whole()])
        where, places = lines_of(source, hidden), source.lines[track.rows]
    else:
        track, findings = Track.of(source), []
        places = np.arange(len(source)) if track.rows is None else track.rows
        hidden = np.flatnonzero(np.bincount(places, minlength=len(source)) == 0)
        where = listed("sample", hidden)
    fill = "leave the rows out"
    if track.trajectory.has_times:
        fill = _filling(track.trajectory.times_ns) or fill
        findings += _check_times(track, np.diff(np.searchsorted(hidden, places)) != 0, fill)
    if len(hidden):
        facts = {"count": len(hidden)}
        findings.append(Finding("gap", "warning", where, "Some rows have no pose.", facts, fill))
    return track, findings


def _filling(times: Array) -> str | None:
    """Return the code that interpolates across every gap."""
    if not (usual := clock.usual_step(times)):
        return None
    steps = np.diff(times)
    distinct = "tr" if steps.all() else "tr.without_repeats()"
    return (
        f"{distinct}.resample({1 / seconds(usual):.4g}, max_gap={clock.as_text(int(steps.max()))})"
    )


def _from_recording(
    recording: Recording, repeated: str | None, sort: bool
) -> tuple[Track, list[Finding]]:
    if not len(recording):
        raise ValueError(f"{recording.path} has no pose")
    findings: list[Finding] = []
    hidden = ~recording.is_whole()
    if recording.rotation == "matrix":
        recording = _check_matrices(recording, findings)
    elif Form(recording.rotation).is_quaternion:
        findings += _check_norms(recording)
    elif Form(recording.rotation).has_angles:
        recording = _check_angle_unit(recording, findings)

    poses = recording.poses(invalid="nan")
    valid = np.isfinite(poses._data.sum(-1))
    if (invalid := ~valid & ~hidden).any():
        findings.append(_invalid(lines_of(recording, recording.lines[invalid]), invalid.sum()))
    rows = np.arange(len(recording))[recording.rows_in_order(repeated, sort)]
    rows = rows[valid[rows]]
    if len(back := recording.backward_rows()):
        steps = recording.times_ns[back - 1] - recording.times_ns[back]
        message = f"Time goes back at {counted(len(back), 'row')}."
        facts = {"count": len(back), "largest_step_back_s": seconds(steps.max())}
        where, fix = lines_of(recording, recording.lines[back]), "sort by time, as ch.read does"
        findings.append(Finding("time-order", "error", where, message, facts, fix, sure=True))
    times, covariances = (
        x if x is None else x[rows] for x in (recording.times_ns, recording.covariances)
    )
    names = recording.labels.get("name", [])
    named = np.array(names, object)[rows] if any(names) else None
    unit = "m" if recording.length_unit else None
    trajectory = Trajectory._of(poses[rows], times, covariances, unit, named)  # type: ignore[arg-type]
    is_mirrored = any(x.code == "mirrored" and x.evidence["count"] == len(valid) for x in findings)
    lines = sorted_union(recording.lines, recording.dropouts)
    places = np.searchsorted(lines, recording.lines[rows])
    return Track(trajectory, recording, rows, is_mirrored, places, len(lines)), findings


def _invalid(where: str, count: int) -> Finding:
    message = "Some samples are no rotation at all: zero, not finite, or far from any."
    return Finding("non-unit", "error", where, message, {"count": count}, "leave them out", True)


def _departures(
    recording: Recording, errors: Array, message: str, fix: str, **evidence: Array
) -> Iterator[Finding]:
    errors = np.nan_to_num(errors)
    if (worst := errors.max()) > _ROUNDING:
        severity: Severity = "error" if worst > DEFAULT_ATOL else "warning"
        rows = errors > (DEFAULT_ATOL if severity == "error" else _ROUNDING)
        ranges = {name: [x[rows].min(), x[rows].max()] for name, x in evidence.items()}
        facts = {"count": rows.sum(), "largest_error": worst, **ranges}
        where = lines_of(recording, recording.lines[rows])
        yield Finding("non-unit", severity, where, message.format(worst), facts, fix, sure=True)


def _check_norms(recording: Recording) -> Iterator[Finding]:
    norms = np.sqrt(np.einsum("ij,ij->i", recording.values, recording.values))
    errors = np.where((norms > 0) & (norms < math.inf), abs(norms - 1), 0)
    message = "The quaternions' norms differ from 1 by up to {:.3g}."
    return _departures(recording, errors, message, "normalise them, as ch.read does", norms=norms)


def _check_matrices(recording: Recording, findings: list[Finding]) -> Recording:
    """Return the recording with the nearest rotations, where a matrix is plainly meant as one."""
    m = recording.values
    determinants = np.einsum("ij,ij->i", np.cross(m[:, 0], m[:, 1]), m[:, 2])
    if (reflected := determinants < -0.5).any():
        message = "The matrices are reflections: one of the two frames is left-handed."
        facts = {"count": reflected.sum(), "determinant": np.median(determinants[reflected])}
        where = lines_of(recording, recording.lines[reflected])
        fix = "negate the row (world) or the column (body) of the axis that is flipped"
        findings.append(Finding("mirrored", "error", where, message, facts, fix))
        if reflected.all():
            # Negated, they are rotations, right but for frames that a reference can find.
            m, determinants = -m, -determinants
    nearest = Form("matrix").decode(m).as_matrix()
    with np.errstate(all="ignore"):
        errors = abs(m - nearest).max((1, 2))
        shape_errors = abs(m / np.cbrt(determinants)[:, None, None] - nearest).max((1, 2))
    usable = (shape_errors < _FURTHEST_TO_PROJECT) & (determinants > 0)
    message = "The matrices' entries differ from a rotation's by up to {:.3g}."
    findings += _departures(
        recording, np.where(usable, errors, 0), message, "SO3.nearest(m)", determinants=determinants
    )
    return replace(recording, values=np.where(usable[:, None, None], nearest, np.nan))


def _check_angle_unit(recording: Recording, findings: list[Finding]) -> Recording:
    """Return the recording in the other unit, if its own numbers prove that to be the right one."""
    read = Form(recording.rotation, recording.degrees)
    other = read._replace(degrees=not read.degrees)
    x = recording.values
    largest = abs(x[:, 3:] if read.name == "axis-angle" else x).max()
    if len(x) < 3 or not (0.5 < largest < 6.3 if read.degrees else largest > 6.3):
        return recording
    steps, other_steps = (_steps(form.decode(x)) for form in (read, other))
    if read.degrees:
        # Numbers that leap by 2π where the motion in radians is smooth have wrapped around.
        wraps = (abs(np.diff(x, axis=0)).max(-1) > 6) & (other_steps < 0.2)
        sure = bool(wraps.any())
    else:
        # An angle in radians may count whole turns, but a real motion is not a random walk.
        sure = largest <= 360.5 and np.median(steps) > 1 > 5 * np.median(other_steps)
        wraps = (abs(np.diff(x, axis=0)).max(-1) > 300) & (other_steps < 1)
        sure = bool(sure or (largest <= 360.5 and wraps.any()))
    unit, wrong = ("radians", "degrees") if read.degrees else ("degrees", "radians")
    message = f"The angles are read as {wrong}, but {'are' if sure else 'look like'} {unit}."
    facts = {
        "largest_angle": largest,
        "wraps": wraps.sum(),
        "usual_step_deg_before": np.degrees(np.median(steps)),
        "usual_step_deg_after": np.degrees(np.median(other_steps)),
    }
    severity: Severity = "error" if sure else "warning"
    fix = option("angle_unit", unit[:3])
    findings.append(Finding("angle-unit", severity, EVERYWHERE, message, facts, fix, sure))
    return replace(recording, degrees=other.degrees) if sure else recording


def _steps(rotations: SO3) -> Array:
    return rotations[1:].angle_to(rotations[:-1])


def _check_times(track: Track, is_hidden: Array, fill: str) -> Iterator[Finding]:
    """`is_hidden` marks the steps across rows without a pose, which have their own finding."""
    times = track.trajectory.times_ns
    steps = np.diff(times)
    if len(repeats := np.flatnonzero(steps == 0) + 1):
        rotations = track.trajectory.rotations
        apart = rotations[repeats].angle_to(rotations[repeats - 1], degrees=True).max()
        message = f"The time of the sample before is repeated {counted(len(repeats), 'time')}."
        facts = {"count": len(repeats), "largest_difference_deg": apart}
        fix = f"{option('repeated', 'first')} or 'last', or tr.without_repeats()"
        yield Finding("time-order", "warning", track.where(repeats), message, facts, fix)
    usual = clock.usual_step(times)
    gaps = np.searchsorted(times, track.trajectory.gaps()[:, 0], side="right") - 1
    severity: Severity = "warning"
    # On a steady clock, even one lost sample stands out.
    if not len(gaps) and usual and np.percentile(steps, 95) < 1.2 * usual:
        gaps, severity = np.flatnonzero(steps > 1.8 * usual), "note"
    if len(gaps := gaps[~is_hidden[gaps]]):
        longest = seconds(steps[gaps].max())
        message = (
            f"Samples are missing in {counted(len(gaps), 'place')}, for up to {longest:.3g} s."
        )
        facts = {"count": len(gaps), "longest_s": longest, "usual_step_s": seconds(usual)}
        yield Finding("gap", severity, track.where(gaps + 1), message, facts, fill)
