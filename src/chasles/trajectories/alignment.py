"""Moving an estimate into its reference's world."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import InvalidItemError
from ..formulas.element import Element
from ..formulas.linear import Mat
from ..groups.generic import group_kernel, number, tangent_matrix, value
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .trajectory import Trajectory

ALIGNMENTS = ("best", "yaw", "first", "none")
# Below this share of the whole, a sum of products is rounding error.
_NEGLIGIBLE = 1e-12


def fitted(a: Any, b: Any, kind: str, scaled: bool, by_orientations: bool) -> tuple[Any, float]:
    """Return the motion and the scale that bring poses or rotations `a` nearest to `b`.

    "best" is the least-squares fit of Umeyama (1991), and for rotations their chordal mean.
    What the positions leave open is settled `by_orientations`, or else by the least turn.
    """
    if kind == "none":
        return a.identity(), 1.0
    if kind == "first":
        return b[0] @ a[0].inv(), 1.0
    if isinstance(a, SO3):
        return (_nearest_yaw if kind == "yaw" else SO3.nearest)(_mean_rotation(a, b)), 1.0
    source, target = a.translation, b.translation
    if kind == "best" and len(a) > 2:
        try:
            if not scaled:
                return SE3.align(source, target), 1.0
            pose, factor = SE3.align_scaled(source, target)
            return pose, float(factor)
        except InvalidItemError:
            pass

    def preferred() -> Array:
        return _mean_rotation(a.rotation, b.rotation) if by_orientations else np.eye(3)

    centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    # Less the first point before the mean, so that a body at rest gives exact zeros.
    source, target = (p - p[0] - (p - p[0]).mean(axis=0) for p in (source, target))
    cross_covariance = target.T @ source
    if kind == "best":
        rotation = _rotation_of_collinear(cross_covariance, preferred())
    elif math.hypot(*_sine_and_cosine(cross_covariance)) > _NEGLIGIBLE * np.linalg.norm(
        cross_covariance
    ):
        rotation = _nearest_yaw(cross_covariance)
    else:
        rotation = _nearest_yaw(preferred())
    scale = _scale(rotation, cross_covariance, source) if scaled else 1.0
    return SE3.from_parts(rotation, target_centre - rotation.apply(scale * centre)), scale


def _mean_rotation(a: SO3, b: SO3) -> Array:
    return (b @ a.inv()).as_matrix().mean(axis=0)


def _sine_and_cosine(m: Array) -> tuple[float, float]:
    return m[1, 0] - m[0, 1], m[0, 0] + m[1, 1]


def _nearest_yaw(m: Array) -> SO3:
    """Return the turn R about z that maximises tr(Rᵀm) (Zhang and Scaramuzza, 2018)."""
    return SO3.about_z(math.atan2(*_sine_and_cosine(m)))


def _rotation_of_collinear(cross_covariance: Array, turn: Array) -> SO3:
    """Of the best fits of positions on a line, or at a point, take the one nearest to `turn`."""
    u, spread, vt = np.linalg.svd(cross_covariance)
    if spread[0] > 0:
        across_target, across_source = u[:, 1:] @ u[:, 1:].T, vt[1:].T @ vt[1:]
        turn = 2 * np.outer(u[:, 0], vt[0]) + across_target @ turn @ across_source
    return SO3.nearest(turn)


def _scale(rotation: SO3, cross_covariance: Array, source: Array) -> float:
    if not cross_covariance.any():
        raise ValueError("a trajectory does not move, so there is no scale to find")
    agreement = np.vdot(rotation.as_matrix(), cross_covariance)
    if agreement <= 0:
        raise ValueError("no positive scale fits: is z up in one trajectory and down in the other?")
    return float(agreement / np.vdot(source, source))


def _moved_covariance(alignment: Element, covariance: Mat, scale: Any) -> Mat:
    """Carry a covariance in the aligned frame, which the alignment's shift does not change."""
    turn = alignment.to_frame("aligned")
    jacobian = Mat(*(row * scale if i >= 3 else row for i, row in enumerate(turn)))
    return jacobian @ covariance @ jacobian.T


_moved_covariances = group_kernel(
    "compare", _moved_covariance, value(), tangent_matrix("the covariance"), number("the scale")
)


def moved(trajectory: Trajectory, alignment: Any, scale: float) -> Trajectory:
    """Multiply the positions by `scale`, and then apply `alignment`. Covariances follow."""
    poses, covariances = trajectory.poses, trajectory._covariances
    if scale != 1:
        poses = SE3.from_parts(poses.rotation, poses.translation * scale, invalid="nan")
    if covariances is not None:
        covariances = _moved_covariances[alignment](
            alignment._data, covariances, scale, invalid="nan"
        )
    return trajectory._with(alignment @ poses, trajectory._times, covariances)
