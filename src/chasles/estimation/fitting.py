"""The fit behind a calibration: feasible generalised least squares with a Cauchy loss.

Each round measures the noise from the errors, finds the unobservable directions, and runs
Levenberg–Marquardt on the others. The reference is then sampled again at the new time offset.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..trajectories import clock
from .least_squares import Cauchy, levenberg_marquardt
from .noise import GLITCH, Noise, lengths, median, trimmed_rms
from .pairs import FEWEST_SAMPLES, LAG, LEVER, ROUNDING, SHIFT, WORLD, Frames, Pairs, PosesAt

_LOSS = Cauchy(4.0)
_MOST_ROUNDS = 8
# The jackknife's variance exceeds the noise model's by this share just by chance.
_BLOCKS, _CHANCE_EXCESS = 8, 1.5
# A block that holds nearly all that is known of a direction cannot be checked by the others.
_MOST_LEVERAGE = 0.75
# A round that moves the unknowns by less than this many standard deviations is the last.
_CONVERGED = 0.5
# A direction is observable if both records show this share of its effect, beyond chance.
_SHARED, _CHANCE = 0.3, 12.0
# An unknown takes part in an unobservable direction if it has this share of it.
_INVOLVED = 0.1


class Fit(NamedTuple):
    """`covariance` and the columns of `unobservable` are in the terms of a step of the frames."""

    frames: Frames
    offset: int
    covariance: Array
    unobservable: Array
    units: Array
    """A large but possible value of each unknown, which lets their kinds be compared."""
    errors: Array
    """The typical error of each channel, in the estimate's units."""
    misfit: Array
    rows: Array
    kept: Array
    wander: float
    """The standard deviation of the time offset from one stretch to another, in seconds."""

    def sigma(self, of: Array) -> Array:
        """Return the standard deviations of linear functions (n, 14) of a step."""
        variances = np.einsum("ij,jk,ik->i", of, self.covariance, of)
        # What has only a small part in an unobservable direction is uncertain by that part.
        parts = lengths(of @ self.unobservable)
        is_unknown = parts > _INVOLVED * abs(of * self.units).max(-1)
        return np.where(is_unknown, np.inf, np.sqrt(np.maximum(variances, 0) + parts**2))

    @property
    def offset_sigma(self) -> float:
        """The offset's standard deviation at any one moment, in seconds, with its wander."""
        return float(np.hypot(self.sigma(np.eye(14)[LAG])[0], self.wander))

    def significance(self, places: Array, change: Array) -> float:
        """Return by how many standard deviations some unknowns differ by `change`, if known."""
        information = np.linalg.pinv(self.covariance[np.ix_(places, places)], 1e-10, hermitian=True)
        return float(np.sqrt(abs(change @ information @ change)))


