"""Poses in space."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from ..engine.arrays import Array, to_numpy
from ..formulas import screws
from ..formulas.operands import scalar, vector
from ..formulas.se3 import Pose3
from .options import Invalid, QuaternionOrder
from .pose import Pose, PoseKernels
from .pytrees import register
from .so3 import SO3

_kernels = PoseKernels("SE3", Pose3)
_from_screw = _kernels.kernel(
    "from_screw",
    screws.from_screw,
    vector("the axis", 3),
    vector("the point", 3),
    scalar("the angle"),
    scalar("the displacement"),
)
_as_screw = _kernels.kernel("as_screw", screws.as_screw, _kernels.item)
_from_dual_quaternion = _kernels.kernel(
    "from_dual_quaternion", screws.from_dual_quaternion, vector("the dual quaternion", 8)
)
_as_dual_quaternion = _kernels.kernel(
    "as_dual_quaternion", screws.as_dual_quaternion, _kernels.item
)
_kernels.converts("twist-rotation-first", _kernels.exp, _kernels.log)
_kernels.converts("screw", _from_screw, _as_screw, has_unit=True)
_kernels.converts("dual-quaternion", _from_dual_quaternion, _as_dual_quaternion)


class Screw(NamedTuple):
    """A turn about a line and a slide along it, which by Chasles's theorem is any pose.

    - `axis` (..., 3) is the line's unit direction.
    - `point` (..., 3) is its point nearest to the origin.
    - `angle` (...) is the turn, in radians unless `as_screw` was asked for degrees.
    - `displacement` (...) is the slide along the axis.

    >>> screw = SE3.from_translation([0, 0, 2]).as_screw()
    >>> print(screw.axis, screw.angle, screw.displacement)
    [0. 0. 1.] 0.0 2.0
    """

    axis: Array
    point: Array
    angle: Array
    displacement: Array


class SE3(Pose[SO3]):
    """A batch of rigid motions of space: a rotation, followed by a translation.

    Points have d = 3 entries. Tangent vectors are twists (ω, v), rotation first, so n = 6.

    >>> SE3.exp([0, 0, 0, 1, 2, 3])
    SE3.from_parts(SO3.from_wxyz([1., 0., 0., 0.]), [1., 2., 3.])
    """

    __slots__ = ()
    _kernels = _kernels
    _rotations = SO3

    @classmethod
    def from_screw(
        cls,
        axis: Array,
        point: Array,
        angle: Array,
        displacement: Array = 0.0,
        *,
        degrees: bool = False,
        invalid: Invalid = "raise",
    ) -> Self:
        """Turn by `angle` (...) about the line along `axis` (..., 3) through `point` (..., 3).

        `displacement` (...) is the distance moved along the axis: the pitch times the angle.

        >>> SE3.from_screw([0, 0, 1], [1, 0, 0], 180, 0.5, degrees=True).translation + 0
        array([2. , 0. , 0.5])
        """
        operands = (axis, point, angle, displacement)
        return cls._wrap(_from_screw(*operands, options=(degrees,), invalid=invalid))

    def as_screw(self, degrees: bool = False) -> Screw:
        """Return each pose as a `Screw`: a turn about a line, and a slide along it.

        The angle is from 0 to π radians, or in `degrees`. Without a turn, the axis runs along the
        translation, through the origin.

        >>> door = SE3.from_parts(SO3.about_z(180, degrees=True), [2, 0, 0])
        >>> door.as_screw().point + 0
        array([1., 0., 0.])
        """
        return Screw(*_as_screw(self._data, options=(degrees,)))

    @classmethod
    def from_dual_quaternion(
        cls, dq: Array, *, order: QuaternionOrder, invalid: Invalid = "raise"
    ) -> Self:
        """Take dual quaternions (..., 8): the real part r, then the dual part ½ (0, t) r.

        `order` is that of each part, "wxyz" or "xyzw". They are normalised, so a weighted sum of
        unit ones may be passed.

        >>> SE3.from_dual_quaternion([1, 0, 0, 0, 0, 1, 2, 3], order="wxyz").translation
        array([2., 4., 6.])
        """
        return cls._wrap(_from_dual_quaternion(dq, options=(order,), invalid=invalid))

    def as_dual_quaternion(self, *, order: QuaternionOrder) -> Array:
        """Return unit dual quaternions (..., 8), real part first, each part in this `order`.

        >>> SE3.from_translation([2, 4, 6]).as_dual_quaternion(order="wxyz") + 0
        array([1., 0., 0., 0., 0., 1., 2., 3.])
        """
        return _as_dual_quaternion(self._data, options=(order,))

    @classmethod
    def from_scipy(cls, transform: Any) -> Self:
        """Take a `scipy.spatial.transform.RigidTransform`, with its batch shape.

        >>> from scipy.spatial.transform import RigidTransform
        >>> SE3.from_scipy(RigidTransform.from_translation([1, 2, 3])).translation
        array([1., 2., 3.])
        """
        if not hasattr(transform, "as_components"):
            raise TypeError(f"expected a SciPy RigidTransform, not {type(transform).__name__}")
        translation, rotation = transform.as_components()
        return cls.from_parts(SO3.from_scipy(rotation), translation)

    def to_scipy(self) -> Any:
        """Return a `scipy.spatial.transform.RigidTransform`, on NumPy.

        >>> SE3.from_translation([1, 2, 3]).to_scipy().translation
        array([1., 2., 3.])
        """
        from scipy.spatial.transform import RigidTransform

        translation = to_numpy(self.translation).astype(float)
        return RigidTransform.from_components(translation, self.rotation.to_scipy())


register(SE3)
