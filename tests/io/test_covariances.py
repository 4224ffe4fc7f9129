"""Our own tables keep covariances."""

import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from chasles.io.converting import convert_file
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close


def uncertain(group, rng, array=np.asarray):
    size = 6 if group is SE3 else 3
    factors = rng.normal(size=(5, size, size))
    factors[0] = 0
    poses = group.exp(array(rng.normal(size=(5, size))))
    order = "rotation-first" if group is SE3 else None
    spread = ch.Gaussian(poses, array(factors @ factors.mT), frame="body", order=order)
    return ch.Trajectory(spread, seconds=np.arange(5) / 10, length_unit="m")


def in_body(trajectory):
    order = "rotation-first" if trajectory.has_positions else None
    return trajectory.uncertainty.covariance(frame="body", order=order)


@pytest.mark.parametrize("group", [SO3, SE3])
@pytest.mark.parametrize("form", [{}, {"rotation": "euler-zyx-intrinsic", "degrees": True}])
def test_a_csv_and_a_data_frame_give_them_back(tmp_path, rng, backend, group, form):
    path = uncertain(group, rng, backend)
    path.write(tmp_path / "out.csv", **form)
    for source in tmp_path / "out.csv", path.to_pandas(**form):
        assert_close(in_body(ch.read(source)), in_body(path), 1e-12)


def test_the_names_say_which_entry_a_column_holds():
    covariance = np.diag([1.0, 2, 3, 4, 5, 6])
    covariance[1, 3] = covariance[3, 1] = 0.5
    spread = ch.Gaussian(SE3.identity(1), covariance, frame="aligned", order="translation-first")
    row = ch.Trajectory(spread).to_pandas().iloc[0]
    names = "rx_rx", "z_z", "rx_y", "ry_x"
    assert [row[f"covariance_aligned_{name}"] for name in names] == [4, 3, 0.5, 0]


def test_they_follow_the_options_for_reading(tmp_path, rng):
    path = uncertain(SE3, rng)
    path.write(file := tmp_path / "out.csv")
    scale = np.repeat([1, 1e-3], 3)
    assert_close(in_body(ch.read(file, length_unit="mm")), in_body(path) * np.outer(scale, scale))
    assert_close(in_body(ch.read(file, inverted=True)), in_body(path.inv()), 1e-12)
    assert_close(in_body(ch.read(file, columns="position=")), in_body(path)[:, :3, :3], 1e-12)


def test_a_copy_keeps_them_only_beside_their_own_poses(tmp_path, rng):
    path = uncertain(SE3, rng)
    path.write(file := tmp_path / "out.csv")
    convert_file(file, tmp_path / "same.csv", to_rotation="matrix", reading={})
    assert_close(in_body(ch.read(tmp_path / "same.csv")), in_body(path), 1e-12)
    convert_file(file, tmp_path / "inverse.csv", reading={"inverted": True})
    assert ch.read(tmp_path / "inverse.csv").uncertainty is None
    assert "covariance_aligned_z_z unused" in (tmp_path / "inverse.csv").read_text()


def test_another_format_says_that_they_are_lost(tmp_path, rng):
    with pytest.warns(DataWarning, match="tum holds no covariances.* csv keeps them"):
        uncertain(SE3, rng).write(tmp_path / "out.tum")
