"""The built-in function that repeats a checked call: it must decline all that is not alike."""

import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chasles import SO3
from chasles.engine.cpu import abi
from chasles.engine.kernel import Kernel
from chasles.engine.scalars import require
from chasles.formulas.operands import scalar, vector
from tests.support.backends import assert_close


def scaled_and_sum(v, t):
    require(t >= 0, "t is negative")
    return v * t, v[0] + v[1] + t


def new_kernel():
    return Kernel("scale", scaled_and_sum, vector("v", 2), scalar("t"))


SHARED = new_kernel()


@st.composite
def arrays(draw, item):
    batch = draw(st.lists(st.integers(0, 3), max_size=2))
    shape = (*batch, *draw(st.sampled_from([item, item, item, (3,)])))
    x = np.arange(2 * np.prod(shape, dtype=int)).reshape(2, *shape)
    x = x.astype(draw(st.sampled_from(["f8", "f8", ">f8", "f4", "i8"])), order=draw(ORDERS))
    return x[1, ...]


ORDERS = st.sampled_from("CCF")


@given(st.lists(st.tuples(arrays((2,)), arrays(()) | st.sampled_from([0.5, 2])), max_size=30))
def test_any_run_of_calls_agrees_with_numpy(calls):
    for v, t in calls * 2:
        try:
            v.reshape(*v.shape[:-1], 2) * np.asarray(t)[..., None]
            assert v.shape[-1] == 2
        except (ValueError, AssertionError):
            with pytest.raises(ValueError, match="shape"):
                SHARED(v, t)
            continue
        scaled, total = SHARED(v, t)
        sizes = [x.itemsize for x in (v, t) if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
        assert scaled.dtype == total.dtype == f"f{max(sizes, default=8)}"
        assert np.array_equal(scaled, v * np.asarray(t)[..., None])
        assert np.array_equal(total, v.sum(-1) + t)


def test_one_call_serves_every_length(dtype):
    kernel = new_kernel()
    kernel(np.ones((5, 2), dtype), np.ones(5, dtype))
    entry = kernel.entries[(), "raise"]
    for n in (1, 2, 33, 1000):
        v, t = np.arange(2 * n, dtype=dtype).reshape(n, 2), np.arange(n, dtype=dtype)
        assert_close(entry(pickle.loads(pickle.dumps(v)), t)[0], v * t[:, None], 0)
    v, t = np.ones((4, 2), dtype), np.ones(4, dtype)
    assert entry(v, t[:3]) is None
    assert entry(v) is None
    assert entry(np.ma.array(v), t) is None
    assert entry(v, -t) is None
    assert entry(np.ones((10**6, 2), dtype), np.ones(10**6, dtype)) is None


def test_a_float_follows_the_arrays_and_is_otherwise_a_double():
    for _ in range(2):
        assert SO3.about_x(np.array(0.1, np.float32)).dtype == np.float32
        assert SO3.about_x(0.1).dtype == np.float64
        for t in (0.1, np.float64(0.1)):
            scaled, total = SHARED(np.ones(2, np.float32), t)
            assert np.array_equal(scaled, np.full(2, 0.1, np.float32))
            assert type(total) is np.float32


def test_bad_rows_are_refused_or_marked_on_every_call():
    for _ in range(3):
        with pytest.raises(ValueError, match="index 1: t is negative"):
            SHARED(np.ones(2), np.array([1.0, -1.0]))
        total = SHARED(np.ones(2), np.array([1.0, -1.0]), invalid="nan")[1]
        assert np.array_equal(total, [3, np.nan], equal_nan=True)


def test_many_axes():
    v = np.ones((1,) * 9 + (3, 2))
    for _ in range(2):
        assert np.array_equal(SHARED(v, 2.0)[0], 2 * v)


def test_no_reference_is_kept_or_lost():
    kernel, r, v, good, bad = new_kernel(), SO3.about_x(0.1), np.ones(2), np.ones(()), -np.ones(())
    kernel(v, good), r.log(), r.angle()
    entry = kernel.entries[(), "raise"]
    counts = [sys.getrefcount(x) for x in (v, good, bad, v.dtype, None)]
    tracemalloc.start()
    for _ in range(5000):
        entry(v, good), entry(v, np.array(bad)), entry(good, v), r.log(), r.angle()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 20_000
    assert_close([sys.getrefcount(x) for x in (v, good, bad, v.dtype, None)], counts, 100)


@pytest.mark.parametrize(
    "name", ["DATA", "TYPE", "NDIM", "SHAPE", "STRIDES", "DTYPE", "_NUMPY_ABI"]
)
def test_another_layout_of_objects_costs_only_speed(name, monkeypatch):
    assert abi.is_as_expected()
    monkeypatch.setattr(abi, name, getattr(abi, name) + 1)
    monkeypatch.setattr(abi, "is_as_expected", abi.is_as_expected.__wrapped__)
    kernel = new_kernel()
    for _ in range(2):
        assert_close(kernel(np.ones((3, 2)), np.arange(3.0))[1], [2, 3, 4], 0)
    assert not any(kernel.entries.values())
