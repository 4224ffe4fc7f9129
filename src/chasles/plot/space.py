"""Frames and paths in space, and directions on the sphere."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..groups.se3 import SE3
from ..trajectories import Trajectory
from ..trajectories.positions import Positions
from . import marks
from .inputs import (
    as_poses,
    as_trajectory,
    breaks_of,
    broken,
    named,
    paths_or_points,
    with_positions,
)
from .layouts import Up, bounds, extent, finished, nearby_origin, plane, round_scene, scene
from .scales import Scales, shared_unit
from .thinning import MOST_POINTS, evenly, peaks, thinned

_MOST_FRAMES = 500


def frames(
    poses: Any, *, size: float | None = None, up: Up = "z", unit: str = "", title: str = "Frames"
) -> Figure:
    """Draw the axes of rotations or poses: x red, y green and z blue.

    - `poses`: a value of any group and batch shape, of which at most 500 are drawn; a
      `Trajectory`; or a mapping from labels to these.
    - `size`: the length of each axis, in the unit of the positions.
    - `up`: the axis that points up on the screen, such as "z" or "-y".
    - `unit`: the name of the unit of length. A `Trajectory` has its own.

    >>> figure = ch.plot.frames({"base": SE3.identity(), "camera": SE3.random(rng=0)})
    >>> [trace.name for trace in figure.data if trace.showlegend]
    ['body x', 'body y', 'body z']
    """
    if size is not None and not 0 < size < np.inf:
        raise ValueError(f"size must be positive and finite, not {size!r}")
    batches = {name: as_poses(g) for name, g in named(poses).items()}
    shown = [g[evenly(len(g), _MOST_FRAMES)] for g in batches.values()]
    every = shown[0].concatenate(shown)
    if np.nan_to_num(every.translation).any():
        unit = unit or shared_unit(named(poses).values())
    if size is None:
        is_spread = bool(np.ptp(bounds(every.translation), axis=0).any())
        size = extent(every.translation) * max(0.08, 0.4 / len(every) ** 0.5) if is_spread else 1
    traces = [*marks.triads(every, size), marks.dots(every.translation, marks.INK, size=2)]
    if any(batches):
        traces.append(_frame_labels(SE3.stack([g[0] for g in shown]), list(batches), size))
    return finished(scene(traces, title, up=up, unit=unit))


def _frame_labels(poses: SE3, names: list[str], size: float) -> marks.Trace:
    """Name each frame behind its origin or, if another's is as near, at the tip of each axis."""
    apart = np.linalg.norm(poses.translation[:, None] - poses.translation, axis=-1)
    places, texts = [], []
    for pose, name, near in zip(poses, names, (apart < 0.5 * size).sum(1), strict=True):
        offsets = 1.12 * np.eye(3) if near > 1 else np.array([[-0.1, -0.1, -0.35]])
        places.append(pose.apply(size * offsets))
        texts += [name] * len(offsets)
    return marks.labels(np.concatenate(places), texts)


def _first_known(points: Array) -> Array:
    return points[np.isnan(points).any(1).argmin()]


def thinned_path(points: Array, path: Trajectory | None) -> Array:
    points = points if path is None else broken(points, breaks_of(path))
    return points[thinned(points)]


def path_figure(
    paths: Mapping[str, Trajectory], scales: Scales, posed: Mapping[str, int], up: Up, title: str
) -> Figure:
    """Draw paths in space. `posed` says how many frames to draw along which of them."""
    lines = {name: thinned_path(path.positions, path) for name, path in paths.items()}
    # The colours are then left to the body's axes.
    is_alone = len(paths) == 1 and any(posed.values())
    traces = [
        marks.track(points, marks.GREY if is_alone else scales.colours[name], name, 4)
        for name, points in lines.items()
    ]
    traces.append(marks.dots(list(map(_first_known, lines.values())), marks.INK, "start"))
    if some := [
        paths[k].poses[evenly(len(paths[k]), count)] for k, count in posed.items() if count
    ]:
        size = 0.05 * extent(np.concatenate(list(lines.values())))
        traces += marks.triads(some[0].concatenate(some), size, width=3)
    return finished(scene(traces, title, up=up, unit=scales.length_unit))


