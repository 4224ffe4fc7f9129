import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

import chasles as ch
from benchmarks.audit_rates import Samples, gyro, motion, noisy
from benchmarks.calibration import coverage, paired, position_error, read_rig
from chasles import SE3, SO3
from chasles.cli.calibrate import calibrate as command
from chasles.estimation.noise import Haar
from chasles.io import Gyro
from chasles.trajectories.positions import Positions

WORLD = SE3.exp([0.5, -1, 2, 3, -2, 1])
BODY = SE3.from_parts(SO3.about_z(85, degrees=True) @ SO3.about_x(0.3), [0.1, -0.05, 0.2])


def rig(name="handheld", rates=(30, 100), noise=0.002, offset=0.3, body=BODY, at=None):
    rng = np.random.default_rng(0)
    at = at or motion(name, rng)
    ours, theirs = (
        at(np.arange(start, 40, 1 / x)) for start, x in zip((0, 0.004), rates, strict=True)
    )
    poses = WORLD.inv() @ ours.trajectory().poses @ body.inv()
    ours = Samples(ours.seconds, poses.rotation.to_scipy(), poses.translation)
    estimate = noisy(ours, rng, noise, noise).trajectory().shifted(-offset)
    return estimate, noisy(theirs, rng, noise / 4, noise / 4).trajectory()


def assert_found(cal, atol=0.01, offset=0.3):
    assert cal.body.isclose(BODY, atol=atol)
    assert cal.time_offset == pytest.approx(offset, abs=atol)


@pytest.mark.parametrize("count", [2, 8, 9, 33, 100])
def test_the_haar_transform_is_orthonormal(count):
    matrix = Haar(count)(np.eye(count))
    assert matrix @ matrix.T == pytest.approx(np.eye(count), abs=1e-12)


@pytest.mark.parametrize("rates", [(30, 100), (200, 10), (5, 50), (20, 20)])
@pytest.mark.parametrize("offset", [0, -7.31, 1.7e9])
def test_exact_data_at_any_rates_and_on_any_clock(rates, offset):
    estimate, reference = rig(rates=rates, noise=0, offset=offset)
    cal = ch.calibrate(estimate, reference)
    assert_found(cal, 1e-4, offset)
    assert cal.world.isclose(WORLD, atol=1e-4)
    assert (cal.scale, cal.sigma.scale, cal.undetermined) == (1, 0, ())
    moved = cal.apply(estimate)[rates[0] : -rates[0]]
    assert moved.poses.isclose(reference.at_ns(moved.times_ns, "cubic"), atol=1e-4).all()


def test_a_scale_is_fitted_on_request_and_never_ignored():
    estimate, reference = rig()
    poses = SE3.from_parts(estimate.rotations, estimate.positions * 1000)
    estimate = ch.Trajectory(poses, times_ns=estimate.times_ns)
    cal = ch.calibrate(estimate, reference, scale=True)
    assert_found(cal)
    assert cal.scale == pytest.approx(1e-3, rel=5e-3)
    assert ch.compare(cal.apply(estimate), reference, align="none").position_rmse < 0.01
    with pytest.raises(ValueError, match=r"times the reference's: pass scale=True"):
        ch.calibrate(estimate, reference)


def test_outliers_a_lost_stretch_and_dropouts(rng):
    estimate, reference = rig()
    bad = np.r_[rng.choice(1200, 120, replace=False), 400:460]
    wild = SE3.from_parts(SO3.random(180, rng=1), rng.normal(0, 50, (180, 3)))
    estimate = ch.Trajectory(estimate.poses.replace(bad, wild), times_ns=estimate.times_ns)
    hidden = SE3.exp(np.full(6, np.nan), invalid="nan")
    poses = reference.poses.replace(slice(3000, 3200), hidden)
    reference = ch.Trajectory(poses, times_ns=reference.times_ns)[np.r_[:500, 800:4000]]
    cal = ch.calibrate(estimate, reference)
    assert_found(cal)
    assert 100 < cal.outliers < 250


def test_odometry_that_drifts_far(rng):
    estimate, reference = rig(noise=0)
    steps = (
        estimate.poses[:-1].inv() @ estimate.poses[1:] @ SE3.exp(rng.normal(0, 0.003, (1199, 6)))
    )
    poses = ch.cumulative_product(SE3.concatenate([estimate.poses[:1], steps]))
    cal = ch.calibrate(ch.Trajectory(poses, times_ns=estimate.times_ns), reference)
    misses = np.r_[
        cal.body.rotation.minus(BODY.rotation, frame="space"),
        cal.body.translation - BODY.translation,
    ]
    assert cal.angle_rmse > 0.05
    assert (abs(misses) < 3 * cal.sigma.body).all()
    assert cal.sigma.body.max() < 0.1


