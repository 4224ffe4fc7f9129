"""The one rule that compares explanations, and the thresholds that go with it.

An explanation's cost is the log of the errors that it leaves once calibrated, which is its negative
log-likelihood per sample, plus a charge for each fault. The cheapest wins.
"""

from __future__ import annotations

import math
from typing import NamedTuple

# A fault must shrink the product of the angle and position errors e^0.5 = 1.65 times to pay.
FAULT_COST = 0.5
# Explanations whose costs are closer than this are tied.
TIE = 0.25
# Errors change slowly, so less data than this count for less, by the cube root of their share.
FULL_SECONDS, FULL_SAMPLES = 20.0, 50
# What little data lack of full weight costs this much more, if they move far along a long record.
FAR_COST = 2.0
# A body turned further than this is charged as a fault, or as half of one if the turn has a name.
LARGE_TURN = math.radians(30)
# A turn this near to a change of axes is named as one.
NEAR_AXES = math.radians(15)
# A fitted constant is reported if it is this many standard deviations from none.
SIGNIFICANT = 5.0
# Only a recording this long tells a slight constant from an estimator's drift.
LONG_SECONDS = 60.0
# An error that stays above this gets a warning, even if the motion is far larger.
LARGE_ERROR = math.radians(5)
# No repair may raise the angle or the position error by more than this factor.
NO_WORSE = 1.02
# An offset within this share of a sample may be only the moment of exposure, and is no error.
WITHIN_A_SAMPLE = 0.4
# A scale this near to a unit's, as a share, is that unit.
NEAR_UNIT = 0.1
# A path is all lever, as on a circle, if a lever leaves less than this share of it.
ALL_LEVER = 0.1
# Another origin gives such a path another radius, but hardly this many times as large.
LARGEST_RADIUS_RATIO = 20.0


class Sizes(NamedTuple):
    """Below `least`, a constant is not worth a word. Below `slight`, drift can imitate it."""

    least: float
    slight: float


TURN = Sizes(math.radians(0.1), math.radians(3))
SECONDS = Sizes(0.001, 0.05)
# The log of a scale, and a lever as a share of the path's size.
LOG_SCALE, LEVER_SHARE = Sizes(0.02, 0.1), Sizes(0.001, 0.1)
LEAST_BIAS = 1e-4


def weight(duration: float, samples: int) -> float:
    """Return how much the log of an error counts."""
    return math.cbrt(min(1, duration / FULL_SECONDS, samples / FULL_SAMPLES))


def is_clear(gain: float, size: float, sizes: Sizes, duration: float) -> bool:
    """Tell whether a constant that lowers the cost by `gain` beats having none, beyond a tie.

    A free number fits drift better than a named fault can, so a short duration counts twice.
    """
    pays = gain * weight(duration, FULL_SAMPLES) > FAULT_COST + TIE
    return bool(pays and (size > sizes.slight or duration >= LONG_SECONDS))
