"""A skeleton's recorded motion."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.arrays import Array
from ..groups.quaternions import wxyz
from ..groups.se3 import SE3
from ..motion.series import align_signs
from .chain import Chain
from .joints import Joint, JointKind, geometry
from .tree import require_unique, unknown_name

if TYPE_CHECKING:
    from ..trajectories import Trajectory

_STORED = ("joint_names", "parents", "offsets", "frame_time", "end_sites")


class Clip:
    """A skeleton's motion, frame by frame, as `ch.read_bvh` returns it.

    It keeps the file's own axes and unit of length, and is immutable. `local_poses` is an SE3
    (frames, joints), and the other arguments are the properties of the same names.

    >>> bones = [[0, 0, 0], [2, 0, 0]]
    >>> local = SE3.from_parts(SO3.about_z([[0, 0], [90, 0]], degrees=True), bones)
    >>> clip = ch.kinematics.Clip(["elbow", "hand"], [-1, 0], bones, 0.5, [], local)
    >>> clip
    <Clip of 2 joints, 2 frames 0.5 s apart>
    """

    def __init__(
        self,
        joint_names: Sequence[str],
        parents: Sequence[int],
        offsets: Array,
        frame_time: float,
        end_sites: Iterable[tuple[int, Sequence[float]]],
        local_poses: SE3,
    ) -> None:
        self._names, self._parents = tuple(joint_names), tuple(parents)
        self._offsets = geometry(offsets, "an offset").copy()
        self._offsets.flags.writeable = False
        self._frame_time = float(geometry(frame_time, "the frame time"))
        self._ends = [(i, geometry(end, "an end site").tolist()) for i, end in end_sites]
        self._local = local_poses

    @property
    def joint_names(self) -> list[str]:
        """The name of each joint."""
        return list(self._names)

    @property
    def parents(self) -> list[int]:
        """The index of each joint's parent, which comes before it, and -1 for a root."""
        return list(self._parents)

    @property
    def offsets(self) -> Array:
        """The position (joints, 3) of each joint in its parent, at rest."""
        return self._offsets

    @property
    def frame_time(self) -> float:
        """The time between two frames, in seconds."""
        return self._frame_time

    @property
    def end_sites(self) -> list[tuple[int, list[float]]]:
        """The ends of the limbs, each as the index of its joint and its offset (3,) from it."""
        return [(joint, list(offset)) for joint, offset in self._ends]

    def __len__(self) -> int:
        return len(self._local)

    def __getitem__(self, frames: slice) -> Clip:
        """Keep a slice of the frames. Its time starts at zero, and a step lengthens the frames."""
        if not isinstance(frames, slice):
            raise TypeError("a clip takes a slice, as in clip[10:20]; index local_poses() for one")
        if (step := frames.indices(len(self))[2]) < 0:
            raise ValueError("a clip cannot run backwards")
        skeleton = self._names, self._parents, self._offsets
        return Clip(*skeleton, self._frame_time * step, self._ends, self._local[frames])

    def write(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write a BVH file, with rotations as z, x, y. Only `force` replaces an existing file.

        >>> import tempfile
        >>> clip = ch.kinematics.Clip(["hip"], [-1], [[0, 0, 0]], 0.5, [], SE3.identity((3, 1)))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     clip.write(f"{folder}/still.bvh")
        ...     ch.read_bvh(f"{folder}/still.bvh").seconds
        array([0. , 0.5, 1. ])
        """
        from ..io.robots.bvh_writing import write_bvh

        write_bvh(self, path, force)

    @property
    def seconds(self) -> Array:
        """The time (frames,) of each frame, in seconds from the first."""
        return np.arange(len(self)) * self.frame_time

    def local_poses(self) -> SE3:
        """Return each joint's pose in its parent, with shape (frames, joints).

        >>> bones = [[0, 0, 0], [2, 0, 0]]
        >>> local = SE3.from_parts(SO3.about_z([[0, 0], [90, 0]], degrees=True), bones)
        >>> clip = ch.kinematics.Clip(["elbow", "hand"], [-1, 0], bones, 0.5, [], local)
        >>> clip.local_poses()[1, 1].translation
        array([2., 0., 0.])
        """
        return self._local

    def world_poses(self) -> SE3:
        """Return each joint's pose in space, with shape (frames, joints).

        >>> bones = [[0, 0, 0], [2, 0, 0]]
        >>> local = SE3.from_parts(SO3.about_z([[0, 0], [90, 0]], degrees=True), bones)
        >>> clip = ch.kinematics.Clip(["elbow", "hand"], [-1, 0], bones, 0.5, [], local)
        >>> clip.world_poses()[1, 1].translation
        array([0., 2., 0.])
        """
        # `world_poses` compiles for each skeleton, which takes longer than a clip saves by it.
        poses: list[SE3] = []
        for joint, parent in enumerate(self.parents):
            local = self._local[:, joint]
            poses.append(local if parent < 0 else poses[parent] @ local)
        return SE3.stack(poses, axis=1)

    def trajectory(self, joint: str) -> Trajectory:
        """Return the `Trajectory` of the joint of this name: its poses in space, over time.

        >>> bones = [[0, 0, 0], [2, 0, 0]]
        >>> local = SE3.from_parts(SO3.about_z([[0, 0], [90, 0]], degrees=True), bones)
        >>> clip = ch.kinematics.Clip(["elbow", "hand"], [-1, 0], bones, 0.5, [], local)
        >>> clip.trajectory("hand").positions
        array([[2., 0., 0.],
               [0., 2., 0.]])
        """
        from ..trajectories import Trajectory

        if joint not in self.joint_names:
            raise unknown_name("joint", joint, self.joint_names)
        require_unique("joints", (name for name in self.joint_names if name == joint))
        index = self.joint_names.index(joint)
        pose = self._local[:, index]
        while (index := self._parents[index]) >= 0:
            pose = self._local[:, index] @ pose
        return Trajectory(pose, seconds=self.seconds)

    @property
    def chain(self) -> Chain:
        """The skeleton, with a link for each joint and then one named "<joint>_end" for each end.

        Joints are balls, but floating if their position changes in the course of the clip.
        """
        return self._chain

    @cached_property
    def _chain(self) -> Chain:
        names, origins = self.joint_names, SE3.from_translation(self._origins())
        joints = []
        for i, (parent, is_floating) in enumerate(
            zip(self.parents, self._is_floating(), strict=True)
        ):
            kind: JointKind = "floating" if is_floating else "ball"
            carrier = names[parent] if parent >= 0 else None
            joints.append(Joint(names[i], kind, carrier, names[i], origin=origins[i]))
        for i, offset in self.end_sites:
            end = f"{names[i]}_end"
            while any(joint.name == end for joint in joints):
                end += "_end"
            joints.append(Joint(end, "fixed", names[i], end, origin=SE3.from_translation(offset)))
        return Chain(joints)

    def joint_values(self) -> Array:
        """Return the q (frames, n) at which `chain` has the poses of the clip.

        >>> bones = [[0, 0, 0], [2, 0, 0]]
        >>> local = SE3.from_parts(SO3.about_z([[0, 0], [90, 0]], degrees=True), bones)
        >>> clip = ch.kinematics.Clip(["elbow", "hand"], [-1, 0], bones, 0.5, [], local)
        >>> clip.joint_values()[1].round(3) + 0
        array([0.   , 0.   , 1.571, 0.   , 0.   , 0.   ])
        """
        shifts = self._local.translation - self._origins()
        # Past a half turn, the rotation vectors go on growing rather than jump.
        turns = 2 * wxyz.log(align_signs(self._local.rotation).as_wxyz() * self._first_signs())
        values = np.concatenate([turns[..., 1:], shifts], -1)
        return np.ascontiguousarray(values[:, (np.arange(6) < 3) | self._is_floating()[:, None]])

    def _first_signs(self) -> Array:
        return np.where(self._local[:1].rotation.as_wxyz()[..., :1] < 0, -1.0, 1.0)

    def _is_floating(self) -> Array:
        positions = self._positions()
        return (positions != positions[:1]).any((0, 2))

    def _positions(self) -> Array:
        return geometry(self._local.translation, "a position of the clip")

    def _origins(self) -> Array:
        if not len(self):
            return self.offsets
        return np.where(self._is_floating()[:, None], self.offsets, self._positions()[0])

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STORED} | {"local_poses": self._local}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Clip.__init__(self, **state)

    def __repr__(self) -> str:
        return (
            f"<Clip of {len(self.joint_names)} joints, {len(self)} frames "
            f"{self.frame_time:g} s apart>"
        )
