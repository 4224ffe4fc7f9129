"""Each format's profile, on files written here as its owner describes them."""

import json
import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles.io import read_positions, read_recording
from chasles.io.converting import convert_file
from chasles.io.formats import profiles
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

pytestmark = pytest.mark.filterwarnings("error")

TURNS = Rotation.from_rotvec(np.random.default_rng(1).uniform(-0.8, 0.8, (4, 3)))
POINTS = np.random.default_rng(2).normal(size=(4, 3))
MATRICES = np.concatenate([TURNS.as_matrix(), POINTS[..., None]], axis=2)
WXYZ = TURNS.as_quat(scalar_first=True)


def line(*parts, separator=" "):
    return separator.join(str(x) for part in parts for x in np.ravel(part).tolist())


def check(trajectory, rows=slice(None)):
    assert_close(trajectory.poses.as_matrix()[:, :3], MATRICES[rows], 1e-12)


def test_every_profile_cites_its_source_and_can_be_recognised():
    import chasles.io.formats as formats

    for name, profile in profiles().items():
        if name != "csv":
            assert profile.sign or profile.fits
            assert len(getattr(formats, name.replace("-", "_")).__doc__.splitlines()) > 2


COLMAP = "# Image list:\n#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n"
TO_CAMERA = np.c_[TURNS.inv().as_quat(scalar_first=True), -TURNS.inv().apply(POINTS)]
NAMES = ["left 8.png", "left 9.png", "left 10.png", "left 11.png"]
SHUFFLED = [2, 0, 3, 1]


def colmap(points="\n", separator=" "):
    rows = (line(7 - i, TO_CAMERA[i], 3, NAMES[i], separator=separator) for i in SHUFFLED)
    return "".join(f"{row}\n{points}" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        COLMAP + colmap(),
        COLMAP + colmap("1.5 2.5 -1\n"),
        COLMAP + colmap("1.5 2.5 -1 " * 120_000 + "\n"),
        COLMAP + colmap(""),
        colmap(),
        "IMAGE_ID,QW,QX,QY,QZ,TX,TY,TZ,CAMERA_ID,NAME\n" + colmap("", ","),
    ],
    ids=["no points", "one point", "over 1 MiB of points", "no second line", "no header", "CSV"],
)
def test_colmap_goes_from_world_to_camera(file, text):
    tr = ch.read(file(text))
    check(tr)
    assert (tr.length_unit, tr.has_times) == (None, False)
    check(ch.read(file(text), inverted=True, rate=10))


def test_colmaps_binary_file_and_folder(file):
    data = struct.pack("<Q", 4)
    for i in SHUFFLED:
        data += struct.pack("<i7di", 7 - i, *TO_CAMERA[i], 3) + NAMES[i].encode() + b"\0"
        data += struct.pack("<Q", i) + struct.pack("<ddq", 1.5, 2.5, -1) * i
    path = file(data, "images.bin")
    check(ch.read(path))
    check(ch.read(path.parent))
    assert read_recording(path).labels["image_id"] == [7, 6, 5, 4]
    for cut in (3, 40, len(data) - 1):
        with pytest.raises(ValueError, match="cut short"):
            ch.read(file(data[:cut], "images.bin"))


@pytest.mark.parametrize("suffix", ["txt", "bin"])
def test_colmap_reads_what_we_write(file, tmp_path, suffix):
    pycolmap = pytest.importorskip("pycolmap")
    file("3 SIMPLE_PINHOLE 64 48 50 32 24\n", "cameras.txt")
    file("", "points3D.txt")
    source = file((COLMAP + colmap()).replace("left ", "left"), "images.txt")
    model = tmp_path / "model"
    model.mkdir()
    original = pycolmap.Reconstruction(tmp_path)
    (original.write_text if suffix == "txt" else original.write_binary)(model)
    for path in [*model.glob("frames.*"), *model.glob("rigs.*")]:
        path.unlink()
    convert_file(source, model / f"images.{suffix}", force=True, reading={})
    images = pycolmap.Reconstruction(model).images
    for i in range(4):
        assert images[7 - i].name == NAMES[i].replace(" ", "")
        assert_close(images[7 - i].cam_from_world().inverse().matrix(), MATRICES[i], 1e-12)


