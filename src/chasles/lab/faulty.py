"""Textbook formulas that go wrong without an error. They are here only to be measured."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array
from ..groups.so3 import SO3


def matrix_of_quaternion(wxyz: Array) -> Array:
    """Return I + 2w v̂ + 2v̂² (3, 3) for a quaternion (4,): the Euler–Rodrigues formula.

    It gives a rotation only at norm 1.

    >>> matrix_of_quaternion(np.array([0.0, 0, 0, 2])).diagonal()
    array([-7., -7.,  1.])
    """
    cross = SO3.hat(wxyz[1:])
    return np.eye(3) + 2 * wxyz[0] * cross + 2 * cross @ cross


def log_of_matrix(matrix: Array) -> Array:
    """Return the rotation vector θ / (2 sin θ) · vee(R − Rᵀ) (3,) of a matrix (3, 3), in radians.

    It divides by zero at a half turn.

    >>> log_of_matrix(SO3.about_z(0.5).as_matrix()).round(9) + 0
    array([0. , 0. , 0.5])
    """
    angle = np.arccos((np.trace(matrix) - 1) / 2)
    return angle / (2 * np.sin(angle)) * SO3.vee(matrix - matrix.T)


def blend_of_euler_angles(start: Array, end: Array, t: Array) -> SO3:
    """Interpolate intrinsic zyx angles (3,) linearly, in radians, at the fractions `t` (...).

    >>> blend_of_euler_angles(np.array([3.0, 0, 0]), np.array([-3.0, 0, 0]), 0.5).log() + 0
    array([0., 0., 0.])
    """
    return SO3.from_euler(start + np.multiply.outer(t, end - start), "zyx", axes="intrinsic")
