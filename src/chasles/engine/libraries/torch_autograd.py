"""Any program as one node for autograd, whose derivatives are further programs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import transforms
from ..program import Program
from . import torch_private
from .torch_devices import FLOATS, Device, Tensors, anywhere, by_replay, device_for, is_watched

Forward: TypeAlias = Callable[[Program, Tensors], tuple[Tensor, ...]]


def run(program: Program, tensors: Tensors, invalid: str = "nan") -> tuple[Tensor, ...]:
    device = plain_device_for(tensors)
    if device is None:
        return run_transformable(_eagerly, program, _on_one_device(tensors))
    if need_gradients(tensors):
        return _apply_differentiable(device, program, invalid, *tensors)
    return device(program, invalid, tensors)


def run_transformable(forward: Forward, program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    """Compute with `forward`, under whatever transforms are active."""
    if torch_private.is_jit_tracing() or not torch_private.transforms_allow_functions():
        return by_replay(program, tensors)
    return _Transformable.apply(forward, program, *tensors)  # type: ignore[no-untyped-call]


def plain_device_for(tensors: Tensors) -> Device | None:
    """Return the device, unless a tracer, a transform or forward mode has a part in the call."""
    if is_watched() or torch_private.are_transforms_active():
        return None
    device = device_for(tensors)
    if device and torch_private.may_have_tangents():
        return (
            None if any(forward_ad.unpack_dual(x).tangent is not None for x in tensors) else device
        )
    return device


def need_gradients(tensors: Tensors) -> bool:
    return torch.is_grad_enabled() and torch_private.any_requires_grad(*tensors)


def _on_one_device(tensors: Tensors) -> Tensors:
    """As in PyTorch's own operations, a single number on the CPU follows the other operands."""
    like = next((x for x in tensors if not x.is_cpu), tensors[0])
    return [x.to(like.device) if x.is_cpu and not x.ndim else x for x in tensors]


def _eagerly(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    return (by_replay if is_watched() else anywhere)(program, tensors)


def _to_save(program: Program, inputs: Tensors, outputs: Tensors) -> Tensors:
    return (*inputs, *outputs) if program.traversal.carried else inputs


def _in_float_type(program: Program, tensors: Tensors) -> Tensors:
    """A tangent may have another type than its value, and so may what a hook has saved."""
    dtype = FLOATS[program.precision.size]
    return [x if x.dtype is dtype else x.to(dtype) for x in tensors]


def _saved(ctx: Any) -> tuple[Program, Tensors, Tensors]:
    program, saved = ctx.program, ctx.saved_tensors
    saved, count = _in_float_type(program, saved), len(program.operands)
    return program, saved[:count], saved[count:]


def _gradients(runner: Forward, ctx: Any, cotangents: Tensors) -> tuple[Tensor | None, ...]:
    """Autograd itself sums the gradient of an operand that was broadcast."""
    program, inputs, outputs = _saved(ctx)
    wanted = ctx.needs_input_grad
    own = wanted[-len(inputs) :]
    gradients = iter(transforms.vjp(runner, program, inputs, outputs, cotangents, own))
    return tuple([next(gradients) if is_wanted else None for is_wanted in wanted])


class _Differentiable(torch.autograd.Function):
    """For plain calls. The older style, without `setup_context`, costs a quarter as much."""

    @staticmethod
    def forward(
        ctx: Any, device: Device, program: Program, invalid: str, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.program, outputs = program, device(program, invalid, tensors)
        ctx.save_for_backward(*_to_save(program, tensors, outputs))
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        return _gradients(run, ctx, cotangents)


_apply_differentiable = torch_private.apply_without_transforms(_Differentiable)


class _Transformable(torch.autograd.Function):
    """For all other calls. Its rules go on computing with the same `forward`."""

    @staticmethod
    def forward(forward: Forward, program: Program, *tensors: Tensor) -> tuple[Tensor, ...]:
        return forward(program, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Tensors) -> None:
        forward, ctx.program, *tensors = inputs
        ctx.run = partial(run_transformable, forward)
        ctx.save_for_backward(*_to_save(ctx.program, tensors, outputs))
        ctx.save_for_forward(*_to_save(ctx.program, tensors, outputs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        return _gradients(ctx.run, ctx, cotangents)

    @staticmethod
    def jvp(ctx: Any, *given: Any) -> tuple[Tensor, ...]:
        tangents = _in_float_type(ctx.program, given[2:])
        return tuple(transforms.jvp(ctx.run, *_saved(ctx), tangents))

    @staticmethod
    def vmap(info: Any, axes: Any, forward: Forward, program: Program, *tensors: Tensor) -> Any:
        return transforms.vmap(partial(run_transformable, forward), program, tensors, axes[2:])
