"""The ways in: trajectories, gyro rates and frames from any supported file."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..trajectories.frames import FrameGraph
from ..trajectories.trajectory import DataWarning, Trajectory
from .options import (
    NoSamplesError,
    Options,
    Path,
    TooFewColumnsError,
)
from .recording import Gyro, Recording

_BAG_SUFFIXES = (".bag", ".mcap", ".db3")


def read(
    path: Path,
    format: str | None = None,
    *,
    repeated: str | None = None,
    sort: bool = False,
    **options: Any,
) -> Trajectory:
    """Read rotations or poses from a TUM, KITTI or EuRoC file, a table, or a ROS bag.

    Options supply what the file does not state, and an error names the one that is missing:

    - `format`: tum, kitti, euroc, csv (any table) or bag.
    - `rotation`: a name from `ch.convert`, such as "xyzw" or "euler-zyx-intrinsic".
    - `columns`: the rotation's columns by name, or by number from 1; or a dict with the keys
      "time", "position" and "rotation".
    - `sensor`, `topic`: which of several to read. A topic may be "/tf:PARENT.CHILD".
    - `inverted`: the file's poses go from world to body.
    - `time_unit` (s, ms, us, ns, min, h, days), `length_unit` (m, cm, mm, um, km, in, ft) and
      `angle_unit` (rad, deg).
    - `rate` in hertz, or `times`, a file of one time a line: for files without times.
    - `counter`: a frame counter that falls far "wraps", or is "plain" and taken as written.
    - `first_row`: a first row of 0,1,2,... is pandas' "header", or a "sample".
    - `repeated`: keep only the "first" or "last" of the rows that share a time.
    - `sort`: interleave the rows even where the clock starts again.

    Rows without a pose, out of order, or at a repeated time are each reported in a warning.
    """
    recording = read_recording(path, format=format, **options)
    trajectory = recording.trajectory(repeated, sort)
    _warn(recording.notes(repeated))
    return trajectory


def read_gyro(
    path: Path,
    format: str | None = None,
    *,
    repeated: str | None = None,
    sort: bool = False,
    **options: Any,
) -> Gyro:
    """Read angular rates from a table or a bag, in rad/s. The options are those of `read`."""
    recording = read_recording(path, format=format, gyro=True, **options)
    gyro = recording.gyro(repeated, sort)
    _warn(recording.notes(repeated))
    return gyro


def read_recording(path: Path, *, gyro: bool = False, **options: Any) -> Recording:
    """Return a file's numbers as stored, with their lines. The options are those of `read`."""
    return _recording(path, Options(**options), gyro)


def _recording(path: Path, options: Options, gyro: bool, guessing: bool = False) -> Recording:
    if is_bag(path, options.format):
        from .bags import read_bag

        return read_bag(path, options, gyro)
    from .tables import Table

    return Table(path, options, gyro, guessing).recording()


def read_poses_or_rates(path: Path, **options: Any) -> Recording:
    """Return a file's poses or, if it has none, what it shows to be angular rates."""
    try:
        return read_recording(path, **options)
    except NoSamplesError as error:
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise  # A pipe can be read only once.
        try:
            return _recording(path, Options(**options), gyro=True, guessing=True)
        except NoSamplesError:
            raise error from None


def read_any_times(path: Path, **options: Any) -> Array:
    """Return the sorted, distinct times of a file of poses, of rates, or of times alone."""
    options = {name: x for name, x in options.items() if name not in ("repeated", "sort")}
    # Only the times are used, so the unit of any angles need not be known.
    options.setdefault("angle_unit", "rad")
    try:
        recording = read_poses_or_rates(path, **options)
    except TooFewColumnsError:
        from .times import read_times

        return np.unique(read_times(path, Options(**options).time_unit))
    recording.require_distinct_times("first")
    return recording.times_ns[recording.rows_in_order("first", sort=True)]


def read_frames(path: Path, *, sort: bool = False) -> FrameGraph:
    """Read a bag's /tf and /tf_static. `sort` interleaves a link whose clock starts again."""
    from .bags import read_transforms

    return read_transforms(path, sort)


def is_bag(path: Path, format: str | None) -> bool:
    if format is not None:
        return format == "bag"
    return os.fspath(path).lower().endswith(_BAG_SUFFIXES) or os.path.isdir(path)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
