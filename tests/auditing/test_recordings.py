"""Real recordings, as they are and with planted faults."""

import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import chasles as ch
from benchmarks.audit_rates import FAULTS, Samples, plant
from benchmarks.calibration import paired, read_rig

pytestmark = pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
PAIRS = {
    "tum": ("tum_fr1_xyz_rgbdslam.txt", "tum_fr1_xyz_groundtruth.txt"),
    "euroc": ("euroc_v1_02_estimate.txt", "euroc_v1_02_groundtruth.csv"),
    "kitti": ("kitti_00_orb.txt", "kitti_00_groundtruth.txt"),
}
TWO_FAULTS = [
    ("pose-inverted", "quaternion-order"),
    ("mirrored", "time-offset"),
    ("rotation-inverted", "euler-sequence"),
    ("length-scale", "angle-unit"),
]


@functools.cache
def read(data, name):
    times = {"times": data / "trajectories/kitti_00_times.txt"} if "kitti" in name else {}
    return ch.read(data / "trajectories" / name, **times)


def by_code(report):
    return {finding.code: finding for finding in reversed(report.findings)}


def assert_restored(report, estimate, reference):
    clean, repaired = (ch.compare(x, reference) for x in (estimate, report.repaired()))
    assert repaired.pairs > 0.95 * clean.pairs
    assert repaired.position_rmse < 1.05 * clean.position_rmse
    assert repaired.angle_rmse < 1.05 * clean.angle_rmse


@pytest.mark.parametrize("pair", PAIRS)
def test_clean_pairs_have_no_error_and_stay_as_they_are(data, pair):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    report = ch.audit(estimate, reference)
    assert report.ok
    assert report.repaired().poses.isclose(estimate.poses).all()
    assert np.array_equal(report.repaired().times_ns, estimate.times_ns)


@pytest.mark.parametrize("faults", [(x,) for x in FAULTS] + TWO_FAULTS, ids="+".join)
@pytest.mark.parametrize("pair", PAIRS)
def test_planted_faults_are_named_and_repaired(data, pair, faults):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    samples, rng = Samples.of(estimate), np.random.default_rng(len(pair))
    for fault in faults:
        samples = plant(fault, samples, rng)
    report = ch.audit(samples.trajectory(), reference)
    named = {x.code for x in report.findings if x.severity == "error" or x.code == "length-scale"}
    assert named == set(faults)
    assert_restored(report, estimate, reference)


@pytest.mark.parametrize("pair", PAIRS)
def test_known_changes_of_axes_are_notes(data, pair):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    report = ch.audit(estimate.change_axes(body=("opengl", "opencv")), reference)
    assert report.ok
    assert any("opencv to opengl" in x.message for x in report.findings if x.where == "body frame")
    assert_restored(report, estimate, reference)


@pytest.mark.parametrize("pair", PAIRS)
def test_degrees_read_as_radians_are_repaired_from_the_file(data, pair, tmp_path):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    angles = estimate.rotations.to_scipy().as_euler("ZYX", degrees=True)
    table = np.column_stack([estimate.seconds, estimate.positions, angles])
    np.savetxt(
        path := tmp_path / "angles.csv", table, "%.6f", ",", header="t,x,y,z,a,b,c", comments=""
    )
    options = {"columns": "a,b,c", "time_unit": "s", "length_unit": "m", "angle_unit": "rad"}
    report = ch.audit(path, reference, rotation="euler-xyz-intrinsic", **options)
    assert {x.code for x in report.errors} == {"angle-unit", "euler-sequence"}
    assert_restored(report, estimate, reference)

    lost = Samples.of(estimate)._replace(rotations=Rotation.from_euler("ZYX", angles))
    (finding,) = ch.audit(lost.trajectory(), reference).errors
    assert finding.evidence["candidates"][0].startswith("angle-unit")