def test_glitches_and_a_flipped_stretch_in_the_reference():
    estimate, reference = rig()
    poses = reference.poses.replace(np.arange(0, 4000, 97), SE3.identity())
    poses = poses.replace(slice(1000, 1300), poses[1000:1300] @ SE3.exp([0, 0, 3.1, 0, 0, 0]))
    cal = ch.calibrate(estimate, ch.Trajectory(poses, times_ns=reference.times_ns))
    assert_found(cal, 3e-3)
    assert cal.undetermined == ()


def misses_in_sigmas(cal, body=BODY):
    return abs(cal.body.translation - body.translation) / cal.sigma.body[3:]


def test_a_sensor_tilted_on_a_flat_drive_shares_the_doubt_of_its_height():
    body = SE3.from_parts(SO3.about_x(3, degrees=True), [1, 0.5, 1.5])
    cal = ch.calibrate(*rig("flat path, single axis", body=body))
    assert (misses_in_sigmas(cal, body) < 3).all()
    assert cal.sigma.body[3] < 0.01


def test_positions_alone_give_an_antennas_lever():
    estimate, reference = rig()
    cal = ch.calibrate(estimate, Positions(reference.times_ns[::20], reference.positions[::20]))
    assert cal.body.translation == pytest.approx(BODY.translation, abs=3e-3)
    assert cal.world.isclose(WORLD, atol=0.01)
    assert cal.time_offset == pytest.approx(0.3, abs=2e-3)
    assert (cal.undetermined, cal.angle_rmse) == (("the body's turn",), None)


def test_the_estimates_own_wobble_does_not_tell_an_antennas_height():
    body = SE3.from_translation([1, 0.5, 1.5])
    estimate, reference = rig("flat path, single axis", noise=0.01, body=body)
    cal = ch.calibrate(estimate, Positions(reference.times_ns, reference.positions))
    assert np.isinf(cal.sigma.body[3:]).tolist() == [False, False, True]


def test_hidden_rows_keep_their_places_without_times():
    hand, hidden = SE3.random(14, rng=2), SE3.exp(np.full(6, np.nan), invalid="nan")
    camera = (WORLD.inv() @ hand @ BODY.inv()).replace(2, hidden)
    cal = ch.calibrate(ch.Trajectory(camera), ch.Trajectory(hand.replace(9, hidden)))
    assert_found(cal, 1e-6, offset=0)
    assert (cal.pairs, cal.outliers) == (12, 0)


def test_coning_is_no_bias():
    def at(t):
        return Rotation.from_rotvec(
            0.3 * np.c_[np.sin(8 * t + np.sin(t)), np.cos(8 * t), np.sin(t)]
        )

    t = np.arange(2000) / 200
    rates = (at(t - 1e-5).inv() * at(t + 1e-5)).as_rotvec() / 2e-5
    turns = ch.Trajectory(SO3.from_scipy(at(t)), seconds=t)
    cal = ch.calibrate(turns, Gyro(turns.times_ns, rates))
    assert abs(cal.bias).max() < 1e-3


def test_brief_motion_amid_rest():
    moving = motion("handheld", np.random.default_rng(3))
    estimate, reference = rig(at=lambda t: moving(3 * np.tanh(t - 20))._replace(seconds=t))
    assert_found(ch.calibrate(estimate, reference), 0.02)


def test_a_flat_drive_cannot_tell_the_height():
    body = SE3.from_parts(SO3.about_z(0.4), [1, 0.5, 1.5])
    cal = ch.calibrate(*rig("flat path, single axis", body=body))
    assert np.isinf(cal.sigma.body).tolist() == np.isinf(cal.sigma.world).tolist() == [0] * 5 + [1]
    assert cal.body.translation[:2] == pytest.approx([1, 0.5], abs=0.01)
    assert cal.body.rotation.isclose(body.rotation, atol=0.01)
    assert cal.undetermined == ("the lever arm along the estimate's axis [0.0, 0.0, 1.0]",)
    assert "unknown" in repr(cal)


