"""The figures of the audit's page: a trajectory before and after its repair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Figure

from ..io import Gyro
from ..trajectories import Comparison, Trajectory, clock, compare
from ..trajectories.metrics import Errors
from ..trajectories.positions import Positions
from . import marks
from .comparisons import compare_in_time, error_kinds, errors_over_time
from .euler import clear_sequence, euler_figure
from .inputs import as_gyro, as_poses, on_one_axis, paths_or_points, times_of
from .page import Figures, side_by_side
from .scales import Scales, shared_unit
from .series import Series, angular_velocity, over_time, rate_figure, rate_unit
from .space import plan_view

_COLOURS = {
    "reference": marks.PALE,
    "gyro": marks.PURPLE,
    "before": marks.ORANGE,
    "after": marks.BLUE,
    "trajectory": marks.BLUE,
}
_ROUNDING_ANGLE = 1e-12


class _Reference(NamedTuple):
    path: Trajectory
    has_rotations: bool


class _Stage(NamedTuple):
    """The trajectory before or after the repair, and its two fits to any reference.

    As in the audit's evidence, the positions and the rotations each get the change of world frame
    that suits them best. One fit for both would show the error of either in the other.
    """

    path: Trajectory
    position_fit: Comparison | None = None
    rotation_fit: Comparison | None = None
    is_paired: bool = False
    """Whether the fits are on the trajectory's own clock, so that their errors are its errors."""

    @classmethod
    def against(cls, path: Trajectory, reference: _Reference) -> _Stage:
        truth, places, turns = reference.path, None, None
        if path.has_positions and truth.has_positions:
            places = compare_in_time(path, truth)
        if reference.has_rotations and places and places.indices:
            # These are paired already, so they need no second interpolation.
            ours, theirs = path[places.indices.estimate], places.reference
            turns = compare(_rotations(ours), Trajectory(as_poses(theirs).rotation))
        elif reference.has_rotations:
            turns = compare_in_time(_rotations(path), truth)
        return cls(path, places, turns, bool(places or turns))

    @property
    def aligned_path(self) -> Trajectory:
        return self.position_fit.alignment @ self.path if self.position_fit else self.path

    @property
    def aligned_rotations(self) -> Trajectory:
        turns = _rotations(self.path)
        return self.rotation_fit.alignment @ turns if self.rotation_fit else turns


def before_and_after(
    before: Trajectory,
    after: Trajectory,
    reference: Trajectory | Positions | None = None,
    gyro: Gyro | None = None,
) -> list[Figure]:
    """Draw a trajectory before and after a repair, against any `reference` and `gyro`.

    The figures are the path, the errors against the reference, the Euler angles, the rates against
    the gyro's, and the angular speed. What the repair changed gets two figures, each at its own
    scale, and what it left gets one. The positions and the rotations are each moved rigidly to fit
    the reference best, as they are for the errors that `ch.audit` reports.

    >>> truth = ch.read("examples/sample.tum")
    >>> figures = ch.plot.before_and_after(truth.shifted(0.5), truth, truth)
    >>> [figure.layout.title.text for figure in figures[1:3]]
    ['Errors, before the repair', 'Errors, after the repair']
    """
    given = {"reference": reference, "before": before, "after": after}
    paths = paths_or_points({name: x for name, x in given.items() if x is not None})
    if "reference" in paths:
        paths["reference"] = _on_the_clock_of(paths["before"], paths["reference"])
    paths = on_one_axis(paths)
    gyros = {"gyro": as_gyro(gyro)} if gyro is not None and paths["after"].has_times else {}
    scales = Scales.of(paths | gyros, _COLOURS)
    before, after = paths.pop("before"), paths.pop("after")
    placed = {name: path for name, path in paths.items() if path.has_positions}
    turning = {} if isinstance(reference, Positions) else paths
    if placed:
        # The others are moved into the reference's world, and the audit gives errors in its unit.
        scales = scales._replace(length_unit=shared_unit(placed.values()))
    sequence = clear_sequence(turning or {"after": after}, "z")
    drawings = _Drawings(placed, turning, gyros, scales, sequence)
    stages = {"before": _Stage(before), "after": _Stage(after)}
    if paths:
        stages = _fitted_stages(before, after, _Reference(paths["reference"], bool(turning)))
    is_moved, is_turned, is_retimed = _changes(before, after)

    figures: list[Figure] = []
    if after.has_positions:
        figures += _each(drawings.path, stages, is_moved)
    if stages["after"].is_paired:
        paired = {name: stage for name, stage in stages.items() if stage.is_paired}
        figures += _each(drawings.errors, paired, is_moved or is_turned or is_retimed)
    for draw in [drawings.angles, *[drawings.rates] * len(gyros), drawings.speed]:
        figures += _each(draw, stages, is_turned or is_retimed)
    return Figures(figures)


def _on_the_clock_of(path: Trajectory, reference: Trajectory) -> Trajectory:
    """As in the audit, a reference without times takes those of the rows that it pairs with."""
    if reference.has_times or len(reference) != len(path) or (reference.names and path.names):
        return reference
    return Trajectory(reference.poses, times_ns=times_of(path), length_unit=reference.length_unit)


