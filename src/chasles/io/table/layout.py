"""Finding a table's separator, then its first row of data, then the header above that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest

from ..options import FileError, Path, option
from ..parsing import MISSING
from .names import known_unit, meaning, split_unit
from .splitting import COMMENT, is_number, numbered_rows, split

MOST_COLUMNS = 20_000
ROWS_SAMPLED = 24
_TIME = re.compile(r"(?P<date>\d{4}-\d\d-\d\d[T ]\d\d:\d\d)|(?P<clock>\d\d?(:\d\d){2}([.,]\d+)?$)")
_MOST_TITLES = 1000
_MARK = re.compile(r'^\s*"?(#|//|%(?!time))+\s*', re.IGNORECASE)


@dataclass
class Layout:
    path: Path
    names: list[str]
    """Each column's name, joined from the header's rows; empty without a header."""
    width: int
    sample: list[list[str]]
    """The cells of the first rows."""
    separator: str = ","
    """A space stands for any run of spaces and tabs."""
    decimal_comma: bool = False
    first_line: int = 1
    titles: list[str] = field(default_factory=list)
    preamble: str = ""
    """The titles and the header as they are written."""

    def filled(self, column: int) -> list[str]:
        cells = (row[column] for row in self.sample if column < len(row))
        return [cell for cell in cells if cell.lower() not in MISSING]

    def numbers(self, column: int) -> list[float]:
        cells = filter(is_number, self.filled(column))
        return [float(cell.replace(",", ".").replace("−", "-")) for cell in cells]

    def time_form(self, column: int) -> str | None:
        """Return "date" for ISO 8601's dates with times, and "clock" for the time of day."""
        return next((x.lastgroup for x in map(_TIME.match, self.filled(column)) if x), None)

    def may_be_times(self, column: int) -> bool:
        """Tell numbers and dates from text, such as the names of images."""
        return bool(self.numbers(column) or self.time_form(column)) or not self.filled(column)

    def describe(self, columns: list[int]) -> str:
        names = (repr(self.names[i]) if self.names else str(i + 1) for i in columns)
        return f"the column{'s' * (len(columns) > 1)} {', '.join(names)}"

    @cached_property
    def is_named(self) -> bool:
        return any(split_unit(name)[0] for name in self.names[1:])

    @cached_property
    def least_width(self) -> int:
        """A row may end early only after this many cells."""
        if self.separator == " " or not self.names:
            return self.width
        usual = (i + 1 for i in range(self.width) if 2 * len(self.numbers(i)) >= len(self.sample))
        return max(usual, default=0)

    @cached_property
    def labelled(self) -> bool:
        """Rows start with text, so a whole one that starts with # is no comment."""
        return self.separator != " " and bool(self.names) and not self.numbers(0)


class _Line:
    """A line's cells, without empty ones at its end, and how many are numbers and how many text."""

    def __init__(self, number: int, text: str, separator: str) -> None:
        self.number, self.text, self.is_comment = number, text, bool(COMMENT.match(text))
        # Of the two ways to read lone quotes, the one that hides no numbers inside a cell.
        readings = (split(text, separator, dittos) for dittos in {False, '"' in text})
        self.cells = max(readings, key=lambda cells: sum(map(is_number, cells)))
        while self.cells and not self.cells[-1]:
            self.cells.pop()
        self.numbers = sum(map(is_number, self.cells))
        self.words = sum(cell.lower() not in MISSING for cell in self.cells) - self.numbers


