"""Running a program on tensors, wherever they lie. Nothing here knows of derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .. import probe
from ..codegen.layout import packed_strides
from ..cpu import huge_pages
from ..cpu.plan import Plan, remember
from ..errors import batch_shape, output_shapes
from ..program import MAP, SUM, Program, Shape
from ..replay import library_operations, replay
from ..threads import get_num_threads
from . import on_numpy, torch_private

Tensors: TypeAlias = Sequence[Tensor]
Device: TypeAlias = Callable[[Program, str, Tensors], tuple[Tensor, ...]]
FLOATS = {4: torch.float32, 8: torch.float64}
PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def device_for(tensors: Tensors) -> Device | None:
    """Return the function that runs compiled code on these tensors' memory, if there is one."""
    is_cpu = tensors[0].is_cpu
    try:
        for x in tensors:
            if not (
                type(x) in PLAIN_TYPES
                and (x.is_cpu if is_cpu else x.device == tensors[0].device)
                and (x.data_ptr() or not x.numel())
                and not (x.is_nested or x.is_neg())
            ):
                return None
    except RuntimeError:  # A sparse or wrapped tensor has no memory of its own.
        return None
    return on_cpu if is_cpu else on_cuda if _can_launch_on(tensors[0]) else None


def most_threads() -> int:
    return min(get_num_threads(), torch.get_num_threads())


def numpy_view(x: Tensor) -> Any:
    # Unlike Tensor.numpy, this leaves the tensor resizable.
    return np.from_dlpack(x.detach())


def _shapes_and_strides(program: Program, tensors: Tensors) -> tuple[list[Any], list[Shape]]:
    size = program.precision.size
    if any(x.dtype is not FLOATS[size] for x in tensors):
        raise TypeError(f"{program.name}: the operands must have one float type")
    return [x.shape for x in tensors], [tuple(size * n for n in x.stride()) for x in tensors]


def on_cpu(program: Program, invalid: str, tensors: Tensors) -> tuple[Tensor, ...]:
    signature = tuple([(x.shape, x.stride(), x.dtype) for x in tensors])
    known = program.plans.get(signature)
    if known is None:
        if program.traversal == SUM:
            sums = on_numpy.add_up(program, [*map(numpy_view, tensors)], most_threads)
            return (torch.from_numpy(sums),)
        plan = Plan(program, *_shapes_and_strides(program, tensors))
        forms = [(x, packed_strides(x, 1), tensors[0].dtype) for x in plan.output_shapes]
        known = remember(program.plans, signature, (plan, forms))
    plan, forms = known
    outputs = tuple(starmap(torch_private.empty_on_cpu, forms))
    if plan.is_large:
        for x in outputs:
            huge_pages.compiled()(x.data_ptr(), x.nbytes)
    if plan.run(Tensor.data_ptr, (*tensors, *outputs), most_threads) and invalid == "raise":
        on_numpy.refuse(program, [*map(numpy_view, tensors)])
    return outputs


def on_cuda(program: Program, invalid: str, tensors: Tensors) -> tuple[Tensor, ...]:
    """Queue one kernel on the current stream. Raising for an invalid item would need a sync."""
    index = tensors[0].get_device()
    signature = (index, *[(x.shape, x.stride(), x.dtype) for x in tensors])
    launch = program.plans.get(signature)
    if launch is None:
        from ..cuda import driver, grid

        threads = grid.grid_for(program, *_shapes_and_strides(program, tensors))
        is_too_long = (
            len(threads.table) + len(tensors) + len(program.outputs) > driver.MOST_PARAMETERS
        )
        if is_too_long and not all(x.is_contiguous() for x in tensors):
            return on_cuda(program, invalid, [x.contiguous() for x in tensors])
        launch = remember(program.plans, signature, driver.Launch(program, threads, index))
    outputs = tuple(map(tensors[0].new_empty, launch.output_shapes))
    launch([x.data_ptr() for x in (*tensors, *outputs)], torch_private.raw_stream(index))
    return (outputs[0].sum(0),) if program.traversal == SUM else outputs


def is_capturing(x: Tensor) -> bool:
    """Tell whether a CUDA graph is being captured, so that nothing may wait or be copied in."""
    return x.is_cuda and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


_probed: dict[torch.device, bool] = {}


def _can_launch_on(x: Tensor) -> bool:
    # PyTorch's builds for AMD's cards also say `is_cuda`.
    if x.device not in _probed and x.is_cuda and not torch.version.hip and not is_capturing(x):
        _probed[x.device] = passes_probe(x.device)
    return _probed.get(x.device, False)


