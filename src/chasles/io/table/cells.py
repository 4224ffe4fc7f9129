"""Turning the lines of a table into columns, a block at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ...engine.arrays import Array
from .. import arrow, parsing
from ..options import MOST_ROWS, FileError, TooFewColumnsError
from ..profile import Profile
from ..source import Source
from .layout import find_layout
from .splitting import COMMENT, numbered_rows, split

LONGEST_LINE = 1 << 20
_TOTAL = re.compile(rb'(?i)[\s,;"]*(grand )?(totals?|sum|average|mean)[\s:"]*[,;\t]')
_BLANK_ROW = re.compile(rb'(?m)^[ \t,;"]*\n')


class Block(NamedTuple):
    """Some rows' line numbers, and columns as Arrow's floats or text."""

    lines: Array
    columns: dict[int, Any]


class Cells:
    """Finds a table's layout, and then hands out its rows in pieces for `parse`."""

    row_name = "line"

    def __init__(
        self, source: Source, profile: Profile, first_row: str | None = None, least_numbers: int = 3
    ) -> None:
        self.path, self.remarks, start = source.path, source.remarks, b""
        self._blocks = map(self._checked, profile.blocks(source))
        # A tracker may see nothing for the first minutes.
        for size in (1 << 16, 1 << 20, 1 << 24):
            while start.count(b"\n", size) < 64 and (more := next(self._blocks, b"")):
                start += more
            text = (start[:size] + b"\n".join(start[size:].split(b"\n", 64)[:64])).decode()
            if layout := find_layout(self.path, profile.retitle(text), least_numbers, first_row):
                self.layout, self._start = layout, start.split(b"\n", layout.first_line - 1)[-1]
                return
        cause = "there are no rows of numbers, other than in comments, that could be samples"
        raise TooFewColumnsError(self.path, cause if start.strip() else "it is empty")

    def _checked(self, block: bytes) -> bytes:
        at = 0
        while len(block) - at > LONGEST_LINE:
            if not (at := block.rfind(b"\n", at, at + LONGEST_LINE + 1) + 1):
                raise FileError(self.path, f"the limit for a line is {LONGEST_LINE:,} bytes")
        return block

    def pieces(self) -> Iterator[Any]:
        """Yield whole rows, and the numbers of their lines."""
        line, held = self.layout.first_line, b""
        for block in chain([self._start], self._blocks, [b""]):
            text, held = held + block, b""
            # The last quote may open a cell that ends in the next block.
            if block and b'"' in text and _count(text, '"') % 2:
                cut = text.rfind(b"\n", 0, text.rfind(b'"')) + 1
                if len(text) - cut < LONGEST_LINE // 2:
                    text, held = text[:cut], text[cut:]
            if (end := line + _count(text, "\n")) > MOST_ROWS:
                raise FileError(self.path, f"the limit is {MOST_ROWS:,} lines")
            if text:
                yield text, np.arange(line, end)
            line = end

    def parse(self, piece: Any, numbers: list[int], texts: list[int]) -> Block:
        """Return the columns. `numbers` come as text too, if any cell needs a closer look."""
        text, lines = piece
        for tidy in (bytes, _without_padding)[: 1 + (self.layout.separator == " ")]:
            with suppress(pa.ArrowException):
                if block := self._regular(tidy(text), lines, numbers, texts):
                    break
        else:
            block = self._line_by_line(text.decode(), lines, numbers, texts)
        if len(block.lines) and _TOTAL.match(text[-4096:].rstrip(b" \t\n,;").rpartition(b"\n")[2]):
            cause = "this row looks like a total, not a sample: remove it"
            raise FileError(self.path, cause, int(block.lines[-1]))
        return block

    def values(self, block: Block, column: int, unit: str | None = None) -> Array:
        """Parse a column as floats or, given a unit of time or "date", as nanoseconds."""
        cells, layout = block.columns[column], self.layout
        try:
            if unit is None:
                return parsing.floats(cells, layout.decimal_comma)[1]
            return parsing.nanoseconds(cells, unit, layout.decimal_comma)
        except parsing.BadCellError as error:
            row, cause = error.args
        cell = cells[row].as_py().strip()
        name = f" ({layout.names[column]})" if layout.names else ""
        wrong, right = ".," if layout.decimal_comma else ",."
        if wrong in cell and ":" not in cell:
            cause += f": the file's decimal mark is {right!r}, so {wrong!r} is ambiguous"
        cause = f"{cell[:60]!r} in column {column + 1}{name} {cause}"
        raise FileError(self.path, cause, int(block.lines[row]), self.row_name)

    def _regular(self, text: bytes, lines: Array, numbers: list[int], texts: list[int]) -> Any:
        """Parse in one pass, or return None if any line needs a closer look."""
        layout, separator, is_quoted = self.layout, self.layout.separator, b'"' in text
        first = text[: text.find(b"\n")].decode()
        count = len(split(first, separator) if is_quoted else first.split(separator))
        # To Arrow, a quote after a space opens no cell.
        data = np.frombuffer(text if is_quoted else b"", np.uint8)
        before_quotes = data[np.flatnonzero(data == ord('"')) - 1]
        if count < layout.width or len(before_quotes) % 2 or ord(" ") in before_quotes:
            return None
        # Two spaces would pass as an empty cell, so between spaces every column is looked at.
        kinds = dict.fromkeys(range(layout.width) if separator == " " else [0], pa.string())
        kinds |= dict.fromkeys(texts, pa.string()) | dict.fromkeys(numbers, pa.float64())
        kinds |= dict.fromkeys(range(layout.width, count), pa.null())
        names = list(map(str, range(count)))
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator, quote_char=is_quoted and '"', ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={str(i): kind for i, kind in kinds.items()},
                include_columns=list(map(str, kinds)),
                null_values=[""],
                strings_can_be_null=True,
                decimal_point="," if layout.decimal_comma else ".",
            ),
        )
        columns = {i: table[str(i)].chunk(0) for i in kinds if i < layout.width}
        has_empty_cells = any(column.null_count for column in columns.values())
        if has_empty_cells and (separator == " " or _BLANK_ROW.search(text)):
            return None
        # A comment fails to parse as a number, but passes as text.
        firsts = b"" if 0 in numbers else arrow.to_bytes(columns[0])[1].tobytes()
        if any(x in firsts and re.search(rb'(?m)^\s*"?' + x, text) for x in (b"#", b"%", b"/")):
            return None
        return Block(lines, columns) if len(table) == len(lines) else None

    def _line_by_line(self, text: str, lines: Array, numbers: list[int], texts: list[int]) -> Block:
        layout = self.layout
        # A row that ends before its first value is a dropout, not a row cut short.
        first_value = min(numbers, default=layout.width)
        rows = {}
        for number, row in numbered_rows(text):
            cells = split(row, layout.separator)
            # Two ditto marks look like quotes around the cells between them.
            if len(cells) < layout.width <= len(other := split(row, layout.separator, dittos=True)):
                cells = other
            if COMMENT.match(row) and not (layout.labelled and len(cells) >= layout.least_width):
                continue
            if any(cells[layout.width :]) or first_value < len(cells) < layout.least_width:
                cause = f"the row has {len(cells)} cells, but the table has {layout.width} columns"
                raise FileError(self.path, cause, int(lines[number - 1]))
            rows[number - 1] = cells + [""] * (layout.width - len(cells))
        columns = {i: arrow.strings([row[i] for row in rows.values()]) for i in (*numbers, *texts)}
        return Block(lines[list(rows)], columns)


def _count(text: bytes, mark: str) -> int:
    """Count several times as fast as `bytes.count`, and without holding the GIL."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))


def _without_padding(text: bytes) -> bytes:
    """Drop the spaces that align columns. No row changes its line."""
    text = text.replace(b"\t", b" ")
    while len(shorter := text.replace(b"  ", b" ")) < len(text):
        text = shorter
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
