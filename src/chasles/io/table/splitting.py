"""From lines to cells, by the rules that a fast parser does not know."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

MISSING = ("", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none")
NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
# A spreadsheet's error value, such as #DIV/0!, is no comment.
COMMENT = re.compile(r'\s*"?(?:#(?:[^A-Z]|$|[A-Z]+(?:[^A-Z/!?]|$))|//|%)')
_NUMBER = re.compile(NUMBER)
# Between spaces, a unit in brackets belongs to the name before it.
_WORD = re.compile(r'"[^"\s][^"]*"|""|[^\s(\[]+(?:\s*[(\[][^)\]]{0,40}[)\]])*|\S+')
_QUOTED = re.compile(r'(?<![^\n,;\t])"(?! *[\n,;\t])(?:[^"]|""){1,4000}+"(?![^\n,;\t])')
_MOST_LINES_IN_A_CELL = 100


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_blank(line: str) -> bool:
    return not line.strip(' \t,;"')


def numbered_rows(text: str) -> list[tuple[int, str]]:
    """Return the lines that are not blank, each joined to those that its quoted cells run on to."""
    if '"' not in text:
        return [(i, x) for i, x in enumerate(text.split("\n"), 1) if not _is_blank(x)]
    # No text has a carriage return any more.
    rows = _QUOTED.sub(lambda cell: cell[0].replace("\n", "\r"), text).split("\n")
    numbers = accumulate((1 + row.count("\r") for row in rows), initial=1)
    return [
        (i, x.replace("\r", " ")) for i, x in zip(numbers, rows, strict=False) if not _is_blank(x)
    ]


def split(text: str, separator: str, dittos: bool = False) -> list[str]:
    """Split into stripped cells. A quote that does not enclose a whole cell is plain text.

    With `dittos`, so is a quote that stands alone between separators.

    >>> split('1,"a, ""b"" ",5" pipe,"', ",")
    ['1', 'a, "b"', '5" pipe', '"']
    """
    if separator == " ":
        text = text if COMMENT.match(text) else text.partition(" #")[0]
        return [word.strip('"') for word in _WORD.findall(text)]
    if '"' not in text:
        return [cell.strip() for cell in text.split(separator)]
    found = _cell(separator, dittos).findall(text + separator)
    return [(plain or quoted.replace('""', '"')).strip() for quoted, plain in found]


@cache
def _cell(separator: str, dittos: bool) -> re.Pattern[str]:
    opening = f'"(?! *{separator})' if dittos else '"'
    return re.compile(rf'(?: *{opening}((?:[^"]|"")*+)" *|([^{separator}]*)){separator}')


def rows_of(lines: list[str], separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line, counted from 0, and its cells.

    A quoted cell may hold separators and line breaks, but a lone quote may be a ditto mark. So
    quotes never merge cells or lines that have the table's shape without them.
    """

    def is_whole(line: str) -> bool:
        cells = split(line, separator, dittos=True)
        return len(cells) >= width and not any(cells[width:]) and any(map(is_number, cells))

    end = 0
    for start, line in enumerate(lines):
        if start < end or _is_blank(line):
            continue
        cells = split(line, separator)
        if '"' in line and separator != " ":
            if len(cells) < width and is_whole(line) and '"' in split(line, separator, dittos=True):
                cells = split(line, separator, dittos=True)
            elif line.count('"') % 2 and any(cell.startswith('"') for cell in cells):
                below = lines[start + 1 : start + _MOST_LINES_IN_A_CELL]
                count = next((k for k, x in enumerate(below, 1) if x.count('"') % 2), 0)
                rest = [x for x in below[:count] if x.strip()]
                is_ditto = is_whole(line) and any(map(is_whole, rest))
                is_remark = COMMENT.match(line) and not any(map(is_number, cells))
                if count and not is_ditto and not is_remark:
                    end = start + 1 + count
                    cells = split("\n".join(lines[start:end]), separator)
        yield start, cells
