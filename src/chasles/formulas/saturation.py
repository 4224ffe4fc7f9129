"""Finding where an axis of a gyro or an accelerometer may clip, and how much it may have lost.

No log states the range. But a clipped reading stays level, as high as any before, while the other
axes go on. A motor at its top speed reads the same, so the lost peak is never added to the
readings: it only counts as a variance.
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import maximum, select, sign
from .linear import Vec

# Calibration mixes a little of the other axes into a clipped one, and moves its two limits apart.
_CROSSTALK, _NEAR_THE_END = 0.03, 0.9
_DROPOUT_SECONDS = 0.15


class Plateau(NamedTuple):
    """One axis after a reading. All but the `limit` is zero where it is not level."""

    limit: Scalar = 0.0  # the size of the highest plateau so far, or else the smallest range
    seconds: Scalar = 0.0
    slope: Scalar = 0.0  # on the way in, away from zero
    deviation: Scalar = 0.0  # of the lost peak's integral over time
    variance: Scalar = 0.0  # what this reading adds to the square of that


def is_level(before: Vec, now: Vec, limit: Scalar) -> Condition:
    """Tell whether the first axis of two readings may be clipped."""
    own, *others = map(abs, now - before)
    return (own <= _CROSSTALK * sum(others)) & (abs(now[0]) > _NEAR_THE_END * limit)


def followed(last: Plateau, steps: Vec, *readings: Vec) -> Plateau:
    """Take in the last four readings, with this axis first, and the three steps between them."""
    first, second, before, now = (x[0] for x in readings)
    dt, is_open = steps[2], last.seconds > 0
    # Where no axis changes, as in a simulation or a repeated row, no plateau begins.
    may_begin = (readings[3] - readings[2]).squared_norm() > 0
    is_clipped = is_level(readings[2], readings[3], last.limit) & (is_open | may_begin)
    # A spike has no slope before it, so its own height counts.
    begun = Plateau(0.0, dt, sign(before) * (second - first) / steps[0], abs(before - second) * dt)
    _, seconds, slope, deviation, _ = select(is_open, last, begun)
    seconds += dt
    # Half the area of a parabola that rises so steeply.
    deviation = maximum(deviation, slope * seconds * seconds / 12)
    variance = deviation * deviation - last.deviation * last.deviation
    longer = Plateau(maximum(last.limit, abs(now)), seconds, slope, deviation, variance)
    return select(is_clipped & (dt < _DROPOUT_SECONDS), longer, Plateau(last.limit))
