"""Fitting unknown rotations and poses to measurements."""
