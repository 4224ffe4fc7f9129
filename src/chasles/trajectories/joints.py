"""The angles of a joint between two segments or sensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..engine.arrays import Array, known_values, to_numpy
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
_UNKNOWN_VARIANCE = 1.0  # rad²


@dataclass(frozen=True, eq=False, repr=False)
class JointAngles(Tabular):
    """The motion of a joint, as `ch.joint_angles` returns it.

    - `trajectory`: the child's rotation (N,) in the parent.
    - `angles`: its Euler angles (N, 3), in radians or degrees.
    - `names`: one for each angle, with the unit.

    >>> thigh = ch.Trajectory(SO3.identity(2), seconds=[0, 1])
    >>> shank = ch.Trajectory(SO3.about_z([0, -1]), seconds=[0, 1])
    >>> ch.joint_angles(thigh, shank, "zxy", axes="intrinsic").names
    ('1: about z (rad)', '2: about x (rad)', '3: about y (rad)')
    """

    trajectory: Trajectory
    angles: Array
    names: tuple[str, ...]

    @property
    def seconds(self) -> Array:
        """The samples' times (N,) in seconds."""
        return self.trajectory.seconds

    def cycles(self, events: Array, *, points: int = 101) -> Cycles:
        """Stretch the angles to 0-100% between `events`, (K,) or (K, 2) seconds, as `ch.cycles`.

        >>> t = np.arange(201) / 100
        >>> thigh = ch.Trajectory(SO3.identity(201), seconds=t)
        >>> shank = ch.Trajectory(SO3.about_z(np.sin(2 * np.pi * t)), seconds=t)
        >>> ch.joint_angles(thigh, shank, "zxy", axes="intrinsic").cycles([0, 1, 2]).mean.shape
        (101, 3)
        """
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

    - `parent`, `child`: trajectories of two segments in one world.
    - `sequence`, `axes`: as in `SO3.as_euler`. The angles (N, 3) are unwrapped, and in radians
      unless `degrees` is set.
    - `neutral`: the seconds, or the span (start, end), of a calibration pose in which all angles
      are zero, however the sensors sit.
    - `anatomical`: both segments' orientation in the world in that pose; by default the parent's.
    - `middle`: the sign of the middle angle, in a sequence such as "yxy". Each sample's angles then
      depend on its pose alone: the first, and its sum with the last, lie within half a turn.
    - `names`: three labels for tables and plots.

    >>> thigh = ch.Trajectory(SO3.about_z([10, 40], degrees=True), seconds=[0, 1])
    >>> shank = ch.Trajectory(SO3.about_z([15, -15], degrees=True), seconds=[0, 1])
    >>> knee = ch.joint_angles(thigh, shank, "zxy", axes="intrinsic", neutral=0, degrees=True)
    >>> knee.angles.round(6) + 0
    array([[  0.,   0.,   0.],
           [-60.,   0.,   0.]])
    """
    parent, child = _rotations(parent, "parent"), _rotations(child, "child")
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


def _rotations(segment: Trajectory, name: str) -> Trajectory:
    if not isinstance(segment, Trajectory):
        raise TypeError(f"a segment is a Trajectory, not {type(segment).__name__}")
    covariances = None if segment._covariances is None else segment._covariances[:, :3, :3]
    if covariances is not None and (known := known_values(covariances)) is not None:
        variances = np.trace(known, axis1=1, axis2=2)
        if np.sum(variances > _UNKNOWN_VARIANCE) > np.sum(variances <= _UNKNOWN_VARIANCE):
            raise ValueError(
                f"the {name}'s uncertainty says that its heading is unknown, as for an IMU without "
                "a magnetometer, so the two segments share no world. If you have aligned their "
                "headings, pass ch.Trajectory(rotations, seconds=seconds) without the uncertainty"
            )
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
