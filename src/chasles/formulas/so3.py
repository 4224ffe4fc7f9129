"""Rotations of space, as unit quaternions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from ..engine.graph import Scalar
from ..engine.scalars import atan2, guarded, not_, rare, sign
from . import projection
from .element import Element, misfit, require_fit
from .linear import Mat, Vec
from .quaternion import Quat
from .ratios import HalfAngle, angle_over_half_sine


@dataclass(frozen=True)
class Rotation3(Element):
    q: Quat

    size, dimension, tangent_size, matrix_size = 4, 3, 3, 3

    def __iter__(self) -> Iterator[Scalar]:
        return iter(self.q)

    @classmethod
    def rebuilt(cls, scalars: Iterable[Scalar]) -> Self:
        return cls(Quat.rebuilt(scalars))

    @classmethod
    def projected(cls, numbers: Vec) -> Self:
        return cls(Quat.rebuilt(numbers).normalized())

    @classmethod
    def exp(cls, xi: Vec) -> Self:
        half = HalfAngle.of(xi.squared_norm())
        return cls(Quat(half.cos, xi * (half.sinc / 2)))

    def log(self) -> Vec:
        return self.q.v * (angle_over_half_sine(abs(self.q.w)) * sign(self.q.w))

    def angle(self) -> Scalar:
        return 2 * atan2(self.q.v.norm(), abs(self.q.w))

    def with_positive_w(self) -> Self:
        """Choose the quaternion with w ≥ 0."""
        return type(self)(self.q * sign(self.q.w))

    def __matmul__(self, other: Self) -> Self:
        return type(self)(self.q @ other.q).renormalized()

    def inverse(self) -> Self:
        return type(self)(self.q.conjugate())

    def between(self, other: Self) -> Self:
        # Conjugate a times a is real, so taking ±a from b first changes only the rounding.
        a, b = self.q, other.q
        w = a.vec.dot(b.vec)
        return type(self)(Quat(w, (a.conjugate() @ (b - a * sign(w))).v))

    def renormalized(self) -> Self:
        return self.rebuilt(self.q.vec.renormalized())

    def apply(self, point: Vec) -> Vec:
        return self.matrix() @ point

    def matrix(self) -> Mat:
        # This form, divided by the squared norm, makes quarter turns come out exact.
        w, x, y, z = self.q
        wx, yz = w * w + x * x, y * y + z * z
        return Mat(
            [wx - yz, 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), (w * w + y * y) - (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), (w * w + z * z) - (x * x + y * y)],
        ) * (2 - (wx + yz))

    @classmethod
    def from_exact_matrix(cls, m: Mat) -> Self:
        """Convert a matrix that is a rotation by construction."""
        return cls.rebuilt(projection.by_power_iteration(m, steps=0)).with_positive_w()

    @classmethod
    def nearest(cls, m: Mat) -> Self:
        return cls.rebuilt(projection.by_eigenvectors(m)[0]).with_positive_w()

    @classmethod
    def from_matrix(cls, m: Mat, atol: float) -> Self:
        def projected(m: Mat) -> tuple[Vec, Scalar]:
            q = projection.within_tolerance(m, atol)
            return q, misfit(m, cls.rebuilt(q).matrix(), atol)

        q, is_exact = projection.by_two_power_steps(m, atol)
        is_rough = rare(not_(is_exact))
        q, verdict = guarded(is_rough, projected, m, safe=Mat.identity(3), otherwise=(q, 0))
        require_fit(verdict, atol, "SO3")
        return cls.rebuilt(q).with_positive_w()

    @classmethod
    def hat(cls, xi: Vec) -> Mat:
        x, y, z = xi
        return Mat([0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0])

    @classmethod
    def vee(cls, m: Mat) -> Vec:
        return Vec(m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1]) / 2

    def adjoint(self) -> Mat:
        return self.matrix()

    @classmethod
    def left_jacobian(cls, xi: Vec) -> Mat:
        return cls._matrix_of(HalfAngle.of(xi.squared_norm()).jacobian_terms(), xi)

    @classmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat:
        return cls._matrix_of(HalfAngle.of(xi.squared_norm()).inverse_jacobian_terms(), xi)

    @staticmethod
    def jacobian_times(terms: tuple[Scalar, Scalar, Scalar], omega: Vec, v: Vec) -> Vec:
        """Multiply v by a I + b ω̂ + c ωωᵀ, the form of the Jacobians and of their inverses."""
        a, b, c = terms
        return v * a + omega.cross(v) * b + omega * (c * omega.dot(v))

    @classmethod
    def _matrix_of(cls, terms: tuple[Scalar, Scalar, Scalar], omega: Vec) -> Mat:
        return Mat(*(cls.jacobian_times(terms, omega, axis) for axis in Mat.identity(3))).T

    def nlerp(self, other: Self, t: Scalar) -> Self:
        a, b = self.q.vec, other.q.vec
        return self.rebuilt((a + (b * sign(a.dot(b)) - a) * t).normalized())
