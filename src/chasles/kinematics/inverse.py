"""Inverse kinematics: attempts from many starts, each a loop over one compiled step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..formulas.chains import SPACE, Motion, Mount
from ..formulas.inverse_kinematics import (
    FIRST_CAUTION,
    LIMB,
    RANK,
    SETTINGS,
    STEPS,
    Problem,
    Progress,
    Unknown,
    task_size,
)
from ..formulas.operands import vector
from .targets import Request
from .tree import Tree

_TOLERANCE = 1e-6
# Rounding the joint values and the target moves a link by less than this share of its reach.
_RESOLUTIONS = {size: 4 * float(np.finfo(f"f{size}").eps) for size in (4, 8)}
_STEPS_BETWEEN_LOOKS = 4
# Attempts run at once. More would leave the processor's cache.
_MOST_ROWS = 16_384
# Restarts come in rounds that double between these sizes, whatever the batch, so that a result
# does not depend on the other targets.
_FIRST_ROUND, _LARGEST_ROUND = 8, 256
# Around a given start, it takes this many restarts to spread over the whole range.
_SPREADING_RESTARTS = 16
_UNTRIED = Progress(cost=math.inf, caution=FIRST_CAUTION, steps=-1.0, running=1.0)


class _Effort(NamedTuple):
    most_steps: int
    least_gain: float
    may_wrap: float


# Giving up early and starting anew is quicker than crawling on. Only the attempts from the caller's
# start, and at the end from the best values found, are patient.
_QUICK, _NEARBY = _Effort(40, 1e-2, may_wrap=1.0), _Effort(200, 1e-10, may_wrap=0.0)


class Solver:
    """The compiled search for some links of one tree, with some coordinates locked.

    A single target costs mostly Python, so its way through here has few NumPy calls.
    """

    def __init__(
        self, tree: Tree, names: Iterable[str | None], kinds: Iterable[str], locked: Iterable[str]
    ) -> None:
        linkage, links = tree.linkage, [tree.link(name) for name in names]
        goals = tuple(zip(links, kinds, strict=True))
        held = {i for name in locked for i in tree.coordinates_of(name)}
        motions = [linkage.motions[i] for i in linkage.motions_of(links)]
        length = max(_length(tree, link) for link in links) or 1.0
        unknowns = _unknowns(tree, motions, held, length)
        if not any(unknown.unit for unknown in unknowns):
            listed = ", ".join(repr(list(tree.links)[link]) for link in links)
            raise ValueError(f"no joint is free to move {listed}")
        problem = Problem(linkage, len(tree.names), unknowns, goals, length)

        n = self._size = len(unknowns)
        self._untried = np.array([[*np.zeros(2 * n), *_UNTRIED]])
        state, q = vector("the state", self._untried.size), vector("q", n)
        task = vector("the task", task_size(len(goals)))
        self._step = Kernel("Chain.inverse", problem.step, state, task)
        self._unwound = Kernel("Chain.inverse", problem.unwound, state, q)
        self._verdict = Kernel("Chain.inverse", problem.verdict, q, q, state, task)

        self._coordinates = own = np.array([unknown.coordinate for unknown in unknowns])
        self._limits = {size: _inner_limits(tree.limits, size) for size in (4, 8)}
        lower, upper = self._lower, self._upper = tree.limits[own].T
        units = np.array([unknown.unit for unknown in unknowns])
        is_bounded = upper - lower <= 4 * math.pi * units
        self._reach = np.where(is_bounded, 4 * math.pi, math.pi) * units
        # Without a start, joints begin in the middle of their range, far from both limits.
        neutral = np.zeros((1, len(tree.names)))
        neutral[0, own[is_bounded]] = (lower[is_bounded] + upper[is_bounded]) / 2
        self._neutral = {size: neutral.clip(*self._limits[size]) for size in (4, 8)}

    def solve(
        self, request: Request, tolerance: float | None, restarts: int, rng: Any
    ) -> tuple[Array, Array]:
        """Return a row of joint values for each task, and the rest of its `Problem.verdict`."""
        tasks, size, n = request.tasks, request.like.itemsize, self._size
        has_start = request.starts is not None
        if has_start:
            lower, upper = self._limits[size]
            q = np.minimum(np.maximum(request.starts, lower), upper)
        else:
            q = self._neutral[size].repeat(len(tasks), 0)
        anchors = q if q.shape[1] == n else q.take(self._coordinates, 1)
        effort = _NEARBY if has_start else _QUICK
        best = self._attempts(anchors, anchors, tasks, tolerance, effort, size)

        def improve(rows: Array, starts: Array, effort: _Effort) -> None:
            """Make several attempts for each row, from starts (rows, tries, n)."""
            each, tries = rows.repeat(starts.shape[1]), starts.shape[1]
            operands = starts.reshape(-1, n), anchors.take(each, 0), tasks.take(each, 0)
            found = self._attempts(*operands, tolerance, effort, size).reshape(len(rows), tries, -1)
            found = np.concatenate([found, best.take(rows, 0)[:, None]], 1)
            winners = found[np.arange(len(rows)), found[..., RANK].argmin(1)]
            winners[:, STEPS] = found[..., STEPS].sum(1)
            best[rows] = winners

        rounds = _rounds(restarts, n, rng)
        while len(pending := (best[:, RANK] >= 0).nonzero()[0]):
            if not (scatter := next(rounds, None)):
                improve(pending, best[pending, None, :n], _NEARBY)
                break
            draws, spread = scatter
            for first in range(0, len(pending), _MOST_ROWS // len(draws)):
                rows = pending[first : first + _MOST_ROWS // len(draws)]
                starts = self._scattered(anchors[rows, None], draws, spread if has_start else 1.0)
                improve(rows, starts, _QUICK)
        if anchors is q:
            return best[:, :n].copy(), best[:, n:]
        q[:, self._coordinates] = best[:, :n]
        return q, best[:, n:]

    def _scattered(self, anchors: Array, draws: Array, spread: Array) -> Array:
        low = np.maximum(self._lower, anchors - self._reach)
        high = np.minimum(self._upper, anchors + self._reach)
        return anchors + (low + (high - low) * draws - anchors) * spread

    def _attempts(
        self,
        starts: Array,
        anchors: Array,
        tasks: Array,
        tolerance: float | None,
        effort: _Effort,
        size: int,
    ) -> Array:
        """Return the verdict on one attempt for each row, as rounded to floats of `size` bytes."""
        if len(tasks) > _MOST_ROWS:
            cuts = range(_MOST_ROWS, len(tasks), _MOST_ROWS)
            parts = zip(*(np.split(x, cuts) for x in (starts, anchors, tasks)), strict=True)
            return np.concatenate(
                [self._attempts(a, b, c, tolerance, effort, size) for a, b, c in parts]
            )
        demands = (_TOLERANCE, _RESOLUTIONS[size]) if tolerance is None else (tolerance, 0.0)
        tasks[:, SETTINGS] = *demands, effort.least_gain, effort.may_wrap
        state = self._untried.repeat(len(tasks), 0)
        state[:, : self._size] = starts
        state = self._descend(state, tasks, effort.most_steps)
        q = self._unwound(state, anchors)
        if size == 4:
            q = np.clip(q.astype(np.float32), *self._limits[4][:, self._coordinates], order="C")
        return self._verdict(q, anchors, state, tasks)

    def _descend(self, state: Array, tasks: Array, most_steps: int) -> Array:
        """Step every row until it ends. The last number of a state tells whether it still runs."""
        step = self._step
        if len(state) == 1:
            for _ in range(most_steps):
                state = step(state, tasks)
                if not state.item(-1):
                    break
            return state
        for done in range(1, most_steps + 1):
            state = step(state, tasks)
            if done % _STEPS_BETWEEN_LOOKS == 0:
                running = state[:, -1].nonzero()[0]
                if not len(running):
                    break
                if len(state) > 64 and len(running) < 0.7 * len(state):
                    rest = state.take(running, 0), tasks.take(running, 0)
                    state[running] = self._descend(*rest, most_steps - done)
                    break
        return state


def _rounds(restarts: int, size: int, rng: Any) -> Iterator[tuple[Array, Array]]:
    """Yield each round's uniform numbers, and how far to go from a start towards them."""
    generator = None if rng is None else np.random.default_rng(rng)
    done, count = 0, _FIRST_ROUND
    while done < restarts:
        count = min(count, restarts - done)
        draws, spread = _default_round(done, count, size)
        yield draws if generator is None else generator.random(draws.shape), spread
        done, count = done + count, min(2 * count, _LARGEST_ROUND)


@lru_cache(maxsize=64)
def _default_round(done: int, count: int, size: int) -> tuple[Array, Array]:
    """Seeding a generator takes as long as solving one target, so the numbers are kept."""
    spread = np.minimum(np.arange(done + 1, done + count + 1) / _SPREADING_RESTARTS, 1.0)
    return np.random.default_rng(done).random((count, size)), spread[:, None]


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
