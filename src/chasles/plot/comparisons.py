"""The errors of estimated trajectories against their reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..trajectories import Comparison, Trajectory
from ..trajectories.metrics import Errors
from ..trajectories.positions import Positions
from ..trajectories.segments import NoSegmentsError, travelled
from . import marks
from .inputs import named
from .layouts import bounds, finished, nearby_origin, panels, plane
from .reports import Figures
from .series import Series, over_time
from .space import thinned_path

_SHARES_OF_THE_PATH = (0.1, 0.2, 0.3, 0.4, 0.5)


def errors(
    comparisons: Comparison | Mapping[str, Comparison],
    *,
    distances: Sequence[float] | None = None,
    **segments: Any,
) -> list[Figure]:
    """Draw what `ch.compare` returns, or a mapping from the names of runs to that.

    The figures are the aligned paths, the errors over time, the share of pairs within each error,
    the relative errors over `distances` (by default 10% to 50% of the path), and any NEES.
    `segments` are further keywords for `Comparison.relative_errors`.

    >>> truth = ch.Trajectory(SE3.random(9, rng=0))
    >>> ch.plot.errors(ch.compare(truth, truth))[1].layout.title.text
    'Absolute errors'
    """
    runs = {name or "estimate": found for name, found in named(comparisons).items()}
    for found in runs.values():
        if not isinstance(found, Comparison):
            raise TypeError(f"expected the result of ch.compare, not {type(found).__name__}")
    colours = {name: marks.colour(i) for i, name in enumerate(runs)}
    placed = {name: found for name, found in runs.items() if found.estimate.has_positions}
    unit = " (m)" * all(found.length_unit == "m" for found in placed.values())
    absolute = _present(
        {f"position{unit}": {name: x.errors.position for name, x in runs.items()}}
        | {"angle (°)": {name: _degrees(x.errors) for name, x in runs.items()}}
    )
    figures = [_paths(placed, colours, unit)] if placed else []
    figures.append(_over_time(runs, absolute, colours, "Absolute errors"))
    figures.append(_distribution(absolute, colours))
    posed = {name: found for name, found in placed.items() if found.errors.angle is not None}
    if posed:
        figures += _relative(posed, colours, unit, distances, segments)
    nees = _present(
        {"position": {name: x.position_nees for name, x in runs.items()}}
        | {"angle": {name: x.angle_nees for name, x in runs.items()}}
    )
    if nees:
        title = "NEES, whose means should be 3, or in a plane 2 and 1"
        figures.append(_over_time(runs, nees, colours, title))
    return Figures(figures)


def _degrees(found: Errors) -> Array:
    return None if found.angle is None else np.degrees(found.angle)


def _present(kinds: dict[str, dict[str, Array]]) -> dict[str, dict[str, Array]]:
    """Keep the runs that have each kind of error, and the kinds that some run has."""
    kept = {kind: {k: x for k, x in runs.items() if x is not None} for kind, runs in kinds.items()}
    return {kind: runs for kind, runs in kept.items() if runs}


def _reference(runs: Mapping[str, Comparison]) -> Trajectory:
    fullest = max(runs.values(), key=lambda found: found.pairs).reference
    return fullest.as_trajectory() if isinstance(fullest, Positions) else fullest


def _paths(runs: Mapping[str, Comparison], colours: Mapping[str, str], unit: str) -> Figure:
    """Look along the axis in which the reference extends least."""
    reference = _reference(runs)
    box = bounds(reference.positions)
    origin, labels = nearby_origin(box)
    shown = np.delete(np.arange(3), 2 - np.ptp(box, axis=0)[::-1].argmin())

    def points(path: Trajectory) -> Array:
        return thinned_path((path.positions - origin)[:, shown], path)

    truth = points(reference)
    traces = [marks.track(truth, marks.PALE, "reference", 4)]
    traces += [marks.track(points(x.estimate), colours[k], k, 1.3) for k, x in runs.items()]
    traces.append(marks.dots(truth[:1], marks.INK, "start", 8))
    drawing = plane(traces, "Paths, as aligned")
    for axis, i in zip(("xaxis", "yaxis"), shown, strict=True):
        drawing["layout"][axis]["title"]["text"] = labels[i] + unit
    return finished(drawing, 640 + 20 * len(runs))


def _over_time(
    runs: Mapping[str, Comparison],
    kinds: Mapping[str, Mapping[str, Array]],
    colours: Mapping[str, str],
    title: str,
) -> Figure:
    series = {}
    for name, found in runs.items():
        if any(name in kind for kind in kinds.values()):
            blank = np.full(found.pairs, np.nan)
            values = np.column_stack([kind.get(name, blank) for kind in kinds.values()])
            series[name] = Series.along(found.estimate, np.where(np.isinf(values), np.nan, values))
    figure = over_time(series, list(kinds), title, [colours[name] for name in series])
    return figure.update_yaxes(rangemode="tozero")


def _distribution(kinds: Mapping[str, Mapping[str, Array]], colours: Mapping[str, str]) -> Figure:
    percent, rows, listed = np.linspace(0, 100, 201), [], set()
    for label, runs in kinds.items():
        traces = []
        for name, values in runs.items():
            points = np.column_stack([percent, np.percentile(values, percent)])
            style = {"legendgroup": name, "showlegend": name not in listed}
            traces.append(marks.line(points, colours[name], name, 1.5, **style))
            listed.add(name)
        rows.append((label, traces))
    drawing = panels(rows, "Absolute errors, sorted", "share of the pairs (%)")
    return finished(drawing, _height(rows, colours)).update_yaxes(rangemode="tozero")


def _relative(
    runs: Mapping[str, Comparison],
    colours: Mapping[str, str],
    unit: str,
    distances: Sequence[float] | None,
    segments: dict[str, Any],
) -> list[Figure]:
    """Draw a box of the quartiles for each run and distance."""
    # A default distance that a sparse run does not hold is left out. One that was asked for is not.
    passed_over = (NoSegmentsError,) if distances is None else ()
    if distances is None:
        length = travelled(_reference(runs).positions)[-1]
        distances = [float(f"{share * length:.2g}") for share in _SHARES_OF_THE_PATH if length]
    labels = [f"{distance:g}" for distance in distances]
    rows: list[tuple[str, list[marks.Trace]]] = [("position (%)", []), ("angle (°)", [])]
    for name, found in runs.items():
        boxes = {}
        for label, distance in zip(labels, distances, strict=True):
            with suppress(*passed_over):
                each = found.relative_errors(distance=distance, **segments)
                both = 100 * each.position / distance, np.degrees(each.angle)
                boxes[label] = np.percentile(both, [5, 25, 50, 75, 95], axis=1)
        for row, (_, traces) in enumerate(rows if boxes else []):
            quartiles = np.array(list(boxes.values()))[:, :, row]
            box = marks.boxes(list(boxes), quartiles, colours[name], name)
            traces.append(box | {"showlegend": not row})
    if not rows[0][1]:
        return []
    drawing = panels(
        rows, "Relative errors, with whiskers at 5% and 95%", f"distance travelled{unit}"
    )
    drawing["layout"]["boxmode"] = "group"
    drawing["layout"]["xaxis"] |= {"type": "category", "categoryarray": labels}
    return [finished(drawing, _height(rows, colours)).update_yaxes(rangemode="tozero")]


def _height(rows: Sequence[Any], colours: Mapping[str, str]) -> int:
    return 170 + 170 * len(rows) + 20 * len(colours)
