"""Joint values given as rotations, or by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..engine.arrays import Array, unify
from ..groups.batch import Batch
from ..groups.options import check_broadcast, with_article
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .tree import Tree, unknown_name


def coordinates(tree: Tree, q: Any) -> Array:
    """Return the numbers (..., n) for any of the forms that joint values may take."""
    if not isinstance(q, (Batch, dict)):
        return q
    return _by_name(tree, q) if isinstance(q, dict) else _of_balls(tree, q)


def _of_balls(tree: Tree, rotations: Any) -> Array:
    count = len(tree.coordinates)
    for joint in tree.joints:
        if joint.kind not in ("ball", "fixed"):
            raise TypeError(
                f"joint values may be an SO3 only if all joints are balls, but {joint.name!r} is "
                f"{joint.kind}: pass a dict with a value for each joint"
            )
    if SO3._checked(rotations).shape[-1:] != (count,):
        raise ValueError(f"the rotations must have shape (..., {count}), not {rotations.shape}")
    return rotations.log().reshape((*rotations.shape[:-1], 3 * count))


def _by_name(tree: Tree, values: Mapping[str, Any]) -> Array:
    for name in values:
        if name not in tree.coordinates:
            raise unknown_name("independent joint", name, tree.coordinates)
    if missing := [name for name in tree.coordinates if name not in values]:
        raise ValueError(f"there is no value for {', '.join(map(repr, missing))}")
    if not values:
        return []
    joints = [joint for joint in tree.joints if joint.name in values]
    backend, parts = unify([_numbers(x.name, x.kind, values[x.name]) for x in joints])
    named = {}
    for joint, part in zip(joints, parts, strict=True):
        size = len(joint.limits)
        if size > 1 and part.shape[-1:] != (size,):
            raise ValueError(
                f"{joint.name!r} must have shape (..., {size}), not {tuple(part.shape)}"
            )
        named[repr(joint.name)] = part if size > 1 else part[..., None]
    batch = check_broadcast("the joint values", {k: tuple(x.shape[:-1]) for k, x in named.items()})
    xp = backend.xp
    return xp.concatenate([xp.broadcast_to(x, (*batch, x.shape[-1])) for x in named.values()], -1)


def _numbers(name: str, kind: str, value: Any) -> Array:
    if not isinstance(value, Batch):
        return value
    if kind == "ball" and isinstance(value, SO3):
        return value.log()
    if kind == "floating" and isinstance(value, SE3):
        backend, parts = unify([value.rotation.log(), value.translation])
        return backend.xp.concatenate(parts, -1)
    raise TypeError(f"the {kind} joint {name!r} cannot take {with_article(type(value).__name__)}")
