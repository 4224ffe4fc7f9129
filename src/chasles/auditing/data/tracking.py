"""Stretches in which a trajectory does not follow its reference, although the rest does."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...engine.arrays import Array
from ...estimation.agreement import strays
from ..report import Finding, Severity
from .clock_rate import check_clock_rate
from .verdict import Verdict

_PARTS = 4


def check_tracking(whole: Verdict) -> list[Finding]:
    """A long loss spoils the fit of the whole. Then the part that explains the most takes over."""
    search, rest = whole.search, whole
    if search.weight < 1:
        return []

    def lost(by: Verdict) -> Array:
        return strays(
            search.pairs, *by.model[1:], np.where(by.search.judged, search.spread, np.inf)
        )

    def fitting(*masks: Array) -> list[Verdict]:
        verdicts = []
        for mask in masks:
            # A part may share no time with the reference.
            with suppress(ValueError):
                verdicts.append(Verdict(search.within(mask)))
        return [x for x in verdicts if x.fits]

    if not whole.fits:
        parts = np.linspace(0, _PARTS, len(search.pairs.times), endpoint=False).astype(int)
        masks = sorted(map(lost, fitting(*(parts == i for i in range(_PARTS)))), key=np.sum)
        if not (found := fitting(*(~x for x in masks[:1]))):
            return []
        (rest,) = found
    # On a clock at another rate, any one part fits and the others stray.
    if not (is_lost := lost(rest)).any() or any(check_clock_rate(rest, "", if_short=True)):
        return []
    message = (
        f"{is_lost.mean():.0%} of the poses do not follow the reference's, although the rest do: "
        "one of the two lost its tracking there, or went on in a new map."
    )
    track = search.track
    where = "; ".join(track.where(x - [0, 1]).replace(",", " to") for x in _runs(is_lost))
    valid = "[np.isfinite(tr.poses.angle())]" * bool(track.past_hidden)
    fix = f"tr{valid}[np.r_[{', '.join(f'{a}:{b}' for a, b in _runs(~is_lost))}]]"
    severity: Severity = "warning" if whole.fits else "error"
    finding = Finding("tracking-lost", severity, where, message, {"count": is_lost.sum()}, fix)
    return [finding] if whole.fits else [finding, *rest.faults({}, sure=False).findings]


def _runs(mask: Array) -> Array:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
