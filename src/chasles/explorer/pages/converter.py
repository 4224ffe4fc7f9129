"""Every representation of one rotation, and its gimbals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...formulas.representations import REPRESENTATIONS
from ...groups.conversion import convert, every_representation
from ...groups.so3 import SO3
from ...motion.euler_rates import euler_rate_condition
from ...plot import marks
from ...plot.layouts import round_scene
from ..controls import Choice, Field, Slider
from ..entries import ANGLE_NAMES, LARGEST_DEGREES, components, read_rotation
from ..page import Page, Source, Values, View, fixed

_FIELDS = [
    Field("euler", "Euler angles (°)"),
    Field("wxyz", "quaternion wxyz"),
    Field("xyzw", "quaternion xyzw"),
    Field("rotvec", "rotation vector (°)"),
    Field("axis-angle", "axis, angle (°)"),
    Field("mrp", "modified Rodrigues"),
    Field("matrix", "matrix", rows=3),
    Field("6d-columns", "6D, columns", rows=2),
    Field("6d-rows", "6D, rows", rows=2),
]
_CONVENTIONS = {name: f"{name} ({', '.join(angles)})" for name, angles in ANGLE_NAMES.items()} | {
    name: name for name in REPRESENTATIONS if name.startswith("euler") and name not in ANGLE_NAMES
}
_ORDINALS = ("first", "second", "third")
_LIMITS = -LARGEST_DEGREES, LARGEST_DEGREES


def _euler_controls(angles: Array) -> Values:
    return {"angles": angles, "euler": angles, **dict(zip(_ORDINALS, angles, strict=True))}


def _every_control(rotation: SO3, convention: str, angles: Array = None) -> Values:
    """Angles that were entered stay, so that the gimbals do not flip to another solution."""
    every = every_representation(rotation, degrees=True)
    fields = {field.name: every[field.name][0] for field in _FIELDS[1:]}
    angles = every[convention][0] if angles is None else angles
    return fields | _euler_controls(angles) | {"rotation": rotation, "notes": {}}


def _from_sliders(values: Values, edited: list[str]) -> Values:
    angles, convention = [values[name] for name in _ORDINALS], values["convention"]
    rotation = SO3.from_wxyz(convert(angles, convention, "wxyz", degrees=True))
    derived = _every_control(rotation, convention, angles)
    return {name: value for name, value in derived.items() if name not in _ORDINALS}


def _from_field(values: Values, edited: list[str]) -> Values:
    [name], convention = edited, values["convention"]
    field = convention if name == "euler" else name
    representation, numbers = components(values[name], field)
    rotation, note = read_rotation(values[name], field)
    derived = _every_control(
        rotation, convention, numbers if representation == convention else None
    )
    del derived[name]
    return derived | {"notes": {name: note}}


def _from_convention(values: Values, edited: list[str]) -> Values:
    """The rotation stays, and its angles change."""
    angles = every_representation(values["rotation"], degrees=True)[values["convention"]][0]
    return _euler_controls(angles) | {"notes": values["notes"] | {"euler": ""}}


def _gimbals(angles: Array, sequence: str, axes: str, names: list[str]) -> list[marks.Trace]:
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
        traces.append(marks.line(points, colour, names[i], 9))
    return traces


def _view(values: Values) -> View:
    axes: Any
    convention, rotation, angles = values["convention"], values["rotation"], values["angles"]
    _, sequence, axes = convention.split("-")
    words = ANGLE_NAMES.get(convention, _ORDINALS)
    names = [f"{word}, about {axis}" for word, axis in zip(words, sequence, strict=True)]
    labels = {control: f"{name} (°)" for control, name in zip(_ORDINALS, names, strict=True)}
    labels["euler"] = f"{', '.join(ANGLE_NAMES.get(convention, ['Euler angles']))} (°)"
    condition = euler_rate_condition(angles, sequence, axes=axes, degrees=True)
    to_lock = rotation.distance_to_singularity(convention, degrees=True)
    traces = [*marks.globe()[1:], *_gimbals(angles, sequence, axes, names)]
    traces += marks.triads(rotation, 0.55, width=8)
    table = [
        [],
        ["Angle of the rotation", fixed(rotation.angle(degrees=True), unit="°")],
        ["Distance to gimbal lock", fixed(to_lock, unit="°")],
        ["Rate matrix's condition number", fixed(condition) if condition < 1e12 else "∞"],
    ]
    return View(
        [round_scene(traces, "Gimbals and the body's axes")], table, labels, values["notes"]
    )


PAGE = Page(
    "converter",
    "Converter",
    "Type or paste into any field, and the others follow. Take pitch to 90° to see gimbal lock: "
    "the outer and the inner ring then turn about one axis, and the body loses one of its three "
    "ways to turn. A sequence such as zxz locks where its second angle is 0°.",
    {
        "Euler angles": [
            Choice("convention", "convention", _CONVENTIONS, "euler-zyx-intrinsic"),
            *(
                Slider(name, f"{name} (°)", -180, 180, default, limits=_LIMITS, digits=6)
                for name, default in zip(_ORDINALS, (60, 30, 45), strict=True)
            ),
        ],
        "Representations": [*_FIELDS],
    },
    _view,
    [
        Source(_ORDINALS, _from_sliders, context=["convention"]),
        *(Source([field.name], _from_field, context=["convention"]) for field in _FIELDS),
        Source(["convention"], _from_convention, context=None),
    ],
)
