"""A value whose leaf was changed acts as the rotation that its numbers point to."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from torch.utils import _pytree as torch_tree

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close, run_fresh


def tree_map(backend):
    return torch_tree.tree_map if backend.name == "torch" else jax.tree.map


def leaf(g):
    return as_numpy(jax.tree.leaves(g)[0])


def stretch(group, factor):
    """Return factors for the stored numbers that scale those of the rotation alone."""
    turning, shifting = {SO2: (2, 0), SE2: (2, 2), SO3: (4, 0), SE3: (4, 3)}[group]
    return np.array([factor] * turning + [1.0] * shifting)


def cloud(group):
    return np.random.default_rng(0).normal(size=(9, 2 if group in (SO2, SE2) else 3))


@pytest.mark.parametrize("factor", [0.8, 1 + 1e-9, 1e-200, 1e200])
def test_every_use_sees_the_rotation_pointed_to(group, backend, factor):
    g = group.exp(backend(0.5 * group.random(3, rng=0).log()))
    changed = tree_map(backend)(lambda x: x * backend(stretch(group, factor)), g)
    for use in [
        lambda g: g,
        lambda g: g.log(),
        lambda g: g[1:].reshape(2, 1).detach().apply(cloud(group)),
        lambda g: group.stack([g, group.identity(3)]).inv(),
        lambda g: group.identity() @ g,
        lambda g: getattr(g, "rotation", g).angle(),
        lambda g: ch.mean(g, method="chordal"),
        lambda g: pickle.loads(pickle.dumps(g)),
    ]:
        assert_close(use(changed), use(g))


def test_averaging_trees_gives_the_rotation_between(backend):
    a, b = (backend.group(SO3.about_z(angle)) for angle in (0.2, 1.8))
    middle = tree_map(backend)(lambda a, b: (a + b) / 2, a, b)
    assert_close(middle.apply([1, 0, 0]), [np.cos(1), np.sin(1), 0])
    assert_close(middle.as_wxyz(), [np.cos(0.5), 0, 0, np.sin(0.5)])
    z = tree_map(backend)(lambda x: 3 * x, backend.group(SO2.from_angle(1))).as_complex()
    assert_close(z, np.exp(1j))


def test_numbers_that_point_nowhere_are_no_rotation(group, backend):
    zero = tree_map(backend)(lambda x: 0 * x, group.random(rng=0, like=backend(0)))
    assert np.isnan(as_numpy(zero.apply(cloud(group)))).all()
    assert not zero.isclose(group.identity())


def test_an_unchanged_value_keeps_its_bits(group, backend, dtype):
    g = group.random(5000, rng=0, like=backend(0, dtype))
    for made in (g, g @ g, group.exp(g.log()), group.from_matrix(g.as_matrix()), g**0.3):
        assert_close(tree_map(backend)(lambda x: x, made), made, 0)


def test_cotangents_and_optimiser_states_stay_as_they_are(group, backend, rng):
    g = group.random((2, 3), rng, like=backend(0))
    numbers = rng.normal(size=leaf(g).shape) * [[[0.0]], [[5.0]]]
    state = tree_map(backend)(lambda x: backend(numbers), g)
    state.as_matrix()
    for same in (
        state,
        pickle.loads(pickle.dumps(state)),
        group.stack(state).transpose().transpose().detach().cpu().numpy(),
        group.where(True, state, g),
        state.replace(0, state[0]).like(np.zeros(1)),
    ):
        assert_close(leaf(same), numbers, 0)
    narrow = state.to(np.float32)
    assert_close(leaf(narrow.to(np.float64)), numbers.astype(np.float32), 0)


def test_leaves_need_not_be_arrays(group):
    g = group.random(3, rng=0)
    assert jax.eval_shape(lambda g: g.inv(), g).shape == (3,)
    assert jax.tree.leaves(jax.tree.map(lambda x: "label", g)) == ["label"]
    assert jax.tree.leaves(jax.tree.map(lambda x: None, g)) == []
    with pytest.raises(AttributeError, match="no attribute 'colour'"):
        _ = jax.tree.map(lambda x: x, g).colour


@pytest.mark.parametrize("factor", [1.0, 0.7])
def test_gradients_for_the_leaf_are_those_of_the_rotation_pointed_to(group, factor):
    g = jax.tree.map(lambda x: jnp.asarray(x * stretch(group, factor)), group.random(rng=0))
    check_grads(jax.jit(lambda g: g.log()), (g,), order=2)


def test_adam_from_optax_ends_on_the_group(group):
    optax = pytest.importorskip("optax")
    truth, points, adam = group.random(rng=1), cloud(group), optax.adam(0.05)

    def step(carry, _):
        g, state = carry
        gradient = jax.grad(lambda g: ((g.apply(points) - truth.apply(points)) ** 2).sum())(g)
        updates, state = adam.update(gradient, state)
        return (optax.apply_updates(g, updates), state), None

    start = group.identity(like=jnp.zeros(1))
    (found, _), _ = jax.lax.scan(step, (start, adam.init(start)), length=600)
    assert_close(np.linalg.det(found.as_matrix()), 1)
    assert_close(found, truth, 1e-9)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_pytorch_s_optimisers_may_change_the_leaves_in_place(group, rebuilt):
    truth, points = group.random(rng=1), cloud(group)
    g = group.identity(like=torch.zeros(1).double())
    g = torch_tree.tree_map(torch.nn.Parameter, g) if rebuilt else g
    adam = torch.optim.Adam([x.requires_grad_() for x in torch_tree.tree_leaves(g)], lr=0.05)
    for _ in range(400):
        adam.zero_grad()
        (g.apply(points) - torch.tensor(truth.apply(points))).square().sum().backward()
        adam.step()
    with torch.no_grad():
        assert_close(torch.linalg.det(g.as_matrix()), 1)
    assert_close(g, truth, 1e-6)


def test_a_tensor_leaf_is_read_again_after_a_change():
    g = SO3.identity(like=torch.zeros(1).double())
    (x,) = torch_tree.tree_leaves(g)
    with torch.inference_mode():
        assert g.angle() == 0
    assert g.apply(torch.ones(3, dtype=x.dtype, requires_grad=True)).requires_grad
    x[3] = 1
    assert_close(g, SO3.about_z(np.pi / 2))


def test_no_tracer_outlives_its_trace():
    g = jax.tree.map(lambda x: 2 * jnp.asarray(x), SO3.about_z(0.5))
    with jax.checking_leaks():
        for _ in range(2):
            assert_close(jax.jit(lambda t: (g**t).angle())(2.0), 1)
            assert_close(g.angle(), 0.5)


def test_under_jit_a_changed_leaf_costs_no_call_of_its_own(group):
    g = group.random(3, 0, jnp.zeros(1))
    changed, compose = jax.tree.map(lambda x: x * stretch(group, 3), g), jax.jit(group.compose)
    assert_close(compose(changed, changed), g @ g)
    assert compose.lower(g, g).compile().as_text().count('custom_call_target="chasles') == 1


def test_changed_values_compile_whole():
    def function(g):
        return torch_tree.tree_map(lambda x: 3 * x, g).compose(g[0]).log()

    g = SO3.random(3, 0, like=torch.zeros(1).double())
    compiled = torch.compile(function, fullgraph=True, backend="eager")
    for given in (g, torch_tree.tree_map(lambda x: x / 2, g)):
        assert_close(compiled(given), (g @ g[0]).log())


def test_a_pickle_that_does_not_say_may_hold_a_changed_leaf():
    program = (
        "import chasles as ch, numpy; print(ch._restore('SO2', numpy.array([0., 2])).apply([1, 0]))"
    )
    assert run_fresh(program) == "[0. 1.]"
