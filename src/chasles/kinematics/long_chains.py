"""Forward kinematics with the joints as data, for chains too long to give each its own code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..engine.arrays import Array, backend_of, move_axis, take_rows, unify
from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.kernel import Kernel
from ..engine.program import several
from ..engine.scalars import guarded, not_, precision, sqrt
from ..formulas import chains
from ..formulas.element import checked_tangent
from ..formulas.linear import Vec
from ..formulas.operands import element, scalar, vector
from ..formulas.se3 import Pose3
from ..formulas.symmetric import reciprocal_above
from ..groups.options import check_broadcast
from ..groups.se3 import SE3
from .skeletons import by_heavy_paths
from .tree import Tree

_POSE, _TWIST = element("the origins", Pose3), vector("the joint", 6)
_checked = Kernel("Chain.forward", lambda x: checked_tangent(Vec(x), "q")[0], scalar("q"))


def _norm_and_reciprocal_square(square: Scalar) -> tuple[Scalar, Scalar]:
    """Both are zero, with finite derivatives, for a vector that has vanished."""
    floor = precision().largest ** -0.5
    norm = guarded(not_(square <= floor), sqrt, square, safe=1.0, otherwise=0.0)
    return norm, reciprocal_above(square, floor)


_norms = Kernel("Chain.manipulability", _norm_and_reciprocal_square, scalar("the Jacobian"))


def _volume(vectors: Array) -> Array:
    """Return the volume that the rows (..., k, n) span, k ≤ n, by modified Gram–Schmidt."""
    volume = 1.0
    while vectors.shape[-2]:
        first, rest = vectors[..., :1, :], vectors[..., 1:, :]
        norm, reciprocal = _norms((first * first).sum(-1))
        volume = volume * norm[..., 0]
        vectors = rest - first * ((rest * first).sum(-1) * reciprocal)[..., None]
    return volume


@cache
def _kernels(width: int) -> tuple[Kernel, Kernel]:
    joint = vector("q", width), several(_TWIST, width + 1), _POSE, _POSE
    return (
        Kernel("Chain.forward", chains.joint_pose, *joint),
        Kernel("Chain.jacobian", chains.joint_twists, *joint, _POSE, _POSE),
    )


class LongChain:
    """Some joints of a tree, each after its parent. Arrays have these along their first axis."""

    def __init__(self, tree: Tree, indices: Sequence[int]) -> None:
        joints = [tree.joints[i] for i in indices]
        places = {joint.child: i for i, joint in enumerate(joints)}
        self._indices, self._has_root = np.array(indices), tree.root is not None
        self._parents = tuple(places.get(joint.parent, -1) for joint in joints)  # type: ignore[arg-type]
        self._origins = np.array([joint.origin for joint in joints])
        self._afters = np.array([joint.after for joint in joints])

        # A joint moves by a rotation vector and a shift that are affine in its coordinates.
        width = max(len(joint.limits) for joint in joints)
        self._pose, self._twists = _kernels(width)
        self._coordinates = np.zeros((len(joints), width), int)
        self._terms = np.zeros((len(joints), width + 1, 6))
        columns: list[list[int]] = [[] for _ in tree.names]
        for i, joint in enumerate(joints):
            motions = tree.motions(joint)
            terms = [term for motion in motions for term in motion.terms()]
            for k, (coordinate, twist) in enumerate(terms):
                self._coordinates[i, k], self._terms[i, k] = coordinate, np.array(twist.entries)
                columns[coordinate].append(1 + i * width + k)
            for motion in motions:
                self._terms[i, -1] += (motion.screw() * motion.shift).entries
        # For each column of the Jacobian, the twists that add up to it. Number 0 is zero.
        most = max(map(len, columns))
        self._columns = np.array([own + [0] * (most - len(own)) for own in columns])
        self._moving = np.flatnonzero(self._columns[:, 0])

    def _operands(self, q: Array, origins: Array, invalid: str) -> list[Array]:
        backend, (q, *given) = unify([q] if origins is None else [q, origins])
        if q.shape[-1:] != (count := len(self._columns),):
            raise ValueError(f"q must have shape (..., {count}), not {tuple(q.shape)}")
        shapes = {
            "q": tuple(q.shape[:-1]),
            "the origins": tuple(given[0].shape[:-2]) if given else (),
        }
        batch = check_broadcast("Chain.forward", shapes)
        terms, own, afters = (
            x.reshape((len(x), *[1] * len(batch), *x.shape[1:]))
            for x in unify([self._terms, self._origins, self._afters], like=q)[1]
        )
        for x in given:
            x = backend.xp.broadcast_to(x, (*batch, *x.shape[-2:]))
            own = take_rows(move_axis(x, -2, 0), self._indices)
        q = backend.xp.broadcast_to(_checked(q, invalid=invalid), (*batch, q.shape[-1]))
        return [
            move_axis(take_rows(move_axis(q, -1, 0), self._coordinates), 1, -1),
            terms,
            own,
            afters,
        ]

    def _poses(self, operands: Sequence[Array]) -> Array:
        """Return the pose of space, and then of each joint's child."""
        poses = by_heavy_paths(self._pose(*operands), self._parents)
        space = SE3.identity((1, *poses.shape[1:-1]), like=poses)._data
        return backend_of(poses).xp.concatenate([space, poses])

    def forward(self, q: Array, origins: Array, invalid: str) -> Array:
        # The product is a copy, which lets go of the other poses.
        return self._poses(self._operands(q, origins, invalid))[-1] * 1

    def forward_all(self, q: Array, origins: Array, invalid: str) -> Array:
        poses = self._poses(self._operands(q, origins, invalid))
        return move_axis(poses if self._has_root else poses[1:], 0, -2)

    def jacobian(self, q: Array, origins: Array, invalid: str, frame: str) -> Array:
        """The joints are in a line, so each one's parent is the one before."""
        operands = self._operands(q, origins, invalid)
        poses = self._poses(operands)
        twists = move_axis(self._twists(*operands, poses[:-1], poses[-1], options=(frame,)), -2, 1)
        xp = backend_of(twists).xp
        twists = twists.reshape((self._coordinates.size, *twists.shape[2:]))
        twists = xp.concatenate([xp.zeros_like(twists[:1]), twists])
        return move_axis(take_rows(twists, self._columns).sum(1), 0, -1)

    def manipulability(self, q: Array, origins: Array, invalid: str, part: str) -> Array:
        one_of("part", part, chains.JACOBIAN_ROWS)
        rows = self.jacobian(q, origins, invalid, "aligned")[..., chains.JACOBIAN_ROWS[part], :]
        columns = take_rows(move_axis(rows, -1, 0), self._moving)
        return _volume(move_axis(columns, 0, -2 if len(columns) < rows.shape[-2] else -1))
