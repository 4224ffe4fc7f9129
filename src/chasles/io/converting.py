"""Converting one file to another, keeping all that the new format can hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..trajectories.positions import Positions
from .options import Options, Path, some_of
from .output import check_output
from .printing import lines_of, number_cells, second_cells
from .reading import open_file
from .recording import Recording
from .rewriting import Rewriter
from .table.reader import Table
from .writing import TIME_NAME, output_format, position_names, require_angles, write, write_blocks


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
    options = Options(**reading)
    format, rotation = output_format(target, format, to_rotation)
    require_angles(rotation, degrees)
    check_output(target, force)
    # Positions alone go only into a plain CSV, where nothing has to stand in for a rotation.
    is_plain = format == "csv" and to_rotation is None
    found = open_file(source, options, "poses", *["positions"] * is_plain)
    repeated, sort = options.repeated, bool(options.sort)
    if isinstance(found, Table) and format == "csv" and is_worth_copying(found):
        rows = found.all_rows(keep=True)
        recording = found.whole_rows(rows)
        recording.poses()
        kept = recording.lines[recording.rows_in_order(repeated, sort=True)]
        order = np.flatnonzero(np.isin(rows.lines, kept) | ~np.isin(rows.lines, recording.lines))
        notes = recording.notes(repeated, in_place=True)
        notes += Rewriter(found, rows, rotation, degrees).write(target, force, order)
        return {"format": format, "rotation": rotation, "rows": len(order), "notes": notes}

    recording = found.recording() if isinstance(found, Table) else found
    notes = recording.notes(repeated) + unused_columns(recording, target)
    if recording.rotation == "none":
        samples: Any = recording.points(repeated, sort)
        _write_positions(samples, target, force)
        rotation = "positions"
    else:
        samples, labels = (
            recording.trajectory(repeated, sort),
            labels_in_order(recording, repeated, sort),
        )
        del recording, found
        notes += write(
            samples, target, format, rotation=rotation, degrees=degrees, force=force, labels=labels
        )
    return {"format": format, "rotation": rotation, "rows": len(samples), "notes": notes}


def is_worth_copying(table: Table) -> bool:
    """Tell whether a CSV of the table holds more than its trajectory would."""
    has_more = table.profile.written_as == "csv" or bool(table.other)
    return has_more and bool(table.choice.values) and not table.choice.is_geodetic


def unused_columns(recording: Recording, target: Path) -> list[str]:
    if recording.format in ("colmap", "nerfstudio"):
        return [f"{target}: left out any intrinsics and points"]
    other = recording.columns.get("other")
    return [f"{target}: left out the columns {some_of(other)}"] if other else []


def labels_in_order(recording: Recording, repeated: str | None, sort: bool) -> dict[str, list[Any]]:
    rows = recording.rows_in_order(repeated, sort) if recording.labels else None
    return {key: np.array(x, object)[rows].tolist() for key, x in recording.labels.items()}


def _write_positions(points: Positions, target: Path, force: bool) -> None:
    names, cells = position_names(points.length_unit), [number_cells(points.positions)]
    if points.times_ns is not None:
        names, cells = [TIME_NAME, *names], [second_cells(points.times_ns), *cells]
    write_blocks(target, iter([(",".join(names) + "\n").encode(), lines_of(cells, ",")]), force)
