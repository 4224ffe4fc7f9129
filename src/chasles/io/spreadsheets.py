"""A workbook's sheet, as the text of a table."""

from __future__ import annotations

import csv
import datetime
import io
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .options import FileError, Path, choose_among

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ROWS_PER_BLOCK = 10_000
_MIDNIGHT = datetime.datetime(1970, 1, 1)


def sheet_blocks(path: Path, sheet: str | None) -> Iterator[bytes]:
    """Yield lines of CSV, each numbered like its row."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise ImportError(
            'reading a workbook needs an extra: pip install ".[xlsx]" in a clone'
        ) from None
    os.stat(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [
                x for x in book.sheet_names if sheet is None or x.lower() == str(sheet).lower()
            ]
            filled = {
                name: x
                for name in names
                if (x := book.get_sheet_by_name(name, load_merged_cells=False)).height
            }
            if len(filled) != 1:
                problem = (
                    "there are several sheets" if filled else "there is no such sheet with cells"
                )
                raise FileError(
                    path, f"{problem}: {choose_among('sheet', [*filled] or book.sheet_names)}"
                )
            rows = iter(filled.popitem()[1].to_python(skip_empty_area=False))
    except CalamineError as error:
        raise FileError(path, f"the workbook cannot be read: {error}") from None
    while block := list(islice(rows, _ROWS_PER_BLOCK)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in block)
        yield text.getvalue().encode()


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        cell = _MIDNIGHT + cell
    elif type(cell) is datetime.date:
        cell = datetime.datetime.combine(cell, datetime.time())
    return " ".join(str(cell).splitlines())
