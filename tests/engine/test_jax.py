import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import chasles as ch
from chasles import SE3, SO3
from chasles.engine.cpu import xla_entry
from tests.support import sweeps
from tests.support.backends import BACKENDS, assert_close, run_fresh

OTHER = SE3.random(rng=0)


def motion(xi):
    return (SE3.exp(xi) @ OTHER).log()


@pytest.fixture
def xi(rng):
    return jnp.asarray(rng.normal(size=(4, 6)))


def test_both_modes_to_second_order_with_broadcasting(xi, rng):
    def function(xi, points):
        return SE3.exp(xi).apply(points), *SO3.exp(xi[:, :3]).as_axis_angle()

    check_grads(function, (xi, jnp.asarray(rng.normal(size=(2, 1, 3)))), order=2)


def test_vmap_over_any_axis_and_rank(xi, rng):
    points, g = jnp.asarray(rng.normal(size=(5, 4, 3))), SE3.exp(xi)
    assert_close(jax.vmap(SE3.apply, (0, 1), 1)(g, points), g.apply(points))
    assert_close(jax.vmap(SE3.apply, (None, 0))(g, points[:, 0]), g.apply(points[:, :1]))
    assert_close(jax.vmap(SE3.apply, (0, None))(g, points), g[:, None, None].apply(points))
    assert_close(jax.vmap(jax.jacfwd(motion))(xi), jax.vmap(jax.jacrev(jax.checkpoint(motion)))(xi))


def test_values_pass_through_jit_and_scan(xi):
    def total(xi):
        start = SE3.identity(like=xi)
        return jax.lax.scan(lambda g, step: (g @ step, g), start, SE3.exp(xi))[0]

    a, b, c, d = SE3.exp(xi)
    assert_close(jax.jit(total)(xi), a @ b @ c @ d)
    check_grads(lambda xi: total(xi).as_matrix(), (xi,), order=1)
    assert_close(jax.jit(SE3.inv)(OTHER), OTHER.inv())
    assert "ShapeDtypeStruct" in repr(jax.eval_shape(total, xi))


def test_bad_rows_become_nan_under_jit_and_so_do_their_gradients():
    m = jnp.asarray([np.eye(3), 2 * np.eye(3)])
    values = jax.jit(lambda m: SO3.from_matrix(m).log())(m)
    gradient = jax.grad(lambda m: SO3.from_matrix(m).log().sum())(m)
    for result in (values, gradient):
        assert np.isfinite(result[0]).all()
        assert np.isnan(result[1]).all()


def test_without_64_bit_floats():
    with jax.enable_x64(False):
        r = SO3.exp(jnp.asarray([0, 0, 1])) @ SO3.about_z(0.5)
        assert r.dtype == np.float32
        assert_close(jax.jit(lambda t: (r**t).angle())(2.0), 3, 1e-6)


def test_a_traced_python_number_follows_the_other_operand():
    r = SO3.exp(jnp.ones(3, jnp.float32))
    assert jax.jit(ch.interpolate)(r, r, 0.5).dtype == np.float32


def test_a_chain_is_one_compiled_call_per_link(xi):
    def chain(xi):
        g = SE3.exp(xi)
        for _ in range(30):
            g = g @ g
        return g

    assert jax.jit(chain).lower(xi).compile().as_text().count('custom_call_target="chasles') == 31


def test_exports_hold_no_call_into_this_process(xi):
    shape = jax.export.symbolic_shape("n, 6")
    exported = jax.export.export(jax.jit(motion))(jax.ShapeDtypeStruct(shape, xi.dtype))
    assert "custom_call @chasles" not in exported.mlir_module()
    assert_close(exported.call(xi), motion(xi))


def test_replayed_derivatives_as_on_other_devices(xi):
    def with_gradient(xi):
        return motion(xi), jax.grad(lambda xi: motion(xi).sum())(xi)

    exported = jax.export.export(jax.jit(with_gradient), platforms=["cpu", "cuda", "tpu"])(xi)
    for replayed, compiled in zip(exported.call(xi), with_gradient(xi), strict=True):
        assert_close(replayed, compiled, 1e-13)
    with jax.disable_jit():
        assert max(sweeps.derivative_errors("SO3 log", np.float32, 6, BACKENDS["jax"])) <= 64


