"""What must hold, on every back end, for the functions whose results carry no gradient."""

import jax
import pytest
import torch

from tests.support.backends import assert_close
from tests.support.catalog import DETACHED, ORDINARY

pytestmark = pytest.mark.parametrize("function", DETACHED.values(), ids=DETACHED)
Q = ORDINARY.as_wxyz()


def test_values(function, autodiff):
    result = (jax.jit(function) if autodiff.name == "jax" else function)(autodiff(Q))
    assert isinstance(result, autodiff.array_type)
    assert_close(result, function(Q), 1e-12)


def test_the_result_is_detached(function):
    assert not function(torch.tensor(Q, requires_grad=True)).requires_grad


def test_runs_on_a_device_without_memory(function):
    result = function(torch.tensor(Q, device="meta"))
    assert (result.device.type, result.shape) == ("meta", function(Q).shape)


def test_nan_spoils_its_own_item_alone(function):
    q = Q.copy()
    q[1] = float("nan")
    result = jax.jit(function)(q)
    assert jax.numpy.isnan(result[1]).all()
    assert_close(result[::2], function(Q)[::2], 1e-12)
