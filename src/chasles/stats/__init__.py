"""Means and distributions on the groups."""

from .distributions import IsotropicGaussian, MatrixFisher
from .fusion import fuse
from .gaussian import Gaussian
from .means import mean, median

__all__ = ["Gaussian", "IsotropicGaussian", "MatrixFisher", "fuse", "mean", "median"]
