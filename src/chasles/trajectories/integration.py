"""Integrating rates, as arrays or as a gyro's log."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ..engine.arrays import Array, known_values, unify
from ..groups.options import Frame
from ..groups.se2 import SE2
from ..motion.rates import integrate_rates, scaled_turns
from . import clock
from .gaps import TOLERANCE, Dropouts


def integrate(
    times: Any,
    rates: Array = None,
    *,
    frame: Frame | None = None,
    start: Any = None,
    method: Literal["hold", "midpoint", "magnus"] = "midpoint",
    max_gap: float | None = None,
    degrees: bool = False,
) -> Any:
    """Integrate rates (samples, ..., n) into one value per sample, the first being `start`.

    Without `start` it is the identity of SO2, SO3 or SE3, for n = 1, 3 or 6. The rates are in the
    `frame`, per unit of `times`: with rad/s, the times must be seconds. A step of more than a half
    turn is an error. `degrees` applies to their angular part.

    What `ch.read_gyro` returns stands for `times`, `rates` and `frame` together. A gap in such a
    log is an error, unless it lasts at most `max_gap` seconds.

    - `hold` keeps each rate until the next sample: first order.
    - `midpoint` takes the mean of two neighbours: second order.
    - `magnus` fits cubics and corrects for coning: fourth order, for smooth and evenly timed rates.

    >>> ch.integrate([0, 1, 2], [[0, 0, 0.5]] * 3, frame="body").angle().round(9)
    array([0. , 0.5, 1. ])
    """
    if rates is None and hasattr(times, "times_ns") and hasattr(times, "rates"):
        if frame not in (None, "body"):
            raise ValueError(f"a gyro's rates are in the body frame, not in {frame!r}")
        if degrees:
            raise TypeError("what ch.read_gyro returns is in rad/s: leave out degrees=")
        return integrate_rates(
            _unbroken_seconds(times, max_gap), times.rates, "body", start, method
        )
    if rates is None or frame is None:
        raise TypeError("integrate takes times, rates and frame=, or what ch.read_gyro returns")
    if max_gap is not None:
        raise TypeError("max_gap= applies only to what ch.read_gyro returns")
    if degrees:
        _, (rates,) = unify([rates])
        rates = scaled_turns(rates, 1 if isinstance(start, SE2) else 3, np.pi / 180)
    return integrate_rates(times, rates, frame, start, method)


def _unbroken_seconds(gyro: Any, max_gap: float | None) -> Array:
    """Return the seconds since the first sample, which keep the nanoseconds of a date."""
    times = clock.as_nanoseconds(gyro.times_ns)
    if len(repeats := np.flatnonzero(times[1:] == times[:-1])):
        raise ValueError(
            f"integrate: the time {clock.as_text(times[repeats[0]])} s is repeated: read the file "
            "with repeated='first' or 'last'"
        )
    gaps = gyro_gaps(times, gyro.rates) if max_gap is None else clock.find_gaps(times, max_gap)
    if len(gaps):
        longest = clock.as_text(clock.steps(times)[gaps].max())
        raise ValueError(
            f"integrate: the log has a gap after {clock.as_text(times[gaps[0]])} s ({len(gaps)} in "
            f"all), and the turn in it is unknown: to bridge them, pass max_gap={longest} or more"
        )
    return (times - times[:1]) / clock.NS_PER_SECOND


def gyro_gaps(times_ns: Array, rates: Array) -> Array:
    """Return the indices of the samples after which the turn is unknown."""
    dropouts = Dropouts(times_ns)
    if not len(dropouts.short):
        return dropouts.long
    if (rates := known_values(rates)) is None:
        return dropouts.gaps(np.zeros(len(dropouts.short), bool))
    _, (omega,) = unify([rates], like=np.zeros(0))
    # The area under a parabola is two thirds of its height times its width.
    tolerance = TOLERANCE * 1.5 / dropouts.seconds
    errors = dropouts.interpolation_errors(lambda rows: omega[rows + 1] - omega[rows])
    return dropouts.gaps(errors <= tolerance)
