import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import assert_close


def test_weighted_vectors_agree_with_scipy(backend, rng):
    source, target, weights = *rng.normal(size=(2, 30, 3)), rng.uniform(size=30)
    expected = Rotation.align_vectors(target, source, weights)[0]
    assert_close(SO3.align(backend(source), backend(target), weights), expected, 1e-13)


def test_recovers_a_batch_of_motions(group, backend, rng):
    g = group.random((2, 3), rng)
    source = rng.normal(size=(8, 2 if group in (SO2, SE2) else 3))
    assert_close(group.align(source, backend(g[..., None].apply(source))), g)


@pytest.mark.parametrize(("G", "d"), [(SE2, 2), (SE3, 3)])
def test_scaled_fit_is_the_least_squares_one(G, d, rng):
    source, weights = rng.normal(size=(40, d)), rng.uniform(size=40)
    target = G.random(rng=rng).apply(2.5 * source) + 0.3 * rng.normal(size=(40, d))
    pose, scale = G.align_scaled(source, target, weights)

    def cost(pose, scale):
        return ((pose.apply(scale * source) - target) ** 2).sum(-1) @ weights

    nudged = pose.plus(1e-5 * rng.normal(size=(50, 1, pose.log().size)), frame="body")
    assert (cost(nudged, scale) > cost(pose, scale)).all()
    assert min(cost(pose, scale + 1e-5), cost(pose, scale - 1e-5)) > cost(pose, scale)


def test_flat_points_far_from_the_origin(rng):
    source = rng.normal(size=(100, 3)) * [10, 10, 0] + [4.6e5, 5.4e6, 0]
    pose = SE3.random(rng=rng)
    assert_close(SE3.align(source, pose.apply(source)).rotation, pose.rotation, 1e-10)


@pytest.mark.parametrize(
    ("source", "weights", "message"),
    [
        ([[1, 2, 3], [2, 4, 6], [3, 6, 9]], None, "one line"),
        (np.eye(3), [1, -1, 1], "index 1: a weight is negative"),
        (np.eye(3), [0, 0, 0], "align: the weights are all zero"),
        (np.eye(3), [[1, 1, 1], [0, 0, 0]], "index 1: the weights are all zero"),
        (np.eye(3), [1e200, 1e200, -1e-200], "index 2: a weight is negative"),
        (np.eye(3), [1, 1], "do not broadcast"),
        ([[1, 0, 0], [0, 1, 0], [0, np.nan, 1]], None, "index 2: NaN in source"),
        ([[1, 0, 0]], None, r"\(\.\.\., N, 3\)"),
    ],
)
@pytest.mark.parametrize("G", [SO3, SE3])
def test_refuses_data_that_fix_no_rotation(G, source, weights, message):
    with pytest.raises(ValueError, match=message):
        G.align(source, np.eye(3), weights)


def test_many_float32_points_far_from_the_origin(backend, rng):
    r, source = SO3.about_z(0.3), rng.normal(size=(300_000, 3)) + 1000
    pose = SE3.align(backend(source, np.float32), backend(r.apply(source), np.float32))
    assert_close(pose.rotation, r, 2e-5)


def test_refuses_points_that_coincide():
    with pytest.raises(ValueError, match="coincide"):
        SE2.align([[0.1, 0.7]] * 10, [[0.3, 0.9]] * 10)


def test_many_float32_weights_shared_by_a_batch(rng):
    g, source = SE3.random(2, rng), rng.normal(size=(300_000, 3))
    points = (x.astype(np.float32) for x in (source, g[:, None].apply(source)))
    pose, scale = SE3.align_scaled(*points, np.full(len(source), 0.1, np.float32))
    assert_close(pose, g, 2e-6)
    assert_close(scale, 1, 1e-6)


def test_a_weight_of_zero_hides_a_point_of_any_size(backend, dtype, rng):
    g, source = SE3.random(rng=rng), rng.normal(size=(6, 3))
    target = g.apply(2 * source)
    source[0] = target[0] = np.finfo(dtype).max / 2
    pose, scale = SE3.align_scaled(backend(source, dtype), backend(target, dtype), np.arange(6))
    assert_close(pose, g, 1e-5)
    assert_close(scale, 2, 1e-5)


def noisy_pairs(group, rng, count=8):
    source = rng.normal(size=(count, 2 if group in (SO2, SE2) else 3))
    return source, group.random(rng=rng).apply(source) + 0.2 * rng.normal(size=source.shape)


@pytest.mark.parametrize("hidden", [np.nan, np.inf])
def test_a_weight_of_zero_hides_a_missing_point(group, backend, hidden, rng):
    (source, target), weights = noisy_pairs(group, rng), np.array([0.0, 0, 1, 2, 3, 4, 5, 6])
    expected = group.align(source[2:], target[2:], weights[2:])
    source[0, 1] = target[1] = hidden
    assert_close(group.align(backend(source), backend(target), weights), expected)
    assert_close(group.align(np.ma.masked_invalid(source), target, weights), expected)
    with pytest.raises(ValueError, match=r"index 1: (NaN|infinity) in target"):
        group.align(backend(source), backend(target), np.arange(8))


