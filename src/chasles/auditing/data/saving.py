"""Writing a repaired trajectory, with all else that its file held."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from ...engine.arrays import Array
from ...io import Recording
from ...io.converting import Rewriter, null_unless, rows_at, unused_columns
from ...io.named_columns import some_of
from ...io.output import atomic_output
from ...io.tables import Table
from ...io.writing import FORMATS, TIME_NAME, as_seconds, output_format, write, write_rows
from ..report import Report


def save_repaired(
    report: Report,
    recording: Recording,
    table: Table | None,
    path: str,
    format: str | None,
    force: bool,
    repeated: str | None,
) -> list[str]:
    """Write what the audit of `recording`, read from `table`, has repaired. Returns notes."""
    if report._repaired is None:
        return [f"{path} was not written: there is no sure way to make rotations of the numbers"]
    done = [finding.code for finding in report.findings if finding.sure]
    left = [finding.code for finding in report.errors if not finding.sure]
    others = recording.columns.get("other")
    usual = recording.format if recording.format in FORMATS and not others else "csv"
    # KITTI's format would lose the very times that were repaired.
    if usual == "kitti" and {"time-offset", "time-order"} & set(done):
        usual = "tum"
    format, _ = output_format(path, format, None, usual)
    if table and others and format == "csv":
        order = recording.lines[recording.rows_in_order(repeated, sort=True)]
        _TableRepairer(table, recording, report).write_in(order, recording.dropouts, path, force)
        notes = [f"{path}: copied the columns {some_of(others)} without repairs"] * bool(done)
        if table.selector:
            notes.append(f"{path}: the rows of any other sensor were left out")
        if table.layout.titles:
            notes.append(f"{path}: the titles above the header were left out")
    else:
        notes = write(report.repaired(), path, format, force=force)
        notes += unused_columns(recording, path)
    repairs = (
        f"repaired {', '.join(dict.fromkeys(done))}" if done else "with no sure repair to make"
    )
    return [
        *notes,
        f"wrote {path} as {format}, {repairs}" + f"; not {', '.join(left)}" * bool(left),
    ]


class _TableRepairer(Rewriter):
    """Copies a table as `chasles convert` does, with the repaired poses and times in place."""

    def __init__(self, table: Table, recording: Recording, report: Report) -> None:
        rows = np.sort(report._rows)
        repaired, back = report.repaired(), np.argsort(report._rows)
        unit = recording.metres
        new = replace(
            recording,
            rotation="wxyz",
            values=repaired.rotations.as_wxyz()[back],
            positions=repaired.positions[back] / unit if repaired.has_positions else None,
            times_ns=repaired.times_ns[back] if repaired.has_times else None,
            lines=recording.lines[rows],
            inverted=False,
            dropouts=recording.dropouts[:0],
        )
        super().__init__(table, new, recording.rotation, recording.degrees)
        is_shifted = repaired.has_times and (new.times_ns != recording.times_ns[rows]).any()
        if is_shifted and not self._needs_time_column():
            kept = [column for column in self._columns if column[1] not in table.time.columns]
            self._columns = [(TIME_NAME, "time"), *kept]

    def _new_columns(self, lines: Array) -> dict[int | str, pl.Series]:
        new, recording = super()._new_columns(lines), self._recording
        rows, is_there = rows_at(recording, lines)
        if recording.positions is not None:
            keys: list[int | str] = [*self._table.choice.position, "z"]
            positions = recording.positions[rows].T + 0.0
            new |= {key: null_unless(is_there, x) for key, x in zip(keys, positions, strict=False)}
        if recording.times_ns is not None:
            new["time"] = null_unless(is_there, as_seconds(recording.times_ns[rows]))
        return new

    def write_in(self, order: Array, dropouts: Array, target: str, force: bool) -> None:
        """Write the lines in this `order`. Each dropout stays behind the row that it followed."""
        rows = pl.concat(self._table.text_rows())
        line = pl.col("line").cast(pl.Int64)
        rank = line.replace_strict(pl.Series(order), pl.Series(range(len(order))), default=None)
        rows = rows.filter(line.is_in(pl.Series(np.append(order, dropouts)).implode()))
        rows = rows.sort(rank.forward_fill(), maintain_order=True)
        self._refuse_thousands(rows)
        new = self._new_columns(rows["line"].to_numpy())
        columns = [new[k] if k in new else self._as_text(rows[str(k)]) for _, k in self._columns]
        names = self._as_text(pl.Series([name for name, _ in self._columns]))
        with atomic_output(target, force) as file:
            write_rows(file, [[name] for name in names], ",")
            write_rows(file, columns, ",")
