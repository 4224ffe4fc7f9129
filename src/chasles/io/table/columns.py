"""Choosing the columns and their units: as the user says, by name, or by a format's places."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..options import ANGLE_UNITS, LENGTH_UNITS, Options, Path, option, some_of
from ..profile import Places, Profile
from .layout import Layout
from .named_columns import (
    Parts,
    find_fixes,
    find_position,
    find_position_alone,
    find_rates,
    find_rotation,
    size_of,
    unstated,
)
from .names import angle_columns, key_of, known_unit, meaning, split_unit

_ROLES = ("time", "position", "rotation")
_OTHER_SENSORS = re.compile("accel|gravity|magnet")


class UnknownColumnsError(ValueError):
    """Neither the names nor the format say where the quantity is."""


@dataclass
class Choice:
    rotation: str
    values: list[int]
    position: list[int]
    """Two columns are x and y, in the plane z = 0."""
    time: list[int] | None
    """None leaves the time to the names of the columns."""
    frame: list[int] | None
    sensor: str
    is_geodetic: bool = False
    """The position is a latitude, a longitude and perhaps a height."""
    degrees: bool = False
    length_unit: str | None = None


def choose_columns(layout: Layout, profile: Profile, options: Options, kind: str) -> Choice:
    """Find the "poses", "rates" or "positions". An error names the option that settles a doubt."""
    given = given_columns(layout, options.columns)
    if kind == "positions":
        places = _positions_alone(layout, options, given)
    elif "rotation" in given:
        places = _as_given(layout, given["rotation"], options.rotation, kind == "rates")
    elif kind == "rates":
        places = find_rates(layout, options) or _by_place(layout, profile, options, True)
    else:
        places = find_rotation(layout, options, profile) or _by_place(layout, profile, options)
    first = (places.values or places.position or [0])[0]
    sensor = meaning(layout.names[first]).sensor if layout.names else ""
    position, fixes = given.get("position", places.position), find_fixes(layout)
    if kind == "rates":
        if given.get("position"):
            raise UnknownColumnsError(f"rates have no position: check {option('columns')}")
        position = []
    elif position is None:
        position = fixes if options.origin is not None else find_position(layout, places, sensor)
    if len(position) not in (0, 2, 3):
        raise ValueError(f"a position takes 2 or 3 columns, not {len(position)}")
    time = given.get("time", places.time)
    choice = Choice(places.rotation, places.values, position, time, places.frame, sensor)
    used = [*choice.values, *position, *(time or [])]
    if len(set(used)) < len(used):
        raise ValueError(f"a column is used twice: check {option('columns')}")
    if position and position[0] in fixes[1:2]:
        raise ValueError(f"list the latitude before the longitude in {option('columns')}")
    choice.is_geodetic = bool(position) and (options.origin is not None or position[0] in fixes[:1])
    if choice.is_geodetic:
        _refuse_hemispheres(layout, position)
    return choice


def _refuse_hemispheres(layout: Layout, position: list[int]) -> None:
    """As NMEA does, a logger may put the sign into a column of its own."""
    for i, side in zip(position, ("south", "west"), strict=False):
        beside = (x for x in (i + 1, i - 1) if x >= 0 and min(layout.numbers(i), default=0) > 0)
        for k in (x for x in beside if {side, side[0]} & set(map(str.lower, layout.filled(x)))):
            raise ValueError(
                f"{layout.describe([k])} says {side}, but {layout.describe([i])} is positive: "
                "write south and west as negative degrees"
            )


def require_rates(
    layout: Layout, profile: Profile, choice: Choice, path: Path, guessing: bool
) -> None:
    """Plain x, y and z may be any vector, unless their unit, or the format and the name, tell."""
    if not layout.names or meaning(layout.names[choice.values[0]]).quantity != "bare":
        return
    name = os.path.basename(path).lower()
    is_gyro_file = "gyro" in name or not (guessing or _OTHER_SENSORS.search(name))
    unit = unit_of(layout, choice.values) or (is_gyro_file and profile.units.get("gyro"))
    if unit not in ("rad/s", "deg/s"):
        raise (UnknownColumnsError if unit in LENGTH_UNITS else ValueError)(
            f"{layout.describe(choice.values)} may be any vector, such as a position or an "
            f"acceleration: if they are angular rates, pass {option('angle_unit', 'rad')} or 'deg'"
            + f"; if positions, {option('length_unit', 'm')} or the like"
            * guessing
        )


def settle_units(layout: Layout, profile: Profile, options: Options, choice: Choice) -> None:
    if angles := [choice.values[i] for i in angle_columns(choice.rotation)]:
        per, kind = ("/s", "gyro") if choice.rotation == "gyro" else ("", "angle")
        unit = options.angle_unit + per if options.angle_unit else unit_of(layout, angles)
        unit = unit or profile.units.get(kind)
        if unit not in [name + per for name in ANGLE_UNITS]:
            found = "is not stated" if unit is None else f"is {unit!r}, not rad{per} or deg{per}"
            raise ValueError(
                f"the unit of {layout.describe(angles)} {found}: "
                f"pass {option('angle_unit', 'deg')} or 'rad'"
            )
        choice.degrees = unit == "deg" + per
    if choice.position:
        title = re.search(r"length units?\W+([a-z]+)", layout.preamble.lower())
        unit = options.length_unit or unit_of(layout, choice.position[2 * choice.is_geodetic :])
        unit = unit or (title and (known_unit(title[1]) or title[1]))
        unit = unit or ("m" if choice.is_geodetic else profile.units.get("position"))
        if unit not in (None, "unknown", *LENGTH_UNITS):
            raise ValueError(
                f"the position's unit {unit!r} is not known: pass {option('length_unit')}"
            )
        choice.length_unit = None if unit == "unknown" else unit


def unit_of(layout: Layout, columns: list[int]) -> str | None:
    units = {meaning(layout.names[i]).unit for i in columns if layout.names} - {None}
    if len(units) > 1:
        raise ValueError(f"{layout.describe(columns)} have different units")
    return units.pop() if units else None


def given_columns(layout: Layout, columns: Any) -> Parts:
    if columns is None:
        return {}
    if isinstance(columns, str):
        first, *rest = re.split(r"(?:^|[,;\s]+)(time|position|rotation|gyro)\s*=", columns)
        columns = {"rotation": first} if first else {}
        columns |= dict(zip(rest[::2], rest[1::2], strict=True))
    elif not isinstance(columns, Mapping):
        columns = {"rotation": columns}
    result = {}
    for role, listed in columns.items():
        if role not in (*_ROLES, "gyro"):
            raise ValueError(f"the keys of columns= are {', '.join(_ROLES)} and gyro, not {role!r}")
        if isinstance(listed, str):
            listed = [name for name in listed.split(",") if name.strip()]
        names = listed if hasattr(listed, "__iter__") else [listed]
        found = [i for name in names for i in _find(layout, str(name).strip())]
        result[role.replace("gyro", "rotation")] = found
    return result


def _find(layout: Layout, name: str) -> list[int]:
    """Return the column of this name or number, or all of q[0], q[1] and so on for "q"."""
    spellings: list[Callable[[str], str]] = [str, key_of, lambda x: key_of(split_unit(x)[0])]
    for spelled in spellings if not name.isdecimal() else []:
        found = [i for i, own in enumerate(layout.names) if spelled(own) == spelled(name)]
        if len(found) > 1:
            numbers = ", ".join(str(i + 1) for i in found)
            raise ValueError(f"{name!r} names the columns {numbers}: give one by its number")
        if found:
            return found
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return [int(name) - 1]
    if parts := [i for i, own in enumerate(layout.names) if own.startswith(f"{name}[")]:
        return parts
    among = f" or by name: {some_of(layout.names)}" if layout.names else ""
    raise ValueError(f"there is no column {name!r}: choose from 1 to {layout.width}{among}")


def _as_given(layout: Layout, values: list[int], rotation: str | None, gyro: bool) -> Places:
    if not values:
        what = "rates" if gyro else "rotation"
        raise ValueError(f"{option('columns')} lists none for the {what}")
    spelled = "".join(meaning(layout.names[i]).part for i in values if layout.names)
    rotation = "gyro" if gyro else rotation or (spelled if spelled in ("wxyz", "xyzw") else None)
    if rotation is None:
        raise unstated(layout, values)
    if len(values) != size_of(rotation):
        raise ValueError(f"{rotation} takes {size_of(rotation)} columns, not {len(values)}")
    return Places(rotation, values)


def _positions_alone(layout: Layout, options: Options, given: Parts) -> Places:
    found = given.get("position")
    if found is None:
        found = [] if options.origin is not None else find_position_alone(layout, options)
        found = found or find_fixes(layout)
    if not found:
        raise _unknown(layout, "a position", "", "position", 3)
    return Places("none", [], found)


def _by_place(layout: Layout, profile: Profile, options: Options, gyro: bool = False) -> Places:
    """Read a table whose columns have no names that mean anything."""
    rotation = "gyro" if gyro else options.rotation
    # The index that pandas writes has moved every column.
    if profile.places and layout.names[:2] != ["", "0"] and (own := profile.places(layout, gyro)):
        if size_of(rotation or own.rotation) != len(own.values):
            raise ValueError(f"{profile.name} cannot hold {rotation}: pass {option('columns')}")
        return own._replace(rotation=rotation or own.rotation)
    if rotation and layout.width == size_of(rotation) and not layout.names:
        return Places(rotation, list(range(layout.width)), [], [])
    if gyro:
        raise _unknown(layout, "angular rates", "", "gyro", 3)
    example = rotation or ("xyzw" if layout.width > 3 else "euler-zyx-intrinsic")
    first = "" if rotation else f"{option('rotation', example)} or the like, and "
    raise _unknown(layout, "a rotation", first, "rotation", size_of(example))


def _unknown(layout: Layout, what: str, first: str, role: str, size: int) -> ValueError:
    found = (
        f"among {some_of(layout.names)}" if layout.names else f"in {layout.width} unnamed columns"
    )
    has_lead = layout.width > size
    numbers = ",".join(str(i + 1 + has_lead) for i in range(size))
    example = "time=1," * (has_lead and layout.may_be_times(0)) + f"{role}={numbers}"
    return UnknownColumnsError(
        f"cannot tell which columns are {what} {found}: pass {first}{option('columns', example)} "
        f"with their numbers, or a known {option('format')}"
    )
