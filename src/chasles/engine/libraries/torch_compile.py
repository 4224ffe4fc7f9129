"""Calls under torch.compile, whose graph gets one opaque operator for each program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..kernel import KERNELS, Kernel
from ..program import Traversal
from . import on_numpy, on_torch, torch_private
from .torch_autograd import run_transformable
from .torch_devices import PLAIN_TYPES, Tensors, by_operator, by_replay


def _values(settings: Sequence[Any]) -> tuple[Any, ...]:
    """With dynamic shapes, plain numbers become symbols too. Asking for a value guards on it."""
    kinds: dict[type, Any] = {torch.SymInt: int, torch.SymFloat: float}
    return tuple(kinds[type(x)](x) if type(x) in kinds else x for x in settings)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(key: str, traversal: Any, options: Any, is_opaque: bool, *tensors: Tensor) -> Tensors:
    program = KERNELS[key].program(
        _values(options), tensors[0].element_size(), Traversal(*_values(traversal))
    )
    is_opaque = is_opaque and not torch_private.is_exporting()
    return run_transformable(by_operator if is_opaque else by_replay, program, tensors)


def _as_tensor(x: Any) -> Tensor:
    """Leave the array where it is, whatever the default device."""
    return x if isinstance(x, Tensor) else torch.as_tensor(x, device="cpu")


def _as_tensors(operands: Sequence[Any], like: Any) -> tuple[list[Tensor], bool]:
    """Follow the rules of `unify`. Dynamo traces NumPy arrays as tensors."""
    candidates = operands if like is None else [like]
    tensors = [x for x in candidates if isinstance(x, Tensor)]
    leaders = tensors or [_as_tensor(x) for x in candidates if isinstance(x, np.ndarray)]
    if any([x.is_complex() for x in leaders]):
        raise ValueError("expected an array of real numbers, not complex ones")
    sizes = [x.element_size() for x in leaders if x.is_floating_point()]
    dtype = torch.float32 if sizes and max(sizes) <= 4 else torch.float64
    device = leaders[0].device if leaders else "cpu"
    return [torch.as_tensor(x, dtype=dtype, device=device) for x in operands], len(tensors) > 0


def unify_while_compiling(operands: Sequence[Any], like: Any) -> tuple[Any, list[Any]]:
    tensors, is_torch = _as_tensors(operands, like)
    return (on_torch, tensors) if is_torch else (on_numpy, [x.numpy() for x in tensors])


def run_while_compiling(
    kernel: Kernel, traversal: Traversal, options: tuple[Any, ...], arrays: Sequence[Any]
) -> Any:
    tensors = [_as_tensor(x) for x in arrays]
    is_opaque = all([type(x) in PLAIN_TYPES and (x.is_cpu or x.is_cuda) for x in tensors])
    outputs = _call(
        kernel.key, tuple(traversal), options, is_opaque and not torch.version.hip, *tensors
    )
    results = outputs if isinstance(arrays[0], Tensor) else tuple([x.numpy() for x in outputs])
    return results if len(results) > 1 else results[0]
