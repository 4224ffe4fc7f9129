"""The trajectory under audit, which takes each sure repair as it is found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...estimation.hidden import visible
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...io import Recording
from ...motion.series import align_signs
from ...trajectories import Trajectory
from ..forms import Form, rotation_of

EVERYWHERE = "all samples"
_ROWS_SHOWN = 5


@dataclass
class Track:
    """`rows` are the trajectory's rows in the `recording`, if it came from one."""

    trajectory: Trajectory
    recording: Recording | None = None
    rows: Array = None
    # The file holds reflections, and nothing has yet shown which of its axes is flipped.
    has_open_mirror: bool = False
    # Where the samples stand among all `count` rows, those without a pose included.
    places: Array = None
    count: int = 0
    scope: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._as_read = self.trajectory.poses

    @classmethod
    def of(cls, trajectory: Trajectory) -> Track:
        """Take a trajectory of any library to NumPy's float64."""
        whole, rows = visible(trajectory)
        return cls(whole, rows=rows, places=rows, count=len(trajectory))

    @property
    def form(self) -> Form | None:
        """The form that the file's rotations are read in, until a repair changes them."""
        if self.recording is None or self.trajectory.poses is not self._as_read:
            return None
        return Form.named(self.recording.rotation, self.recording.degrees)

    @property
    def past_hidden(self) -> str:
        """The argument that lets a line of code pass over the hidden rows, if there are any."""
        return ', invalid="nan"' * (len(self.trajectory) < self.count)

    def stored(self, rows: Any = slice(None)) -> Array:
        """Return the file's angles for these samples, if it holds angles."""
        if self.recording is None or not (self.form and self.form.has_angles):
            return None
        return self.recording.values[self.rows[rows]]

    def where(self, samples: Array) -> str:
        rows = samples if self.rows is None else self.rows[samples]
        if self.recording is None:
            return listed("sample", rows)
        return lines_of(self.recording, self.recording.lines[rows])

    def with_aligned_signs(self) -> Trajectory:
        old = self.trajectory
        if not len(sign_flips(old.rotations)):
            return old
        poses = with_rotations(old.poses, align_signs(old.rotations))
        return old._with(poses, old._times, old._covariances)


def with_rotations(poses: Any, rotations: SO3) -> Any:
    return SE3.from_parts(rotations, poses.translation) if isinstance(poses, SE3) else rotations


def sign_flips(poses: Any) -> Array:
    q = rotation_of(poses)._data
    return np.flatnonzero(np.einsum("ij,ij->i", q[1:], q[:-1]) < 0) + 1


def listed(noun: str, numbers: Array) -> str:
    more = f" and {len(numbers) - _ROWS_SHOWN:,} more" * (len(numbers) > _ROWS_SHOWN)
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_ROWS_SHOWN]))}{more}"


def lines_of(recording: Recording, lines: Array) -> str:
    return listed(recording._row_name, lines)
