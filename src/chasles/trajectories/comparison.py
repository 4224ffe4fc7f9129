"""The errors of an estimated trajectory against a reference."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..engine.arrays import Array, unify
from ..engine.errors import InvalidItemError, one_of
from ..engine.kernel import Kernel
from ..formulas.element import Element
from ..formulas.linear import Mat
from ..formulas.operands import element
from ..formulas.se3 import Pose3
from ..groups.generic import group_kernel, number, tangent_matrix, value
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from . import clock
from .gaps import visible_rows
from .positions import Positions
from .trajectory import LengthUnit, Trajectory

ALIGNMENTS = ("best", "first", "none")
_FLOAT64 = np.zeros(0)


def _absolute(estimate: Pose3, reference: Pose3) -> tuple[Any, Any]:
    distance = (estimate.translation - reference.translation).norm()
    return distance, reference.rotation.to(estimate.rotation).angle()


def _relative(a: Pose3, b: Pose3, reference_a: Pose3, reference_b: Pose3) -> tuple[Any, Any]:
    return _absolute(a.to(b), reference_a.to(reference_b))


def _moved(alignment: Element, covariance: Mat, scale: Any) -> Mat:
    """Carry a covariance in the aligned frame, which the alignment's shift does not change."""
    turn = alignment.to_frame("aligned")
    jacobian = Mat(*(row * scale if i >= 3 else row for i, row in enumerate(turn)))
    return jacobian @ covariance @ jacobian.T


_moved_covariances = group_kernel(
    "compare", _moved, value(), tangent_matrix("the covariance"), number("the scale")
)
_pose = element("the pose", Pose3)
_absolute_errors = Kernel("compare", _absolute, _pose, _pose)
_relative_errors = Kernel("relative_errors", _relative, _pose, _pose, _pose, _pose)


class Errors(NamedTuple):
    """Distances, and angles in radians. Either is None if a side lacks what it needs."""

    position: Array
    angle: Array

    @property
    def position_rmse(self) -> float | None:
        return None if self.position is None else root_mean_square(self.position)

    @property
    def angle_rmse(self) -> float | None:
        return None if self.angle is None else root_mean_square(self.angle)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The paired samples, with the estimate aligned, and the error of each pair.

    An estimated position p became `alignment.apply(scale * p)`. Covariances moved with it.
    """

    estimate: Trajectory
    reference: Trajectory | Positions
    alignment: Any
    scale: float
    errors: Errors

    @property
    def pairs(self) -> int:
        """The number of pairs."""
        return len(self.estimate)

    @property
    def length_unit(self) -> LengthUnit:
        """The unit of the position errors: "m", or None unless both sides are in metres."""
        return self.estimate.length_unit and self.reference.length_unit

    @property
    def position_rmse(self) -> float | None:
        return self.errors.position_rmse

    @property
    def angle_rmse(self) -> float | None:
        """In radians."""
        return self.errors.angle_rmse

    def relative_errors(self, step: int = 1) -> Errors:
        """Compare the motion from every pair to the one `step` pairs later, which shows drift."""
        if isinstance(self.reference, Positions):
            raise ValueError("the reference has no rotations, which relative errors need")
        if not 0 < operator.index(step) < self.pairs:
            raise ValueError(f"step must be at least 1 and below the {self.pairs} pairs: {step}")
        a, b = self.estimate.poses, self.reference.poses
        if not self.estimate.has_positions:
            moved, truth = (r[:-step].inv() @ r[step:] for r in (a, b))
            return Errors(None, moved.angle_to(truth))
        ends = (a._data[:-step], a._data[step:], b._data[:-step], b._data[step:])
        return Errors(*_relative_errors(*ends))

    def __repr__(self) -> str:
        position, angle = self.position_rmse, self.angle_rmse
        figures = [] if position is None else [f"{position:.6f} in position"]
        figures += [] if angle is None else [f"{math.degrees(angle):.6f} degrees"]
        return f"<Comparison of {self.pairs} pairs: RMSE {', '.join(figures)}>"


def compare(
    estimate: Trajectory,
    reference: Trajectory | Positions,
    scale: bool = False,
    *,
    align: Literal["best", "first", "none"] = "best",
    max_difference: float = 0.01,
) -> Comparison:
    """Pair two trajectories by time, align the estimate, and measure its errors.

    Each sample of the shorter one pairs with the nearest of the other, within `max_difference`
    seconds; without times, they pair in order. `align="best"` minimises the position errors
    (Umeyama), with a `scale` if asked; `"first"` makes the first pair agree. If either has no
    positions, rotations alone are aligned and compared. A reference from `ch.read_positions` gives
    position errors alone. Pairs with a hidden (NaN) pose are left out.

    >>> truth = ch.Trajectory(SE3.random(9, rng=0), seconds=range(9))
    >>> moved = ch.Trajectory(SE3.random(rng=1) @ truth.poses, seconds=range(9))
    >>> ch.compare(moved, truth)
    <Comparison of 9 pairs: RMSE 0.000000 in position, 0.000000 degrees>
    """
    one_of("align", align, ALIGNMENTS)
    points = reference if isinstance(reference, Positions) else None
    reference = reference.as_trajectory() if isinstance(reference, Positions) else reference
    estimate, reference = _visible(*paired(estimate, reference, max_difference))
    with_positions = estimate.has_positions and reference.has_positions
    if points is not None and not with_positions:
        raise ValueError("the reference has no rotations, and the estimate no positions")
    if points is not None and align == "first":
        raise ValueError("the reference has no rotations, which aligning the first pair needs")
    if scale and not (with_positions and align == "best"):
        raise ValueError("a scale needs positions in both trajectories, and the best alignment")
    both: list[Any] = [x.poses if with_positions else x.rotations for x in (estimate, reference)]
    a, b = (each.like(_FLOAT64) for each in both)
    alignment, factor = a.identity(), 1.0
    if align == "first":
        alignment = b[0] @ a[0].inv()
    elif align == "best" and with_positions:
        alignment, factor = _best_fit(a, b, scale, by_orientations=points is None)
    elif align == "best":
        alignment = SO3.nearest(_mean_turn(a, b))
    a = alignment @ (SE3.from_parts(a.rotation, a.translation * factor) if scale else a)
    errors = _absolute_errors(a._data, b._data) if with_positions else (None, a.angle_to(b))
    unit = (reference if scale else estimate).length_unit
    ours, theirs = (_covariances(each, with_positions) for each in (estimate, reference))
    if ours is not None and align != "none":
        ours = _moved_covariances[alignment](alignment._data, ours, factor)
    estimate = Trajectory._of(a, estimate._times, ours, unit)
    if points is not None:
        points = replace(points, times_ns=reference._times, positions=b.translation)
        return Comparison(estimate, points, alignment, factor, Errors(errors[0], None))
    reference = reference._with(b, reference._times, theirs)
    return Comparison(estimate, reference, alignment, factor, Errors(*errors))


def _covariances(trajectory: Trajectory, with_positions: bool) -> Array:
    """Return those of what is compared, as NumPy's float64."""
    if trajectory._covariances is None:
        return None
    _, (covariances,) = unify([trajectory._covariances], like=_FLOAT64)
    return covariances if with_positions else covariances[:, :3, :3]


