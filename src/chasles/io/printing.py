"""From columns to lines of text, with every digit that it takes to read the numbers back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from . import arrow
from .arrow import Strings


def number_cells(values: Array, missing: str = "nan", separator: str = ",") -> Strings:
    """Return a cell for each row of (N,) or (N, k). A row's numbers are joined by `separator`."""
    numbers = np.ravel(values + np.float64(0))
    # orjson prints floats three times as fast as Arrow does, and keeps the ".0" of whole numbers.
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    if not (is_finite := np.isfinite(numbers)).all():
        words = (repr(x) if x == x else missing for x in numbers[~is_finite].tolist())
        text = text.replace(b"null", b"%b") % tuple(map(str.encode, words))
    data = np.frombuffer(text, np.uint8)[:-1]
    commas = np.flatnonzero(data == ord(","))
    if separator != ",":
        data = data.copy()
        data[commas] = ord(separator)
    width = math.prod(values.shape[1:])
    bounds = np.r_[0, commas[width - 1 :: width], len(data)][: len(values) + 1]
    # Each cell still starts with the bracket or the separator before it.
    return pc.binary_replace_slice(arrow.from_bytes(bounds.astype(np.int32), data), 0, 1, "")


def integer_cells(values: Array) -> Strings:
    return arrow.from_numpy(values).cast(pa.string())


def second_cells(times_ns: Array) -> Strings:
    digits = pc.ascii_lpad(integer_cells(np.abs(times_ns)), 10, "0")
    cells = pc.binary_replace_slice(digits, -9, -9, ".")
    if not (is_negative := times_ns < 0).any():
        return cells
    return pc.if_else(
        arrow.from_numpy(is_negative), pc.binary_replace_slice(cells, 0, 0, "-"), cells
    )


def blanked(cells: Strings, where: Array, text: str = "") -> Strings:
    return pc.if_else(arrow.from_numpy(where), arrow.text(text), cells) if where.any() else cells


def lines_of(columns: list[Strings], separator: str) -> Any:
    """Join cells that need no quotes, and return the bytes."""
    parts = [x for column in columns for x in (column, arrow.text(separator))]
    lines = pc.binary_join_element_wise(*parts[:-1], arrow.text("\n"), arrow.text(""))
    return arrow.to_bytes(lines)[1]
