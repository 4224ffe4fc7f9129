"""Poses in the plane."""

from __future__ import annotations

from ..formulas.se2 import Pose2
from .pose import Pose, PoseKernels
from .pytrees import register
from .so2 import SO2


class SE2(Pose[SO2]):
    """A batch of rigid motions of the plane: a rotation, followed by a translation.

    Points have d = 2 entries. Tangent vectors are (ω, vx, vy), so n = 3.

    >>> SE2.from_parts(SO2.from_angle(0.5), [1, 2])
    SE2.from_parts(SO2.from_angle(0.5), [1., 2.])
    """

    __slots__ = ()
    _kernels = PoseKernels("SE2", Pose2)
    _rotations = SO2


register(SE2)
