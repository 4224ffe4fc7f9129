"""The robust fit behind a calibration: frames, clock and noise, each settled in turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..trajectories import clock
from .least_squares import Cauchy, levenberg_marquardt
from .noise import Noise, lengths, typical
from .pairs import FEWEST_SAMPLES, LEVER, SHIFT, WORLD, Frames, Pairs, PosesAt

_LOSS = Cauchy(4.0)
_MOST_ROUNDS = 8
# The jackknife's variance exceeds the noise model's by this share just by chance.
_BLOCKS, _CHANCE_EXCESS = 8, 1.5
# A block that holds nearly all that is known of a direction cannot be checked by the others.
_MOST_LEVERAGE = 0.75
# A round that moves the unknowns by less than this many standard deviations is the last.
_SETTLED = 0.5
# The motion tells a direction if both records show this share of its effect, beyond chance.
_SHARED, _CHANCE = 0.3, 12.0
# An unknown takes part in an untold direction if it has this share of it.
_INVOLVED = 0.1


class Fit(NamedTuple):
    """`covariance` and the columns of `untold` are in the terms of a step of the frames."""

    frames: Frames
    offset: int
    covariance: Array
    untold: Array
    units: Array
    """A large but possible value of each unknown, which lets their kinds be compared."""
    errors: Array
    """The typical error of each channel, in the estimate's units."""
    misfit: Array
    rows: Array
    kept: Array

    def sigma(self, of: Array) -> Array:
        """Return the standard deviations of linear functions (n, 14) of a step."""
        variances = np.einsum("ij,jk,ik->i", of, self.covariance, of)
        # What has only a small part in an unobservable direction is uncertain by that part.
        parts = lengths(of @ self.untold)
        is_unknown = parts > _INVOLVED * abs(of * self.units).max(-1)
        return np.where(is_unknown, np.inf, np.sqrt(np.maximum(variances, 0) + parts**2))

    def significance(self, places: Array, change: Array) -> float:
        """Return by how many standard deviations some unknowns differ by `change`, where told."""
        information = np.linalg.pinv(self.covariance[np.ix_(places, places)], 1e-10, hermitian=True)
        return float(np.sqrt(abs(change @ information @ change)))


