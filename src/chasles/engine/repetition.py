"""A while loop inside a formula. Items that have finished are masked while the others go on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .graph import Condition, Node, Scalar, apply, current_graph, is_scalar, needed_by
from .program import Operand, Program
from .scalars import like, select

State = TypeVar("State")


def repeat(step: Callable[[State], tuple[State, Condition]], start: State, limit: Scalar) -> State:
    """Take up to `limit` steps, each of which returns the next state and whether to go on.

    The state is a scalar, vector, matrix or group element, or a named tuple of such things. The
    step may use any value of the formula, and may hold further loops.

    The result has no derivative. A Newton step after the loop carries the exact one.
    """
    graph = current_graph()
    first = [select(graph.running, limit, 0.0), *scalars_of(start)]
    steps_left, *state = variables = [graph.input() for _ in first]
    # An item that has finished may share a vector with others that go on.
    checks, outer, is_running = len(graph.checks), graph.running, steps_left > 0
    graph.running = is_running
    following, goes_on = step(shaped_like(start, iter(state)))
    graph.running = outer
    if len(graph.checks) > checks:
        raise TypeError("a step cannot refuse rows: use `require` before or after the loop")
    results: list[Scalar] = [
        select(is_running & goes_on, steps_left - 1, 0.0),
        *(select(is_running, *pair) for pair in zip(scalars_of(following), state, strict=True)),
    ]
    body, captured = _body(variables, results)
    loop = apply("repeat", body, *first, *captured)
    return shaped_like(start, (apply("part", loop, i) for i in range(1, len(first))))


def _body(variables: list[Node], results: list[Scalar]) -> tuple[Program, list[Node]]:
    """Extract the loop's body, as a program of the loop variables and the values it captures.

    Its output replaces its first operand, whose first number counts the steps that are left.
    """
    inside: dict[Any, None] = dict.fromkeys(variables)
    for node in needed_by(results):
        if any(arg in inside for arg in node.args):
            inside[node] = None
    used = [*(arg for node in inside for arg in node.args), *results]
    captured = [*dict.fromkeys(x for x in used if isinstance(x, Node) and x not in inside)]

    def formula(state: list[Scalar], given: list[Scalar]) -> list[Scalar]:
        copies: dict[Any, Any] = dict(zip([*variables, *captured], [*state, *given], strict=True))
        for node in inside:
            if node.op != "input":
                copies[node] = apply(node.op, *(copies.get(arg, arg) for arg in node.args))
        return [copies.get(x, x) for x in results]

    operands = [Operand("the state", (len(variables),)), Operand("the rest", (len(captured),))]
    return Program("repeat", formula, operands, current_graph().precision), captured


def scalars_of(structure: Any) -> Iterator[Scalar]:
    if is_scalar(structure):
        yield structure
    else:
        for part in structure:
            yield from scalars_of(part)


def shaped_like(structure: Any, scalars: Iterator[Scalar]) -> Any:
    if is_scalar(structure):
        return next(scalars)
    return like(structure, [shaped_like(part, scalars) for part in structure])
