"""Choosing the columns and their units: as the user says, by name, or by a format's places."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..advice import UnknownColumnsError
from ..options import ANGLE_UNITS, LENGTH_UNITS, FileError, NoSamplesError, Options, option, some_of
from ..profile import Choice, Profile
from . import groups
from .layout import Layout
from .names import angle_columns, key_of, known_unit, meaning, size_of, split_unit

_ROLES = ("time", "position", "rotation", "gyro", "sensor")


def choose_columns(layout: Layout, profile: Profile, options: Options, kind: str) -> Choice:
    """Find the "poses", "rates" or "positions". An error names the option that settles a doubt."""
    given, fixes = given_columns(layout, options.columns), groups.find_fixes(layout)
    rotation = "gyro" if kind == "rates" else options.rotation
    if kind == "positions":
        alone = given.get("position") or groups.find_position_alone(layout, options)
        if not given.get("position", alone):
            raise UnknownColumnsError(layout.path, "a position")
        choice = Choice("none", [], alone)
    elif "rotation" in given:
        choice = _as_given(layout, given["rotation"], rotation)
    elif kind == "rates":
        choice = groups.find_rates(layout, options) or _by_place(layout, profile, rotation)
    else:
        named = groups.find_rotation(layout, options, profile)
        choice = named or _by_place(layout, profile, rotation)
    if layout.names:
        choice.sensor = meaning(layout.names[(choice.values or choice.position)[0]]).sensor
    choice.time, position = given.get("time", choice.time), given.get("position", choice.position)
    if kind == "rates" and position:
        raise NoSamplesError(layout.path, f"rates have no position: check {option('columns')}")
    if kind == "poses" and position is None:
        position = groups.find_position(layout, choice, given) if options.origin is None else fixes
    choice.position = position = position or []
    if choice.values and len(choice.values) != (size := size_of(choice.rotation)):
        cause = f"{choice.rotation} takes {size} columns, not {len(choice.values)}"
        raise ValueError(f"{cause}: check {option('rotation')} and {option('columns')}")
    if len(position) not in (0, 2, 3):
        raise ValueError(f"a position takes 2 or 3 columns, not {len(position)}")
    if len(used := [*choice.values, *position, *(choice.time or [])]) > len(set(used)):
        raise ValueError(f"a column is used twice: check {option('columns')}")
    if position and (options.origin is not None or position[0] in fixes[:2]):
        choice.is_geodetic = True
        _check_fixes(layout, position)
    return choice


def _check_fixes(layout: Layout, position: list[int]) -> None:
    if layout.names and meaning(layout.names[position[0]]).part == "lon":
        raise ValueError(f"list the latitude before the longitude in {option('columns')}")
    # As NMEA does, a logger may put the sign into a column of its own.
    for i, side in zip(position, ("south", "west"), strict=False):
        beside = (x for x in (i + 1, i - 1) if x >= 0 and min(layout.numbers(i), default=0) > 0)
        for k in (x for x in beside if {side, side[0]} & set(map(str.lower, layout.filled(x)))):
            raise ValueError(
                f"{layout.describe([k])} says {side}, but {layout.describe([i])} is positive: "
                "write south and west as negative degrees"
            )


def require_rates(layout: Layout, profile: Profile, choice: Choice, guessing: bool) -> None:
    """Plain x, y and z may be any vector, unless their unit, or the format and the name, tell."""
    if not layout.names or meaning(layout.names[choice.values[0]]).quantity != "bare":
        return
    name = os.path.basename(layout.path).lower()
    is_gyro_file = "gyro" in name or not (guessing or re.search("accel|gravity|magnet", name))
    unit = unit_of(layout, choice.values) or (is_gyro_file and profile.units.get("gyro"))
    if unit not in ("rad/s", "deg/s"):
        cause = (
            f"{layout.describe(choice.values)} may be any vector, such as a position or an "
            f"acceleration: if they are angular rates, pass {option('angle_unit', 'rad')} or 'deg'"
        )
        cause += f"; if positions, {option('length_unit', 'm')} or the like" * guessing
        raise (NoSamplesError if unit in LENGTH_UNITS else FileError)(layout.path, cause)


def settle_units(layout: Layout, profile: Profile, options: Options, choice: Choice) -> None:
    """Fill in the units: an option's, or else the header's, or else the format's."""
    if angles := [choice.values[i] for i in angle_columns(choice.rotation)]:
        per, kind = ("/s", "gyro") if choice.rotation == "gyro" else ("", "angle")
        unit = options.angle_unit + per if options.angle_unit else unit_of(layout, angles)
        unit = unit or profile.units.get(kind)
        if unit not in [name + per for name in ANGLE_UNITS]:
            found = "is not stated" if unit is None else f"is {unit!r}, not rad{per} or deg{per}"
            advice = f"pass {option('angle_unit', 'deg')} or 'rad'"
            raise ValueError(f"the unit of {layout.describe(angles)} {found}: {advice}")
        choice.degrees = unit == "deg" + per
    if choice.position:
        title = re.search(r"length units?\W+([a-z]+)", layout.preamble.lower())
        unit = options.length_unit or unit_of(layout, choice.position[2 * choice.is_geodetic :])
        unit = unit or (title and (known_unit(title[1]) or title[1]))
        unit = unit or profile.units.get("position")
        if unit not in (None, "unknown", *LENGTH_UNITS):
            cause = f"the position's unit {unit!r} is not known: pass {option('length_unit')}"
            raise ValueError(cause)
        choice.length_unit = None if unit == "unknown" else unit


