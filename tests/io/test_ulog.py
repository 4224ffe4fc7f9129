import re
import sys

import numpy as np
import pytest

import chasles as ch
from chasles import SO3
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close
from tests.support.ulog import MICROSECONDS, flight, write_ulog

TIMES = MICROSECONDS[:2]
ROWS = np.array([[1.0, 2, 3], [4, 5, 6]])
YAWED = np.tile(SO3.about_z(np.pi / 2).as_wxyz(), (2, 1))


@pytest.fixture
def log(tmp_path):
    return lambda topics: write_ulog(tmp_path / "flight.ulg", topics)


def test_positions_with_the_attitudes_at_their_times(log):
    tr = ch.read(log(flight()))
    t = 0.005 + 0.02 * np.arange(10)
    assert_close(tr.seconds, 5 + t)
    assert_close(tr.positions, np.c_[2 * t, 0 * t, 0 * t - 3], 1e-7)
    assert_close(tr.rotations.log(), np.outer(t, [0, 0, 1]), 1e-6)
    assert tr.length_unit == "m"


def test_the_time_of_the_sample_counts_where_there_is_one(log):
    topics = flight()
    assert (ch.read(log(topics), topic="vehicle_attitude").times_ns == MICROSECONDS * 1000).all()
    topics["vehicle_attitude"]["timestamp_sample"] = MICROSECONDS * 0
    assert ch.read(log(topics), topic="vehicle_attitude").times_ns[0] == 5_000_700_000


def test_invalid_positions(log):
    topics = flight()
    topics["vehicle_local_position"]["xy_valid"][:3] = False
    with pytest.warns(DataWarning, match=r"without a pose \(messages 1, 2, 3\)"):
        assert ch.read(log(topics)).times_ns[0] == 5_065_000_000
    topics["vehicle_local_position"]["xy_valid"][:] = False
    assert not ch.read(log(topics)).has_positions
    with pytest.raises(ValueError, match="marked as valid") as error:
        ch.read(log(topics), topic="vehicle_local_position")
    assert len(ch.read(log(topics), topic=re.search(r"--topic (\w+)", str(error.value))[1])) == 21


def test_no_attitude_is_made_up(log):
    topics = flight()
    topics["vehicle_attitude"]["q"][:4] = 0
    with pytest.warns(DataWarning, match=r"without a pose \(messages 1, 2\)"):
        assert len(ch.read(log(topics))) == 8


def test_resets_are_reported(log):
    topics = flight()
    topics["vehicle_attitude"]["quat_reset_counter"] = np.arange(21) // 15
    with pytest.warns(DataWarning, match=r"reset at 5\.15 s"):
        ch.read(log(topics))


def test_odometry(log):
    fields = {"timestamp": TIMES, "position": ROWS, "q": YAWED, "pose_frame": [2, 2]}
    fields |= {"position_variance": ROWS + 10, "orientation_variance": ROWS}
    tr = ch.read(log({"vehicle_odometry": fields}))
    assert_close(tr.positions, ROWS)
    covariance = tr.uncertainty.covariance(frame="aligned", order="rotation-first")[0]
    assert_close(covariance, np.diag([2, 1, 3, 11, 12, 13]), 1e-6)
    with pytest.raises(ValueError, match="mixes world frames"):
        ch.read(log({"vehicle_odometry": fields | {"pose_frame": [1, 2]}}))


def test_odometry_before_version_1_14(log):
    matrix = np.diag([1.0, 2, 3, 4, 5, 6]) + np.arange(36).reshape(6, 6) / 128
    matrix += matrix.T
    fields = {"timestamp": TIMES, **dict(zip("xyz", ROWS.T, strict=True)), "q": YAWED}
    fields["pose_covariance"] = np.tile(matrix[np.triu_indices(6)], (2, 1))
    tr = ch.read(log({"vehicle_visual_odometry": fields}))
    assert_close(tr.positions, ROWS)
    found = tr.uncertainty.covariance(frame="aligned", order="translation-first")
    assert_close(found[1], matrix, 1e-12)
    fields["pose_covariance"][:, 15] = np.nan
    assert ch.read(log({"vehicle_visual_odometry": fields})).uncertainty is None


def test_every_source_of_rates(log):
    def split(names, rows):
        return dict(zip(names, rows.T, strict=True))

    sources = {
        "sensor_combined": {"gyro_rad": ROWS},
        "sensor_gyro": split("xyz", ROWS * 2),
        "sensor_gyro:1": split("xyz", ROWS * 3),
        "vehicle_angular_velocity": {"xyz": ROWS * 4},
        "vehicle_attitude": split(["rollspeed", "pitchspeed", "yawspeed"], ROWS * 5),
        "vehicle_odometry": {"position": ROWS, "angular_velocity": ROWS * 6},
        "vehicle_visual_odometry": split("xyz", ROWS),
    }
    path = log({name: {"timestamp": TIMES} | fields for name, fields in sources.items()})
    assert_close(ch.read_gyro(path).rates, ROWS)
    with pytest.raises(ValueError, match="no topic 'vehicle_visual_odometry' with ang") as error:
        ch.read_gyro(path, topic="vehicle_visual_odometry")
    offered = str(error.value).split("with one of ")[1].split(", ")
    assert [ch.read_gyro(path, topic=name).rates[0, 0] for name in offered] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("options", [{"rate": 5}, {"time_unit": "us"}, {"angle_unit": "deg"}])
def test_an_option_without_effect_is_refused(log, options):
    with pytest.raises(ValueError, match="does not apply"):
        ch.read(log(flight()), **options)


def test_a_log_cut_short_by_a_loss_of_power(log):
    path = log(flight())
    path.write_bytes(path.read_bytes()[:-5])
    assert len(ch.read_gyro(path).rates) == 20


def test_damage_is_reported_and_not_printed(log, capsys):
    path = log(flight())
    path.write_bytes(path.read_bytes() + b"\x0a\0D\x63\0" + bytes(8))
    with pytest.warns(DataWarning, match="damaged"):
        assert len(ch.read(path)) == 10
    assert not capsys.readouterr().out
    path.write_bytes(b"time,x,y,z,qx,qy,qz,qw\n")
    with pytest.raises(ValueError, match=r"flight\.ulg: the ULog cannot be read"):
        ch.read(path)


def test_without_the_extra(monkeypatch, log):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    with pytest.raises(ImportError, match=r"pip install \".\[ulog\]\""):
        ch.read(log(flight()))


def test_the_axes_and_the_topic_are_stated(log):
    recording = ch.io.read_recording(log(flight()))
    (axes,), (topic,) = recording.stated, recording.assumed
    assert "the world is north-east-down, and the body is forward-right-down" in axes
    assert "the topic is vehicle_local_position" in topic
