"""Choosing the back end and the float type from a call's operands."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias

from .imports import when_imported
from .libraries import on_numpy
from .program import Shape, Traversal

# A NumPy array, a PyTorch tensor or a JAX array; as an argument, also numbers or nested lists.
Array: TypeAlias = Any


class Backend(Protocol):
    """What the library needs from an array library, beyond the functions they share in `xp`."""

    xp: Any
    # Pairs of an array type and a float type, which need no conversion among their own kind.
    ready: Collection[tuple[type, Any]]
    differentiates: bool
    # Like `loops.iterate` after its first step, if the library can trace a loop as a whole.
    traced_loop: Callable[..., Array] | None

    def float_size(self, x: Array) -> int | None:
        """Return the bytes to compute this operand in, or None if it follows the others."""

    def as_floats(self, x: Array, size: int, like: Array) -> Array:
        """Convert to this library, on the device of `like` if new. It may return `x` itself."""

    def on_device_of(self, x: Array, like: Array) -> Array:
        """Move an array of this library."""

    def run(
        self,
        kernel: Any,
        traversal: Traversal,
        options: tuple[Any, ...],
        invalid: str,
        *arrays: Array,
    ) -> Any:
        """Run a kernel on arrays of one float type, on the device that holds them."""

    def in_float64(
        self, function: Callable[..., Sequence[Array]], arrays: Sequence[Array]
    ) -> Sequence[Array]:
        """Call a function on the arrays as float64, and round its results to their own type."""

    def as_integers(self, x: Array) -> Array:
        """Convert whole numbers to the usual integer type."""

    def most_threads(self) -> int:
        """Return how many threads may work on this library's arrays."""

    def sum_rows(self, x: Array) -> Array:
        """Sum over the first axis."""

    def as_times(self, times: Array, like: Array, *, are_keys: bool) -> Array:
        """Convert NumPy times, or refuse to round them by over a thousandth of a step or unit."""

    def count_at_most(self, ordered: Array, queries: Array) -> Array:
        """Count the ordered values that do not exceed each query."""

    def numpy_views(self, arrays: Sequence[Array]) -> Sequence[Array] | None:
        """Share the arrays' memory with NumPy, unless a derivative or a tracer would miss out."""

    def from_numpy(self, x: Array) -> Array:
        """Take over a new NumPy array."""

    def normal(self, rng: Any, shape: Shape, like: Array) -> Array:
        """Draw standard normal numbers."""

    def is_readable(self, x: Array) -> bool:
        """Tell whether Python may branch on the values, which it may not under tracing."""

    def is_constant(self, x: Array) -> bool:
        """Tell whether `to_numpy` gives the values, as it does for a constant of JAX's jit."""

    def take_rows(self, x: Array, index: Array) -> Array:
        """Index the first axis with integers of this library or of NumPy."""

    def permuted(self, x: Array, order: tuple[int, ...]) -> Array:
        """Reorder the axes."""

    def with_items(self, x: Array, index: tuple[Any, ...], items: Array) -> Array:
        """Return a copy in which `x[index]` is `items`."""

    def is_traced(self, x: Array) -> bool:
        """Tell whether a derivative or a trace follows this very array."""

    def is_in_main_memory(self, x: Array) -> bool:
        """Tell whether concrete values can be read without waiting for another device."""

    def detached(self, x: Array) -> Array:
        """Return the values without their derivatives."""

    def to_numpy(self, x: Array) -> Array:
        """Return the values in main memory."""


# Read this through the module: it is replaced when PyTorch is imported.
is_compiling: Callable[[], bool] = bool


def _watch_compiler(torch: Any) -> None:
    global is_compiling
    is_compiling = torch.compiler.is_dynamo_compiling


def _hide_from_compiler(_: Any) -> None:
    # After a graph break, the compiler would try its luck on every frame that holds an array.
    on_numpy.run = sys.modules["torch"].compiler.disable(on_numpy.run)


when_imported("torch", _watch_compiler)
when_imported("torch._dynamo", _hide_from_compiler)


_backends: dict[type, Backend] = {}


def backend_of(x: object) -> Backend:
    if is_compiling():
        return _find_backend(x)
    if type(x) not in _backends:
        _backends[type(x)] = _find_backend(x)
    return _backends[type(x)]


def _find_backend(x: object) -> Backend:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch is not None and isinstance(x, (torch.Tensor, torch.Generator)):
        from .libraries import on_torch

        return on_torch
    if jax is not None and isinstance(x, jax.Array):
        from .libraries import on_jax

        return on_jax
    return on_numpy


