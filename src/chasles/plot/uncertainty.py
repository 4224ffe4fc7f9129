"""Gaussians as ellipsoids, and as the bananas that they really are."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..groups.se2 import SE2
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..stats.gaussian import Gaussian
from . import marks
from .inputs import as_poses, floats, named
from .layouts import Up, extent, finished, plane, points_of, round_scene, scene
from .scales import UNKNOWN_UNIT
from .space import cloud
from .thinning import evenly

_MOST_ELLIPSOIDS = 100


def _checked_batch(x: Any, sigmas: float, groups: tuple[type[Any], ...]) -> Any:
    """Return a Gaussian on NumPy with one batch axis and few enough items, after checks."""
    if not 0 < sigmas < np.inf:
        raise ValueError(f"sigmas must be positive and finite, not {sigmas!r}")
    if not isinstance(x, Gaussian) or not isinstance(x.mean, groups):
        kind = f"one on {type(x.mean).__name__}" if isinstance(x, Gaussian) else type(x).__name__
        names = " or ".join(group.__name__ for group in groups)
        raise TypeError(f"expected a Gaussian on {names}, not {kind}")
    if not x.mean.size:
        raise ValueError("there is nothing to draw: the batch is empty")
    if x.mean.size > _MOST_ELLIPSOIDS:
        x = x[np.unravel_index(evenly(x.mean.size, _MOST_ELLIPSOIDS), x.shape)]
    mean = x.mean.detach().like(np.zeros(0)).reshape(-1)
    form: Any = {"frame": "body"} | ({} if isinstance(mean, SO3) else {"order": "rotation-first"})
    covariance = floats(x.covariance(**form))
    # Rounding in float32 may leave a variance just below zero, which float64 would refuse.
    axes = _principal_axes(covariance.reshape(-1, *covariance.shape[-2:]))
    return Gaussian(mean, axes.mT @ axes, invalid="nan", **form)


def _principal_axes(covariance: Array) -> Array:
    """Return rows (..., n, n) along the principal axes, one deviation long, the longest first."""
    variances, directions = np.linalg.eigh(np.nan_to_num(covariance))
    return (directions * np.sqrt(variances.clip(0))[..., None, :]).mT[..., ::-1, :]


def ellipses(mean: Array, covariance: Array, sigmas: float) -> Array:
    """Return closed curves (..., 65, d) in the plane of the two widest directions."""
    axes = _principal_axes(covariance)[..., :2, :]
    return mean[..., None, :] + sigmas * marks.circle()[:, :2] @ axes


def _origin_traces(x: Any, sigmas: float, colour: str, name: str) -> list[marks.Trace]:
    mean, covariance = x.apply(np.zeros_like(x.mean.translation))
    if isinstance(x.mean, SE2):
        return [marks.line(ellipses(mean, covariance, sigmas), colour, name)]
    grids = mean[:, None, None] + sigmas * marks.ball(13, 25) @ _principal_axes(covariance)[:, None]
    # The outline also shows a covariance that is flat.
    outline = marks.line(ellipses(mean, covariance, sigmas), colour, width=2, hoverinfo="skip")
    return [marks.shells(grids, colour, name), outline]


def ellipsoids(
    data: Any, sigmas: float = 2, *, up: Up = "z", unit: str = UNKNOWN_UNIT, title: str = ""
) -> Figure:
    """Draw a `Gaussian`, a batch or a mapping of them, to first order, at `sigmas` deviations.

    A pose gets an ellipsoid for its origin, or an ellipse on SE2. A rotation gets an ellipse at
    the tip of each axis. At most 100 of a batch, of any shape, are drawn. `up` is the axis that
    points up on the screen, and `unit` names the unit of length.

    >>> x = ch.Gaussian(SE2.identity(), np.diag([1, 4, 1]), frame="body", order="rotation-first")
    >>> print(np.nanmax(ch.plot.ellipsoids(x, sigmas=3).data[0].x).round(6))
    6.0
    """
    batches = {name: _checked_batch(x, sigmas, (SE2, SO3, SE3)) for name, x in named(data).items()}
    if len({type(x.mean) for x in batches.values()}) > 1:
        raise TypeError("the Gaussians of one figure must be on the same group")
    traces, means = [], []
    for number, (name, x) in enumerate(batches.items()):
        colour = marks.colour(number)
        means.append(x.mean)
        if isinstance(x.mean, SO3):
            moved = x[:, None].apply_direction(np.eye(3))
            tips = ellipses(moved.mean, moved.covariance, sigmas)
            traces.append(marks.line(tips.reshape(-1, *tips.shape[2:]), colour, name))
        else:
            traces += _origin_traces(x, sigmas, colour, name)
    mean = means[0].concatenate(means)
    title = title or f"Uncertainty of the {'axes' if isinstance(mean, SO3) else 'position'}"
    title += f", {sigmas:g}σ"
    if isinstance(mean, SO3):
        return finished(
            round_scene([*marks.globe(up), *traces, *marks.triads(mean, 1)], title, up=up)
        )
    if isinstance(mean, SE2):
        return finished(
            plane([*traces, marks.dots(mean.translation, marks.INK, "mean")], title, unit)
        )
    size = 0.08 * extent(points_of(traces))
    return finished(scene([*traces, *marks.triads(mean, size, width=3)], title, up=up, unit=unit))


def _silhouette(grid: Array) -> Array:
    """Return loops (N, 2), parted by NaN, around what a closed surface (rows, columns, 2) covers.

    The cells that face one way cover it all, so their borders will do.
    """
    rising, falling = grid[1:, 1:] - grid[:-1, :-1], grid[:-1, 1:] - grid[1:, :-1]
    facing = np.pad(rising[..., 0] * falling[..., 1] > rising[..., 1] * falling[..., 0], 1)
    successors = defaultdict(list)
    for axis, (di, dj) in enumerate([(0, 1), (1, 0)]):
        change = np.diff(facing.astype(int), axis=axis)[di:, dj:]
        for i, j in np.argwhere(change).tolist():
            ends = [(i, j), (i + di, j + dj)]
            first, second = ends if (change[i, j] > 0) == bool(axis) else ends[::-1]
            successors[first].append(second)
    points = [np.full(2, np.nan)]
    for corner in list(successors):
        while successors[corner]:
            points.append(grid[corner])
            corner = successors[corner].pop()
            if not successors[corner]:
                points += [grid[corner], points[0]]
    return np.array(points)


def banana_region(x: Any, sigmas: float, colour: str, name: str) -> marks.Trace:
    """Fill the positions of all poses within `sigmas` of one Gaussian on SE2."""
    axes = _principal_axes(x.covariance(frame="body", order="rotation-first"))
    surface = x.mean.plus(sigmas * marks.ball(49, 97) @ axes, frame="body")
    style: marks.Trace = {"mode": "none", "fill": "toself", "fillcolor": colour, "opacity": 0.22}
    return marks.line(_silhouette(surface.translation), colour, name, hoverinfo="skip", **style)


def banana(
    x: Any,
    samples: Any = None,
    sigmas: float = 2,
    *,
    up: Up = "z",
    unit: str = UNKNOWN_UNIT,
    title: str = "",
) -> Figure:
    """Draw where one Gaussian on SE2 or SE3 puts the origin, beside the first-order ellipsoid.

    `samples` are poses (N,) to show; by default, 1,000 are drawn from `x`. On SE2, the shaded
    banana holds the positions of all poses within `sigmas` deviations. `up` is the axis that points
    up on the screen, and `unit` names the unit of length.

    >>> x = ch.Gaussian(SE2.identity(), 0.1 * np.eye(3), frame="body", order="rotation-first")
    >>> [trace.name for trace in ch.plot.banana(x @ SE2.from_translation([5, 0])).data]
    ['Gaussian on SE2', 'samples', 'first order', 'mean']
    """
    given, x = x, _checked_batch(x, sigmas, (SE2, SE3))
    if len(x) != 1:
        raise ValueError(f"a banana shows one Gaussian, not {given.mean.size}: index the batch")
    points = as_poses(x[0].sample(1000, rng=0) if samples is None else samples).translation
    title = title or f"Uncertainty of the position, {sigmas:g}σ"
    first_order = _origin_traces(x, sigmas, marks.ORANGE, "first order")
    mean = marks.dots(
        x.mean.translation, marks.ORANGE, "mean", 9, line={"color": "white", "width": 1.5}
    )
    if isinstance(x.mean, SE3):
        traces = [cloud(points, marks.BLUE, "samples"), *first_order, mean]
        return finished(scene(traces, title, up=up, unit=unit))
    region = banana_region(x[0], sigmas, marks.BLUE, "Gaussian on SE2")
    traces = [region, cloud(points[:, :2], marks.INK, "samples"), *first_order, mean]
    return finished(plane(traces, title, unit))
