"""`rostopic echo -p`: a column for each field of a ROS message, in SI units (REP 103).

`_str_plot_fields` in rostopic's source, and the definitions in geometry_msgs and sensor_msgs.
"""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from ..profile import Derived, Profile
from ..recording import Recording
from ..table.layout import Layout
from ..table.names import key_of, meaning


def _cells(layout: Layout, field: str) -> list[int]:
    found = (re.fullmatch(rf"(?:.*_)?{field}_covariance_?(\d\d?)", key_of(x)) for x in layout.names)
    return [i for _, i in sorted((int(x[1]), i) for i, x in enumerate(found) if x)]


def _covariance(layout: Layout, has_position: bool) -> Derived | None:
    if has_position and len(columns := _cells(layout, "pose")) == 36:
        return Derived(columns, lambda x: np.roll(x.reshape(-1, 6, 6), 3, axis=(1, 2)))
    if not has_position and len(columns := _cells(layout, "orientation")) == 9:
        return Derived(columns, lambda x: x.reshape(-1, 3, 3))
    return None


def _lost(layout: Layout, values: list[int]) -> Derived | None:
    """An IMU starts the covariance of what it does not measure with -1. So does GPS its status."""
    quantity = meaning(layout.names[values[0]]).quantity if layout.names else ""
    if quantity == "map":
        marks = [i for i, x in enumerate(layout.names) if x.endswith("status.status")]
    else:
        marks = _cells(layout, "angular_velocity" if quantity == "gyro" else "orientation")
    return Derived(marks[:1], lambda x: x[:, 0] == -1) if marks else None


def _finish(rows: Recording) -> Recording:
    """In an IMU's messages, a covariance of zeros means that it is unknown."""
    if rows.covariances is None or rows.positions is not None:
        return rows
    from ..bags.samples import known_covariances

    covariances, remarks = known_covariances(rows.covariances, rows.covariances.any((1, 2)))
    return replace(rows, covariances=covariances, remarks=rows.remarks + remarks)


PROFILE = Profile(
    "rostopic",
    sign=r"%time\b|\bheader\.stamp\b",
    units={"time": "ns", "position": "m", "gyro": "rad/s"},
    lost=_lost,
    covariance=_covariance,
    finish=_finish,
)
