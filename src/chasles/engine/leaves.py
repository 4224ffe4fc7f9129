"""The leaves of pytrees, whose numbers anyone may have changed."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from . import arrays
from .arrays import Array, is_readable
from .kernel import Kernel
from .program import Operand, Traversal
from .pytrees import may_change_in_place

# For each live tracer that is a normalised leaf, by its id: that leaf, and the kernel between them.
_sources: dict[int, tuple[Array, Kernel]] = {}


class Leaf:
    """Marks a value whose array came from unflattening, or may be changed in place by PyTorch.

    That may be an optimiser's step off the group, a cotangent, a mask or no array at all, and
    they cannot be told apart. So it is kept unchanged, and normalised only for use as a rotation.
    """

    __slots__ = ("normalized",)

    def __init__(self) -> None:
        self.normalized: Array = None


def normalized(leaf: Leaf, x: Array, kernel: Kernel) -> Array:
    """Apply a group's kernel `normalized`, or return what it gave before."""
    # A tensor can be changed in place at any time, and nothing tells when it was.
    if arrays.is_compiling() or may_change_in_place(x):
        return kernel(x)
    if leaf.normalized is None:
        # A result that belongs to a trace must not outlive it.
        if not is_readable(x):
            return _remembering_source(kernel, x)
        leaf.normalized = kernel(x)
    return leaf.normalized


def _remembering_source(kernel: Kernel, x: Array) -> Array:
    data, jax = kernel(x), sys.modules.get("jax")
    if jax is not None and isinstance(data, jax.core.Tracer):
        _sources[id(data)] = x, kernel
        weakref.finalize(data, _sources.pop, id(data))
    return data


class FusingKernel(Kernel):
    """Under JAX's transforms, reads a leaf itself in place of its normalised copy.

    Every argument of `jit` and carry of `scan` is a leaf, and XLA cannot fuse calls to compiled
    code. It does drop the copy that nothing then uses, which would double the time of cheap calls.
    """

    def __init__(self, name: str, formula: Callable[..., Any], *operands: Operand) -> None:
        super().__init__(name, formula, *operands)
        self._fused: dict[tuple[Kernel | None, ...], Kernel] = {}

    def run(
        self,
        traversal: Traversal,
        operands: Sequence[Array],
        options: tuple[Any, ...],
        invalid: str,
    ) -> Any:
        kernel: Kernel = self
        if not arrays.is_compiling() and _sources:
            sources = [
                _sources.get(id(x), (x, None)) if len(own.shape) == 1 else (x, None)
                for x, own in zip(operands, self.operands, strict=True)
            ]
            operands, firsts = zip(*sources, strict=True)
            if any(firsts):
                if firsts not in self._fused:
                    fused = map(_after, firsts, self.operands)
                    self._fused[firsts] = Kernel(self.name, self.formula, *fused)
                kernel = self._fused[firsts]
        return Kernel.run(kernel, traversal, operands, options, invalid)


def _after(first: Kernel | None, operand: Operand) -> Operand:
    """Present an operand as it comes out of a kernel that keeps its shape."""
    if first is None:
        return operand
    return operand._replace(
        build=lambda scalars: operand.build([*first.formula(first.operands[0].build(scalars))])
    )
