"""Opening what earlier versions stored.

Format 0 is that of version 0.2.0 at commit bf6461d. It gave `_restore` the fields of groups,
Gaussians and splines by position, and left every other type to pickle, which finds a class by its
module. Those classes must stay importable from there; `tests/storage/files` holds one of each.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from .fields import Fields

Upgrade = Callable[[Fields], Fields]

_POSITIONS = {
    **dict.fromkeys(("SO2", "SE2", "SO3", "SE3"), ("numbers",)),
    "Gaussian": ("mean", "anchor", "spread"),
    "Spline": ("times", "keys", "method", "outside", "velocities"),
}


def _adding(**defaults: Any) -> Upgrade:
    return lambda fields: defaults | fields


def _same(fields: Fields) -> Fields:
    return fields


# Step i turns format i into the next, so a type's format is its number of steps, and at least 1.
# Copies and users' subclasses have no format and take all steps: leave newer fields as they are.
_STEPS: dict[str, list[Upgrade]] = {
    # An optimiser may have moved the numbers off the group.
    **{name: [_adding(is_leaf=True)] for name in ("SO2", "SE2", "SO3", "SE3")},
    "Gaussian": [_adding(factor_order=None)],
    "Tracker": [_same, _adding(wide_filter=None, test_filter=None, clipping=None)],
    "Orientation": [_same, _adding(has_north=True)],
    "Trajectory": [_adding(length_unit=None), _adding(names=None)],
    "FrameGraph": [_adding(method="geodesic")],
    "Comparison": [_same],
    "Finding": [_same],
    "Joint": [_same],
    "Recording": [_same],
    "Report": [_same, _adding(_gyro=None, _names=None)],
}


def version_of(name: str) -> int:
    return len(_STEPS.get(name, ())) or 1


def upgraded(name: str, version: int, fields: Fields) -> Fields:
    for step in _STEPS.get(name, [])[version:]:
        fields = step(fields)
    return fields


def from_positions(name: str, state: tuple[Any, ...]) -> Fields:
    if name not in _POSITIONS or len(state) != len(_POSITIONS[name]):
        raise ValueError("it has no format")
    return dict(zip(_POSITIONS[name], state, strict=True))


def accept_unversioned(name: str, cls: Any) -> None:
    """Upgrade the state that pickle hands straight to an instance of the class."""
    if name in _STEPS and name not in _POSITIONS:
        fill = getattr(cls, "__setstate__", _fill_dataclass)
        cls.__setstate__ = lambda value, state: fill(value, upgraded(name, 0, state))


def _fill_dataclass(value: Any, state: Fields) -> None:
    vars(value).update(state)
    for field in dataclasses.fields(value):
        if field.name not in state and field.default_factory is not dataclasses.MISSING:
            vars(value)[field.name] = field.default_factory()
