import numpy as np
import pytest

import chasles as ch
from chasles import SE2, SE3, SO3
from chasles.kinematics import Joint
from tests.kinematics.robots import BIPED, CRAB, limited_arm, random_values, saved
from tests.support.backends import as_numpy, assert_close

ARM = ch.Chain.example_arm()


def solved(chain, q, target, link=None, tolerance=1e-6):
    """Judge joint values afresh, in float64."""
    q = as_numpy(q).astype(float)
    pose, target = chain.forward(q, link), target.like(q)
    near = np.linalg.norm(pose.translation - target.translation, axis=-1) <= tolerance
    inside = ((chain.limits[:, 0] <= q) & (q <= chain.limits[:, 1])).all(-1)
    return near & (pose.angle_to(target) <= tolerance) & inside


def check_success_rate(chain, link, rng):
    targets = chain.forward(random_values(chain, 10_000, rng), link)
    result = chain.inverse(targets, link)
    assert (result.converged == solved(chain, result.q, targets, link)).all()
    assert result.converged.mean() >= 0.999


@pytest.mark.parametrize("chain", [ARM, limited_arm()])
def test_solves_reachable_poses(chain, rng):
    check_success_rate(chain, None, rng)


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("panda", "panda_hand_tcp"),
        ("ur5", "tool0"),
        ("kuka_iiwa", "lbr_iiwa_link_7"),
        ("kinova", "j2s6s200_end_effector"),
    ],
)
def test_solves_reachable_poses_of_real_arms(data, rng, name, link):
    check_success_rate(ch.Chain.from_urdf(data / "urdf" / f"{name}.urdf"), link, rng)


def test_solves_poses_with_joints_on_their_limits(rng):
    arm = limited_arm()
    q = random_values(arm, 1000, rng)
    q = np.where(rng.random(q.shape) < 0.2, arm.limits[:, 0], q)
    assert solved(arm, arm.inverse(arm.forward(q)).q, arm.forward(q)).mean() >= 0.995


def test_batch_larger_than_one_piece(rng):
    points = ARM.forward(random_values(ARM, (3, 12_000), rng)).translation
    assert_close(ARM.forward(ARM.inverse(points).q).translation, points, 1e-6)


def test_keeps_the_library_and_judges_the_rounded_values(backend, dtype, rng):
    arm = limited_arm()
    targets = backend.group(arm.forward(random_values(arm, (20, 10), rng)), dtype)
    result = arm.inverse(targets)
    assert all(isinstance(x, backend.array_type) for x in result)
    assert as_numpy(result.q).dtype == dtype
    assert as_numpy(result.converged).all()
    assert solved(arm, result.q, targets).all()
    strict = arm.inverse(targets[0], tolerance=1e-11)
    assert as_numpy(strict.converged).tolist() == [dtype == np.float64] * 10


@pytest.mark.parametrize("joints", [3, 6])
def test_default_tolerance_is_within_reach_of_float32_in_millimetres(joints, rng):
    table = {
        "a": [0, 425, 392, 0, 0, 0],
        "alpha": [90, 0, 0, 90, -90, 0],
        "d": [89, 0, 0, 109, 95, 82],
    }
    arm = ch.Chain.from_dh(
        **{name: x[:joints] for name, x in table.items()}, convention="standard", degrees=True
    )
    q = random_values(arm, 500, rng)
    targets = arm.forward(q).like(np.float32([0]))
    result = arm.inverse(targets, start=np.float32(q + 1e-3), restarts=0)
    assert result.converged.all()
    assert result.angle_error.max() <= 1e-6
    assert solved(arm, result.q, targets, tolerance=6e-4).all()
    assert not arm.inverse(targets[:20], tolerance=1e-6).converged.any()
    # Out of reach by a hundredth of a millimetre is still out of reach.
    lever = ch.Chain.from_dh(a=[1000], alpha=0, d=0, convention="standard")
    assert lever.inverse(np.float32([[600, 800, 0], [600, 800, 0.01]])).converged.tolist() == [
        True,
        False,
    ]