def test_nerfstudios_cameras_look_along_minus_z(file, tmp_path):
    matrix = [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    path = file(json.dumps({"frames": [{"file_path": "a", "transform_matrix": matrix}]}), "t.json")
    assert_close(ch.read(path)[0].apply([[0, 0, 1], [0, 1, 0]]), [[1, 2, 2], [1, 1, 3]])

    convert_file(file(COLMAP + colmap()), tmp_path / "transforms.json", reading={})
    frames = json.loads((tmp_path / "transforms.json").read_text())["frames"]
    assert [frame["file_path"] for frame in frames] == NAMES
    written = np.array([frame["transform_matrix"] for frame in frames])
    assert_close(written[:, :3], MATRICES * [1, -1, -1, 1], 1e-12)
    check(ch.read(tmp_path / "transforms.json"))


@pytest.mark.parametrize("text", ["{", "[1]", '{"frames": [{}]}', '{"frames": []}'])
def test_other_json(file, text):
    with pytest.raises(ValueError, match=r"JSON|transform_matrix|no images"):
        ch.read(file(text, "t.json"))


def bop(objects):
    return "".join(
        f"2,{3 * i},{x},0.9,{line(MATRICES[i, :, :3])},{line(POINTS[i] * 1000)},1.5\n"
        for i in range(4)
        for x in objects
    )


@pytest.mark.parametrize("header", ["scene_id,im_id,obj_id,score,R,t,time\n", ""])
def test_bop(file, header):
    tr = ch.read(file(header + bop([5])))
    check(tr)
    assert not tr.has_times
    check(ch.read(file((header + bop([5])).replace(",", ";").replace(".", ",")), format="bop"))
    with pytest.raises(ValueError, match="'2:5', '2:6'"):
        ch.read(file(header + bop([5, 6])))
    assert ch.read(file(header + bop([5, 6])), sensor="2:6", rate=3).seconds.tolist() == [
        0,
        1,
        2,
        3,
    ]
    if header:
        check(ch.read(file(header + bop([5])), rotation="matrix", columns="R"))


def test_opensim(file):
    rows = "".join(f"{i}\t1,0,0,0\t{line(q, separator=',')}\n" for i, q in enumerate(WXYZ))
    titles = "DataRate=1.000000\nDataType=Quaternion\nversion=3\nendheader\n"
    tr = ch.read(file(f"{titles}time\tarm_imu\thand_imu\n{rows}"), sensor="hand_imu")
    assert tr.seconds.tolist() == [0, 1, 2, 3]
    assert_close(tr.rotations.as_wxyz(), WXYZ, 1e-15)


def qualisys(style):
    names = ["X", "Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{i}]" for i in range(9))]
    gap = "\t" if style == "close" else "\t\t"
    header, lead = "\t".join(f" {name}" for name in names), ""
    if style == "each named":
        header = "Frame\tTime\t" + gap.join(f"{x} " + "\t".join(names) for x in ("bat", "bat 2"))
    text = "NO_OF_FRAMES\t4\nNO_OF_BODIES\t2\nFREQUENCY\t50\nANALOG_FREQUENCY\t0\n"
    text += f"EVENT\thit\t2\t0.02\t0.5\nBODY_NAMES\tbat\tbat 2\n{header}\n"
    for i in range(4):
        angles, matrix = TURNS[i].as_euler("XYZ", degrees=True), TURNS[i].as_matrix().T
        seen = line(POINTS[i] * 1000, angles, 0.3, matrix, separator="\t")
        lost = line([0] * 6, -1, [0] * 9, separator="\t")
        lead = f"{i + 1}\t{i / 50}\t" * (style == "each named")
        text += f"{lead}{lost if i == 0 else seen}{gap}{lost if i == 2 else seen}\t\n"
    return text


@pytest.mark.parametrize("style", ["parted", "close", "each named"])
@pytest.mark.parametrize("rotation", [None, "euler-xyz-intrinsic"])
def test_qualisys_leaves_out_lost_frames(file, style, rotation):
    for sensor, rows in [("bat", [1, 2, 3]), ("bat 2", [0, 1, 3])]:
        with pytest.warns(DataWarning, match="1 row without a pose"):
            tr = ch.read(file(qualisys(style)), sensor=sensor, rotation=rotation)
        check(tr, rows)
        assert (tr.seconds.tolist(), tr.length_unit) == ([i / 50 for i in rows], "m")


def test_a_converted_qualisys_file_keeps_its_lost_frames_lost(file, tmp_path):
    convert_file(file(qualisys("parted")), tmp_path / "a.csv", reading={"sensor": "bat 2"})
    with pytest.warns(DataWarning, match="1 row without a pose"):
        check(ch.read(tmp_path / "a.csv", sensor="bat 2"), [0, 1, 3])