class _WeightedProblem:
    """The least squares at one offset, for the noise that the errors at its start show."""

    def __init__(self, pairs: Pairs, frames: Frames, observed: Array, reference: Sequence[Array]):
        self._pairs, self._data = pairs, (observed, *reference[:2])
        self._implied_data = observed, pairs.implied(frames, observed), reference[2]
        self.errors = self._errors(frames)[..., 0]
        self.noise = Noise(self.errors, pairs.floors(observed), pairs.drifts)
        self.basis = np.eye(14)
        self._start, self._linearized = frames, self._linearize(frames, self._data)

    def _errors(self, frames: Frames) -> Array:
        return self._pairs.by_channel(self._pairs.residual.values(*frames.operands(), *self._data))

    def _linearize(self, frames: Frames, data: Sequence[Array]) -> tuple[Array, Array, Array]:
        parts = self._pairs.residual.linearized(*frames.operands(), *data)
        errors, jacobian = (self.noise.whitened(self._pairs.by_channel(x)) for x in parts)
        roots = np.sqrt(self.noise.level_weights * _LOSS.weight((errors**2).sum(-2, keepdims=True)))
        return (errors * roots).ravel(), jacobian, roots

    def cost(self, frames: Frames) -> float:
        squares = (self.noise.whitened(self._errors(frames)) ** 2).sum(-2, keepdims=True)
        return float(np.vdot(self.noise.level_weights, _LOSS(squares))) / 2

    def normal_equations(self, frames: Frames) -> tuple[Array, Array]:
        is_known = frames is self._start
        errors, jacobian, roots = (
            self._linearized if is_known else self._linearize(frames, self._data)
        )
        jacobian = (jacobian * roots).reshape(-1, 14) @ self.basis
        return jacobian.T @ jacobian, errors @ jacobian

    def uncertainty(self) -> tuple[Array, float]:
        """Return the covariance of the unknowns, and the wander of the time offset.

        The covariance is the larger, in each direction, of two sandwich estimates (Huber, 1967).
        One follows from the noise model. The other is a jackknife over blocks of time (Künsch,
        1989), which also sees errors that come and go. Errors that follow the pose, as in a warped
        map, bias every block alike, but pull slow and quick motion differently. So the way to the
        fully whitened solution (Hausman, 1978) counts as a bias. A delay, unlike a mount, can
        really change: its wander is the spread between the blocks beyond what the noise explains.
        """
        errors, jacobian, roots = self._linearized
        # The columns of q are orthonormal, so in their terms the Hessian is the identity.
        q, r = np.linalg.qr((jacobian * roots).reshape(-1, 14) @ self.basis)
        per_row = len(errors) // len(roots)
        spread = np.sqrt(np.repeat(self.noise.level_weights, 3))[:, None]
        root = np.transpose(np.linalg.qr(q * spread, "r"))
        block = np.repeat((self.noise.moments * _BLOCKS).astype(int), per_row)
        steps = [_without(q[block == i], errors[block == i]) for i in range(_BLOCKS)]
        shifts = np.linalg.solve(root, np.transpose(steps))
        ratios, directions = np.linalg.eigh(shifts @ shifts.T * (_BLOCKS - 1) / _BLOCKS)
        # Noise alone gives the way the covariance of this solution, less that of the other.
        full_q, full_r = np.linalg.qr(q / spread)
        way = np.linalg.solve(full_r, full_q.T @ (errors / spread[:, 0]))
        by_chance = len(way) - np.sum(np.linalg.inv(full_r @ root) ** 2)
        squared_length = np.sum(np.linalg.solve(root, way) ** 2)
        beyond_chance = 1 - by_chance / squared_length if squared_length > abs(by_chance) else 0
        bias = self.basis @ np.linalg.solve(r, way) * np.sqrt(beyond_chance)
        root, excess = self.basis @ np.linalg.solve(r, root) @ directions, ratios - _CHANCE_EXCESS
        covariance = (root * np.maximum(excess, 1)) @ root.T + np.outer(bias, bias)
        wander = float(np.sqrt(_BLOCKS * max(root[LAG[0]] ** 2 @ excess, 0)))
        # The fit has taken up one of the errors for each unknown.
        return covariance * len(errors) / max(len(errors) - 2 * len(r), 1), wander

    def moved(self, frames: Frames, step: Array) -> Frames:
        return frames.moved(self.basis @ step)

    def unobservable(self, free: Array, units: Array) -> Array:
        """Return the directions (14, k), in `units`, that change the errors only through noise.

        Noise in the reference passes for motion, but the estimate does not share it. So the
        Jacobian is taken twice, at the reference and at what the estimate implies of it, and a
        direction is observable where the two correlate, as with instrumental variables.
        """
        _, jacobian, roots = self._linearized
        second = self._linearize(self._start, self._implied_data)[1]
        a, b = ((x * roots).reshape(-1, 14)[:, free] * units[free] for x in (jacobian, second))
        own = a.T @ a
        # The fewer coefficients hold the records' disagreement, the more it can mimic by chance.
        squares = ((a - b) ** 2).reshape(len(roots), -1, len(free)).sum(1) + 1e-100
        chance = (a - b) * np.sqrt((squares**2).sum(0)) / squares.sum(0)
        needed = _SHARED * own + _CHANCE * chance.T @ chance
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
    observed = pairs.estimate_at(poses_at, rows, frames)
    units, change = _units(pairs, observed, frames), np.inf
    for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
        covered = np.flatnonzero(pairs.covers(rows, offset))
        if len(covered) < FEWEST_SAMPLES:
            return None
        reference = pairs.reference_at(rows[covered], offset)
        is_smooth = _is_smooth(*(pairs.by_channel(x)[..., 0] for x in reference[1:]))
        covered, reference = covered[is_smooth], tuple(x[is_smooth] for x in reference)
        problem = _WeightedProblem(pairs, frames, observed[covered], reference)
        unobservable = problem.unobservable(free, units)
        problem.basis = _observable_basis(unobservable, free) * units[:, None]
        if change < _CONVERGED or not rounds_left:
            break
        before = problem.cost(frames)
        found = levenberg_marquardt(problem, frames, negligible=_CONVERGED, max_iterations=5)
        change = np.sqrt(2 * (before - found.cost))
        lag = np.clip(found.x.lag[0] * clock.NS_PER_SECOND, -2 * pairs.step, 2 * pairs.step)
        frames, offset = found.x._replace(lag=np.zeros(1)), offset + round(float(lag))
    (covariance, wander), noise = problem.uncertainty(), problem.noise
    errors, unobservable = trimmed_rms(lengths(problem.errors).T), unobservable * units[:, None]
    return Fit(
        frames,
        offset,
        covariance,
        unobservable,
        units,
        errors,
        noise.misfit(),
        rows[covered],
        noise.kept,
        wander,
    )


def linearized(pairs: Pairs, poses_at: PosesAt, found: Fit, rows: Array) -> tuple[Array, Array]:
    """Return the errors (rows, channels, 3) of a fit at any rows, and their Jacobian (..., 14)."""
    estimate = pairs.estimate_at(poses_at, rows, found.frames)
    reference = pairs.reference_at(rows, found.offset)[:2]
    errors, jacobian = pairs.residual.linearized(*found.frames.operands(), estimate, *reference)
    return pairs.by_channel(errors)[..., 0], pairs.by_channel(jacobian)


def _is_smooth(slopes: Array, other_slopes: Array) -> Array:
    """Mask the pairs beside a glitch of the reference, whose errors are fine but slopes are not."""
    roughness = lengths(slopes - other_slopes)
    limit = GLITCH * median(roughness) + trimmed_rms(lengths(slopes).T) + ROUNDING
    is_smooth = (roughness <= limit).all(-1)
    return is_smooth | (is_smooth.sum() < FEWEST_SAMPLES)


def _units(pairs: Pairs, observed: Array, frames: Frames) -> Array:
    units, sizes = np.ones(14), observed[:, -3:] * frames.scale
    size = max(trimmed_rms(lengths(sizes)), lengths(frames.lever))
    units[SHIFT] = units[LEVER] = size if size > 1e-9 else 1.0
    return units


def _observable_basis(unobservable: Array, free: Array) -> Array:
    """Span the steps that leave the unobservable ones alone. The world moves, not the body."""
    weights = np.ones(14)
    weights[WORLD] = weights[SHIFT] = 1e-3
    others = np.linalg.svd((unobservable * weights[:, None])[free])[0][:, unobservable.shape[1] :]
    return np.eye(14)[:, free] @ others
