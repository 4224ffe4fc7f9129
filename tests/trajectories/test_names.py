"""Poses that have names pair by them, however the trajectories were changed before."""

import operator
import pickle
from functools import partial

import numpy as np
import pytest

import chasles as ch
from chasles import SE3
from chasles.io.converting import convert_file

POSES = SE3.random(8, rng=0)
OURS, THEIRS = [0, 1, 2, 4, 5, 7], [0, 2, 3, 4, 6, 7]


def model(rows, pattern="{}.png", **settings):
    return ch.Trajectory(POSES[rows], names=[pattern.format(i) for i in rows], **settings)


def assert_pairs_the_shared_images(found):
    assert np.array(OURS)[found.indices.estimate].tolist() == [0, 2, 4, 7]
    assert np.array(THEIRS)[found.indices.reference].tolist() == [0, 2, 4, 7]
    assert found.position_rmse < 1e-9


def test_models_of_one_size_with_other_images(tmp_path):
    model(OURS).write(tmp_path / "images.txt")
    model(THEIRS, "images/{}.jpg").write(tmp_path / "transforms.json")
    paths = tmp_path / "images.txt", tmp_path / "transforms.json"
    assert_pairs_the_shared_images(ch.compare(*map(ch.read, paths)))
    timed = [ch.read(path, rate=10) for path in paths]
    for interpolate in (False, True):
        with pytest.raises(ValueError, match="same name have different times"):
            ch.compare(*timed, interpolate=interpolate)
    assert_pairs_the_shared_images(ch.compare(*timed, pair_by="names"))
    assert ch.compare(*timed, pair_by="times").pairs == 6


def test_times_that_agree_pair_no_other_images():
    found = ch.compare(model([0, 1, 2], seconds=range(3)), model([0, 1, 3], seconds=range(3)))
    assert found.estimate.names == ("0.png", "1.png")
    ours, theirs = model([0, 1, 2, 4], seconds=range(4)), model([0, 1, 3, 4], seconds=range(4))
    for pair in partial(ch.compare, interpolate=True), operator.matmul, ch.calibrate, ch.audit:
        with pytest.raises(ValueError, match="same name have different times"):
            pair(ours, theirs)


def test_a_rate_that_counts_keyframes_is_refused_on_either_side():
    every, keyframes = model(list(range(8)), seconds=range(8)), model([0, 7], seconds=[0.1, 1.1])
    for pair in ch.compare, operator.matmul:
        for both in (every, keyframes), (keyframes, every):
            with pytest.raises(ValueError, match="same name have different times"):
                pair(*both)


@pytest.mark.parametrize(("lead", "separator"), [("{}", " "), ("2,{},5,0.9", ",")])
def test_frame_numbers_of_kitti_and_bop_are_names(tmp_path, lead, separator):
    def read(rows):
        lines = []
        for i, m in zip(rows, POSES[rows].as_matrix()[:, :3], strict=True):
            parts = [m] if separator == " " else [m[:, :3], m[:, 3], np.ones(1)]
            cells = [" ".join(map(str, x.ravel().tolist())) for x in parts]
            lines.append(separator.join([lead.format(i), *cells]))
        (tmp_path / "poses.txt").write_text("\n".join(lines))
        return ch.read(tmp_path / "poses.txt")

    assert_pairs_the_shared_images(ch.compare(read(OURS), read(THEIRS)))


def test_names_that_never_match_are_not_paired_unasked():
    ours, theirs = model(OURS), model(OURS, "frame_{}.png")
    for pair in ch.compare, operator.matmul, ch.calibrate, ch.audit:
        with pytest.raises(ValueError, match=r"'0\.png' and 'frame_0\.png', do not match"):
            pair(ours, theirs)
    assert (ours.inv() @ ch.Trajectory(theirs.poses)).poses.isclose(SE3.identity()).all()
    assert ch.compare(ours, theirs, pair_by="order").position_rmse < 1e-9
    with pytest.raises(ValueError, match="other names"):
        ours.inv() @ model(THEIRS)
    assert (ours.inv() @ model(OURS, "a/{}.jpg")).names == ours.names


