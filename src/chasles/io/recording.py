"""A file's contents as stored, and the step that makes a trajectory of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import InvalidItemError, one_of
from ..engine.kernel import Kernel
from ..engine.sorting import sorted_union
from ..formulas.linear import Vec
from ..formulas.operands import vector
from ..formulas.representations import REPRESENTATIONS
from ..formulas.se3 import Pose3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import clock
from ..trajectories.positions import Positions
from ..trajectories.trajectory import LengthUnit, Trajectory
from .options import ANGLE_UNITS, LENGTH_UNITS, FileError, option

HIDDEN = "hidden pose"
"""In a title or a header, this says that the rows of NaN are samples, and stay as gaps."""
NAME = "pose name"
"""The column in which our own tables hold a trajectory's names."""
_LINES_SHOWN = 8


def _decoders(name: str) -> tuple[Kernel, Kernel]:
    stored = REPRESENTATIONS[name]

    def rotation(x: Any, degrees: bool, inverted: bool) -> Any:
        result = stored.decode(x, degrees)
        return result.inverse() if inverted else result

    def pose(x: Any, position: Vec, degrees: bool, inverted: bool, metres: float) -> Pose3:
        result = Pose3.from_parts(stored.decode(x, degrees), position * metres)
        return result.inverse() if inverted else result

    position = vector("the position", 3)
    return Kernel("read", rotation, stored.operand), Kernel("read", pose, stored.operand, position)


_DECODERS = {name: _decoders(name) for name in REPRESENTATIONS}


