"""Panels over time, and the figures of positions and rates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..groups.options import Frame
from ..io import Gyro
from ..trajectories import Trajectory, clock
from ..trajectories.integration import gyro_gaps
from . import marks
from .inputs import (
    as_gyro,
    as_trajectory,
    breaks_of,
    broken,
    is_gyro,
    named,
    paths_or_points,
    times_of,
    with_positions,
)
from .layouts import bounds, finished, nearby_origin, panels
from .scales import Scales
from .thinning import thinned


class Series(NamedTuple):
    """Nanoseconds (N,) or None, values (N, k), and the indices of the samples before the gaps."""

    times: Array
    values: Array
    breaks: Array

    @classmethod
    def along(cls, path: Trajectory, values: Array) -> Series:
        return cls(times_of(path), values, breaks_of(path))


def _horizontal_axis(
    series: Mapping[str, Series], scales: Scales
) -> tuple[dict[str, Array], dict[str, str], str]:
    """Return where each series' samples go, its name in the legend, and the axis's label.

    The axis is on the clock of the first series. One on another clock says so in the legend.
    """
    if any(each.times is None for each in series.values()):
        places = {name: np.arange(len(each.values)) for name, each in series.items()}
        return places, {name: name for name in series}, "sample"
    zeros = {name: scales.zero_of(each.times) for name, each in series.items()}
    first = next(iter(zeros.values()))
    places = {k: (series[k].times - zero) / clock.NS_PER_SECOND for k, zero in zeros.items()}
    names = {
        name: name + f" (another clock, since {clock.as_text(zero)} s)" * (zero != first)
        for name, zero in zeros.items()
    }
    return places, names, f"seconds since {clock.as_text(first)}" if first else "seconds"


def _keep_steady_values_flat(layout: dict[str, Any], panel_values: Sequence[Array]) -> None:
    """Widen the range of each panel that rounding errors would otherwise fill."""
    low, high = np.transpose([(np.fmin.reduce(x), np.fmax.reduce(x)) for x in panel_values])
    sizes = np.maximum(-low, high)
    largest = np.fmax.reduce(sizes)
    for row in np.flatnonzero(high - low < 1e-5 * sizes + 1e-7 * largest):
        axis = layout[f"yaxis{row + 1 if row else ''}"]
        axis["range"] = [low[row] - 1e-3 * largest, high[row] + 1e-3 * largest]


def _without_wraps(points: Array, period: float) -> Array:
    """Break a line (N, 2) where it leaves at the top and comes back at the bottom."""
    return broken(points, np.flatnonzero(abs(np.diff(points[:, 1])) > 0.75 * period))


def over_time(
    series: Mapping[str, Series],
    scales: Scales,
    labels: Sequence[str],
    title: str,
    caption: str = "",
    *,
    period: float | None = None,
    may_agree: bool = True,
) -> Figure:
    """Give each column a panel. If any series has no times, all go by their sample numbers.

    `period` is that of values that wrap. If the series `may_agree`, the first is drawn wider.
    """
    places, names, along = _horizontal_axis(series, scales)
    colours = [scales.colours[name] for name in series]
    pens = marks.overlaid(colours) if may_agree else marks.overlaid(colours[:1]) * len(colours)
    rows: list[tuple[str, list[marks.Trace]]] = [(label, []) for label in labels]
    for number, (name, (_, values, breaks)) in enumerate(series.items()):
        place = broken(places[name].astype(float), breaks)
        columns = np.ascontiguousarray(broken(values, breaks).T)
        # The legend would leave out an entry that belongs to an empty line.
        listed = np.isnan(columns).all(1).argmin()
        for column, (_, traces) in enumerate(rows):
            kept = thinned(columns[column, :, None])
            points = np.column_stack([place[kept], columns[column, kept]])
            points = _without_wraps(points, period) if period else points
            style: marks.Trace = pens[number] | {"legendgroup": str(number)}
            style["showlegend"] = bool(name and column == listed)
            if len(values) < 50:
                style |= {"mode": "lines+markers", "marker": {"size": 5}}
            traces.append(marks.track(points, colours[number], names[name], **style))
    drawing = panels(rows, title, along)
    drawing["layout"]["xaxis"]["rangemode"] = "tozero"
    drawn = [np.concatenate([trace["y"] for trace in traces]) for _, traces in rows]
    _keep_steady_values_flat(drawing["layout"], drawn)
    return finished(drawing, 150 + max(130 * len(rows), 200) + 20 * len(series), caption)


def position_figure(paths: Mapping[str, Trajectory], scales: Scales, title: str) -> Figure:
    box = bounds(np.concatenate([bounds(path.positions) for path in paths.values()]))
    origin, labels = nearby_origin(box, scales.length_unit)
    series = {name: Series.along(path, path.positions - origin) for name, path in paths.items()}
    return over_time(series, scales, labels, title)


def positions(data: Any, *, title: str = "Position") -> Figure:
    """Draw x, y and z over time.

    `data` is a `Trajectory`, poses (N,), the result of `ch.read_positions`, or a mapping from names
    to these. The axes say "m" if all of them are known to be in metres.

    >>> figure = ch.plot.positions(ch.read_positions("examples/sample.tum"))
    >>> figure.layout.yaxis.title.text, len(figure.data[0].y)
    ('x (m)', 61)
    """
    paths = with_positions(paths_or_points(data))
    return position_figure(paths, Scales.of(paths), title)


def angular_velocity(source: Trajectory | Gyro, frame: Frame, window: int | None = None) -> Series:
    """Return the rates in degrees per second or, without times, per sample."""
    if isinstance(source, Gyro):
        if frame != "body":
            raise ValueError(f"a gyro's rates are in the body frame, not in {frame!r}")
        return Series(source.times_ns, np.degrees(source.rates), gyro_gaps(*source))
    times = times_of(source)
    steps = np.arange(len(source)) * clock.NS_PER_SECOND if times is None else times
    turns = Trajectory(source.poses, times_ns=steps).without_repeats()
    omega = np.degrees(turns.velocity(frame=frame, window=window)[:, :3])
    return Series.along(source if times is None else turns, omega)


def rate_unit(series: Mapping[str, Series]) -> str:
    timed = {each.times is not None for each in series.values()}
    if len(timed) > 1:
        raise ValueError("rates need times in all of the trajectories, or in none")
    return "°/s" if timed.pop() else "°/sample"


def rate_figure(
    series: Mapping[str, Series], scales: Scales, title: str, caption: str = ""
) -> Figure:
    labels = [f"about {axis} ({rate_unit(series)})" for axis in "xyz"]
    return over_time(series, scales, labels, title, caption)


def rates(data: Any, *, frame: Frame, window: int | None = None, title: str = "") -> Figure:
    """Draw the angular velocity over time, in degrees per second or, without times, per sample.

    - `data`: a `Trajectory`, rotations (N,), a gyro from `ch.read_gyro`, or a mapping from names to
      these. Of samples at one time, the first counts.
    - `frame`: "body" or "space". A gyro has only the first.
    - `window`: smooths a trajectory's rates over this many samples, as in `ch.velocity`.

    >>> turning = ch.Trajectory(SO3.about_z([0, 5, 10], degrees=True), seconds=[0, 1, 2])
    >>> ch.plot.rates(turning, frame="body").data[2].y.round(6)
    array([5., 5., 5.])
    """
    sources = {k: as_gyro(x) if is_gyro(x) else as_trajectory(x) for k, x in named(data).items()}
    series = {name: angular_velocity(x, frame, window) for name, x in sources.items()}
    return rate_figure(
        series, Scales.of(sources), title or f"Angular velocity in the {frame} frame"
    )
