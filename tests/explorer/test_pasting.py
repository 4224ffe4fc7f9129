"""What people paste into the converter."""

import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from chasles import SO3
from chasles.explorer.pages.converter import PAGE
from chasles.explorer.state import replay

PEER = Rotation.from_euler("ZYX", [60, -30, 45], degrees=True)
XYZW = PEER.as_quat()
X, Y, Z, W = XYZW.tolist()
YAW, PITCH, ROLL = np.radians([60, -30, 45]).tolist()
ROS_POSE = f"""header:
  stamp:
    sec: 12
    nanosec: 500
  frame_id: map
pose:
  position:
    x: 1.0
    y: 2.0
    z: 3.0
  orientation:
    x: {X}
    y: {Y}
    z: {Z}
    w: {W}
---"""
MESSAGE = f"geometry_msgs.msg.Quaternion(x={X}, y={Y}, z={Z}, w={W})"
SELF_DESCRIBING = [
    f"x: {X} y: {Y} z: {Z} w: {W}",
    f"w: {W}\nx: {X}\ny: {Y}\nz: {Z}\n---\n",
    f"qx={X},qy={Y},qz={Z},qw={W}",
    f'<orientation x="{X}" y="{Y}" z="{Z}" w="{W}">',
    ROS_POSE,
    " ".join(ROS_POSE.split()),
    MESSAGE,
    f"Pose(position=geometry_msgs.msg.Point(x=1.0, y=2.0, z=3.0), orientation={MESSAGE})",
    json.dumps({"translation": {"x": 1}, "rotation": {"z": Z, "w": W, "x": X, "y": Y}}),
    f"<Quaternion (w={W}, x={X}, y={Y}, z={Z})>",
    f"- Rotation: in Quaternion (xyzw) [{X}, {Y}, {Z}, {W}]",
    f"- Rotation: in Quaternion [{X}, {Y}, {Z}, {W}]",
    f"{X}i + {Y}j + {Z}k + {W}",
    f"{W:+} {X:+}i {Y:+}j {Z:+}k",
    f"Rotation.from_matrix({PEER.as_matrix()!r})",
    repr(SO3.from_xyzw(XYZW)),
    repr(SO3.from_xyzw(torch.tensor(XYZW))),
]
IN_THEIR_FIELD = [
    ("xyzw", str(XYZW)),
    ("xyzw", repr(XYZW.astype(np.float32))),
    ("xyzw", repr(list(XYZW))),
    ("xyzw", f"{X},{Y},{Z},{W}"),
    ("xyzw", f"{X:E}\t{Y:E}\t{Z:E}\t{W:E}"),
    ("xyzw", repr(torch.tensor(XYZW, requires_grad=True))),
    ("xyzw", repr(torch.tensor(XYZW, requires_grad=True)[None] * 1)),
    ("xyzw", f"tensor([{X}, {Y}, {Z}, {W}], device='cuda:0')"),
    ("xyzw", f"Array([{X}, {Y}, {Z}, {W}], dtype=float32, weak_type=True)"),
    ("wxyz", f"quaternion({W}, {X}, {Y}, {Z})"),
    ("wxyz", f"[{W}, [{X}, {Y}, {Z}]]"),
    ("euler", "60° −30° 45°"),
    ("euler", "60°,-30°,45°"),
    ("euler", "60,-30,45"),
    ("euler", "(60deg; –30deg; 45deg)"),
    ("euler", "Roll: 45°, Pitch: -30°, Yaw: 60°"),
    ("euler", "x = 45, y = -30, z = 60"),
    ("euler", f"[{YAW} {PITCH} {ROLL}] rad"),
    ("euler", f"in RPY (radian) [{ROLL}, {PITCH}, {YAW}]"),
    ("euler", "- Rotation: in RPY (degree) [45.000, -30.000, 60.000]"),
    ("euler", f'rpy="{ROLL} {PITCH} {YAW}" rad'),
    ("rotvec", f"{PEER.as_rotvec()!r} radians"),
    ("axis-angle", f"axis: {PEER.as_rotvec()} {PEER.magnitude()} rad"),
    ("axis-angle", f"axis = {PEER.as_rotvec()}, angle = {np.degrees(PEER.magnitude())}°"),
    ("axis-angle", f"angle: {PEER.magnitude()} rad\naxis: {PEER.as_rotvec()}"),
    ("matrix", repr(PEER.as_matrix())),
    ("matrix", str(PEER.as_matrix().round(4).tolist()).replace("], [", "; ")),
    ("6d-columns", repr(PEER.as_matrix().T[:2])),
]


@pytest.mark.parametrize(
    ("field", "text"),
    [*IN_THEIR_FIELD, *((x, text) for x in ("wxyz", "xyzw", "euler") for text in SELF_DESCRIBING)],
    ids=lambda text: text[:16],
)
def test_it_is_read(field, text):
    # From the identity, so that an entry that is ignored cannot pass.
    state = replay(PAGE, [("rotvec", "0 0 0"), (field, text)])
    assert not state.errors
    assert state.values["rotation"].as_matrix() == pytest.approx(PEER.as_matrix(), abs=3e-4)
    assert state.texts[field] == text


