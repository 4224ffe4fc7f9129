"""Converting one file to another, keeping all that the new format can hold."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import polars as pl

from ..engine.arrays import Array
from .layout import NUMBER
from .named_columns import sensor_label, some_of
from .names import column_names, meaning, split_unit
from .options import FileError, Options, Path
from .output import atomic_output, check_output
from .reading import is_bag, read_recording
from .recording import Recording
from .tables import Table
from .writing import TIME_NAME, as_seconds, encoded, output_format, write, write_rows

_NUMBER = rf"(?i)^\s*({NUMBER}|[-+](inf|nan)?)\s*$"
_CLOCKS = ("time", "stamp")
_FORMULA = r"^[=+\-@\t\r]"


def convert_file(
    source: Path,
    target: Path,
    format: str | None = None,
    *,
    to_rotation: str | None = None,
    degrees: bool = False,
    force: bool = False,
    reading: dict[str, Any],
) -> dict[str, Any]:
    """Convert, and return the format, the number of rows written, and any notes."""
    format, to_rotation = output_format(target, format, to_rotation)
    check_output(target, force)
    options = dict(reading)
    repeated, sort = options.pop("repeated", None), options.pop("sort", False)
    given = Options(**options)
    table = None if is_bag(source, given.format) else Table(source, given)
    recording = table.recording() if table else read_recording(source, **options)
    if table and format == "csv" and (recording.format == "csv" or table.other):
        rows = Rewriter(table, recording, to_rotation, degrees).write(target, force, repeated)
        notes = recording.notes(repeated, in_place=True)
        if table.selector and given.sensor is not None:
            notes.append(f"{target}: the rows of any other sensor were left out")
        if table.layout.titles:
            notes.append(f"{target}: the titles above the header were left out")
    else:
        notes = recording.notes(repeated) + unused_columns(recording, target)
        trajectory = recording.trajectory(repeated, sort)
        del recording
        notes += write(
            trajectory, target, format, rotation=to_rotation, degrees=degrees, force=force
        )
        rows = len(trajectory)
    return {"format": format, "rotation": to_rotation, "rows": rows, "notes": notes}


def unused_columns(recording: Recording, target: Path) -> list[str]:
    other = recording.columns.get("other")
    return [f"{target}: left out the columns {some_of(other)}"] if other else []


class Rewriter:
    """Copies a table's rows as text, in their order, with new columns for the rotation."""

    def __init__(self, table: Table, recording: Recording, rotation: str, degrees: bool) -> None:
        self._table, self._recording = table, recording
        self._encoding = rotation, degrees
        if not os.path.isfile(table.path):
            raise FileError(table.path, "keeping a table's columns takes a file, not a pipe")
        self._poses = recording.poses()
        self._turns, self._rotations = recording, self._poses
        if len(recording.dropouts) and recording.positions is not None:
            self._turns = table.rotations_alone()
            self._rotations = self._turns.poses(invalid="nan")
        choice = table.choice
        self._prefix: str = (
            f"{sensor_label(table.names[choice.values[0]], choice.sensor)} ".lstrip()
        )
        new = [self._prefix + name for name in column_names(rotation, degrees)]
        # Another form of the same rotation gives way, if the new columns would mean the same.
        taken = {meaning(name)[:3] for name in new}
        gone = {*choice.values, *(i for i in table.other if meaning(table.names[i])[:3] in taken)}
        place = (
            min(choice.values) if table.layout.header else max(choice.values + choice.position) + 1
        )
        kept = [(name, i) for i, name in enumerate(self._names()) if i not in gone]
        # A planar position gets its z.
        z_name = f"{self._prefix}position z" if self._prefix else "z"
        z_name += f" ({choice.length_unit})" * bool(choice.length_unit)
        # Each column of the output is a name, and an old column's number or a new one's key.
        self._columns: list[tuple[str, int | str]] = [
            *[(TIME_NAME, "time")] * self._needs_time_column(),
            *(column for column in kept if column[1] < place),
            *[(z_name, "z")] * (len(choice.position) == 2),
            *((name, f"value {k}") for k, name in enumerate(new)),
            *(column for column in kept if column[1] >= place),
        ]

    def _needs_time_column(self) -> bool:
        time = self._table.time
        return time.kind not in ("none", "time", "date") or len(time.columns) > 1

    def _names(self) -> list[str]:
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
        if table.time.columns and not self._needs_time_column():
            (i,) = table.time.columns
            names[i] = names[i] if meaning(names[i]).quantity in _CLOCKS else "time"
            units[i] = table.time.unit if table.time.kind == "time" else None
        # A clock that an option overruled must not win when the new file is read.
        is_overruled = choice.format == "csv" and choice.time
        if is_overruled or table.options.rate or table.options.times:
            for i in table.other:
                if meaning(names[i]).quantity in _CLOCKS:
                    names[i] += " unused"
        for i in table.other:
            if meaning(names[i]).quantity == "gyro" and meaning(names[i]).unit is None:
                units[i] = choice.fixed.get("gyro")
        for i, unit in units.items():
            if unit is not None and meaning(names[i]).unit != unit:
                names[i] = f"{split_unit(names[i])[0]} ({unit})"
        return names

    def write(self, target: Path, force: bool, repeated: str | None) -> int:
        recording, count = self._recording, 0
        dropped = np.zeros(len(recording), bool)
        if repeated is not None:
            dropped[:] = True
            dropped[recording.rows_in_order(repeated, sort=True)] = False
        dropped_lines = pl.Series(recording.lines[dropped]).implode()
        with atomic_output(target, force) as file:
            names = self._as_text(pl.Series([name for name, _ in self._columns]))
            write_rows(file, [[name] for name in names], ",")
            for rows in self._table.text_rows():
                rows = rows.filter(~pl.col("line").is_in(dropped_lines))
                if not len(rows):
                    continue
                self._refuse_thousands(rows)
                new = self._new_columns(rows["line"].to_numpy())
                columns = [
                    new[key] if key in new else self._as_text(rows[str(key)])
                    for _, key in self._columns
                ]
                write_rows(file, columns, ",")
                count += len(rows)
        return count

    def _refuse_thousands(self, rows: pl.DataFrame) -> None:
        """Beside decimal commas, 1.250 may be over a thousand, which a copy would no longer be."""
        for i in self._table.other if self._table.layout.decimal_comma else []:
            found = rows.filter(pl.col(str(i)).str.contains(r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"))
            if len(found):
                cause = (
                    f"{found[str(i)][0]!r} in column {i + 1} is ambiguous, since the file's "
                    "decimal mark is ',': save it without marks between thousands"
                )
                raise FileError(self._table.path, cause, found["line"][0])

    def _new_columns(self, lines: Array) -> dict[int | str, pl.Series]:
        """Return the values for these lines, with null in those that have no pose."""
        recording, position = self._recording, self._table.choice.position
        rows, is_there = rows_at(self._turns, lines)
        values = encoded(self._rotations[rows], *self._encoding, invalid="nan")[1]
        new: dict[int | str, pl.Series] = {
            f"value {k}": null_unless(is_there, pl.Series(x).fill_nan(None))
            for k, x in enumerate(values)
        }
        rows, is_there = rows_at(recording, lines)
        if len(position) == 2:
            new["z"] = null_unless(is_there, np.zeros(len(rows)))
        if recording.inverted and position:
            stored = self._poses[rows].translation / recording.metres + 0.0
            keys: list[int | str] = [*position, "z"]
            new |= {key: null_unless(is_there, x) for key, x in zip(keys, stored.T, strict=False)}
        if self._needs_time_column():
            new["time"] = null_unless(is_there, as_seconds(recording.times_ns[rows]))
        return new

    def _as_text(self, cells: pl.Series) -> pl.Series:
        """Give numbers a decimal point, and keep a spreadsheet from running text as a formula."""
        cell = pl.col("cell")
        number = cell.str.strip_chars()
        if self._table.layout.decimal_comma:
            number = number.str.replace(",", ".", literal=True)
        text = pl.when(cell.str.contains(_FORMULA)).then("'" + cell).when(cell != "").then(cell)
        result = pl.when(cell.str.contains(_NUMBER)).then(number).otherwise(text)
        return cells.to_frame("cell").select(result).to_series()


def rows_at(recording: Recording, lines: Array) -> tuple[Array, Array]:
    """Return a row for each line, and whether it is that line's."""
    rows = np.minimum(np.searchsorted(recording.lines, lines), len(recording) - 1)
    return rows, recording.lines[rows] == lines


def null_unless(where: Array, values: Any) -> pl.Series:
    return pl.select(pl.when(pl.Series(where)).then(pl.Series(values))).to_series()
