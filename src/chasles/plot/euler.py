"""Euler angles over time, and the choice of a sequence that keeps clear of gimbal lock."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..groups.options import Axes
from ..groups.so3 import SO3
from ..motion.series import unwrap_euler
from ..trajectories import Trajectory
from .inputs import trajectories
from .layouts import Up
from .scales import Scales
from .series import Series, over_time
from .thinning import MOST_POINTS, evenly

_NEAR_LOCK_DEG = 10
# The Tait-Bryan sequences. Of the two that start with one axis, the usual one comes first.
_SEQUENCES = ("zyx", "zxy", "yxz", "yzx", "xyz", "xzy")


def _distance_to_lock(paths: Iterable[Trajectory], sequence: str, axes: Axes) -> float:
    name = f"euler-{sequence.lower()}-{axes}"
    each = [path.rotations.distance_to_singularity(name, degrees=True) for path in paths]
    return float(np.fmin.reduce(np.concatenate(each)))


def clear_sequence(paths: Mapping[str, Trajectory], up: Up) -> str:
    """Return an intrinsic sequence clear of gimbal lock, which starts about `up` if it can.

    If none keeps clear, return the usual one for that axis.
    """
    ranked = sorted(_SEQUENCES, key=lambda sequence: sequence[0] != up[-1:])
    clear = (
        x for x in ranked if _distance_to_lock(paths.values(), x, "intrinsic") > _NEAR_LOCK_DEG
    )
    return next(clear, ranked[0])


def _branch_cuts(degrees: Array) -> Array:
    """Return where to cut each column's circle, so that its line jumps least often."""
    cuts = np.array([-180, 0, -90, -270])
    wrapped = (degrees - cuts[:, None, None]) % 360
    return cuts[(abs(np.diff(wrapped, axis=1)) > 180).sum(1).argmin(0)]


def euler_figure(
    paths: Mapping[str, Trajectory],
    scales: Scales,
    sequence: str,
    axes: Axes,
    *,
    unwrap: bool | None = None,
    title: str = "",
    caption: str = "",
) -> Figure:
    # Unwrapped apart, two series that agree would end up whole turns from each other.
    is_compared = unwrap is None and len(paths) > 1
    read = unwrap_euler if unwrap or (unwrap is None and not is_compared) else SO3.as_euler
    found = [read(path.rotations, sequence, axes=axes, degrees=True) for path in paths.values()]
    if is_compared:
        lowest = _branch_cuts(np.concatenate([x[evenly(len(x), MOST_POINTS)] for x in found]))
        found = [x - 360 * np.floor((x - lowest) / 360) for x in found]
    series = {name: Series.along(paths[name], x) for name, x in zip(paths, found, strict=True)}
    sentences = ["These are yaw, pitch and roll."] * (
        (sequence.lower(), axes) == ("zyx", "intrinsic")
    )
    sentences += [caption] * bool(caption)
    if (distance := _distance_to_lock(paths.values(), sequence, axes)) <= _NEAR_LOCK_DEG:
        sentences.append(
            f"They come within {distance:.1f}° of gimbal lock, where the first and the last angle "
            "swing although the motion is smooth."
        )
    period = 360 if read is SO3.as_euler else None
    labels = [f"about {letter} (°)" for letter in sequence.lower()]
    title = title or f"Euler angles, {axes} {sequence.lower()}"
    return over_time(series, scales, labels, title, " ".join(sentences), period=period)


def angles(
    data: Any, sequence: str, *, axes: Axes, unwrap: bool | None = None, title: str = ""
) -> Figure:
    """Draw Euler angles over time, in degrees.

    - `data`: a `Trajectory`, rotations or poses (N,), or a mapping from names to these.
    - `sequence`, `axes`: as in `SO3.as_euler`, such as "zyx" and "intrinsic".
    - `unwrap`: whether the angles run past ±180°, as in `ch.unwrap_euler`. By default one series
      does, and several stay within one turn, so that equal rotations show equal angles.

    >>> turns = SO3.about_z([170, 180, 190], degrees=True)
    >>> ch.plot.angles(turns, "zyx", axes="intrinsic").data[0].y.round(6)
    array([170., 180., 190.])
    """
    paths = trajectories(data)
    return euler_figure(paths, Scales.of(paths), sequence, axes, unwrap=unwrap, title=title)
