"""Small tables as people and programs write them."""

import csv
import io
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles.io import read_recording, source
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

pytestmark = pytest.mark.filterwarnings("error")

Q = [0.1, 0.5, -0.5, 0.7]
MATRIX = Rotation.from_quat(Q).as_matrix()
YAW, PITCH, ROLL = Rotation.from_quat(Q).as_euler("ZYX", degrees=True)
BY_ROW, BY_COLUMN = (",".join(map(str, m.ravel())) for m in (MATRIX, MATRIX.T))
HEADER = "time (s),x,y,z,qx,qy,qz,qw\n"
ROW = "1,2,3,0.1,0.5,-0.5,0.7\n"


@pytest.fixture(params=[source.BLOCK_BYTES, 200])
def _any_block_size(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2 3 0 0 0 1",
        "0\t1\t2\t3\t0\t0\t0\t1\n",
        "0\t\t1\t2\t3 0  0\t0\t1\t\n",
        "  0  1  2 3 0 0 0 1  \n\n",
        "0,1,2,3,0,0,0,1\n",
        "0, 1, 2, 3, 0, 0, 0, 1,\r\n\r\n",
        "0,0 1,0 2,0 3,0 0 0 0 1,0\n",
        "# one two three four five six seven eight\n0 1 2 3 0 0 0 1 # first\n# end\n",
        "# x forward, y left, z up\n0 1 2 3 0 0 0 1\n",
        "The first of the two runs in the big lab\n\n0 1 2 3 0 0 0 1\n",
        "0,1,2,3,4,5,6,7\n0,1,2,3,0,0,0,1\n",
        "# columns: t x y z qw qx qy qz\n0 1 2 3 1 0 0 0\n",
        "time [s] x [m] y [m] z [m] qw qx qy qz\n0 1 2 3 1 0 0 0\n",
    ],
)
def test_one_pose(file, text):
    tr = ch.read(file(text))
    assert (tr.times_ns.tolist(), tr.positions.tolist()) == ([0], [[1, 2, 3]])
    assert tr.rotations.angle() == 0


TABLE = [
    ["Label", "Time (ms)", "X (mm)", "Y (mm)", "Z (mm)", "qx", "qz", "qw", "qy"],
    *(
        ["left, hand", f"{10 * i}.5", "1250.5", "-2", f"{i}", "0.1", "-0.5", "0.7", "0.5"]
        for i in range(30)
    ),
]


def saved(rows, delimiter=",", **settings):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **settings}).writerows(rows)
    return text.getvalue()


