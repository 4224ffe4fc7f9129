"""Forward kinematics and geometric Jacobians of a tree of joints, as a product of exponentials.

See Lynch and Park, "Modern Robotics" (2017), chapters 4 and 5. A linkage is made of Python floats,
so its zeros and ones fold away while it is traced.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.scalars import cos, sin
from .element import FRAMES
from .least_squares import volume
from .linear import Mat, Vec
from .quaternion import Quat
from .se3 import Pose3
from .so3 import Rotation3

# The index of the frame that never moves.
SPACE = -1
JACOBIAN_ROWS = {"full": slice(6), "angular": slice(3), "linear": slice(3, 6)}


def rotated(rotation: Rotation3, v: Vec) -> Vec:
    """Rotate with fewer operations than `apply`, above all when v is a constant with zeros."""
    w, u = rotation.q.w, rotation.q.v
    t = u.cross(v * 2)
    return v + t * w + u.cross(t)


def followed_by(a: Pose3, b: Pose3) -> Pose3:
    """Compose without renormalising, which a chain needs only at its end."""
    rotation = Rotation3(a.rotation.q @ b.rotation.q)
    return Pose3(rotation, a.translation + rotated(a.rotation, b.translation))


class Mount(NamedTuple):
    """A constant pose in the frame that one motion carries, or in SPACE."""

    motion: int
    pose: Pose3

    def moved(self, step: Pose3) -> Mount:
        return Mount(self.motion, followed_by(self.pose, step))


class Motion(NamedTuple):
    """One factor of a product of exponentials.

    A turn or slide goes by rate * q[coordinate] + shift along its unit axis. A ball takes its
    rotation vector from three coordinates in a row.
    """

    mount: Mount
    kind: Literal["turn", "slide", "ball"]
    coordinate: int
    axis: Vec = Vec.zero(3)
    rate: float = 1.0
    shift: float = 0.0
    pitch: float = 0.0

    @property
    def coordinates(self) -> range:
        return range(self.coordinate, self.coordinate + (3 if self.kind == "ball" else 1))

    def pose(self, q: Vec) -> Pose3:
        if self.kind == "ball":
            return Pose3(Rotation3.exp(self._rotation_vector(q)), Vec.zero(3))
        amount = q[self.coordinate] * self.rate + self.shift
        if self.kind == "slide":
            return Pose3(Rotation3.identity(), self.axis * amount)
        turn = Quat(cos(amount / 2), self.axis * sin(amount / 2))
        return Pose3(Rotation3(turn), self.axis * self.pitch * amount)

    def screw(self) -> Vec:
        """Return the rotation vector and the shift of a turn or slide by one unit."""
        if self.kind == "slide":
            return Vec(0.0, 0.0, 0.0, *self.axis)
        return Vec(*self.axis, *self.axis * self.pitch)

    def terms(self) -> list[tuple[int, Vec]]:
        """List each coordinate, with the rotation vector and the shift that a unit of it adds."""
        if self.kind == "ball":
            return [(x, Vec.axis(i, 6)) for i, x in enumerate(self.coordinates)]
        return [(self.coordinate, self.screw() * self.rate)]

    def twists(self, q: Vec, frame: Pose3, point: Vec) -> list[Vec]:
        """Return (ω, velocity of the point) in space for each coordinate, given the moved frame."""
        if self.kind == "slide":
            return [Vec(0.0, 0.0, 0.0, *rotated(frame.rotation, self.axis * self.rate))]
        if self.kind == "ball":
            axes = Rotation3.left_jacobian(-self._rotation_vector(q)).T
        else:
            axes = Mat(self.axis * self.rate)
        lever = point - frame.translation
        omegas = [rotated(frame.rotation, axis) for axis in axes]
        return [Vec(*omega, *(omega.cross(lever) + omega * self.pitch)) for omega in omegas]

    def _rotation_vector(self, q: Vec) -> Vec:
        return q[self.coordinate : self.coordinate + 3]


class Linkage(NamedTuple):
    """The motions, each after the one that it is mounted on, and where each link is mounted."""

    motions: tuple[Motion, ...]
    links: tuple[Mount, ...]

    def path(self, link: int) -> list[int]:
        """List the motions between space and a link."""
        path, motion = [], self.links[link].motion
        while motion != SPACE:
            path.append(motion)
            motion = self.motions[motion].mount.motion
        return path[::-1]

    def motions_of(self, links: Iterable[int]) -> list[int]:
        return sorted({motion for link in links for motion in self.path(link)})


class LinkFrames:
    """The frames of a linkage at the coordinates q, from space as far as some of its links."""

    def __init__(self, linkage: Linkage, q: Vec, links: Iterable[int]) -> None:
        self._linkage, self._q = linkage, q
        self._frames = {SPACE: Pose3.identity()}
        for index in linkage.motions_of(links):
            motion = linkage.motions[index]
            self._frames[index] = followed_by(self._placed(motion.mount), motion.pose(q))

    def _placed(self, mount: Mount) -> Pose3:
        return followed_by(self._frames[mount.motion], mount.pose)

    def pose(self, link: int) -> Pose3:
        return self._placed(self._linkage.links[link])

    def columns(self, link: int, point: Vec) -> Mapping[int, Vec]:
        """Map each coordinate that moves a link to its twist, taken at a point of space."""
        columns: dict[int, Vec] = {}
        for index in self._linkage.path(link):
            motion = self._linkage.motions[index]
            twists = motion.twists(self._q, self._frames[index], point)
            for coordinate, twist in zip(motion.coordinates, twists, strict=True):
                columns[coordinate] = columns.get(coordinate, Vec.zero(6)) + twist
        return columns


def link_pose(linkage: Linkage, q: Vec, link: int) -> Pose3:
    return LinkFrames(linkage, q, [link]).pose(link).renormalized()


def link_poses(linkage: Linkage, q: Vec) -> list[Pose3]:
    links = range(len(linkage.links))
    frames = LinkFrames(linkage, q, links)
    return [frames.pose(link).renormalized() for link in links]


def jacobian(linkage: Linkage, q: Vec, link: int, frame: str) -> Mat:
    one_of("frame", frame, FRAMES)
    frames = LinkFrames(linkage, q, [link])
    pose = frames.pose(link)
    columns = frames.columns(link, Vec.zero(3) if frame == "space" else pose.translation)
    if frame == "body":
        back = pose.rotation.matrix().T
        columns = {i: Vec(*back @ twist[:3], *back @ twist[3:]) for i, twist in columns.items()}
    return Mat(
        *([columns[i][row] if i in columns else 0.0 for i in range(len(q))] for row in range(6))
    )


def manipulability(linkage: Linkage, q: Vec, link: int, part: str) -> Scalar:
    """Return Yoshikawa's measure (1985), the product of the Jacobian's singular values."""
    one_of("part", part, JACOBIAN_ROWS)
    frames = LinkFrames(linkage, q, [link])
    columns = frames.columns(link, frames.pose(link).translation).values()
    return volume(Mat(*(twist[JACOBIAN_ROWS[part]] for twist in columns))) if columns else 0.0


def world_poses(parents: Sequence[int], order: Sequence[int], local: Sequence[Any]) -> list[Any]:
    """Compose poses or rotations, in an order that has each after its parent."""
    are_poses, world = isinstance(local[0], Pose3), {SPACE: Pose3.identity()}
    for joint in order:
        step = local[joint] if are_poses else Pose3(local[joint], Vec.zero(3))
        world[joint] = followed_by(world[parents[joint]], step)
    poses = [world[joint].renormalized() for joint in range(len(parents))]
    return poses if are_poses else [pose.rotation for pose in poses]


def _displacement(q: Vec, terms: Sequence[Vec]) -> Vec:
    return Mat(*terms).T @ Vec(*q, 1.0)


def joint_pose(q: Vec, terms: Sequence[Vec], origin: Pose3, after: Pose3) -> Pose3:
    """Place a joint's child in its parent. `terms` are `Motion.terms`, then a constant twist."""
    return followed_by(followed_by(origin, Pose3.decoupled_exp(_displacement(q, terms))), after)


def joint_twists(
    q: Vec, terms: Sequence[Vec], origin: Pose3, _: Pose3, parent: Pose3, tip: Pose3, frame: str
) -> list[Vec]:
    """Return the twist of the tip for each of one joint's coordinates."""
    one_of("frame", frame, FRAMES)
    base, displacement = followed_by(parent, origin), _displacement(q, terms)
    point = Vec.zero(3) if frame == "space" else tip.translation
    lever = point - base.apply(displacement[3:])
    back = tip.rotation.matrix().T if frame == "body" else Mat.identity(3)
    twists = []
    for term in terms[:-1]:
        omega = base.rotation.apply(Rotation3.left_jacobian(displacement[:3]) @ term[:3])
        velocity = base.rotation.apply(term[3:]) + omega.cross(lever)
        twists.append(Vec(*back @ omega, *back @ velocity))
    return twists
