"""TUM: seconds, a position in metres, and a quaternion with its scalar last.

The format of the ground truth in the TUM RGB-D dataset, whose files name these columns.
"""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from ..options import Options, option
from ..profile import Choice, Profile
from ..table.layout import Layout
from ..table.names import key_of, split_unit
from .kitti import has_matrices

_NAMES = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def _fits(layout: Layout, options: Options) -> bool:
    if layout.names:
        return [key_of(split_unit(name)[0]) for name in layout.names[1:8]] == _NAMES
    if layout.width != 8 or options.rotation not in (None, "wxyz", "xyzw"):
        return False
    _refuse_other_order(layout)
    if not layout.may_be_times(0):
        return False
    if options.rotation:
        return True
    if re.search(r"(?i)w\W*q?x\W*q?y\W*q?z|scalar.first", layout.preamble):
        raise ValueError(
            "the columns look like TUM's (xyzw), but the text above them speaks of wxyz: "
            f"pass {option('rotation', 'wxyz')} or 'xyzw'"
        )
    if max(layout.numbers(0), default=0) > 1e10:
        raise ValueError(
            "eight unnamed columns with such large times may be EuRoC (wxyz) or TUM (xyzw): "
            f"pass {option('format', 'euroc')} or 'tum'"
        )
    return _norm_error(layout, 4) <= 2


def time_position_quaternion(layout: Layout, order: str) -> Choice:
    if layout.width < 8:
        raise ValueError(f"the format has 8 columns, but this file has {layout.width}")
    if has_matrices(layout):
        cause = f"the {layout.width} columns hold a matrix [R t], and no quaternion"
        raise ValueError(f"{cause}: pass {option('format', 'kitti')}")
    _refuse_other_order(layout)
    return Choice(order, [4, 5, 6, 7], [1, 2, 3], [0])


def _refuse_other_order(layout: Layout) -> None:
    if _norm_error(layout, 4) > 0.01 and (advice := quaternion_advice(layout)):
        raise ValueError(f"unlike in TUM and EuRoC, {advice}")


def quaternion_advice(layout: Layout) -> str | None:
    """Find four columns of unit length, and suggest the position and the time beside them."""
    starts = [start for start in (4, 3, 1, 0) if all(map(layout.numbers, range(start, start + 4)))]
    start = min(starts, key=partial(_norm_error, layout), default=None)
    if start is None or _norm_error(layout, start) >= 0.001:
        return None
    roles = {"rotation": range(start, start + 4)}
    if start >= 3 or layout.width >= start + 7:
        roles["position"] = range(start - 3, start) if start >= 3 else range(start + 4, start + 7)
    time = 0 if start in (1, 4) else 7
    if (time == 0 or layout.width == 8) and layout.may_be_times(time):
        roles["time"] = range(time, time + 1)
    ordered = sorted(roles.items(), key=lambda x: x[1][0])
    columns = ",".join(f"{role}={','.join(str(i + 1) for i in own)}" for role, own in ordered)
    return (
        f"of {layout.width} unnamed columns, {start + 1} to {start + 4} have unit length: pass "
        f"{option('columns', columns)}, and {option('rotation', 'xyzw')} or 'wxyz'"
    )


def _norm_error(layout: Layout, start: int) -> float:
    rows = list(zip(*(layout.numbers(i) for i in range(start, start + 4)), strict=False))
    errors = np.sort(np.abs(np.linalg.norm(np.reshape(rows, (-1, 4)), axis=1) - 1))
    return float(errors[len(errors) // 2]) if len(errors) else 0.0


PROFILE = Profile(
    "tum",
    sign=r"(?m)^# *timestamp tx ty tz qx qy qz qw *$",
    fits=_fits,
    units={"time": "s", "position": "m", "gyro": "rad/s"},
    places=lambda layout, gyro: None if gyro else time_position_quaternion(layout, "xyzw"),
    written_as="tum",
)
