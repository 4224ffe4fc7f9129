"""The README and the how-to pages print what they show, and find what the samples hold."""

import re
import shutil

import numpy as np
import pytest

import chasles as ch
from chasles import SE3
from docs.transcripts import BLOCK, PAGES, ROOT, agrees, run_command, run_page
from examples import simulate

BY_NAME = {page.stem: page for page in PAGES}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a page in an empty folder, check its shown output, and give its variables."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")

    def run(name):
        steps, variables = run_page(BY_NAME[name].read_text())
        assert steps
        for step in steps:
            assert agrees(step.shown, step.printed), (
                f"{step.source}\nprints\n{step.printed}\nSee python -m docs.refresh --text {name}"
            )
        return variables

    return run


def printed(line):
    return run_command(f"chasles {line}")[1]


def test_every_page_has_a_test_and_a_small_picture():
    for name, page in BY_NAME.items():
        assert f"test_{name.lower()}" in globals()
        picture = page.parent / re.search(r"!\[.+?\]\((.+?)\)", page.read_text())[1]
        assert picture.stat().st_size < 100_000


def test_readme(follow):
    follow("README")


def test_slam(follow):
    from evo.core import metrics, sync
    from evo.tools.file_interface import read_tum_trajectory_file as read

    result = follow("slam")["result"]
    pair = sync.associate_trajectories(read("sample/groundtruth.tum"), read("sample/slam.tum"))
    pair[1].align(pair[0])
    ape = metrics.APE()
    ape.process_data(pair)
    assert result.position_rmse == pytest.approx(ape.get_all_statistics()["rmse"], rel=1e-9)

    ch.read("sample/slam.tum").shifted(1000).write("late.tum")
    assert "no times are within 0.01 s" in printed("compare late.tum sample/groundtruth.tum")


def test_camera(follow):
    page = follow("camera")
    calibration, camera, hand = page["calibration"], page["camera"], page["hand"]
    assert page["camera_in_hand"].isclose(simulate.CAMERA_MOUNT, atol=1e-3)
    assert calibration.world.isclose(simulate.BOARD, atol=1e-3)
    assert calibration.time_offset == pytest.approx(-simulate.CAMERA_DELAY, abs=1e-3)

    camera.inv().write("board.tum")
    refusal = printed("calibrate board.tum sample/hand.tum")
    assert "no constant frames make the orientations agree" in refusal
    assert agrees(
        printed("calibrate board.tum sample/hand.tum --inverted"),
        printed("calibrate sample/camera.tum sample/hand.tum"),
    )

    # A robot that stops for eight pictures, with the board in its hand and the camera fixed.
    stops, fixed = hand.poses[::375], SE3.exp([0.3, 2, 0.1, 1, 0, 0.5])
    board_in_camera = fixed.inv() @ stops @ simulate.CAMERA_MOUNT
    found = ch.calibrate(ch.Trajectory(board_in_camera), ch.Trajectory(stops))
    assert found.world.isclose(fixed, atol=1e-6)


def test_mistake(follow):
    truth = follow("mistake")["truth"]
    errors = ch.compare(ch.read("repaired.tum"), truth, align="none")
    # The noise alone leaves √3 times 0.003 rad and 0.01 m.
    assert errors.angle_rmse < 0.006
    assert errors.position_rmse < 0.02


def test_joints(follow):
    page = follow("joints")
    knee, truth = page["knee"], simulate.knee_angles(page["knee"].seconds)
    assert np.abs(knee.angles - truth).max() < 1.5
    assert page["strides"].mean[:, 0].min() == pytest.approx(-60, abs=2)

    log = ch.read_imu("sample/shank.csv", mag=False)
    shank = ch.imu.orientation(log).trajectory.lowpass(6)
    with pytest.raises(ValueError, match="heading is unknown"):
        ch.joint_angles(page["thigh"], shank, "zxy", axes="intrinsic")


def test_network(follow):
    page = follow("network")
    assert page["history"][0] > 100
    assert page["errors"].median() < 1
    assert page["distance"] < 0.05


def test_ik(follow):
    import pinocchio

    page = follow("ik")
    model = pinocchio.buildModelFromUrdf("sample/arm.urdf")
    data = model.createData()
    for q, target in [(page["result"].q, page["target"]), (page["path"].q[-1], page["line"][-1])]:
        pinocchio.framesForwardKinematics(model, data, q)
        reached = data.oMf[model.getFrameId("tool")].homogeneous
        np.testing.assert_allclose(reached, target.as_matrix(), atol=2e-6)


def test_the_advice_on_missed_paths_takes_a_panda_along_the_line(data):
    """Its default solution for the first point has a joint on its limit."""
    section = BY_NAME["ik"].read_text().partition("## If a path is missed")[2]
    ends = SE3.from_parts(ch.SO3.about_y(np.pi), [[0.4, -0.3, 0.3], [0.4, 0.3, 0.3]])
    arm = ch.Chain.from_urdf(data / "urdf" / "panda.urdf")
    line = ch.interpolate(*ends, np.linspace(0, 1, 50))
    page = {"np": np, "arm": arm, "line": line}
    exec(BLOCK.search(section)["python"].replace('"tool"', '"panda_hand"'), page)
    reached = arm.forward(page["paths"].q[:, page["best"]], "panda_hand")
    assert reached.isclose(line, atol=1e-5).all()
