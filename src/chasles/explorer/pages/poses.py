"""Screw motion beside decoupled interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...groups.se3 import SE3
from ...motion.interpolation import interpolate
from ...plot import marks
from ...plot.layouts import panels, scene
from .. import sliders
from ..controls import Slider
from ..page import Page, Values, View, fixed

_T = np.linspace(0, 1, 101)
# The method, and the colours of the tip's path and of the origin's.
_METHODS: dict[str, Any] = {
    "screw": ("geodesic", marks.BLUE, "#8dbbe3"),
    "decoupled": ("decoupled", marks.ORANGE, "#f2bf8c"),
}


def _view(values: Values) -> View:
    start, end = SE3.identity(), sliders.pose(values, "end")
    tool = np.array([[0, 0, 0], [values["tool"], 0, 0]])
    traces, speeds = marks.triads(SE3.stack([start, end]), 0.25, legend=False), []
    table = [["", "origin's path (m)", "tip's path (m)", "tip's highest ÷ lowest speed"]]
    for name, (method, colour, pale) in _METHODS.items():
        points = interpolate(start, end, _T, method)[:, None].apply(tool)
        now = interpolate(start, end, values["t"], method).apply(tool)
        steps = np.linalg.norm(np.diff(points, axis=0), axis=-1)
        speed = steps[:, 1] / np.diff(_T)
        traces += [
            marks.line(points[:, 1], colour, f"{name}: tip", 6),
            marks.line(points[:, 0], pale, f"{name}: origin", 4),
            marks.line(now, colour, width=12, mode="lines+markers", marker={"size": 4}),
        ]
        middles = (_T[1:] + _T[:-1]) / 2
        speeds.append(marks.line(np.column_stack([middles, speed.round(9)]), colour, name))
        ratio = fixed(speed.max() / speed.min()) if speed.min() > 1e-9 else "–"
        table.append([name, *map(fixed, steps.sum(0)), ratio])
    traces.append(marks.labels(SE3.stack([start, end]).apply([0, 0, 0.35]), ["start", "end"]))
    chart = panels([("m per unit of t", speeds)], "Speed of the tip", "t")
    chart["layout"]["yaxis"]["rangemode"] = "tozero"
    paths = scene(traces, "A tool along the body's x axis", unit="m", width=1.2)
    return View([paths, chart], table)


PAGE = Page(
    "poses",
    "Pose interpolation",
    "On the screw, every point of the body keeps its speed. Decoupled interpolation moves the "
    "origin in a straight line, so the tip of a tool speeds up and slows down. "
    + sliders.CONVENTION,
    {
        "End position": sliders.for_position("end", 2, -0.6, 1.5, 0.6),
        "End rotation": sliders.for_rotation("end", 150, 0, 0),
        "Tool": [
            Slider("tool", "length (m)", 0, 2, 0.7, 0.01, limits=(0, 100)),
            Slider("t", "time t", 0, 1, 0.5, 0.01),
        ],
    },
    _view,
)
