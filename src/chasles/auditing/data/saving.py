"""Writing a repaired trajectory, with all else that its file held."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...engine.arrays import Array
from ...engine.sorting import sorted_union
from ...io import Recording
from ...io.converting import unused_columns
from ...io.options import some_of
from ...io.parsing import NO_TIME
from ...io.rewriting import Rewriter
from ...io.table.reader import Table
from ...io.writing import encoded, output_format, write
from ..report import Report


def save_repaired(
    report: Report,
    recording: Recording,
    table: tuple[Table, Recording] | None,
    path: str,
    format: str | None,
    force: bool,
) -> list[str]:
    """Write what the audit of `recording` has repaired. Returns notes.

    `table` is what the recording was read from, with all its rows.
    """
    if report._repaired is None:
        return [f"{path} was not written: there is no sure way to make rotations of the numbers"]
    done = [finding.code for finding in report.findings if finding.sure]
    left = [finding.code for finding in report.errors if not finding.sure]
    others = recording.columns.get("other")
    has_more = bool(others or (table and _half_rows(table[1]).any()))
    usual = "csv" if has_more or "topic" in recording.columns else recording.format
    # KITTI's format would lose the very times that were repaired.
    if usual == "kitti" and {"time-offset", "time-order"} & set(done):
        usual = "tum"
    format, _ = output_format(path, format, None, usual)
    is_copy = has_more or len(recording.dropouts) or not recording.is_whole().all()
    if table and is_copy and format == "csv" and not table[0].choice.is_geodetic:
        notes = _copy_table(*table, recording, report, path, force)
        if others and done:
            notes.append(f"{path}: copied the columns {some_of(others)} without repairs")
    else:
        labels = {key: [x[i] for i in report._rows] for key, x in recording.labels.items()}
        notes = write(report.repaired(), path, format, force=force, labels=labels)
        notes += unused_columns(recording, path)
        if count := len(recording.dropouts) + np.count_nonzero(~recording.is_whole()):
            notes.append(f"{path}: left out {count} rows without a whole pose, which a CSV keeps")
    repairs = (
        f"repaired {', '.join(dict.fromkeys(done))}" if done else "with no sure repair to make"
    )
    return [
        *notes,
        f"wrote {path} as {format}, {repairs}" + f"; not {', '.join(left)}" * bool(left),
    ]


def _half_rows(rows: Recording) -> Array:
    numbers = rows.values.reshape(len(rows), -1)
    numbers = numbers if rows.positions is None else np.c_[numbers, rows.positions]
    return ~rows.is_whole() & ~np.isnan(numbers).all(axis=1)


def _copy_table(
    table: Table, rows: Recording, recording: Recording, report: Report, path: str, force: bool
) -> list[str]:
    """Copy a table as `chasles convert` does, with the repaired poses and times in place."""
    repaired = report.repaired()
    places = np.searchsorted(rows.lines, recording.lines[report._rows])
    incomplete = np.flatnonzero(~rows.is_whole())
    read = rows.poses(invalid="nan")[places]
    positions, values = encoded(repaired.poses, rows.rotation, rows.degrees)
    new = replace(rows, inverted=False)
    # A repair is found on whole poses. The parts of others stay, but not among changed numbers.
    is_changed = rows.inverted or not repaired.poses.isclose(read, atol=1e-2).all()
    spare = []
    for field, columns, numbers in [
        ("values", table.choice.values, np.transpose(values)),
        ("positions", table.choice.position, np.transpose(positions) / rows.metres),
    ]:
        if not columns:
            continue
        old = getattr(rows, field).reshape(len(rows), -1)
        unrepaired, mended = np.full((2, *old.shape), np.nan)
        mended[places] = numbers
        (unrepaired if is_changed else mended)[incomplete] = old[incomplete]
        new = replace(new, **{field: mended.reshape(getattr(rows, field).shape)})
        if not np.isnan(unrepaired).all():
            spare += [
                (f"unrepaired column {i + 1}", x)
                for i, x in zip(columns, unrepaired.T, strict=False)
            ]

    is_shifted = repaired.has_times and (repaired.times_ns != rows.times_ns[places]).any()
    if is_shifted:
        shift = repaired.times_ns[0] - rows.times_ns[places[0]]
        times = np.where(rows.times_ns == NO_TIME, NO_TIME, rows.times_ns + shift)
        times[places] = repaired.times_ns
        new = replace(new, times_ns=times)
    copy = Rewriter(table, new, rows.rotation, rows.degrees, is_shifted, as_stored=True)
    copy.columns += spare

    # Each incomplete row stays behind the row that it followed.
    ranks = np.full(len(rows), -1)
    ranks[places] = np.arange(len(places))
    before = np.maximum.accumulate(np.where(ranks < 0, -1, np.arange(len(rows))))
    order = sorted_union(places, incomplete)
    order = order[np.argsort(np.where(before < 0, -1, ranks[before])[order], kind="stable")]
    notes = copy.write(path, force, order)
    return notes + [f"{path}: the rows without a whole pose have columns of their own"] * bool(
        spare
    )
