import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE2, SE3, SO3

T = np.arange(600) / 100
Z = np.array([0, 0, 1.0])


def spinning(angles, t=T):
    return ch.Trajectory(SO3.about_z(angles), seconds=t)


@pytest.mark.parametrize("hz", [3, 6, 30])
def test_lowpass_has_its_gain_and_no_phase_over_many_turns(hz):
    wave = np.sin(2 * np.pi * hz * T) / 10
    result = spinning(40 * T + wave).lowpass(hz).rotations
    assert result.isclose(SO3.about_z(40 * T + wave / np.sqrt(2)), atol=1e-6)[200:400].all()


def test_lowpass_is_scipy_s_smoothing_spline_at_uneven_times(rng):
    t = np.cumsum(rng.integers(8, 13, 200)) / 1000
    points = rng.normal(size=(200, 3))
    result = ch.Trajectory(SE3.from_translation(points), seconds=t).lowpass(2).positions
    spline = make_smoothing_spline(t, points[:, 0], np.gradient(t), (2**0.5 - 1) / (4 * np.pi) ** 4)
    assert_allclose(result[:, 0], spline(t), atol=1e-6)


def test_lowpass_keeps_steady_motion_and_looks_across_no_gap():
    poses = SE3.from_parts(SO3.exp(np.outer(T, [9, 3, -5])), np.outer(T, [1, 2, 3]))
    poses = SE3.concatenate([poses[:300], SE3.exp([1, 0, 0, 5, 0, 0]) @ poses[300:]])
    hidden = [299, 301, 304]
    poses = poses.replace(hidden, SE3.exp([np.nan] * 6, invalid="nan"))
    result = ch.Trajectory(poses, seconds=T).lowpass(1).poses
    assert_allclose(result.as_matrix(), poses.as_matrix(), atol=1e-9)


def test_lowpass_commutes_with_a_change_of_frames_and_differentiates(rng):
    tr = ch.Trajectory(SO3.exp(rng.normal(size=(600, 3)) / 20 + np.sin(T)[:, None]), seconds=T)
    a, b = SO3.random(2, rng=rng)
    assert (a @ tr @ b).lowpass(5).poses.isclose((a @ tr.lowpass(5) @ b).poses, atol=1e-10).all()
    v = torch.tensor(rng.normal(size=(6, 3)) / 9, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda v: ch.Trajectory(SO3.exp(v), seconds=T[:6]).lowpass(9).poses.log(), v
    )
    with pytest.raises(ValueError, match="below half the rate, 50"):
        tr.lowpass(50)


def test_acceleration_on_a_circle_with_a_gap():
    poses = SE3.from_rotation(SO3.about_z(T**2 / 4)) @ SE3.from_translation([2, 0, 0])
    poses = poses.replace([100, 102], SE3.exp([np.nan] * 6, invalid="nan"))
    result = ch.Trajectory(poses, seconds=T).acceleration(frame="aligned", degrees=True)
    expected = poses.rotation.apply(np.column_stack([-(T**2) / 2, 1 + 0 * T, 0 * T]))
    assert np.flatnonzero(np.isnan(result[:, 0])).tolist() == [100, 101, 102]
    assert_allclose(result[105:-2, 3:], expected[105:-2], atol=0.01)
    assert_allclose(result[103:, 2], np.degrees(0.5), atol=1e-6)


def test_screw_axes():
    poses = SE3.from_screw(Z, [1, 2, 0], 3 * T, 0.5 * T) @ SE3.exp([1, 2, 0, 3, 1, 1])
    screw = ch.Trajectory(poses, seconds=T).screw_axes()
    assert_allclose(
        np.column_stack([screw.axis, screw.point[:, :2], *screw[2:]]),
        np.tile([0, 0, 1, 1, 2, 3, 0.5], (600, 1)),
        atol=1e-9,
    )
    still = ch.Trajectory(SE3.identity(3), seconds=T[:3]).screw_axes()
    assert np.isnan(still.axis).all()
    assert (still.angular_speed == 0).all()


@pytest.mark.parametrize(
    ("group", "rate"), [(SO3, [90, 0, 0]), (SE3, [0, 90, 0, 1, 2, 3]), (SE2, [90, 1, 2])]
)
def test_degrees_apply_to_the_angular_part_only(group, rate):
    path = ch.integrate(T[:9], [rate] * 9, frame="body", start=group.identity(), degrees=True)
    assert_allclose(path[-1].angle(), np.radians(7.2))
    assert_allclose(ch.velocity(T[:9], path, frame="body", degrees=True), [rate] * 9, atol=1e-9)


@pytest.mark.parametrize("window", [None, 7])
def test_the_velocity_s_uncertainty_is_that_of_its_errors(rng, window):
    t = np.arange(4000) / 100
    truth = SE3.exp(np.outer(t, [0, 0, 5, 0, 0, 1]))
    spread = np.diag([1, 4, 9, 1, 2, 3]) * 1e-6
    noisy = ch.Gaussian(truth, spread, frame="body", order="rotation-first").sample(1, rng)[0]
    tr = ch.Trajectory(ch.Gaussian(noisy, spread, frame="body", order="rotation-first"), seconds=t)
    result = tr.uncertain_velocity(frame="body", window=window, degrees=True)
    assert_allclose(result.mean.var(0), result.covariance[2000].diagonal(), rtol=0.12)
    assert result.angular_speed.std() == pytest.approx(result.angular_speed_sigma[9], rel=0.06)


