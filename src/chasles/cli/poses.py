"""One pose, typed on the command line or kept in a small file."""

from __future__ import annotations

import math
import os
import re
from typing import Any

import click
import numpy as np

from ..engine.arrays import Array
from ..formulas.representations import REPRESENTATIONS, known_name
from ..groups.conversion import convert
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..io.source import read_text
from ..io.table.names import angle_columns

_LARGEST_FILE = 10_000
_FORMS = 'name the parts, as in "xyz=1,2,3 xyzw=0,0,0,1", or give a matrix of 12 or 16 numbers'


class PoseText(click.ParamType):  # type: ignore[type-arg]
    name = "pose"

    def convert(self, value: Any, param: Any, ctx: Any) -> SE3:
        try:
            if not os.path.isfile(value):
                return parse_pose(value)
            if os.path.getsize(value) > _LARGEST_FILE:
                raise ValueError(f"{value} has over {_LARGEST_FILE:,} bytes: too long for one pose")
            return parse_pose(re.sub("#.*", "", read_text(value)))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def parse_pose(text: str) -> SE3:
    """Read named parts, or a matrix row by row. No order or unit of a rotation is assumed.

    >>> parse_pose("xyz=1,0,0 rotvec=0,0,90 deg").apply([1, 0, 0]).round(9)
    array([1., 1., 0.])
    """
    unnamed, *named = re.split(r"([^\s,;=]+)\s*=", text)
    if not named:
        numbers = _numbers(unnamed)
        if len(numbers) not in (12, 16):
            raise ValueError(f"there are {len(numbers)} numbers: {_FORMS}")
        return SE3.from_matrix(np.append(numbers, [0, 0, 0, 1])[:16].reshape(4, 4))
    if unnamed.strip():
        raise ValueError(f"{unnamed.strip()!r} has no name: {_FORMS}")
    parts = list(zip(named[::2], named[1::2], strict=True))
    positions = [_shaped(name, _numbers(x), (3,)) for name, x in parts if name.lower() == "xyz"]
    rotations = [_rotation(known_name(name), x) for name, x in parts if name.lower() != "xyz"]
    if len(positions) > 1 or len(rotations) > 1:
        raise ValueError("a pose has one position and one rotation")
    return SE3.from_parts([*rotations, SO3.identity()][0], [*positions, np.zeros(3)][0])


def _rotation(name: str, text: str) -> SO3:
    numbers, *unit = re.split(r"(deg|rad)[\s,;]*$", text)[:2]
    if angle_columns(name) and not unit:
        raise ValueError(f"write deg or rad after the numbers of {name}")
    if unit and not angle_columns(name):
        raise ValueError(f"{name} has no angles: leave out {unit[0]}")
    values = _shaped(name, _numbers(numbers), REPRESENTATIONS[name].operand.shape)
    return SO3.from_wxyz(convert(values, name, "wxyz", degrees=unit == ["deg"]))


def _numbers(text: str) -> Array:
    numbers = []
    for word in re.findall(r"[^\s,;\[\]()]+", text.replace("−", "-")):
        try:
            numbers.append(float(word))
        except ValueError:
            raise ValueError(f"{word!r} is neither a number nor a file: {_FORMS}") from None
    return np.array(numbers)


def _shaped(name: str, numbers: Array, shape: tuple[int, ...]) -> Array:
    if len(numbers) != math.prod(shape):
        raise ValueError(f"{name} takes {math.prod(shape)} numbers, not {len(numbers)}")
    return numbers.reshape(shape)