def passes_probe(device: torch.device) -> bool:
    def run(program: Program, *arrays: Any) -> list[Any]:
        tensors = [torch.from_numpy(x).to(device) for x in arrays]
        return [x.cpu().numpy() for x in on_cuda(program, "nan", tensors)]

    return probe.passes(f"its kernels on {device}", run)


def anywhere(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    device = device_for(tensors)
    return device(program, "nan", tensors) if device else by_replay(program, tensors)


def by_replay(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    """Use PyTorch's own operations."""
    if program.loops or program.traversal.carried:
        return _step_by_step(program, tensors)
    batch = batch_shape(program, [x.shape for x in tensors])
    # Each scalar keeps a last axis: PyTorch promotes the type of tensors without any differently.
    inputs = [
        x.reshape(*x.shape[: x.ndim - len(o.shape)], math.prod(o.shape)).split(1, -1)
        for x, o in zip(tensors, program.operands, strict=True)
    ]
    operations = library_operations(torch, lambda x: tensors[0].new_full((), x), Tensor.detach)
    outputs = tuple(
        torch.cat([x.expand(*batch, 1) for x in scalars], -1).reshape((*batch, *item.shape))
        for scalars, item in zip(replay(program, operations, inputs), program.outputs, strict=True)
    )
    return (outputs[0].sum(0),) if program.traversal == SUM else outputs


def _step_by_step(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    _, carried, backwards = program.traversal
    must_stand_alone = torch_private.is_exporting() or torch_private.is_jit_tracing()
    # The operator has no derivatives of its own.
    is_inside_function = not any(map(torch_private.is_wrapped, tensors))
    if not must_stand_alone and is_inside_function and (program.loops or not is_watched()):
        return by_operator(program, tensors)
    if program.loops:
        raise NotImplementedError(
            f"{program.name} repeats until it settles, which PyTorch cannot record here. "
            "Call it eagerly, or under torch.compile."
        )
    batch = batch_shape(program, [x.shape for x in tensors])
    operands = zip(tensors[carried:], program.operands[carried:], strict=True)
    series = [x.expand(*batch, *operand.shape) for x, operand in operands]
    steps = [tuple(tensors[:carried])]
    for i in range(batch[0])[:: -1 if backwards else 1]:
        operands_now = [*steps[-1][:carried], *(x[i : i + 1] for x in series)]
        steps.append(by_replay(program.run_as(MAP), operands_now))
    return tuple(map(torch.cat, zip(*(steps[:0:-1] if backwards else steps[1:]), strict=True)))


# Programs by their digests, which stay valid in the compiler's caches on disk. A compiled graph
# holds only the digest, so no program is ever removed.
_programs: dict[str, Program] = {}


def by_operator(program: Program, tensors: Tensors) -> tuple[Tensor, ...]:
    """Run one opaque operator. Its derivatives and vmap rule are those of `torch_autograd`."""
    _programs.setdefault(program.digest(), program)
    return tuple(torch.ops.chasles.run.default(program.digest(), list(tensors)))


def _operator(name: str, tensors: list[Tensor]) -> list[Tensor]:
    program = _programs[name]
    if (program.loops or program.traversal.carried) and not device_for(tensors):
        # A replay would launch each operation of each step, so the CPU is quicker.
        outputs = on_cpu(program, "nan", [x.cpu().resolve_neg() for x in tensors])
        return [x.to(tensors[0].device) for x in outputs]
    return list(anywhere(program, tensors))


def _empty_outputs(name: str, tensors: list[Tensor]) -> list[Tensor]:
    shapes = output_shapes(_programs[name], [x.shape for x in tensors])
    return [tensors[0].new_empty(shape) for shape in shapes]


_library = torch.library.Library("chasles", "DEF")
_library.define("run(str program, Tensor[] operands) -> Tensor[]", tags=torch_private.ANY_STRIDES)
_library.impl("run", _operator, "CompositeExplicitAutograd")
torch.library.register_fake("chasles::run", _empty_outputs, lib=_library)


def is_watched() -> bool:
    """Tell whether a tracer or a mode expects to see each operation."""
    return bool(
        torch_private.has_dispatch_modes()
        or torch_private.is_jit_tracing()
        or (torch_private.has_function_modes() and not torch_private.only_the_device_is_set())
    )
