"""Named conventions for which way x, y and z point."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array, backend_of
from ..groups.se3 import SE3
from ..groups.so3 import SO3

# Each letter is where x, y or z points: right, left, forward, back, up or down.
CONVENTIONS = {
    "enu": "rfu",
    "ned": "frd",
    "z-up": "rfu",
    "y-up": "rub",
    "ros": "flu",
    "opencv": "rdf",
    "opengl": "rub",
    "unity": "ruf",
    "unreal": "fru",
}
_WORLDS = ("enu", "ned", "z-up", "y-up")
_COMPASS = str.maketrans("ewns", "rlfb")


def directions(name: str) -> Array:
    """Return the matrix whose columns are a convention's axes, in right, forward, up."""
    key = str(name).lower()
    letters = CONVENTIONS.get(key, key.translate(_COMPASS))
    columns = [[(x == plus) - (x == minus) for plus, minus in ("rl", "fb", "ud")] for x in letters]
    if len(letters) != 3 or not np.abs(columns).any(axis=0).all():
        raise ValueError(
            f"unknown axes {name!r}: use {', '.join(CONVENTIONS)}, or three letters for where "
            "x, y and z point, such as frd (forward, right, down) or nwu (north, west, up)"
        )
    return np.array(columns, float).T


def _is_map(name: str) -> bool:
    """Tell axes that are fixed to the ground from those that follow a body or its first pose."""
    return name in _WORLDS if name in CONVENTIONS else name != name.translate(_COMPASS)


def change_of_axes(names: tuple[str, str] | None, *, world: bool = False) -> Array:
    """Return the matrix that takes components from the first convention to the second.

    Its determinant is -1 if the handedness changes.

    >>> change_of_axes(("ned", "enu")) @ [1, 2, 3]
    array([ 2.,  1., -3.])
    """
    if names is None:
        return np.eye(3)
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"name the old axes and the new, as in ('ned', 'enu'), not {names!r}")
    old, new = (str(name).lower() for name in names)
    # A ROS body has x forward, but a ROS map has x east (REP 103).
    if world and (_is_map(old) or _is_map(new)):
        old, new = ("enu" if name == "ros" else name for name in (old, new))
    return directions(new).T @ directions(old)


def in_other_axes(
    poses: Any, covariances: Array, world: tuple[str, str] | None, body: tuple[str, str] | None
) -> tuple[Any, Array]:
    """Re-express rotations or poses, and any covariances in the aligned frame."""
    outer, inner = change_of_axes(world, world=True), change_of_axes(body)
    sign = float(np.sign(np.linalg.det(outer)))
    if sign * np.linalg.det(inner) < 0:
        raise ValueError(
            "only one of world= and body= changes handedness, which would turn the rotations "
            "into reflections: change both, as in world=('ros', 'unity'), body=('ros', 'unity')"
        )
    left, right = (SO3.from_matrix(m * sign).like(poses) for m in (outer, inner.T))
    is_pose = isinstance(poses, SE3)
    result: Any = left @ (poses.rotation if is_pose else poses) @ right
    if is_pose:
        result = SE3.from_parts(result, _permuted(poses.translation, outer), invalid="nan")
    if covariances is not None:
        blocks = np.kron(np.diag([sign, 1.0][: 1 + is_pose]), outer)
        covariances = _permuted(_permuted(covariances, blocks).mT, blocks)
    return result, covariances


def _permuted(vectors: Array, signed_permutation: Array) -> Array:
    """Multiply by moving and negating components, which rounds nothing."""
    columns = np.abs(signed_permutation).argmax(axis=1)
    signs = signed_permutation.sum(axis=1).tolist()
    parts = [vectors[..., int(i)] * sign for i, sign in zip(columns, signs, strict=True)]
    return backend_of(vectors).xp.stack(parts, -1)
