"""Uncertain rotations and poses."""

from __future__ import annotations

import math
from typing import Any, Generic, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ..engine.arrays import Array, standard_normal, unify
from ..engine.loops import total
from ..engine.pytrees import register_pytree
from ..groups.generic import (
    G,
    checked_group,
)
from ..groups.options import Axes, Frame, Invalid, ShapeLike, as_shape
from ..groups.pose import Pose
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from . import gaussian_kernels as kernels
from .means import karcher_mean, weighted_samples

Order: TypeAlias = Literal["rotation-first", "translation-first"] | None


class UncertainVector(NamedTuple):
    """The `mean` (..., d) and `covariance` (..., d, d) of points or directions."""

    mean: Array
    covariance: Array


class SigmaPoints(NamedTuple):
    """Group values `points` (2n + 1, ...), and their `weights` (2n + 1,), which sum to 1."""

    points: Any
    weights: Array


class Gaussian(Generic[G]):
    """A batch of uncertain rotations or poses: `mean.plus(ξ, frame=frame)` for a normal ξ.

    - `mean` (...) is a value of any group, whose tangent vectors have n entries.
    - `covariance` (..., n, n) is that of ξ, with angles in radians. It may be singular.
    - `scale_tril` (..., n, n) may take its place: a lower triangular L with no zero on its
      diagonal, for the covariance LLᵀ. That keeps small variances which the product would round
      away.
    - `frame` is that of ξ: "body", "space" or "aligned".
    - `order` is needed for poses: "rotation-first" or "translation-first". A log scale is always
      last.

    Propagation is to first order, unless stated otherwise.

    >>> r = SO3.about_z(90, degrees=True)
    >>> x = ch.Gaussian(r, np.diag([0.01, 0.04, 0.09]), frame="body")
    >>> x.covariance(frame="space").diagonal()
    array([0.04, 0.01, 0.09])
    >>> ch.Gaussian(r, scale_tril=np.diag([0.1, 0.2, 0.3]), frame="body").mahalanobis(r)
    np.float64(0.0)
    """

    __slots__ = ("_anchor", "_factor_order", "_mean", "_spread")
    __array_ufunc__ = None
    # The arguments of `Normal.stored_as`, all with one batch shape, library and float type. The
    # anchor is the body's pose in the frame of the spread, which is a covariance or its factor.
    _mean: G
    _anchor: G
    _spread: Array
    _factor_order: Order

    def __init__(
        self,
        mean: G,
        covariance: Array = None,
        *,
        scale_tril: Array = None,
        frame: Frame,
        order: Order = None,
        invalid: Invalid = "raise",
    ) -> None:
        if (covariance is None) == (scale_tril is None):
            raise TypeError("a Gaussian takes either a covariance or scale_tril")
        per_group, given = (
            (kernels.anchored, covariance)
            if scale_tril is None
            else (kernels.anchored_factor, scale_tril)
        )
        kernel = per_group[checked_group(mean)]
        anchor, own = kernel(mean._data, given, options=(frame, order), invalid=invalid)
        self._mean, self._anchor, self._spread = _unified(mean, mean._wrap(anchor), own)
        self._factor_order = None
        if scale_tril is not None:
            self._factor_order = order if isinstance(mean, Pose) else "rotation-first"

    @classmethod
    def _wrap(cls, mean: Any, anchor: Any, spread: Array, factor_order: Order = None) -> Self:
        x = object.__new__(cls)
        x._mean, x._anchor, x._spread, x._factor_order = mean, anchor, spread, factor_order
        return x

    @classmethod
    def _made_of(cls, mean: Any, anchor: Any, spread: Array, factor_order: Order = None) -> Self:
        return cls._wrap(*_unified(mean, anchor, spread), factor_order)

    @property
    def _valid_spread(self) -> Array:
        """The spread, repaired if it is a covariance that an optimiser may have changed."""
        if self._mean._leaf is None or self._factor_order is not None:
            return self._spread
        return kernels.as_valid_covariance[self._mean](self._mean._stored, self._spread)

    @property
    def _operands(self) -> tuple[Array, Array, Array]:
        return self._mean._data, self._anchor._data, self._valid_spread

    def _run(self, per_group: Any, *operands: Array, options: tuple[Any, ...] = ()) -> Any:
        options = (*options, self._factor_order)
        return per_group[self._mean](*self._operands, *operands, options=options)

    def _run_with(
        self, other: Self, per_group: Any, *operands: Array, options: tuple[Any, ...]
    ) -> Any:
        options = (*options, self._factor_order, other._factor_order)
        return per_group[self._mean](*self._operands, *other._operands, *operands, options=options)

    @classmethod
    def fit(cls, samples: G, weights: Array = None, axis: int = 0) -> Self:
        """Estimate a Gaussian from samples along a batch axis, with `weights` as in `ch.mean`.

        It has their Karcher mean, and the unbiased covariance of their logs from that mean.

        >>> x = ch.Gaussian.fit(SO2.from_angle([0.1, 0.2, 0.3]))
        >>> x.mean, x.covariance(frame="body")
        (SO2.from_angle(0.2), array([[0.01]]))
        """
        weighted = weighted_samples(samples, weights, axis)
        mean = karcher_mean(samples, weighted)
        covariance = kernels.fitted[samples](total(kernels.scatter[samples], weighted, mean))
        return cls._made_of(samples._wrap(mean), samples.identity(like=mean), covariance)

    @classmethod
    def from_euler(
        cls,
        angles: Array,
        covariance: Array,
        sequence: str,
        *,
        axes: Axes,
        degrees: bool = False,
        translation: Array = None,
        order: Order = None,
    ) -> Gaussian[Any]:
        """Take Euler angles (..., 3) and their covariance (..., 3, 3), in the letters' order.

        `degrees` holds for both. With a `translation` (..., 3) in space, the result is a pose, and
        the covariance is (..., 6, 6) in this `order`.

        >>> yaw_pitch_roll = np.diag([0.09, 0.04, 0.01])
        >>> x = ch.Gaussian.from_euler([0, 0, 0], yaw_pitch_roll, "zyx", axes="intrinsic")
        >>> x.covariance(frame="space").diagonal()
        array([0.01, 0.04, 0.09])
        """
        mean: Any = SO3.from_euler(angles, sequence, axes=axes, degrees=degrees)
        mean = mean if translation is None else SE3.from_parts(mean, translation)
        options = ((sequence, axes, degrees), order)
        anchor, own = kernels.from_euler[mean](mean._data, covariance, angles, options=options)
        return cls._made_of(mean, mean._wrap(anchor), own)

    @property
    def mean(self) -> G:
        """The mean rotations or poses (...)."""
        return self._mean

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape, which is () for a single Gaussian."""
        return self._mean.shape

    def __len__(self) -> int:
        return len(self._mean)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        mean, anchor = self._mean[index], self._anchor[index]
        spread = self._spread[(*index, slice(None), slice(None))]
        return self._wrap(mean, anchor, spread, self._factor_order)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def covariance(self, *, frame: Frame, order: Order = None) -> Array:
        """Return the covariance (..., n, n) in any frame and, for poses, either order.

        >>> x = ch.Gaussian(SO3.about_x(90, degrees=True), np.diag([0, 0, 0.01]), frame="body")
        >>> x.covariance(frame="space").diagonal()
        array([0.  , 0.01, 0.  ])
        """
        return self._run(kernels.in_frame, options=(frame, order))

    def euler_covariance(
        self, sequence: str, *, axes: Axes, degrees: bool = False, order: Order = None
    ) -> Array:
        """Return the covariance (..., n, n) of the Euler angles, and of any translation.

        This undoes `from_euler`, about the angles of `as_euler`. At gimbal lock it is an error.

        >>> x = ch.Gaussian(SO3.identity(), np.diag([0.01, 0.04, 0.09]), frame="body")
        >>> x.euler_covariance("zyx", axes="intrinsic").diagonal()
        array([0.09, 0.04, 0.01])
        """
        rotation = getattr(self._mean, "rotation", self._mean)
        if not isinstance(rotation, SO3):
            raise ValueError("only rotations and poses in space have Euler angles")
        angles = rotation.as_euler(sequence, axes=axes, degrees=degrees)
        return self._run(kernels.as_euler, angles, options=((sequence, axes, degrees), order))

    def sample(self, n: ShapeLike, rng: Any = None) -> G:
        """Draw random group values, of shape (n, ...).

        `n` may be a shape. `rng` is as in `SO3.random`.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> print(x.sample(10_000, rng=0).as_angle().std().round(2))
        0.1
        """
        shape = (*as_shape(n), *self._spread.shape[:-1])
        return self._mean._wrap(
            self._run(kernels.sample, standard_normal(rng, shape, self._spread))
        )

    def sigma_points(self) -> SigmaPoints:
        """Return the points (2n + 1, ...) and weights (2n + 1,) of the unscented transform.

        The first point is the mean. Together they have exactly this mean and covariance. No weight
        is negative.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> points, weights = x.sigma_points()
        >>> points.as_angle().round(3), weights.round(3)
        (array([ 0.   ,  0.173, -0.173]), array([0.667, 0.167, 0.167]))
        """
        n = self._spread.shape[-1]
        spread = max(n, 3)  # n + κ, with the κ = 3 - n of Julier and Uhlmann unless it is negative
        offsets = np.concatenate([np.zeros((1, n)), np.eye(n), -np.eye(n)]) * math.sqrt(spread)
        offsets = offsets.reshape((2 * n + 1, *(1,) * len(self.shape), n))
        weights = [1 - n / spread] + [0.5 / spread] * (2 * n)
        _, (offsets, weights) = unify([offsets, weights], like=self._spread)
        return SigmaPoints(self._mean._wrap(self._run(kernels.sample, offsets)), weights)

    def mahalanobis(self, g: G) -> Array:
        """Return how many standard deviations (...) lie between the mean and the values `g`.

        It is infinite for a value that a singular covariance rules out.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> print(x.mahalanobis(SO2.from_angle(0.3)).round(9))
        3.0
        """
        return self._run(kernels.mahalanobis, self._mean._data_of(g))

    def log_prob(self, g: G) -> Array:
        """Return the log density (...) of the body-frame ξ that leads from the mean to `g`.

        For a singular covariance, it is the density within the directions that have variance.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> print(x.log_prob(SO2.from_angle(0.1)).round(4))
        0.8836
        """
        return self._run(kernels.log_density, self._mean._data_of(g))

    def inv(self) -> Self:
        """Return the distribution of the inverse. This is exact, and no approximation.

        >>> ch.Gaussian(SO2.from_angle(0.5), [[0.01]], frame="body").inv().mean
        SO2.from_angle(-0.5)
        """
        mean = self._mean.inv()
        return self._wrap(mean, self._anchor.compose(mean), self._valid_spread, self._factor_order)

    def compose(
        self,
        other: Self | G,
        *,
        method: Literal["first-order", "fourth-order"] = "first-order",
        cross_covariance: Array = None,
        frame: Frame | None = None,
        order: Order = None,
    ) -> Self:
        """Return the distribution of the product `self @ other`, which applies `other` first.

        `other` is a Gaussian or an exact value. The two are independent, unless `cross_covariance`
        (..., n, n) gives `E[ξ_self ξ_otherᵀ]`, in `frame` and `order`. The fourth-order method
        (Barfoot and Furgale, 2014) is closer at wide spreads, and needs independence.

        >>> names = dict(frame="body", order="rotation-first")
        >>> turn = ch.Gaussian(SE2.identity(), np.diag([0.01, 0, 0]), **names)
        >>> (turn @ SE2.from_translation([2, 0])).covariance(**names)
        array([[0.01, 0.  , 0.02],
               [0.  , 0.  , 0.  ],
               [0.02, 0.  , 0.04]])
        """
        if not isinstance(other, Gaussian):
            mean, anchor = self._mean.compose(other), self._anchor.compose(other)
            return self._made_of(mean, anchor, self._valid_spread, self._factor_order)
        mean = self._mean.compose(other._mean)
        are_factors = self._factor_order is not None and other._factor_order is not None
        if are_factors and cross_covariance is None and method == "first-order":
            factor = self._run_with(other, kernels.composed_factor, options=(self._factor_order,))
            return self._made_of(mean, other._anchor, factor, self._factor_order)
        if cross_covariance is None:
            covariance = self._run_with(other, kernels.composed, options=(method,))
        elif method == "first-order":
            covariance = self._run_with(
                other, kernels.correlated, cross_covariance, options=(frame, order)
            )
        else:
            raise ValueError("a cross-covariance works with the first-order method only")
        return self._made_of(mean, other._anchor, covariance)

    def __matmul__(self, other: Self | G) -> Self:
        return NotImplemented if hasattr(other, "poses") else self.compose(other)

    def __rmatmul__(self, other: G) -> Self:
        return self._made_of(
            checked_group(other).compose(self._mean),
            self._anchor,
            self._valid_spread,
            self._factor_order,
        )

    def apply(self, points: Array, covariance: Array = None) -> UncertainVector:
        """Transform points (..., d), and return their `mean` (..., d) and `covariance` (..., d, d).

        The points may have a `covariance` (..., d, d) of their own, independent of this one.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> x.apply([2, 0]).covariance.diagonal()
        array([0.  , 0.04])
        """
        if covariance is None:
            return UncertainVector(*self._run(kernels.applied, points, options=(False,)))
        return UncertainVector(*self._run(kernels.applied_to_uncertain, points, covariance))

    def apply_direction(self, directions: Array) -> UncertainVector:
        """Like `apply`, for vectors (..., d) such as normals, which are not translated.

        Only the scale of a Sim3 changes their length.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> x.apply_direction([0, 1]).covariance.diagonal()
        array([0.01, 0.  ])
        """
        return UncertainVector(*self._run(kernels.applied, directions, options=(True,)))

    def with_clock_error(self, velocity: Array, sigma: Array, *, frame: Frame) -> Self:
        """Add the uncertainty of a value that moves, and whose time is not known exactly.

        `velocity` (..., n) is a tangent vector in `frame`, per unit of time. `sigma` (...) is the
        standard deviation of the time, in that unit.

        >>> x = ch.Gaussian(SO2.identity(), [[0.01]], frame="body")
        >>> x.with_clock_error([20], 0.01, frame="body").covariance(frame="body")
        array([[0.05]])
        """
        spread = self._run(kernels.clock, velocity, sigma, options=(frame, self._factor_order))
        return self._made_of(self._mean, self._anchor, spread, self._factor_order)

    def __repr__(self) -> str:
        covariance = self.covariance(frame="body", order="rotation-first")
        return f"Gaussian(\n{self._mean!r},\n{covariance!r},\nframe='body', order='rotation-first')"

    def __getstate__(self) -> dict[str, Any]:
        parts = {"mean": self._mean, "anchor": self._anchor, "spread": self._spread}
        return parts | {"factor_order": self._factor_order}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._mean, self._anchor = state["mean"], state["anchor"]
        self._spread, self._factor_order = state["spread"], state["factor_order"]


def _unified(mean: Any, anchor: Any, covariance: Array) -> tuple[Any, Any, Array]:
    """Broadcast and convert the parts."""
    data = mean._stored
    is_alike = type(data) is type(anchor._stored) is type(covariance)
    is_alike = is_alike and data.itemsize == anchor._stored.itemsize == covariance.itemsize
    if is_alike and data.shape == anchor._stored.shape and data.shape[:-1] == covariance.shape[:-2]:
        return mean, anchor, covariance
    backend, (covariance, _) = unify([covariance, data])
    batch = np.broadcast_shapes(mean.shape, tuple(covariance.shape[:-2]))
    mean, anchor = (g.like(covariance).broadcast_to(batch) for g in (mean, anchor))
    return mean, anchor, backend.xp.broadcast_to(covariance, (*batch, *covariance.shape[-2:]))


register_pytree(
    Gaussian,
    lambda x: (x._mean, x._anchor, x._spread),
    lambda order, mean, anchor, spread: Gaussian._wrap(mean, anchor, spread, order or None),
    lambda x: x._factor_order or "",
)
