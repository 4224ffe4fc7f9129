"""BOP's results: an object's pose in the camera's frame, with R row by row and t in mm.

`load_bop_results` in https://github.com/thodan/bop_toolkit. The last column is how long the
method ran, and no clock.
"""

from __future__ import annotations

import re

from ..profile import Choice, Profile
from ..table.layout import Layout

_NAMES = ["scene_id", "frame", "obj_id", "score", *(f"R[{i}]" for i in range(9))]
_NAMES += ["t[0]", "t[1]", "t[2]", "runtime"]
_SIGN = r"scene.id\W+im.id\W+obj.id\W+score\W+r\W+t\b"


def _unpack(lines: bytes) -> bytes:
    if b";" in lines or b"\t" in lines:
        lines = lines.replace(b",", b".")
    return re.sub(rb"[ \t]*[ \t,;][ \t]*", b",", lines.translate(None, b'"[]'))


def _places(layout: Layout, gyro: bool) -> Choice | None:
    if len(layout.sample[0]) not in (16, 17):
        raise ValueError("a row of BOP results has nine numbers for R and three for t")
    return None if gyro else Choice("matrix", list(range(4, 13)), [13, 14, 15], [], [1])


PROFILE = Profile(
    "bop",
    sign=_SIGN + r"|\A(\d+,){3}[-+.\de]+,([-+.\de]+ ){8}[-+.\de]+,([-+.\de]+ ){2}",
    stated=("from the object to the camera; a sensor is SCENE:OBJECT",),
    units={"position": "mm"},
    places=_places,
    sensor=(0, 2),
    retitle=lambda text: re.sub(f"(?i){_SIGN}.*", ",".join(_NAMES), text, count=1),
    blocks=lambda source: map(_unpack, source.blocks()),
)
