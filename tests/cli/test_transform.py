import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from evo.tools.file_interface import read_tum_trajectory_file

import chasles as ch
from chasles import SE3, SO3
from chasles.cli.resample import resample
from chasles.cli.transform import transform
from tests.support.backends import assert_close

TIMES = 1_700_000_000_000_000_001 + 10**7 * np.arange(20)
POSES = SE3.random(20, rng=0)
X = SE3.from_parts(SO3.about_z(np.pi / 2), [1, -2, 3])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ch.Trajectory(POSES, times_ns=TIMES, length_unit="m").write("in.tum")
    np.savetxt("x.txt", X.as_matrix(), header="body to camera")
    Path("x.json").write_text(json.dumps(X.as_matrix().tolist(), indent=1))


def run(options, source="in.tum", target="out.tum"):
    CliRunner().invoke(transform, f"{source} {target} {options}", catch_exceptions=False)
    return ch.read(target)


@pytest.mark.parametrize(
    "pose",
    [
        "'xyz=1,-2,3 xyzw=0,0,1,1'",
        "'wxyz = [1, 0, 0, 1], xyz = (1, -2, 3)'",
        "'euler-zyx-intrinsic=90,0,0 deg xyz=1,-2,3'",
        f"xyz=1,-2,3,rotvec=0,0,{np.pi / 2}rad",
        "0,-1,0,1,1,0,0,-2,0,0,1,3",
        "x.txt",
        "x.json",
    ],
)
def test_each_way_to_give_a_pose(pose):
    found = run(f"--body {pose}")
    assert_close(found.poses.as_matrix(), POSES.as_matrix() @ X.as_matrix(), 1e-14)
    assert (found.length_unit, found.times_ns.tolist()) == ("m", TIMES.tolist())


def test_against_evo():
    theirs = read_tum_trajectory_file("in.tum")
    theirs.scale(2.5)
    theirs.transform(np.linalg.inv(X.as_matrix()), right_mul=True)
    theirs.transform(X.as_matrix())
    found = run("--scale 2.5 --body x.txt --invert-body --world x.txt")
    assert_close(found.poses.as_matrix(), np.array(theirs.poses_se3), 1e-13)


def test_the_axes_change_last():
    found = run("--body x.txt --from-first --world-axes ned:enu --body-axes frd:flu")
    moved = (POSES[0] @ X).inv() @ POSES @ X
    assert_close(found.positions, moved.translation[:, [1, 0, 2]] * [1, 1, -1], 1e-13)


@pytest.mark.parametrize(
    ("option", "first"),
    [("--offset -1700000000.000000002", -1), ("--start-at 0", 0), ("--offset 0", TIMES[0])],
)
def test_the_clock_moves_to_the_nanosecond(option, first):
    assert np.array_equal(run(option).times_ns, TIMES - TIMES[0] + first)


def test_rotations_alone_hidden_poses_and_image_names_survive():
    turns = SO3.from_rotvec([[np.nan] * 3, [0, 0, 1], [0, 0, 1.5]], invalid="nan")
    ch.Trajectory(turns, seconds=range(3)).write("turns.csv")
    found = run("--from-first --world x.txt", "turns.csv", "out.csv")
    np.testing.assert_allclose(found.rotations.angle()[-2:], np.pi / 2 + np.array([0, 0.5]))
    assert len(found) == len(ch.read("turns.csv"))
    ch.Trajectory(POSES[:2]).write("a.json", names=["left.png", "right.png"])
    run("--scale 2", "a.json", "b.json")
    assert "right.png" in Path("b.json").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "say what to change"),
        ("--body 1,2,3,0,0,0,1", "there are 7 numbers: name the parts"),
        ("--body missing.txt", "neither a number nor a file"),
        ("--body euler-zyx-intrinsic=90,0,0", "write deg or rad"),
        ("--body xyz=1,2", "takes 3 numbers"),
        ("--body xyz=1,2,nan", "NaN in the translation"),
        ("--body 'xyzw=0,0,0,1 wxyz=1,0,0,0'", "one rotation"),
        ("--body 1,0,0,0,0,1,0,0,0,0,1,0,1,2,3,1", "row"),
        ("--invert-world --scale 2", "needs --world"),
        ("--scale -1", "positive"),
        ("--offset nan", "not a number of seconds"),
        ("--offset 9e9", "292 years"),
        ("--world-axes enu", "as in ned:enu"),
        ("--world-axes ros:unity", "--world-axes ros:unity --body-axes ros:unity"),
    ],
)
def test_bad_options_are_named_and_write_nothing(options, message):
    result = CliRunner().invoke(transform, f"in.tum out.tum {options}")
    assert message in result.stderr + str(result.exception)
    assert not Path("out.tum").exists()


@pytest.mark.parametrize("format", ["csv", "openvins"])
def test_covariances_follow_into_the_format_that_they_came_in(format):
    variances = np.diag(np.arange(1.0, 7))
    spread = ch.Gaussian(POSES, variances, frame="body", order="rotation-first")
    ch.Trajectory(spread, times_ns=TIMES, length_unit="m").write("in.txt", format)
    turned = run("--world 'xyz=1,-2,3 xyzw=0,0,1,1' --scale 2", "in.txt", "out.txt")
    CliRunner().invoke(resample, "in.txt same.txt --at in.tum", catch_exceptions=False)
    for found, scale in [(turned, 4), (ch.read("same.txt"), 1)]:
        in_body = found.uncertainty.covariance(frame="body", order="rotation-first")
        assert_close(in_body, [variances * np.repeat([1, scale], 3)] * 20, 1e-12)
    assert ch.io.read_recording("out.txt").format == format
