"""From text to numbers, and to times without passing through a float."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from . import arrow
from .arrow import Strings
from .options import nanoseconds_in, option

MISSING = ("", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none")
NO_TIME = np.iinfo(np.int64).min
_LATEST = 9.223e18
_DECIMALS = 15
_TO_ISO = [
    (r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00"),
    (r"(:\d\d)[.,](\d{1,9})\d*", r"\1.\2"),
    (r" ?(Z|UTC)$", ""),
    (r" ([-+]\d\d:?\d\d)$", r"\1"),
    (r"([T ]\d\d:[\d:.]+)$", r"\1Z"),
    # Nanoseconds in 64 bits would wrap around outside these years.
    (r"^(0|1[0-5]|16[0-6]|167[0-7]|226[2-9]|22[7-9]|2[3-9]|[3-9])", "?"),
]
_CLOCK_TO_ISO = [(r"^(\d:)", r"0\1"), ("^", "1970-01-01T"), *_TO_ISO]
_ISO = "in ISO 8601 form, such as 2024-01-31T12:00:00"


class BadCellError(ValueError):
    """The arguments are the row of a cell that cannot be parsed, and what is wrong with it."""


def floats(cells: Any, decimal_comma: bool, what: str = "a number") -> tuple[Strings, Array]:
    """Return the cells in Arrow's own notation, and their numbers, with NaN for a missing one."""
    if not decimal_comma or cells.type == "double":
        with suppress(pa.ArrowInvalid):
            return cells, arrow.to_numpy(cells.cast(pa.float64()))
    marks = str.maketrans("−,.", "-.!") if decimal_comma else str.maketrans("−", "-")
    texts = ((cell or "").strip() for cell in cells.to_pylist())
    tidy = arrow.strings(["nan" if x.lower() in MISSING else x.translate(marks) for x in texts])
    return tidy, arrow.to_numpy(_cast(tidy, pa.float64(), what))


def texts(cells: Strings) -> list[str]:
    """Return text, without the apostrophe that keeps a spreadsheet from running it."""
    plain = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"^'([=+\-@])", r"\1")
    return [x or "" for x in plain.to_pylist()]


def nanoseconds(cells: Strings, unit: str, decimal_comma: bool) -> Array:
    """Parse times in a unit, or as "date" or "clock", exactly. A missing one becomes NO_TIME."""
    if not (unit_ns := nanoseconds_in(unit)):
        return _dates(cells, unit == "clock")
    with suppress(pa.ArrowInvalid):
        if (times := _fixed_point(cells, unit_ns, b"," if decimal_comma else b".")) is not None:
            return times
    cells, values = floats(cells, decimal_comma, f"a number, nor a date {_ISO}")
    for row in np.flatnonzero(np.abs(values) >= _LATEST / unit_ns)[:1]:
        raise BadCellError(row, f"is too large for a time in {unit}: pass {option('time_unit')}")
    usable = np.nan_to_num(values)
    whole = usable.astype(np.int64)
    rest = usable - whole
    if (is_long := np.abs(usable) * unit_ns > 2**44).any():
        # The float is nearly right, so the decimal's low 64 bits tell what it lacks.
        kind = pc.CastOptions(pa.decimal128(38, _DECIMALS), allow_decimal_truncate=True)
        cells = cells.filter(arrow.from_numpy(is_long))
        if np.diff(arrow.to_bytes(cells)[0]).max() > 38:
            # More digits than a decimal holds would wrap around.
            cells = pc.replace_substring_regex(cells, r"([\d.]{37})\d+", r"\1")
        exact = pc.cast(cells, options=kind)
        low = np.frombuffer(exact.buffers()[1], np.int64, 2 * len(exact))[::2]
        rest[is_long] = (low - whole[is_long] * 10**_DECIMALS) / 10**_DECIMALS
    times = whole * unit_ns + np.rint(rest * unit_ns).astype(np.int64)
    return np.where(np.isnan(values), NO_TIME, times)


def _fixed_point(cells: Strings, unit_ns: int, mark: bytes) -> Array:
    """The usual case, several times faster: all cells have the same number of decimals."""
    offsets, data = arrow.to_bytes(cells)
    if cells.null_count or not len(data) or data.max() > ord("9"):
        return None
    first = data[: offsets[1]].tobytes()
    decimals = len(first.partition(mark)[2])
    if mark in first:
        marks = offsets[1:] - (decimals + 1)
        if unit_ns % 10**decimals or (marks < offsets[:-1]).any():
            return None
        digits = data.tobytes().replace(mark, b"")
        if len(digits) != len(data) - len(cells) or (data.take(marks) != ord(mark)).any():
            return None
        cells = arrow.from_bytes(offsets - np.arange(len(offsets), dtype=np.int32), digits)
    whole, scale = arrow.to_numpy(cells.cast(pa.int64()), np.int64), unit_ns // 10**decimals
    return whole * scale if max(int(whole.max()), -int(whole.min())) * scale < _LATEST else None


def _dates(cells: Strings, is_of_day: bool) -> Array:
    """Parse ISO 8601 into nanoseconds. A time without a zone is taken as UTC."""
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(pc.utf8_lower(cells), arrow.strings([*MISSING, "nat"]))
    cells = pc.if_else(is_missing, pa.nulls(len(cells), cells.type), cells)
    for pattern, replacement in _CLOCK_TO_ISO if is_of_day else _TO_ISO:
        cells = pc.replace_substring_regex(cells, pattern, replacement, max_replacements=1)
    what = "a time of day, such as 15:32:07" if is_of_day else f"a date from 1678 to 2261 {_ISO}"
    return arrow.to_numpy(_cast(cells, pa.timestamp("ns", "UTC"), what), np.int64, NO_TIME)


def _cast(cells: Strings, kind: Any, what: str, start: int = 0) -> Any:
    """Cast, or else find the first cell that fails by bisection."""
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        if half := len(cells) // 2:
            _cast(cells[:half], kind, what, start)
            _cast(cells[half:], kind, what, start + half)
        raise BadCellError(start, f"is not {what}") from None