class _Round:
    """The least squares at one offset, for the noise that the errors at its start show."""

    def __init__(self, pairs: Pairs, frames: Frames, observed: Array, theirs: Sequence[Array]):
        self._pairs, self._data = pairs, (observed, *theirs[:2])
        self._second_opinion = observed, pairs.implied(frames, observed), theirs[2]
        self.errors = self._errors(frames)[..., 0]
        self.noise = Noise(self.errors, pairs.floors(observed), pairs.drifts)
        self.basis = np.eye(14)
        self._start, self._linearized = frames, self._linearize(frames, self._data)

    def _errors(self, frames: Frames) -> Array:
        return self._pairs.by_channel(self._pairs.residual.values(*frames.operands(), *self._data))

    def _linearize(self, frames: Frames, data: Sequence[Array]) -> tuple[Array, Array, Array]:
        parts = self._pairs.residual.linearized(*frames.operands(), *data)
        errors, jacobian = (self.noise.whitened(self._pairs.by_channel(x)) for x in parts)
        roots = np.sqrt(self.noise.trust * _LOSS.weight((errors**2).sum(-2, keepdims=True)))
        return (errors * roots).ravel(), jacobian, roots

    def cost(self, frames: Frames) -> float:
        squares = (self.noise.whitened(self._errors(frames)) ** 2).sum(-2, keepdims=True)
        return float(np.vdot(self.noise.trust, _LOSS(squares))) / 2

    def normal_equations(self, frames: Frames) -> tuple[Array, Array]:
        is_known = frames is self._start
        errors, jacobian, roots = (
            self._linearized if is_known else self._linearize(frames, self._data)
        )
        jacobian = (jacobian * roots).reshape(-1, 14) @ self.basis
        return jacobian.T @ jacobian, errors @ jacobian

    def covariance(self) -> Array:
        """Return the larger, in each direction, of two sandwich estimates (Huber, 1967).

        One follows from the noise model. The other is a jackknife over blocks of time (Künsch,
        1989), which also sees errors that follow the motion.
        """
        errors, jacobian, roots = self._linearized
        # The columns of q are orthonormal, so in their terms the Hessian is the identity.
        q, r = np.linalg.qr((jacobian * roots).reshape(-1, 14) @ self.basis)
        spread = np.broadcast_to(np.sqrt(self.noise.trust), jacobian[..., :1].shape).reshape(-1, 1)
        root = np.transpose(np.linalg.qr(q * spread, "r"))
        block = np.repeat((self.noise.moments * _BLOCKS).astype(int), len(errors) // len(roots))
        steps = [_without(q[block == i], errors[block == i]) for i in range(_BLOCKS)]
        shifts = np.linalg.solve(root, np.transpose(steps))
        ratios, directions = np.linalg.eigh(shifts @ shifts.T * (_BLOCKS - 1) / _BLOCKS)
        root = root @ (directions * np.sqrt(np.maximum(ratios - _CHANCE_EXCESS, 1)))
        root = self.basis @ np.linalg.solve(r, root)
        # The fit has taken up one of the errors for each unknown.
        return root @ root.T * len(errors) / max(len(errors) - 2 * len(r), 1)

    def moved(self, frames: Frames, step: Array) -> Frames:
        return frames.moved(self.basis @ step)

    def untold(self, free: Array, units: Array) -> Array:
        """Return the directions (14, k), in `units`, that change the errors only through noise.

        Noise in the reference passes for motion, but the estimate does not share it.
        """
        _, jacobian, roots = self._linearized
        second = self._linearize(self._start, self._second_opinion)[1]
        a, b = ((x * roots).reshape(-1, 14)[:, free] * units[free] for x in (jacobian, second))
        own = a.T @ a
        # The fewer coefficients hold the records' disagreement, the more it can mimic by chance.
        squares = ((a - b) ** 2).reshape(len(roots), -1, len(free)).sum(1) + 1e-100
        doubt = (a - b) * np.sqrt((squares**2).sum(0)) / squares.sum(0)
        needed = _SHARED * own + _CHANCE * doubt.T @ doubt
        needed += np.diag(1 + 1e-11 * own.diagonal())
        to_unit = np.linalg.inv(np.linalg.cholesky(needed))
        ratios, directions = np.linalg.eigh(to_unit @ (a.T @ b + b.T @ a) @ to_unit.T / 2)
        found = np.eye(14)[:, free] @ np.linalg.qr(to_unit.T @ directions[:, ratios < 1])[0]
        stated = self._pairs.unobservable(self._start, self._data[0])
        both, sizes, _ = np.linalg.svd(np.c_[found, stated][free], full_matrices=False)
        return np.eye(14)[:, free] @ both[:, sizes > 0.5]


def _without(q: Array, errors: Array) -> Array:
    """Return how far the solution moves when these rows of an orthonormal Jacobian are left out."""
    leverages, directions = np.linalg.eigh(q.T @ q)
    return directions @ (errors @ q @ directions / (1 - leverages.clip(max=_MOST_LEVERAGE)))


def fit(
    pairs: Pairs, poses_at: PosesAt, rows: Array, offset: int, frames: Frames, held: Any = ()
) -> Fit | None:
    """Refine a start, with the `held` unknowns fixed. None means that too few rows are covered."""
    free = np.setdiff1d(pairs.unknowns, held)
    observed = pairs.ours(poses_at, rows, frames)
    units, change = _units(pairs, observed, frames), np.inf
    for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
        covered = pairs.covers(rows, offset)
        if covered.sum() < FEWEST_SAMPLES:
            return None
        problem = _Round(pairs, frames, observed[covered], pairs.theirs(rows[covered], offset))
        untold = problem.untold(free, units)
        problem.basis = _told_basis(untold, free) * units[:, None]
        if change < _SETTLED or not rounds_left:
            break
        before = problem.cost(frames)
        found = levenberg_marquardt(problem, frames, negligible=_SETTLED, most_iterations=5)
        change = np.sqrt(2 * (before - found.cost))
        lag = np.clip(found.x.lag[0] * clock.NS_PER_SECOND, -2 * pairs.step, 2 * pairs.step)
        frames, offset = found.x._replace(lag=np.zeros(1)), offset + round(float(lag))
    covariance, noise = problem.covariance(), problem.noise
    errors, untold = typical(lengths(problem.errors).T), untold * units[:, None]
    return Fit(
        frames, offset, covariance, untold, units, errors, noise.misfit(), rows[covered], noise.kept
    )


def _units(pairs: Pairs, observed: Array, frames: Frames) -> Array:
    units, sizes = np.ones(14), observed[:, -3:] * frames.scale
    size = max(typical(lengths(sizes)), lengths(frames.lever))
    units[SHIFT] = units[LEVER] = size if size > 1e-9 else 1.0
    return units


def _told_basis(untold: Array, free: Array) -> Array:
    """Span the steps that leave the untold directions alone: the world gives way, not the body."""
    weights = np.ones(14)
    weights[WORLD] = weights[SHIFT] = 1e-3
    others = np.linalg.svd((untold * weights[:, None])[free])[0][:, untold.shape[1] :]
    return np.eye(14)[:, free] @ others
