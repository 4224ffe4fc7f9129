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
