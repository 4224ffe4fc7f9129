"""Scans and sums, whose route depends on the size and on the back end."""

import numpy as np
import pytest

from chasles.engine.kernel import Kernel
from chasles.engine.loops import Scan, total
from chasles.formulas.linear import Vec
from chasles.formulas.operands import scalar, vector
from tests.support.backends import assert_close

# Maps x -> ax + b, one after another: associative, not commutative, and exact on small integers.
MAPS = Scan("maps", lambda f, g: Vec(g[0] * f[0], g[0] * f[1] + g[1]), vector("the maps", 2))
WEIGHED = Kernel("weighed", lambda v, w, s: v * w + s, vector("v", 2), scalar("w"), vector("s", 2))


@pytest.mark.parametrize("shape", [(2,), (511,), (512,), (513,), (5000,), (40, 3), (3, 700)])
def test_a_scan_of_any_length_matches_a_plain_loop(shape, backend, rng):
    maps = np.stack([rng.choice([-1.0, 1.0], shape), rng.integers(-9, 9, shape)], -1)
    expected = maps.copy()
    for i in range(1, len(maps)):
        expected[i] = maps[i, ..., :1] * expected[i - 1] + maps[i] * [0, 1]
    given = backend(maps)
    assert_close(MAPS(given[:1], [given[1:]]), expected, 0)
    assert_close(given, maps, 0)


@pytest.mark.parametrize("shape", [(3, 4), (10, 3001), (20_001, 2), (5, 3, 2000), (4, 0)])
def test_sums_over_many_sets(shape, backend, dtype, rng):
    v, shift = rng.integers(-9, 9, (*shape, 2)), rng.integers(-9, 9, (*shape[1:], 2))
    w = rng.integers(0, 3, (shape[0], *[1] * len(shape[1:])))
    result = total(WEIGHED, [backend(v, dtype), backend(w, dtype)], backend(shift, dtype))
    assert isinstance(result, backend.array_type)
    assert result.itemsize == np.dtype(dtype).itemsize
    assert_close(result, (v * w[..., None] + shift).sum(0), 0)