@pytest.mark.parametrize("operand", range(3))
@pytest.mark.parametrize(
    "result",
    [
        lambda *x: SE3.align_scaled(*x)[0].log(),
        lambda *x: SO3.align(*x).log(),
        lambda *x: SO3.align_with_errors(*x).residual,
    ],
)
def test_a_hidden_point_gets_no_gradient_and_spoils_none(autodiff, result, operand, rng):
    given = [*noisy_pairs(SE3, rng), np.arange(8.0)]
    given[0][0] = given[1][0] = np.nan

    def gradient(given):
        def function(x):
            return result(*given[:operand], x, *given[operand + 1 :])

        return autodiff.gradient(function)(autodiff(given[operand]))

    assert_close(gradient(given)[0], 0, 1e-13)
    assert_close(gradient(given)[1:], gradient([x[1:] for x in given]), 1e-13)


def test_residual_and_sensitivity_agree_with_scipy(backend, rng):
    (source, target), weights = noisy_pairs(SO3, rng), np.arange(8.0)
    for w in (None, weights):
        expected = Rotation.align_vectors(target, source, w, return_sensitivity=True)
        found = SO3.align_with_errors(backend([source] * 2), target, w)
        assert_close(found.rotation[1], expected[0], 1e-13)
        assert_close(found.residual, expected[1], 1e-13)
        assert_close(found.sensitivity[1], expected[2], 1e-13)


def test_a_small_residual_is_exact():
    vectors = np.eye(3) * 1e4
    residual = SO3.align_with_errors(vectors, vectors + np.eye(3) * 2.0**-20).residual
    assert_close(residual, 3**0.5 * 2.0**-20, 1e-20)


@pytest.mark.parametrize("first", [0.1, 0])
@pytest.mark.parametrize("G", [SO2, SO3])
def test_the_sensitivity_gives_the_scatter_of_many_fits(G, first, rng):
    source, r = noisy_pairs(G, rng, 4)[0], G.random(rng=rng)
    sigma = np.array([first, 0.1, 0.2, 0.3]) / 100
    weights = np.array([s**-2 if s else np.inf for s in sigma])
    target = r.apply(source) + rng.normal(size=(40_000, *source.shape)) * sigma[:, None]
    fits = G.align_with_errors(source, target, weights)
    errors = fits.rotation.minus(r, frame="space")
    expected = fits.sensitivity[0] / np.where(sigma, weights, 0).mean()
    assert_close(errors.T @ errors / len(errors), expected, 0.03 * expected.max() + 1e-30)


@pytest.mark.parametrize("size", [1, 1e-12, 1e12])
def test_an_infinite_weight_agrees_with_scipy(backend, size, rng):
    source, target = rng.normal(size=(2, 20, 4, 3))
    target[0, 0] = -source[0, 0]
    weights = np.where(np.eye(4)[np.arange(20) % 4], np.inf, rng.uniform(size=(20, 4)))
    weights[-1] = 1
    found = SO3.align_with_errors(backend(source * size), target * size, weights)
    for i in range(20):
        rotation, residual = Rotation.align_vectors(target[i], source[i], weights[i])
        assert_close(found.rotation[i], rotation, 1e-12)
        assert_close(found.residual[i] / size, residual, 1e-12)


@pytest.mark.parametrize("G", [SO2, SE2, SE3])
def test_an_infinite_weight_is_the_limit_of_a_large_one(G, backend, rng):
    (source, target), weights = noisy_pairs(G, rng), np.arange(8.0)
    exact, heavy = (np.where(weights == 3, w, weights) for w in (np.inf, 1e11))
    found = G.align(backend(source), target, exact)
    assert_close(found, G.align(source, target, heavy), 1e-8)
    if G is not SO2:
        assert_close(found.apply(source[3]), target[3])


@pytest.mark.parametrize(
    ("source", "weights", "message"),
    [
        (np.eye(3), [np.inf, 1, np.inf], "only one weight may be infinite"),
        (np.eye(3), [np.inf, 0, 0], "undetermined"),
        (np.eye(3), [np.inf, -1, 1], "index 1: a weight is negative"),
        ([[1, 2, 3], [2, 4, 6], [-1, -2, -3]], [np.inf, 1, 1], "one line"),
        (np.diag([0, 1, 1]), [np.inf, 1, 1], "a vector of infinite weight is zero"),
    ],
)
def test_refuses_infinite_weights_that_fix_no_rotation(backend, source, weights, message):
    with pytest.raises(ValueError, match=message):
        SO3.align(backend(source), np.eye(3), weights)
