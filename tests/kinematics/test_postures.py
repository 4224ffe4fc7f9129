"""Spare joints: the nearest posture, paths, and the derivatives of a solution."""

import jax
import numpy as np
import pytest
import torch
from scipy.optimize import minimize

import chasles as ch
from chasles import SE3, SO3
from tests.kinematics.robots import CRAB, limited_arm, random_values
from tests.support.backends import as_numpy, assert_close

ARM, SEVEN = ch.Chain.example_arm(), limited_arm()
PLANAR = ch.Chain.from_dh(a=[0.4] * 3, alpha=[0] * 3, d=[0] * 3, convention="standard")
HOME = np.array([0, -0.4, 0, -2.2, 0, 1.9, 0.8])


def laps(pose, count, points=200):
    a = np.linspace(0, 2 * np.pi * count, count * points + 1)
    shifts = 0.15 * np.stack([np.cos(a) - 1, np.sin(a), np.sin(2 * a) / 2], 1)
    return SE3.from_translation(shifts) @ pose


def largest_step(start, q):
    return np.degrees(abs(np.diff(q, axis=0, prepend=[start])).max())


@pytest.mark.parametrize("kind", ["pose", "point"])
def test_an_optimiser_finds_nothing_nearer_to_the_posture(kind, rng):
    poses = SEVEN.forward(random_values(SEVEN, 25, rng))
    result = SEVEN.inverse(poses if kind == "pose" else poses.translation, posture=HOME)
    assert result.converged.all()
    assert (result.q == SEVEN.limits.T[:, None]).any() or kind == "point"
    for pose, q in zip(poses, result.q, strict=True):

        def error(q, pose=pose):
            reached = SEVEN.forward(q)
            return (
                reached.minus(pose, frame="body")
                if kind == "pose"
                else reached.translation - pose.translation
            )

        near = np.clip(q[:, None] + [-0.05, 0.05], SEVEN.limits[:, :1], SEVEN.limits[:, 1:])
        constraints = {"type": "eq", "fun": error}
        best = minimize(
            lambda q: ((q - HOME) ** 2).sum(), q, bounds=near, constraints=constraints, tol=1e-12
        )
        assert_close(best.x, q, 1e-3)


def test_the_posture_decides_and_not_the_start(rng):
    target = SEVEN.forward(HOME)
    result = SEVEN.inverse(target, start=HOME + rng.uniform(-0.4, 0.4, (50, 7)), posture=HOME)
    assert_close(result.q - HOME, 0, 1e-5)


def test_a_posture_changes_nothing_where_there_is_no_choice():
    targets = SE3.stack([ARM.forward(HOME[1:] + 0.3), SE3.from_translation([3, 0, 0])])
    plain, posed = (ARM.inverse(targets, start=HOME[1:], posture=x) for x in (None, np.ones(6)))
    assert posed.converged.tolist() == [True, False]
    assert_close(posed.q, plain.q, 1e-5)


def check_ten_laps(chain, link, start):
    path = laps(chain.forward(start, link), 10)
    result = chain.follow(path, link, start)
    assert result.converged.all()
    assert_close(chain.forward(result.q, link), path, 1e-6)
    assert_close(result.q[::200] - start, 0, 1e-5)
    assert largest_step(start, result.q) < 2


def test_a_closed_path_brings_the_joints_back():
    check_ten_laps(SEVEN, None, HOME)


@pytest.mark.parametrize(
    ("name", "link", "start"),
    [
        ("panda", "panda_hand_tcp", [*HOME, 0.01]),
        ("kuka_iiwa", "lbr_iiwa_link_7", [0, 0.9, 0, -0.8, 0, 1, 0]),
    ],
)
def test_real_arms_come_back(data, name, link, start):
    check_ten_laps(ch.Chain.from_urdf(data / "urdf" / f"{name}.urdf"), link, np.array(start))