@pytest.mark.parametrize(
    ("field", "text", "message"),
    [
        ("wxyz", "1 2", "This takes 4 numbers, not 2."),
        ("wxyz", "0 0 0 0", "The quaternion is zero."),
        ("wxyz", "1 0 0 Sqrt(2)", "“Sqrt” is not a number."),
        ("wxyz", "1 0 0-1", "“0-1” is not a number."),
        ("wxyz", "1 0 0 1e999", "too large"),
        ("wxyz", "x: 0 y: 0 z: 1 1", "Give each number a label, or none"),
        ("wxyz", "x: 0 y: 0 z: 1 z: 1", "This takes w, x, y, z, but the labels are x, y, z, z."),
        ("wxyz", "1° 0° 0° 0°", "not angles"),
        ("wxyz", f"{ROS_POSE}\n{ROS_POSE}", "This holds 2 rotations"),
        ("wxyz", "1 " * 1001, "longer than 2,000 characters"),
        ("euler", "22,5 30", "Write decimals with a point"),
        ("euler", "1° 2 rad 3", "This mixes deg and rad."),
        ("euler", "1 rad 20 30", "Write the unit after the last number, or after each."),
        ("euler", "yaw: 1 rad pitch: 20 roll: 30", "Write the unit after the last"),
        ("axis-angle", "90° 0 0 1", "Write the unit after the last"),
        ("axis-angle", "90 (0, 0, 1)", "Write the axis first"),
        ("xyzw", "[0.8, [0, 0, 0.6]]", "This takes w last"),
        ("wxyz", "(0, 0, 0.6), 0.8", "This takes w first"),
        ("matrix", "[0 -1 0; 1 0 0; 0 0 1]'", "A transpose is not applied"),
        ("rotvec", "1e17 0 0", "Enter angles within ±1,000,000°."),
        ("euler", "1e308 0 0 rad", "Enter angles within"),
        ("euler", 'rpy="0 0 1.57"', "Add the unit"),
        ("euler", "60° 30' 15\"", "minutes"),
        ("axis-angle", "angle: 90 0 0 1", "Give each number a label"),
        ("rotvec", "yaw: 1 pitch: 2 roll: 3", "This takes x, y, z"),
        ("6d-columns", repr(PEER.as_matrix()[:, :2]), "one after the other"),
        ("matrix", "1 0 0 0 1 0 0 0 -1", "reflection"),
        ("matrix", "0 0 0 0 0 0 0 0 0", "This is not a rotation matrix"),
        ("matrix", "1e200 0 0 0 1e200 0 0 0 1e200", "This is not a rotation matrix"),
        ("matrix", "1 0 0 0 1 0 0 0 1.02", "an entry is 0.02 from the nearest"),
    ],
    ids=lambda text: text[:16],
)
def test_it_is_refused_with_the_cause(field, text, message):
    assert message in replay(PAGE, [(field, text)]).errors[field]


@pytest.mark.parametrize(
    ("convention", "text", "message"),
    [
        ("euler-xyz-intrinsic", "roll: 1 pitch: 2 yaw: 3", "choose euler-zyx-intrinsic or"),
        ("euler-zxz-intrinsic", "z: 1 x: 2 z: 3", "Labels cannot fix the order"),
    ],
)
def test_labels_never_choose_a_convention(convention, text, message):
    assert message in replay(PAGE, [("convention", convention), ("euler", text)]).errors["euler"]


def test_choosing_the_convention_that_an_error_asks_for_reads_the_entry():
    text = "roll: 1 pitch: 2 yaw: 3"
    refused = replay(PAGE, [("convention", "euler-zxz-intrinsic"), ("euler", text)])
    state = replay(PAGE, [*refused.edits, ("convention", "euler-zyx-intrinsic")])
    assert (state.errors, state.texts["euler"], state.texts["first"]) == ({}, text, "3")


def test_no_text_gets_a_crash_or_a_programmer_s_error(rng):
    words = ["0", "1", "-1", "1e300", "1e-300", ".5", ",", "x:", "w=", "°", "rad", "[", "]", "2k"]
    for field in ("euler", "wxyz", "rotvec", "axis-angle", "mrp", "matrix", "6d-rows", "first"):
        for _ in range(60):
            vocabulary = words[: rng.choice([6, len(words)])]
            text = " ".join(rng.choice(vocabulary, rng.choice([1, 3, 4, 6, 9])))
            state = replay(PAGE, [(field, text)])
            assert not any(word in str(state.errors) for word in ("atol", "SO3", "convert"))
            assert "nan" not in str([state.texts, PAGE.view(state.values).table])
