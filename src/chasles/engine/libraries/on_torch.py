"""PyTorch tensors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from ..program import Shape, Traversal
from . import torch_autograd, torch_devices, torch_private
from .torch_devices import FLOATS, PLAIN_TYPES

xp: Any = torch
differentiates = True
traced_loop: Any = None
permuted: Any = torch.permute
from_numpy: Any = torch.from_numpy
ready: Collection[tuple[type, Any]] = {(Tensor, dtype) for dtype in FLOATS.values()}
most_threads: Any = torch_devices.most_threads
_MOST_CAPTURED_NUMBERS = 256


def float_size(x: Any) -> int | None:
    return max(x.element_size(), 4) if x.is_floating_point() else None


def as_floats(x: Any, size: int, like: Any) -> Any:
    if not isinstance(x, Tensor):
        return _copied_to(x, like)
    if x.dtype is FLOATS[size]:
        return x
    if x.is_complex():
        raise ValueError(f"expected an array of real numbers: got {x.dtype}")
    return x.to(FLOATS[size])


def on_device_of(x: Any, like: Any) -> Any:
    return x.to(like.device)


def _copied_to(x: Any, like: Tensor) -> Tensor:
    """Copy a NumPy array, without waiting for a GPU."""
    # A copy, because PyTorch cannot share read-only or reversed arrays.
    tensor = torch.from_numpy(x.copy())
    if like.is_cpu:
        return tensor
    if x.size and torch_devices.is_capturing(like):
        if x.size > _MOST_CAPTURED_NUMBERS:
            raise ValueError(
                f"a CUDA graph cannot capture a NumPy operand of over {_MOST_CAPTURED_NUMBERS} "
                "numbers: move it to the GPU beforehand, with torch.as_tensor or .like"
            )
        # In a CUDA graph, a copy would read host memory that has been freed. A fill does not.
        numbers = [like.new_full((), n, dtype=tensor.dtype) for n in x.ravel().tolist()]
        return torch.stack(numbers).reshape(x.shape)
    return tensor.to(like.device, non_blocking=like.is_cuda)


def run(
    kernel: Any, traversal: Traversal, options: tuple[Any, ...], invalid: str, *arrays: Any
) -> Any:
    program = kernel.program(options, arrays[0].element_size(), traversal)
    outputs = torch_autograd.run(program, arrays, invalid)
    return outputs if len(outputs) > 1 else outputs[0]


def in_float64(function: Callable[..., Sequence[Any]], arrays: Sequence[Any]) -> Sequence[Any]:
    like = arrays[0]
    if all([x.is_cpu for x in arrays]):
        results = function(*[x.double() for x in arrays])
        return results if like.dtype is torch.float64 else [x.float() for x in results]
    # Apple's GPUs have no such type.
    device = like.device if like.is_cuda or like.is_meta else "cpu"
    results = function(*[x.to(device).double() for x in arrays])
    return [x.to(like.dtype).to(like.device) for x in results]


def as_integers(x: Any) -> Any:
    return x.nan_to_num().long()


def sum_rows(x: Any) -> Any:
    return x.sum(0)


def as_times(times: Any, like: Any, *, are_keys: bool) -> Any:
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(times, device=like.device)
    return _copied_to(times, like)


def count_at_most(ordered: Any, queries: Any) -> Any:
    return torch.searchsorted(*[x.detach().contiguous() for x in (ordered, queries)], side="right")


def numpy_views(arrays: Sequence[Any]) -> Sequence[Any] | None:
    device = torch_autograd.plain_device_for(arrays)
    if device is not torch_devices.on_cpu or torch_autograd.need_gradients(arrays):
        return None
    return [*map(torch_devices.numpy_view, arrays)]


def normal(rng: Any, shape: Shape, like: Any) -> Any:
    device = like.device if rng is None else rng.device
    dtype = FLOATS[float_size(like) or 8] if isinstance(like, Tensor) else None
    numbers = torch.randn(shape, generator=rng, dtype=dtype, device=device)
    return numbers.to(like.device) if isinstance(like, Tensor) else numbers


def is_readable(x: Any) -> bool:
    if type(x) not in PLAIN_TYPES or x.is_meta or torch_private.are_transforms_active():
        return False
    is_recorded = torch_private.has_dispatch_modes() or torch_private.is_jit_tracing()
    return not (is_recorded or torch_devices.is_capturing(x))


is_constant = is_readable


def take_rows(x: Any, index: Any) -> Any:
    return x[index if isinstance(index, Tensor | int) else _copied_to(np.asarray(index), x)]


def with_items(x: Any, index: tuple[Any, ...], items: Any) -> Any:
    # Under vmap, the copy must be mapped wherever the items are.
    copy = x - items.new_zeros(x.shape)
    copy[index] = items
    return copy


def is_traced(x: Any) -> bool:
    return (x.requires_grad and torch.is_grad_enabled()) or unpack_dual(x).tangent is not None


def is_in_main_memory(x: Any) -> bool:
    return bool(x.is_cpu)


def detached(x: Any) -> Any:
    return x.detach()


def to_numpy(x: Any) -> Any:
    # A clone, because sharing a tensor's memory with NumPy stops it from being resized.
    return x.detach().clone().numpy(force=True)
