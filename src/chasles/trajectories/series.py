"""What a trajectory holds: poses, and any times, covariances and names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..groups.options import Invalid
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from . import clock
from .gaps import visible_rows
from .lookup import Lookup

LengthUnit = Literal["m"] | None


class DataWarning(UserWarning):
    """Samples were left out or reordered, or a format could not hold all of them."""


class Series:
    """The samples of a `Trajectory`, and ways to select among them."""

    __slots__ = ("_covariances", "_length_unit", "_lookups", "_names", "_poses", "_times")

    def __init__(
        self,
        poses: Any,
        *,
        seconds: Array = None,
        times_ns: Array = None,
        length_unit: LengthUnit = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if length_unit not in ("m", None):
            raise ValueError(
                f'length_unit must be "m", or None if it is unknown, not {length_unit!r}: '
                "convert the positions to metres first"
            )
        poses, covariances = mean_and_covariances(poses)
        if not isinstance(poses, SO3 | SE3):
            raise TypeError(f"a trajectory holds an SO3 or an SE3, not {type(poses).__name__}")
        if poses.ndim != 1:
            raise ValueError(f"the poses must have one batch axis, not the shape {poses.shape}")
        times = given_times(seconds, times_ns)
        if times is not None:
            if times.shape != poses.shape:
                raise ValueError(f"there are {len(poses)} poses but times of shape {times.shape}")
            times = in_order(times.copy())
        if names is not None and (isinstance(names, str) or len(names) != len(poses)):
            raise ValueError(f"names= must list {len(poses)} names, one for each pose")
        self._fill(poses, times, covariances, length_unit, names)

    @classmethod
    def _of(
        cls,
        poses: Any,
        times_ns: Array,
        covariances: Array = None,
        length_unit: LengthUnit = None,
        names: Any = None,
    ) -> Self:
        """Skip checks and copies. Covariances are in the aligned frame, rotation first."""
        value = object.__new__(cls)
        value._fill(poses, times_ns, covariances, length_unit, names)
        return value

    def _with(self, poses: Any, times_ns: Array, covariances: Array = None) -> Self:
        """Like `_of`, in this unit of length. Poses at these very times keep their names."""
        names = self._names if times_ns is self._times and len(poses) == len(self) else None
        return self._of(poses, times_ns, covariances, self._length_unit, names)

    def _fill(
        self, poses: Any, times_ns: Array, covariances: Array, length_unit: LengthUnit, names: Any
    ) -> None:
        self._poses, self._times, self._covariances = poses, times_ns, covariances
        self._length_unit = length_unit if self.has_positions else None
        self._names = None if names is None else tuple(map(str, names))
        self._lookups: dict[Any, Lookup] = {}
        if times_ns is not None:
            times_ns.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {
            "poses": self._poses,
            "times_ns": self._times,
            "covariances": self._covariances,
            "length_unit": self._length_unit,
            "names": self._names,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fill(**state)

    @property
    def has_times(self) -> bool:
        """Whether the poses have times."""
        return self._times is not None

    @property
    def has_positions(self) -> bool:
        """Whether the poses are an SE3, and not rotations alone."""
        return isinstance(self._poses, SE3)

    @property
    def length_unit(self) -> LengthUnit:
        """The unit of the positions: "m", or None where nothing states one."""
        return self._length_unit

    @property
    def names(self) -> tuple[str, ...] | None:
        """A name for each pose, such as that of a camera's image, or None."""
        return self._names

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
        """The SO3 of shape (N,), from body to world."""
        return self._poses.rotation if self.has_positions else self._poses

    @property
    def positions(self) -> Array:
        """The body's origin (N, 3) in the world, in `length_unit`."""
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
        times = None if self._times is None else in_order(self._times[index])
        covariances = None if self._covariances is None else self._covariances[index]
        names = None if self._names is None else np.array(self._names, object)[index]
        return self._of(poses, times, covariances, self._length_unit, names)

    def __repr__(self) -> str:
        what = f"{len(self)} {'poses' if self.has_positions else 'rotations'}"
        if self._times is None or not len(self):
            return f"<Trajectory of {what}{'' if self.has_times else ', without times'}>"
        first, last = map(clock.as_text, self._times[[0, -1]])
        return f"<Trajectory of {what} from {first} to {last} s>"

    def between(self, start: float, end: float) -> Self:
        """Keep the samples from `start` to `end` seconds, both included.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0, 2.0]), seconds=[10, 11, 12])
        >>> tr.between(10.5, 12).seconds
        array([11., 12.])
        """
        if not start <= end:
            raise ValueError(f"the start must not be after the end: {start} and {end}")
        seconds = self.seconds
        return self[np.searchsorted(seconds, start) : np.searchsorted(seconds, end, side="right")]

    def without_repeats(self, keep: Literal["first", "last"] = "first") -> Self:
        """Keep one sample for each time: the "first" or the "last" of those that share it.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0, 2.0]), seconds=[10, 10, 11])
        >>> tr.without_repeats("last").rotations.angle().round(9)
        array([1., 2.])
        """
        one_of("keep", keep, ("first", "last"))
        return self[clock.without_repeats(self.times_ns, keep)]

    def shifted(self, seconds: float | None = None, *, ns: int | None = None) -> Self:
        """Add `seconds`, or integer `ns`, to every time.

        >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0, 2.0]), seconds=[10, 11, 12])
        >>> tr.shifted(-10).seconds
        array([0., 1., 2.])
        """
        offset = given_times(seconds, ns)
        if offset is None or offset.ndim:
            raise ValueError("give one offset, as seconds or as ns")
        ends = self.times_ns[[0, -1]].tolist() if len(self) else []
        if any(abs(end + int(offset)) > clock.LATEST_NS for end in ends):
            raise ValueError("the shifted times would be more than 292 years from zero")
        times = self.times_ns + offset
        return self._of(self._poses, times, self._covariances, self._length_unit, self._names)


def mean_and_covariances(poses: Any) -> tuple[Any, Array]:
    """Take a `Gaussian` apart, into the aligned frame. Other values have no covariances."""
    if not isinstance(poses, Gaussian):
        return poses, None
    return poses.mean, poses.covariance(frame="aligned", order=_order(poses.mean))


def given_times(seconds: Array, times_ns: Array) -> Array:
    """Return whichever was given, in nanoseconds, or None."""
    if seconds is not None and times_ns is not None:
        raise ValueError("give the times as seconds or as nanoseconds, not both")
    if seconds is not None:
        return clock.from_seconds(seconds)
    return None if times_ns is None else clock.as_nanoseconds(times_ns)


def in_order(times_ns: Array) -> Array:
    """Return the times, or raise an error if they go back."""
    back = times_ns[1:] < times_ns[:-1]
    if back.any():
        i = int(np.argmax(back)) + 1
        before, after = map(clock.as_text, times_ns[i - 1 : i + 1])
        raise ValueError(f"the times go back at index {i}, from {before} to {after} s")
    return times_ns


def _order(poses: Any) -> Literal["rotation-first"] | None:
    return "rotation-first" if isinstance(poses, SE3) else None
