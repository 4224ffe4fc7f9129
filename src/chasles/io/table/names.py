"""What the names of columns mean."""

from __future__ import annotations

import math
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
_AS_SUFFIX = re.compile(rf"[ _/.]+(?:in[ _])?({'|'.join(reversed(_UNITS.values()))})$")
_IN_BRACKETS = re.compile(r"\s*[(\[](?!\d+[)\]])([^()\[\]]*)[)\]]\s*$")
# These are units only in the name of a time or a position, and ordinary words elsewhere.
_UNITS |= {"min": "mins?|minutes?", "h": "h$|hrs?|hours?", "days": "days?"}
_UNIT = re.compile("|".join(f"(?P<u{i}>{pattern})" for i, pattern in enumerate(_UNITS.values())))
_OTHER_LENGTHS = "nm|dm|(nano|deci)met(er|re)s?|yds?|yards?|mi|miles?"
# A unit that ends any word, as in timeMs or pos_mm_x. There, m, s and in would be chance.
_INNER_UNIT = re.compile(
    r"(?<=[^_])(?:_in)?_?(?!(?:m|s|in|(?<!_)h)(?![^_]))"
    rf"({'|'.join(_UNITS.values())}|{_OTHER_LENGTHS}|px|pixels?)(?![^_])"
)
_SUITABLE_UNITS = {
    **dict.fromkeys(["time", "stamp"], "|".join(TIME_UNITS)),
    "position": "|".join([*LENGTH_UNITS, _OTHER_LENGTHS, "px|pixels?"]),
    "bare": "|".join([*LENGTH_UNITS, _OTHER_LENGTHS]),
    **dict.fromkeys(["rpy", "angles", "turn", "rotvec"], "rad|deg"),
    "gyro": "rad/s|deg/s",
}


def _stem(long: str, short: str, parts: str = "[xyz]") -> str:
    """A part after a stem. A long stem may follow other letters, and a short one may not."""
    stems = "|".join([long] * bool(long) + [f"(?<![^_])(?:{short})"] * bool(short))
    return rf"(?P<before>.*?)(?:{stems})_?q?(?P<part>{parts})(?P<after>_.*)?"


_TURNS, _WORDS = "roll|pitch|yaw|heading", "(?:(?P<before>.*)_)?"
_HEIGHT_OF = "pos|position|gps|gnss|location|field|ellipsoid(al)?"
# The first match counts. Clocks have no parts, and come in order of preference: a message's stamp
# is when it was measured, and %time when it arrived.
_QUANTITIES = [
    ("stamp", r"(.*_)?header_stamp"),
    ("time", r"time|t|ts|time_?stamps?|stamp|secs?|seconds|date_?time|millis|micros"),
    ("time", r"(seconds|time)_elapsed|elapsed(_time)?|.*(_|logging|unix|epoch)time(_?stamp)?"),
    ("time", r".*timestamp_?since.*|timestamp_(?!diff|delta|off|err)[a-z]+|time_(boot|utc|gps)"),
    ("ticks", r"sample_?time_?fine"),
    ("counter", r"(packet_?|sample_?)?counter|frame(_?(number|index))?"),
    ("fraction", r"([mun]|milli|micro|nano)sec(ond)?s?"),
    *((x, _stem("", x.replace("-", "_"), "[1-9]")) for x in REPRESENTATIONS if "-" in x),
    ("rotvec", _stem("rotvec", "")),
    ("mrp", _stem("", "mrp")),
    ("other", _stem("bias|covariance|acceler(ation|ometer)", "b_[aw]_rs_s|v_rs_r|dq", r"\w+")),
    ("bare", r"(?P<before>(.*_)?([ptq]|pos|position|quat)(_[a-z]+)?_[wg])_(?P<part>[wxyz])"),
    ("gyro", _stem("gyroscope|gyro(_?rotation)?|angular_?(velocity|rate)|rotation_?rate", "")),
    ("gyro", _stem("", "gyr|omega|ang_?vel|twist_angular|w_rs_s|w|g")),
    ("quaternion", _stem("quaternion|quat", "q|q_rs", "[wxyzs]|scalar")),
    ("numbered", _stem("quaternion|quat", "q|element|orientation", "[0-4]")),
    ("matrix", _stem("matrix|rotation", "mat|element|rot|dcm|[rmt]", "[0-4]_?[0-4]")),
    ("position", _stem("position|translation|location", "pos|trans|p_rs_r|p|t")),
    ("position", _stem("position|translation", "pos", "[0-3]")),
    ("turn", _stem("orientation|rotation(_?vector)?|attitude", "ori|rot|r", "[wxyzs]|scalar")),
    ("angles", _stem("euler(_?angles?)?", "angle")),
    ("rpy", _stem("motion|euler|attitude|orientation", "", _TURNS)),
    ("rpy", rf"{_WORDS}(?P<part>{_TURNS})(_(phi|theta|psi))?(_[xyz]|_angle)?"),
    ("bare", rf"{_WORDS}(?P<part>[wxyz])(_element)?"),
    ("turn", r"(?P<part>[wxyz])_(rotation|quaternion|quat|orientation)"),
    ("position", r"(?P<part>[xyz])_(position|pos|translation)"),
    ("translation", r"t_?(?P<part>[0-3])"),
    # Lateral and longitudinal, or a fix's deviations, are no place on Earth.
    ("other", r"((.*_)?(acc|vel|speed|std|sd|sigma|var|err)[a-z]*|[agv])_(lat|lon)\w*"),
    ("map", r"(pos_|position_)?(?P<part>north|east)(ing)?"),
    ("map", r"(pos|position)_?(?P<part>[neud])"),
    ("map", r"(.*_|location|gps)?(?P<part>lat|lon|lng)(itude|g|gitude)?"),
    ("map", rf"(({_HEIGHT_OF})_?)?(?P<part>alt|height|ele|up|down)(itude|v|vation)?"),
]
_NOT_SENSORS = ("", "motion", "attitude", "orientation", "ori", "euler")
_SAME_PARTS = {"s": "w", "scalar": "w", "heading": "yaw", "lng": "lon", "n": "north", "e": "east"}
_SAME_PARTS |= {"d": "down"} | dict.fromkeys(["u", "alt", "height", "ele"], "up")


