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
from .. import arrow
from ..arrow import Strings
from ..options import MOST_ROWS, FileError, Path, TooFewColumnsError
from ..profile import Profile
from ..source import Source
from .layout import Layout, find_layout
from .splitting import COMMENT, numbered_rows, split

LONGEST_LINE, _LONGEST_START = 1 << 20, 16 << 20
_TOTAL = re.compile(rb'(?i)[\s,;"]*(grand )?(totals?|sum|average|mean)[\s:"]*[,;\t]')
_BLANK_ROW = re.compile(rb'(?m)^[ \t,;"]*\n')


class Block(NamedTuple):
    """Some rows' line numbers, and columns as Arrow's floats or text."""

    lines: Array
    columns: dict[int, Any]


class Cells:
    """Finds a table's layout, and then hands out its rows in pieces for `parse`."""

    row_name = "line"
    next_section = ""
    """The title of what follows the table in its file, once `pieces` has come to it."""

    def __init__(
        self, source: Source, profile: Profile, first_row: str | None = None, least_numbers: int = 3
    ) -> None:
        self.path: Path = source.path
        blocks, self._end = source.blocks(), profile.next_section
        self._blocks = map(profile.unpack, blocks) if profile.unpack else blocks
        start, size = b"", 1 << 16
        # A tracker may see nothing for the first minutes.
        while True:
            while (len(start) < size or start.count(b"\n") < 64) and (
                more := next(self._blocks, b"")
            ):
                start += self._checked(more)
            end = size
            for _ in range(64):
                end = start.find(b"\n", end) + 1 or len(start)
            # A short table may end within the sample.
            later = self._end and re.compile(self._end).search(start, start.find(b"\n"), end)
            text = start[: later.start() if later else end].decode()
            text = profile.retitle(text) if profile.retitle else text
            try:
                self.layout: Layout = find_layout(self.path, text, least_numbers, first_row)
                break
            except TooFewColumnsError:
                if len(start) < size or size >= _LONGEST_START:
                    raise
                size *= 4
        self._start = start.split(b"\n", self.layout.first_line - 1)[-1]

    def _checked(self, block: bytes) -> bytes:
        at = 0
        while len(block) - at > LONGEST_LINE:
            if not (at := block.rfind(b"\n", at, at + LONGEST_LINE + 1) + 1):
                raise FileError(self.path, f"the limit for a line is {LONGEST_LINE:,} bytes")
        return block

    def _own_blocks(self) -> Iterator[bytes]:
        for block in chain([self._start], map(self._checked, self._blocks)):
            if self._end and (end := re.search(self._end, block)):
                self.next_section = end[1].decode()
                yield block[: end.start()]
                return
            yield block

    def pieces(self) -> Iterator[tuple[bytes, Array]]:
        """Yield whole rows, and the numbers of their lines."""
        line, held = self.layout.first_line, b""
        for block in chain(self._own_blocks(), [b""]):
            text, held = held + block, b""
            # The last quote may open a cell that ends in the next block.
            if block and b'"' in text and text.count(b'"') % 2:
                cut = text.rfind(b"\n", 0, text.rfind(b'"')) + 1
                if len(text) - cut < LONGEST_LINE // 2:
                    text, held = text[:cut], text[cut:]
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            if line + count > MOST_ROWS:
                raise FileError(self.path, f"the limit is {MOST_ROWS:,} lines")
            if count:
                yield text, np.arange(line, line + count)
            line += count

    def parse(self, piece: tuple[bytes, Array], numbers: list[int], texts: list[int]) -> Block:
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

    def _regular(self, text: bytes, lines: Array, numbers: list[int], texts: list[int]) -> Any:
        """Parse in one pass, or return None if any line needs a closer look."""
        layout, separator = self.layout, self.layout.separator
        first, is_quoted = text[: text.find(b"\n")].decode(), b'"' in text
        count = len(split(first, separator) if is_quoted else first.split(separator))
        if count < layout.width or (is_quoted and (text.count(b'"') % 2 or b' "' in text)):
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
        is_whole = all(len(column) == len(lines) for column in columns.values())
        return Block(lines, columns) if is_whole else None

    def _line_by_line(self, text: str, lines: Array, numbers: list[int], texts: list[int]) -> Block:
        layout = self.layout
        # A row that ends before its first value is a dropout, not a row cut short.
        first_value = min(numbers, default=layout.width)
        starts, rows = [], []
        for number, row in numbered_rows(text):
            start, cells = number - 1, split(row, layout.separator)
            # Two ditto marks look like quotes around the cells between them.
            if len(cells) < layout.width <= len(other := split(row, layout.separator, dittos=True)):
                cells = other
            is_label = layout.labelled and len(cells) >= layout.least_width
            if COMMENT.match(row) and not is_label:
                continue
            if any(cells[layout.width :]) or first_value < len(cells) < layout.least_width:
                cause = f"the row has {len(cells)} cells, but the table has {layout.width} columns"
                raise FileError(self.path, cause, int(lines[start]))
            starts.append(start)
            rows.append(cells + [""] * (layout.width - len(cells)))
        columns: dict[int, Strings] = {
            i: arrow.strings([row[i] for row in rows]) for i in (*numbers, *texts)
        }
        return Block(lines[starts], columns)


def _without_padding(text: bytes) -> bytes:
    """Drop the spaces that align columns. No row changes its line."""
    text = text.replace(b"\t", b" ")
    while len(shorter := text.replace(b"  ", b" ")) < len(text):
        text = shorter
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
