import pickle

import jax
import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial import KDTree

import chasles as ch
from chasles import SE3, SO3, IsotropicGaussian, MatrixFisher
from chasles.engine.kernel import Kernel
from chasles.formulas.distributions.rejection import uniforms
from chasles.formulas.operands import vector
from tests.support.backends import as_numpy, assert_close
from tests.support.densities import fisher_log_densities, heat_log_density

U, V = SO3.random(2, rng=0)


def skewed(*singular_values):
    return U.as_matrix() @ np.diag(singular_values) @ V.as_matrix()


def quadrature(n=40):
    """Return rotations and weights: Gauss–Legendre in the tilt, and equal steps about z."""
    heights, weights = np.polynomial.legendre.leggauss(n)
    turns = SO3.about_z(np.arange(2 * n) * np.pi / n)
    nodes = turns[:, None, None] @ SO3.about_y(np.arccos(heights))[:, None] @ turns
    return nodes.reshape(-1), np.broadcast_to(weights[:, None] / (8 * n * n), nodes.shape).ravel()


NODES, WEIGHTS = quadrature()
MODERATE = [
    *(MatrixFisher(skewed(*s)) for s in [(0, 0, 0), (2, 2, -2), (12, 0, 0), (9, 4, 1)]),
    *(IsotropicGaussian(U, sigma) for sigma in (0.3, 1, 1.01, 2)),
]
each_moderate = pytest.mark.parametrize("distribution", MODERATE)


def assert_exact(actual, expected, dtype):
    assert actual.dtype == dtype
    tolerance = 1e-11 if dtype == np.float64 else 1e-6
    assert (abs(actual - expected) <= tolerance * np.maximum(1, np.abs(expected))).all()


@pytest.mark.parametrize(
    "values",
    [(0, 0, 0), (5, 5, -5), (30, 4, 1), (1e6, 1e6, 3 - 1e6), (1e6, 1e6, 1e6), (1e6, 0, 0)],
)
def test_fisher_density_against_mpmath(values, dtype):
    fisher = MatrixFisher(skewed(*values).astype(dtype))
    r = SO3.concatenate([fisher.sample(4, rng=0), SO3.random(2, rng=1, like=fisher.f)])
    expected = fisher_log_densities(fisher.f, r.as_wxyz())
    assert_exact(fisher.log_prob(r), expected, dtype)
    assert_exact(fisher.log_prob(r[0]), expected[0], dtype)


@pytest.mark.parametrize("sigma", [1e-3, 0.03, 0.3, 0.7, 1, 1.001, 2, 10])
def test_isotropic_density_against_mpmath(sigma, dtype):
    angles = np.array(
        [0, 1e-9, sigma**2 / 7, sigma**2 / 6, sigma, 3 * sigma, 2, 3.14, np.pi], dtype
    )
    r = SO3.from_axis_angle([1, 2, 3], angles)
    actual = IsotropicGaussian(SO3.identity(like=r), dtype(sigma)).log_prob(r)
    assert_exact(actual, [heat_log_density(dtype(sigma), q) for q in r.as_wxyz()], dtype)


@each_moderate
def test_mass_entropy_and_mode_against_quadrature(distribution):
    logs = distribution.log_prob(NODES)
    assert_close(WEIGHTS @ np.exp(logs), 1, 1e-12)
    assert_close(distribution.entropy(), -WEIGHTS @ (np.exp(logs) * logs), 1e-9)
    assert distribution.log_prob(distribution.mode) >= logs.max() - 1e-12


@each_moderate
def test_samples_against_quadrature(distribution):
    """Compare the means of all products of two entries of the matrix, and of the entries."""

    def features(r):
        return np.pad(r.as_matrix().reshape(-1, 9), [(0, 0), (0, 1)], constant_values=1)

    masses, drawn = WEIGHTS * np.exp(distribution.log_prob(NODES)), distribution.sample(200_000, 0)
    exact, sampled = features(NODES), features(drawn)
    assert_close(sampled.T @ sampled / len(drawn), (exact.T * masses) @ exact, 5e-3)
    logs = distribution.log_prob(drawn)
    assert abs(logs.mean() + distribution.entropy()) <= 4 * logs.std() / len(drawn) ** 0.5 + 1e-12


@pytest.mark.parametrize("sigma", [1e-3, 0.9, 1.1])
def test_angles_follow_the_integrated_density(sigma, backend):
    noise = IsotropicGaussian(backend.group(U, np.float32), sigma)
    rng = {"numpy": 0, "torch": torch.Generator().manual_seed(0), "jax": jax.random.key(0)}
    angles = as_numpy(noise.sample(50_000, rng[backend.name]).angle_to(noise.mean))
    edges = np.linspace(0, min(np.pi, 8 * sigma), 4001)
    middles = (edges[1:] + edges[:-1]) / 2
    density = np.exp(IsotropicGaussian(SO3.identity(), sigma).log_prob(SO3.about_x(middles)))
    cdf = np.cumsum(density * (1 - np.cos(middles))) * edges[1] / np.pi
    assert stats.kstest(angles, lambda x: np.interp(x, edges[1:], cdf)).pvalue > 1e-3


