"""A trajectory in other frames and axes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from .axes import in_other_axes
from .names import namesakes
from .resampling import Resampling
from .series import mean_and_covariances


class Transforming(Resampling):
    """The methods of a `Trajectory` that move every pose. Covariances follow."""

    __slots__ = ()
    # Else NumPy would take `array @ trajectory` apart pose by pose.
    __array_ufunc__ = None

    def inv(self) -> Self:
        """Invert every pose, so that it goes from world to body.

        >>> ch.Trajectory(SE3.from_translation([[1.0, 2, 3]])).inv().positions
        array([[-1., -2., -3.]])
        """
        return self._holding(self._values.inv())

    def __matmul__(self, other: Any) -> Self:
        """Move to another frame on the body: a fixed one, or a trajectory at this one's times.

        Times at which `other` has no pose are left out, with a warning. Without times, the two
        pair in order. It is an error if both have `names` that do not pair them so. Covariances
        follow, and those of the two sides count as independent.

        >>> body = ch.Trajectory(SE3.from_rotation(SO3.about_z([0, 90], degrees=True)))
        >>> (body @ SE3.from_translation([2, 0, 0])).positions.round(9) + 0
        array([[2., 0., 0.],
               [0., 2., 0.]])
        """
        if not isinstance(other, Transforming):
            return self._holding(self._values @ self._factor(other))
        ours, unit = self, self._length_unit and other._length_unit
        rows = namesakes(self, other, by_times=True)
        if self.has_times and other.has_times:
            if not np.array_equal(self._times, other._times):
                ours = self[other._covered(other._lookup("geodesic", None), self._times)]
                other = other.resample(at=ours)
        elif len(self) != len(other):
            raise ValueError(f"without times, {len(self)} and {len(other)} poses cannot be paired")
        elif rows and not np.array_equal(rows, [np.arange(len(self))] * 2):
            raise ValueError(
                "the two have other names, so they cannot be paired in order: keep the poses that "
                "both have, which ch.compare(a, b).indices lists, or compose with b.poses"
            )
        poses, covariances = mean_and_covariances(ours._values @ ours._factor(other._values))
        times = ours._times if ours.has_times else other._times
        return self._of(poses, times, covariances, unit, ours._names or other._names)

    def __rmatmul__(self, other: Any) -> Self:
        """Move to another world frame, in which `other` is the pose of the present one."""
        return self._holding(self._factor(other) @ self._values)

    @property
    def _values(self) -> Any:
        return self._poses if self._covariances is None else self.uncertainty

    def _holding(self, values: Any) -> Self:
        """Return a trajectory of these poses, or this `Gaussian`, at the same times."""
        poses, covariances = mean_and_covariances(values)
        return self._with(poses, self._times, covariances)

    def _factor(self, value: Any) -> Any:
        """Check that a value composes with each of the poses."""
        ours, mean = type(self._poses), value.mean if isinstance(value, Gaussian) else value
        if type(mean) is not ours:
            hint = {SO3: ": use SE3.from_rotation", SE3: ": use its .rotation"}.get(type(mean), "")
            raise TypeError(
                f"a trajectory of {ours.__name__} composes with {ours.__name__}, "
                f"not with {type(mean).__name__}{hint}"
            )
        if mean.shape not in ((), (1,), self._poses.shape):
            raise ValueError(
                f"give one value, or one for each of the {len(self)} poses, not {mean.shape}"
            )
        return value

    def change_axes(
        self, *, world: tuple[str, str] | None = None, body: tuple[str, str] | None = None
    ) -> Self:
        """Describe the same motion in other axes. Each argument is (old, new).

        The names are enu, ned, y-up, z-up, ros, opencv, opengl, unity and unreal, or three letters
        for where x, y and z point, such as frd. Handedness must change for both or for neither.

        >>> north = ch.Trajectory(SE3.from_translation([[1.0, 0, 0]]), seconds=[0])
        >>> north.change_axes(world=("ned", "enu"), body=("frd", "flu")).positions + 0
        array([[0., 1., 0.]])
        """
        poses, covariances = in_other_axes(self._poses, self._covariances, world, body)
        return self._with(poses, self._times, covariances)
