"""The vocabulary of formulas: what they may do with scalars, beyond Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, TypeVar

from .graph import Condition, Precision, Scalar, apply, current_graph, is_scalar

T = TypeVar("T")
U = TypeVar("U")


def precision() -> Precision:
    """Return the float type being traced."""
    return current_graph().precision


def require(condition: Condition, cause: str) -> None:
    """Refuse the rows where the condition fails. Word it so that NaN fails too."""
    current_graph().checks.append((condition, cause))


def select(condition: Condition, a: T, b: T) -> T:
    """Take `a` where the condition holds, else `b`, of two scalars or like structures.

    Both sides are differentiated, so both must be finite: see `guarded`.
    """
    first: Any = a
    second: Any = b
    if is_scalar(first):
        return apply("select", condition, first, second)
    return like(first, (select(condition, *pair) for pair in zip(first, second, strict=True)))


def like(structure: Any, parts: Iterable[Any]) -> Any:
    """Build a vector, matrix, group element, named tuple or list of the same kind from parts."""
    kind = type(structure)
    if kind in (list, tuple):
        return kind(parts)
    return kind(*parts) if isinstance(structure, tuple) else structure.rebuilt(parts)


def guarded(
    condition: Condition, function: Callable[[T], U], x: T, *, safe: T, otherwise: Any
) -> U:
    """Take `function(x)` where the condition holds, showing it only `safe` elsewhere.

    That keeps the value and derivatives of the side not taken finite.
    """
    return select(condition, function(select(condition, x, safe)), otherwise)


def rare(condition: Condition) -> Condition:
    """Mark a condition as seldom true: compiled code skips the work that only it selects."""
    return apply("rare", condition)


def equal(a: Scalar, b: Scalar) -> Condition:
    return apply("eq", a, b)


def not_(condition: Condition) -> Condition:
    return apply("not", condition)


def maximum(*values: Scalar) -> Scalar:
    return reduce(lambda a, b: select(a > b, a, b), values)


def minimum(*values: Scalar) -> Scalar:
    return reduce(lambda a, b: select(a < b, a, b), values)


def clip(x: Scalar, lower: Scalar, upper: Scalar) -> Scalar:
    """Keep a number within limits. NaN stays NaN."""
    return select(x < lower, lower, select(x > upper, upper, x))


def sign(x: Scalar) -> Scalar:
    """Return -1 below zero and otherwise 1, also at zero."""
    return select(x < 0, -1.0, 1.0)


def _primitive(op: str) -> Callable[..., Scalar]:
    return lambda *args: apply(op, *args)


sqrt = _primitive("sqrt")
sin = _primitive("sin")
cos = _primitive("cos")
atan2 = _primitive("atan2")
exp = _primitive("exp")
log = _primitive("log")
power = _primitive("pow")
# The nearest integer, for arguments below 1 / (2 eps).
nearest_integer = _primitive("round")
# The value of x, with no derivative.
stop_gradient = _primitive("stop_gradient")
# Zero, with the derivative of x. Work done on it costs nothing until a derivative is taken.
variation = _primitive("variation")
