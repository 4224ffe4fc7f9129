"""What SE2, SE3 and Sim3 have beyond any group."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import indent
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from ..engine.arrays import Array, unify
from ..engine.program import Operand
from ..formulas.linear import Mat
from ..formulas.operands import element, vector
from ..formulas.representations import DEFAULT_ATOL
from .batch import call_text
from .fitting import fit
from .group import Group
from .kernels import GroupKernels
from .options import Invalid, tolerance
from .rotation import Rotation

R = TypeVar("R", bound=Rotation)


class PoseKernels(GroupKernels):
    def __init__(self, group: str, kind: Any) -> None:
        super().__init__(group, kind)
        d = kind.dimension
        rotation = element("the rotation", kind.rotation_type)
        top_rows = Operand(
            "the matrix", (d, d + 1), lambda x: Mat(*zip(*[iter(x)] * (d + 1), strict=True))
        )
        self.from_parts = self.kernel(
            "from_parts", kind.from_parts, rotation, vector("the translation", d)
        )
        self.from_top_rows = self.kernel("from_matrix", kind.from_matrix, top_rows)
        self.converts("pose-matrix", self.from_matrix, self.as_matrix)
        self.converts("pose-matrix", self.from_top_rows)
        self.translation = self.kernel("translation", lambda g: g.translation, self.item)


class Pose(Group, Generic[R]):
    __slots__ = ()
    _kernels: ClassVar[PoseKernels]
    _rotations: ClassVar[Any]

    @classmethod
    def from_parts(cls, rotation: R, translation: Array, *, invalid: Invalid = "raise") -> Self:
        """Make poses that rotate a point, and then add a translation (..., d).

        The batch shapes of the two broadcast.

        >>> SE3.from_parts(SO3.about_z(90, degrees=True), [1, 2, 3]).apply([1, 0, 0])
        array([1., 3., 3.])
        """
        turn = cls._rotations._data_of(rotation)
        data = cls._kernels.from_parts(turn, translation, invalid=invalid)
        return cls._wrap(cls._after_conversion(turn, data))

    @classmethod
    def from_rotation(cls, rotation: R) -> Self:
        """Make poses (...) that rotate about the origin, from rotations (...).

        >>> SE2.from_rotation(SO2.from_angle(0.5))
        SE2.from_parts(SO2.from_angle(0.5), [0., 0.])
        """
        return cls.from_parts(rotation, [0.0] * cls._kernels.kind.dimension)

    @classmethod
    def from_translation(cls, translation: Array, *, invalid: Invalid = "raise") -> Self:
        """Make poses (...) that shift by translations (..., d), without turning.

        >>> SE2.from_translation([1, 2]).apply([10, 10])
        array([11., 12.])
        """
        _, (translation,) = unify([translation])
        return cls.from_parts(
            cls._rotations.identity(like=translation), translation, invalid=invalid
        )

    @classmethod
    def from_matrix(
        cls, matrix: Array, atol: float = DEFAULT_ATOL, *, invalid: Invalid = "raise"
    ) -> Self:
        """Take homogeneous matrices [R t; 0 1] (..., d + 1, d + 1), or [R t] (..., d, d + 1).

        The rotation is the nearest one to R. It is an error if an entry of R, or of the last row,
        is off by more than `atol`. On Sim3, that is after dividing R by its scale.

        >>> SE2.from_matrix([[0, -1, 5], [1, 0, 6]]).translation
        array([5., 6.])
        """
        kernels, d = cls._kernels, cls._kernels.kind.dimension
        if not isinstance(matrix, np.ndarray):
            _, (matrix,) = unify([matrix])
        kernel = kernels.from_top_rows if matrix.shape[-2:] == (d, d + 1) else kernels.from_matrix
        return cls._wrap(kernel(matrix, options=(tolerance(atol),), invalid=invalid))

    @property
    def rotation(self) -> R:
        """The orientation (...) of the body in space: an SO3, or in the plane an SO2."""
        return self._rotations._holding(
            self._stored[..., : self._rotations._kernels.kind.size], self
        )

    @property
    def translation(self) -> Array:
        """The position (..., d) of the body's origin in space, as a new array."""
        return self._kernels.translation(self._data)

    @classmethod
    def align(
        cls, source: Array, target: Array, weights: Array = None, *, invalid: Invalid = "raise"
    ) -> Self:
        """Find the pose T that minimises the weighted sum of |target - T source|² (Kabsch, 1976).

        The points have shape (..., N, d) and the weights (..., N), and the result has shape (...).
        It is an error if the points do not determine the pose, as when in space they all lie on one
        line. A pair of weight zero may be NaN. One weight may be infinite: that pair then meets
        exactly.

        >>> SE2.align([[0, 0], [1, 0]], [[5, 5], [5, 6]]).translation.round(9)
        array([5., 5.])
        """
        return cls._aligned(source, target, weights, invalid, scaled=False)[0]

    @classmethod
    def align_scaled(
        cls, source: Array, target: Array, weights: Array = None, *, invalid: Invalid = "raise"
    ) -> tuple[Self, Array]:
        """Find the pose and scale (...) with target ≈ pose.apply(scale * source) (Umeyama, 1991).

        The arguments are those of `align`.

        >>> pose, scale = SE2.align_scaled([[0, 0], [1, 0]], [[5, 5], [5, 8]])
        >>> print(scale.round(9))
        3.0
        """
        return cls._aligned(source, target, weights, invalid, scaled=True)

    @classmethod
    def _aligned(
        cls, source: Array, target: Array, weights: Array, invalid: Invalid, *, scaled: bool
    ) -> tuple[Self, Array]:
        d = cls._kernels.kind.dimension
        best = fit(source, target, weights, d, centre=True, scaled=scaled, invalid=invalid)
        rotation = cls._rotations._wrap(best.rotation)
        return cls.from_parts(rotation, best.translation, invalid=invalid), best.scale

    def _factors(self) -> list[Group]:
        return [self.rotation, self.from_translation(self.translation, invalid="nan")]

    @classmethod
    def _from_factors(cls, factors: Sequence[Any]) -> Self:
        return cls.from_parts(factors[0], factors[1].translation, invalid="nan")

    def _printed_arrays(self) -> list[Array]:
        return [self._stored[..., -self._kernels.kind.dimension :]]

    def _as_code(self) -> str:
        name = f"{type(self).__name__}.from_parts"
        texts = [call_text("", x)[1:-1].replace("\n ", "\n") for x in self._printed_arrays()]
        parts = [repr(self.rotation), *texts]
        if any("\n" in part for part in parts):
            return f"{name}(\n" + indent(",\n".join(parts), "    ") + ")"
        return f"{name}({', '.join(parts)})"
