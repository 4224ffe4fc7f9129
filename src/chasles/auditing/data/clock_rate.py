"""Clocks that run at different rates, which no constant offset reconciles."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...estimation.clocks import seconds
from ...estimation.closed_form import robust_weights
from ...estimation.fitting import linearized
from ...estimation.noise import lengths, trimmed_rms
from ...estimation.pairs import LAG, ROUNDING
from ..report import Finding
from . import rule
from .track import EVERYWHERE
from .verdict import Verdict


def check_clock_rate(verdict: Verdict, other: str, if_short: bool = False) -> Iterator[Finding]:
    """A score test: one Gauss–Newton step that lets the lag grow with time must pay as a fault."""
    search, fit = verdict.search, verdict.best.fit
    if not search.pairs.has_times or (search.weight < 1 and not if_short):
        return
    errors, jacobian = linearized(*verdict.model, fit.rows)
    times = seconds(search.pairs.times[fit.rows] - search.pairs.times[fit.rows[0]])
    growing = jacobian[..., LAG] * (times - times.mean())[:, None, None, None]
    jacobian = np.concatenate([jacobian, growing], -1)
    sizes = fit.errors + ROUNDING
    roots = (np.sqrt(robust_weights(lengths(errors).T)).T * search.judged / sizes)[..., None]
    system = (jacobian * roots[..., None]).reshape(-1, jacobian.shape[-1])
    steps = [np.linalg.lstsq(system[:, :n], -(errors * roots).ravel())[0] for n in (14, 15)]
    without, left = (
        trimmed_rms(lengths(errors + jacobian[..., : len(x)] @ x).T) + ROUNDING for x in steps
    )
    rate = float(f"{steps[1][-1]:.4g}")
    size = abs(rate) * search.duration
    gain = np.log(without / left)[search.judged].sum()
    if size > rule.SECONDS.least and rule.is_clear(gain, size, rule.SECONDS, search.duration):
        message = (
            f"The clock runs about {abs(rate):.2%} {'fast' if rate < 0 else 'slow'} against the "
            f"{other}'s, so no one offset holds: it changes by {size:.2g} s."
        )
        times_code = f"tr.seconds + (tr.seconds - tr.seconds.mean()) * {rate}"
        fix = f"ch.Trajectory(tr.poses, seconds={times_code})"
        yield Finding("time-offset", "warning", EVERYWHERE, message, {"clock_rate": rate}, fix)
