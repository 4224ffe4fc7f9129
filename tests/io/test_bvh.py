import gzip
import pickle
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles.trajectories.trajectory import DataWarning
from tests.kinematics.robots import BIPED, saved
from tests.support.backends import assert_close


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: ch.read_bvh(saved(tmp_path, text, "clip.bvh"), **options)


def pair(root_channels, child_channels, frame):
    return (
        f"HIERARCHY\nROOT a\n{{ OFFSET 0 0 0 CHANNELS {root_channels}\n"
        f"JOINT b {{ OFFSET 0 1 0 CHANNELS {child_channels} }} }}\n"
        f"MOTION\nFrames: 1\nFrame Time: 0.1\n{frame}"
    )


def test_poses_match_scipy(read):
    clip = read(BIPED)
    assert (clip.joint_names, clip.parents) == (["hip", "lArm", "lHand", "rArm"], [-1, 0, 1, 0])
    assert (len(clip), clip.frame_time) == (3, 0.02)
    values = np.loadtxt(BIPED.splitlines()[-3:])
    hip, arm, hand, right = (
        Rotation.from_euler(order, values[:, first : first + len(order)], degrees=True)
        for order, first in [("ZXY", 3), ("YXZ", 6), ("XYZ", 9), ("ZY", 12)]
    )
    local = np.stack([r.as_matrix() for r in (hip, arm, hand, right)], 1)
    assert_close(clip.local_poses().rotation, local)
    wrist = clip.world_poses()[:, 2]
    assert_close(wrist.rotation, (hip * arm * hand).as_matrix())
    expected = values[:, :3] + hip.apply(np.add([20, 40, 0], arm.apply([30, 0, 0])))
    assert_close(wrist.translation, expected, 1e-13)
    assert_close(clip.trajectory("lHand").poses, wrist, 1e-13)
    assert_close(clip.trajectory("lHand").seconds, [0, 0.02, 0.04])
    with pytest.raises(ValueError, match=r"no joint 'lhand'; try .*'lHand'"):
        clip.trajectory("lhand")


def test_skeleton_is_a_chain(read):
    clip = read(BIPED)
    assert clip.chain.link_names == [*clip.joint_names, "lHand_end", "rArm_end"]
    poses = clip.chain.forward_all(clip.joint_values())
    assert_close(poses[:, :4], clip.world_poses(), 1e-13)
    assert_close(poses[0, 4].translation, [60, 130, 0])


def test_joint_with_two_ends(read):
    clip = read(BIPED.replace("End Site", "End Site { OFFSET 0 5 0 } End Site", 1))
    assert clip.end_sites == [(2, [0, 5, 0]), (2, [10, 0, 0]), (3, [-40, 0, 0])]
    assert clip.chain.link_names[4:6] == ["lHand_end", "lHand_end_end"]


def test_order_and_count_of_channels(read):
    text = pair("3 Zrotation Xrotation Yrotation", "0", "90 90 0")
    assert_close(read(text).world_poses()[0, 1].translation, [0, 0, 1])
    text = pair("4 Zrotation Zposition Xrotation Xposition", "1 Yrotation", "90 5 90 7 30")
    assert_close(read(text).world_poses()[0, 1].translation, [7, 0, 6])


def test_position_channels_of_a_child(read):
    moved, still = (pair("0", "2 Xposition Yposition", frame) for frame in ("2 3", "0 0"))
    assert_close(read(moved).world_poses()[0, 1].translation, [2, 3, 0])
    assert_close(read(moved, positions="relative").world_poses()[0, 1].translation, [2, 4, 0])
    with pytest.raises(ValueError, match=r"'b' is ambiguous.*positions="):
        read(still)
    assert_close(read(still, positions="absolute").world_poses()[0, 1].translation, [0, 0, 0])
    clip = read(moved)
    assert_close(clip.chain.forward(clip.joint_values()).translation, [[2, 3, 0]])


