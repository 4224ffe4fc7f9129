import numpy as np
import pytest
from evo.tools import file_interface
from hypothesis import given
from hypothesis import strategies as st

import chasles as ch
from chasles import SE3, SO3
from chasles.formulas.representations import REPRESENTATIONS
from chasles.io.output import atomic_output
from chasles.io.printing import number_cells, number_lines
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

TIMES = 1403636579758555392 + 100 * np.arange(5)


@pytest.fixture
def trajectory(rng):
    return ch.Trajectory(SE3.random(5, rng), times_ns=TIMES)


@pytest.mark.parametrize("format", ["tum", "euroc", "csv"])
def test_times_and_positions_come_back_exactly(tmp_path, trajectory, format):
    trajectory.write(tmp_path / "out.txt", format)
    back = ch.read(tmp_path / "out.txt")
    assert back.times_ns.tolist() == TIMES.tolist()
    assert back.positions.tolist() == trajectory.positions.tolist()
    assert_close(back.rotations.as_wxyz(), trajectory.rotations.as_wxyz(), 3e-16)


@given(st.lists(st.integers(-(2**62), 2**62), min_size=1, max_size=4, unique=True).map(sorted))
def test_any_time_comes_back(tmp_path_factory, times):
    path = tmp_path_factory.getbasetemp() / "times.txt"
    for format in ("tum", "euroc"):
        ch.Trajectory(SE3.identity(len(times)), times_ns=times).write(path, format, force=True)
        assert ch.read(path).times_ns.tolist() == times


@pytest.mark.parametrize(
    "name", [x for x in REPRESENTATIONS if x[:5] != "euler" or x[6:9] in ("zyx", "zxz")]
)
def test_a_csv_states_its_own_conventions(tmp_path, trajectory, name):
    trajectory.write(tmp_path / "out.csv", rotation=name, degrees="intrinsic" not in name)
    back = ch.read(tmp_path / "out.csv")
    assert_close(back.poses.as_matrix(), trajectory.poses.as_matrix(), 1e-14)


@pytest.mark.filterwarnings("ignore:.*holds no times")
@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("tum", file_interface.read_tum_trajectory_file),
        ("kitti", file_interface.read_kitti_poses_file),
        ("euroc", file_interface.read_euroc_csv_trajectory),
    ],
)
@pytest.mark.filterwarnings("ignore:.*kitti means metres")
def test_evo_reads_what_we_write(tmp_path, trajectory, format, read):
    trajectory.write(tmp_path / "out", format)
    theirs = read(tmp_path / "out")
    assert_close(np.array(theirs.poses_se3), trajectory.poses.as_matrix(), 1e-14)
    if format != "kitti":
        assert np.abs(theirs.timestamps - trajectory.seconds).max() < 5e-7


@pytest.mark.filterwarnings("ignore:.*kitti means metres")
def test_a_format_says_what_it_cannot_hold(tmp_path, trajectory):
    with pytest.warns(DataWarning, match="kitti holds no times"):
        trajectory.write(tmp_path / "a.kitti")
    with pytest.warns(DataWarning, match="zeros stand in"):
        ch.Trajectory(SO3.identity(1), seconds=[0]).write(tmp_path / "b.tum")
    with pytest.raises(ValueError, match="--times"):
        ch.Trajectory(trajectory.poses).write(tmp_path / "c.tum")
    with pytest.raises(ValueError, match="does not tell the format"):
        trajectory.write(tmp_path / "d.txt")
    with pytest.raises(ValueError, match="write wxyz as csv"):
        trajectory.write(tmp_path / "e", "tum", rotation="wxyz")
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a.kitti", "b.tum"]


def test_an_existing_file_is_safe(tmp_path, trajectory):
    path = tmp_path / "out.tum"
    path.write_text("precious")
    path.chmod(0o600)
    with pytest.raises(FileExistsError, match="--force"):
        trajectory.write(path)
    with pytest.raises(KeyboardInterrupt), atomic_output(path, force=True) as file:  # noqa: PT012
        file.write(b"half")
        raise KeyboardInterrupt
    assert [x.read_text() for x in tmp_path.iterdir()] == ["precious"]
    trajectory.write(path, force=True)
    assert (len(ch.read(path)), path.stat().st_mode & 0o777) == (5, 0o600)


@pytest.mark.filterwarnings("ignore:.*(holds no times|kitti means metres)")
@pytest.mark.parametrize("name", ["a.tum", "a.euroc", "a.csv", "a.kitti", "a.csv.gz"])
def test_hidden_poses_come_back_as_gaps(tmp_path, name):
    twists = np.outer(np.arange(9), np.ones(6)) / 1000
    twists[[0, 4]] = np.nan
    tr = ch.Trajectory(SE3.exp(twists, invalid="nan"), seconds=np.arange(9) / 100)
    tr.write(tmp_path / name)
    back = ch.read(tmp_path / name, rate=100 if "kitti" in name else None)
    assert back.gaps().tolist() == tr.gaps().tolist() != []
    np.testing.assert_allclose(back.poses.as_matrix(), tr.poses.as_matrix(), atol=1e-15)


@pytest.mark.parametrize("format", ["tum", "euroc", "csv"])
@pytest.mark.parametrize("unit", ["m", None])
def test_an_unknown_length_never_becomes_metres(tmp_path, format, unit):
    ch.Trajectory(SE3.random(2, 0), seconds=[0, 1], length_unit=unit).write(tmp_path / "a", format)
    assert ch.read(tmp_path / "a").length_unit == unit


def test_a_loop_of_links_is_named(tmp_path, trajectory):
    (tmp_path / "a.tum").symlink_to(tmp_path / "a.tum")
    with pytest.raises(ValueError, match="loop of symbolic links"):
        trajectory.write(tmp_path / "a.tum", force=True)


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=5), st.sampled_from(", "))
def test_any_float_is_printed_so_that_it_comes_back(rows, separator):
    values = np.array(rows, float).reshape(-1, 2)
    cells = [
        x.removesuffix("\n").split(separator)
        for x in number_lines(values, separator=separator).to_pylist()
    ]
    np.testing.assert_array_equal(np.array(cells, float).reshape(-1, 2), values)
    assert not any(x.lstrip("-").isdecimal() for row in cells for x in row)
    alone = number_cells(values[:, 0], missing="").to_pylist()
    assert alone == [row[0].replace("nan", "") for row in cells]
