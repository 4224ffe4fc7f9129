"""JAX arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..errors import first_invalid_item
from ..program import Shape, Traversal
from ..threads import get_num_threads
from . import jax_replay
from .jax_primitive import jitted

xp: Any = jnp
differentiates = True
from_numpy: Any = jnp.asarray
permuted: Any = jnp.transpose
most_threads: Any = get_num_threads
_FLOATS: dict[int, Any] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}
# A dtype does not tell whether an array is weakly typed, so none is ready as it is.
ready: Collection[tuple[type, Any]] = ()


def float_size(x: Any) -> int | None:
    is_own_choice = jnp.issubdtype(x.dtype, jnp.floating) and not x.weak_type
    return max(x.dtype.itemsize, 4) if is_own_choice else None


def as_floats(x: Any, size: int, like: Any) -> Any:
    if x.dtype.kind == "c":
        raise ValueError(f"expected an array of real numbers: got {x.dtype}")
    dtype = jax.dtypes.canonicalize_dtype(_FLOATS[size])
    # JAX may share a NumPy array's memory and read it later, so it gets a copy.
    return jnp.asarray(x, dtype) if isinstance(x, jax.Array) else jnp.asarray(np.array(x, dtype))


def on_device_of(x: Any, like: Any) -> Any:
    is_placed = is_readable(like) and len(like.devices()) == 1 and is_readable(x)
    return jax.device_put(x, like.device) if is_placed and x.devices() != like.devices() else x


def run(
    kernel: Any, traversal: Traversal, options: tuple[Any, ...], invalid: str, *arrays: Any
) -> Any:
    program = kernel.program(options, arrays[0].dtype.itemsize, traversal)
    outputs = jitted(program)(*arrays)
    if program.checks and invalid == "raise" and _has_nan_on_host(outputs[0]):
        failed = np.asarray(jitted(program.diagnosis)(*arrays)[0])
        if failed.any():
            raise first_invalid_item(program, [np.asarray(x) for x in arrays], failed)
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _has_nan_on_host(x: Any) -> bool:
    """Check for NaN, unless that needs a transfer from another device."""
    if isinstance(x, jax.core.Tracer) or not is_in_main_memory(x):
        return False
    return any(np.isnan(np.asarray(s.data).min(initial=0)) for s in x.addressable_shards)


def in_float64(function: Callable[..., Sequence[Any]], arrays: Sequence[Any]) -> Sequence[Any]:
    with jax.enable_x64(True):
        results = function(*[x.astype(np.float64) for x in arrays])
        return [x.astype(arrays[0].dtype) for x in results]


def as_integers(x: Any) -> Any:
    return x.astype(int)


def _loop(step: Any, state: Any, unsettled: Any, limit: int) -> Any:
    def advance(_: Any, both: Any) -> Any:
        goes_on = unsettled is None or (both[1] > 0).any()
        return lax.cond(goes_on, lambda: step(both[0]), lambda: both)

    # Unlike a while loop, this can be differentiated in reverse.
    return lax.fori_loop(1, limit, advance, (state, unsettled))[0]


traced_loop: Any = _loop


def sum_rows(x: Any) -> Any:
    return jax_replay.sum_rows(x)


def as_times(times: Any, like: Any, *, are_keys: bool) -> Any:
    narrowed = times.astype(jax.dtypes.canonicalize_dtype(times.dtype))
    step = np.diff(times).min() if are_keys else 1.0
    if times.size and abs(narrowed - times).max() > 1e-3 * step:
        raise ValueError("these times need 64 bits: subtract the first, or enable them in JAX")
    return jnp.asarray(narrowed)


def count_at_most(ordered: Any, queries: Any) -> Any:
    return jnp.searchsorted(ordered, queries, side="right")


def numpy_views(arrays: Sequence[Any]) -> Sequence[Any] | None:
    # Reading would wait for JAX's queue, and drop the arrays' placement.
    return None


def normal(rng: Any, shape: Shape, like: Any) -> Any:
    return jax.random.normal(rng, shape)


def is_readable(x: Any) -> bool:
    # Inside jit, even the operations on a constant are traced.
    return not isinstance(x, jax.core.Tracer) and not isinstance(jnp.zeros(()), jax.core.Tracer)


def is_constant(x: Any) -> bool:
    return not is_traced(x)


def take_rows(x: Any, index: Any) -> Any:
    return x[index]


def with_items(x: Any, index: tuple[Any, ...], items: Any) -> Any:
    if all(map(is_readable, (x, *index))):
        # JAX would drop an item whose index is out of range.
        np.broadcast_to(False, x.shape)[index]
    return x.at[index].set(items)


def is_traced(x: Any) -> bool:
    return isinstance(x, jax.core.Tracer)


def is_in_main_memory(x: Any) -> bool:
    return x.is_fully_addressable and next(iter(x.devices())).platform == "cpu"


def detached(x: Any) -> Any:
    return lax.stop_gradient(x)


def to_numpy(x: Any) -> Any:
    return np.asarray(x)
