"""Poses in a tree, from those in each parent to those in space."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from ..engine.arrays import Array, backend_of, move_axis, take_rows, unify
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..engine.program import Operand, several
from ..formulas import chains
from ..formulas.operands import element, vector
from ..formulas.se3 import Pose3
from ..groups.se3 import SE3
from ..groups.so3 import SO3

G = TypeVar("G", SE3, SO3)

# Up to here each joint gets its own code, which runs fastest but is ever slower to compile.
MOST_UNROLLED = 64


class _Carried(NamedTuple):
    pose: Any


_POSE, _ROTATION = (element("the poses", group._kernels.kind) for group in (SE3, SO3))
_along_a_path = Recurrence(
    "world_poses",
    lambda last, local: _Carried(chains.followed_by(last.pose, local).renormalized()),
    _Carried(_POSE),
    _POSE,
)


def _in_space(local: Sequence[Any], parents: tuple[int, ...]) -> list[Any]:
    return chains.world_poses(parents, _parents_first(parents), local)


def _in_space_with_bones(turns: list[Any], bones: list[Any], parents: tuple[int, ...]) -> list[Any]:
    return _in_space([*map(Pose3.from_parts, turns, bones)], parents)


def _for_each_count(formula: Any, *operands: Operand) -> dict[int, Kernel]:
    # These are made now, since torch.compile could not make one on first use.
    return {
        count: Kernel("world_poses", formula, *(several(x, count) for x in operands))
        for count in range(1, MOST_UNROLLED + 1)
    }


_UNROLLED = {"SO3": _for_each_count(_in_space, _ROTATION), "SE3": _for_each_count(_in_space, _POSE)}
_WITH_BONES = _for_each_count(_in_space_with_bones, _ROTATION, vector("the bones", 3))


@overload
def world_poses(local: G, parents: Sequence[int] | Array) -> G: ...
@overload
def world_poses(local: SO3, parents: Sequence[int] | Array, *, bones: Array) -> SE3: ...
def world_poses(local: Any, parents: Sequence[int] | Array, *, bones: Array = None) -> Any:
    """Do the forward kinematics of a tree: compose each joint's pose with those of its ancestors.

    - `local`: an `SE3` or `SO3` (..., joints), each joint in its parent.
    - `parents`: the number of each joint's parent, in any order, and -1 for a root.
    - `bones`: beside an `SO3`, each joint's position in its parent (..., joints, 3). This is
      `SE3.from_parts(local, bones)` without the time that it takes.

    The result (..., joints) is in space. Bones may differ by sample and have gradients.

    >>> turns = SO3.about_z([90, -90, 0], degrees=True)
    >>> world = ch.kinematics.world_poses(turns, [-1, 0, 1], bones=[[1, 0, 0]] * 3)
    >>> world.translation.round(9) + 0
    array([[1., 0., 0.],
           [1., 1., 0.],
           [2., 1., 0.]])
    """
    if not isinstance(local, (SE3, SO3)):
        raise TypeError(f"expected an SE3 or an SO3, not {type(local).__name__}")
    listed = parents.tolist() if hasattr(parents, "tolist") else parents
    tree = tuple([operator.index(parent) for parent in listed])
    if local.shape[-1:] != (len(tree),):
        raise ValueError(
            f"the poses must have shape (..., {len(tree)}), one for each of the parents, "
            f"not {local.shape}"
        )
    if bones is not None:
        if not isinstance(local, SO3):
            raise TypeError("bones go with an SO3: an SE3 has them as its translations")
        if 0 < len(tree) <= MOST_UNROLLED and getattr(bones, "shape", ())[-2:] == (len(tree), 3):
            _, (turns, bones) = unify([local._data, bones])
            turns = SO3._after_conversion(local._data, turns)
            return SE3._wrap(_WITH_BONES[len(tree)](turns, bones, options=(tree,)))
        local = SE3.from_parts(local, bones)
    if not tree:
        return local
    if len(tree) <= MOST_UNROLLED:
        return local._wrap(_UNROLLED[local._kernels.group][len(tree)](local._data, options=(tree,)))
    poses = SE3.from_rotation(local) if isinstance(local, SO3) else local
    world: Any = SE3._wrap(move_axis(by_heavy_paths(move_axis(poses._data, -2, 0), tree), 0, -2))
    return world.rotation if isinstance(local, SO3) else world


def _parents_first(parents: Sequence[int]) -> list[int]:
    children = defaultdict(list)
    for joint, parent in enumerate(parents):
        if not -1 <= parent < len(parents):
            raise ValueError(f"the parent of joint {joint} is {parent}: a root's parent is -1")
        children[parent].append(joint)
    order = children[-1]
    for joint in order:
        order += children[joint]
    if len(order) < len(parents):
        joint = min(set(range(len(parents))) - set(order))
        raise ValueError(f"joint {joint} has no root, as its parents form a cycle: a root's is -1")
    return order


@lru_cache(maxsize=64)
def _heavy_paths(parents: tuple[int, ...]) -> tuple[list[tuple[Array, Array]], Array]:
    """Decompose a tree into heavy paths, which follow the largest subtree (Sleator, Tarjan, 1983).

    Paths of equal length and depth form a bundle (length, paths), which runs as one batch. Return
    each bundle with the rows of its parents' poses, and then the row of every joint's pose. Row 0
    is space.
    """
    order, sizes, heavy_child = _parents_first(parents), [1] * len(parents), dict[int, int]()
    for joint in reversed(order):
        if (parent := parents[joint]) >= 0:
            sizes[parent] += sizes[joint]
            heavy_child[parent] = max(joint, heavy_child.get(parent, joint), key=sizes.__getitem__)
    depths, groups = {-1: 0}, defaultdict(list)
    for joint in order:
        if joint not in depths:
            path = [joint]
            while path[-1] in heavy_child:
                path.append(heavy_child[path[-1]])
            depths |= dict.fromkeys(path, depths[parents[joint]] + 1)
            groups[depths[joint], len(path)].append(path)
    bundles = [np.array(groups[key]).T for key in sorted(groups)]
    rows = np.zeros(len(parents) + 1, int)
    rows[np.concatenate([bundle.ravel() for bundle in bundles])] = np.arange(len(parents)) + 1
    return [(bundle, rows[np.take(parents, bundle[0])]) for bundle in bundles], rows[:-1]


def by_heavy_paths(local: Array, parents: tuple[int, ...]) -> Array:
    """Compose the numbers (joints, ..., 7) of poses, with the same code for every tree."""
    (bundles, rows), xp = _heavy_paths(parents), backend_of(local).xp
    done = SE3.identity((1, *local.shape[1:-1]), like=local)._data
    for bundle, starts in bundles:
        (poses,) = _along_a_path(_Carried(take_rows(done, starts)), take_rows(local, bundle))
        done = xp.concatenate([done, poses.reshape((bundle.size, *local.shape[1:]))])
    return take_rows(done, rows)
