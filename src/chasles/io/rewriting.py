"""Copying a table with new columns for its poses, and all its other cells as text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from . import arrow
from .options import FileError, Path
from .parsing import NO_TIME
from .printing import blanked, lines_of, number_cells, second_cells, text_cells
from .recording import NAME, Recording
from .table.cells import Block
from .table.covariances import covariance_names
from .table.groups import sensor_label
from .table.names import key_of, meaning, split_unit
from .table.reader import Table
from .writing import TIME_NAME, column_names, encoded, write_blocks

_CLOCKS = ("time", "stamp")


class Rewriter:
    """`rows` are all the table's rows, as `Table.all_rows` gives them, or repaired ones.

    `as_stored` writes their numbers, which are already in this representation, just as they are.
    Each column of the copy is a name, and an old column's number or an array of new cells.
    """

    def __init__(
        self,
        table: Table,
        rows: Recording,
        rotation: str,
        degrees: bool,
        new_times: bool = False,
        as_stored: bool = False,
    ) -> None:
        self._table, self._lines = table, rows.lines
        choice, time = table.choice, table.time
        self._prefix = f"{sensor_label(table.names[choice.values[0]], choice.sensor)} ".lstrip()
        # A row that lacks its position still has its rotation.
        values = list(rows.values.reshape(len(rows), -1).T)
        if not as_stored:
            values = encoded(replace(rows, positions=None).poses(invalid="nan"), rotation, degrees)[
                1
            ]
        new = [self._prefix + name for name in column_names(rotation, degrees)]
        # Another form of the same rotation gives way, if the new columns would mean the same.
        taken = {meaning(name)[:3] for name in new}
        gone = {*choice.values, *(i for i in table.other if meaning(table.names[i])[:3] in taken)}
        has_clock = time.kind in ("none", "time") and len(time.columns) < 2
        gone |= set(time.columns * bool(has_clock and new_times))
        sources: list[Any] = list(range(table.layout.width))
        positions = rows.positions
        if rows.inverted and choice.position:
            positions = rows.poses(invalid="nan").translation / rows.metres
        if choice.position and (rows.inverted or as_stored or table.lost):
            for i, column in zip(choice.position, positions.T, strict=False):
                sources[i] = column
        names = self._names(has_clock)
        # The covariances of the old poses must not be read as those of changed ones.
        stale = covariance_names(6) if rows.inverted or as_stored else []
        names = [name + " unused" * (key_of(name) in stale) for name in names]
        place = (
            min(choice.values) if table.layout.names else max(choice.values + choice.position) + 1
        )
        before, after = (
            [(names[i], sources[i]) for i in part if i not in gone]
            for part in (range(place), range(place, len(names)))
        )
        if len(choice.position) == 2:
            name = f"{self._prefix}position z" if self._prefix else "z"
            name += f" ({choice.length_unit})" * bool(choice.length_unit)
            before.append((name, positions[:, 2] + 0 * positions[:, 0]))
        clock = [(TIME_NAME, rows.times_ns)] * bool(new_times or not has_clock)
        self.columns: list[tuple[str, Any]] = [
            *clock,
            *before,
            *zip(new, values, strict=True),
            *after,
        ]
        if rows.labels and not table.name_column:
            self.columns.append((NAME, np.array(rows.labels["name"], object)))

    def _names(self, has_clock: bool) -> list[str]:
        """Put into the names what titles, the format or options said about the columns."""
        table, choice = self._table, self._table.choice
        names = list(table.names)
        units: dict[int, str | None] = dict.fromkeys(choice.position, choice.length_unit)
        meanings = [meaning(names[i]) for i in choice.position]
        if "".join(x.part for x in meanings) != "xyz" or any(
            x.quantity not in ("position", "bare") or x.sensor not in ("", choice.sensor)
            for x in meanings
        ):
            for i, axis in zip(choice.position, "xyz", strict=False):
                names[i] = f"{self._prefix}position {axis}" if self._prefix else axis
        if choice.length_unit is None and "position" in table.profile.units:
            units = dict.fromkeys(choice.position, "unknown")
        if table.time.columns and has_clock:
            (i,) = table.time.columns
            names[i] = names[i] if meaning(names[i]).quantity in _CLOCKS else "time"
            units[i] = None if table.time.units == ["date"] else table.time.units[0]
        # A clock that an option overruled must not win when the new file is read.
        is_overruled = (
            table.options.rate or table.options.times or (choice.time and table.layout.names)
        )
        for i in table.other:
            found = meaning(names[i])
            if is_overruled and found.quantity in _CLOCKS:
                names[i] += " unused"
            elif found.quantity == "gyro" and found.unit is None:
                units[i] = table.profile.units.get("gyro")
        for i, unit in units.items():
            if unit is not None and meaning(names[i]).unit != unit:
                names[i] = f"{split_unit(names[i])[0]} ({unit})"
        return names

    def write(self, target: Path, force: bool, order: Array) -> list[str]:
        """Write the rows with these indices, and return notes on what was left out."""
        table = self._table
        names = text_cells(arrow.strings([name for name, _ in self.columns]))
        header = (",".join(names.to_pylist()) + "\n").encode()
        write_blocks(target, chain([header], map(self._copied, self._blocks(order))), force)
        left_out = ["the rows of any other sensor"] * bool(table.selector and table.options.sensor)
        left_out += ["the titles above the header"] * bool(table.layout.titles)
        return [f"{target}: {what} were left out" for what in left_out]

    def _blocks(self, order: Array) -> Iterator[Block]:
        blocks, lines = self._table.text_rows(), self._lines[order]
        if (np.diff(order) > 0).all():
            for block in filter(lambda x: len(x.lines), blocks):
                start, end = np.searchsorted(lines, [block.lines[0], block.lines[-1] + 1])
                yield _taken(block, lines[start:end])
            return
        parts = [block.columns for block in blocks]
        columns = {i: pa.concat_arrays([part[i] for part in parts]) for i in parts[0]}
        yield _taken(Block(self._lines, columns), lines)

    def _copied(self, block: Block) -> Any:
        self._refuse_thousands(block)
        rows, cells = np.searchsorted(self._lines, block.lines), []
        for _, source in self.columns:
            if isinstance(source, int):
                cells.append(text_cells(block.columns[source], self._table.layout.decimal_comma))
            elif source.dtype == object:
                cells.append(text_cells(arrow.strings(source[rows])))
            elif source.dtype == np.int64:
                cells.append(blanked(second_cells(source[rows]), source[rows] == NO_TIME))
            else:
                cells.append(number_cells(source[rows], missing=""))
        return lines_of(cells, ",")

    def _refuse_thousands(self, block: Block) -> None:
        """Beside decimal commas, 1.250 may be over a thousand, which a copy would no longer be."""
        for i in self._table.other if self._table.layout.decimal_comma else []:
            cells = block.columns[i]
            found = pc.match_substring_regex(cells, r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$")
            for row in pc.indices_nonzero(found)[:1].to_pylist():
                cause = (
                    f"{cells[row].as_py()!r} in column {i + 1} is ambiguous, since the file's "
                    "decimal mark is ',': save it without marks between thousands"
                )
                raise FileError(self._table.path, cause, int(block.lines[row]))


def _taken(block: Block, lines: Array) -> Block:
    rows = arrow.from_numpy(np.searchsorted(block.lines, lines))
    return Block(lines, {i: column.take(rows) for i, column in block.columns.items()})
