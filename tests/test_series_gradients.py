"""Derivatives of the algorithms that mix the items of a batch."""

import jax
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3
from chasles.engine.arrays import backend_of
from tests.support.backends import as_numpy, assert_close

TIMES, AT = np.array([0, 0.7, 1.2, 2.4, 3, 4.1, 5, 6.5]), np.array([0.0, 1.5, 6.0])
BODY = {"frame": "body", "order": "rotation-first"}


def uncertain(xi, spread=0.1):
    return ch.Gaussian(SE3.exp(xi[0]), (xi.mT @ xi) * spread, **BODY)


def from_factor(xi):
    return ch.Gaussian(SE3.exp(xi[0]), scale_tril=backend_of(xi).xp.tril(xi.mT @ xi), **BODY)


CASES = {
    "spline": lambda xi: ch.Spline(TIMES, SE3.exp(xi))(AT).log(),
    "spline times": lambda xi: ch.Spline(TIMES, SE3.exp(xi), "decoupled").velocity(
        2 + xi[0], frame="space"
    ),
    "fit": lambda xi: ch.Spline.fit(TIMES, SE3.exp(xi).rotation, 5).acceleration(AT, frame="body"),
    "velocity": lambda xi: ch.velocity(TIMES, SE3.exp(xi), frame="aligned"),
    "integrate": lambda xi: ch.integrate(TIMES, xi / 3, frame="space", method="magnus").as_matrix(),
    "lowpass": lambda xi: ch.Trajectory(SE3.exp(xi), seconds=TIMES).lowpass(0.2).poses.log(),
    "preintegrate": lambda xi: (
        ch.imu.preintegrate(
            TIMES / 20, xi[:, :3], xi[:, 3:] + 5, gyro_noise=1.0, accel_noise=2.0
        ).covariance
    ),
    "signs": lambda xi: ch.align_signs(SE3.exp(5 * xi)).rotation.as_wxyz(),
    "unwrap": lambda xi: ch.unwrap_euler(SE3.exp(5 * xi).rotation, "zyx", axes="intrinsic"),
    "rate matrix": lambda xi: ch.euler_rate_matrix_inv(
        xi[:, :3], "zyx", axes="intrinsic", frame="body"
    ),
    "mean": lambda xi: ch.mean(SE3.exp(xi), 2 + xi[:, 0]).log(),
    "chordal mean": lambda xi: ch.mean(SE3.exp(xi), method="chordal").log(),
    "median": lambda xi: ch.median(SE3.exp(xi)).log(),
    "median at a sample": lambda xi: ch.median(SE3.exp(xi).rotation, [9] + [1] * 7).log(),
    "Gaussian.fit": lambda xi: ch.Gaussian.fit(SE3.exp(xi)).covariance(**BODY),
    "log_prob": lambda xi: uncertain(xi).log_prob(SE3.exp(xi)),
    "scale_tril": lambda xi: (from_factor(xi) @ from_factor(xi[1:])).log_prob(SE3.exp(xi)),
    "sample": lambda xi: uncertain(xi).sample(2, rng=0).log(),
    "compose": lambda xi: uncertain(xi).compose(uncertain(-xi).inv()).apply(xi[1, :3]).covariance,
    "fuse": lambda xi: ch.fuse([uncertain(xi), uncertain(0.9 * xi[1:] + 0.1)]).mean.log(),
}


@pytest.mark.parametrize("name", CASES)
def test_gradient_against_differences(name, autodiff, rng):
    function, (xi, direction) = CASES[name], 0.3 * rng.normal(size=(2, 8, 6))
    weights = rng.normal(size=function(xi).shape)
    gradient = autodiff.gradient(lambda xi: function(xi) * autodiff(weights))
    gradient = jax.jit(gradient) if autodiff.name == "jax" else gradient
    expected = (
        (function(xi + 1e-6 * direction) - function(xi - 1e-6 * direction)) * weights
    ).sum() / 2e-6
    assert_close(
        (as_numpy(gradient(autodiff(xi))) * direction).sum(), expected, 1e-6 * (1 + abs(expected))
    )


@pytest.mark.parametrize("name", CASES)
def test_keeps_float32(name, backend, rng):
    xi = 0.3 * rng.normal(size=(8, 6))
    result, expected = as_numpy(CASES[name](backend(xi, np.float32))), CASES[name](xi)
    assert result.dtype == np.float32
    assert_close(result, expected, 2e-4 * (1 + abs(expected).max()))


@pytest.mark.parametrize(
    "name", ["spline times", "velocity", "integrate", "chordal mean", "compose"]
)
def test_under_pytorch_s_transforms(name, rng):
    xi = torch.tensor(0.3 * rng.normal(size=(2, 8, 6)))
    assert_close(torch.func.vmap(CASES[name])(xi)[1], CASES[name](xi[1]), 1e-12)
    compiled = torch.compile(CASES[name], fullgraph=True, backend="eager")
    torch.compiler.reset()
    assert_close(compiled(xi[0]), CASES[name](xi[0]), 1e-12)
