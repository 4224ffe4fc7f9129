"""Robots and skeletons: URDF and BVH."""
