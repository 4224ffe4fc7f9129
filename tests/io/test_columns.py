"""Finding times, positions and covariances, and never passing over them in silence."""

import numpy as np
import pytest

import chasles as ch
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

pytestmark = pytest.mark.filterwarnings("error")

NAMES, Q = "qx,qy,qz,qw", "0,0,0,1"
MATRIX = "m11,m12,m13,m21,m22,m23,m31,m32,m33"
EYE = "1,0,0,0,1,0,0,0,1"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return ch.read(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("timestamp_ns", "5250000000"),
        ("timestamp_s", "5.25"),
        ("time_sec,time_nsec", "5,250000000"),
        ("stamp_sec,stamp_nanosec", "5,250000000"),
        ("header.stamp.nanosec,header.stamp.sec", "250000000,5"),
        ("sec,usec", "5,250000"),
        ("time (s),nanosec", "5.25,5250000000"),
        ("time_s,time_ms", "5,5250"),
        ("Time,header.stamp.secs,header.stamp.nsecs", "5.25,0,0"),
        ("timeMs", "5250"),
        ("timestamp_kf", "5.25"),
        ("timestamp_diff,time_boot_ms", "0.5,5250"),
        ("TimeUS", "5250000"),
        ("timeSec,timeNsec", "5,250000000"),
        ("time_min", "0.0875"),
        ("time (min)", "0.0875"),
        ("t_min,timestamp", "7,5.25"),
        ("", "1970-01-01 00:00:05.250"),
    ],
)
def test_times(read, names, cells):
    assert read(f"{names},{NAMES}\n{cells},{Q}").times_ns.tolist() == [5_250_000_000]


@pytest.mark.parametrize(
    ("name", "metres"),
    [
        ("pos_{}_um", 1e-6),
        ("{}_µm", 1e-6),
        ("{} (microns)", 1e-6),
        ("pos{}Mm", 1e-3),
        ("pos_mm_{}", 1e-3),
        ("pos_{}_mm_filtered", 1e-3),
        ("left_ft_pos_{}", 1),
        ("pos_{}_sacrum", 1),
        ("pos_{}_in_world", 1),
    ],
)
def test_a_unit_in_a_name_is_honoured(read, name, metres):
    names = ",".join(map(name.format, "xyz"))
    assert_close(read(f"{names},{NAMES}\n1,2,3,{Q}").positions / metres, [[1, 2, 3]])


def test_a_rare_unit_is_refused_unless_a_plainer_column_serves(read):
    with pytest.raises(ValueError, match=r"'nm' is not known.*--length-unit"):
        read(f"pos_x_nm,pos_y_nm,pos_z_nm,{NAMES}\n1,2,3,{Q}")
    assert read(f"x_nm,y_nm,z_nm,x,y,z,{NAMES}\n7,8,9,1,2,3,{Q}").positions.tolist() == [[1, 2, 3]]


def test_a_total_is_not_added_to_the_seconds(read):
    rows = "".join(f"{ms // 1000},{ms},{Q}\n" for ms in range(0, 1100, 10))
    with pytest.raises(ValueError, match=r"line 103: the fraction is over a second"):
        read(f"sec,msec,{NAMES}\n{rows}")


def test_a_file_of_whole_times_needs_its_unit(read, tmp_path):
    (tmp_path / "times.txt").write_text("10\n20\n")
    with pytest.raises(ValueError, match=r"times\.txt.*--time-unit"):
        read(f"{NAMES}\n{Q}\n{Q}", times=tmp_path / "times.txt")


@pytest.mark.parametrize(
    "text",
    [
        f"position[0],position[1],position[2],{NAMES}\n1,2,3,{Q}",
        f"{MATRIX},t1,t2,t3\n{EYE},1,2,3",
    ],
)
def test_numbered_positions(read, text):
    assert read(text).positions.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "names",
    [
        f"x,y,height,{NAMES}",
        f"north,east,down,{NAMES}",
        "map_pos_x,map_pos_y,map_pos_z,body_qx,body_qy,body_qz,body_qw",
    ],
)
def test_an_open_position_is_for_the_user_to_settle(read, names):
    text = f"{names}\n1,2,3,{Q}"
    with pytest.raises(ValueError, match=r"cannot tell a position.*--columns"):
        read(text)
    assert read(text, columns="position=1,2,3").positions.tolist() == [[1, 2, 3]]
    assert read(text, columns="position=1,2").positions.tolist() == [[1, 2, 0]]
    assert not read(text, columns="position=").has_positions


