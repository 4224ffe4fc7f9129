"""The rotational symmetries of objects, for `reduce` and the `symmetry` option of the losses."""

from __future__ import annotations

import math
from numbers import Integral
from typing import NamedTuple

from .engine.arrays import Array, unify
from .engine.kernel import Kernel
from .engine.scalars import require
from .formulas.davenport import RIGHT_ANGLE_TOLERANCE
from .formulas.linear import Vec
from .formulas.operands import vector
from .formulas.so3 import Rotation3
from .groups.so3 import SO3

__all__ = ["cyclic", "cylindrical", "dihedral", "icosahedral", "octahedral", "tetrahedral"]

_UNITS = (1, 0, 0, 0)


def _checked_flip(flip: Rotation3, axis: Vec, flip_axis: Vec) -> Rotation3:
    cosine = axis.direction("the axis").dot(flip_axis.direction("the flip axis"))
    require(abs(cosine) <= RIGHT_ANGLE_TOLERANCE, "the two axes must be at right angles")
    return flip


_at_right_angles = Kernel(
    "dihedral", _checked_flip, SO3._kernels.item, vector("the axis", 3), vector("the flip axis", 3)
)


class Cylindrical(NamedTuple):
    """What `cylindrical` returns: every turn about `axis`, with or without the half turn `flip`.

    >>> ch.symmetry.cylindrical([0, 0, 1]).flip.apply([0, 0, 1]).round(9) + 0
    array([ 0.,  0., -1.])
    """

    axis: Array
    flip: SO3


def cylindrical(axis: Array) -> Cylindrical:
    """Return the symmetry of a cylinder along an axis (..., 3), whose two ends look alike.

    It serves the losses. For a cone or a bowl, pass them the axis itself.

    >>> can, upside_down = ch.symmetry.cylindrical([0, 0, 1]), SO3.about_x(np.pi)
    >>> print(ch.losses.geodesic(upside_down, SO3.identity(), symmetry=can).round(9))
    0.0
    """
    _, (axis,) = unify([axis])
    return Cylindrical(axis, SO3.from_two_vectors(axis, -axis))


def cyclic(n: int, axis: Array) -> SO3:
    """Return the n turns about an axis (3,) by multiples of 1/n of a full turn.

    >>> ch.symmetry.cyclic(3, [0, 0, 1]).angle(degrees=True).round(6)
    array([  0., 120., 120.])
    """
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n must be a positive integer, not {n!r}")
    _, (axis,) = unify([axis])
    if tuple(axis.shape) != (3,):
        raise ValueError(f"the axis must have shape (3,), not {tuple(axis.shape)}")
    return SO3.from_axis_angle(axis, [360 * i / n for i in range(n)], degrees=True)


def dihedral(n: int, axis: Array, flip_axis: Array) -> SO3:
    """Return the 2n turns of a prism: `cyclic`, with or without a half turn about `flip_axis`.

    The two axes (3,) must be at right angles. With n = 2, this is the symmetry of a box.

    >>> ch.symmetry.dihedral(2, [0, 0, 1], [1, 0, 0]).angle(degrees=True).round(6)
    array([  0., 180., 180., 180.])
    """
    turns, flip = cyclic(n, axis), cyclic(2, flip_axis)[1]
    flip = flip._wrap(_at_right_angles(flip._data, axis, flip_axis))
    return SO3.concatenate([turns, turns.compose(flip)])


def tetrahedral() -> SO3:
    """Return the 12 turns of a tetrahedron with a corner at (1, 1, 1) and one at (1, -1, -1).

    >>> ch.symmetry.tetrahedral().shape
    (12,)
    """
    return SO3.from_wxyz(
        [
            *(_UNITS[i:] + _UNITS[:i] for i in (0, 3, 2, 1)),
            *((1, x, y, z) for x in (1, -1) for y in (1, -1) for z in (1, -1)),
        ]
    )


def octahedral() -> SO3:
    """Return the 24 turns of a cube whose edges run along the axes.

    >>> ch.symmetry.octahedral().shape
    (24,)
    """
    return _with_tetrahedral(cyclic(4, [0, 0, 1])[:2])


def icosahedral() -> SO3:
    """Return the 60 turns of an icosahedron with corners at (0, ±1, ±φ), and cyclically so.

    >>> ch.symmetry.icosahedral().shape
    (60,)
    """
    return _with_tetrahedral(cyclic(5, [0, 1, (1 + math.sqrt(5)) / 2]))


def _with_tetrahedral(turns: SO3) -> SO3:
    return turns[:, None].compose(tetrahedral()).reshape(-1)