class Gyro(NamedTuple):
    """A gyro's angular rates, as `ch.read_gyro` returns them.

    >>> Gyro(np.array([0, 10**7]), np.zeros((2, 3))).seconds
    array([0.  , 0.01])
    """

    times_ns: Array
    """The times (N,) in int64 nanoseconds."""
    rates: Array
    """The rates (N, 3) in rad/s about the sensor's own axes."""

    @property
    def seconds(self) -> Array:
        """The times (N,) as floats."""
        return clock.to_seconds(self.times_ns)


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The rows of a file that hold a sample, in the file's order and before any repair.

    `dataclasses.replace` tries another reading of the same numbers.

    >>> rows = ch.io.read_recording("examples/sample.tum")
    >>> rows.format, rows.rotation, rows.values.shape
    ('tum', 'xyzw', (61, 4))
    """

    path: str
    format: str
    rotation: str
    """A name from `ch.convert`, "gyro" for angular rates, or "none" for positions alone."""
    values: Array
    """The stored numbers, in the order and shape of `rotation`: (N, 4), (N, 3, 3) and so on."""
    lines: Array
    """Each row's line number, or in a bag its message number, counted from 1."""
    times_ns: Array = None
    """None if the file has no times. They may repeat or go back."""
    positions: Array = None
    """(N, 3) in `length_unit`, or None."""
    degrees: bool = False
    length_unit: str | None = "m"
    """None if nothing states one."""
    inverted: bool = False
    """Whether the stored poses go from world to body."""
    covariances: Array = None
    """In the aligned frame, rotation first."""
    dropouts: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """The line numbers of the rows without a sample."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The names of the columns used for the time, position and rotation, and of the "other"."""
    restart: FileError | None = None
    """For a route through a bag's frames: a link's clock started again, and was interleaved."""
    stated: list[str] = field(default_factory=list)
    """What the format fixes that the file does not say."""
    assumed: list[str] = field(default_factory=list)
    """What was taken to be so, though neither the file, its format nor an option says it."""
    remarks: list[str] = field(default_factory=list)
    """Further `notes`, such as what was left out."""
    labels: dict[str, list[Any]] = field(default_factory=dict)
    """Each row's "name", an image's or a frame's number; in COLMAP, "image_id" and "camera_id"."""
    origin: Any = None
    """For positions from GPS: the latitude, longitude and height of their zero."""
    row_name: str = "line"
    """What `lines` counts."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def metres(self) -> float:
        """The length of `length_unit` in metres, or 1 if that is not known."""
        return LENGTH_UNITS[self.length_unit or "m"]

    @property
    def sample_name(self) -> str:
        """What a row holds: a "pose", a "rate" or a "position"."""
        return {"gyro": "rate", "none": "position"}.get(self.rotation, "pose")

    def is_whole(self) -> Array:
        """Return a mask (N,) of the rows that have no NaN in their sample.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> bool(rows.is_whole().all())
        True
        """
        whole = np.ones(len(self), bool)
        for x in (self.values, self.positions):
            # The least of all is NaN if any is, and far quicker than a test of each row.
            if x is not None and x.size and np.isnan(x.min()):
                whole &= ~np.isnan(x).reshape(len(x), -1).any(axis=1)
        return whole

    def only(self, kept: Array) -> Recording:
        """Keep the rows of a mask (N,), and count the others as dropouts.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> first = rows.only(np.arange(61) < 60)
        >>> len(first), len(first.dropouts)
        (60, 1)
        """
        if kept.all():
            return self
        names = ("values", "lines", "times_ns", "positions", "covariances")
        arrays = {name: x[kept] for name in names if (x := getattr(self, name)) is not None}
        labels = {key: list(compress(x, kept)) for key, x in self.labels.items()}
        dropouts = sorted_union(self.dropouts, self.lines[~kept])
        return replace(self, **arrays, labels=labels, dropouts=dropouts)

    def poses(self, invalid: str = "raise") -> Any:
        """Decode every row, in the file's order, as an SO3 or an SE3 of shape (N,).

        Hidden poses are NaN. An impossible rotation is an error, or NaN with `invalid="nan"`.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> rows.poses().shape
        (61,)
        """
        rotation, pose = _DECODERS[self.rotation]
        options = (self.degrees, self.inverted)
        try:
            if self.positions is None:
                return SO3._wrap(rotation(self.values, options=options, invalid=invalid))
            scaled = (*options, self.metres)
            return SE3._wrap(pose(self.values, self.positions, options=scaled, invalid=invalid))
        except InvalidItemError as error:
            if not (whole := self.is_whole()).all():
                self.only(whole).poses()
                return self.poses(invalid="nan")
            raise self.error(error.cause, error.index[0]) from None

    def gyro(self, repeated: str | None = None, sort: bool = False) -> Gyro:
        """Put rows of rates in order of time, in rad/s. The arguments are those of `ch.read`.

        >>> import pandas as pd
        >>> table = pd.DataFrame({"t (ms)": [0, 10], "wx": 0, "wy": 0, "wz": 180})
        >>> ch.io.read_recording(table, gyro=True, angle_unit="deg").gyro().rates[0]
        array([0.        , 0.        , 3.14159265])
        """
        if self.times_ns is None:
            raise FileError(self.path, f"there are no times: pass {option('rate')} in hertz")
        finite = np.isfinite(self.values).all(axis=1)
        if not finite.all():
            raise self.error("the rate is infinite", int(np.argmin(finite)))
        rows, unit = (
            self.rows_in_order(repeated, sort),
            ANGLE_UNITS["deg" if self.degrees else "rad"],
        )
        return Gyro(self.times_ns[rows], self.values[rows] * unit)

    def trajectory(self, repeated: str | None = None, sort: bool = False) -> Trajectory:
        """Decode the rows and put them in order of time. `notes` tells what that changes.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> len(rows.trajectory())
        61
        """
        rows = self.rows_in_order(repeated, sort)
        times, covariances = (
            x if x is None else x[rows] for x in (self.times_ns, self.covariances)
        )
        poses = self.poses()[rows]
        unit: LengthUnit = "m" if self.length_unit else None
        names: Any = self.labels.get("name", [])
        names = np.array(names, object)[rows] if any(names) else None
        if covariances is not None:
            scale = np.repeat([1.0, self.metres], 3)[: covariances.shape[1]]
            covariances = covariances * np.outer(scale, scale)
            if self.inverted:
                covariances = Trajectory._of(poses.inv(), times, covariances).inv()._covariances
        return Trajectory._of(poses, times, covariances, unit, names)

    def points(self, repeated: str | None = None, sort: bool = False) -> Positions:
        """Put the positions (N, 3) in order of time, in metres if their unit is known.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> rows.points()
        <61 positions>
        """
        if self.positions is None:
            raise FileError(self.path, "there are no positions")
        if not (finite := ~np.isinf(self.positions).any(axis=1)).all():
            raise self.error("the position is infinite", int(np.argmin(finite)))
        rows = self.rows_in_order(repeated, sort)
        times = None if self.times_ns is None else self.times_ns[rows]
        positions = (
            self.positions * self.metres if self.rotation == "none" else self.poses().translation
        )
        return Positions(times, positions[rows], "m" if self.length_unit else None, self.origin)

    def rows_in_order(self, repeated: str | None = None, sort: bool = False) -> Any:
        """Return the indices, or a slice, that sort the rows by time and drop repeats if asked.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [0, 2, 1, 2], **turns}))
        >>> rows.rows_in_order("last")
        array([0, 2, 3])
        """
        if repeated is not None:
            one_of("repeated", repeated, ("first", "last"))
        rows: Any = slice(None)
        if self.times_ns is None:
            return rows
        if not sort and (error := self.restart_error()):
            raise error
        if len(self.backward_rows()):
            rows = np.argsort(self.times_ns, kind="stable")
        if repeated is not None:
            rows = np.arange(len(self))[rows][clock.without_repeats(self.times_ns[rows], repeated)]
        return rows

    def restart_error(self) -> FileError | None:
        """Return the error for a clock that starts again, which only `sort` accepts; or None.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [*range(9)] * 2, **turns}))
        >>> rows.restart_error().line
        10
        """
        if not len(back := self.backward_rows()):
            return self.restart
        # A late row breaks the order in three places, but a second take in hundreds.
        order = np.argsort(self.times_ns, kind="stable")
        if np.count_nonzero(np.abs(np.diff(order)) != 1) <= 8 * len(back):
            return None
        of = f" of {self.columns['topic'][0]}" if "topic" in self.columns else ""
        cause = (
            f"the clock{of} goes back and runs over the same times again: split the file "
            f"there, or pass {option('sort', True)} to interleave the parts"
        )
        return self.error(cause, back[0])

    def require_distinct_times(self, repeated: str | None) -> None:
        """Raise an error if there are no times, or if one is repeated and `repeated` is None.

        >>> rows = ch.io.read_recording("examples/sample.tum")
        >>> rows.require_distinct_times(None)
        """
        if self.times_ns is None:
            cause = f"there are no times: pass {option('rate')} or {option('times')}"
            raise FileError(self.path, cause)
        if repeated is None and len(rows := self.repeated_rows()):
            cause = f"the time is repeated ({len(rows)} in all): pass {option('repeated', 'first')}"
            raise self.error(f"{cause} or 'last'", rows[0])

    def backward_rows(self) -> Array:
        """Return the indices of the rows whose time is before that of the row above.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [0, 2, 1, 2], **turns}))
        >>> rows.backward_rows()
        array([2])
        """
        times = np.zeros(0) if self.times_ns is None else self.times_ns
        return np.flatnonzero(times[1:] < times[:-1]) + 1

    def repeated_rows(self) -> Array:
        """Return the indices of the rows whose time an earlier row has too.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [0, 2, 1, 2], **turns}))
        >>> rows.repeated_rows()
        array([3])
        """
        times = np.zeros(0) if self.times_ns is None else self.times_ns
        if not len(self.backward_rows()):
            return np.flatnonzero(times[1:] == times[:-1]) + 1
        order = np.argsort(times, kind="stable")
        return np.sort(order[~clock.without_repeats(times[order], "first")])

    def notes(self, repeated: str | None = None, in_place: bool = False) -> list[str]:
        """Say which rows `trajectory` leaves out, moves, rescales, or keeps at a repeated time.

        `in_place` is for a use that keeps every row where it is.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [0, 2, 1], **turns}))
        >>> rows.notes()
        ['the data frame: 1 row going back in time (row 3): sorted']
        """
        kept = f"kept the {repeated} of each" if repeated else "kept all"
        findings = [
            (self.dropouts, f"without a {self.sample_name}", "kept" if in_place else "left out"),
            (
                self.lines[self.backward_rows()],
                "going back in time",
                "kept" if in_place else "sorted",
            ),
            (self.lines[self.repeated_rows()], "with a repeated time", kept),
        ]
        if self.rotation in ("wxyz", "xyzw"):
            squares = np.einsum("ij,ij->i", self.values, self.values)
            far = self.lines[(squares < 0.98**2) | (squares > 1.02**2)]
            findings.append((far, "with a quaternion over 2% from unit length", "normalised"))
        return [
            f"{self.path}: {len(lines)} {'row' if len(lines) == 1 else 'rows'} {what} "
            f"({self._listed(lines)}): {action}"
            for lines, what, action in findings
            if len(lines)
        ] + [f"{self.path}: {remark}" for remark in self.remarks]

    def error(self, cause: str, row: int) -> FileError:
        """Return an error that names the file, and the line of the row with this index.

        >>> import pandas as pd
        >>> turns = {"qw": 1, "qx": 0, "qy": 0, "qz": 0}
        >>> rows = ch.io.read_recording(pd.DataFrame({"t (s)": [0, 1], **turns}))
        >>> print(rows.error("the pose is wrong", 1))
        the data frame, row 2: the pose is wrong
        """
        return FileError(self.path, cause, int(self.lines[row]), self._row_name)

    @property
    def _row_name(self) -> str:
        return "message" if "topic" in self.columns else self.row_name

    def _listed(self, lines: Array) -> str:
        shown = ", ".join(map(str, lines[:_LINES_SHOWN])) + ", ..." * (len(lines) > _LINES_SHOWN)
        return f"{self._row_name}{'s' * (len(lines) > 1)} {shown}"

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} rows of {self.rotation} from {self.path}>"
