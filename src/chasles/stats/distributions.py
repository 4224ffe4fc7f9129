"""Distributions on SO3 that hold at any spread. Densities are relative to the uniform one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..engine.arrays import Array, detached, in_float64, standard_normal, unify
from ..engine.kernel import Kernel
from ..engine.loops import total
from ..engine.pytrees import register_pytree
from ..formulas.distributions import fisher, heat_kernel
from ..formulas.distributions.rejection import SEEDS
from ..formulas.operands import element, matrix, scalar, vector
from ..formulas.so3 import Rotation3
from ..groups.options import Frame, Invalid, QuaternionOrder, ShapeLike, as_shape, check_broadcast
from ..groups.so3 import SO3
from .means import Axis, mean, weighted_samples

_F, _SIGMA, _WEIGHT = matrix("f", 3), scalar("sigma"), scalar("the weights")
_R, _MEAN = element("the rotation", Rotation3), element("the mean", Rotation3)
_AXES, _SEEDS = matrix("the distribution", 4), vector("the seeds", SEEDS)

_checked_f = Kernel("MatrixFisher", fisher.checked, _F)
_from_bingham = Kernel("MatrixFisher.from_bingham", fisher.from_bingham, matrix("the matrix", 4))
_as_bingham = Kernel("MatrixFisher.as_bingham", fisher.as_bingham, _F)
_fisher_mode = Kernel("MatrixFisher.mode", Rotation3.nearest, _F)
_fisher_density = Kernel("MatrixFisher.log_prob", fisher.log_density, _F, _R)
_standard_form = Kernel("MatrixFisher.log_prob", fisher.as_standard, _F)
_standard_density = Kernel(
    "MatrixFisher.log_prob",
    lambda axes, d, constant, r: fisher.Bingham(axes, d, constant).log_density(r),
    *(_AXES, _AXES, scalar("the distribution"), _R),
)
_fisher_score = Kernel("MatrixFisher.score", fisher.score, _F, _R)
_fisher_entropy = Kernel("MatrixFisher.entropy", fisher.entropy, _F)
_envelope = Kernel("MatrixFisher.sample", fisher.envelope, _F)
_fisher_sample = Kernel(
    "MatrixFisher.sample", fisher.sample, _AXES, vector("the eigenvalues", 4), scalar("b"), _SEEDS
)
_scatter = Kernel("MatrixFisher.fit", fisher.scatter_terms, _R, _WEIGHT)
_fisher_fit = Kernel("MatrixFisher.fit", fisher.fitted, matrix("the samples", 4))

_checked_sigma = Kernel("IsotropicGaussian", heat_kernel.checked, _MEAN, _SIGMA)
_heat_density = Kernel("IsotropicGaussian.log_prob", heat_kernel.log_density, _MEAN, _SIGMA, _R)
_heat_score = Kernel("IsotropicGaussian.score", heat_kernel.score, _MEAN, _SIGMA, _R)
_heat_entropy = Kernel("IsotropicGaussian.entropy", heat_kernel.entropy_term, scalar("θ"), _SIGMA)
_heat_sample = Kernel("IsotropicGaussian.sample", heat_kernel.sample, _MEAN, _SIGMA, _SEEDS)
_spread = Kernel("IsotropicGaussian.fit", heat_kernel.spread_term, _R, _WEIGHT, _MEAN)
_heat_fit = Kernel("IsotropicGaussian.fit", heat_kernel.fitted_sigma, scalar("the samples"))


def _in_float64(function: Any, *operands: Array) -> Array:
    return in_float64(lambda _, *wide: [function(*wide)], *operands)[0]


class _Distribution:
    """A batch of distributions. Each of its parts has the batch shape, and then `_item_ranks`."""

    __slots__ = ("_parts",)
    __array_ufunc__ = None
    _parts: Sequence[Array]
    _item_ranks: tuple[int, ...]

    @classmethod
    def _wrap(cls, *parts: Array) -> Self:
        distribution = object.__new__(cls)
        distribution._parts = parts
        return distribution

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape, which is () for a single distribution."""
        shape = tuple(self._parts[0].shape)
        return shape[: len(shape) - self._item_ranks[0]]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"a single {type(self).__name__} has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        pairs = zip(self._parts, self._item_ranks, strict=True)
        return self._wrap(*[x[(*index, *[slice(None)] * rank)] for x, rank in pairs])

    def _sample(self, function: Any, operands: Sequence[Array], n: ShapeLike, rng: Any) -> SO3:
        seeds = standard_normal(rng, (*as_shape(n), *self.shape, SEEDS), operands[0])
        return SO3._wrap(_in_float64(function, *[detached(x) for x in operands], seeds))


