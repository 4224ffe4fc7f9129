"""Auditing a trajectory: by itself, against a reference, and against a gyro."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any

from ...io import Gyro, Recording, read_gyro, read_recording
from ...io.options import Options, Path
from ...io.reading import read_samples
from ...trajectories import Trajectory
from ...trajectories.positions import Positions
from ..report import Finding, Report
from .gyro import check_against_gyro
from .motion import check_motion, check_signs
from .reference import beside, check_against_reference
from .stored import load
from .track import Track

_ALONE = (
    "Checked in the data alone: valid numbers, the order of times, gaps, jumps and singularities."
)
_NO_EVIDENCE = (
    "Not checked: any convention. A wrong order, direction, handedness or sequence is still valid.",
    "Next, audit against another record of the motion: reference= (--reference) or gyro= (--gyro).",
)


def audit(
    trajectory: Trajectory | Recording | Path,
    reference: Trajectory | Positions | Path | None = None,
    gyro: Gyro | Path | None = None,
    **options: Any,
) -> Report:
    """Look for convention mistakes, invalid data and singularities in a trajectory.

    Given a path, with the `options` of `ch.read`, the audit also sees the numbers as stored.
    A `reference` is another record of the same motion, in any world and body frame: poses,
    rotations, or positions as from `ch.read_positions`. A `gyro` has `times_ns` (N,) and `rates`
    (N, 3) in rad/s, as from `ch.read_gyro`. Both are taken to follow their conventions.

    >>> t = np.linspace(0, 20, 200)
    >>> truth = ch.Trajectory(SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 5)), seconds=t)
    >>> report = ch.audit(truth.inv(), reference=truth)
    >>> [finding.code for finding in report.errors]
    ['pose-inverted']
    >>> bool(report.repaired().poses.isclose(truth.poses).all())
    True
    """
    repeated, sort = None, False
    if not isinstance(trajectory, Trajectory):
        repeated, sort = options.pop("repeated", None), options.pop("sort", False)
    if isinstance(trajectory, str | os.PathLike):
        trajectory = read_recording(trajectory, **options)
    elif options:
        raise ValueError(f"{', '.join(options)}: options for reading need the path of a file")
    others = {"reference": reference, "gyro": gyro}
    names = {name: str(x) for name, x in others.items() if isinstance(x, str | os.PathLike)}
    if isinstance(reference, str | os.PathLike):
        reference = read_samples(reference, Options(), "poses", "positions")
    if isinstance(gyro, str | os.PathLike):
        gyro = read_gyro(gyro)

    track, findings = load(trajectory, repeated, sort)
    before = track.trajectory
    if len(track.trajectory):
        findings += check_signs(track)
        if reference is not None:
            reference = beside(track, reference)
            findings += check_against_reference(track, reference)
        if gyro is not None:
            findings += check_against_gyro(track, gyro, may_repair=reference is None)
        # After the repairs, so that a misreading does not also show as jumps and locks.
        findings += check_motion(track)
    if any(x.code == "angle-unit" and x.sure for x in findings):
        # A suspicion from the numbers alone has been settled.
        findings = [x for x in findings if x.code != "angle-unit" or x.sure]
    subject = trajectory.path if isinstance(trajectory, Recording) else "the trajectory"
    scope = _ALONE, *track.scope, *_NO_EVIDENCE * (reference is None and gyro is None)
    report = partial(Report, subject, scope=scope, _reference=reference, _gyro=gyro, _names=names)
    if track.has_open_mirror or not len(track.trajectory):
        return report([replace(x, sure=False) for x in findings])
    findings = [replace(x, sure=True) if _is_settled_mirror(x, track) else x for x in findings]
    return report(findings, _repaired=track.with_aligned_signs(), _rows=track.rows, _before=before)


def _is_settled_mirror(finding: Finding, track: Track) -> bool:
    return finding.code == "mirrored" and finding.evidence.get("count") == len(
        track.recording or ()
    )