def test_synced_dots_share_their_clock(file):
    angles = TURNS.as_euler("ZYX", degrees=True)[:, ::-1]
    text = "sep=,\nDeviceTag:,a\nOutputRate:,60Hz\n© Movella\n\n"
    text += "PacketCounter,SampleTimeFine,Euler_X,Euler_Y,Euler_Z,Gyr_X,Gyr_Y,Gyr_Z\n"
    ticks = 2**32 - 20_000 + 16_667 * np.arange(4)
    for i in range(4):
        text += line(i, ticks[i] % 2**32, angles[i], [180, 0, 0], separator=", ") + ",\n"
    tr = ch.read(file(text))
    assert tr.times_ns.tolist() == (1000 * ticks).tolist()
    assert_close(tr.rotations.as_matrix(), TURNS.as_matrix(), 1e-14)
    assert_close(ch.read_gyro(file(text)).rates[0], [np.pi, 0, 0])
    assert ch.read(file(text), rate=50).seconds.tolist() == [0, 0.02, 0.04, 0.06]


def test_openvins_gives_the_rotations_error_in_the_body(file):
    triangle = ["11", "12", "13", "22", "23", "33"]
    header = "# timestamp(s) tx ty tz qx qy qz qw " + " ".join(
        f"{name}{cell}" for name in ("Pr", "Pt") for cell in triangle
    )
    turn, shift = [[4, 1, 0.5], [1, 3, 0.2], [0.5, 0.2, 2]], [[9, 2, 1], [2, 8, 3], [1, 3, 7]]
    pose = line(0.5, POINTS[0], TURNS[0].as_quat())
    upper = np.triu_indices(3)
    x = ch.read(file(f"{header}\n{pose} {line(np.array(turn)[upper], np.array(shift)[upper])}"))
    in_body = x.uncertainty.covariance(frame="body", order="rotation-first")[0]
    assert_close(in_body[:3, :3], turn, 1e-12)
    assert_close(MATRICES[0, :, :3] @ in_body[3:, 3:] @ MATRICES[0, :, :3].T, shift, 1e-12)
    assert ch.read(file(f"{header}\n{pose}")).uncertainty is None


@pytest.mark.parametrize("end", ["", " 0 0 0 1"])
def test_kitti_after_a_frame_number_or_a_time(file, end):
    def kitti(leads):
        return file("".join(f"{x} {line(m)}{end}\n" for x, m in zip(leads, MATRICES, strict=True)))

    path = kitti([1, 2, 4, 7])
    check(ch.read(path))
    assert ch.read(path, rate=10).seconds.tolist() == [0.1, 0.2, 0.4, 0.7]
    times = file("".join(f"{i}.5\n" for i in range(9)), "times.txt")
    assert ch.read(path, times=times).seconds.tolist() == [1.5, 2.5, 4.5, 7.5]
    assert ch.read(path, time_unit="ms").times_ns[-1] == 7_000_000
    assert ch.read(kitti([0, 0.1, 0.2, 0.3])).seconds.tolist() == [0, 0.1, 0.2, 0.3]
    with pytest.raises(ValueError, match="13 unnamed columns"):
        ch.read(file(line(np.arange(2.5, 15))))


def test_a_quaternion_before_the_position_is_no_tum(file):
    path = file("".join(line(i / 10, TURNS[i].as_quat(), POINTS[i]) + "\n" for i in range(4)))
    for format in (None, "tum", "euroc"):
        with pytest.raises(ValueError, match=r"unlike in TUM.*2 to 5 have unit length"):
            ch.read(path, format)
    check(ch.read(path, rotation="xyzw", columns="time=1,rotation=2,3,4,5,position=6,7,8"))


FIXES = np.array([[-33.85, 151.21, 20], [-33.86, 151.22, 35], [-33.2, 152.0, -4]])


@pytest.mark.parametrize(
    "names",
    [
        "latitude,longitude,altitude",
        "Lat (deg),Lon (deg),Height (m)",
        "gps_lat,gps_lng,gps_alt",
        "locationLatitude(WGS84),locationLongitude(WGS84),locationAltitude(m)",
    ],
)
def test_gps_becomes_east_north_up(file, names):
    pymap3d = pytest.importorskip("pymap3d")
    rows = "".join(line(i, x, separator=",") + "\n" for i, x in enumerate([[0, 0, 0], *FIXES]))
    path = file(f"time (s),{names}\n{rows}")
    for origin, zero in [(None, FIXES[0]), ("-33,151,5", [-33, 151, 5])]:
        with pytest.warns(DataWarning, match="1 row without a position"):
            found = read_positions(path, origin=origin)
        assert np.abs(found.positions.T - pymap3d.geodetic2enu(*FIXES.T, *zero)).max() < 1e-7
        assert (found.seconds.tolist(), found.origin) == ([1, 2, 3], tuple(zero))
    with pytest.raises(ValueError, match="read_positions"):
        ch.read(path)


