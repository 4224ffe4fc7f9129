"""A file that `torch.load` does not trust reaches nothing but checked constructors."""

import argparse
import io
from collections import OrderedDict

import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3, SO3
from chasles.storage.catalog import HOME_OF


class Stored:
    """Is saved as `chasles._restore(*arguments)`."""

    def __init__(self, *arguments):
        self.arguments = arguments

    def __reduce__(self):
        return ch._restore, self.arguments


def load(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def changed(value, **fields):
    name, version, own = value.__reduce_ex__(2)[1]
    return Stored(name, version, own | fields)


def array(**fields):
    zero = {"kind": "numpy", "dtype": "<f8", "shape": (1,), "base64": "AAAAAAAAAAA="}
    return Stored("array", 1, zero | fields)


@pytest.mark.parametrize("name", ["read", "set_num_threads", "io", "__loader__", "os.system", 3])
def test_only_the_catalog_s_names_are_looked_up(name):
    with pytest.raises(ValueError, match=r"unknown type .* upgrade chasles"):
        load(Stored(name, 1, {}))


def test_pytorch_is_allowed_one_function_and_no_class():
    allowed = torch.serialization.get_safe_globals()
    assert [x for x in allowed if "chasles" in getattr(x, "__module__", "")] == [ch._restore]


@pytest.mark.parametrize("name", [*HOME_OF, "array"])
def test_a_newer_format_says_so(name):
    with pytest.raises(ValueError, match=f"this {name} was stored by a newer version.* format 99"):
        ch._restore(name, 99, {"anything": print})


@pytest.mark.parametrize("name", [*HOME_OF, "array", "path"])
@pytest.mark.parametrize("state", [(), (1, []), (0, {}), (1, {"__class__": "SO3"})])
def test_a_state_of_the_wrong_form_is_refused(name, state):
    with pytest.raises(ValueError, match=f"the stored {name} is not valid"):
        ch._restore(name, *state)


def bad_values():
    poses = SE3.identity(3)
    moving = ch.Trajectory(poses, seconds=[0, 1, 2])
    uncertain = ch.Gaussian(SO3.identity(), np.eye(3), frame="body")
    spline = ch.Spline([0, 1, 2], poses)
    arm = ch.Chain.example_arm()
    joint = arm.__getstate__()["joints"][0]
    clip = ch.kinematics.Clip(["a", "b"], [-1, 0], np.zeros((2, 3)), 0.1, [], SE3.identity((1, 2)))
    loop = [("a", "b", poses[0]), ("b", "a", poses[0])]
    error = ch.InvalidItemError("bad")
    itself = []
    itself.append(itself)
    return [
        (changed(poses, numbers=torch.ones(3, 4)), r"floats of shape \(..., 7\)"),
        (changed(poses, numbers=torch.ones(7, dtype=torch.int64)), "must be floats"),
        (changed(poses, numbers=torch.ones(7).to_sparse()), "not dense"),
        (changed(poses, numbers=torch.Tensor, is_leaf=True), "a function or a class"),
        (changed(poses, numbers=ch._restore, is_leaf=True), "a function or a class"),
        (Stored("SE3", 1, {"numbers": itself, "is_leaf": True}), "recursion"),
        (Stored("SE3", 1, {"is_leaf": False}), "it lacks 'numbers'"),
        (changed(uncertain, anchor=poses[0]), "expected an SO3"),
        (changed(uncertain, spread=torch.eye(6)), r"shape \(3, 3\)"),
        (changed(uncertain, factor_order="any"), "order of its factor"),
        (changed(spline, times=[0, 2, 1]), "Spline"),
        (changed(spline, velocities=torch.ones(2, 6)), r"shape \(3, 6\)"),
        (changed(spline, outside="wrap"), "outside must be one of"),
        (changed(moving, poses=poses[:2]), "2 poses but times"),
        (changed(moving, times_ns=torch.arange(3)), "array of int64"),
        (changed(moving, covariances=torch.ones(3, 3, 3)), r"shape \(3, 6, 6\)"),
        (changed(moving, length_unit="ft"), "length_unit must be"),
        (changed(arm, joints=[joint | {"origin": ("1",) * 7}]), "wrong numbers"),
        (changed(arm, joints=[joint | {"kind": "cam"}]), "unknown kind"),
        (changed(arm, joints=[joint, joint]), "joints"),
        (changed(clip, parents=[1, 0]), "a parent that comes before it"),
        (changed(clip, local_poses=poses), r"shape \(frames, 2\)"),
        (changed(ch.FrameGraph(), links=loop), "closes a loop"),
        (changed(error, attributes={"__array_interface__": {}}), "cannot have the attribute"),
        (Stored("GroupParameter", 1, {"forward": "SO3"}), "cannot have the attribute"),
        (array(dtype="|O8"), "does not hold numbers"),
        (array(dtype="|V8"), "does not hold numbers"),
        (array(shape=(10**12,)), "cannot reshape"),
        (array(base64="no base 64"), "base64"),
    ]


def test_bad_fields_are_refused_with_their_cause():
    assert load(array()).tolist() == [0]
    for value, cause in bad_values():
        with pytest.raises(ValueError, match=f"is not valid: .*{cause}"):
            load(value)


@pytest.mark.parametrize(
    "make",
    [OrderedDict, argparse.Namespace, lambda: torch.ones(4), lambda: torch.nn.Parameter()],
    ids=["OrderedDict", "a class that the user allowed", "Tensor", "Parameter"],
)
def test_nothing_can_pose_as_an_array_at_an_address(make):
    memory, disguised = np.array([1.0, 0, 0, 0]), make()
    disguised.__array_interface__ = memory.__array_interface__
    with (
        torch.serialization.safe_globals([argparse.Namespace]),
        pytest.raises((ValueError, TypeError), match=r"not valid|real numbers"),
    ):
        load(Stored("SO3", disguised)).as_matrix()


def test_a_value_does_not_share_containers_with_the_rest_of_the_file():
    names = ["a"]
    mimic, same_names = load([Stored("Mimic", 1, {"joint": names}), names])
    assert mimic.joint == same_names
    assert mimic.joint is not same_names
