"""Stream compaction for loops whose length varies between items.

A SIMD vector runs until its slowest lane is done. So a short first pass finishes most items, and
the stragglers are packed together for a second.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from . import arrays
from .arrays import Array, backend_of

# Below this many items in the first operand, a second call costs more than it saves.
_LEAST_ITEMS = 32


def with_stragglers_apart(
    operands: Sequence[Array],
    run: Callable[[Sequence[Array], bool], Sequence[Array]],
    is_unfinished: Callable[[Sequence[Array]], Array],
) -> Any:
    """Return `run(operands, False)`, which maps a kernel over operands (..., n).

    `run(operands, True)` must give up early, and give the same outputs for the items that finish.
    On the CPU that comes first, and the other items then fill vectors of their own. Where finding
    them would mean to wait for a device or a queue, there is one run.
    """
    first = operands[0]
    is_few = first.ndim < 2 or math.prod(first.shape[:-1]) < _LEAST_ITEMS
    if is_few or arrays.is_compiling() or backend_of(first).numpy_views(operands) is None:
        return run(operands, False)
    outputs = run(operands, True)
    late, xp = is_unfinished(outputs), backend_of(first).xp
    if late.any():
        rest = [
            xp.broadcast_to(x, (*late.shape, x.shape[-1]))[late] if x.ndim > 1 else x
            for x in operands
        ]
        for output, part in zip(outputs, run(rest, False), strict=True):
            output[late] = part
    return outputs
