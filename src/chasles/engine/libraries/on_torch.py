"""PyTorch tensors: compiled code on plain CPU tensors, and a replay for all others."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..cpu import huge_pages
from ..cpu.plan import Plan, remember
from ..errors import batch_shape
from ..program import Program, Shape
from ..replay import library_operations, replay
from ..threads import get_num_threads
from . import on_numpy

xp: Any = torch
differentiates = True
traced_loop: Any = None
from_numpy: Any = torch.from_numpy
_FLOATS = {4: torch.float32, 8: torch.float64}
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
ready: Collection[tuple[type, Any]] = {(Tensor, dtype) for dtype in _FLOATS.values()}
_internal: Any = torch._C


def float_size(x: Any) -> int | None:
    return max(x.element_size(), 4) if x.is_floating_point() else None


def as_floats(x: Any, size: int, like: Any) -> Any:
    if not isinstance(x, Tensor):
        # A copy, because PyTorch cannot share read-only or reversed arrays.
        return torch.from_numpy(x.copy()).to(like.device)
    if x.dtype is _FLOATS[size]:
        return x
    if x.is_complex():
        raise ValueError(f"expected an array of real numbers: got {x.dtype}")
    return x.to(_FLOATS[size])


def on_device_of(x: Any, like: Any) -> Any:
    return x.to(like.device)


def run(kernel: Any, options: tuple[Any, ...], invalid: str, *arrays: Any) -> Any:
    outputs = _run(kernel.program(options, arrays[0].element_size()), invalid, arrays)
    return outputs if len(outputs) > 1 else outputs[0]


def _run(program: Program, invalid: str, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if not _have_plain_memory(tensors):
        return run_by_replay(program, tensors)
    if _need_gradients(tensors):
        return _apply_differentiable(program, invalid, *tensors)
    return _run_compiled(program, invalid, tensors)


def _need_gradients(tensors: Sequence[Tensor]) -> bool:
    return torch.is_grad_enabled() and _internal._any_requires_grad(*tensors)


def _is_traced() -> bool:
    return bool(
        _internal._are_functorch_transforms_active()
        or _internal._len_torch_dispatch_stack()
        or _internal._get_tracing_state()
    )


def _have_plain_memory(tensors: Sequence[Tensor]) -> bool:
    """Tell whether the tensors can be read directly, with nobody watching the operations."""
    if _is_traced() or _internal._is_torch_function_mode_enabled():
        return False
    for x in tensors:
        if not (
            type(x) in _PLAIN_TYPES
            and x.is_cpu
            and _internal._has_storage(x)
            and (x.data_ptr() or not x.numel())
            and not (x.is_nested or x.is_neg())
            and (forward_ad._current_level < 0 or forward_ad.unpack_dual(x).tangent is None)
        ):
            return False
    return True


def most_threads() -> int:
    return min(get_num_threads(), torch.get_num_threads())


def _run_compiled(program: Program, invalid: str, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    signature = tuple([(x.shape, x.stride(), x.dtype) for x in tensors])
    plan = program.plans.get(signature)
    if plan is None:
        size = program.precision.size
        if any(x.dtype is not _FLOATS[size] for x in tensors):
            # A hook on saved tensors has handed back another type than the one traced.
            return _run_compiled(program, invalid, [x.to(_FLOATS[size]) for x in tensors])
        strides = [tuple(size * step for step in x.stride()) for x in tensors]
        plan = Plan(program, [x.shape for x in tensors], strides)
        remember(program.plans, signature, plan)
    outputs = tuple(map(tensors[0].new_empty, plan.output_shapes))
    if plan.is_large:
        for x in outputs:
            huge_pages.compiled()(x.data_ptr(), x.nbytes)
    if plan.run(Tensor.data_ptr, (*tensors, *outputs), most_threads) and invalid == "raise":
        on_numpy.refuse(program, [to_numpy(x) for x in tensors])
    return outputs


class _Differentiable(torch.autograd.Function):
    """Any program. Its backward is another program, so it can be differentiated in turn."""

    # The older style, without setup_context, costs a quarter as much per call.
    @staticmethod
    def forward(ctx: Any, program: Program, invalid: str, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.program = program
        ctx.save_for_backward(*tensors)
        return _run_compiled(program, invalid, tensors)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[2:]
        program = ctx.program.backward(wanted)
        # Autograd itself sums the gradient of an operand that was broadcast.
        gradients = iter(_run(program, "nan", (*ctx.saved_tensors, *cotangents)))
        return None, None, *[next(gradients) if is_wanted else None for is_wanted in wanted]


# Function.apply only adds support for torch.func, which never comes this way.
_apply_differentiable: Any = super(torch.autograd.Function, _Differentiable).apply


def run_by_replay(program: Program, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    batch = batch_shape(program, [x.shape for x in tensors])
    # Each scalar keeps a last axis: PyTorch promotes the type of tensors without any differently.
    inputs = [
        x.reshape(*x.shape[: x.ndim - len(o.shape)], math.prod(o.shape)).split(1, -1)
        for x, o in zip(tensors, program.operands, strict=True)
    ]
    operations = library_operations(torch, lambda x: tensors[0].new_full((), x), Tensor.detach)
    return tuple(
        torch.cat([x.expand(*batch, 1) for x in scalars], -1).reshape((*batch, *item.shape))
        for scalars, item in zip(replay(program, operations, inputs), program.outputs, strict=True)
    )


def sum_rows(x: Any) -> Any:
    return x.sum(0)


def as_times(times: Any, like: Any, *, are_keys: bool) -> Any:
    own = times if torch.compiler.is_dynamo_compiling() else times.copy()
    return torch.as_tensor(own, device=like.device)


def count_at_most(ordered: Any, queries: Any) -> Any:
    return torch.searchsorted(*[x.detach().contiguous() for x in (ordered, queries)], side="right")


def numpy_views(arrays: Sequence[Any]) -> Sequence[Any] | None:
    if not _have_plain_memory(arrays) or _need_gradients(arrays):
        return None
    # Unlike Tensor.numpy, this leaves the tensor resizable.
    return [np.from_dlpack(x.detach()) for x in arrays]


def normal(rng: Any, shape: Shape, like: Any) -> Any:
    device = like.device if rng is None else rng.device
    dtype = _FLOATS[float_size(like) or 8] if isinstance(like, Tensor) else None
    numbers = torch.randn(shape, generator=rng, dtype=dtype, device=device)
    return numbers.to(like.device) if isinstance(like, Tensor) else numbers


def is_readable(x: Any) -> bool:
    return type(x) in _PLAIN_TYPES and not (x.is_meta or _is_traced())


def detached(x: Any) -> Any:
    return x.detach()


def to_numpy(x: Any) -> Any:
    # A clone, because sharing a tensor's memory with NumPy stops it from being resized.
    return x.detach().clone().numpy(force=True)
