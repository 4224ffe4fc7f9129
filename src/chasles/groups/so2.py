"""Rotations of the plane."""

from __future__ import annotations

from typing import Self

from ..engine.arrays import Array
from ..engine.rearranging import real_and_imaginary
from ..formulas.operands import scalar, vector
from ..formulas.ratios import units_per_radian
from ..formulas.so2 import Rotation2
from .batch import call_text
from .options import Invalid
from .pytrees import register
from .rotation import Rotation, RotationKernels

_kernels = RotationKernels("SO2", Rotation2)
_from_angle = _kernels.kernel("from_angle", Rotation2.from_angle, scalar("the angle"))
_as_angle = _kernels.kernel(
    "as_angle", lambda r, degrees: r.log()[0] * units_per_radian(degrees), _kernels.item
)
_from_complex = _kernels.kernel("from_complex", Rotation2.projected, vector("the number", 2))
_kernels.converts("angle", _from_angle, _as_angle, has_unit=True)
_kernels.converts("complex", _from_complex)


class SO2(Rotation):
    """A batch of rotations of the plane. Positive angles turn counter-clockwise.

    Points have d = 2 entries. A tangent vector holds one angle, so n = 1.

    >>> SO2.from_angle(0.1) @ SO2.from_angle(0.2)
    SO2.from_angle(0.3)
    """

    __slots__ = ()
    _kernels = _kernels

    @classmethod
    def from_angle(cls, angle: Array, degrees: bool = False, *, invalid: Invalid = "raise") -> Self:
        """Turn counter-clockwise by angles (...), in radians or `degrees`.

        >>> SO2.from_angle(90, degrees=True).apply([1, 0]) + 0
        array([0., 1.])
        """
        return cls._wrap(_from_angle(angle, options=(degrees,), invalid=invalid))

    def as_angle(self, degrees: bool = False) -> Array:
        """Return signed angles (...), from -π to π radians, or in `degrees`.

        >>> print(SO2.from_angle(270, degrees=True).as_angle(degrees=True))
        -90.0
        """
        return _as_angle(self._data, options=(degrees,))

    @classmethod
    def from_complex(cls, z: Array, *, invalid: Invalid = "raise") -> Self:
        """Take the directions of nonzero complex numbers (...).

        >>> SO2.from_complex(2j).as_complex()
        np.complex128(1j)
        """
        return cls._wrap(_from_complex(real_and_imaginary(z), invalid=invalid))

    def as_complex(self) -> Array:
        """Return the unit complex numbers cos θ + i sin θ (...).

        >>> SO2.from_angle([0, 90], degrees=True).as_complex()
        array([1.+0.j, 0.+1.j])
        """
        data = self._data
        return data[..., 0] + 1j * data[..., 1]

    def _as_code(self) -> str:
        return call_text("SO2.from_angle", self.as_angle())


register(SO2)
