"""What the names of columns mean."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ...formulas.representations import REPRESENTATIONS
from ..options import LENGTH_UNITS, TIME_UNITS

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|millisec(ond)?s?",
    "us": "[uµμ]s|usecs?|micros|microsec(ond)?s?",
    "ns": "ns|nsecs?|nanos|nanosecs?|nanoseconds?",
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "um": "[uµμ]m|microns?|micromet(er|re)s?",
    "km": "km|kilomet(er|re)s?",
    "in": "in|inch(es)?",
    "ft": "ft|feet",
    "rad": "rad|radians?",
    "deg": "deg|degrees?|[°º]",
    "rad/s": r"rad(ians?)?[ _/]*(per[ _]?)?(s|sec|second)(\^?-1|⁻¹)?",
    "deg/s": r"(deg(rees?)?|[°º])[ _/]*(per[ _]?)?(s|sec|second)(\^?-1|⁻¹)?|dps",
}
_UNIT = re.compile("|".join(f"(?P<u{i}>{pattern})" for i, pattern in enumerate(_UNITS.values())))
# These are units only in the name of a time or a position, and ordinary words elsewhere.
_RARE_UNITS = {
    "min": "mins?|minutes?",
    "h": "(?<=_)h$|hrs?|hours?",
    "days": "days?",
    "nm": "nm|nanomet(er|re)s?",
    "dm": "dm|decimet(er|re)s?",
    "yd": "yds?|yards?",
    "mi": "mi|miles?",
    "px": "px|pixels?",
}
_ANY_UNIT = {**_UNITS, **_RARE_UNITS}
# A unit that ends any word, as in timeMs or pos_mm_x. There, m, s and in would be chance.
_INNER_UNIT = re.compile(
    r"(?<=[^_])(?:_in)?_?(?!(?:m|s|in)(?![^_]))(?:"
    + "|".join(f"(?P<u{i}>{pattern})" for i, pattern in enumerate(_ANY_UNIT.values()))
    + ")(?![^_])"
)
_SUITABLE_UNITS = {
    **dict.fromkeys(["time", "stamp"], tuple(TIME_UNITS)),
    "position": (*LENGTH_UNITS, "nm", "dm", "yd", "mi", "px"),
    "bare": (*LENGTH_UNITS, "nm", "dm", "yd", "mi"),
    **dict.fromkeys(["rpy", "angles", "turn", "rotvec"], ("rad", "deg")),
    "gyro": ("rad/s", "deg/s"),
}
_IN_BRACKETS = re.compile(r"\s*[(\[](?!\d+[)\]])([^()\[\]]*)[)\]]\s*$")
_AS_SUFFIX = re.compile(rf"[ _/.]+(?:in[ _])?({'|'.join(reversed(_UNITS.values()))})$")

# The quantity, the stems that may follow other letters, those that may not, and the parts.
# Of a name's matches, the first counts.
_XYZ, _TURNS = "[xyz]", "roll|pitch|yaw|heading"
_QUANTITIES = [
    *((name, "", name.replace("-", "_"), "[1-9]") for name in REPRESENTATIONS if "-" in name),
    ("rotvec", "rotvec", "", _XYZ),
    ("mrp", "", "mrp", _XYZ),
    ("other", "bias|covariance|acceleration|accelerometer", "b_[aw]_rs_s|v_rs_r|dq", r"\w+"),
    ("gyro", "gyroscope|gyro(?:_?rotation)?|angular_?(?:velocity|rate)|rotation_?rate", "", _XYZ),
    ("gyro", "", "gyr|omega|ang_?vel|twist_angular|w_rs_s|w|g", _XYZ),
    ("quaternion", "quaternion|quat", "q|q_rs", "[wxyzs]|scalar"),
    ("numbered", "quaternion|quat", "q|element|orientation", "[0-4]"),
    ("matrix", "matrix|rotation", "mat|element|rot|dcm|[rmt]", "[0-4]_?[0-4]"),
    ("position", "position|translation|location", "pos|trans|p_rs_r|p|t", _XYZ),
    ("position", "position|translation", "pos", "[0-3]"),
    ("turn", "orientation|rotation|rotation_?vector|attitude", "ori|rot|r", "[wxyzs]|scalar"),
    ("angles", "euler(?:_?angles?)?", "angle", _XYZ),
    ("rpy", "motion|euler|attitude|orientation", "", _TURNS),
]
_WITHOUT_STEM = [
    ("rpy", rf"(?:(?P<before>.*)_)?(?P<part>{_TURNS})(?:_(?:phi|theta|psi))?(?:_[xyz]|_angle)?"),
    ("bare", r"(?:(?P<before>.*)_)?(?P<part>[wxyz])(?:_element)?"),
    ("turn", r"(?P<part>[wxyz])_(?:rotation|quaternion|quat|orientation)"),
    ("position", r"(?P<part>[xyz])_(?:position|pos|translation)"),
    ("position", r"(?:pos_|position_)?(?P<part>north|east)(?:ing)?"),
    ("position", r"(?:pos|position)_?(?P<part>[ne])"),
    ("vertical", r"(?:pos|position)_?(?P<part>[ud])"),
    ("geodetic", r"(?:.*_|location|gps)?(?P<part>lat|lon|lng)(?:itude|g|gitude)?"),
    (
        "vertical",
        r"(?:(?:pos|position|gps|gnss|location|field|ellipsoid(?:al)?)_?)?(?P<part>"
        r"alt(?:itude)?|height|ele(?:v|vation)?|up|down)",
    ),
]
_NOT_SENSORS = ("", "motion", "attitude", "orientation", "ori", "euler")
_SAME_PARTS = {"s": "w", "scalar": "w", "heading": "yaw", "lng": "lon"}
_SAME_PARTS |= {"n": "north", "e": "east", "u": "up", "d": "down"}

# In order of preference. A message's stamp is when it was measured, and %time when it arrived.
_CLOCKS = [
    ("stamp", r"(.*_)?header_stamp"),
    ("time", r"time|t|ts|time_?stamps?|stamp|secs?|seconds|date_?time|millis|micros"),
    ("time", r"(seconds|time)_elapsed|elapsed(_time)?|.*(_|logging|unix|epoch)time(_?stamp)?"),
    ("time", r".*timestamp_?since.*"),
    ("ticks", r"sample_?time_?fine"),
    ("counter", r"(packet_?|sample_?)?counter|frame(_?(number|index))?"),
    ("fraction", r"([mun]|milli|micro|nano)sec(ond)?s?"),
]


class Meaning(NamedTuple):
    quantity: str = "other"
    part: str = ""
    sensor: str = ""
    unit: str | None = None
    rank: int = 0
    """Of the columns that mean the same, the lowest is used."""


def known_unit(text: str) -> str | None:
    match = _UNIT.fullmatch(text.strip("()[] ").lower())
    return list(_UNITS)[int(str(match.lastgroup)[1:])] if match else None


def split_unit(name: str) -> tuple[str, str | None]:
    """Take the unit off a name. One in brackets that is not known is returned as written.

    >>> split_unit("w_x [rad s^-1]"), split_unit("time_ms"), split_unit("Mat[1][2]")
    (('w_x', 'rad/s'), ('time', 'ms'), ('Mat[1][2]', None))
    """
    name = name.replace("（", "(").replace("）", ")")
    if match := _IN_BRACKETS.search(name):
        return name[: match.start()], known_unit(match[1]) or match[1].strip(" -") or None
    is_scalar_part = re.search(r"(?i)(orientation|quat|quaternion|rotation|q)[ _./]s$", name)
    if not is_scalar_part and (match := _AS_SUFFIX.search(name.lower())):
        return name[: match.start()], known_unit(match[1])
    return name, None


def key_of(name: str) -> str:
    """Drop what spelling does not decide: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@lru_cache(1)
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    patterns = []
    for quantity, long, short, parts in _QUANTITIES:
        stems = [f"(?:{long})"] * bool(long) + [f"(?<![^_])(?:{short})"] * bool(short)
        patterns.append(
            (quantity, rf"(?P<before>.*?)(?:{'|'.join(stems)})_?q?(?P<part>{parts})(?P<after>_.*)?")
        )
    return [(quantity, re.compile(pattern)) for quantity, pattern in patterns + _WITHOUT_STEM]


