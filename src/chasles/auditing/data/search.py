"""Undoing each explanation, calibrating what results, and comparing them by the rule."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...estimation.clocks import seconds
from ...estimation.closed_form import Paths, Turns
from ...estimation.fitting import Fit, fit
from ...estimation.gyro_pairs import GyroPairs
from ...estimation.noise import lengths, trimmed_rms
from ...estimation.pairs import FEWEST_SAMPLES, LAG, ROUNDING, UNRELATED, Frames, Pairs, Start
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from . import rule
from .axes import turn_charges
from .faults import LEFT_HANDED, Explanation, codes_of, split_worlds, undone, with_mirrors
from .track import Track

# How much work is done: the rows and the explanations of the closed forms, and of the full fits.
_ROUGH_ROWS, _MIRRORED = 100, 8
_ROWS, _MOST_FITS = 400, 14
# Once a clock leaves less than this share of the motion unexplained, no other is tried.
_EXPLAINED = 0.1
# Without turns to judge them by, the faults that only reread angles would just fit the noise.
_PLAIN_CODES = {"quaternion-order", "rotation-inverted", "pose-inverted"}


class Screen(NamedTuple):
    """The explanations that are worth a look at one offset, fitted in closed form."""

    offset: int
    explanations: list[Explanation]
    start: Start
    judged: Array
    """The channels that some explanation makes sense of."""
    misfits: Array
    costs: Array
    gain: float
    """How much better the cheapest is than no relation between the records."""


class Candidate(NamedTuple):
    faults: Explanation
    fit: Fit
    misfit: float
    cost: float


class Search:
    """`candidates` are the calibrated explanations, the cheapest first."""

    def __init__(self, track: Track, pairs: Pairs, explanations: list[Explanation]) -> None:
        self.track, self.pairs, self._explanations = track, pairs, explanations
        self._poses, self._stored = track.trajectory.poses, track.stored()
        # A few rows without times are separate poses, and no motion that could lag.
        self._held = [] if pairs.has_times or len(self._poses) > rule.FULL_SAMPLES else [*LAG]
        screen = self._on_best_clock()
        self._rows, best = pairs.rows(screen.offset, _ROWS), int(screen.costs.argmin())
        # A wrong clock hides a wrong convention and the reverse, so settle them in turns.
        first = self._calibrated(screen, best)
        if first and self._cost_of_lag(screen, first) > rule.TIE / 2:
            screen, first = self._screen(first.offset) or screen, None
            self._rows = pairs.rows(screen.offset, _ROWS)
        elif first:
            screen = screen._replace(offset=first.offset)
        self.judged, self.spread = screen.judged, screen.start.spread
        self.duration = pairs.duration(self._rows)
        self.weight = self._weight(self._rows)
        self.candidates = sorted(self._candidates(screen, {best: first}), key=lambda x: x.cost)
        if not self.candidates:
            raise self._no_overlap()

    def within(self, is_used: Array) -> Search:
        return Search(self.track, self.pairs.within(is_used), self._explanations)

    def poses_at(self, faults: Explanation, rows: Array) -> Any:
        return self.undone([faults], rows)[0]

    def undone(self, explanations: list[Explanation], rows: Array) -> Any:
        stored = None if self._stored is None else self._stored[rows]
        return undone(explanations, self._poses[rows], stored)

    def gain(
        self, chosen: Candidate, held: Array, offset: int | None = None, **values: Any
    ) -> float:
        """Return how much the cost rises when some unknowns are held at other values."""
        offset = chosen.fit.offset if offset is None else offset
        other = self._fit(chosen.faults, offset, chosen.fit.frames._replace(**values), [*held])
        return self._misfit(other) - chosen.misfit if other else math.inf

    def pairs_for(self, faults: Explanation) -> Any:
        return self.pairs.mirrored() if LEFT_HANDED in faults else self.pairs  # type: ignore[attr-defined]

    def _weight(self, rows: Array) -> float:
        return rule.weight(self.pairs.duration(rows), len(rows))

    def _misfit(self, found: Fit) -> float:
        return self.weight * float(found.misfit[self.judged].sum())

    def _fit(self, faults: Explanation, offset: int, frames: Frames, held: list[int]) -> Fit | None:
        pairs, poses_at = self.pairs_for(faults), partial(self.poses_at, faults)
        return fit(pairs, poses_at, self._rows, offset, frames, [*self._held, *held])

    def _calibrated(self, screen: Screen, i: int) -> Fit | None:
        return self._fit(screen.explanations[i], screen.offset, screen.start.frames.at(i), [])

    def _candidates(self, screen: Screen, known: dict[int, Fit | None]) -> Iterator[Candidate]:
        """Fit the data as they are, and the best of each kind before any second one."""
        seen: Counter[tuple[str, ...]] = Counter()
        ranked, best = [], screen.costs.argmin()
        is_close = screen.costs < screen.costs[best] + rule.FAULT_COST + rule.TIE
        is_close |= (screen.misfits < screen.misfits[best] + rule.TIE / 2) & (best > 0)
        for i in np.argsort(screen.costs, kind="stable").tolist():
            seen[kind := codes_of(screen.explanations[i])] += 1
            if kind and is_close[i]:
                ranked.append((screen.costs[i] + rule.TIE * (seen[kind] - 1), i))
        for _, i in [(0, 0), *sorted(ranked)[: _MOST_FITS * bool(screen.judged.any())]]:
            if found := known.get(i) or self._calibrated(screen, i):
                faults, misfit = screen.explanations[i], self._misfit(found)
                charge = self._charges([faults], found.frames.body[None], screen.judged)[0]
                yield Candidate(faults, found, misfit, misfit + charge)

    def _charges(self, explanations: list[Explanation], bodies: SO3, judged: Array) -> Array:
        counts = np.array([sum(fault.charge for fault in each) for each in explanations], float)
        if isinstance(self.pairs, GyroPairs):
            is_mirror = np.array([LEFT_HANDED in each for each in explanations])
            counts += turn_charges(bodies, is_mirror)
        elif judged.sum() == 2:
            # Without a path to fix the world, a turn of the body says little about a fault.
            counts += turn_charges(bodies)
        return rule.FAULT_COST * counts

    def _on_best_clock(self) -> Screen:
        units = [x for x in self._explanations if codes_of(x) == ("angle-unit",)][:1]
        readings = [partial(self.poses_at, x) for x in [(), *units * (self._stored is not None)]]
        screens = []
        for offset in [0] if self._held else self.pairs.likely_offsets(readings):
            if (screen := self._screen(offset)) and (not offset or screen.gain > 0):
                screens.append(screen)
                if screen.start.shares()[screen.costs.argmin()].max() < _EXPLAINED:
                    break
        if not screens:
            raise self._no_overlap()
        return max(screens, key=lambda screen: screen.gain)

    def _cost_of_lag(self, screen: Screen, found: Fit) -> float:
        """Return by how much the screen's rougher offset has raised the log of the errors."""
        slopes = self.pairs.by_channel(self.pairs.reference_at(found.rows, found.offset)[1])[..., 0]
        lagging = trimmed_rms(lengths(slopes).T) * seconds(found.offset - screen.offset)
        errors = (found.errors + ROUNDING) * self.pairs.error_units(found.frames)
        return float(np.log(np.hypot(1, lagging / errors))[screen.judged].sum())

    def _no_overlap(self) -> ValueError:
        other = "gyro" if isinstance(self.pairs, GyroPairs) else "reference"
        return ValueError(
            f"the trajectory and the {other} share too little time, fewer than {FEWEST_SAMPLES} "
            "samples, and no shift in time makes their motions match clearly"
        )

    def _screen(self, offset: int) -> Screen | None:
        pairs, rows = self.pairs, self.pairs.rows(offset, _ROUGH_ROWS)
        if len(rows) < FEWEST_SAMPLES:
            return None
        reference, weight = pairs.reference_at(rows, offset)[0], self._weight(rows)
        explanations = self._explanations
        if pairs.channels == 2 and pairs.has_turns:
            explanations = self._shortlist(rows, SE3._wrap(reference))
        observed = pairs.observed(self.undone(explanations, pairs.ends(rows)), rows)
        if isinstance(pairs, GyroPairs):
            explanations = [*explanations, *((*each, LEFT_HANDED) for each in explanations)]
            observed = np.concatenate([observed, -observed])
        start = pairs.start(observed, reference)
        judged = start.shares().min(0) < UNRELATED
        if pairs.channels == 2 and is_orbit(SE3._wrap(reference)):
            judged[1] = False
        misfits = weight * np.log(start.shares()[:, judged]).sum(-1)
        costs = misfits + self._charges(explanations, start.frames.body, judged)
        # Among all the shifts of a long reference, one roughly suits any short stretch.
        charge = rule.FAULT_COST * (abs(offset) > pairs.step)
        charge += rule.FAR_COST * (1 - weight) * (abs(seconds(offset)) > pairs.duration(rows))
        gain = -misfits[costs.argmin()] - charge
        return Screen(offset, explanations, start, judged, misfits, costs, gain)

    def _shortlist(self, rows: Array, reference: SE3) -> list[Explanation]:
        """Rule out most explanations by their rotations, and add those that only paths show."""
        everything = self._explanations
        poses = self.undone(everything, rows)
        turns = Turns(poses.rotation, reference.rotation)
        charges = np.array([sum(fault.charge for fault in each) for each in everything])
        costs = self._weight(rows) * np.log(turns.error) + rule.FAULT_COST * charges
        good = np.argsort(costs, kind="stable")
        good = good[costs[good] < costs.min() + 3 * rule.FAULT_COST]
        good = good[turns.error[good] < UNRELATED * turns.spread].tolist()
        plain = [i for i, each in enumerate(everything) if {*codes_of(each)} <= _PLAIN_CODES]
        result = [everything[i] for i in sorted({*plain, *good})]
        singles = [everything[i] for i in good if len(everything[i]) < 2][:_MIRRORED] or [()]
        result += [x for each in singles for x in with_mirrors(each)]
        # A batch of one would compile kernels of its own.
        turns = Turns(poses.rotation[:2], reference.rotation)
        apart = (
            turns.world.inv() @ Paths(poses.translation[:2], reference.translation, turns).world
        )[0]
        return [*result, (split_worlds(apart),)] if apart.angle() > rule.NEAR_AXES else result


def is_orbit(poses: SE3) -> bool:
    """Tell whether a body turns about a fixed point, so that its path is all lever."""
    axes, path = (x - x.mean(0) for x in (poses.rotation.as_matrix(), poses.translation))
    lever = np.linalg.lstsq(axes.reshape(-1, 3), path.ravel())[0]
    return bool(np.linalg.norm(path - axes @ lever) < rule.ALL_LEVER * np.linalg.norm(path))
