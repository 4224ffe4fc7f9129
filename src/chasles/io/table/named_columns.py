"""Finding the rotation, the position or the angular rate by the names of the columns."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from itertools import groupby
from typing import Any

from ...formulas.representations import REPRESENTATIONS
from ..options import LENGTH_UNITS, Options, choose_among, option, some_of
from ..profile import Places, Profile
from .layout import Layout
from .names import key_of, meaning, split_unit

Parts = dict[str, list[int]]
Groups = dict[tuple[str, str], Parts]

_SENSOR = re.compile(
    r"(.*_)?child_frame_id|(sensor|device|imu|(rigid_?)?body|segment)_?(id|name)?"
    r"|((mac|device|sensor)_?)?address"
)
# These are as often a row's number or a trial's name, so they count only if they take turns.
_PERHAPS_SENSOR = re.compile(
    r"id|name|(obj|object|robot|agent|model|link|joint|node|marker|tag|track|tracker)_?(id|name)?"
)


def find_selector(layout: Layout) -> list[int]:
    """Return the column that names each row's sensor, in a table that has several in its rows."""

    def take_turns(cells: list[str]) -> bool:
        return len(list(groupby(cells))) >= 2 * len(set(cells)) > 0

    found = [
        i
        for i, key in enumerate(map(key_of, layout.names))
        if _SENSOR.fullmatch(key)
        or (_PERHAPS_SENSOR.fullmatch(key) and take_turns(layout.filled(i)))
    ]
    return sorted(found, key=lambda i: -len(set(layout.filled(i))))[:1]


def group_columns(layout: Layout) -> Groups:
    """Gather the columns by quantity and sensor. A part has several if its name is repeated."""
    groups: Groups = defaultdict(lambda: defaultdict(list))
    ranks: dict[tuple[str, ...], int] = {}
    for i, found in sorted(enumerate(map(meaning, layout.names)), key=lambda x: x[1].rank):
        is_best = ranks.setdefault(found[:3], found.rank) == found.rank
        if found.part and found.quantity != "other" and is_best:
            groups[found.quantity, found.sensor][found.part].append(i)
    # Beside qx, qy and qz, plain x, y and z are a position, whatever a plain w is.
    for (quantity, sensor), parts in list(groups.items()):
        if quantity in ("quaternion", "turn") and "w" in groups.get(("bare", sensor), {}):
            w = groups["bare", sensor].pop("w")
            if quantity == "quaternion":
                parts.setdefault("w", w)
    return groups


def _take(layout: Layout, parts: Parts, wanted: Any) -> list[int]:
    for part in wanted:
        if len(parts[part]) > 1:
            numbers = " and ".join(str(i + 1) for i in parts[part])
            name = layout.names[parts[part][0]]
            raise ValueError(f"columns {numbers} both mean {name!r}: pass {option('columns')}")
    return [parts[part][0] for part in wanted]


def _form(quantity: str, parts: Parts) -> tuple[int, str, list[str]] | None:
    """Return a group's rank among the forms of a rotation, its kind, and its parts in order."""
    have = "".join(sorted(parts))
    if quantity in REPRESENTATIONS and quantity != "matrix" and len(parts) == size_of(quantity):
        return 0, quantity, sorted(parts)
    if quantity in ("quaternion", "turn", "bare") and have == "wxyz":
        is_scalar_last = parts["w"] > parts["z"]
        return (1, "xyzw", [*"xyzw"]) if is_scalar_last else (1, "wxyz", [*"wxyz"])
    if quantity == "matrix":
        digits = "012" if "00" in parts else "123"
        cells = [row + column for row in digits for column in digits]
        return (2, "matrix", cells) if set(cells) <= set(parts) else None
    if quantity == "numbered" and have in ("0123", "1234"):
        return 3, "numbered", [*have]
    if quantity == "rpy" and len(parts) == 3:
        return 4, "rpy", ["roll", "pitch", "yaw"]
    return (5, "angles", [*"xyz"]) if quantity in ("turn", "angles") and have == "xyz" else None


def _suits(kind: str, rotation: str) -> bool:
    if kind in ("wxyz", "xyzw", "numbered"):
        return rotation in ("wxyz", "xyzw")
    if kind == "angles" and rotation in ("rotvec", "mrp"):
        return True
    return kind == rotation or (kind in ("rpy", "angles") and rotation.startswith("euler"))


