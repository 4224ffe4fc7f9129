"""Three ways from one rotation to another."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array
from ...groups.so3 import SO3
from ...lab.faulty import blend_of_euler_angles
from ...motion.interpolation import interpolate
from ...motion.rates import velocity
from ...plot import marks
from ...plot.layouts import panels, round_scene
from .. import sliders
from ..controls import Slider
from ..page import Page, Values, View, fixed

_T = np.linspace(0, 1, 101)
_COLOURS = {"geodesic": marks.BLUE, "Euler-linear": marks.ORANGE, "nlerp": marks.PURPLE}


def _paths(values: Values, t: Array) -> dict[str, SO3]:
    ends = ("start", "end")
    a, b = (sliders.rotation(values, end) for end in ends)
    first, last = (np.radians(sliders.numbers(values, end, sliders.ANGLES)) for end in ends)
    return {
        "geodesic": interpolate(a, b, t),
        "Euler-linear": blend_of_euler_angles(first, last, t),
        "nlerp": interpolate(a, b, t, "nlerp"),
    }


def _view(values: Values) -> View:
    paths, now = _paths(values, _T), _paths(values, np.array([values["t"]]))
    shortest = paths["geodesic"][0].angle_to(paths["geodesic"][-1])
    # Between equal rotations, nothing can be relative to the geodesic.
    is_still = shortest < 1e-9
    traces, speeds = marks.globe(), []
    table = [["", "angle swept", "× geodesic"]]
    for (name, path), width in zip(paths.items(), (9, 6, 4), strict=True):
        colour = _COLOURS[name]
        # Nlerp shares the geodesic's path, so it is drawn just outside.
        tip = [1.04 if name == "nlerp" else 1, 0, 0]
        traces.append(marks.line(path.apply(tip), colour, name, width))
        traces.append(marks.dots(now[name].apply(tip), colour, size=7))
        speed = np.linalg.norm(velocity(_T, path, frame="body"), axis=1)
        relative = np.degrees(speed) if is_still else speed / shortest
        speeds.append(marks.line(np.column_stack([_T, relative.round(6)]), colour, name, width / 2))
        swept = np.trapezoid(speed, _T)
        ratio = "–" if is_still else fixed(swept / shortest)
        table.append([name, fixed(np.degrees(swept), 1, "°"), ratio])
    traces.append(marks.labels(paths["geodesic"][::100].apply([1.2, 0, 0]), ["start", "end"]))
    chart = panels(
        [("° per unit of t" if is_still else "× geodesic", speeds)], "Angular speed", "t"
    )
    chart["layout"]["yaxis"]["rangemode"] = "tozero"
    return View(
        [round_scene(traces, "The path of the body's x axis", [-1, 0.45, 0.8]), chart], table
    )


PAGE = Page(
    "rotations",
    "Rotation interpolation",
    "The geodesic takes the shortest way, at a steady speed. Nlerp takes the same way, but hurries "
    "in the middle. From yaw 150° to −150°, blending Euler angles sweeps five times as far. "
    + sliders.CONVENTION,
    {
        "Start": sliders.for_rotation("start", 150, 0, 0),
        "End": sliders.for_rotation("end", -150, 0, 0),
        "Position of the dots": [Slider("t", "time t", 0, 1, 0.25, 0.01)],
    },
    _view,
)
