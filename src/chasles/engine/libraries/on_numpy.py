"""NumPy arrays, run by compiled code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..cpu.loop_ir import Mode
from ..cpu.plan import Plan, array_address, remember
from ..errors import first_invalid_item
from ..program import Program, Shape
from ..threads import get_num_threads

xp: Any = np
differentiates = False
traced_loop: Any = None
most_threads: Any = get_num_threads
_FLOATS: dict[int, Any] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}
ready: Collection[tuple[type, Any]] = [(np.ndarray, dtype) for dtype in _FLOATS.values()]


def float_size(x: Any) -> int | None:
    dtype = None if isinstance(x, float) else getattr(x, "dtype", None)
    if (kind := getattr(dtype, "kind", None)) == "f" or (kind == "V" and str(dtype) == "bfloat16"):
        return 4 if dtype.itemsize <= 4 else 8  # type: ignore[union-attr]
    return None


def as_floats(x: Any, size: int, like: Any) -> Any:
    try:
        array = np.asarray(x)
        if array.dtype.kind not in "fiubO" and array.dtype.name != "bfloat16":
            raise ValueError(f"got {array.dtype.name}")
        array = array.astype(_FLOATS[size], copy=False)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise ValueError(f"expected an array of real numbers: {error}") from None
    # A masked entry holds an arbitrary number, which must not pass for data.
    is_masked = isinstance(x, np.ndarray) and hasattr(x, "mask")
    return np.where(x.mask, np.nan, array) if is_masked else array


def on_device_of(x: Any, like: Any) -> Any:
    return x


def _plan(program: Program, arrays: Sequence[Any], mode: Mode = "map") -> Plan:
    if any([x.dtype != _FLOATS[program.precision.size] for x in arrays]):
        raise TypeError(f"{program.name}: the operands must have one float type")
    key = tuple([x.shape for x in arrays]), tuple([x.strides for x in arrays]), mode
    if plan := program.plans.get(key):
        return plan
    plan = Plan(program, *key)
    return plan if plan.is_draft else remember(program.plans, key, plan)


def _outputs(
    plan: Plan, arrays: Sequence[Any], threads: Callable[[], int]
) -> tuple[list[Any], bool]:
    """Return the outputs, and whether a row was invalid."""
    outputs = [np.empty(shape, arrays[0].dtype) for shape in plan.output_shapes]
    return outputs, bool(plan.run(array_address, [*arrays, *outputs], threads))


def run(
    kernel: Any,
    options: tuple[Any, ...],
    invalid: str,
    *arrays: Any,
    threads: Callable[[], int] = most_threads,
) -> Any:
    entry = kernel.entries.get((options, invalid))
    if entry and (result := entry(*arrays)) is not None:
        return result
    program, refuses = kernel.program(options, arrays[0].itemsize), invalid == "raise"
    plan = _plan(program, arrays)
    if not plan.is_draft:
        entry = plan.taught_to(entry, program, arrays, refuses)
        remember(kernel.entries, (options, invalid), entry)
    outputs, has_invalid = _outputs(plan, arrays, threads)
    if has_invalid and refuses:
        refuse(program, arrays)
    results = tuple([output if output.ndim else output[()] for output in outputs])
    return results if len(results) > 1 else results[0]


def add_up(kernel: Any, arrays: Sequence[Any], threads: Callable[[], int]) -> Any:
    """Sum a kernel's one output over the whole batch, without storing it. Nothing is refused."""
    entry = kernel.entries.get("sum")
    if not entry or (sums := entry(*arrays)) is None:
        program = kernel.program((), arrays[0].itemsize)
        plan = _plan(program, arrays, "sum")
        kernel.entries["sum"] = plan.taught_to(entry, program, arrays, refuses=False)
        sums = plan.add_up(arrays, threads)
    return np.asarray(np.add.reduce(sums, (0, -1)), arrays[0].dtype)


def overwrite_last(
    kernel: Any, arrays: Sequence[Any], mode: Mode, threads: Callable[[], int] = most_threads
) -> None:
    """Store a kernel's output in its last operand, which is packed and of the same shape."""
    plan = _plan(kernel.program((), arrays[0].itemsize), arrays, mode)
    plan.run(array_address, [*arrays, arrays[-1]], threads)


def refuse(program: Program, arrays: Sequence[Any]) -> None:
    """Raise the error for the first invalid item, now that one is known to exist."""
    (failed,), _ = _outputs(_plan(program.diagnosis, arrays), arrays, most_threads)
    raise first_invalid_item(program, arrays, failed)


def sum_rows(x: Any) -> Any:
    # Along this axis NumPy adds one row after another, which needs the wider type.
    return x.sum(0, np.float64).astype(x.dtype, copy=False)


def as_times(times: Any, like: Any, *, are_keys: bool) -> Any:
    return times


def count_at_most(ordered: Any, queries: Any) -> Any:
    return np.searchsorted(ordered, queries, side="right")


def numpy_views(arrays: Sequence[Any]) -> Sequence[Any] | None:
    return arrays


def from_numpy(x: Any) -> Any:
    return x


def normal(rng: Any, shape: Shape, like: Any) -> Any:
    return np.random.default_rng(rng).standard_normal(shape)


def is_readable(x: Any) -> bool:
    return True


def detached(x: Any) -> Any:
    return x


def to_numpy(x: Any) -> Any:
    return x
