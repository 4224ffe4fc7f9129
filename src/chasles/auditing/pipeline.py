"""Recording the conversions that a block of code makes."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from ..engine import arrays
from ..engine.arrays import Array, to_numpy
from ..engine.kernel import observing
from ..formulas.representations import known_name
from .report import Report
from .stages import Conversion, Recorder

_PACKAGE = str(Path(__file__).parents[1])
_GROUPS = str(Path(_PACKAGE, "groups"))


@contextmanager
def audit_pipeline() -> Iterator[Report]:
    """Record each conversion that the block makes through the library, on any thread.

    The report is complete when the block ends. Its `tables` hold the `"stages"`, one for each
    conversion in the source, and the `"boundaries"`, where one stage's numbers enter another.
    Outside the block, the library runs without any of this code.

    >>> with ch.audit_pipeline() as report:
    ...     q = SO3.from_rotvec([0.1, 0.2, 0.3]).as_xyzw()
    ...     r = SO3.from_wxyz(q)
    >>> [finding.code for finding in report.errors]
    ['quaternion-order']
    """
    report, recorder, lock = Report("the pipeline"), Recorder(), threading.RLock()

    def record(label: tuple[str, str, bool], operands: Sequence[Array], result: Any) -> None:
        if where := _users_line(sys._getframe(2)):
            source, target = map(_usual_name, label[:2])
            numbers = _numbers(operands), _numbers(result)
            with lock:
                recorder.add(Conversion(where, source, target, label[2], *numbers))

    try:
        with observing(record):
            yield report
    finally:
        with lock:
            recorder.fill(report)


def _usual_name(name: str) -> str:
    """Spell a representation as `ch.convert` lists it, if it is one of those."""
    try:
        return known_name(name)
    except ValueError:
        return name


def _users_line(frame: FrameType | None) -> str | None:
    """Return the line that called a method, unless the library did so for its own purposes."""
    while frame is not None and frame.f_code.co_filename.startswith(_GROUPS):
        frame = frame.f_back
    if frame is None or Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        return None
    path = Path(frame.f_code.co_filename)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return f"{path}:{frame.f_lineno}"


def _numbers(parts: Any) -> Array | None:
    """Return the values of one array. A traced array has none, and several have no one form."""
    if isinstance(parts, tuple | list):
        if len(parts) != 1:
            return None
        (parts,) = parts
    try:
        values = arrays.unify([to_numpy(parts)])[1][0]
    except (TypeError, RuntimeError):
        return None
    return values.astype(float) if math.prod(values.shape) else None
