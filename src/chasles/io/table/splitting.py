"""From lines to cells, by the rules that a fast parser does not know."""

from __future__ import annotations

import re
from itertools import accumulate

NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
# A spreadsheet's error value, such as #DIV/0!, is no comment.
COMMENT = re.compile(r'\s*"?(?:#(?:[^A-Z]|$|[A-Z]+(?:[^A-Z/!?]|$))|//|%)')
_NUMBER = re.compile(NUMBER)
# Between spaces, a unit in brackets belongs to the name before it.
_WORD = re.compile(r'"[^"\s][^"]*"|""|[^\s(\[]+(?:\s*[(\[][^)\]]{0,40}[)\]])*|\S+')
_QUOTED = re.compile(r'(?<![^\n,;\t])"(?! *[,;\t])(?:[^"]|""){1,4000}+"(?![^\n,;\t])')
_STRAY = re.compile(r"^.\n|\d(?: *[,;\t\n] *[-+]?[\d.]+){2}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def numbered_rows(text: str) -> list[tuple[int, str]]:
    """Return the lines that are not blank, each with those that its quoted cells run on to."""

    def joined(cell: re.Match[str]) -> str:
        if "\n" not in cell[0]:
            return cell[0]
        # Ditto marks, or stray quotes in two rows, must not hide the rows between them.
        start, end = text.rfind("\n", 0, cell.start()) + 1, text.find("\n", cell.end())
        lines = text[start:end].split("\n")
        widths = ([len(split(x, mark, dittos=True)) for x in lines] for mark in ",;\t")
        are_rows = any(first > 2 and first in others for first, *others in widths)
        return cell[0] if are_rows and _STRAY.search(cell[0]) else cell[0].replace("\n", "\r")

    # No text has a carriage return any more, so one can stand in for a line feed.
    rows = (_QUOTED.sub(joined, text) if '"' in text else text).split("\n")
    numbers = accumulate((1 + row.count("\r") for row in rows), initial=1)
    found = zip(numbers, rows, strict=False)
    return [(i, row.replace("\r", "\n")) for i, row in found if row.strip(' \t,;"')]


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
    opening = f'"(?! *{separator})' if dittos else '"'
    cell = rf'(?: *{opening}((?:[^"]|"")*+)" *|([^{separator}]*)){separator}'
    found = re.findall(cell, text + separator)
    return [(plain or quoted.replace('""', '"')).strip() for quoted, plain in found]