def unify(operands: Sequence[Any], like: Array = None) -> tuple[Backend, list[Array]]:
    """Bring the operands to one library and float type, or to those and the device of `like`.

    Tensors and JAX arrays lead, and everything else follows them. The widest float type among the
    leaders wins; if they have none, that among the NumPy arrays.
    """
    if like is None and not is_compiling() and (own := _backend_if_ready(operands)):
        return own, list(operands)
    operands = [_stacked(x) if type(x) in (list, tuple) else x for x in operands]
    if is_compiling():
        from .libraries.torch_compile import unify_while_compiling

        return unify_while_compiling(operands, like)
    if like is not None and (isinstance(like, type) or not hasattr(like, "reshape")):
        raise TypeError(f"like must be an array or a group value, not {like!r}")
    backend: Backend = on_numpy
    leader, size, numpy_size = None, 0, 0
    for x in operands if like is None else [like]:
        own = backend_of(x)
        if own is on_numpy:
            numpy_size = max(numpy_size, own.float_size(x) or 0)
        elif backend in (on_numpy, own):
            backend, leader, size = own, x, max(size, own.float_size(x) or 0)
        else:
            raise ValueError("PyTorch tensors and JAX arrays cannot be mixed in one call")
    size = size or numpy_size or 8
    converted = []
    for x in operands:
        if (own := backend_of(x)) is not backend:
            x = on_numpy.as_floats(own.to_numpy(x), size, None)
        x = backend.as_floats(x, size, leader)
        converted.append(x if like is None else backend.on_device_of(x, like))
    return backend, converted


def _backend_if_ready(operands: Sequence[Any]) -> Backend | None:
    kind, dtype = type(operands[0]), getattr(operands[0], "dtype", None)
    backend = _backends.get(kind)
    if backend is None or (kind, dtype) not in backend.ready:
        return None
    for x in operands[1:]:
        if type(x) is not kind or x.dtype is not dtype:
            return None
    return backend


def _stacked(items: Any) -> Any:
    """Stack a list of arrays that NumPy would cut from their gradients or from their masks."""
    may_hold = "torch" in sys.modules or "jax" in sys.modules or "numpy.ma" in sys.modules
    if may_hold and _holds_other_arrays(items):
        backend, parts = unify(items)
        if any([part.shape != parts[0].shape for part in parts]):
            raise ValueError("expected an array of real numbers: the list's items differ in shape")
        return backend.xp.stack(parts)
    return items


def _holds_other_arrays(items: Any) -> bool:
    for x in items:
        if type(x) in (float, int):
            continue
        if type(x) in (list, tuple):
            if _holds_other_arrays(x):
                return True
        elif backend_of(x) is not on_numpy or type(x).__module__.startswith("numpy.ma"):
            return True
    return False


def move_axis(x: Array, source: int, target: int) -> Array:
    if source == target:
        return x
    # PyTorch's vmap knows this by only one of its two names.
    xp = backend_of(x).xp
    return (getattr(xp, "movedim", None) or xp.moveaxis)(x, source, target)


def take_along(x: Array, index: Array, axis: int) -> Array:
    xp = backend_of(x).xp
    return (getattr(xp, "take_along_dim", None) or xp.take_along_axis)(x, index, axis)


def to_numpy(x: Array) -> Array:
    return backend_of(x).to_numpy(x)


def take_rows(x: Array, index: Array) -> Array:
    is_plain = isinstance(index, slice) or is_compiling()
    return x[index] if is_plain else backend_of(x).take_rows(x, index)


def is_readable(*arrays: Array) -> bool:
    return not is_compiling() and all([backend_of(x).is_readable(x) for x in arrays])


def known_values(x: Array) -> Array:
    """Return the values on NumPy, without derivatives, or None where tracing hides them."""
    if is_compiling():
        return None
    backend = backend_of(x)
    x = backend.detached(x) if backend.is_traced(x) else x
    return backend.to_numpy(x) if backend.is_constant(x) else None


def is_free_to_read(*arrays: Array) -> bool:
    """Tell whether values may be checked in Python. On a GPU, that would stall the queue."""
    return is_readable(*arrays) and all([backend_of(x).is_in_main_memory(x) for x in arrays])


def in_float64(function: Callable[..., Sequence[Array]], *operands: Array) -> Sequence[Array]:
    """Call a function on the operands as float64, and round its results to their own type.

    The function first gets the bytes of that type.
    """
    backend, given = unify(operands)
    return backend.in_float64(partial(function, given[0].itemsize), given)


def as_integers(x: Array) -> Array:
    return backend_of(x).as_integers(x)


def is_traced(x: Any) -> bool:
    """Tell whether reading an array, or a list of them, would lose a derivative or a trace."""
    if isinstance(x, (list, tuple)):
        return any([is_traced(part) for part in x])
    return backend_of(x).is_traced(x)


def may_be_differentiated(x: Array) -> bool:
    return backend_of(x).differentiates


def beside(x: Array, data: Array) -> Array:
    """Convert an argument such as a weight to the data's library and float type."""
    return unify([x], like=data)[1][0] if backend_of(x) in (on_numpy, backend_of(data)) else x


def following(x: Array, other: Array) -> Array:
    """Move a NumPy array to the library that a call with `other` would use."""
    is_led = backend_of(x) is on_numpy and backend_of(other) is not on_numpy
    return unify([x, other])[1][0] if is_led else x


def detached(x: Array) -> Array:
    return backend_of(x).detached(x)


def standard_normal(rng: Any, shape: Shape, like: Array) -> Array:
    """Draw from a seed, generator or key of any library. Tensors default to PyTorch's own."""
    source = backend_of(like if rng is None and hasattr(like, "requires_grad") else rng)
    return unify([source.normal(rng, shape, like)], like=like)[1][0]
