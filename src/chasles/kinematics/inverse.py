"""Inverse kinematics: a tree and some links as one kernel, which runs where the targets are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..engine.arrays import Array, detached, in_float64
from ..engine.graph import PRECISIONS, Scalar
from ..engine.kernel import Kernel
from ..engine.scalars import require, select
from ..formulas.chains import SPACE, Motion, Mount
from ..formulas.inverse_kinematics import LIMB, Goal, Problem, Task, Unknown
from ..formulas.linear import Vec
from ..formulas.operands import element, scalar, vector
from ..formulas.se3 import Pose3
from ..formulas.so3 import Rotation3
from .targets import Request
from .tree import Tree

_TOLERANCE = 1e-6
# Rounding the joint values and the target moves a link by less than this many eps of its reach.
_RESOLUTION = 4
_SEEDS = 2**30
_OPERANDS = {
    "pose": element("the target", Pose3),
    "rotation": element("the target", Rotation3),
    "point": vector("the target", 3),
    "offset": vector("the offset", 3),
}
_SETTINGS = [scalar(name) for name in ("tolerance", "the resolution", "restarts", "the seed")]


class Solver:
    """The search for some links of one tree, with some coordinates locked.

    `kinds` names the arrays of a `Request`.
    """

    def __init__(
        self, tree: Tree, names: Iterable[str | None], kinds: Sequence[str], locked: Iterable[str]
    ) -> None:
        linkage, links = tree.linkage, [tree.link(name) for name in names]
        held = {i for name in locked for i in tree.coordinates_of(name)}
        motions = [linkage.motions[i] for i in linkage.motions_of(links)]
        length = max(_length(tree, link) for link in links) or 1.0
        unknowns = _unknowns(tree, motions, held, length)
        if not any(unknown.unit for unknown in unknowns):
            listed = ", ".join(repr(list(tree.links)[link]) for link in links)
            raise ValueError(f"no joint is free to move {listed}")
        problems = {
            size: Problem(linkage, _inner_limits(tree.limits, size).T.tolist(), unknowns, length)
            for size in PRECISIONS
        }
        operands = {**_OPERANDS, "start": vector("start", len(tree.names))}
        formula = partial(_formula, problems, links, kinds)
        self._kernel = Kernel(
            "Chain.inverse", formula, *map(operands.__getitem__, kinds), *_SETTINGS
        )

    def solve(
        self, request: Request, tolerance: float | None, restarts: int, rng: Any
    ) -> Sequence[Array]:
        """Return q, 1 where it converged, each link's distance and angle, and the steps."""
        seed = 0.0 if rng is None else float(np.random.default_rng(rng).integers(_SEEDS))

        def search(size: int, *arrays: Array) -> Sequence[Array]:
            resolution = 0.0 if tolerance else _RESOLUTION * PRECISIONS[size].eps
            settings = float(tolerance or _TOLERANCE), resolution, float(restarts), seed
            return self._kernel(*map(detached, arrays), *settings, options=(size,))

        return in_float64(search, *request.arrays)


def _formula(
    problems: dict[int, Problem], links: list[int], kinds: Sequence[str], *given: Any
) -> tuple[Any, ...]:
    *items, tolerance, resolution, restarts, seed, size = given
    goals: list[Goal] = []
    start = None
    for kind, item in zip(kinds, items, strict=True):
        if kind == "start":
            start = item
        elif kind == "offset":
            goals[-1] = goals[-1]._replace(offset=item)
        else:
            position = item.translation if kind == "pose" else item if kind == "point" else None
            rotation = item.rotation if kind == "pose" else item if kind == "rotation" else None
            goals.append(Goal(links[len(goals)], Vec.zero(3), position, rotation))
    is_finite = Vec(*(x for item in items for x in item)).is_finite()
    require(is_finite, "an argument is not finite")
    task = Task(goals, tolerance, resolution, is_float32=size == 4)
    q, search = problems[size].solve(task, start, select(is_finite, restarts, -2.0), seed)
    converged: Scalar = select(search.best.rank < 0, 1.0, 0.0)
    return q, converged, search.best.distances, search.best.angles, search.steps


def _length(tree: Tree, link: int) -> float:
    """Measure the limb that ends in a link, so that the search is alike in any unit of length."""
    motions = [tree.linkage.motions[i] for i in tree.linkage.path(link)]
    mounts: list[Mount] = [*(motion.mount for motion in motions), tree.linkage.links[link]]
    offsets = [np.array(x.pose.translation.entries) for x in mounts if x.motion != SPACE]
    return sum(math.hypot(*offset) for offset in offsets) / LIMB


def _unknowns(
    tree: Tree, motions: list[Motion], locked: set[int], length: float
) -> tuple[Unknown, ...]:
    unknowns = []
    for i in sorted({i for motion in motions for i in motion.coordinates}):
        driven = [motion for motion in motions if i in motion.coordinates]
        lower, upper = tree.limits[i].tolist()
        is_free = i not in locked and lower < upper
        is_slide = all(motion.kind == "slide" for motion in driven)
        unit = (length if is_slide else 1.0) / (max(abs(motion.rate) for motion in driven) or 1.0)
        is_periodic = all(m.kind == "turn" and not m.pitch and m.rate % 1 == 0 for m in driven)
        unknowns.append(Unknown(i, lower, upper, unit * is_free, is_slide, is_free and is_periodic))
    return tuple(unknowns)


def _inner_limits(limits: Array, size: int) -> Array:
    """Return the rows of lower and upper limits, rounded inwards to floats of `size` bytes."""
    exact = limits.T
    with np.errstate(over="ignore"):
        near = exact.astype(f"f{size}")
    is_outside = np.stack([near[0] < exact[0], near[1] > exact[1]])
    return np.where(is_outside, np.nextafter(near, near[::-1]), near).astype(float)
