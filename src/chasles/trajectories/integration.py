"""Integrating rates, as arrays or as a gyro's log."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ..engine.arrays import Array, is_free_to_read, known_values, unify
from ..engine.errors import one_of
from ..engine.times import as_times
from ..groups.options import Frame
from ..groups.se2 import SE2
from ..motion.rates import integrate_rates, scaled_turns
from . import clock
from .gaps import TOLERANCE, Dropouts

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Samples; the step in milliseconds of up to 2 kHz; and radians in one step.
_LONG_SERIES, _STEP_IN_MS, _COARSE_TURN = 50, 0.45, 0.25


def integrate(
    times: Any,
    rates: Array = None,
    *,
    frame: Frame | None = None,
    start: Any = None,
    method: Literal["hold", "midpoint", "magnus"] = "midpoint",
    max_gap: float | None = None,
    degrees: bool = False,
    time_unit: Literal["s", "ms", "us", "ns"] | None = None,
) -> Any:
    """Integrate rates (samples, ..., n) into one value per sample, the first being `start`.

    Without `start` it is the identity of SO2, SO3 or SE3, for n = 1, 3 or 6. The rates are in the
    `frame`, per unit of `times`. A step of more than a half turn is an error. `degrees` applies
    to their angular part.

    With `time_unit`, the times are in that unit and the rates are per second. Without it, a long
    series whose steps look like milliseconds, and which turns far in one of them, is an error.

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
        if degrees or time_unit:
            option = "degrees" if degrees else "time_unit"
            raise TypeError(f"what ch.read_gyro returns is in rad/s: leave out {option}=")
        return integrate_rates(
            _unbroken_seconds(times, max_gap), times.rates, "body", start, method
        )
    if rates is None or frame is None:
        raise TypeError("integrate takes times, rates and frame=, or what ch.read_gyro returns")
    if max_gap is not None:
        raise TypeError("max_gap= applies only to what ch.read_gyro returns")
    turning_size = 1 if isinstance(start, SE2) else 3
    if degrees:
        _, (rates,) = unify([rates])
        rates = scaled_turns(rates, turning_size, np.pi / 180)
    if time_unit is not None:
        one_of("time_unit", time_unit, _SECONDS)
        # To scale the times instead would round those that are integers.
        rates = unify([rates])[1][0] * _SECONDS[time_unit]
    result = integrate_rates(times, rates, frame, start, method)
    if time_unit is None and len(times) >= _LONG_SERIES and is_free_to_read(times):
        _require_one_time_unit(known_values(as_times(times)[:_LONG_SERIES]), rates, turning_size)
    return result


def _require_one_time_unit(times: Array, rates: Array, turning_size: int) -> None:
    """Refuse steps like a sensor's in milliseconds, if no sensor would turn so far in one."""
    if times is None or (step := float(times[-1] - times[0]) / (len(times) - 1)) < _STEP_IN_MS:
        return
    if (rates := known_values(unify([rates])[1][0])) is None or not rates.size:
        return
    if (turn := step * float(np.abs(rates[..., :turning_size]).max())) > _COARSE_TURN:
        raise ValueError(
            f"integrate: the times advance by {step:.3g}, in which the rates turn by up to "
            f"{np.degrees(turn):.0f}°. If the times are in milliseconds and the rates per second, "
            "pass time_unit='ms'; if they share their unit, pass time_unit='s'"
        )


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
