"""NumPy arrays, run by compiled code."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..cpu.plan import Plan, array_address, remember
from ..errors import batch_shape, first_invalid_item
from ..program import MAP, SUM, Program, Shape, Traversal
from ..threads import CHUNK, for_each_chunk, get_num_threads

xp: Any = np
differentiates = False
traced_loop: Any = None
permuted: Any = np.transpose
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


def _plan(program: Program, arrays: Sequence[Any]) -> Plan:
    if any([x.dtype != _FLOATS[program.precision.size] for x in arrays]):
        raise TypeError(f"{program.name}: the operands must have one float type")
    key = tuple([x.shape for x in arrays]), tuple([x.strides for x in arrays])
    return program.plans.get(key) or remember(program.plans, key, Plan(program, *key))


def _outputs(
    plan: Plan, arrays: Sequence[Any], threads: Callable[[], int] = most_threads
) -> tuple[list[Any], bool]:
    """Return the outputs, and whether a row was invalid."""
    outputs = [np.empty(shape, arrays[0].dtype) for shape in plan.output_shapes]
    return outputs, bool(plan.run(array_address, [*arrays, *outputs], threads))


def run(
    kernel: Any, traversal: Traversal, options: tuple[Any, ...], invalid: str, *arrays: Any
) -> Any:
    entry = kernel.entries.get((options, invalid))
    if entry and traversal is MAP and (result := entry(*arrays)) is not None:
        return result
    program, refuses = kernel.program(options, arrays[0].itemsize, traversal), invalid == "raise"
    if traversal is SUM:
        sums = add_up(program, arrays, most_threads)
        kernel.entries[SUM] = program.cache.get("entry")
        return sums
    plan = _plan(program, arrays)
    if traversal is MAP:
        entry = plan.extended_entry(entry, program, arrays, refuses)
        remember(kernel.entries, (options, invalid), entry)
    outputs, has_invalid = _outputs(plan, arrays)
    if has_invalid and refuses:
        refuse(program, arrays)
    results = tuple([output if output.ndim else output[()] for output in outputs])
    return results if len(results) > 1 else results[0]


def run_into(output: Any, program: Program, arrays: Sequence[Any], threads: Any) -> None:
    """Fill a packed array of the right shape. For a map, it may be one of the operands."""
    _plan(program, arrays).run(array_address, [*arrays, output], threads)


def add_up(program: Program, arrays: Sequence[Any], threads: Callable[[], int]) -> Any:
    """Run a sum, in float64 and without storing its terms."""
    entry = program.cache.get("entry")
    if not entry or (sums := entry(*arrays)) is None:
        batch = batch_shape(program, [x.shape for x in arrays])
        if len(batch) > 1:
            return _add_up_sets(program.run_as(MAP), arrays, batch, threads)
        plan = _plan(program, arrays)
        program.cache["entry"] = plan.extended_entry(entry, program, arrays, refuses=False)
        sums = plan.add_up(arrays, threads)
    return over_pieces_and_lanes(sums, arrays[0])


def over_pieces_and_lanes(sums: Any, like: Any) -> Any:
    return np.asarray(np.add.reduce(sums, (0, -1)), like.dtype)


def _add_up_sets(
    program: Program, arrays: Sequence[Any], batch: Shape, threads: Callable[[], int]
) -> Any:
    """Sum many sets, a few sets and samples at a time."""

    def terms(operands: Sequence[Any]) -> Any:
        return _outputs(_plan(program, operands), operands, threads)[0][0]

    if math.prod(batch) <= CHUNK:
        return sum_rows(terms(arrays))
    whole = [
        np.broadcast_to(x, batch + o.shape) for x, o in zip(arrays, program.operands, strict=True)
    ]
    sums = np.zeros(batch[1:] + program.outputs[0].shape)

    def add(sets: slice) -> None:
        rows = max(1, CHUNK // ((sets.stop - sets.start) * math.prod(batch[2:])))
        for first in range(0, batch[0], rows):
            sums[sets] += terms([x[first : first + rows, sets] for x in whole]).sum(0, np.float64)

    for_each_chunk(add, batch[1], batch[0] * math.prod(batch[2:]), threads())
    return sums.astype(arrays[0].dtype, copy=False)


def refuse(program: Program, arrays: Sequence[Any]) -> None:
    """Raise the error for the first invalid item, now that one is known to exist."""
    (failed,), _ = _outputs(_plan(program.diagnosis, arrays), arrays)
    raise first_invalid_item(program, arrays, failed)


def in_float64(function: Callable[..., Sequence[Any]], arrays: Sequence[Any]) -> Sequence[Any]:
    if arrays[0].itemsize == 8:
        return function(*arrays)
    return [x.astype(np.float32) for x in function(*[x.astype(np.float64) for x in arrays])]


def as_integers(x: Any) -> Any:
    return x.astype(np.int64)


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


is_constant = is_readable


def take_rows(x: Any, index: Any) -> Any:
    return x.take(index, 0)


def with_items(x: Any, index: tuple[Any, ...], items: Any) -> Any:
    copy = x.copy()
    copy[index] = items
    return copy


def is_traced(x: Any) -> bool:
    return False


def is_in_main_memory(x: Any) -> bool:
    return True


def detached(x: Any) -> Any:
    return x


def to_numpy(x: Any) -> Any:
    return x
