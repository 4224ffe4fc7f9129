"""Forward and inverse kinematics of the six-joint arm."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array
from ...kinematics import Chain
from ...plot import marks
from ...plot.bodies import robot_traces
from ...plot.layouts import bounds, scene
from .. import sliders
from ..controls import Choice, Slider
from ..page import Page, Values, View, fixed

_ARM = Chain.example_arm()
_JOINTS = range(1, 7)
_POSITION, _POSE = "position only", "position and rotation"


def _joint_values(values: Values) -> Array:
    return np.radians(sliders.numbers(values, "joint", _JOINTS))


def _link(values: Values, changed: str) -> Values:
    q = _joint_values(values)
    if not changed or changed.startswith("joint"):
        tip = _ARM.forward(q)
        if not changed:
            # Compile both solvers before the first slider moves.
            _ARM.inverse(tip), _ARM.inverse(tip.translation)
        position = sliders.set_to("target", "xyz", tip.translation)
        return position | sliders.set_to_rotation("target", tip.rotation)
    follow = _POSE if changed.removeprefix("target-") in sliders.ANGLES else values["follow"]
    pose = sliders.pose(values, "target")
    target = pose if follow == _POSE else pose.translation
    # Out of reach, stay on this branch: the best of many restarts would jump about.
    result = _ARM.inverse(target, start=q, restarts=0)
    if not result.converged and (retry := _ARM.inverse(target, start=q, restarts=8)).converged:
        result = retry
    joints = sliders.set_to("joint", _JOINTS, (np.degrees(result.q) + 180) % 360 - 180)
    if follow == _POSITION:
        joints |= sliders.set_to_rotation("target", _ARM.forward(result.q).rotation)
    return joints | {"follow": follow}


def _view(values: Values) -> View:
    q, target = _joint_values(values), sliders.pose(values, "target")
    links = _ARM.forward_all(q)
    tip = links[-1]
    distance = float(np.linalg.norm(tip.translation - target.translation))
    angle = tip.rotation.angle_to(target.rotation)
    traces = [
        *robot_traces(_ARM, links, 0.2),
        marks.dots(target.translation, marks.ORANGE, "target", 11, opacity=0.6),
        marks.line(
            0.9 * marks.circle() + [0, 0, 0.3],
            marks.FAINT,
            "reach",
            3,
            hoverinfo="skip",
        ),
    ]
    if values["follow"] == _POSE:
        traces += marks.triads(target, 0.3, legend=False, width=2)
    table = [
        ["", "value"],
        ["Tip", ", ".join(fixed(x, 3) for x in tip.translation)],
        ["Target", "reached" if max(distance, angle) < 1e-5 else "out of reach"],
        ["Position error", fixed(distance, 4)],
        ["Angle error", fixed(np.degrees(angle), unit="°")],
        ["Manipulability", fixed(_ARM.manipulability(q), 4)],
    ]
    reach = [[-0.9, -0.9, 0], [0.9, 0.9, 1.2]]
    corners = np.concatenate([reach, links.translation, [target.translation]])
    return View([scene(traces, "The arm", box=bounds(corners), width=1.42)], table)


PAGE = Page(
    "arm",
    "Six-joint arm",
    "Turn a joint, and the target goes with the tip. Move the target, and inverse kinematics takes "
    "the arm there from where it is. Manipulability falls to zero at a singular pose.",
    {
        "Joints": [
            Slider(f"joint-{i}", f"{i}, about {'yz'[i % 2]} (°)", -180, 180, default)
            for i, default in zip(_JOINTS, (110, 20, 0, 60, 0, 50), strict=True)
        ],
        "Target": [
            Choice("follow", "follow", (_POSITION, _POSE), _POSITION),
            *sliders.for_position("target", 1.2, 0, 0, 0),
            *sliders.for_rotation("target", 0, 0, 0),
        ],
    },
    _view,
    _link,
)