def small_circles(starts, count):
    a = np.linspace(0, 2 * np.pi * count, 100 * count + 1)[:, None]
    circle = 0.05 * np.stack([np.cos(a) - 1, np.sin(a), 0 * a], -1)
    return SE3.from_translation(circle) @ SEVEN.forward(starts)


# A limit leaves two of these no time to return, and two take another branch at a singularity.
ASTRAY = np.radians(
    [
        [-155, -69, 99, -115, 19, 12, 16],
        [-154, 80, 70, -111, 2, 2, 91],
        [66, 9, -19, -62, -156, 34, -66],
        [32, 92, 66, -137, 32, 187, 10],
    ]
)


@pytest.mark.parametrize("count", [1, 10])
def test_a_lap_that_would_end_elsewhere_is_closed_from_its_other_end(count):
    starts = np.array([*ASTRAY, HOME])
    path = small_circles(starts, count)
    # Neither half is a closed path.
    first = SEVEN.follow(path[:50], start=starts)
    halves = SEVEN.follow(path[50:], start=first.q[-1], posture=starts)
    assert (np.degrees(abs(halves.q[-1] - starts)).max(-1)[:-1] > 5).all()

    result = SEVEN.follow(path, start=starts)
    assert result.converged.all()
    assert_close(SEVEN.forward(result.q), path, 1e-6)
    assert_close(result.q[-1], starts, 1e-5)
    assert_close(result.drift, np.zeros(5), 1e-5)
    assert largest_step(starts, result.q) <= 10 + 1e-9
    assert (result.q == result.q.clip(*SEVEN.limits.T)).all()
    assert np.array_equal(result.q[50:, -1], halves.q[:, -1])


def test_in_float32_an_arm_slides_along_a_limit_too(rng):
    starts = np.float32([*ASTRAY, *random_values(SEVEN, 300, rng)])
    path = small_circles(starts, 1).like(starts)
    is_met = SEVEN.follow(path.like(HOME), start=starts).converged.all(0)
    assert SEVEN.follow(path, start=starts).converged[:, is_met].all()


def test_a_traced_lap_is_closed_too():
    path = small_circles(ASTRAY, 1)
    q = jax.jit(lambda start: SEVEN.follow(path, start=start).q)(ASTRAY)
    assert_close(q, SEVEN.follow(path, start=ASTRAY).q, 1e-9)


def test_a_lap_without_a_way_back_reports_its_drift_which_does_not_grow():
    start = np.radians([[-27, 52, 159, -157, 66, 190, 126]])
    path = small_circles(start, 4)
    result = SEVEN.follow(path, start=start)
    assert result.converged.all()
    assert np.degrees(result.drift) > 20
    assert_close(result.drift, abs(result.q[100] - start).max(-1), 1e-5)
    cycle = SEVEN.follow(path[:101], start=result.q[100], posture=start)
    assert cycle.converged.all()
    assert cycle.drift < 1e-5


def test_no_path_makes_a_joint_jump_or_pass_a_limit(rng):
    starts = random_values(SEVEN, 40, rng)
    ends = SEVEN.forward(random_values(SEVEN, 40, rng))
    path = ch.interpolate(SEVEN.forward(starts), ends, np.linspace(0, 1, 150)[:, None])
    result = SEVEN.follow(path, start=starts, max_step=np.radians(5))
    assert 0.2 < result.converged.mean() < 0.95
    assert largest_step(starts, result.q) <= 5 + 1e-9
    assert (result.q == result.q.clip(*SEVEN.limits.T)).all()
    reached = SEVEN.forward(result.q)
    misses = np.linalg.norm(reached.translation - path.translation, axis=-1)
    assert_close(result.position_error, misses, 1e-12)
    assert (result.converged == (np.maximum(misses, reached.angle_to(path)) <= 1e-6)).all()
    assert_close(
        SEVEN.follow(path[:, 3], start=starts[3], max_step=np.radians(5)).q, result.q[:, 3], 0
    )


