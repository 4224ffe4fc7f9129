import re
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from chasles.engine.libraries import torch_autograd, torch_compile, torch_devices
from tests.support.backends import assert_close, run_fresh
from tests.support.catalog import CATALOG, ORDINARY

OTHER = SE3.random(rng=0)


def motion(xi):
    return SE3.exp(xi).compose(OTHER).log()


@pytest.fixture
def xi(rng):
    return torch.tensor(rng.normal(size=(4, 6)), requires_grad=True)


def test_every_mode_of_differentiation_with_broadcasting(xi, rng):
    points = torch.tensor(rng.normal(size=(2, 1, 3)), requires_grad=True)

    def function(xi, points):
        return SE3.exp(xi).apply(points), *SO3.exp(xi[:, :3]).as_axis_angle()

    assert gradcheck(function, (xi, points), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, (xi, points), check_fwd_over_rev=True, fast_mode=True)


def test_one_node_per_call(xi):
    assert "Differentiable" in type(SE3.exp(xi).log().grad_fn).__name__


def test_function_transforms(xi):
    x = xi.detach()
    assert_close(func.vmap(motion)(x), motion(x))
    jacobian = torch.autograd.functional.jacobian(motion, x[0])
    assert_close(func.jacfwd(motion)(x[0]), jacobian)
    assert_close(func.vmap(func.jacrev(motion))(x)[0], jacobian)
    assert_close(func.grad(lambda x: motion(x).sum())(x[0]), jacobian.sum(0))
    hessian = torch.autograd.functional.hessian(lambda x: motion(x)[4], x[0])
    assert_close(func.hessian(lambda x: motion(x)[4])(x[0]), hessian, 1e-13)
    assert_close(func.functionalize(motion)(x), motion(x))
    assert_close(func.vmap(lambda g: g.inv())(SE3.exp(x)), SE3.exp(-x))


def test_forward_mode_keeps_float32():
    with forward_ad.dual_level():
        angle = forward_ad.make_dual(torch.tensor(0.5), torch.tensor(1.0))
        tangent = forward_ad.unpack_dual(SO3.about_z(angle).angle()).tangent
    assert tangent.dtype == torch.float32
    assert_close(tangent, 1, 1e-6)


@pytest.mark.filterwarnings("ignore")
def test_tracers_record_the_work(xi):
    x = xi.detach()

    class Model(torch.nn.Module):
        def forward(self, xi):
            return SE3.exp(xi).inv().log()

    exported = torch.export.export(Model(), (x,)).module()
    for traced in (make_fx(Model())(x), torch.jit.trace(Model(), x), exported):
        assert_close(traced(x / 3), -x / 3)


def test_unusual_tensors(xi):
    class Tagged(torch.Tensor):
        pass

    x = xi.detach()
    assert type(motion(x.as_subclass(Tagged))) is Tagged
    assert_close(motion((1j * x).conj().imag), motion(-x))
    assert_close(motion(x.T.contiguous().T), motion(x), 0)
    with torch.inference_mode():
        assert_close(motion(x.clone()), motion(x), 0)
    with pytest.raises(ValueError, match="real numbers"):
        motion(1j * x)


def test_changing_an_input_in_place_is_caught(xi):
    x = xi * 1
    y = motion(x).sum()
    x += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_saved_tensors_of_another_type_are_not_misread(xi):
    (expected,) = torch.autograd.grad(motion(xi).sum(), xi)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.float(), lambda x: x):
        y = motion(xi).sum()
    assert_close(torch.autograd.grad(y, xi)[0], expected, 1e-5)


