"""The errors of estimated trajectories against their reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..trajectories import Comparison, Trajectory, compare
from ..trajectories.metrics import Errors
from ..trajectories.positions import Positions
from ..trajectories.segments import NoSegmentsError, travelled
from . import marks
from .inputs import named
from .layouts import finished, panels, with_unit
from .page import Figures
from .scales import UNKNOWN_UNIT, Scales
from .series import Series, over_time
from .space import plan_view

_SHARES_OF_THE_PATH = (0.1, 0.2, 0.3, 0.4, 0.5)
# An axis of errors reaches at least this high, so that rounding errors lie flat.
_SMALLEST_SPAN = 1e-6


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
    estimates = {name: found.estimate for name, found in runs.items()}
    placed = {name: found for name, found in runs.items() if found.estimate.has_positions}
    # A run may itself be called "reference".
    truth = "reference" + " trajectory" * ("reference" in runs)
    scales = Scales.of(estimates, {truth: marks.PALE})
    if not all(found.length_unit for found in placed.values()):
        scales = scales._replace(length_unit=UNKNOWN_UNIT)
    figures = []
    if placed:
        paths = {truth: _reference(placed)} | {name: estimates[name] for name in placed}
        caption = "The paired samples, after the alignment that the errors are measured with."
        figures.append(plan_view(paths, scales, "Paths, as aligned", caption))
    absolute = error_kinds({name: found.errors for name, found in runs.items()}, scales)
    caption = "The distance and the angle between each aligned pose and its pair in the reference."
    figures.append(errors_over_time(runs, absolute, scales, "Absolute errors", caption))
    figures.append(_distribution(absolute, scales.colours))
    posed = {name: found for name, found in placed.items() if found.errors.angle is not None}
    if posed:
        figures += _relative(posed, scales, distances, segments)
    nees = _present(
        {"position": {name: x.position_nees for name, x in runs.items()}}
        | {"angle": {name: x.angle_nees for name, x in runs.items()}}
    )
    if nees:
        title = "NEES, whose means should be 3, or in a plane 2 and 1"
        caption = (
            "The normalised estimation error squared: each error in units of the covariance that "
            "the estimate claims. A larger mean shows an estimator that is too confident."
        )
        figures.append(errors_over_time(runs, nees, scales, title, caption))
    return Figures(figures)


def error_kinds(runs: Mapping[str, Errors], scales: Scales) -> dict[str, dict[str, Array]]:
    """Return the errors (N,) by the label of their axis, and then by run."""
    angles = {k: None if x.angle is None else np.degrees(x.angle) for k, x in runs.items()}
    distances = {name: found.position for name, found in runs.items()}
    return _present({with_unit("position", scales.length_unit): distances, "angle (°)": angles})


def _present(kinds: dict[str, dict[str, Array]]) -> dict[str, dict[str, Array]]:
    """Keep the runs that have each kind of error, and the kinds that some run has."""
    kept = {kind: {k: x for k, x in runs.items() if x is not None} for kind, runs in kinds.items()}
    return {kind: runs for kind, runs in kept.items() if runs}


def _reference(runs: Mapping[str, Comparison]) -> Trajectory:
    fullest = max(runs.values(), key=lambda found: found.pairs).reference
    return fullest.as_trajectory() if isinstance(fullest, Positions) else fullest


def errors_over_time(
    runs: Mapping[str, Comparison],
    kinds: Mapping[str, Mapping[str, Array]],
    scales: Scales,
    title: str,
    caption: str,
) -> Figure:
    """Give each kind of error a panel that starts at zero."""
    series = {}
    for name, found in runs.items():
        if any(name in kind for kind in kinds.values()):
            blank = np.full(found.pairs, np.nan)
            values = np.column_stack([kind.get(name, blank) for kind in kinds.values()])
            values[np.isinf(values)] = np.nan
            if not found.estimate.has_times and found.indices:
                values = _at_their_samples(values, found.indices.estimate)
            series[name] = Series.along(found.estimate, values)
    figure = over_time(series, scales, list(kinds), title, caption, may_agree=False)
    # The panels differ in their units, so the size of one says nothing about rounding in another.
    span = {"include": [0, _SMALLEST_SPAN]}
    return figure.update_yaxes(range=None, rangemode="tozero", autorangeoptions=span)


def _at_their_samples(values: Array, samples: Array) -> Array:
    """Leave a row of NaN for each sample without a pair, so that the later keep their numbers."""
    spread = np.full((samples.max() + 1, values.shape[1]), np.nan)
    spread[samples] = values
    return spread


def compare_in_time(ours: Trajectory, theirs: Trajectory, **options: Any) -> Comparison | None:
    """Compare with `theirs` interpolated, or else by names or in order. None if nothing pairs."""
    is_timed = ours.has_times and theirs.has_times
    with suppress(ValueError):
        theirs = theirs.without_repeats() if is_timed else theirs
        return compare(ours, theirs, interpolate=is_timed, **options)
    return None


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
    caption = "A curve's height at 50% is the median error, and at 100% the largest."
    return finished(drawing, _height(rows), caption).update_yaxes(rangemode="tozero")


def _relative(
    runs: Mapping[str, Comparison],
    scales: Scales,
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
            box = marks.boxes(list(boxes), quartiles, scales.colours[name], name)
            traces.append(box | {"showlegend": not row})
    if not rows[0][1]:
        return []
    along = with_unit("distance travelled", scales.length_unit)
    drawing = panels(rows, "Relative errors, with whiskers at 5% and 95%", along)
    drawing["layout"]["boxmode"] = "group"
    drawing["layout"]["xaxis"] |= {"type": "category", "categoryarray": labels}
    caption = (
        "The drift over stretches of each length, which no rigid alignment changes. A box holds "
        "the middle half of them. The position error is in percent of the length."
    )
    return [finished(drawing, _height(rows), caption).update_yaxes(rangemode="tozero")]


def _height(rows: Sequence[tuple[str, Sequence[marks.Trace]]]) -> int:
    return 170 + 170 * len(rows) + 20 * max(len(traces) for _, traces in rows)