def test_it_says_where_the_path_leaves_the_reach_and_takes_it_up_again():
    start, shoulder = np.array([0, 0.3, 0, 1.2, 0, 0.8]), np.array([0, 0, 0.3])
    shifts = 0.4 * np.sin(np.linspace(0, np.pi, 400))
    path = ARM.forward(start).translation + np.outer(shifts, [1, 0, 0])
    result, beyond = ARM.follow(path, start=start), np.linalg.norm(path - shoulder, axis=1) - 0.9
    assert (result.converged == (beyond < 0)).all()
    assert_close(result.position_error, beyond.clip(0), 1e-5)


def test_a_straight_arm_bends_to_follow_its_own_line():
    path = [0, 0, 1.2] - np.outer(np.linspace(0, 0.3, 200), [0, 0, 1])
    result = ARM.follow(path, start=np.zeros(6))
    assert result.converged.all()
    assert largest_step(np.zeros(6), result.q) <= 10


def test_an_arm_rests_while_its_target_recedes_out_of_reach():
    path = np.outer(np.linspace(1.3, 2.3, 50), [0, 0, 1])
    assert not ARM.follow(path, start=np.zeros(6)).q.any()


def test_a_start_far_outside_the_limits_is_refused():
    start = np.array([*HOME[:6], SEVEN.limits[6, 1]])
    path = SEVEN.forward(start)[None]
    assert SEVEN.follow(path, start=start + np.eye(7)[6] * 0.01).converged.all()
    with pytest.raises(ValueError, match="more than max_step outside the limits"):
        SEVEN.follow(path, start=start + np.eye(7)[6] * 0.5)


def test_the_posture_acts_only_as_the_target_moves():
    posture, path = np.add(HOME, [0.8, 0, -0.8, 0, 0, 0, 0]), laps(SEVEN.forward(HOME), 1)
    still = SEVEN.follow(path[0].broadcast_to(5), start=HOME, posture=posture)
    assert_close(still.q - HOME, 0, 1e-9)
    result = SEVEN.follow(path, start=HOME, posture=posture)
    assert largest_step(HOME, result.q) < 4
    assert_close(result.q[-1], SEVEN.inverse(path[-1], start=HOME, posture=posture).q, 1e-4)


def test_follow_keeps_the_library(backend, dtype):
    path = backend.group(laps(SEVEN.forward(HOME), 1), dtype)
    result = SEVEN.follow(path, start=np.stack([HOME, HOME]).astype(dtype))
    assert all(isinstance(x, backend.array_type) for x in result)
    assert (result.q.shape, as_numpy(result.q).dtype) == ((201, 2, 7), dtype)
    assert as_numpy(result.converged).all()
    assert SEVEN.follow(path[:0], start=HOME).q.shape == (0, 7)


