"""TUM: seconds, a position in metres, and a quaternion with its scalar last.

The format of the ground truth in the TUM RGB-D dataset, whose files name these columns.
"""

from __future__ import annotations

import re

from ..advice import norm_error, quaternion_advice
from ..options import Options, option
from ..profile import Choice, Profile
from ..table.layout import Layout
from ..table.names import key_of, split_unit
from .kitti import has_matrices

_NAMES = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def _fits(layout: Layout, options: Options) -> bool:
    if layout.is_named:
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
        likelier, other = ("euroc", "tum") if layout.separator == "," else ("tum", "euroc")
        raise ValueError(
            "eight unnamed columns with such large times may be EuRoC (wxyz) or TUM (xyzw): "
            f"pass {option('format', likelier)} or {other!r}"
        )
    return norm_error(layout, 4) <= 2


def time_position_quaternion(layout: Layout, order: str) -> Choice:
    if layout.width < 8:
        raise ValueError(f"the format has 8 columns, but this file has {layout.width}")
    if has_matrices(layout):
        cause = f"the {layout.width} columns hold a matrix [R t], and no quaternion"
        raise ValueError(f"{cause}: pass {option('format', 'kitti')}")
    _refuse_other_order(layout)
    return Choice(order, [4, 5, 6, 7], [1, 2, 3], [0])


def _refuse_other_order(layout: Layout) -> None:
    if norm_error(layout, 4) > 0.01 and (advice := quaternion_advice(layout)):
        raise ValueError(f"of {layout.width} unnamed columns, unlike in TUM and EuRoC, {advice}")


PROFILE = Profile(
    "tum",
    sign=r"(?m)^# *timestamp tx ty tz qx qy qz qw *$",
    fits=_fits,
    units={"time": "s", "position": "m", "gyro": "rad/s"},
    places=lambda layout, gyro: None if gyro else time_position_quaternion(layout, "xyzw"),
    written_as="tum",
)
