import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import chasles as ch
from chasles.cli import chasles
from chasles.trajectories.trajectory import DataWarning
from tests.support.bags import write_messages
from tests.support.imu import by_hand, write_log
from tests.support.ulog import MICROSECONDS, write_ulog

GYRO = "t (s),gx (rad/s),gy (rad/s),gz (rad/s),"


def read(tmp_path, text, **options):
    (tmp_path / "imu.csv").write_text(text)
    return ch.read_imu(tmp_path / "imu.csv", **options)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("a{}", 1),
        ("Acc_{} [m/s²]", 1),
        ("linear_acceleration.{}", 1),
        ("Accelerometer {} (g)", 9.80665),
        ("accel_{}_g", 9.80665),
        ("acc{} (mg)", 0.00980665),
    ],
)
def test_names_and_units(tmp_path, name, unit):
    log = read(tmp_path, GYRO + ",".join(map(name.format, "zyx")) + "\n0,1,2,3,9,5,4\n")
    assert_allclose([log.gyro[0], log.accel[0] / unit], [[1, 2, 3], [4, 5, 9]])
    assert log.mag is None


def test_a_slow_magnetometer_and_a_lost_row(tmp_path):
    rows = "0.02,1,2,3,0,0,9,,,\n0.01,1,2,3,0,0,8,4,5,6\n0.03,1,2,3,,,,7,7,7\n"
    with pytest.warns(DataWarning) as notes:
        log = read(tmp_path, GYRO + "ax,ay,az,mx,my,mz\n" + rows)
    assert "left out" in str(notes[0].message)
    assert_allclose(log.accel[:, 2], [8, 9])
    assert_allclose(log.mag, [[4, 5, 6], [np.nan] * 3])


def test_columns_by_number(tmp_path):
    options = {"angle_unit": "deg", "accel_unit": "g", "time_unit": "ms"}
    log = read(
        tmp_path,
        "10,0,0,1,180,0,0\n20,0,0,1,0,0,0\n",
        columns="time=1,accel=2,3,4,gyro=5,6,7",
        **options,
    )
    assert_allclose([log.seconds[0], log.gyro[0, 0], log.accel[0, 2]], [0.01, np.pi, 9.80665])


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("ax,ay,az\n0,1,2,3,0,0,1", "accel_unit='g'"),
        ("ax (LSB),ay (LSB),az (LSB)\n0,1,2,3,0,0,9", "is not known"),
        ("FreeAcc_X,FreeAcc_Y,FreeAcc_Z\n0,1,2,3,0,0,9", "cannot tell which columns are the acc"),
        ("ax,ay,az,acc_x\n0,1,2,3,0,0,9,1", "cannot tell one accel"),
        ("ax,ay,az\n0,1,2,3,0,inf,9", "line 2: a reading is infinite"),
    ],
)
def test_refusals(tmp_path, rest, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, f"{GYRO}{rest}\n")


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
@pytest.mark.parametrize("frame", ["imu", "mast"])
def test_a_bag(tmp_path, storage, frame):
    def produce(maker):
        none, q = np.zeros(9), maker.geometry("Quaternion", 0, 0, 0, 0)
        for i in range(4):
            w, a, m = (maker.geometry("Vector3", i, 0, z) for z in (1, 9, 4e-5))
            yield (
                "/imu",
                maker.new("sensor_msgs/Imu", maker.header(i, "imu"), q, none, w, none, a, none),
            )
            if i % 2:
                yield (
                    "/mag",
                    maker.new("sensor_msgs/MagneticField", maker.header(i, frame), m, none),
                )

    path = write_messages(tmp_path, storage, produce)
    if frame == "mast":
        with pytest.warns(DataWarning, match="not in the IMU's frame"):
            assert ch.read_imu(path).mag is None
        return
    log = ch.read_imu(path)
    assert_allclose([log.gyro[2], log.accel[3]], [[2, 0, 1], [3, 0, 9]])
    assert_allclose(log.mag[:, 0], [np.nan, 1, np.nan, 3])
    assert ch.read_imu(path, mag=False).mag is None


def test_a_flight_log(tmp_path):
    ones = np.ones((21, 3))
    topics = {
        "sensor_combined": {
            "timestamp": MICROSECONDS,
            "gyro_rad": ones,
            "accelerometer_m_s2": 5 * ones,
        },
        "vehicle_magnetometer": {
            "timestamp": MICROSECONDS[::5] + 900,
            "magnetometer_ga": ones[::5],
        },
    }
    log = ch.read_imu(write_ulog(tmp_path / "a.ulg", topics))
    assert_allclose(log.accel, 5 * log.gyro)
    assert np.flatnonzero(log.mag[:, 0] == 1).tolist() == [0, 5, 10, 15, 20]


@pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
def test_a_damaged_table_is_read_or_refused(tmp_path, rng):
    clean = [
        *(
            GYRO
            + "ax (g),ay (g),az (g),mx,my,mz\n"
            + "".join(f"0.{i},1,2,3,0,0,1,4,5,6\n" for i in range(4))
        )
    ]
    refused = 0
    for _ in range(150):
        text = clean.copy()
        text[rng.integers(len(text))] = rng.choice([*',\n()"ex9 -', ""])
        try:
            log = read(tmp_path, "".join(text))
            assert np.isfinite(log.gyro + log.accel).all()
        except ValueError:
            refused += 1
    assert 10 < refused < 150


@pytest.mark.parametrize(
    ("file", "options", "first", "has_mag"),
    [
        ("euroc_v1_02_imu0.csv", {}, 9.218251, False),
        ("xsens_50hz_quaternion.txt", {}, 4.37424, True),
        ("xsens_mtw_100hz_matrix.txt", {}, 3.030769, True),
        ("ximu_inertial.csv", {"rate": 256}, -0.009277344 * 9.80665, True),
        ("ximu3_inertial.csv", {}, -0.003369 * 9.80665, False),
        ("ngimu_sensors.csv", {}, 0.02310539 * 9.80665, True),
        ("apdm_format7.csv", {"sensor": "Right Ankle", "angle_unit": "rad"}, -9.900204, True),
    ],
)
def test_real_files(data, file, options, first, has_mag):
    log = ch.read_imu(data / "imu" / file, **options)
    assert log.accel[0, 0] == pytest.approx(first)
    assert (log.mag is not None) == has_mag
    assert_allclose(log.gyro, ch.read_gyro(data / "imu" / file, **options).rates)


def test_the_command(tmp_path):
    log, out = by_hand(duration=12), tmp_path / "out.csv"
    write_log(tmp_path / "imu.csv", log)
    arguments = ["orient", str(tmp_path / "imu.csv"), str(out)]
    done = CliRunner().invoke(chasles, arguments)
    assert done.exit_code == 0
    assert "the field points down" in done.output
    assert log.errors(ch.read(out).rotations)[0].max() < 1
    assert isinstance(CliRunner().invoke(chasles, arguments).exception, FileExistsError)
    more = ["--force", "--no-mag", "--causal", "--to", "euler-zyx-intrinsic", "--degrees"]
    assert "without a magnetometer" in CliRunner().invoke(chasles, arguments + more).output
    assert log.errors(ch.read(out).rotations)[1][-1] < 1
