"""The inputs that a function is tried on, the simplest first, and the checks that all share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ..forms import Form
from ..report import Finding, Severity
from .calling import Subject

ORDINARY = "at ordinary angles"
NEAR_ZERO, NEAR_HALF_TURN, NEAR_LOCK = "near zero", "near a half turn", "near gimbal lock"
SKEW_AXIS = np.array([1, 2, 2]) / 3
# Yaw 0.3, pitch 0.5 and roll 0.2, as numbers, so that no kernel is compiled on import.
BASE = SO3._wrap(
    np.array([0.9569374069273544, 0.058856783978165426, 0.2578588952842697, 0.11964726626912243])
)
# Beyond this, a result is a different answer and not a rounded one.
GROSS = 1e-2
_ALONG_X, _ASKEW = np.array([1.0, 0, 0]), np.array([0.5, -1, 0.25])
_DISTANCES = (0.0, *(10.0**power for power in range(-10, -1)), 3e-2)


class Probes(NamedTuple):
    """Rows of arguments, each with the region that it tries and its distance from its centre."""

    regions: Array
    distances: Array
    columns: tuple[Array, ...]

    def only(self, rows: Array) -> Probes:
        columns = tuple(x[rows] for x in self.columns)
        return Probes(self.regions[rows], self.distances[rows], columns)

    def finding(
        self, code: str, severity: Severity, shows: Array, message: str, fix: str, **evidence: Any
    ) -> Finding:
        """Report the first row that shows a fault. Evidence in an array is taken at that row."""
        row = int(np.argmax(shows))
        arguments = [x[row] for x in self.columns]
        facts = {name: x[row] if isinstance(x, np.ndarray) else x for name, x in evidence.items()}
        smallest = arguments[0] if len(arguments) == 1 else arguments
        where = str(self.regions[row])
        return Finding(code, severity, where, message, {"input": smallest, **facts}, fix)

    def by_region(self, shows: Array) -> Iterator[tuple[str, Array]]:
        for region in dict.fromkeys(self.regions[shows].tolist()):
            yield region, shows & (self.regions == region)


def _inputs(subject: Subject, rotations: SO3, translations: Array) -> Array:
    """Return the numbers that the function gets. The translations count only if it takes poses."""
    g = SE3.from_parts(rotations, translations) if subject.takes.is_pose else rotations
    return subject.rounded(subject.takes.encode(g))


def single_probes(subject: Subject) -> Probes:
    axes = [*np.eye(3)[::-1], SKEW_AXIS]
    rows = [(ORDINARY, 1.0, SO3.exp(axis * angle)) for angle in (math.pi / 2, 1) for axis in axes]
    drawn = SO3.random(200, rng=7)
    regular = drawn.angle() < 2.8
    sequences = [form.name for form in (subject.takes, subject.returns) if form and form.is_euler]
    for name in sequences:
        regular &= drawn.distance_to_singularity(name) > 0.3
    general = slice(len(rows), len(rows) + 24)
    rows += [(ORDINARY, 1.0, rotation) for rotation in drawn[regular][:24]]
    for axis in (axes[0], axes[2], SKEW_AXIS):
        rows += [(NEAR_ZERO, d, SO3.exp(axis * d)) for d in _DISTANCES]
        rows += [(NEAR_HALF_TURN, d, SO3.exp(axis * (math.pi - d))) for d in _DISTANCES]
    for name in dict.fromkeys(sequences):
        for lock, inward in locks(name):
            angles = [np.array([0.3, lock + inward * d, -0.7]) for d in _DISTANCES]
            rotations = Form(name).decode(np.stack(angles))
            rows += [(NEAR_LOCK, d, r) for d, r in zip(_DISTANCES, rotations, strict=True)]
    regions, distances, items = zip(*rows, strict=True)
    rotations, labels = SO3.stack(items), np.array(regions)
    # A plain quarter turn can be a lock itself.
    for name in sequences:
        locked = rotations.distance_to_singularity(name) < 0.1
        labels = np.where(locked & (labels == ORDINARY), NEAR_LOCK, labels)
    translations = np.tile(_ALONG_X, (len(rows), 1))
    translations[general] = _ASKEW
    return Probes(labels, np.array(distances), (_inputs(subject, rotations, translations),))


def pair_probes(subject: Subject, angles: list[float]) -> Probes:
    """Pair each of several rotations with those at the given angles from it, nearest first."""
    starts = SO3.concatenate([SO3.stack([SO3.identity(), BASE]), SO3.random(6, rng=3)])
    axes = np.concatenate([[[0, 0, 1], SKEW_AXIS], SO3.random(6, rng=4).apply(SKEW_AXIS)])
    ends = starts @ SO3.exp(axes * np.array(angles)[:, None, None])
    a = _inputs(subject, ends.reshape(-1), _ASKEW)
    b = _inputs(subject, starts.broadcast_to(ends.shape).reshape(-1), _ALONG_X)
    apart = np.repeat(angles, len(starts))
    regions = np.select([apart < 0.05, apart > 3.1], [NEAR_ZERO, NEAR_HALF_TURN], ORDINARY)
    return Probes(regions, apart, (a, b))


def locks(name: str) -> list[tuple[float, int]]:
    """Return the middle angles at which a sequence locks, and the way back into its range."""
    letters = name.split("-")[1]
    if letters[0] == letters[2]:
        return [(0.0, 1), (math.pi, -1)]
    return [(math.pi / 2, -1), (-math.pi / 2, 1)]


def finite(rows: Array) -> Array:
    return np.isfinite(rows).reshape(len(rows), -1).all(-1)


def check_finite(subject: Subject, probes: Probes, values: Array, fix: str) -> Iterator[Finding]:
    for region, shows in probes.by_region(~finite(values)):
        failure = subject.failure(*(x[np.argmax(shows)] for x in probes.columns))
        yield probes.finding("not-finite", "error", shows, f"It {failure} {region}.", fix)


def check_rotations(
    form: Form, probes: Probes, values: Array, severity: Severity, when: str
) -> Iterator[Finding]:
    defects = form.defect(values)
    if (shows := defects > GROSS).any():
        if form.shape in ((3, 3), (9,), (4, 4)):
            side = math.isqrt(values[0].size)
            sign = {"determinant": np.linalg.det(values.reshape(-1, side, side)[:, :3, :3])}
        else:
            sign = {"norm": np.linalg.norm(values[:, : 4 if form.shape != (6,) else 3], axis=-1)}
        message = f"The result is not a rotation {when}."
        fix = "normalise, as SO3.from_wxyz(q) and SO3.from_6d do, or project with SO3.nearest(m)"
        yield probes.finding(
            "not-a-rotation", severity, shows, message, fix, off_by=defects, **sign
        )


def check_accuracy(probes: Probes, errors: Array, tolerance: float, fix: str) -> Iterator[Finding]:
    """Report errors beyond rounding, and near singularities those far beyond the function's own."""
    usual = np.nan_to_num(np.nanmedian(errors[probes.regions == ORDINARY]))
    limits = np.where((probes.regions == ORDINARY) & (usual > tolerance), 0, 100 * usual)
    for region, shows in probes.by_region(errors > np.maximum(limits, tolerance)):
        worst = float(errors[shows].max())
        severity: Severity = "error" if worst > GROSS else "warning"
        if severity == "error":
            shows = shows & (errors > GROSS)
        message = f"It is off by up to {worst:.2g} {region}; rounding explains {tolerance:.0e}."
        facts = {"error": errors, "worst_error": worst, "usual_error": usual}
        yield probes.finding("accuracy", severity, shows, message, fix, **facts)


