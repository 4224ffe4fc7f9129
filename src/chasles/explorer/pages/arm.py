"""Forward and inverse kinematics of the six-joint arm."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array
from ...kinematics import Chain
from ...plot import marks
from ...plot.bodies import robot_traces
from ...plot.layouts import bounds, scene
from .. import sliders
from ..controls import Choice
from ..page import Page, Source, Values, View, fixed

_ARM = Chain.example_arm()
_JOINTS = range(1, 7)
_JOINT_NAMES = [f"joint-{i}" for i in _JOINTS]
_ANGLE_NAMES = [f"target-{angle}" for angle in sliders.ANGLES]
_FOLLOW = {"position": "position only", "pose": "position and rotation"}


def _joint_values(values: Values) -> Array:
    return np.radians(sliders.numbers(values, "joint", _JOINTS))


def _forward_kinematics(values: Values, edited: list[str]) -> Values:
    tip = _ARM.forward(_joint_values(values))
    position = sliders.set_to("target", "xyz", tip.translation)
    return position | sliders.set_to_rotation("target", tip.rotation)


def _inverse_kinematics(values: Values, edited: list[str]) -> Values:
    # Turning the target asks for its rotation, unless the choice was made after that.
    asked = [name for name in edited if name in ("follow", *_ANGLE_NAMES)]
    follow = "pose" if asked and asked[-1] != "follow" else values["follow"]
    q, pose = _joint_values(values), sliders.pose(values, "target")
    target = pose if follow == "pose" else pose.translation
    # Out of reach, stay on this branch: the best of many restarts would jump about.
    result = _ARM.inverse(target, start=q, restarts=0)
    if not result.converged and (retry := _ARM.inverse(target, start=q)).converged:
        result = retry
    joints = sliders.set_to("joint", _JOINTS, (np.degrees(result.q) + 180) % 360 - 180)
    if follow == "position":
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
        marks.line(0.9 * marks.circle() + [0, 0, 0.3], marks.FAINT, "reach", 3, hoverinfo="skip"),
    ]
    if values["follow"] == "pose":
        traces += marks.triads(target, 0.3, legend=False, width=2)
    table = [
        [],
        ["Tip (m)", ", ".join(fixed(x, 3) for x in tip.translation)],
        ["Target", "reached" if max(distance, angle) < 1e-5 else "out of reach"],
        ["Position error", fixed(distance, 4, " m")],
        ["Angle error", fixed(np.degrees(angle), unit="°")],
        ["Manipulability", fixed(_ARM.manipulability(q), 4)],
    ]
    reach = [[-0.9, -0.9, 0], [0.9, 0.9, 1.2]]
    corners = np.concatenate([reach, links.translation, [target.translation]])
    return View([scene(traces, "The arm", unit="m", box=bounds(corners), width=1.2)], table)


PAGE = Page(
    "arm",
    "Six-joint arm",
    "Turn a joint, and the target goes with the tip. Move the target, and inverse kinematics takes "
    "the arm there from where it is. Manipulability falls to zero at a singular pose. "
    + sliders.CONVENTION,
    {
        "Joints": [
            sliders.for_angle(f"joint-{i}", f"{i}, about {'yz'[i % 2]}", default)
            for i, default in zip(_JOINTS, (110, 20, 0, 60, 0, 50), strict=True)
        ],
        "Target": [
            Choice("follow", "follow", _FOLLOW, "position"),
            *sliders.for_position("target", 1.2, 0, 0, 0),
            *sliders.for_rotation("target", 0, 0, 0),
        ],
    },
    _view,
    [
        Source(_JOINT_NAMES, _forward_kinematics, context=["follow"]),
        Source(
            ["target-x", "target-y", "target-z", *_ANGLE_NAMES, "follow"],
            _inverse_kinematics,
            context=_JOINT_NAMES,
        ),
    ],
)
