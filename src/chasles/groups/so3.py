"""Rotations of space."""

from __future__ import annotations

from typing import Any, Self

from ..engine.arrays import Array, to_numpy, unify
from ..engine.program import several
from ..formulas import davenport, euler, representations
from ..formulas.alignment import from_two_vectors
from ..formulas.linear import Vec
from ..formulas.operands import scalar, vector
from ..formulas.ratios import units_per_radian
from ..formulas.singularities import distance_to_singularity
from ..formulas.so3 import Rotation3
from .batch import call_text
from .grid import grid_angles
from .options import Axes, Invalid, Layout
from .pytrees import register
from .rotation import Rotation, RotationKernels

_kernels = RotationKernels("SO3", Rotation3)
_kernel, _item, _quaternion = _kernels.kernel, _kernels.item, vector("the quaternion", 4)

_from_wxyz = _kernel("from_wxyz", representations.from_quaternion, _quaternion)
_from_xyzw = _kernel("from_xyzw", representations.from_quaternion, _quaternion)
_as_quaternion = _kernel("as_wxyz", representations.as_quaternion, _item)
_from_rotvec = _kernel("from_rotvec", representations.from_rotvec, vector("the rotation vector", 3))
_as_rotvec = _kernel("as_rotvec", representations.as_rotvec, _item)
_from_axis_angle = _kernel(
    "from_axis_angle", representations.from_axis_angle, vector("the axis", 3), scalar("the angle")
)
_as_axis_angle = _kernel("as_axis_angle", representations.as_axis_angle, _item)
_from_euler = _kernel("from_euler", euler.from_euler, vector("the angles", 3))
_as_euler = _kernel("as_euler", euler.as_euler, _item)
_from_fewer = {
    count: _kernel("from_euler", euler.from_euler, vector("the angles", count)) for count in (1, 2)
}
_from_davenport = {
    count: _kernel(
        "from_davenport",
        davenport.from_davenport,
        vector("the angles", count),
        several(vector("the basis", 3), count),
    )
    for count in (1, 2, 3)
}
_as_davenport = _kernel(
    "as_davenport", davenport.as_davenport, _item, several(vector("the basis", 3), 3)
)
_from_axes = _kernel(
    "from_axes", representations.from_axes, vector("the axis", 3), vector("the plane's vector", 3)
)
_swing_twist = _kernel("swing_twist", representations.swing_twist, _item, vector("the axis", 3))
_from_mrp = _kernel("from_mrp", representations.from_mrp, vector("the parameters", 3))
_as_mrp = _kernel("as_mrp", representations.as_mrp, _item)
_from_6d = _kernel("from_6d", representations.from_6d, vector("the two vectors", 6))
_as_6d = _kernel("as_6d", representations.as_6d, _item)
_kernels.converts("{0}", _from_wxyz, _as_quaternion)
_kernels.converts("{0}", _from_xyzw)
_kernels.converts("rotvec", _kernels.exp, _kernels.log)
_kernels.converts("rotvec", _from_rotvec, _as_rotvec, has_unit=True)
_kernels.converts("axis-angle", _from_axis_angle, _as_axis_angle, has_unit=True)
_kernels.converts("euler-{0}-{1}", _from_euler, _as_euler, has_unit=True)
_kernels.converts("davenport", _from_davenport[3], _as_davenport, has_unit=True)
_kernels.converts("mrp", _from_mrp, _as_mrp)
_kernels.converts("6d-{0}", _from_6d, _as_6d)
_about = [
    _kernel(
        f"about_{letter}",
        lambda angle, axis, degrees: euler.about(Vec.axis(axis), angle, degrees),
        scalar("the angle"),
    )
    for letter in "xyz"
]
_from_two_vectors = _kernel(
    "from_two_vectors",
    from_two_vectors,
    vector("the first vector", 3),
    vector("the second vector", 3),
)
_distance_to_singularity = _kernel(
    "distance_to_singularity",
    lambda r, name, degrees: distance_to_singularity(r, name) * units_per_radian(degrees),
    _item,
)


