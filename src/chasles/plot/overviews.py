"""The figures of `chasles plot`."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

from plotly.graph_objects import Figure

from ..groups.options import Axes
from ..io import Gyro
from ..trajectories import Trajectory, clock
from ..trajectories.metrics import Errors
from ..trajectories.positions import Positions
from .comparisons import compare_in_time, error_kinds, errors_over_time
from .euler import clear_sequence, euler_figure
from .inputs import as_gyro, is_gyro, named, on_one_axis, paths_or_points
from .layouts import Up
from .page import Figures
from .scales import Scales
from .series import angular_velocity, position_figure, rate_figure
from .space import path_figure, sphere_figure

_FRAMES_ALONG_A_PATH = 20


def overview(
    data: Any, sequence: str | None = None, *, axes: Axes | None = None, up: Up = "z"
) -> list[Figure]:
    """Return the figures of `chasles plot`: path, position, sphere, Euler angles and rates.

    - `data`: a `Trajectory`, a gyro from `ch.read_gyro`, the result of `ch.read_positions`, or a
      mapping from names to these. Each appears in the figures that it can fill, as it is. Several
      trajectories also get a figure of their differences from the first.
    - `sequence`, `axes`: the Euler angles, as in `SO3.as_euler`. By default they are intrinsic,
      start about `up` if they can, and keep clear of gimbal lock. The figure's title names them.
    - `up`: the axis that points up on the screen, such as "z" or "-y".

    >>> figures = ch.plot.overview(ch.read("examples/sample.tum"), "zyx", axes="intrinsic")
    >>> [figure.layout.title.text for figure in figures[:2]], len(figures)
    (['Path', 'Position'], 5)
    """
    if (sequence is None) != (axes is None):
        raise ValueError('give both a sequence and its axes, such as "zyx" and axes="intrinsic"')
    given = named(data)
    gyros = {name: as_gyro(x) for name, x in given.items() if is_gyro(x)}
    others = {name: x for name, x in given.items() if name not in gyros}
    paths = on_one_axis(paths_or_points(others)) if others else {}
    scales = Scales.of({name: (paths | gyros)[name] for name in given})
    placed = {name: path for name, path in paths.items() if path.has_positions}
    turning = {name: x for name, x in paths.items() if not isinstance(given[name], Positions)}
    figures = []
    if placed:
        posed = dict.fromkeys(turning, _FRAMES_ALONG_A_PATH) if len(paths) == 1 else {}
        figures.append(path_figure(placed, scales, posed, up, "Path"))
        figures.append(position_figure(placed, scales, "Position"))
    figures += _differences(paths, turning, scales)
    if turning:
        body_axes = "xyz" if len(turning) == 1 else "x"
        figures.append(sphere_figure(turning, scales.colours, body_axes, None, up))
        sequence = sequence or clear_sequence(turning, up)
        figures.append(euler_figure(turning, scales, sequence, axes or "intrinsic"))
    return Figures(figures + _rates(turning, gyros, scales))


def _rates(
    paths: Mapping[str, Trajectory], gyros: Mapping[str, Gyro], scales: Scales
) -> list[Figure]:
    """Draw the gyros behind the trajectories, or apart from those that have no times."""
    measured, derived = (
        {name: angular_velocity(x, "body") for name, x in sources.items()}
        for sources in (gyros, paths)
    )
    if derived and all(path.has_times for path in paths.values()):
        measured, derived = {}, measured | derived
    caption = "A trajectory's rates come from its rotations. A gyro's are about its own axes."
    titled = [(derived, "Angular velocity in the body frame"), (measured, "The gyro's rates")]
    return [rate_figure(x, scales, title, caption * bool(gyros)) for x, title in titled if x]


def _differences(
    paths: Mapping[str, Trajectory], turning: Collection[str], scales: Scales
) -> list[Figure]:
    """Draw how far each of the others is from the first, without any alignment."""
    if len(paths) < 2:
        return []
    first, *others = paths
    paired, errors = {}, {}
    for name in others:
        # Interpolating the one with the longer steps would add differences of its own.
        sparse, dense = sorted([paths[name], paths[first]], key=_usual_step, reverse=True)
        if found := compare_in_time(sparse, dense, align="none"):
            angle = found.errors.angle if first in turning and name in turning else None
            paired[name], errors[name] = found, Errors(found.errors.position, angle)
    if not (kinds := error_kinds(errors, scales)):
        return []
    caption = "As the data are, without alignment. The command chasles compare aligns them first."
    if unpaired := [name for name in others if name not in paired]:
        caption += f" No samples pair with those of {', '.join(unpaired)}."
    return [errors_over_time(paired, kinds, scales, f"Difference from {first}", caption)]


def _usual_step(path: Trajectory) -> float:
    """Nothing can be interpolated in a single sample, so it counts as the sparsest."""
    if not path.has_times:
        return 0
    return clock.usual_step(path.times_ns) if len(path) > 1 else math.inf
