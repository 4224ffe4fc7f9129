"""Sensor Logger, the phone app: one file for each sensor.

https://github.com/tszheichoi/awesome-sensor-logger, UNITS.md.
"""

from __future__ import annotations

from ..profile import Profile

PROFILE = Profile(
    "sensor-logger",
    sign=r"seconds_elapsed\b",
    units={"time": "ns", "gyro": "rad/s"},
)
