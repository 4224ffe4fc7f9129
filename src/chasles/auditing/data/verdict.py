"""What a search has decided, in findings, and the repairs that stand a check."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...estimation.agreement import Agreement, agreement
from ...estimation.clocks import seconds
from ...estimation.closed_form import fit_frames
from ...estimation.fitting import Fit
from ...estimation.gyro_pairs import GyroPairs
from ...estimation.pairs import BODY, FEWEST_SAMPLES, LAG, Pairs, PosesAt
from ...estimation.pose_pairs import ROW_NS
from ...estimation.wording import with_sigma
from ...groups.se3 import SE3
from ...io.options import option
from ...trajectories import Trajectory, clock
from ..report import Finding, Severity
from . import rule
from .faults import LEFT_HANDED, POSE_INVERTED, codes_of, described, undone
from .search import Candidate, Search
from .track import EVERYWHERE

MAYBE_DRIFT = " That may be only the estimator's drift."
_CANDIDATES_SHOWN = 8
_MEASURED_ROWS = 20_000


class Step(NamedTuple):
    """Findings, and the change that repairs them if they are sure."""

    findings: Sequence[Finding]
    change: Callable[[Trajectory], Trajectory] | None = None


class Verdict:
    """`tied` are the explanations that cost alike, of which `best` needs the plainest frames."""

    def __init__(self, search: Search) -> None:
        # A free turn of the positions can mimic a named fault, so it must fit better than all.
        named = [x for x in search.candidates if codes_of(x.faults) != ("frame-change",)]
        limit = min((x.misfit for x in named), default=np.inf) - rule.TIE
        everything = search.candidates if search.candidates[0].misfit < limit else named
        self.search, least = search, everything[0].cost
        near = [x for x in everything if x.cost < least + rule.TIE]
        # Without a path, every fault of the rotations has an alias in other axes.
        if near[0].faults and search.judged.sum() == 2:
            near += [x for x in everything[len(near) :] if _is_alias(x, near)]
        kinds = [set(codes_of(x.faults)) for x in near]
        # Each fault must earn its place, or noise would add a second one to every first.
        self.tied = [
            x for x, own in zip(near, kinds, strict=True) if not any(k < own for k in kinds)
        ]
        self.best = min(self.tied, key=self._implausibility)
        # Where a turned body and a fault fit alike, neither is to be undone.
        is_turned = self.best.fit.frames.body.angle() > rule.LARGE_TURN
        self.rivals = [x for x in near if x.faults] if is_turned and not self.best.faults else []
        self.is_decided = len({codes_of(x.faults) for x in self.tied + self.rivals}) == 1
        self.sure = self.is_decided and self._repair_alike()

    def _implausibility(self, candidate: Candidate) -> tuple[bool, float]:
        frames, least = candidate.fit.frames, self.tied[0].cost
        return candidate.cost > least + rule.TIE / 4, 2 * frames.body.angle() + frames.world.angle()

    @property
    def model(self) -> tuple[Pairs, PosesAt, Fit]:
        """The pairs, the poses without the best explanation's faults, and their fit."""
        search, faults = self.search, self.best.faults
        return search.pairs_for(faults), partial(search.poses_at, faults), self.best.fit

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(*self.model)

    @property
    def fits(self) -> bool:
        """Whether the best explanation leaves no large error."""
        is_poor = self.agreement.unexplained.any() or self.best.fit.errors[0] > rule.LARGE_ERROR
        return not is_poor and codes_of(self.best.faults) != ("frame-change",)

    @property
    def is_body_observable(self) -> bool:
        return bool(np.isfinite(self.best.fit.sigma(np.eye(14)[BODY])).all())

    def _repair_alike(self) -> bool:
        """Tell whether the tied variants differ only by frames, which are known or not needed."""
        if len(self.tied) == 1:
            return True
        fit, with_path = self.best.fit, self.search.pairs.channels == 2
        poses = self.search.undone([x.faults for x in [self.best, *self.tied]], fit.rows)
        poses = poses if isinstance(poses, SE3) else SE3.from_rotation(poses)
        apart = fit_frames(poses[1:], poses[0], with_path).errors.max(0)
        are_twins = (apart < fit.errors * self.search.weight**2 / 2 + 1e-5).all()
        return bool(
            are_twins
            and (self.is_body_observable or self._implausibility(self.best)[1] < rule.NEAR_AXES)
        )

    def faults(self, evidence: dict[str, Any], sure: bool = True) -> Step:
        """Name the faults, or list the candidates."""
        own, best = codes_of(self.best.faults), self.best
        fix = "choose a candidate, or audit a longer motion with positions and turns about all axes"
        if not self.is_decided:
            severity: Severity = "error" if own else "warning"
            message = "The data do not fit as they are, but cannot tell these explanations apart."
            facts = {**evidence, **_listed(self.tied + self.rivals)}
            findings = [Finding("ambiguous", severity, EVERYWHERE, message, facts, fix)]
            message = "Every explanation that fits has a fault of this kind."
            shared = set(own).intersection(*(codes_of(x.faults) for x in self.tied))
            findings += [
                Finding(x, "error", EVERYWHERE, message, evidence, fix) for x in sorted(shared)
            ]
            return Step(findings)
        others = [x for x in self.search.candidates if codes_of(x.faults) != own]
        if rivals := [x for x in others if len(codes_of(x.faults)) <= len(own)]:
            margin = np.exp((rivals[0].misfit - best.misfit) / self.search.weight)
            next_best = " and ".join(codes_of(rivals[0].faults)) or "no fault"
            evidence = {**evidence, "margin": margin, "next_best": next_best}
        if not self.sure:
            evidence = {**evidence, "candidates": _listed(self.tied)["candidates"]}
        faults = tuple(fault for fault in best.faults if fault is not LEFT_HANDED)
        sure, track, is_inverse = sure and self.sure, self.search.track, faults == (POSE_INVERTED,)
        is_lossy = sure and not is_inverse and track.trajectory._covariances is not None
        remark = " The repair drops the covariances, which described other poses." * is_lossy
        fixes = {fault: fault.fix for fault in faults}
        if is_inverse and track.recording:
            fixes[POSE_INVERTED] = (
                f"{option('inverted', not track.recording.inverted)}, or tr.inv()"
            )
        findings = [
            Finding(code, "error", EVERYWHERE, fault.message + remark, evidence, fixes[fault], sure)
            for fault in faults
            for code in fault.codes
        ]
        stored = track.stored()

        def change(tr: Trajectory) -> Trajectory:
            if is_inverse:
                return tr.inv()
            return tr._with(undone([faults], tr.poses, stored)[0], tr._times)

        return Step(findings, change)

    @property
    def hidden(self) -> list[Candidate]:
        """The single faults that fit as well as the best explanation, if that has none."""
        alike = [x for x in self.search.candidates if x.misfit < self.best.misfit + rule.TIE]
        return [x for x in alike if len(codes_of(x.faults)) == 1 and not self.best.faults]

    def blind_spots(self, evidence: dict[str, Any]) -> Iterator[Finding]:
        """Say which faults would not have shown, so that no error is not mistaken for no fault."""
        if self.hidden and self.is_decided:
            message = "No convention is seen to be wrong, but this motion would hide these faults."
            fix = "audit a motion that turns about all axes, on a path that is not flat"
            facts = {**evidence, "codes": _listed(self.hidden)["codes"]}
            yield Finding("ambiguous", "note", EVERYWHERE, message, facts, fix)

    def offset(self, other: str, tolerated_ns: float, may_repair: bool = True) -> Step:
        """Report the offset between the clocks, which is no error up to `tolerated_ns`."""
        search, fit = self.search, self.best.fit
        offset, (sigma,) = self._in_whole_frames(), fit.sigma(np.eye(14)[LAG])
        size = abs(seconds(offset))
        is_apart = search.pairs.covers(fit.rows, 0).sum() < FEWEST_SAMPLES
        # The speeds can fix an offset to a step where the fit cannot refine it.
        doubt = rule.SIGNIFICANT * sigma if sigma < np.inf else seconds(search.pairs.step)
        if not is_apart and size <= max(doubt, rule.SECONDS.least):
            return Step([])
        gain = search.gain(self.best, LAG, offset=0)
        sure = is_apart or rule.is_clear(gain, size, rule.SECONDS, search.duration)
        severity: Severity = "error" if sure and abs(offset) > tolerated_ns else "warning"
        if not search.pairs.has_times:
            # There is nothing to shift, and no pose to fill the end with.
            rows = offset / ROW_NS
            message = f"Row i matches the reference's row i {'+-'[rows < 0]} {abs(rows):.3g}."
            fix = (
                f"give the file times, with {option('rate')} or {option('times')}, and audit again"
            )
            return Step(
                [Finding("time-offset", severity, EVERYWHERE, message, {"offset_rows": rows}, fix)]
            )
        fitted, sigma = abs(seconds(fit.offset)), fit.offset_sigma
        amount = with_sigma(fitted, sigma) if sigma < np.inf else f"about {fitted:.6g}"
        message = (
            f"The times are {amount} s {'late' if offset < 0 else 'early'} against the {other}."
        )
        if abs(size - fitted) > sigma:
            message += f" The fix takes {size:.6g} s, which puts the samples of the two together."
        message += "" if sure else " That may be only latency."
        facts = {"offset_s": seconds(offset), "sigma_s": sigma}
        sure = sure and may_repair and (other == "reference" or severity == "error")
        finding = Finding(
            "time-offset", severity, EVERYWHERE, message, facts, f"tr.shifted(ns={offset})", sure
        )
        return Step([finding], lambda tr: tr.shifted(ns=offset))

    def _in_whole_frames(self) -> int:
        """Two records of the same frames are off by whole frames, if that fits as well."""
        pairs, fit = self.search.pairs, self.best.fit
        times = pairs.times[fit.rows] + fit.offset
        misses = pairs.reference_times[clock.nearest(pairs.reference_times, times)] - times
        miss = int(np.median(misses))
        if np.median(abs(misses - miss)) * 20 < pairs.reference_step > 4 * abs(miss):
            is_as_good = (
                self.search.gain(self.best, LAG, offset=fit.offset + miss) < rule.FAULT_COST
            )
            return fit.offset + miss * is_as_good
        return fit.offset


