"""Inverse kinematics: a tree and some links as kernels, which run where the targets are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..engine.arrays import (
    Array,
    as_integers,
    detached,
    in_float64,
    is_traced,
    may_be_differentiated,
)
from ..engine.graph import PRECISIONS
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..engine.stragglers import with_stragglers_apart
from ..formulas.chains import SPACE, Motion, Mount
from ..formulas.inverse_kinematics import LIMB, Problem, Unknown
from ..formulas.operands import element, scalar, vector
from ..formulas.reaching import Found, Reaching
from ..formulas.se3 import Pose3
from ..formulas.so3 import Rotation3
from .targets import InverseResult, Request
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
# Most targets that can be reached take no more attempts than this, without a start and with one.
_USUAL_ATTEMPTS = {False: 5.0, True: 1.0}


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
        reaching, values = Reaching(problems, links, kinds), vector("q", len(tree.names))
        own = [_OPERANDS.get(kind) or values._replace(name=kind) for kind in kinds]
        errors, count = vector("the errors", len(links)), scalar("a count")
        self._search = Kernel("Chain.inverse", reaching.search, *own, vector("the settings", 5))
        self._implicit = Kernel("Chain.inverse", reaching.with_derivatives, *own, values, count)
        on_path = *own, vector("the settings", 3)
        self._checked = Kernel("Chain.follow", reaching.checked_path, *on_path)
        state = Found(values, count, errors, errors, count)
        self._path = Recurrence("Chain.follow", reaching.follow, state, *on_path)

    def solve(
        self, request: Request, tolerance: float | None, restarts: int, rng: Any
    ) -> InverseResult:
        seed = 0.0 if rng is None else float(np.random.default_rng(rng).integers(_SEEDS))
        usual = _USUAL_ATTEMPTS[request.kinds[-1] in ("start", "posture")]

        def search(size: int, *arrays: Array) -> Sequence[Array]:
            def run(operands: Sequence[Array], is_brief: bool) -> Sequence[Array]:
                attempts = usual if is_brief else restarts + 2.0
                settings = np.array([*_demands(tolerance, size), restarts, seed, attempts], float)
                return self._search(*operands, settings, options=(size,))

            has_derivatives = may_be_differentiated(arrays[0]) and is_traced(arrays)
            fixed = [detached(x) for x in arrays] if has_derivatives else arrays
            q, converged, *rest = with_stragglers_apart(fixed, run, _is_unsolved)
            if has_derivatives:
                q = self._implicit(*arrays, q, converged, options=(size,))
            return q, converged, *rest

        return _result(in_float64(search, *request.arrays), request)

    def follow(self, request: Request, tolerance: float | None, max_step: float) -> InverseResult:
        def walk(size: int, *arrays: Array) -> Sequence[Array]:
            fixed = [detached(x) for x in arrays]
            series = _as_series(request.kinds, fixed)
            zeros = np.zeros(len(request.links))
            start = Found(fixed[request.kinds.index("start")], 0.0, zeros, zeros, 0.0)
            settings = np.array([[*_demands(tolerance, size), max_step]], float)
            self._checked(*series, settings[0], options=(size,))
            return self._path(start, *series, settings, options=(size,))

        return _result(in_float64(walk, *request.arrays), request)


def _as_series(kinds: Sequence[str], arrays: Sequence[Array]) -> list[Array]:
    """Give each array a first axis of steps, and as many batch axes behind it as any has."""
    series = []
    for kind, x in zip(kinds, arrays, strict=True):
        is_target = kind in ("pose", "rotation", "point")
        if is_target and x.ndim < 2:
            raise ValueError("Chain.follow: the targets need a first axis, along the path")
        series.append(x if is_target else x[None])
    rank = max([x.ndim for x in series])
    return [x[(slice(None), *[None] * (rank - x.ndim))] for x in series]


def _is_unsolved(found: Sequence[Array]) -> Array:
    return found[1] == 0


def _demands(tolerance: float | None, size: int) -> tuple[float, float]:
    if tolerance is None:
        return _TOLERANCE, _RESOLUTION * PRECISIONS[size].eps
    if not 0 < tolerance < math.inf:
        raise ValueError(f"tolerance must be positive and finite, not {tolerance!r}")
    return float(tolerance), 0.0


def _result(found: Sequence[Array], request: Request) -> InverseResult:
    q, converged, distances, angles, steps = found
    if not request.is_list:
        distances, angles = distances[..., 0][()], angles[..., 0][()]
    return InverseResult(q, converged > 0, distances, angles, as_integers(steps))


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
