import sys

import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg

import chasles as ch
from chasles.io import read_frames
from chasles.io.summary import summarize
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close
from tests.support.bags import START, VARIANCES, write_bag, write_messages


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
        pytest.param([(0, "base", "a", 1), (1, "a", "b", 1), (1, "b", "a", 1)], id="loop"),
        pytest.param([(0, "base", "arm", np.nan), (0, "a", "a", 1)], id="invalid"),
    ],
)
def test_a_route_ignores_faults_of_other_links(tmp_path, links):
    tr = ch.read(write_bag(tmp_path, "ros1", links), topic="/tf:odom.cam.left")
    assert_close(tr.positions[0], [1, 2, 3])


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


@pytest.mark.parametrize(
    ("read", "topic", "options"),
    [
        (ch.read, "/odom", {"angle_unit": "deg"}),
        (ch.read, "/tf", {"angle_unit": "rad"}),
        (ch.read, "/imu", {"length_unit": "mm"}),
        (ch.read_gyro, "/imu", {"length_unit": "mm"}),
        (ch.read_gyro, "/imu", {"inverted": True}),
    ],
)
def test_an_option_without_effect_is_refused(bag, read, topic, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}.* does not apply"):
        read(bag, topic=topic, **options)


def test_options_that_apply(bag):
    assert_close(ch.read(bag, topic="/pose", length_unit="mm").positions[1], [0.001, 0.002, 0.003])
    assert_close(ch.read_gyro(bag, topic="/imu", angle_unit="deg").rates[0, 2], np.radians(5))


@pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
@pytest.mark.parametrize("read", [ch.read, ch.read_gyro])
def test_each_topic_that_an_error_offers_can_be_read(bag, read):
    with pytest.raises(ValueError, match="with one of") as error:
        read(bag)
    for topic in str(error.value).split("with one of ")[1].split(", "):
        assert len(read(bag, topic=topic).times_ns) >= 2


def test_types_are_matched_by_their_full_name(tmp_path):
    def produce(maker):
        fields = "float32 x\nfloat32 y\nfloat32 theta"
        maker.store.register(get_types_from_msg(fields, "turtlesim/msg/Pose"))
        yield "/turtle", maker.new("turtlesim/Pose", 1, 2, 3)
        point, q = maker.geometry("Point", 4, 5, 6), maker.geometry("Quaternion", 0, 0, 0, 1)
        yield "/goal", maker.geometry("Pose", point, q)

    bag = write_messages(tmp_path, "ros1", produce)
    assert ch.read(bag).positions.tolist() == [[4, 5, 6]]
    readable = {x["topic"]: x["readable"] for x in summarize(bag)["topics"]}
    assert readable == {"/goal": True, "/turtle": False}


def imu_bag(folder, variances):
    def produce(maker):
        q, zero = maker.geometry("Quaternion", 0, 0, 0, 1), maker.geometry("Vector3", 0, 0, 0)
        for i, variance in enumerate(variances):
            rest = [zero, np.zeros(9)] * 2
            spread = variance * np.eye(3).ravel()
            yield "/imu", maker.new("sensor_msgs/Imu", maker.header(i, "imu"), q, spread, *rest)

    return write_messages(folder, "ros1", produce)


def test_an_imu_without_covariances(tmp_path):
    assert ch.read(imu_bag(tmp_path, [0, 0, 0])).uncertainty is None


def test_an_unknown_covariance_is_not_certainty(tmp_path):
    with pytest.warns(DataWarning, match="covariance is unknown in 1 of 3"):
        tr = ch.read(imu_bag(tmp_path, [0, 1, 1]))
    assert (len(tr), tr.uncertainty) == (3, None)


def twist_bag(folder, frame, child="base_link"):
    def produce(maker):
        rate = maker.geometry("Vector3", 0, 0, 5)
        twist, none = maker.geometry("Twist", rate, rate), np.zeros(36)
        yield "/twist", maker.geometry("TwistStamped", maker.header(0, frame), twist)
        point, q = maker.geometry("Point", 0, 0, 0), maker.geometry("Quaternion", 0, 0, 0, 1)
        pose = maker.geometry("PoseWithCovariance", maker.geometry("Pose", point, q), none)
        motion = maker.geometry("TwistWithCovariance", twist, none)
        yield "/odom", maker.new("nav_msgs/Odometry", maker.header(0, "hall"), child, pose, motion)

    return write_messages(folder, "ros1", produce)


@pytest.mark.parametrize("frame", ["map", "/world", "uav1/odom", "odom_ned", "hall"])
def test_a_twist_in_a_world_frame_is_no_gyro(tmp_path, frame):
    bag = twist_bag(tmp_path, frame)
    with pytest.raises(ValueError, match="in the world frame"):
        ch.read_gyro(bag, topic="/twist")
    assert ch.read_gyro(bag, topic="/odom").rates.tolist() == [[0, 0, 5]]


@pytest.mark.parametrize("child", ["hall", "odom"])
def test_nor_is_that_of_odometry_whose_child_is_the_world(tmp_path, child):
    with pytest.raises(ValueError, match=f"in the world frame '{child}'"):
        ch.read_gyro(twist_bag(tmp_path, "base_link", child), topic="/odom")


@pytest.mark.parametrize("frame", ["base_link", "", "rover", "mapper/imu"])
def test_a_twist_in_the_body_is(tmp_path, frame):
    bag = twist_bag(tmp_path, frame, "rover")
    assert ch.read_gyro(bag, topic="/twist").rates.tolist() == [[0, 0, 5]]


def test_a_twist_in_an_unknown_frame_needs_the_users_word(tmp_path):
    bag = twist_bag(tmp_path, "vicon")
    with pytest.raises(ValueError, match=r"may be the world's.*sensor='vicon'"):
        ch.read_gyro(bag, topic="/twist")
    assert ch.read_gyro(bag, topic="/twist", sensor="vicon").rates.tolist() == [[0, 0, 5]]
    assert summarize(bag, topic="/twist", sensor="vicon")["kind"] == "angular rates"
    with pytest.raises(ValueError, match="are in the frame 'vicon'"):
        ch.read_gyro(bag, topic="/twist", sensor="rover")