def check_gradients(
    probes: Probes, sizes: Array, expected: Array, fix: str, along: Array = None
) -> Iterator[Finding]:
    """Compare the sizes of gradients with sound ones. `along` leaves out directions off SO3."""
    along = sizes if along is None else along
    faults: list[tuple[str, Severity, Array, Array, str]] = [
        ("nan-gradient", "error", ~np.isfinite(sizes), sizes, "is NaN or infinite"),
        ("exploding-gradient", "warning", sizes / expected > 100, sizes, "explodes"),
        ("vanishing-gradient", "warning", along / expected < 0.02, along, "vanishes"),
    ]
    for code, severity, rows, size, verb in faults:
        for region, shows in probes.by_region(rows & (np.isfinite(sizes) | (severity == "error"))):
            message = f"The gradient {verb} {region}."
            yield probes.finding(code, severity, shows, message, fix, size=size, expected=expected)


def twin_finding(form: Form, probes: Probes, shows: Array, fix: str, **evidence: Any) -> Finding:
    if form.is_euler:
        code, change = "wrap-dependence", "a full turn is added to an angle"
    else:
        code, change = "sign-dependence", "a quaternion is negated"
    message = f"The result changes when {change}, although the rotation is the same."
    return probes.finding(code, "error", shows, message, fix, **evidence)
