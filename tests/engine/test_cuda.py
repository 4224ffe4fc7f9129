"""The CUDA device, against a stand-in for the driver, and on a GPU if there is one."""

import re
import struct
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.extend.mlir import ir

import chasles as ch
from chasles import SE3, SO3
from chasles.engine import scalars
from chasles.engine.cpu.compiler import host
from chasles.engine.cuda import driver, grid, thread_ir
from chasles.engine.kernel import Kernel
from chasles.engine.libraries import jax_devices, on_torch, torch_devices
from chasles.engine.loops import total
from chasles.formulas.operands import matrix, scalar, vector
from examples import learn_rotation
from tests.engine.test_loops import FILTER, Estimate
from tests.support.backends import BACKENDS, assert_close
from tests.support.catalog import CATALOG, ORDINARY, SINGULAR
from tests.test_series_gradients import CASES

pytestmark = pytest.mark.skipif(
    "x86_64" in host().triple and "+fma" not in host().features,
    reason="this processor does not round as a GPU does",
)
PRODUCT = Kernel("product", lambda m, v: m @ v, matrix("m", 2), vector("v", 2))
ROTATIONS = SO3.concatenate([SINGULAR, SO3.random(130, rng=0)])


def with_gradient(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    weights = torch.linspace(0.5, 1.5, y.numel(), dtype=y.dtype, device=y.device).reshape(y.shape)
    return y.detach(), torch.autograd.grad((y * weights).sum() + 0 * x.sum(), x)[0]


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


@pytest.mark.parametrize("name", CATALOG)
def test_every_function_has_the_bits_of_the_cpu(name, gpu, monkeypatch):
    prepare, function = CATALOG[name]
    on_cuda = torch_devices.on_cuda

    def compared(program, invalid, tensors):
        outputs = on_cuda(program, invalid, tensors)
        for actual, expected in zip(
            outputs, torch_devices.on_cpu(program, "nan", tensors), strict=True
        ):
            if program.traversal.name == "sum":
                assert_close(actual, expected, 8 * program.precision.eps * expected.abs().max())
            else:
                assert_same_bits(actual, expected)
        return outputs

    monkeypatch.setattr(torch_devices, "on_cuda", compared)
    for dtype in (torch.float32, torch.float64):
        with gpu.tensors():
            with_gradient(function, torch.tensor(prepare(ROTATIONS), dtype=dtype))
    assert set(gpu.launches) == {gpu.stream}


@pytest.mark.parametrize(
    "name", ["spline", "integrate", "lowpass", "preintegrate", "unwrap", "mean", "median"]
)
def test_series_agree_with_the_cpu(name, gpu, rng):
    xi = torch.tensor(0.3 * rng.normal(size=(8, 6)))
    with gpu.tensors():
        results = with_gradient(CASES[name], xi)
    for actual, expected in zip(results, with_gradient(CASES[name], xi), strict=True):
        assert_close(actual, expected, 1e-11)
    assert gpu.launches


@contextmanager
def no_reading():
    """Fail at whatever would make the caller wait for a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "__bool__",
            "__float__",
            "__int__",
            "__dlpack__",
            "item",
            "numpy",
            "tolist",
            "cpu",
        ):
            patch.setattr(torch.Tensor, name, lambda *_, name=name, **__: pytest.fail(name))
        yield


def test_a_loss_is_one_launch_for_each_operation_and_never_waits(gpu, rng):
    labels = SO3.random(300, rng).as_matrix()
    labels[7] = 0

    def loss(m):
        return ch.losses.geodesic(SO3.nearest(m), SO3.from_matrix(torch.tensor(labels)))

    m = torch.tensor(rng.normal(size=(300, 3, 3)), requires_grad=True)
    with gpu.tensors(), no_reading():
        losses = loss(m)
        losses.nanmean().backward()
    assert len(gpu.launches) == 3 + 2
    assert losses.isnan().nonzero().tolist() == [[7]]
    assert m.grad.isfinite().all()


def test_searches_scans_and_curves_never_wait(gpu, rng):
    arm, times = ch.Chain.example_arm(), torch.arange(40.0)
    poses = arm.forward(rng.normal(size=(40, 6))).like(times)

    def work():
        products = ch.cumulative_product(poses)
        curve = ch.Spline(times, poses, "geodesic")(times[:9] + 0.5)
        return arm.inverse(poses), SE3.stack(
            [products[-1], curve[3], ch.mean(poses, method="chordal")]
        )

    with gpu.tensors(), no_reading():
        solution, results = work()
    assert solution.converged.all()
    for actual, expected in zip(solution, work()[0], strict=True):
        assert_same_bits(actual, expected)
    assert_close(results, work()[1], 1e-4)


def test_derivatives_of_higher_order_and_under_transforms(gpu, rng):
    def cost(v):
        return ch.losses.geodesic_squared(SO3.exp(v), SO3.about_x(0.3))

    v, gradient = torch.tensor(rng.normal(size=(3, 3))), BACKENDS["torch"].gradient
    functions = gradient(gradient(gradient(cost))), torch.func.vmap(torch.func.hessian(cost))
    for function in functions:
        with gpu.tensors():
            actual = function(v)
        assert gpu.launches.pop()
        assert_close(actual, function(v), 0)


def test_elementary_functions_have_the_bits_of_the_cpu(gpu, dtype):
    functions = scalars.sin, scalars.cos, scalars.exp, scalars.log, lambda x: scalars.power(x, 0.3)
    kernel = Kernel("f", lambda x: [f(x) for f in functions], scalar("x"))
    x = np.geomspace(np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max / 2, 300)
    x = np.array([*x, *-x, 0, np.inf, np.nan], dtype)
    with gpu.tensors():
        assert_same_bits(kernel(torch.tensor(x)), kernel(x))


@pytest.mark.parametrize("count", [0, 1, 128, 129])
def test_broadcast_and_strided_operands(gpu, count, rng):
    m = torch.tensor(rng.integers(-9, 9, (2, 2, 3, 2 * count)), dtype=torch.float32)
    m = m.permute(3, 2, 1, 0)[::2]
    for v in (torch.tensor([1.0, 2.0]), m[:, :1, 0], m[..., 1].contiguous()):
        with gpu.tensors():
            assert_close(PRODUCT(m, v), (m @ v[..., None])[..., 0], 0)


@pytest.mark.parametrize("width", [1, 4, 5, 16, 36, 47, 49, 200, 400])
def test_items_of_any_width_keep_their_order_and_stay_in_bounds(gpu, width, monkeypatch):
    if width == 400:
        monkeypatch.setattr(thread_ir, "_TILE_BYTES", 3000)
    program = Kernel("ramp", lambda x: [x + i for i in range(width)], scalar("x")).program((), 8)
    for count in (1, 130):
        x, arena = 1e4 * np.arange(count), np.full(count * width + 400, -1.0)
        launch = driver.Launch(program, grid.grid_for(program, [x.shape], [x.strides]), 0)
        launch([x.ctypes.data, arena[200:].ctypes.data], 0)
        assert_close(arena, [*[-1] * 200, *(x[:, None] + np.arange(width)).flat, *[-1] * 200], 0)


def test_a_wide_scattered_operand_fits_the_parameters(gpu):
    x = torch.arange(1200.0).reshape(600, 2).T
    with gpu.tensors():
        assert_close(Kernel("sum", sum, vector("x", 600))(x), x.sum(1), 0)


@pytest.mark.parametrize("shape", [(0,), (1,), (700,), (333, 3), (5, 130), (4, 0)])
def test_sums(gpu, shape, rng, monkeypatch):
    monkeypatch.setattr(grid, "_SUMMING_THREADS", 100)
    m = torch.tensor(rng.integers(-9, 9, (*shape, 2, 2)), dtype=torch.float32)
    v = torch.tensor([1.0, 2.0])
    with gpu.tensors():
        assert_close(total(PRODUCT, [m], v), (m @ v).sum(0), 0)


@pytest.mark.parametrize("backwards", [False, True])
def test_recurrences(gpu, backwards, rng):
    def states(x):
        start = Estimate(x[0, :, :2], torch.eye(2, dtype=x.dtype))
        return FILTER(start, x[..., :2], x[:, 0, 2], backwards=backwards).mean

    x = torch.tensor(rng.normal(size=(7, 131, 3)))
    with gpu.tensors():
        results = with_gradient(states, x)
    assert len(gpu.launches) == 2
    for actual, expected in zip(results, with_gradient(states, x), strict=True):
        assert_same_bits(actual, expected)


def test_each_device_runs_in_its_own_context_whichever_is_current(gpu):
    program, x = Kernel("twice", lambda x: 2 * x, scalar("x")).program((), 8), np.ones(1)

    def run(device):
        threads = grid.grid_for(program, [x.shape], [x.strides])
        before, result = list(gpu.contexts), np.zeros(1)
        driver.Launch(program, threads, device)([x.ctypes.data, result.ctypes.data], 0)
        assert gpu.contexts == before
        return result.item()

    with ThreadPoolExecutor(1) as pool:
        assert list(pool.map(run, [0, 1])) == [2, 2]
        pool.submit(lambda: gpu.contexts.append(gpu.modules[-1][0])).result()
        assert list(pool.map(run, [0, 1])) == [2, 2]


def test_the_same_code_is_loaded_once(gpu):
    loaded = []
    for _ in range(2):
        with gpu.tensors():
            Kernel("scale", lambda x: 17 * x, scalar("x"))(torch.ones(3))
        loaded.append(len(gpu.modules))
    assert loaded[0] == loaded[1]


def test_an_operation_that_was_not_expanded_never_reaches_llvm(gpu):
    kernel = Kernel("sin", scalars.sin, scalar("x"))
    kernel.program((), 4).cache["lowered"] = kernel.program((), 4)
    with pytest.raises(NotImplementedError, match="'sin'"), gpu.tensors():
        kernel(torch.ones(1))


@pytest.mark.parametrize("architecture", ["sm_70", "sm_120"])
def test_code_assembles_for_old_and_new_cards(gpu, architecture):
    from tests.support.cuda import assemble

    program = SE3._kernels.left_jacobian.program((), 4)
    threads = grid.grid_for(program, [(1000, 6)], [(24, 4)])
    ptx = grid.ptx(program, threads.layouts, threads.table)
    assemble(ptx, architecture)
    assert "bar.sync" in ptx
    assert not re.search(r"\.approx|\.ftz|\.extern|\.local", ptx)


def test_the_probe_passes_only_a_driver_that_works(gpu, monkeypatch):
    cpu = torch.device("cpu")
    assert torch_devices.passes_probe(cpu)
    monkeypatch.setattr(gpu, "cuLaunchKernel", lambda *_: 0)
    monkeypatch.setattr(torch.Tensor, "new_empty", torch.Tensor.new_zeros)
    with pytest.warns(RuntimeWarning, match="slower route: its results were wrong"):
        assert not torch_devices.passes_probe(cpu)
    monkeypatch.setattr(gpu, "cuLaunchKernel", lambda *_: 209)
    with pytest.warns(RuntimeWarning, match="CUDA error 209"):
        assert not torch_devices.passes_probe(cpu)


def custom_calls(function, *arrays):
    """Lower for CUDA, and return the settings of each call of PTX."""
    module = jax.jit(function).trace(*arrays).lower(lowering_platforms=("cuda",)).compiler_ir()
    calls = []

    def plain(x):
        return [*map(plain, x)] if isinstance(x, ir.ArrayAttr) else x.value

    def visit(operation):
        if operation.name == "stablehlo.custom_call":
            assert operation.attributes["call_target_name"].value == "__gpu$xla.gpu.ptx"
            text = operation.attributes["backend_config"].value
            calls.append({x.name: plain(x.attr) for x in ir.Attribute.parse(text, module.context)})
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return calls


def test_jax_hands_xla_one_kernel_for_each_operation(gpu, monkeypatch, rng):
    from tests.support.cuda import Emulated, assemble

    monkeypatch.setattr(jax_devices, "passes_probe", lambda platform: True)
    xi, point = jnp.asarray(rng.normal(size=(300, 6))), jnp.ones(3)
    assert len(custom_calls(jax.grad(lambda xi: SE3.exp(xi).apply(point).sum()), xi)) == 3
    # The search, and the identity that carries its derivatives.
    assert len(custom_calls(ch.Chain.example_arm().inverse, xi[:, :3])) == 2
    assert not custom_calls(SE3.exp, xi[:0])

    (call,) = custom_calls(lambda v, w: ch.wxyz.multiply(v, w), xi[:, :4], xi[0, :4])
    assemble(call["kernel_data"])
    assert (call["name"], call["block_x"], call["output_indices"]) == ("kernel", 128, [2])
    buffers = np.array(xi[:, :4]), np.array(xi[0, :4]), np.zeros((300, 4))
    addresses = struct.pack("3Q", *(x.ctypes.data for x in buffers))
    Emulated(gpu.sources[call["kernel_data"]])(call["grid_x"], addresses)
    assert_same_bits(buffers[-1], ch.wxyz.multiply(*buffers[:2]))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the probe passes here")
def test_jax_replays_where_the_probe_fails():
    jax_devices.passes_probe.cache_clear()
    with pytest.warns(RuntimeWarning, match="on cuda"):
        assert not custom_calls(SO3.exp, jnp.ones((11, 3)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
class TestOnAGpu:
    def test_values_and_gradients(self, rng):
        cases = [(function, prepare(ORDINARY)) for prepare, function in CATALOG.values()]
        for function, x in cases + [(f, 0.3 * rng.normal(size=(8, 6))) for f in CASES.values()]:
            on_gpu, on_cpu = (
                with_gradient(function, torch.tensor(x, device=d)) for d in ("cuda", "cpu")
            )
            for actual, expected in zip(on_gpu, on_cpu, strict=True):
                assert_close(actual.cpu(), expected, 1e-9)
        assert all(torch_devices._probed.values())

    def test_a_captured_graph(self):
        def function(v):
            return ch.mean(SO3.exp(v).power(0.3) @ SO3.about_x(0.2)).as_matrix()

        v, captured = torch.zeros(1000, 3, device="cuda"), torch.cuda.CUDAGraph()
        function(v)
        with torch.cuda.graph(captured):
            result = function(v)
        v.uniform_()
        captured.replay()
        assert_close(result.cpu(), function(v.cpu()), 1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_the_example_trains_with_one_kernel_for_each_operation(gpu, compiled, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    monkeypatch.setattr(learn_rotation, "TEST_SIZE", 100)
    with gpu.tensors():
        learn_rotation.train(
            "9d", "geodesic", 0, Namespace(device="cpu", compile=compiled, steps=2)
        )
    # A step draws rotations, applies them, and runs the head and the loss forwards and backwards.
    assert len(gpu.launches) == 2 * 6 + 7


def test_a_graph_captures_small_numpy_operands_as_fills(monkeypatch):
    monkeypatch.setattr(torch_devices, "is_capturing", lambda x: True)
    monkeypatch.setattr(torch.Tensor, "to", lambda *_, **__: pytest.fail("a copy was captured"))
    like = torch.zeros(1, device="meta")
    assert on_torch.as_floats(np.ones((5, 3), np.float32), 4, like).shape == (5, 3)
    with pytest.raises(ValueError, match="move it to the GPU beforehand"):
        on_torch.as_floats(np.ones(300, np.float32), 4, like)
