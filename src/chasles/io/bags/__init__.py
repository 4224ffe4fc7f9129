"""Logs of messages on topics: ROS 1, ROS 2 and MCAP bags, and PX4's ULog."""

from .messages import contents, read_bag, read_transforms
from .ulog import read_ulog

__all__ = ["contents", "read_bag", "read_transforms", "read_ulog"]
