"""Movella (Xsens) DOT's export. Synced sensors share SampleTimeFine, but not PacketCounter.

The units are those of "Xsens DOT BLE Services Specifications", document XD0506P. XsensDotLogger in
the DOT SDK writes the titles.
"""

from __future__ import annotations

from ..profile import Profile

PROFILE = Profile(
    "movella-dot",
    sign=r"(?s)(device.?tag:|sync.?status:|\Asep=,\s*packetcounter).*\bsample.?time.?fine\b",
    units={"gyro": "deg/s", "angle": "deg", "ticks": "us"},
    rotations={"angles": "euler-zyx-intrinsic"},
)
