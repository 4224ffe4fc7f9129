"""The rotation that an entry stands for. Its own words come first, and then its field's label."""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array
from ..formulas.representations import DEFAULT_ATOL, REPRESENTATIONS
from ..groups.conversion import convert
from ..groups.so3 import SO3
from .controls import short
from .pasting import Entry

# These two conventions are the same three turns, listed in opposite orders.
ANGLE_NAMES = {
    "euler-zyx-intrinsic": ("yaw", "pitch", "roll"),
    "euler-xyz-extrinsic": ("roll", "pitch", "yaw"),
}
LARGEST_DEGREES = 1e6
_LISTS_OF_ANGLES = {"ypr": ["yaw", "pitch", "roll"], "rpy": ["roll", "pitch", "yaw"]}
_COMPONENTS = {
    "wxyz": "wxyz",
    "xyzw": "xyzw",
    "rotvec": "xyz",
    "mrp": "xyz",
    "axis-angle": ("x", "y", "z", "angle"),
}
# The lengths of rows or brackets that show another order than the field's, and what to do then.
_SIDE_BY_SIDE = [2, 2, 2], "write the two vectors one after the other, and not side by side"
_OTHER_ORDERS = {
    "wxyz": ([3, 1], "this takes w first, but the last number stands apart: use the xyzw field"),
    "xyzw": ([1, 3], "this takes w last, but the first number stands apart: use the wxyz field"),
    "axis-angle": ([1, 3], "write the axis first, and then the angle"),
    "6d-columns": _SIDE_BY_SIDE,
    "6d-rows": _SIDE_BY_SIDE,
}


def _order(labels: list[str], representation: str) -> list[int]:
    """Return where each of the representation's components stands among the labels."""
    names = _COMPONENTS.get(representation, ())
    if representation.startswith("euler"):
        names = representation.split("-")[1]
        if {"yaw", "pitch", "roll"} & set(labels):
            if representation not in ANGLE_NAMES:
                raise ValueError(f"for yaw, pitch and roll, choose {' or '.join(ANGLE_NAMES)}")
            names = ANGLE_NAMES[representation]
    if not names or len(set(names)) < len(names):
        raise ValueError("labels cannot fix the order here: enter the numbers alone")
    if sorted(labels) != sorted(names):
        raise ValueError(f"this takes {', '.join(names)}, but the labels are {', '.join(labels)}")
    return [labels.index(name) for name in names]


def components(entry: Entry, representation: str) -> tuple[str, Array]:
    """Return the representation that an entry is in, and its numbers with angles in degrees.

    `representation` is that of the field, and holds unless the text names another.

    >>> from chasles.explorer.pasting import parse
    >>> components(parse("x: 0 y: 0 z: 0.6 w: 0.8"), "wxyz")
    ('wxyz', array([0.8, 0. , 0. , 0.6]))
    """
    labels = entry.labels or _LISTS_OF_ANGLES.get(entry.representation, [])
    if entry.representation in _LISTS_OF_ANGLES:
        # URDF's `rpy` is in radians, and the field in degrees.
        if not entry.unit:
            raise ValueError("add the unit of these angles: ° or rad")
    elif entry.representation:
        representation = entry.representation
    if "w" in labels and representation not in ("wxyz", "xyzw"):
        representation = "xyzw"

    numbers, shape = np.array(entry.numbers), REPRESENTATIONS[representation].operand.shape
    order = _order(labels, representation) if labels else slice(None)
    if len(numbers) != math.prod(shape):
        raise ValueError(f"this takes {math.prod(shape)} numbers, not {len(numbers)}")
    row_lengths, advice = _OTHER_ORDERS.get(representation, (None, ""))
    if entry.row_lengths == row_lengths:
        raise ValueError(advice)
    numbers = numbers[order].reshape(shape)
    if representation.startswith(("euler", "rotvec", "axis-angle")):
        angles = numbers[3:] if representation == "axis-angle" else numbers
        if abs(angles).max() > LARGEST_DEGREES / entry.degrees_per_unit:
            raise ValueError(f"enter angles within ±{LARGEST_DEGREES:,.0f}°")
        angles *= entry.degrees_per_unit
    elif entry.unit:
        raise ValueError("these numbers are not angles, so they take no unit")
    return representation, numbers


def read_rotation(entry: Entry, field: str) -> tuple[SO3, str]:
    """Return the rotation in a field of that representation, and a note on how it was read.

    The note is empty if the numbers were taken just as they stand.

    >>> from chasles.explorer.pasting import parse
    >>> read_rotation(parse("0 0 3 4"), "xyzw")[1]
    'Normalised: its norm was 5.'
    """
    representation, numbers = components(entry, field)
    notes = []
    if representation != field or numbers.ravel().tolist() != entry.numbers:
        name = ", ".join(ANGLE_NAMES.get(representation, [representation]))
        notes.append(f"Read as {name}: {' '.join(map(short, numbers.ravel()))}.")
    if representation == "matrix" and np.linalg.slogdet(numbers)[0] >= 0:
        distance = abs(SO3.nearest(numbers).as_matrix() - numbers).max()
        if distance > DEFAULT_ATOL:
            raise ValueError(
                f"this is not a rotation matrix: an entry is {distance:.3g} from the nearest "
                f"rotation's, and rounding explains only {DEFAULT_ATOL}"
            )
    rotation = SO3.from_wxyz(convert(numbers, representation, "wxyz", degrees=True))
    if representation in ("wxyz", "xyzw") and abs(math.hypot(*numbers) - 1) > 1e-3:
        notes.append(f"Normalised: its norm was {math.hypot(*numbers):.4g}.")
    return rotation, " ".join(notes)
