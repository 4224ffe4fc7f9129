import numpy as np
import pytest
from numpy.testing import assert_allclose

import chasles as ch
from chasles import SE3, SO3
from chasles.kinematics import Clip


def tangled(rng, names=("hips", "left leg", "right leg", "left foot")):
    """The joints are not depth first, one slides, and one keeps far from its offset."""
    offsets = rng.normal(size=(4, 3))
    places = np.tile(offsets, (9, 1, 1))
    places[:, 0], places[:, 2] = 0, rng.normal(size=(9, 3))
    poses = SE3.from_parts(SO3.random((9, 4), rng=rng), places)
    return Clip(names, [-1, 0, 0, 1], offsets, 1 / 30, [(3, [0, 1, 0])], poses)


def assert_same_motion(a, b):
    order = [b.joint_names.index(name) for name in a.joint_names]
    assert_allclose(a.world_poses().as_matrix(), b.world_poses()[:, order].as_matrix(), atol=1e-11)
    assert a.frame_time == b.frame_time
    assert sorted((order[i], end) for i, end in a.end_sites) == sorted(b.end_sites)


def test_a_slice_reads_back(tmp_path, rng):
    whole = tangled(rng)
    part = whole[1::2]
    assert (len(part), part.frame_time) == (4, 1 / 15)
    assert part.local_poses()[1].isclose(whole.local_poses()[3]).all()
    part.write(tmp_path / "a.bvh")
    assert_same_motion(part, ch.read_bvh(tmp_path / "a.bvh"))
    with pytest.raises(FileExistsError):
        whole.write(tmp_path / "a.bvh")
    whole[:0].write(tmp_path / "a.bvh", force=True)
    assert not len(ch.read_bvh(tmp_path / "a.bvh"))


def test_refusals(tmp_path, rng):
    with pytest.raises(ValueError, match="cannot hold the name"):
        tangled(rng, ["a", "b", "c", "d {"]).write(tmp_path / "a.bvh")
    with pytest.raises(ValueError, match="backwards"):
        tangled(rng)[::-1]
    assert not [*tmp_path.iterdir()]


def test_real_clips_read_back(tmp_path, data):
    for file in (data / "bvh").iterdir():
        clip = ch.read_bvh(file, positions="absolute")[:60]
        clip.write(tmp_path / file.name)
        assert_same_motion(clip, ch.read_bvh(tmp_path / file.name))
