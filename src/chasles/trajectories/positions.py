"""Positions without rotations, as from GPS or a total station."""

from __future__ import annotations

from dataclasses import dataclass

from ..engine.arrays import Array
from ..groups.se3 import SE3
from . import clock
from .trajectory import LengthUnit, Trajectory


@dataclass(frozen=True, eq=False, repr=False)
class Positions:
    """Points (N, 3) at int64 nanoseconds (N,), or at no times. It serves as a reference.

    >>> Positions(np.array([0, 10**9]), np.array([[0.0, 0, 0], [3, 4, 0]]), "m").seconds
    array([0., 1.])
    """

    times_ns: Array
    positions: Array
    length_unit: LengthUnit = None
    origin: tuple[float, float, float] | None = None
    """For east, north and up: the zero's latitude and longitude in degrees, and its height."""

    @property
    def seconds(self) -> Array:
        """The times (N,) as floats."""
        return clock.to_seconds(self.as_trajectory().times_ns)

    def as_trajectory(self) -> Trajectory:
        """Give each point the identity for its rotation. One that is not finite is hidden.

        >>> Positions(None, np.array([[3.0, 4, 0]])).as_trajectory().positions
        array([[3., 4., 0.]])
        """
        poses = SE3.from_translation(self.positions, invalid="nan")
        return Trajectory(poses, times_ns=self.times_ns, length_unit=self.length_unit)

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<{len(self)} positions{', without times' * (self.times_ns is None)}>"
