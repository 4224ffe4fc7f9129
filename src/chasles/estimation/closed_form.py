"""World and body frames that need no start, for several estimates (H, N) of one reference (N,)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .noise import lengths, median, trimmed_rms
from .pairs import ROUNDING, Frames, Start

# Turns of less than about this many radians could pass off any error as a very long lever.
_LEAST_SWING = 0.02


def robust_weights(errors: Array) -> Array:
    """Return weights (..., N) that add up to one, and all but ignore the gross errors."""
    usual = 3 * median(errors, -1)[..., None] + 1e-12 * errors.max(-1, keepdims=True) + 1e-300
    weights = 1 / (1 + (errors / usual) ** 2) ** 2
    return weights / weights.sum(-1, keepdims=True)


def fit_frames(estimate: SE3, reference: SE3, with_positions: bool) -> Start:
    """Try the world's turn as the rotations give it, as the path does, and as both do together."""
    turns, count = Turns(estimate.rotation, reference.rotation), len(estimate)
    worlds, zeros = [turns.plain_world, turns.world], np.zeros((count, 3))
    if with_positions:
        paths = Paths(estimate.translation, reference.translation, turns)
        worlds += [paths.blended_world, paths.world]
    world = SO3.stack(worlds)
    body, angle = turns.fit(world)
    errors, spread = angle[..., None], [turns.spread]
    if with_positions:
        fit = paths.fit(world)
        errors, spread = np.stack([angle, fit.error], -1), [turns.spread, paths.spread]
    # Where the motion leaves the world open, the first is the one that turns the body least.
    favour = np.array([0.8, 1, 1, 1])[: len(worlds), None]
    best = (errors.prod(-1) * favour).argmin(0), np.arange(count)
    frames = Frames(world[best], body[best], zeros, zeros, zeros[:, :1], zeros[:, :1], zeros)
    if with_positions:
        lever = frames.body.apply(fit.lever[best])
        shift = paths.reference_centre - (paths.mean_axes @ fit.lever[best][..., None])[..., 0]
        log_scale = np.log(fit.scale[best])[:, None]
        frames = frames._replace(shift=shift, lever=lever, log_scale=log_scale, centre=paths.centre)
    return Start(frames, errors[best], np.array(spread))


def _mean(rotations: SO3, weights: Array) -> SO3:
    """Return the chordal mean along the last axis (Markley et al., 2007)."""
    q = rotations._data
    return SO3._wrap(np.linalg.eigh((q.mT * weights) @ q)[1][..., -1].copy())


class Turns:
    """Solves world @ estimate @ body = reference by the Kronecker product (Shah, 2013)."""

    def __init__(self, estimate: SO3, reference: SO3) -> None:
        self._estimate, self._reference, self.axes = estimate, reference, reference.as_matrix()
        self.spread = trimmed_rms(reference.angle_to(_mean(reference, np.ones(len(reference)))))
        flat = estimate.as_matrix().reshape(*estimate.shape, 9)
        self._weights = np.full(estimate.shape, 1 / len(reference))
        for _ in range(2):
            products = (self.axes.reshape(-1, 9).T * self._weights[:, None]) @ flat
            products = products.reshape(-1, 3, 3, 3, 3).swapaxes(2, 3).reshape(-1, 9, 9)
            main = np.linalg.eigh(products @ products.mT)[1][..., -1].reshape(-1, 3, 3)
            both = SO3.nearest(np.stack([main, -main]))
            errors = self._errors(both)[1]
            best = trimmed_rms(errors).argmin(0), np.arange(len(estimate))
            self.world, self._weights = both[best], robust_weights(errors[best])
        self.error = np.maximum(trimmed_rms(errors[best]), ROUNDING)
        self.plain_world = SO3.nearest((products @ np.eye(3).ravel()).reshape(-1, 3, 3))

    def fit(self, world: SO3) -> tuple[SO3, Array]:
        """Return the body's turn that suits each world (..., H), and the error left."""
        body, errors = self._errors(world)
        return body, np.maximum(trimmed_rms(errors), ROUNDING)

    def _errors(self, world: SO3) -> tuple[SO3, Array]:
        needed = (world[..., None] @ self._estimate).inv() @ self._reference
        body = _mean(needed, self._weights[:, None])
        return body, needed.angle_to(body[..., None])


class PathFit(NamedTuple):
    """The `lever` is along the reference's axes."""

    scale: Array
    lever: Array
    misses: Array
    error: Array


class Paths:
    """Solves scale * world @ estimate + axes @ lever + shift = reference, by alternation."""

    def __init__(self, estimate: Array, reference: Array, turns: Turns) -> None:
        far = [lengths(x - median(x, -2)[..., None, :]) for x in (estimate, reference)]
        self._weights = robust_weights(sum(x / (trimmed_rms(x)[..., None] + 1e-300) for x in far))
        self.spread, self._floor = trimmed_rms(far[1]), ROUNDING * (far[1].max() or 1)
        lever = np.zeros((len(estimate), 3, 1))
        for _ in range(3):
            w = self._weights[:, None]
            self.centre, self.reference_centre = (w @ estimate)[:, 0], (w @ reference)[:, 0]
            self.mean_axes = (w @ turns.axes.reshape(-1, 9)).reshape(-1, 3, 3)
            self._x, self._y = (
                estimate - self.centre[:, None],
                reference - self.reference_centre[:, None],
            )
            self._swing = (turns.axes - self.mean_axes[:, None]).reshape(len(estimate), -1, 3)
            target = self._y - (self._swing @ lever).reshape(estimate.shape)
            correlation = (target.mT * w) @ self._x
            self.world = SO3.nearest(correlation)
            fit = self.fit(self.world)
            lever, self._weights = fit.lever[..., None], robust_weights(fit.misses)
        self._weights = w[:, 0]
        # A turn of the world about an axis that the body keeps is also a turn of the body.
        known = (np.eye(3) - self.mean_axes @ self.mean_axes.mT) / turns.error[:, None, None] ** 2
        pull = np.trace(known, axis1=1, axis2=2)[:, None, None] / 2 * np.eye(3) - known
        by_path = correlation * (fit.scale / fit.error**2)[:, None, None]
        self.blended_world = SO3.nearest(by_path + pull @ turns.world.as_matrix())

    def fit(self, world: SO3) -> PathFit:
        x = world[..., None].apply(self._x).reshape(*world.shape, -1, 1)
        y, w = self._y.reshape(len(self._y), -1, 1), np.repeat(self._weights, 3, -1)[:, None]
        weighted = self._swing.mT * w
        to_lever = np.linalg.solve(weighted @ self._swing + _LEAST_SWING**2 * np.eye(3), weighted)
        free_x, free_y = (v - self._swing @ (to_lever @ v) for v in (x, y))
        size, overlap = (w @ (x * v) for v in (free_x, free_y))
        # Paths that have nothing in common still get a scale of about the right size.
        ratio = np.sqrt((w @ (y * y) + 1e-300) / (w @ (x * x) + 1e-300)).clip(1e-12, 1e12)
        scale = np.maximum(overlap / (size + 1e-300), ratio / 10)
        misses = lengths((free_y - scale * free_x).reshape(*world.shape, -1, 3))
        lever = (to_lever @ (y - scale * x))[..., 0]
        return PathFit(
            scale[..., 0, 0], lever, misses, np.maximum(trimmed_rms(misses), self._floor)
        )