class SO3(Rotation):
    """A batch of rotations of space: active, right-handed, and acting on column vectors.

    Make one with a method that names its convention, such as `from_wxyz` or `from_euler`. Points
    have d = 3 entries. Tangent vectors are rotation vectors, so n = 3.

    On every group, a method with `invalid="nan"` turns a bad item into NaN, instead of raising an
    error.

    >>> r = SO3.from_euler([60, 30, 45], "zyx", axes="intrinsic", degrees=True)
    >>> r.as_wxyz().round(6)
    array([0.822363, 0.200562, 0.391904, 0.360423])
    """

    __slots__ = ()
    _kernels = _kernels

    @classmethod
    def from_wxyz(cls, q: Array, *, invalid: Invalid = "raise") -> Self:
        """Take nonzero Hamilton quaternions (..., 4), scalar first.

        They are normalised, and their sign is kept.

        >>> SO3.from_wxyz([0, 0, 0, -2])
        SO3.from_wxyz([ 0.,  0.,  0., -1.])
        """
        return cls._wrap(_from_wxyz(q, options=("wxyz",), invalid=invalid))

    @classmethod
    def from_xyzw(cls, q: Array, *, invalid: Invalid = "raise") -> Self:
        """Take nonzero Hamilton quaternions (..., 4), scalar last, as in ROS and SciPy.

        They are normalised, and their sign is kept.

        >>> SO3.from_xyzw([0, 0, 3, 4])
        SO3.from_wxyz([0.8, 0. , 0. , 0.6])
        """
        return cls._wrap(_from_xyzw(q, options=("xyzw",), invalid=invalid))

    def as_wxyz(self, canonical: bool = False) -> Array:
        """Return unit quaternions (..., 4), scalar first.

        With `canonical`, the first nonzero one of w, x, y and z is positive.

        >>> SO3.from_wxyz([-4, 0, 0, 3]).as_wxyz(canonical=True) + 0
        array([ 0.8,  0. ,  0. , -0.6])
        """
        return _as_quaternion(self._data, options=("wxyz", canonical))

    def as_xyzw(self, canonical: bool = False) -> Array:
        """Return unit quaternions (..., 4), scalar last. `canonical` is as in `as_wxyz`.

        >>> SO3.identity().as_xyzw()
        array([0., 0., 0., 1.])
        """
        return _as_quaternion(self._data, options=("xyzw", canonical))

    @classmethod
    def from_rotvec(cls, v: Array, degrees: bool = False, *, invalid: Invalid = "raise") -> Self:
        """Take rotation vectors (..., 3): the unit axis times the angle, in radians or `degrees`.

        >>> SO3.from_rotvec([0, 0, 90], degrees=True).apply([1, 0, 0]).round(9) + 0
        array([0., 1., 0.])
        """
        return cls._wrap(_from_rotvec(v, options=(degrees,), invalid=invalid))

    def as_rotvec(self, degrees: bool = False) -> Array:
        """Return rotation vectors (..., 3), no longer than π radians, or in `degrees`.

        >>> SO3.about_z(270, degrees=True).as_rotvec(degrees=True).round(9) + 0
        array([  0.,   0., -90.])
        """
        return _as_rotvec(self._data, options=(degrees,))

    @classmethod
    def from_axis_angle(
        cls, axis: Array, angle: Array, degrees: bool = False, *, invalid: Invalid = "raise"
    ) -> Self:
        """Turn about nonzero axes (..., 3), of any length, by angles (...) in radians or `degrees`.

        >>> SO3.from_axis_angle([1, 1, 1], 120, degrees=True).apply([1, 0, 0]).round(9) + 0
        array([0., 1., 0.])
        """
        return cls._wrap(_from_axis_angle(axis, angle, options=(degrees,), invalid=invalid))

    def as_axis_angle(self, degrees: bool = False) -> tuple[Array, Array]:
        """Return unit axes (..., 3), and angles (...) from 0 to π radians, or in `degrees`.

        The identity's axis is x.

        >>> SO3.about_y(0.5).as_axis_angle()
        (array([0., 1., 0.]), np.float64(0.5))
        """
        axis, angle = _as_axis_angle(self._data, options=(degrees,))
        return axis, angle

    @classmethod
    def from_euler(
        cls,
        angles: Array,
        sequence: str,
        *,
        axes: Axes,
        degrees: bool = False,
        invalid: Invalid = "raise",
    ) -> Self:
        """Take Euler angles (..., k), in radians or `degrees`, in the order of `sequence`.

        `sequence` has one to three of the letters x, y and z. Unlike in SciPy, their case means
        nothing. With `axes="intrinsic"` the turns are about the body's moving axes, and with
        `"extrinsic"` about the fixed axes of space. Yaw, pitch and roll are intrinsic "zyx".

        >>> r = SO3.from_euler([90, 90], "zy", axes="intrinsic", degrees=True)
        >>> r.apply([1, 0, 0]).round(9) + 0
        array([ 0.,  0., -1.])
        """
        kernel = _from_euler
        if type(sequence) is str and len(sequence) in _from_fewer:
            kernel, angles = _from_fewer[len(sequence)], _at_least(1, angles)
        return cls._wrap(kernel(angles, options=(sequence, axes, degrees), invalid=invalid))

    def as_euler(self, sequence: str, *, axes: Axes, degrees: bool = False) -> Array:
        """Return Euler angles (..., 3), in radians or `degrees`, in the order of `sequence`.

        `sequence` and `axes` are as in `from_euler`. The outer angles are within ±π. The middle one
        is within ±π/2, or from 0 to π if the first letter is also the last. At gimbal lock the last
        angle is 0, and the first takes the whole turn. The method is that of Bernardes and Viollet
        (2022).

        >>> locked = SO3.from_euler([45, 90, -45], "zyx", axes="intrinsic", degrees=True)
        >>> locked.as_euler("zyx", axes="intrinsic", degrees=True).round(9) + 0
        array([90., 90.,  0.])
        """
        return _as_euler(self._data, options=(sequence, axes, degrees))

    @classmethod
    def from_davenport(
        cls,
        angles: Array,
        basis: Array,
        *,
        axes: Axes,
        degrees: bool = False,
        invalid: Invalid = "raise",
    ) -> Self:
        """Like `from_euler`, with angles (..., k) about the rows of `basis` (..., k, 3), k ≤ 3.

        The rows may have any length. Each must be at right angles to the next.

        >>> gimbal = [[0, 0, 1], [0, 1, 0], [1, 0, 1]]
        >>> r = SO3.from_davenport([30, 20, 10], gimbal, axes="intrinsic", degrees=True)
        >>> r.as_davenport(gimbal, axes="intrinsic", degrees=True).round(9)
        array([30., 20., 10.])
        """
        # Alone, a list would become float64, and no longer follow the other operand.
        _, (angles, basis) = unify([angles, basis])
        angles, basis = _at_least(1, angles), _at_least(2, basis)
        kernel = _from_davenport.get(int(basis.shape[-2]), _from_davenport[3])
        return cls._wrap(kernel(angles, basis, options=(axes, degrees), invalid=invalid))

    def as_davenport(
        self, basis: Array, *, axes: Axes, degrees: bool = False, invalid: Invalid = "raise"
    ) -> Array:
        """Return three angles (..., 3) about the rows of `basis` (..., 3, 3): see `from_davenport`.

        The outer ones are within ±π. The middle one lies between the two gimbal locks, which are a
        half turn apart, on the side that holds 0. At a lock the last angle is 0.

        >>> SO3.about_z(0.5).as_davenport(np.eye(3), axes="intrinsic").round(9) + 0
        array([0. , 0. , 0.5])
        """
        return _as_davenport(self._data, basis, options=(axes, degrees), invalid=invalid)

    @classmethod
    def from_mrp(cls, p: Array, *, invalid: Invalid = "raise") -> Self:
        """Take modified Rodrigues parameters (..., 3): the axis times tan(angle / 4).

        >>> print(SO3.from_mrp([0, 0, 1]).angle(degrees=True))
        180.0
        """
        return cls._wrap(_from_mrp(p, invalid=invalid))

    def as_mrp(self) -> Array:
        """Return modified Rodrigues parameters (..., 3), no longer than 1.

        >>> SO3.about_z(90, degrees=True).as_mrp().round(4)
        array([0.    , 0.    , 0.4142])
        """
        return _as_mrp(self._data)

    @classmethod
    def from_6d(cls, x: Array, *, layout: Layout, invalid: Invalid = "raise") -> Self:
        """Orthonormalise two vectors (..., 6) into the matrix's first two columns or rows.

        `x[..., :3]` is the first vector, which keeps its direction (Zhou et al., 2019).

        >>> SO3.from_6d([0, 2, 0, -1, 5, 0], layout="columns").as_rotvec(degrees=True).round(6) + 0
        array([ 0.,  0., 90.])
        """
        return cls._wrap(_from_6d(x, options=(layout,), invalid=invalid))

    def as_6d(self, *, layout: Layout) -> Array:
        """Return the matrix's first two columns or rows, one after the other (..., 6).

        >>> SO3.about_z(90, degrees=True).as_6d(layout="columns") + 0
        array([ 0.,  1.,  0., -1.,  0.,  0.])
        """
        return _as_6d(self._data, options=(layout,))

    @classmethod
    def about_x(cls, angle: Array, degrees: bool = False, *, invalid: Invalid = "raise") -> Self:
        """Turn about x by angles (...), in radians or `degrees`, by the right-hand rule.

        >>> SO3.about_x(90, degrees=True).apply([0, 1, 0]) + 0
        array([0., 0., 1.])
        """
        return cls._wrap(_about[0](angle, options=(0, degrees), invalid=invalid))

    @classmethod
    def about_y(cls, angle: Array, degrees: bool = False, *, invalid: Invalid = "raise") -> Self:
        """Turn about y by angles (...), in radians or `degrees`, by the right-hand rule.

        >>> SO3.about_y(90, degrees=True).apply([0, 0, 1]) + 0
        array([1., 0., 0.])
        """
        return cls._wrap(_about[1](angle, options=(1, degrees), invalid=invalid))

    @classmethod
    def about_z(cls, angle: Array, degrees: bool = False, *, invalid: Invalid = "raise") -> Self:
        """Turn about z by angles (...), in radians or `degrees`, by the right-hand rule.

        >>> SO3.about_z(90, degrees=True).apply([1, 0, 0]) + 0
        array([0., 1., 0.])
        """
        return cls._wrap(_about[2](angle, options=(2, degrees), invalid=invalid))

    @classmethod
    def grid(cls, count: int, like: Array = None) -> Self:
        """Return at least `count` rotations that cover all orientations evenly.

        They are the centres of 72 n³ cells of equal volume, for the least such n (Yershova and
        others, 2010). Neighbours are about 60°/n apart. The mean of a function over them estimates
        its mean over all rotations.

        >>> SO3.grid(500).shape
        (576,)
        """
        cells = cls.from_euler(grid_angles(count), "zyz", axes="intrinsic")
        return cells if like is None else cells.like(like)

    @classmethod
    def from_two_vectors(cls, a: Array, b: Array, *, invalid: Invalid = "raise") -> Self:
        """Find the smallest rotation that takes the direction of `a` (..., 3) to that of `b`.

        For opposite vectors this is one of the half turns that do it.

        >>> SO3.from_two_vectors([1, 0, 0], [0, 3, 0]).as_rotvec(degrees=True).round(6) + 0
        array([ 0.,  0., 90.])
        """
        return cls._wrap(_from_two_vectors(a, b, invalid=invalid))

    @classmethod
    def from_axes(cls, *, invalid: Invalid = "raise", **vectors: Array) -> Self:
        """Build a frame from one axis (..., 3) and a vector (..., 3) in a plane that holds it.

        `x=u, xy=v` puts x along u, and v in the xy plane on the side of +y. Any of `x`, `y` and
        `z` goes with either of its planes, whose two letters may come in either order.

        >>> SO3.from_axes(z=[2, 0, 0], xz=[5, 1, 0]).as_matrix().round(9) + 0
        array([[0., 0., 1.],
               [1., 0., 0.],
               [0., 1., 0.]])
        """
        for axis, other in ("xy", "xz", "yx", "yz", "zx", "zy"):
            for plane in (axis + other, other + axis):
                if len(vectors) == 2 and axis in vectors and plane in vectors:
                    options = "xyz".index(axis), "xyz".index(other)
                    operands = vectors[axis], vectors[plane]
                    return cls._wrap(_from_axes(*operands, options=options, invalid=invalid))
        raise TypeError(
            f"from_axes takes an axis and a plane that holds it, as in x=u, xy=v, not {[*vectors]}"
        )

    def swing_twist(self, axis: Array, *, invalid: Invalid = "raise") -> tuple[Self, Self]:
        """Split into (swing, twist), whose product `swing @ twist` is this rotation.

        The twist is about `axis` (..., 3), given in the body's frame, and the swing is the
        smallest turn that takes the axis to where this rotation does. Where that reverses the
        axis, any twist would do.

        >>> swing, twist = (SO3.about_x(0.3) @ SO3.about_z(0.5)).swing_twist([0, 0, 1])
        >>> swing.log().round(9) + 0, twist.log().round(9) + 0
        (array([0.3, 0. , 0. ]), array([0. , 0. , 0.5]))
        """
        swing, twist = _swing_twist(self._data, axis, invalid=invalid)
        return self._wrap(swing), self._wrap(twist)

    def distance_to_singularity(self, representation: str, degrees: bool = False) -> Array:
        """Return the angle (...) to the nearest singularity of a representation.

        `representation` is a name from `ch.convert`. Euler angles are singular at gimbal lock.
        `rotvec` and `mrp` jump at a half turn, and `axis-angle` also at the identity. The others
        have no singularity, and give infinity.

        >>> r = SO3.about_y(89, degrees=True)
        >>> print(r.distance_to_singularity("euler-zyx-intrinsic", degrees=True).round(9))
        1.0
        """
        return _distance_to_singularity(self._data, options=(representation, degrees))

    @classmethod
    def from_scipy(cls, rotation: Any) -> Self:
        """Take a `scipy.spatial.transform.Rotation`, with its batch shape.

        >>> from scipy.spatial.transform import Rotation
        >>> SO3.from_scipy(Rotation.from_rotvec([0, 0, 0.5])).log().round(9)
        array([0. , 0. , 0.5])
        """
        if not hasattr(rotation, "as_quat"):
            raise TypeError(f"expected a SciPy Rotation, not {type(rotation).__name__}")
        return cls.from_xyzw(rotation.as_quat())

    def to_scipy(self) -> Any:
        """Return a `scipy.spatial.transform.Rotation`, on NumPy.

        >>> SO3.about_z(0.5).to_scipy().as_rotvec().round(9)
        array([0. , 0. , 0.5])
        """
        from scipy.spatial.transform import Rotation as SciPyRotation

        return SciPyRotation.from_quat(to_numpy(self.as_xyzw()).astype(float))

    def _as_code(self) -> str:
        return call_text("SO3.from_wxyz", self._stored)


def _at_least(rank: int, x: Array) -> Array:
    """Let a single angle or axis go without its axis of length 1."""
    _, (x,) = unify([x])
    return x[None] if x.ndim == rank - 1 else x


register(SO3)
