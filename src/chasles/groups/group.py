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
        """Return the identity, with this batch shape.

        It has the array library, device and float type of `like`, and is otherwise float64 on
        NumPy.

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
        """Apply the exponential map to tangent vectors (..., n), giving a batch (...).

        That is the motion in unit time at the constant velocity `xi`. Its angular part comes first,
        in radians. For rotations, `xi` is the rotation vector.

        >>> SE2.exp([np.pi, np.pi, 0]).translation.round(6)
        array([0., 2.])
        """
        return cls._wrap(cls._kernels.exp(xi, invalid=invalid))

    def log(self) -> Array:
        """Return the logarithm: the tangent vectors (..., n) that `exp` maps to these values.

        The angular part comes first, and is at most π radians long.

        >>> SO3.about_z(0.25).log()
        array([0.  , 0.  , 0.25])
        """
        return self._kernels.log(self._data)

    def compose(self, other: Self) -> Self:
        """Return the product that applies `other` first, and then this. The same as `self @ other`.

        Both are of one group, and their batch shapes broadcast.

        >>> turn = SE2.from_rotation(SO2.from_angle(90, degrees=True))
        >>> turn.compose(SE2.from_translation([1, 0])).translation
        array([0., 1.])
        """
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
        """Return the inverse of each item, so that `g @ g.inv()` is the identity.

        >>> SO3.about_z(0.25).inv().log() + 0
        array([ 0.  ,  0.  , -0.25])
        """
        return self._wrap(self._kernels.inv(self._data))

    def power(self, t: Array, *, invalid: Invalid = "raise") -> Self:
        """Repeat each motion `t` times, as exp(t log g). The same as `self ** t`.

        The exponents (...) may be fractions or negative, and broadcast with the batch.

        >>> (SO2.from_angle(0.5) ** [0, 0.5, -2]).as_angle()
        array([ 0.  ,  0.25, -1.  ])
        """
        return self._wrap(self._kernels.power(self._data, t, invalid=invalid))

    def __pow__(self, t: Array) -> Self:
        return self.power(t)

    def apply(self, points: Array) -> Array:
        """Transform points (..., d) from the body's coordinates to those of space.

        Each item moves its own point: the batch shapes broadcast. For one cloud (N, d) per item,
        use `g[:, None].apply(clouds)`. A point that is NaN stays NaN.

        >>> SO3.about_z(90, degrees=True).apply([[1, 0, 0], [0, 0, 1]])
        array([[0., 1., 0.],
               [0., 0., 1.]])
        """
        return self._kernels.apply(self._data, points)

    @classmethod
    def from_matrix(
        cls, matrix: Array, atol: float = DEFAULT_ATOL, *, invalid: Invalid = "raise"
    ) -> Self:
        """Take rotation matrices (..., d, d) that act on column vectors.

        The result is the nearest rotation. It is an error if an entry is further than `atol` from
        that rotation's.

        >>> SO2.from_matrix([[0.9553, -0.2955], [0.2955, 0.9553]])
        SO2.from_angle(0.29999148)
        """
        options = (tolerance(atol),)
        return cls._wrap(cls._kernels.from_matrix(matrix, options=options, invalid=invalid))

    def as_matrix(self) -> Array:
        """Return rotation matrices (..., d, d), or for poses homogeneous ones (..., d + 1, d + 1).

        They act on column vectors.

        >>> SE2.from_translation([5, 6]).as_matrix() + 0
        array([[1., 0., 5.],
               [0., 1., 6.],
               [0., 0., 1.]])
        """
        return self._kernels.as_matrix(self._data)

    @classmethod
    def hat(cls, xi: Array) -> Array:
        """Write tangent vectors (..., n) as matrices of the Lie algebra, shaped as in `as_matrix`.

        >>> SO3.hat([1, 2, 3])
        array([[ 0., -3.,  2.],
               [ 3.,  0., -1.],
               [-2.,  1.,  0.]])
        """
        return cls._kernels.hat(xi)

    @classmethod
    def vee(cls, matrix: Array) -> Array:
        """Read tangent vectors (..., n) from matrices of the Lie algebra, which undoes `hat`.

        Of the rotation block, only the antisymmetric part counts.

        >>> SO3.vee([[0, -3, 2], [3, 0, -1], [-2, 1, 0]])
        array([1., 2., 3.])
        """
        return cls._kernels.vee(matrix)

    @classmethod
    def ad(cls, xi: Array) -> Array:
        """Return the matrices (..., n, n) of the Lie bracket with tangent vectors (..., n).

        `ad(a) @ b` is [a, b], which on SO3 is the cross product.

        >>> SO3.ad([1, 0, 0]) @ [0, 1, 0]
        array([0., 0., 1.])
        """
        return cls._kernels.ad(xi)

    def adjoint(self) -> Array:
        """Return the adjoints (..., n, n), which take tangent vectors from the body frame to space.

        >>> SE2.from_translation([2, 0]).adjoint() @ [1, 0, 0]
        array([ 1.,  0., -2.])
        """
        return self._kernels.adjoint(self._data)

    @classmethod
    def left_jacobian(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the J (..., n, n) for which exp(ξ + δ) ≈ exp(Jδ) exp(ξ), at ξ (..., n).

        >>> SO3.left_jacobian([0, 0, np.pi / 2])[0].round(3) + 0
        array([ 0.637, -0.637,  0.   ])
        """
        return cls._kernels.left_jacobian(xi, invalid=invalid)

    @classmethod
    def right_jacobian(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the J (..., n, n) for which exp(ξ + δ) ≈ exp(ξ) exp(Jδ), at ξ (..., n).

        >>> SO3.right_jacobian([0, 0, np.pi / 2])[0].round(3) + 0
        array([0.637, 0.637, 0.   ])
        """
        return cls._kernels.right_jacobian(xi, invalid=invalid)

    @classmethod
    def left_jacobian_inv(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the inverse (..., n, n) of `left_jacobian` at ξ (..., n).

        It grows without bound as the angle nears a full turn.

        >>> SO3.left_jacobian_inv([0, 0, np.pi / 2])[0].round(3) + 0
        array([0.785, 0.785, 0.   ])
        """
        return cls._kernels.left_jacobian_inv(xi, invalid=invalid)

    @classmethod
    def right_jacobian_inv(cls, xi: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the inverse (..., n, n) of `right_jacobian` at ξ (..., n).

        It grows without bound as the angle nears a full turn.

        >>> SO3.right_jacobian_inv([0, 0, np.pi / 2])[0].round(3) + 0
        array([ 0.785, -0.785,  0.   ])
        """
        return cls._kernels.right_jacobian_inv(xi, invalid=invalid)

    def plus(self, xi: Array, *, frame: Frame, invalid: Invalid = "raise") -> Self:
        """Move each item by a tangent vector (..., n), whose angular part is in radians.

        - `frame="body"` gives g exp(ξ): ξ is measured at the body's origin, along the body's axes.
        - `frame="space"` gives exp(ξ) g: ξ is measured at the origin of space, along its axes.
        - With `frame="aligned"`, ξ is measured at the body's origin, along the axes of space.

        >>> facing_y = SE2.from_parts(SO2.from_angle(90, degrees=True), [5, 0])
        >>> facing_y.plus([0, 1, 0], frame="body").translation
        array([5., 1.])
        """
        return self._wrap(self._kernels.plus(self._data, xi, options=(frame,), invalid=invalid))

    def minus(self, other: Self, *, frame: Frame) -> Array:
        """Return the tangent vectors (..., n) that lead from `other` to this value.

        This undoes `plus`: `other.plus(ξ, frame=frame)` is `self`. Angles are in radians.

        >>> SO3.about_z(0.75).minus(SO3.about_z(0.25), frame="body").round(9) + 0
        array([0. , 0. , 0.5])
        """
        return self._kernels.minus(self._data, self._data_of(other), options=(frame,))

    def angle(self, *, degrees: bool = False) -> Array:
        """Return the angle of rotation (...), from 0 to π radians, or to 180 with `degrees`.

        >>> SO3.about_z([30, 270], degrees=True).angle(degrees=True).round(9)
        array([30., 90.])
        """
        return self._kernels.angle(self._data, options=(units_per_radian(degrees),))

    def angle_to(self, other: Self, *, degrees: bool = False) -> Array:
        """Return the angle (...) between two orientations, from 0 to π radians, or in `degrees`.

        >>> a, b = SO3.about_z(170, degrees=True), SO3.about_z(-170, degrees=True)
        >>> print(a.angle_to(b, degrees=True).round(9))
        20.0
        """
        options = (units_per_radian(degrees),)
        return self._kernels.angle_to(self._data, self._data_of(other), options=options)

    def distance(self, other: Self) -> Array:
        """Return the length (...) of `minus` in the body frame.

        For rotations this is the angle. For poses it weighs a radian as one unit of length.

        >>> print(SE2.identity().distance(SE2.from_translation([3, 4])))
        5.0
        """
        return self._kernels.distance(self._data, self._data_of(other))

    def isclose(self, other: Self, atol: float | None = None) -> Array:
        """Tell for each item (...) whether it equals that of `other`, within `atol`.

        `atol` bounds both the angle between them, in radians, and the distance between their
        origins. It defaults to 1e-9, or 1e-5 in float32. Rounding in large translations is allowed
        for.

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
