"""Similarities of space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from ..engine.arrays import Array
from ..engine.scalars import exp
from ..formulas.linear import Vec
from ..formulas.operands import element, scalar, vector
from ..formulas.se3 import Pose3
from ..formulas.sim3 import ScaledRotation, Similarity3
from ..formulas.so3 import Rotation3
from .group import Group
from .options import Invalid
from .pose import Pose, PoseKernels
from .pytrees import register
from .se3 import SE3
from .so3 import SO3

_kernels = PoseKernels("Sim3", Similarity3)
_from_parts = _kernels.kernel(
    "from_parts",
    lambda r, t, s: Similarity3.from_parts(ScaledRotation.from_parts(r, s), t),
    element("the rotation", Rotation3),
    vector("the translation", 3),
    scalar("the scale"),
)
_scale = _kernels.kernel("scale", lambda g: exp(g.log_scale()), _kernels.item)
_pose = _kernels.kernel("pose", lambda g: Pose3(g.pure_rotation(), g.translation), _kernels.item)
_scaling = _kernels.kernel(
    "scale",
    lambda g: Similarity3.rebuilt([*Rotation3.identity(), g.log_scale(), *Vec.zero(3)]),
    _kernels.item,
)


class Sim3(Pose[SO3]):
    """A batch of similarities of space, which take a point p to s R p + t.

    Points have d = 3 entries. Tangent vectors are (ω, v, log s), so n = 7.

    >>> Sim3.from_parts(SO3.about_z(90, degrees=True), [1, 2, 3], 2).apply([1, 0, 0])
    array([1., 4., 3.])
    """

    __slots__ = ()
    _kernels = _kernels
    _rotations = SO3

    @classmethod
    def from_parts(
        cls, rotation: SO3, translation: Array, scale: Array = 1.0, *, invalid: Invalid = "raise"
    ) -> Self:
        """Multiply by positive scales (...), rotate, and then add translations (..., 3).

        >>> Sim3.from_parts(SO3.identity(), [1, 2, 3], 2)
        Sim3.from_parts(SO3.from_wxyz([1., 0., 0., 0.]), [1., 2., 3.], 2.)
        """
        turn = SO3._data_of(rotation)
        data = _from_parts(turn, translation, scale, invalid=invalid)
        return cls._wrap(cls._after_conversion(turn, data))

    @classmethod
    def from_pose(cls, pose: SE3, scale: Array = 1.0, *, invalid: Invalid = "raise") -> Self:
        """Multiply by positive scales (...), and then apply a pose.

        >>> Sim3.from_pose(SE3.from_translation([1, 0, 0]), 2).apply([1, 1, 1])
        array([3., 2., 2.])
        """
        SE3._checked(pose)
        # A missing pose stays missing, as in any product.
        rigid = cls.from_parts(pose.rotation, pose.translation, invalid="nan")
        return rigid.compose(cls.from_scale(scale, invalid=invalid))

    @classmethod
    def from_scale(cls, scale: Array, *, invalid: Invalid = "raise") -> Self:
        """Make similarities that multiply by positive scales (...), about the origin.

        >>> Sim3.from_scale(2).apply([1, 2, 3]).round(9)
        array([2., 4., 6.])
        """
        return cls.from_parts(SO3.identity(), [0.0] * 3, scale, invalid=invalid)

    @property
    def scale(self) -> Array:
        """The factor (...) by which lengths grow."""
        return _scale(self._data)

    @property
    def pose(self) -> SE3:
        """The rotation and translation, without the scale.

        So `(similarity @ Sim3.from_pose(cameras)).pose` moves cameras along with their scene.
        """
        return SE3._wrap(_pose(self._data))

    @classmethod
    def align(
        cls, source: Array, target: Array, weights: Array = None, *, invalid: Invalid = "raise"
    ) -> Self:
        """Find the S that minimises the weighted sum of |target - S source|² (Umeyama, 1991).

        The shapes, weights and errors are those of `SE3.align`.

        >>> print(Sim3.align(np.eye(3), 3 * np.eye(3) + 1).scale.round(9))
        3.0
        """
        pose, scale = SE3.align_scaled(source, target, weights, invalid=invalid)
        return cls.from_parts(pose.rotation, pose.translation, scale, invalid=invalid)

    def _factors(self) -> list[Group]:
        return [*self.pose._factors(), self._wrap(_scaling(self._data))]

    @classmethod
    def _from_factors(cls, factors: Sequence[Any]) -> Self:
        return cls.from_pose(SE3._from_factors(factors[:2])).compose(factors[2])

    def _printed_arrays(self) -> list[Array]:
        return [*super()._printed_arrays(), self.scale]


register(Sim3)
