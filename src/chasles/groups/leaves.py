"""The leaves of pytrees, whose numbers anyone may have changed."""

from __future__ import annotations

from ..engine.arrays import Array, is_readable
from ..engine.kernel import Kernel


class Leaf:
    """Marks what a value was unflattened from, or has handed out to be changed in place.

    That may be an optimiser's step off the group, a cotangent, a mask or no array at all, and
    nothing tells which. So it is handed back as it came, and normalised only for use as a rotation.
    """

    __slots__ = ("_kept",)

    def __init__(self) -> None:
        self._kept: tuple[int, Array] | None = None

    def normalized(self, x: Array, kernel: Kernel) -> Array:
        # A result that belongs to a trace, to a graph or to inference mode must not outlive it.
        if not is_readable(x) or getattr(x, "requires_grad", False) or _is_inference(x):
            return kernel(x)
        kept, version = self._kept, getattr(x, "_version", 0)
        if kept is not None and kept[0] == version:
            return kept[1]
        data = kernel(x)
        if not _is_inference(data):
            self._kept = version, data
        return data


def _is_inference(x: Array) -> bool:
    return hasattr(x, "is_inference") and x.is_inference()
