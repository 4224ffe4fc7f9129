"""Poses in space."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from ..engine.derivatives import derivative_along
from .linear import Mat, Vec
from .pose import Pose
from .ratios import HalfAngle
from .so3 import Rotation3


class Pose3(Pose[Rotation3]):
    rotation_type = Rotation3
    size, dimension, tangent_size, matrix_size = 7, 3, 6, 4

    @classmethod
    def exp(cls, xi: Vec) -> Self:
        omega, v = cls.split(xi)
        terms = HalfAngle.of(omega.squared_norm()).jacobian_terms()
        return cls(Rotation3.exp(omega), Rotation3.jacobian_times(terms, omega, v))

    def log(self) -> Vec:
        omega = self.rotation.log()
        terms = HalfAngle.of(omega.squared_norm(), at_most_half_turn=True).inverse_jacobian_terms()
        return Vec(*omega, *Rotation3.jacobian_times(terms, omega, self.translation))

    def adjoint(self) -> Mat:
        r = self.rotation.matrix()
        return _triangular(r, Rotation3.hat(self.translation) @ r)

    @classmethod
    def left_jacobian(cls, xi: Vec) -> Mat:
        return _transferred(Rotation3.left_jacobian, *cls.split(xi))

    @classmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat:
        return _transferred(Rotation3.left_jacobian_inverse, *cls.split(xi))


def _triangular(diagonal: Mat, below: Mat) -> Mat:
    return Mat.blocks([diagonal, Mat.zero(3, 3)], [below, diagonal])


def _transferred(function: Callable[[Vec], Mat], omega: Vec, v: Vec) -> Mat:
    """Extend a matrix function of ω to twists, by the principle of transference.

    The lower block is the function's derivative along v. For the Jacobian, that is Barfoot's Q.
    """
    below = derivative_along(lambda omega: function(Vec(*omega)).flat(), omega, v)
    return _triangular(function(omega), Mat.square(below))
