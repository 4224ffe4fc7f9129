"""Inverse kinematics: a tree and some links as kernels, which run where the targets are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..engine.arrays import (
    Array,
    as_integers,
    backend_of,
    detached,
    in_float64,
    is_free_to_read,
    is_traced,
    may_be_differentiated,
)
from ..engine.graph import PRECISIONS
from ..engine.kernel import Kernel
from ..engine.loops import Recurrence
from ..engine.stragglers import with_stragglers_apart
from ..formulas.chains import SPACE, Motion, Mount
from ..formulas.ik_calls import JOINED, InverseFormulas, PathSettings, SearchSettings, Solution
from ..formulas.ik_problem import LENGTHS_PER_LIMB, Problem, Variable
from ..formulas.ik_redundancy import Pace
from ..formulas.operands import element, scalar, vector
from ..formulas.records import record
from ..formulas.se3 import Pose3
from ..formulas.so3 import Rotation3
from .targets import InverseResult, PathResult, Request
from .tree import Tree

_TOLERANCE = 1e-6
# Rounding the joint values and the target moves a link by less than this many eps of its reach.
_RESOLUTION = 4
_SEEDS = 2**30
# Each joint value gets its own code, and the time to compile that grows as their number squared.
MOST_VARIABLES = 500
_OPERANDS = {
    "pose": element("the target", Pose3),
    "rotation": element("the target", Rotation3),
    "point": vector("the target", 3),
    "offset": vector("the offset", 3),
}
_SEARCH_SETTINGS = record("the settings", SearchSettings(0.0, 0.0, 0.0, 0.0, 0.0))
_PATH_SETTINGS = record("the settings", PathSettings(0.0, 0.0, Pace(0.0, 0.0, 0.0)))
# The `self_motion` and `share` of a `Pace`. A path takes the first, and its way back tries each.
_PACES = (3.0, 0.5), (10.0, 1.0)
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
        if (count := len({i for motion in motions for i in motion.coordinates})) > MOST_VARIABLES:
            raise ValueError(
                f"inverse kinematics takes up to {MOST_VARIABLES} joint values, locked ones "
                f"included, but {count} move the links: make some joints fixed, or iterate with "
                "chain.jacobian, which takes any number"
            )
        length = max(_characteristic_length(tree, link) for link in links) or 1.0
        variables = _variables(tree, motions, held, length)
        listed = ", ".join(repr(list(tree.links)[link]) for link in links)
        if not any(variable.scale for variable in variables):
            raise ValueError(f"no joint is free to move {listed}")
        problems = {size: _problem(tree, variables, length, size) for size in PRECISIONS}
        formulas, values = InverseFormulas(problems, links, kinds), vector("q", len(tree.names))
        own = [_OPERANDS.get(kind) or values._replace(name=kind) for kind in kinds]
        errors, number = vector("the errors", len(links)), scalar("a count")
        self._search = Kernel("Chain.inverse", formulas.inverse, *own, _SEARCH_SETTINGS)
        self._implicit = Kernel("Chain.inverse", formulas.with_derivatives, *own, values, number)
        on_path = *own, _PATH_SETTINGS
        self._checked = Kernel("Chain.follow", formulas.checked_path, *on_path)
        state = Solution(values, number, errors, errors, number)
        self._path = Recurrence("Chain.follow", formulas.follow, state, *on_path)
        with_q = *own, values, _PATH_SETTINGS
        self._ending = Kernel("Chain.follow", formulas.ending, *with_q)
        self._way_back = Recurrence("Chain.follow", formulas.retrace, state, *with_q)

    def solve(
        self, request: Request, tolerance: float | None, restarts: int, rng: Any
    ) -> InverseResult:
        seed = 0.0 if rng is None else float(np.random.default_rng(rng).integers(_SEEDS))
        usual = _USUAL_ATTEMPTS[request.kinds[-1] in ("start", "posture")]

        def search(size: int, *arrays: Array) -> Sequence[Array]:
            def run(operands: Sequence[Array], is_brief: bool) -> Sequence[Array]:
                attempts = usual if is_brief else restarts + 2.0
                settings = SearchSettings(*_tolerances(tolerance, size), restarts, seed, attempts)
                return self._search(*operands, np.array([*settings], float), options=(size,))

            has_derivatives = may_be_differentiated(arrays[0]) and is_traced(arrays)
            fixed = [detached(x) for x in arrays] if has_derivatives else arrays
            q, converged, *rest = with_stragglers_apart(fixed, run, _is_unsolved)
            if has_derivatives:
                q = self._implicit(*arrays, q, converged, options=(size,))
            return q, converged, *rest

        return InverseResult(*_fields(in_float64(search, *request.arrays), request))

    def follow(self, request: Request, tolerance: float | None, max_step: float) -> PathResult:
        def walk(size: int, *arrays: Array) -> Sequence[Array]:
            fixed, options = [detached(x) for x in arrays], (size,)
            series = _as_series(request.kinds, fixed)
            zeros = np.zeros(len(request.links))
            start = Solution(fixed[request.kinds.index("start")], 0.0, zeros, zeros, 0.0)
            numbers = *_tolerances(tolerance, size), max_step
            paces = np.array([[*numbers, *pace] for pace in _PACES], float)
            self._checked(*series, paces[0], options=options)
            path = self._path(start, *series, paces[:1], options=options)
            ends = [x[-1:] for x in series]
            drift, astray = self._ending(*ends, path.q[-1:], paces[-1], options=options)
            # A path of one or two points cannot leave its start and come back.
            if len(path.q) > 2:
                astray = astray[0] * (path.converged > 0).all(0)
                for i in range(len(paces)):
                    if is_free_to_read(astray) and not astray.any():
                        break
                    home = Solution(start.q, astray, zeros, zeros, 0.0)
                    given = *series, path.q, paces[i : i + 1]
                    back = self._way_back(home, *given, backwards=True, options=options)
                    path, astray = _spliced(path, back), astray * (back.converged[0] != JOINED)
                    drift, _ = self._ending(*ends, path.q[-1:], paces[-1], options=options)
            return *path, drift.sum(0)

        found = in_float64(walk, *request.arrays)
        return PathResult(*_fields(found[:-1], request), found[-1])


def _spliced(there: Solution, back: Solution) -> Solution:
    """Take the way back as far as it went, on the paths where it met the way there.

    A limit or a singularity late in a lap can leave the joints no time to return, or send them
    down another branch. That shows only from the other end, so a way back begins at the start.
    """
    is_back = (back.converged > 0) & (back.converged[:1] == JOINED)
    where = backend_of(is_back).xp.where
    masks = [is_back if x.ndim == is_back.ndim else is_back[..., None] for x in there]
    return Solution(*[where(*each) for each in zip(masks, back, there, strict=True)])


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


def _tolerances(tolerance: float | None, size: int) -> tuple[float, float]:
    """Return the tolerance and the resolution of a `Task`."""
    if tolerance is None:
        return _TOLERANCE, _RESOLUTION * PRECISIONS[size].eps
    if not 0 < tolerance < math.inf:
        raise ValueError(f"tolerance must be positive and finite, not {tolerance!r}")
    return float(tolerance), 0.0


def _fields(found: Sequence[Array], request: Request) -> tuple[Array, Array, Array, Array, Array]:
    q, converged, distances, angles, steps = found
    if not request.is_list:
        distances, angles = distances[..., 0][()], angles[..., 0][()]
    return q, converged > 0, distances, angles, as_integers(steps)


def _characteristic_length(tree: Tree, link: int) -> float:
    """Return the length that counts as one radian, so that the search is alike in any unit."""
    motions = [tree.linkage.motions[i] for i in tree.linkage.path(link)]
    mounts: list[Mount] = [*(motion.mount for motion in motions), tree.linkage.links[link]]
    offsets = [np.array(x.pose.translation.entries) for x in mounts if x.motion != SPACE]
    return sum(math.hypot(*offset) for offset in offsets) / LENGTHS_PER_LIMB


def _variables(
    tree: Tree, motions: list[Motion], locked: set[int], length: float
) -> tuple[Variable, ...]:
    variables = []
    for i in sorted({i for motion in motions for i in motion.coordinates}):
        driven = [motion for motion in motions if i in motion.coordinates]
        lower, upper = tree.limits[i].tolist()
        is_free = i not in locked and lower < upper
        is_prismatic = all(motion.kind == "slide" for motion in driven)
        rate = max(abs(motion.rate) for motion in driven) or 1.0
        scale = (length if is_prismatic else 1.0) / rate * is_free
        is_periodic = all(m.kind == "turn" and not m.pitch and m.rate % 1 == 0 for m in driven)
        variables.append(Variable(i, lower, upper, scale, is_prismatic, is_free and is_periodic))
    return tuple(variables)


def _problem(tree: Tree, variables: Sequence[Variable], length: float, size: int) -> Problem:
    """Use the limits of the result's float type throughout, so that a joint on one is active."""
    limits = _inner_limits(tree.limits, size).T.tolist()
    bounded = [
        v._replace(lower=limits[v.coordinate][0], upper=limits[v.coordinate][1]) for v in variables
    ]
    return Problem(tree.linkage, limits, tuple(bounded), length)


def _inner_limits(limits: Array, size: int) -> Array:
    """Return the rows of lower and upper limits, rounded inwards to floats of `size` bytes."""
    exact = limits.T
    with np.errstate(over="ignore"):
        near = exact.astype(f"f{size}")
    is_outside = np.stack([near[0] < exact[0], near[1] > exact[1]])
    return np.where(is_outside, np.nextafter(near, near[::-1]), near).astype(float)
