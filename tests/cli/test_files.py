import csv
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import chasles as ch
from chasles.cli import display, main
from chasles.io import read_positions, source
from chasles.io.reading import read_each
from tests.support.backends import assert_close

EXAMPLES = Path(__file__).parents[2] / "examples"
SAMPLE = EXAMPLES / "sample.tum"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("in.tum").write_bytes(SAMPLE.read_bytes())

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["chasles", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def rows_of(path):
    return list(csv.reader(Path(path).read_text().splitlines(keepends=True)))


def test_the_sample_is_what_its_generator_makes():
    made, stored = runpy.run_path(EXAMPLES / "make_sample.py")["sample"](), ch.read(SAMPLE)
    assert (made.times_ns == stored.times_ns).all()
    assert made.poses.isclose(stored.poses).all()


def test_info(run):
    facts = json.loads(run("info in.tum --json")[1])
    assert (facts["format"], facts["samples"], facts["start_ns"]) == ("tum", 61, 17 * 10**17)
    assert facts["path_length"] == pytest.approx(np.hypot(4 * np.pi, 1.2), rel=2e-3)
    assert "61 poses" in run("info in.tum")[1]
    Path("gyro.csv").write_text(
        "t (ms),wx (deg/s),wy (deg/s),wz (deg/s)\n0,1,2,3\n5,1,2,3\n5,1,2,3\n"
    )
    _, out, err = run("info gyro.csv")
    assert "3 angular rates" in out
    assert "200 Hz" in out
    assert err == "Note: gyro.csv: 1 row with a repeated time (line 4): kept all\n"


def test_sensor_loggers_vectors_are_rates_only_where_the_name_says_so(run):
    for name in ("Accelerometer.csv", "Gyroscope.csv", "walk.csv"):
        Path(name).write_text("time,seconds_elapsed,z,y,x\n1700000001500000000,0.1,3,2,1\n")
    assert "1 angular rates" in run("info Gyroscope.csv")[1]
    assert "may be any vector" in run("info Accelerometer.csv")[2]
    assert "may be any vector" in run("info walk.csv")[2]
    assert "1 angular rates" in run("info walk.csv --angle-unit rad")[1]
    with pytest.raises(ValueError, match="may be any vector"):
        ch.read_gyro("Accelerometer.csv")
    assert run("resample in.tum out.tum --at Accelerometer.csv --method cubic")[0] == 0
    assert ch.read("out.tum").times_ns.tolist() == [1700000001500000000]


def test_convert_between_formats(run):
    assert run("convert in.tum a.csv --to euroc")[0] == run("convert a.csv 2024.tum")[0] == 0
    assert (ch.read("2024.tum").times_ns == ch.read(SAMPLE).times_ns).all()
    result = json.loads(run("convert a.csv b.txt --to kitti --json")[1])
    assert result["notes"] == ["b.txt: kitti holds no times, so they were left out"]
    assert ch.read("b.txt").poses.isclose(ch.read(SAMPLE).poses).all()


@pytest.mark.parametrize("block_size", [source.BLOCK_BYTES, 100])
def test_a_table_keeps_its_rows_and_other_columns(run, monkeypatch, block_size):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_size)
    Path("in.csv").write_text(
        "id;t (ms);qw;qx;qy;qz;load;note\n"
        '007;20;0,6;0;0;0,8;-1,50;"a; b, c"\n008;30;;;;;2;lost\n\n'
        "009;10;1;0;0;0;3;=1+1\n010;10;0;0;0;1;4;again\n"
    )
    status, _, err = run("convert in.csv out.csv --to rotvec --degrees --repeated first")
    header, *rows = rows_of("out.csv")
    assert (status, err.count("Note")) == (0, 3)
    assert header == ["id", "t (ms)", *(f"rotvec_{x} (deg)" for x in "xyz"), "load", "note"]
    assert float(rows[0].pop(4)) == pytest.approx(np.degrees(2 * np.arccos(0.6)))
    assert rows == [
        ["007", "20", "0.0", "0.0", "-1.50", "a; b, c"],
        ["008", "30", "", "", "", "2", "lost"],
        ["009", "10", "0.0", "0.0", "0.0", "3", "'=1+1"],
    ]
    assert "left out the columns 'id', 'load', 'note'" in run("convert in.csv out.tum")[2]


