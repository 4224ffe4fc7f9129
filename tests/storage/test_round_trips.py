"""Pickle, torch.save and copy give back the whole value."""

import copy
import io
import pickle
import pickletools

import jax
import numpy as np
import pytest
import torch
from torch.utils import _pytree

import chasles as ch
from chasles import SE3, SO3
from tests.storage import samples
from tests.storage.alike import assert_alike
from tests.storage.later_samples import later_values
from tests.support.backends import assert_close, run_fresh


def through_torch(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


def through_pickle(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


def globals_in(stored):
    return {arg for op, arg, _ in pickletools.genops(stored) if op.name == "GLOBAL"}


WAYS = {
    "weights_only": lambda values: through_torch(values, weights_only=True),
    "protocol 0": lambda values: through_pickle(values, 0),
    "protocol 5": lambda values: through_pickle(values, 5),
    "copy": lambda values: {name: copy.copy(x) for name, x in values.items()},
    "deepcopy": copy.deepcopy,
}


@pytest.fixture(
    scope="module",
    params=[samples.numpy_values, samples.torch_values, samples.jax_values, later_values],
)
def values(request):
    return request.param()


@pytest.mark.parametrize("way", WAYS)
def test_everything_comes_back_exactly(values, way):
    twins = WAYS[way](values)
    assert [type(x) for x in twins.values()] == [type(x) for x in values.values()]
    assert_alike(samples.seen(twins), samples.seen(values))


def test_a_file_names_no_module_of_ours_and_none_of_numpy_s(values):
    names = globals_in(pickle.dumps(values, 2))
    assert {x for x in names if x.startswith(("chasles", "numpy", "jax"))} == {"chasles _restore"}


@pytest.mark.parametrize("first", ["torch", "chasles"])
def test_torch_load_needs_only_that_chasles_is_imported(first, tmp_path):
    torch.save({"path": samples.poses_in_time(), "arm": ch.Chain.example_arm()}, tmp_path / "x.pt")
    program = f"""
        import sys, {first}, torch, chasles
        print("chasles.trajectories" in sys.modules, *torch.load("x.pt").values())
    """
    printed = run_fresh(program, cwd=tmp_path)
    assert printed == f"False {samples.poses_in_time()} {ch.Chain.example_arm()}"


def test_map_location_moves_the_tensors():
    assert through_torch(SO3.exp(torch.ones(3)), map_location="meta").device.type == "meta"


def test_a_slice_leaves_its_base_behind(backend):
    few = SO3.exp(backend(np.ones((5000, 3))))[::2500]
    torch.save(few, file := io.BytesIO())
    assert max(len(file.getvalue()), len(pickle.dumps(few))) < 2000


def test_large_arrays_travel_out_of_band():
    buffers = []
    stored = pickle.dumps(SO3.random(5000), 5, buffer_callback=buffers.append)
    assert len(stored) < 500
    assert pickle.loads(stored, buffers=buffers).shape == (5000,)


def test_a_copy_shares_arrays_and_gradients():
    x = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)
    copy.copy(SO3.exp(x)).log().sum().backward()
    assert_close(x.grad, np.ones(3), 1e-6)
    screw = SE3.exp(samples.TWISTS).as_screw()
    assert copy.copy(screw)[0] is screw[0]
    assert not np.shares_memory(copy.deepcopy(screw)[0], screw[0])


@pytest.mark.parametrize("way", [copy.deepcopy, through_pickle, through_torch])
def test_a_value_keeps_its_tie_to_a_tensor_that_is_optimised(way):
    value = SO3.exp(torch.ones(3))
    (leaf,) = _pytree.tree_leaves(value)
    value, leaf = way((value, leaf.requires_grad_()))
    value.log().sum().backward()
    assert leaf.grad.abs().sum() > 0


@pytest.mark.parametrize("leaf", [None, True, "adam", jax.ShapeDtypeStruct((4,), np.float32)])
def test_a_leaf_that_is_no_array_stays(leaf):
    labelled = jax.tree.map(lambda _: leaf, SO3.identity())
    assert jax.tree.leaves(through_pickle(labelled)) == jax.tree.leaves(labelled)


def test_a_copied_graph_is_its_own():
    frames = ch.FrameGraph()
    frames.add("a", "b", SE3.identity())
    copy.copy(frames).add("b", "c", SE3.identity())
    assert frames.frames == ["a", "b"]


def test_what_is_shared_stays_shared():
    moving = samples.poses_in_time()
    for a, b in through_torch([moving, moving]), copy.deepcopy([moving, moving]):
        assert a is b
        assert not a.times_ns.flags.writeable


def test_a_stored_tracker_goes_on_as_the_first_does():
    tracker = ch.imu.Tracker()
    for i in range(30):
        tracker.update(i / 100, [0.1, 0, 1], [0, 1, 9.8])
    trackers = tracker, through_torch(tracker), copy.copy(tracker)
    first, *others = (samples.seen(x.update(0.3, [0, 1, 0], [0, 1, 9.8])) for x in trackers)
    assert_alike(others, [first, first])


def test_an_error_keeps_its_notes():
    error = samples.raised(SO3.from_wxyz, [0, 0, 0, 0])
    error.add_note("in epoch 3")
    assert through_torch(error).__notes__ == ["in epoch 3"]


class Labelled(ch.Trajectory):
    pass


class Turn(SO3):
    pass


@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, through_pickle])
def test_a_subclass_keeps_its_class(way):
    twin = way(Labelled(SE3.exp(samples.TWISTS), length_unit="m"))
    assert (type(twin), twin.length_unit) == (Labelled, "m")
    assert type(way(Turn.about_x(0.5))) is Turn


@pytest.mark.parametrize("way", [copy.deepcopy, through_pickle])
def test_modules_keep_their_state_and_draw_no_random_numbers(way):
    modules = samples.modules()
    modules["PoseHead"].translation.requires_grad_(False)
    before = torch.get_rng_state()
    twins = way(modules)
    assert torch.equal(torch.get_rng_state(), before)
    assert_alike(samples.seen(twins), samples.seen(modules))
    assert not twins["PoseHead"].translation.weight.requires_grad
    assert twins["GroupParameter"].offset is not modules["GroupParameter"].offset
    ours = {x for x in globals_in(pickle.dumps(modules, 2)) if x.startswith("chasles")}
    assert ours == {"chasles _restore"}