WITH_COMMAS = [[cell.replace(".", ",") for cell in row] for row in TABLE]
VARIANTS = {
    "plain": saved(TABLE),
    "semicolons and decimal commas": saved(WITH_COMMAS, ";"),
    "tabs and decimal commas": saved(WITH_COMMAS, "\t"),
    "quoted decimal commas": saved(WITH_COMMAS),
    "all quoted": saved(TABLE, quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": "\ufeff" + saved(TABLE, lineterminator="\r\n"),
    "CR": saved(TABLE, lineterminator="\r"),
    "capitals": saved(TABLE).upper(),
    "titles": saved([["Take 3", *[""] * 8], ["Exported", "by", "me", "2024"], [], *TABLE]),
    "blank rows": saved([TABLE[0], [], *TABLE[1:9], [""] * 9, [], *TABLE[9:], [""] * 9]),
    "units row": saved([["l", "t", *"xyz", *TABLE[0][5:]], ["", "ms", *["mm"] * 3], *TABLE[1:]]),
    "index column": saved([["", *TABLE[0]], *([i, *row] for i, row in enumerate(TABLE[1:]))]),
    "line break in a cell": saved([*TABLE[:20], *(["a\n\nb", *row[1:]] for row in TABLE[20:])]),
    "labels like comments": saved(
        [TABLE[0], *([f"#{i}" if i % 2 else "a", *row[1:]] for i, row in enumerate(TABLE[1:], 1))]
    ),
    "minus signs": saved(TABLE).replace("-", "−"),
}


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("name", VARIANTS)
def test_as_people_save_it(file, name):
    tr = ch.read(file(VARIANTS[name]))
    assert tr.times_ns.tolist() == [10**7 * i + 500_000 for i in range(30)]
    assert_close(tr.positions, [[1.2505, -0.002, i / 1000] for i in range(30)])
    assert_close(tr.rotations.as_xyzw(), [Q] * 30)


ROSTOPIC = (
    "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.child_frame_id,"
    + ",".join(f"field.pose.pose.position.{x}" for x in "xyz")
    + "".join(f",field.pose.pose.orientation.{x}" for x in "xyzw")
    + ",field.pose.covariance0"
    + "".join(f",field.twist.twist.angular.{x}" for x in "xyz")
    + "\n1403636579999999999,7,1403636579758555393,odom,base,1,2,3,0.1,0.5,-0.5,0.7,0,1,2,3\n"
)
MOTIVE = (
    "Format Version,1.23,Export Frame Rate,120.0,Rotation Type,Quaternion,"
    "Length Units,Millimeters\n"
    "\n,Type" + ",Rigid Body" * 14 + "\n,Name" + ",wand" * 7 + ",head" * 7 + "\n"
    ",ID" + ",1" * 7 + ",2" * 7 + "\n," + (",Rotation" * 4 + ",Position" * 3) * 2 + "\n"
    "Frame,Time (Seconds)" + ",X,Y,Z,W,X,Y,Z" * 2 + "\n"
    "0,0.25,0,0,0,1,9,9,9,0.1,0.5,-0.5,0.7,1000,2000,3000\n"
)
APDM = (
    "Format=7,571,,,Lumbar,,,,,,,572,,,Left Foot,,,,,,\n"
    "Time"
    + ",Accelerometer,,,Gyroscope,,,Orientation,,," * 2
    + "\n"
    + ",X,Y,Z,X,Y,Z,S,X,Y,Z" * 2
    + "\n"
    "1550879504438281,0,0,9.8,0,0,0,1,0,0,0,0,0,9.8,1,2,3,0.7,0.1,0.5,-0.5\n"
)
XSENS = "// Update Rate: 100.0Hz\nPacketCounter,SampleTimeFine,"
MATRIX_NAMES = ",".join(f"Mat[{row}][{column}]" for column in "123" for row in "123")
ZYX = {"rotation": "euler-zyx-intrinsic"}


@pytest.mark.parametrize(
    ("text", "options", "time", "has_position"),
    [
        (ROSTOPIC, {}, 1403636579758555393, True),
        (ROSTOPIC.replace("1403636579758555393", "0"), {}, 1403636579999999999, True),
        (MOTIVE, {"sensor": "Head"}, 250_000_000, True),
        (APDM, {"sensor": "left foot"}, 1550879504438281000, False),
        (f"{XSENS}{MATRIX_NAMES}\n03583,,{BY_COLUMN}\n", {}, 0, False),
        (f"{XSENS}Roll,Pitch,Yaw\n5,,{ROLL},{PITCH},{YAW}\n", {}, 0, False),
        (
            "// Xsens\nPacketCounter,SampleTimeFine,Quat_q0,Quat_q1,Quat_q2,Quat_q3\n"
            "1,25,0.7,0.1,0.5,-0.5",
            {},
            2_500_000,
            False,
        ),
        (
            "time,seconds_elapsed,yaw,qx,qz,roll,qw,qy,pitch\n1698501144401773000,0.1,0,0.1,-0.5,0,0.7,0.5,0",
            {},
            1698501144401773000,
            False,
        ),
        (
            "Timestamp (µs),W Element,X Element,Y Element,Z Element\n12,0.7,0.1,0.5,-0.5",
            {},
            12_000,
            False,
        ),
        (
            "sec,nanosec,quatX,quatY,quatZ,quatW\n1403636579,5,0.1,0.5,-0.5,0.7",
            {},
            1403636579000000005,
            False,
        ),
        (
            "time,qx,qy,qz,qw\n2014-06-24T21:02:59.758555393+02:00,0.1,0.5,-0.5,0.7",
            {},
            1403636579758555393,
            False,
        ),
        ("time,qx,qy,qz,qw\n2014-06-24 19:02:59,0.1,0.5,-0.5,0.7", {}, 1403636579 * 10**9, False),
        ("timestamp,qx,qy,qz,qw\n1403636579758,0.1,0.5,-0.5,0.7", {}, 1403636579758 * 10**6, False),
        (f"t_ms,roll_deg,pitch_deg,yaw_deg\n3,{ROLL},{PITCH},{YAW}", ZYX, 3 * 10**6, False),
        (
            f"t_ms,yaw,pitch,roll\n3,{YAW},{PITCH},{ROLL}",
            {"rotation": "euler-xyz-extrinsic", "angle_unit": "deg"},
            3 * 10**6,
            False,
        ),
        (f"t,m00,m01,m02,m10,m11,m12,m20,m21,m22,m03,m13,m23\n0,{BY_ROW},1,2,3", {}, 0, True),
        (
            ",Position (mm),,,Rotation,,,\nt,x,y,z,x,y,z,w\n0.5,1e3,2e3,3e3,0.1,0.5,-0.5,0.7",
            {},
            5 * 10**8,
            True,
        ),
        ("1.403715529112143517e+09 " + ROW.replace(",", " "), {}, 1403715529112143517, True),
        (
            "1403715529112143517,1,2,3,0.7,0.1,0.5,-0.5",
            {"format": "euroc"},
            1403715529112143517,
            True,
        ),
        ("t,x,y,z,qx,qy,qz,w\n0," + ROW, {}, 0, True),
        ("t,x,y,z,qx,qy,qz,qw,w\n0," + ROW.strip() + ",9", {}, 0, True),
        (f"Sensor,{HEADER}a,0,9,9,9,0,0,0,1\nB,1,{ROW}", {"sensor": "b"}, 10**9, True),
        (
            "loggingTime(txt),motionYaw(rad),motionRoll(rad),motionPitch(rad),"
            + ",".join(f"motionQuaternion{x}(R)" for x in "XYZW")
            + "\n2014-06-24 20:02:59.5 +0100,0,0,0,0.1,0.5,-0.5,0.7",
            {},
            14036365795 * 10**8,
            False,
        ),
        ("0.7 0.1 0.5 -0.5", {"rotation": "wxyz", "rate": 5}, 0, False),
        (
            "a,b,c,d,e\n-0.1,-0.5,0.5,0.7,4",
            {
                "columns": {"rotation": [*"abcd"], "time": 5},
                "rotation": "xyzw",
                "inverted": True,
                "time_unit": "us",
            },
            4000,
            False,
        ),
        (
            "0.1 0.5 -0.5 0.7 100 200 300 0.5",
            {
                "columns": "time=8,position=5,6,7,rotation=1,2,3,4",
                "rotation": "xyzw",
                "length_unit": "cm",
            },
            5 * 10**8,
            True,
        ),
    ],
)
def test_exports(file, text, options, time, has_position):
    tr = ch.read(file(text), **options)
    assert tr.times_ns.tolist() == [time]
    assert_close(tr.rotations.as_matrix(), [MATRIX], 1e-14)
    assert tr.has_positions == has_position
    if has_position:
        assert_close(tr.positions, [[1, 2, 3]])


@pytest.mark.parametrize(
    ("text", "options", "unit"),
    [
        ("time,seconds_elapsed,z,y,x\n1698501144401773000,0.1,3,2,1", {}, 1),
        ("t (s),z (rad/s),y (rad/s),x (rad/s)\n0,3,2,1", {}, 1),
        (
            '"Time (s)","Gyroscope x (°/s)","Gyroscope y (°/s)","Gyroscope z (°/s)"\n0,1,2,3',
            {},
            np.pi / 180,
        ),
        ("t,ax,ay,az,gx,gy,gz\n0,0,0,9.8,1,2,3", {"angle_unit": "deg"}, np.pi / 180),
        ("t,gyro_x_dps,gyro_y_dps,gyro_z_dps\n0,1,2,3", {}, np.pi / 180),
        (ROSTOPIC, {}, 1),
        (APDM, {"sensor": "Left Foot"}, 1),
    ],
)
def test_gyros(file, text, options, unit):
    assert_close(ch.read_gyro(file(text), **options).rates, np.array([[1, 2, 3]]) * unit)


@pytest.mark.parametrize(
    "notes", [['"', '"', '"', "a"], ['"walk', "", "", '5"'], ['"', "a", "b", "c"]]
)
def test_stray_quotes_hide_no_rows(file, notes):
    rows = "".join(f"{i},1,0,0,0,{note}\n" for i, note in enumerate(notes))
    assert len(ch.read(file("t (s),qw,qx,qy,qz,note\n" + rows))) == 4


def test_a_quoted_note_may_have_lines_of_numbers(file):
    text = 't (s),qw,qx,qy,qz,note\n0,1,0,0,0,"\n1,2,3\n4,5,6"\n1,1,0,0,0,\n'
    assert read_recording(file(text)).lines.tolist() == [2, 5]


def test_a_label_with_a_number_shifts_no_column(file):
    path, options = file("0.5\tWalk 1\t10.5\t20.5\t30.5\t70\n"), {**ZYX, "angle_unit": "deg"}
    assert read_recording(path, columns=[3, 4, 5], **options).values.tolist() == [
        [10.5, 20.5, 30.5]
    ]


def test_ticks_of_any_length(file):
    path = file("SampleTimeFine,qw,qx,qy,qz\n120000,1,0,0,0\n121000,1,0,0,0\n")
    assert (
        ch.read(path, time_unit="100us").duration
        == ch.read(path, time_unit="0.1 ms").duration
        == 0.1
    )


def test_a_counter_wraps_and_shows_lost_packets(file):
    rows = "".join(f"{count},,1,0,0,0\n" for count in (65534, 65535, 0, 3))
    tr = ch.read(file(f"{XSENS}Quat_w,Quat_x,Quat_y,Quat_z\n{rows}"))
    assert tr.seconds.tolist() == [0, 0.01, 0.02, 0.05]


def counted(*counts):
    return "Frame,qw,qx,qy,qz\n" + "".join(f"{count},1,0,0,0\n" for count in counts)


@pytest.mark.parametrize("last", [40_000, 60_000, 65_500])
def test_a_counter_that_starts_again_is_no_wrap(file, last):
    path = file(counted(last - 1, last, 0, 1))
    with pytest.raises(ValueError, match=f"line 4: .* from {last} to 0.*--counter wraps"):
        ch.read(path, rate=1)
    wrapped = ch.read(path, rate=1, counter="wraps").seconds
    assert wrapped.tolist() == [0, 1, 65_537 - last, 65_538 - last]
    plain = read_recording(path, rate=1, counter="plain").times_ns // 10**9
    assert plain.tolist() == [last - 1, last, 0, 1]


def test_dropouts_and_late_rows_at_a_wrap(file):
    late = read_recording(file(counted(65_534, 0, 65_535, 1)), rate=1)
    assert (late.times_ns // 10**9).tolist() == [0, 2, 1, 3]
    lost = "".join(f"{count % 65_536},,,,\n" for count in range(65_502, 65_600))
    hidden = read_recording(file(counted(65_500, 65_501) + lost + "64,1,0,0,0"), rate=1)
    assert (hidden.times_ns // 10**9).tolist() == [0, 1, 100]


@pytest.mark.parametrize("step", [1, 300, 21_600])
def test_a_spreadsheets_days_are_not_seconds(file, step):
    rows = "".join(f"{45_000.5 + i * step / 86_400:.10f},1,0,0,0\n" for i in range(3))
    path = file("time,qw,qx,qy,qz\n" + rows)
    with pytest.raises(ValueError, match=r"spreadsheet's date.*--time-unit days"):
        ch.read(path)
    seconds = ch.read(path, time_unit="days").seconds
    assert np.abs(seconds - 45_000.5 * 86_400 - step * np.arange(3)).max() < 1e-5
    assert ch.read(path, time_unit="s").seconds[0] == 45_000.5


@pytest.mark.parametrize("decimals", [5, 6, 10])
def test_a_spreadsheets_days_at_uneven_steps(file, decimals):
    rows = "".join(f"{45_000.5 + x / 86_400:.{decimals}f},1,0,0,0\n" for x in (7, 400, 1013, 3001))
    with pytest.raises(ValueError, match="spreadsheet's date"):
        ch.read(file("time,qw,qx,qy,qz\n" + rows))


def test_short_times_with_an_exponent_may_repeat(file):
    rows = "".join(f"{x:.5E},1,0,0,0\n" for x in (1, 1.5, 1.5))
    assert read_recording(file("time,qw,qx,qy,qz\n" + rows)).times_ns[-1] == 1.5e9


@pytest.mark.parametrize(
    ("start", "step", "decimals"),
    [
        (36_000, 1, 7),
        (36_000, 1, 6),
        (36_007, 60, 9),
        (36_000, 0.1, 7),
        (80_000, 0.01, 9),
        (0, 1, 9),
    ],
)
def test_a_spreadsheets_time_of_day_is_not_seconds(file, start, step, decimals):
    seconds = start + step * np.arange(12)
    rows = "".join(f"{x / 86_400:.{decimals}f},1,0,0,0\n" for x in seconds)
    path = file("time,qw,qx,qy,qz\n" + rows)
    with pytest.raises(ValueError, match=r"time of day.*--time-unit days"):
        ch.read(path)
    assert np.abs(ch.read(path, time_unit="days").seconds - seconds).max() < 0.05


@pytest.mark.parametrize("rate", [2, 24, 30, 120, 240, 1000])
@pytest.mark.parametrize("start", [0, 0.5, 36_000, 80_000])
def test_fractions_at_usual_rates_are_seconds(file, start, rate):
    seconds = start + np.arange(12) / rate
    rows = "".join(f"{x:.9f},1,0,0,0\n" for x in seconds)
    assert np.abs(ch.read(file("time,qw,qx,qy,qz\n" + rows)).seconds - seconds).max() < 1e-9


def test_the_numbering_of_pandas_above_whole_numbers(file):
    path, options = file("0,1,2\n10,20,30\n"), {**ZYX, "angle_unit": "deg"}
    with pytest.raises(ValueError, match=r"line 1: 0,1,2 may be a sample.*--first-row header"):
        ch.read(path, **options)
    assert read_recording(path, first_row="header", **options).values.tolist() == [[10, 20, 30]]
    assert read_recording(path, first_row="sample", **options).lines.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("title", "separator", "rate"),
    [
        ("Sample rate;62,5", ";", 62.5),
        ("Sample rate: 62,5 Hz", ",", 62.5),
        ("Sample rate,100,5,more", ",", 100),
        ("Sample rate: 100.000 Hz", ",", 100),
    ],
)
def test_a_rate_in_a_title(file, title, separator, rate):
    rows = ("qw,qx,qy,qz\n" + "1,0,0,0\n" * 2).replace(",", separator)
    assert ch.read(file(f"{title}\n{rows}")).duration == 1 / rate


def test_kitti_with_and_without_times(file):
    poses = file("0 -1 0 1 1 0 0 2 0 0 1 3\n" * 2)
    assert not ch.read(poses).has_times
    assert_close(ch.read(poses)[0].apply([1, 0, 0]), [1, 3, 3])
    times = file("0.000000e+00\n1.037359e-01\n", "times.txt")
    assert ch.read(poses, times=times).times_ns.tolist() == [0, 103_735_900]
    with pytest.raises(ValueError, match=r"2 rows, but .* has 1 times"):
        ch.read(poses, times=file("0.5\n", "short.txt"))


@pytest.mark.usefixtures("_any_block_size")
def test_faulty_rows_are_reported_by_line(file):
    times = [*range(1, 20), 21, 20, 22, 22]
    rows = [f"{t},{i},2,3,0,0,0,1\n" for i, t in enumerate(times)]
    path = file(HEADER + "0,,,,,,,\n\n" + "".join(rows) + "23,1,2,3,NaN,0,0,1\n24\n")
    with pytest.warns(DataWarning) as caught:
        tr = ch.read(path)
    assert [str(each.message).removeprefix(f"{path}: ") for each in caught] == [
        "3 rows without a pose (lines 2, 27, 28): left out",
        "1 row going back in time (line 24): sorted",
        "1 row with a repeated time (line 26): kept all",
    ]
    assert tr.positions[-4:, 0].tolist() == [20, 19, 21, 22]
    for keep, x in [("first", 21), ("last", 22)]:
        with pytest.warns(DataWarning):
            assert ch.read(path, repeated=keep).positions[-2:, 0].tolist() == [19, x]
    stored = read_recording(path)
    assert (stored.times_ns // 10**9).tolist() == times
    assert stored.lines.tolist() == list(range(4, 27))


def test_dropouts_at_the_start_keep_their_time(file):
    with pytest.warns(DataWarning, match="20000 rows without a pose"):
        tr = ch.read(file("n,qw,qx,qy,qz\n" + "1000,,,,\n" * 20_000 + "1,1,0,0,0\n"), rate=100)
    assert tr.seconds.tolist() == [200]
    with pytest.warns(DataWarning, match=r"\(line 1\)"):
        assert len(ch.read(file("0 nan nan nan nan nan nan nan\n1 1 2 3 0 0 0 1\n"))) == 1


def test_a_second_take_is_not_shuffled_into_the_first(file):
    path = file(HEADER + "".join(f"{i % 20}.{i // 20},{ROW}" for i in range(40)))
    with pytest.raises(ValueError, match=r"line 22: the clock goes back.*--sort"):
        ch.read(path)
    with pytest.warns(DataWarning, match="sorted"):
        assert ch.read(path, sort=True).seconds[:3].tolist() == [0, 0.1, 1]


def test_a_long_quaternion_is_reported(file):
    with pytest.warns(DataWarning, match=r"unit length \(line 3\)"):
        ch.read(file(f"{HEADER}0,{ROW}1,1,2,3,0,0,0,2\n"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,roll,pitch,yaw\n0,1,2,3", {}, r"rotation='euler-zyx-intrinsic' \(--rotation"),
        ("t,roll,pitch,yaw\n0,1,2,3", ZYX, r"angle_unit='deg' \(--angle-unit deg\)"),
        ("t,roll,pitch,yaw\n0,1,2,3", {"rotation": "euler-yxz-intrinsic"}, "--columns"),
        ("t,q0,q1,q2,q3\n0,1,0,0,0", {}, "order of a quaternion.*--rotation wxyz"),
        ("# order: wxyz\n0 1 2 3 1 0 0 0", {}, "speaks of wxyz"),
        ("0 1 0 0 0", {}, "5 unnamed columns.*--columns.*--rotation"),
        ("t,a,b,c,d,e,f,g\n0,1,2,3,0,0,0,1", {}, "--rotation"),
        ("0 0.6 0 0 0.8 5 6 7", {}, "8 unnamed columns"),
        ("1403715529112143517,1,2,3,1,0,0,0", {}, "EuRoC.*TUM.*--format"),
        ("time,qw,qx,qy,qz\n10,1,0,0,0\n20,1,0,0,0", {}, "--time-unit"),
        ("time (frames),qw,qx,qy,qz\n0.5,1,0,0,0", {}, "--time-unit"),
        ("time,qw,qx,qy,qz\n04/03/2024 10:00,1,0,0,0", {}, "line 2.*ISO 8601"),
        ("t,x (px),y (px),z (px),qw,qx,qy,qz\n0,1,2,3,1,0,0,0", {}, "'px'.*--length-unit"),
        ("time,qw,qx,qy,qz\n9999-12-31 00:00:00,1,0,0,0", {}, "line 2.*1678 to 2261"),
        ("time,qw,qx,qy,qz\n" + "1.40364E+18,1,0,0,0\n" * 2, {}, "rounded the times.*--rate"),
        ("Sample rate: 1,000 Hz\nqw,qx,qy,qz\n1,0,0,0", {}, "1,000 may have thousands.*--rate"),
        ("Sample rate: 5\nOutput rate: 9\nqw,qx,qy,qz\n1,0,0,0", {}, "5 and 9.*--rate"),
        ("t,qw,qx,qy,qz\n0,1,0,0,0", {"rotation": "xyzw"}, "contradict"),
        ("t,x,y,z,sensor,a,b,c\n0,1,2,3,0,0,0,1", {"format": "tum"}, "'sensor' names the sensor"),
        ("t,qw,qx,qy,qz\n0,1,0,0,0", {"columns": "rotation="}, "lists none"),
        (counted(0, 10**15), {"rate": 100}, "292 years"),
        ("t,qw,qx,qy,qz,qx\n0,1,0,0,0,0", {}, "columns 3 and 6"),
        ("t,qx,qy,qz\n0,1,0,0", {}, "part of the quaternion is missing"),
        ("x y z qw qx qy qz\n0 1 2 3 1 0 0 0", {}, "line 1: the header names 7 columns"),
        (APDM, {}, "--sensor.*'Lumbar', 'Left Foot'"),
        (MOTIVE, {"sensor": "foot"}, "no sensor 'foot'.*'wand', 'head'"),
        (ROSTOPIC + ROSTOPIC.split("\n")[1].replace("base", "arm"), {}, "--sensor.*'arm', 'base'"),
        (f"{HEADER}0,{ROW}1,1,2,3,0,0,0,0\n", {}, "line 3: the quaternion is zero"),
        (f"{HEADER}0,{ROW}1,1,2,inf,0,0,0,1\n", {}, "line 3: infinity"),
        (f"{HEADER}0,{ROW}\n1,1,2,3,0,0,1\n", {}, "line 4: the row has 7 cells"),
        (f"{HEADER}0,{ROW}1,5,{ROW}", {}, "line 3: the row has 9 cells"),
        (f"{HEADER}0,{ROW},{ROW}", {}, "line 3: the time is missing"),
        (f"{HEADER}0,{ROW}1.5x,{ROW}", {}, r"line 3: '1.5x' in column 1 \(time \(s\)\)"),
        (f"{HEADER}#DIV/0!,{ROW}1,{ROW}", {}, "line 2: '#DIV/0!'"),
        (f"{HEADER}1e12,{ROW}", {}, "line 2: '1e12'.* is too large.*--time-unit"),
        (f'{HEADER}0,{ROW}1,"1,250",2,3,0,0,0,1', {}, "line 3.*',' is ambiguous"),
        ("t;x;y;z;qw;qx;qy;qz\n0;1.250;2;3;0,6;0,8;0;0", {}, "line 2.*'.' is ambiguous"),
        (f"n,{HEADER}a,0,{ROW}Total,0,{ROW}", {}, "line 3.*total"),
        ("1 0 0 0 0 1 0 0 0 0 -1 0", {}, "line 1.*reflection"),
        (b"\x00\x01\x02" * 9, {}, "not text"),
        ("time,qw,qx,qy,qz\n0.0,1,0,0,0\n1.0,1,0,0,0\n2.0,1,0,0,0", {}, "--time-unit"),
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        pytest.param("1" * 2**21, {}, "limit", id="long line"),
    ],
)
def test_errors_name_the_file_the_line_and_the_option(file, text, options, message):
    with pytest.raises(ValueError, match=rf"table\.txt.*{message}") as caught:
        ch.read(file(text), **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_gyros_unit_and_times_are_never_guessed(file):
    with pytest.raises(ValueError, match="--angle-unit"):
        ch.read_gyro(file("t,gyro_x,gyro_y,gyro_z\n0,1,2,3"))
    with pytest.raises(ValueError, match="--angle-unit"):
        ch.read_gyro(file("t,gyro_x_mdps,gyro_y_mdps,gyro_z_mdps\n0,1,2,3"))
    with pytest.raises(ValueError, match="--rate"):
        ch.read_gyro(file("gyro_x,gyro_y,gyro_z\n1,2,3"), angle_unit="rad")
