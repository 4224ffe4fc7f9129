"""What poses share: a linear map followed by a translation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from ..engine.graph import Condition, Scalar
from ..engine.scalars import maximum, precision, require
from .element import Element
from .linear import Mat, Vec

R = TypeVar("R", bound=Element)


@dataclass(frozen=True)
class Pose(Element, Generic[R]):
    """The `rotation` may be of any group of linear maps, such as rotations that also scale."""

    rotation: R
    translation: Vec

    rotation_type: ClassVar[Any]

    def __iter__(self) -> Iterator[Scalar]:
        return iter((*self.rotation, *self.translation))

    @classmethod
    def rebuilt(cls, scalars: Iterable[Scalar]) -> Self:
        numbers, split = Vec(*scalars), cls.rotation_type.size
        return cls(cls.rotation_type.rebuilt(numbers[:split]), numbers[split:])

    @classmethod
    def projected(cls, numbers: Vec) -> Self:
        split = cls.rotation_type.size
        return cls(cls.rotation_type.projected(numbers[:split]), numbers[split:])

    @classmethod
    def from_parts(cls, rotation: R, translation: Vec) -> Self:
        require(translation.is_finite(), "the translation is not finite")
        return cls(rotation, translation)

    @classmethod
    def lengths(cls) -> range:
        return range(cls.angular_size(), cls.angular_size() + cls.dimension)

    @classmethod
    def split(cls, xi: Vec) -> tuple[Vec, Vec]:
        """Return the parts of a tangent vector that belong to the rotation and the translation."""
        start, stop = cls.lengths().start, cls.lengths().stop
        return Vec(*xi[:start], *xi[stop:]), xi[start:stop]

    @classmethod
    def joined(cls, omega: Vec, v: Vec) -> Vec:
        """Undo `split`."""
        return Vec(*omega[: cls.angular_size()], *v, *omega[cls.angular_size() :])

    def pure_rotation(self) -> Element:
        return self.rotation.pure_rotation()

    def log_scale(self) -> Scalar:
        return self.rotation.log_scale()

    def __matmul__(self, other: Self) -> Self:
        return type(self)(self.rotation @ other.rotation, self.apply(other.translation))

    def inverse(self) -> Self:
        rotation = self.rotation.inverse()
        return type(self)(rotation, -rotation.apply(self.translation))

    def between(self, other: Self) -> Self:
        step = self.rotation.inverse().apply(other.translation - self.translation)
        return type(self)(self.rotation.between(other.rotation), step)

    def renormalized(self) -> Self:
        return type(self)(self.rotation.renormalized(), self.translation)

    @classmethod
    def decoupled_exp(cls, xi: Vec) -> Self:
        omega, v = cls.split(xi)
        return cls(cls.rotation_type.exp(omega), v)

    def decoupled_log(self) -> Vec:
        return self.joined(self.rotation.log(), self.translation)

    def after_aligned(self, step: Self) -> Self:
        return type(self)(step.rotation @ self.rotation, self.translation + step.translation)

    def without_translation(self) -> Self:
        return type(self)(self.rotation, Vec.zero(self.dimension))

    def apply(self, point: Vec) -> Vec:
        return self.rotation.apply(point) + self.translation

    def angle(self) -> Scalar:
        return self.rotation.angle()

    def extent(self) -> Scalar:
        return self.translation.largest()

    def is_close(self, other: Self, atol: float, eps: float) -> Condition:
        # Far from the origin, rounding alone exceeds any fixed tolerance.
        extent = maximum(self.translation.largest(), other.translation.largest())
        near = (self.translation - other.translation).norm() <= atol + 16 * eps * extent
        return self.rotation.is_close(other.rotation, atol, eps) & near

    def matrix(self) -> Mat:
        last_row = Vec.axis(self.dimension, self.matrix_size)
        return Mat.blocks([self.rotation.matrix(), Mat(self.translation).T], [Mat(last_row)])

    @classmethod
    def from_matrix(cls, m: Mat, atol: float) -> Self:
        n = cls.dimension
        for error in m[n] - Vec.axis(n, n + 1) if len(m) > n else ():
            cause = f"the last row is not ({'0, ' * n}1); is the matrix transposed?"
            require(abs(error) <= atol + 8 * precision().eps, cause)
        return cls.from_parts(cls.rotation_type.from_matrix(m.corner(n), atol), m.T[n][:n])

    @classmethod
    def hat(cls, xi: Vec) -> Mat:
        omega, v = cls.split(xi)
        return Mat.blocks([cls.rotation_type.hat(omega), Mat(v).T], [Mat.zero(1, cls.matrix_size)])

    @classmethod
    def vee(cls, m: Mat) -> Vec:
        n = cls.dimension
        return cls.joined(cls.rotation_type.vee(m.corner(n)), m.T[n][:n])

    def nlerp(self, other: Self, t: Scalar) -> Self:
        return type(self)(self.rotation.nlerp(other.rotation, t), self._along_line(other, t))

    def decoupled(self, other: Self, t: Scalar) -> Self:
        return type(self)(self.rotation.geodesic(other.rotation, t), self._along_line(other, t))

    def _along_line(self, other: Self, t: Scalar) -> Vec:
        return self.translation + (other.translation - self.translation) * t