def unit_of(layout: Layout, columns: list[int]) -> str | None:
    """Return the one unit that the columns' names state, if any."""
    units = {meaning(layout.names[i]).unit for i in columns if layout.names} - {None}
    if len(units) > 1:
        raise ValueError(f"{layout.describe(columns)} have different units")
    return units.pop() if units else None


def given_columns(layout: Layout, columns: Any) -> dict[str, list[int]]:
    """Turn the option `columns` into the columns of each role. The gyro's is "rotation"."""
    if isinstance(columns, str):
        first, *rest = re.split(rf"(?:^|[,;\s]+)({'|'.join(_ROLES)})\s*=", columns)
        columns = {"rotation": first} if first else {}
        columns |= dict(zip(rest[::2], rest[1::2], strict=True))
    elif not isinstance(columns, Mapping):
        columns = {} if columns is None else {"rotation": columns}
    result = {}
    for role, listed in columns.items():
        if role not in _ROLES:
            raise ValueError(f"the keys of columns= are {', '.join(_ROLES)}, not {role!r}")
        if isinstance(listed, str):
            listed = [name for name in listed.split(",") if name.strip()]
        names = listed if hasattr(listed, "__iter__") else [listed]
        found = [i for name in names for i in _find(layout, str(name).strip())]
        result[role.replace("gyro", "rotation")] = found
    return result


def _find(layout: Layout, name: str) -> list[int]:
    """Return the column of this name or number, or all of q[0], q[1] and so on for "q"."""
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return [int(name) - 1]
    spellings: list[Callable[[str], str]] = [str, key_of, lambda x: key_of(split_unit(x)[0])]
    for spelled in spellings if not name.isdecimal() else []:
        found = [i for i, own in enumerate(layout.names) if spelled(own) == spelled(name)]
        if len(found) > 1:
            numbers = ", ".join(str(i + 1) for i in found)
            raise ValueError(f"{name!r} names the columns {numbers}: give one by its number")
        if found:
            return found
    if parts := [i for i, own in enumerate(layout.names) if own.startswith(f"{name}[")]:
        return parts
    among = f" or by name: {some_of(layout.names)}" if layout.names else ""
    raise ValueError(f"there is no column {name!r}: choose from 1 to {layout.width}{among}")


def _as_given(layout: Layout, values: list[int], rotation: str | None) -> Choice:
    if not values:
        raise ValueError(f"{option('columns')} lists none for the {rotation or 'rotation'}")
    spelled = "".join(meaning(layout.names[i]).part for i in values if layout.names)
    if not rotation and spelled not in ("wxyz", "xyzw"):
        raise groups.unstated(layout, values)
    return Choice(rotation or spelled, values)


def _by_place(layout: Layout, profile: Profile, rotation: str | None) -> Choice:
    """Read a table whose columns have no names that mean anything."""
    # The index that pandas writes has moved every column.
    places = profile.places if layout.names[:2] != ["", "0"] else None
    if places and (own := places(layout, rotation == "gyro")):
        return replace(own, rotation=rotation or own.rotation)
    if rotation and layout.width == size_of(rotation) and not layout.is_named:
        return Choice(rotation, list(range(layout.width)), [], [])
    raise UnknownColumnsError(layout.path, "angular rates" if rotation == "gyro" else "a rotation")
