"""Similarities of space: poses whose rotation also scales.

For exp and log, see Strasdat, "Local accuracy and global consistency for efficient visual SLAM"
(2012). Their closed forms cancel near zero, so they are arranged differently here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..engine.derivatives import derivative_along
from ..engine.elementary import factorial_series
from ..engine.graph import Condition, Scalar
from ..engine.scalars import exp, guarded, log, precision, rare, require, select
from .element import Element
from .linear import Mat, Vec
from .pose import Pose
from .ratios import HalfAngle
from .so3 import Rotation3

# The series of sinh x / x is used up to this |x|², for x = (σ + iθ) / 2.
_SERIES_LIMIT = 5.0


@dataclass(frozen=True)
class ScaledRotation(Element):
    """A rotation times a scale, with tangent vectors (ω, σ).

    The log σ of the scale is stored. Any number is then valid, and one near 0 keeps its digits.
    """

    rotation: Rotation3
    sigma: Scalar

    size, dimension, tangent_size, matrix_size = 5, 3, 4, 3

    def __iter__(self) -> Iterator[Scalar]:
        return iter((*self.rotation, self.sigma))

    @classmethod
    def rebuilt(cls, scalars: Iterable[Scalar]) -> Self:
        *q, sigma = scalars
        return cls(Rotation3.rebuilt(q), sigma)

    @classmethod
    def projected(cls, numbers: Vec) -> Self:
        return cls(Rotation3.projected(numbers[:4]), numbers[4])

    @classmethod
    def from_parts(cls, rotation: Rotation3, scale: Scalar) -> Self:
        require((scale > 0) & (scale <= precision().largest), "the scale is not positive")
        return cls(rotation, log(scale))

    @classmethod
    def exp(cls, xi: Vec) -> Self:
        return cls(Rotation3.exp(xi[:3]), xi[3])

    def log(self) -> Vec:
        return Vec(*self.rotation.log(), self.sigma)

    def pure_rotation(self) -> Rotation3:
        return self.rotation

    def log_scale(self) -> Scalar:
        return self.sigma

    def __matmul__(self, other: Self) -> Self:
        return type(self)(self.rotation @ other.rotation, self.sigma + other.sigma)

    def inverse(self) -> Self:
        return type(self)(self.rotation.inverse(), -self.sigma)

    def between(self, other: Self) -> Self:
        return type(self)(self.rotation.between(other.rotation), other.sigma - self.sigma)

    def renormalized(self) -> Self:
        return type(self)(self.rotation.renormalized(), self.sigma)

    def apply(self, point: Vec) -> Vec:
        return self.rotation.apply(point) * exp(self.sigma)

    def angle(self) -> Scalar:
        return self.rotation.angle()

    def is_close(self, other: Self, atol: float, eps: float) -> Condition:
        near = abs(self.sigma - other.sigma) <= atol + 4 * eps * abs(self.sigma)
        return self.rotation.is_close(other.rotation, atol, eps) & near

    def matrix(self) -> Mat:
        return self.rotation.matrix() * exp(self.sigma)

    @classmethod
    def from_matrix(cls, m: Mat, atol: float) -> Self:
        size = m.flat().norm() / math.sqrt(3)
        require(size > 0, "the scale is zero")
        unit = Mat(*(row / size for row in m))
        rotation = Rotation3.from_matrix(unit, atol)
        return cls.from_parts(rotation, size * (rotation.matrix().flat().dot(unit.flat()) / 3))

    @classmethod
    def hat(cls, xi: Vec) -> Mat:
        return Rotation3.hat(xi[:3]) + Mat.identity(3) * xi[3]

    @classmethod
    def vee(cls, m: Mat) -> Vec:
        # A third of the trace, arranged so that three equal entries give that entry.
        return Vec(*Rotation3.vee(m), m[0][0] + ((m[1][1] - m[0][0]) + (m[2][2] - m[0][0])) / 3)

    def adjoint(self) -> Mat:
        return _with_unit_scale(self.rotation.matrix())

    @classmethod
    def left_jacobian(cls, xi: Vec) -> Mat:
        return _with_unit_scale(Rotation3.left_jacobian(xi[:3]))

    @classmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat:
        return _with_unit_scale(Rotation3.left_jacobian_inverse(xi[:3]))

    def nlerp(self, other: Self, t: Scalar) -> Self:
        sigma = self.sigma + (other.sigma - self.sigma) * t
        return type(self)(self.rotation.nlerp(other.rotation, t), sigma)


def _with_unit_scale(m: Mat) -> Mat:
    return Mat.blocks([m, Mat.zero(3, 1)], [Mat(Vec.axis(3, 4))])


class Similarity3(Pose[ScaledRotation]):
    """Tangent vectors are (ω, v, σ)."""

    rotation_type = ScaledRotation
    size, dimension, tangent_size, matrix_size = 8, 3, 7, 4

    @classmethod
    def checked(cls, xi: Vec) -> Vec:
        xi, limit = super().checked(xi), math.log(precision().largest) - 1
        require(abs(xi[6]) <= limit, "the scale is too large or too small for the float type")
        return xi

    @classmethod
    def exp(cls, xi: Vec) -> Self:
        linear, v = cls.split(xi)
        return cls(ScaledRotation.exp(linear), _translation_of(linear, v))

    def log(self) -> Vec:
        linear = self.rotation.log()
        return self.joined(linear, _velocity_of(linear, self.translation, at_most_half_turn=True))

    def extent(self) -> Scalar:
        return self.translation.largest() * exp(-self.log_scale())

    def adjoint(self) -> Mat:
        r, t = self.pure_rotation().matrix(), self.translation
        return _tangent_map(r, Rotation3.hat(t) @ r, self.rotation.matrix(), -t)

    @classmethod
    def left_jacobian(cls, xi: Vec) -> Mat:
        linear, v = cls.split(xi)
        angular, t = Rotation3.left_jacobian(xi[:3]), _translation_of(linear, v)
        # A step on the left moves t by δω × t + δv + δσ t, which must be the derivative of t.
        *by_turn, by_scale = (
            Vec(*derivative_along(lambda x: _translation_of(Vec(*x), v), linear, axis))
            for axis in Mat.identity(4)
        )
        translational = Mat(*(_translation_of(linear, axis) for axis in Mat.identity(3))).T
        coupling = Mat(*by_turn).T + Rotation3.hat(t) @ angular
        return _tangent_map(angular, coupling, translational, by_scale - t)

    @classmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat:
        linear, angular = cls.split(xi)[0], Rotation3.left_jacobian_inverse(xi[:3])
        translational = Mat(*(_velocity_of(linear, axis) for axis in Mat.identity(3))).T
        columns = Mat(*cls.left_jacobian(xi).rows[3:6]).T
        coupling = translational @ (Mat(*columns.rows[:3]).T @ angular) * -1.0
        return _tangent_map(angular, coupling, translational, -(translational @ columns[6]))


def _tangent_map(angular: Mat, coupling: Mat, translational: Mat, by_scale: Vec) -> Mat:
    return Mat.blocks(
        [angular, Mat.zero(3, 4)], [coupling, translational, Mat(by_scale).T], [Mat(Vec.axis(6, 7))]
    )


class _Axial(NamedTuple):
    """The matrix a I + b ω̂ + c ωωᵀ, which is the form of any function of σ I + ω̂."""

    a: Scalar
    b: Scalar
    c: Scalar
    along: Scalar  # its eigenvalue on the axis, a + c θ², which that sum would round badly.

    def times(self, other: _Axial, angle_squared: Scalar) -> _Axial:
        return _Axial(
            self.a * other.a - self.b * (other.b * angle_squared),
            self.a * other.b + self.b * other.a,
            self.b * other.b + self.a * other.c + self.c * other.along,
            self.along * other.along,
        )

    def inverse(self, angle_squared: Scalar) -> _Axial:
        a, b, c, along = self
        square = a * a + b * b * angle_squared
        return _Axial(a / square, -b / square, (b * b - a * c) / square / along, 1 / along)


def _translation_of(linear: Vec, v: Vec) -> Vec:
    """Return (exp(A) - I) A⁻¹ v, for A = σ I + ω̂. That matrix is exp(A/2) sinh(A/2) (A/2)⁻¹."""
    omega, sigma, square = linear[:3], linear[3], linear[:3].squared_norm()
    half = HalfAngle.of(square)
    w = _half_rotation(half, 1.0).times(_sinhc(sigma, square, half), square)
    return Rotation3.jacobian_times(w[:3], omega, v) * exp(sigma / 2)


def _velocity_of(linear: Vec, shift: Vec, *, at_most_half_turn: bool = False) -> Vec:
    """Undo `_translation_of`."""
    omega, sigma, square = linear[:3], linear[3], linear[:3].squared_norm()
    half = HalfAngle.of(square, at_most_half_turn=at_most_half_turn)
    w = _half_rotation(half, -1.0).times(_sinhc(sigma, square, half).inverse(square), square)
    return Rotation3.jacobian_times(w[:3], omega, shift) * exp(-sigma / 2)


def _half_rotation(half: HalfAngle, direction: float) -> _Axial:
    """Return exp(±ω̂/2)."""
    return _Axial(half.cos, half.sinc * (direction / 2), half.second / 4, 1.0)


def _sinhc(sigma: Scalar, angle_squared: Scalar, half: HalfAngle) -> _Axial:
    """Return sinh x / x, for x = (σ I + ω̂) / 2.

    The closed form is 0/0 only where σ and θ vanish together, so one series in both covers that.
    """
    y, h_squared = sigma / 2, angle_squared / 4
    far = rare(y * y + h_squared > _SERIES_LIMIT)
    last = precision().pick(float32=19, float64=29)

    def closed_form(x: Vec) -> _Axial:
        y, h_squared = x
        sinh, cosh = (exp(y) - exp(-y)) / 2, (exp(y) + exp(-y)) / 2
        is_large = y * y > _SERIES_LIMIT
        series = factorial_series(1, -select(is_large, 0.0, y * y), last)
        along = guarded(is_large, lambda y: sinh / y, y, safe=1.0, otherwise=series)
        modulus = y * y + h_squared
        return _Axial(
            (y * sinh * half.cos + h_squared * cosh * half.sinc) / modulus,
            (y * cosh * half.sinc - sinh * half.cos) / (2 * modulus),
            (y * sinh * half.second + along - cosh * half.sinc) / (4 * modulus),
            along,
        )

    near_y, near_square = select(far, Vec.zero(2), Vec(y, angle_squared))
    x_squared = _Axial(near_y * near_y - near_square / 4, near_y, 0.25, near_y * near_y)
    total = _Axial(0.0, 0.0, 0.0, 0.0)
    for k in range(last, 0, -2):
        total, term = total.times(x_squared, near_square), 1 / math.factorial(k)
        total = total._replace(a=total.a + term, along=total.along + term)
    return guarded(far, closed_form, Vec(y, h_squared), safe=Vec(1.0, 1.0), otherwise=total)
