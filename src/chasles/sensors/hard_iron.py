"""Gyro-aided calibration of a magnetometer's hard-iron offset, by robust least squares.

In the world's axes a reading is h + G p + R b: a constant field, its gradient G times the position
p, and the offset b turned by the attitude R. Indoors the gradient is a few µT/m, and a limb turns
as it moves, so a fit without G takes that for an offset. Second differences over a short time
remove h, the drift of the heading, and the drift of the doubly integrated acceleration.
"""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array
from ..trajectories.clock import NS_PER_SECOND
from .blocks import BLOCK_NS

_LAG = 5  # of the differences, in blocks
_MOST_ROWS, _FEWEST_ROWS, _ITERATIONS = 300, 15, 8
# As shares of the field: the offset of an uncalibrated sensor, and the least scatter.
_PRIOR_SIGMA, _LEAST_SIGMA = 0.5, 0.001
_UNEVENNESS = 0.05  # of the field across a room
# So many rows share their errors, and χ² with three degrees of freedom exceeds this in 0.1%.
_CORRELATED_ROWS, _CHI_SQUARED = 10, 16.3
# The ratio of squared errors at which a row speaks against the offset, as a few do by chance.
_CLEARLY, _SHARE_OF_OUTLIERS = 4, 0.05
# Free of currents and sources, a field's gradient is symmetric and has no trace.
_GRADIENTS = np.array(
    [
        [[1, 0, 0], [0, 0, 0], [0, 0, -1]],
        [[0, 0, 0], [0, 1, 0], [0, 0, -1]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 1], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
    ],
    float,
)


def hard_iron(fields: Array, attitudes: Array, accelerations: Array, is_refit: bool) -> Array:
    """Return the offset in each block (blocks, 3): zero unless it is significant, and present.

    Each block has its mean field (blocks, 3) and acceleration (blocks, 3) in the world, and the
    mean (blocks, 3, 3) of the rotation matrices that took them there. `is_refit` says that the
    attitudes were found with an earlier fit's offset removed.
    """
    velocities = np.cumsum(accelerations, axis=0) - accelerations
    positions = (np.cumsum(velocities, axis=0) + accelerations / 6) * (
        BLOCK_NS / NS_PER_SECOND
    ) ** 2
    by_gradient = (positions @ _GRADIENTS).transpose(1, 2, 0)
    system = np.concatenate([attitudes, by_gradient, fields[..., None]], axis=2)
    rows, blocks = _second_differences(system)
    if len(rows) < _FEWEST_ROWS:
        return np.zeros_like(fields)
    strength = np.nanmedian(np.linalg.norm(fields, axis=1))
    design, observed = rows[..., :-1], rows[..., -1]
    prior = np.eye(design.shape[2]) / (_PRIOR_SIGMA * strength) ** 2
    solution = np.zeros(len(prior))
    for _ in range(_ITERATIONS):
        # Iteratively reweighted least squares, with Cauchy's weights.
        squares = ((observed - design @ solution) ** 2).mean(axis=1)
        variance = np.median(squares) + (_LEAST_SIGMA * strength) ** 2
        weighted = (design / (variance + squares)[:, None, None]).reshape(-1, len(prior)).T
        covariance = np.linalg.inv(weighted @ design.reshape(-1, len(prior)) + prior)
        solution = covariance @ (weighted @ observed.ravel())
    offset, covariance = solution[:3], covariance[:3, :3]
    corrected = fields - attitudes @ offset
    # A still sensor's readings do not follow the gyro's noise, and the best fit to that is that
    # they are all offset. So a significant field must be left, which only a refit can judge.
    remainders = corrected[blocks, None] @ attitudes[blocks]
    if is_refit and _chi_squared(remainders, covariance) < _CHI_SQUARED:
        return np.zeros_like(fields)
    # Soft iron and the field's curvature repeat with the attitude, so they do not average out.
    systematic = min(variance, (_UNEVENNESS * strength / 2) ** 2)
    if _chi_squared(offset, covariance * _CORRELATED_ROWS + systematic * np.eye(3)) < _CHI_SQUARED:
        return np.zeros_like(fields)
    without = ((observed - design[..., 3:] @ solution[3:]) ** 2).mean(axis=1)
    if np.mean(squares > _CLEARLY * (without + variance)) < _SHARE_OF_OUTLIERS:
        return np.tile(offset, (len(fields), 1))
    inliers = blocks[squares <= variance]
    return offset * _is_present(fields, corrected, inliers)[:, None]


def _chi_squared(vectors: Array, covariance: Array) -> float:
    """Return the median of the squared Mahalanobis lengths of vectors (..., 3)."""
    return float(np.median(np.sum(vectors @ np.linalg.inv(covariance) * vectors, axis=-1)))


def _is_present(raw: Array, corrected: Array, inliers: Array) -> Array:
    """Tell (blocks,) where the offset holds, as a magnet or a phone may be attached for a while.

    It does, unless the field's strength and vertical part are far nearer the usual without it.
    """
    parts = np.array([[np.linalg.norm(x, axis=1), x[:, 2]] for x in (raw, corrected)])
    usual = np.median(parts[1][:, inliers], axis=1)
    distances = np.nan_to_num(((parts - usual[:, None]) ** 2).sum(axis=1))
    window = np.ones(2 * _LAG + 1)
    without, given = (np.convolve(x, window, "same") / len(window) for x in distances)
    return given < _CLEARLY * without + (_UNEVENNESS * usual[0]) ** 2


def _second_differences(system: Array) -> tuple[Array, Array]:
    """Return some, and their middle blocks: evenly along the turning, as a rest shows no offset."""
    rows = (system[2 * _LAG :] - 2 * system[_LAG:-_LAG] + system[: -2 * _LAG]) / np.sqrt(6)
    known = np.flatnonzero(np.isfinite(rows[:, 0, -1]))
    turning = np.cumsum(np.linalg.norm(rows[known, :, :3], axis=(1, 2)))
    marks = np.linspace(0, turning.max(initial=0), _MOST_ROWS)
    chosen = known[np.unique(np.searchsorted(turning, marks))[: len(known)]]
    return rows[chosen], chosen + _LAG
