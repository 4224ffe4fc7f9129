"""The columns in which our own tables hold covariances: the upper triangle, row by row."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array
from .names import key_of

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


def covariance_columns(names: list[str], size: int) -> list[int] | None:
    """Find the columns, if the table has them all."""
    places = {key_of(name): i for i, name in enumerate(names)}
    found = [places[name] for name in covariance_names(size) if name in places]
    return found if len(found) == size * (size + 1) // 2 else None
