"""Poses that have names pair by them, however the trajectories were changed before."""

import pickle

import numpy as np
import pytest

import chasles as ch
from chasles import SE3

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
    with pytest.raises(ValueError, match="pair_by='order'"):
        ch.compare(ours, theirs)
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
