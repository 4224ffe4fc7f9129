"""A self-test that a device runs compiled code correctly, before its first use."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import FLOAT32
from .program import Operand, Program
from .replay import library_operations, replay
from .scalars import sin, sqrt


def _formula(v: list[Any], w: list[Any]) -> tuple[Any, Any]:
    return [a * b + sin(a) for a in v for b in w], sqrt(v[0] * v[0] + w[1])


def passes(route: str, run: Callable[..., Any]) -> bool:
    """Compare `run`, from a program and NumPy arrays to its outputs, with the replay.

    The probe has a broadcast operand, a huge angle, a wide and a narrow output, and an odd count.
    """
    program = Program("probe", _formula, [Operand("v", (3,)), Operand("w", (2,))], FLOAT32)
    v = np.geomspace(0.1, 1e6, 3 * 201, dtype=np.float32).reshape(-1, 3)
    w = np.array([0.0, 2.0], np.float32)
    expected = replay(program, library_operations(np, np.float32, np.asarray), [[*v.T], [*w]])
    failures: list[str] = []

    def attempt() -> None:
        try:
            for actual, scalars in zip(run(program, v, w), expected, strict=True):
                if not np.allclose(np.transpose(actual), scalars, 1e-5, 1e-5):
                    failures.append("its results were wrong")
        except Exception as error:
            failures.append(f"{type(error).__name__}: {error}")

    # A new thread is outside whatever traces, modes and streams the caller is in.
    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
    if failures:
        message = f"chasles cannot use {route}, and takes a slower route: {failures[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return not failures