def plan_view(paths: Mapping[str, Trajectory], scales: Scales, title: str, caption: str) -> Figure:
    """Draw paths in a plane, seen along the axis in which the first extends least."""
    box = bounds(next(iter(paths.values())).positions)
    origin, labels = nearby_origin(box, scales.length_unit)
    hidden = 2 - np.ptp(box, axis=0)[::-1].argmin()
    shown = np.delete(np.arange(3), hidden)
    lines = {k: thinned_path((x.positions - origin)[:, shown], x) for k, x in paths.items()}
    colours = [scales.colours[name] for name in lines]
    styled = zip(lines.items(), colours, marks.overlaid(colours), strict=True)
    traces = [marks.track(x, colour, name, **style) for (name, x), colour, style in styled]
    traces.append(marks.dots(list(map(_first_known, lines.values())), marks.INK, "start", 8))
    # From this side, the two axes that remain are not mirrored.
    drawing = plane(traces, f"{title}, seen from {('+x', '−y', '+z')[hidden]}")
    for axis, i in zip(("xaxis", "yaxis"), shown, strict=True):
        drawing["layout"][axis]["title"]["text"] = labels[i]
    return finished(drawing, 520 + 20 * len(paths), caption)


def trajectory(data: Any, *, frames: int = 20, up: Up = "z", title: str = "Path") -> Figure:
    """Draw a path in space, as a line that stops at each gap.

    - `data`: a `Trajectory`, poses (N,), the result of `ch.read_positions`, or a mapping from
      names to these.
    - `frames`: at how many poses of each to draw the body's axes.
    - `up`: the axis that points up on the screen, such as "z" or "-y".

    >>> figure = ch.plot.trajectory(ch.read("examples/sample.tum"))
    >>> figure.layout.scene.zaxis.title.text
    'z (m)'
    """
    if frames < 0:
        raise ValueError(f"frames must be zero or more, not {frames}")
    paths = with_positions(paths_or_points(data))
    posed = {name: frames for name, x in named(data).items() if not isinstance(x, Positions)}
    return path_figure(paths, Scales.of(paths), posed, up, title)


def sphere(
    data: Any, axis: str = "xyz", *, path: bool | None = None, up: Up = "z", title: str = ""
) -> Figure:
    """Draw where the body's axes point, on the unit sphere.

    - `data`: a `Trajectory`, rotations or poses of any batch shape, or a mapping from names to
      these.
    - `axis`: which of the body's axes to draw: any of the letters x, y and z.
    - `path`: whether to join the points. By default a `Trajectory` is a line, and a batch a cloud.
    - `up`: the axis that points up on the screen, such as "z" or "-y".

    >>> figure = ch.plot.sphere(SO3.random(100, rng=0), "z")
    >>> figure.data[-1].name, len(figure.data[-1].x)
    ('body z', 100)
    """
    for letter in axis or [axis]:
        one_of("each axis", letter, ("x", "y", "z"))
    colours = {name: marks.colour(i) for i, name in enumerate(named(data))}
    return sphere_figure(named(data), colours, axis, path, up, title)


def sphere_figure(
    data: Mapping[str, Any],
    colours: Mapping[str, str],
    axis: str,
    path: bool | None,
    up: Up,
    title: str = "",
) -> Figure:
    traces = marks.globe(up)
    for name, value in data.items():
        rotations = as_poses(value).rotation
        is_trajectory = isinstance(value, Trajectory)
        for i in map("xyz".index, axis):
            tips = rotations.apply(np.eye(3)[i])
            is_by_name = bool(name) and (len(data) > 1 or len(axis) == 1)
            colour = colours[name] if is_by_name else marks.AXIS_COLOURS[i]
            label = name if name and len(axis) == 1 else f"{name or 'body'} {'xyz'[i]}"
            if is_trajectory if path is None else path:
                tips = thinned_path(tips, as_trajectory(value) if is_trajectory else None)
                traces.append(marks.track(tips, colour, label, 4))
                traces.append(marks.dots(_first_known(tips), colour))
            else:
                traces.append(cloud(tips, colour, label))
    drawn = f"{axis[0]} axis" if len(axis) == 1 else "axes"
    drawing = round_scene(traces, title or f"The body's {drawn} on the unit sphere", up=up)
    return finished(
        drawing, caption="Each point is a direction in the world's axes, which are grey."
    )


def cloud(points: Array, colour: str, name: str) -> marks.Trace:
    """Draw samples (N, d). Of very many, draw an even share and the farthest ones."""
    if len(points) > MOST_POINTS:
        distance = np.linalg.norm(points - np.nanmean(points, 0), axis=1)
        points = points[np.union1d(evenly(len(points), MOST_POINTS - 20), peaks(distance, 20))]
    return marks.dots(points, colour, name, 2 if points.shape[1] == 3 else 3, opacity=0.6)
