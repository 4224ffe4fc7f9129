"""Rotations or poses at known times."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from ..engine.arrays import Array, is_readable, to_numpy
from ..engine.errors import one_of
from ..groups.options import Frame, Invalid
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..motion.rates import scaled_turns
from ..stats.gaussian import Gaussian
from . import clock
from .axes import in_other_axes
from .filtering import lowpass
from .gaps import Stretches, visible_rows
from .lookup import Lookup, Outside, require_usable
from .velocities import (
    ScrewAxes,
    UncertainVelocity,
    rates_of_change,
    screw_axis,
    velocities,
    velocity_covariances,
)

Method = Literal["geodesic", "decoupled", "cubic"]
LengthUnit = Literal["m"] | None


class DataWarning(UserWarning):
    """Samples were left out or reordered, or a format could not hold all of them."""


class Trajectory:
    """An immutable series of rotations (SO3) or poses (SE3), each from body to world.

    Give the times as `seconds` or as integer `times_ns`. They may repeat, but not go back. Without
    times, as from a KITTI file, everything works that needs none. `poses` may be a `Gaussian`.
    `length_unit="m"` states that the positions are in metres. A pose that is NaN was hidden,
    and counts as a gap.

    >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 12])
    >>> print(tr.at(10.5).angle().round(9))
    0.25
    """

    __slots__ = ("_covariances", "_length_unit", "_lookups", "_poses", "_times")
    # Else NumPy would take `array @ trajectory` apart pose by pose.
    __array_ufunc__ = None

    def __init__(
        self,
        poses: Any,
        *,
        seconds: Array = None,
        times_ns: Array = None,
        length_unit: LengthUnit = None,
    ) -> None:
        if length_unit not in ("m", None):
            raise ValueError(
                f'length_unit must be "m", or None if it is unknown, not {length_unit!r}: '
                "convert the positions to metres first"
            )
        covariances = None
        if isinstance(poses, Gaussian):
            covariances = poses.covariance(frame="aligned", order=_order(poses.mean))
            poses = poses.mean
        if not isinstance(poses, SO3 | SE3):
            raise TypeError(f"a trajectory holds an SO3 or an SE3, not {type(poses).__name__}")
        if poses.ndim != 1:
            raise ValueError(f"the poses must have one batch axis, not the shape {poses.shape}")
        times = given_times(seconds, times_ns)
        if times is not None:
            if times.shape != poses.shape:
                raise ValueError(f"there are {len(poses)} poses but times of shape {times.shape}")
            times = _in_order(times.copy())
        self._fill(poses, times, covariances, length_unit)

    @classmethod
    def _of(
        cls, poses: Any, times_ns: Array, covariances: Array = None, length_unit: LengthUnit = None
    ) -> Trajectory:
        """Skip checks and copies. Covariances are in the aligned frame, rotation first."""
        value = object.__new__(cls)
        value._fill(poses, times_ns, covariances, length_unit)
        return value

    def _with(self, poses: Any, times_ns: Array, covariances: Array = None) -> Trajectory:
        """Like `_of`, in this trajectory's unit of length."""
        return self._of(poses, times_ns, covariances, self._length_unit)

    def _fill(
        self, poses: Any, times_ns: Array, covariances: Array, length_unit: LengthUnit = None
    ) -> None:
        self._poses, self._times, self._covariances = poses, times_ns, covariances
        self._length_unit = length_unit if self.has_positions else None
        self._lookups: dict[Any, Lookup] = {}
        if times_ns is not None:
            times_ns.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {
            "poses": self._poses,
            "times_ns": self._times,
            "covariances": self._covariances,
            "length_unit": self._length_unit,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fill(**state)

    @property
    def has_times(self) -> bool:
        return self._times is not None

    @property
    def has_positions(self) -> bool:
        return isinstance(self._poses, SE3)

    @property
    def length_unit(self) -> LengthUnit:
        """The unit of the positions: "m", or None where nothing states one."""
        return self._length_unit

    @property
    def times_ns(self) -> Array:
        """The times (N,) as read-only int64 nanoseconds, on the source's own clock."""
        if self._times is None:
            raise ValueError(
                "the trajectory has no times: read its file with rate= (--rate) in hertz, "
                "or with times= (--times), a file of one time for each pose"
            )
        return self._times

    @property
    def seconds(self) -> Array:
        """The times (N,) as floats, which hold today's date to 0.2 µs."""
        return clock.to_seconds(self.times_ns)

    @property
    def duration(self) -> float:
        """The seconds from the first sample to the last."""
        return clock.duration(self.times_ns)

    @property
    def poses(self) -> Any:
        """The SE3 of shape (N,), or the SO3 if there are no positions."""
        return self._poses

    @property
    def rotations(self) -> SO3:
        return self._poses.rotation if self.has_positions else self._poses

    @property
    def positions(self) -> Array:
        if not self.has_positions:
            raise ValueError("the trajectory has rotations only")
        return self._poses.translation

    @property
    def uncertainty(self) -> Any:
        """A `Gaussian` of shape (N,) about the poses, or None if there are no covariances."""
        if self._covariances is None:
            return None
        order = _order(self._poses)
        # The covariance of a hidden pose may be NaN too.
        invalid: Invalid = "raise" if visible_rows(self._poses) is None else "nan"
        return Gaussian(
            self._poses, self._covariances, frame="aligned", order=order, invalid=invalid
        )

    def __len__(self) -> int:
        return len(self._poses)

    def __getitem__(self, index: Any) -> Any:
        """Select a trajectory by a slice, a mask or indices. An integer gives that one pose."""
        if hasattr(index, "mask") and np.ma.is_masked(index):
            if index.dtype != bool:
                raise ValueError("an index is masked")
            # As a comparison with NaN is false.
            index = index.filled(False)
        poses = self._poses[index]
        if not poses.ndim:
            return poses
        if poses.ndim != 1:
            raise IndexError("a trajectory has one axis")
        times = None if self._times is None else _in_order(self._times[index])
        covariances = None if self._covariances is None else self._covariances[index]
        return self._with(poses, times, covariances)

    def __repr__(self) -> str:
        what = f"{len(self)} {'poses' if self.has_positions else 'rotations'}"
        if self._times is None or not len(self):
            return f"<Trajectory of {what}{'' if self.has_times else ', without times'}>"
        first, last = map(clock.as_text, self._times[[0, -1]])
        return f"<Trajectory of {what} from {first} to {last} s>"

    def between(self, start: float, end: float) -> Trajectory:
        """Keep the samples from `start` to `end` seconds, both included."""
        if not start <= end:
            raise ValueError(f"the start must not be after the end: {start} and {end}")
        seconds = self.seconds
        return self[np.searchsorted(seconds, start) : np.searchsorted(seconds, end, side="right")]

    def without_repeats(self, keep: Literal["first", "last"] = "first") -> Trajectory:
        """Keep one sample for each time."""
        one_of("keep", keep, ("first", "last"))
        return self[clock.without_repeats(self.times_ns, keep)]

    def gaps(self, max_gap: float | None = None) -> Array:
        """Return the times (G, 2), in nanoseconds, of the samples on both sides of each gap.

        A gap is a run of hidden (NaN) poses, a step longer than both five usual ones and 0.2 s,
        or a shorter dropout where the motion on either side says that a bridge may be off by over
        a degree. With `max_gap`, it is any time of over that many seconds without a pose.

        >>> t = np.delete(np.arange(100), range(50, 60)) / 100
        >>> ch.Trajectory(SO3.about_z(np.sin(3 * t) / 10), seconds=t).gaps().tolist()
        []
        >>> ch.Trajectory(SO3.about_z(np.sin(9 * t)), seconds=t).gaps().tolist()
        [[490000000, 600000000]]
        """
        return Stretches(self.times_ns, self._poses, max_gap).gaps()

    def at(
        self,
        seconds: Array,
        method: Method = "geodesic",
        max_gap: float | None = None,
        *,
        outside: Outside = "error",
    ) -> Any:
        """Interpolate at times of any shape. One in a gap is an error.

        `outside` says what a time beyond the samples gives: an `error`, the end pose (`hold`), or
        the motion continued at its last velocity (`extrapolate`). `nan` gives a NaN pose, both
        there and in gaps.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 12])
        >>> tr.at([11, 13], outside="hold").angle().round(9)
        array([0.5, 1. ])
        """
        return self.at_ns(self._snapped(seconds), method, max_gap, outside=outside)

    def at_ns(
        self,
        times_ns: Array,
        method: Method = "geodesic",
        max_gap: float | None = None,
        *,
        outside: Outside = "error",
    ) -> Any:
        """Like `at`, for integer nanoseconds."""
        return self._lookup(method, max_gap)(clock.as_nanoseconds(times_ns), outside)

    def _snapped(self, seconds: Array) -> Array:
        """Convert to nanoseconds, so that each of `self.seconds` means its own sample."""
        wanted = clock.from_seconds(seconds)
        if not len(self) or max(-int(self.times_ns[0]), int(self.times_ns[-1])) < 2**50:
            return wanted
        near = self.times_ns[clock.nearest(self.times_ns, wanted)]
        return np.where(clock.to_seconds(near) == clock.to_seconds(wanted), near, wanted)

    def _lookup(self, method: str, max_gap: float | None) -> Lookup:
        lookup = self._lookups.get((method, max_gap))
        if lookup is None:
            lookup = Lookup(self.times_ns, self._poses, method, max_gap)
            if is_readable(self._poses._data):
                self._lookups = {(method, max_gap): lookup}
        return lookup

    def resample(
        self,
        rate: float | None = None,
        *,
        at: Trajectory | Array = None,
        method: Method = "geodesic",
        max_gap: float | None = None,
    ) -> Trajectory:
        """Interpolate at `rate` hertz from the first time, or `at` another trajectory's times.

        `at` may also be nanoseconds. Times in a gap or outside are left out, with a warning.
        Covariances are blended linearly, an upper bound however neighbours are correlated.

        >>> ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 11]).resample(4).seconds
        array([10.  , 10.25, 10.5 , 10.75, 11.  ])
        """
        if (rate is None) == (at is None):
            raise ValueError("give either a rate or at=, the times to sample")
        lookup = self._lookup(method, max_gap)
        if rate is not None:
            first, last = self.times_ns[[0, -1]].tolist()
            times = clock.regular_times(first, last, rate)
        else:
            times = _in_order(clock.as_nanoseconds(getattr(at, "times_ns", at)).flatten())
        times = times[self._covered(lookup, times)]
        covariances = self._covariances
        covariances = None if covariances is None else lookup.blend(covariances, times)
        return self._with(lookup(times), times, covariances)

    def _covered(self, lookup: Lookup, times: Array) -> Array:
        """Return a mask of the times that have a pose, and warn of the others."""
        covered = lookup.covers(times)
        if not covered.all():
            outside = np.count_nonzero((times < self.times_ns[0]) | (times > self.times_ns[-1]))
            in_gaps = np.count_nonzero(~covered) - outside
            reasons = [f"{outside} outside the trajectory"] * bool(outside)
            reasons += [f"{in_gaps} in gaps, which max_gap= (--max-gap) can bridge"] * bool(in_gaps)
            message = f"of {len(times)} times, left out {' and '.join(reasons)}"
            if not covered.any():
                raise ValueError(f"{message}, so none remains")
            warnings.warn(message, DataWarning, stacklevel=3)
        return covered

    def velocity(
        self,
        *,
        frame: Frame,
        window: int | None = None,
        max_gap: float | None = None,
        degrees: bool = False,
    ) -> Array:
        """Return ω (N, 3) or (ω, v) (N, 6) per second, as `ch.velocity` does between the gaps.

        A hidden sample, or one alone between two gaps, gets NaN. In a stretch shorter than the
        `window`, that shrinks to fit. `degrees` applies to ω.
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

    def lowpass(self, hz: float, *, max_gap: float | None = None) -> Trajectory:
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

    def shifted(self, seconds: float | None = None, *, ns: int | None = None) -> Trajectory:
        """Add `seconds`, or integer `ns`, to every time."""
        offset = given_times(seconds, ns)
        if offset is None or offset.ndim:
            raise ValueError("give one offset, as seconds or as ns")
        ends = self.times_ns[[0, -1]].tolist() if len(self) else []
        if any(abs(end + int(offset)) > clock.LATEST_NS for end in ends):
            raise ValueError("the shifted times would be more than 292 years from zero")
        return self._with(self._poses, self.times_ns + offset, self._covariances)

    def inv(self) -> Trajectory:
        """Invert every pose, so that it goes from world to body."""
        return self._holding(self._values.inv(), self._length_unit)

    def __matmul__(self, other: Any) -> Trajectory:
        """Move to another frame on the body: a fixed one, or a trajectory at this one's times.

        Times at which `other` has no pose are left out, with a warning. Without times, the two
        pair in order. Covariances follow, and those of the two sides count as independent.

        >>> body = ch.Trajectory(SE3.from_rotation(SO3.about_z([0, 90], degrees=True)))
        >>> (body @ SE3.from_translation([2, 0, 0])).positions.round(9) + 0
        array([[2., 0., 0.],
               [0., 2., 0.]])
        """
        if not isinstance(other, Trajectory):
            return self._holding(self._values @ self._factor(other), self._length_unit)
        ours, unit = self, self._length_unit and other._length_unit
        if not (self.has_times and other.has_times):
            if len(self) != len(other):
                raise ValueError(
                    f"without times, {len(self)} and {len(other)} poses cannot be paired"
                )
            if other.has_times:
                ours = self._with(self._poses, other._times, self._covariances)
        elif not np.array_equal(self._times, other._times):
            ours = self[other._covered(other._lookup("geodesic", None), self._times)]
            other = other.resample(at=ours)
        return ours._holding(ours._values @ ours._factor(other._values), unit)

    def __rmatmul__(self, other: Any) -> Trajectory:
        """Move to another world frame, in which `other` is the pose of the present one."""
        return self._holding(self._factor(other) @ self._values, self._length_unit)

    @property
    def _values(self) -> Any:
        return self._poses if self._covariances is None else self.uncertainty

    def _holding(self, values: Any, length_unit: LengthUnit) -> Trajectory:
        """Return a trajectory of these poses, or this `Gaussian`, at the same times."""
        if isinstance(values, Gaussian):
            return Trajectory(values, times_ns=self._times, length_unit=length_unit)
        return self._of(values, self._times, None, length_unit)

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
    ) -> Trajectory:
        """Describe the same motion in other axes. Each argument is (old, new).

        The names are enu, ned, y-up, z-up, ros, opencv, opengl, unity and unreal, or three letters
        for where x, y and z point, such as frd. Handedness must change for both or for neither.

        >>> north = ch.Trajectory(SE3.from_translation([[1.0, 0, 0]]), seconds=[0])
        >>> north.change_axes(world=("ned", "enu"), body=("frd", "flu")).positions + 0
        array([[0., 1., 0.]])
        """
        poses, covariances = in_other_axes(self._poses, self._covariances, world, body)
        return self._with(poses, self._times, covariances)

    def write(
        self,
        path: str | PathLike[str],
        format: str | None = None,
        *,
        rotation: str | None = None,
        degrees: bool = False,
        force: bool = False,
        names: Sequence[str] | None = None,
    ) -> None:
        """Write a tum, kitti, euroc, csv, colmap or nerfstudio file; by default as the suffix says.

        `rotation` and `degrees` choose a CSV's columns, and `names` are those of the images, for
        colmap and nerfstudio. Only `force` replaces an existing file.
        """
        from ..io.writing import write

        notes = write(
            self, path, format, rotation=rotation, degrees=degrees, force=force, names=names
        )
        for note in notes:
            warnings.warn(note, DataWarning, stacklevel=2)

    def to_pandas(self, *, rotation: str = "xyzw", degrees: bool = False) -> Any:
        """Return a pandas DataFrame with a row for each sample, which `ch.read` reads back.

        `rotation` and `degrees` choose its columns, as for a CSV.
        """
        from ..io.writing import as_data_frame

        return as_data_frame(self, "pandas", rotation, degrees)

    def to_polars(self, *, rotation: str = "xyzw", degrees: bool = False) -> Any:
        """Like `to_pandas`, for Polars."""
        from ..io.writing import as_data_frame

        return as_data_frame(self, "polars", rotation, degrees)


def given_times(seconds: Array, times_ns: Array) -> Array:
    """Return whichever was given, in nanoseconds, or None."""
    if seconds is not None and times_ns is not None:
        raise ValueError("give the times as seconds or as nanoseconds, not both")
    if seconds is not None:
        return clock.from_seconds(seconds)
    return None if times_ns is None else clock.as_nanoseconds(times_ns)


def _in_order(times_ns: Array) -> Array:
    back = times_ns[1:] < times_ns[:-1]
    if back.any():
        i = int(np.argmax(back)) + 1
        before, after = map(clock.as_text, times_ns[i - 1 : i + 1])
        raise ValueError(f"the times go back at index {i}, from {before} to {after} s")
    return times_ns


def _order(poses: Any) -> Literal["rotation-first"] | None:
    return "rotation-first" if isinstance(poses, SE3) else None
