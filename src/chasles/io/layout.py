"""Finding a table's separator, titles, header rows and first row of data."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from .names import known_unit, meaning, split_unit
from .options import FileError, Path, TooFewColumnsError

MISSING = ("", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none")
COMMENT = r"\s*\x22?(?:#(?:[^A-Z]|$|[A-Z]+(?:[^A-Z/!?]|$))|//|%)"
MOST_COLUMNS = 20_000
_MOST_TITLES, _ROWS_SAMPLED = 1000, 24
NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
_NUMBER = re.compile(NUMBER)
_MARK = re.compile(r'^\s*"?(#|//|%(?!time))+\s*', re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]{0,40}[)\]])*|\S+')
_SETTINGS = re.compile(r"(?i)format\sversion|rotation\stype|\srate\b")
_ROWS_WITHOUT_NAMES = ("type", "id", "parent")


@dataclass
class Layout:
    separator: str
    """A space stands for any run of spaces and tabs."""
    decimal_comma: bool
    first_line: int
    width: int
    least_width: int
    """A row may end early only after this many cells."""
    labelled: bool
    """Rows start with text, so a whole one that starts with # is no comment."""
    titles: list[str]
    preamble: str
    """The titles and the header as they are written."""
    header: list[list[str]]
    """The header's rows from the top, with merged cells filled in."""
    sample: list[list[str]]
    first_row_in_doubt: bool
    """The first row was taken as a sample, but may be pandas' header."""

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, joined from the header rows; empty without a header."""
        names = []
        for cells in zip(*self.header, strict=True):
            # A unit in an upper row moves to the end.
            upper = [
                split_unit(cell) if cell.endswith((")", "]")) else (cell, None)
                for cell in cells[:-1]
            ]
            units = [f"({unit})" for _, unit in upper if unit and not split_unit(cells[-1])[1]]
            names.append(" ".join(filter(None, [*(x for x, _ in upper), cells[-1], *units[-1:]])))
        return names

    def filled(self, column: int) -> list[str]:
        cells = (row[column] for row in self.sample if column < len(row))
        return [cell for cell in cells if cell.lower() not in MISSING]

    def numbers(self, column: int) -> list[float]:
        cells = (row[column] for row in self.sample if column < len(row))
        return [float(x.replace(",", ".").replace("−", "-")) for x in cells if is_number(x)]


class _Line(NamedTuple):
    number: int
    text: str
    cells: list[str]
    numbers: int
    words: int
    is_comment: bool


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(text: str, separator: str) -> list[str]:
    """Split a line into stripped cells, without the empty ones at its end."""
    if separator == " ":
        cells = [word.strip('"') for word in _WORD.findall(text)]
    else:
        cells = [
            x.strip() for x in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(path: Path, start: str, least_numbers: int, first_row: str | None) -> Layout:
    """Work out the layout from the start of a file."""
    texts = [(i, x) for i, x in enumerate(start.split("\n"), 1) if x.strip(' \t,;"')]
    comment = re.compile(COMMENT)
    enough = re.compile(r"(?:[^\d]*\d[^\s,;]*(?:[\s,;]|$))" * least_numbers)
    found = ((i, x) for i, x in texts if not comment.match(x) and enough.match(x))
    rows = list(islice(found, 2 * _ROWS_SAMPLED))
    separator = max(";\t, ", key=lambda x: _count_numbers([text for _, text in rows[-6:]], x))
    # Past the titles, only the lines just before the numbers can be a header.
    first = texts.index(rows[0]) if rows else 0
    looked_at = {*texts[:_MOST_TITLES], *texts[max(0, first - 16) : first], *rows}
    lines = [
        _line(i, text, separator, bool(comment.match(text)))
        for i, text in sorted(looked_at)
        if rows and i <= rows[-1][0]
    ]

    is_numbering = _is_numbering(lines, first_row)
    start_of_data = _first_data(lines, least_numbers, skip=bool(is_numbering))
    if start_of_data is None:
        cause = "there are no rows of numbers that could be samples" if texts else "it is empty"
        raise TooFewColumnsError(path, cause)
    sample = [x for x in lines[start_of_data:] if not x.is_comment][:_ROWS_SAMPLED]
    widths = [len(x.cells) for x in sample if x.numbers >= least_numbers]
    width = max(widths, key=widths.count)
    if max(widths) > MOST_COLUMNS:
        raise FileError(path, f"the limit is {MOST_COLUMNS:,} columns", sample[0].number)

    above = lines[:start_of_data]
    header, used = _header(path, above, separator, width)
    # Rows that lack a pose may come before the first that looks like data.
    labelled = separator != " " and bool(header) and not any(is_number(x.cells[0]) for x in sample)
    early = (x for x in above[bool(is_numbering) :] if x.numbers)
    early = (x for x in early if not x.is_comment or (labelled and x.numbers >= least_numbers))
    if header:
        early = (x for x in early if x.number > used[-1].number)
    else:
        early = (x for x in early if _is_faulty_row(x, width))
    first_line = next(early, sample[0]).number
    if not header and separator == "\t" and len({len(x.text.split()) for x in sample}) == 1:
        separator, sample = " ", [_line(x.number, x.text, " ", False) for x in sample]
        width = len(sample[0].cells)

    width = len(header[0]) if header else width
    filled = [
        i + 1
        for i in range(width)
        if 2 * sum(i < len(x.cells) and is_number(x.cells[i]) for x in sample) >= len(sample)
    ]
    return Layout(
        separator,
        _has_decimal_commas(sample, separator, start),
        first_line,
        width,
        width if separator == " " or not header else max(filled, default=0),
        labelled,
        [x.text for x in above if x not in used and x.number < first_line],
        "\n".join(x.text for x in above),
        header,
        [x.cells for x in sample],
        is_numbering is None,
    )


def _has_decimal_commas(sample: list[_Line], separator: str, start: str) -> bool:
    numbers = [cell for x in sample for cell in x.cells if is_number(cell)]
    commas, points = (sum(mark in cell for cell in numbers) for mark in ",.")
    if not commas and not points and separator != ",":
        commas, points = (len(re.findall(rf"\d[{mark}]\d", start)) for mark in ",.")
    return commas > points


def _count_numbers(texts: list[str], separator: str) -> int:
    return sum(is_number(cell) for text in texts for cell in split(text, separator))


def _line(number: int, text: str, separator: str, is_comment: bool) -> _Line:
    cells = split(text if is_comment or separator != " " else text.split(" #")[0], separator)
    numbers = sum(map(is_number, cells))
    words = sum(cell.lower() not in MISSING for cell in cells) - numbers
    return _Line(number, text, cells, numbers, words, is_comment)


def _first_data(lines: list[_Line], least_numbers: int, skip: int) -> int | None:
    candidates = [x for x in lines if x.numbers >= least_numbers and not x.is_comment]
    for i, line in enumerate(lines[skip:], skip):
        if line.is_comment or line.numbers < least_numbers:
            continue
        if line.numbers <= line.words and line.numbers < candidates[-1].numbers:
            continue
        # Titles and upper header rows may hold numbers, but the names still follow them.
        seen = [x.cells for x in lines[:i]]
        later = (x for x in lines[i + 1 : i + 8] if not x.is_comment and x.cells not in seen)
        if line.words and any(not x.numbers and _known_names(x.cells) >= 3 for x in later):
            continue
        return i
    return None


def _is_numbering(lines: list[_Line], first_row: str | None = None) -> bool | None:
    """Tell whether the first line is pandas' header for unnamed columns. None means it may be."""
    cells = lines[0].cells if lines else []
    numbers = cells[1:] if cells[:1] == [""] else cells
    if len(numbers) < 3 or numbers != list(map(str, range(len(numbers)))):
        return False
    if first_row is not None:
        return first_row == "header"
    if len(numbers) > 4 or not cells[0]:
        return True
    if len(lines) == 1:
        return False
    # 0, 1, 2, 3 could be a sample, but not above floats that are all written as such.
    return None if any(x.lstrip("-").isdecimal() for x in lines[1].cells) else True


