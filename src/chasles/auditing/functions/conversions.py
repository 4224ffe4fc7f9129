"""Checks on a function from one representation to another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...formulas.representations import REPRESENTATIONS
from ..forms import Form, rotation_of
from ..report import Finding, Severity
from . import probes as shared
from .calling import Subject, differences
from .probes import GROSS, ORDINARY, Probes


class Convention(NamedTuple):
    takes: Form
    returns: Form
    inverted: bool = False

    def exact(self, x: Array) -> Any:
        g = self.takes.decode(x)
        return g.inv() if self.inverted else g

    def errors(self, x: Array, values: Array) -> Array:
        return self.returns.decode(values).distance(self.exact(x))


def check_conversion(subject: Subject) -> Iterator[Finding]:
    assert subject.returns is not None
    convention = Convention(subject.takes, subject.returns)
    fix = _library_call(convention)
    probes = shared.single_probes(subject)
    values = subject.values(*probes.columns)
    ordinary = probes.regions == ORDINARY
    if np.nanmedian(convention.errors(probes.columns[0], values)[ordinary]) > GROSS:
        followed = _simplest_conventions(convention, probes.columns[0][ordinary], values[ordinary])
        yield from _wrong_convention(convention, followed, probes, values, fix)
        if not followed:
            yield from shared.check_rotations(convention.returns, probes, values, "error", "either")
            return
        # Judge the rest by the convention that it does follow.
        convention = followed[0]
        subject = replace(subject, takes=convention.takes, returns=convention.returns)
        probes = shared.single_probes(subject)
        values = subject.values(*probes.columns)

    (x,) = probes.columns
    errors: Array = convention.errors(x, values)
    yield from shared.check_finite(subject, probes, values, fix)
    invalid = list(
        shared.check_rotations(convention.returns, probes, values, "error", "for a valid input")
    )
    yield from invalid or _check_raw_inputs(subject, convention.returns, probes)
    defects = convention.returns.defect(values)
    errors = np.where(defects > GROSS, errors, np.maximum(errors, defects))
    yield from shared.check_accuracy(probes, errors, subject.tolerance, fix)
    if (twins := subject.takes.twin(x)) is not None:
        changed = convention.errors(x, subject.values(twins))
        if (shows := (errors < GROSS) & ~(changed < GROSS)).any():
            other = probes._replace(columns=(twins,))
            yield shared.twin_finding(subject.takes, other, shows, fix, error=changed)
    yield from _check_gradients(subject, convention, probes.only(errors < GROSS), fix)


def _library_call(convention: Convention) -> str:
    takes, returns, _ = convention
    if takes.name in REPRESENTATIONS and returns.name in REPRESENTATIONS:
        unit = ", degrees=True" * (takes.degrees or returns.degrees)
        return f'ch.convert(x, "{takes.name}", "{returns.name}"{unit})'
    if takes.is_pose:
        return "use SE3.exp, SE3.log, SE3.from_matrix and SE3.as_matrix"
    return (
        "SO3.nearest(x.reshape(3, 3))" if takes.name == "9d" else "use SO3's from_ and as_ methods"
    )


def _mistakes(claimed: Convention, actual: Convention) -> list[tuple[str, str]]:
    mistakes = [
        (code, f"It {verb} {found}{' in radians' * (said.degrees > found.degrees)}, not {said}.")
        for verb, said, found in zip(("takes", "returns"), claimed[:2], actual[:2], strict=True)
        for code in said.mistakes_for(found)
    ]
    if actual.inverted:
        code = "pose-inverted" if actual.takes.is_pose else "rotation-inverted"
        mistakes.append((code, "It returns the inverse: the transpose, or a passive rotation."))
    return mistakes


def _simplest_conventions(claimed: Convention, x: Array, values: Array) -> list[Convention]:
    results = {form: form.decode(values) for form in claimed.returns.lookalikes()}
    fitting = []
    for takes in claimed.takes.lookalikes():
        for inverted in (False, True):
            exact = Convention(takes, claimed.returns, inverted).exact(x)
            fitting += [
                Convention(takes, returns, inverted)
                for returns, result in results.items()
                if np.nanmedian(result.distance(exact)) < 1e-4
            ]
    fewest = min((len(_mistakes(claimed, each)) for each in fitting), default=0)
    return [each for each in fitting if len(_mistakes(claimed, each)) == fewest]


def _wrong_convention(
    claimed: Convention, followed: list[Convention], probes: Probes, values: Array, fix: str
) -> Iterator[Finding]:
    (x,) = probes.columns
    before = claimed.errors(x, values)
    shows = (probes.regions == ORDINARY) & (before > GROSS)
    if not followed:
        message = "The result is wrong, and follows no other convention."
        yield probes.finding("wrong-result", "error", shows, message, fix, error=before)
        return
    facts = {"error_before": before, "error_after": followed[0].errors(x, values)}
    explanations = [_mistakes(claimed, each) for each in followed]
    if len(followed) > 1:
        candidates = [" ".join(text for _, text in each) for each in explanations]
        message = "It follows another convention, which can be described in several ways."
        yield probes.finding(
            "ambiguous", "error", shows, message, fix, **facts, candidates=candidates
        )
        return
    for code, message in explanations[0]:
        yield probes.finding(code, "error", shows, message, fix, **facts)


def _check_raw_inputs(subject: Subject, returns: Form, probes: Probes) -> Iterator[Finding]:
    """Try numbers as a network or a sum would give them. To refuse them is sound."""
    takes = subject.takes
    if not (takes.is_quaternion or takes.name in ("matrix", "9d") or takes.name.startswith("6d")):
        return
    probes = probes.only(np.flatnonzero(probes.regions == ORDINARY)[:8])
    raw = 2 * probes.columns[0]
    raw[4:] += np.random.default_rng(0).normal(0, 0.3, raw[4:].shape)
    # Whoever asks for a rotation matrix may rely on getting one.
    severity: Severity = "warning" if takes.name == "matrix" else "error"
    when = "when the input is not normalised"
    values = subject.values(raw)
    yield from shared.check_rotations(
        returns, probes._replace(columns=(raw,)), values, severity, when
    )


def _check_gradients(
    subject: Subject, convention: Convention, probes: Probes, fix: str
) -> Iterator[Finding]:
    if subject.has_autodiff:
        probes = probes.only(np.isin(probes.distances, (0, 1e-6, 1e-3, 1)))
    elif subject.dtype == "float64":
        probes = probes.only(np.isin(probes.distances, (1e-3, 1)))
    else:
        return
    (x,) = probes.columns
    if not len(x):
        return
    jacobians = subject.jacobians(x)
    form = convention.returns
    sound = np.stack(
        [differences(lambda y: form.encode(convention.exact(y)), item, form) for item in x]
    )
    freedoms = 6 if subject.takes.is_pose else 3
    tangents = np.linalg.svd(np.nan_to_num(sound))[2][:, :freedoms].mT
    sizes, along, expected = (
        np.linalg.norm(each, axis=(1, 2)) for each in (jacobians, jacobians @ tangents, sound)
    )
    if convention.returns.is_euler or convention.returns.name == "axis-angle":
        # At the singularity of the result itself, no size is the right one.
        distances = rotation_of(convention.exact(x)).distance_to_singularity(
            convention.returns.name
        )
        expected = np.where(distances < 1e-4, np.nan, expected)
    if not subject.has_autodiff:
        # Differences are NaN beside an input that is refused, which says nothing of a gradient.
        sizes = np.where(np.isfinite(sizes), sizes, np.nan_to_num(expected))
    yield from shared.check_gradients(probes, sizes, expected, fix, along)
