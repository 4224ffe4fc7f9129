import jax
import numpy as np
import pytest
from scipy.optimize import minimize

import chasles as ch
from chasles import SE3, SO2, SO3
from tests.support.backends import assert_close


def cloud(group, rng, shape, spread):
    size = group.identity().log().size
    return group.random(rng=rng).plus(spread * rng.normal(size=(*shape, size)), frame="body")


@pytest.mark.parametrize("spread", [0, 1e-9, 0.3, 1.2])
def test_logs_from_the_karcher_mean_sum_to_zero(group, backend, spread, rng):
    g, weights = cloud(group, rng, (3, 40), spread), rng.uniform(size=40)
    mean = ch.mean(backend.group(g), weights, axis=1)
    assert_close(
        (g.minus(mean[:, None], frame="body") * backend(weights)[:, None]).sum(1), 0, 1e-13
    )


def test_chordal_mean_agrees_with_scipy(backend, rng):
    g, weights = cloud(SE3, rng, (20_000,), 0.8), rng.uniform(size=20_000)
    mean = ch.mean(backend.group(g), backend(weights), method="chordal")
    assert_close(mean, g.to_scipy().mean(weights), 1e-13)
    assert_close(
        ch.mean(g.rotation, method="chordal"), SO3.nearest(g.rotation.as_matrix().mean(0)), 1e-13
    )


@pytest.mark.parametrize("method", ["karcher", "chordal"])
def test_ignores_the_signs_of_quaternions(backend, method):
    q = SO3.about_z([0.2, 0.4]).as_wxyz() * [[1], [-1]]
    assert_close(ch.mean(SO3.from_wxyz(backend(q)), method=method), SO3.about_z(0.3))


@pytest.mark.parametrize("average", [ch.mean, ch.median])
def test_converges_far_from_the_origin_and_in_float32(average, rng):
    g, shift = cloud(SE3, rng, (30_001,), 0.5), SE3.from_translation([4.6e5, 5.4e6, 0])
    assert_close(average(shift @ g), shift @ average(g), 1e-6)
    in_order = g[np.argsort(g.translation[:, 0])].like(np.zeros(1, np.float32))
    assert_close(average(in_order), average(g), 3e-5)


@pytest.mark.parametrize("count", [2, 3, 4, 7, 30])
def test_median_has_the_least_sum_of_distances(group, count, rng):
    g, weights = cloud(group, rng, (count, 200), 0.5), rng.uniform(size=(count, 200))
    median = ch.median(g, weights)

    def cost(centre):
        lengths = g.angle_to(centre)
        if hasattr(g, "translation"):
            lengths = lengths + np.linalg.norm(g.translation - centre.translation, axis=-1)
        return (lengths * weights).sum(-2)

    nudges = rng.normal(size=(30, 1, 1, median.log().shape[-1]))
    for size in (1e-5, 1e-2):
        assert (cost(median.plus(size * nudges, frame="body")) >= cost(median) - 1e-13).all()


def test_median_resists_outliers(backend, rng):
    centre = SO3.random(rng=rng)
    near = centre.plus(0.01 * rng.normal(size=(70, 3)), frame="body")
    g = SO3.concatenate([near, centre @ SO3.about_x(rng.uniform(1, 2, 30))])
    assert ch.median(backend.group(g)).angle_to(centre) < 0.015 < 0.3 < ch.mean(g).angle_to(centre)
    best = minimize(lambda v: g.angle_to(centre @ SO3.exp(v)).sum(), np.zeros(3), tol=1e-9).x
    assert_close(ch.median(g), centre @ SO3.exp(best), 1e-6)


def test_median_in_one_dimension(rng):
    angles = rng.uniform(-1, 1, (1001, 5))
    assert_close(ch.median(SO2.from_angle(angles)).as_angle(), np.median(angles, axis=0))
    assert_close(ch.median(SO3.about_y(angles)).log()[:, 1], np.median(angles, axis=0))
    assert 0 <= ch.median(SO3.about_y([0, 1.0])).angle() <= 1


def test_gradient_is_exact_when_the_start_is_already_the_answer(autodiff):
    def middle(angle):
        return ch.mean(SO3.about_z([-1.0, 0.0, angle])).log()[2]

    assert_close(autodiff.gradient(middle)(autodiff(1.0)), 1 / 3)


