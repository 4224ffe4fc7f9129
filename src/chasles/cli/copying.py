"""What the commands share that read poses from one file and write new ones to another."""

from __future__ import annotations

from typing import Any

from ..io.converting import labels_in_order, unused_columns
from ..io.output import check_output
from ..io.reading import read_recording
from ..io.writing import output_format, require_angles, write
from ..trajectories import Trajectory
from .options import Reading, format_and_rotation


class Copy:
    """The way from one file to another. A path or a format that will not do is refused first."""

    def __init__(self, path: str, target: str | None, degrees: bool, force: bool) -> None:
        self._format, self._rotation = format_and_rotation(target)
        check_output(path, force)
        self._path, self._degrees, self._force = path, degrees, force
        self._labels: dict[str, list[Any]] = {}

    def read(
        self, source: str, reading: Reading, notes: list[str], resampling: bool = False
    ) -> Trajectory:
        """For `resampling`, times must be distinct, and the names of images do not carry over."""
        with reading.naming_flags():
            repeated, sort = reading.pop("repeated", None), reading.pop("sort", False)
            recording = read_recording(source, **reading)
            # OpenVINS's header promises covariances even where its rows are plain TUM.
            is_plain = recording.format == "openvins" and recording.covariances is None
            self._format, self._rotation = output_format(
                self._path, self._format, self._rotation, "tum" if is_plain else recording.format
            )
            require_angles(self._rotation, self._degrees)
            if resampling:
                recording.require_distinct_times(repeated)
            else:
                self._labels = labels_in_order(recording, repeated, sort)
            notes += recording.notes(repeated) + unused_columns(recording, self._path)
            return recording.trajectory(repeated, sort)

    def write(self, poses: Trajectory, notes: list[str]) -> dict[str, Any]:
        """Return the summary to print."""
        path, format, rotation = self._path, self._format, self._rotation
        notes += write(
            poses,
            path,
            format,
            rotation=rotation,
            degrees=self._degrees,
            force=self._force,
            labels=self._labels,
        )
        return {"file": path, "format": format, "rotation": rotation, "rows": len(poses)}
