"""Rounding-error accuracy against mpmath, from angle zero to a half turn."""

import itertools

import pytest
import torch

from tests.support import sweeps
from tests.support.backends import BACKENDS
from tests.support.exact import REPRESENTATIONS


@pytest.mark.parametrize("name", sweeps.VALUES)
def test_exp_log_and_jacobians(name, dtype):
    density = 4 if name.startswith("Sim3") and "jacobian" in name else 16  # mpmath is slow there
    assert sweeps.value_error(name, dtype, density) <= 8
    with torch.overrides.BaseTorchFunctionMode():  # forces the replay
        assert sweeps.value_error(name, dtype, density, BACKENDS["torch"]) <= 8


def test_conversions(dtype):
    for source, target in itertools.product(REPRESENTATIONS, repeat=2):
        assert sweeps.conversion_error(source, target, dtype, 16) <= 8, (source, target)


@pytest.mark.parametrize(("sequence", "axes"), sweeps.EULER)
def test_euler_angles_through_gimbal_lock(sequence, axes, dtype):
    assert max(sweeps.euler_errors(sequence, axes, dtype, 10)) <= 8


def test_nearest_is_as_good_as_its_conditioning(dtype):
    assert sweeps.nearest_error(dtype, 20) <= 8


@pytest.mark.parametrize("name", sweeps.DERIVATIVES)
def test_first_and_second_derivatives(name, dtype):
    for library in ("torch", "jax"):
        assert max(sweeps.derivative_errors(name, dtype, 6, BACKENDS[library])) <= 64
    with torch.overrides.BaseTorchFunctionMode():
        assert max(sweeps.derivative_errors(name, dtype, 6, BACKENDS["torch"])) <= 64
