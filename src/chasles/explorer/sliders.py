"""Sliders that together set one rotation or pose. Each is named PREFIX-PART, as in "end-yaw"."""

from __future__ import annotations

from collections.abc import Iterable

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .controls import Control, Slider
from .page import Values

ANGLES = ("yaw", "pitch", "roll")


def for_rotation(prefix: str, *defaults: float) -> list[Control]:
    return [
        Slider(f"{prefix}-{name}", f"{name} (°)", -limit, limit, default)
        for name, limit, default in zip(ANGLES, (180, 90, 180), defaults, strict=True)
    ]


def for_position(prefix: str, limit: float, *defaults: float) -> list[Control]:
    return [
        Slider(f"{prefix}-{axis}", axis, -limit, limit, default, 0.01)
        for axis, default in zip("xyz", defaults, strict=True)
    ]


def numbers(values: Values, prefix: str, parts: Iterable[object]) -> list[float]:
    return [values[f"{prefix}-{part}"] for part in parts]


def set_to(prefix: str, parts: Iterable[object], numbers: Array) -> Values:
    return {f"{prefix}-{part}": float(x) for part, x in zip(parts, numbers, strict=True)}


def rotation(values: Values, prefix: str) -> SO3:
    return SO3.from_euler(numbers(values, prefix, ANGLES), "zyx", axes="intrinsic", degrees=True)


def set_to_rotation(prefix: str, rotation: SO3) -> Values:
    return set_to(prefix, ANGLES, rotation.as_euler("zyx", axes="intrinsic", degrees=True))


def pose(values: Values, prefix: str) -> SE3:
    return SE3.from_parts(rotation(values, prefix), numbers(values, prefix, "xyz"))
