import mpmath as mp
import numpy as np
import pytest

from chasles.engine import scalars
from chasles.engine.codegen.lowering import lowered, rare_guards
from chasles.engine.graph import FLOAT64
from chasles.engine.kernel import Kernel
from chasles.engine.program import Program
from chasles.formulas.operands import scalar
from tests.support.backends import assert_close
from tests.support.exact import exact

X, Y = scalar("x"), scalar("y")


def operations(formula):
    return [node.op for node in Program("f", formula, [X, Y], FLOAT64).nodes if node.op != "input"]


def test_folds_constants_and_shares_common_terms():
    assert operations(lambda x, y: (x * y + 0 * x) * (2 - 1) + y * x) == ["mul", "add"]
    assert operations(lambda x, y: scalars.select(1 < 2, x - -y, x / y)) == ["add"]


def test_a_formula_cannot_branch_on_a_value():
    with pytest.raises(TypeError, match="select"):
        operations(lambda x, y: x if x > y else y)


def test_only_work_that_a_rare_side_alone_needs_is_skipped():
    def formula(x, y):
        seldom = scalars.rare(x > 5)
        return scalars.select(seldom, scalars.sqrt(y) / x, x) * scalars.sqrt(y)

    guards = rare_guards(lowered(Program("f", formula, [X, Y], FLOAT64)))
    assert [node.op for node in guards] == ["div"]
    x = np.arange(1.0, 100) % 40
    expected = 2 * np.where(x > 5, 2 / np.maximum(x, 1), x)
    assert_close(Kernel("f", formula, X, Y)(x, 4), expected)


def test_stop_gradient_and_variation(autodiff):
    kernel = Kernel("f", lambda x: x * scalars.stop_gradient(x) + 10 * scalars.variation(x * x), X)
    assert_close(kernel(autodiff(3)), 9)
    assert_close(autodiff.gradient(kernel)(autodiff(3)), 63)


def error_in_eps(actual, function, *args):
    expected = np.frompyfunc(function, len(args), 1)(*map(exact, args))
    errors = [abs(a - e) / (abs(e) or 1) for a, e in zip(exact(actual), expected, strict=True)]
    return np.max(np.array(errors, float)) / np.finfo(actual.dtype).eps


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_of_any_finite_angle(name, dtype, rng):
    everywhere = np.geomspace(1e-30, float(np.finfo(dtype).max) / 2, 500)
    around_limits = np.geomspace(1e3, 1e7, 500)
    x = np.concatenate(
        [rng.uniform(-7, 7, 500), np.arange(9) * np.pi / 2, everywhere, -around_limits]
    )
    x = rng.permutation(x).astype(dtype)
    assert error_in_eps(Kernel(name, getattr(scalars, name), X)(x), getattr(mp, name), x) <= 2


def test_arctangent(dtype, rng):
    y, x = rng.normal(size=(2, 2000)) * 10 ** rng.uniform(-1, 1, (2, 2000)) ** 15
    y, x = (np.append(v, e).astype(dtype) for v, e in [(y, [0, 0, 0, 1, 1]), (x, [0, 1, -1, 0, 1])])
    assert error_in_eps(Kernel("atan2", scalars.atan2, Y, X)(y, x), mp.atan2, y, x) <= 2


def spanning(dtype, count=1500):
    limits = np.finfo(dtype)
    return np.geomspace(float(limits.smallest_subnormal) * 8, float(limits.max) / 2, count)


def test_exponential_and_logarithm(dtype, rng):
    x = np.concatenate([spanning(dtype), rng.uniform(0.5, 2, 1000), 1 + 2.0 ** -np.arange(1, 24)])
    x = x.astype(dtype)
    assert error_in_eps(Kernel("log", scalars.log, X)(x), mp.log, x) <= 2
    x = np.log(x[x >= 2 * np.finfo(dtype).tiny])
    assert error_in_eps(Kernel("exp", scalars.exp, X)(x), mp.exp, x) <= 2


def test_power(dtype, rng):
    x = spanning(dtype).astype(dtype)
    y = np.clip(rng.uniform(-0.9, 0.9, len(x)) * np.log(x[-1]) / np.log(x), -4, 4).astype(dtype)
    assert error_in_eps(Kernel("power", scalars.power, X, Y)(x, y), mp.power, x, y) <= 3


def test_special_values_are_those_of_the_c_library(dtype):
    limits = np.finfo(dtype)
    x = np.array([0, 1, 2, limits.max, np.inf, np.nan, -np.inf, -limits.max, -2000], dtype)
    with np.errstate(all="ignore"):
        for name in ("exp", "log", "sin"):
            actual = Kernel(name, getattr(scalars, name), X)(x)
            np.testing.assert_allclose(actual, getattr(np, name)(x), 4 * limits.eps)
        y = x[~np.isnan(x)]
        actual = Kernel("power", scalars.power, X, Y)(x[:5, None], y)
        np.testing.assert_allclose(actual, x[:5, None] ** y, 4 * limits.eps)


def test_the_double_nearest_to_a_whole_number_of_quarter_turns():
    x = np.array([6381956970095103 * 2.0**797])
    assert error_in_eps(Kernel("cos", scalars.cos, X)(x), mp.cos, x) <= 2
