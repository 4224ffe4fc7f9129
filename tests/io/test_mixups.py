"""Files that would give a wrong result, or lose a part, if they were read as they first appear."""

import ast
import re

import numpy as np
import pytest

import chasles as ch
from chasles.io import source
from chasles.io.summary import summarize
from chasles.trajectories.names import same_names
from tests.support.backends import assert_close

pytestmark = pytest.mark.filterwarnings("error")

POSES = ch.SE3.exp(np.sin(np.outer(np.arange(1, 7), [1, 2, 3, 4, 5, 6])))


def advised(path):
    """Read with the options that the error gives."""
    with pytest.raises(ValueError, match="pass") as error:
        ch.read(path)
    options = re.findall(r"(\w+)=('[^']*') \(--", str(error.value))
    return ch.read(path, **{name: ast.literal_eval(value) for name, value in options})


def table(*columns):
    return "".join(" ".join(map(str, np.hstack(row))) + "\n" for row in zip(*columns, strict=True))


@pytest.mark.parametrize("name", ["Address", "id", "Name", "tag_id", "Object Name"])
def test_bodies_that_take_turns_are_not_mixed(file, name):
    rows = "".join(f"{i},{7 + i % 2},{i % 2},0,0,0,0,0,1\n" for i in range(8))
    one = advised(file(f"time (s),{name},x,y,z,qx,qy,qz,qw\n{rows}"))
    assert one.seconds.tolist() == [0, 2, 4, 6]
    assert not one.positions.any()


@pytest.mark.parametrize("cells", ["01234567", "aaaabbbb", "aaaaaaaa"])
def test_a_row_number_or_a_trial_is_no_sensor(file, cells):
    rows = "".join(f"{i},{cell},0,0,0,1\n" for i, cell in enumerate(cells))
    assert len(ch.read(file("time (s),id,qx,qy,qz,qw\n" + rows))) == 8


@pytest.mark.parametrize(
    ("header", "row", "count"),
    [
        ("object_uid,time (s)", lambda i: f"{i * 7},0", 1),
        ("id,time (s)", lambda i: f"{i},0", 1),
        ("tag_id,time (s)", lambda i: f"{i % 30},{i // 30}", 2),
        (",sample", lambda i: f"{'ab'[i // 30]},{i % 30}", 30),
        ("id,frame", lambda i: f"{i // 30},{i % 30}", 30),
    ],
)
def test_bodies_at_one_time_or_stacked_without_times_are_not_mixed(file, header, row, count):
    path = file(f"{header},qx,qy,qz,qw\n" + "".join(f"{row(i)},0,0,0,1\n" for i in range(60)))
    assert len(advised(path)) == count
    assert len(ch.io.read_recording(path, columns="sensor=")) == 60


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,time (s)", lambda i: f"{i},{i // 30}"),
        (",time (s)", lambda i: f"{i}.png,{i // 30}"),
        (",time (s)", lambda i: f"{'ab'[i // 30]},{i}"),
        (",name", lambda i: f"{i % 30},{i}.png"),
    ],
)
def test_labels_of_rows_are_no_bodies(file, header, row):
    path = file(f"{header},qx,qy,qz,qw\n" + "".join(f"{row(i)},0,0,0,1\n" for i in range(60)))
    assert len(ch.io.read_recording(path)) == 60


def test_a_label_does_not_hide_sensors_side_by_side(file):
    names = ",".join(f"{sensor}_q{part}" for sensor in ("arm", "leg") for part in "xyzw")
    path = file(f"name,{names}\n" + "walk,0,0,0,1,1,0,0,0\n" * 2)
    assert ch.read(path, sensor="leg").rotations.as_xyzw().tolist() == [[1, 0, 0, 0]] * 2


def timed(header, *times):
    return f"{header},qx,qy,qz,qw\n" + "".join(f"{time},0,0,0,1\n" for time in times)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (timed("Time,elapsed (s)", "10:00:00,0", "10:00:00,0.5"), [0, 0.5]),
        (timed("Time", "1:00:00", "15:00:00"), [3600, 54000]),
        (timed("Time,ms", "1:00:00,250", "1:00:00,500"), [3600.25, 3600.5]),
        (timed("Time,ms", "1:00:00.25,250", "1:00:00.5,500"), [3600.25, 3600.5]),
        (timed("Time,Milliseconds", "1:00:00,7250", "1:00:01,7500"), [3600, 3601]),
        (timed("Date,Time,Milliseconds", "1970-01-02,00:00:07,250"), [86407.25]),
        (timed("Birth,Date (UTC),Time", "1985-03-04,1970-01-02,00:00:07"), [86407]),
        (timed("Time,msec", "1970-01-02 00:00:07,250"), [86407.25]),
        (timed("Date,Time", "1970-01-02,00:00:07", "1970-01-04,00:00:08"), [86407, 259208]),
        (timed("Date,Time", "1970-01-02,23:59:59", "1970-01-02,00:00:00"), [172799, 172800]),
    ],
)
def test_the_time_of_day_among_other_clocks(file, text, seconds):
    assert ch.read(file(text)).seconds.tolist() == seconds


