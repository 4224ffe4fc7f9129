"""Rotations and poses in time, the frames that they link, and their errors."""

from .comparison import Comparison, compare
from .frames import FrameGraph
from .metrics import Drift, RelativeErrors
from .trajectory import Trajectory

__all__ = ["Comparison", "Drift", "FrameGraph", "RelativeErrors", "Trajectory", "compare"]
