"""Where a table's times come from, and reading them without passing through a float."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..engine.arrays import Array
from ..trajectories import clock
from .cells import Cells
from .layout import Layout, split
from .named_columns import Choice
from .names import Meaning, meaning
from .options import LONG_TIME_UNITS, TIME_UNITS, FileError, Options, Path, option
from .time_units import time_unit, unit_unknown

# A day's fourteenth decimal is 0.864 ns.
_DIGITS = {**TIME_UNITS, "100us": 5, **dict.fromkeys(LONG_TIME_UNITS, 14)}
_RATE = re.compile(
    r"(?i)(?:(?:sampl(?:e|ing)|update|output|export frame)[ _]?(?:rate|frequency)"
    r"|\A(?:objects|segments|joints)(?=[,;\t]*$))[\s:=,;\"]+"  # Vicon's rate is its second line.
    r"((?<=,)\d+(?:\.\d+)?|\d+(?:[.,]\d+)?)\s*(?:hz\b|[,;\"\t]|$)",
    re.MULTILINE,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+(?!0[0-4])\d\d")
_FRACTIONS = ("ms", "us", "ns")
_COUNTER_BITS = {"counter": 16, "ticks": 32}
_MOST_LOST_AT_A_WRAP = 10


@dataclass
class TimeSource:
    kind: str = "none"
    """One of "time", "date", "ticks", "counter", "rows" (at `rate`), "file" or "none"."""
    columns: list[int] = field(default_factory=list)
    """A second column holds the fraction of a second, in `fraction_unit`."""
    unit: str = "ns"
    rate: float = 0.0
    fraction_unit: str = "ns"

    def __post_init__(self) -> None:
        if self.unit in LONG_TIME_UNITS and (self.kind != "time" or len(self.columns) > 1):
            raise ValueError(
                f"these times cannot be in {self.unit}: leave out {option('time_unit')}"
            )

    def types(self) -> dict[int, pl.DataType]:
        """A decimal with this many places is stored as a whole number of nanoseconds."""
        first = pl.Datetime("ns") if self.kind == "date" else pl.Decimal(38, _DIGITS[self.unit])
        return dict(
            zip(self.columns, [first, pl.Decimal(38, _DIGITS[self.fraction_unit])], strict=False)
        )

    def read(self, path: Path, rows: pl.DataFrame) -> Array:
        """Return the integers in a block of rows, every one of which must have its time."""
        parts = [rows[str(i)].to_physical().cast(pl.Int128) for i in self.columns]
        total = parts[0] + parts[1] if len(parts) == 2 else parts[0]
        if len(parts) == 2 and (over := parts[1] > clock.NS_PER_SECOND).any():
            cause = f"the fraction is over a second: name the time with {option('columns')}"
            raise FileError(path, cause, rows["line"][over.arg_true()[0]])
        if seconds := LONG_TIME_UNITS.get(self.unit):
            total = pl.select(pl.lit(total).clip(-(2**100), 2**100) * seconds // 10**5).to_series()
        times = total.cast(pl.Int64, strict=False)
        if times.has_nulls():
            row = times.is_null().arg_true()[0]
            cause = f"the time is too large for the unit {self.unit}: pass {option('time_unit')}"
            cause = "the time is missing" if total[row] is None else cause
            raise FileError(path, cause, rows["line"][row])
        return times.to_numpy()

    def from_counts(
        self, path: Path, counts: Array, rows: Array, lines: Array, counter: str | None
    ) -> Array:
        """Turn a counter into nanoseconds. `counts` may start with that of the table's first row.

        `rows` numbers the samples among all rows, dropouts included.
        """
        extra = len(counts) - len(rows)
        tick = 10 ** _DIGITS[self.unit]
        span = tick << _COUNTER_BITS[self.kind]
        if counter != "plain" and int(counts.min()) >= 0 and int(counts.max()) < span:
            steps = np.diff(counts)
            # An overflow leaves the counter about as far on as the rows in between account for.
            usual = max(tick, clock.usual_step(counts))
            slack = (np.diff(rows, prepend=[0] * extra) + _MOST_LOST_AT_A_WRAP) * float(usual)
            is_smooth = span - np.abs(steps) <= np.minimum(slack, span / 2)
            falls = steps < -span / 2
            if counter is None and (doubts := np.flatnonzero(falls & ~is_smooth)).size:
                before, after = counts[doubts[0] : doubts[0] + 2] // tick
                cause = (
                    f"the counter falls from {before} to {after}, so it may have overflowed or "
                    f"started again: pass {option('counter', 'wraps')} for an overflow, or "
                    "'plain' to take it as written, or split the file there"
                )
                raise FileError(path, cause, int(lines[doubts[0] + 1 - extra]))
            # A late row steps back over the overflow.
            wraps = falls.astype(int) - ((steps > span / 2) & is_smooth)
            counts = counts + span * np.append(0, np.cumsum(wraps))
        if self.kind == "counter":
            counts = self.at_rate(path, counts - counts.min())
        return counts[extra:]

    def at_rate(self, path: Path, counts: Array) -> Array:
        try:
            return clock.ticks(counts, self.rate)
        except ValueError as error:
            raise FileError(path, str(error)) from None


def choose_times(layout: Layout, choice: Choice, options: Options) -> TimeSource:
    if options.times is not None:
        return TimeSource("file")
    found = _candidates(layout, choice)
    columns = _clock_columns(layout, found) if choice.time is None else choice.time
    if len(columns) > 2:
        raise ValueError("a time takes one column, or two for seconds and their fraction")
    if columns and options.rate is None:
        if _has_dates(layout, columns[0]):
            return TimeSource("date", columns[:1])
        _refuse_rounded(layout, columns[0])
        if len(columns) == 2:
            stated = _meaning(layout, columns[1]).unit
            fraction = next((x for x in _FRACTIONS if x == stated), "ns")
            return TimeSource("time", columns, options.time_unit or "s", fraction_unit=fraction)
        own = options.time_unit or time_unit(layout, columns[0], choice.fixed)
        return TimeSource("time", columns, own)
    counters, ticks = (
        [i for i, x in found if x.quantity == kind][:1] for kind in ("counter", "ticks")
    )
    rate = _rate_in_titles(layout) if options.rate is None else options.rate
    if rate is not None:
        clock.period_ns(rate)
        return TimeSource("counter" if counters else "rows", counters, rate=rate)
    if ticks:
        unit = options.time_unit or choice.fixed.get("ticks")
        if unit is None:
            raise unit_unknown(layout, ticks[0])
        return TimeSource("ticks", ticks, unit)
    return TimeSource()


def _rate_in_titles(layout: Layout) -> float | None:
    texts = _RATE.findall("\n".join(layout.titles))
    rates = {float(text.replace(",", ".")) for text in texts}
    advice = f"pass {option('rate')} in hertz"
    if len(rates) > 1:
        raise ValueError(f"the titles give several rates, {' and '.join(texts)}: {advice}")
    for match in filter(None, map(_THOUSANDS.fullmatch, texts)):
        if (match[1] == ",") != layout.decimal_comma:
            raise ValueError(
                f"the title's rate {match[0]} may have thousands or decimals: {advice}"
            )
    return rates.pop() if rates else None


def _refuse_rounded(layout: Layout, column: int) -> None:
    """A spreadsheet saves a long stamp as it shows it, with six digits."""
    cells = layout.filled(column)
    if len(set(cells)) < len(cells) and all(map(_ROUNDED.fullmatch, cells)):
        raise ValueError(
            f"a spreadsheet has rounded the times, as in {cells[0]}: use the original file, "
            f"or pass {option('rate')} in hertz"
        )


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
            is_fraction = max(layout.numbers(i), default=0) < 10 ** (9 - TIME_UNITS[own.unit])
            return [whole[0], i] if is_fraction else [i]
    return [best]


def _candidates(layout: Layout, choice: Choice) -> list[tuple[int, Meaning]]:
    """Return the filled columns that may tell the time, the best first."""
    found = [(i, _meaning(layout, i)) for i in range(len(layout.names))]
    found = [
        (i, x)
        for i, x in found
        if not x.part and x.quantity != "other"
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
    if not layout.header:
        return Meaning()
    # pandas leaves an index of dates without a name.
    is_index = column == 0 and not layout.names[0] and _has_dates(layout, 0)
    return meaning("elapsed" if is_index else layout.names[column])


def _has_dates(layout: Layout, column: int) -> bool:
    return any(map(_ISO_DATE.match, layout.filled(column)))


def read_times(path: Path, unit: str | None) -> Array:
    """Read a file of one time a line, which may be followed by a label such as an image's name."""
    cells = Cells(path, least_numbers=1)
    layout = cells.layout
    if layout.width > 2 or layout.numbers(1):
        raise FileError(path, "a file of times has one number a line, and at most a label after it")
    title = split(layout.titles[-1].lstrip("#%/ "), layout.separator) if layout.titles else []
    if unit is None and title and meaning(title[0]).unit in _DIGITS:
        unit = meaning(title[0]).unit
    try:
        source = TimeSource("time", [0], unit or time_unit(layout, 0, {}))
    except ValueError as error:
        raise FileError(path, str(error)) from None
    return np.concatenate([source.read(path, rows) for rows in cells.typed(source.types())])
