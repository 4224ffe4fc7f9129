"""The unit of a column of times: as stated, or where its numbers leave no doubt."""

from __future__ import annotations

import statistics
from itertools import pairwise

import numpy as np

from .layout import Layout
from .named_columns import describe
from .names import meaning
from .options import LONG_TIME_UNITS, TIME_UNITS, option

_DAY = LONG_TIME_UNITS["days"]
_USUAL_MINUTES = (2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)


def time_unit(layout: Layout, column: int, fixed: dict[str, str]) -> str:
    stated = meaning(layout.names[column]).unit if layout.header else None
    if stated is not None:
        if stated not in (*TIME_UNITS, *LONG_TIME_UNITS):
            raise unit_unknown(layout, column)
        return stated
    times = sorted(set(layout.numbers(column)))
    if not times:
        return "s"  # Parsing then names the line and the cell.
    step = statistics.median([b - a for a, b in pairwise(times)] or [0])
    if fixed.get("time", "s") != "s" and not any(time % 1 for time in times):
        return fixed["time"]
    # Only one unit makes a stamp a date from 2001 to 2096, with samples within a minute.
    for unit, digits in TIME_UNITS.items():
        seconds = 10.0 ** (digits - 9)
        if 1e9 <= times[0] * seconds < 4e9 and step * seconds <= 60:
            return unit
    may_be_date = _may_be_date(times, step)
    if "time" not in fixed and (may_be_date or _may_be_time_of_day(times, step)):
        what = "date" if may_be_date else "time of day"
        raise ValueError(
            f"the time {layout.filled(column)[0]} may be a spreadsheet's {what}, in days: "
            f"pass {option('time_unit', 'days')}, or another unit such as 's'"
        )
    has_decimals = any(not cell.lstrip("-").isdecimal() for cell in layout.filled(column))
    if "time" in fixed or times == [0] or (has_decimals and step <= 1):
        return "s"
    raise unit_unknown(layout, column)


def _may_be_date(times: list[float], step: float) -> bool:
    """A spreadsheet turns the dates from 2000 to 2099 into these numbers of days."""
    if not (36526 <= times[0] < 73051 and times[-1] < 1e6 and step <= 1):
        return False
    if len(times) < 3:
        return True
    # As days, whole thousandths would be times of day that nobody picks, except whole hours.
    if _are_whole(times, 1000, 1e-4) and not _are_whole(times, 24, 1e-4):
        return False
    if step < 1e-3 or any(abs(step * 1440 / x - 1) < 0.01 for x in _USUAL_MINUTES):
        return True
    # Dates at uneven steps are whole seconds, which the usual five decimals are too few to show.
    has_five_decimals = _are_whole(times, 10**5, 1e-3) and not _are_whole(times, 10**4, 1e-3)
    is_even = np.ptp(np.diff(times)) < 3e-5
    return not is_even and (has_five_decimals or _are_whole(times, _DAY, 0.05))


def _may_be_time_of_day(times: list[float], step: float) -> bool:
    """Tell whether these are fractions of a day that, as seconds, would tick like no sensor."""
    if len(times) < 3 or not (0 <= times[0] < 1 and times[-1] < 2 and step < 1e-3):
        return False
    starts_late = times[0] > 0.01
    if step * _DAY < 0.9:
        # As seconds, this is over 96 kHz, which only a simulation's round steps reach.
        steps = np.diff(times) * 1e7
        return starts_late and np.abs(steps - max(1, round(step * 1e7))).max() > 1e-4
    # Six decimals of a day hold a whole second to within 0.05.
    period = round(step * _DAY)
    return _are_whole(times, _DAY, 0.05) and 60 % period == 0 and (starts_late or period <= 10)


def _are_whole(times: list[float], factor: int, tolerance: float) -> bool:
    scaled = np.multiply(times, factor)
    return bool(np.abs(scaled - scaled.round()).max() < tolerance)


def unit_unknown(layout: Layout, column: int) -> ValueError:
    name = describe(layout, [column])
    return ValueError(
        f"{name} does not state a known unit of time: pass {option('time_unit', 's')}, "
        "'ms', 'us', 'ns', 'min', 'h' or 'days'"
    )
