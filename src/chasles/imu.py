"""Inertial sensors: orientation, and preintegration between keyframes."""

from .sensors.log import ImuLog
from .sensors.orientation import Orientation, Tracker, orientation
from .sensors.preintegration import Increments, preintegrate

__all__ = ["ImuLog", "Increments", "Orientation", "Tracker", "orientation", "preintegrate"]
