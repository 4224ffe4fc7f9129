"""Finding where an axis of a gyro or an accelerometer clips, and what was lost beyond its range.

No log states the range. But a clipped reading stays level, as high as any before, while the other
axes go on. The lost peak is a cubic Hermite curve, from the slopes on either side of that plateau.
A true peak that passes for a plateau already lies on its curve, so next to nothing is added to it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Condition, Scalar
from ..engine.scalars import maximum, minimum, not_, select, sign
from .linear import Vec

# Calibration mixes a little of the other axes into a clipped one, and moves its two limits apart.
_CROSSTALK, _NEAR_THE_END = 0.03, 0.9
# In seconds. A limb's motion keeps no slope for longer.
_FORESIGHT = 0.15


class Plateau(NamedTuple):
    """One axis after a reading. Slopes count away from zero, and areas are integrals over time."""

    limit: Scalar = 0.0  # the size of the highest plateau so far, or else the smallest range
    # The open plateau, if its `length` in readings is not zero.
    length: Scalar = 0.0
    seconds: Scalar = 0.0
    slope: Scalar = 0.0  # on the way in
    doubt: Scalar = 0.0  # the standard deviation of the lost area
    half_before: Scalar = 0.0  # half the size of the reading before it
    read_area: Scalar = 0.0
    # One that has just ended, with this sign, lost `known_area` - `area_by_slope` × the next slope.
    ended: Scalar = 0.0
    known_area: Scalar = 0.0
    area_by_slope: Scalar = 0.0
    # The results: what one that ended two readings ago lost, and how much this reading is in doubt.
    area: Scalar = 0.0
    variance: Scalar = 0.0


def is_level(before: Vec, now: Vec, limit: Scalar) -> Condition:
    """Tell whether the first axis of two readings may be clipped."""
    own, *others = map(abs, now - before)
    return (own <= _CROSSTALK * sum(others)) & (abs(now[0]) > _NEAR_THE_END * limit)


def followed(last: Plateau, steps: Vec, *readings: Vec) -> Plateau:
    """Take in the last four readings, with this axis first, and the three steps between them."""
    first, second, before, now = (x[0] for x in readings)
    dt, is_open = steps[2], last.length > 0
    # Where no axis changes, as in a simulation or a repeated row, no plateau begins.
    may_begin = (readings[3] - readings[2]).squared_norm() > 0
    is_clipped = (
        is_level(readings[2], readings[3], last.limit) & (is_open | may_begin) & (dt < _FORESIGHT)
    )
    side = sign(before)
    begun = last._replace(
        length=1.0,
        seconds=dt,
        slope=side * (second - first) / steps[0],
        doubt=abs(before - second) * dt,  # for a spike, which has no slope before it
        half_before=side * second / 2,
        read_area=abs(before) * dt,
    )
    plateau = select(is_open, last, begun)
    seconds = plateau.seconds + dt
    # Half the area of a parabola that rises so steeply.
    doubt = maximum(plateau.doubt, plateau.slope * seconds * seconds / 12)
    longer = plateau._replace(
        limit=maximum(last.limit, abs(now)),
        length=plateau.length + 1,
        seconds=seconds,
        doubt=doubt,
        read_area=plateau.read_area + abs(now) * dt,
        variance=doubt * doubt - last.doubt * last.doubt,
    )

    # The curve through the two readings beside the plateau, summed over those in it.
    area_by_slope = last.seconds * minimum(last.seconds + dt, _FORESIGHT) / 12
    chord = (last.half_before + side * now / 2) * last.seconds
    area = last.known_area - last.area_by_slope * last.ended * (now - before) / dt
    return select(is_clipped, longer, Plateau(last.limit))._replace(
        ended=select(is_open & not_(is_clipped), side, 0.0),
        known_area=chord + area_by_slope * last.slope - last.read_area,
        area_by_slope=area_by_slope,
        area=last.ended * maximum(area, 0.0),
    )
