"""Choosing the columns and their units: as the user says, by name, or by a format's places."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable, Mapping
from typing import Any

from .layout import Layout
from .named_columns import (
    Choice,
    Parts,
    by_name,
    describe,
    find_position,
    size_of,
    some_of,
    unstated,
)
from .names import EXPORTERS, angle_columns, key_of, known_unit, meaning, split_unit
from .options import ANGLE_UNITS, LENGTH_UNITS, Options, option

# Formats that fix each column by its place: the time, the position, the rotation and its kind.
_BY_PLACE = {
    "tum": ([0], [1, 2, 3], [4, 5, 6, 7], "xyzw"),
    "euroc": ([0], [1, 2, 3], [4, 5, 6, 7], "wxyz"),
    "kitti": ([], [3, 7, 11], [0, 1, 2, 4, 5, 6, 8, 9, 10], "matrix"),
}
_TUM_NAMES = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]
_ROLES = ("time", "position", "rotation")


class UnknownColumnsError(ValueError):
    """Neither the names nor the format say where the quantity is."""


def choose_columns(layout: Layout, options: Options, gyro: bool, is_gyro_file: bool) -> Choice:
    """Raises a ValueError that names the option, wherever the file leaves a convention open."""
    above = layout.preamble.lower()
    fixed = {k: v for sign, facts in EXPORTERS if re.search(sign, above) for k, v in facts.items()}
    given = _given_columns(layout, options.columns)
    if "rotation" in given:
        choice = _as_given(layout, given["rotation"], options.rotation, gyro)
    elif layout.header and (named := by_name(layout, options, fixed, gyro)):
        choice = named
    else:
        choice = _by_place(layout, options, gyro)
    choice.time = given.get("time", choice.time)
    if "position" in given:
        choice.position = given["position"]
    elif layout.header and not gyro and not choice.position:
        choice.position = find_position(layout, choice)
    if len(choice.position) not in (0, 2, 3):
        raise ValueError(f"a position takes 2 or 3 columns, not {len(choice.position)}")
    used = [*choice.values, *choice.position, *(choice.time or [])]
    if len(set(used)) < len(used):
        raise ValueError(f"a column is used twice: check {option('columns')}")

    if choice.format == "csv":
        is_tum = [key_of(split_unit(x)[0]) for x in layout.names[1:8]] == _TUM_NAMES
        choice.format = "tum" if is_tum else fixed.get("format", options.format or "csv")
    if choice.format != "csv":
        fixed |= {
            "time": "ns" if choice.format == "euroc" else "s",
            "position": "m",
            "gyro": "rad/s",
        }
    if title := re.search(r"length units?\W+([a-z]+)", above):
        fixed["position"] = known_unit(title[1]) or title[1]
    choice.fixed = fixed
    if gyro and layout.header and not given.get("rotation") and not options.angle_unit:
        _require_rates(choice, layout, is_gyro_file)
    _settle_units(choice, layout, options)
    return choice


def _require_rates(choice: Choice, layout: Layout, is_gyro_file: bool) -> None:
    """Plain x, y and z may be any vector, unless their unit or the exporter tells."""
    if meaning(layout.names[choice.values[0]]).quantity != "bare":
        return
    unit = _unit_of(layout, choice.values) or (is_gyro_file and choice.fixed.get("gyro"))
    if unit not in ("rad/s", "deg/s"):
        raise ValueError(
            f"{describe(layout, choice.values)} may be any vector, such as a position or an "
            f"acceleration: if they are angular rates, pass {option('angle_unit', 'rad')} or 'deg'"
        )


def _settle_units(choice: Choice, layout: Layout, options: Options) -> None:
    if angles := [choice.values[i] for i in angle_columns(choice.rotation)]:
        per, kind = ("/s", "gyro") if choice.rotation == "gyro" else ("", "angle")
        unit = _unit_of(layout, angles) if not options.angle_unit else options.angle_unit + per
        unit = unit or choice.fixed.get(kind)
        if unit not in [name + per for name in ANGLE_UNITS]:
            found = "is not stated" if unit is None else f"is {unit!r}, not rad{per} or deg{per}"
            raise ValueError(
                f"the unit of {describe(layout, angles)} {found}: "
                f"pass {option('angle_unit', 'deg')} or 'rad'"
            )
        choice.degrees = unit == "deg" + per
    if choice.position:
        unit = (
            options.length_unit or _unit_of(layout, choice.position) or choice.fixed.get("position")
        )
        if unit is not None and unit not in LENGTH_UNITS:
            raise ValueError(
                f"the position's unit {unit!r} is not known: pass {option('length_unit')}"
            )
        choice.length_unit = unit


def _unit_of(layout: Layout, columns: list[int]) -> str | None:
    if not layout.header:
        return None
    units = {meaning(layout.names[i]).unit for i in columns} - {None}
    if len(units) > 1:
        raise ValueError(f"{describe(layout, columns)} have different units")
    return units.pop() if units else None


def _given_columns(layout: Layout, columns: Any) -> Parts:
    if columns is None:
        return {}
    if isinstance(columns, str):
        first, *rest = re.split(r"(?:^|[,;\s]+)(time|position|rotation|gyro)\s*=", columns)
        columns = {
            **({"rotation": first} if first else {}),
            **dict(zip(rest[::2], rest[1::2], strict=True)),
        }
    elif not isinstance(columns, Mapping):
        columns = {"rotation": columns}
    result = {}
    for role, listed in columns.items():
        if role not in (*_ROLES, "gyro"):
            raise ValueError(f"the keys of columns= are {', '.join(_ROLES)} and gyro, not {role!r}")
        if isinstance(listed, str):
            listed = [name for name in listed.split(",") if name.strip()]
        names = listed if hasattr(listed, "__iter__") else [listed]
        result[role.replace("gyro", "rotation")] = [_find(layout, str(x).strip()) for x in names]
    return result


def _find(layout: Layout, name: str) -> int:
    spellings: list[Callable[[str], str]] = [str, key_of, lambda x: key_of(split_unit(x)[0])]
    for spelled in spellings if not name.isdecimal() else []:
        found = [i for i, own in enumerate(layout.names) if spelled(own) == spelled(name)]
        if len(found) > 1:
            numbers = ", ".join(str(i + 1) for i in found)
            raise ValueError(f"{name!r} names the columns {numbers}: give one by its number")
        if found:
            return found[0]
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return int(name) - 1
    among = f" or by name: {some_of(layout.names)}" if layout.header else ""
    raise ValueError(f"there is no column {name!r}: choose from 1 to {layout.width}{among}")


def _as_given(layout: Layout, values: list[int], rotation: str | None, gyro: bool) -> Choice:
    if not values:
        raise ValueError(
            f"{option('columns')} lists none for the {'rates' if gyro else 'rotation'}"
        )
    meanings = [meaning(layout.names[i]) for i in values] if layout.header else []
    spelled = "".join(x.part for x in meanings)
    rotation = "gyro" if gyro else rotation or (spelled if spelled in ("wxyz", "xyzw") else None)
    if rotation is None:
        raise unstated(layout, values)
    if len(values) != size_of(rotation):
        raise ValueError(f"{rotation} takes {size_of(rotation)} columns, not {len(values)}")
    return Choice("csv", rotation, values, sensor=meanings[0].sensor if meanings else "")


def _by_place(layout: Layout, options: Options, gyro: bool) -> Choice:
    """Read a table whose columns have no names that mean anything."""
    format, rotation, width = options.format, "gyro" if gyro else options.rotation, layout.width
    if layout.names[:2] == ["", "0"]:
        format = None  # The index that pandas writes has moved every column.
    if gyro and format == "euroc" and width == 7:
        return Choice(format, "gyro", [1, 2, 3], time=[0])
    if format is None and not layout.header and not gyro and width in (8, 12):
        format = _format_by_shape(layout, rotation)
    if format in _BY_PLACE and not gyro:
        time, position, values, own = _BY_PLACE[format]
        least = max(position + values) + 1
        if width < least or (format == "kitti" and width > least):
            raise ValueError(f"{format} has {least} columns, but this file has {width}")
        if size_of(rotation or own) != len(values):
            raise ValueError(f"{format} cannot hold {rotation}: pass {option('columns')}")
        return Choice(format, rotation or own, values, position, time)
    if rotation and width == size_of(rotation) and not layout.header:
        return Choice("csv", rotation, list(range(width)), time=[])
    what = "angular rates" if gyro else "a rotation"
    found = f"among {some_of(layout.names)}" if layout.header else f"in {width} unnamed columns"
    wanted = "" if rotation else f"{option('rotation', 'xyzw')} or the like, and "
    example = "time=1,gyro=2,3,4" if gyro else "time=1,rotation=2,3,4,5"
    raise UnknownColumnsError(
        f"cannot tell which columns are {what} {found}: pass {wanted}"
        f"{option('columns', example)}, or a known {option('format')}"
    )


def _format_by_shape(layout: Layout, rotation: str | None) -> str | None:
    if layout.width == 12:
        return "kitti" if rotation in (None, "matrix") else None
    if rotation is not None:
        return "tum" if size_of(rotation) == 4 else None
    if re.search(r"(?i)w\W*q?x\W*q?y\W*q?z|scalar.first", layout.preamble):
        raise ValueError(
            "the columns look like TUM's (xyzw), but the text above them speaks of wxyz: "
            f"pass {option('rotation', 'wxyz')} or 'xyzw'"
        )
    if max(layout.numbers(0), default=0) > 1e10:
        raise ValueError(
            "eight unnamed columns with such large times may be EuRoC (wxyz) or TUM (xyzw): "
            f"pass {option('format', 'euroc')} or 'tum'"
        )
    # Position and quaternion the other way round would show as a unit norm in the wrong place.
    errors = [_norm_error(layout, start) for start in (4, 1, 0)]
    return None if errors[0] > 0.01 > min(errors[1:]) or errors[0] > 2 else "tum"


def _norm_error(layout: Layout, start: int) -> float:
    rows = zip(*(layout.numbers(i) for i in range(start, start + 4)), strict=False)
    return statistics.median([abs(math.hypot(*row) - 1) for row in rows] or [0.0])
