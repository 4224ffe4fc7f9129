"""The figures that `chasles compare` reports for each run, and their tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..trajectories import Comparison
from ..trajectories.metrics import Errors, RelativeErrors, root_mean_square
from .tabulating import Cell

STATISTICS: dict[str, Any] = {
    "rmse": root_mean_square,
    "mean": np.mean,
    "median": np.median,
    "std": np.std,
    "min": np.min,
    "max": np.max,
}
_LENGTH = "length"


class Measure(NamedTuple):
    """A kind of figure: its key in JSON, its name in a table, and its unit."""

    key: str
    name: str
    unit: str = ""

    def label(self, length_unit: str | None, statistic: str = "") -> str:
        unit = length_unit if self.unit == _LENGTH else self.unit
        return " ".join(filter(None, [self.name, statistic, unit and f"({unit})"]))


@dataclass(frozen=True)
class Wanted:
    """What to measure beside the absolute errors."""

    step: int | None
    distances: tuple[float, ...]
    seconds: tuple[float, ...]
    per_distance: bool
    kitti_lengths: tuple[float, ...]
    segments: dict[str, Any]
    """Further keywords for `Comparison.relative_errors`."""


class Score:
    """One run's statistics of each series of errors, and its single figures."""

    def __init__(self, found: Comparison, wanted: Wanted, scaled: bool) -> None:
        self.pairs, self.length_unit = found.pairs, found.length_unit
        # An error that its covariance rules out has an infinite NEES.
        with np.errstate(invalid="ignore"):
            self.statistics = {
                measure: {name: float(function(errors)) for name, function in STATISTICS.items()}
                for measure, errors in _series(found, wanted)
                if errors is not None
            }
        self.figures = {Measure("scale", "scale"): found.scale} if scaled else {}
        if wanted.kitti_lengths:
            drift, hundred = found.kitti_drift(wanted.kitti_lengths), _hundred(found)
            self.figures |= {
                Measure("kitti_translation_percent", "KITTI drift", "%"): 100 * drift.translation,
                Measure("kitti_degrees_per_100", "KITTI drift", f"deg/{hundred}"): 100
                * math.degrees(drift.rotation),
            }
        self.as_json = {
            "pairs": found.pairs,
            "position_rmse": found.position_rmse,
            "length_unit": found.length_unit,
            "angle_rmse": found.angle_rmse,
            "angle_rmse_degrees": found.angle_rmse and math.degrees(found.angle_rmse),
            "scale": found.scale,
            "alignment": found.alignment.as_matrix().tolist(),
            "step": wanted.step or (None if wanted.distances or wanted.seconds else 1),
            **{measure.key: value for measure, value in self.figures.items()},
            "errors": {
                measure.key: {name: x if math.isfinite(x) else None for name, x in row.items()}
                for measure, row in self.statistics.items()
            },
        }

    def in_full(self) -> list[list[Cell]]:
        """Return a table with a row for each series of errors."""
        rows: list[list[Cell]] = [["", *STATISTICS]]
        rows += [[m.label(self.length_unit), *x.values()] for m, x in self.statistics.items()]
        return rows


def _hundred(found: Comparison) -> str:
    return f"100 {found.reference.length_unit or 'units'}"


def _both(errors: Errors | RelativeErrors, key: str, name: str) -> Iterator[tuple[Measure, Array]]:
    yield Measure(key.format("position"), name.format("position"), _LENGTH), errors.position
    degrees = None if errors.angle is None else np.degrees(errors.angle)
    yield Measure(key.format("angle_degrees"), name.format("angle"), "deg"), degrees


def _series(found: Comparison, wanted: Wanted) -> Iterator[tuple[Measure, Array]]:
    yield from _both(found.errors, "{}", "{}")
    is_default = not (wanted.distances or wanted.seconds)
    if wanted.step or (is_default and found.pairs > 1 and found.errors.angle is not None):
        errors = found.relative_errors(wanted.step, **wanted.segments)
        yield from _both(errors, "relative_{}", "relative {}")
    for distance in wanted.distances:
        errors = found.relative_errors(distance=distance, **wanted.segments)
        over = f"over {distance:.12g} {found.reference.length_unit or 'units'}"
        key = f"relative_{{}}_over_{distance:.12g}"
        if not wanted.per_distance:
            yield from _both(errors, key, f"{{}} {over}")
            continue
        position, angle = 100 / distance * errors.position, 100 / distance * errors.angle
        yield Measure(key.format("position_percent"), f"position {over}", "%"), position
        measure = Measure(key.format("degrees_per_100"), f"angle {over}", f"deg/{_hundred(found)}")
        yield measure, np.degrees(angle)
    for seconds in wanted.seconds:
        errors = found.relative_errors(seconds=seconds, **wanted.segments)
        yield from _both(
            errors, f"relative_{{}}_over_{seconds:.12g}s", f"{{}} over {seconds:.12g} s"
        )
    yield Measure("nees", "NEES"), found.nees
    if found.errors.position is not None and found.errors.angle is not None:
        yield Measure("position_nees", "position NEES"), found.position_nees
        yield Measure("angle_nees", "angle NEES"), found.angle_nees


def side_by_side(scores: Mapping[str, Score], statistic: str, summary: bool) -> list[list[Cell]]:
    """Return a table with a row for each run, and with a `summary` of each column below."""
    units = {x.length_unit for x in scores.values() if x.as_json["position_rmse"] is not None}
    unit = units.pop() if len(units) == 1 else None
    columns: dict[str, dict[str, Cell]] = {"pairs": {name: x.pairs for name, x in scores.items()}}
    for name, score in scores.items():
        for measure, row in score.statistics.items():
            # A NEES is a square already, and is judged by its mean.
            which = "mean" if measure.key.endswith("nees") and statistic == "rmse" else statistic
            columns.setdefault(measure.label(unit, which), {})[name] = row[which]
    for name, score in scores.items():
        for measure, value in score.figures.items():
            columns.setdefault(measure.label(unit), {})[name] = value
    rows: list[list[Cell]] = [["run", *columns]]
    rows += [[name, *(column.get(name) for column in columns.values())] for name in scores]
    for name in ("mean", "median", "std") * summary:
        figures = [list(column.values()) for column in columns.values()][1:]
        with np.errstate(invalid="ignore"):
            rows.append([name, None, *(float(STATISTICS[name](x)) for x in figures)])
    return rows