def find_layout(path: Path, start: str, least_numbers: int, first_row: str | None) -> Layout | None:
    """Work out the layout from the start of a file, if it has a row with `least_numbers`."""
    texts = numbered_rows(start)
    enough = re.compile(r"(?:[^\d]*\d[^\s,;]*+(?:[\s,;]|$))" * least_numbers)
    found = (k for k, (_, x) in enumerate(texts) if not COMMENT.match(x) and enough.match(x))
    if not (rows := list(islice(found, 2 * ROWS_SAMPLED))):
        return None
    # Past the titles, only the lines just before the numbers can be a header.
    near = {*range(min(rows[-1], _MOST_TITLES)), *range(max(0, rows[0] - 16), rows[0]), *rows}
    separator = _separator([texts[k][1] for k in sorted(near)], least_numbers)
    lines = [_Line(*texts[k], separator) for k in sorted(near)]
    numbering = lines.pop(0) if _has_numbering(path, lines, first_row) else None
    if (first := _first_data(lines, least_numbers)) is None:
        return None
    above, sample = lines[:first], [x for x in lines[first:] if not x.is_comment][:ROWS_SAMPLED]
    if separator == "\t" and _tabs_only_align(above, sample):
        separator = " "
        above, sample = ([_Line(x.number, x.text, " ") for x in part] for part in (above, sample))
    widths = [len(x.cells) for x in sample if x.numbers >= least_numbers]
    if max(widths) > MOST_COLUMNS:
        raise FileError(path, f"the limit is {MOST_COLUMNS:,} columns", sample[0].number)
    width = max(widths, key=widths.count)

    names, used = _header(path, above, separator, width)
    if numbering and not numbering.cells[0]:
        names, used = numbering.cells, [numbering]
    layout = Layout(path, names, len(names) or width, [x.cells for x in sample], separator)
    # Rows that lack a pose may come before the first that looks like data.
    early = (
        x
        for x in above
        if (x.numbers or not x.words)
        and (not x.is_comment or (layout.labelled and x.numbers >= least_numbers))
        if (x.number > used[-1].number if names else _is_faulty_row(x, width))
    )
    layout.first_line = next(early, sample[0]).number
    layout.titles = [x.text for x in above if x not in used and x.number < layout.first_line]
    layout.preamble = "\n".join(x.text for x in above)
    # The first rows may all be whole numbers.
    numbers = " ".join(filter(is_number, chain(*layout.sample)))
    text = numbers if separator == "," or re.search("[,.]", numbers) else start
    layout.decimal_comma = len(re.findall(r",\d", text)) > len(re.findall(r"\.\d", text))
    return layout


def _separator(texts: list[str], least_numbers: int) -> str:
    """A tab, semicolon or comma that splits the rows comes before spaces.

    It gives way only if it leaves numbers together in a cell, and splits no header alike.
    Those that a header holds come first, since a cell of text may hold any of the others.
    """
    headers = [x for x in texts if not COMMENT.match(x) and not re.search(r"(?<!\w)\d", x)][-4:]
    marks = sorted("\t;,", key=lambda mark: all(_known_names(split(x, mark)) < 3 for x in headers))
    for row in (text for text in reversed(texts) if not COMMENT.match(text)):
        for separator in (*marks, " "):
            cells = split(row, separator, dittos=True)
            if sum(map(is_number, cells)) < least_numbers or (separator not in row + " "):
                continue
            starts = (cell.split()[:2] for cell in cells)
            if not any(len(words) == 2 and all(map(is_number, words)) for words in starts):
                return separator
            others = (split(text, separator) for text in texts)
            if any(len(x) >= len(cells) and not any(map(is_number, x)) for x in others):
                return separator
    return " "


def _tabs_only_align(above: list[_Line], sample: list[_Line]) -> bool:
    """Tell whether runs of tabs line the columns up, and do not stand for empty cells."""
    tabs = {x.text.count("\t") for x in sample}
    if any({x.text.count("\t")} == tabs for x in above if not x.numbers):
        return False
    lines = [x for x in above[-1:] if not x.is_comment and not x.numbers] + sample
    counts = {len(split(x.text, " ")) for x in lines} | {sum(map(bool, x.cells)) for x in lines}
    return len(counts) == 1 and any("" in x.cells for x in lines)


def _first_data(lines: list[_Line], least_numbers: int) -> int | None:
    rows = [i for i, x in enumerate(lines) if x.numbers >= least_numbers and not x.is_comment]
    for i in rows:
        line = lines[i]
        if line.numbers <= line.words and line.numbers < lines[rows[-1]].numbers:
            continue
        # Titles and upper header rows may hold numbers, but the names still follow them.
        seen = [x.cells for x in lines[:i]]
        later = (x for x in lines[i + 1 : i + 8] if not x.is_comment and x.cells not in seen)
        if not (line.words and any(not x.numbers and _known_names(x.cells) >= 3 for x in later)):
            return i
    return None


def _has_numbering(path: Path, lines: list[_Line], first_row: str | None) -> bool:
    """Tell whether the first line is 0, 1, 2, ...: pandas' header for unnamed columns."""
    cells = lines[0].cells
    numbers = cells[1:] if cells[:1] == [""] else cells
    is_numbering = len(numbers) >= 3 and numbers == list(map(str, range(len(numbers))))
    if first_row and not is_numbering:
        raise ValueError(f"{option('first_row')} is only for a first row of 0,1,2: leave it out")
    if first_row or not is_numbering or len(numbers) > 4 or not cells[0]:
        return is_numbering and first_row != "sample"
    # 0, 1, 2, 3 could be a sample, but not above floats that are all written as such.
    if any(cell.lstrip("-").isdecimal() for x in lines[1:2] for cell in x.cells):
        cause = (
            f"{','.join(cells)} may be a sample, or the header that pandas gives to unnamed "
            f"columns: pass {option('first_row', 'header')} or 'sample'"
        )
        raise FileError(path, cause, lines[0].number)
    return len(lines) > 1


