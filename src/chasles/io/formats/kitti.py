"""KITTI odometry: [R t] row by row, from the left camera to the first frame, in metres.

From the readme of the odometry development kit.
KITTI-360 and many programs put a frame number or a time first, and some add the row 0 0 0 1.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..options import Options, option
from ..profile import Choice, Profile
from ..table.layout import Layout

_WIDTHS = (12, 13, 16, 17)


def _places(layout: Layout, gyro: bool = False) -> Choice | None:
    if gyro:
        return None
    if layout.width not in _WIDTHS:
        raise ValueError(f"kitti has 12 or 13 columns, but this file has {layout.width}")
    lead = layout.width % 2
    if layout.width > 13 and any(any(layout.numbers(lead + i)) for i in (12, 13, 14)):
        raise ValueError("the matrix's fourth row is not 0 0 0 1, so it may be transposed")
    matrix = np.arange(12).reshape(3, 4) + lead
    places = Choice("matrix", matrix[:, :3].ravel().tolist(), matrix[:, 3].tolist(), [])
    if not lead:
        return places
    is_frame = all(x % 1 == 0 and 0 <= x < 1e9 for x in layout.numbers(0))
    return replace(places, frame=[0]) if is_frame else replace(places, time=[0])


def _fits(layout: Layout, options: Options) -> bool:
    if layout.is_named or layout.width not in _WIDTHS or options.rotation not in (None, "matrix"):
        return False
    if has_matrices(layout):
        return True
    lead = layout.width % 2
    for start, position in [(lead, lead + 9), (lead + 3, lead)] * (layout.width < 16):
        if _is_rotation(layout, list(range(start, start + 9))):
            matrix = start + 1 + np.arange(9).reshape(3, 3)
            by_rows, by_columns = (",".join(map(str, x.flat)) for x in (matrix, matrix.T))
            columns = f"position={position + 1},{position + 2},{position + 3},rotation={by_rows}"
            columns = "time=1," * (lead and layout.may_be_times(0)) + columns
            raise ValueError(
                f"of {layout.width} unnamed columns, {start + 1} to {start + 9} are a rotation "
                f"matrix, unlike in KITTI: pass {option('rotation', 'matrix')} and "
                f"{option('columns', columns)}, or {by_columns} if it is stored column by column"
            )
    return layout.width == 12


def has_matrices(layout: Layout) -> bool:
    columns = [layout.width % 2 + 4 * row + i for row in range(3) for i in range(3)]
    return layout.width in _WIDTHS and _is_rotation(layout, columns)


def _is_rotation(layout: Layout, columns: list[int]) -> bool:
    matrix = np.reshape([layout.numbers(i)[-1:] or [0] for i in columns], (3, 3))
    return bool(np.abs(matrix @ matrix.T - np.eye(3)).max() < 0.01)


PROFILE = Profile(
    "kitti",
    fits=_fits,
    up="-y",
    stated=("[R t] row by row",),
    units={"time": "s", "position": "m"},
    places=_places,
    keeps_lost=True,
    written_as="kitti",
)