def test_sharded_arrays_stay_sharded():
    printed = run_fresh(
        """
        import chasles as ch
        import jax, numpy as np
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        jax.config.update("jax_disable_most_optimizations", True)

        def angles(v):
            r, none = ch.SO3.exp(v) @ ch.SO3.about_x(0.0), ch.symmetry.cyclic(1, [0, 0, 1])
            return ch.losses.geodesic(r, ch.SO3.identity(), symmetry=none)

        def masked(w, v):
            is_known = v[:, :1] > 0.11
            labels = ch.SO3.exp(jax.numpy.where(is_known, v, np.nan))
            return jax.numpy.where(is_known[:, 0], ch.losses.chordal(ch.SO3.exp(w), labels), 0)

        v = np.linspace(0.1, 1, 24, dtype=np.float32).reshape(8, 3)
        for kind in (AxisType.Auto, AxisType.Explicit):
            mesh = jax.make_mesh((2,), ("items",), (kind,))
            x = jax.device_put(v, NamedSharding(mesh, P("items")))
            each = jax.shard_map(angles, mesh=mesh, in_specs=P("items"), out_specs=P("items"))
            with jax.set_mesh(mesh):
                gradient = jax.jit(jax.grad(lambda v: angles(v).sum()))(x)
                results = angles(x), jax.jit(angles)(x), each(x), (gradient * x).sum(1)
                parts = jax.shard_map(masked, in_specs=(P(), P("items")), out_specs=P("items"))
                costs = [lambda *x: masked(*x).sum(), lambda *x: parts(*x).sum()]
                slopes = [jax.jit(jax.grad(cost))(v[3], x) for cost in costs]
            assert np.allclose(slopes, jax.grad(lambda w: masked(w, v[1:]).sum())(v[3]), atol=1e-5)
            for y in results:
                assert np.allclose(y, np.linalg.norm(v, axis=1))
                print(y.addressable_shards[0].data.shape, end="")
        """,
        env={**os.environ, "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
    )
    assert printed == "(4,)" * 8


@pytest.mark.parametrize("imports", ["jax, chasles", "chasles, jax"])
def test_pytrees_are_registered_in_either_order_of_import(imports):
    printed = run_fresh(f"import {imports}; print(jax.tree.leaves(chasles.SO2.identity()))")
    assert printed == "[array([1., 0.])]"


def test_a_batch_shared_among_threads_matches_numpy(rng):
    xi = rng.normal(size=(300_007, 6)).astype(np.float32)
    expected = SE3.exp(xi).as_matrix()
    function, given = jax.jit(lambda xi: SE3.exp(xi).as_matrix()), jnp.asarray(xi)
    # Calls overlap, since JAX does not wait for a result.
    for result in [function(given) for _ in range(6)]:
        assert np.array_equal(result, expected)


def test_a_masked_label_leaves_the_other_gradients_alone(rng):
    labels = SO3.random(5, rng).as_matrix()
    labels[0] = 0

    def cost(v, labels):
        return jnp.nanmean(ch.losses.geodesic(SO3.exp(v), SO3.from_matrix(labels, invalid="nan")))

    v, labels = jnp.asarray(rng.normal(size=3)), jnp.asarray(labels)
    for derivative in (jax.grad(cost), jax.hessian(cost), jax.jacrev(jax.grad(cost))):
        assert_close(jax.jit(derivative)(v, labels), derivative(v, labels[1:]), 1e-13)
    replayed = jax.export.export(jax.jit(jax.grad(cost)))(v, labels).call
    assert_close(replayed(v, labels), jax.grad(cost)(v, labels[1:]))


def test_inverse_kinematics_is_traced_and_needs_no_64_bit_floats(rng):
    arm = ch.Chain.example_arm()
    points = arm.forward(rng.normal(size=(20, 6))).translation.astype(np.float32)
    with jax.enable_x64(False):
        exported = jax.export.export(jax.jit(lambda x: arm.inverse(x).position_error))
        assert exported(points).call(points).max() <= 1e-6
        for solve in (arm.inverse, jax.jit(arm.inverse), jax.vmap(arm.inverse)):
            result = solve(jnp.asarray(points))
            assert result.converged.all()
            assert np.array_equal(result.q, arm.inverse(points).q)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("API_MAJOR 0", "API_MAJOR 1"),
        ("void** args;", "void** args; int more;"),
        ("XLA_FFI_ExecutionStage stage;", ""),
        ("_XLA_FFI_API_STRUCT_FIELD(XLA_FFI_State_Get);", ""),
        ("struct XLA_FFI_Buffer {", "struct XLA_FFI_Block {"),
    ],
)
def test_a_change_in_xla_s_structures_is_noticed(old, new):
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    assert xla_entry.is_as_expected(header)
    assert not xla_entry.is_as_expected(header.replace(old, new))


@pytest.mark.parametrize("change", ["_MINOR = 999", "_STRUCTURES['Buffer'] = 'data dtype'"])
def test_an_xla_that_differs_costs_only_speed(change):
    printed = run_fresh(f"""
        import warnings, jax
        from chasles import SO3
        from chasles.engine.cpu import xla_entry
        xla_entry.{change}
        with warnings.catch_warnings(record=True) as caught:
            angle = SO3.exp(jax.numpy.array([0, 0.3, 0.4])).angle()
        print(round(float(angle), 5), len(caught))
    """)
    assert printed == "0.5 1"


def test_float64_that_is_enabled_inside_a_function():
    def angles(v):
        with jax.enable_x64(True):
            return SO3.exp(v.astype(np.float64)).angle().sum().astype(np.float32)

    with jax.enable_x64(False):
        assert_close(jax.grad(angles)(jnp.ones((4, 3))), np.full((4, 3), 3**-0.5), 1e-7)
