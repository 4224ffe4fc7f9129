"""The stages and boundaries of a pipeline, and the advice that follows from them."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..formulas.representations import REPRESENTATIONS
from ..groups.so3 import SO3
from .forms import Form
from .report import Finding, Report, Severity, counted, gravest_first

NEAR_DEG = 5.0
_REMEMBERED_RESULTS = 4096


class Conversion(NamedTuple):
    """One call. Its numbers are None where they cannot be read, as under tracing."""

    where: str
    source: str
    target: str
    degrees: bool
    given: Array | None
    result: Array | None

    def form(self, name: str) -> Form | None:
        is_known = name in REPRESENTATIONS and not {self.source, self.target} & {"SO2", "SE2"}
        return Form.named(name, self.degrees) if is_known else None

    def rotations(self) -> SO3 | None:
        for name, x in ((self.source, self.given), (self.target, self.result)):
            if x is not None and name in ("SO3", "SE3"):
                return SO3._wrap(x[..., :4])
        form = self.form(self.source)
        return form.decode(self.given) if form and self.given is not None else None


@dataclass(eq=False)
class Stage:
    """All the calls of one conversion on one line."""

    where: str
    source: str
    target: str
    degrees: bool
    calls: int = 0
    items: int = 0
    source_distance: float = math.inf
    target_distance: float = math.inf
    norm_error: float = 0.0
    largest_angle: float = 0.0

    def add(self, conversion: Conversion) -> None:
        self.calls += 1
        if (rotations := conversion.rotations()) is None:
            return
        self.items += rotations.size
        self.source_distance = min(self.source_distance, _nearest(rotations, self.source))
        self.target_distance = min(self.target_distance, _nearest(rotations, self.target))
        if (form := conversion.form(self.source)) and (x := conversion.given) is not None:
            if form.is_quaternion:
                self.norm_error = np.fmax.reduce(
                    form.defect(x.reshape(-1, 4)), initial=self.norm_error
                )
            if form.is_euler and not form.degrees:
                self.largest_angle = np.fmax.reduce(abs(x).ravel(), initial=self.largest_angle)

    def findings(self) -> Iterator[Finding]:
        sides = [(self.target, self.target_distance), (self.source, self.source_distance)]
        for is_source, (name, distance) in enumerate(sides):
            is_euler = name.startswith("euler")
            # Reading a rotation vector is regular at the half turn: only making one jumps.
            if distance < NEAR_DEG and (is_euler or not is_source):
                code, place = (
                    ("gimbal-lock", "gimbal lock") if is_euler else ("half-turn", "a jump")
                )
                severity: Severity = "note" if is_source else "warning"
                effect = "the angles lose a degree of freedom" if is_source else "its numbers leap"
                message = (
                    f"The data come within {distance:.3g}° of {place} in {name}, where {effect}."
                )
                fix = "keep the SO3, or pass on a quaternion, a matrix or 6D"
                yield Finding(code, severity, self.where, message, {"distance_deg": distance}, fix)
        if self.norm_error > 1e-2:
            message = f"Quaternions arrive with a norm up to {self.norm_error:.3g} from 1."
            fix = "normalise where they are made, if any other code reads them"
            facts = {"largest_error": self.norm_error}
            yield Finding("non-unit", "note", self.where, message, facts, fix)
        if self.largest_angle > 4 * math.pi:
            message = f"Angles of up to {self.largest_angle:.4g} are read as radians."
            facts = {"largest_angle": self.largest_angle}
            yield Finding("angle-unit", "warning", self.where, message, facts, "pass degrees=True")


class Origin(NamedTuple):
    stage: Stage
    form: Form


class Recorder:
    def __init__(self) -> None:
        self.stages: dict[tuple[str, str, str, bool], Stage] = {}
        # The stages that made each set of numbers, by the form that they made them in.
        self.origins: dict[bytes, dict[Form, Stage]] = {}
        self.crossings: Counter[tuple[Origin, Origin]] = Counter()
        self.misread_by: dict[tuple[Origin, Origin], float] = {}

    def add(self, conversion: Conversion) -> None:
        key = conversion[:4]
        stage = self.stages.setdefault(key, Stage(*key))
        stage.add(conversion)
        x, form = conversion.given, conversion.form(conversion.source)
        if form and (makers := self.origins.get(_fingerprint(x, form))):
            # Numbers that were also made in this very form are read rightly.
            made_as = form if form in makers else next(reversed(makers))
            origin = Origin(makers[made_as], made_as)
            crossing = (origin, Origin(stage, form))
            self.crossings[crossing] += 1
            errors = np.ravel(origin.form.decode(x).angle_to(form.decode(x), degrees=True))
            self.misread_by[crossing] = np.fmax.reduce(
                errors, initial=self.misread_by.get(crossing, 0)
            )
        if (form := conversion.form(conversion.target)) and (
            mark := _fingerprint(conversion.result, form)
        ):
            self.origins[mark] = self.origins.pop(mark, {}) | {form: stage}
            if len(self.origins) > _REMEMBERED_RESULTS:
                del self.origins[next(iter(self.origins))]

    def fill(self, report: Report) -> None:
        findings, stages, boundaries = [], [], []
        for stage in self.stages.values():
            findings += (own := list(stage.findings()))
            nearest = min(stage.source_distance, stage.target_distance)
            stages.append(
                {
                    "where": stage.where,
                    "from": stage.source,
                    "to": stage.target,
                    "calls": stage.calls,
                    "items": stage.items or None,
                    "singularity_deg": nearest if nearest < math.inf else None,
                    "advice": own[0].fix if own else "",
                }
            )
        for (made, read), count in self.crossings.items():
            misread = list(_misreadings(made, read, count, self.misread_by[made, read]))
            findings += misread
            is_needless = made.stage.source == read.stage.target == "SO3"
            advice = "a round trip: pass the SO3 itself, if you can" if is_needless else ""
            boundaries.append(
                {
                    "made_at": made.stage.where,
                    "made_as": str(made.form),
                    "read_at": read.stage.where,
                    "read_as": str(read.form),
                    "advice": misread[0].fix if misread else advice,
                }
            )
        report.findings = gravest_first(findings)
        report.tables = {"stages": stages, "boundaries": boundaries}


def _misreadings(made: Origin, read: Origin, count: int, error: float) -> Iterator[Finding]:
    if error > 1e-3:
        message = f"Numbers made as {made.form} at {made.stage.where} are read as {read.form}."
        facts = {"largest_error_deg": error, "seen": counted(count, "time")}
        fix = f"read them as {made.form}" + " in radians" * (read.form.degrees > made.form.degrees)
        for code in made.form.mistakes_for(read.form) or ["representation"]:
            yield Finding(code, "error", read.stage.where, message, facts, fix)


def _nearest(rotations: SO3, name: str) -> float:
    name = "rotvec" if name.startswith("twist") else name
    if name not in REPRESENTATIONS:
        return math.inf
    distances = np.ravel(rotations.distance_to_singularity(name, degrees=True))
    return float(np.fmin.reduce(distances, initial=math.inf))


def _fingerprint(x: Array | None, form: Form) -> bytes:
    """Know numbers again after a copy, a cast or a move to another library."""
    # Round numbers, such as an identity's, meet by chance.
    if x is None or (x * 2 == np.round(x * 2)).all():
        return b""
    with np.errstate(over="ignore"):
        return hashlib.blake2b(f"{form.shape}".encode() + x.astype(np.float32).tobytes()).digest()
