"""Tables that already have typed columns: pandas, Polars, Arrow and Parquet."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .options import FileError, Path
from .table.cells import Block, Cells
from .table.layout import ROWS_SAMPLED, Layout

_ROWS_PER_BLOCK = 100_000


def read_parquet(path: Path) -> FrameCells:
    from pyarrow import parquet

    with open(path, "rb") as file:
        try:
            return FrameCells(parquet.read_table(file), os.fspath(path))
        except pa.ArrowException as error:
            raise FileError(path, f"the Parquet file cannot be read: {error}") from None


class FrameCells(Cells):
    """Hands out a frame's columns as those of a file, with its rows counted from 1."""

    row_name = "row"

    def __init__(self, frame: Any, path: str = "the data frame") -> None:
        self.path, self.remarks = path, []
        try:
            table = pa.table(_with_plain_labels(frame))
        except (pa.ArrowException, ValueError) as error:
            raise FileError(path, "; ".join(map(str, error.args))) from None
        if not len(table):
            raise FileError(path, "it is empty")
        named = [
            x for pair in zip(table.column_names, table.columns, strict=True) for x in _plain(*pair)
        ]
        names, self._columns = [name for name, _ in named], [column for _, column in named]
        if all(name.removeprefix("column_") == str(i) for i, name in enumerate(names)):
            names = []
        # Each column gives its first cells that are filled, as a tracker may start late.
        heads = [
            _as_text(column.drop_null()[:ROWS_SAMPLED]).to_pylist() for column in self._columns
        ]
        sample = [[x[i] if i < len(x) else "" for x in heads] for i in range(max(map(len, heads)))]
        self.layout = Layout(path, names, len(named), sample, preamble=",".join(names))

    def pieces(self) -> Iterator[Any]:
        return iter(range(0, len(self._columns[0]), _ROWS_PER_BLOCK))

    def parse(self, piece: Any, numbers: list[int], texts: list[int]) -> Block:
        columns = {}
        for i in (*numbers, *texts):
            column = self._columns[i][piece : piece + _ROWS_PER_BLOCK].combine_chunks()
            is_numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            is_number = is_numeric and i not in texts
            columns[i] = column.cast(pa.float64(), safe=False) if is_number else _as_text(column)
        return Block(piece + 1 + np.arange(len(column)), columns)


def _with_plain_labels(frame: Any) -> Any:
    """Make columns of a pandas index that means something, and join the levels of its names."""
    if not hasattr(frame, "reset_index"):
        return frame
    if frame.index.dtype.kind in "mM" and frame.index.name is None:
        frame = frame.rename_axis("time")
    frame = frame.reset_index(drop=not any(frame.index.names))
    names = [
        " ".join(map(str, x)).strip() if isinstance(x, tuple) else str(x) for x in frame.columns
    ]
    frame = frame.set_axis(names, axis="columns")
    # Arrow refuses a column of objects of several types.
    return frame.astype({x: "string" for x, kind in frame.dtypes.items() if kind == np.object_})


def _plain(name: str, column: Any) -> list[tuple[str, Any]]:
    if pa.types.is_duration(column.type):
        return [(f"{name} ({column.type.unit})", column.cast(pa.int64()))]
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return [(name, column.cast(pa.timestamp(column.type.unit, "UTC")))]
    if pa.types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return [x for field, part in parts for x in _plain(f"{name}.{field.name}", part)]
    return [(name, column)]


def _as_text(column: Any) -> Any:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return pa.array([str(cell) for cell in column.to_pylist()], pa.string())
