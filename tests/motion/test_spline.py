import pickle

import jax
import numpy as np
import pytest
import torch
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import RotationSpline, Slerp

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close

TIMES = np.array([0, 0.7, 1.2, 2.4, 3, 4.1])
METHODS = ["cubic", "geodesic", "decoupled"]


def walk(group, rng, count=6, size=0.5):
    return ch.cumulative_product(
        group.exp(size * rng.normal(size=(count, group.identity().log().size)))
    )


def test_agrees_with_scipy(backend, rng):
    keys, t = walk(SO3, rng, size=0.3), np.linspace(0, 4.1, 50)
    ours, theirs = (
        ch.Spline(backend(TIMES), backend.group(keys)),
        RotationSpline(TIMES, keys.to_scipy()),
    )
    assert_close(ours(backend(t)), theirs(t), 1e-9)
    assert_close(ours.velocity(t, frame="body"), theirs(t, 1), 1e-9)
    assert_close(ours.acceleration(t, frame="body"), theirs(t, 2), 1e-8)
    assert_close(
        ch.Spline(TIMES, backend.group(keys), "geodesic")(t), Slerp(TIMES, keys.to_scipy())(t)
    )


def test_is_the_clamped_cubic_spline_in_one_dimension(rng):
    angles, t = rng.uniform(-1, 1, 6), np.linspace(0, 4.1, 50)
    ours = ch.Spline(TIMES, SO2.from_angle(angles), end_velocities=([0.5], [-1]))
    theirs = CubicSpline(TIMES, angles, bc_type=((1, 0.5), (1, -1)))
    assert_close(ours(t).as_angle(), theirs(t))
    assert_close(ours.acceleration(t, frame="space")[:, 0], theirs(t, 2), 1e-13)


@pytest.mark.parametrize("wild", [False, True])
def test_meets_its_keys_with_continuous_rates(group, rng, wild):
    times = np.sort(rng.uniform(0, 30, 30)) if wild else TIMES
    keys = group.random(30, rng) if wild else walk(group, rng)
    s = ch.Spline(times, keys)
    assert_close(s(times), keys, 1e-12)
    for rate in (s.velocity, s.acceleration):
        after, before = (rate(t, frame="body") for t in (times[1:-1], np.nextafter(times[1:-1], 0)))
        assert_close(before, after, (1e-8 if wild else 1e-13) * abs(after).max())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("frame", ["body", "space", "aligned"])
def test_rates_are_derivatives_also_beyond_the_keys(rng, method, frame):
    s = ch.Spline(TIMES, walk(SE3, rng), method, outside="extrapolate")
    t, h = np.array([-1, 0.3, 2, 3.9, 6]), 1e-5
    ahead, behind = (s(t + d).minus(s(t), frame=frame) for d in (h, -h))
    assert_close(s.velocity(t, frame=frame), (ahead - behind) / (2 * h), 1e-8)
    ahead, behind = (s.velocity(t + d, frame=frame) for d in (h, -h))
    assert_close(s.acceleration(t, frame=frame), (ahead - behind) / (2 * h), 1e-7)


@pytest.mark.parametrize("method", METHODS[1:])
def test_straight_segments_are_two_point_interpolation(group, rng, method):
    keys = walk(group, rng)
    assert_close(
        ch.Spline(TIMES, keys, method)(1.5), ch.interpolate(keys[2], keys[3], 0.25, method)
    )


def test_ignores_the_signs_of_quaternions(backend):
    q = SO3.about_z(0.2 * np.arange(5)).as_wxyz() * np.array([1, 1, -1, 1, 1])[:, None]
    assert_close(ch.Spline(range(5), SO3.from_wxyz(backend(q)))(1.5), SO3.about_z(0.3))


def test_integer_and_float64_times_stay_exact(backend, dtype):
    n, keys = 1403636579758555392, backend.group(SO3.about_z([0, 1]), dtype)
    for times, t in [([n + 1, n + 1001], n + 301), ([1.4e9, 1.4e9 + 2.5], 1.4e9 + 0.75)]:
        for make in (np.array, lambda x: backend.adopt(np.array(x))):
            result = ch.Spline(make(times), keys)(make(t))
            assert result.dtype == keys.dtype
            assert_close(result, SO3.about_z(0.3), 8 * np.finfo(dtype).eps)


def test_outside_the_keys(rng):
    keys = walk(SE3, rng)
    with pytest.raises(ValueError, match=r"index 1, 5\.0, is outside the keys, 0\.0 to 4\.1"):
        ch.Spline(TIMES, keys)([1.0, 5.0])
    held = ch.Spline(TIMES, keys, outside="hold")
    assert_close(held([-1, 9]), keys[[0, -1]])
    assert_close(held.velocity([-1, 9], frame="space"), 0, 0)
    with pytest.raises(ValueError, match="nan"):
        held(np.nan)
    going = ch.Spline(TIMES, keys, outside="extrapolate")
    assert_close(going(6.1), keys[-1].plus(2 * going.velocity(4.1, frame="body"), frame="body"))
    traced = jax.jit(lambda t: ch.Spline(TIMES, keys)(t).angle())(np.array([1.0, 5.0]))
    assert np.isnan(traced).tolist() == [False, True]


