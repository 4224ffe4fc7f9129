"""Optical markers, and the poses of the rigid clusters that they form."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.arrays import Array, to_numpy
from ..engine.kernel import Kernel
from ..formulas.linear import Mat, Vec
from ..formulas.operands import element, matrix, vector
from ..formulas.so3 import Rotation3
from ..formulas.symmetric import diagonal_matrix, transformed
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..kinematics.tree import require_unique, unknown_name
from ..trajectories import clock
from ..trajectories.tabular import Tabular
from ..trajectories.trajectory import DataWarning, Trajectory, given_times

Reference = int | slice | Array
# A fit whose turn has a larger standard deviation is no pose.
_MOST_SIGMA = math.radians(15)
_MIRROR_SIGMAS, _LEAST_NOISE = 7, 1e-6  # The noise is in metres.
_CAUSES = (
    "they may be on one line, swapped or mislabelled, or the reference mirrored or not in metres"
)


class Markers(Tabular):
    """Named points over time: `positions` (frames, markers, 3) in metres, NaN where hidden.

    `markers[name]` is one marker's (frames, 3). Give the times as `seconds` or as `times_ns`.

    >>> corners = np.eye(3)
    >>> moved = [corners, SO3.about_z(0.5).apply(corners)]
    >>> markers = ch.Markers(["a", "b", "c"], moved, seconds=[0, 0.01])
    >>> markers.track(["a", "b", "c"]).rotations.angle().round(9)
    array([0. , 0.5])
    """

    def __init__(
        self,
        names: Sequence[str],
        positions: Array,
        *,
        seconds: Array = None,
        times_ns: Array = None,
    ) -> None:
        times = given_times(seconds, times_ns)
        if times is None:
            raise TypeError("markers need their times, as seconds= or times_ns=")
        is_masked = hasattr(positions, "mask")
        points = np.array(
            positions.astype(float).filled(np.nan) if is_masked else to_numpy(positions), float
        )
        if times.ndim != 1 or points.shape != (len(times), len(names), 3):
            raise ValueError(
                f"times {times.shape} and {len(names)} names do not fit positions {points.shape}, "
                "which are (frames, markers, 3)"
            )
        for i in np.flatnonzero(times[1:] < times[:-1])[:1]:
            raise ValueError(f"the time goes back after {clock.as_text(times[i])} s")
        points[~np.isfinite(points).all(axis=-1)] = np.nan
        self.names, self.times_ns, self.positions = [*names], times.copy(), points

    @property
    def seconds(self) -> Array:
        """The frames' times (frames,) in seconds."""
        return clock.to_seconds(self.times_ns)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, name: str) -> Array:
        if name not in self.names:
            raise unknown_name("marker", name, self.names)
        require_unique("markers", (own for own in self.names if own == name))
        return self.positions[:, self.names.index(name)].copy()

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def track(
        self, names: Sequence[str], reference: Reference = 0, *, noise: float | None = None
    ) -> Trajectory:
        """Fit a rigid cluster by least squares, in each frame that shows three of its markers.

        - `names`: three or more markers on one body.
        - `reference`: the placement from which each pose takes the markers. It is a frame's number,
          a slice of still frames to average, or coordinates (markers, 3) on the body in metres.
        - `noise`: the standard deviation in metres on each coordinate, for the uncertainty. By
          default it is what the residuals show.

        The result is a `Trajectory` of `SE3` (frames,), NaN where fewer markers show. A frame that
        is mirrored, or whose turn is uncertain by over 15°, is NaN too, with a warning.

        >>> markers = ch.Markers([*"abc"], [np.eye(3), np.eye(3) + [0, 0, 2]], seconds=[0, 0.01])
        >>> markers.track([*"abc"]).poses.translation.round(9) + 0
        array([[0., 0., 0.],
               [0., 0., 2.]])
        """
        if noise is not None and not 0 <= noise < np.inf:
            raise ValueError(f"noise must be zero or more metres, not {noise}")
        poses, shape, residuals = self._fitted(names, reference)
        is_seen = ~np.isnan(residuals)
        is_mirrored = _are_mirrored(shape, self._points(names), residuals)
        if is_mirrored.sum() > np.sum(is_seen.sum(axis=1) > 3) / 2:
            raise ValueError(
                f"{[*names]} are mirrored from the reference: is one of its axes reversed, or are "
                "two labels swapped?"
            )
        covariances = _covariances(poses.rotation, shape, is_seen)
        squares, degrees_of_freedom = np.nansum(residuals**2, axis=1), 3 * is_seen.sum(axis=1) - 6
        is_fitted, variances = degrees_of_freedom > 0, squares / degrees_of_freedom
        # Three markers have few residuals, which may be small by chance.
        variances = np.maximum(variances, np.median(variances[is_fitted]))
        turn_variances = variances * np.trace(covariances[:, :3, :3], axis1=1, axis2=2)
        is_valid = is_fitted & (np.abs(turn_variances) < _MOST_SIGMA**2) & ~is_mirrored
        if not is_valid.any():
            raise ValueError(f"{[*names]} fix no pose in any frame: {_CAUSES}")
        if len(invalid := np.flatnonzero(is_fitted & ~is_valid)):
            note = f"{[*names]} fix no pose in {len(invalid)} frames, first in {invalid[0]}"
            warnings.warn(f"{note}, which are NaN: {_CAUSES}", DataWarning, stacklevel=2)
            poses = SE3._wrap(np.where(is_valid[:, None], poses._data, np.nan))
            covariances[invalid] = np.nan
        covariances *= (
            squares[is_valid].sum() / degrees_of_freedom[is_valid].sum()
            if noise is None
            else noise**2
        )
        return Trajectory._of(poses, self.times_ns.copy(), covariances, "m")

    def residuals(self, names: Sequence[str], reference: Reference = 0) -> Array:
        """Return how far (frames, markers) each marker is from where `track` puts it, in metres.

        >>> markers = ch.Markers([*"abc"], [np.eye(3), 1.01 * np.eye(3)], seconds=[0, 0.01])
        >>> markers.residuals([*"abc"]).round(4)
        array([[0.    , 0.    , 0.    ],
               [0.0082, 0.0082, 0.0082]])
        """
        return self._fitted(names, reference)[2]

    def _points(self, names: Sequence[str]) -> Array:
        return np.stack([self[name] for name in names], axis=1)

    def _fitted(self, names: Sequence[str], reference: Reference) -> tuple[SE3, Array, Array]:
        if isinstance(names, str) or not 3 <= len({*names}) == len(names):
            raise ValueError(f"a cluster takes three or more different markers, not {names!r}")
        points = self._points(names)
        shape = _placement(points, reference, names)
        is_seen = ~np.isnan(points[..., 0])
        weights = is_seen * (is_seen.sum(axis=1, keepdims=True) >= 3.0).astype(float)
        poses = SE3.align(shape, points, weights, invalid="nan")
        residuals = np.linalg.norm(poses[:, None].apply(shape) - points, axis=-1)
        if np.isnan(residuals).all():
            raise ValueError(f"no frame shows three of {[*names]} that are not on one line")
        return poses, shape, residuals

    def _columns(self) -> dict[str, Array]:
        require_unique("markers", self.names)
        return {"time (s)": self.seconds} | {
            f"{name} {axis} (m)": self.positions[:, i, j]
            for i, name in enumerate(self.names)
            for j, axis in enumerate("xyz")
        }

    def __getstate__(self) -> dict[str, Any]:
        return {"names": self.names, "positions": self.positions, "times_ns": self.times_ns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Markers.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Markers: {len(self.names)} in {len(self)} frames>"


def _placement(points: Array, reference: Any, names: Sequence[str]) -> Array:
    if not isinstance(reference, slice | int | np.integer):
        shape = np.asarray(to_numpy(reference), float)
        if shape.shape != points.shape[1:] or not np.isfinite(shape).all():
            raise ValueError(
                f"reference must be a frame's number, a slice, or coordinates {points.shape[1:]}"
            )
        return shape
    if not isinstance(reference, slice) and not -len(points) <= reference < len(points):
        raise ValueError(f"there is no frame {reference} among {len(points)}")
    frames = points[reference].reshape(-1, *points.shape[1:])
    whole = frames[~np.isnan(frames).any(axis=(1, 2))]
    if not len(whole):
        hidden = [x for x, lost in zip(names, np.isnan(frames).any((0, 2)), strict=True) if lost]
        first = np.flatnonzero(~np.isnan(points).any(axis=(1, 2)))[:1]
        advice = f"pass reference={first[0]}" if len(first) else "no frame does"
        raise ValueError(f"the reference must show every marker, but hides {hidden}: {advice}")
    if len(whole) == 1:
        return whole[0]
    # A plain mean would shrink a cluster that sways.
    shape = SE3.align(whole, whole[0])[:, None].apply(whole).mean(axis=0)
    return SE3.align(shape, whole.mean(axis=0)).apply(shape)


def _are_mirrored(shape: Array, points: Array, residuals: Array) -> Array:
    """Tell (frames,) where a reflection fits significantly better than any rotation.

    A nearly flat cluster fits its mirror image upside down, with residuals that are small. Only
    a marker that stands off the plane of the others, by more than the noise, can show it.
    """
    counts, weights = np.sum(~np.isnan(residuals), axis=1), 1.0 - np.isnan(residuals)
    arms = (shape - (weights @ shape / counts.clip(1)[:, None])[:, None]) * weights[..., None]
    x, y, z = (arms.mT @ np.nan_to_num(points)).swapaxes(0, 1)
    # A reflection fits better where the cross-covariance has a negative determinant (Umeyama).
    rows = np.flatnonzero((counts > 3) & (np.sum(np.cross(x, y) * z, axis=1) < 0))
    if not len(rows):
        return np.zeros(len(points), bool)
    squares = np.nansum(residuals**2, axis=1)
    poses, least = SE3.align(-shape, points[rows], weights[rows], invalid="nan"), squares.copy()
    least[rows] = np.nansum((poses[:, None].apply(-shape) - points[rows]) ** 2, axis=(1, 2))
    variances = least / (3 * counts - 6)
    variances = np.maximum(variances, max(np.median(variances[counts > 3]), _LEAST_NOISE**2))
    return squares - least > _MIRROR_SIGMAS**2 * variances


def _covariances(rotations: SO3, shape: Array, is_seen: Array) -> Array:
    """Return each fit's covariance for unit noise, in the aligned frame."""
    middle = shape.mean(axis=0)
    points = np.c_[shape - middle, np.ones(len(shape))]
    moments = is_seen @ (points[:, :, None] * points[:, None]).reshape(-1, 16)
    return _fit_covariance(rotations._data, moments.reshape(-1, 4, 4), middle)


def _covariance_of_fit(rotation: Rotation3, moments: Mat, middle: Vec) -> Mat:
    """Take the sums of (p, 1)(p, 1)ᵀ over the markers in view, with p measured from `middle`.

    About the centroid, the errors of turn and shift are independent, and the first is the inverse
    of the markers' tensor of inertia.
    """
    count, total = moments[3][3], moments[3][:3]
    scatter = moments.corner(3) - total.outer(total / count)
    a, b, c = inertia = Mat.identity(3) * scatter.trace() - scatter
    inverse = Mat(b.cross(c), c.cross(a), a.cross(b)) * (1 / inertia.determinant())
    axes = rotation.matrix()
    levers = Mat(*axes, *axes @ Rotation3.hat(middle + total / count))
    return transformed(inverse, levers) + diagonal_matrix(Vec(0, 0, 0, *[1 / count] * 3))


_fit_covariance = Kernel(
    "Markers.track",
    _covariance_of_fit,
    element("the rotation", Rotation3),
    matrix("the markers", 4),
    vector("the markers", 3),
)
