"""Reading any table of text: TUM, KITTI, EuRoC, or a vendor's export."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ..engine.arrays import Array
from ..formulas.representations import REPRESENTATIONS
from .cells import Cells
from .columns import UnknownColumnsError, choose_columns
from .named_columns import some_of
from .names import key_of
from .options import FileError, NoSamplesError, Options, Path, option
from .recording import Recording, ros_covariances
from .times import TimeSource, choose_times, read_times

_SELECTOR = re.compile(
    r"(.*_)?child_frame_id|(sensor|device|imu|(rigid_?)?body|segment)_?(id|name)?"
)
_MODELS = {
    ".bvh": "this is a whole skeleton: choose a joint with ch.read_bvh(path).trajectory(joint)",
    ".urdf": "this is a robot, not a recording: read it with ch.Chain.from_urdf(path)",
}
_OTHER_SENSORS = re.compile("accel|gravity|magnet")
_COVARIANCE = re.compile(r"(?:.*_)?(?:pose|orientation)_covariance_?(\d\d?)")


class Table:
    """A table whose columns have been chosen, and whose rows can be read once."""

    def __init__(
        self, path: Path, options: Options, gyro: bool = False, guessing: bool = False
    ) -> None:
        """`guessing` means that nobody has said that the file is a gyro's."""
        if cause := _MODELS.get(os.path.splitext(path)[1].lower()):
            raise FileError(path, cause)
        if options.topic is not None:
            raise FileError(path, f"this is not a bag: leave out {option('topic')}")
        self.path, self.options = path, options
        self._cells = Cells(path, first_row=options.first_row)
        self.layout = self._cells.layout
        if self.layout.first_row_in_doubt:
            cause = (
                f"{','.join(self.layout.sample[0])} may be a sample, or the header that pandas "
                f"gives to unnamed columns: pass {option('first_row', 'header')} or 'sample'"
            )
            raise FileError(path, cause, self.layout.first_line)
        # In a long table, the sensors take turns in the rows, and one column names them.
        keys = list(map(key_of, self.layout.names))
        labels = [i for i, key in enumerate(keys) if _SELECTOR.fullmatch(key)]
        labels.sort(key=lambda i: -len({tuple(row[i : i + 1]) for row in self.layout.sample}))
        self.selector = labels[:1]
        side_by_side = replace(options, sensor=None) if self.selector else options
        # Sensor Logger gives all its sensors one header, so only the file's name tells them apart.
        name = os.path.basename(path).lower()
        is_gyro_file = "gyro" in name or not (guessing or _OTHER_SENSORS.search(name))
        try:
            self.choice = choose_columns(self.layout, side_by_side, gyro, is_gyro_file)
            self.time = choose_times(self.layout, self.choice, options)
        except UnknownColumnsError as error:
            raise NoSamplesError(path, str(error)) from None
        except ValueError as error:
            raise FileError(path, str(error)) from None
        names = self.layout.names or [""] * self.layout.width
        self.names = [name or f"column {i + 1}" for i, name in enumerate(names)]
        used = {*self.choice.values, *self.choice.position, *self.time.columns}
        if used.intersection(self.selector):
            name = self.names[self.selector[0]]
            raise FileError(
                path, f"{name!r} names the sensor: choose others with {option('columns')}"
            )
        self.other = [i for i in range(self.layout.width) if i not in used]
        # The covariance of a ROS message, row by row.
        cells = sorted((int(x[1]), i) for i, x in enumerate(map(_COVARIANCE.fullmatch, keys)) if x)
        size = 0 if gyro else 36 if self.choice.position else 9
        self._covariance = [i for _, i in cells] if len(cells) == size else []

    def rotations_alone(self) -> Recording:
        """Read the file again for every rotation, even in rows that lack the position."""
        table = Table(self.path, self.options)
        table.choice.position, table.time, table._covariance = [], TimeSource(), []
        return table.recording()

    def text_rows(self) -> Iterator[pl.DataFrame]:
        """Read the file again, and yield every cell of the chosen sensor's rows as text."""
        cells = Cells(self.path, first_row=self.options.first_row)
        return map(self.selected, cells.typed(dict.fromkeys(range(self.layout.width), pl.String())))

    def recording(self) -> Recording:
        choice = self.choice
        parts = self._read_blocks()
        # One at a time, so that only one of them is ever held twice.
        joined = {name: _joined(parts.pop(name)) for name in list(parts)}
        values, lines, dropouts = joined["values"], joined["lines"], joined["dropouts"]
        if values is None or not len(values):
            what = "rate" if choice.rotation == "gyro" else "pose"
            cause = f"none of the {len(dropouts)} rows has a whole {what}"
            if choice.position:
                cause += f": for rotations only, pass {option('columns', 'position=')}"
            raise (NoSamplesError if self._covariance else FileError)(self.path, cause)
        positions = joined["positions"]
        if len(choice.position) == 2:
            positions = np.pad(positions, [(0, 0), (0, 1)])
        if choice.rotation != "gyro":
            values = values.reshape(-1, *REPRESENTATIONS[choice.rotation].operand.shape)
        roles = {
            "time": self.time.columns,
            "position": choice.position,
            "rotation": choice.values,
            "other": [i for i in self.other if i not in self._covariance],
        }
        return Recording(
            os.fspath(self.path),
            choice.format,
            choice.rotation,
            values,
            lines,
            times_ns=self._times(joined["times"], lines, dropouts),
            positions=positions,
            degrees=choice.degrees,
            length_unit=choice.length_unit or "m",
            inverted=bool(self.options.inverted),
            covariances=ros_covariances(joined["covariances"]) if self._covariance else None,
            dropouts=dropouts,
            columns={role: [self.names[i] for i in columns] for role, columns in roles.items()},
        )

    def _read_blocks(self) -> dict[str, list[Array]]:
        chosen = {
            "values": self.choice.values,
            "positions": self.choice.position,
            "covariances": self._covariance,
        }
        types: dict[int, pl.DataType] = {i: pl.Float64() for x in chosen.values() for i in x}
        types |= self.time.types() | dict.fromkeys(self.selector, pl.String())
        pose = pl.col(map(str, self.choice.values + self.choice.position))
        is_whole = pl.all_horizontal(pose.is_not_nan()).fill_null(False)
        if len(self._covariance) == 9:
            # This is how an IMU marks an orientation that it does not measure.
            is_whole &= pl.col(str(self._covariance[0])).ne_missing(-1)
        parts: dict[str, list[Array]] = {
            name: [] for name in (*chosen, "times", "lines", "dropouts")
        }
        sensors: set[str] = set()
        for rows in self._cells.typed(types):
            sensors.update(
                *(rows[str(i)].drop_nulls().str.strip_chars().unique() for i in self.selector)
            )
            rows = self.selected(rows)
            whole = rows.select(is_whole).to_series()
            parts["dropouts"].append(rows["line"].filter(~whole).to_numpy())
            if self.time.kind == "counter" and not parts["times"]:
                # Time starts at the first row, pose or not, so that all bodies share a clock.
                counted = rows.drop_nulls(str(self.time.columns[0])).head(1)
                if not len(counted) and not whole.any():
                    continue
                parts["times"].append(self.time.read(self.path, counted))
            rows = rows if whole.all() else rows.filter(whole)
            parts["lines"].append(rows["line"].to_numpy())
            for name, columns in chosen.items():
                if columns:
                    parts[name].append(rows[list(map(str, columns))].to_numpy(order="c"))
            if self.time.columns:
                parts["times"].append(self.time.read(self.path, rows))
        self._check_sensors(sorted(sensors - {""}))
        return parts

    def selected(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the rows of the chosen sensor."""
        if not self.selector or self.options.sensor is None:
            return rows
        names = pl.col(str(self.selector[0])).str.strip_chars().str.to_lowercase()
        return rows.filter(names == self.options.sensor.lower())

    def _check_sensors(self, sensors: list[str]) -> None:
        wanted = self.options.sensor
        if wanted is None and len(sensors) > 1:
            problem = "the rows are of several sensors"
        elif self.selector and wanted and wanted.lower() not in map(str.lower, sensors):
            problem = f"there is no sensor {wanted!r}"
        else:
            return
        raise FileError(
            self.path, f"{problem}: pass {option('sensor')} with one of {some_of(sensors)}"
        )

    def _times(self, stored: Array, lines: Array, dropouts: Array) -> Array:
        if self.time.kind == "none":
            return None
        if self.time.kind in ("time", "date"):
            return stored
        # A row without a pose still takes up its time.
        rows = np.arange(len(lines)) + np.searchsorted(dropouts, lines)
        if self.time.columns:
            return self.time.from_counts(self.path, stored, rows, lines, self.options.counter)
        if self.options.times is None:
            return self.time.at_rate(self.path, rows)
        times, count = (
            read_times(self.options.times, self.options.time_unit),
            len(lines) + len(dropouts),
        )
        if len(times) != count:
            raise FileError(
                self.path,
                f"there are {count} rows, but {self.options.times} has {len(times)} times",
            )
        return times[rows]


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts) if parts else None