def test_narrow_distributions_are_normal():
    for narrow in (MatrixFisher(5e5 * U.as_matrix()), IsotropicGaussian(U, 1e-3)):
        errors = narrow.sample(20_000, rng=0).minus(U, frame="body") / 1e-3
        assert stats.kstest((errors**2).sum(1), stats.chi2(3).cdf).pvalue > 1e-3
        assert_close(
            narrow.entropy(), 1.5 * np.log(2e-6 * np.pi * np.e) - np.log(8 * np.pi**2), 1e-5
        )


def test_the_generator_is_exact_in_doubles():
    x, y, m, n, expected = [12345] * 3, [12345] * 3, 4294967087, 4294944443, []
    for _ in range(20):
        x.append((1403580 * x[-2] - 810728 * x[-3]) % m)
        y.append((527612 * y[-1] - 1370589 * y[-3]) % n)
        expected.append((x[-1] - y[-1]) % m / (m + 1))
    kernel = Kernel("uniforms", lambda state: uniforms(state, 20)[1], vector("the state", 6))
    assert_close(kernel([12345] * 6), expected, 2e-16)


@pytest.mark.parametrize("distribution", [*MODERATE[1:], IsotropicGaussian(U, 0.05)])
@pytest.mark.parametrize("frame", ["body", "space"])
def test_score_is_the_slope(distribution, frame):
    r = SO3.concatenate([SO3.random(20, rng=0), U @ SO3.about_x([0, 1e-4, np.pi])])
    ahead, behind = (r[:, None].plus(h * np.eye(3), frame=frame) for h in (1e-6, -1e-6))
    slopes = (distribution.log_prob(ahead) - distribution.log_prob(behind)) / 2e-6
    assert_close(distribution.score(r, frame=frame), slopes, 1e-6)


@pytest.mark.parametrize("values", [(0, 0, 0), (3, 3, 3), (3, 3, -3), (8, 0, 0), (5, 2, 2)])
def test_two_derivatives_at_equal_singular_values_are_the_cumulants(values):
    f = skewed(*values)
    masses, entries = WEIGHTS * np.exp(MatrixFisher(f).log_prob(NODES)), NODES.as_matrix()
    mean = np.tensordot(masses, entries, 1)
    centred = (entries - mean).reshape(-1, 9)

    def log_prob(f):
        return MatrixFisher(f).log_prob(U)

    gradient = torch.autograd.functional.jacobian(log_prob, torch.tensor(f))
    hessian = torch.autograd.functional.hessian(log_prob, torch.tensor(f))
    assert_close(gradient, U.as_matrix() - mean, 1e-11)
    assert_close(hessian.reshape(9, 9), -(centred.T * masses) @ centred, 1e-10)


def test_gradients_at_the_ends_of_the_range(autodiff, dtype):
    # The mean of a narrow distribution falls short of its mode by 1/(2k).
    gradient = autodiff.gradient(lambda f: MatrixFisher(f).log_prob(SO3.identity()))
    assert_close(gradient(autodiff(1e6 * np.eye(3), dtype)) * 2e6, np.eye(3), 1e-5)
    r, sigma = SO3.about_x([[0], [1e-3], [np.pi]]), np.array([1e-8, 1e-3, 0.5, 1, 10, 1e8])

    def log_prob(sigma):
        return IsotropicGaussian(SO3.identity(), sigma).log_prob(r)

    actual = as_numpy(autodiff.gradient(log_prob)(autodiff(sigma, dtype)))
    inner = sigma[1:-1]
    slopes = (log_prob(inner * (1 + 1e-6)) - log_prob(inner * (1 - 1e-6))).sum(0) / (2e-6 * inner)
    assert np.isfinite(actual).all()
    np.testing.assert_allclose(actual[1:-1], slopes, 1e-5, 1e-30)


def test_jax_without_its_64_bit_mode():
    f = skewed(1e5, 3, 1).astype(np.float32)
    expected = torch.func.grad(lambda f: MatrixFisher(f).log_prob(U))(torch.tensor(f))
    with jax.enable_x64(False):
        fisher = MatrixFisher(jax.numpy.asarray(f))
        gradient = jax.jit(jax.grad(lambda x: x.log_prob(U)))(fisher)
        drawn = jax.jit(lambda x, key: x.sample(3, key))(fisher, jax.random.key(0))
    assert_close(gradient.f, expected, 1e-6)
    assert (fisher.log_prob(drawn) > 0).all()


@pytest.mark.parametrize("order", ["wxyz", "xyzw"])
def test_bingham_form(order, rng):
    a, r = rng.normal(size=(4, 4)), SO3.random(10, rng)
    fisher, q = MatrixFisher.from_bingham(a, order=order), ch.convert(r.as_wxyz(), "wxyz", order)
    assert np.ptp(fisher.log_prob(r) - np.einsum("ni,ij,nj->n", q, a, q)) < 1e-13
    assert_close(fisher.as_bingham(order=order), (a + a.T) / 2 - np.trace(a) / 4 * np.eye(4))


