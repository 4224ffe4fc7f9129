"""The columns in which our own tables hold covariances: the upper triangle, row by row."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array

_AXES = ("rx", "ry", "rz", "x", "y", "z")


def covariance_names(size: int) -> list[str]:
    """Name the entries of a rotation's (3) or a pose's (6) covariance in the aligned frame."""
    pairs = zip(*np.triu_indices(size), strict=True)
    return [f"covariance_aligned_{_AXES[i]}_{_AXES[j]}" for i, j in pairs]


def triangle_of(covariances: Array) -> list[Array]:
    rows, columns = np.triu_indices(covariances.shape[-1])
    return list(covariances[:, rows, columns].T)


def from_triangle(size: int, cells: Array) -> Array:
    rows, columns = np.triu_indices(size)
    result = np.empty((len(cells), size, size))
    result[:, rows, columns] = result[:, columns, rows] = cells
    return result