def _is_faulty_row(line: _Line, width: int) -> bool:
    """Tell a first row with missing or bad cells from a title."""
    if line.words:
        return len(line.cells) == width and is_number(line.cells[0])
    return re.search(r"\d[\s,;]", line.text.strip()) is not None


def _known_names(cells: list[str]) -> int:
    return sum(meaning(cell).quantity != "other" for cell in cells)


def _header(
    path: Path, above: list[_Line], separator: str, width: int
) -> tuple[list[list[str]], list[_Line]]:
    """Return the header's rows, all of one length, and the lines that they came from."""
    if above and above[0].cells[:2] == ["", "0"] and _is_numbering(above):
        return [above[0].cells], above[:1]
    for i in reversed(range(len(above))):
        line = above[i]
        cells = _names_in(line, separator, width)
        fits = len(cells) == width or (len(cells) > width and separator != " ")
        if not _is_header(line, cells, fits):
            continue
        starts_right = line.is_comment and meaning(cells[0]).quantity == "time"
        is_padded = separator != " " and line.text.count(separator) >= width - 1
        if len(cells) < width and not starts_right and not is_padded:
            cause = f"the header names {len(cells)} columns, but the rows have {width}"
            raise FileError(path, cause, line.number)
        cells += [""] * (width - len(cells))
        used = [line]
        below = _names_in(above[i + 1], separator, width) if i + 1 < len(above) else []
        if _are_units(below) and (separator != " " or len(below) == width):
            used.append(above[i + 1])
            for k, unit in enumerate(below[: len(cells)]):
                if (unit := unit.strip("()[]-")) and meaning(cells[k]).unit is None:
                    cells[k] += f" ({unit})"
        rows = [cells]
        has_repeats = len(set(cells)) < len(cells)
        if separator != " " and i and (has_repeats or _names_a_quantity(above[i - 1])):
            for upper in reversed(above[:i]):
                if not _is_header_row(upper):
                    break
                used.insert(0, upper)
                if next(filter(None, upper.cells)).lower() not in _ROWS_WITHOUT_NAMES:
                    rows.insert(0, upper.cells)
        return _merged(rows), used
    return [], []


