"""Turning the lines of a table into columns, a block at a time."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from itertools import chain

import polars as pl

from . import progress
from .layout import COMMENT, MISSING, Layout, find_layout
from .options import MOST_ROWS, FileError, Path, TooFewColumnsError

BLOCK_BYTES = 16 << 20
LONGEST_LINE = 1 << 20
_HEAD_BYTES = 1 << 17
_TOTAL = re.compile(rb'(?i)^[\s,;"]*(grand )?(totals?|sum|average|mean)[\s:"]*[,;\t]')

Types = Mapping[int, pl.DataType]


class Cells:
    """Reads a table once, from start to end. Column i is named str(i), beside "line"."""

    def __init__(self, path: Path, least_numbers: int = 3, first_row: str | None = None) -> None:
        self.path = path
        blocks = _blocks(path)
        first = next(blocks, b"").removeprefix(b"\xef\xbb\xbf")
        # Enough whole lines for the longest titles, and then for a few rows however wide.
        end = _HEAD_BYTES
        for _ in range(16):
            end = first.find(b"\n", end) + 1 or len(first)
        try:
            self.layout = self._layout_of(first[:end], least_numbers, first_row)
        except TooFewColumnsError:
            # A tracker may see nothing for the first minutes.
            self.layout = self._layout_of(first, least_numbers, first_row)
        start = 0
        for _ in range(self.layout.first_line - 1):
            start = first.index(b"\n", start) + 1
        self._blocks = chain([first[start:]], blocks)

    def _layout_of(self, start: bytes, least_numbers: int, first_row: str | None) -> Layout:
        try:
            return find_layout(self.path, self._text(start, 1), least_numbers, first_row)
        except csv.Error as error:
            raise FileError(self.path, f"this is not a table: {error}") from None

    def typed(self, types: Types) -> Iterator[pl.DataFrame]:
        """Yield the given columns as those types, with null or NaN for a missing value."""
        line = self.layout.first_line
        for block in self._blocks:
            frame = self._regular(block, line, types)
            line_count = block.count(b"\n") if frame is None else len(frame)
            if frame is None and len(tidy := self._tidied(block)) < len(block):
                frame = self._regular(tidy, line, types)
            if frame is None:
                frame = self._parsed(self._split(block, line, types), types)
            if _TOTAL.search(block[-4096:].rstrip(b" \t\n,;").rpartition(b"\n")[2]):
                cause = "this row looks like a total, not a sample: remove it"
                raise FileError(self.path, cause, frame["line"][-1])
            yield frame
            line += line_count
            if line > MOST_ROWS:
                raise FileError(self.path, f"the limit is {MOST_ROWS:,} lines")

    def _tidied(self, block: bytes) -> bytes:
        """Drop blank last lines and the spaces that align columns. No row changes its line."""
        block = block.rstrip(b"\n") + b"\n"
        if self.layout.separator != " ":
            return block
        block = block.replace(b"\t", b" ")
        while len(shorter := block.replace(b"  ", b" ")) < len(block):
            block = shorter
        return block.replace(b"\n ", b"\n").removeprefix(b" ")

    def _regular(self, block: bytes, line: int, types: Types) -> pl.DataFrame | None:
        """Parse in one pass, or return None if any line needs a closer look."""
        layout, separator = self.layout, self.layout.separator
        # A comment fails to parse as a number, but would pass as text in the first column.
        starts_with_text = types.get(0, pl.String) == pl.String
        if starts_with_text and any(mark in block for mark in (b"#", b"%", b"//")):
            return None
        if pl.Datetime in types.values():
            return None
        if layout.decimal_comma and (b"." in block or separator == ","):
            return None
        if separator == " " and b"\t" in block:
            block = block.replace(b"\t", b" ")
        if layout.decimal_comma:
            if pl.String in types.values():
                return None
            block = block.replace(b",", b".")
        # One more column, which takes the nothing after a trailing separator.
        schema = {str(i): types.get(i, pl.String()) for i in range(layout.width + 1)}
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                schema=schema,
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            return None
        nulls = [column.null_count() for column in frame]
        numbers = [i for i, kind in types.items() if kind != pl.String]
        needed = range(layout.width) if separator == " " else [*numbers, layout.least_width - 1]
        if nulls[-1] < len(frame) or any(nulls[i] for i in needed):
            return None
        if b'"' in block and len(frame) != block.count(b"\n"):
            return None
        return frame.select(map(str, types)).with_row_index("line", line)

    def _split(self, block: bytes, line: int, types: Types) -> pl.DataFrame:
        """Return the wanted cells as text, without blank lines and comments."""
        layout, text = self.layout, self._text(block, line)
        lines = pl.Series("text", [text]).str.split("\n").explode().to_frame()
        is_row = ~pl.col("text").str.contains(f"^{COMMENT}")
        if layout.labelled:
            is_row |= pl.col("text").str.count_matches(layout.separator) >= layout.least_width - 1
        is_row &= pl.col("text").str.contains(r'[^\s,;"]')
        lines = lines.with_row_index("line", line).filter(is_row)
        if layout.separator == " ":
            words = pl.col("text").str.replace(r"\s#.*", "").str.extract_all(r'"[^"]*"|\S+')
            rows = lines.select("line", cells=words.list.eval(pl.element().str.strip_chars('"')))
        elif '"' in text:
            rows = self._split_quoted(lines)
        else:
            rows = lines.select("line", cells=pl.col("text").str.split(layout.separator))
        self._check_widths(rows, types)
        cells = {str(i): pl.col("cells").list.get(i, null_on_oob=True) for i in types}
        return rows.select("line", **cells)

    def _split_quoted(self, lines: pl.DataFrame) -> pl.DataFrame:
        texts = (text + "\n" for text in lines["text"])
        reader = csv.reader(
            texts, delimiter=self.layout.separator, skipinitialspace=True, strict=True
        )
        starts, rows = [0], []
        try:
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        except csv.Error as error:
            cause = f"the quotes do not match: {error}"
            raise FileError(self.path, cause, lines["line"][starts[-1]]) from None
        cells = pl.Series(rows, dtype=pl.List(pl.String))
        return pl.DataFrame({"line": lines["line"].gather(starts[:-1]), "cells": cells})

    def _check_widths(self, rows: pl.DataFrame, types: Types) -> None:
        layout, cells = self.layout, pl.col("cells")
        surplus = cells.list.slice(layout.width).list.join("").str.strip_chars() != ""
        # A row that ends before its first value is a dropout, not a row cut short.
        first_value = min(
            (i for i, kind in types.items() if kind == pl.Float64), default=layout.width
        )
        is_short = cells.list.len().is_between(first_value, layout.least_width, closed="none")
        wrong = rows.filter(cells.list.len() != layout.width).filter(surplus | is_short)
        if len(wrong):
            line, found = wrong.row(0)
            cause = f"the row has {len(found)} cells, but the table has {layout.width} columns"
            raise FileError(self.path, cause, line)

    def _parsed(self, cells: pl.DataFrame, types: Types) -> pl.DataFrame:
        columns = [cells["line"]]
        faults: list[tuple[int, str, int]] = []
        for i, kind in types.items():
            if kind == pl.String:
                columns.append(cells[str(i)])
                continue
            text = cells[str(i)].str.strip_chars()
            values = _dates(text) if kind == pl.Datetime else self._numbers(text, kind)
            failed = cells.filter(values.is_null() & text.is_not_null()).select("line", str(i))
            failed = failed.filter(~pl.nth(1).str.strip_chars().str.to_lowercase().is_in(MISSING))
            if len(failed):
                faults.append((failed.item(0, 0), failed.item(0, 1), i))
            columns.append(values)
        if faults:
            line, cell, i = min(faults)
            raise FileError(self.path, self._why_not(cell.strip(), i, types[i]), line)
        return pl.DataFrame(columns)

    def _numbers(self, text: pl.Series, kind: pl.DataType) -> pl.Series:
        marks = {"−": "-", **({",": ".", ".": "!"} if self.layout.decimal_comma else {})}
        return text.str.replace_many(marks).cast(kind, strict=False)

    def _why_not(self, cell: str, column: int, kind: pl.DataType) -> str:
        name = f" ({self.layout.names[column]})" if self.layout.header else ""
        what = "a date from 1678 to 2261, such as 2024-01-31T12:00:00"
        what = what if kind == pl.Datetime else "a number"
        cause = f"{cell[:60]!r} in column {column + 1}{name} is not {what}"
        wrong, right = ".," if self.layout.decimal_comma else ",."
        if kind == pl.Decimal and ":" in cell:
            cause += ", nor a date in ISO 8601 form, such as 2024-01-31T12:00:00"
        elif wrong in cell and kind != pl.Datetime:
            cause += f": the file's decimal mark is {right!r}, so {wrong!r} is ambiguous"
        return cause

    def _text(self, block: bytes, line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            line += block.count(b"\n", 0, error.start)
            raise FileError(self.path, "this is not UTF-8 text: save it as that", line) from None


def _dates(text: pl.Series) -> pl.Series:
    """Parse ISO 8601. A time without a zone is taken as UTC."""
    text = (
        text.str.replace(" ", "T")
        .str.replace(" ", "")
        .str.replace(r"(:\d\d(?:\.\d+)?)Z?$", "${1}Z")
    )
    text = text.str.replace(r"([-+]\d\d:\d\d)Z$", "${1}").str.replace("Z$", "+00:00")
    # Polars wraps a date that 64 bits of nanoseconds cannot hold.
    text = text.set(text.is_between(pl.lit("1678"), pl.lit("2262")).not_(), None)
    return text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="ns", strict=False)


def _blocks(path: Path) -> Iterator[bytes]:
    """Yield whole lines, each ended by a line feed."""
    with open(path, "rb") as file:
        size, done = os.fstat(file.fileno()).st_size, 0
        while block := file.read(BLOCK_BYTES):
            block += _rest_of_row(path, file, block)
            done += len(block)
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield block if block.endswith(b"\n") else block + b"\n"
            progress.report(f"Reading {path}", done, size)


def _rest_of_row(path: Path, file: io.BufferedReader, block: bytes) -> bytes:
    rest = file.readline(LONGEST_LINE)
    first_end = max(block.find(end, 0, LONGEST_LINE) for end in (b"\n", b"\r"))
    if len(rest) == LONGEST_LINE or (first_end < 0 and len(block) > LONGEST_LINE):
        raise FileError(path, f"the limit for a line is {LONGEST_LINE:,} bytes")
    if b'"' in block or b'"' in rest:
        quotes = block.count(b'"') + rest.count(b'"')
        while quotes % 2 and len(rest) < LONGEST_LINE and (more := file.readline(LONGEST_LINE)):
            rest, quotes = rest + more, quotes + more.count(b'"')
    return rest
