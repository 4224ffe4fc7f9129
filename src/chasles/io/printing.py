"""From columns to lines of text, with every digit that it takes to read the numbers back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from . import arrow
from .arrow import Strings
from .table.splitting import NUMBER

_NUMBER = rf"(?i)^\s*({NUMBER}|[-+](inf|nan)?)\s*$"


def number_lines(values: Array, missing: str = "nan", separator: str = ",") -> Strings:
    """Print each row of (N,) or (N, k) as its numbers between separators, and a line feed."""
    numbers = np.ravel(values + np.float64(0))
    # orjson prints floats three times as fast as Arrow does, and keeps the ".0" of whole numbers.
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    if not (is_finite := np.isfinite(numbers)).all():
        words = (repr(x) if x == x else missing for x in numbers[~is_finite].tolist())
        text = text.replace(b"null", b"%b") % tuple(map(str.encode, words))
    data = np.frombuffer(text, np.uint8)[1:]
    is_comma, width = data == ord(","), math.prod(values.shape[1:])
    data = data + is_comma.view(np.uint8) * np.uint8((ord(separator) - ord(",")) % 256)
    # The list's closing bracket ends the last row.
    ends = np.append(np.flatnonzero(is_comma)[width - 1 :: width], len(data) - 1)[: len(values)]
    data[ends] = ord("\n")
    return arrow.from_bytes(np.append(0, ends + 1).astype(np.int32), data)


def number_cells(values: Array, missing: str = "nan", separator: str = ",") -> Strings:
    """Like `number_lines`, without the line feeds."""
    return pc.ascii_rtrim(number_lines(values, missing, separator), "\n")


def integer_cells(values: Array) -> Strings:
    return arrow.from_numpy(values).cast(pa.string())


def second_cells(times_ns: Array) -> Strings:
    digits = integer_cells(np.abs(times_ns))
    if times_ns.min(initial=10**9) < 10**9:
        digits = pc.ascii_lpad(digits, 10, "0")
    cells = pc.binary_replace_slice(digits, -9, -9, ".")
    if not (is_negative := times_ns < 0).any():
        return cells
    return pc.if_else(
        arrow.from_numpy(is_negative), pc.binary_replace_slice(cells, 0, 0, "-"), cells
    )


def as_unicode(names: Sequence[str]) -> list[str]:
    """Spell out any bytes of file names that are no UTF-8, which only COLMAP's files can hold."""
    return [name.encode(errors="backslashreplace").decode() for name in names]


def text_cells(cells: Strings, decimal_comma: bool = False) -> Strings:
    """Give numbers a decimal point, and keep a spreadsheet from running text as a formula."""
    cells = pc.coalesce(cells, arrow.text(""))
    is_number, numbers = pc.match_substring_regex(cells, _NUMBER), pc.utf8_trim_whitespace(cells)
    if decimal_comma:
        numbers = pc.replace_substring(numbers, ",", ".")
    if not arrow.is_true(is_number).all():
        texts = pc.replace_substring_regex(cells, r"^([=+\-@\t\r])", r"'\1")
        numbers = pc.if_else(is_number, numbers, texts)
    if not np.isin(arrow.to_bytes(numbers)[1], list(b'",\n\r')).any():
        return numbers
    doubled = pc.replace_substring(numbers, '"', '""')
    return pc.replace_substring_regex(doubled, r'(?s)^(.*[",\n\r].*)$', r'"\1"')


def blanked(cells: Strings, where: Array, text: str = "") -> Strings:
    return pc.if_else(arrow.from_numpy(where), arrow.text(text), cells) if where.any() else cells


def lines_of(columns: list[Strings], separator: str, is_ended: bool = False) -> Any:
    """Join cells that need no quotes into bytes. `is_ended` says that the last have line feeds."""
    *others, last = columns
    if not is_ended:
        last = pc.binary_join_element_wise(last, arrow.text(""), arrow.text("\n"))
    lines = pc.binary_join_element_wise(*others, last, arrow.text(separator)) if others else last
    return arrow.to_bytes(lines)[1]
