"""Writing a trajectory as a file or a data frame."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..engine.errors import one_of
from ..formulas.representations import known_name
from ..groups.conversion import convert
from ..groups.se3 import SE3
from ..trajectories.trajectory import Trajectory
from . import arrow, formats, progress
from .formats import openvins
from .options import Path
from .output import atomic_output
from .parallel import in_threads
from .printing import (
    as_unicode,
    integer_cells,
    lines_of,
    number_cells,
    number_lines,
    second_cells,
    text_cells,
)
from .recording import HIDDEN, NAME
from .source import suffix_of
from .table.covariances import covariance_names, triangle_of
from .table.names import angle_columns, size_of

TIME_NAME = "time (s)"
_ROWS_PER_WRITE = 20_000
_FILE_NAME = re.compile(r" *[^\0- ][^\0-\x1f]*")
_FLOAT64 = np.zeros(0)
_ROTATIONS = {
    "tum": "xyzw",
    "openvins": "xyzw",
    "kitti": "matrix",
    "euroc": "wxyz",
    "colmap": "wxyz",
    "nerfstudio": "matrix",
}
FORMATS = (*_ROTATIONS, "csv")
_HEADERS = {
    "tum": "# timestamp tx ty tz qx qy qz qw\n",
    "openvins": f"# timestamp(s) tx ty tz qx qy qz qw {' '.join(openvins.NAMES)}\n",
    "euroc": "#timestamp [ns],p_RS_R_x [{0}],p_RS_R_y [{0}],p_RS_R_z [{0}],"
    "q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []\n",
}


def output_format(
    path: Path, format: str | None, rotation: str | None, default: str | None = None
) -> tuple[str, str]:
    """Settle the format and the representation. `default` is the format of what was read."""
    if format is None:
        format = suffix_of(path)[1:]
        if os.path.basename(path) in ("images.txt", "images.bin") or format == "json":
            format = "nerfstudio" if format == "json" else "colmap"
        elif format not in FORMATS:
            like = formats.profiles().get(default or "")
            format = "csv" if rotation else like.written_as if like else None
        if not format:
            raise ValueError(
                f"{path}: the name does not tell the format: pass format= (--to) "
                f"with one of {', '.join(FORMATS)}"
            )
    format = str(format).lower()
    one_of("format", format, FORMATS)
    own = _ROTATIONS.get(format)
    rotation = known_name(rotation or own or "xyzw")
    if own not in (None, rotation):
        raise ValueError(f"{format} holds its rotations as {own}: write {rotation} as csv")
    return format, rotation


def require_angles(rotation: str, degrees: bool) -> None:
    """On the command line, --degrees is easily taken for the unit of what is read."""
    if degrees and not angle_columns(rotation):
        raise ValueError(
            f"--degrees is for the angles written, and {rotation} has none: leave it out. "
            "The unit of those read is --angle-unit"
        )


def write(
    trajectory: Trajectory,
    path: Path,
    format: str | None = None,
    *,
    rotation: str | None = None,
    degrees: bool = False,
    force: bool = False,
    names: Sequence[str] | None = None,
    labels: Mapping[str, list[Any]] | None = None,
) -> list[str]:
    """Write every digit that it takes to read the same numbers back. Returns what was left out."""
    format, rotation = output_format(path, format, rotation)
    if not len(trajectory):
        raise ValueError(f"{path}: the trajectory is empty")
    covariances = trajectory._covariances
    if format == "openvins" and (covariances is None or not trajectory.has_positions):
        format = "tum"
    has_times = format in ("tum", "openvins", "euroc") or (format == "csv" and trajectory.has_times)
    times = trajectory.times_ns if has_times else None
    poses, notes = trajectory.poses.like(_FLOAT64), []
    if trajectory.has_times and not has_times:
        notes.append(f"{format} holds no times, so they were left out")
    if not trajectory.has_positions and format != "csv":
        poses = SE3.from_rotation(poses)
        notes.append(f"{format} needs positions, so zeros stand in for them")
    elif format == "kitti" and trajectory.length_unit is None:
        notes.append("kitti means metres, but the positions' unit is not known")
    if format == "openvins":
        if (np.abs(to_numpy(covariances)[:, :3, 3:]) > 0).any():
            notes.append("openvins holds no covariance of rotation with position: csv keeps it")
    elif covariances is not None and format != "csv":
        notes.append(f"{format} holds no covariances, so they were left out: csv keeps them")
    hidden = _hidden(poses)

    if writer := formats.named(format).write:
        given = {"name": _image_names(trajectory, names), **(labels or {})}
        kept = {key: np.array(column, object)[~hidden].tolist() for key, column in given.items()}
        blocks = iter([writer(path, poses[~hidden], kept)])
        notes += [f"{format} has no gaps, so {hidden.sum()} hidden poses were left out"] * bool(
            hidden.any()
        )
    elif names is not None:
        raise ValueError(f"names= does not apply to {format}, which has no images: leave it out")
    else:
        if trajectory.names and format != "csv":
            notes.append(f"{format} holds no names, so they were left out: csv keeps them")
        blocks = _table(path, trajectory, poses, times, hidden, format, rotation, degrees)
    write_blocks(path, blocks, force)
    return [f"{path}: {note}" for note in notes]


def _hidden(poses: Any) -> Array:
    # The least of all is NaN if any is, and far quicker than a test of each row.
    if np.isnan(poses._data.min(initial=0)):
        return np.isnan(poses._data).any(axis=1)
    return np.zeros(len(poses), bool)


def write_blocks(path: Path, blocks: Iterator[Any], force: bool) -> None:
    if os.fspath(path).lower().endswith(".gz"):
        # Each block becomes a gzip member of its own, so that threads can share the work.
        blocks = in_threads(partial(import_module("isal.igzip").compress, mtime=0), blocks)
    with atomic_output(path, force) as file:
        file.writelines(blocks)


def _image_names(trajectory: Trajectory, names: Sequence[str] | None) -> list[str]:
    count = len(trajectory)
    if names is None:
        names = trajectory.names or [f"frame_{i:05}.png" for i in range(1, count + 1)]
    names = list(map(str, names))
    if len(names) != count or not all(map(_FILE_NAME.fullmatch, names)):
        raise ValueError(f"names= must list {count} file names, one for each pose")
    return names


def _table(
    path: Path,
    trajectory: Trajectory,
    poses: Any,
    times: Array,
    hidden: Array,
    format: str,
    rotation: str,
    degrees: bool,
) -> Iterator[Any]:
    has_gaps, separator = bool(hidden.any()), "," if format in ("csv", "euroc") else " "
    pose_names = trajectory.names if format == "csv" else None
    is_unknown = trajectory.has_positions and trajectory.length_unit is None
    if format == "csv":
        names = [TIME_NAME] * (times is not None) + _names(trajectory, rotation, degrees)
        yield (",".join(names + [HIDDEN] * has_gaps + [NAME] * bool(pose_names)) + "\n").encode()
    elif format != "kitti":
        yield _HEADERS[format].format("unknown" if is_unknown else "m").encode()
        yield b"# length unit: unknown\n" * (is_unknown and format != "euroc")
        yield f"# nan marks a {HIDDEN}\n".encode() * has_gaps

    def lines(start: int) -> Any:
        rows = slice(start, start + _ROWS_PER_WRITE)
        positions, values = encoded(poses[rows], rotation, degrees)
        numbers = positions + values
        if format == "kitti":
            numbers = [x for i in range(3) for x in (*values[3 * i : 3 * i + 3], positions[i])]
        elif format == "csv":
            numbers += _covariances(trajectory, rows)
        elif format == "openvins":
            numbers += openvins.columns_of(poses[rows], to_numpy(trajectory._covariances[rows]))
        table, cells = np.stack(numbers, axis=1), []
        if times is not None:
            cells.append((integer_cells if format == "euroc" else second_cells)(times[rows]))
        last = [integer_cells(hidden[rows].astype(np.int8))] if has_gaps and format == "csv" else []
        if pose_names:
            last.append(text_cells(arrow.strings(as_unicode(pose_names[rows]))))
        if last:
            return lines_of([*cells, number_cells(table), *last], separator)
        return lines_of([*cells, number_lines(table, "nan", separator)], separator, is_ended=True)

    starts = range(0, len(poses), _ROWS_PER_WRITE)
    for done, block in enumerate(in_threads(lines, starts), 1):
        yield block
        progress.report(f"Writing {path}", done, len(starts))


def column_names(rotation: str, degrees: bool) -> list[str]:
    """Name a representation's columns so that they read back without any option."""
    if rotation in ("wxyz", "xyzw"):
        return [f"q{part}" for part in rotation]
    if rotation == "matrix":
        return [f"r{row}{column}" for row in "123" for column in "123"]
    stem, unit = rotation.replace("-", "_"), " (deg)" if degrees else " (rad)"
    parts = "123456"[: size_of(rotation)] if "-" in rotation else "xyz"
    return [f"{stem}_{x}{unit * (i in angle_columns(rotation))}" for i, x in enumerate(parts)]


