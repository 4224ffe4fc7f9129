"""Compiled code: what it reads and writes, and the processors that it is made for."""

import gc
import re
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from llvmlite import binding as llvm

import chasles as ch
from chasles import SE3, SO3
from chasles.engine.codegen.layout import PACKED, Layout
from chasles.engine.cpu import compiler, driver, python_entry, xla_entry
from chasles.engine.cpu.loop_ir import module_ir
from chasles.engine.cpu.plan import Plan, array_address
from chasles.engine.kernel import Kernel
from chasles.engine.loops import total
from chasles.formulas.operands import matrix, vector
from tests.support.backends import assert_close, run_fresh

PRODUCT = Kernel("product", lambda m, v: m @ v, matrix("m", 2), vector("v", 2))


@st.composite
def scattered(draw, shape, dtype):
    """An array of small integers amid NaN, with its axes reordered, stepped and reversed."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    base = np.full([shape[i] * abs(steps[i]) for i in order], np.nan, dtype)
    view = base.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = np.random.default_rng(view.size).integers(-9, 9, shape)
    return view


@given(st.data(), mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=7, max_dims=3))
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_any_shapes_and_strides_fill_the_output_and_nothing_else(kind, data, shapes):
    m = data.draw(scattered((*shapes.input_shapes[0], 2, 2), kind))
    v = data.draw(scattered((*shapes.input_shapes[1], 2), kind))
    expected = (m @ v[..., None])[..., 0]
    assert_close(PRODUCT(m, v), expected, 0)

    arena = np.full(expected.size + 200, 77, kind)
    plan = Plan(PRODUCT.program((), m.itemsize), [m.shape, v.shape], [m.strides, v.strides])
    plan.run(array_address, [m, v, arena[100:]])
    assert_close(arena, [*[77] * 100, *expected.flat, *[77] * 100], 0)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 23, 36])
def test_items_of_any_width_keep_their_order_and_stay_in_bounds(width, dtype):
    reverse = Kernel("reverse", lambda v: v[::-1], vector("v", width))
    table = np.arange(37 * (width + 2), dtype=dtype).reshape(37, -1)
    for v in (table[:, 1:-1], table[:, 1:-1].copy()):
        arena = np.full(v.size + 200, -1, dtype)
        Plan(reverse.program((), v.itemsize), [v.shape], [v.strides]).run(
            array_address, [v, arena[100:]]
        )
        assert_close(arena, [*[-1] * 100, *v[:, ::-1].flat, *[-1] * 100], 0)


def test_never_reads_past_an_input():
    printed = run_fresh("""
        import ctypes, mmap
        import numpy as np
        from chasles import SO3
        from chasles.engine.kernel import Kernel
        from chasles.formulas.operands import vector

        sums = {width: Kernel("sum", sum, vector("v", width)) for width in (5, 7, 9, 13)}
        page = mmap.PAGESIZE
        memory = mmap.mmap(-1, 3 * page)
        everything = np.frombuffer(memory)
        readable = everything[page // 8 : 2 * page // 8]
        readable[:] = 0.1
        for start in (0, 2 * page):
            address = ctypes.c_void_p(everything.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
        total = 0
        for n in range(1, 40):
            for x in (readable[: 3 * n], readable[-3 * n :], readable[: 3 * n][::-1]):
                total += SO3.exp(x.reshape(n, 3)).size + SO3.exp(x.reshape(3, n).T).size
            for width in (5, 7, 9, 13):
                for x in (readable[: width * n], readable[-width * n :]):
                    for items in (x.reshape(n, width), x.reshape(n, width)[::-1]):
                        total += len(sums[width](items))
        print(total)
    """)
    assert printed == str(22 * sum(range(40)))


def test_a_result_depends_on_neither_place_nor_layout_nor_threads(dtype, rng):
    xi = (rng.normal(size=(200_003, 6)) * 2).astype(dtype)
    try:
        ch.set_num_threads(1)
        expected = SE3.exp(xi).log()
        ch.set_num_threads(5)
        assert_close(SE3.exp(xi).log(), expected, 0)
        assert_close(SE3.exp(xi[::-1]).log(), expected[::-1], 0)
    finally:
        ch.set_num_threads(None)
    for i in range(40):
        assert_close(SE3.exp(xi[i]).log(), expected[i], 0)
    one, many = SE3.exp(xi[0]), SE3.exp(xi[:50])
    assert_close(one @ many, SE3.stack([one] * 50) @ many, 0)


@pytest.mark.parametrize(
    "target",
    [
        compiler.Target("aarch64-unknown-linux-gnu", "generic"),
        compiler.Target("arm64-apple-darwin", "apple-m1"),
        compiler.Target("x86_64-unknown-linux-gnu", "x86-64"),
        compiler.Target("x86_64-pc-windows-msvc", "x86-64"),
    ],
)
def test_other_processors_need_nothing_beyond_the_c_library(target):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    modules = [driver.ir(), python_entry.ir(), xla_entry.shared_ir()]
    for kernel, options in [
        (SE3._kernels.interpolate, ("nlerp",)),
        (SE3._kernels.left_jacobian, ()),
    ]:
        layouts = [Layout(2, True), Layout(0), PACKED][: len(kernel.operands)]
        modules.append(module_ir(kernel.program(options, 4), layouts, target.register_bytes))
    called = set()
    for ir in modules:
        module = llvm.parse_assembly(ir)
        module.triple = target.triple
        code = compiler.target_machine(target).emit_assembly(module)
        called |= set(re.findall(r"\t(?:callq|bl)\t_*([\w.]+)", code))
    ours = {"each_angle", "reduce_angle", "run", "work", "leave", "ask_for_huge_pages"}
    of_c = {"memcpy", "malloc", "free", "madvise", "chkstk"}
    assert "memcpy" in called
    assert called <= ours | of_c


@pytest.mark.skipif("x86_64" not in compiler.host().triple, reason="runs x86-64 code")
@pytest.mark.parametrize(("cpu", "features"), [("x86-64", ""), ("haswell", "+avx2")])
def test_older_processors_are_as_accurate(cpu, features):
    if features not in compiler.host().features:
        pytest.skip("this processor is older still")
    printed = run_fresh(f"""
        from chasles.engine.cpu import compiler, plan
        older = compiler.Target(compiler.host().triple, {cpu!r}, {features!r})
        compiler.host = plan.host = lambda: older
        import numpy as np
        from tests.support import sweeps
        print(max(
            max(sweeps.value_error("SE3 exp", t, 8), sweeps.value_error("SE3 log", t, 8),
                sweeps.conversion_error("matrix", "rotvec", t, 8),
                *sweeps.euler_errors("zyx", "intrinsic", t, 8))
            for t in (np.float32, np.float64)
        ))
    """)
    assert float(printed) <= 8


def test_a_dropped_kernel_frees_its_code():
    kernel = Kernel("twice", lambda v: v * 2, vector("v", 2))
    assert_close(kernel([[1, 2], [3, 4]]), [[2, 4], [6, 8]])
    code = weakref.ref(
        kernel.program((), 8).cache[(PACKED,), compiler.host().register_bytes, True].library
    )
    del kernel
    gc.collect()
    assert code() is None


def test_caches_do_not_grow_with_each_batch_size():
    for n in range(600):
        SO3.identity(n).inv()
        SO3.identity((2, n)).inv()
    assert len(SO3._kernels.inv.program((), 8).plans) <= 256
    assert len(SO3._kernels.inv.entries[(), "raise"].__self__) <= 13


@pytest.mark.parametrize("count", [1, 7, 8, 33, 400_003])
def test_sums_count_each_item_once(count, dtype, rng):
    v = rng.integers(-9, 9, (2 * count, 2)).astype(dtype)
    m = np.array([[1, 2], [3, 4]], dtype)
    product = Kernel("product", lambda v, m: m @ v, vector("v", 2), matrix("m", 2))
    for items in (v[:count], v[::-2], v[count:], v[: 1 + count // 2]):
        assert_close(total(product, [items], m), m @ items.sum(0), 0)


def test_masks_survive_a_list_and_exact_times_an_empty_mask():
    rows = list(np.ma.masked_equal([[0, 0, 1], [0, -9999, 1]], -9999))
    with pytest.raises(ValueError, match="index 1: NaN"):
        SO3.exp(rows)
    times = np.ma.array(1403636579758555392 + np.array([1, 1001, 2001]))
    assert_close(ch.velocity(times, SO3.about_z([0, 0.1, 0.2]), frame="body")[:, 2], [1e-4] * 3)
