"""What to pass for a table whose names tell nothing. Each example comes from its numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from .options import NoSamplesError, option, some_of
from .table.layout import Layout
from .table.names import key_of, meaning, size_of

_USES = {
    "poses": ("rotation", "Euler angles"),
    "rates": ("gyro", "angular rates"),
    "positions": ("position", "positions alone"),
}
_QUANTITIES = {"rotation": ("turn", "angles", "rpy"), "gyro": ("gyro",), "position": ("position",)}
_NO_SAMPLE = re.compile(r"acc|vel|speed|linear|angular|cov|force|moment|mag|seq|(?<![^_])id$")


class UnknownColumnsError(NoSamplesError):
    """No columns are known to hold what `cause` names."""


def column_advice(layout: Layout, what: str, kinds: Sequence[str], rotation: str | None) -> str:
    """Say how to list the columns of each of the `kinds` that the table could hold."""
    names = layout.names
    found = f"among {some_of(names)}" if layout.is_named else f"in {layout.width} unnamed columns"
    cause = f"cannot tell which columns are {what} {found}"
    kinds = kinds if kinds[0] == "poses" else kinds[:1]
    if kinds[0] == "poses" and not (rotation and size_of(rotation) != 4):
        if advice := quaternion_advice(layout):
            return f"{cause}, but {advice}"
        cause += ", and no four in a row are a unit quaternion"
    examples = list(filter(None, (_example(layout, kind, rotation) for kind in kinds)))
    if not examples:
        return f"{cause}: it seems to hold none, or else needs {option('columns')}"
    return f"{cause}: pass the columns that you mean, as in {'; if not, '.join(examples)}"


def _example(layout: Layout, kind: str, rotation: str | None) -> str | None:
    role, what = _USES[kind]
    size = size_of(rotation) if rotation and kind == "poses" else 3
    time = [0] * (not layout.is_named and layout.width > size and _rises(layout, 0))
    free = [i for i in range(len(time), layout.width) if _may_hold(layout, i, role)]
    named = [i for i in free if layout.names and meaning(layout.names[i]).quantity == role]
    # Positions tend to come first, and angles or rates after them or after accelerations.
    start = 3 * (role != "position" and not layout.is_named and len(free) >= size + 3)
    if len(chosen := (named or free)[start : start + size]) < size - bool(named):
        return None
    text = option("columns", _listed(layout, {"time": time, role: chosen}))
    if kind == "poses" and not rotation:
        text += f" with {option('rotation', 'euler-zyx-intrinsic')}"
    return text if kind == "poses" and rotation else f"{text} for {what}"


def _may_hold(layout: Layout, column: int, role: str) -> bool:
    name = layout.names[column] if layout.names else ""
    is_open = meaning(name).quantity in ("other", "bare", "numbered", *_QUANTITIES[role])
    return bool(layout.numbers(column)) and is_open and not _NO_SAMPLE.search(key_of(name))


def _rises(layout: Layout, column: int) -> bool:
    steps = np.diff(layout.numbers(column))
    return layout.may_be_times(column) and bool((steps >= 0).all())


def _listed(layout: Layout, roles: dict[str, Sequence[int]]) -> str:
    def label(i: int) -> str:
        name = layout.names[i] if layout.is_named else ""
        is_plain = re.fullmatch(r"[^\W\d][^,;=()']*", name) and layout.names.count(name) == 1
        return name if is_plain else str(i + 1)

    ordered = sorted((x for x in roles.items() if x[1]), key=lambda x: x[1][0])
    return ",".join(f"{role}={','.join(map(label, own))}" for role, own in ordered)


def quaternion_advice(layout: Layout) -> str | None:
    """Find four columns of unit length, and without names the position and time beside them."""
    is_number = [bool(layout.numbers(i)) for i in range(min(layout.width, 200))]
    starts = [i for i in range(len(is_number) - 3) if all(is_number[i : i + 4])]
    # Beside zeros, several fours fit alike: the usual places come first.
    starts.sort(key=lambda i: (4, 3, 1, 0, i).index(i))
    start = min(starts, key=partial(norm_error, layout), default=None)
    if start is None or norm_error(layout, start) >= 0.001:
        return None
    roles: dict[str, Sequence[int]] = {"rotation": range(start, start + 4)}
    if not layout.is_named and start in (0, 1, 3, 4):
        if start >= 3 or layout.width >= start + 7:
            first = start - 3 if start >= 3 else start + 4
            roles["position"] = range(first, first + 3)
        time = 0 if start in (1, 4) else 7
        if (time == 0 or layout.width == 8) and layout.may_be_times(time):
            roles["time"] = [time]
    return (
        f"the columns {start + 1} to {start + 4} have unit length: pass "
        f"{option('columns', _listed(layout, roles))}, and {option('rotation', 'xyzw')} or 'wxyz'"
    )


def norm_error(layout: Layout, start: int) -> float:
    """Return how far four columns usually are from unit length."""
    rows = list(zip(*(layout.numbers(i) for i in range(start, start + 4)), strict=False))
    errors = np.sort(np.abs(np.linalg.norm(np.reshape(rows, (-1, 4)), axis=1) - 1))
    return float(errors[len(errors) // 2]) if len(errors) else 0.0
