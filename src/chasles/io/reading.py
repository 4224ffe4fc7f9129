"""Reading trajectories, positions, gyro rates and frames from any supported file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from ..engine.arrays import Array
from ..engine.sorting import sorted_union
from ..trajectories.frames import FrameGraph
from ..trajectories.positions import Positions
from ..trajectories.trajectory import DataWarning, Trajectory
from .options import Columns, IdleOptionError, NoSamplesError, Options, Path, TooFewColumnsError
from .recording import Gyro, Recording

if TYPE_CHECKING:
    from .table.reader import Table

_BAG_SUFFIXES = (".bag", ".mcap", ".db3")


def read(
    path: Path | Any,
    format: str | None = None,
    *,
    rotation: str | None = None,
    columns: Columns | None = None,
    sensor: str | None = None,
    topic: str | None = None,
    sheet: str | None = None,
    inverted: bool | None = None,
    time_unit: str | None = None,
    length_unit: str | None = None,
    angle_unit: Literal["rad", "deg"] | None = None,
    rate: float | None = None,
    times: Path | None = None,
    origin: Literal["first"] | Sequence[float] | None = None,
    counter: Literal["wraps", "plain"] | None = None,
    first_row: Literal["header", "sample"] | None = None,
    repeated: Literal["first", "last"] | None = None,
    sort: bool = False,
) -> Trajectory:
    """Read rotations or poses from a file, a ROS bag, or a pandas or Polars frame.

    Options supply what the file does not state. An error names the one that is missing, or one
    that would have no effect.

    - `format`: such as tum, kitti, euroc, colmap, csv (any table) or bag.
    - `rotation`: a name from `ch.convert`, such as "xyzw" or "euler-zyx-intrinsic".
    - `columns`: the rotation's columns by name, or by number from 1; or a dict with the keys
      "time", "position" and "rotation".
    - `sensor`, `topic`, `sheet`: which of several to read. A topic may be "/tf:PARENT.CHILD".
    - `inverted`: the file's poses go from world to body.
    - `time_unit` (s, ms, us, ns, min, h, days, or a multiple such as 100us), `length_unit` (m, cm,
      mm, um, km, in, ft) and `angle_unit`.
    - `rate` in hertz, or `times`, a file of one time a line: for files without times.
    - `origin`: make latitude and longitude into east, north and up from the "first" fix, or from
      this latitude, longitude and height.
    - `counter`: a frame counter that falls far "wraps", or is "plain" and taken as written.
    - `first_row`: a first row of 0,1,2,... is pandas' "header", or a "sample".
    - `repeated`: keep only the "first" or "last" of the rows that share a time.
    - `sort`: interleave the rows even where the clock starts again.

    Rows without a pose, out of order, or at a repeated time are each reported in a warning.

    >>> ch.read("examples/sample.tum").poses.shape
    (61,)
    """
    options = Options(**{name: value for name, value in locals().items() if name != "path"})
    return read_samples(path, options, "poses")


def read_gyro(path: Path | Any, format: str | None = None, **options: Any) -> Gyro:
    """Read a gyro's angular rates (N, 3) from a table, a data frame, a bag or a PX4 log.

    The result is in rad/s about the sensor's own axes. The options are those of `read`.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"t (ms)": [0, 10], "wx": 0, "wy": 0, "wz": 180})
    >>> ch.read_gyro(table, angle_unit="deg").rates[0]
    array([0.        , 0.        , 3.14159265])
    """
    return read_samples(path, Options(format, **options), "rates")


def read_positions(path: Path | Any, format: str | None = None, **options: Any) -> Positions:
    """Read positions (N, 3) that need no rotation, as a reference from GPS or a total station.

    Latitude, longitude and height on WGS84 become east, north and up from `origin`, which by
    default is the first fix. The options are those of `read`.

    >>> read_positions("examples/sample.tum")
    <61 positions>
    """
    return read_samples(path, Options(format, **options), "positions", "poses")


def read_samples(path: Any, options: Options, *kinds: str) -> Any:
    """Read the first of "poses", "rates" and "positions" that there is, and warn of faulty rows."""
    recording = _recording(path, options, *kinds)
    order = options.repeated, bool(options.sort)
    if recording.rotation == "gyro":
        samples: Any = recording.gyro(*order)
    elif recording.rotation == "none" or kinds[0] == "positions":
        samples = recording.points(*order)
    else:
        samples = recording.trajectory(*order)
    for note in recording.notes(options.repeated):
        warnings.warn(note, DataWarning, stacklevel=3)
    return samples


def read_recording(path: Path | Any, *, gyro: bool = False, **options: Any) -> Recording:
    """Return a file's numbers as stored, with their lines, before any row is sorted or repaired.

    With `gyro`, they are its angular rates. The other options are those of `read`.

    >>> rows = ch.io.read_recording("examples/sample.tum")
    >>> rows.positions.shape, rows.length_unit
    ((61, 3), 'm')
    """
    return _recording(path, Options(**options), "rates" if gyro else "poses")


def read_poses_or_rates(path: Path, *others: str, **options: Any) -> Recording:
    """Return a file's poses or, if it has none, what it shows to be angular rates."""
    return _recording(path, Options(**options), "poses", "rates", *others)