@pytest.mark.parametrize("noise", [0, 0.002])
def test_rest_tells_nothing(noise):
    cal = ch.calibrate(*rig("standing still", noise=noise), scale=True)
    assert np.isinf([*cal.sigma.body, cal.sigma.time_offset, cal.sigma.scale]).all()


def test_rotations_alone_on_any_library(backend):
    estimate, reference = rig()
    turns = ch.Trajectory(estimate.rotations.like(backend([0.0])), times_ns=estimate.times_ns)
    cal = pickle.loads(pickle.dumps(ch.calibrate(turns, reference)))
    assert cal.body.isclose(BODY.rotation, atol=0.01)
    assert cal.world.isclose(WORLD.rotation, atol=0.01)
    assert (cal.sigma.body.shape, cal.position_rmse) == ((3,), None)
    assert type(cal.apply(turns).poses.log()) is type(backend([0.0]))


def test_a_dozen_poses_without_times(rng):
    hand = SE3.random(12, rng=2)
    camera = WORLD.inv() @ hand @ BODY.inv() @ SE3.exp(rng.normal(0, 1e-3, (12, 6)))
    camera = camera.replace(4, SE3.identity())
    cal = ch.calibrate(ch.Trajectory(camera), ch.Trajectory(hand))
    assert_found(cal, 3e-3, offset=0)
    assert (cal.outliers, cal.sigma.time_offset) == (1, 0)


def with_gyro():
    rng = np.random.default_rng(0)
    at = motion("gyro", rng)
    times, rates = gyro(at, 30, [], rng)
    rates = 1.03 * BODY.rotation.inv().apply(rates) + [0.02, 0, -0.05]
    return noisy(at(np.arange(900) / 30), rng, 0.001, 0).trajectory(), Gyro(
        times + 2 * 10**9, rates
    )


def test_a_gyros_axes_scale_bias_and_lag():
    cal = ch.calibrate(*with_gyro())
    assert cal.body.isclose(BODY.rotation, atol=3e-3)
    assert (cal.scale, cal.time_offset) == pytest.approx((1.03, 2), abs=2e-3)
    assert (abs(cal.bias - [0.02, 0, -0.05]) < 3 * cal.sigma.bias).all()
    assert cal.sigma.bias.max() < 1e-3


def test_intervals_hold_the_truth():
    assert 0.88 < np.mean(list(coverage(range(15)).values())) < 0.995


def test_refusals_name_the_cause():
    estimate, reference = rig()
    turns = ch.Trajectory(estimate.rotations, times_ns=estimate.times_ns)
    other = Samples.of(estimate)._replace(positions=np.sin(np.outer(estimate.seconds, [1, 2, 3])))
    wild = Samples.of(estimate)._replace(rotations=Rotation.random(1200, rng=0))
    for arguments, words in [
        ((other.trajectory(), reference), "make the positions agree"),
        ((wild.trajectory(), reference), "make the orientations agree"),
        ((estimate.inv(), reference), "ch.audit"),
        ((estimate, with_gyro()[1]._replace(rates=with_gyro()[1].rates[::-1])), "make the rates"),
        ((estimate[:5], reference), "fewer than 8"),
        ((estimate, reference[:1]), "fewer than 8"),
        ((estimate[:0], reference), "no valid pose"),
        ((ch.Trajectory(estimate.poses), reference), "cannot be paired"),
        ((turns, reference, True), "needs positions"),
    ]:
        with pytest.raises(ValueError, match=words):
            ch.calibrate(*arguments)
    with pytest.raises(TypeError, match="expected a Trajectory"):
        ch.calibrate(estimate, reference.poses)


@pytest.mark.parametrize(
    ("name", "millimetres", "offset"),
    [("arm", 10.9, -0.017), ("primesense", 32.5, 0.017), ("falcon", 38, 0.437)],
)
def test_real_rigs(data, name, millimetres, offset):
    estimate, reference = read_rig(data, name)
    cal = ch.calibrate(estimate, reference)
    # The references' times are written to a hundredth of a second.
    assert cal.time_offset == pytest.approx(offset, abs=0.01)
    error = position_error(*paired(estimate, reference, cal.time_offset), cal.body)
    assert 1000 * error < millimetres


def test_a_scale_that_is_held_widens_the_lever_that_it_pulls(data):
    held, free = (ch.calibrate(*read_rig(data, "primesense"), scale=x) for x in (False, True))
    assert (misses_in_sigmas(held, free.body) < 2).all()


