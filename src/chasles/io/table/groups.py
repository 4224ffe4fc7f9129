"""Gathering named columns into quaternions, positions and so on, and picking among them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import chain, product
from typing import NamedTuple

from ...formulas.representations import REPRESENTATIONS
from ..options import LENGTH_UNITS, Options, choose_among, option, some_of
from ..profile import Choice, Profile
from .layout import Layout
from .names import key_of, meaning, size_of, split_unit

# In order of preference: a kind of group, the quantities that can form it, and its parts.
_ROTATIONS = [
    *((name, name, "123456"[: size_of(name)]) for name in REPRESENTATIONS if "-" in name),
    *((name, name, "xyz") for name in ("mrp", "rotvec")),
    ("quaternion", "quaternion turn bare", "wxyz"),
    *(("matrix", "matrix", list(map("".join, product(x, x)))) for x in ("012", "123")),
    *(("numbered", "numbered", parts) for parts in ("0123", "1234")),
    ("rpy", "rpy", ["roll", "pitch", "yaw"]),
    ("angles", "turn angles", "xyz"),
]
_FORMS = [
    *_ROTATIONS,
    ("gyro", "gyro", "xyz"),
    *(("position", "position", parts) for parts in ("xyz", "012", "123")),
    ("vector", "bare", "xyz"),
    *(("translation", "matrix", parts.split()) for parts in ("03 13 23", "14 24 34")),
    *(("translation", "translation", parts) for parts in ("012", "123")),
    *(("fourth row", "matrix", parts.split()) for parts in ("30 31 32", "41 42 43")),
    *(("compass", "map", parts.split()) for parts in ("east north up", "north east down")),
    *(("fix", "map", parts.split()) for parts in ("lat lon up", "lat lon")),
]
_ROTATION_KINDS = {kind for kind, *_ in _ROTATIONS}
# The representations that a kind may hold, where its names do not tell.
_MAY_HOLD = {"quaternion": "wxyz|xyzw", "numbered": "wxyz|xyzw", "rpy": "euler"}
_MAY_HOLD["angles"] = "euler|rotvec|mrp"
_AXIS = re.compile(r"(?:north|east)(?:ing)?|up|down|[xyzneudh]")
_NO_POSITION = re.compile(
    r"acc(?!u)|magn|veloc|speed|grav|gyr|force|torque|moment|bias|twist|angle|angular|linear|euler"
    r"|rotat|orient|compass|varian|error|direction|gaze|(?<![a-z])(?:b[agw]|d[qv]|mag|vel"
    r"|ang|rot|ori|lin|lia|grv|rate|sd|std|stdd?ev|sigma|var|cov|err|dir)(?:inc)?(?![a-z])"
    r"|^(?!(?:.*_)?(?:p|t|pos|position)_).*(?<![a-z])[abfghmvw](?:inc)?(?![a-z])"
)


class Group(NamedTuple):
    """Columns that belong together. A part has several if its name is repeated."""

    kind: str
    sensor: str
    parts: list[list[int]]

    def columns(self, layout: Layout) -> list[int]:
        for part in (part for part in self.parts if len(part) > 1):
            numbers, name = " and ".join(str(i + 1) for i in part), layout.names[part[0]]
            raise ValueError(f"columns {numbers} both mean {name!r}: pass {option('columns')}")
        return [part[0] for part in self.parts]


def find_groups(layout: Layout, without: Collection[int] = ()) -> list[Group]:
    """Return every whole group, in the order of `_FORMS`."""
    meanings = list(map(meaning, layout.names))
    turning = {x.sensor for x in meanings if x.quantity in ("quaternion", "turn")}
    # Beside qx, qy and qz, plain x, y and z are a position, and a plain w stands in for any qw.
    for i, own in enumerate(meanings):
        if own[:2] == ("bare", "w") and own.sensor in turning:
            meanings[i] = own._replace(quantity="quaternion", rank=1)
    found: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    ranks: dict[tuple[str, ...], int] = {}
    for i, own in sorted(enumerate(meanings), key=lambda x: x[1].rank):
        if own.part and i not in without and ranks.setdefault(own[:3], own.rank) == own.rank:
            found[own.quantity, own.sensor][own.part].append(i)
    groups = []
    for (kind, quantities, wanted), ((quantity, sensor), parts) in product(_FORMS, found.items()):
        # Only a matrix or a map has parts to spare: pos0 to pos3 are no position.
        is_sized = len(parts) == len(wanted) or quantity in ("matrix", "map")
        if is_sized and quantity in quantities.split() and all(part in parts for part in wanted):
            # Of several heights, any will do.
            own_parts = [parts[part][: 1 if part == "up" else None] for part in wanted]
            groups.append(Group(kind, sensor, own_parts))
    return groups


def find_rates(layout: Layout, options: Options) -> Choice | None:
    # Plain x, y and z are rates only in a table of nothing else.
    is_plain = {x.quantity for x in map(meaning, layout.names) if x.part} <= {"bare", "other"}
    groups = _of_one_sensor(layout, options, "vector" if is_plain else "gyro")
    return Choice("gyro", groups[0].columns(layout)) if groups else None


def find_rotation(layout: Layout, options: Options, profile: Profile) -> Choice | None:
    if not (groups := _of_one_sensor(layout, options, *_ROTATION_KINDS)):
        if any(meaning(name).quantity == "quaternion" for name in layout.names):
            raise ValueError(
                f"a part of the quaternion is missing among {some_of(layout.names)}: "
                f"name all four with {option('columns')}"
            )
        return None
    wanted = options.rotation
    suitable = (x for x in groups if re.match(_MAY_HOLD.get(x.kind, x.kind), wanted or ""))
    group = next(suitable, groups[0])
    kind, values = group.kind, group.columns(layout)
    if kind == "quaternion":
        kind = "xyzw" if values[0] > values[3] else "wxyz"
        values = [values["wxyz".index(part)] for part in kind]
    if wanted and not re.match(_MAY_HOLD.get(kind, kind), wanted):
        raise ValueError(
            f"{layout.describe(values)} contradict rotation={wanted!r}: leave out "
            f"{option('rotation')}, or if the names are wrong, also pass {option('columns')}"
        )
    rotation = wanted or (kind if kind in REPRESENTATIONS else profile.rotations.get(kind))
    if rotation is None:
        raise unstated(layout, values)
    if kind in ("rpy", "angles") and rotation.startswith("euler"):
        sequence = rotation.split("-")[1]
        # Where pitch is not about y, as in a y-up world, the names no longer say which is which.
        if len(set(sequence)) < 3 or (kind == "rpy" and sequence[1] != "y"):
            raise ValueError(
                f"cannot tell which of {layout.describe(values)} is about which axis of "
                f"{sequence}: list them in that order with {option('columns')}"
            )
        values = [values["xyz".index(axis)] for axis in sequence]
    return Choice(rotation, values)


def find_fixes(layout: Layout) -> list[int]:
    """Return the latitude, the longitude and any height, or nothing."""
    return next((x.columns(layout) for x in find_groups(layout) if x.kind == "fix"), [])


def find_position_alone(layout: Layout, options: Options) -> list[int]:
    """Return the position in a table without rotations. `origin` asks for the fixes."""
    groups = _of_one_sensor(layout, options, "position", "vector")
    groups += [x for x in find_groups(layout) if x.kind == "compass"]
    return groups[0].columns(layout) if groups and options.origin is None else find_fixes(layout)


def find_position(layout: Layout, choice: Choice, given: dict[str, list[int]]) -> list[int]:
    """Return the position that goes with a rotation. One that may do so is never passed over."""
    groups, sensors = find_groups(layout, choice.values), (choice.sensor, "")
    # The two halves of a pose may name its frames, as q_WB and p_WB_W do. p_WB_B is in other axes.
    twin = re.sub(r"(?<![^_])(?:q|quat)(_(.).*)", r"(p|t|pos)\1(_\2)?", choice.sensor)
    own = [x for name in (*sensors, twin) for x in groups if re.fullmatch(name, x.sensor)]
    if any(any(layout.numbers(i)) for x in own if x.kind == "fourth row" for i, *_ in x.parts):
        raise ValueError(
            "the matrix's fourth row is not 0 0 0 1, so it may be transposed: "
            f"list the rotation row by row, and the position, with {option('columns')}"
        )
    kinds = ("position", "vector", "translation")[: 2 + (choice.rotation == "matrix")]
    if found := [x for x in own if x.kind in kinds]:
        return found[0].columns(layout)
    others = {x.sensor for x in groups if x.kind in _ROTATION_KINDS} - {*sensors}
    loose = [x.columns(layout) for x in groups if x.kind == "position" and x.sensor not in others]
    doubts = loose + _possible_positions(layout, choice, others)
    if len(loose) == 1 and not choice.sensor and min(map(len, doubts)) > 2:
        return loose[0]
    if doubts:
        kept = "".join(f"{k}={','.join(str(i + 1) for i in own)}," for k, own in given.items())
        raise ValueError(
            f"cannot tell a position from {layout.describe(sorted({*chain(*doubts[:3])}))}: pass "
            f"{option('columns', kept + 'position=')} for rotations only, or list its x, y and z "
            "after that, or x and y alone for the plane z = 0"
        )
    return []


def _possible_positions(layout: Layout, choice: Choice, others: set[str]) -> list[list[int]]:
    """Find columns whose names differ only in their axis, and do not rule a position out."""
    vectors: dict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
    for i, name in enumerate(layout.names):
        own, key = meaning(name), key_of(split_unit(name[-200:])[0])
        is_named = own.quantity in ("position", "map") or (
            own.quantity == "bare" and own.sensor in (choice.sensor, "")
        )
        is_open = own.quantity in ("bare", "other") and own.unit in (None, *LENGTH_UNITS)
        if (is_named or is_open) and own.sensor not in others and i not in choice.values:
            for axis in _AXIS.finditer(key):
                stem = f"{key[: axis.start()]} {key[axis.end() :]}"
                if is_named or own.unit or not _NO_POSITION.search(stem):
                    vectors[stem, is_named][axis[0][0]] = i
    return [
        list(axes.values())
        for (_, is_named), axes in vectors.items()
        if any(len({*axes} & {*x}) >= 3 - is_named for x in ("xyz", "enu", "ned", "enh"))
    ]


def _of_one_sensor(layout: Layout, options: Options, *kinds: str) -> list[Group]:
    groups = [x for x in find_groups(layout) if x.kind in kinds]
    if "position" in kinds and not options.sensor:
        # With other words, x, y and z are as likely a velocity's or a field's.
        groups = [x for x in groups if x.kind == "position" or not x.sensor]
    in_order = sorted(groups, key=lambda x: x.parts)
    labels = {x.sensor: sensor_label(layout.names[x.parts[0][0]], x.sensor) for x in in_order}
    wanted = key_of(options.sensor or "")
    if labels and wanted not in labels:
        require_sensor([label for label in labels.values() if label], options.sensor)
    return [x for x in groups if x.sensor == wanted] or groups


def require_sensor(labels: list[str], wanted: str | None, more: str = "") -> None:
    """Refuse a sensor that is not among the labels, or none where there are several."""
    if len(labels) > 1 if wanted is None else wanted.lower() not in map(str.lower, labels):
        problem = "are several sensors" if wanted is None else f"is no sensor {wanted!r}"
        advice = choose_among("sensor", labels) if labels else f"leave out {option('sensor')}"
        raise ValueError(f"there {problem}: {advice}{more}")


def sensor_label(name: str, sensor: str) -> str:
    """Return a sensor's key as a column's name spells it."""
    match = re.search(sensor.replace("_", r"[\W_]+"), name, re.IGNORECASE)
    return match[0] if match else sensor


def unstated(layout: Layout, values: list[int]) -> ValueError:
    """Ask for the representation, with the likeliest for so many columns as the example."""
    what, example, other = {
        3: ("the sequence and axes of Euler angles", "euler-zyx-intrinsic", "another"),
        4: ("the order of a quaternion", "wxyz", "'xyzw'"),
        6: ("a representation", "6d-columns", "'6d-rows'"),
    }.get(len(values), ("a representation", "matrix", "the like"))
    other += ", or 'rotvec'" * (len(values) == 3 and "roll" not in layout.describe(values).lower())
    advice = f"pass {option('rotation', example)} or {other}"
    return ValueError(f"{layout.describe(values)} do not state {what}: {advice}")