def test_result_does_not_depend_on_the_batch(rng):
    arm = limited_arm()
    targets = arm.forward(random_values(arm, 300, rng))
    together = arm.inverse(targets)
    for i in np.argsort(together.iterations)[[0, 150, -2, -1]]:
        for alone, among in zip(arm.inverse(targets[i]), together, strict=True):
            assert np.array_equal(alone, among[i])
    assert np.array_equal(arm.inverse(targets, rng=1).q, arm.inverse(targets, rng=1).q)
    assert not np.array_equal(arm.inverse(targets, rng=1).q, together.q)
    assert arm.inverse(targets, restarts=0).converged.sum() < together.converged.sum()
    assert arm.inverse(targets[:0]).q.shape == (0, 7)


@pytest.mark.parametrize("chain", [ARM, limited_arm()])
def test_stays_near_the_start(chain, rng):
    q = random_values(chain, 2000, rng)
    q += 6 * np.pi * np.isinf(chain.limits[:, 0])
    start = np.clip(q + rng.uniform(-0.02, 0.02, q.shape), *chain.limits.T)
    result = chain.inverse(chain.forward(q), start=start)
    assert result.converged.all()
    distance = np.linalg.norm(result.q - start, axis=-1)
    assert np.mean(distance <= np.linalg.norm(q - start, axis=-1) + 2e-3) > 0.98
    assert abs(result.q - start).max() < 0.5
    exact = chain.inverse(chain.forward(q), start=q)
    assert_close(exact.q, q, 0)
    assert not exact.iterations.any()


def test_unreachable_point_gives_the_nearest(rng):
    shoulder, directions = np.array([0, 0, 0.3]), SO3.random(40, rng).apply([1, 0, 0])
    distances = np.geomspace(0.901, 1000, 40)
    result = ARM.inverse(shoulder + directions * distances[:, None])
    assert not result.converged.any()
    assert_close(result.position_error, distances - 0.9, 1e-6)
    assert_close(ARM.forward(result.q).translation, shoulder + 0.9 * directions, 1e-3)
    assert np.isfinite(ARM.inverse([1e200, 0, 0]).q).all()


def test_unreachable_point_does_not_make_the_arm_jump(rng):
    start = random_values(ARM, 200, rng) * [1, 1, 1, 0.03, 1, 0.03]
    shoulder = np.array([0, 0, 0.3])
    result = ARM.inverse(shoulder + 1.1 * (ARM.forward(start).translation - shoulder), start=start)
    assert_close(
        result.position_error,
        1.1 * np.linalg.norm(ARM.forward(start).translation - shoulder, axis=-1) - 0.9,
        1e-6,
    )
    assert np.mean(abs(result.q - start).max(-1) < 0.5) > 0.95


def test_errors_of_an_unreachable_pose_are_those_of_the_result():
    arm, target = limited_arm(), SE3.from_parts(SO3.about_x(1.0), [2, 0, 0])
    result = arm.inverse(target)
    pose = arm.forward(result.q)
    assert not result.converged
    assert_close(result.position_error, np.linalg.norm(pose.translation - [2, 0, 0]))
    assert_close(result.angle_error, pose.angle_to(target))


def test_slide_is_not_wrapped_like_an_angle():
    rail = ch.Chain([Joint("j", "prismatic", "a", "b", axis=[1, 0, 0], limits=(-10, 10))])
    result = rail.inverse(SE3.from_translation([[4, 0, 0], [-9.5, 0, 0], [12, 0, 0]]))
    assert_close(result.q[:, 0], [4, -9.5, 10], 1e-6)
    assert result.converged.tolist() == [True, True, False]


def test_helix_is_not_wrapped_either():
    bolt = ch.Chain.from_screws([[0, 0, 1, 0, 0, 0.5]], SE3.identity(), frame="space")
    assert_close(bolt.inverse([0, 0, 10]).q, [20], 1e-5)


def test_limits_hold_after_rounding_and_angles_wrap_into_them():
    dial = ch.Chain([Joint("j", "revolute", "a", "b", axis=[0, 0, 1], limits=(0.7, 5.3))])
    result = dial.inverse(SO3.about_z(np.float32([-2, 0.6, -0.9])), start=np.float32([1]))
    assert_close(result.q[:, 0], [2 * np.pi - 2, 0.7, 5.3], 2e-6)
    assert result.converged.tolist() == [True, False, False]
    assert 0.7 <= float(result.q.min()) < float(result.q.max()) <= 5.3


