import gc
import pickle
import pickletools
import weakref

import jax
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE3, SO3
from chasles.engine.kernel import Kernel
from chasles.kinematics import Joint, Mimic
from tests.kinematics.robots import random_values
from tests.support.backends import as_numpy, assert_close

Z, SHIFT = [0, 0, 1], SE3.from_translation
ARM = ch.Chain.example_arm()
LIMB = ch.Chain(
    [
        Joint("shoulder", "ball", "torso", "arm", origin=SHIFT([0, 1, 0])),
        Joint("elbow", "revolute", "arm", "hand", origin=SHIFT([2, 0, 0]), axis=Z),
    ]
)


def planar_arm(*lengths):
    return ch.Chain.from_dh(a=lengths, alpha=0, d=0, convention="standard")


def test_keeps_library_type_and_batch_shape(backend, dtype, rng):
    q = random_values(LIMB, (2, 3), rng)
    pose = LIMB.forward(backend(q, dtype))
    turn = Rotation.from_rotvec(q[..., :3])
    assert isinstance(pose.translation, backend.array_type)
    assert as_numpy(pose.translation).dtype == dtype
    atol = 40 * np.finfo(dtype).eps
    assert_close(pose.translation, np.add(turn.apply([2, 0, 0]), [0, 1, 0]), atol)
    assert_close(pose.rotation, (turn * Rotation.from_rotvec(q[..., 3:] * Z)).as_matrix(), atol)


@pytest.mark.parametrize("q", [[0.0, 0, 0, 0], [0.5, -2, 2.5, 1]])
def test_gradient_of_the_pose_is_the_jacobian(autodiff, q):
    here = LIMB.forward(q)
    slope = autodiff.jacobian(lambda q: LIMB.forward(q).minus(here, frame="body"), autodiff(q))
    assert_close(slope, LIMB.jacobian(q, frame="body"), 1e-13)


def test_jacobian_and_manipulability_have_gradients(autodiff):
    arm = planar_arm(2, 3)
    slope = autodiff.gradient(lambda q: arm.manipulability(q, part="linear"))
    assert_close(slope(autodiff([0.3, 0.7])), [0, 6 * np.cos(0.7)], 1e-13)
    assert np.isfinite(as_numpy(slope(autodiff([0.0, 0.0])))).all()
    slope = autodiff.gradient(lambda q: arm.jacobian(q, frame="aligned")[3, 1])
    assert_close(slope(autodiff([0.3, 0.7])), [-3 * np.cos(1.0)] * 2, 1e-13)


def test_traces_under_torch_compile():
    arm, q = planar_arm(2, 3), torch.tensor([0.3, 0.7], dtype=torch.float64)
    tip = torch.compile(lambda q: arm.forward(q).translation, fullgraph=True, backend="eager")
    assert_close(tip(q)[0], 2 * np.cos(0.3) + 3 * np.cos(1.0))


def test_humanoid_under_jit_with_gradients(data, rng):
    romeo = ch.Chain.from_urdf(data / "urdf" / "romeo.urdf")
    q = random_values(romeo, 3, rng)
    wrist = romeo.link_names.index("l_wrist")
    slope = jax.jit(jax.grad(lambda q: romeo.forward_all(q).translation[:, wrist, 2].sum()))(q)
    assert_close(slope, romeo.jacobian(q, "l_wrist", frame="aligned")[:, 5], 1e-12)


@given(st.lists(st.floats(-10, 10), min_size=6, max_size=6))
def test_frames_differ_by_adjoints(q):
    pose, body = ARM.forward(q), ARM.jacobian(q, frame="body")
    assert_close(ARM.jacobian(q, frame="space"), pose.adjoint() @ body, 1e-13)
    turn = SE3.from_rotation(pose.rotation)
    assert_close(ARM.jacobian(q, frame="aligned"), turn.adjoint() @ body, 1e-13)
    assert_close(ARM.forward_all(q)[-1], pose)