def position_names(length_unit: str | None) -> list[str]:
    return [axis + f" ({length_unit})" * bool(length_unit) for axis in "xyz"]


def _names(trajectory: Trajectory, rotation: str, degrees: bool) -> list[str]:
    positions = position_names(trajectory.length_unit) * trajectory.has_positions
    size = 0 if trajectory._covariances is None else trajectory._covariances.shape[-1]
    return positions + column_names(rotation, degrees) + covariance_names(size)


def _covariances(trajectory: Trajectory, rows: slice) -> list[Array]:
    if trajectory._covariances is None:
        return []
    return triangle_of(to_numpy(trajectory._covariances[rows]).astype(float))


def encoded(poses: Any, rotation: str, degrees: bool) -> tuple[list[Array], list[Array]]:
    """Return the columns of the positions, if there are any, and those of the rotations."""
    rotations, positions = poses, []
    if isinstance(poses, SE3):
        rotations, positions = poses.rotation, list(to_numpy(poses.translation).T + 0.0)
    values = convert(rotations.as_wxyz(), "wxyz", rotation, degrees=degrees, invalid="nan")
    return positions, list(values.reshape(len(poses), size_of(rotation)).T + 0.0)


def as_data_frame(trajectory: Trajectory, library: str, rotation: str, degrees: bool) -> Any:
    """Return a "pandas" or "polars" frame, with the columns of a CSV but the times in integers."""
    try:
        module = import_module(library)
    except ImportError:
        raise ImportError(f"to_{library} needs {library}: pip install {library}") from None
    rotation, poses = known_name(rotation), trajectory.poses.like(_FLOAT64)
    positions, values = encoded(poses, rotation, degrees)
    columns = {"time (ns)": trajectory.times_ns.copy()} if trajectory.has_times else {}
    numbers = positions + values + _covariances(trajectory, slice(None))
    columns |= zip(_names(trajectory, rotation, degrees), numbers, strict=True)
    if (hidden := _hidden(poses)).any():
        columns[HIDDEN] = hidden
    if trajectory.names:
        columns[NAME] = as_unicode(trajectory.names)
    return module.DataFrame(columns)
