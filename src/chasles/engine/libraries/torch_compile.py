"""Calls under torch.compile, whose graph gets one opaque operator for each program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import output_shapes
from ..kernel import KERNELS, Kernel
from ..program import Program, Way
from . import on_numpy, on_torch, torch_private
from .torch_autograd import run_transformable
from .torch_devices import PLAIN_TYPES, Tensors, anywhere, by_replay

# By their digests, which mean the same in the compiler's caches on disk. Compiled graphs hold
# nothing but those, so the programs stay.
_programs: dict[str, Program] = {}

_library = torch.library.Library("chasles", "DEF")
_library.define("run(str program, Tensor[] operands) -> Tensor[]", tags=torch_private.ANY_STRIDES)
_library.impl(
    "run", lambda name, x: list(anywhere(_programs[name], x)), "CompositeExplicitAutograd"
)


@torch.library.register_fake("chasles::run", lib=_library)  # type: ignore[untyped-decorator]
def _empty_outputs(name: str, tensors: list[Tensor]) -> list[Tensor]:
    shapes = output_shapes(_programs[name], [x.shape for x in tensors])
    return [tensors[0].new_empty(shape) for shape in shapes]


def _by_operator(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    """The operator's derivatives and vmap rule are those of `run_transformable`."""
    _programs.setdefault(program.digest(), program)
    return tuple(torch.ops.chasles.run.default(program.digest(), list(tensors)))


def _values(settings: Sequence[Any]) -> tuple[Any, ...]:
    """With dynamic shapes, plain numbers become symbols too. Asking for a value guards on it."""
    kinds: dict[type, Any] = {torch.SymInt: int, torch.SymFloat: float}
    return tuple(kinds[type(x)](x) if type(x) in kinds else x for x in settings)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(key: str, way: Any, options: Any, is_opaque: bool, *tensors: Tensor) -> Tensors:
    program = KERNELS[key].program(_values(options), tensors[0].element_size(), Way(*_values(way)))
    is_opaque = is_opaque and not torch_private.is_exporting()
    return run_transformable(_by_operator if is_opaque else by_replay, program, tensors)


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
    kernel: Kernel, way: Way, options: tuple[Any, ...], arrays: Sequence[Any]
) -> Any:
    tensors = [torch.as_tensor(x) for x in arrays]
    is_opaque = all([type(x) in PLAIN_TYPES and (x.is_cpu or x.is_cuda) for x in tensors])
    outputs = _call(kernel.key, tuple(way), options, is_opaque and not torch.version.hip, *tensors)
    results = outputs if isinstance(arrays[0], Tensor) else tuple([x.numpy() for x in outputs])
    return results if len(results) > 1 else results[0]