@pytest.mark.parametrize(
    ("times", "message"),
    [([0, 1, 1, 2], "index 2"), ([0, 1, np.nan, 2], "index 2"), ([0, 1, 2], r"shape \(4,\)")],
)
def test_bad_times(backend, times, message):
    with pytest.raises(ValueError, match=message):
        ch.Spline(backend(times), SO3.identity(4))


@pytest.mark.parametrize("kind", [np.int64, float])
def test_many_queries_find_the_same_intervals_as_few(kind, rng):
    times = np.cumsum(rng.choice([1, 2, 50, 5000], 300)).astype(kind) + 10**9
    s = ch.Spline(times, SO3.random((300, 2), rng), "geodesic", outside="hold")
    t = np.append(rng.uniform(times[0] - 99, times[-1] + 99, 30_000).astype(kind), times)
    expected = SO3.concatenate([s(few) for few in np.array_split(t, 400)])
    assert_close(s(t.reshape(2, -1)), expected.reshape(2, -1, 2), 0)


def test_batches_and_clouds(backend, rng):
    keys, cloud = SE3.stack([walk(SE3, rng), walk(SE3, rng)], 1), rng.normal(size=(5, 3))
    both, one = ch.Spline(TIMES, backend.group(keys)), ch.Spline(TIMES, keys[:, 1])
    assert both.apply([[1.0, 2, 3]], cloud).shape == (1, 3, 2, 5, 3)
    assert_close(both.apply(1.5, cloud)[1], one(1.5).apply(cloud))
    assert_close(pickle.loads(pickle.dumps(both))(2.0), both(2.0), 0)


def test_fit_removes_noise_over_many_turns(group, backend, rng):
    t = np.sort(rng.uniform(0, 10, 800))
    size = group.identity().log().size
    if group in (SE2, SE3):
        spin = group.exp(4 * t[:, None] * np.ones(size)).rotation
        truth = group.from_parts(spin, t[:, None] ** 2 * np.ones(2 if group is SE2 else 3))
    else:
        truth = group.exp(4 * t[:, None] * np.ones(size))
    assert_close(ch.Spline.fit(t, backend.group(truth), 81)(t), truth, 1e-10)
    noisy = truth.plus(0.01 * rng.normal(size=(800, size)), frame="body")
    error = as_numpy(ch.Spline.fit(t, backend.group(noisy), 81)(t).distance(truth))
    assert np.median(error) < 0.3 * np.median(noisy.distance(truth))


def test_a_missing_key_leaves_out_only_its_own_segments(rng):
    v = walk(SO3, rng, 20).log()
    v[10] = np.nan
    keys, t = SO3.exp(v, invalid="nan"), np.arange(19) + 0.5
    s = ch.Spline(range(20), keys)
    assert np.isnan(s(t).angle()).nonzero()[0].tolist() == [9, 10]
    assert_close(s(t[:9]), ch.Spline(range(10), keys[:10])(t[:9]))


def test_float32_times_never_move_the_keys_silently():
    keys = SO3.about_z(0.1 * np.arange(3))
    assert_close(ch.Spline([0, 0.1, 0.3], keys)(torch.tensor([0, 0.1, 0.3])), keys, 1e-6)
    with jax.enable_x64(False), pytest.raises(ValueError, match="need 64 bits"):
        ch.Spline(345600 + 0.005 * np.arange(3), keys)(jax.numpy.array([345600.0]))


def test_passes_through_jit(rng):
    s = ch.Spline(TIMES, walk(SE3, rng), outside="hold")
    assert_close(jax.jit(lambda s, t: s(t))(s, 9.0), s.keys[-1])


@pytest.mark.parametrize("method", ["cubic", "geodesic"])
def test_a_spline_whose_leaves_were_changed_is_a_curve_through_its_keys(method, rng):
    times = np.arange(5.0)
    a, b = (ch.Spline(times, SE3.exp(0.3 * rng.normal(size=(5, 6))), method) for _ in range(2))
    blend = jax.tree.map(lambda x, y: (x + y) / 2, a, b)
    assert_close(blend(times), blend.keys)
    assert_close(blend(times[1:] - 1e-9), blend.keys[1:], 1e-7)
    assert_close(np.linalg.det(blend(times[:-1] + 0.4).rotation.as_matrix()), 1)
    assert_close(pickle.loads(pickle.dumps(blend))(1.5), blend(1.5))
    assert_close(jax.jit(lambda s: s(1.5))(a), a(1.5))

    spline = ch.Spline(times, a.keys.like(torch.zeros(1, dtype=torch.float64)), method)
    torch.utils._pytree.tree_leaves(spline)[1].add_(0.2)
    assert_close(spline(times), spline.keys)
