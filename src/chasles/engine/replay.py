"""Running a program with an array library's own operations: for export, and on other devices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .graph import LIBRARY_FUNCTIONS, OPERATORS
from .program import Operations, Program


def library_operations(
    xp: Any, constant: Callable[[float], Any], stop_gradient: Callable[[Any], Any]
) -> Operations:
    def array(x: Any) -> Any:
        return constant(x) if isinstance(x, float | int) else x

    def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: function(*[array(arg) for arg in args])

    return {
        **OPERATORS,
        **{name: on_arrays(getattr(xp, name)) for name in LIBRARY_FUNCTIONS},
        "div": on_arrays(operator.truediv),
        "not": operator.invert,
        # The slope at zero must be 1, as in compiled code, to agree with `sign`.
        "abs": lambda x: xp.where(x < 0, -x, x),
        "round": lambda x: xp.round(stop_gradient(x)),
        "select": lambda condition, a, b: xp.where(condition, array(a), array(b)),
        "stop_gradient": stop_gradient,
        "variation": lambda x: x - stop_gradient(x),
        "part": operator.getitem,
        "array": array,
    }


def replay(
    program: Program, operations: Operations, inputs: Sequence[Sequence[Any]]
) -> list[list[Any]]:
    """Map each input's scalars, as arrays over the batch, to each output's."""
    results = program.results(program.evaluate(operations, inputs))
    return [[operations["array"](x) for x in item.scalars] for item in results]
