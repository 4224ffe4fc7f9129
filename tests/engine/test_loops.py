"""Sums, scans, recurrences and loops, whose route depends on the size and on the back end."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from torch.fx.experimental.proxy_tensor import make_fx

import chasles as ch
from chasles.engine.kernel import Kernel
from chasles.engine.loops import Recurrence, Scan, total
from chasles.engine.repetition import repeat
from chasles.engine.scalars import equal, nearest_integer, rare, require, select, stop_gradient
from chasles.formulas.linear import Mat, Vec
from chasles.formulas.operands import matrix, scalar, vector
from tests.support.backends import assert_close

# Maps x -> ax + b, one after another: associative, not commutative, and exact on small integers.
MAPS = Scan("maps", lambda f, g: Vec(g[0] * f[0], g[0] * f[1] + g[1]), vector("the maps", 2))
WEIGHED = Kernel("weighed", lambda v, w, s: v * w + s, vector("v", 2), scalar("w"), vector("s", 2))


@pytest.mark.parametrize("shape", [(2,), (511,), (512,), (513,), (5000,), (40, 3), (3, 700)])
def test_a_scan_of_any_length_matches_a_plain_loop(shape, backend, rng):
    maps = np.stack([rng.choice([-1.0, 1.0], shape), rng.integers(-9, 9, shape)], -1)
    expected = maps.copy()
    for i in range(1, len(maps)):
        expected[i] = maps[i, ..., :1] * expected[i - 1] + maps[i] * [0, 1]
    given = backend(maps)
    assert_close(MAPS(given[:1], [given[1:]]), expected, 0)
    assert_close(given, maps, 0)


@pytest.mark.parametrize("shape", [(3, 4), (10, 3001), (20_001, 2), (5, 3, 2000), (4, 0)])
def test_sums_over_many_sets(shape, backend, dtype, rng):
    v, shift = rng.integers(-9, 9, (*shape, 2)), rng.integers(-9, 9, (*shape[1:], 2))
    w = rng.integers(0, 3, (shape[0], *[1] * len(shape[1:])))
    result = total(WEIGHED, [backend(v, dtype), backend(w, dtype)], backend(shift, dtype))
    assert isinstance(result, backend.array_type)
    assert result.itemsize == np.dtype(dtype).itemsize
    assert_close(result, (v * w[..., None] + shift).sum(0), 0)


class Estimate(NamedTuple):
    mean: Any
    covariance: Any


def kalman_step(last, h, z):
    """Measure h · mean with unit noise."""
    spread = last.covariance @ h
    gain = spread / (h.dot(spread) + 1)
    covariance = last.covariance - gain.outer(spread) + Mat.identity(2) * 0.01
    return Estimate(last.mean + gain * (z - h.dot(last.mean)), covariance)


STATE = Estimate(vector("the mean", 2), matrix("the covariance", 2))
FILTER = Recurrence("filter", kalman_step, STATE, vector("h", 2), scalar("z"))


def filtered_in_python(mean, h, z):
    covariance, states = np.eye(2), []
    for row, value in zip(h, z, strict=True):
        spread = (covariance @ row[..., None])[..., 0]
        gain = spread / ((row * spread).sum(-1, keepdims=True) + 1)
        covariance = covariance - gain[..., None] * spread[..., None, :] + 0.01 * np.eye(2)
        mean = mean + gain * (value - (row * mean).sum(-1))[..., None]
        states.append((mean, np.broadcast_to(covariance, (*mean.shape, 2))))
    return map(np.array, zip(*states, strict=True))


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("shape", [(1,), (50,), (9, 3), (6, 2, 11), (300, 700)])
def test_a_recurrence_matches_a_plain_loop(shape, backwards, backend, rng):
    mean, h = rng.normal(size=(*shape[1:], 2)), rng.normal(size=(*shape, 2))
    z, order = rng.normal(size=shape[0]), slice(None, None, -1 if backwards else 1)
    states = FILTER(Estimate(backend(mean), np.eye(2)), backend(h), z, backwards=backwards)
    assert isinstance(states, Estimate)
    for actual, expected in zip(states, filtered_in_python(mean, h[order], z[order]), strict=True):
        assert isinstance(actual, backend.array_type)
        assert_close(actual, expected[order], 1e-12)


def test_a_recurrence_of_no_steps_and_of_wrong_shapes(backend):
    start = Estimate(backend([0, 0]), np.eye(2))
    assert FILTER(start, np.ones((0, 3, 2)), np.ones(0)).covariance.shape == (0, 3, 2, 2)
    with pytest.raises(ValueError, match="a first axis of steps"):
        FILTER(start, np.ones((3, 2)), 1.0)
    with pytest.raises(ValueError, match="h must have shape"):
        FILTER(start, np.ones((3, 3)), np.ones(3))


def filtered_both_ways(mean, h, z):
    there = FILTER(Estimate(mean, np.eye(2)), h, z)
    back = FILTER(Estimate(there.mean[-1], there.covariance[-1]), h, z, backwards=True)
    return back.mean, total(WEIGHED, [there.mean, z[:, None]], mean)


@pytest.fixture
def measurements(rng):
    return rng.normal(size=2), rng.normal(size=(4, 3, 2)), rng.normal(size=4)


def test_derivatives_of_recurrences_and_sums_on_pytorch(measurements):
    given = [torch.tensor(x, requires_grad=True) for x in measurements]
    assert torch.autograd.gradcheck(filtered_both_ways, given, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(
        filtered_both_ways, given, check_fwd_over_rev=True, fast_mode=True
    )


def test_derivatives_of_recurrences_and_sums_on_jax(measurements):
    check_grads(jax.jit(filtered_both_ways), [*map(jax.numpy.asarray, measurements)], order=2)


@pytest.mark.parametrize("axes", [(0, None, None), (None, 2, None), (1, None, 1)])
def test_vmap_of_recurrences_and_sums(axes, measurements, autodiff):
    cases = [
        [x if a is None else x * k for x, a in zip(measurements, axes, strict=True)]
        for k in (1, 2, 3)
    ]
    given = [
        autodiff(x[0] if a is None else np.stack(x, a)) for *x, a in zip(*cases, axes, strict=True)
    ]
    vmap = torch.func.vmap if autodiff.name == "torch" else jax.vmap
    expected = zip(*(filtered_both_ways(*case) for case in cases), strict=True)
    for actual, each in zip(vmap(filtered_both_ways, axes)(*given), expected, strict=True):
        assert_close(actual, np.stack(each), 1e-13)


def test_recurrences_and_sums_are_recorded_and_compiled(measurements):
    tensors, arrays = ([*map(f, measurements)] for f in (torch.tensor, jax.numpy.asarray))
    for results in [
        make_fx(filtered_both_ways)(*[x + 1 for x in tensors])(*tensors),
        torch.compile(filtered_both_ways, fullgraph=True, backend="aot_eager")(*tensors),
        jax.export.export(jax.jit(filtered_both_ways))(*arrays).call(*arrays),
    ]:
        for actual, expected in zip(results, filtered_both_ways(*measurements), strict=True):
            assert_close(actual, expected, 1e-13)


class Walk(NamedTuple):
    n: Any
    record: Vec  # the steps, and the highest number


def collatz(n, limit):
    def step(last):
        n = select(equal(2 * nearest_integer(last.n / 2), last.n), last.n / 2, 3 * last.n + 1)
        return Walk(
            n, Vec(last.record[0] + 1, select(n > last.record[1], n, last.record[1]))
        ), n > 1

    return repeat(step, Walk(n, Vec(0.0, n)), limit).record


def collatz_in_python(n, limit):
    steps, highest = 0, n
    while steps < limit and (n > 1 or not steps):
        n = 3 * n + 1 if n % 2 else n // 2
        steps, highest = steps + 1, max(n, highest)
    return steps, highest


def all_steps(n, limit):
    """Add up the steps from n, n - 1 and so on, but only for the rare large n."""

    def step(last):
        return Vec(last[0] - 1, last[1] + collatz(last[0], limit)[0]), last[0] > 1

    return select(rare(n > 60), repeat(step, Vec(n, 0.0), 1000.0)[1], 0.0)


COLLATZ = Kernel("collatz", lambda *x: (collatz(*x), all_steps(*x)), scalar("n"), scalar("limit"))


@pytest.mark.parametrize("limit", [0, 1, 30, 1000])
def test_each_item_repeats_until_it_settles(limit, backend, dtype):
    expected = np.array([collatz_in_python(n, limit) for n in range(1, 71)])
    n = backend(range(1, 71), dtype)
    results = [COLLATZ(n, limit)]
    if backend.name == "jax":
        results.append(jax.export.export(jax.jit(lambda n: COLLATZ(n, limit)))(n).call(n))
    for records, totals in results:
        assert_close(records, expected, 0)
        assert_close(totals, expected[:, 0].cumsum() * (np.arange(70) >= 60), 0)


def test_a_newton_step_after_a_loop_carries_the_derivative(autodiff):
    def cube_root(y):
        def newton(x):
            return x - (x * x * x - y) / stop_gradient(3 * x * x)

        return newton(repeat(lambda x: (newton(x), abs(newton(x) - x) > 1e-14), y, 100.0))

    kernel, y = Kernel("root", cube_root, scalar("y")), np.array([0.5, 8, 1000])
    assert_close(kernel(autodiff(y)), np.cbrt(y))
    assert_close(autodiff.gradient(kernel)(autodiff(y)), np.cbrt(y) / y / 3)


def test_what_a_loop_cannot_do():
    kernel = Kernel("f", lambda x: repeat(lambda x: (x, require(x > 0, "")), x, 2.0), scalar("x"))
    with pytest.raises(TypeError, match="cannot refuse"):
        kernel(1.0)
    with pytest.raises(NotImplementedError, match="collatz repeats"):
        torch.func.functionalize(lambda n: COLLATZ(n, 5))(torch.ones(2))
    assert COLLATZ(torch.ones(3, device="meta"), 5)[0].shape == (3, 2)


def test_a_loop_runs_under_a_mode_and_on_a_subclass():
    class Tagged(torch.Tensor):
        pass

    n = torch.tensor([6.0, 27.0])
    assert_close(make_fx(lambda n: COLLATZ(n, 500))(n + 1)(n)[0][:, 0], [8, 111], 0)
    assert_close(COLLATZ(n.as_subclass(Tagged), 500)[0][:, 0], [8, 111], 0)


@pytest.mark.parametrize("known", [6, 7, 23])
def test_missing_items_at_the_end_of_a_scan_leave_the_gradient_alone(known, autodiff, rng):
    steps = rng.normal(size=(known + 3, 3))
    steps[known:] = np.nan

    def products(shift, steps):
        return ch.cumulative_product(ch.SO3.exp(autodiff(steps) + shift, invalid="nan")).log()[
            :known
        ]

    padded, short = (
        autodiff.gradient(lambda shift, x=x: products(shift, x))(autodiff([0.1, 0.2, 0.3]))
        for x in (steps, steps[:known])
    )
    assert_close(padded, short, 1e-12)
