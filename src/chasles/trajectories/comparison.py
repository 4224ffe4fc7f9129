"""The errors of an estimated trajectory against a reference."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..engine.arrays import Array, unify
from ..engine.errors import one_of
from ..stats.gaussian import Gaussian
from . import metrics, segments
from .alignment import ALIGNMENTS, fitted, moved
from .metrics import Drift, Errors, RelativeErrors
from .pairing import Indices, paired
from .positions import Positions
from .trajectory import LengthUnit, Trajectory

KITTI_LENGTHS = (100, 200, 300, 400, 500, 600, 700, 800)
PAIRINGS = ("names", "times", "order")
_FLOAT64 = np.zeros(0)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The paired samples, with the estimate aligned, and the error of each pair.

    An estimated position p became `alignment.apply(scale * p)`. Covariances moved with it.

    >>> truth = ch.Trajectory(SE3.from_translation(np.eye(3)))
    >>> found = ch.compare(SE3.from_translation([0, 0, 2]) @ truth, truth, align="none")
    >>> found.pairs, found.errors.position
    (3, array([2., 2., 2.]))
    """

    estimate: Trajectory
    reference: Trajectory | Positions
    alignment: Any
    scale: float
    errors: Errors
    indices: Indices | None = None
    """Each pair's place in the two inputs. Of an interpolated reference, the nearest sample's."""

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
        """The root mean square of the position errors, in `length_unit`; None without positions."""
        return self.errors.position_rmse

    @property
    def angle_rmse(self) -> float | None:
        """The root mean square of the angle errors, in radians; None without rotations."""
        return self.errors.angle_rmse

    @property
    def nees(self) -> Array:
        """The normalised estimation error squared (N,), or None if the estimate has no covariances.

        With honest covariances its mean is 6, or 3 where only rotations or positions are compared.
        """
        if isinstance(self.reference, Positions):
            return self.position_nees
        spread = self.estimate.uncertainty
        return None if spread is None else spread.mahalanobis(self.reference.poses) ** 2

    @property
    def position_nees(self) -> Array:
        """Like `nees`, for the positions alone. Its mean should be 3."""
        ours, covariances = self.estimate, self.estimate._covariances
        if covariances is None or not ours.has_positions:
            return None
        theirs = self.reference.positions
        return metrics.position_nees(ours.positions, theirs, covariances[:, 3:, 3:])

    @property
    def angle_nees(self) -> Array:
        """Like `nees`, for the rotations alone. Its mean should be 3."""
        covariances = self.estimate._covariances
        if covariances is None or isinstance(self.reference, Positions):
            return None
        spread = Gaussian(self.estimate.rotations, covariances[:, :3, :3], frame="aligned")
        return spread.mahalanobis(self.reference.rotations) ** 2

    def relative_errors(
        self,
        step: int | None = None,
        *,
        distance: float | None = None,
        seconds: float | None = None,
        pairs: Literal["all", "consecutive"] = "all",
        tolerance: float = 0.1,
        along: Literal["reference", "estimate"] = "reference",
    ) -> RelativeErrors:
        """Compare the motions over `step` pairs (by default 1), a `distance`, or some `seconds`.

        With `pairs="all"` a segment starts at every pair, and with `"consecutive"` where the last
        one ended. It ends at the pair nearest to the distance or time, and is left out if that is
        off by more than the share `tolerance`; but as in evo, a consecutive one ends on reaching
        the distance. That is measured `along` the reference's path, or the estimate's.

        >>> line = lambda k: ch.Trajectory(SE3.from_translation(np.outer(range(9), [k, 0, 0])))
        >>> found = ch.compare(line(1.01), line(1)).relative_errors(distance=4, pairs="consecutive")
        >>> found.position.round(9), found.starts, found.ends
        (array([0.04, 0.04]), array([0, 4]), array([4, 8]))
        """
        one_of("pairs", pairs, ("all", "consecutive"))
        one_of("along", along, ("reference", "estimate"))
        if sum(x is not None for x in (step, distance, seconds)) > 1:
            raise ValueError("give only one of step, distance and seconds")
        if not 0 <= tolerance < 1:
            raise ValueError(f"the tolerance is a share, from 0 to below 1, not {tolerance}")
        ours, theirs = self._with_rotations(needs_positions=distance is not None)
        consecutive = pairs == "consecutive"
        if distance is not None:
            _require_positive("the distance", distance)
            path = segments.travelled((theirs if along == "reference" else ours).positions)
            starts, ends = segments.by_distance(path, distance, tolerance, consecutive)
            asked = f"a distance of {distance:g} apart, on a path of {path[-1]:.6g}"
        elif seconds is not None:
            _require_positive("the time", seconds)
            timed = ours if ours.has_times else theirs
            starts, ends = segments.by_time(timed.times_ns, seconds, tolerance, consecutive)
            asked = f"{seconds:g} s apart, in {timed.duration:.6g} s"
        else:
            step = 1 if step is None else operator.index(step)
            if not 0 < step < self.pairs:
                raise ValueError(
                    f"step must be at least 1 and below the {self.pairs} pairs: {step}"
                )
            starts, ends = segments.by_count(self.pairs, step, consecutive)
        if not len(starts):
            raise segments.NoSegmentsError(
                f"no two of the {self.pairs} pairs are {asked}, to within {100 * tolerance:g}%"
            )
        return metrics.relative_errors(ours.poses, theirs.poses, starts, ends)

    def kitti_drift(self, lengths: Iterable[float] = KITTI_LENGTHS, every: int = 10) -> Drift:
        """Return the figures of the KITTI odometry benchmark: the mean error per length travelled.

        Segments of each of the `lengths` along the reference start at `every` so many pairs.

        >>> line = lambda k: ch.Trajectory(SE3.from_translation(np.outer(range(999), [k, 0, 0])))
        >>> print(f"{ch.compare(line(1.02), line(1)).kitti_drift().translation:.1%}")
        2.0%
        """
        if not (lengths := list(lengths)):
            raise ValueError("give at least one length")
        for length in lengths:
            _require_positive("each length", length)
        _require_positive("every", operator.index(every))
        ours, theirs = self._with_rotations(needs_positions=True)
        return metrics.drift(ours.poses, theirs.poses, lengths, every)

    def _with_rotations(self, needs_positions: bool) -> tuple[Trajectory, Trajectory]:
        if isinstance(self.reference, Positions):
            raise ValueError("the reference has no rotations, which relative errors need")
        if needs_positions and not self.estimate.has_positions:
            raise ValueError("errors over a distance need positions in both trajectories")
        return self.estimate, self.reference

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
    align: Literal["best", "yaw", "first", "none"] = "best",
    align_pairs: int | None = None,
    pair_by: Literal["names", "times", "order"] | None = None,
    max_difference: float = 0.01,
    interpolate: bool = False,
    max_gap: float | None = None,
) -> Comparison:
    """Pair two trajectories, align the estimate, and measure its absolute errors (ATE).

    Each sample of the shorter one pairs with the nearest of the other, within `max_difference`
    seconds. With `interpolate`, the reference is taken at the estimate's times, but not in its gaps
    (`max_gap`). Poses that have `names` on both sides, as cameras do, pair by those, and poses with
    neither names nor times pair in order; `pair_by` overrules this. Pairs with a hidden (NaN) pose
    are left out.

    `align="best"` minimises the position errors (Umeyama), and `"yaw"` does so by a turn about z
    and a shift. Both fit a `scale` if asked, and use all pairs or the first `align_pairs`.
    `"first"` makes the first pair agree. If either side has no positions, rotations alone are
    aligned and compared. A reference from `ch.read_positions` gives position errors alone.

    >>> truth = ch.Trajectory(SE3.random(9, rng=0), seconds=range(9))
    >>> moved = ch.Trajectory(SE3.random(rng=1) @ truth.poses, seconds=range(9))
    >>> ch.compare(moved, truth)
    <Comparison of 9 pairs: RMSE 0.000000 in position, 0.000000 degrees>
    """
    one_of("align", align, ALIGNMENTS)
    if max_gap is not None and not interpolate:
        raise ValueError("max_gap= (--max-gap) applies only with interpolate=True (--interpolate)")
    points = reference if isinstance(reference, Positions) else None
    reference = reference.as_trajectory() if isinstance(reference, Positions) else reference
    if pair_by is not None:
        one_of("pair_by", pair_by, PAIRINGS)
    pairs = paired(estimate, reference, pair_by, max_difference, interpolate, max_gap)
    ours, theirs, indices = pairs.visible()
    with_positions, is_fit = ours.has_positions and theirs.has_positions, align in ("best", "yaw")
    if points is not None and not with_positions:
        raise ValueError("the reference has no rotations, and the estimate no positions")
    if points is not None and align == "first":
        raise ValueError("the reference has no rotations, which aligning the first pair needs")
    if scale and not (with_positions and is_fit):
        raise ValueError(
            "a scale needs positions in both trajectories, and the best alignment or that by yaw"
        )
    if align_pairs is not None and not (is_fit and 0 < operator.index(align_pairs) <= len(ours)):
        raise ValueError(
            f"align_pairs= (--align-pairs) takes from 1 to the {len(ours)} pairs, and the best "
            f"alignment or that by yaw, not {align_pairs} and {align!r}"
        )
    ours, theirs = _compared(ours, with_positions), _compared(theirs, with_positions)
    a, b = ours.poses[:align_pairs], theirs.poses[:align_pairs]
    alignment, factor = fitted(a, b, align, scale, by_orientations=points is None)
    if align != "none":
        ours = moved(ours, alignment, factor)
    if scale:
        ours = ours._of(ours.poses, ours._times, ours._covariances, theirs.length_unit, ours.names)
    errors = metrics.absolute_errors(ours.poses, theirs.poses)
    if points is None:
        return Comparison(ours, theirs, alignment, factor, errors, indices)
    points = replace(points, times_ns=theirs._times, positions=theirs.positions)
    return Comparison(ours, points, alignment, factor, Errors(errors.position, None), indices)


def _compared(trajectory: Trajectory, with_positions: bool) -> Trajectory:
    """Return the part that is compared, as NumPy's float64."""
    poses = trajectory.poses if with_positions else trajectory.rotations
    covariances = trajectory._covariances
    if covariances is not None:
        _, (covariances,) = unify([covariances], like=_FLOAT64)
        covariances = covariances if with_positions else covariances[:, :3, :3]
    return trajectory._with(poses.like(_FLOAT64), trajectory._times, covariances)


def _require_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