@pytest.mark.parametrize(
    ("rig", "lever", "offset"),
    [("arm", 0.017, -0.017), ("primesense", 0.09, 0.017), ("falcon", 0.09, 0.437)],
)
def test_real_rigs_get_their_mount_and_the_errors_that_are_claimed(data, rig, lever, offset):
    estimate, reference = read_rig(data, rig)
    report = ch.audit(estimate, reference)
    found = {x.where: x for x in report.findings}
    assert np.linalg.norm(found["body origin"].evidence["lever"]) == pytest.approx(lever, rel=0.3)
    assert by_code(report)["time-offset"].evidence["offset_s"] == pytest.approx(offset, abs=0.01)
    ours, theirs = paired(report.repaired(), reference, 0)
    turns = theirs.rotation @ ours.rotation.inv()
    left = np.sqrt(np.mean(turns.angle_to(ch.mean(turns), degrees=True) ** 2))
    assert found["body frame"].evidence["angle_error_deg_after"] == pytest.approx(left, rel=0.1)
    assert left < 2.1


def test_scale_of_a_single_camera_is_no_error(data):
    names = "tum_fr1_xyz_orb_mono_keyframes.txt", PAIRS["tum"][1]
    report = ch.audit(*(read(data, name) for name in names))
    assert report.ok
    assert by_code(report)["length-scale"].evidence["scale"] == pytest.approx(1.1056, abs=0.03)


def test_sptam_is_one_frame_off(data):
    estimate, reference = read(data, "kitti_00_sptam.txt"), read(data, PAIRS["kitti"][1])
    report = ch.audit(estimate, reference)
    assert [x.code for x in report.errors] == ["time-offset"]
    error = np.degrees(ch.compare(report.repaired(), reference).angle_rmse)
    assert error == pytest.approx(1.044, abs=0.001)
    (finding,) = ch.audit(ch.Trajectory(estimate.poses), ch.Trajectory(reference.poses)).errors
    assert (finding.evidence["offset_rows"], finding.sure) == (1, False)


def test_inverted_quaternions_of_the_ximu(data):
    gyro = ch.read_gyro(data / "imu/ximu_inertial.csv", rate=256)
    report = ch.audit(data / "imu/ximu_quaternion.csv", gyro=gyro, rate=128, rotation="wxyz")
    assert [x.code for x in report.errors] == ["rotation-inverted"]
    matrices = np.loadtxt(data / "imu/ximu_matrix.csv", delimiter=",", skiprows=1)[:, 1:]
    assert abs(report.repaired().rotations.as_matrix().reshape(-1, 9) - matrices).max() < 1e-4


@pytest.mark.parametrize(
    ("quaternions", "rates", "errors"),
    [
        ("ngimu_quaternion", "ngimu_sensors", ["rotation-inverted"]),
        ("ximu3_quaternion", "ximu3_inertial", []),
    ],
)
def test_direction_of_other_sensors(data, quaternions, rates, errors):
    report = ch.audit(data / f"imu/{quaternions}.csv", gyro=data / f"imu/{rates}.csv")
    assert [x.code for x in report.errors] == errors


def test_gyro_bias_of_euroc(data):
    path = data / "imu/euroc_v1_02_groundtruth_40hz.csv"
    report = ch.audit(path, gyro=data / "imu/euroc_v1_02_imu0.csv")
    assert report.ok
    stated = np.loadtxt(path, delimiter=",")[:, 11:14].mean(0)
    assert by_code(report)["gyro-bias"].evidence["bias_rad_s"] == pytest.approx(stated, abs=4e-4)


def test_repeated_times_and_sign_flips_of_the_euroc_estimate(data):
    findings = by_code(ch.audit(data / "trajectories" / PAIRS["euroc"][0]))
    assert [findings[code].evidence["count"] for code in ("time-order", "sign-flips")] == [4, 26]


def test_jump_that_opens_the_golf_swing(data):
    hand = ch.read_bvh(data / "bvh/cmu_64_01_golf_swing.bvh").trajectory("lHand")
    jump = by_code(ch.audit(hand))["jump"]
    assert jump.where == "samples 1, 2"
    assert jump.evidence["step_deg"] * 120 == pytest.approx(10_346, abs=2)
    assert "jump" not in by_code(ch.audit(hand[10:]))