def test_autocast_leaves_full_precision(rng):
    points = torch.tensor(rng.normal(size=(9, 3)), dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        pose, scale = SE3.align_scaled(points, OTHER.apply(points))
    assert pose.dtype == scale.dtype == torch.float32
    assert_close(pose, OTHER, 2e-6)


def test_bad_rows_become_nan_under_a_transform():
    q = torch.tensor([[1.0, 0, 0, 0], [0, 0, 0, 0]])
    result = func.vmap(lambda q: SO3.from_wxyz(q).as_matrix())(q)
    assert_close(result[0], np.eye(3))
    assert result[1].isnan().all()


def test_data_loader_workers_compute_and_collate():
    printed = run_fresh("""
        import numpy as np
        import chasles as ch
        from torch.utils.data import DataLoader

        class Turns:
            def __len__(self):
                return 8
            def __getitem__(self, i):
                return ch.SO3.about_x(np.full(300_000, i / 10))[0]

        Turns()[0]
        batches = DataLoader(Turns(), batch_size=4, num_workers=2, timeout=100)
        print([(10 * batch.angle()).round().int().tolist() for batch in batches])
    """)
    assert printed == "[[0, 1, 2, 3], [4, 5, 6, 7]]"


def test_data_loader_collates_tensor_values():
    poses = SE3.random(6, 0, like=torch.zeros(1))
    assert_close(next(iter(DataLoader(list(poses), batch_size=6))), poses, 0)


def test_compiles_whole_from_a_cold_start():
    printed = run_fresh("""
        import chasles as ch
        import torch

        def loss(v, target):
            return ch.losses.chordal(ch.SO3.exp(v).compose(target), target).sum()

        v = torch.randn(5, 3, requires_grad=True)
        target = ch.SO3.random(5, like=v)
        (compiled,) = torch.autograd.grad(torch.compile(loss, fullgraph=True)(v, target), v)
        (eager,) = torch.autograd.grad(loss(v, target), v)
        print((compiled - eager).abs().max().item())
    """)
    assert float(printed) < 1e-4


@pytest.mark.parametrize(
    "name", [name for name in CATALOG if not name.startswith(("SO2.", "SE2.", "SO3."))]
)
def test_functions_compile_without_a_break(name):
    prepare, function = CATALOG[name]
    x = torch.tensor(prepare(ORDINARY))
    torch.compiler.reset()
    assert_close(torch.compile(function, fullgraph=True, backend="eager")(x), function(x), 1e-13)


def test_containers_and_constants_compile_with_dynamic_shapes():
    def function(x):
        start = SE2.identity(x.shape[0], like=x).compose(SE2.from_rotation(SO2.from_angle(0.3)))
        both = SE2.stack([start, SE2.from_matrix(SE2.exp(x).as_matrix())]).reshape(-1)
        return ch.interpolate(both[0], both[1:], 0.5)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in (4, 7):
        x = torch.linspace(-1, 1, 3 * count).reshape(count, 3)
        assert compiled(x).dtype == torch.float32
        assert_close(compiled(x), function(x), 1e-5)


def test_a_scan_compiles_with_dynamic_shapes():
    def function(x):
        return ch.cumulative_product(SO2.from_angle(x)).as_angle()

    x = torch.linspace(0, 0.1, 30).reshape(15, 2)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="eager")
    assert_close(compiled(x), x.cumsum(0), 1e-6)


@pytest.mark.filterwarnings("ignore")
def test_constants_survive_graph_breaks():
    def function(x):
        r = SO3.exp(x)
        for i in range(12):
            r = r @ SO3.about_z(0.1 * i) @ SO3.from_wxyz([1, 2, 3, i]).inv()
            torch._dynamo.graph_break()
        return r.log()

    x = torch.ones(3)
    assert_close(torch.compile(function, backend="eager")(x), function(x), 1e-5)


def test_symmetries_compile_inline():
    def function(x):
        a, b = SO3.exp(x), SO3.about_x(0.1)
        turns = [ch.symmetry.octahedral(), ch.symmetry.dihedral(3, [0, 0, 1], [1, 0, 0])]
        return sum([ch.losses.geodesic(a, b, symmetry=s) for s in turns])

    x = torch.ones(3)
    assert_close(torch.compile(function, fullgraph=True, backend="eager")(x), function(x), 1e-5)


def test_exports_with_a_group_value_as_input():
    class Model(torch.nn.Module):
        def forward(self, r):
            return r.inv().log()

    r = SO3.random(3, 0, like=torch.zeros(1))
    assert_close(torch.export.export(Model(), (r,)).module()(r), -r.log(), 1e-6)


def loss(m, labels):
    return ch.losses.geodesic(SO3.nearest(m), SO3.from_matrix(labels, invalid="nan")).nanmean()


@pytest.fixture
def no_replay(monkeypatch):
    for module in (torch_autograd, torch_compile, torch_devices):
        monkeypatch.setattr(module, "by_replay", lambda *_: pytest.fail("it was replayed"))


def test_compiled_graphs_hold_one_operator_for_each_operation(no_replay, rng):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    graphs = []

    def keep(graph, inputs):
        graphs.append(re.findall(r"chasles\.run\.default\('(\w+)'", graph.code))
        return make_boxed_func(graph)

    m = torch.tensor(rng.normal(size=(5, 3, 3)), requires_grad=True)
    labels = torch.tensor(SO3.random(5, rng).as_matrix())
    compiled = torch.compile(loss, fullgraph=True, backend=aot_autograd(fw_compiler=keep))
    gradients = [torch.autograd.grad(f(m, labels), m)[0] for f in (compiled, loss)]
    assert_close(*gradients, 0)
    assert [len(names) for names in graphs] == [3, 2]


def test_names_of_operators_follow_the_graph_alone():
    program = """
        from chasles.engine.kernel import Kernel
        from chasles.engine.repetition import repeat
        from chasles.formulas.operands import scalar
        formulas = [
            lambda x, y: x - y, lambda x, y: y - x, lambda x, y: x, lambda x, y: y,
            lambda x, y: 2 * x, lambda x, y: 3 * x, lambda x, y: [2 * x],
            lambda x, y: repeat(lambda x: (2 * x, x < y), x, 9.0),
            lambda x, y: repeat(lambda x: (3 * x, x < y), x, 9.0),
        ]
        kernels = [Kernel("f", f, scalar("x"), scalar("y")) for f in formulas[::%d]]
        print(*[k.program((), size).digest() for k in kernels for size in (4, 8)[::%d]])
    """
    there, back = (run_fresh(program % (step, step)).split() for step in (1, -1))
    assert there == back[::-1]
    assert len(set(there)) == 18


