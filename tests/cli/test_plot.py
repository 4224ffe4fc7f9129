import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from chasles.cli import chasles

SAMPLE = Path(__file__).parents[2] / "examples" / "sample.tum"
URDF = """<robot name="r"><link name="a"/><link name="b"/>
<joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint></robot>"""
BVH = """HIERARCHY ROOT hip { OFFSET 0 0 0 CHANNELS 1 Zrotation End Site { OFFSET 0 1 0 } }
MOTION
Frames: 2
Frame Time: 0.1
0
90
"""


@pytest.fixture
def plot(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "in.tum")
    return lambda arguments: CliRunner().invoke(chasles, f"plot {arguments}")


def figures_in(path):
    return Path(path).read_text(encoding="utf-8").split("<figcaption>")[1:]


def test_a_trajectory_gets_five_figures(plot):
    assert plot("in.tum --angles euler-zxz-extrinsic").stdout == "Wrote in.html\n"
    titles = ["Path", "Position", "unit sphere", "extrinsic zxz", "Angular velocity"]
    for title, figure in zip(titles, figures_in("in.html"), strict=True):
        assert title in figure


def test_several_files_share_figures_under_their_names(plot):
    shutil.copy(SAMPLE, "other.tum")
    assert plot("in.tum other.tum -o both.html --up -y").exit_code == 0
    path, position, difference, *rest = figures_in("both.html")
    assert all('"other.tum"' in each and '"in.tum"' in each for each in [path, position, *rest])
    assert "Difference from in.tum" in difference


def test_two_gps_logs_count_from_one_place(plot):
    rows = [f"{t},47,{8 + t / 1e4},400\n" for t in range(20)]
    for name, part in [("whole.csv", rows), ("late.csv", rows[10:])]:
        Path(name).write_text("time (s),latitude,longitude,altitude\n" + "".join(part))
    assert plot("whole.csv late.csv").exit_code == 0
    _, _, difference = figures_in("whole.html")
    packed = json.loads(re.search(r'"y":({.*?})', difference)[1])["bdata"]
    assert np.frombuffer(base64.b64decode(packed)) == pytest.approx([0] * 10, abs=1e-6)
    assert "east, north and up from latitude 47.0" in Path("whole.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "text", "sign"),
    [
        ("robot.urdf", URDF, '"text":["a","b"]'),
        ("clip.BVH", BVH, '"Play"'),
        ("imu.csv", "time (s),gyro x (deg/s),gyro y (deg/s),gyro z (deg/s)\n0,1,2,3\n", "gyro"),
    ],
)
def test_other_kinds_of_file(plot, name, text, sign):
    Path(name).write_text(text)
    assert plot(f"{name} -o out.html").exit_code == 0
    (figure,) = figures_in("out.html")
    assert sign in figure


def test_what_reading_changes_is_noted(plot):
    Path("twice.tum").write_text("".join(f"{t} 0 0 0 0 0 0 1\n" for t in (1.5, 2.5, 2.5)))
    assert "kept the last of each" in plot("twice.tum --repeated last").stderr


def test_nothing_is_overwritten_unasked(plot):
    Path("in.html").write_text("mine")
    assert "--force" in str(plot("in.tum").exception)
    assert "also an input" in plot("in.html --force").stderr
    assert "must end in .html" in str(plot("in.tum -o other.tum --force").exception)
    assert Path("in.html").read_text() == "mine"
    assert plot("in.tum --force").exit_code == 0


def test_bad_input_leaves_no_page(plot):
    Path("bad.txt").write_text("nothing to see\n")
    assert isinstance(plot("bad.txt").exception, ValueError)
    assert "takes Euler angles" in plot("in.tum --angles wxyz").stderr
    assert not list(Path().glob("*.html"))


@pytest.mark.parametrize(
    "name",
    [
        "trajectories/kitti_00_orb.txt",
        "trajectories/euroc_v1_02_estimate.txt",
        "imu/euroc_v1_02_imu0.csv",
        "imu/optitrack_motive_rigid_body.csv",
        "urdf/solo12.urdf",
        "bvh/mixed_orders_30fps.bvh",
    ],
)
def test_real_files(plot, data, name):
    assert plot(f"'{data / name}' -o out.html").exit_code == 0
    assert figures_in("out.html")
