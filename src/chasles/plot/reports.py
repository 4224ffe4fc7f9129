"""Sets of figures that belong together."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..groups.options import Axes
from ..groups.se3 import SE3
from ..trajectories import Trajectory, clock, compare
from . import marks
from .inputs import times_of, trajectories
from .layouts import Up, finished, scene
from .series import Series, angles, euler_panels, over_time, positions, rate_unit, rates
from .space import path_traces, sphere, trajectory

_COLOURS = {"reference": marks.PALE, "before": marks.ORANGE, "after": marks.BLUE}


class Figures(list[Figure]):
    """A notebook shows each of these, where it would print a plain list as text."""

    def _ipython_display_(self) -> None:
        for figure in self:
            figure.show()


def _on_one_clock(paths: Mapping[str, Trajectory]) -> Mapping[str, Trajectory]:
    if all(path.has_times for path in paths.values()):
        return paths
    return {name: Trajectory(path.poses) for name, path in paths.items()}


def overview(data: Any, sequence: str, *, axes: Axes, up: Up = "z") -> list[Figure]:
    """Return the figures of `chasles plot` for a `Trajectory`, or a mapping of them."""
    paths = _on_one_clock(trajectories(data))
    placed = {name: path for name, path in paths.items() if path.has_positions}
    is_alone = len(paths) == 1
    figures = [trajectory(placed, frames=20 * is_alone, up=up), positions(placed)] if placed else []
    figures.append(sphere(paths, "xyz" if is_alone else "x"))
    return Figures([*figures, angles(paths, sequence, axes=axes), rates(paths, frame="body")])


def _moved_onto(path: Trajectory, reference: Trajectory) -> Trajectory:
    """Align rigidly. It stays where it is if no times pair up or no alignment is the best."""
    with suppress(ValueError):
        step = clock.usual_step(reference.times_ns) if reference.has_times else 0
        near = max(0.01, step / clock.NS_PER_SECOND)
        alignment = compare(path, reference, max_difference=near).alignment
        if path.has_positions and not isinstance(alignment, SE3):
            alignment = SE3.from_rotation(alignment)
        return Trajectory(alignment @ path.poses, times_ns=times_of(path))
    return path


def _speed(path: Trajectory) -> Series:
    """Return each step's turn over its duration, which shows a jump at its full height."""
    path = path.without_repeats() if path.has_times else path
    turns = np.degrees(path.rotations[:-1].angle_to(path.rotations[1:]))
    if path.has_times:
        turns = turns * clock.NS_PER_SECOND / np.diff(path.times_ns)
    speeds = Series.along(path, np.append(np.nan, turns)[:, None])
    speeds.values[speeds.breaks + 1] = np.nan
    return speeds


def before_and_after(
    before: Trajectory, after: Trajectory, reference: Trajectory | None = None
) -> list[Figure]:
    """Draw a trajectory before and after a repair: its path, its angles and its angular speed.

    Each is first moved rigidly onto the `reference`, if there is one, as `ch.compare` does.
    """
    given = {"reference": reference, "before": before, "after": after}
    paths = _on_one_clock(trajectories({k: v for k, v in given.items() if v is not None}))
    note = ""
    if reference is not None:
        truth, note = paths["reference"], ", aligned to the reference"
        paths = {k: v if v is truth else _moved_onto(v, truth) for k, v in paths.items()}
    colours = [_COLOURS[name] for name in paths]
    speeds = {name: _speed(path) for name, path in paths.items()}
    euler, labels = euler_panels(paths, "zyx", "intrinsic")
    figures = [
        over_time(euler, labels, f"Euler angles, intrinsic zyx{note}", colours),
        over_time(speeds, [rate_unit(speeds)], "Angular speed", colours),
    ]
    if placed := {name: path for name, path in paths.items() if path.has_positions}:
        traces = path_traces(placed, [_COLOURS[name] for name in placed], 0)
        figures.insert(0, finished(scene(traces, f"Path{note}")))
    for figure in figures:
        # Wider lines lie below, so that all three show where they agree.
        for name, width in [("reference", 3), ("before", 1.5), ("after", 0.8)]:
            for trace in figure.select_traces({"name": name, "type": "scatter"}):
                trace.line.width *= width
    return Figures(figures)
