import sys

import numpy as np
import pytest

import chasles as ch
from chasles.io import read_frames
from chasles.io.summary import summarize
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close
from tests.support.bags import START, VARIANCES, write_bag


@pytest.fixture(scope="module", params=["ros1", "sqlite3", "mcap"])
def bag(request, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags"), request.param)


@pytest.mark.parametrize("topic", ["/odom", "pose", "/tf", "/tf:odom.base"])
def test_poses_at_their_stamps(bag, topic):
    tr = ch.read(bag, topic=topic)
    assert (tr.times_ns - START).tolist() == [0, 10**8, 2 * 10**8]
    assert tr.positions.tolist() == [[i, 2, 3] for i in range(3)]
    assert_close(tr.rotations.log(), [[0, 0, 0.5 * i] for i in range(3)])


def test_covariances_keep_the_convention_of_ros(bag):
    x = ch.read(bag, topic="/odom").uncertainty
    assert_close(
        x.covariance(frame="aligned", order="translation-first")[2], np.diag(VARIANCES), 1e-13
    )
    inverse = ch.read(bag, topic="/odom", inverted=True).uncertainty
    form = {"frame": "body", "order": "rotation-first"}
    assert_close(inverse.covariance(**form), x.inv().covariance(**form), 1e-11)


def test_imu(bag):
    with pytest.warns(DataWarning, match=r"without a pose \(message 2\)"):
        tr = ch.read(bag, topic="/imu")
    assert_close(tr.poses.angle(), [0, 1])
    assert_close(tr.uncertainty.covariance(frame="space")[1], np.diag(VARIANCES[:3]), 1e-14)
    assert ch.read_gyro(bag, topic="/imu").rates.tolist() == [[0, 0, 5]] * 3


def test_a_route_through_the_frames(bag):
    expected = [[i + np.cos(i / 2), 2 + np.sin(i / 2), 3] for i in range(3)]
    assert_close(ch.read(bag, topic="/tf:odom.cam.left").positions, expected)
    assert_close(read_frames(bag).pose("cam.left", "odom").inv().positions, expected, 1e-14)
    assert [link["poses"] for link in summarize(bag)["links"]] == [1, 3]


RESTART = [(i % 20, "base", "arm", 5) for i in range(40)]


@pytest.mark.parametrize(
    "links",
    [
        pytest.param(RESTART, id="restart"),
        pytest.param([(0, "base", "a", 1), (0, "a", "b", 1), (0, "b", "base", 1)], id="loop"),
        pytest.param([(0, "base", "arm", np.nan), (0, "a", "a", 1)], id="invalid"),
    ],
)
def test_a_route_ignores_faults_of_other_links(tmp_path, links):
    tr = ch.read(write_bag(tmp_path, "ros1", links), topic="/tf:odom.cam.left")
    assert_close(tr.positions[0], [1, 2, 3])


def test_a_second_route_is_an_error(tmp_path):
    bag = write_bag(tmp_path, "ros1", [(0, "odom", "a", 1), (0, "a", "base", 1)])
    with pytest.raises(ValueError, match=r"run\.bag: linking 'a' to 'base' closes a loop"):
        ch.read(bag, topic="/tf:odom.cam.left")


@pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
def test_a_restart_on_the_route_needs_sort(tmp_path):
    bag = write_bag(tmp_path, "ros1", RESTART)
    with pytest.raises(ValueError, match=r"message 24: the clock of /tf:base\.arm.*--sort"):
        ch.read(bag, topic="/tf:cam.left.arm")
    assert ch.read(bag, topic="/tf:cam.left.arm", sort=True).positions.tolist() == [[4, 0, 0]] * 20
    with pytest.raises(ValueError, match="--sort"):
        read_frames(bag)
    assert len(read_frames(bag, sort=True).pose("base", "arm")) == 20


def test_errors_list_the_choices(bag):
    with pytest.raises(ValueError, match=r"--topic.*/imu, /odom, /pose, /tf"):
        ch.read(bag)
    with pytest.raises(ValueError, match=r"among base, cam\.left, odom"):
        ch.read(bag, topic="/tf:map.base")
    with pytest.raises(ValueError, match=r"--rate.* does not apply"):
        ch.read(bag, topic="/odom", rate=5)


@pytest.mark.parametrize("suffix", ["bag", "mcap", "db3"])
def test_a_damaged_bag(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(b"#ROSBAG V2.0\n" + bytes(range(256)))
    with pytest.raises(ValueError, match=f"a.{suffix}: the bag cannot be read"):
        ch.read(tmp_path / f"a.{suffix}")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(ImportError, match=r"pip install \".\[bags\]\""):
        ch.read("run.bag")
