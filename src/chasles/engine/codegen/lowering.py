"""Rewriting a program into the operations that a processor has, and finding skippable work."""

from __future__ import annotations

from typing import Any

from .. import elementary
from ..graph import Node, Scalar, apply, current_graph, is_op
from ..program import RECORD, Operations, Program

_EXPANSIONS: Operations = {
    **RECORD,
    "sin": lambda x: elementary.sin_and_cos(x)[0],
    "cos": lambda x: elementary.sin_and_cos(x)[1],
    "atan2": elementary.atan2,
    "exp": elementary.exp,
    "log": elementary.log,
    "pow": elementary.power,
    "repeat": lambda body, *args: apply("repeat", lowered(body), *args),
    "stop_gradient": lambda x: x,
    "variation": lambda x: 0.0,
}


def _fused_sum(a: Any, b: Any, b_sign: int) -> Any:
    """Return a ± b, as a fused multiply-add if either term is a product."""
    # Fusing here rather than in LLVM makes it depend on the two terms alone. A value then has the
    # same bits in every layout and in the backward pass, which must repeat the forward's choices.
    if is_op(b, "mul"):
        return current_graph().node("fma", b_sign * b.args[0], b.args[1], a)
    if is_op(a, "mul"):
        return current_graph().node("fma", *a.args, b_sign * b)
    return apply("add" if b_sign > 0 else "sub", a, b)


_INSTRUCTIONS: Operations = {
    **RECORD,
    "add": lambda a, b: _fused_sum(a, b, 1),
    "sub": lambda a, b: _fused_sum(a, b, -1),
    "round": elementary.round_by_adding,
}


def lowered(program: Program) -> Program:
    if "lowered" not in program.cache:
        program.cache["lowered"] = program.rewritten(_EXPANSIONS).rewritten(_INSTRUCTIONS)
    return program.cache["lowered"]


def rare_guards(program: Program) -> dict[Node, Node]:
    """Find the nodes that matter only where a rare condition holds, and give that condition."""
    only_if: dict[Scalar, frozenset[Any]] = dict.fromkeys(program.roots, frozenset())
    guards = {}
    for node in reversed(program.nodes):
        conditions = only_if[node]
        if earlier := [c for c in conditions if c.index < node.index]:
            guards[node] = max(earlier, key=lambda c: c.index)
        for place, arg in enumerate(node.args):
            is_rare_side = node.op == "select" and place == 1 and is_op(node.args[0], "rare")
            here = conditions | {node.args[0]} if is_rare_side else conditions
            only_if[arg] = only_if.get(arg, here) & here
    return guards
