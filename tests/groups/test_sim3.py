"""Sim3 against plain matrix algebra, and the algorithms that were not written for it."""

import pickle

import jax
import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import multivariate_normal

import chasles as ch
from chasles import SE3, SO3, Sim3
from tests.support.backends import assert_close, run_fresh

BODY = {"frame": "body", "order": "rotation-first"}


@pytest.fixture
def xi(rng):
    return rng.normal(size=(20, 7)) * [1, 1, 1, 1, 1, 1, 0.5]


@pytest.fixture
def uncertain(rng):
    root = 0.01 * rng.normal(size=(7, 7))
    mean = Sim3.from_pose(SE3.random(rng=rng), 3.0)
    return ch.Gaussian(mean, root @ root.T, frame="aligned", order="translation-first")


def test_the_laws_are_those_of_the_matrices(xi):
    a, b = Sim3.exp(xi), Sim3.exp(xi[::-1])
    m = a.as_matrix()
    assert_close(m, expm(Sim3.hat(xi)), 1e-12)
    assert_close(Sim3.vee(Sim3.hat(xi)), xi, 0)
    assert_close(a @ b, m @ b.as_matrix(), 1e-13)
    assert_close(a.inv(), np.linalg.inv(m), 1e-13)
    assert_close(a**3, m @ m @ m, 1e-12)
    assert_close(a.apply([1, 2, 3]), (m @ [1, 2, 3, 1])[:, :3], 1e-13)
    assert_close(a.adjoint(), expm(Sim3.ad(xi)), 1e-12)
    assert_close(Sim3.from_matrix(m), a)
    assert_close(Sim3.from_matrix(m[:, :3]), a)


@pytest.mark.parametrize("frame", ["body", "space", "aligned"])
def test_what_each_frame_means(xi, frame):
    g, step = Sim3.exp(xi[::-1]), Sim3.exp(xi / 2)
    origin = {"body": g, "space": Sim3.identity(), "aligned": Sim3.from_translation(g.translation)}
    moved = g.plus(xi / 2, frame=frame)
    assert_close(moved, origin[frame] @ step @ origin[frame].inv() @ g, 1e-13)
    assert_close(moved.minus(g, frame=frame), xi / 2, 1e-13)


@pytest.mark.parametrize("size", [1e-200, 1e-9, 0.3])
def test_log_undoes_exp_to_relative_accuracy(xi, size):
    assert_close(Sim3.exp(xi * size).log() / size, xi, 4e-15)


def test_parts(backend, rng):
    pose, scale = SE3.random(4, rng), np.array([1e-30, 0.5, 1, 1e6])
    g = Sim3.from_parts(pose.rotation, pose.translation, backend(scale))
    assert_close(g.scale / backend(scale), 1)
    assert_close(g.pose, pose)
    assert_close(g.rotation, pose.rotation)
    assert Sim3.from_pose(pose, backend(scale)).isclose(g).all()
    assert not g.isclose(g @ Sim3.from_scale(1.001)).any()
    assert_close(Sim3.from_matrix(g.as_matrix()).scale / g.scale, 1, 2e-14)


def test_prints_pickles_and_is_a_pytree(xi):
    g = Sim3.exp(xi[:3])
    assert_close(eval(repr(g)), g, 1e-7)
    assert_close(pickle.loads(pickle.dumps(g)), g, 0)
    doubled = jax.tree.map(lambda x: 2 * x, g)
    assert_close(doubled, Sim3.from_parts(g.rotation, 2 * g.translation, g.scale**2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Sim3.from_scale([1, 0]), "index 1: the scale is not positive"),
        (lambda: Sim3.from_pose(SE3.identity(), -1), "the scale is not positive"),
        (lambda: Sim3.exp([0, 0, 0, 0, 0, 0, 800]), "the scale is too large"),
        (lambda: Sim3.from_matrix(np.diag([0, 0, 0, 1])), "the scale is zero"),
        (lambda: Sim3.from_matrix(np.diag([2, 2, -2, 1])), "reflection"),
        (lambda: Sim3.from_matrix(np.diag([2, 2, 3, 1])), "not within atol"),
    ],
)
def test_refuses_what_is_no_similarity(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_align_recovers_a_batch(xi, rng):
    g, cloud = Sim3.exp(xi), rng.normal(size=(6, 3))
    assert_close(Sim3.align(cloud, g[:, None].apply(cloud)), g, 1e-13)


def test_a_spline_meets_its_keys_with_continuous_rates(xi):
    times, keys = np.arange(6.0), ch.cumulative_product(Sim3.exp(0.3 * xi[:6]))
    spline = ch.Spline(times, keys)
    assert_close(spline(times), keys, 1e-13)
    before, after = spline(times[1:-1] - 1e-6), spline(times[1:-1] + 1e-6)
    slope = after.minus(before, frame="body") / 2e-6
    assert_close(spline.velocity(times[1:-1], frame="body"), slope, 1e-7)


def test_smoothing_keeps_a_steady_turn_with_a_steady_growth():
    t = np.linspace(0, 10, 200)
    truth = Sim3.from_parts(SO3.about_z(2 * t), np.outer(t**2, [1, 2, 3]), np.exp(t / 4))
    assert_close(ch.Spline.fit(t, truth, 21)(t[::10]), truth[::10], 1e-9)


def test_a_gaussian_matches_its_samples(uncertain, rng):
    samples, names = uncertain.sample(50_000, rng), {"frame": "aligned"}
    given = uncertain.covariance(**names, order="translation-first")
    turns = (samples.rotation @ uncertain.mean.rotation.inv()).log()
    rows = np.column_stack([samples.translation, turns, np.log(samples.scale)])
    assert_close(np.cov(rows.T), given, 0.03 * given.max())
    moved = uncertain.apply([1, 2, 3]).covariance
    assert_close(np.cov(samples.apply([1, 2, 3]).T), moved, 0.03 * moved.max())


def test_the_density_allows_for_the_scale_between_frames(uncertain, rng):
    g = uncertain.sample(5, rng)
    normal = multivariate_normal(cov=uncertain.covariance(**BODY))
    assert_close(uncertain.log_prob(g), normal.logpdf(g.minus(uncertain.mean, frame="body")), 1e-9)


def test_it_loads_on_first_use_and_joins_the_algorithms_that_are_loaded():
    printed = run_fresh("""
        import sys
        import chasles as ch

        product = ch.cumulative_product
        assert "chasles.groups.sim3" not in sys.modules
        print(product(ch.Sim3.from_scale([2, 3])).scale.round(9))
    """)
    assert printed == "[2. 6.]"


def test_the_rotation_must_be_one_of_space():
    with pytest.raises(TypeError, match="SO3"):
        Sim3.from_parts(SE3.identity(), [0, 0, 0], 1)
    with pytest.raises(TypeError, match="SE3"):
        Sim3.from_pose(SO3.identity())
