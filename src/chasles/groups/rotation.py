"""What SO2 and SO3 have beyond any group."""

from __future__ import annotations

from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from ..engine.arrays import Array, as_integers, beside, take_along
from ..engine.kernel import Kernel
from ..engine.program import several
from ..engine.scalars import require
from ..formulas.linear import Mat
from ..formulas.operands import matrix
from ..formulas.records import record
from ..formulas.reduction import BLOCK, IndexSearch, nearest_index
from .fitting import fit, fit_errors
from .group import Group
from .kernels import GroupKernels
from .options import Invalid

R = TypeVar("R")

_NEW_SEARCH, _NEAREST = [*IndexSearch()], IndexSearch._fields.index("nearest")


class Alignment(NamedTuple, Generic[R]):
    """The result of `align_with_errors`: the best rotation, and how well the data determine it.

    - `rotation` (...) is that of `align`.
    - `residual` (...) is the root of the weighted sum of squared errors.
    - `sensitivity` (..., n, n) is the rotation's covariance for noise of unit variance.

    >>> rotation, residual, sensitivity = SO3.align_with_errors(np.eye(3), np.eye(3))
    >>> print(residual.round(9), sensitivity.diagonal().round(9))
    0.0 [0.5 0.5 0.5]
    """

    rotation: R
    residual: Array
    sensitivity: Array


class RotationKernels(GroupKernels):
    def __init__(self, group: str, kind: Any) -> None:
        super().__init__(group, kind)

        def nearest(m: Mat) -> Any:
            require(m.flat().is_finite(), "the matrix is not finite")
            return kind.nearest(m)

        self.nearest: Kernel = self.kernel("nearest", nearest, matrix("the matrix", kind.dimension))
        block = several(self.item._replace(name="the symmetry"), BLOCK)
        self.converts("raw matrix", self.nearest)
        self.search = self.kernel(
            "reduce", nearest_index, self.item, record("the search", IndexSearch()), block
        )


class Rotation(Group):
    __slots__ = ()
    _kernels: ClassVar[RotationKernels]

    @classmethod
    def nearest(cls, matrix: Array, *, invalid: Invalid = "raise") -> Self:
        """Project any finite matrices (..., d, d) onto the rotations, in the Frobenius norm.

        Where several rotations are equally near, as to a reflection, this gives one of them.

        >>> SO3.nearest([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]).log().round(6) + 0
        array([ 0.      ,  0.      , -0.244979])
        """
        return cls._wrap(cls._kernels.nearest(matrix, invalid=invalid))

    @classmethod
    def align(
        cls, source: Array, target: Array, weights: Array = None, *, invalid: Invalid = "raise"
    ) -> Self:
        """Find the rotation R that minimises the weighted sum of |target - R source|².

        The vectors have shape (..., N, d) and the weights (..., N). It is an error if they do not
        determine the rotation, as when in space they all lie on one line. A pair of weight zero
        may be NaN. One weight may be infinite: that pair's directions then agree exactly, and the
        others only fix the turn about them.

        >>> r = SO3.align([[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [-1, 0, 0]])
        >>> r.as_rotvec(degrees=True).round(6) + 0
        array([ 0.,  0., 90.])
        """
        d = cls._kernels.kind.dimension
        return cls._wrap(fit(source, target, weights, d, centre=False, invalid=invalid).rotation)

    @classmethod
    def align_with_errors(
        cls, source: Array, target: Array, weights: Array = None, *, invalid: Invalid = "raise"
    ) -> Alignment[Self]:
        """Like `align`, with the `residual` (...) and `sensitivity` (..., n, n) of SciPy's result.

        The residual is the root of the weighted sum of squares. Times the variance of a target's
        coordinate, the sensitivity is the rotation's covariance in the space frame (Markley,
        1988). For weights 1/σ², that variance is 1 over their mean. A pair of infinite weight is
        exact: it counts as weight zero in the residual and in that mean.

        >>> fit = SO3.align_with_errors(np.eye(3), 2 * np.eye(3))
        >>> print((fit.residual**2).round(9), fit.sensitivity.diagonal().round(9))
        3.0 [0.25 0.25 0.25]
        """
        rotation = cls.align(source, target, weights, invalid=invalid)
        d = cls._kernels.kind.dimension
        return Alignment(rotation, *fit_errors(rotation._data, source, target, weights, d))

    def reduce(self, left: Self | None = None, right: Self | None = None) -> Self:
        """Return the smallest rotation that is equivalent to each of these under a symmetry.

        That is the product `l @ self @ r` of least angle, for any l in `left` and r in `right`.
        Each is a one-dimensional batch of rotations, such as a group from `ch.symmetry`. An
        object's own symmetry goes on the right.

        >>> cube = ch.symmetry.octahedral()
        >>> SO3.about_z(100, degrees=True).reduce(right=cube).as_rotvec(degrees=True).round(9) + 0
        array([ 0.,  0., 10.])
        """
        if left is None and right is None:
            return self
        i, j = self.reduction_indices(left, right)
        value = self if right is None else self.compose(self._flat_set(right)._picked(j))
        return value if left is None else self._flat_set(left)._picked(i).compose(value)

    def reduction_indices(
        self, left: Self | None = None, right: Self | None = None
    ) -> tuple[Array, Array]:
        """Return the indices (...) in `left` and in `right` of the rotations that `reduce` chooses.

        A side that is None gives None.

        >>> print(SO3.about_z(1.5).reduction_indices(right=ch.symmetry.cyclic(4, [0, 0, 1]))[1])
        3
        """
        ls, rs = (self._flat_set(self.identity() if x is None else x) for x in (left, right))
        # l g r turns as far as r l g, of which it is a conjugate.
        candidates = rs[None].compose(ls[:, None]).inv().reshape(-1).detach()
        padding = candidates[:1].broadcast_to(-candidates.size % BLOCK)
        blocks = self.concatenate([candidates, padding]).reshape(-1, BLOCK)
        data = self.detach()._data
        search: Array = _NEW_SEARCH
        for i in range(len(blocks)):
            search = self._kernels.search(data, search, blocks[i]._data)
        places = as_integers(search[..., _NEAREST])
        return (
            None if left is None else places // rs.size,
            None if right is None else places % rs.size,
        )

    def _flat_set(self, turns: Self) -> Self:
        if self._checked(turns).ndim > 1 or not turns.size:
            raise ValueError(
                f"a symmetry must be a flat set of rotations, not of shape {turns.shape}"
            )
        return turns.reshape(-1)._moved(lambda numbers: beside(numbers, self._stored))

    def _picked(self, places: Array) -> Self:
        """Index with integers that may be traced."""
        return self._wrap(take_along(self._data, places.reshape(-1, 1), 0)).reshape(
            tuple(places.shape)
        )
