"""Choosing which samples of an estimate and of a reference belong together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from . import clock
from .gaps import visible_rows
from .names import namesakes, same_names
from .trajectory import Trajectory


class Indices(NamedTuple):
    """The place (N,) of each pair in the two inputs."""

    estimate: Array
    reference: Array


class Pairs(NamedTuple):
    """Two trajectories of one length, and where their samples came from."""

    estimate: Trajectory
    reference: Trajectory
    indices: Indices

    def visible(self) -> Pairs:
        """Leave out pairs with a hidden pose. Its neighbour, at another time, is no stand-in."""
        ours, theirs, indices = self
        for side in (0, 1):
            if (rows := visible_rows((ours, theirs)[side].poses)) is not None:
                ours, theirs = ours[rows], theirs[rows]
                indices = Indices(indices.estimate[rows], indices.reference[rows])
        if not len(ours):
            raise ValueError("every pair has a hidden (NaN) pose, so there is nothing to compare")
        return Pairs(ours, theirs, indices)


def paired(
    estimate: Trajectory,
    reference: Trajectory,
    by: str | None,
    max_difference: float,
    interpolate: bool,
    max_gap: float | None,
) -> Pairs:
    """Pair by "names", "times" or "order"; by default, by the first that both sides have."""
    _require_samples(estimate, reference)
    has_times = estimate.has_times and reference.has_times
    rows = None
    if by is None:
        rows = namesakes(estimate, reference, by_times=interpolate)
        by = "times" if interpolate else "names" if rows else "times" if has_times else "order"
    if by == "times":
        for name, each in [("estimate", estimate), ("reference", reference)]:
            if not each.has_times:
                need = "interpolating" if interpolate else "pairing by times"
                raise ValueError(f"the {name} has no times, which {need} needs")
        if interpolate:
            return _interpolated_pairs(estimate, reference, max_gap)
        return _nearest_pairs(estimate, reference, max_difference)
    if interpolate:
        raise ValueError(
            f"the poses pair by {by}, so none is interpolated: pass pair_by='times' "
            "(--pair-by times), or leave out interpolate=True (--interpolate)"
        )
    if by == "names":
        if not (rows := rows or same_names(estimate.names or (), reference.names or ())):
            raise ValueError(
                "the poses' names do not match one to one: if both list the same images in the "
                "same order, pass pair_by='order' (--pair-by order)"
            )
        if reference.has_times and (np.diff(reference.times_ns[rows[1]]) < 0).any():
            raise ValueError("the poses' names come in another order in the reference")
        return Pairs(estimate[rows[0]], reference[rows[1]], Indices(*rows))
    if len(estimate) != len(reference):
        raise ValueError(
            f"without times, {len(estimate)} and {len(reference)} poses cannot be paired: "
            "read them with times= (--times) or rate= (--rate)"
        )
    return Pairs(estimate, reference, Indices(*np.tile(np.arange(len(estimate)), (2, 1))))


def _nearest_pairs(estimate: Trajectory, reference: Trajectory, max_difference: float) -> Pairs:
    """Pair each sample of the shorter with the nearest of the other."""
    ours, theirs = clock.pair_by_time(estimate.times_ns, reference.times_ns, max_difference)
    if not len(ours):
        raise ValueError(
            f"no times are within {max_difference} s of each other: {_spans(estimate, reference)}. "
            "Use .shifted() (--offset), interpolate=True (--interpolate), or a larger "
            "max_difference= (--max-difference)"
        )
    return Pairs(_selected(estimate, ours), _selected(reference, theirs), Indices(ours, theirs))


def _interpolated_pairs(
    estimate: Trajectory, reference: Trajectory, max_gap: float | None
) -> Pairs:
    """Pair each sample of the estimate with the reference at that time, where it is known."""
    ours = np.flatnonzero(reference._lookup("decoupled", max_gap).covers(estimate.times_ns))
    if not len(ours):
        raise ValueError(
            "every time of the estimate is outside the reference or in one of its gaps: "
            f"{_spans(estimate, reference)}. Use .shifted() (--offset), or max_gap= (--max-gap)"
        )
    estimate = _selected(estimate, ours)
    indices = Indices(ours, clock.nearest(reference.times_ns, estimate.times_ns))
    return Pairs(
        estimate, reference.resample(at=estimate, method="decoupled", max_gap=max_gap), indices
    )


def _require_samples(*trajectories: Trajectory) -> None:
    for each in trajectories:
        if not isinstance(each, Trajectory):
            raise TypeError(f"expected a Trajectory, not {type(each).__name__}")
        if not len(each):
            raise ValueError("a trajectory is empty")


def _spans(*both: Trajectory) -> str:
    ours, theirs = (" to ".join(map(clock.as_text, x.times_ns[[0, -1]])) for x in both)
    return f"the estimate runs from {ours} s and the reference from {theirs} s"


def _selected(trajectory: Trajectory, indices: Array) -> Trajectory:
    is_run = indices[-1] - indices[0] == len(indices) - 1 and (indices[1:] > indices[:-1]).all()
    return trajectory[slice(indices[0], indices[-1] + 1) if is_run else indices]
