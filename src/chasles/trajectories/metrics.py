"""The measures of error between paired poses: absolute, relative, drift and consistency."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..formulas.operands import element
from ..formulas.se3 import Pose3
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from . import segments

# The benchmark divides by the length asked for. Sparse pairs pass that by any amount, and the error
# of the excess is no drift. 3 m in 100 is one of its frames at 108 km/h.
_KITTI_OVERSHOOT = 0.03


def _absolute(estimate: Pose3, reference: Pose3) -> tuple[Any, Any]:
    distance = (estimate.translation - reference.translation).norm()
    return distance, reference.rotation.between(estimate.rotation).angle()


def _relative(a: Pose3, b: Pose3, reference_a: Pose3, reference_b: Pose3) -> tuple[Any, Any]:
    return _absolute(a.between(b), reference_a.between(reference_b))


_pose = element("the pose", Pose3)
_absolute_errors = Kernel("compare", _absolute, _pose, _pose)
_relative_errors = Kernel("relative_errors", _relative, _pose, _pose, _pose, _pose)


def root_mean_square(values: Array) -> float:
    return math.sqrt(np.vdot(values, values) / len(values))


class Errors(NamedTuple):
    """The absolute errors (N,): distances, and angles in radians. One that a side lacks is None."""

    position: Array
    angle: Array

    @property
    def position_rmse(self) -> float | None:
        """The root mean square of `position`, or None."""
        return None if self.position is None else root_mean_square(self.position)

    @property
    def angle_rmse(self) -> float | None:
        """The root mean square of `angle`, in radians."""
        return None if self.angle is None else root_mean_square(self.angle)


@dataclass(frozen=True, eq=False)
class RelativeErrors:
    """The relative pose errors (RPE) of M segments, as in Sturm et al. (2012).

    `position` (M,) is in the reference's unit of length, or None for rotations alone, and `angle`
    (M,) is in radians. Each segment runs from the pair `starts` (M,) to the pair `ends` (M,).
    It also unpacks as (position, angle).

    >>> line = lambda k: ch.Trajectory(SE3.from_translation(np.outer(range(999), [k, 0, 0])))
    >>> round(ch.compare(line(1.02), line(1)).relative_errors(10).position_rmse, 9)
    0.2
    """

    position: Array
    angle: Array
    starts: Array
    ends: Array
    _estimate: Any = field(repr=False)
    _reference: Any = field(repr=False)

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> Array:
        return (self.position, self.angle)[index]

    @property
    def position_rmse(self) -> float | None:
        """The root mean square of `position`, or None."""
        return Errors(self.position, self.angle).position_rmse

    @property
    def angle_rmse(self) -> float:
        """The root mean square of `angle`, in radians."""
        return root_mean_square(self.angle)

    @property
    def yaw(self) -> Array:
        """The part of each angle that is about the world's z axis, which an IMU cannot see."""
        return abs(self._euler_angles()[:, 0])

    @property
    def tilt(self) -> Array:
        """The rest of each angle: the root of the squares of pitch and roll."""
        return np.hypot(*self._euler_angles()[:, 1:].T)

    def _euler_angles(self) -> Array:
        both = self._estimate, self._reference
        ours, theirs = (g.rotation if isinstance(g, SE3) else g for g in both)
        off = ours @ theirs.inv()
        return (off[self.ends] @ off[self.starts].inv()).as_euler("zyx", axes="intrinsic")


def absolute_errors(a: Any, b: Any) -> Errors:
    """Return the errors between paired poses or rotations (N,)."""
    if isinstance(a, SO3):
        return Errors(None, a.angle_to(b))
    return Errors(*_absolute_errors(a._data, b._data))


def relative_errors(a: Any, b: Any, starts: Array, ends: Array) -> RelativeErrors:
    """Return the errors between the motions of `a` and of `b` from `starts` to `ends`."""
    first, last = _as_slice(starts), _as_slice(ends)
    if isinstance(a, SO3):
        ours, theirs = (r[first].inv() @ r[last] for r in (a, b))
        return RelativeErrors(None, ours.angle_to(theirs), starts, ends, a, b)
    position, angle = _relative_errors(*(g._data[i] for g in (a, b) for i in (first, last)))
    return RelativeErrors(position, angle, starts, ends, a, b)


def _as_slice(indices: Array) -> Any:
    """Spare the copy that indices cost, where they are a plain run."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices


@dataclass(frozen=True)
class Drift:
    """The mean error per length travelled, over a number of `segments`.

    `translation` is a fraction, and `rotation` is in radians per unit of length. `by_length` has
    the same for each length that the path holds.

    >>> line = lambda k: ch.Trajectory(SE3.from_translation(np.outer(range(999), [k, 0, 0])))
    >>> drift = ch.compare(line(1.02), line(1)).kitti_drift([100, 200])
    >>> round(drift.translation, 3), list(drift.by_length)
    (0.02, [100.0, 200.0])
    """

    translation: float
    rotation: float
    segments: int
    by_length: dict[float, Drift] = field(default_factory=dict, repr=False)


def drift(a: SE3, b: SE3, lengths: Iterable[float], every: int) -> Drift:
    """Average as the KITTI odometry benchmark does (Geiger, Lenz and Urtasun, 2012)."""
    path, parts = segments.travelled(b.translation), {}
    for length in (lengths := list(lengths)):
        starts, ends = segments.as_in_kitti(path, length, every)
        if len(starts):
            found = relative_errors(a, b, starts, ends)
            covered = path[ends] - path[starts]
            spans = np.where(covered > length * (1 + _KITTI_OVERSHOOT), covered, length)
            position, angle = (float((x / spans).mean()) for x in (found.position, found.angle))
            parts[float(length)] = Drift(position, angle, len(starts))
    if not parts:
        raise ValueError(
            f"the reference travels {path[-1]:.6g}, and the shortest segment is {min(lengths):g} "
            "long: give shorter lengths= (--kitti-lengths)"
        )
    counts = [part.segments for part in parts.values()]
    means = np.average([(x.translation, x.rotation) for x in parts.values()], 0, counts)
    return Drift(float(means[0]), float(means[1]), sum(counts), parts)


def position_nees(ours: Array, theirs: Array, covariances: Array) -> Array:
    """Return the squared Mahalanobis distances of points (N, 3), for any covariances (N, 3, 3)."""
    padded = np.pad(covariances, [(0, 0), (3, 0), (3, 0)])
    spread = Gaussian(SE3.identity(), padded, frame="aligned", order="rotation-first")
    return spread.mahalanobis(SE3.from_translation(theirs - ours)) ** 2