def test_gps_beside_rotations_is_never_dropped_in_silence(file):
    path = file("t (s),lat,lon,alt,qw,qx,qy,qz\n0,0,10,0,1,0,0,0\n1,0,10,5,1,0,0,0\n")
    with pytest.warns(DataWarning, match=r"left out the columns 'lat', 'lon', 'alt'.*--origin"):
        assert not ch.read(path).has_positions
    assert np.abs(ch.read(path, origin="first").positions - [[0, 0, 0], [0, 0, 5]]).max() < 1e-8
    with pytest.raises(ValueError, match="--origin"):
        ch.read(path, origin="here")
    with pytest.raises(ValueError, match=r"line 2: 4712\.34 and 830\.1 are no latitude"):
        read_positions(file("t (s),lat,lon\n0,4712.34,830.1\n"))


@pytest.mark.parametrize(
    ("text", "options", "unit"),
    [
        ("time (s),x,y,z\n0,1,2,3", {}, None),
        ("Time (s);Northing (m);Easting (m);Elevation (m)\n0;2;1;3", {}, "m"),
        ("#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m]\n0,1,2,3", {}, "m"),
        ("0 100 200 300", {"columns": "time=1,position=2,3,4", "length_unit": "cm"}, "m"),
        ("0 1 2 3 0 0 0 1", {}, "m"),
    ],
)
def test_positions_alone(file, text, options, unit):
    found = read_positions(file(text), **options)
    assert (found.positions.tolist(), found.length_unit) == ([[1, 2, 3]], unit)
    assert found.times_ns.tolist() == [0]


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("", "walk.c3d", "C3D"),
        ("", "run.mat", "MATLAB"),
        ("", "cameras.bin", "COLMAP"),
        ("PathFileType\t4\n", "a.txt", "TRC"),
        ("VERTEX_SE3:QUAT 0 1 2 3 0 0 0 1\n", "a.txt", "g2o"),
        ("NO_OF_FRAMES\t1\nNO_OF_MARKERS\t1\n1\t2\t3\n", "a.tsv", "Qualisys's 3D"),
        ("header:\n  stamp:\n    sec: 1\n", "a.csv", "YAML of a ROS topic"),
        ("$GPGGA,1,2,3\n", "a.log", "NMEA"),
    ],
)
def test_a_known_format_that_is_not_read_is_named(file, text, name, words):
    with pytest.raises(ValueError, match=words):
        ch.read(file(text, name))


TUM_HEADER, POSE = "# timestamp tx ty tz qx qy qz qw\n", " 1 2 3 0 0 0 1\n"


@pytest.mark.parametrize(
    ("text", "options", "stated", "assumed"),
    [
        (f"{TUM_HEADER}0.5{POSE}", {}, "times in s, positions in m", ""),
        (f"{TUM_HEADER}# length unit: unknown\n0.5{POSE}", {}, "times in s", ""),
        (f"{TUM_HEADER}0.5{POSE}", {"length_unit": "mm", "rate": 5}, "", ""),
        (
            f"1403636579963555584.000000{POSE}",
            {"format": "tum", "rotation": "wxyz"},
            "positions in m",
            "the times are in ns, as only then are they dates from 2001 to 2096",
        ),
        (
            f"time_ms tx ty tz qx qy qz qw\n5{POSE}",
            {},
            "",
            "the format, from its columns' names, and so positions in m",
        ),
        (
            f"1 500{POSE}",
            {"columns": "time=1,2,rotation=6,7,8,9", "rotation": "xyzw"},
            "",
            "the second column of the time is in ns",
        ),
    ],
)
def test_only_what_a_format_supplied_counts_as_stated(tmp_path, text, options, stated, assumed):
    (tmp_path / "a.txt").write_text(text)
    rows = ch.io.read_recording(tmp_path / "a.txt", **options)
    assert ("".join(rows.stated), "".join(rows.assumed)) == (stated, assumed)


