"""The operations that all groups have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from ..engine.arrays import Array, standard_normal, unify
from ..engine.graph import PRECISIONS
from ..formulas.ratios import units_per_radian
from ..formulas.representations import DEFAULT_ATOL
from .batch import Batch, array_of
from .options import Frame, Invalid, ShapeLike, as_shape, tolerance


class Group(Batch):
    """A batch of rotations or poses, of any shape.

    Below, n is the size of a tangent vector (1 on SO2, 3 on SO3 and SE2, 6 on SE3, 7 on Sim3),
    and d that of a point. Tangent vectors put rotation first. With `invalid="nan"`, an item that
    would raise a `ValueError` becomes NaN instead.
    """

    __slots__ = ()

    @classmethod
    def identity(cls, shape: ShapeLike = (), like: Array = None) -> Self:
        """Return the identity, with the library, device and float type of `like`.

        >>> SO3.identity()
        SO3.from_wxyz([1., 0., 0., 0.])
        """
        numbers = [1.0] + [0.0] * (cls._kernels.kind.size - 1)
        return cls._wrap(unify([numbers], like=array_of(like))[1][0]).broadcast_to(shape)

    @classmethod
    def random(cls, shape: ShapeLike = (), rng: Any = None, like: Array = None) -> Self:
        """Draw uniform rotations, with standard normal translations and log scales.

        `rng` is a seed, a NumPy or PyTorch generator, or a JAX key. Without one, a tensor as
        `like` draws from PyTorch's own generator.

        >>> SE3.random((2, 5), rng=0).shape
        (2, 5)
        """
        numbers = standard_normal(rng, (*as_shape(shape), cls._kernels.kind.size), array_of(like))
        return cls._wrap(cls._kernels.projected(numbers))

    @classmethod
    def exp(cls, xi: Array, *, invalid: Invalid = "raise") -> Self:
        """Follow tangent vectors (..., n) from the identity for unit time.

        >>> SE2.exp([np.pi, np.pi, 0]).translation.round(6)
        array([0., 2.])
        """
        return cls._wrap(cls._kernels.exp(xi, invalid=invalid))

    def log(self) -> Array:
        """Return the tangent vectors (..., n) that `exp` maps here, turning by at most π.

        >>> SO3.about_z(0.25).log()
        array([0.  , 0.  , 0.25])
        """
        return self._kernels.log(self._data)

    def compose(self, other: Self) -> Self:
        """Apply `other` first, then this. The same as `self @ other`."""
        return self._wrap(self._kernels.compose(self._data, self._data_of(other)))

    def __matmul__(self, other: Self) -> Self:
        if type(other) is type(self):
            return self._wrap(self._kernels.compose(self._data, other._data))
        if hasattr(other, "covariance") or hasattr(other, "poses"):
            return NotImplemented
        if not isinstance(other, Batch):
            raise TypeError("@ composes two values of one group; to move points, use .apply")
        return self.compose(other)

    def inv(self) -> Self:
        """Return the inverse."""
        return self._wrap(self._kernels.inv(self._data))

    def power(self, t: Array, *, invalid: Invalid = "raise") -> Self:
        """Return exp(t log(g)), for exponents (...). The same as `self ** t`.

        >>> (SO2.from_angle(0.5) ** [0, 0.5, -2]).as_angle()
        array([ 0.  ,  0.25, -1.  ])
        """
        return self._wrap(self._kernels.power(self._data, t, invalid=invalid))

    def __pow__(self, t: Array) -> Self:
        return self.power(t)

    def apply(self, points: Array) -> Array:
        """Move points (..., d), item by item. A missing point, as NaN, stays NaN.

        For one cloud per item, of shape (B, N, d), use `g[:, None].apply(clouds)`.

        >>> SO3.about_z(90, degrees=True).apply([[1, 0, 0], [0, 0, 1]])
        array([[0., 1., 0.],
               [0., 0., 1.]])
        """
        return self._kernels.apply(self._data, points)

    @classmethod
    def from_matrix(
        cls, matrix: Array, atol: float = DEFAULT_ATOL, *, invalid: Invalid = "raise"
    ) -> Self:
        """Take rotation matrices, or homogeneous ones for poses, that act on column vectors.

        The result is the nearest rotation. It is an error if an entry is further than `atol`
        from that rotation's.

        >>> SO2.from_matrix([[0.9553, -0.2955], [0.2955, 0.9553]])
        SO2.from_angle(0.29999148)
        """
        options = (tolerance(atol),)
        return cls._wrap(cls._kernels.from_matrix(matrix, options=options, invalid=invalid))

    def as_matrix(self) -> Array:
        """Return rotation matrices, or homogeneous ones for poses."""
        return self._kernels.as_matrix(self._data)

    @classmethod
    def hat(cls, xi: Array) -> Array:
        """Write tangent vectors (..., n) as matrices of the Lie algebra.

        >>> SO3.hat([1, 2, 3])
        array([[ 0., -3.,  2.],
               [ 3.,  0., -1.],
               [-2.,  1.,  0.]])
        """
        return cls._kernels.hat(xi)

    @classmethod
    def vee(cls, matrix: Array) -> Array:
        """Undo `hat`. Of the rotation block, only the antisymmetric part counts."""
        return cls._kernels.vee(matrix)

    @classmethod
    def ad(cls, xi: Array) -> Array:
        """Return the matrices (..., n, n) of the Lie bracket: `ad(a) @ b` is [a, b]."""
        return cls._kernels.ad(xi)

    def adjoint(self) -> Array:
        """Return the matrices (..., n, n) that take tangent vectors from body to space."""
        return self._kernels.adjoint(self._data)

    @classmethod
    def left_jacobian(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return J (..., n, n) such that exp(ξ + δ) ≈ exp(Jδ) exp(ξ)."""
        return cls._kernels.left_jacobian(xi, invalid=invalid)

    @classmethod
    def right_jacobian(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return J (..., n, n) such that exp(ξ + δ) ≈ exp(ξ) exp(Jδ)."""
        return cls._kernels.right_jacobian(xi, invalid=invalid)

    @classmethod
    def left_jacobian_inv(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the inverse of `left_jacobian`. It grows without bound towards a full turn."""
        return cls._kernels.left_jacobian_inv(xi, invalid=invalid)

    @classmethod
    def right_jacobian_inv(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the inverse of `right_jacobian`. It grows without bound towards a full turn."""
        return cls._kernels.right_jacobian_inv(xi, invalid=invalid)

    def plus(self, xi: Array, *, frame: Frame, invalid: Invalid = "raise") -> Self:
        """Move by tangent vectors (..., n) given in the body, space or aligned frame.

        >>> facing_y = SE2.from_parts(SO2.from_angle(90, degrees=True), [5, 0])
        >>> facing_y.plus([0, 1, 0], frame="body").translation
        array([5., 1.])
        """
        return self._wrap(self._kernels.plus(self._data, xi, options=(frame,), invalid=invalid))

    def minus(self, other: Self, *, frame: Frame) -> Array:
        """Return the ξ (..., n) for which `other.plus(ξ, frame=frame)` is this value."""
        return self._kernels.minus(self._data, self._data_of(other), options=(frame,))

    def angle(self, *, degrees: bool = False) -> Array:
        """Return the angle of rotation (...), from 0 to π."""
        return self._kernels.angle(self._data, options=(units_per_radian(degrees),))

    def angle_to(self, other: Self, *, degrees: bool = False) -> Array:
        """Return the angle (...) between two orientations, from 0 to π.

        >>> a, b = SO3.about_z(170, degrees=True), SO3.about_z(-170, degrees=True)
        >>> print(a.angle_to(b, degrees=True).round(9))
        20.0
        """
        options = (units_per_radian(degrees),)
        return self._kernels.angle_to(self._data, self._data_of(other), options=options)

    def distance(self, other: Self) -> Array:
        """Return the length (...) of `minus` in the body frame.

        For rotations this is the angle. For poses it weighs a radian as one unit of length.
        """
        return self._kernels.distance(self._data, self._data_of(other))

    def isclose(self, other: Self, atol: float | None = None) -> Array:
        """Tell for each item whether the angle, and the distance between origins, are small.

        `atol` defaults to 1e-9, or 1e-5 in float32. Rounding in large translations is allowed for.

        >>> bool(SO3.from_wxyz([1, 2, 3, 4]).isclose(SO3.from_wxyz([-1, -2, -3, -4])))
        True
        """
        a, b = self._data, self._data_of(other)
        size = min(a.itemsize, b.itemsize)
        atol = (1e-5 if size == 4 else 1e-9) if atol is None else tolerance(atol)
        return self._kernels.isclose(a, b, options=(atol, PRECISIONS[size].eps)) > 0

    def _factors(self) -> list[Group]:
        """Split into values that each have one unit: the rotation, then any translation."""
        return [self]

    @classmethod
    def _from_factors(cls, factors: Sequence[Any]) -> Self:
        return factors[0]