def test_transforms_and_a_default_device_use_compiled_code(no_replay, xi):
    x = xi.detach()
    jacobian = torch.autograd.functional.jacobian(motion, x[0])
    with torch.device("cpu"):
        assert_close(motion(x), motion(x.numpy()), 0)
        with pytest.raises(ValueError, match="index 1"):
            SO3.from_wxyz(torch.tensor([[1.0, 0, 0, 0], [0, 0, 0, 0]]))
    for transform in (func.jacfwd, func.jacrev):
        assert_close(func.vmap(transform(motion))(x)[0], jacobian)
    jacobians = func.vmap(func.jacrev(lambda xi: SE3.exp(xi).as_matrix()))
    assert_close(torch.compile(jacobians, fullgraph=True, backend="aot_eager")(x), jacobians(x))


def test_forward_mode_within_forward_mode(xi):
    x = xi.detach()[0]
    assert_close(func.jacfwd(func.jacfwd(motion))(x), func.jacrev(func.jacrev(motion))(x), 1e-13)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strict", [False, True])
def test_exports_stand_alone_and_differentiate(strict, xi):
    class Model(torch.nn.Module):
        def forward(self, xi):
            return SO3.exp(xi[:, :3]).log()

    exported = torch.export.export(Model(), (xi,), strict=strict)
    assert "chasles" not in exported.graph_module.code
    x = (xi / 3).detach().requires_grad_()
    assert_close(
        torch.autograd.grad(exported.module()(x).sum(), x)[0][0], [1, 1, 1, 0, 0, 0], 1e-13
    )


@pytest.mark.parametrize("route", ["eager", "compiled", "transformed", "replayed"])
def test_a_masked_label_leaves_the_other_gradients_alone(route, rng):
    features = torch.tensor(rng.normal(size=(5, 4)))
    weights = torch.tensor(rng.normal(size=(4, 9)), requires_grad=True)
    labels = torch.tensor(SO3.random(5, rng).as_matrix())
    labels[0] = 0

    def cost(weights, first=0):
        return loss((features[first:] @ weights).reshape(-1, 3, 3), labels[first:])

    def derivatives(cost):
        (slope,) = torch.autograd.grad(cost(weights), weights, create_graph=True)
        return slope, *torch.autograd.grad(slope.square().sum(), weights)

    if route == "compiled":
        actual = torch.autograd.grad(torch.compile(cost, backend="aot_eager")(weights), weights)
    elif route == "transformed":
        actual = func.jvp(func.grad(cost), (weights,), (2 * func.grad(cost)(weights),))
    else:
        with FlopCounterMode(display=False) if route == "replayed" else nullcontext():
            actual = derivatives(cost)
    for result, expected in zip(actual, derivatives(lambda w: cost(w, 1)), strict=False):
        assert_close(result, expected, 1e-10)


def test_without_any_private_name():
    printed = run_fresh("""
        import importlib, torch
        from unittest.mock import patch
        from chasles.engine.libraries import torch_private
        with patch("importlib.import_module", lambda name: object()):
            importlib.reload(torch_private)
        from chasles import SO3

        def angle(v):
            return SO3.exp(v).angle()

        v = torch.tensor([0.0, 0.3, 0.4], requires_grad=True)
        results = [*torch.autograd.grad(angle(v), v), torch.func.jacfwd(angle)(v)]
        print(torch_private.has_dispatch_modes(), *[x.allclose(2 * v) for x in results])
    """)
    assert printed == "True True True"


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_function_follows_its_options(dynamic):
    def accepts(m, atol):
        return SO3.from_matrix(m, atol=atol, invalid="nan").angle(degrees=True).isfinite().all()

    torch.compiler.reset()
    compiled = torch.compile(accepts, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    m = 1.01 * torch.eye(3).expand(4, 3, 3)
    assert [bool(compiled(m, atol)) for atol in (1e-3, 0.04, 2e-3, 0.03)] == [False, True] * 2


def test_operands_keep_their_device():
    x = torch.ones(3)
    with torch.device("meta"):
        compiled = torch.compile(lambda x: SO3.exp(x).log(), fullgraph=True, backend="eager")
        assert_close(compiled(x), x, 1e-6)
    assert SO3.exp(x.to("meta")).power(torch.tensor(0.3)).device.type == "meta"


def test_a_tangent_of_another_float_type():
    with forward_ad.dual_level():
        angle = forward_ad.make_dual(torch.tensor(0.5), torch.tensor(1.0, dtype=torch.float64))
        assert_close(forward_ad.unpack_dual(SO3.about_z(angle).angle()).tangent, 1, 1e-6)


def test_a_leaf_that_is_written_behind_autograd_s_back():
    r = torch.utils._pytree.tree_map(torch.clone, SO3.exp(torch.zeros(3)))
    assert r.angle() == 0
    torch.utils._pytree.tree_leaves(r)[0].data.fill_(3)
    assert_close(r.angle(degrees=True), 120, 1e-4)