def _is_header(line: _Line, cells: list[str], fits: bool) -> bool:
    if _are_units(cells) or line.numbers >= 3:
        return False
    known = _known_names(cells)
    if not line.is_comment:
        return known >= 3 or (fits and not line.numbers and line.words > 1)
    # A remark such as "x forward, y left, z up" names no columns.
    plain = sum(meaning(cell).quantity == "bare" for cell in cells)
    return known - plain >= 3 or (fits and known >= 4)


def _names_in(line: _Line, separator: str, width: int) -> list[str]:
    if not line.is_comment:
        return list(line.cells)
    text = _MARK.sub(lambda mark: '"' * ('"' in mark[0]), line.text)
    text = re.sub(r"^[\w ]+:\s+", "", text)
    cells = split(text, separator)
    if len(cells) < 3 or separator == " ":
        cells = max((split(text, x) for x in (separator, ",", " ")), key=_known_names)
    while len(cells) > width and not _known_names(cells[:1]):
        del cells[0]
    return cells[:width] if separator == " " else cells


def _are_units(cells: list[str]) -> bool:
    known = sum(bool(known_unit(cell)) for cell in cells)
    known += sum(cell in ("-", "[]", "[-]", "(-)") for cell in cells)
    return known > _known_names([cell for cell in cells if not known_unit(cell)])


def _is_header_row(line: _Line) -> bool:
    if line.is_comment or _SETTINGS.search(line.text):
        return False
    # A title starts at the left and ends early, even where a spreadsheet has padded it.
    return len(line.cells) > 2 or not line.cells[0] or _names_a_quantity(line)


def _names_a_quantity(line: _Line) -> bool:
    return any(
        meaning(f"{split_unit(x)[0]} x").quantity not in ("bare", "other") for x in line.cells[1:]
    )


def _merged(rows: list[list[str]]) -> list[list[str]]:
    """Spread each upper cell to its right, up to the next cell in its row."""
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    for row in rows[:-1]:
        # These label the row, not the column below them.
        row[:2] = ["" if re.fullmatch(r"(?i)name|format=\d+", x) else x for x in row[:2]]
        for i in range(1, width):
            row[i] = row[i] or row[i - 1]
    return rows