@pytest.mark.parametrize("name", ["Birth", "Recorded", ""])
def test_a_date_under_another_name_is_not_taken_for_the_day(file, name):
    path = file(timed(f"{name},Time,ms", "1970-01-02,00:00:07,250"))
    with pytest.raises(ValueError, match="cannot tell the day") as error:
        ch.read(path)
    advice = re.findall(r"columns='([^']*)'", str(error.value))
    assert [ch.read(path, columns=x).seconds.tolist() for x in advice] == [[86407.25], [7.25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (timed("Time", "12:07.8", "12:07.9"), "not a number"),
        (timed("Time", "12:59:59", "01:00:00"), "12-hour clock"),
        (timed("Time", "2024-01-31T10:00:00", "10:00:01"), "not a date"),
        (timed("Day,Time", "01/02/2024,10:00:00", "03/02/2024,10:00:01"), "not a date"),
        ("p_WB_B_x,p_WB_B_y,p_WB_B_z," + timed("t", "1,2,3,0").replace("q", "q_WB_"), "position"),
    ],
)
def test_what_only_looks_like_a_time_or_a_position_is_refused(file, text, cause):
    with pytest.raises(ValueError, match=cause):
        ch.read(file(text))


@pytest.mark.parametrize("names", ["acc_lat,acc_long", "Lat (g),Long (g)", "std_lat,std_lon"])
def test_lateral_and_longitudinal_are_no_fixes(file, names):
    with pytest.raises(ValueError, match=r"cannot tell which|in degrees or radians"):
        ch.read_positions(file(f"t (s),{names}\n0,0.1,0.5\n"))


def test_a_row_of_units_without_names_counts(file):
    tr = ch.read(file("ms,mm,mm,mm,-,-,-,-\n500,1000,0,0,0,0,0,1\n"))
    assert (tr.seconds.tolist(), tr.positions.tolist()) == ([0.5], [[1, 0, 0]])


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("0.5 9 8 7 3 2 1\n0.75 9 8 7 3 2 1", ["rotations", "angular rates", "positions"]),
        ("9 8 7\n3 2 1", ["rotations", "angular rates", "positions"]),
        ("t (s),position_x,position_y\n0,1,2", ["positions"]),
        ("secs,nsecs,xo,yo,zo,wo,xa,ya,za\n7,5,0,0,0,1,1,2,3", ["rotations"]),
        ("t (s),linear_x,linear_y,angular_z\n0,1,2,3", []),
    ],
)
def test_each_piece_of_advice_for_unknown_columns_works(file, text, kinds):
    def follow(options):
        try:
            return [summarize(file(text), **options)["kind"]]
        except ValueError as error:
            found = (re.findall(r"(\w+)='([^']*)' \(--", x) for x in str(error).split("; if"))
            return [kind for more in found if more for kind in follow(options | dict(more))]

    assert follow({}) == kinds


@pytest.mark.parametrize(
    "names",
    [
        *("pos_n,pos_e,pos_d", "E,N,U", "N,E,D", "East,North,Up", "gps_e,gps_n,gps_h"),
        *("est_x (m),est_y (m),est_z (m)", "est_x,est_y,est_z", "x_gt,y_gt,z_gt", "estX,estY,estZ"),
        *(
            "X1,Y1,Z1",
            "image_x,image_y,image_z",
            "mag_x (m),mag_y (m),mag_z (m)",
            "link_x,link_y,link_z",
        ),
    ],
)
def test_positions_under_other_names_are_not_dropped(file, names):
    path = file(f"{names},qx,qy,qz,qw\n1,2,3,0,0,0,1\n")
    assert not advised(path).has_positions
    assert ch.read(path, columns="position=1,2,3").positions.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "name", ["a{}", "FreeAcc_{}", "mag{}", "v_{}", "bw{}", "dq_{}", "lin_{}", "std_{}", "h_{} (uT)"]
)
def test_other_vectors_are_no_position(file, name):
    names = ",".join(map(name.format, "xyz"))
    assert not ch.read(file(f"{names},qx,qy,qz,qw\n1,2,3,0,0,0,1\n")).has_positions