def test_the_lever_of_a_warped_map_is_not_told_from_none(data):
    names = "rgbdslam", "groundtruth"
    cal = ch.calibrate(*(ch.read(data / f"trajectories/tum_fr1_xyz_{x}.txt") for x in names))
    assert (abs(cal.body.translation) < 3 * cal.sigma.body[3:]).all()
    assert (cal.sigma.body[3:] < 0.03).all()


def test_the_bias_that_euroc_states(data):
    path = data / "imu/euroc_v1_02_groundtruth_40hz.csv"
    cal = ch.calibrate(ch.read(path), ch.read_gyro(data / "imu/euroc_v1_02_imu0.csv"))
    assert cal.bias == pytest.approx(np.loadtxt(path, delimiter=",")[:, 11:14].mean(0), abs=5e-4)
    assert cal.body.angle(degrees=True) < 0.5


def test_the_command(tmp_path):
    ours, theirs, out, rates = (str(tmp_path / x) for x in ("a.tum", "b.tum", "c.tum", "d.csv"))
    estimate, reference = rig("flat path, single axis", body=SE3.from_translation([1, 0, 0]))
    estimate.write(ours)
    reference.write(theirs)
    result = json.loads(CliRunner().invoke(command, [ours, theirs, "--json", "--out", out]).stdout)
    assert np.array(result["body"])[:2, 3] == pytest.approx([1, 0], abs=0.01)
    assert result["sigma"]["body"][5] is None
    assert ch.compare(ch.read(out), reference, align="none").position_rmse < 0.03
    refused = CliRunner().invoke(command, [ours, theirs, "--out", ours, "--force"])
    assert "named twice" in refused.stderr

    turns, log = with_gyro()
    turns.write(turned := str(tmp_path / "turns.csv"))
    header = "time (s),gyro_x (rad/s),gyro_y (rad/s),gyro_z (rad/s)"
    np.savetxt(rates, np.c_[log.seconds, log.rates], delimiter=",", header=header, comments="")
    assert (
        "bias (rad/s)           0.0"
        in CliRunner().invoke(command, [turned, rates, "--gyro"]).stdout
    )


def test_two_models_pair_by_their_images():
    poses, body = SE3.random(30, rng=2), SE3.random(rng=3)

    def model(poses, rows, rate=None):
        seconds = rate and np.arange(len(rows)) / rate
        return ch.Trajectory(poses[rows], names=[f"{i}.jpg" for i in rows], seconds=seconds)

    ours, theirs = np.delete(np.arange(30), [3, 9]), np.delete(np.arange(30), [5, 20, 21])
    a = model(poses, ours)
    found = ch.calibrate(a, model(poses @ body, theirs))
    assert found.body.isclose(body, atol=1e-6)
    assert found.apply(a).names == a.names
    assert not ch.audit(a, model(poses, theirs)).errors
    report = ch.audit(a.inv(), model(poses, theirs))
    assert [x.code for x in report.errors] == ["pose-inverted"]
    assert report.repaired().names == a.names
    for function in ch.calibrate, ch.audit:
        with pytest.raises(ValueError, match="same name have different times"):
            function(model(poses, ours, 10), model(poses, theirs, 10))


def test_two_cameras_may_number_their_frames_alike_at_different_rates():
    def camera(rate):
        t = np.arange(20 * rate) / rate
        poses = SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 5))
        return ch.Trajectory(poses, seconds=t, names=[f"frame_{i}" for i in range(len(t))])

    assert ch.calibrate(camera(10), camera(20)).body.isclose(SE3.identity(), atol=1e-3)


@pytest.mark.parametrize("placeholder", ["last pose", "identity"])
def test_a_tracker_that_is_lost_for_half_the_time(placeholder):
    estimate, reference = rig()
    is_lost = abs(estimate.seconds - 20) < 10
    held = estimate.poses[int(is_lost.argmax())] if placeholder == "last pose" else SE3.identity()
    poses = SE3.where(is_lost, held, estimate.poses)
    assert_found(ch.calibrate(ch.Trajectory(poses, times_ns=estimate.times_ns), reference))


def test_the_deviation_of_a_wandering_offset_covers_its_spread():
    estimate, reference = rig()
    delays = 0.01 * np.sin(estimate.seconds * 2 * np.pi / 40)
    cal = ch.calibrate(ch.Trajectory(estimate.poses, seconds=estimate.seconds + delays), reference)
    assert cal.sigma.time_offset == pytest.approx(delays.std(), rel=0.4)
    assert ch.calibrate(estimate, reference).sigma.time_offset < delays.std() / 10