def test_another_sensor_keeps_its_position(read):
    other = "b_pos_x,b_pos_y,b_pos_z,b_qx,b_qy,b_qz,b_qw"
    assert not read(f"{NAMES},{other}\n{Q},1,2,3,{Q}").has_positions


def test_a_transposed_pose_is_refused(read):
    with pytest.raises(ValueError, match="transposed"):
        read(f"{MATRIX},m14,m24,m34,m41,m42,m43,m44\n{EYE},0,0,0,5,6,7,1")


def test_vicon_bodies_share_a_clock(read):
    text = (
        "Objects\n100\n,,a,,,,,,b,,,,,\nFrame,Sub Frame" + ",RX,RY,RZ,TX,TY,TZ" * 2 + "\n"
        "," + ",rad,rad,rad,mm,mm,mm" * 2 + "\n"
        "7,0,0,0,0,0,0,0,,,,,,\n8,0,0,0,0,0,0,0,0,0,0.5,1000,0,0\n"
    )
    with pytest.raises(ValueError, match="rotvec"):
        read(text, sensor="a")
    assert read(text, sensor="a", rotation="rotvec").seconds.tolist() == [0, 0.01]
    with pytest.warns(DataWarning, match="without a pose"):
        b = read(text, sensor="b", rotation="rotvec")
    assert (b.seconds.tolist(), b.positions.tolist()) == ([0.01], [[1, 0, 0]])


def test_the_label_that_varies_names_the_sensor(read):
    text = f"device,sensor,{NAMES}\nd,1,{Q}\nd,2,{Q}"
    with pytest.raises(ValueError, match="'1', '2'"):
        read(text)
    assert len(read(text, sensor=2)) == 1


def test_the_headers_of_pandas_are_not_samples(read):
    assert len(read("0,1,2,3\n0.0,0.0,0.0,1.0\n", rotation="xyzw")) == 1
    indexed = f",0,1,2,3,4,5,6,7\n0,0.5,1,2,3,{Q}\n"
    with pytest.raises(ValueError, match="--columns"):
        read(indexed, format="tum")
    assert read(indexed, columns="time=2,rotation=6,7,8,9", rotation="xyzw").seconds == 0.5


def test_a_first_row_is_not_a_title(read):
    with pytest.raises(ValueError, match="line 1: 'err'"):
        read("0.4" + " err" * 7 + "\n0.5 1 2 3 0 0 0 1\n")
    text = "t (s),roll,pitch,yaw,n\n0,1,2,3,4\n1,1,2,3,4\n"
    assert len(read(text, rotation="euler-zyx-intrinsic", angle_unit="deg")) == 2


def test_the_covariances_of_rostopic(read):
    def cells(matrix):
        return ",".join(map(str, matrix.ravel()))

    names = ",".join(f"field.orientation_covariance{i}" for i in range(9))
    spread = np.diag([1.0, 2, 3])
    with pytest.warns(DataWarning, match=r"without a pose \(line 2\)"):
        imu = read(f"%time,{NAMES},{names}\n1,{Q},{cells(-spread)}\n2,{Q},{cells(spread)}")
    assert_close(imu.uncertainty.covariance(frame="space"), [spread])
    assert read(f"%time,{NAMES},{names}\n1,{Q},{cells(0 * spread)}").uncertainty is None

    names = ",".join(f"field.pose.covariance{i}" for i in range(36))
    spread = np.diag(np.arange(1.0, 7))
    x = read(f"%time,x,y,z,{NAMES},{names}\n1,1,2,3,{Q},{cells(spread)}").uncertainty
    assert_close(x.covariance(frame="aligned", order="translation-first"), [spread])