@each_moderate
def test_fit_recovers_a_distribution_from_its_quadrature(distribution):
    if isinstance(distribution, MatrixFisher):
        fitted = MatrixFisher.fit(NODES, WEIGHTS * np.exp(distribution.log_prob(NODES)))
        assert_close(fitted.f, distribution.f, 1e-8)
    else:
        fitted = IsotropicGaussian.fit(NODES, WEIGHTS * np.exp(distribution.log_prob(NODES)))
        assert_close(fitted.mean, U, 1e-10)
        assert_close(fitted.sigma, distribution.sigma, 1e-10)


def test_fit_maximises_the_likelihood_at_any_concentration(rng):
    values = 10 ** rng.uniform(-2, 6, (300, 1, 3)) * rng.choice([-1, 1], (300, 1, 3))
    samples = MatrixFisher(SO3.random(300, rng).as_matrix() * values).sample(30, rng)
    f = torch.tensor(MatrixFisher.fit(samples).f, requires_grad=True)
    MatrixFisher(f).log_prob(samples).mean(0).sum().backward()
    assert_close(f.grad, 0, 1e-9)


@pytest.mark.parametrize("distribution", [MODERATE[3], MODERATE[4]])
def test_a_missing_sample_counts_only_if_it_has_weight(distribution):
    samples, fit = distribution.sample(9, rng=0), type(distribution).fit
    holed = samples.replace(0, SO3.from_wxyz([0, 0, 0, 0], invalid="nan"))
    assert_close(fit(holed, [0] + [1] * 8).entropy(), fit(samples[1:]).entropy(), 1e-10)
    assert np.isnan(fit(holed).entropy())


def test_batches_index_and_pickle(backend, dtype):
    fisher = MatrixFisher(backend(np.arange(54).reshape(2, 3, 3, 3) / 9, dtype))
    noise = IsotropicGaussian(backend.group(SO3.random(3, rng=0), dtype), [[0.1], [2]])
    for batch in (fisher, noise):
        drawn = batch.sample((5, 4), rng=0)
        assert (batch.shape, len(batch), drawn.shape) == ((2, 3), 2, (5, 4, 2, 3))
        assert as_numpy(batch.entropy()).dtype == as_numpy(drawn.as_wxyz()).dtype == dtype
        assert_close(batch[..., 1].log_prob(drawn[..., 1]), batch.log_prob(drawn)[..., 1], 0)
        assert_close(pickle.loads(pickle.dumps(batch)).entropy(), batch.entropy(), 0)
        assert batch[:0].sample(2, rng=0).shape == (2, 0, 3)


def test_an_invalid_distribution_gives_nan():
    fisher = MatrixFisher(np.full((3, 3), np.inf), invalid="nan")
    for invalid in (fisher, IsotropicGaussian(U, -1, invalid="nan")):
        assert np.isnan(invalid.sample(3, rng=0).as_wxyz()).all()
        assert np.isnan([invalid.log_prob(U), invalid.entropy(), invalid.mode.angle()]).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MatrixFisher(np.eye(4)), ValueError, r"f must have shape \(\.\.\., 3, 3\)"),
        (lambda: MatrixFisher(np.eye(3) * np.nan), ValueError, "NaN in f"),
        (lambda: MatrixFisher(np.eye(3) * 1e13), ValueError, "above 1e12"),
        (lambda: MatrixFisher.from_bingham(np.eye(4), order="wzyx"), ValueError, "order must"),
        (lambda: MatrixFisher.fit(SO3.about_x(np.arange(9))), ValueError, "all three axes"),
        (lambda: IsotropicGaussian(U, [1, 0]), ValueError, "index 1: sigma must lie between"),
        (lambda: IsotropicGaussian.fit(SO3.stack([U, U])), ValueError, "all alike"),
        (lambda: IsotropicGaussian(SE3.identity(), 1), TypeError, "expected an SO3"),
        (lambda: MODERATE[0].log_prob(np.eye(3)), TypeError, "expected an SO3"),
        (lambda: MODERATE[0].score(U, frame="world"), ValueError, "frame must"),
        (lambda: SO3.grid(0), ValueError, "1 or more"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_grid_is_even():
    assert [len(SO3.grid(count)) for count in (1, 72, 73, 576, 577)] == [72, 72, 576, 576, 1944]
    cells = SO3.grid(4000)
    tree = KDTree(np.concatenate([cells.as_wxyz(), -cells.as_wxyz()]))
    distances, nearest = tree.query(SO3.random(200_000, rng=0).as_wxyz())
    assert np.degrees(2 * distances.max()) < 15
    assert np.degrees(2 * tree.query(cells.as_wxyz(), 2)[0][:, 1].min()) > 10
    counts = np.bincount(nearest % len(cells))
    assert counts.var() < 1.1 * counts.mean()
    for distribution in MODERATE:
        assert_close(np.exp(distribution.log_prob(SO3.grid(100_000))).mean(), 1, 2e-3)
    assert SO3.grid(1, like=torch.zeros(1)).dtype == torch.float32
