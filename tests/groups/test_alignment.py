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
