"""Rotations of the plane, as unit complex numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from ..engine.graph import Scalar
from ..engine.scalars import atan2, cos, select, sign, sin
from .element import Element, misfit, require_fit
from .linear import Mat, Vec
from .ratios import sin_and_cos


@dataclass(frozen=True)
class Rotation2(Element):
    cosine: Scalar
    sine: Scalar

    size, dimension, tangent_size, matrix_size = 2, 2, 1, 2

    def __iter__(self) -> Iterator[Scalar]:
        return iter((self.cosine, self.sine))

    @classmethod
    def rebuilt(cls, scalars: Iterable[Scalar]) -> Self:
        return cls(*scalars)

    @classmethod
    def projected(cls, numbers: Vec) -> Self:
        return cls(*numbers.direction("the complex number"))

    @classmethod
    def from_angle(cls, angle: Scalar, degrees: bool) -> Self:
        sine, cosine = sin_and_cos(angle, degrees)
        return cls(cosine, sine)

    @classmethod
    def exp(cls, xi: Vec) -> Self:
        return cls(cos(xi[0]), sin(xi[0]))

    def log(self) -> Vec:
        return Vec(atan2(self.sine, self.cosine))

    def angle(self) -> Scalar:
        angle = self.log()[0]
        return angle * select(angle > 0, 1.0, select(angle < 0, -1.0, 0.0))

    def __matmul__(self, other: Self) -> Self:
        return self.rebuilt(self.apply(Vec(*other)).renormalized())

    def inverse(self) -> Self:
        return type(self)(self.cosine, -self.sine)

    def between(self, other: Self) -> Self:
        a, b = Vec(*self), Vec(*other)
        cosine = a.dot(b)
        return type(self)(cosine, self.inverse().apply(b - a * sign(cosine))[1])

    def renormalized(self) -> Self:
        return self.rebuilt(Vec(*self).renormalized())

    def apply(self, point: Vec) -> Vec:
        return self.matrix() @ point

    def matrix(self) -> Mat:
        return Mat([self.cosine, -self.sine], [self.sine, self.cosine])

    @classmethod
    def nearest(cls, m: Mat) -> Self:
        return cls(*cls.conformal_part(m).direction_or(Vec.axis(0, 2)))

    @staticmethod
    def conformal_part(m: Mat) -> Vec:
        """Return the complex number whose matrix is nearest to m."""
        half = m * 0.5
        return Vec(half.trace(), half[1][0] - half[0][1])

    @classmethod
    def from_matrix(cls, m: Mat, atol: float) -> Self:
        rotation = cls.nearest(m)
        require_fit(misfit(m, rotation.matrix(), atol), atol, "SO2")
        return rotation

    @classmethod
    def hat(cls, xi: Vec) -> Mat:
        return Mat([0.0, -xi[0]], [xi[0], 0.0])

    @classmethod
    def vee(cls, m: Mat) -> Vec:
        return Vec((m[1][0] - m[0][1]) / 2)

    def adjoint(self) -> Mat:
        return Mat.identity(1)

    @classmethod
    def left_jacobian(cls, xi: Vec) -> Mat:
        return Mat.identity(1)

    @classmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat:
        return Mat.identity(1)

    def nlerp(self, other: Self, t: Scalar) -> Self:
        # On half angles, like a quaternion about z: whole angles would pass through zero.
        half = self.exp(self.between(other).log() / 2)
        blend = self.rebuilt(Vec(1 + (half.cosine - 1) * t, half.sine * t).normalized())
        return self @ blend @ blend