def test_a_short_stretch_is_not_moved_to_a_later_lap(data):
    estimate, truth = (
        ch.read(data / "trajectories" / f"kitti_00_{name}.txt", rate=10)
        for name in ("orb", "groundtruth")
    )
    assert ch.audit(estimate[:15], truth).repaired().seconds[0] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("pair", "start", "count"),
    [
        pytest.param("tum", 668, 120, id="a lag that wanders"),
        pytest.param("tum", 397, 60, id="scale and lever"),
        pytest.param("tum", 473, 10, id="a path that any fault fits"),
        pytest.param("euroc", 448, 120, id="body turn"),
        pytest.param("kitti", 0, 20, id="a like stretch far away"),
        pytest.param("kitti", 1952, 20, id="a better path far away, but no better turns"),
        pytest.param("kitti", 2956, 20, id="drift that draws the offset on"),
        pytest.param("kitti", 2685, 20, id="turns of world and body that cancel"),
        pytest.param("kitti", 342, 20, id="a change of speed on a straight road"),
        pytest.param("kitti", 3397, 200, id="a tenth of a sample"),
        pytest.param("kitti", 3616, 200, id="a slight lever"),
    ],
)
def test_drift_of_a_short_stretch_is_neither_an_error_nor_repaired(data, pair, start, count):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    stretch = estimate[start : start + count]
    report = ch.audit(stretch, reference)
    assert report.ok
    assert report.repaired().poses.isclose(stretch.poses).all()
    assert np.array_equal(report.repaired().times_ns, stretch.times_ns)


@pytest.mark.parametrize(
    ("pair", "start", "signs"),
    [
        pytest.param("tum", 413, [1, 1, -1], id="a mirror or other axes"),
        pytest.param("kitti", 3369, [1, -1, 1], id="a mirror on a path that is all lever"),
        pytest.param("kitti", 875, [1, -1, 1], id="a mirror in the poses or the rotations"),
    ],
)
def test_rival_explanations_of_a_short_stretch_are_not_repaired(data, pair, start, signs):
    estimate, reference = (read(data, name) for name in PAIRS[pair])
    seconds, r, p = Samples.of(estimate[start : start + 20])
    mirror = np.diag(signs)
    r = Rotation.from_matrix(mirror @ r.as_matrix() @ mirror)
    mirrored = Samples(seconds, r, p @ mirror).trajectory()
    report = ch.audit(mirrored, reference)
    assert {"mirrored", "ambiguous"} & {x.code for x in report.findings if x.severity != "note"}
    assert {x.code for x in report.errors} <= {"mirrored", "ambiguous"}
    assert report.repaired().poses.isclose(mirrored.poses).all()


def test_a_free_scale_on_a_short_stretch_is_no_foot(data):
    estimate, reference = (read(data, name) for name in PAIRS["tum"])
    samples = Samples.of(estimate[514:534])
    scaled = samples._replace(positions=0.4 * samples.positions).trajectory()
    report = ch.audit(scaled, reference)
    assert report.ok
    assert report.repaired().poses.isclose(scaled.poses).all()


def test_an_inverted_short_bend_is_not_rescaled(data):
    estimate, reference = (read(data, name) for name in PAIRS["kitti"])
    inverted = estimate[2108:2128].inv()
    assert ch.audit(inverted, reference).repaired().poses.isclose(inverted.poses).all()


def test_a_short_stretch_is_not_given_a_lookalike_euler_sequence(data):
    estimate, reference = (read(data, name) for name in PAIRS["tum"])
    samples = Samples.of(estimate[550:620])
    for sequence in ("XYZ", "zyx"):
        misread = Rotation.from_euler(sequence, samples.rotations.as_euler("ZYX"))
        faulty = samples._replace(rotations=misread).trajectory()
        repaired = ch.audit(faulty, reference).repaired().poses
        assert (
            repaired.isclose(faulty.poses).all() or repaired.isclose(estimate.poses[550:620]).all()
        )


def test_a_short_stretch_is_put_on_a_far_clock_only_by_a_clear_match(data):
    estimate, reference = (read(data, name) for name in PAIRS["euroc"])
    repaired = ch.audit(estimate[300:330].shifted(5000), reference).repaired()
    assert repaired.seconds == pytest.approx(estimate[300:330].seconds, abs=0.02)
    # The reference has ended by then.
    with pytest.raises(ValueError, match="no shift in time"):
        ch.audit(estimate[795:], reference)


def test_a_brief_turn_amid_rest_gives_the_gyro_no_lag(data):
    rotations = ch.read(data / "imu/ngimu_quaternion.csv").inv()
    report = ch.audit(rotations[163:363], gyro=data / "imu/ngimu_sensors.csv")
    assert not by_code(report).keys() & {"time-offset", "gyro-unit"}