def test_manipulability_is_the_product_of_singular_values(rng):
    q = random_values(ARM, 50, rng)
    jacobian = ARM.jacobian(q, frame="aligned")
    for part, rows in {"full": slice(6), "angular": slice(3), "linear": slice(3, 6)}.items():
        expected = np.linalg.svd(jacobian[:, rows], compute_uv=False).prod(-1)
        assert_close(ARM.manipulability(q, part=part), expected, 1e-13)
    assert ARM.manipulability(np.zeros(6)) == 0
    assert_close(planar_arm(2, 3).manipulability([0.4, 1e-10], part="linear"), 6e-10)


@pytest.mark.parametrize("convention", ["standard", "modified"])
def test_dh_table_is_the_product_of_its_matrices(convention, rng):
    (a, alpha, d, theta, q), slides = rng.normal(size=(5, 4)), [False, True, False, False]
    base, tool = SE3.random(2, rng)
    chain = ch.Chain.from_dh(
        a=a,
        alpha=alpha,
        d=d,
        theta=theta,
        prismatic=slides,
        base=base,
        tool=tool,
        convention=convention,
    )
    expected = [np.eye(4)]
    product = base.as_matrix()
    for i, is_slide in enumerate(slides):
        angle, height = (theta[i], d[i] + q[i]) if is_slide else (theta[i] + q[i], d[i])
        c, s, ca, sa = np.cos(angle), np.sin(angle), np.cos(alpha[i]), np.sin(alpha[i])
        z = np.array([[c, -s, 0, 0], [s, c, 0, 0], [0, 0, 1, height], [0, 0, 0, 1]])
        x = np.array([[1, 0, 0, a[i]], [0, ca, -sa, 0], [0, sa, ca, 0], [0, 0, 0, 1]])
        product = product @ (z @ x if convention == "standard" else x @ z)
        expected.append(product)
    assert_close(chain.forward_all(q), np.array([*expected, product @ tool.as_matrix()]), 1e-13)


def test_degrees_leave_the_limits_of_slides_alone():
    options = {"convention": "standard", "degrees": True, "prismatic": [False, True]}
    chain = ch.Chain.from_dh(a=0, alpha=90, d=0, limits=[-90, 90], **options)
    assert_close(chain.limits, [[-np.pi / 2, np.pi / 2], [-90, 90]])


def test_names_limits_and_tools():
    assert LIMB.joint_names == ["shoulder:rx", "shoulder:ry", "shoulder:rz", "elbow"]
    assert (LIMB.link_names, LIMB.link_parents) == (["torso", "arm", "hand"], [-1, 0, 1])
    LIMB.limits[:] = 0
    assert (LIMB.limits == [-np.inf, np.inf]).all()
    pen = LIMB.with_link("pen", "hand", SHIFT([1, 0, 0]))
    assert_close(pen.forward([0, 0, 0, np.pi / 2]).translation, [2, 2, 0])
    assert "pen" not in LIMB.link_names


def test_links_that_nothing_moves():
    assert_close(ARM.forward(np.ones((2, 6)), "base"), SE3.identity(2))
    assert not ARM.jacobian(np.ones(6), "base", frame="body").any()
    rig = ch.Chain([Joint("bolt", "fixed", "car", "camera", origin=SHIFT([1, 2, 3]))])
    assert_close(rig.forward([]).translation, [1, 2, 3])
    assert rig.forward_all(np.zeros((5, 0))).shape == (5, 2)
    assert rig.jacobian(np.zeros((5, 0)), frame="body").shape == (5, 6, 0)
    assert ARM.forward(np.zeros((0, 6))).shape == (0,)


def test_bad_joint_values():
    q = np.zeros((3, 6))
    q[1, 5] = np.nan
    with pytest.raises(ch.InvalidItemError, match="at index 1: NaN in q"):
        ARM.forward(q)
    assert np.isnan(ARM.forward(q, invalid="nan").angle()).tolist() == [False, True, False]
    with pytest.raises(ValueError, match=r"q must have shape \(\.\.\., 6\), not \(5,\)"):
        ARM.forward(np.zeros(5))
    with pytest.raises(ValueError, match=r"there is no link 'hand'; try .*'tip'"):
        ARM.forward(q, "hand")
    with pytest.raises(ValueError, match="frame must be one of"):
        ARM.jacobian(q, frame="world")


def hinge(name, parent, child, **options):
    return Joint(name, "revolute", parent, child, **{"axis": Z} | options)


