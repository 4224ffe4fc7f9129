"""Where a table's times come from, and in which unit."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Array
from ...trajectories import clock
from ..options import TIME_UNITS, FileError, Options, as_file_error, nanoseconds_in, option
from ..parsing import NO_TIME
from ..profile import TABLE, Choice, Profile
from ..recording import Recording
from ..source import Source
from .cells import Block, Cells
from .layout import Layout
from .names import Meaning, key_of, known_unit, meaning, split_unit
from .splitting import split

_RATE = r"(?:sampl(?:e|ing)|update|output)[ _]?(?:rate|frequency)"
_HERTZ = r'[\s:=,;"]+((?<=,)\d+(?:\.\d+)?|\d+(?:[.,]\d+)?)\s*(?:hz\b|[,;"\t]|$)'
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+(?!0[0-4])\d\d")
_FRACTIONS = ("ms", "us", "ns")
_DAY = re.compile(r"\d+[-/]\d+[-/]\d+( 00:00:00)?|\d+\.\d+\.\d{4}")
_MOST_LOST_AT_A_WRAP = 10
# A spreadsheet stores 2000 to 2099 as these days, and a step of a minute as 0.0007.
_DAYS, _LEAST_STEP = (36_526, 73_051), 0.0009


@dataclass
class TimeSource:
    kind: str = "none"
    """One of "time", "ticks" and "none", or a kind of count: "counter", "frame" or "rows"."""
    columns: list[int] = field(default_factory=list)
    units: list[str] = field(default_factory=lambda: ["ns"])
    """A unit, "date" or "clock" for each column. Later ones add a time of day or a fraction."""
    rate: float | None = None
    """Of counts, unless the option `times` lists their times."""
    assumed: list[str] = field(default_factory=list)

    def parse(self, cells: Cells, block: Block) -> Array:
        """Return nanoseconds, or counts, with NO_TIME for a missing one."""
        times, *rest = (cells.values(block, *x) for x in zip(self.columns, self.units, strict=True))
        for fraction, unit in zip(rest, self.units[1:], strict=True):
            for line in block.lines[(fraction > TIME_UNITS["s"]) & (unit != "clock")][:1]:
                cause = f"the fraction is over a second: name the time with {option('columns')}"
                raise FileError(cells.path, cause, int(line), cells.row_name)
            times = np.where(np.minimum(times, fraction) == NO_TIME, NO_TIME, times + fraction)
        return times

    def nanoseconds(self, rows: Recording, options: Options) -> Array:
        """Turn what `parse` gave for all the rows into their times."""
        if self.kind in ("none", "time"):
            return rows.times_ns
        # A row without a pose still takes up its time.
        times = rows.times_ns if self.columns else np.arange(len(rows))
        if not len(known := np.flatnonzero(times != NO_TIME)):
            return times
        counts = times[known]
        if self.kind in ("counter", "ticks"):
            counts = self._unwrapped(counts, known, rows, options.counter)
            counts -= counts.min() if self.kind == "counter" else 0
        if self.rate is not None:
            counts = clock.ticks(counts, self.rate)
        elif self.kind != "ticks":
            listed, assumed = read_times(Source(options.times or ""), options.time_unit)
            self.assumed += assumed
            are_frames = self.kind == "frame" and 0 <= counts.min() <= counts.max() < len(listed)
            if len(listed) != len(counts) and not are_frames:
                cause = f"there are {len(counts)} rows, but {options.times} has {len(listed)} times"
                raise ValueError(cause)
            counts = listed if len(listed) == len(counts) else listed[counts]
        times[known] = counts
        return times

    def _unwrapped(self, counts: Array, known: Array, rows: Recording, rule: str | None) -> Array:
        """Undo the overflows of a counter of 16 bits, of ticks of 32, or of the time of day."""
        tick, is_of_day = nanoseconds_in(self.units[0]) or TIME_UNITS["s"], "clock" in self.units
        steps, day = np.diff(counts), TIME_UNITS["days"]
        span = tick << (16 if self.kind == "counter" else 32)
        # The ticks of Xsens's MTi 10 and 100 start again after exactly one day.
        if is_of_day or (counts.max() < day < span and steps.min(initial=0) < -day / 2):
            span = day
        is_in_range = 0 <= int(counts.min()) <= int(counts.max()) < span < 2**63
        if rule == "plain" or not (is_in_range or is_of_day):
            return counts
        # An overflow leaves the counter about as far on as the rows in between account for.
        slack = (np.diff(known) + _MOST_LOST_AT_A_WRAP) * float(max(tick, clock.usual_step(counts)))
        is_smooth = span - np.abs(steps) <= np.minimum(slack, span / 2)
        falls = steps < -(late := TIME_UNITS["min"] if is_of_day else span / 2)
        for i in np.flatnonzero(falls & ~is_smooth) if rule is None else []:
            fall = f"the counter falls from {counts[i] // tick} to {counts[i + 1] // tick}"
            fall = "the time of day falls, as a 12-hour clock does" if is_of_day else fall
            end = "only if it passed midnight" if is_of_day else "for an overflow"
            advice = f"pass {option('counter', 'wraps')} {end}, or 'plain' to take it as written"
            cause = f"{fall}, and may have started again: {advice}, or split the file there"
            raise rows.error(cause, known[i + 1])
        # A late row steps back over the overflow.
        wraps = falls.astype(int) - ((steps > span - late) & is_smooth & is_in_range)
        return counts + span * np.append(0, np.cumsum(wraps))


def choose_times(layout: Layout, profile: Profile, options: Options, choice: Choice) -> TimeSource:
    """Take an option's times, or else a column of times, or ticks, or counts at a title's rate."""
    frame, found = None if choice.time else choice.frame, _candidates(layout, choice)
    counters, ticks = ([i for i, x in found if x.quantity == q][:1] for q in ("counter", "ticks"))
    counted = ("counter", counters) if counters and not options.times else ("rows", [])
    if options.rate is not None or options.times:
        return TimeSource(*(("frame", frame) if frame else counted), rate=options.rate)
    columns = _clock_columns(layout, found) if choice.time is None else choice.time
    if (columns := frame if frame and options.time_unit else columns) and columns != ticks:
        return _column_of_times(layout, columns, options.time_unit, profile.units.get("time"))
    # A device's own clock is shared by those that it is synced with, and a counter is not.
    if ticks and (unit := options.time_unit or profile.units.get("ticks")):
        return TimeSource("ticks", ticks, [unit])
    if (rate := _rate_in_titles(layout, profile)) is not None:
        return TimeSource(*counted, rate=rate, assumed=["the time is 0 at the first row"])
    if ticks:
        raise _unit_unknown(layout, ticks[0], "100us", "for an Xsens MT or 'us' for a Movella DOT")
    return TimeSource()


def read_times(source: Source, unit: str | None) -> tuple[Array, list[str]]:
    """Read a file of one time a line, with at most a label after it. Say what was assumed."""
    cells = Cells(source, TABLE, least_numbers=1)
    layout, path = cells.layout, source.path
    if layout.width > 2 or layout.numbers(1):
        raise FileError(path, "a file of times has one number a line, and at most a label after it")
    title = split(layout.titles[-1].lstrip("#%/ "), layout.separator) if layout.titles else []
    stated = (meaning(title[0]).unit if title else None) or ""
    with as_file_error(path):
        time = _column_of_times(layout, [0], unit or (stated if nanoseconds_in(stated) else None))
    blocks = [cells.parse(piece, [], [0]) for piece in cells.pieces()]
    times = np.concatenate([time.parse(cells, block) for block in blocks])
    for line in np.concatenate([block.lines for block in blocks])[times == NO_TIME][:1]:
        raise FileError(path, "the time is missing", int(line))
    return times, time.assumed


def _column_of_times(
    layout: Layout, columns: list[int], given: str | None, fixed: str | None = None
) -> TimeSource:
    cells, own = layout.filled(columns[0]), [_meaning(layout, i).unit for i in columns]
    forms = [layout.time_form(i) for i in columns]
    if len(columns) > 2 + (forms[1:2] == ["clock"]):
        raise ValueError("a time takes one column, or two for seconds and their fraction")
    rest = [x or (y if y in _FRACTIONS else "ns") for x, y in zip(forms[1:], own[1:], strict=True)]
    assumed = ["the second column of the time is in ns"] * (rest[-1:] == ["ns"] != own[-1:])
    if any(forms):
        units = [forms[0] or "date", *rest]
        if not re.search(r"(Z|UTC|:\d\d[.\d]* ?[-+][\d:]+)$", "".join(cells[:1])):
            assumed += ["the dates are in UTC" if "date" in units else "times count from midnight"]
        return TimeSource("ticks" if "clock" in units else "time", columns, units, assumed=assumed)
    if len(set(cells)) < len(cells) and all(map(_ROUNDED.fullmatch, cells)):
        advice = f"use the original file, or pass {option('rate')} in hertz"
        raise ValueError(f"a spreadsheet has rounded the times, as in {cells[0]}: {advice}")
    if rest:
        return TimeSource("time", columns, [given or "s", *rest], assumed=assumed)
    if (unit := given or own[0]) and not nanoseconds_in(unit):
        raise _unit_unknown(layout, columns[0])
    unit, reason = (unit, "") if unit else _unstated_unit(layout, columns[0], fixed)
    assumed = [f"the times are in {unit}, as {reason}"] if reason and unit != fixed else []
    return TimeSource("time", columns, [unit], assumed=assumed)


def _unstated_unit(layout: Layout, column: int, fixed: str | None) -> tuple[str, str]:
    times = np.unique(layout.numbers(column))
    step = np.median(np.diff(times)) if len(times) > 1 else 0
    are_whole = all(times == times.round())
    if not times.any() or (fixed not in (None, "s") and are_whole):
        return fixed or "s", "they start with zeros"  # Or parsing names a cell that is no number.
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


def _unit_unknown(layout: Layout, column: int, unit: str = "s", more: str = "") -> ValueError:
    more = more or f"or the like: any of {', '.join(TIME_UNITS)}, or a multiple"
    cause = f"{layout.describe([column])} does not state a known unit of time"
    return ValueError(f"{cause}: pass {option('time_unit', unit)} {more}")


def _rate_in_titles(layout: Layout, profile: Profile) -> float | None:
    texts = re.findall(f"(?im)(?:{profile.rate or _RATE}){_HERTZ}", "\n".join(layout.titles))
    rates, advice = {float(x.replace(",", ".")) for x in texts}, f"pass {option('rate')} in hertz"
    if len(rates) > 1:
        raise ValueError(f"the titles give several rates, {' and '.join(texts)}: {advice}")
    thousands = rf"[1-9]\d?\d?[{'.' if layout.decimal_comma else ','}]\d\d\d"
    for text in (text for text in texts if re.fullmatch(thousands, text)):
        raise ValueError(f"the title's rate {text} may have thousands or decimals: {advice}")
    return rates.pop() if rates else None


def _clock_columns(layout: Layout, found: list[tuple[int, Meaning]]) -> list[int]:
    """Return the best column of times, or its whole seconds and their fraction."""
    clocks = [(i, x) for i, x in found if x.quantity in ("stamp", "time")]
    twins = [(i, x) for i, x in clocks if x._replace(unit=clocks[0][1].unit) == clocks[0][1]]
    whole = [i for i, x in twins if x.unit == "s" and not any(t % 1 for t in layout.numbers(i))]
    fractions = [(i, x) for i, x in found if x.quantity == "fraction"]
    best = [i for i, _ in clocks[:1]]
    if best and layout.time_form(best[0]):
        # A date or a time of day may be completed by a fraction, but never gives way to one.
        is_whole = not any(re.search(r":\d\d[.,]\d", x) for x in layout.filled(best[0]))
        fractions += [(i, x) for i, x in found if layout.names[i] in _FRACTIONS]
        twins, whole = [], best * is_whole
    for i, own in twins + fractions:
        if whole and own.unit in _FRACTIONS:
            largest = max(layout.numbers(i), default=0) * TIME_UNITS[own.unit]
            best = [whole[0], i] if largest < clock.NS_PER_SECOND else [i] if twins else best
            break
    if best and layout.time_form(best[0]) == "clock":
        return _day_column(layout, [i for i, _ in found], best) + best
    return best


def _day_column(layout: Layout, free: list[int], time_of_day: list[int]) -> list[int]:
    """Only its name tells the day of a row from another date, such as that of a birth."""
    dates = [i for i in free if any(map(_DAY.fullmatch, layout.filled(i)))]
    days = [i for i in dates if key_of(split_unit(layout.names[i])[0]) in ("date", "day")]
    if dates and len(days) != 1:
        day, time = (days or dates)[0] + 1, ",".join(str(i + 1) for i in time_of_day)
        raise ValueError(
            f"cannot tell the day of each row from {layout.describe(dates)}: pass "
            f"{option('columns', f'time={day},{time}')} to take it from column {day}; "
            f"if none holds it, {option('columns', f'time={time}')}"
        )
    return days


def _candidates(layout: Layout, choice: Choice) -> list[tuple[int, Meaning]]:
    """Return the filled columns that may tell the time, the best first."""
    free = (i for i in range(len(layout.names)) if i not in choice.values + (choice.position or []))
    found = [(i, x) for i in free if not (x := _meaning(layout, i)).part and layout.filled(i)]
    has_stamps = any(any(layout.numbers(i)) for i, x in found if x.quantity == "stamp")

    def preference(item: tuple[int, Meaning]) -> tuple[int, ...]:
        i, own = item
        is_own = bool(choice.sensor) and own.sensor == choice.sensor
        is_unset = own.quantity == "stamp" and not has_stamps
        is_of_day = layout.time_form(i) == "clock"  # It knows no day, and often no fraction.
        return not layout.may_be_times(i), is_of_day, is_unset, not is_own, own.rank

    return sorted(found, key=preference)


def _meaning(layout: Layout, column: int) -> Meaning:
    name = layout.names[column] if layout.names else ""
    # pandas leaves an index of dates without a name.
    own = meaning(name or "elapsed" * (column == 0 and layout.time_form(0) == "date"))
    return own._replace(unit=own.unit or known_unit(name))
