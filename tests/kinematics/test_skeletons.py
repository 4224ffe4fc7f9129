"""Trees of poses, joint values as rotations, and chains too long to unroll."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from smplx import lbs

import chasles as ch
from chasles import SE2, SE3, SO3
from chasles.kinematics import Joint, Mimic, world_poses
from tests.kinematics.robots import CRAB
from tests.support.backends import assert_close

SMPL = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21]


def by_matrices(matrices, parents):
    def placed(joint):
        own = matrices[..., joint, :, :]
        return own if parents[joint] < 0 else placed(parents[joint]) @ own

    return torch.stack([placed(joint) for joint in range(len(parents))], -3)


def shuffled_forest(count, rng):
    parents = [rng.integers(max(-1, i - 6), i) if i != count // 2 else -1 for i in range(count)]
    names = np.append(rng.permutation(count), -1)
    return names[parents][np.argsort(names[:-1])]


@pytest.mark.parametrize("count", [1, 9, 90])
@pytest.mark.parametrize("group", [SO3, SE3])
def test_values_and_gradients_are_those_of_matrix_products(group, count, autodiff, rng):
    parents, xi = shuffled_forest(count, rng), group.random((2, 3, count), rng).log()
    x = torch.tensor(xi, requires_grad=True)
    expected = by_matrices(group.exp(x).as_matrix(), parents)

    def matrices(x):
        return world_poses(group.exp(x), parents).as_matrix()

    def both(x):
        return matrices(x), autodiff.gradient(matrices)(x)

    values, gradient = (jax.jit(both) if autodiff.name == "jax" and count > 9 else both)(
        autodiff(xi)
    )
    assert_close(values, expected, 1e-13)
    assert_close(gradient, torch.autograd.grad(expected.sum(), x)[0], 1e-11)


def test_matches_smplx():
    rotations, parents = SO3.random((5, 24), 0, like=torch.zeros(1)), torch.tensor(SMPL)
    rest = torch.randn(5, 24, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    joints, skinning = lbs.batch_rigid_transform(rotations.as_matrix(), rest, parents)
    bones = torch.cat([rest[:, :1], rest[:, 1:] - rest[:, parents[1:]]], 1)
    world = world_poses(rotations, parents, bones=bones)
    assert_close(world.translation, joints, 2e-5)
    assert_close(world @ SE3.from_translation(-rest), skinning, 2e-5)
    assert_close(
        *(torch.autograd.grad(x.sum(), rest)[0] for x in (world.translation, joints)), 1e-4
    )


@pytest.mark.parametrize(
    ("count", "shape"), [(9, (9, 3)), (9, (2, 1, 9, 3)), (9, (3,)), (90, (90, 3))]
)
def test_bones_are_the_translations(count, shape, backend, rng):
    parents, turns = shuffled_forest(count, rng), SO3.random((4, count), rng)
    bones = rng.normal(size=shape)
    expected = by_matrices(torch.tensor(SE3.from_parts(turns, bones).as_matrix()), parents)
    assert_close(world_poses(turns, parents, bones=backend(bones)).as_matrix(), expected, 1e-13)


def test_narrow_rotations_are_promoted_as_in_from_parts(backend, rng):
    parents, turns = shuffled_forest(9, rng), backend.group(SO3.random((4, 9), rng), np.float32)
    bones = backend(rng.normal(size=(9, 3)))
    expected = world_poses(SE3.from_parts(turns, bones), parents)
    assert_close(world_poses(turns, parents, bones=bones), expected, 1e-13)


def test_bad_bones():
    with pytest.raises(TypeError, match="bones go with an SO3"):
        world_poses(SE3.identity(2), [-1, 0], bones=np.ones((2, 3)))
    with pytest.raises(ValueError, match="NaN in the bones"):
        world_poses(SO3.identity(2), [-1, 0], bones=np.full((2, 3), np.nan))
    with pytest.raises(ValueError, match="broadcast"):
        world_poses(SO3.identity(2), [-1, 0], bones=np.ones((3, 3)))


def test_matches_a_real_clip(data):
    clip = ch.read_bvh(data / "bvh" / "cmu_12_01_walk.bvh")
    assert_close(world_poses(clip.local_poses(), clip.parents), clip.world_poses(), 1e-12)


@pytest.mark.parametrize(
    ("local", "parents", "error", "message"),
    [
        (SE3.identity(3), [-1, 0], ValueError, r"shape \(\.\.\., 2\)"),
        (SE3.identity(3), [-1, 2, 1], ValueError, "joint 1 has no root"),
        (SE3.identity(2), [0, 0], ValueError, "joint 0 has no root"),
        (SE3.identity(2), [2**32 - 1, 0], ValueError, "a root's parent is -1"),
        (SE3.identity(2), [-1, 0.5], TypeError, "integer"),
        (SE2.identity(1), [-1], TypeError, "not SE2"),
    ],
)
def test_bad_trees(local, parents, error, message):
    with pytest.raises(error, match=message):
        world_poses(local, parents)


def test_balls_take_rotations(rng):
    bones, parents = SE3.from_translation(rng.normal(size=(4, 3))), [-1, 0, 1, 0]
    body = ch.Chain(
        Joint(f"j{i}", "ball", None if p < 0 else f"l{p}", f"l{i}", origin=bones[i])
        for i, p in enumerate(parents)
    )
    numbers = torch.tensor(np.stack([rng.normal(size=(4, 4)), np.eye(4)]), requires_grad=True)
    r = SO3.from_wxyz(numbers)
    both = body.forward_all(r), world_poses(bones @ SE3.from_rotation(r), parents)
    assert_close(*both)
    assert_close(
        *(torch.autograd.grad(x.as_matrix().sum(), numbers, retain_graph=True)[0] for x in both),
        1e-13,
    )
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 4\)"):
        body.forward_all(r[:, :3])


def test_joint_values_by_name(rng):
    crab, pose = ch.Chain.from_urdf_text(CRAB), SE3.random(5, rng)
    values = {"pinch": 0.4, "drift": pose, "hip": 0.1, "knee": 0.2, "spur": 0.3, "skid": [1, 2, 3]}
    rest = np.tile([0.1, 0.2, 0.3, 1, 2, 3, 0.4], (5, 1))
    q = np.hstack([pose.rotation.log(), pose.translation, rest])
    assert_close(crab.forward(values, "shell"), crab.origins[0] @ pose)
    assert_close(crab.forward_all(values), crab.forward_all(q), 0)
    for wrong, error, message in [
        (values | {"curl": 0}, ValueError, "no independent joint 'curl'"),
        ({"drift": pose}, ValueError, "no value for 'hip', 'knee'"),
        (values | {"skid": [1, 2]}, ValueError, r"'skid' must have shape \(\.\.\., 3\)"),
        (values | {"hip": pose.rotation}, TypeError, "'hip' cannot take an SO3"),
        (pose.rotation, TypeError, "only if all joints are balls"),
    ]:
        with pytest.raises(error, match=message):
            crab.forward_all(wrong)


@pytest.mark.parametrize("root", ["base", None])
def test_long_chains_agree_with_unrolled_ones(root, monkeypatch, backend, rng):
    kinds = ["floating", "revolute", "fixed", "ball", "prismatic", "planar", "revolute", "revolute"]
    more = {1: {"pitch": 0.3, "rate": 2}, 6: {"mimic": Mimic("j1", -2, 0.1), "pitch": 0.1}}
    parents = [root, "l0", "l1", "l2", "l3", "l4", "l5", "l2"]
    joints = [
        Joint(
            f"j{i}", kind, parent, f"l{i}", origin=a, after=b, axis=a.log()[:3], **more.get(i, {})
        )
        for i, (kind, parent, (a, b)) in enumerate(
            zip(kinds, parents, SE3.random((8, 2), rng), strict=True)
        )
    ]
    q, origins = rng.normal(size=(3, 15)), SE3.random((2, 1, 8), rng)

    def results(chain, q):
        jacobians = [chain.jacobian(q, "l6", frame=frame) for frame in ("body", "space", "aligned")]
        poses = [
            chain.forward(q[0], "l6"),
            chain.forward_all(q),
            chain.forward_all(q, origins=origins),
        ]
        volumes = [
            chain.manipulability(q, "l6", origins=origins) / 1e3,
            chain.manipulability(q[0], "l6", part="angular"),
        ]
        return [*jacobians, *poses, *volumes, chain.forward(q, "l7", origins=origins)]

    expected = results(ch.Chain(joints), q)
    monkeypatch.setattr(ch.kinematics.chain, "MOST_UNROLLED", 2)
    looped = partial(results, ch.Chain(joints))
    # Step by step, JAX would compile each operation by itself.
    looped = jax.jit(looped) if backend.name == "jax" else looped
    for actual, wanted in zip(looped(backend(q)), expected, strict=True):
        assert actual.shape == wanted.shape
        assert_close(actual, wanted, 1e-13)


def test_a_thousand_joints_close_a_circle():
    snake = ch.Chain.from_dh(a=np.ones(1000), alpha=0, d=0, convention="standard")
    q = torch.full((1000,), 2 * np.pi / 1000, dtype=torch.float64, requires_grad=True)
    tip = snake.forward(q)
    assert_close(tip, SE3.identity(), 1e-11)
    tip.translation[0].backward()
    assert_close(q.grad, snake.jacobian(q, frame="aligned")[3], 1e-10)
    with pytest.raises(ValueError, match="NaN in q"):
        snake.forward(q * torch.nan)
    with pytest.raises(ValueError, match=r"q must have shape \(\.\.\., 1000\)"):
        snake.forward(q[1:])


def test_the_manipulability_of_a_thousand_joints(rng):
    snake = ch.Chain.from_dh(a=np.full(1000, 0.01), alpha=1, d=0, convention="standard")
    q, direction = rng.normal(size=(2, 1000))

    def expected(q):
        return np.log(np.linalg.svd(snake.jacobian(q, frame="aligned"), compute_uv=False)).sum()

    assert_close(np.log(snake.manipulability(q)), expected(q), 1e-12)
    slope = torch.func.grad(snake.manipulability)(torch.tensor(q)).numpy() @ direction
    difference = (expected(q + 1e-7 * direction) - expected(q - 1e-7 * direction)) / 2e-7
    assert_close(slope / snake.manipulability(q) / difference, 1, 1e-5)


def test_the_manipulability_of_long_chains_with_few_directions():
    flat = ch.Chain.from_dh(a=np.ones(100), alpha=0, d=0, convention="standard")
    q = torch.full((100,), 0.1, dtype=torch.float64, requires_grad=True)
    flat.manipulability(q).backward()
    assert flat.manipulability(q) == 0
    assert not q.grad.any()
    assert np.isnan(flat.manipulability(np.full(100, np.nan), invalid="nan"))

    along = {"axis": [0, 0, 1], "origin": SE3.from_translation([1, 0, 0])}
    tendon = ch.Chain(
        Joint(f"j{i}", "revolute", f"l{i}", f"l{i + 1}", mimic="j0" if i else None, **along)
        for i in range(100)
    )
    assert_close(tendon.manipulability([0.1], part="angular"), 100, 1e-12)


def test_inverse_kinematics_refuses_what_would_compile_for_minutes():
    snake = ch.Chain.from_dh(a=np.ones(501), alpha=0, d=0, convention="standard")
    with pytest.raises(ValueError, match=r"up to 500 joint values, .* but 501 move"):
        snake.inverse([1, 2, 0])
    assert snake.inverse([1, 1, 0], "link2").converged
