"""Angles, positions and rates over time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..groups.options import Axes, Frame
from ..groups.so3 import SO3
from ..motion.series import unwrap_euler
from ..trajectories import Trajectory, clock
from ..trajectories.integration import gyro_gaps
from . import marks
from .inputs import (
    as_trajectory,
    breaks_of,
    broken,
    floats,
    named,
    times_of,
    trajectories,
    with_positions,
)
from .layouts import bounds, finished, nearby_origin, panels
from .thinning import MOST_POINTS, evenly, thinned


class Series(NamedTuple):
    """Nanoseconds (N,) or None, values (N, k), and the indices of the samples before the gaps."""

    times: Array
    values: Array
    breaks: Array

    @classmethod
    def along(cls, path: Trajectory, values: Array) -> Series:
        return cls(times_of(path), values, breaks_of(path))


def _horizontal_axis(series: Mapping[str, Series]) -> tuple[list[Array], str]:
    """Return where each series' samples go, and the axis's label."""
    clocks = [each.times for each in series.values()]
    if any(times is None for times in clocks):
        return [np.arange(len(each.values)) for each in series.values()], "sample"
    starts, ends = ([int(times[i]) for times in clocks] for i in (0, -1))
    if max(starts) - min(ends) > 10 * (sum(ends) - sum(starts)) > 0:
        # On one clock, recordings this far apart would each shrink to a sliver.
        label = "seconds since each one's own start"
    else:
        starts = [min(starts)] * len(starts)
        label = f"seconds since {clock.as_text(starts[0])}" if starts[0] else "seconds"
    pairs = zip(clocks, starts, strict=True)
    return [(times - start) / clock.NS_PER_SECOND for times, start in pairs], label


def _keep_steady_values_flat(layout: dict[str, Any], values: Array) -> None:
    """Widen the range of each panel that rounding errors would otherwise fill."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    sizes = np.maximum(-low, high)
    largest = np.fmax.reduce(sizes)
    for row in np.flatnonzero(high - low < 1e-5 * sizes + 1e-7 * largest):
        axis = layout[f"yaxis{row + 1 if row else ''}"]
        axis["range"] = [low[row] - 1e-3 * largest, high[row] + 1e-3 * largest]


def over_time(
    series: Mapping[str, Series],
    labels: Sequence[str],
    title: str,
    colours: Sequence[str] | None = None,
) -> Figure:
    """Give each column a panel. If any series has no times, all go by their sample numbers."""
    places, along = _horizontal_axis(series)
    rows: list[tuple[str, list[marks.Trace]]] = [(label, []) for label in labels]
    for number, (name, (_, values, breaks)) in enumerate(series.items()):
        table = broken(np.column_stack([places[number], values]), breaks)
        colour = colours[number] if colours else marks.colour(number)
        for column, (_, traces) in enumerate(rows, 1):
            points = table[thinned(table[:, [column]])][:, [0, column]]
            style = {"legendgroup": str(number), "showlegend": bool(name) and column == 1}
            if len(values) < 50:
                style |= {"mode": "lines+markers", "marker": {"size": 5}}
            traces.append(marks.track(points, colour, name, 1.5, **style))
    drawing = panels(rows, title, along)
    _keep_steady_values_flat(drawing["layout"], np.concatenate([x.values for x in series.values()]))
    return finished(drawing, 150 + max(130 * len(rows), 200) + 20 * len(series))


def _least_crossed(degrees: Array) -> Array:
    """Return where to cut each column's circle, so that its line jumps least often."""
    cuts = np.array([-180, 0, -90, -270])
    wrapped = (degrees - cuts[:, None, None]) % 360
    return cuts[(abs(np.diff(wrapped, axis=1)) > 180).sum(1).argmin(0)]


def euler_panels(
    paths: Mapping[str, Trajectory], sequence: str, axes: Axes, unwrap: bool | None = None
) -> tuple[dict[str, Series], list[str]]:
    # Unwrapped apart, two series that agree would end up whole turns from each other.
    is_compared = unwrap is None and len(paths) > 1
    read = unwrap_euler if unwrap or (unwrap is None and not is_compared) else SO3.as_euler
    found = [read(path.rotations, sequence, axes=axes, degrees=True) for path in paths.values()]
    if is_compared:
        lowest = _least_crossed(np.concatenate([x[evenly(len(x), MOST_POINTS)] for x in found]))
        found = [(x - lowest) % 360 + lowest for x in found]
    series = {name: Series.along(paths[name], x) for name, x in zip(paths, found, strict=True)}
    return series, [f"about {letter} (°)" for letter in sequence.lower()]


def angles(
    data: Any, sequence: str, *, axes: Axes, unwrap: bool | None = None, title: str = ""
) -> Figure:
    """Draw the Euler angles of a `Trajectory`, a series of rotations, or a mapping of them.

    With `unwrap`, they run past ±180° as in `ch.unwrap_euler`. By default one series does, and
    several stay within one turn, so that equal rotations show equal angles.
    """
    series, labels = euler_panels(trajectories(data), sequence, axes, unwrap)
    return over_time(series, labels, title or f"Euler angles, {axes} {sequence.lower()}")


def positions(data: Any, *, title: str = "Position") -> Figure:
    """Draw x, y and z of a `Trajectory`, a series of poses, or a mapping of them."""
    paths = with_positions(trajectories(data))
    origin, labels = nearby_origin(bounds(np.concatenate([x.positions for x in paths.values()])))
    series = {name: Series.along(path, path.positions - origin) for name, path in paths.items()}
    return over_time(series, labels, title)


def _turning(path: Trajectory, frame: Frame, window: int | None = None) -> Series:
    """Return the angular velocity in degrees per second or, without times, per sample."""
    times = times_of(path)
    steps = np.arange(len(path)) * clock.NS_PER_SECOND if times is None else times
    turns = Trajectory(path.poses, times_ns=steps).without_repeats()
    omega = np.degrees(turns.velocity(frame=frame, window=window)[:, :3])
    return Series.along(path if times is None else turns, omega)


def rate_unit(series: Mapping[str, Series]) -> str:
    timed = {each.times is not None for each in series.values()}
    if len(timed) > 1:
        raise ValueError("rates need times in all of the trajectories, or in none")
    return "°/s" if timed.pop() else "°/sample"


def rates(data: Any, *, frame: Frame, window: int | None = None, title: str = "") -> Figure:
    """Draw the angular velocity of a `Trajectory`, a gyro's rates, or a mapping of them.

    `window` smooths a trajectory's, as in `ch.velocity`. Of samples at one time, the first counts.
    """
    series = {}
    for name, value in named(data).items():
        if not hasattr(value, "rates"):
            series[name] = _turning(as_trajectory(value), frame, window)
        elif frame != "body":
            raise ValueError(f"a gyro's rates are in the body frame, not in {frame!r}")
        elif not len(value.rates):
            raise ValueError("there is nothing to draw: the gyro has no samples")
        else:
            times, omega = clock.as_nanoseconds(value.times_ns), floats(value.rates)
            series[name] = Series(times, np.degrees(omega), gyro_gaps(times, omega))
    labels = [f"about {axis} ({rate_unit(series)})" for axis in "xyz"]
    return over_time(series, labels, title or f"Angular velocity in the {frame} frame")