def test_offset_points_and_rotations(rng):
    poses, offsets = ARM.forward(random_values(ARM, 100, rng)), rng.normal(size=(100, 3)) / 5
    result = ARM.inverse(poses.apply(offsets), offset=offsets)
    assert_close(ARM.forward(result.q).apply(offsets), poses.apply(offsets), 1e-6)
    assert not result.angle_error.any()
    result = ARM.inverse(poses @ SE3.from_translation(offsets), offset=offsets)
    assert_close(ARM.forward(result.q), poses, 2e-6)
    assert_close(ARM.forward(ARM.inverse(poses.rotation).q).rotation, poses.rotation, 1e-6)


def test_several_links_of_a_floating_tree_far_away(tmp_path, rng):
    crab = ch.Chain.from_urdf(saved(tmp_path, CRAB))
    q = random_values(crab, 200, rng)
    q[:, 3] += np.geomspace(1, 1e6, 200)
    foot, nail = crab.forward(q, "foot"), crab.forward(q, "nail").translation
    result = crab.inverse([foot, nail], ["foot", "nail"])
    assert result.converged.all()
    assert result.position_error.shape == result.angle_error.shape == (200, 2)
    assert solved(crab, result.q, foot, "foot").all()
    assert_close(crab.forward(result.q, "nail").translation, nail, 1e-6)
    assert np.linalg.norm(result.q[:, :3], axis=-1).max() <= np.pi


def test_skeleton_reaches_with_its_hip_locked(tmp_path, rng):
    clip = ch.read_bvh(saved(tmp_path, BIPED, "biped.bvh"))
    body, start, hands = clip.chain, clip.joint_values()[1], ["lHand_end", "rArm_end"]
    q = random_values(body, 100, rng)
    q[:, :6] = start[:6]
    points = np.stack([body.forward(q, hand).translation for hand in hands], -2)
    result = body.inverse(points, hands, start, locked=["hip"])
    assert result.converged.all()
    assert (result.q[:, :6] == start[:6]).all()
    assert_close(body.forward(result.q, hands[1]).translation, points[:, 1], 1e-6)
    left = body.inverse(points[:, 0], hands[0], start, locked=["hip"])
    assert left.converged.all()
    assert (left.q[:, -3:] == start[-3:]).all()


def test_unit_of_length_changes_nothing(rng):
    table = {"a": np.array([0, 1, 0.8]), "alpha": [np.pi / 2, 0, 0], "d": 0}
    small, large = (
        ch.Chain.from_dh(**table | {"a": table["a"] * scale}, convention="standard")
        for scale in (1, 1024)
    )
    points = small.forward(random_values(small, 100, rng)).translation
    result = large.inverse(points * 1024, tolerance=1024e-6)
    assert_close(result.q, small.inverse(points).q, 1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": [[0, 0, 1], [0, np.nan, 1]]}, "at index 1: NaN in the target"),
        ({"target": np.eye(4)}, "SE3.from_matrix"),
        ({"start": np.zeros(5)}, r"start must have shape \(\.\.\., 6\)"),
        ({"start": np.full(6, np.inf)}, "infinity in start"),
        ({"target": np.ones((2, 3)), "start": np.zeros((3, 6))}, "do not broadcast"),
        ({"posture": np.zeros(5)}, r"posture must have shape \(\.\.\., 6\)"),
        ({"tolerance": 0}, "tolerance must be positive"),
        ({"restarts": -1}, "restarts must be"),
        ({"link": "base"}, "no joint is free to move 'base'"),
        ({"link": ["tip", "link3"]}, "2 links, but 3 targets"),
        ({"link": []}, "empty"),
        ({"locked": ["elbow"]}, "no independent joint 'elbow'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ARM.inverse(**{"target": [0.3, 0, 0.5]} | arguments)


def test_planar_poses_are_not_targets():
    with pytest.raises(TypeError, match="not an SE2"):
        ARM.inverse(SE2.identity())


def test_a_start_in_the_place_of_the_link():
    with pytest.raises(TypeError, match="joint values go in start="):
        ARM.inverse([0.3, 0, 0.5], np.zeros(6))
