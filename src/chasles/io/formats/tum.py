"""TUM: seconds, a position in metres, and a quaternion with its scalar last.

The format of the ground truth in the TUM RGB-D dataset, whose files name these columns.
"""

from __future__ import annotations

import re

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
    if _norm_error(layout, 4) <= 0.01:
        return
    first, last = "time=1," * layout.may_be_times(0), ",time=8" * layout.may_be_times(7)
    for start, columns in [
        (1, f"{first}rotation=2,3,4,5,position=6,7,8"),
        (0, f"rotation=1,2,3,4,position=5,6,7{last}"),
        (3, f"position=1,2,3,rotation=4,5,6,7{last}"),
    ]:
        if _norm_error(layout, start) < 0.001:
            raise ValueError(
                f"of {layout.width} unnamed columns, {start + 1} to {start + 4} have unit length "
                f"and 5 to 8 do not, unlike in TUM and EuRoC: pass {option('columns', columns)}, "
                f"and {option('rotation', 'xyzw')} or 'wxyz'"
            )


def _norm_error(layout: Layout, start: int) -> float:
    rows = list(zip(*(layout.numbers(i) for i in range(start, start + 4)), strict=False))
    errors = np.sort(np.abs(np.linalg.norm(np.reshape(rows, (-1, 4)), axis=1) - 1))
    return float(errors[len(errors) // 2]) if len(errors) else 0.0


PROFILE = Profile(
    "tum",
    fits=_fits,
    stated=("seconds, metres, and the quaternion as xyzw",),
    units={"time": "s", "position": "m", "gyro": "rad/s"},
    places=lambda layout, gyro: None if gyro else time_position_quaternion(layout, "xyzw"),
    written_as="tum",
)
