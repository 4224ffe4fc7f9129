"""Gaussians whose covariance is nearly singular, given as a factor, or moved by an optimiser."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.utils import _pytree as torch_tree

import chasles as ch
from chasles import SE2, SE3, SO3
from tests.support.backends import as_numpy, assert_close

BODY = {"frame": "body", "order": "rotation-first"}
THIN = np.array([[1, 0, 0], [1, 1e-3, 0], [0, 0, 1]])


def softplus_factors(shape, n, rng, spread=1.0):
    """Return factors as a network would predict them."""
    numbers = spread * rng.normal(size=(*shape, n, n))
    return np.tril(numbers, -1) + np.logaddexp(numbers, 0) * np.eye(n)


def log_density(factor, xi):
    normal = torch.distributions.MultivariateNormal
    factor, xi = (torch.tensor(as_numpy(x)).double() for x in (factor, xi))
    return normal(torch.zeros(xi.shape[-1]).double(), scale_tril=factor).log_prob(xi).numpy()


@pytest.mark.parametrize(("name", "given"), [("covariance", THIN @ THIN.T), ("scale_tril", THIN)])
def test_a_thin_covariance_in_float32(backend, name, given):
    x = ch.Gaussian(
        SO3.identity(like=backend(0, np.float32)),
        **{name: backend(given, np.float32)},
        frame="body",
    )
    g = SO3.exp(np.float32([0.1, 0.101, 0]))
    assert_close(x.log_prob(g), 3.646, 1e-3)
    assert_close(x.mahalanobis(g), 1.005, 0.03)
    small = x.sigma_points().points[2:4].minus(x.mean, frame="body")
    assert_close(np.abs(as_numpy(small)[:, 1] - as_numpy(small)[:, 0]).max(), 3**0.5 * 1e-3, 1e-4)


def test_samples_keep_a_thin_direction_in_float32(backend):
    covariance = backend(THIN @ THIN.T / 64, np.float32)
    x = ch.Gaussian(SO3.identity(like=covariance), covariance, frame="body")
    logs = as_numpy(x.sample(20_000, rng=0).log())
    assert_close((logs[:, 1] - logs[:, 0]).std() * 8, 1e-3, 5e-5)


@pytest.mark.parametrize(("G", "n"), [(SO3, 3), (SE3, 6)])
def test_no_predicted_covariance_is_singular_in_float32(G, n, backend, rng):
    factors = softplus_factors((4096,), n, rng, 2).astype(np.float32)
    g = G.exp(backend(0.3 * rng.normal(size=(4096, n)), np.float32))
    mean, expected = G.identity(like=g), log_density(factors, g.log())
    found = as_numpy(ch.Gaussian(mean, factors @ factors.mT, **BODY).log_prob(g))
    assert np.isfinite(found).all()
    # Each is as near as the rounding of its covariance allows.
    errors = abs(found - expected) / (1 + abs(expected))
    assert (errors < 4e-7 * np.linalg.cond(factors.astype(float)) ** 2 + 1e-6).all()
    found = as_numpy(ch.Gaussian(mean, scale_tril=factors, **BODY).log_prob(g))
    np.testing.assert_allclose(found, expected, 3e-4)


def test_variances_of_any_ratio_and_true_singularities_in_float32(backend):
    def at(covariance, xi):
        g = SO3.exp(backend(xi, np.float32))
        return ch.Gaussian(SO3.identity(like=g), covariance, frame="body").log_prob(g)

    constant = -np.log(2 * np.pi) / 2
    assert_close(at(np.diag([1e-10, 1e5, 1e5]), [2e-5, 0, 0]), 3 * constant - 2, 1e-5)
    tied = np.array([[0.01, 0.02, 0], [0.02, 0.04, 0], [0, 0, 0]])
    assert_close(at(tied, [0.1, 0.2, 0]), constant - 0.5 - np.log(0.05) / 2, 1e-5)
    assert at(tied, [0.1, 0.1, 0]) == at(np.diag([1, 1, 0]), [0, 0, 0.1]) == -np.inf
    planar = THIN @ THIN.T * [1, 1, 0]
    assert_close(at(planar, [0.1, 0.101, 0]), 3.646 - constant, 2e-3)


def test_fusing_singular_estimates_in_float32(rng):
    turn = SO3.random(200, rng).as_matrix()
    a, b = (turn * v @ turn.mT for v in ([0.01, 0.02, 0], [0.03, 0, 0.01]))
    means = SO3.identity(), SO3.exp(turn[..., 0] * 0.1)
    wide, narrow = (
        ch.fuse(
            ch.Gaussian(m.to(dtype), c.astype(dtype), frame="body")
            for m, c in zip(means, (a, b), strict=True)
        )
        for dtype in (np.float64, np.float32)
    )
    assert_close(narrow.mean, wide.mean, 1e-4)
    assert_close(narrow.covariance(frame="body"), wide.covariance(frame="body"), 1e-6)


@pytest.mark.parametrize("names", [BODY, {"frame": "space", "order": "translation-first"}])
def test_a_factor_gives_the_gaussian_of_its_covariance(group, names, rng):
    mean, n = group.random(2, rng), group.identity().log().size
    factor, g = (
        0.05 * softplus_factors((2,), n, rng) * rng.choice([-1, 1], n),
        group.random(rng=rng),
    )
    x = ch.Gaussian(mean, scale_tril=factor, **names)
    plain = ch.Gaussian(mean, factor @ factor.mT, **names)
    for use in [
        lambda x: x,
        lambda x: pickle.loads(pickle.dumps(g @ x.inv() @ g))[1],
        lambda x: x @ x,
        lambda x: x @ plain,
        lambda x: x.with_clock_error(g.log(), 0.1, frame="body"),
    ]:
        assert_close(use(x).covariance(**names), use(plain).covariance(**names), 1e-12)
        np.testing.assert_allclose(use(x).log_prob(g), use(plain).log_prob(g), 1e-8)
    points, weights = x.sigma_points()
    logs = points.minus(mean, frame="body")[:, 0]
    assert_close(logs.T * weights @ logs, plain.covariance(**BODY)[0])
    assert_close(ch.fuse([x, x]).covariance(**names), factor @ factor.mT / 2, 1e-12)


def test_factors_compose_without_losing_a_thin_direction(backend):
    factor = backend([[1, 0, 0], [1, 1e-5, 0], [0, 0, 1]], np.float32)
    x = ch.Gaussian(SO3.identity(like=factor), scale_tril=factor, frame="body")
    assert_close((x @ x).mahalanobis(SO3.exp(np.float32([0, 2e-5, 0]))), 2**0.5, 1e-3)


def test_gradients_for_a_factor_are_pytorch_s(autodiff, rng):
    factor, xi = softplus_factors((), 6, rng), rng.normal(size=6) / 2
    own = torch.tensor(factor, requires_grad=True)
    normal = torch.distributions.MultivariateNormal(torch.zeros(6).double(), scale_tril=own)
    normal.log_prob(torch.tensor(xi)).backward()
    gradient = autodiff.gradient(
        lambda x: ch.Gaussian(SE3.identity(), scale_tril=x, **BODY).log_prob(SE3.exp(xi))
    )
    assert_close(gradient(autodiff(factor)), own.grad.tril(), 1e-10)


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        (THIN.T, "not lower triangular"),
        (np.diag([1, 0, 1]), "zero on its diagonal"),
        (THIN * np.nan, "NaN in scale_tril"),
    ],
)
def test_refuses_what_is_no_factor(backend, factor, message):
    with pytest.raises(ValueError, match=f"index 1: .*{message}"):
        ch.Gaussian(SO3.identity(), scale_tril=backend([THIN, factor]), frame="body")


def test_takes_one_of_a_covariance_and_a_factor_and_a_pose_s_order():
    for given in ({}, {"covariance": THIN, "scale_tril": THIN}):
        with pytest.raises(TypeError, match="either a covariance or scale_tril"):
            ch.Gaussian(SO3.identity(), **given, frame="body")
    with pytest.raises(ValueError, match="translation-first"):
        ch.Gaussian(SE2.identity(), scale_tril=THIN, frame="body")


@pytest.mark.parametrize("name", ["covariance", "scale_tril"])
def test_any_change_to_the_leaves_is_a_gaussian(backend, name, rng):
    x = ch.Gaussian(SE2.random(300, rng), **{name: backend(0.01 * np.eye(3))}, **BODY)
    tree_map = torch_tree.tree_map if backend.name == "torch" else jax.tree.map
    changed = tree_map(lambda leaf: leaf + backend(0.05 * rng.normal(size=leaf.shape)), x)
    assert_close(np.linalg.det(as_numpy(changed.mean.as_matrix())), 1)
    g = SE2.identity()
    for y in (
        changed,
        changed[1:],
        changed.inv(),
        g @ changed @ g,
        pickle.loads(pickle.dumps(changed)),
    ):
        covariance = as_numpy(y.covariance(**BODY))
        assert (np.linalg.eigvalsh(covariance)[:, 0] > -2e-4 * np.trace(covariance, 0, 1, 2)).all()
    assert_close(tree_map(lambda leaf: leaf, x).covariance(**BODY), x.covariance(**BODY), 0)


@pytest.mark.parametrize("name", ["covariance", "scale_tril"])
def test_adam_on_a_gaussian_finds_the_most_likely_one(name, rng):
    optax = pytest.importorskip("optax")
    samples = SO3.about_x(0.5) @ SO3.exp(rng.normal(size=(100, 3)) * [0.1, 0.2, 0.3])
    adam = optax.adam(optax.cosine_decay_schedule(0.01, 3000))

    def step(carry, _):
        x, state = carry
        updates, state = adam.update(jax.grad(lambda x: -x.log_prob(samples).mean())(x), state)
        return (optax.apply_updates(x, updates), state), None

    start = ch.Gaussian(SO3.identity(), **{name: 0.3 * jnp.eye(3)}, frame="body")
    (found, _), _ = jax.lax.scan(step, (start, adam.init(start)), length=3000)
    logs = as_numpy(samples.minus(found.mean, frame="body"))
    assert found.mean.angle_to(ch.mean(samples)) < 0.02
    assert_close(found.covariance(frame="body"), logs.T @ logs / 100, 1e-4)


def test_a_pickle_without_the_factor_s_order_holds_a_covariance():
    x = ch._restore("Gaussian", SO3.identity(), SO3.identity(), THIN @ THIN.T)
    assert_close(x.covariance(frame="body"), THIN @ THIN.T, 0)
