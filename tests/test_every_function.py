"""What must hold for every public function, on every back end."""

import jax
import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from chasles import SO3
from tests.support.backends import BACKENDS, as_numpy, assert_close
from tests.support.catalog import CATALOG, ORDINARY, REPEATING, SINGULAR, quaternions

pytestmark = pytest.mark.parametrize("name", CATALOG)
BOTH = SO3.concatenate([ORDINARY, SINGULAR])


def by_differences(function, x):
    """Return the gradient of each item's sum."""
    flat = np.eye(x[0].size).reshape(-1, *x.shape[1:]) * 1e-6
    slopes = [(function(x + h) - function(x - h)).reshape(len(x), -1).sum(1) / 2e-6 for h in flat]
    return np.transpose(slopes).reshape(x.shape)


def weighted(function, x):
    """Weigh the outputs unevenly, so that their sum hides nothing."""
    weights = np.random.default_rng(0).uniform(0.5, 1.5, function(x).shape[1:])

    def result(x):
        y = function(x)
        return y * (y.new_tensor(weights) if torch.is_tensor(y) else weights.astype(y.dtype))

    return result


def test_values_and_gradients(name, autodiff):
    prepare, function = CATALOG[name]
    x, count = prepare(BOTH), len(ORDINARY)
    function = weighted(function, x)

    def both(x):
        return function(x), autodiff.gradient(function)(x)

    values, gradient = (jax.jit(both) if autodiff.name == "jax" else both)(autodiff(x))
    assert isinstance(values, autodiff.array_type)
    assert_close(values[:count], function(x)[:count], 1e-13)
    assert_close(gradient[:count], by_differences(function, x[:count]), 2e-7)
    assert np.isfinite(as_numpy(gradient)).all()


def test_replay_agrees_with_compiled_code_in_float32(name):
    if name in REPEATING:
        pytest.skip("there is no replay")
    prepare, function = CATALOG[name]
    function = weighted(function, prepare(BOTH))
    x, count = torch.tensor(prepare(BOTH), dtype=torch.float32), len(ORDINARY)
    gradient = BACKENDS["torch"].gradient(function)
    # Under a mode that watches each operation, as on a device without compiled code.
    with FlopCounterMode(display=False):
        replayed, replayed_gradient = function(x), gradient(x)
    assert function(x).dtype == replayed.dtype == torch.float32
    assert_close(replayed[:count], function(x)[:count], 2e-5)
    assert_close(replayed_gradient[:count], gradient(x)[:count], 2e-4)
    assert gradient(x).isfinite().all()
    assert replayed_gradient.isfinite().all()


def test_runs_on_a_device_without_memory(name):
    prepare, function = CATALOG[name]
    x = prepare(ORDINARY)
    result = function(torch.tensor(x, device="meta"))
    assert result.device.type == "meta"
    assert result.shape == function(x).shape


def test_nan_never_becomes_a_plausible_result(name):
    prepare, function = CATALOG[name]
    x = prepare(BOTH)
    expected = function(x)
    x[1] = np.nan
    constant = np.ptp(expected, axis=0).max() < 1e-12
    try:
        result = function(x)
    except ValueError as error:
        result = str(error)
    if isinstance(result, str):
        assert "NaN in" in result
        assert "index 1" in result or "index (1, 0)" in result
        # A value that already holds NaN must pass it on, not raise.
        assert prepare is not quaternions or name.startswith(("to ", "wxyz"))
    else:
        assert np.isnan(result[1]).any() or constant
        assert_close(result[2:], expected[2:], 0)


def test_an_item_without_a_cotangent_has_no_gradient(name):
    prepare, function = CATALOG[name]
    x = torch.tensor(prepare(ORDINARY))
    x[1] = torch.nan
    # Under a transform, the item becomes NaN instead of being refused.
    result, pull_back = torch.func.vjp(function, x)
    (gradient,) = pull_back(torch.ones_like(result).index_fill(0, torch.tensor(1), 0))
    assert gradient.isfinite().all()
    assert not gradient[1].any()