def read_each(paths: Sequence[Path], **options: Any) -> list[Recording]:
    """Read each file's poses, rates or positions. An option must apply to one file at least."""
    recordings, idle = [], dict[str, list[Exception]]()
    for path in paths:
        own = dict(options)
        while True:
            try:
                recordings.append(read_poses_or_rates(path, "positions", **own))
                break
            except (IdleOptionError, NoSamplesError) as error:
                name = getattr(error, "option", "rotation")
                idle.setdefault(name, []).append(error)
                if own.pop(name, None) is None:
                    raise
                if len(idle[name]) == len(paths):
                    raise idle[name][0] from None
    return recordings


def read_any_times(path: Path, **options: Any) -> Array:
    """Return the sorted, distinct times of a file of poses, rates or positions, or of times."""
    given = Options(**options)
    kinds = "poses", "rates", "positions"
    if message_format(path, given.format):
        recording = _recording(path, given, *kinds)
    else:
        from .opening import open_source, open_table
        from .table.times import read_times

        source = open_source(path, given)
        twin = source.again()
        try:
            # Only the times are used, so the unit of any angles need not be known.
            found = open_table(source, given, *kinds, only_times=True)
        except TooFewColumnsError:
            given.allow_only(path, "a file of times", "time_unit", "sheet")
            return sorted_union(read_times(twin, given.time_unit)[0])
        del twin
        recording = found if isinstance(found, Recording) else found.recording()
    recording.require_distinct_times("first")
    return recording.times_ns[recording.rows_in_order("first", sort=True)]


def _recording(path: Any, options: Options, *kinds: str) -> Recording:
    found = open_file(path, options, *kinds)
    if isinstance(found, Recording):
        return found
    try:
        return found.recording()
    except NoSamplesError as error:
        # Only its rows show that an IMU has marked all its orientations as unknown.
        if "rates" not in kinds[1:] or not os.path.isfile(path):
            raise
        try:
            return _recording(path, options, "rates")
        except NoSamplesError:
            raise error from None


def open_file(path: Any, options: Options, *kinds: str) -> Table | Recording:
    """Return a table with its columns chosen, or the recording of a file that is no table."""
    is_path = isinstance(path, str | os.PathLike)
    if not (is_path or (hasattr(path, "__arrow_c_stream__") and hasattr(path, "columns"))):
        raise TypeError(f"expected a path or a data frame, not {type(path).__name__}")
    if is_path and (format := message_format(path, options.format)):
        return _messages(path, format, options, kinds)
    from .opening import open_source, open_table

    found = open_table(open_source(path, options) if is_path else path, options, *kinds)
    if not isinstance(found, Recording):
        found.refuse_idle_options()
    elif found.times_ns is None:
        options.refuse(path, "what has no times", "repeated", "sort")
    return found


def _messages(path: Path, format: str, options: Options, kinds: tuple[str, ...]) -> Recording:
    from . import bags

    reader = getattr(bags, f"read_{format}")
    try:
        return reader(path, options, kinds[0] == "rates")
    except NoSamplesError as error:
        if "rates" not in kinds[1:]:
            raise
        try:
            return reader(path, options, True)
        except NoSamplesError:
            raise error from None


def read_frames(path: Path, *, sort: bool = False) -> FrameGraph:
    """Read a bag's /tf and /tf_static into a `FrameGraph` that interpolates as tf2 does.

    `sort` interleaves a link whose clock starts again.

    >>> frames = ch.io.read_frames("run.mcap")  # doctest: +SKIP
    >>> frames.pose("map", "base_link")  # doctest: +SKIP
    """
    from .bags import read_transforms

    return read_transforms(path, sort)


def message_format(path: Path, format: str | None) -> str | None:
    """Return "bag" or "ulog" for a file of messages."""
    if format is not None:
        return format if format in ("bag", "ulog") else None
    if os.path.isdir(path):
        from .formats import by_file_name

        return None if by_file_name(path) else "bag"
    name = os.fspath(path).lower()
    return "bag" if name.endswith(_BAG_SUFFIXES) else "ulog" if name.endswith(".ulg") else None