@pytest.mark.parametrize(
    ("joints", "message"),
    [
        ([], "at least one link"),
        ([hinge("i", "a", "b"), hinge("i", "b", "c")], "2 joints are named 'i'"),
        ([hinge("i", "a", "b"), hinge("j", "x", "c")], "parent 'x' of joint 'j' is missing"),
        ([hinge("i", "a", "a")], "cycle: a -> a"),
        ([hinge("i", "a", "b", axis=None)], "joint 'i': the axis must be"),
        ([hinge("i", "a", "b", limits=(1, -1))], "no value lies between"),
        ([hinge("i", "a", "b", limits=(np.nan, 1))], "no value lies between"),
        ([hinge("i", "a", "b", origin=SE3.identity(2))], "must be one finite pose"),
        ([hinge("i", "a", "b", mimic=Mimic("i"))], "mimic joints form a cycle"),
        ([Joint("i", "hinge", "a", "b")], "the kind must be one of"),
        ([Joint("i", "ball", "a", "b", mimic=Mimic("j"))], "can neither mimic"),
    ],
)
def test_bad_joints(joints, message):
    with pytest.raises(ValueError, match=message):
        ch.Chain(joints)


def test_bad_tables():
    home = SE3.identity()
    with pytest.raises(ValueError, match="one row"):
        ch.Chain.from_screws(np.ones((6, 3)), home, frame="space")
    with pytest.raises(ValueError, match="screw at index 1"):
        ch.Chain.from_screws([np.ones(6), np.zeros(6)], home, frame="space")
    with pytest.raises(ValueError, match="one entry for each joint"):
        ch.Chain.from_dh(a=[1, 2], alpha=[0, 0, 0], d=0, convention="standard")
    with pytest.raises(ValueError, match="True or False"):
        ch.Chain.from_dh(a=[1, 2], alpha=0, d=0, prismatic=[1, 2], convention="standard")
    with pytest.raises(ValueError, match="name a link: this chain ends in 'b', 'c'"):
        ch.Chain([hinge("i", "a", "b"), hinge("j", "a", "c")]).forward([0, 0])


def test_pickled_form_is_plain_and_stays():
    origin = SE3.from_parts(SO3.about_x(180, degrees=True), [1, 2, 3])
    chain = ch.Chain([hinge("i", "a", "b", origin=origin, limits=(-1, 2))])
    chain.inverse(chain.forward([0.5]))
    record = {
        "name": "i",
        "kind": "revolute",
        "parent": "a",
        "child": "b",
        "origin": (0, 1, 0, 0, 1, 2, 3),
        "axis": (0, 0, 1),
        "limits": ((-1, 2),),
        "mimic": None,
        "pitch": 0,
        "rate": 1,
        "after": (1, 0, 0, 0, 0, 0, 0),
    }
    assert chain.__getstate__() == {"root": "a", "joints": [record]}
    stored = pickle.dumps(chain, protocol=2)
    names = [arg for op, arg, _ in pickletools.genops(stored) if op.name == "GLOBAL"]
    assert names == ["chasles _restore"]
    assert_close(pickle.loads(stored).forward([0.5]), chain.forward([0.5]), 0)


def test_compiled_code_is_freed_with_the_chain():
    arm = planar_arm(1)
    arm.inverse(arm.forward([0.5]))
    arm.forward([0.5], origins=arm.origins)
    kernels = [weakref.ref(x) for x in (arm._forward, arm._placed["forward"])]
    kernels += [
        weakref.ref(x)
        for s in arm._solvers.values()
        for x in vars(s).values()
        if isinstance(x, Kernel)
    ]
    del arm
    gc.collect()
    assert len(kernels) > 2
    assert not any(kernel() for kernel in kernels)


def test_a_mimic_may_be_a_bare_name_and_a_child_may_not_be_space():
    first = Joint("elbow", "revolute", "a", "b", axis=[0, 0, 1])
    chain = ch.Chain([first, Joint("wrist", "revolute", "b", "c", axis=[0, 0, 1], mimic="elbow")])
    assert_close(chain.forward([0.2]).rotation.angle(), 0.4)
    with pytest.raises(ValueError, match="the child must be a link"):
        ch.Chain([first, Joint("wrist", "fixed", "b", None)])