def find_rates(layout: Layout, options: Options) -> Places | None:
    groups = group_columns(layout)
    # Plain x, y and z are rates only in a table of nothing else.
    wanted = "bare" if {quantity for quantity, _ in groups} == {"bare"} else "gyro"
    rates = {s: p for (q, s), p in groups.items() if q == wanted and sorted(p) == [*"xyz"]}
    if not rates:
        return None
    sensor = _sensor(layout, {s: p["x"][0] for s, p in rates.items()}, options.sensor)
    return Places("gyro", _take(layout, rates[sensor], "xyz"))


def find_rotation(layout: Layout, options: Options, profile: Profile) -> Places | None:
    groups = group_columns(layout)
    forms = sorted((*form, key) for key, parts in groups.items() if (form := _form(key[0], parts)))
    if not forms:
        if any(q == "quaternion" for q, _ in groups):
            raise ValueError(
                f"a part of the quaternion is missing among {some_of(layout.names)}: "
                f"name all four with {option('columns')}"
            )
        return None
    sensor = _sensor(
        layout, {key[1]: groups[key][parts[0]][0] for *_, parts, key in forms}, options.sensor
    )
    forms = [form for form in forms if form[-1][1] == sensor]
    rotation = options.rotation
    suitable = [form for form in forms if rotation is None or _suits(form[1], rotation)]
    if not suitable:
        found = layout.describe(_take(layout, groups[forms[0][-1]], forms[0][2]))
        raise ValueError(
            f"{found} are not {rotation}: leave out {option('rotation')}, "
            f"or pass {option('columns')}"
        )
    _, kind, parts, key = suitable[0]
    values = _take(layout, groups[key], parts)
    if kind in ("wxyz", "xyzw") and rotation not in (None, kind):
        raise ValueError(
            f"{layout.describe(values)} contradict rotation={rotation!r}: leave it out, "
            f"or if the names are wrong, also pass {option('columns')}"
        )
    rotation = rotation or (kind if kind in REPRESENTATIONS else profile.rotations.get(kind))
    if rotation is None:
        raise unstated(layout, values)
    if kind in ("rpy", "angles") and rotation.startswith("euler"):
        values = _in_sequence(layout, values, kind, rotation.split("-")[1])
    return Places(rotation, values)


def _in_sequence(layout: Layout, xyz: list[int], kind: str, sequence: str) -> list[int]:
    # Where pitch is not about y, as in a y-up world, the names no longer say which axis is which.
    if len(set(sequence)) < 3 or (kind == "rpy" and sequence[1] != "y"):
        raise ValueError(
            f"cannot tell which of {layout.describe(xyz)} is about which axis of {sequence}: "
            f"list them in that order with {option('columns')}"
        )
    return [xyz["xyz".index(axis)] for axis in sequence]


def find_fixes(layout: Layout) -> list[int]:
    """Return the latitude, the longitude and any height, or nothing."""
    groups = group_columns(layout)
    if len(parts := groups.get(("geodetic", ""), {})) < 2:
        return []
    heights = [x[0] for part, x in groups.get(("vertical", ""), {}).items() if part != "down"]
    return _take(layout, parts, ["lat", "lon"]) + heights[:1]


def find_position_alone(layout: Layout, options: Options) -> list[int]:
    groups = group_columns(layout)
    whole = {
        sensor: parts
        for (quantity, sensor), parts in sorted(groups.items())
        if quantity in ("position", "bare") and "".join(sorted(parts)) in ("xyz", "012", "123")
        # With other words, x, y and z are as likely a velocity's or a field's.
        if quantity == "position" or not sensor or options.sensor
    }
    if whole:
        firsts = {sensor: min(parts.values())[0] for sensor, parts in whole.items()}
        parts = whole[_sensor(layout, firsts, options.sensor)]
        return _take(layout, parts, sorted(parts))
    parts = groups.get(("position", ""), {}) | groups.get(("vertical", ""), {})
    if {"east", "north"} < set(parts):
        vertical = next(iter(groups["vertical", ""]), "")
        # Either order is right-handed.
        level = ["north", "east"] if vertical == "down" else ["east", "north"]
        return _take(layout, parts, [*level, vertical]) if vertical else []
    return []


