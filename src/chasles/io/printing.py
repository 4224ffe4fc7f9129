"""From columns to lines of text, with every digit that it takes to read the numbers back."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from . import arrow
from .arrow import Strings


def number_cells(values: Array, missing: str = "nan") -> Strings:
    values = values + 0.0
    cells = arrow.from_numpy(values).cast(pa.string())
    # Without ".0", other programs would take a column that starts with whole numbers for integers.
    if (values == np.floor(values)).any():
        cells = pc.replace_substring_regex(cells, r"^(-?\d+)$", r"\1.0")
    return blanked(cells, np.isnan(values), missing)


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
    last = pc.binary_join_element_wise(columns[-1], arrow.text(""), arrow.text("\n"))
    return arrow.to_bytes(pc.binary_join_element_wise(*columns[:-1], last, arrow.text(separator)))[
        1
    ]