def _visible(estimate: Trajectory, reference: Trajectory) -> tuple[Trajectory, Trajectory]:
    """Leave out the pairs with a hidden pose. Its neighbour, at another time, is no stand-in."""
    for side in (0, 1):
        if (rows := visible_rows((estimate, reference)[side].poses)) is not None:
            estimate, reference = estimate[rows], reference[rows]
    if not len(estimate):
        raise ValueError("every pair has a hidden (NaN) pose, so there is nothing to compare")
    return estimate, reference


def paired(
    estimate: Trajectory, reference: Trajectory, max_difference: float = 0.01
) -> tuple[Trajectory, Trajectory]:
    """Return the samples that pair up, as two trajectories of one length."""
    for each in (estimate, reference):
        if not isinstance(each, Trajectory):
            raise TypeError(f"expected a Trajectory, not {type(each).__name__}")
        if not len(each):
            raise ValueError("a trajectory is empty")
    if not (estimate.has_times and reference.has_times):
        if len(estimate) != len(reference):
            raise ValueError(
                f"without times, {len(estimate)} and {len(reference)} poses cannot be paired: "
                "read them with times= (--times) or rate= (--rate)"
            )
        return estimate, reference
    ours, theirs = clock.pair_by_time(estimate.times_ns, reference.times_ns, max_difference)
    if not len(ours):
        spans = (
            " to ".join(map(clock.as_text, x.times_ns[[0, -1]])) for x in (estimate, reference)
        )
        raise ValueError(
            "no times are within {} s of each other: the estimate runs from {} s and the reference "
            "from {} s. Use .shifted() (--offset), or a larger max_difference= "
            "(--max-difference)".format(max_difference, *spans)
        )
    return _selected(estimate, ours), _selected(reference, theirs)


def _selected(trajectory: Trajectory, indices: Array) -> Trajectory:
    is_run = indices[-1] - indices[0] == len(indices) - 1 and (indices[1:] > indices[:-1]).all()
    return trajectory[slice(indices[0], indices[-1] + 1) if is_run else indices]


def _best_fit(a: SE3, b: SE3, scaled: bool, by_orientations: bool) -> tuple[SE3, float]:
    source, target = a.translation, b.translation
    try:
        pose, factor = (
            SE3.align_scaled(source, target) if scaled else (SE3.align(source, target), 1)
        )
    except InvalidItemError:
        turn = _mean_turn(a.rotation, b.rotation) if by_orientations else np.eye(3)
        return _fit_on_a_line(source, target, scaled, turn)
    return pose, float(factor)


def _fit_on_a_line(source: Array, target: Array, scaled: bool, turn: Array) -> tuple[SE3, float]:
    """Of the best fits of positions on a line, or at a point, take the one nearest to `turn`."""
    centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    # Less the first point before the mean, so that a body at rest gives exact zeros.
    source, target = (p - p[0] - (p - p[0]).mean(axis=0) for p in (source, target))
    u, spread, vt = np.linalg.svd(target.T @ source)
    if spread[0] > 0:
        across_target, across_source = u[:, 1:] @ u[:, 1:].T, vt[1:].T @ vt[1:]
        turn = 2 * np.outer(u[:, 0], vt[0]) + across_target @ turn @ across_source
    elif scaled:
        raise ValueError("a trajectory does not move, so there is no scale to find")
    rotation = SO3.nearest(turn)
    factor = float(spread[0] / np.vdot(source, source)) if scaled else 1.0
    return SE3.from_parts(rotation, target_centre - rotation.apply(factor * centre)), factor


def _mean_turn(a: SO3, b: SO3) -> Array:
    return (b @ a.inv()).as_matrix().mean(axis=0)


def root_mean_square(values: Array) -> float:
    return math.sqrt(np.vdot(values, values) / len(values))
