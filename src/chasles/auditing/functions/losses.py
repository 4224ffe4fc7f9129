"""Checks on a loss between two rotations."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ... import losses
from ...engine.arrays import Array
from ..report import Finding
from . import probes as shared
from .calling import Subject
from .probes import GROSS, ORDINARY, Probes

_ANGLES = [0, 1e-8, 1e-6, 1e-3, 0.1, 0.5, 1, math.pi / 2, 2, 2.5, 3, math.pi - 1e-3, math.pi]
_STEP = 1e-3
_FIX = "ch.losses.geodesic_squared(a, b), on SO3 values"


def check_loss(subject: Subject) -> Iterator[Finding]:
    probes = shared.pair_probes(subject, _ANGLES)
    a, b = probes.columns
    values = subject.values(a, b)
    yield from shared.check_finite(subject, probes, values, _FIX)
    if not np.isfinite(values).any():
        return
    table = values.reshape(len(_ANGLES), -1)
    span = np.nanmax(values) - np.nanmin(values)
    if not span > 0:
        message = "The loss does not depend on the rotations."
        yield probes.finding("wrong-result", "error", values == values, message, _FIX, loss=values)
        return

    if (twins := subject.takes.twin(a)) is not None:
        changed = subject.values(twins, b)
        if (shows := abs(changed - values) > GROSS * span).any():
            other = probes._replace(columns=(twins, b))
            yield shared.twin_finding(subject.takes, other, shows, _FIX, loss=changed, was=values)
    at_equal = np.tile(table[0], len(_ANGLES))
    if (shows := values < at_equal - GROSS * span).any():
        message = "The loss is smaller for different rotations than for equal ones."
        facts = {"loss": values, "loss_when_equal": at_equal}
        yield probes.finding("wrong-result", "error", shows, message, _FIX, **facts)
    least = np.repeat(np.nanmin(table, 1), table.shape[1])
    if (shows := values > least + 5 * GROSS * span).any():
        message = "Pairs that are the same angle apart get different losses."
        facts = {"loss": values, "least_at_this_angle": least}
        yield probes.finding("uneven-loss", "warning", shows, message, _FIX, **facts)
    else:
        yield from _check_against_known(subject, probes, values)
    yield from _check_gradients(subject, probes, np.isfinite(values))


def _check_against_known(subject: Subject, probes: Probes, values: Array) -> Iterator[Finding]:
    """If it is a multiple of one of the library's losses, its accuracy can be measured."""
    a, b = map(subject.takes.decode, probes.columns)
    ordinary = probes.regions == ORDINARY
    for name in losses.__all__:
        exact = getattr(losses, name)(a, b)
        errors = abs(values / np.nanmedian((values / exact)[ordinary]) - exact)
        if np.nanmax(errors[ordinary]) < 1e-4:
            fix = f"ch.losses.{name}(a, b), on SO3 values"
            yield from shared.check_accuracy(probes, errors, subject.tolerance, fix)


def _check_gradients(subject: Subject, probes: Probes, valid: Array) -> Iterator[Finding]:
    ahead, behind = (
        subject.values(*shared.pair_probes(subject, [x + step for x in _ANGLES]).columns)
        for step in (_STEP / 2, -_STEP / 2)
    )
    # Only the slope along the group moves a rotation.
    slopes = abs(ahead - behind) / _STEP
    usual = np.nanmedian(slopes[probes.distances == math.pi / 2])
    sizes = np.nan_to_num(slopes)
    if subject.has_autodiff:
        sizes = np.linalg.norm(subject.jacobians(*probes.columns), axis=(1, 2))
    # A loss may level off at its minimum, and at a half turn it has a ridge.
    must_slope = (probes.distances >= 0.5) & (probes.distances < math.pi)
    along = np.where(must_slope, slopes * (sizes != 0), np.nan)[valid]
    expected = np.full(len(along), usual)
    yield from shared.check_gradients(probes.only(valid), sizes[valid], expected, _FIX, along)
