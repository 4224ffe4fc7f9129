"""What all groups share, written once.

For exp and log, adjoints and Jacobians, see Solà, Deray and Atchuthan, "A micro Lie theory for
state estimation in robotics" (2018). Unlike there, tangent vectors put rotation first.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from ..engine.errors import one_of
from ..engine.graph import Condition, Scalar
from ..engine.scalars import precision, require, select, sqrt
from .linear import Mat, Vec

FRAMES = ("body", "space", "aligned")


class Element(ABC):
    """One element of a group. Iterating gives the scalars that are stored for it.

    They are the rotation's and then plain numbers, all zero at the identity. A tangent vector
    likewise starts with its angles.
    """

    size: ClassVar[int]  # of the stored scalars
    dimension: ClassVar[int]  # of the points that it moves
    tangent_size: ClassVar[int]
    matrix_size: ClassVar[int]

    @abstractmethod
    def __iter__(self) -> Iterator[Scalar]: ...

    @classmethod
    @abstractmethod
    def rebuilt(cls, scalars: Iterable[Scalar]) -> Self: ...

    @classmethod
    @abstractmethod
    def projected(cls, numbers: Vec) -> Self:
        """Normalise stored scalars. Standard normal ones give a uniform rotation."""

    @classmethod
    @abstractmethod
    def exp(cls, xi: Vec) -> Self: ...

    @abstractmethod
    def log(self) -> Vec: ...

    @abstractmethod
    def __matmul__(self, other: Self) -> Self: ...

    @abstractmethod
    def inverse(self) -> Self: ...

    @abstractmethod
    def between(self, other: Self) -> Self:
        """Return self⁻¹ other, to full relative accuracy however close the two are."""

    @abstractmethod
    def renormalized(self) -> Self: ...

    @abstractmethod
    def apply(self, point: Vec) -> Vec: ...

    @abstractmethod
    def angle(self) -> Scalar: ...

    @abstractmethod
    def matrix(self) -> Mat: ...

    @classmethod
    @abstractmethod
    def from_matrix(cls, m: Mat, atol: float) -> Self: ...

    @classmethod
    @abstractmethod
    def hat(cls, xi: Vec) -> Mat: ...

    @classmethod
    @abstractmethod
    def vee(cls, m: Mat) -> Vec: ...

    @abstractmethod
    def adjoint(self) -> Mat: ...

    @classmethod
    @abstractmethod
    def left_jacobian(cls, xi: Vec) -> Mat: ...

    @classmethod
    @abstractmethod
    def left_jacobian_inverse(cls, xi: Vec) -> Mat: ...

    @abstractmethod
    def nlerp(self, other: Self, t: Scalar) -> Self: ...

    @classmethod
    def identity(cls) -> Self:
        return cls.rebuilt(Vec.axis(0, cls.size))

    @classmethod
    def checked(cls, xi: Vec) -> Vec:
        """Refuse a caller's tangent vector if its exp is out of range."""
        return checked_tangent(xi)

    def normalized(self) -> Self:
        """Scale the rotation's numbers back to unit length, after an optimiser moved them."""
        numbers, split = Vec(*self), self.pure_rotation().size
        return self.rebuilt([*numbers[:split].as_unit(), *numbers[split:]])

    @classmethod
    def ad(cls, xi: Vec) -> Mat:
        """Return the matrix of the bracket [ξ, ·]."""
        basis = [cls.hat(axis) for axis in Mat.identity(cls.tangent_size)]
        return Mat(*(cls.vee(cls.hat(xi) @ e - e @ cls.hat(xi)) for e in basis)).T

    @classmethod
    def decoupled_exp(cls, xi: Vec) -> Self:
        """Return the exp of the product group: the rotation does not bend the translation."""
        return cls.exp(xi)

    def decoupled_log(self) -> Vec:
        return self.log()

    def after_aligned(self, step: Self) -> Self:
        """Apply a step in the aligned frame: turn about the body's origin, and shift in space."""
        return step @ self

    def without_translation(self) -> Self:
        return self

    def is_close(self, other: Self, atol: float, eps: float) -> Condition:
        return self.between(other).angle() <= atol

    def power(self, t: Scalar) -> Self:
        return self.exp(self.log() * t)

    def to_frame(self, frame: str) -> Mat:
        """Return the matrix that takes tangent vectors from the body frame to this one."""
        return self.pose_in(frame).adjoint()

    def from_frame(self, frame: str) -> Mat:
        return self.pose_in(frame).inverse().adjoint()

    def pose_in(self, frame: str) -> Self:
        """Return the body's pose in one of the three frames."""
        one_of("frame", frame, FRAMES)
        if frame == "body":
            return self.identity()
        return self if frame == "space" else self.without_translation()

    def plus(self, xi: Vec, frame: str) -> Self:
        if frame == "space":
            return self.exp(xi) @ self
        return self @ self.exp(self.from_frame(frame) @ xi)

    def minus(self, other: Self, frame: str) -> Vec:
        return other.to_frame(frame) @ other.between(self).log()

    @classmethod
    def angular_size(cls) -> int:
        """Return how many of a tangent vector's entries are angular."""
        return 3 if cls.dimension == 3 else 1

    @classmethod
    def lengths(cls) -> range:
        """Return which of a tangent vector's entries are lengths. The others have no unit."""
        return range(cls.angular_size(), cls.angular_size())

    def pure_rotation(self) -> Element:
        """Return the rotation alone."""
        return self

    def log_scale(self) -> Scalar:
        """Return the log of the factor by which lengths grow."""
        return 0.0

    def extent(self) -> Scalar:
        """Return the size of the translation in the body's units, which sets its rounding error."""
        return 0.0

    def geodesic(self, other: Self, t: Scalar) -> Self:
        return self @ self.between(other).power(t)

    def decoupled(self, other: Self, t: Scalar) -> Self:
        return self.geodesic(other, t)


def checked_tangent(xi: Vec, name: str = "the tangent vector") -> Vec:
    require(xi.squared_norm() <= precision().largest, f"{name} is too large to square")
    return xi


def checked_factor(t: Scalar, name: str) -> Scalar:
    require(abs(t) <= sqrt(precision().largest) / 4, f"{name} is too large")
    return t


def misfit(m: Mat, rotation: Mat, atol: float) -> Scalar:
    """Return 0 if every entry of m is within `atol` of its nearest rotation's.

    Otherwise return -1 for a reflection, and 1 for anything else.
    """
    near: Condition = True
    for error in (m - rotation).flat():
        near = near & (abs(error) <= atol + 8 * precision().eps)
    return select(m.determinant() < 0, -1.0, select(near, 0.0, 1.0))


def require_fit(misfit: Scalar, atol: float, group: str) -> None:
    require(misfit >= 0, "the matrix is a reflection: its determinant is negative")
    cause = f"the matrix is not within atol={atol:g} of a rotation"
    require(misfit <= 0, f"{cause}; {group}.nearest projects any matrix")
