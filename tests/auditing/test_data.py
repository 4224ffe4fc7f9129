"""Simulated motions, by themselves, against a reference and against a gyro."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import chasles as ch
from benchmarks.audit_rates import Samples, case, gyro, motion, noisy, plant, rates
from chasles import SE3, SO3
from chasles.auditing.data.faults import _euler_angles, _from_stored
from chasles.auditing.forms import Form
from chasles.auditing.page import _how_sure
from chasles.formulas.euler import SEQUENCES
from chasles.io import Gyro, Recording
from chasles.trajectories.positions import Positions

TIMES = np.arange(600) / 20
NAMES = {"ch": ch, "np": np, "SO3": SO3, "SE3": SE3}


def pair(name="handheld", seed=0):
    """Return a noisy estimate, as plain samples, and the true trajectory."""
    rng = np.random.default_rng(seed)
    truth = motion(name, rng)(TIMES)
    return noisy(truth, rng, 0.002, 0.002), truth.trajectory()


def by_code(report):
    return {finding.code: finding for finding in reversed(report.findings)}


def error_codes(report):
    return {finding.code for finding in report.errors}


def stored(rotation, values, **fields):
    lines = np.arange(len(values)) + 2
    times = {"times_ns": np.arange(len(values)) * 50_000_000}
    return Recording("file.csv", "csv", rotation, values, lines, **times | fields)


def test_rates_on_a_share_of_the_simulated_cases():
    total = rates(range(66))["all"]
    assert total["named"] >= 0.95 * total["decidable"] > 30
    assert total["wrong"] == total["harmed"] == 0


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_any_change_of_frames_is_lawful_and_the_body_is_put_back(seed):
    estimate, reference = pair()
    world, body = SE3.random(2, rng=seed)
    report = ch.audit(
        ch.Trajectory(world @ estimate.trajectory().poses @ body, seconds=TIMES), reference
    )
    assert report.ok
    left = ch.compare(report.repaired(), reference)
    assert max(left.angle_rmse, left.position_rmse) < 0.02


@pytest.mark.parametrize(
    "fault", ["quaternion-order", "rotation-inverted", "euler-sequence", "angle-unit"]
)
def test_the_fix_is_code_that_restores_the_rotations(fault, rng):
    estimate, reference = pair()
    faulty = plant(fault, estimate, rng).trajectory()
    (finding,) = ch.audit(faulty, reference).errors
    assert (finding.code, finding.sure) == (fault, True)
    assert finding.evidence["angle_error_deg_after"] < 0.3
    assert finding.evidence["margin"] > 5
    fixed = eval(finding.fix, {**NAMES, "r": faulty.rotations})
    assert fixed.isclose(SO3.from_scipy(estimate.rotations)).all()


@pytest.mark.parametrize("axis", range(3))
def test_the_mirror_axis_is_found(axis):
    estimate, reference = pair()
    mirror = np.diag(1.0 - 2 * np.eye(3)[axis])
    rotations = Rotation.from_matrix(mirror @ estimate.rotations.as_matrix() @ mirror)
    faulty = Samples(TIMES, rotations, estimate.positions @ mirror).trajectory()
    (finding,) = ch.audit(faulty, reference).errors
    assert eval(finding.fix, {"tr": faulty}).poses.isclose(estimate.trajectory().poses).all()


@pytest.mark.parametrize("change", [("ned", "enu"), ("y-up", "z-up")])
def test_known_world_frames_are_named(change):
    estimate, reference = pair()
    report = ch.audit(estimate.trajectory().change_axes(world=change[::-1]), reference)
    assert " to ".join(change) in by_code(report)["frame-change"].message
    assert report.repaired().poses.isclose(estimate.trajectory().poses).all()


@pytest.mark.parametrize(
    ("duration", "degrees", "sure"), [(3, 2, False), (3, 40, True), (90, 2, True)]
)
def test_a_slight_turn_of_the_body_takes_long_to_tell_from_drift(duration, degrees, sure):
    rng = np.random.default_rng(0)
    truth = motion("handheld", rng)(np.linspace(0, duration, 600))
    estimate = noisy(truth, rng, 0.001, 0.001)
    turned = estimate.rotations * Rotation.from_rotvec([degrees, 0, 0], degrees=True)
    faulty = estimate._replace(rotations=turned).trajectory()
    report = ch.audit(faulty, truth.trajectory())
    assert [x.sure for x in report.findings if x.where == "body frame"] == [sure]
    assert report.repaired().poses.isclose(faulty.poses).all() != sure


@pytest.mark.parametrize(("degrees", "is_exact"), [(85, False), (91.7, False), (90, True)])
def test_a_mount_near_a_change_of_axes_is_named_and_fitted(degrees, is_exact):
    estimate, reference = pair()
    mount = SE3.from_parts(SO3.about_z(degrees, degrees=True), [0.09, 0, 0])
    report = ch.audit(estimate.trajectory() @ mount, reference)
    found = {x.where: x for x in report.findings}
    turn, lever = found["body frame"], found["body origin"]
    assert turn.evidence["remaining_deg"] == pytest.approx(abs(degrees - 90), abs=0.2)
    assert ("change_axes" in turn.fix) == is_exact
    assert (
        abs(lever.evidence["lever"] + np.array([0.09, 0, 0]))
        < 4 * np.array(lever.evidence["sigma"])
    ).all()
    left = ch.compare(report.repaired(), reference)
    assert left.position_rmse < 0.005
    assert lever.evidence["position_error_after"] == pytest.approx(left.position_rmse, rel=0.01)
    assert turn.evidence["angle_error_deg_after"] <= np.degrees(left.angle_rmse) < 0.3


def test_a_repair_that_would_raise_an_error_is_not_sure():
    estimate, reference = pair()
    positions = 0.4 * estimate.positions
    positions[5::20] += 100
    faulty = estimate._replace(positions=positions).trajectory()
    report = ch.audit(faulty, reference)
    assert by_code(report)["length-scale"].evidence["scale"] == pytest.approx(2.5, rel=0.01)
    assert not by_code(report)["length-scale"].sure
    assert report.repaired().poses.isclose(faulty.poses).all()


def test_a_large_error_is_never_called_a_fit():
    estimate, reference = pair("straight line")
    # Only the orientations are late, which no calibration can mend.
    late = estimate._replace(positions=np.roll(estimate.positions, -4, 0), seconds=TIMES + 0.2)
    finding = by_code(ch.audit(late.trajectory()[:-4], reference))["ambiguous"]
    assert finding.severity != "note"
    assert "fit as they are" not in finding.message


def test_repairs_keep_the_covariances_or_say_that_they_do_not():
    estimate, reference = pair()
    sizes = np.array([1, 1, 1, 1000, 1000, 1000]) * 1e-3

    def audited(poses):
        spread = ch.Gaussian(poses, np.diag(sizes**2), frame="aligned", order="rotation-first")
        return ch.audit(ch.Trajectory(spread, seconds=TIMES), reference)

    report = audited(estimate._replace(positions=estimate.positions * 1000).trajectory().poses)
    kept = report.repaired().uncertainty.covariance(frame="aligned", order="rotation-first")
    assert kept[0] == pytest.approx(1e-6 * np.eye(6))
    assert audited(estimate.trajectory().poses.inv()).repaired().uncertainty is not None
    report = audited(estimate._replace(rotations=estimate.rotations.inv()).trajectory().poses)
    assert "drops the covariances" in report.errors[0].message


def test_the_report_says_what_was_checked():
    estimate, reference = pair()
    alone = ch.audit(estimate.trajectory())
    assert "Not checked: any convention" in str(alone)
    assert "--reference" in alone.as_json()
    assert "--reference" in alone.as_html()
    assert "Not checked" not in str(ch.audit(estimate.trajectory(), reference))
    turns = ch.Trajectory(reference.rotations, seconds=TIMES)
    assert "Not checked: the positions" in str(ch.audit(estimate.trajectory(), turns))


def test_without_positions_a_swapped_order_and_an_inverse_are_not_told_apart(rng):
    estimate, reference = pair("no positions")
    faulty = plant("quaternion-order", estimate, rng).trajectory()
    report = ch.audit(faulty, reference)
    (finding,) = report.errors
    assert finding.code == "ambiguous"
    assert {"quaternion-order", "rotation-inverted"} <= set(finding.evidence["codes"])
    assert report.repaired().poses.isclose(faulty.poses).all()


def test_a_flat_motion_says_that_it_would_hide_a_mirror(rng):
    estimate, reference = pair("flat path, single axis")
    report = ch.audit(plant("mirrored", estimate, rng).trajectory(), reference)
    assert report.ok
    assert "mirrored" in by_code(report)["ambiguous"].evidence["codes"]


@pytest.mark.parametrize(("radius", "codes"), [(3, set()), (-1, set()), (3000, {"length-scale"})])
def test_on_a_circle_only_a_gross_scale_is_told_from_another_origin(radius, codes, rng):
    turns = Rotation.from_rotvec(np.outer(TIMES, [0, 0, 0.7]))
    estimate, reference = (
        noisy(Samples(TIMES, turns, turns.apply([r, 0, 0])), rng, 0.002, 0.002) for r in (radius, 3)
    )
    assert error_codes(ch.audit(estimate.trajectory(), reference.trajectory())) == codes


def test_data_that_nothing_explains_get_no_guess():
    estimate, reference = pair()
    other, _ = pair(seed=1)
    turned = Rotation.from_rotvec([0.5, 0.7, 0.2]).apply(estimate.positions)
    for samples in (
        other,
        estimate._replace(positions=turned),
        estimate._replace(positions=other.positions),
    ):
        report = ch.audit(samples.trajectory(), reference)
        assert error_codes(report) == {"ambiguous"}
        assert report.repaired().poses.isclose(samples.trajectory().poses).all()


def test_identical_and_constant_trajectories_have_no_findings(backend):
    _, reference = pair()
    moved = ch.Trajectory(reference.poses.like(backend([0.0])), seconds=TIMES)
    assert not ch.audit(moved, moved).findings
    still = ch.Trajectory(SE3.identity(50), seconds=range(50))
    assert set(by_code(ch.audit(still, still))) == {"ambiguous"}


def test_clocks_that_start_in_different_centuries():
    estimate, reference = pair()
    report = ch.audit(estimate.trajectory()[100:400], reference.shifted(1.7e9))
    assert error_codes(report) == {"time-offset"}
    assert report.repaired().times_ns[0] == reference.shifted(1.7e9).times_ns[100]


def test_a_few_glitches_hide_no_fault():
    estimate, reference = pair()
    q = estimate.rotations.as_quat()
    q[[100, 101, 350]] = Rotation.random(3, rng=0).as_quat()
    findings = by_code(
        ch.audit(estimate._replace(rotations=Rotation.from_quat(q).inv()).trajectory(), reference)
    )
    assert findings["rotation-inverted"].sure
    assert findings["jump"].where == "samples 100, 101, 102, 350, 351"


def test_a_brisk_turn_from_rest_is_no_jump_but_a_step_in_position_is():
    angles = 3 / (1 + np.exp(-(np.arange(600) - 300) / 2))
    positions = np.outer(np.arange(600) >= 200, [0.5, 0, 0])
    report = ch.audit(ch.Trajectory(SE3.from_parts(SO3.about_z(angles), positions), seconds=TIMES))
    (jump,) = (x for x in report.findings if x.code == "jump")
    assert (jump.where, jump.evidence["step_m"]) == ("sample 200", 0.5)


def test_norms_and_signs_as_stored():
    q = pair()[0].rotations.as_quat()
    assert not ch.audit(stored("xyzw", q.round(4))).findings
    q[5] *= 1.5
    q[9] = 0
    q[20:30] *= -1
    report = ch.audit(stored("xyzw", q))
    assert [(x.code, x.where) for x in report.findings] == [
        ("non-unit", "line 7"),
        ("non-unit", "line 11"),
        ("gap", "line 12"),
        ("sign-flips", "lines 22, 32"),
    ]
    assert len(report.repaired()) == 599
    assert not by_code(ch.audit(report.repaired())).keys() - {"gap"}


def test_determinants_as_stored():
    estimate, reference = pair()
    m = estimate.rotations.as_matrix()
    report = ch.audit(stored("matrix", m * 2))
    assert report.errors[0].evidence["determinants"] == pytest.approx([8, 8])
    assert report.repaired().poses.isclose(estimate.trajectory().rotations).all()

    signs = np.array([1.0, -1, 1])
    reflected = stored("matrix", signs[:, None] * m, positions=signs * estimate.positions)
    alone = ch.audit(reflected)
    assert error_codes(alone) == {"mirrored"}
    with pytest.raises(ValueError, match="no trajectory that it can repair"):
        alone.repaired()
    report = ch.audit(reflected, reference)
    assert all(x.sure for x in report.errors)
    assert ch.compare(report.repaired(), reference).angle_rmse < 0.02


def test_times_as_stored():
    times = np.arange(600) * 50_000_000
    times[[10, 11]] = times[[11, 10]]
    times[50] = times[49]
    times[300:] += 10**9
    recording = stored(
        "xyzw", pair()[0].rotations.as_quat(), times_ns=times, dropouts=np.array([700])
    )
    assert {(x.code, x.severity, x.where) for x in ch.audit(recording).findings} == {
        ("time-order", "error", "line 13"),
        ("time-order", "warning", "line 52"),
        ("gap", "warning", "lines 53, 302"),
        ("gap", "warning", "line 700"),
    }
    assert len(ch.audit(recording, repeated="first").repaired()) == 599


def test_singularities_and_the_safest_sequence():
    angles = np.linspace([0, 60, 0], [20, 88, 20], 100)
    finding = by_code(ch.audit(stored("euler-zyx-intrinsic", angles, degrees=True)))["gimbal-lock"]
    assert (finding.severity, finding.evidence["distance_deg"]) == ("warning", pytest.approx(2))
    rotations = SO3.from_euler(angles, "zyx", axes="intrinsic", degrees=True)
    distances = rotations.distance_to_singularity(finding.evidence["safest_sequence"], degrees=True)
    assert finding.evidence["safest_distance_deg"] == pytest.approx(distances.min())
    assert distances.min() > 60
    turns = np.linspace([0, 0, 2], [0, 0, 3.1], 100)
    assert by_code(ch.audit(stored("rotvec", turns)))["half-turn"].severity == "warning"


@pytest.mark.parametrize("degrees", [False, True])
def test_angles_in_the_other_unit(degrees):
    rotations = pair("drone")[1].rotations.to_scipy() * Rotation.from_rotvec([0, 0, 3])
    angles = rotations.as_euler("ZYX", degrees=degrees)
    assert "angle-unit" not in by_code(
        ch.audit(stored("euler-zyx-intrinsic", angles, degrees=degrees))
    )
    report = ch.audit(stored("euler-zyx-intrinsic", angles, degrees=not degrees))
    assert error_codes(report) == {"angle-unit"}
    assert report.repaired().poses.isclose(SO3.from_scipy(rotations)).all()


def test_stored_angles_against_a_gyro_and_a_reference():
    trajectory, rates = with_gyro()
    recording = stored("euler-xyz-intrinsic", trajectory.rotations.to_scipy().as_euler("ZYX"))
    for others in ({"gyro": rates}, {"reference": trajectory, "gyro": rates}):
        report = ch.audit(recording, **others)
        assert [x.fix for x in report.errors] == [
            "rotation='euler-zyx-intrinsic' (--rotation euler-zyx-intrinsic)"
        ]
        assert report.repaired().poses.isclose(trajectory.poses).all()


def test_many_turns_in_radians_are_not_repaired():
    recording = stored("euler-zyx-intrinsic", np.linspace([0, 0, 0], [60, 0, 0], 600))
    report = ch.audit(recording)
    assert report.ok
    assert report.repaired().poses.isclose(recording.poses()).all()


def test_a_misreading_is_undone_before_the_readers_inversion():
    estimate, reference = pair()
    inverse = estimate.trajectory().poses.inv()
    recording = stored(
        "xyzw", inverse.rotation.as_wxyz(), positions=inverse.translation, inverted=True
    )
    report = ch.audit(recording, reference)
    assert error_codes(report) == {"quaternion-order"}
    assert report.repaired().poses.isclose(estimate.trajectory().poses).all()


def with_gyro(name="gyro"):
    rng = np.random.default_rng(1)
    at = motion(name, rng)
    return at(TIMES).trajectory(), gyro(at, 30, [], rng)


def test_gyro_with_every_fault_of_its_own():
    trajectory, (times, clean) = with_gyro()
    assert not ch.audit(trajectory, gyro=Gyro(times, clean)).findings
    faulty = Gyro(times + 300_000_000, np.degrees(clean[:, [1, 0, 2]] + [0.02, 0, -0.05]))
    findings = by_code(ch.audit(trajectory, gyro=faulty))
    assert set(findings) == {"gyro-unit", "gyro-bias", "time-offset", "mirrored"}
    assert findings["gyro-bias"].evidence["bias_rad_s"] == pytest.approx([0.02, 0, -0.05], abs=1e-3)
    assert findings["time-offset"].evidence["offset_s"] == pytest.approx(0.3, abs=2e-3)
    assert "the body's y, x, z" in findings["mirrored"].message


def test_gyro_in_other_axes_is_no_error_and_its_fix_works():
    trajectory, (times, clean) = with_gyro()
    mounted = Gyro(times, Rotation.from_rotvec([0.3, 1, 0.2]).apply(clean))
    (finding,) = ch.audit(trajectory, gyro=mounted).findings
    assert (finding.code, finding.severity, finding.sure) == ("frame-change", "warning", False)
    assert eval(finding.fix, {"gyro": mounted}) == pytest.approx(clean, abs=5e-3)


def test_gyro_cannot_tell_an_inverted_rotation_from_an_inverted_pose():
    trajectory, rates = with_gyro("handheld")
    report = ch.audit(trajectory.inv(), gyro=rates)
    assert [(x.code, x.sure) for x in report.errors] == [("rotation-inverted", False)]
    assert "pose-inverted: tr.inv()" in by_code(report)["ambiguous"].evidence["candidates"]
    assert error_codes(ch.audit(trajectory.inv(), trajectory, rates)) == {"pose-inverted"}


def test_gyro_at_rest_decides_nothing():
    trajectory, rates = with_gyro("standing still")
    assert [(x.code, x.severity) for x in ch.audit(trajectory, gyro=rates).findings] == [
        ("ambiguous", "warning")
    ]


def test_missing_poses_and_short_trajectories():
    q = np.tile([1.0, 0, 0, 0], (3, 1))
    q[1] = np.nan
    report = ch.audit(ch.Trajectory(SO3.from_wxyz(q, invalid="nan"), seconds=range(3)))
    assert (report.ok, report.findings[0].code, report.findings[0].where) == (
        True,
        "gap",
        "sample 1",
    )
    assert len(report.repaired()) == 2
    assert ch.audit(report.repaired()[:1]).ok


def test_refusals_name_the_cause():
    trajectory, rates = with_gyro()
    for arguments, words in [
        ((trajectory[:0],), "no valid pose"),
        ((trajectory[:5], trajectory), "fewer than 8 samples"),
        ((trajectory, trajectory[:1]), "fewer than 8 samples"),
        ((ch.Trajectory(trajectory.poses), trajectory[:50]), "cannot be paired"),
        ((ch.Trajectory(trajectory.poses), None, rates), "no times"),
        ((trajectory, None, Gyro(rates.times_ns, rates.rates[:, :2])), "rates of"),
        ((trajectory[:3], None, rates), "too little time"),
    ]:
        with pytest.raises(ValueError, match=words):
            ch.audit(*arguments)
    with pytest.raises(ValueError, match="rate, repeated: options for reading need the path"):
        ch.audit(trajectory, rate=5, repeated="first")
    with pytest.raises(TypeError, match="expected a Trajectory"):
        ch.audit(trajectory.poses)


@pytest.mark.parametrize("letters", SEQUENCES)
def test_renamed_axes_give_every_euler_sequence(letters, rng):
    angles = rng.uniform(-1.5, 1.5, (5, 3))
    for axes, name in [("intrinsic", letters.upper()), ("extrinsic", letters)]:
        expected = SO3.from_scipy(Rotation.from_euler(name, angles))
        assert _from_stored(Form(f"euler-{letters}-{axes}"), None, angles).isclose(expected).all()
        if axes == "intrinsic" and letters[0] != letters[2]:
            assert _euler_angles(expected, letters) == pytest.approx(angles)


@pytest.mark.parametrize("seed", [70393, 70832])
def test_faults_that_equal_cheaper_ones_are_listed_beside_them(seed):
    _, faults, arguments = case(seed)
    report = ch.audit(*arguments)
    assert error_codes(report) <= {"ambiguous", *faults}
    assert " and ".join(sorted(faults)) in by_code(report)["ambiguous"].evidence["codes"]
    assert "fit alike" in " ".join(_how_sure(report))


def test_a_clock_at_another_rate_is_no_loss_of_tracking():
    estimate, reference = pair()
    report = ch.audit(estimate._replace(seconds=TIMES * 1.1).trajectory(), reference)
    assert "tracking-lost" not in by_code(report)


def test_an_offset_in_whole_frames_is_not_printed_as_the_fitted_one():
    rng = np.random.default_rng(0)
    at = motion("handheld", rng)
    ahead = noisy(at(TIMES + 0.5006)._replace(seconds=TIMES), rng, 0.002, 0.002)
    (finding,) = ch.audit(ahead.trajectory(), at(TIMES).trajectory()).errors
    assert float(finding.message.split()[3]) == pytest.approx(0.5006, abs=0.0003)
    assert "The fix takes 0.5 s" in finding.message
    assert finding.fix == "tr.shifted(ns=500000000)"


def test_a_mirrored_flat_path_is_not_turned_upside_down_to_fit_positions():
    estimate, truth = pair("flat path")
    mirrored = estimate.trajectory().change_axes(world=("lfu", "rfu"), body=("lfu", "rfu"))
    report = ch.audit(mirrored, Positions(truth.times_ns, truth.positions))
    assert "A mirror would look the same" in by_code(report)["frame-change"].message
    assert report.repaired().poses.isclose(mirrored.poses).all()