def _is_faulty_row(line: _Line, width: int) -> bool:
    """Tell a first row with missing or bad cells from a title."""
    if line.words:
        return len(line.cells) == width and is_number(line.cells[0])
    return re.search(r"[\s,;]", line.text.strip()) is not None


def _known_names(cells: list[str]) -> int:
    return sum(meaning(cell).quantity != "other" for cell in cells)


def _header(
    path: Path, above: list[_Line], separator: str, width: int
) -> tuple[list[str], list[_Line]]:
    """Return the columns' names, and the lines that they came from."""
    for i, line in reversed(list(enumerate(above))):
        cells = _names_in(line, separator, width)
        fits = len(cells) == width or (len(cells) > width and separator != " ")
        if line.numbers >= 3 or _are_units(cells) or not _is_header(line, cells, fits):
            continue
        starts_right = line.is_comment and meaning(cells[0]).quantity == "time"
        is_padded = separator != " " and line.text.count(separator) >= width - 1
        if len(cells) < width and not starts_right and not is_padded:
            cause = f"the header names {len(cells)} columns, but the rows have {width}"
            raise FileError(path, cause, line.number)
        names, used = cells + [""] * (width - len(cells)), [line]
        below = _names_in(above[i + 1], separator, width) if i + 1 < len(above) else []
        if _are_units(below) and (separator != " " or len(below) == width):
            names, used = list(map(_with_unit, names, below + [""] * len(names))), above[i : i + 2]
        uppers = [x for x in reversed(above[:i]) if not x.is_comment and separator != " "]
        if uppers and (len(set(names)) < len(names) or _names_a_quantity(uppers[0])):
            for upper in uppers:
                # A title starts at the left and ends early, even where a spreadsheet padded it.
                if len(upper.cells) <= 2 and upper.cells[0] and not _names_a_quantity(upper):
                    break
                names, used = list(_under(upper.cells, names)), [upper, *used]
        return names, used
    # Under no names, a row of units still counts. Some are names too, as secs is.
    cells = above[-1].cells if above and not (above[-1].is_comment or above[-1].numbers) else []
    if len(cells) == width and _are_units(cells):
        is_unit = (_are_units([x]) and not _known_names([x]) for x in cells)
        return [f"({x.strip('()[]')})" if next(is_unit) else x for x in cells], above[-1:]
    return [], []


def _is_header(line: _Line, cells: list[str], fits: bool) -> bool:
    known = _known_names(cells)
    if not line.is_comment:
        return known >= 3 or (fits and not line.numbers and line.words > 1)
    # A remark such as "x forward, y left, z up" names no columns.
    plain = sum(meaning(cell).quantity == "bare" for cell in cells)
    return known - plain >= 3 or (fits and known >= 4)


def _names_in(line: _Line, separator: str, width: int) -> list[str]:
    if not line.is_comment and (separator in line.text or line.numbers):
        return list(line.cells)
    text = _MARK.sub(lambda mark: '"' * ('"' in mark[0]), line.text)
    text = re.sub(r"^[\w ]+:\s+", "", text)
    # A comment's names are often separated otherwise than the rows.
    own = _Line(0, text, separator).cells
    if len(own) < 3 or separator == " ":
        own = max((own, *(_Line(0, text, x).cells for x in ", ")), key=_known_names)
    while len(own) > width and not _known_names(own[:1]):
        del own[0]
    return own[:width] if separator == " " else own


def _are_units(cells: list[str]) -> bool:
    known = sum(bool(known_unit(cell)) or cell in ("-", "[]", "[-]", "(-)") for cell in cells)
    return known > _known_names([cell for cell in cells if not known_unit(cell)])


def _names_a_quantity(line: _Line) -> bool:
    names = (f"{split_unit(cell)[0]} x" for cell in line.cells[1:])
    return any(meaning(name).quantity not in ("bare", "other") for name in names)


def _under(upper: list[str], names: list[str]) -> Iterator[str]:
    """Join an upper row to the names. A cell spreads to its right, and its unit goes last."""
    stem, unit = "", None
    for cell, name in zip_longest(upper, names, fillvalue=""):
        if cell:
            stem, unit = split_unit(cell) if cell.endswith((")", "]")) else (cell, None)
        yield _with_unit(f"{stem} {name}".strip(), unit or "")


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    return f"{name} ({unit})" if unit and meaning(name).unit is None else name
