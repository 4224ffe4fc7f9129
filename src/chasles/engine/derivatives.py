"""Automatic differentiation of a graph, in forward and reverse mode, from one table of rules.

See Griewank and Walther, "Evaluating Derivatives" (2008), chapter 3. The derivatives are further
nodes of the graph, so they can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .graph import BOOLEAN_OPS, Node, Scalar, apply, current_graph, needed_by
from .scalars import cos, log, select, sign, sin

_CONSTANT_OPS = BOOLEAN_OPS | {"input", "round", "stop_gradient", "repeat", "part"}

# For result r and arguments a and b: each argument's partial derivative, times d.
_RULES: dict[str, tuple[Any, ...]] = {
    "add": (lambda d, r, a, b: d, lambda d, r, a, b: d),
    "sub": (lambda d, r, a, b: d, lambda d, r, a, b: -d),
    "mul": (lambda d, r, a, b: d * b, lambda d, r, a, b: d * a),
    "div": (lambda d, r, a, b: d / b, lambda d, r, a, b: -(d / b * r)),
    "neg": (lambda d, r, a: -d,),
    "abs": (lambda d, r, a: d * sign(a),),
    "sqrt": (lambda d, r, a: d * (0.5 / r),),
    "sin": (lambda d, r, a: d * cos(a),),
    "cos": (lambda d, r, a: -(d * sin(a)),),
    "exp": (lambda d, r, a: d * r,),
    "log": (lambda d, r, a: d / a,),
    "pow": (lambda d, r, a, b: d * b * (r / a), lambda d, r, a, b: d * r * log(a)),
    "atan2": (
        lambda d, r, y, x: d * (x / (x * x + y * y)),
        lambda d, r, y, x: -(d * (y / (x * x + y * y))),
    ),
    "select": (
        None,
        lambda d, r, condition, a, b: select(condition, d, 0.0),
        lambda d, r, condition, a, b: select(condition, 0.0, d),
    ),
    "variation": (lambda d, r, a: d,),
}


def _edges(node: Node) -> Iterator[tuple[Node, Any]]:
    if node.op not in _CONSTANT_OPS:
        for arg, rule in zip(node.args, _RULES[node.op], strict=True):
            if rule and isinstance(arg, Node):
                yield arg, rule


def push_forward(results: Iterable[Scalar], tangents: Mapping[Any, Scalar]) -> list[Scalar]:
    """Forward mode: differentiate along the direction that `tangents` gives some nodes."""
    results, known = list(results), dict(tangents)
    for node in needed_by(results):
        if node in known:
            continue
        if node.op == "select":
            condition, a, b = node.args
            known[node] = select(condition, known.get(a, 0.0), known.get(b, 0.0))  # type: ignore[arg-type]
        else:
            known[node] = sum(rule(known[arg], node, *node.args) for arg, rule in _edges(node))
    return [known.get(result, 0.0) for result in results]


def derivative_along(
    function: Callable[[list[Scalar]], Iterable[Scalar]],
    point: Iterable[Scalar],
    direction: Iterable[Scalar],
) -> list[Scalar]:
    """Differentiate a function inside a formula, at a point and along a direction."""
    # The point may hold constants, or nodes that are used elsewhere, so unknowns stand in for it.
    actual: dict[Scalar, Scalar] = {current_graph().input(): x for x in point}
    results = push_forward(function(list(actual)), dict(zip(actual, direction, strict=True)))
    for node in needed_by(results):
        if node.op != "input":
            actual[node] = apply(node.op, *(actual.get(arg, arg) for arg in node.args))
    return [actual.get(x, x) for x in results]


def pull_back(
    results: Iterable[Scalar], cotangents: Iterable[Scalar], sources: Iterable[Scalar]
) -> list[Scalar]:
    """Reverse mode: differentiate the sum of results times cotangents by each source."""
    results = list(results)
    totals: dict[Scalar, Scalar] = {}
    for result, cotangent in zip(results, cotangents, strict=True):
        totals[result] = totals.get(result, 0.0) + cotangent
    for node in reversed(needed_by(results)):
        if node in totals:
            for arg, rule in _edges(node):
                totals[arg] = totals.get(arg, 0.0) + rule(totals[node], node, *node.args)
    return [totals.get(source, 0.0) for source in sources]
