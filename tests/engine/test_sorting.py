import numpy as np
import pytest

from chasles.engine.sorting import sorted_union


@pytest.mark.parametrize("sizes", [(0, 0), (0, 1), (40, 60)])
def test_a_union_equals_numpy_s(rng, sizes):
    a, b = (rng.integers(-30, 30, size) * 2**58 for size in sizes)
    assert sorted_union(a, b).tolist() == np.union1d(a, b).tolist()
