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
from . import marks
from .inputs import as_poses, as_trajectory, breaks_of, broken, named, trajectories, with_positions
from .layouts import Up, bounds, extent, finished, round_scene, scene
from .thinning import MOST_POINTS, evenly, peaks, thinned

_MOST_FRAMES = 500


def frames(poses: Any, *, size: float | None = None, up: Up = "z", title: str = "Frames") -> Figure:
    """Draw the axes of rotations or poses of any group, `size` long. A mapping labels them.

    `up` is the axis that points up on the screen. At most 500 of a batch are drawn.

    >>> figure = ch.plot.frames({"base": SE3.identity(), "camera": SE3.random(rng=0)})
    >>> [trace.name for trace in figure.data if trace.showlegend]
    ['body x', 'body y', 'body z']
    """
    if size is not None and not 0 < size < np.inf:
        raise ValueError(f"size must be positive and finite, not {size!r}")
    batches = {name: as_poses(g) for name, g in named(poses).items()}
    shown = [g[evenly(len(g), _MOST_FRAMES)] for g in batches.values()]
    every = shown[0].concatenate(shown)
    if size is None:
        is_spread = bool(np.ptp(bounds(every.translation), axis=0).any())
        size = extent(every.translation) * max(0.08, 0.4 / len(every) ** 0.5) if is_spread else 1
    traces = [*marks.triads(every, size), marks.dots(every.translation, marks.INK, size=2)]
    if any(batches):
        traces.append(_frame_labels(SE3.stack([g[0] for g in shown]), list(batches), size))
    return finished(scene(traces, title, up=up))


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


def path_traces(
    paths: Mapping[str, Trajectory], colours: list[str], count: int
) -> list[marks.Trace]:
    lines = [thinned_path(path.positions, path) for path in paths.values()]
    traces = [marks.track(*each, width=4) for each in zip(lines, colours, paths, strict=True)]
    traces.append(marks.dots(list(map(_first_known, lines)), marks.INK, "start"))
    if count:
        some = [path.poses[evenly(len(path), count)] for path in paths.values()]
        size = 0.05 * extent(np.concatenate(lines))
        traces += marks.triads(some[0].concatenate(some), size, width=3)
    return traces


def trajectory(data: Any, *, frames: int = 20, up: Up = "z", title: str = "Path") -> Figure:
    """Draw the path of a `Trajectory` or a series of poses, with that many `frames` along it.

    A mapping from names draws several. A line stops at each gap.
    """
    if frames < 0:
        raise ValueError(f"frames must be zero or more, not {frames}")
    paths = with_positions(trajectories(data))
    colours = [marks.colour(i) for i in range(len(paths))] if any(paths) else [marks.GREY]
    return finished(scene(path_traces(paths, colours, frames), title, up=up))


def sphere(data: Any, axis: str = "xyz", *, path: bool | None = None, title: str = "") -> Figure:
    """Draw where rotations take the body's axes: any of "x", "y" and "z".

    A `Trajectory` is a line and a batch is a cloud, unless `path` says otherwise. A mapping from
    names draws several.
    """
    for letter in axis or [axis]:
        one_of("each axis", letter, ("x", "y", "z"))
    traces = marks.globe()
    for number, (name, value) in enumerate(named(data).items()):
        rotations = as_poses(value).rotation
        is_trajectory = isinstance(value, Trajectory)
        for i in map("xyz".index, axis):
            tips = rotations.apply(np.eye(3)[i])
            colour = marks.colour(number) if name else marks.AXIS_COLOURS[i]
            label = name if name and len(axis) == 1 else f"{name or 'body'} {'xyz'[i]}"
            if is_trajectory if path is None else path:
                tips = thinned_path(tips, as_trajectory(value) if is_trajectory else None)
                traces.append(marks.track(tips, colour, label, 4))
                traces.append(marks.dots(_first_known(tips), colour))
            else:
                traces.append(cloud(tips, colour, label))
    drawn = f"{axis[0]} axis" if len(axis) == 1 else "axes"
    return finished(round_scene(traces, title or f"The body's {drawn} on the unit sphere"))


def cloud(points: Array, colour: str, name: str) -> marks.Trace:
    """Draw samples (N, d). Of very many, draw an even share and the farthest ones."""
    if len(points) > MOST_POINTS:
        distance = np.linalg.norm(points - np.nanmean(points, 0), axis=1)
        points = points[np.union1d(evenly(len(points), MOST_POINTS - 20), peaks(distance, 20))]
    return marks.dots(points, colour, name, 2 if points.shape[1] == 3 else 3, opacity=0.6)