@pytest.mark.parametrize("average", [ch.mean, ch.median])
def test_missing_samples(average):
    g = SO3.about_z([0.1, np.nan, 0.2, 0.3], invalid="nan")
    assert np.isnan(average(g).angle())
    assert_close(average(g, [1, 0, 1, 1]), SO3.about_z(0.2))


@pytest.mark.parametrize(
    ("g", "weights", "message"),
    [
        (SO3.identity(0), None, "no samples"),
        (SO3.identity(2), [1, -1], "index 1: a weight is negative"),
        (SO3.identity(2), [0, 0], "all zero"),
        (SO3.identity((2, 3)), [1, 1, 1], r"shape \(2,\) or \(2, 3\)"),
        (SO3.identity(), None, "out of range"),
        (SO3.about_z([0, np.pi]), None, "no single mean"),
        (SO2.from_angle([0, 120, 240], degrees=True), None, "no single mean"),
        (ch.symmetry.octahedral(), None, "no single mean"),
    ],
)
def test_refusals(g, weights, message):
    with pytest.raises(ValueError, match=message):
        ch.mean(g, weights)


def test_an_unconverged_mean_is_never_returned(monkeypatch, rng):
    monkeypatch.setattr("chasles.stats.means._MOST_NEWTON_STEPS", 1)
    g = cloud(SO3, rng, (50,), 1.2)
    with pytest.raises(ValueError, match="did not converge"):
        ch.mean(g)
    assert np.isnan(jax.jit(lambda g: ch.mean(g).angle())(g))


@pytest.mark.parametrize("count", [2, 3, 4, 5, 10, 20])
def test_median_of_tight_windows_along_a_smooth_path(count, dtype):
    t = np.arange(700 * count)[:, None] / 200
    path = SE3.exp(np.sin(t * [0.3, 0.5, 0.7, 0.2, 0.4, 0.6])).like(np.zeros(1, dtype))
    windows = path.reshape(700, count)
    middle = windows[:, count // 2]
    assert (
        ch.median(windows, axis=1).distance(middle) <= 1.01 * windows[:, 0].distance(middle)
    ).all()


def test_a_flat_median_still_moves_with_its_samples(autodiff):
    gradient = autodiff.gradient(lambda x: ch.median(SO2.from_angle(x)).as_angle())
    assert_close(gradient(autodiff([0.1, 0.2, 0.4, 0.5])).sum(), 1, 1e-5)


def test_many_float32_weights_over_a_batch():
    g = SE3.from_translation(np.full((300_000, 2, 3), 100, np.float32))
    mean = ch.mean(g, np.full(g.shape, 0.1, np.float32), method="chordal")
    assert_close(mean.translation, 100, 1e-4)


@pytest.mark.parametrize("axis", [None, (0, 2), (-1, 0), (1,), (0, 1, 2), ()])
@pytest.mark.parametrize("shape", [None, (3, 4, 5), (3, 1, 5)])
def test_means_over_several_axes_agree_with_scipy(axis, shape, backend, rng):
    from scipy.spatial.transform import Rotation

    r, weights = SO3.exp(0.4 * rng.normal(size=(3, 4, 5, 3))), shape and rng.uniform(1, 2, shape)
    expected = Rotation.from_quat(r.as_xyzw()).mean(weights, axis)
    assert_close(ch.mean(backend.group(r), weights, axis, "chordal"), expected, 1e-13)


def test_weights_along_several_axes(rng):
    r, weights = SO3.exp(0.4 * rng.normal(size=(3, 4, 5, 3))), rng.uniform(1, 2, (3, 5))
    for average in (ch.mean, ch.median):
        expected = average(r[:, 2].reshape(-1), weights.ravel())
        assert_close(average(r, weights, (0, 2))[2], expected, 1e-12)
    with pytest.raises(ValueError, match="repeated"):
        ch.mean(r, axis=(0, -3))
    with pytest.raises(ValueError, match=r"\(3, 5\) or \(3, 4, 5\)"):
        ch.mean(r, weights[0], (0, 2))