class MatrixFisher(_Distribution):
    """The density ∝ exp tr(fᵀR), for any matrices `f` (..., 3, 3).

    Zero is uniform. `k * r.as_matrix()` has its mode at r, and for large k a variance of 1/(2k)
    about each axis. `k * np.outer(a, b)` turns the body's axis b towards a, and leaves the turn
    about it free.

    >>> bottle = ch.MatrixFisher(50 * np.outer([0, 0, 1], [0, 0, 1]))
    >>> bottle.log_prob(SO3.about_z([0, 1, 2])).round(4)
    array([4.6052, 4.6052, 4.6052])
    """

    __slots__ = ()
    _item_ranks = (2,)

    def __init__(self, f: Array, *, invalid: Invalid = "raise") -> None:
        self._parts = (_checked_f(f, invalid=invalid),)

    @classmethod
    def from_bingham(cls, a: Array, *, order: QuaternionOrder, invalid: Invalid = "raise") -> Self:
        """Take the density ∝ exp(qᵀ a q) of unit quaternions, for matrices `a` (..., 4, 4).

        >>> ch.MatrixFisher.from_bingham(np.diag([3, -1, -1, -1]), order="wxyz").f
        array([[1., 0., 0.],
               [0., 1., 0.],
               [0., 0., 1.]])
        """
        return cls._wrap(_from_bingham(a, options=(order,), invalid=invalid))

    def as_bingham(self, *, order: QuaternionOrder) -> Array:
        """Return the symmetric `a` (..., 4, 4) of trace zero for which qᵀ a q is tr(fᵀR).

        >>> ch.MatrixFisher(np.eye(3)).as_bingham(order="xyzw").diagonal()
        array([-1., -1., -1.,  3.])
        """
        return _as_bingham(*self._parts, options=(order,))

    @classmethod
    def fit(cls, samples: SO3, weights: Array = None, axis: Axis = 0) -> Self:
        """Maximise the likelihood of the samples. The arguments are those of `ch.mean`.

        The samples must spread about all three axes, which takes four or more. First derivatives
        are exact, and higher ones are not.

        >>> samples = ch.MatrixFisher(5 * np.eye(3)).sample(20_000, rng=0)
        >>> ch.MatrixFisher.fit(samples).f.diagonal().round()
        array([5., 5., 5.])
        """
        weighted = weighted_samples(SO3._checked(samples), weights, axis)
        return cls._wrap(_in_float64(lambda *x: _fisher_fit(total(_scatter, x)), *weighted))

    @property
    def f(self) -> Array:
        """A copy of the parameter (..., 3, 3)."""
        return self._parts[0] * 1

    @property
    def mode(self) -> SO3:
        """The most likely rotation (...), or one of them where several tie."""
        return SO3._wrap(_fisher_mode(*self._parts))

    def log_prob(self, r: SO3) -> Array:
        """Return the log density (...) at rotations `r`, which broadcast with the batch.

        It is zero everywhere for the uniform distribution. The normalising constant is the
        inverse Laplace transform of Kume and Wood (2005), taken along Talbot's contour.

        >>> ch.MatrixFisher(np.eye(3)).log_prob(SO3.about_x([0, 90], degrees=True)).round(3)
        array([2.373, 0.373])
        """
        data, own = SO3._data_of(r), self.shape
        shapes = {"the distribution": own, "the rotation": r.shape}
        if r.shape == own or check_broadcast("MatrixFisher.log_prob", shapes) == own:
            return _in_float64(_fisher_density, *self._parts, data)
        # One normalising constant serves many rotations.
        return _in_float64(
            lambda f, q: _standard_density(*_standard_form(f), q), *self._parts, data
        )

    def score(self, r: SO3, *, frame: Frame) -> Array:
        """Return the gradient (..., 3) of `log_prob(r.plus(ξ, frame=frame))` at ξ = 0.

        >>> ch.MatrixFisher(np.eye(3)).score(SO3.about_x(90, degrees=True), frame="body") + 0
        array([-2.,  0.,  0.])
        """
        return _fisher_score(*self._parts, SO3._data_of(r), options=(frame,))

    def entropy(self) -> Array:
        """Return minus the mean of `log_prob` (...): zero if uniform, and otherwise negative.

        >>> ch.MatrixFisher([0.1 * np.eye(3), 10 * np.eye(3)]).entropy().round(2)
        array([-0.01, -4.57])
        """
        return _in_float64(_fisher_entropy, *self._parts)

    def sample(self, n: ShapeLike, rng: Any = None) -> SO3:
        """Draw exact samples (n, ...), without gradients. `rng` is as in `SO3.random`.

        This is rejection sampling from an angular central Gaussian (Kent, Ganeiber and Mardia,
        2018).

        >>> ch.MatrixFisher(np.ones((5, 3, 3))).sample(100, rng=0).shape
        (100, 5)
        """
        return self._sample(
            lambda f, seeds: _fisher_sample(*_envelope(f), seeds), self._parts, n, rng
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"f": self._parts[0]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._parts = (state["f"],)

    def __repr__(self) -> str:
        return f"MatrixFisher(\n{self._parts[0]!r})"


class IsotropicGaussian(_Distribution):
    """IGSO(3): where Brownian motion from `mean` (...) ends, as in diffusion models.

    For small `sigma` (...), the turn about each axis has that standard deviation. Variances add
    under composition at any size, and from σ = 3 on the distribution is nearly uniform.

    >>> noise = ch.IsotropicGaussian(SO3.identity(), 0.1)
    >>> noise.score(SO3.about_x(0.05), frame="body").round(2) + 0
    array([-5.,  0.,  0.])
    """

    __slots__ = ()
    _item_ranks = (0, 0)

    def __init__(self, mean: SO3, sigma: Array, *, invalid: Invalid = "raise") -> None:
        centre, sigma = _checked_sigma(SO3._data_of(mean), sigma, invalid=invalid)
        self._parts = SO3._wrap(centre), sigma

    @property
    def _operands(self) -> tuple[Array, Array]:
        return self._parts[0]._data, self._parts[1]

    @classmethod
    def fit(cls, samples: SO3, weights: Array = None, axis: Axis = 0) -> Self:
        """Match the samples' mean matrix, exp(-σ²) times the mean. Arguments are as in `ch.mean`.

        This agrees with the maximum of the likelihood in the limits of small and of large σ.

        >>> samples = ch.IsotropicGaussian(SO3.about_z(1.0), 0.3).sample(10_000, rng=0)
        >>> print(ch.IsotropicGaussian.fit(samples).sigma.round(2))
        0.3
        """
        weighted = weighted_samples(SO3._checked(samples), weights, axis)
        centre = mean(samples, weights, axis, "chordal")
        return cls._wrap(centre, _heat_fit(total(_spread, weighted, centre._data)))

    @property
    def mean(self) -> SO3:
        """The centre (...) from which the diffusion starts."""
        return self._parts[0]

    @property
    def mode(self) -> SO3:
        """The most likely rotation (...), which is the mean."""
        return self.mean

    @property
    def sigma(self) -> Array:
        """A copy of σ (...)."""
        return self._parts[1] * 1

    def log_prob(self, r: SO3) -> Array:
        """Return the log density (...) at rotations `r`, which broadcast with the batch.

        It tends to zero everywhere as σ grows.

        >>> ch.IsotropicGaussian(SO3.identity(), 0.5).log_prob(SO3.about_x([0, 0.5])).round(2)
        array([3.72, 3.23])
        """
        return _heat_density(*self._operands, SO3._data_of(r))

    def score(self, r: SO3, *, frame: Frame) -> Array:
        """Return the gradient (..., 3) of `log_prob(r.plus(ξ, frame=frame))` at ξ = 0.

        This is what a diffusion model learns to predict.

        >>> noise = ch.IsotropicGaussian(SO3.identity(), [0.1, 0.2])
        >>> noise.score(SO3.about_z(0.1), frame="space")[:, 2].round(1)
        array([-10. ,  -2.5])
        """
        return _heat_score(*self._operands, SO3._data_of(r), options=(frame,))

    def entropy(self) -> Array:
        """Return minus the mean of `log_prob` (...), which rises to zero with σ.

        >>> ch.IsotropicGaussian(SO3.identity(), [0.1, 1.0]).entropy().round(2)
        array([-7.02, -0.52])
        """
        count, sigma = heat_kernel.ENTROPY_NODES, self._parts[1]
        shares = ((np.arange(count) + 0.5) / count).reshape((count, *[1] * len(self.shape)))
        return total(_heat_entropy, unify([shares], like=sigma)[1], sigma)

    def sample(self, n: ShapeLike, rng: Any = None) -> SO3:
        """Draw exact samples (n, ...), without gradients. `rng` is as in `SO3.random`.

        >>> samples = ch.IsotropicGaussian(SO3.identity(), 0.1).sample(10_000, rng=0)
        >>> samples.log().std(axis=0).round(2)
        array([0.1, 0.1, 0.1])
        """
        return self._sample(_heat_sample, self._operands, n, rng)

    def __getstate__(self) -> dict[str, Any]:
        return {"mean": self._parts[0], "sigma": self._parts[1]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._parts = state["mean"], state["sigma"]

    def __repr__(self) -> str:
        return f"IsotropicGaussian(\n{self.mean!r},\n{self._parts[1]!r})"


register_pytree(MatrixFisher, lambda x: tuple(x._parts), MatrixFisher._wrap)
register_pytree(IsotropicGaussian, lambda x: tuple(x._parts), IsotropicGaussian._wrap)
