"""Gradients to a chain's geometry, and the limits of mimics."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3, SO3
from chasles.kinematics import Clip, Joint, Mimic
from tests.kinematics.robots import CRAB, random_values, saved
from tests.support.backends import assert_close

Z = [0, 0, 1]


def hinge(**options):
    return Joint("j", "revolute", "a", "b", **{"axis": Z} | options)


def shift(x):
    return SE3.from_translation([x, 0, 0])


def dh(**options):
    return ch.Chain.from_dh(**{"a": [1], "alpha": 0, "d": 0} | options, convention="standard")


BUILDERS = {
    "with_link": lambda x: ch.Chain([hinge()]).with_link("c", "b", shift(x)),
    "origin": lambda x: ch.Chain([hinge(origin=shift(x))]),
    "after": lambda x: ch.Chain([hinge(after=shift(x))]),
    "axis": lambda x: ch.Chain([hinge(axis=[x, 0, 1])]),
    "limits": lambda x: ch.Chain([hinge(limits=(0, x))]),
    "pitch": lambda x: ch.Chain([hinge(pitch=x)]),
    "rate": lambda x: ch.Chain([hinge(rate=x)]),
    "mimic": lambda x: ch.Chain(
        [hinge(), Joint("k", "prismatic", "b", "c", axis=Z, mimic=("j", x))]
    ),
    "a": lambda x: dh(a=x[None]),
    "theta": lambda x: dh(theta=[x]),
    "tool": lambda x: dh(tool=shift(x)),
    "base": lambda x: dh(base=shift(x).as_matrix()),
    "screws": lambda x: ch.Chain.from_screws([[0, 0, 1, x, 0, 0]], shift(1), frame="space"),
    "home": lambda x: ch.Chain.from_screws([[0, 0, 1, 0, 0, 0]], shift(x), frame="body"),
    "offsets": lambda x: Clip(["a"], [-1], [[x, 0, 0]], 0.1, [], SE3.identity((1, 1))).chain,
    "ends": lambda x: Clip(["a"], [-1], [Z], 0.1, [(0, [x, 0, 0])], SE3.identity((1, 1))).chain,
    "clip": lambda x: Clip(["a"], [-1], [Z], 0.1, [], shift(x)[None, None]).chain,
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
def test_no_gradient_is_dropped_silently(build):
    x = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    for attempt in [
        lambda: build(x),
        lambda: torch.func.jvp(build, (x.detach(),), (torch.ones_like(x),)),
        lambda: jax.grad(build)(0.5),
    ]:
        with pytest.raises(ValueError, match=r"needs gradients.*origins=.*chain\.origins"):
            attempt()
    expected = build(np.array(0.5)).__getstate__()
    assert build(x.detach()).__getstate__() == expected
    with torch.no_grad():
        assert build(x).__getstate__() == expected


def tip_x(lengths):
    """Two links in a plane, at 0.3 and 0.3 + 0.4 rad, whose lengths are the later origins."""
    arm = ch.Chain.from_dh(a=[0, 0], alpha=0, d=0, convention="standard")
    origins = SE3.from_translation([[0, 0, 0], [lengths[0], 0, 0], [lengths[1], 0, 0]])
    return arm.forward([0.3, 0.4], origins=origins).translation[0]


def test_gradients_reach_the_origins():
    lengths = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    tip_x(lengths).backward()
    assert_close(lengths.grad, np.cos([0.3, 0.7]))
    assert_close(jax.jit(jax.grad(tip_x))(jnp.array([1.0, 2.0])), np.cos([0.3, 0.7]), 1e-6)


def test_origins_act_like_a_model_that_has_them(tmp_path):
    rng, crab = np.random.default_rng(0), ch.Chain.from_urdf(saved(tmp_path, CRAB))
    assert crab.origin_names == ["drift", "hip", "knee", "spur", "wrist", "skid", "pinch", "curl"]
    origins = crab.origins @ SE3.exp(rng.normal(size=(2, 8, 6)))
    state = crab.__getstate__()
    for joint, pose in zip(state["joints"], origins[1], strict=True):
        joint["origin"] = (*pose.rotation.as_wxyz().tolist(), *pose.translation.tolist())
    other = object.__new__(ch.Chain)
    other.__setstate__(state)
    q = random_values(crab, (3, 1), rng)
    assert_close(crab.forward_all(q, origins=crab.origins), crab.forward_all(q), 1e-13)
    assert_close(crab.forward_all(q, origins=origins)[:, 1:], other.forward_all(q), 1e-12)
    found = crab.jacobian(q, "foot", frame="body", origins=origins[1])
    assert_close(found, other.jacobian(q, "foot", frame="body"), 1e-12)


def test_the_gradient_of_a_turned_origin():
    arm = ch.Chain.from_dh(a=[1, 2], alpha=[0.4, 0], d=0.3, convention="modified")

    def results(errors):
        origins = arm.origins @ SE3.exp(errors)
        poses = arm.forward_all([0.3, 0.4], origins=origins).as_matrix()
        return poses, arm.manipulability([0.3, 0.4], origins=origins)

    errors = torch.linspace(-1, 1, 18, dtype=torch.float64).reshape(3, 6).requires_grad_()
    assert torch.autograd.gradcheck(results, errors, fast_mode=True)


def test_bad_origins():
    arm = ch.Chain.example_arm()
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 7\).*origin_names"):
        arm.forward(np.zeros(6), origins=SE3.identity(6))
    with pytest.raises(TypeError, match="expected an SE3"):
        arm.forward(np.zeros(6), origins=SO3.identity(7))


def follower(name, parent, mimic, limits):
    return Joint(name, "revolute", parent, name, axis=Z, mimic=mimic, limits=limits)


def test_inverse_keeps_a_mimic_within_its_limits():
    chain = ch.Chain([hinge(limits=(-1, 1)), follower("k", "b", "j", (-0.1, 0.1))])
    assert chain.limits.tolist() == [[-0.1, 0.1]]
    result = chain.inverse(SO3.about_z([1.6, 0.1]))
    assert result.converged.tolist() == [False, True]
    assert_close(result.q[:, 0], [0.1, 0.05], 1e-6)


def test_limits_through_a_line_of_mimics():
    rng = np.random.default_rng(0)
    for a, b, c, d, width in rng.normal(size=(200, 5)).tolist():
        lower, upper = c * b + d - abs(width), c * b + d + 1
        second = follower("l", "k", Mimic("k", c, d), (lower, upper))
        chain = ch.Chain([hinge(), follower("k", "b", Mimic("j", a, b), None), second])
        least, most = sorted(c * a * chain.limits[0] + (d + c * b))
        assert lower <= least < most <= upper
        assert_close([least, most], [lower, upper], 1e-13)


@pytest.mark.parametrize("mimic", [Mimic("j"), Mimic("j", 0, 1)])
def test_limits_that_contradict(mimic):
    with pytest.raises(ValueError, match=r"'k' has the limits \(2\.0, 3\.0\), which leave no room"):
        ch.Chain([hinge(limits=(-1, 1)), follower("k", "b", mimic, (2, 3))])


def test_a_stored_chain_opens_even_so():
    chain = ch.Chain([hinge(limits=(-1, 1)), follower("k", "b", "j", None)])
    state = chain.__getstate__()
    state["joints"][1]["limits"] = ((2.0, 3.0),)
    chain.__setstate__(state)
    assert pickle.loads(pickle.dumps(chain)).limits.tolist() == [[-1, 1]]