@lru_cache(1 << 15)
def meaning(name: str) -> Meaning:
    """Tell what a column holds.

    >>> meaning("Left Foot Gyroscope X (deg/s)")[:4]
    ('gyro', 'x', 'left_foot', 'deg/s')
    >>> meaning("timeMs").unit, meaning("pos_x_mm_raw").unit, meaning("ft_pos_x").unit
    ('ms', 'mm', None)
    """
    bare, unit = split_unit(name[-200:])
    key = key_of(bare)
    plain = _meaning_of_key(key, unit)
    if plain.quantity != "other" and (unit or not plain.sensor):
        return plain
    for match in _INNER_UNIT.finditer(key):
        inner = list(_ANY_UNIT)[int(str(match.lastgroup)[1:])]
        before, after = key[: match.start()], key[match.end() :]
        found = _meaning_of_key(before + after, unit or inner)
        # Only the quantity's own words take a unit: not so in left_ft_pos_x or pos_x_sacrum.
        is_own = before.rpartition("_")[2] not in found.sensor.split("_")
        if inner in _SUITABLE_UNITS.get(found.quantity, ()) and (
            is_own or (not after and match[0].startswith("_"))
        ):
            return found._replace(rank=found.rank + len(_CLOCKS))
    return plain


def _meaning_of_key(key: str, unit: str | None) -> Meaning:
    for rank, (kind, clock) in enumerate(_CLOCKS):
        if re.fullmatch(clock, key):
            last_word = key.rsplit("_", 1)[-1]
            unit = unit or known_unit(last_word) or ("s" if key.startswith("seconds") else None)
            return Meaning(kind, "", key.rpartition("_")[0], unit, rank)
    for quantity, pattern in _patterns():
        if match := pattern.fullmatch(key):
            found = match.groupdict()
            words = f"{found.get('before') or ''}_{found.get('after') or ''}".split("_")
            sensor = "_".join(word for word in words if word not in _NOT_SENSORS)
            part = _SAME_PARTS.get(found["part"], found["part"].replace("_", ""))
            return Meaning(quantity, part, sensor, unit)
    return Meaning(unit=unit)


def column_names(rotation: str, degrees: bool) -> list[str]:
    """Name a representation's columns so that they read back without any option."""
    unit = " (deg)" if degrees else " (rad)"
    if rotation in ("wxyz", "xyzw"):
        return [f"q{part}" for part in rotation]
    if rotation == "matrix":
        return [f"r{row}{column}" for row in "123" for column in "123"]
    if rotation in ("rotvec", "mrp"):
        return [f"{rotation}_{part}{unit * (rotation == 'rotvec')}" for part in "xyz"]
    (size,) = REPRESENTATIONS[rotation].operand.shape
    stem = rotation.replace("-", "_")
    return [f"{stem}_{i + 1}{unit * (i in angle_columns(rotation))}" for i in range(size)]


def angle_columns(rotation: str) -> range:
    if rotation == "axis-angle":
        return range(3, 4)
    return range(3 if rotation in ("rotvec", "gyro") or rotation.startswith("euler") else 0)
