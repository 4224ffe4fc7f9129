"""Inertial sensors: orientation, and preintegration between keyframes."""

from .sensors.log import ImuLog
from .sensors.orientation import Orientation, orientation
from .sensors.preintegration import Increments, preintegrate
from .sensors.tracker import Tracker

__all__ = ["ImuLog", "Increments", "Orientation", "Tracker", "orientation", "preintegrate"]
