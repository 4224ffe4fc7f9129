"""From text to numbers, and to times without passing through a float."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Array
from .. import arrow
from ..arrow import Strings
from ..options import TIME_UNITS, FileError, nanoseconds_in, option
from .cells import Block, Cells
from .splitting import MISSING
from .times import TimeSource

NO_TIME, TOO_LATE = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_LATEST = 9.223e18
_DECIMALS = 15
_TO_ISO = [
    (r"^(?i:|nan|nat|na|n/a|#n/a|null|none)$", "1677-09-22T00:00:00"),
    (r"(:\d\d)[.,](\d{1,9})\d*", r"\1.\2"),
    (r" ?(Z|UTC)$", ""),
    (r" ([-+]\d\d:?\d\d)$", r"\1"),
    (r"(:\d\d(\.\d+)?)$", r"\1Z"),
    (r"([-+]\d\d:\d\d)Z$", r"\1"),
    # Nanoseconds in 64 bits would wrap around outside these years.
    (r"^(0|1[0-5]|16[0-6]|167[0-6]|226[2-9]|22[7-9]|2[3-9]|[3-9])", "?"),
]
_EARLIEST_DATE = np.datetime64("1678", "ns").astype(np.int64)


class _BadCellError(ValueError):
    """The argument is the row of a cell that cannot be parsed."""


def column_of_floats(cells: Cells, block: Block, column: int) -> Array:
    """Parse numbers, with NaN for a missing one."""
    if block.columns[column].type == pa.float64():
        return arrow.to_numpy(block.columns[column])
    with _naming_the_cell(cells, block, column, "a number"):
        return _parsed(block.columns[column], cells.layout.decimal_comma)[1]


def parsed_times(cells: Cells, block: Block, source: TimeSource) -> Array:
    """Parse nanoseconds, or a counter's whole numbers, with NO_TIME for a missing one."""
    parts = []
    for column, unit in zip(source.columns, source.units, strict=True):
        texts, comma = block.columns[column], cells.layout.decimal_comma
        what = "a date from 1678 to 2261" if source.kind == "date" else "a number, nor a date"
        what += " in ISO 8601 form, such as 2024-01-31T12:00:00"
        with _naming_the_cell(cells, block, column, what):
            is_date, size = source.kind == "date", nanoseconds_in(unit) or 1
            parts.append(_dates(texts) if is_date else _nanoseconds(texts, size, comma))
    faults = {
        f"the time is too large for {source.units[0]}: pass {option('time_unit')}": parts[0]
        == TOO_LATE
    }
    if len(parts) == 2:
        cause = f"the fraction is over a second: name the time with {option('columns')}"
        faults[cause] = parts[1] > TIME_UNITS["s"]
        parts[0] = np.where(np.minimum(*parts) == NO_TIME, NO_TIME, parts[0] + parts[1])
    for cause, rows in faults.items():
        if rows.any():
            raise FileError(cells.path, cause, int(block.lines[rows.argmax()]), cells.row_name)
    return parts[0]


@contextmanager
def _naming_the_cell(cells: Cells, block: Block, column: int, what: str) -> Iterator[None]:
    try:
        yield
    except _BadCellError as error:
        layout, (row,) = cells.layout, error.args
        cell = block.columns[column][row].as_py().strip()
        name = f" ({layout.names[column]})" if layout.names else ""
        cause = f"{cell[:60]!r} in column {column + 1}{name} is not {what}"
        wrong, right = ".," if layout.decimal_comma else ",."
        if wrong in cell and ":" not in cell:
            cause += f": the file's decimal mark is {right!r}, so {wrong!r} is ambiguous"
        raise FileError(cells.path, cause, int(block.lines[row]), cells.row_name) from None


def _parsed(cells: Strings, decimal_comma: bool) -> tuple[Strings, Array]:
    if not decimal_comma:
        with suppress(pa.ArrowInvalid):
            return cells, arrow.to_numpy(cells.cast(pa.float64()))
    marks = str.maketrans("−,.", "-.!") if decimal_comma else str.maketrans("−", "-")
    texts = ((cell or "").strip() for cell in cells.to_pylist())
    tidy = arrow.strings(["nan" if x.lower() in MISSING else x.translate(marks) for x in texts])
    return tidy, arrow.to_numpy(_cast(tidy, pa.float64()))


def _nanoseconds(cells: Strings, unit_ns: int, decimal_comma: bool) -> Array:
    """Parse times exactly, with NO_TIME for a missing one and TOO_LATE for one out of range."""
    with suppress(pa.ArrowInvalid):
        if (times := _fixed_point(cells, unit_ns, b"," if decimal_comma else b".")) is not None:
            return times
    cells, values = _parsed(cells, decimal_comma)
    in_range = np.abs(values) < _LATEST / unit_ns
    usable = np.where(in_range, values, 0)
    whole = usable.astype(np.int64)
    rest = usable - whole
    if (is_long := np.abs(usable) * unit_ns > 2**44).any():
        # The float is nearly right, so the decimal's low 64 bits tell what it lacks.
        kind = pc.CastOptions(pa.decimal128(38, _DECIMALS), allow_decimal_truncate=True)
        exact = pc.cast(cells.filter(arrow.from_numpy(is_long)), options=kind)
        low = np.frombuffer(exact.buffers()[1], np.int64, 2 * len(exact))[::2]
        rest[is_long] = (low - whole[is_long] * 10**_DECIMALS) / 10**_DECIMALS
    times = whole * unit_ns + np.rint(rest * unit_ns).astype(np.int64)
    return np.where(in_range, times, np.where(np.isnan(values), NO_TIME, TOO_LATE))


def _fixed_point(cells: Strings, unit_ns: int, mark: bytes) -> Array:
    """The usual case, several times faster: all cells have the same number of decimals."""
    offsets, data = arrow.to_bytes(cells)
    if cells.null_count or not len(data) or data.max() > ord("9"):
        return None
    first = data[: offsets[1]].tobytes()
    decimals = len(first.partition(mark)[2])
    if mark in first:
        marks = offsets[1:] - (decimals + 1)
        if (
            unit_ns % 10**decimals
            or (marks < offsets[:-1]).any()
            or (data.take(marks) != ord(mark)).any()
        ):
            return None
        digits = data.tobytes().replace(mark, b"")
        if len(digits) != len(data) - len(cells):
            return None
        cells = arrow.from_bytes(offsets - np.arange(len(offsets), dtype=np.int32), digits)
    whole, scale = arrow.to_numpy(cells.cast(pa.int64()), np.int64), unit_ns // 10**decimals
    return whole * scale if max(int(whole.max()), -int(whole.min())) * scale < _LATEST else None


def _dates(cells: Strings) -> Array:
    """Parse ISO 8601 into nanoseconds. A time without a zone is taken as UTC."""
    cells = pc.utf8_trim_whitespace(pc.coalesce(cells, arrow.text("")))
    for pattern, replacement in _TO_ISO:
        cells = pc.replace_substring_regex(cells, pattern, replacement, max_replacements=1)
    times = arrow.to_numpy(_cast(cells, pa.timestamp("ns", "UTC")), np.int64)
    return np.where(times < _EARLIEST_DATE, NO_TIME, times)


def _cast(cells: Strings, kind: Any, start: int = 0) -> Any:
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        if half := len(cells) // 2:
            _cast(cells[:half], kind, start)
            _cast(cells[half:], kind, start + half)
        raise _BadCellError(start) from None
