"""APDM Motion Studio's CSV of format 7: a row of sensors, one of quantities, and one of axes.

As OpenSim reads it: APDMDataReader.cpp in https://github.com/opensim-org/opensim-core.
"""

from __future__ import annotations

import re

from ..profile import Profile

PROFILE = Profile(
    "apdm",
    sign=r"\A\W*format=\d+\b",
    units={"time": "us", "gyro": "rad/s"},
    retitle=lambda text: re.sub(r"(?i)format=\d+", "", text, count=1),
)
