"""Sliders that together set one rotation or pose. Each is named PREFIX-PART, as in "end-yaw"."""

from __future__ import annotations

from collections.abc import Iterable

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .controls import Control, Slider
from .page import Values

ANGLES = ("yaw", "pitch", "roll")
CONVENTION = "Yaw, pitch and roll are intrinsic zyx angles."


def for_angle(name: str, label: str, default: float, reach: float = 180) -> Slider:
    """Return a slider for ±`reach` degrees, whose box takes up to two turns either way."""
    return Slider(name, f"{label} (°)", -reach, reach, default, limits=(-720, 720), digits=2)


def for_rotation(prefix: str, *defaults: float) -> list[Control]:
    """Return sliders for yaw, pitch and roll: the intrinsic zyx angles."""
    return [
        for_angle(f"{prefix}-{name}", name, default, reach)
        for name, reach, default in zip(ANGLES, (180, 90, 180), defaults, strict=True)
    ]


def for_position(prefix: str, reach: float, *defaults: float) -> list[Control]:
    """Return sliders for x, y and z within ±`reach` metres, whose boxes take up to ±100."""
    return [
        Slider(f"{prefix}-{axis}", f"{axis} (m)", -reach, reach, default, 0.01, (-100, 100))
        for axis, default in zip("xyz", defaults, strict=True)
    ]


def numbers(values: Values, prefix: str, parts: Iterable[object]) -> list[float]:
    """Return the values of the sliders for these parts."""
    return [values[f"{prefix}-{part}"] for part in parts]


def set_to(prefix: str, parts: Iterable[object], numbers: Array) -> Values:
    """Return the values that set the sliders for these parts to `numbers`."""
    return {f"{prefix}-{part}": float(x) for part, x in zip(parts, numbers, strict=True)}


def rotation(values: Values, prefix: str) -> SO3:
    """Return the rotation that the sliders of `for_rotation` show."""
    return SO3.from_euler(numbers(values, prefix, ANGLES), "zyx", axes="intrinsic", degrees=True)


def set_to_rotation(prefix: str, rotation: SO3) -> Values:
    """Return the values that make the sliders of `for_rotation` show a rotation."""
    return set_to(prefix, ANGLES, rotation.as_euler("zyx", axes="intrinsic", degrees=True))


def pose(values: Values, prefix: str) -> SE3:
    """Return the pose that the sliders of `for_position` and `for_rotation` show."""
    return SE3.from_parts(rotation(values, prefix), numbers(values, prefix, "xyz"))
