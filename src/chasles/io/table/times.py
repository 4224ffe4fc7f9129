"""Where a table's times come from, and in which unit."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Array
from ...trajectories import clock
from ..options import TIME_UNITS, Options, nanoseconds_in, option
from ..profile import Profile
from .columns import Choice
from .layout import ISO_DATE, Layout
from .names import Meaning, meaning

_RATE = r"(?:sampl(?:e|ing)|update|output)[ _]?(?:rate|frequency)"
_HERTZ = r'[\s:=,;"]+((?<=,)\d+(?:\.\d+)?|\d+(?:[.,]\d+)?)\s*(?:hz\b|[,;"\t]|$)'
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+(?!0[0-4])\d\d")
_FRACTIONS = ("ms", "us", "ns")
_COUNTER_BITS = {"counter": 16, "ticks": 32}
_MOST_LOST_AT_A_WRAP = 10
# A spreadsheet stores 2000 to 2099 as these days, and a step of a minute as 0.0007.
_DAYS, _LEAST_STEP = (36_526, 73_051), 0.0009


@dataclass
class TimeSource:
    kind: str = "none"
    """One of "time", "date", "ticks", "counter", "frame", "rows" (at `rate`), "file" or "none"."""
    columns: list[int] = field(default_factory=list)
    units: list[str] = field(default_factory=lambda: ["ns"])
    """One for each column. A second column holds the fraction of a second."""
    rate: float | None = None
    assumed: list[str] = field(default_factory=list)


def choose_times(layout: Layout, profile: Profile, options: Options, choice: Choice) -> TimeSource:
    if choice.frame and not choice.time:
        if options.rate is not None or options.times:
            return TimeSource("frame", choice.frame, rate=options.rate)
        if options.time_unit:
            return TimeSource("time", choice.frame, [options.time_unit])
    if options.times is not None:
        return TimeSource("file")
    found = _candidates(layout, choice)
    counters, ticks = ([i for i, x in found if x.quantity == q][:1] for q in ("counter", "ticks"))
    if options.rate is not None:
        return TimeSource("counter" if counters else "rows", counters, rate=options.rate)
    columns = _clock_columns(layout, found) if choice.time is None else choice.time
    if len(columns) > 2:
        raise ValueError("a time takes one column, or two for seconds and their fraction")
    if columns and columns != ticks:
        return column_of_times(layout, columns, options.time_unit, profile.units.get("time"))
    # A device's own clock is shared by those that it is synced with, and a counter is not.
    if ticks and (unit := options.time_unit or profile.units.get("ticks")):
        return TimeSource("ticks", ticks, [unit])
    if (rate := _rate_in_titles(layout, profile)) is not None:
        assumed = ["the time is 0 at the first row"]
        return TimeSource("counter" if counters else "rows", counters, rate=rate, assumed=assumed)
    if ticks:
        raise ValueError(
            f"{layout.describe(ticks)} does not state a known unit of time: pass "
            f"{option('time_unit', '100us')} for an Xsens MT, or 'us' for a Movella DOT"
        )
    return TimeSource()


def column_of_times(
    layout: Layout, columns: list[int], given: str | None, fixed: str | None = None
) -> TimeSource:
    cells = layout.filled(columns[0])
    if _has_dates(layout, columns[0]):
        has_zone = re.search(r"(Z|UTC|:\d\d[.\d]* ?[-+][\d:]+)$", cells[0])
        return TimeSource("date", columns[:1], assumed=[] if has_zone else ["the dates are in UTC"])
    if len(set(cells)) < len(cells) and all(map(_ROUNDED.fullmatch, cells)):
        raise ValueError(
            f"a spreadsheet has rounded the times, as in {cells[0]}: use the original file, "
            f"or pass {option('rate')} in hertz"
        )
    if len(columns) == 2:
        own = _meaning(layout, columns[1]).unit
        return TimeSource("time", columns, [given or "s", own if own in _FRACTIONS else "ns"])
    if unit := given or _meaning(layout, columns[0]).unit:
        if not nanoseconds_in(unit):
            raise _unit_unknown(layout, columns[0])
        return TimeSource("time", columns, [unit])
    unit, reason = _unstated_unit(layout, columns[0], fixed)
    assumed = [f"the times are in {unit}, as {reason}"] if unit != fixed else []
    return TimeSource("time", columns, [unit], assumed=assumed)


def _unstated_unit(layout: Layout, column: int, fixed: str | None) -> tuple[str, str]:
    times = np.unique(layout.numbers(column))
    if not times.any():
        return fixed or "s", "they start with zeros"  # Or parsing names a cell that is no number.
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    are_whole = not (times % 1).any()
    if fixed not in (None, "s") and are_whole:
        return str(fixed), ""
    for unit in ("s", *_FRACTIONS):
        seconds = TIME_UNITS[unit] / clock.NS_PER_SECOND
        if 1e9 <= times[0] * seconds < 4e9 and step * seconds <= 60:
            return unit, "only then are they dates from 2001 to 2096"
    if fixed is None and (are_whole or step > 1):
        raise _unit_unknown(layout, column, "s" if times[-1] < 9e9 else "ns")
    if fixed is None and (_DAYS[0] <= times[0] < _DAYS[1] or 0 < step < _LEAST_STEP):
        raise ValueError(
            f"the time {layout.filled(column)[0]} may be a spreadsheet's date or time of day: "
            f"pass {option('time_unit', 'days')}, or another unit such as 's'"
        )
    return "s", "they have fractions"


def _unit_unknown(layout: Layout, column: int, example: str = "s") -> ValueError:
    return ValueError(
        f"{layout.describe([column])} does not state a known unit of time: pass "
        f"{option('time_unit', example)} or the like: any of {', '.join(TIME_UNITS)}, or a multiple"
    )


def _rate_in_titles(layout: Layout, profile: Profile) -> float | None:
    texts = re.findall(f"(?im)(?:{profile.rate or _RATE}){_HERTZ}", "\n".join(layout.titles))
    rates = {float(text.replace(",", ".")) for text in texts}
    advice = f"pass {option('rate')} in hertz"
    if len(rates) > 1:
        raise ValueError(f"the titles give several rates, {' and '.join(texts)}: {advice}")
    for match in filter(None, map(_THOUSANDS.fullmatch, texts)):
        if (match[1] == ",") != layout.decimal_comma:
            cause = f"the title's rate {match[0]} may have thousands or decimals"
            raise ValueError(f"{cause}: {advice}")
    return rates.pop() if rates else None


def _clock_columns(layout: Layout, found: list[tuple[int, Meaning]]) -> list[int]:
    """Return the best column of times, or its whole seconds and their fraction."""
    clocks = [(i, x) for i, x in found if x.quantity in ("stamp", "time")]
    if not clocks:
        return []
    best, named = clocks[0]
    twins = [(i, x) for i, x in clocks if x._replace(unit=named.unit) == named]
    whole = [i for i, x in twins if x.unit == "s" and not any(t % 1 for t in layout.numbers(i))]
    twins += [(i, x) for i, x in found if x.quantity == "fraction"]
    for i, own in twins if whole else []:
        if own.unit in _FRACTIONS:
            largest = max(layout.numbers(i), default=0) * TIME_UNITS[own.unit]
            return [whole[0], i] if largest < clock.NS_PER_SECOND else [i]
    return [best]


def _candidates(layout: Layout, choice: Choice) -> list[tuple[int, Meaning]]:
    """Return the filled columns that may tell the time, the best first."""
    found = [
        (i, x)
        for i in range(len(layout.names))
        if not (x := _meaning(layout, i)).part and x.quantity != "other"
        if i not in choice.values + choice.position and layout.filled(i)
    ]
    has_stamps = any(any(layout.numbers(i)) for i, x in found if x.quantity == "stamp")

    def preference(item: tuple[int, Meaning]) -> tuple[bool, bool, bool, int]:
        i, own = item
        is_own = bool(choice.sensor) and own.sensor == choice.sensor
        is_readable = layout.numbers(i) or _has_dates(layout, i)
        return not is_readable, own.quantity == "stamp" and not has_stamps, not is_own, own.rank

    return sorted(found, key=preference)


def _meaning(layout: Layout, column: int) -> Meaning:
    if not layout.names:
        return Meaning()
    # pandas leaves an index of dates without a name.
    is_index = column == 0 and not layout.names[0] and _has_dates(layout, 0)
    return meaning("elapsed" if is_index else layout.names[column])


def _has_dates(layout: Layout, column: int) -> bool:
    return any(map(ISO_DATE.match, layout.filled(column)))


def unwrapped(
    source: TimeSource,
    counts: Array,
    rows: Array,
    counter: str | None,
    error: Callable[[str, int], Exception],
) -> Array:
    """Undo a counter's overflows. `rows` are the counts' places in the table."""
    tick = nanoseconds_in(source.units[0]) or 1
    span = tick << _COUNTER_BITS[source.kind]
    steps, day = np.diff(counts), TIME_UNITS["days"]
    # The ticks of Xsens's MTi 10 and 100 start again after exactly one day.
    if counts.max() < day < span and steps.min(initial=0) < -day / 2:
        span = day
    if counter == "plain" or not 0 <= int(counts.min()) <= int(counts.max()) < span < 2**63:
        return counts
    # An overflow leaves the counter about as far on as the rows in between account for.
    slack = (np.diff(rows) + _MOST_LOST_AT_A_WRAP) * float(max(tick, clock.usual_step(counts)))
    is_smooth = span - np.abs(steps) <= np.minimum(slack, span / 2)
    falls = steps < -span / 2
    if counter is None and (doubts := np.flatnonzero(falls & ~is_smooth)).size:
        before, after = counts[doubts[0] : doubts[0] + 2] // tick
        raise error(
            f"the counter falls from {before} to {after}, so it may have overflowed or started "
            f"again: pass {option('counter', 'wraps')} for an overflow, or 'plain' to take it as "
            "written, or split the file there",
            rows[doubts[0] + 1],
        )
    # A late row steps back over the overflow.
    wraps = falls.astype(int) - ((steps > span / 2) & is_smooth)
    return counts + span * np.append(0, np.cumsum(wraps))