def find_position(layout: Layout, choice: Places, sensor: str) -> list[int]:
    """Return the position that goes with a rotation. One that may do so is never passed over."""
    groups = {
        key: {part: left for part, x in parts.items() if (left := sorted({*x} - {*choice.values}))}
        for key, parts in group_columns(layout).items()
    }
    turning = {key[1] for key, parts in groups.items() if _form(key[0], parts)}
    own = [("position", sensor), ("bare", sensor), ("position", ""), ("bare", "")]
    loose = [key for key in groups if key[0] == "position" and key[1] not in turning]
    keys = [key for key in dict.fromkeys(own + loose) if len(groups.get(key, ())) in (2, 3)]
    for key in keys:
        parts = "".join(sorted(groups[key]))
        if parts in ("xyz", "012", "123") and (key in own or (len(keys) == 1 and not sensor)):
            return _take(layout, groups[key], parts)
    if choice.rotation == "matrix" and (beside := _beside_matrix(layout, groups, choice, sensor)):
        return beside
    # With a unit of length, x, y and z may be the position whatever their other words.
    keys = keys or [x for x in groups if x[1] not in turning and _are_lengths(layout, x, groups)]
    if keys:
        found = sorted(i for key in keys[:3] for part in groups[key].values() for i in part)
        raise ValueError(
            f"cannot tell a position from {layout.describe(found)}: pass "
            f"{option('columns', 'position=')} for rotations only, or list its x, y and z after "
            "that, or x and y alone for the plane z = 0"
        )
    return []


def _are_lengths(layout: Layout, key: tuple[str, str], groups: Groups) -> bool:
    units = {meaning(layout.names[i]).unit for part in groups[key].values() for i in part}
    return key[0] == "bare" and len(groups[key]) == 3 and set() < units <= set(LENGTH_UNITS)


def _beside_matrix(layout: Layout, groups: Groups, choice: Places, sensor: str) -> list[int]:
    """Return the fourth column of [R t], named like the rest or as t1, t2 and t3."""
    parts = groups.get(("matrix", sensor), {})
    corner = meaning(layout.names[choice.values[0]]).part
    digits, fourth = ("012", "3") if corner == "00" else ("123", "4")
    if any(any(layout.numbers(i)) for digit in digits for i in parts.get(fourth + digit, [])):
        raise ValueError(
            "the matrix's fourth row is not 0 0 0 1, so it may be transposed: "
            f"list the rotation row by row, and the position, with {option('columns')}"
        )
    if all(digit + fourth in parts for digit in digits):
        return _take(layout, parts, [digit + fourth for digit in digits])
    keys = [key_of(split_unit(name)[0]).replace("_", "") for name in layout.names]
    found = [keys.index(f"t{digit}") for digit in digits if f"t{digit}" in keys]
    return found if len(found) == 3 else []


def _sensor(layout: Layout, columns: dict[str, int], wanted: str | None) -> str:
    """Pick among sensors, each given with one of its columns."""
    if wanted is None and (len(columns) == 1 or "" in columns):
        return min(columns)
    if wanted is not None and key_of(wanted) in columns:
        return key_of(wanted)
    in_order = sorted(columns, key=columns.__getitem__)
    labels = [sensor_label(layout.names[columns[key]], key) for key in in_order if key]
    problem = "there are several sensors" if wanted is None else f"there is no sensor {wanted!r}"
    choices = choose_among("sensor", labels) if labels else f"leave out {option('sensor')}"
    raise ValueError(f"{problem}: {choices}")


def sensor_label(name: str, sensor: str) -> str:
    """Return a sensor's key as a column's name spells it."""
    match = re.search(sensor.replace("_", r"[\W_]+"), name, re.IGNORECASE)
    return match[0] if match else sensor


def size_of(rotation: str) -> int:
    if rotation not in REPRESENTATIONS:
        return 3 if rotation == "gyro" else 0
    return math.prod(REPRESENTATIONS[rotation].operand.shape)


def unstated(layout: Layout, values: list[int]) -> ValueError:
    what, example, other = {
        3: (
            "the sequence and axes of Euler angles",
            "euler-zyx-intrinsic",
            "the like, or 'rotvec' for a rotation vector",
        ),
        4: ("the order of a quaternion", "wxyz", "'xyzw'"),
        6: ("a representation", "6d-columns", "'6d-rows'"),
    }.get(len(values), ("a representation", "matrix", "the like"))
    return ValueError(
        f"{layout.describe(values)} do not state {what}: "
        f"pass {option('rotation', example)} or {other}"
    )
