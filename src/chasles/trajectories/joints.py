"""The angles of a joint between two segments or sensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..engine.errors import one_of
from ..groups.options import Axes
from ..groups.so3 import SO3
from ..motion.series import unwrap_euler
from ..stats.means import mean
from .cycles import Cycles, channel_names, cycles
from .gaps import visible_rows
from .tabular import Tabular
from .trajectory import Trajectory

# A calibration pose in which a segment strays further from its mean is no pose.
_MOST_SWAY = math.radians(10)
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class JointAngles(Tabular):
    """Unwrapped `angles` (N, 3), and the `trajectory` of the child's rotation in the parent."""

    trajectory: Trajectory
    angles: Array
    names: tuple[str, ...]

    @property
    def seconds(self) -> Array:
        return self.trajectory.seconds

    def cycles(self, events: Array, *, points: int = 101) -> Cycles:
        """Stretch the angles to 0-100% between these seconds, as `ch.cycles` does."""
        return cycles(self.seconds, self.angles, events, points=points, names=self.names)

    def _columns(self) -> dict[str, Array]:
        times = {"time (s)": self.seconds} if self.trajectory.has_times else {}
        return times | dict(zip(self.names, self.angles.T, strict=True))

    def __repr__(self) -> str:
        return f"<JointAngles of {len(self.angles)} samples: {', '.join(self.names)}>"


def joint_angles(
    parent: Trajectory,
    child: Trajectory,
    sequence: str,
    *,
    axes: Axes,
    neutral: float | tuple[float, float] | None = None,
    anatomical: SO3 | None = None,
    middle: Literal["positive", "negative"] | None = None,
    degrees: bool = False,
    names: Sequence[str] | None = None,
) -> JointAngles:
    """Return the Euler angles of the child in the parent, at the parent's times.

    Both go to one world. `neutral` is the time, or the span (start, end), of a pose in which all
    angles are zero, however the sensors sit. `anatomical` is the orientation in the world that both
    segments have in that pose: by default the parent's own. Where the first and last letters agree,
    `middle` fixes the sign of the middle angle, and each sample's angles then depend on its pose
    alone: the first, and its sum with the last, lie within half a turn.

    >>> thigh = ch.Trajectory(SO3.about_z([10, 40], degrees=True), seconds=[0, 1])
    >>> shank = ch.Trajectory(SO3.about_z([15, -15], degrees=True), seconds=[0, 1])
    >>> knee = ch.joint_angles(thigh, shank, "zxy", axes="intrinsic", neutral=0, degrees=True)
    >>> knee.angles.round(6) + 0
    array([[  0.,   0.,   0.],
           [-60.,   0.,   0.]])
    """
    parent, child = _rotations(parent), _rotations(child)
    if neutral is not None:
        rests = _pose_at(parent, neutral, "parent"), _pose_at(child, neutral, "child")
        segment = rests[0] if anatomical is None else anatomical
        parent, child = parent @ (rests[0].inv() @ segment), child @ (rests[1].inv() @ segment)
    elif anatomical is not None:
        raise TypeError("anatomical= describes the neutral pose, so it needs neutral=")
    joint = parent.inv() @ child
    angles = to_numpy(unwrap_euler(joint.rotations, sequence, axes=axes))
    if middle is not None:
        one_of("middle", middle, ("positive", "negative"))
        if sequence[0].lower() != sequence[2].lower():
            raise ValueError(f"middle= is for a sequence such as 'yxy', not for {sequence!r}")
        angles = _with_middle_sign(angles, 1 if middle == "positive" else -1)
    names = channel_names(names, [f"{i + 1}: about {x}" for i, x in enumerate(sequence.lower())])
    labels = tuple(f"{name} ({'deg' if degrees else 'rad'})" for name in names)
    return JointAngles(joint, np.degrees(angles) if degrees else angles, labels)


def _with_middle_sign(angles: Array, sign: int) -> Array:
    """Wrap the first angle and the twist, which is its sum with the last.

    Near gimbal lock, as for a hanging arm, noise spins the outer angles against each other. To
    unwrap them would carry those turns into all later samples.
    """
    first, middle, last = angles.T
    middle = _wrapped(middle)
    twist = _wrapped(first + last)
    first = _wrapped(first + math.pi * (sign * middle < -_ROUNDING))
    return np.column_stack([first, sign * np.abs(middle), twist - first])


def _wrapped(angles: Array) -> Array:
    return angles - 2 * math.pi * np.rint(angles / (2 * math.pi))


def _rotations(segment: Trajectory) -> Trajectory:
    if not isinstance(segment, Trajectory):
        raise TypeError(f"a segment is a Trajectory, not {type(segment).__name__}")
    covariances = None if segment._covariances is None else segment._covariances[:, :3, :3]
    return Trajectory._of(segment.rotations, segment._times, covariances)


def _pose_at(segment: Trajectory, when: float | tuple[float, float], name: str) -> SO3:
    if not np.ndim(when):
        return segment.at(when)
    start, end = np.asarray(when).tolist()
    poses = segment.between(start, end).rotations
    poses = poses if (rows := visible_rows(poses)) is None else poses[rows]
    if not len(poses):
        raise ValueError(f"the {name} has no pose from {start} to {end} s, the neutral pose")
    middle = mean(poses, method="chordal")
    if (sway := float(to_numpy((middle.inv() @ poses).angle()).max())) > _MOST_SWAY:
        raise ValueError(
            f"the {name} strays by {math.degrees(sway):.0f}° from {start} to {end} s: "
            "choose a neutral pose in which it keeps still"
        )
    return middle
