"""Auditing a user's function against the library."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ...engine.errors import one_of
from ..forms import Form
from ..report import Finding, Report
from .calling import LIBRARIES, WRAPPING, Subject
from .conversions import check_conversion
from .interpolators import check_interpolator
from .losses import check_loss
from .probes import ORDINARY

_CHECKS = {"conversion": check_conversion, "loss": check_loss, "interpolator": check_interpolator}


def audit_function(
    f: Callable[..., Any],
    takes: str,
    returns: str | None = None,
    *,
    kind: Literal["conversion", "loss", "interpolator"] | None = None,
    degrees: bool = False,
    library: Literal["numpy", "torch", "jax"] | None = None,
    dtype: Literal["float32", "float64"] | None = None,
) -> Report:
    """Call `f` on ordinary and singular inputs, and compare it with the library.

    `f` is a conversion `f(x)`, a loss `f(a, b)` or an interpolator `f(a, b, t)`. Its required
    parameters tell which, unless `kind` does. It may work on one item or on batches.

    `takes` and `returns` are names from `ch.convert`, or `9d` (any nine numbers, flat or 3×3),
    `SO3`, `SE3`, `pose-matrix`, `pose-matrix-transposed` (PyTorch3D's), `twist-rotation-first` or
    `twist-translation-first`. `returns` defaults to `takes`, and a loss needs none. `degrees` holds
    for both.

    `f` gets arrays of `library` and `dtype`, by default the first that it accepts. Gradients come
    from PyTorch or JAX, or on NumPy from differences.

    >>> ch.audit_function(lambda v: SO3.exp(v).as_matrix(), takes="rotvec", returns="matrix").ok
    True
    >>> report = ch.audit_function(lambda v: SO3.exp(v).as_xyzw(), takes="rotvec", returns="wxyz")
    >>> report.findings[0].message
    'It returns xyzw, not wxyz.'
    """
    if not callable(f):
        raise TypeError(f"expected a function, not {type(f).__name__}")
    chosen = kind or ("loss" if returns == "loss" else _kind_of(f))
    one_of("kind", chosen, tuple(_CHECKS))
    if library is not None:
        one_of("library", library, LIBRARIES)
    if dtype is not None:
        one_of("dtype", dtype, ("float32", "float64"))
    source = Form.named(takes, degrees)
    target = None if chosen == "loss" else Form.named(returns or takes, degrees)
    if source.is_pose != (target is not None and target.is_pose):
        needed = "a loss is audited on rotations" if target is None else "both must be poses"
        raise ValueError(f"cannot audit a function from {source} to {target or 'a loss'}: {needed}")
    # Singular inputs are meant to divide by zero.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        arity = list(_CHECKS).index(chosen) + 1
        subject = _in_either_layout(
            lambda x: Subject.accepting(f, arity, x, target, library, dtype), source
        )
        findings = list(_CHECKS[chosen](subject))
    if subject.takes != source:
        message, fix = f"It takes {subject.takes}, and refuses {source}.", "transpose its input"
        findings.insert(0, Finding("layout", "error", ORDINARY, message, {}, fix))
    if subject.gradient_failure:
        message = f"It cannot be differentiated on {subject.library}, so no gradient flows through."
        fix = f"to train through it, keep every step in {subject.library}"
        facts = {"cause": subject.gradient_failure}
        findings.append(Finding("no-gradient", "note", ORDINARY, message, facts, fix))
    name = getattr(getattr(f, "func", f), "__qualname__", type(f).__name__)
    return Report(f"the {chosen} {name} on {subject.library}, {subject.dtype}", findings)


def _in_either_layout(accepting: Callable[[Form], Subject], source: Form) -> Subject:
    """A function may check where a matrix has its translation, and refuse the other place."""
    try:
        return accepting(source)
    except ValueError:
        if source.shape == (4, 4):
            with contextlib.suppress(ValueError):
                return accepting(next(x for x in source.lookalikes() if x != source))
        raise


def _kind_of(f: Callable[..., Any]) -> str:
    try:
        parameters = inspect.signature(getattr(f, "forward", f)).parameters.values()
    except ValueError:
        return "conversion"
    required = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
    if required > len(_CHECKS):
        raise ValueError(
            f"the function needs {required} arguments: expected x; a, b; or a, b, t. {WRAPPING}"
        )
    return list(_CHECKS)[max(required, 1) - 1]
