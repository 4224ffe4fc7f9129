"""PyTorch modules for learning and optimising rotations and poses."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("chasles.nn needs PyTorch: pip install torch") from error

from .heads import FisherHead, PoseHead, RotationHead
from .parameter import GroupParameter

__all__ = ["FisherHead", "GroupParameter", "PoseHead", "RotationHead"]
