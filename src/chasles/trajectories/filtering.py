"""Low-pass filtering of rotations and poses, between their gaps."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.arrays import backend_of
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..formulas import lowpass as formulas
from ..formulas.lowpass import Information
from ..formulas.operands import matrix, scalar, vector
from ..groups.se3 import SE3
from . import clock
from .gaps import Stretches

_INFORMATION, _WEIGHT = (matrix("the matrix", 2), vector("the vector", 2)), scalar("the weight")
_filter = Recurrence(
    "lowpass",
    formulas.step,
    Information._make(_INFORMATION),
    scalar("dt"),
    scalar("the change"),
    _WEIGHT,
)
_correction = Kernel(
    "lowpass",
    lambda *x: formulas.correction(Information(*x[:2]), Information(*x[2:4]), x[4]),
    *_INFORMATION * 2,
    _WEIGHT,
)


def lowpass(runs: Stretches, poses: Any, usual_ns: int, hz: float) -> Any:
    """Filter the running total of the turns, and the positions, and correct each pose by that."""
    usual = usual_ns / clock.NS_PER_SECOND
    if not 0 < hz < 0.5 / usual:
        raise ValueError(f"hz must be above 0 and below half the rate, {0.5 / usual:g}, not {hz}")
    if not len(runs.times):
        return poses
    # At even times, the gain is 1 / (1 + bend / (2π f₀ step)⁴). This makes it 1 / √2 at `hz`.
    angle = 2 * math.pi * hz * usual
    bend = 3 * (2 * math.sin(angle / 2)) ** 4 / (2 + math.cos(angle))
    steps = np.pad(np.diff(runs.times) / usual_ns * (bend / (math.sqrt(2) - 1)) ** 0.25, 1)
    steps[runs.starts] = 0
    weights = (steps[:-1] + steps[1:]) / np.maximum(np.sign(steps[:-1]) + np.sign(steps[1:]), 1)

    seen, xp = runs.poses, backend_of(poses._data).xp
    turns = seen.rotation if isinstance(seen, SE3) else seen
    changes = turns[1:].minus(turns[:-1], frame="space")
    if isinstance(seen, SE3):
        changes = xp.concatenate([changes, seen.translation[1:] - seen.translation[:-1]], -1)
    zero = seen.identity(1, like=seen).log()
    changes = xp.concatenate([zero, changes, zero])
    dt, weight = steps[:, None], np.pad(weights, 1)[:, None]
    no_information: Any = Information._make([np.zeros((2, 2)), np.zeros(2)])
    before = _filter(no_information, dt[:-1], changes[:-1], weight[:-2])
    after = _filter(no_information, -dt[1:], -changes[1:], weight[2:], backwards=True)
    corrections = _correction(*before, *after, weight[1:-1])

    result = turns.plus(corrections[:, :3], frame="space")
    if isinstance(seen, SE3):
        result = SE3.from_parts(result, seen.translation + corrections[:, 3:])
    result = result.like(poses)
    return result if runs.rows is None else poses.replace(runs.rows, result)
