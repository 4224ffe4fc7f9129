"""Reading and writing files. Arrow and rosbags are imported only when a file needs them."""

from ..trajectories.positions import Positions
from .reading import read, read_frames, read_gyro, read_positions, read_recording
from .recording import Gyro, Recording

__all__ = [
    "Gyro",
    "Positions",
    "Recording",
    "read",
    "read_frames",
    "read_gyro",
    "read_positions",
    "read_recording",
]