def _fitted_stages(
    before: Trajectory, after: Trajectory, reference: _Reference
) -> dict[str, _Stage]:
    first, last = _Stage.against(before, reference), _Stage.against(after, reference)
    if last.is_paired and not first.is_paired and len(before) == len(after):
        # Its own clock pairs nothing, but the repaired one shows where it lies.
        retimed = Trajectory(before.poses, times_ns=times_of(after))
        first = _Stage.against(retimed, reference)._replace(path=before, is_paired=False)
    return {"before": first, "after": last}


def _changes(before: Trajectory, after: Trajectory) -> tuple[bool, bool, bool]:
    """Tell whether the positions, the rotations and the times differ."""
    if len(before) != len(after) or before.has_positions != after.has_positions:
        return before.has_positions, True, True
    hidden = np.isnan(before.rotations.angle()) != np.isnan(after.rotations.angle())
    return (
        after.has_positions
        and not np.array_equal(before.positions, after.positions, equal_nan=True),
        bool((hidden | (before.rotations.angle_to(after.rotations) > _ROUNDING_ANGLE)).any()),
        after.has_times and not np.array_equal(before.times_ns, after.times_ns),
    )


def _each(
    draw: Callable[[str, _Stage, str], Figure], stages: Mapping[str, _Stage], is_changed: bool
) -> Iterator[Figure]:
    """Draw each stage by itself, so that the scale of a fault cannot hide its repair."""
    if not is_changed:
        yield draw("trajectory", stages["after"], "")
        return
    figures = [draw(name, stage, f", {name} the repair") for name, stage in stages.items()]
    yield from side_by_side(*figures) if len(figures) == 2 else figures


class _Drawings(NamedTuple):
    """Each method draws one stage under its `name`, and adds `when` to the title."""

    reference_path: dict[str, Trajectory]
    reference_rotations: dict[str, Trajectory]
    gyros: dict[str, Gyro]
    scales: Scales
    sequence: str

    def path(self, name: str, stage: _Stage, when: str) -> Figure:
        paths = self.reference_path | {name: stage.aligned_path}
        caption = _how_aligned(stage.position_fit, "positions") * bool(self.reference_path)
        return plan_view(paths, self.scales, f"Path{when}", caption)

    def errors(self, name: str, stage: _Stage, when: str) -> Figure:
        places, turns = stage.position_fit, stage.rotation_fit
        found = Errors(places and places.errors.position, turns and turns.errors.angle)
        paired = {name: next(filter(None, (places, turns)))}
        kinds = error_kinds({name: found}, self.scales)
        caption = "How far each sample is from the reference, when aligned as in the other figures."
        return errors_over_time(paired, kinds, self.scales, f"Errors{when}", caption)

    def angles(self, name: str, stage: _Stage, when: str) -> Figure:
        paths = self.reference_rotations | {name: stage.aligned_rotations}
        title = f"Euler angles, intrinsic {self.sequence}{when}"
        caption = _how_aligned(stage.rotation_fit, "rotations") * bool(self.reference_rotations)
        return euler_figure(
            paths, self.scales, self.sequence, "intrinsic", title=title, caption=caption
        )

    def rates(self, name: str, stage: _Stage, when: str) -> Figure:
        sources: dict[str, Any] = self.gyros | {name: stage.path}
        series = {key: angular_velocity(x, "body") for key, x in sources.items()}
        caption = (
            "In the body's axes. The gyro is drawn as it was read, with any faults of its own."
        )
        return rate_figure(series, self.scales, f"Rates against the gyro{when}", caption)

    def speed(self, name: str, stage: _Stage, when: str) -> Figure:
        series = {key: _speed(x) for key, x in self.reference_rotations.items()}
        for key, gyro in self.gyros.items():
            rates = angular_velocity(gyro, "body")
            series[key] = rates._replace(values=np.linalg.norm(rates.values, axis=1)[:, None])
        series[name] = _speed(stage.path)
        caption = (
            "The turn from each sample to the next. It shows jumps, noise and offsets in time."
        )
        return over_time(series, self.scales, [rate_unit(series)], f"Angular speed{when}", caption)


def _how_aligned(fit: Comparison | None, what: str) -> str:
    if fit is None:
        return "Not aligned, as no samples pair with those of the reference."
    return f"Aligned so that the {what} fit those of the reference best."


def _rotations(path: Trajectory) -> Trajectory:
    return Trajectory(path.rotations, times_ns=times_of(path), names=path.names)


def _speed(path: Trajectory) -> Series:
    """Return each step's turn over its duration, which shows a jump at its full height."""
    path = path.without_repeats() if path.has_times else path
    turns = np.degrees(path.rotations[:-1].angle_to(path.rotations[1:]))
    if path.has_times:
        turns = turns * clock.NS_PER_SECOND / np.diff(path.times_ns)
    speeds = Series.along(path, np.append(np.nan, turns)[:, None])
    speeds.values[speeds.breaks + 1] = np.nan
    return speeds