def test_several_links_follow_with_a_joint_locked(rng):
    crab, links = ch.Chain.from_urdf_text(CRAB), ["foot", "nail"]
    start = rng.uniform(0.1, 0.5, len(crab.joint_names))
    paths = [laps(crab.forward(start, link), 1).apply([0, 0, 0.1]) for link in links]
    result = crab.follow(paths, links, start, offset=[[0, 0, 0.1]] * 2, locked=["hip"])
    assert result.converged.all()
    assert result.position_error.shape == (201, 2)
    assert (result.q[:, 6] == start[6]).all()
    assert_close(result.q[-1], start, 1e-5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"targets": [0.3, 0, 0.5]}, ValueError, "a first axis"),
        ({"targets": [[0, 0, 1], [0, np.nan, 1]]}, ValueError, "index 1: NaN in the target"),
        ({"start": None}, TypeError, "needs start="),
        ({"posture": np.zeros(5)}, ValueError, r"posture must have shape \(\.\.\., 6\)"),
        ({"max_step": 0}, ValueError, "max_step must be positive"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        ARM.follow(**{"targets": [[0.3, 0, 0.5]], "start": np.ones(6)} | arguments)


def differences(function, x, h=1e-4):
    return np.stack([function(x + h * e) - function(x - h * e) for e in np.eye(len(x))], -1) / (
        2 * h
    )


def test_the_derivative_inverts_the_jacobian(autodiff, dtype):
    q = np.array([0.1, 0.3, 0.5, 1.2, 1.0, 0.8])

    def solution(xi):
        return ARM.inverse(ARM.forward(q).plus(xi, frame="body"), start=q + 0.05).q

    expected = np.linalg.inv(ARM.jacobian(q, frame="body"))
    assert_close(autodiff.jacobian(solution, autodiff(np.zeros(6), dtype)), expected, 1e-4)


@pytest.mark.parametrize("chain", [SEVEN, PLANAR], ids=["seven joints", "three in a plane"])
def test_spare_joints_have_the_derivative_of_a_search_that_starts_at_the_solution(chain, autodiff):
    point = np.array([0.4, 0.5, 0.3 * (chain is SEVEN)])
    q = chain.inverse(point, tolerance=1e-13).q
    slopes = autodiff.jacobian(lambda x: chain.inverse(x, tolerance=1e-13).q, autodiff(point))
    expected = differences(
        lambda x: chain.inverse(x, start=q, tolerance=1e-13, restarts=0).q, point
    )
    assert_close(slopes, expected, 1e-5)


def test_a_miss_has_no_derivative_and_can_be_masked(autodiff):
    points = np.array([[0.4, 0.2, 0.5], [3, 0, 0]])

    def solution(x):
        return ARM.inverse(x, posture=HOME[1:], tolerance=1e-12).q

    def masked(x):
        result = ARM.inverse(x, posture=HOME[1:], tolerance=1e-12)
        return result.q * result.converged[:, None]

    expected = differences(solution, points[0]).sum(0)
    whole, part = (as_numpy(autodiff.gradient(f)(autodiff(points))) for f in (solution, masked))
    assert_close(whole[0], expected, 1e-5)
    assert not whole[1].any()
    assert_close(part, [expected, np.zeros(3)], 1e-5)


@pytest.mark.parametrize("twist", [0.3, 5], ids=["free", "on a limit"])
def test_two_derivatives_with_a_posture_an_offset_and_a_locked_joint(twist):
    def solution(x):
        arguments = {"offset": x[3:6], "posture": x[6:13], "locked": SEVEN.joint_names[4]}
        return SEVEN.inverse(x[:3], start=x[13:], tolerance=1e-12, **arguments).q

    def gradient(x):
        return torch.func.grad(lambda x: solution(x)[1])(torch.as_tensor(x))

    x = np.array([0.4, 0.2, 0.5, 0.02, 0.01, 0.05, *HOME[:6], twist, *HOME + 0.1])
    assert (solution(x)[6] == SEVEN.limits[6, 1]) == (twist == 5)
    assert_close(
        torch.autograd.functional.jacobian(solution, torch.tensor(x)),
        differences(solution, x),
        2e-4,
    )
    if twist < 5:
        hessian = torch.autograd.functional.hessian(lambda x: solution(x)[1], torch.tensor(x))
        assert_close(hessian, differences(gradient, x), 2e-4)


def test_jax_without_its_64_bit_mode():
    with jax.enable_x64(False):
        tip = jax.jit(
            jax.jacrev(lambda x: ARM.forward(ARM.inverse(x, posture=HOME[1:]).q).translation)
        )
        assert_close(tip(jax.numpy.array([0.4, 0.2, 0.6])), np.eye(3), 1e-5)


def test_unreachable_targets_in_a_batch_end_as_they_do_alone(backend, rng):
    points = SEVEN.forward(random_values(SEVEN, (20, 3), rng)).translation
    points[::4] += SO3.random((5, 3), rng).apply([3, 0, 0])
    starts = random_values(SEVEN, 3, rng)
    together = SEVEN.inverse(backend(points), start=starts)
    for i in range(5):
        for alone, among in zip(SEVEN.inverse(points[i], start=starts), together, strict=True):
            assert np.array_equal(alone, as_numpy(among[i]))