def test_a_converted_table_reads_back_without_the_options(run):
    Path("in.txt").write_text(
        "// Sample rate: 50Hz\nhead x\thead y\thead z\ta\tb\tc\td\n"
        + "10\t20\t30\t0.6\t0\t0\t0.8\n" * 2
    )
    options = {
        "rotation": "wxyz",
        "columns": "position=1,2,3,rotation=a,b,c,d",
        "length_unit": "mm",
    }
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    assert run(f"convert in.txt out.csv --to matrix --inverted {flags}")[0] == 0
    back, expected = ch.read("out.csv"), ch.read("in.txt", inverted=True, **options)
    assert back.seconds.tolist() == [0, 0.02]
    assert_close(back.poses.as_matrix(), expected.poses.as_matrix(), 1e-15)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,t2,qx,qy,qz,qw\n0.5,7.5,0,0,0,1", {"columns": "time=t2"}),
        ("%time,field.header.stamp,qx,qy,qz,qw\n5,6,0,0,0,1", {"rate": 1}),
        ("time,qx,qy,qz,qw\n45000.25,0,0,0,1", {"time_unit": "days"}),
        (
            "0,1,2,3\n7,1,0,0",
            {"first_row": "header", "columns": "2,3,4", "rotation": "mrp", "rate": 1},
        ),
        (",qx,qy,qz,qw\n2024-01-01 10:00:00.5,0,0,0,1", {}),
        ("t,x (mm),y (mm),qx,qy,qz,qw\n0,1,2,0,0,0,1", {"columns": "position=x,y"}),
        ("t,a,b,qx,qy,qz,qw\n0,1,2,0.6,0,0,0.8", {"columns": "position=a,b", "inverted": True}),
        ("t,pos0,pos1,pos2,qx,qy,qz,qw\n0,1,2,3,0,0,0,1", {}),
    ],
)
def test_a_converted_table_keeps_the_chosen_times_and_positions(run, text, options):
    Path("in.csv").write_text(text)
    flags = [f"--{name.replace('_', '-')} {'' if x is True else x}" for name, x in options.items()]
    assert run(f"convert in.csv out.csv {' '.join(flags)}")[0] == 0
    back, expected = ch.read("out.csv"), ch.read("in.csv", **options)
    assert back.times_ns.tolist() == expected.times_ns.tolist()
    assert_close(back.poses.as_matrix(), expected.poses.as_matrix(), 1e-15)


def test_a_row_without_its_position_keeps_its_rotation(run):
    Path("in.csv").write_text(
        "t,x,y,z,qx,qy,qz,qw\n0.5,1,2,3,0,0,0,1\n0.6,,,,1,0,0,0\n0.7,,,,0,0,0,0\n0.8,4,5,6,,,,\n"
    )
    assert run("convert in.csv out.csv --to wxyz")[0] == 0
    assert [",".join(row) for row in rows_of("out.csv")[2:]] == [
        "0.6,,,,0.0,1.0,0.0,0.0",
        "0.7,,,,,,,",
        "0.8,4,5,6,,,,",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "# color images\n# timestamp filename\n1700000001.5 rgb/1700000001.5.png\n",
        "#timestamp [ns],filename\n1700000001500000000,1700000001500000000.png\n",
    ],
)
def test_resampling_at_a_list_of_images(run, text):
    Path("images.txt").write_text(text)
    assert run("resample in.tum out.tum --at images.txt")[0] == 0
    assert ch.read("out.tum").times_ns.tolist() == [1700000001500000000]


def test_thousands_do_not_become_decimals(run):
    Path("in.csv").write_text("t;qx;qy;qz;qw;load\n0,5;0,6;0;0;0,8;1.250\n")
    assert "line 2: '1.250' in column 6 is ambiguous" in run("convert in.csv out.csv")[2]
    assert [x.name for x in Path().iterdir() if "out" in x.name] == []


def test_only_force_replaces_a_file(run):
    status, _, err = run("convert in.tum in.tum --to csv")
    assert (status, Path("in.tum").read_bytes()) == (2, SAMPLE.read_bytes())
    assert "--force" in err
    assert run("convert in.tum in.tum --to csv --force")[0] == 0
    assert rows_of("in.tum")[0][4] == "qx"
    assert [x.name for x in Path().iterdir()] == ["in.tum"]


