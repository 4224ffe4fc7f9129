"""Movella (Xsens) DOT's export. Synced sensors share SampleTimeFine, but not PacketCounter.

Movella, "DOT User Manual"; XsensDotLogger in the DOT SDK writes the titles.
"""

from __future__ import annotations

from ..table.profile import Profile

PROFILE = Profile(
    "movella-dot",
    sign=r"(?s)(devicetag:|syncstatus:|\Asep=,\s*packetcounter).*\bsampletimefine\b",
    stated=("a tick is 1 µs, angles are intrinsic zyx in degrees, and rates are in deg/s",),
    units={"gyro": "deg/s", "angle": "deg", "ticks": "us"},
    rotations={"angles": "euler-zyx-intrinsic"},
)
