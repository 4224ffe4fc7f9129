"""A trajectory's rates of change, and its smoothing."""

from __future__ import annotations

from typing import Self

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..groups.options import Frame
from ..motion.rates import scaled_turns
from . import clock
from .filtering import lowpass
from .gaps import Stretches
from .lookup import require_usable
from .series import Series
from .velocities import (
    ScrewAxes,
    UncertainVelocity,
    rates_of_change,
    screw_axis,
    velocities,
    velocity_covariances,
)


class Differentiating(Series):
    """The methods of a `Trajectory` that work on each stretch between its gaps."""

    __slots__ = ()

    def velocity(
        self,
        *,
        frame: Frame,
        window: int | None = None,
        max_gap: float | None = None,
        degrees: bool = False,
    ) -> Array:
        """Return ω (N, 3) in rad/s, or (ω, v) (N, 6), as `ch.velocity` does between the gaps.

        A hidden sample, or one alone between two gaps, gets NaN. In a stretch shorter than the
        `window`, that shrinks to fit. `degrees` applies to ω.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0, 2.0]), seconds=[10, 11, 12])
        >>> tr.velocity(frame="body")[1].round(9) + 0
        array([0., 0., 1.])
        """
        return self._per_second(velocities(self._runs(max_gap), len(self), frame, window), degrees)

    def acceleration(
        self,
        *,
        frame: Frame,
        window: int | None = None,
        max_gap: float | None = None,
        degrees: bool = False,
    ) -> Array:
        """Return the rate of change (N, 3) or (N, 6) of `velocity`, with the same arguments.

        In the aligned frame, the last three are the acceleration of the body's origin.

        >>> t = np.arange(5) / 10
        >>> ch.Trajectory(SO3.about_z(t**2), seconds=t).acceleration(frame="body")[2].round(9) + 0
        array([0., 0., 2.])
        """
        runs = self._runs(max_gap)
        rates = self._per_second(velocities(runs, len(self), frame, window), False)
        return self._per_second(rates_of_change(runs, rates), degrees)

    def uncertain_velocity(
        self,
        *,
        frame: Frame,
        window: int | None = None,
        max_gap: float | None = None,
        degrees: bool = False,
    ) -> UncertainVelocity:
        """Return `velocity` on NumPy with its covariance, if the poses' errors are independent.

        That holds for the noise of markers, but not after a filter, whose errors change slowly.

        >>> poses = ch.Gaussian(SO3.about_z([0.0, 1.0, 2.0]), 1e-4 * np.eye(3), frame="body")
        >>> rates = ch.Trajectory(poses, seconds=[10, 11, 12]).uncertain_velocity(frame="body")
        >>> rates.mean[1].round(9) + 0, rates.covariance.shape
        (array([0., 0., 1.]), (3, 3, 3))
        """
        if self._covariances is None:
            raise ValueError("the trajectory has no uncertainty")
        mean = self.velocity(frame=frame, window=window, max_gap=max_gap, degrees=degrees)
        spread = velocity_covariances(self._runs(max_gap), self._covariances, frame, window)
        spread = self._per_second(self._per_second(spread, degrees).mT, degrees)
        return UncertainVelocity(to_numpy(mean), spread)

    def screw_axes(self, *, window: int | None = None, max_gap: float | None = None) -> ScrewAxes:
        """Return the instantaneous screw axis of each pose, from `velocity`.

        >>> t = np.arange(3) / 10
        >>> door = SE3.from_screw([0, 0, 1], [2, 0, 0], t, 0)
        >>> ch.Trajectory(door, seconds=t).screw_axes().point[1].round(9) + 0
        array([2., 0., 0.])
        """
        twists = self.velocity(frame="aligned", window=window, max_gap=max_gap)
        return ScrewAxes(*screw_axis(self.positions, twists, invalid="nan"))

    def lowpass(self, hz: float, *, max_gap: float | None = None) -> Self:
        """Filter with no phase shift, between the gaps and over any number of turns.

        The gain is 1/√2 at `hz`, and falls as that of a second-order Butterworth filter run both
        ways. Times may be uneven. A steady spin and glide stay exact. Covariances are kept.

        >>> t = np.arange(200) / 100
        >>> shaky = ch.Trajectory(SO3.about_z(9 * t + np.sin(200 * t) / 10), seconds=t)
        >>> print(shaky.lowpass(6).velocity(frame="body")[100, 2].round(1))
        9.0
        """
        runs, usual = self._runs(max_gap), clock.usual_step(self.times_ns)
        poses = lowpass(runs, self._poses, usual, hz) if usual else self._poses
        return self._with(poses, self._times, self._covariances)

    def _runs(self, max_gap: float | None) -> Stretches:
        require_usable(self.times_ns)
        return Stretches(self.times_ns, self._poses, max_gap)

    @staticmethod
    def _per_second(rates: Array, degrees: bool) -> Array:
        return (scaled_turns(rates, 3, 180 / np.pi) if degrees else rates) * 1e9