def test_resample_and_compare(run):
    assert (
        json.loads(run("resample in.tum even.txt --rate 200 --method cubic --json")[1])["rows"]
        == 1201
    )
    even = ch.read("even.txt")
    assert set(np.diff(even.times_ns)) == {5_000_000}
    assert np.abs(np.hypot(*even.positions.T[:2]) - 2).max() < 1e-3
    assert "1 outside" in run("resample even.txt back.csv --at in.tum")[2]
    result = json.loads(run("compare back.csv in.tum --json --scale")[1])
    assert result["pairs"] == 60
    assert result["position_rmse"] < 1e-5
    shifted = run("compare back.csv in.tum --offset 0.1 --align none")[1].splitlines()
    assert float(shifted[2].split()[2]) == pytest.approx(np.hypot(4 * np.pi, 1.2) / 60, rel=0.02)
    Path("times.txt").write_text("1700000001.5\n1700000002.000000001\n")
    run("resample in.tum two.tum --at times.txt")
    assert (ch.read("two.tum").times_ns % 10**10).tolist() == [1_500_000_000, 2_000_000_001]


def test_a_progress_bar_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(display, "QUIET_SECONDS", 0)
    assert run("info in.tum")[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    err = run("info in.tum")[2]
    assert "Reading in.tum" in err
    assert "100%" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info missing.txt", "missing.txt"),
        ("info .", "folder"),
        ("info arm.urdf", "from_urdf"),
        ("convert walk.bvh out.tum", "read_bvh"),
        ("convert q.csv out.csv --from wxyz --rotation xyzw", "--from or --rotation"),
        ("resample in.tum out.tum --rate 5 --method linear", "'cubic'"),
        ("convert in.tum", "IN and OUT"),
        ("convert in.tum out.txt", "--to"),
        ("convert in.tum out.txt --to tun", "or a format"),
        ("convert in.tum out.tum --to wxyz", "tum holds its rotations as xyzw"),
        ("convert in.tum no/out.tum", "does not exist"),
        ("convert --from wxyz --topic a 1 0 0 0", "--topic is for files"),
        ("resample in.tum out.tum", "--rate or --at"),
        ("resample in.tum out.tum --rate -1", "above 0"),
        ("resample q.csv out.tum --rate 5 --rotation wxyz", "(--input-rate)"),
        ("resample twice.tum out.tum --rate 5", "twice.tum, line 2: the time is repeated"),
        ("compare in.tum q.csv", "(--reference-rotation wxyz)"),
        ("compare q.csv in.tum", "(--rotation wxyz)"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, arguments, message):
    Path("q.csv").write_text("q0,q1,q2,q3\n1,0,0,0\n")
    Path("twice.tum").write_text("0 1 2 3 0 0 0 1\n" * 2)
    status, out, err = run(arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize(
    "text",
    [
        "t,roll,pitch,yaw\n0,1,2,3\n1,1,2,3",
        "t,q0,q1,q2,q3\n0,1,0,0,0\n20000000000000,1,0,0,0",
        "SampleTimeFine,Euler_X,Euler_Y,Euler_Z\n120000,1,2,0\n120167,1,2,0",
        "20000000000000 0.6 0 0 0.8 5 6 7\n20000050000000 0.6 0 0 0.8 5 6 7",
        "1403715529112143517,1,2,3,1,0,0,0",
        "0.5 1 0 0 0",
        "0.5 1 2",
        "0,1,2\n10,20,30",
        "time,qw,qx,qy,qz\n45000.5,1,0,0,0",
        "body,qw,qx,qy,qz\nleft foot,1,0,0,0\nright foot,1,0,0,0",
        "left foot qw,left foot qx,left foot qy,left foot qz,b qw,b qx,b qy,b qz\n1,0,0,0,1,0,0,0",
        "x,y,qw,qx,qy,qz\n1,2,1,0,0,0",
        "t (s),x,y,z\n0,1,2,3",
        "Sample rate: 1\nFrame,qw,qx,qy,qz\n60000,1,0,0,0\n0,1,0,0,0",
        "# order: wxyz\n0 1 2 3 1 0 0 0",
    ],
)
def test_advice_works_when_it_is_typed(run, text):
    Path("a.txt").write_text(text)
    typed = []
    while (result := run(f"info a.txt {' '.join(typed)}"))[0]:
        advice = re.findall(r"\((--[a-z-]+ [^)]+)\)", result[2].partition("; if")[0])
        assert advice, result[2]
        assert not {x.split()[0] for x in advice} & {x.split()[0] for x in typed}, result[2]
        typed += advice
    assert typed


@pytest.mark.parametrize(
    "flags",
    [
        "--angle-unit deg",
        "--length-unit mm",
        "--time-unit ms",
        "--rate 5 --time-unit ms",
        "--counter wraps",
        "--first-row header",
        "--origin first",
        "--sensor a",
        "--sheet a",
        "--topic a",
        "--repeated first",
        "--sort",
        "--degrees",
    ],
)
def test_an_option_without_effect_is_an_error(run, flags):
    Path("a.csv").write_text("qw,qx,qy,qz\n1,0,0,0\n")
    status, _, err = run(f"convert a.csv out.csv {flags}")
    assert (status, Path("out.csv").exists()) == (2, False)
    assert re.findall(r"--[a-z-]+", flags)[-1] in err
    assert "leave" in err


def test_an_option_need_suit_only_one_of_several_files(run):
    Path("q.csv").write_text("t (s),q0,q1,q2,q3\n0,1,0,0,0\n")
    Path("w.csv").write_text("t (s),wx,wy,wz\n0,1,2,3\n")
    found = read_each(["q.csv", "w.csv"], rotation="wxyz", angle_unit="deg")
    assert [(x.rotation, x.degrees) for x in found] == [("wxyz", False), ("gyro", True)]
    with pytest.raises(ValueError, match="--length-unit"):
        read_each(["q.csv", "w.csv"], rotation="wxyz", angle_unit="deg", length_unit="m")


def test_info_lists_what_it_assumed_and_states_no_false_unit(run):
    Path("a.txt").write_text("0.5 1 2 3 0 0 0 1\n")
    assert json.loads(run("info a.txt --json")[1])["assumed"] == [
        "the format, from 8 unnamed columns, and so times in s, positions in m, rotations as xyzw"
    ]
    assert "assumed" not in run("info a.txt --format tum")[1]
    Path("a.csv").write_text(
        "time,x,y,z,qw,qx,qy,qz,\x1b[2J\n0.5,0,0,0,1,0,0,0,1\n0.6,3,4,0,1,0,0,0,1\n"
    )
    out = run("info a.csv")[1]
    assert "5 (the unit is not stated)" in out
    assert "assumed     the times are in s" in out
    assert r"\x1b[2J" in out
    for target in ("b.csv", "b.tum", "b.euroc"):
        run(f"convert a.csv {target}")
        assert ch.read(target).length_unit is None
        assert "positions in" not in run(f"info {target}")[1]
    assert "kitti means metres" in run("transform a.csv b.kitti --scale 2")[2]
    assert (
        "assumed     the format, from 12 unnamed columns, and so positions in m"
        in run("info b.kitti")[1]
    )


def test_a_reference_of_positions_alone(run):
    tr = ch.read(SAMPLE)
    rows = (
        f"{t},{x},{y},{z}"
        for t, (x, y, z) in zip(tr.times_ns, 1000 * tr.positions + 5, strict=True)
    )
    Path("prism.csv").write_text("\n".join(["t (ns),x (mm),y (mm),z (mm)", *rows]))
    assert "61 positions" in run("info prism.csv")[1]
    assert run("convert prism.csv metres.csv")[0] == 0
    assert_close(read_positions("metres.csv").positions, tr.positions + 0.005, 1e-14)
    assert run("convert prism.csv out.tum")[0] == 2


def test_a_colmap_model_that_was_stored_from_camera_to_world(run):
    Path("images.txt").write_text("1 1 0 0 0 1 2 3 1 a.png\n\n")
    assert run("convert images.txt a.csv --not-inverted")[0] == 0
    assert run("convert images.txt b.csv")[0] == 0
    assert ch.read("a.csv").positions.tolist() == [[1, 2, 3]]
    assert ch.read("b.csv").positions.tolist() == [[-1, -2, -3]]
