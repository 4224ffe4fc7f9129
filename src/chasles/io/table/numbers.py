"""From a block's columns to arrays, with errors that name the line and the cell."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...engine.arrays import Array
from .. import arrow, parsing
from ..options import TIME_UNITS, FileError, nanoseconds_in, option
from ..parsing import NO_TIME, TOO_LATE
from .cells import Block, Cells
from .times import TimeSource


def column_of_floats(cells: Cells, block: Block, column: int) -> Array:
    """Parse numbers, with NaN for a missing one."""
    if block.columns[column].type == "double":
        return arrow.to_numpy(block.columns[column])
    with _naming_the_cell(cells, block, column, "a number"):
        return parsing.floats(block.columns[column], cells.layout.decimal_comma)[1]


def parsed_times(cells: Cells, block: Block, source: TimeSource) -> Array:
    """Parse nanoseconds, or a counter's whole numbers, with NO_TIME for a missing one."""
    parts = []
    for column, unit in zip(source.columns, source.units, strict=True):
        texts, comma = block.columns[column], cells.layout.decimal_comma
        what = "a date from 1678 to 2261" if source.kind == "date" else "a number, nor a date"
        what += " in ISO 8601 form, such as 2024-01-31T12:00:00"
        with _naming_the_cell(cells, block, column, what):
            is_date, size = source.kind == "date", nanoseconds_in(unit) or 1
            parts.append(
                parsing.dates(texts) if is_date else parsing.nanoseconds(texts, size, comma)
            )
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
    except parsing.BadCellError as error:
        layout, (row,) = cells.layout, error.args
        cell = block.columns[column][row].as_py().strip()
        name = f" ({layout.names[column]})" if layout.names else ""
        cause = f"{cell[:60]!r} in column {column + 1}{name} is not {what}"
        wrong, right = ".," if layout.decimal_comma else ",."
        if wrong in cell and ":" not in cell:
            cause += f": the file's decimal mark is {right!r}, so {wrong!r} is ambiguous"
        raise FileError(cells.path, cause, int(block.lines[row]), cells.row_name) from None
