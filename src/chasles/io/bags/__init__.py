"""ROS 1, ROS 2 and MCAP bags."""

from .messages import contents, read_bag, read_transforms

__all__ = ["contents", "read_bag", "read_transforms"]
