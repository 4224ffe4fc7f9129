"""An IMU's samples, as a reader returns them."""

from __future__ import annotations

from typing import NamedTuple

from ..engine.arrays import Array
from ..trajectories import clock


class ImuLog(NamedTuple):
    """Readings (N, 3) along the sensor's own axes, at int64 nanoseconds (N,).

    `gyro` is in rad/s, and `accel` in m/s², which is +9.81 upwards at rest. `mag` is in the file's
    own unit, NaN where there is no reading, or None.

    >>> ch.imu.ImuLog(np.array([0, 10**7]), np.zeros((2, 3)), np.tile([0, 0, 9.81], (2, 1)))
    <ImuLog of 2 samples of gyro and accel>
    """

    times_ns: Array
    gyro: Array
    accel: Array
    mag: Array = None

    @property
    def seconds(self) -> Array:
        """The samples' times (N,) in seconds."""
        return clock.to_seconds(self.times_ns)

    def __repr__(self) -> str:
        sensors = "gyro and accel" if self.mag is None else "gyro, accel and mag"
        return f"<ImuLog of {len(self.times_ns)} samples of {sensors}>"