def test_names_stay_with_their_poses():
    tr = model(OURS, seconds=np.arange(6) / 10)
    for changed in [
        tr.inv(),
        POSES[0] @ tr @ POSES[1],
        tr.shifted(1),
        tr.lowpass(2),
        tr.change_axes(world=("ned", "enu")),
        pickle.loads(pickle.dumps(tr)),
    ]:
        assert changed.names == tr.names
    assert tr[1::2].names == tr[np.arange(6) % 2 == 1].names == ("1.png", "4.png", "7.png")
    assert tr.resample(at=tr.times_ns // 2).names is None
    with pytest.raises(ValueError, match="must list 8 names"):
        ch.Trajectory(POSES, names=["a"])


def test_composing_does_not_pair_other_images_by_a_rate():
    ours = model(OURS, seconds=range(6))
    for rows in THEIRS, [0, 1, 3, 4], [1, 2, 4]:
        theirs = model(rows, seconds=range(len(rows)))
        with pytest.raises(ValueError, match="same name have different times"):
            ours.inv() @ theirs
    rows = ch.compare(ours, theirs, pair_by="names").indices
    between = ours[rows.estimate].inv() @ ch.Trajectory(theirs[rows.reference].poses)
    assert np.abs(between.positions).max() < 1e-12
    # The cameras of a rig are stamped a little apart.
    right = model(OURS, "right/{}.png", seconds=np.arange(6) + np.linspace(-1e-4, 1e-4, 6))
    assert (ours.inv() @ right).names == (ch.Trajectory(ours.poses) @ ours).names == ours.names


def test_names_that_repeat_or_lie_in_folders_of_other_depths():
    twice = ch.Trajectory(POSES[:4], names=["1", "1", "2", "3"])
    assert ch.compare(twice, twice).pairs == 4
    rig = ch.Trajectory(POSES[:5], names=["top.png", "l/1.png", "r/1.png", "l/2.png", "r/2.png"])
    assert ch.compare(rig[[0, 2, 3, 4]], rig).indices.reference.tolist() == [0, 2, 3, 4]


def test_named_poses_can_be_interpolated():
    ours, theirs = model([1, 2, 4], seconds=[1, 2, 4]), model(OURS, seconds=OURS)
    assert ch.compare(ours, theirs, interpolate=True).position_rmse < 1e-9


NAMES = [
    "#0.png",
    "1 (1).jpg",
    "1 (2).jpg",
    "2024 01 31.png",
    "=A1.png",
    'a,"b".png',
    "é\u202f.png",
]


@pytest.mark.parametrize("file", ["images.txt", "images.bin", "transforms.json", "poses.csv"])
@pytest.mark.parametrize("names", [NAMES, ["000001", "000002", "000010", "view 1", "view 2"]])
def test_names_come_back_from_files(tmp_path, file, names):
    poses = POSES[: len(names)]
    ch.Trajectory(poses, names=names).write(tmp_path / file)
    back = ch.read(tmp_path / file)
    assert back.names == tuple(names)
    assert back.poses.isclose(poses).all()
    assert file != "poses.csv" or b",=" not in (tmp_path / file).read_bytes()


def test_names_come_back_from_data_frames_beside_hidden_poses():
    matrices = POSES[:7].as_matrix()
    matrices[2] = np.nan
    tr = ch.Trajectory(SE3.from_matrix(matrices, invalid="nan"), seconds=range(7), names=NAMES)
    assert ch.read(tr.to_pandas()).names == ch.read(tr.to_polars()).names == tr.names


def test_names_in_a_table_typed_with_spaces_and_capitals(tmp_path):
    (tmp_path / "a.csv").write_text("qx, qy, qz, qw, Pose Name\n0, 0, 0, 1, a.png\n")
    assert ch.read(tmp_path / "a.csv").names == ("a.png",)


def test_a_format_without_names_says_so(tmp_path):
    with pytest.warns(UserWarning, match="kitti holds no names"):
        model(OURS).write(tmp_path / "poses.txt", "kitti")


def test_names_that_are_no_utf8(tmp_path):
    tr = ch.Trajectory(POSES[:1], names=["caf\udce9.png"])
    for file, name in [("images.bin", tr.names[0]), ("a.json", r"caf\udce9.png")]:
        tr.write(tmp_path / file)
        assert ch.read(tmp_path / file).names == (name,)


def test_a_copy_of_a_table_keeps_its_frame_numbers_as_names(tmp_path):
    table = np.c_[OURS, POSES[OURS].as_matrix()[:, :3].reshape(-1, 12)]
    np.savetxt(tmp_path / "0.txt", table)
    for source, target in [("0.txt", "1.csv"), ("1.csv", "2.csv")]:
        convert_file(tmp_path / source, tmp_path / target, reading={})
        assert ch.read(tmp_path / target).names == tuple(f"{i:06}" for i in OURS)
    assert (tmp_path / "2.csv").read_text().count("pose name") == 1