def test_names_are_read_as_written(read):
    names = {"hip": "rig:Hip", "lArm": "Left Arm", "lHand": "hand.L", "rArm": "MOTION end é"}
    text = re.sub("|".join(names), lambda match: names[match[0]], BIPED)
    assert read(text).joint_names == list(names.values())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n", 20),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", " \n\n"),
        lambda text: re.sub(r"\s+\{", " {", text),
        lambda text: text.replace("Frames: ", "Frames:").replace("0.02", "2e-2").rstrip(),
        lambda text: text.replace("End Site", "End site tip").replace("rotation", "ROTATION"),
        lambda text: text.replace("1 91 2", "1000e-3 +91. 2"),
    ],
)
def test_files_as_they_are_saved(read, spoil):
    clean, clip = read(BIPED), read(spoil(BIPED))
    assert (clip.joint_names, clip.frame_time) == (clean.joint_names, clean.frame_time)
    assert_close(clip.world_poses(), clean.world_poses(), 0)


def test_skeleton_without_frames(read):
    clip = read(BIPED[: BIPED.index("Frames")] + "Frames: 0\nFrame Time: 0.02\n")
    assert clip.world_poses().shape == (0, 4)
    assert_close(clip.chain.forward(np.zeros(12), "lHand").translation, [50, 40, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "begins with HIERARCHY"),
        (BIPED[:200], "no MOTION section: the file is truncated"),
        (BIPED[: BIPED.index("Frame Time")], "MOTION is truncated"),
        (BIPED[: BIPED.index("2 92")], "truncated: it declares 3 frames, and holds 2"),
        (BIPED[:-10], "frame 2, on line 35, is truncated: it has 12 values for 14 channels"),
        (BIPED.replace("Frames: 3", "Frames: 1"), "declares 1 frames, and holds 3"),
        (BIPED.replace("1 91", "nan 91"), "frame 1, on line 34, holds 'nan'"),
        (BIPED.replace("1 91", "1,5 91"), "holds '1,5'"),
        (BIPED.replace("0.02", "0"), "Frame Time must be positive"),
        (BIPED.replace("2 Zrotation", "2 Wrotation"), "line 23: a channel must be one of"),
        (BIPED.replace("2 Zrotation Yrotation", "1 Zrotation"), "14 values for 13 channels"),
        (BIPED.replace("OFFSET 30 0 0", ""), "'lHand' has no OFFSET"),
        (BIPED.replace("OFFSET 30 0 0", "OFFSET 30 0"), "OFFSET holds 'CHANNELS'"),
        (BIPED.replace("}\nMOTION", "MOTION"), "closing brace"),
        (BIPED.replace("}\nMOTION", "}}\nMOTION"), "unexpected '}'"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read(text)
    assert "clip.bvh" in str(error.value)


def test_pickled_form_stays(read):
    clip = read(BIPED)
    assert clip.chain is clip.chain
    stored = pickle.dumps(clip, protocol=2)
    assert b"Chain" not in stored
    fields = ["joint_names", "parents", "offsets", "frame_time", "end_sites", "local_poses"]
    assert list(clip.__getstate__()) == fields
    assert_close(pickle.loads(stored).world_poses(), clip.world_poses(), 0)


def test_real_clips(data):
    shapes = {path.stem: ch.read_bvh(path).world_poses().shape for path in data.glob("bvh/*.bvh")}
    assert shapes == {
        "cmu_64_01_golf_swing": (449, 43),
        "cmu_12_01_walk": (524, 31),
        "mixed_orders_30fps": (75, 24),
    }


def test_golf_swing(data):
    clip = ch.read_bvh(data / "bvh" / "cmu_64_01_golf_swing.bvh")
    hand, head = (clip.trajectory(name).poses for name in ("lHand", "head"))
    expected = [[-4.8626, 87.9555, 16.1083], [1.5199, 93.3476, 11.7373]]
    assert_close(hand[[100, 330]].translation, expected, 5e-5)
    expected = [[-9.1672, 139.2991, 9.9680], [-12.1094, 139.9411, 12.8158]]
    assert_close(head[[100, 330]].translation, expected, 5e-5)
    speed = np.degrees(hand[:-1].angle_to(hand[1:])) / clip.frame_time
    assert_close(speed[:2], [10_346, 3_808], 0.5)

    start, point = clip.joint_values()[100], hand[330].translation
    result = clip.chain.inverse(point, "lHand", start, locked=["hip"])
    assert result.converged
    assert_close(clip.chain.forward(result.q, "lHand").translation, point, 1e-6)


def test_other_encodings_and_trailing_control_characters(tmp_path):
    path = tmp_path / "clip.bvh"
    path.write_bytes(BIPED.replace("hip", "hüfte").encode("cp1252") + b"\x1a")
    assert ch.read_bvh(path).joint_names[0] == "hüfte"
    path.write_bytes(BIPED.replace("hip", "腰").encode("shift_jis"))
    assert ch.read_bvh(path, encoding="shift_jis").joint_names[0] == "腰"


def test_joint_values_run_on_past_a_half_turn(read):
    text = pair("1 Zrotation", "0", "170\n180\n190").replace("Frames: 1", "Frames: 3")
    assert_close(read(text).joint_values()[:, 2], np.radians([170, 180, 190]))


def test_the_reader_of_tables_points_here(tmp_path):
    with pytest.raises(ValueError, match="read_bvh"):
        ch.read(saved(tmp_path, BIPED, "clip.bvh"))


def test_one_row_more_than_declared(read):
    with pytest.warns(DataWarning, match="clip.bvh: it declares 2 frames, and holds 3"):
        clip = read(BIPED.replace("Frames: 3", "Frames: 2"))
    assert_close(clip.world_poses(), read(BIPED).world_poses(), 0)


@pytest.mark.parametrize("place", [[0, 0, 0], [1, -2, 300]])
def test_the_offset_of_a_root_is_not_dropped_unasked(read, place):
    text = pair("3 Xposition Yposition Zposition", "0", " ".join(map(str, place)))
    text = text.replace("OFFSET 0 0 0", "OFFSET 0 90 0")
    with pytest.raises(ValueError, match="'a' is ambiguous") as error:
        read(text)
    added, replaced = (
        read(text, positions=choice).world_poses()[0, 0].translation
        for choice in re.findall(r'positions="(\w+)"', str(error.value))
    )
    assert_close([added, replaced], [np.add(place, [0, 90, 0]), place])


def test_a_root_that_comes_by_its_offset_is_absolute(read):
    clip = read(BIPED.replace("OFFSET 0 0 0", "OFFSET 0 88 0"))
    assert_close(clip.world_poses(), read(BIPED).world_poses(), 0)


def test_only_the_axes_with_channels_tell(read):
    text = pair("0", "1 Yposition", "0").replace("OFFSET 0 1 0", "OFFSET 5 1 0")
    with pytest.raises(ValueError, match="'b' is ambiguous"):
        read(text)


def test_positions_without_position_channels(read):
    with pytest.raises(ValueError, match="leave out positions="):
        read(pair("1 Zrotation", "0", "5"), positions="relative")


def test_a_clip_cannot_be_changed(read):
    for clip in read(BIPED), pickle.loads(pickle.dumps(read(BIPED))):
        with pytest.raises(ValueError, match="read-only"):
            clip.offsets[1] = 0
        for name in ("joint_names", "parents", "offsets", "frame_time", "end_sites", "chain"):
            with pytest.raises(AttributeError):
                setattr(clip, name, None)
        for copy in clip.parents, clip.joint_names, clip.end_sites[0][1]:
            copy.reverse()
        assert (clip.parents, clip.joint_names[0]) == ([-1, 0, 1, 0], "hip")
        assert clip.end_sites[0] == (2, [10, 0, 0])