def test_a_fit_s_uncertainty_is_that_of_nudging_each_pose_also_beside_gaps(rng):
    t = np.cumsum(rng.uniform(0.005, 0.015, 21)) + np.repeat([0, 5, 10, 15], [14, 4, 2, 1])
    poses = SE3.exp(np.sin(np.outer(t, [9, 7, 5, 3, 4, 8])) + rng.normal(0, 0.05, (21, 6)))
    roots, options = rng.normal(size=(21, 6)), {"frame": "body", "window": 7, "max_gap": 1}
    spread = roots[:, :, None] * roots[:, None] * 1e-6
    noisy = ch.Gaussian(poses, spread, frame="body", order="rotation-first")
    found = ch.Trajectory(noisy, seconds=t).uncertain_velocity(**options)
    moved = (poses.plus(roots * x[:, None] * 1e-7, frame="body") for x in np.eye(21))
    slopes = np.array([ch.Trajectory(x, seconds=t).velocity(**options) - found.mean for x in moved])
    expected = np.einsum("kni,knj->nij", slopes, slopes) * 1e8
    assert_allclose(found.covariance, expected, rtol=1e-4, atol=1e-5)


def test_joint_angles_whatever_the_mounting(rng):
    moving = np.maximum(T - 1, 0)[:, None]
    angles = np.sin(moving * [3, 2, 1]) * [0.5, 0.2, 0.3] + moving * [2, 0, 0]
    standing = SO3.from_axes(y=Z, xy=[1, 1, 0])
    thigh = standing @ SO3.exp(np.sin(moving * [1, 2, 3]))
    shank = thigh @ SO3.from_matrix(Rotation.from_euler("ZXY", angles).as_matrix())
    sensors = [ch.Trajectory(x @ SO3.random(rng=rng), seconds=T) for x in (thigh, shank)]
    knee = ch.joint_angles(*sensors, "zxy", axes="intrinsic", neutral=(0, 1), anatomical=standing)
    assert_allclose(knee.angles, angles, atol=1e-9)
    assert knee.to_polars().columns == ["time (s)", *knee.names]
    with pytest.raises(ValueError, match="keeps still"):
        ch.joint_angles(*sensors, "zxy", axes="intrinsic", neutral=(0, 3))
    with pytest.raises(ValueError, match="no pose from 7 to 8 s"):
        ch.joint_angles(*sensors, "zxy", axes="intrinsic", neutral=(7, 8))


@pytest.mark.parametrize("plane", [-100, 30])
def test_the_shoulder_s_elevation_is_negative(plane):
    angles = np.outer(T, [10, -20, 15]) + np.array([plane, -20, -40])
    arm = SO3.from_matrix(Rotation.from_euler("YXY", angles, degrees=True).as_matrix())
    segments = spinning(T), spinning(T) @ ch.Trajectory(arm, seconds=T)
    result = ch.joint_angles(*segments, "yxy", axes="intrinsic", middle="negative", degrees=True)
    assert_allclose(result.angles, angles, atol=1e-9)


@pytest.mark.parametrize("noise", [0, 0.003])
def test_a_shoulder_s_angles_forget_that_the_arm_hung_down(rng, noise):
    # Hanging, then raised sideways, forwards and backwards, with the arm down in between.
    lift = np.r_[np.zeros(200), np.linspace(0, 1, 50), np.linspace(1, 0, 50)]
    turns = np.concatenate([np.outer(lift, axis) for axis in ([-1, 0, 0], [0, 0, 1], [0, 0, -1])])
    t, arm = np.arange(900) / 100, SO3.exp(turns + rng.normal(size=(900, 3)) * noise)
    segments = (ch.Trajectory(x, seconds=t) for x in (SO3.identity(900), arm))
    angles = ch.joint_angles(*segments, "yxy", axes="intrinsic", middle="negative").angles
    assert SO3.from_euler(angles, "yxy", axes="intrinsic").isclose(arm, atol=1e-9).all()
    assert (angles[:, 1] <= 0).all()
    right = np.pi / 2
    assert_allclose(
        angles[250::300], [[0, -1, 0], [right, -1, -right], [-right, -1, right]], atol=0.03
    )


def test_a_cycle_s_names_may_be_one_word_or_an_array():
    assert ch.cycles(T, T, [0, 1], names="knee").names == ("knee",)
    assert ch.cycles(T, np.c_[T, T], [0, 1], names=np.array(["a", "b"])).names == ("a", "b")


def test_cycles_of_different_lengths_line_up():
    events = [0, 1, 2.5, 4.5]
    phase = np.interp(T, events, range(4))
    values = np.column_stack([np.sin(2 * np.pi * phase), T])
    result = ch.cycles(T, values, events, names=["wave", "clock"])
    assert_allclose(result.mean[:, 0], np.sin(np.radians(3.6 * result.percent)), atol=1e-3)
    assert_allclose(result.std[0, 1], np.std([0, 1, 2.5], ddof=1))
    assert_allclose(result.durations, [1, 1.5, 2])
    assert_allclose(result.to_pandas()["clock mean"], result.mean[:, 1])
    shade, line = ch.plot.band({"<b>": result}).data[2:]
    assert_allclose(shade.y[:101], result.mean[:, 1] + result.std[:, 1])
    assert line.name == "&lt;b&gt;"


def test_a_gap_is_left_out_of_its_cycle():
    t = np.delete(T, range(130, 170))
    result = ch.cycles(t, t % 1, [[0, 0.99], [1, 1.99]])
    assert result.counts[[0, 50, 100], 0].tolist() == [2, 1, 2]
    assert_allclose(result.mean[50], 0.495)
    assert len(ch.plot.band(result).data) == 3
    with pytest.raises(ValueError, match="the events span"):
        ch.cycles(t, t, [0, 6])
