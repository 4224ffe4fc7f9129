"""A subsample of the audited trajectory beside the reference, at any offset between the clocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...groups.se3 import SE3
from ...trajectories import Trajectory, clock
from ...trajectories.lookup import Lookup
from ...trajectories.pairing import nearest_pairs
from ..forms import rotation_of
from . import timing
from .faults import Explanation, turning_explanations, undone
from .fitting import LEAST_ANGLE, Fit
from .track import Track, spread_over, typical
from .verdict import FEWEST_SAMPLES, clear_margin

# Rows without times pair in order, as if they were this far apart.
ROW_NS = 10**8
_MOST_PAIRS = 400


class Pairing:
    def __init__(self, track: Track, reference: Trajectory) -> None:
        ours = track.trajectory
        self.track = track
        if not (ours.has_times and reference.has_times):
            nearest_pairs(ours, reference)
            if ours.has_times and np.diff(ours.times_ns).all():
                reference = reference._with(reference.poses, ours.times_ns)
        self.has_times = ours.has_times and reference.has_times
        self.with_positions = ours.has_positions and reference.has_positions
        if self.has_times:
            reference = reference.without_repeats()
            self.times, self._their_times = ours.times_ns, reference.times_ns
        else:
            self.times = self._their_times = np.arange(len(ours)) * ROW_NS
        self.poses, self._their_poses = (
            each.poses if self.with_positions else each.rotations for each in (ours, reference)
        )
        self._lookup = Lookup(self._their_times, self._their_poses, "decoupled", None)
        self._our_step, self._their_step = map(clock.usual_step, (self.times, self._their_times))
        self.sample_step = max(self._our_step, self._their_step)
        self.their_duration = clock.duration(self._their_times)
        self.step = timing.coarse_step(self.times, self._their_times)

    def rows(self, offset: int) -> Array:
        """Return our rows that the reference covers, and near its own samples if it has fewer."""
        if self._their_step > 1.5 * self._our_step:
            wanted = spread_over(self._their_times, 10 * _MOST_PAIRS) - offset
            rows = np.unique(clock.nearest(self.times, wanted))
        else:
            rows = np.arange(
                *np.searchsorted(self.times, self._their_times[[0, -1]] - offset + [0, 1])
            )
            rows = spread_over(rows, 10 * _MOST_PAIRS)
        return spread_over(rows[self._lookup.covers(self.times[rows] + offset)], _MOST_PAIRS)

    def duration(self, rows: Array) -> float:
        return clock.duration(self.times[rows[[0, -1]]])

    def theirs(self, rows: Array, offset: Any) -> Any:
        return self._lookup(self.times[rows] + offset)

    def repaired(self, faults: Explanation, rows: Array) -> Any:
        return undone([faults], self.poses[rows], self.track.stored(rows))[0]

    def likely_offsets(self) -> list[int]:
        """Return zero, and the offsets at which the speeds match, whatever the convention."""
        readings: list[Explanation] = [()]
        if self.track.stored(slice(0)) is not None:
            explanations = turning_explanations(self.track, with_positions=False)
            readings += [x for x in explanations if len(x) == 1 and x[0].codes == ("angle-unit",)]
        theirs = timing.speeds(self._their_times, self._their_poses.__getitem__, self.step)
        offsets = [0]
        for faults in readings:
            ours = timing.speeds(self.times, partial(self.repaired, faults), self.step)
            for a, b in zip(ours, theirs, strict=False):
                offset = timing.matching_offset(a, b, self.step)
                if offset is not None and all(abs(offset - x) > self.step for x in offsets):
                    offsets.append(offset)
        return offsets

    def refined(self, faults: Explanation, fit: Fit, offset: int, use: Sequence[bool]) -> int:
        reach = 2 * self.step
        errors = self.step_errors(faults, fit, [offset - 2 * reach, offset + 2 * reach], use)
        if errors is None:
            return offset

        # Turns and moves can lag differently. Leave neither far from the best that it can do.
        def column(i: int, offsets: Array) -> Array:
            return errors(offsets)[:, i]

        own = [timing.least_cost(partial(column, i), offset, reach) for i in range(sum(use))]
        least = errors(np.array(own)).diagonal()
        best = own[0]
        if len(own) > 1:
            best = timing.least_cost(lambda x: (errors(x) / least).max(-1), offset, reach)
        # Two records of the same frames are off by whole frames, if that fits nearly as well.
        times = self.times[self.rows(best)] + best
        misses = self._their_times[clock.nearest(self._their_times, times)] - times
        miss = int(np.median(misses)) if len(misses) else 0
        if len(misses) and np.median(abs(misses - miss)) < self._their_step / 20:
            free, whole = errors(np.array([best, best + miss]))
            if (whole < clear_margin(len(times)) * free).all() and abs(miss) < self._their_step / 4:
                return best + miss
        return best

    def step_errors(
        self, faults: Explanation, fit: Fit, span: Sequence[int], use: Sequence[bool]
    ) -> Callable[[Array], Array] | None:
        """Return the errors of short steps, which drift does not reach, as a function of offsets.

        Its result has a column for turns and one for moves, as far as `use` asks for them. All
        offsets within `span` are judged on the same steps. None means that there are too few.
        """
        starts = self.rows(span[0])
        ends = np.searchsorted(self.times, self.times[starts] + 5 * self.step // 2)
        pairs = np.stack([starts, ends])[:, ends < len(self.times)]
        shifted = self.times[pairs] + np.reshape(span, (-1, 1, 1))
        stretch = self._lookup._stretch_of(shifted)
        valid = (self._lookup.covers(shifted) & (stretch == stretch[:1])).all((0, 1))
        if valid.sum() < FEWEST_SAMPLES:
            return None
        pairs = pairs[:, valid]
        ours = [self.repaired(faults, rows) for rows in pairs]
        turns = (rotation_of(ours[0]) @ fit.body).inv() @ rotation_of(ours[1]) @ fit.body

        def errors(offsets: Array) -> Array:
            a, b = (self.theirs(rows, offsets[:, None]) for rows in pairs)
            columns = [turns.angle_to(rotation_of(a).inv() @ rotation_of(b)) + LEAST_ANGLE]
            if isinstance(a, SE3):
                moves = fit.scale * fit.world.apply(ours[1].translation - ours[0].translation)
                misses = b.apply(fit.lever) - a.apply(fit.lever) - moves
                columns.append(np.linalg.norm(misses, axis=-1) + fit.position / 100)
            return np.stack([typical(x) for x, used in zip(columns, use, strict=False) if used], -1)

        return errors