class Meaning(NamedTuple):
    quantity: str = "other"
    part: str = ""
    sensor: str = ""
    unit: str | None = None
    rank: int = 0
    """Of the columns that mean the same, the lowest is used."""


def known_unit(text: str) -> str | None:
    """Return the symbol of a unit, however it is spelled."""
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
        inner = known_unit(match[1]) or match[1]
        before, after = key[: match.start()], key[match.end() :]
        found = _meaning_of_key(before + after, unit or inner)
        # Only the quantity's own words take a unit: not so in left_ft_pos_x or pos_x_sacrum.
        is_own = before.rpartition("_")[2] not in found.sensor.split("_")
        is_last_word = not after and match[0].startswith("_")
        if re.fullmatch(_SUITABLE_UNITS.get(found.quantity, ""), inner) and (
            is_own or is_last_word
        ):
            return found._replace(rank=found.rank + len(_QUANTITIES))
    return plain


def _meaning_of_key(key: str, unit: str | None) -> Meaning:
    for rank, (quantity, pattern) in enumerate(_QUANTITIES):
        if not (match := re.fullmatch(pattern, key)):
            continue
        if not (found := match.groupdict()):
            sensor, _, last_word = key.rpartition("_")
            unit = unit or known_unit(last_word) or ("s" if key.startswith("seconds") else None)
            return Meaning(quantity, "", sensor, unit, rank)
        words = f"{found.get('before') or ''}_{found.get('after') or ''}".split("_")
        sensor = "_".join(word for word in words if word not in _NOT_SENSORS)
        part = _SAME_PARTS.get(found["part"], found["part"].replace("_", ""))
        return Meaning(quantity, part, sensor, unit)
    return Meaning(unit=unit)


def size_of(rotation: str) -> int:
    """Count the columns of a representation, or of the "gyro"."""
    return 3 if rotation == "gyro" else math.prod(REPRESENTATIONS[rotation].operand.shape)


def angle_columns(rotation: str) -> range:
    """Tell which of a representation's columns are in radians or degrees."""
    if rotation == "axis-angle":
        return range(3, 4)
    return range(3 if rotation in ("rotvec", "gyro") or rotation.startswith("euler") else 0)