def test_units_that_are_assumed_for_a_file_of_times_and_for_heights(tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon,alt,qx,qy,qz,qw\n48.1,11.5,520,0,0,0,1\n")
    (tmp_path / "t.txt").write_text("0.25\n")
    rows = ch.io.read_recording(tmp_path / "a.csv", times=tmp_path / "t.txt", origin="first")
    assert rows.assumed == ["the times are in s, as they have fractions", "the heights are in m"]


@pytest.mark.parametrize(
    "row", ["{p} {q}", "{q} {p}", "{t} {p} {q} 0.1 0.2 0.3", "{t} {q} {p} 7", "{t} {q}"]
)
def test_the_columns_suggested_for_an_unnamed_quaternion_are_right(tmp_path, row):
    poses = ch.SE3.random(5, rng=0)
    cells = [
        [" ".join(map(str, x)) for x in own]
        for own in (poses.translation, poses.rotation.as_xyzw())
    ]
    lines = (row.format(t=i + 0.5, p=p, q=q) for i, (p, q) in enumerate(zip(*cells, strict=True)))
    (tmp_path / "a.txt").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="have unit length") as error:
        ch.read(tmp_path / "a.txt")
    columns = str(error.value).split("'")[1]
    found = ch.read(tmp_path / "a.txt", columns=columns, rotation="xyzw")
    assert found.poses.isclose(poses if "{p}" in row else poses.rotation).all()
    assert found.has_times == ("{t}" in row)


def test_opensim_tables_of_numbers_and_of_vectors(tmp_path):
    path = tmp_path / "a.mot"
    path.write_text("walk\nnRows=1\nendheader\ntime\ttilt\tlist\tturn\n  2\t  90\t  0\t  0\n")
    tr = ch.read(path, columns="tilt,list,turn", rotation="euler-zxy-intrinsic", angle_unit="deg")
    assert tr.seconds == 2
    assert tr.poses.isclose(ch.SO3.about_z(90, degrees=True)).all()
    path.write_text("DataType=Vec3\nendheader\ntime\tfoot\tshin\n2\t1,2,3\t4,5,6\n")
    assert ch.read_gyro(path, sensor="shin", angle_unit="rad").rates.tolist() == [[4, 5, 6]]


@pytest.mark.parametrize(
    ("position", "turn"), [("t_wo", "q_wo"), ("p_WS_W", "q_WS"), ("root_pos_w", "root_quat_w")]
)
def test_a_position_and_a_quaternion_that_name_their_frames(tmp_path, position, turn):
    def read(rotation):
        names = [f"{position}_{x}" for x in "xyz"] + [f"{rotation}_{x}" for x in "wxyz"]
        (tmp_path / "a.csv").write_text(",".join(names) + "\n1,2,3,1,0,0,0\n")
        return ch.read(tmp_path / "a.csv")

    assert read(turn).positions.tolist() == [[1, 2, 3]]
    for other in "q", "q_SW":
        with pytest.raises(ValueError, match="cannot tell a position"):
            read(other)


def test_the_time_of_day_goes_on_past_midnight(tmp_path):
    def write(*times):
        rows = "".join(f"{time},1,0,0,0,walk\n" for time in times)
        (tmp_path / "a.csv").write_text(f"Time,qw,qx,qy,qz,note\n{rows}")
        return tmp_path / "a.csv"

    path = write("23:59:59.75", " 00:00:00", "00:00:00.25")
    convert_file(path, tmp_path / "b.csv", reading={})
    for each in path, tmp_path / "b.csv":
        assert ch.read(each).seconds.tolist() == [86399.75, 86400, 86400.25]
    # This may be a clock of twelve hours, or the next day.
    with pytest.raises(ValueError, match=r"line 3.*started again"):
        ch.read(write("12:59:59", "01:00:00"))
    assert ch.read(tmp_path / "a.csv", counter="wraps").seconds[1] == 25 * 3600


def test_fixes_that_are_the_only_numbers_of_their_rows(tmp_path):
    rows = "2024-01-31T12:00:00Z,0,30\n2024-01-31T12:00:01Z,0,30.001\n"
    (tmp_path / "a.csv").write_text(f"time,lat,lon\n{rows}")
    east = ch.read_positions(tmp_path / "a.csv").positions[1, 0]
    assert east == pytest.approx(6378137 * np.sin(np.radians(0.001)))


def test_opensim_s_speeds_are_no_positions(file):
    rows = "\nendheader\ntime\tpelvis_tx\tpelvis_ty\tpelvis_tz\n0\t1\t2\t3\n"
    assert ch.read_positions(file("Coordinates" + rows)).positions.tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match=r"may be speeds.*columns='position=2,3,4'"):
        ch.read_positions(path := file("Speeds" + rows))
    assert len(ch.read_positions(path, columns="position=2,3,4")) == 1


def test_a_header_with_names_that_are_units_too(tmp_path):
    (tmp_path / "a.csv").write_text("secs,nsecs,xo,yo,zo,wo\n7,5,0,0,0,1\n")
    tr = ch.read(tmp_path / "a.csv", columns="xo,yo,zo,wo", rotation="xyzw")
    assert tr.times_ns.tolist() == [7_000_000_005]