def _is_alias(other: Candidate, near: list[Candidate]) -> bool:
    """Tell whether usual faults of another kind fit as well, with no more frames turned.

    The data then favour neither, and the number of faults alone rules out no cause.
    """
    turned = [sum(x.angle() > rule.LARGE_TURN for x in y.fit.frames[:2]) for y in (other, *near)]
    is_usual = turned[0] <= min(turned) and not any(x.extra_charge for x in other.faults)
    is_new = codes_of(other.faults) != codes_of(near[0].faults)
    return bool(is_usual and is_new and other.misfit < near[0].misfit + rule.TIE / 2)


def _listed(candidates: list[Candidate]) -> dict[str, list[str]]:
    """Describe one explanation of each kind before any second one."""
    kinds = [codes_of(x.faults) or ("frame-change",) for x in candidates]
    order = sorted(range(len(kinds)), key=lambda k: kinds[:k].count(kinds[k]))
    shown = [described(candidates[k].faults) for k in order[:_CANDIDATES_SHOWN]]
    return {"codes": [" and ".join(kind) for kind in dict.fromkeys(kinds)], "candidates": shown}


def repair(
    search: Search, steps: list[Step], errors: Callable[[Array, Array], dict[str, float]]
) -> list[Finding]:
    """Apply the sure steps, less as many from the end as it takes to raise none of the `errors`."""
    track, pairs = search.track, search.pairs
    # A gyro's errors are trimmed, which amid rest would trim the motion.
    with_rest = not isinstance(pairs, GyroPairs)

    def measured(trajectory: Trajectory) -> dict[str, float]:
        offset = int(trajectory.times_ns[0] - pairs.times[0]) if pairs.has_times else 0
        if len(rows := pairs.rows(offset, _MEASURED_ROWS, with_rest)) < FEWEST_SAMPLES:
            return {}
        estimate = pairs.observed(trajectory.poses[pairs.ends(rows)], rows)
        return errors(estimate, pairs.reference_at(rows, offset)[0])

    sure = [step for step in steps if step.change and any(x.sure for x in step.findings)]
    stages = [track.trajectory]
    for step in sure:
        stages.append(step.change(stages[-1]))  # type: ignore[misc]
    before = measured(stages[0]) if sure else {}
    while sure:
        after = measured(stages[-1])
        if all(after.get(name, np.inf) <= rule.NO_WORSE * x + 1e-9 for name, x in before.items()):
            break
        del sure[-1], stages[-1]
    track.trajectory, findings = stages[-1], []
    for step in steps:
        for x in step.findings:
            if any(step is each for each in sure):
                figures = {f"{name}_before": value for name, value in before.items()}
                figures |= {f"{name}_after": value for name, value in after.items()}
                x = replace(x, evidence=x.evidence | figures)
            elif x.sure:
                message = f"{x.message} Its fix alone makes the fit worse."
                x = replace(x, sure=False, message=message)
            findings.append(x)
    return findings
