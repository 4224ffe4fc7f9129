"""Calls under torch.compile, which must see one opaque function and not our tracer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ..arrays import unify
from ..errors import one_of
from ..kernel import KERNELS, Kernel
from . import on_numpy, on_torch


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _replay(key: str, options: tuple[Any, ...], *tensors: Tensor) -> tuple[Tensor, ...]:
    program = KERNELS[key].program(options, tensors[0].element_size())
    return on_torch.run_by_replay(program, tensors)


def _as_tensors(operands: Sequence[Any], like: Any) -> tuple[list[Tensor], bool]:
    """Follow the rules of `unify`. Here NumPy arrays are tensors in disguise."""
    candidates = operands if like is None else [like]
    tensors = [x for x in candidates if isinstance(x, Tensor)]
    leaders = tensors or [torch.as_tensor(x) for x in candidates if isinstance(x, np.ndarray)]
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
    kernel: Kernel, options: tuple[Any, ...], invalid: str, operands: Sequence[Any]
) -> Any:
    one_of("invalid", invalid, ("raise", "nan"))
    backend, arrays = unify(operands)
    tensors = [torch.as_tensor(x) for x in arrays]
    # With dynamic shapes, plain numbers become symbols too, but a formula needs their values.
    options = tuple([guard_scalar(x) if isinstance(x, (int, float)) else x for x in options])
    outputs = _replay(kernel.key, options, *tensors)
    results = outputs if backend is on_torch else tuple([x.numpy() for x in outputs])
    return results if len(results) > 1 else results[0]
