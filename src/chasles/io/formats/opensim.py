"""OpenSim's .sto of orientations: seconds, then a cell of w,x,y,z for each sensor.

STOFileAdapter.h and DelimFileAdapter.h in https://github.com/opensim-org/opensim-core.
"""

from __future__ import annotations

import re

from ..profile import Profile

_NAMES = re.compile(r"(?ims)\A(.*?^endheader\s*\n)([^\n]*)")


def _retitle(text: str) -> str:
    if not (found := _NAMES.match(text)):
        raise ValueError("the line 'endheader' is missing")
    time, *sensors = found[2].strip().split("\t")
    names = [time, *(f"{sensor} q{part}" for sensor in sensors for part in "wxyz")]
    return re.sub(r"(?m)^(?=.)", "# ", found[1]) + "\t".join(names) + text[found.end() :]


PROFILE = Profile(
    "opensim",
    sign=r"(?m)^datatype *= *quaternion\b",
    stated=("seconds, and each quaternion as wxyz",),
    units={"time": "s"},
    retitle=_retitle,
    blocks=lambda source: (x.replace(b'"', b"").replace(b",", b"\t") for x in source.blocks()),
)
