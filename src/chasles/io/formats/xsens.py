"""Xsens MT Manager's ASCII export, whose titles start with //.

The orientations are those of Xsens's "MTi and MTx User Manual", document MT0100P. The ticks are
as in https://docs.rs/xsens-mti, under SampleTimeFine.
"""

from __future__ import annotations

from ..profile import Profile

PROFILE = Profile(
    "xsens",
    sign=r"(?s)\A\W*//.*(\bpacketcounter\b|\bcounter\b.*\b(acc|gyr|quat)_x\b)|quat_q0\b",
    units={"gyro": "rad/s", "angle": "deg", "ticks": "100us"},
    rotations={"rpy": "euler-zyx-intrinsic", "numbered": "wxyz"},
)
