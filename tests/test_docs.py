"""The reference pages' examples that need files. Those in `pycon` blocks run as doctests."""

import os
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import chasles as ch
from docs.transcripts import run_command
from tests.kinematics.robots import BIPED
from tests.support.bags import write_bag
from tests.support.graphs import generated
from tests.support.movement import write_movements

ROOT = Path(__file__).parents[1]
BLOCKS = [
    pytest.param(*block, id=f"{page.stem}-{i}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for i, block in enumerate(re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL))
]
# CI itself installs and makes, and the explorer, which never returns, has tests of its own.
RUN_ELSEWHERE = ("pip ", "make ", "chasles explore")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with chdir(folder):
        write_samples(folder)
    return folder


@pytest.fixture
def folder(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))


def write_samples(folder):
    """Write every file that an example names."""
    shutil.copytree(ROOT / "examples", "examples")
    tr = ch.read("examples/sample.tum")
    Path("poses").mkdir()
    Path("sequences/00").mkdir(parents=True)
    for name in ("groundtruth.txt", "slam.txt", "camera.txt", "imu.tum"):
        tr.write(name, "tum")
    for name in ("mocap.csv", "imu.txt", "px4.csv"):
        tr.write(name, "csv")
    drive = ch.Trajectory(
        ch.SE3.from_parts(tr.rotations, 12 * tr.positions), times_ns=tr.times_ns, length_unit="m"
    )
    Path("runs").mkdir()
    for name, kind in [("vio.txt", "tum"), ("groundtruth.csv", "csv")]:
        drive.write(name, kind)
    for name in ("00.txt", "runs/a.txt", "runs/b.txt"):
        np.savetxt(name, drive.poses.as_matrix()[:, :3].reshape(-1, 12))
    np.savetxt("T_imu_camera.txt", tr.poses[9].as_matrix())
    np.savetxt("poses/00.txt", tr.poses.as_matrix()[:, :3].reshape(-1, 12))
    np.savetxt("sequences/00/times.txt", tr.seconds)
    np.savetxt("quaternions.txt", tr.rotations.as_xyzw())
    Path("angles.csv").write_text("roll (deg),pitch (deg),yaw (deg)\n1,2,3\n2,3,4\n")
    Path("imu.csv").write_text("t (s),gyro x (rad/s),gyro y (rad/s),gyro z (rad/s)\n0,1,2,3\n")
    Path("swing.bvh").write_text(BIPED)
    write_movements(folder)
    generated(ch.SE2, 30, np.random.default_rng(0))[0].write("map.g2o")
    shutil.move(write_bag(folder, "mcap"), "run.mcap")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_example(language, code, monkeypatch):
    if language == "python":
        names = {"ch": ch}
        exec(code, names)
        assert set(re.findall(r"^(\w+) =", code, re.MULTILINE)) < set(names)
        return
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr("click.launch", lambda _: 0)
    for line in (line for line in code.splitlines() if not line.startswith(RUN_ELSEWHERE)):
        if output := re.match(r"chasles convert \w\S+ (\w\S+)", line):
            Path(output[1]).unlink(missing_ok=True)
        status, printed = run_command(line)
        assert status == ("faulty" in line), (line, printed)
