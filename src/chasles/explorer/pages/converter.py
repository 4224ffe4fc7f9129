"""Every representation of one rotation, and its gimbals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...formulas.representations import REPRESENTATIONS
from ...groups.conversion import convert, every_representation
from ...groups.so3 import SO3
from ...motion.euler_rates import euler_rate_condition
from ...plot import marks
from ...plot.layouts import round_scene
from .. import sliders
from ..controls import Choice, Numbers, Slider
from ..page import Page, Values, View, fixed

_FIELDS = [
    Numbers("euler", "Euler angles (°)", 3),
    Numbers("wxyz", "quaternion wxyz", 4),
    Numbers("xyzw", "quaternion xyzw", 4),
    Numbers("rotvec", "rotation vector (°)", 3),
    Numbers("axis-angle", "axis, angle (°)", 4),
    Numbers("mrp", "MRP", 3),
    Numbers("matrix", "matrix", 9, rows=3),
    Numbers("6d-columns", "6D, columns", 6, rows=2),
    Numbers("6d-rows", "6D, rows", 6, rows=2),
]
_CONVENTIONS = tuple(name for name in REPRESENTATIONS if name.startswith("euler"))
_ORDINALS = ("first", "second", "third")


def _link(values: Values, changed: str) -> Values:
    euler = values["convention"]
    if changed == "convention":
        changed = "wxyz"
    elif not changed or changed.startswith("angle-"):
        values, changed = values | {"euler": sliders.numbers(values, "angle", _ORDINALS)}, "euler"
    source = euler if changed == "euler" else changed
    typed = np.reshape(values[changed], (3, 3) if changed == "matrix" else -1)
    every = every_representation(
        SO3.from_wxyz(convert(typed, source, "wxyz", degrees=True)), degrees=True
    )
    fields = {
        field.name: every[euler if field.name == "euler" else field.name][0].ravel().tolist()
        for field in _FIELDS
    }
    # What was typed stays, so that the gimbals do not flip to another solution.
    fields[changed] = values[changed]
    wrapped = [x if abs(x) <= 180 else (x + 180) % 360 - 180 for x in fields["euler"]]
    return fields | sliders.set_to("angle", _ORDINALS, wrapped)


def _gimbals(angles: list[float], sequence: str, axes: str) -> list[marks.Trace]:
    """Each ring turns on pivots along its axis, and carries the pivots of the next."""
    order = [0, 1, 2] if axes == "intrinsic" else [2, 1, 0]
    pivots = np.eye(3)[["xyz".index(sequence[i]) for i in order]]
    carried = [pivots[1], pivots[2], pivots[1]]
    turn, traces = SO3.identity(), []
    for depth, i in enumerate(order):
        turn = turn @ SO3.from_axis_angle(pivots[depth], angles[i], degrees=True)
        radius, colour = 1 - 0.17 * depth, (marks.ORANGE, marks.PURPLE, marks.TEAL)[depth]
        ring = radius * marks.circle()[:, :2] @ np.stack([pivots[depth], carried[depth]])
        pins = np.multiply.outer(np.outer([1, -1], [radius, radius + 0.17]), pivots[depth])
        hole = np.full((1, 3), np.nan)
        points = turn.apply(np.concatenate([ring, hole, pins[0], hole, pins[1]]))
        traces.append(marks.line(points, colour, f"{_ORDINALS[i]}, about {sequence[i]}", 9))
    return traces


def _view(values: Values) -> View:
    axes: Any
    _, sequence, axes = values["convention"].split("-")
    angles = values["euler"]
    rotation = SO3.from_euler(angles, sequence, axes=axes, degrees=True)
    condition = euler_rate_condition(angles, sequence, axes=axes, degrees=True)
    to_lock = rotation.distance_to_singularity(values["convention"], degrees=True)
    traces = [*marks.globe()[1:], *_gimbals(angles, sequence, axes)]
    traces += marks.triads(rotation, 0.55, width=8)
    table = [
        ["", "value"],
        ["Angle of the rotation", fixed(rotation.angle(degrees=True), unit="°")],
        ["Distance to gimbal lock", fixed(to_lock, unit="°")],
        ["Rate matrix's condition number", fixed(condition) if condition < 1e12 else "∞"],
    ]
    return View([round_scene(traces, "Gimbals and the body's axes")], table)


PAGE = Page(
    "converter",
    "Converter",
    "Type into any field, and the others follow. Take the second angle to 90°, or to 0° for a "
    "sequence such as zxz: the outer and the inner ring then turn about one axis, and the body "
    "loses one of its three ways to turn.",
    {
        "Euler angles": [
            Choice("convention", "convention", _CONVENTIONS, "euler-zyx-intrinsic"),
            *(
                Slider(f"angle-{name}", f"{name} (°)", -180, 180, default)
                for name, default in zip(_ORDINALS, (60, 30, 45), strict=True)
            ),
        ],
        "Representations": [*_FIELDS],
    },
    _view,
    _link,
)
