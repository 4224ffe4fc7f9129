"""The ways in which a user's code may hold a rotation or a pose."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..formulas.representations import REPRESENTATIONS, known_name
from ..groups.conversion import convert
from ..groups.se3 import SE3
from ..groups.so3 import SO3

_TWISTS = ("twist-rotation-first", "twist-translation-first")
# PyTorch3D multiplies row vectors, so that its translation is in the last row.
_MATRICES = ("pose-matrix", "pose-matrix-transposed")
_POSE_SHAPES = {"SE3": (7,), **dict.fromkeys(_MATRICES, (4, 4)), **dict.fromkeys(_TWISTS, (6,))}
_SHAPES = {
    **{name: each.operand.shape for name, each in REPRESENTATIONS.items()},
    "9d": (9,),
    "SO3": (4,),
    **_POSE_SHAPES,
}
# Forms that look alike, under the code for taking one of them for another.
_LOOKALIKES = {
    ("wxyz", "xyzw"): "quaternion-order",
    tuple(name for name in REPRESENTATIONS if name.startswith("euler")): "euler-sequence",
    ("6d-columns", "6d-rows"): "layout",
    _MATRICES: "layout",
    _TWISTS: "twist-order",
}


class Form(NamedTuple):
    """A representation, with the unit of its angles. `SO3` and `SE3` are held as their numbers."""

    name: str
    degrees: bool = False

    @classmethod
    def named(cls, name: str, degrees: bool = False) -> Form:
        others = [key for key in _SHAPES if key not in REPRESENTATIONS]
        try:
            key = {key.lower(): key for key in others}.get(str(name).lower()) or known_name(name)
        except ValueError as error:
            raise ValueError(f"{error}; an audit also knows {', '.join(others)}") from None
        return cls(key, degrees and cls(key).has_angles)

    def __str__(self) -> str:
        return self.name + " in degrees" * self.degrees

    @property
    def shape(self) -> tuple[int, ...]:
        return _SHAPES[self.name]

    @property
    def is_pose(self) -> bool:
        return self.name in _POSE_SHAPES

    @property
    def is_quaternion(self) -> bool:
        return self.name in ("wxyz", "xyzw")

    @property
    def is_euler(self) -> bool:
        return self.name.startswith("euler")

    @property
    def has_angles(self) -> bool:
        return self.is_euler or self.name in ("rotvec", "axis-angle")

    @property
    def turn(self) -> float:
        return 360.0 if self.degrees else 2 * math.pi

    def lookalikes(self) -> list[Form]:
        """Return this form, and those that it could be mistaken for."""
        names = next((x for x in _LOOKALIKES if self.name in x), (self.name,))
        units = (False, True) if self.has_angles else (False,)
        return [Form(name, degrees) for name in names for degrees in units]

    def mistakes_for(self, other: Form) -> list[str]:
        """Return the codes for confusing the two, which are none unless they look alike."""
        codes = [code for x, code in _LOOKALIKES.items() if self.name in x and other.name in x]
        if not codes and self.name != other.name:
            return []
        return codes * (self.name != other.name) + ["angle-unit"] * (self.degrees != other.degrees)

    def encode(self, g: Any) -> Array:
        if self.name in ("SO3", "SE3"):
            return np.array(g._data)
        if self.name in _MATRICES:
            return g.as_matrix() if self.name == "pose-matrix" else g.as_matrix().mT
        if self.name == "9d":
            return g.as_matrix().reshape(*g.shape, 9)
        if self.name in _TWISTS:
            return np.roll(g.log(), 3 * _TWISTS.index(self.name), -1)
        return convert(g.as_wxyz(), "wxyz", self.name, degrees=self.degrees, invalid="nan")

    def decode(self, x: Array) -> Any:
        """Return the nearest rotations or poses, with NaN where there is none."""
        if self.name in _TWISTS:
            return SE3.exp(np.roll(x, 3 * _TWISTS.index(self.name), -1), invalid="nan")
        if self.name == "SE3":
            return SE3.from_parts(Form("SO3").decode(x[..., :4]), x[..., 4:], invalid="nan")
        if self.name in _MATRICES:
            x = x if self.name == "pose-matrix" else x.mT
            return SE3.from_parts(_nearest(x[..., :3, :3]), x[..., :3, 3], invalid="nan")
        if self.name in ("matrix", "9d"):
            return _nearest(x.reshape(*x.shape[: -len(self.shape)], 3, 3))
        if self.name != "SO3":
            x = convert(x, self.name, "wxyz", degrees=self.degrees, invalid="nan")
        return SO3.from_wxyz(x, invalid="nan")

    def defect(self, x: Array) -> Array:
        """Return how far each of a row of items is from being a rotation or a pose."""
        if self.is_quaternion or self.name in ("SO3", "SE3"):
            return abs(np.linalg.norm(x[:, :4], axis=-1) - 1)
        if self.name in ("matrix", "9d", *_MATRICES) or self.name.startswith("6d"):
            return abs(x - self.encode(self.decode(x))).reshape(len(x), -1).max(-1)
        return np.zeros(len(x))

    def twin(self, x: Array) -> Array | None:
        """Return other numbers for the same rotations, if this form has any."""
        if self.is_quaternion:
            return -x
        if self.name in ("SO3", "SE3"):
            return x * np.where(np.arange(x.shape[-1]) < 4, -1, 1)
        return x + np.array([self.turn, 0, 0]) if self.is_euler else None


def _nearest(matrices: Array) -> SO3:
    """Project, by the more accurate `from_matrix` where that applies."""
    near = SO3.from_matrix(matrices, invalid="nan")._data
    if np.isfinite(near).all():
        return SO3._wrap(near)
    return SO3._wrap(np.where(np.isnan(near), SO3.nearest(matrices, invalid="nan")._data, near))


def rotation_of(g: Any) -> SO3:
    return g.rotation if isinstance(g, SE3) else g