def test_a_hemisphere_in_its_own_column_does_not_mirror_the_path(file):
    text = "lat,N/S,lon,E/W,alt\n33.1,N,70.1,{0},5\n33.2,N,70.2,{0},5\n"
    assert ch.read_positions(file(text.format("E"))).positions[1, 0] > 0
    with pytest.raises(ValueError, match="says west"):
        ch.read_positions(file(text.format("W")))


@pytest.mark.parametrize("label", ["a;1;2;3;b", "a\t1\t2\t3\tb"])
def test_the_header_tells_the_separator_from_marks_in_a_cell(file, label):
    path = file("note,x,y,z,qx,qy,qz,qw\n" + f"{label},4,5,6,0,0,0,1\n" * 3)
    assert ch.read(path).positions.tolist() == [[4, 5, 6]] * 3


def test_advice_for_unnamed_columns_works_as_given(file):
    matrices, points = POSES.rotation.as_matrix().reshape(-1, 9), POSES.translation
    images = [f"seq/{i}.png" for i in range(6)]
    for columns in [
        (matrices, points),
        (np.arange(6) / 10, points, matrices),
        (images, POSES.rotation.as_xyzw(), points),
    ]:
        assert_close(advised(file(table(*columns))).poses.as_matrix(), POSES.as_matrix(), 1e-12)


@pytest.mark.parametrize("format", ["tum", "euroc"])
def test_kitti_under_another_name_is_refused(file, format):
    with pytest.raises(ValueError, match="format='kitti'"):
        ch.read(file(table(POSES.as_matrix()[:, :3].reshape(-1, 12))), format)


DEVICES = "Devices\n1000\n,,Imu - Gyro\nFrame,Sub Frame,X,Y,Z\n,,deg/s,deg/s,deg/s\n"
DEVICES += "".join(f"{1 + i // 10},{i % 10},0,0,180\n" for i in range(8000)) + "\n"


@pytest.mark.parametrize("above", ["", "Events\n100\nSubject,Context,Name\n\n" + DEVICES], ids=len)
@pytest.mark.parametrize("rows", [3, 5000])
def test_vicon_s_poses_are_read_among_its_other_sections(file, monkeypatch, rows, above):
    monkeypatch.setattr(source, "BLOCK_BYTES", 4096)
    text = "Segments\n100\n,,a:a\nFrame,Sub Frame,RX,RY,RZ,TX,TY,TZ\n,,rad,rad,rad,mm,mm,mm\n"
    text += "".join(f"{i + 1},0,0,0,0.5,1,2,3\n" for i in range(rows))
    text += "\nTrajectories\n100\n,,a:m\nFrame,Sub Frame,X,Y,Z\n,,mm,mm,mm\n" + "1,0,1,2,3\n" * 50
    found = ch.io.read_recording(file(above + text), rotation="rotvec")
    assert found.times_ns.tolist() == [10**7 * i for i in range(rows)]
    assert found.lines[0] == above.count("\n") + 6
    others = "'Events', 'Devices', " * bool(above)
    assert found.remarks == [f"left out the sections {others}'Trajectories'"]


def test_vicon_s_devices_are_faster_than_its_frames(file):
    gyro = ch.read_gyro(file(DEVICES))
    assert gyro.times_ns.tolist() == [10**6 * i for i in range(8000)]
    assert_close(gyro.rates[0], [0, 0, np.pi])


def test_xsens_ticks_wrap_after_a_day(file):
    rows = "".join(f"{i},{(863_999_800 + 100 * i) % 864_000_000},1,0,0,0\n" for i in range(5))
    head = "// General information:\nPacketCounter,SampleTimeFine,Quat_q0,Quat_q1,Quat_q2,Quat_q3\n"
    assert np.diff(ch.read(file(head + rows)).times_ns).tolist() == [10**7] * 4


@pytest.mark.parametrize("word", ["café €", "°", "左脚", "Ã©¼½¾"])
def test_utf_8_is_never_taken_for_windows_1252(file, word):
    text = f"t,a,b,c,note\n1,2,3,4,{word}\n" + "0.01,0.734,0.1,0.2,ok\n" * 3
    assert source.read_text(file(text)) == text


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        (["a/1.png", "b/1.png"], ["./images/b/1.jpg"], [[1], [0]]),
        (["rgb/1.5.png", "rgb/1.6.png"], ["left\\1.6"], [[1], [0]]),
        (["a/1.png", "b/1.png"], ["1.png"], None),
        (["1.png"], ["2.png"], None),
        ([], ["2.png"], None),
    ],
)
def test_images_pair_by_name(first, second, rows):
    found = same_names(first, second)
    assert (found and np.array(found).tolist()) == rows
