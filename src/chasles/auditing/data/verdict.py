"""Choosing among explanations by how much of the error each leaves."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ..report import Finding, Severity
from .faults import Explanation, codes_of, described
from .track import EVERYWHERE

FEWEST_SAMPLES = 8
MAYBE_DRIFT = " On so short a recording, that may be only drift."
_CANDIDATES_SHOWN = 8


class Verdict(NamedTuple):
    """`tied` indexes the simplest explanations that fit, of which `best` is the plainest."""

    explanations: list[Explanation]
    misfits: Array
    best: int
    tied: list[int]
    # The explanations that do not fit clearly worse, however many faults they need.
    possible: list[int]
    # The tied explanations have the same codes, but would repair differently.
    variants_differ: bool = False

    @property
    def faults(self) -> Explanation:
        return self.explanations[self.best]

    @property
    def is_decided(self) -> bool:
        return len(self._tied_codes()) == 1 and not self.variants_differ

    def with_variants_apart(self) -> Verdict:
        """Leave tied variants open, except twins that differ by frames and so fit equally."""
        are_twins = np.allclose(self.misfits[self.tied], self.misfits[self.best], 1e-3, 0)
        return self._replace(variants_differ=self.is_decided and not are_twins)

    def _tied_codes(self) -> set[tuple[str, ...]]:
        return {codes_of(self.explanations[i]) for i in self.tied}

    def findings(self, sure: bool, **evidence: Any) -> Iterator[Finding]:
        """Name the faults, or list the candidates."""
        own = codes_of(self.faults)
        if not own:
            return
        rivals = [i for i, each in enumerate(self.explanations) if _is_rival(codes_of(each), own)]
        if not self.is_decided:
            # One of the candidates may be no fault, but a lawful change of frame.
            is_lawful = ("frame-change",) in self._tied_codes()
            severity: Severity = "warning" if is_lawful else "error"
            message = "The data do not fit as they are, but cannot tell these explanations apart."
            fix = "choose a candidate, or audit a motion with positions and turns about all axes"
            facts = {**evidence, **self.listed(self.tied)}
            yield Finding("ambiguous", severity, EVERYWHERE, message, facts, fix)
            for code in sorted(set(own).intersection(*self._tied_codes()) - {"frame-change"}):
                message = "Every explanation that fits has a fault of this kind."
                yield Finding(code, "error", EVERYWHERE, message, evidence, fix)
            return
        rival = min(rivals, key=lambda i: self.misfits[i])
        evidence["margin"] = self.misfits[rival] / self.misfits[self.best]
        evidence["next_best"] = " and ".join(codes_of(self.explanations[rival])) or "no fault"
        if len(self.tied) > 1:
            evidence["equal_variants"] = len(self.tied)
        if not sure and len(self.tied) > 1:
            evidence["candidates"] = self.listed(self.tied)["candidates"]
        for fault in self.faults:
            for code in fault.codes:
                severity = "warning" if code == "frame-change" else "error"
                yield Finding(code, severity, EVERYWHERE, fault.message, evidence, fault.fix, sure)

    def listed(self, indices: list[int]) -> dict[str, list[str]]:
        """Describe one explanation of each kind before any second one."""
        kinds = [codes_of(self.explanations[i]) for i in indices]
        order = sorted(range(len(indices)), key=lambda k: kinds[:k].count(kinds[k]))
        shown = [described(self.explanations[indices[k]]) for k in order[:_CANDIDATES_SHOWN]]
        return {"codes": [" and ".join(kind) for kind in dict.fromkeys(kinds)], "candidates": shown}


def _is_rival(codes: tuple[str, ...], own: tuple[str, ...]) -> bool:
    return codes != own and len(codes) <= len(own)


def clear_margin(samples: int) -> float:
    """Return the ratio of two errors that chance does not reach with this many samples."""
    return max(1.5, math.exp(4 / math.sqrt(samples)))


def caution(duration: float, is_slight: bool = False) -> float:
    """Return how many times clearer a fitted constant must be on only this many seconds of data.

    An estimator's errors change slowly, so for a while they look constant, however dense the
    samples. Slight ones last longest.
    """
    return max(1.0, (60 if is_slight else 20) / max(duration, 1e-3))


def decide(
    explanations: list[Explanation],
    misfits: Array,
    margin: float,
    oddness: Array,
    extra_changes: Any = 0,
) -> Verdict:
    """Take the fewest changes that fit within `margin` of the best, and of those the least odd."""
    kinds = [set(codes_of(each)) for each in explanations]
    possible = np.flatnonzero(misfits <= margin * misfits.min()).tolist()
    # Each fault must earn its place, or noise would add a second one to every first.
    enough = {frozenset(kinds[i]) for i in possible}
    needed = np.array([not any(other < kind for other in enough) for kind in kinds])
    changes = np.where(needed, np.array(list(map(len, kinds))) + extra_changes, np.inf)
    simplest = changes == changes[possible].min()
    least = misfits[simplest].min()
    tied = np.flatnonzero(simplest & (misfits <= margin * least)).tolist()
    if not kinds[tied[0]]:
        tied = tied[:1]
    tied.sort(key=lambda i: (misfits[i] > 1.1 * least, oddness[i]))
    return Verdict(explanations, misfits, tied[0], tied, possible)
