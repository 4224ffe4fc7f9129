"""Velocities, and what follows from them, that look across no gap."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array, backend_of, to_numpy
from ..engine.graph import Scalar
from ..engine.kernel import Kernel
from ..formulas.cholesky import SquareRoot
from ..formulas.linear import Vec
from ..formulas.operands import matrix, vector
from ..formulas.symmetric import symmetric
from ..groups.generic import PerGroup, group_kernel, tangent_matrix
from ..groups.options import Frame
from ..groups.se3 import SE3
from ..motion.rates import velocity, velocity_in_windows
from .fit_errors import fit_covariances
from .gaps import Stretches

# In standard deviations: small enough to be linear, and far above rounding error.
_NUDGE = 1e-3

_square_root = PerGroup(
    lambda kind: Kernel(
        "uncertain_velocity",
        lambda covariance: SquareRoot.of(covariance, kind.lengths()).columns,
        matrix("the covariance", kind.tangent_size),
    )
)
_sum_of_squares = group_kernel(
    "uncertain_velocity", lambda rows: symmetric(rows.T @ rows), tangent_matrix("the changes")
)


def velocities(runs: Stretches, count: int, frame: Frame, window: int | None) -> Array:
    """Return the velocity per nanosecond at all `count` samples: NaN if hidden, or alone."""
    times, poses, starts, stops = runs.times, runs.poses, runs.starts, runs.stops
    if len(times) == count > 1 and len(starts) == 1:
        return velocity(times, poses, frame=frame, window=window)
    lengths, found = stops - starts, []
    if window is not None:
        if window % 2 != 1 or not 3 <= window <= count:
            raise ValueError(
                f"window must be an odd number of samples from 3 to {count}, not {window!r}"
            )
        for part, most in _fitted_parts(runs, window):
            fit = velocity(times[part], poses[part], frame=frame, window=most)
            found.append((np.arange(part.start, part.stop), fit))
    # Each is the first samples of some windows, their size, and the place in them to look at.
    windows = [(starts[lengths == 2], 2, place) for place in (0, 1)]
    if window is None:
        inner = np.flatnonzero(np.arange(len(times)) + 2 < np.repeat(stops, lengths))
        windows += [(starts[lengths > 2], 3, 0), (inner, 3, 1), (stops[lengths > 2] - 3, 3, 2)]
    found += [
        (firsts + place, velocity_in_windows(times, poses, firsts, size, place, frame))
        for firsts, size, place in windows
    ]
    rows = np.concatenate([rows for rows, _ in found])
    index = np.full(count, len(rows))
    index[rows if runs.rows is None else runs.rows[rows]] = np.arange(len(rows))
    unknown = poses.identity(1, like=poses).log() + math.nan
    return backend_of(unknown).xp.concatenate([*(part for _, part in found), unknown])[index]


def _fitted_parts(runs: Stretches, window: int) -> list[tuple[slice, int]]:
    """Return each stretch that is long enough for a fit, with the window that it has room for."""
    ends = np.column_stack([runs.starts, runs.stops])[runs.stops - runs.starts > 2].tolist()
    return [(slice(start, stop), min(window, (stop - start - 1) | 1)) for start, stop in ends]


def _of_other(runs: Stretches, poses: Any, count: int, frame: Frame) -> Array:
    """Return the velocity of other poses at the same times, with the same gaps."""
    other = copy.copy(runs)
    other.poses = poses
    return velocities(other, count, frame, None)


def rates_of_change(runs: Stretches, values: Array) -> Array:
    """Differentiate velocities (count, 3) or (count, 6), per nanosecond."""
    seen, parts = values if runs.rows is None else values[runs.rows], []
    xp = backend_of(values).xp
    for first in range(0, values.shape[1], 3):
        # A sample alone between two gaps has no velocity, and gets no slope either.
        path = SE3.from_translation(xp.nan_to_num(seen[:, first : first + 3]))
        parts.append(_of_other(runs, path, len(values), "aligned")[:, 3:])
    return xp.concatenate(parts, -1)


def velocity_covariances(
    runs: Stretches, covariances: Array, frame: Frame, window: int | None
) -> Array:
    """Carry independent errors of the poses, in the aligned frame, into their velocities."""
    seen = to_numpy(covariances if runs.rows is None else covariances[runs.rows]).astype(float)
    poses = runs.poses.numpy().like(seen)
    if window is None or (runs.stops - runs.starts == 2).any():
        total = _by_differences(runs, poses, seen, len(covariances), frame)
    else:
        total = np.full(covariances.shape, np.nan)
    for part, most in _fitted_parts(runs, window) if window else []:
        rows = part if runs.rows is None else runs.rows[part]
        total[rows] = fit_covariances(runs.times[part], poses[part], seen[part], frame, most)
    return total


def _by_differences(runs: Stretches, poses: Any, seen: Array, count: int, frame: Frame) -> Array:
    """Take finite differences of the unfitted velocity along the columns of Cholesky factors.

    Samples that are three apart share no velocity, so they are perturbed together (Curtis, Powell
    and Reid, 1974).
    """
    size, nudges = seen.shape[-1], _square_root[poses](seen) * _NUDGE
    plain, total = _of_other(runs, poses, count, frame), np.zeros((count, size, size))
    changes = np.empty((size, count, size))
    for place in range(3):
        for column, change in enumerate(changes):
            nudge = np.zeros((len(seen), size))
            nudge[place::3] = nudges[place::3, column]
            moved = poses.plus(nudge, frame="aligned")
            np.subtract(_of_other(runs, moved, count, frame), plain, out=change)
        total += _sum_of_squares[poses](changes.swapaxes(0, 1))
    return total / _NUDGE**2


class UncertainVelocity(NamedTuple):
    """Velocities ω (N, 3) or (ω, v) (N, 6), and their covariances (N, 3, 3) or (N, 6, 6).

    >>> t = np.arange(5) / 10
    >>> noisy = ch.Gaussian(SO3.about_z(2 * t), 1e-4 * np.eye(3), frame="body")
    >>> rates = ch.Trajectory(noisy, seconds=t).uncertain_velocity(frame="body")
    >>> print(rates.angular_speed[2].round(3), rates.angular_speed_sigma[2].round(3))
    2.0 0.071
    """

    mean: Array
    covariance: Array

    @property
    def angular_speed(self) -> Array:
        """The length (N,) of ω."""
        return np.linalg.norm(self.mean[:, :3], axis=1)

    @property
    def angular_speed_sigma(self) -> Array:
        """The standard deviation (N,) of ω along itself. It is NaN where nothing turns."""
        with np.errstate(invalid="ignore"):
            axis = self.mean[:, :3] / self.angular_speed[:, None]
        return np.sqrt(np.einsum("ni,nij,nj->n", axis, self.covariance[:, :3, :3], axis))


class ScrewAxes(NamedTuple):
    """The line in the world that the body turns about and slides along, at each sample.

    `axis` (N, 3) is its unit direction, and `point` (N, 3) its point nearest the body's origin.
    `angular_speed` and `slide_speed` (N,) are per second. Where nothing turns, there is no axis.

    >>> t = np.arange(3) / 10
    >>> bolt = ch.Trajectory(SE3.from_screw([0, 0, 1], [0, 0, 0], 5 * t, 0.01 * t), seconds=t)
    >>> axes = bolt.screw_axes()
    >>> print(axes.angular_speed[1].round(6), axes.slide_speed[1].round(6))
    5.0 0.01
    """

    axis: Array
    point: Array
    angular_speed: Array
    slide_speed: Array


def _screw_axis(position: Vec, twist: Vec) -> tuple[Vec, Vec, Scalar, Scalar]:
    omega, v = twist[:3], twist[3:]
    speed = omega.norm()
    axis = omega / speed
    return axis, position + axis.cross(v) / speed, speed, axis.dot(v)


screw_axis = Kernel("screw_axes", _screw_axis, vector("the position", 3), vector("the twist", 6))
