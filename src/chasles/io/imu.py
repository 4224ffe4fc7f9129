"""Reading an IMU's gyro, accelerometer and magnetometer from a table or a bag."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..engine.errors import one_of
from ..formulas.attitude_model import GRAVITY
from ..sensors.log import ImuLog
from ..trajectories.trajectory import DataWarning
from .options import FileError, Options, Path, as_file_error, option
from .reading import message_format, open_file
from .recording import Recording

ACCEL_UNITS = {"m/s2": 1.0, "g": GRAVITY, "mg": GRAVITY / 1000}
_SPELLINGS = {
    "m/s2": r"m ?/ ?s(ec)?(\^?2|²|/s)|m[ .·]?s(\^?-2|⁻²)|mps2|m_s_?2",
    "g": "g",
    "mg": "mg",
}
_STEMS = {
    "accel": "linear_?acceleration|accelerometer|acceleration|accel|accl?|a_rs_s|a",
    "mag": "magnetic_?field|magnetometer|magnetic|magn?|m",
}
# Where a format keeps the accelerometer, if its names do not tell: APDM's carry a serial number.
_FROM_THE_GYRO = {"euroc": 3, "apdm": -3}
# Words of a gyro's name that say nothing of which sensor it is.
_PLAIN_WORDS = {"", "field", "raw", "uncalibrated", "motion"}


def read_imu(
    path: Path | Any,
    format: str | None = None,
    *,
    accel_unit: Literal["m/s2", "g", "mg"] | None = None,
    mag: bool = True,
    **options: Any,
) -> ImuLog:
    """Read a gyro, an accelerometer and any magnetometer from a table, a data frame or a bag.

    The other options are those of `read`, and `columns` also takes the keys "gyro", "accel" and
    "mag". `accel_unit` supplies a unit that the file does not state; without one, the numbers are
    kept if gravity shows them to be m/s². `mag=False` leaves out the magnetometer.

    >>> import polars as pl
    >>> gyro = {f"gyro {axis} (deg/s)": [0, 180] for axis in "xyz"}
    >>> accel = {f"accel {axis} (g)": [0, 1] for axis in "xyz"}
    >>> log = ch.read_imu(pl.DataFrame({"time (s)": [0.0, 0.01], **gyro, **accel}))
    >>> log.gyro[1, 0].item(), log.accel[1, 0].item()
    (3.141592653589793, 9.80665)
    """
    if accel_unit is not None:
        one_of("accel_unit", accel_unit, ACCEL_UNITS)
    columns, own = _split_columns(options.pop("columns", None))
    given = Options(format, columns=columns, **options)
    is_messages = not hasattr(path, "__arrow_c_stream__") and message_format(path, given.format)
    if is_messages:
        from .bags.imu import read_imu_messages

        if own or accel_unit:
            raise FileError(
                path, "messages fix their own fields and units: leave those options out"
            )
        rows, unit = read_imu_messages(path, str(is_messages), given, mag), "m/s2"
    else:
        rows, unit = _table(open_file(path, given, "rates"), own, accel_unit, mag)
    gyro = replace(rows, values=rows.values[:, :3]).gyro(given.repeated, bool(given.sort))
    others = rows.values[rows.rows_in_order(given.repeated, bool(given.sort)), 3:]
    if np.isinf(rows.values).any():
        raise rows.error("a reading is infinite", int(np.isinf(rows.values).any(axis=1).argmax()))
    size = np.median(np.linalg.norm(others[:, :3], axis=1))
    if unit is None and not GRAVITY / 2 < size < GRAVITY * 2:
        raise FileError(
            rows.path,
            f"the accelerometer's unit is not stated, and it reads about {size:.3g} where gravity "
            f"gives 9.81 m/s²: pass {option('accel_unit', 'g')}, 'mg' or 'm/s2'",
        )
    for note in rows.notes(given.repeated):
        warnings.warn(note, DataWarning, stacklevel=2)
    field = others[:, 3:].copy() if np.nan_to_num(others[:, 3:]).any() else None
    return ImuLog(gyro.times_ns, gyro.rates, others[:, :3] * ACCEL_UNITS[unit or "m/s2"], field)


def _split_columns(columns: Any) -> tuple[Any, dict[str, Any]]:
    """Take the accelerometer's and the magnetometer's out of `columns=`."""
    if isinstance(columns, str):
        first, *rest = re.split(r"(?:^|[,;\s]+)(time|gyro|accel|mag)\s*=", columns)
        columns = dict(zip(rest[::2], rest[1::2], strict=True)) | ({"gyro": first} if first else {})
    if not isinstance(columns, Mapping):
        return columns, {}
    others = {role: listed for role, listed in columns.items() if role not in _STEMS}
    return others or None, {role: columns[role] for role in _STEMS if role in columns}


def _table(table: Any, own: dict[str, Any], unit: str | None, mag: bool) -> tuple[Recording, Any]:
    """Read the other columns beside the gyro's, in the same pass."""
    layout, choice = table.layout, table.choice
    with as_file_error(table.path):
        accel = _columns(layout, "accel", own, choice.sensor)
        if not accel and (shift := _FROM_THE_GYRO.get(table.profile.name)):
            accel = [i + shift for i in choice.values if 0 < i + shift < layout.width]
        if len(accel) != 3:
            raise ValueError(
                "cannot tell which columns are the accelerometer's: pass "
                f"{option('columns', 'accel=5,6,7')} with their numbers"
            )
        field = _columns(layout, "mag", own, choice.sensor) if mag else []
        used = [*choice.values, *accel, *field, *table.time.columns]
        if len({*used}) < len(used):
            raise ValueError(f"a column is used twice: check {option('columns')}")
        unit = unit or _stated_unit(layout, accel)
    choice.values = [*choice.values, *accel, *field]
    rows = table.all_rows()
    # A magnetometer is often slower than the rest, and leaves its cells empty.
    whole = table.whole_rows(replace(rows, values=rows.values[:, :6]))
    return replace(whole, values=rows.values[np.isin(rows.lines, whole.lines)]), unit


def _name_and_unit(name: str) -> tuple[str, str | None]:
    from .table.names import key_of

    match = re.fullmatch(
        r"(.*?)(?:\s*[(\[]([^()\[\]]*)[)\]]|[ _](m?g|mps2|m_s_?2|[uµn]t))?",
        name.strip().lower(),
        re.DOTALL,
    )
    assert match
    return key_of(match[1]), match[2] or match[3]


def _columns(layout: Any, role: str, own: dict[str, Any], sensor: str) -> list[int]:
    from .table.columns import given_columns

    if role in own:
        listed = given_columns(layout, {"gyro": own[role]})["rotation"]
        if len(listed) != 3:
            raise ValueError(f"{role} takes 3 columns, not {len(listed)}")
        return listed
    pattern = re.compile(rf"(?:(.*?)_)??(?:{_STEMS[role]})_?([xyz])(?:_(.*))?")
    wanted, found = set(sensor.split("_")) - _PLAIN_WORDS, []
    for i, name in enumerate(layout.names):
        match = pattern.fullmatch(_name_and_unit(name[-200:])[0])
        if match and set(f"{match[1] or ''}_{match[3] or ''}".split("_")) - _PLAIN_WORDS == wanted:
            found.append((match[2], i))
    if found and sorted(axis for axis, _ in found) != [*"xyz"]:
        raise ValueError(
            f"cannot tell one {role} from {layout.describe([i for _, i in found])}: "
            f"pass {option('columns', f'{role}=...')} with its x, y and z"
        )
    return [i for _, i in sorted(found)]


def _stated_unit(layout: Any, columns: list[int]) -> str | None:
    stated = {_name_and_unit(layout.names[i][-200:])[1] for i in columns if layout.names} - {None}
    if not stated:
        return None
    for unit, spellings in _SPELLINGS.items():
        if all(re.fullmatch(spellings, str(x).strip()) for x in stated):
            return unit
    raise ValueError(
        f"the unit of {layout.describe(columns)} is not known: "
        f"pass {option('accel_unit', 'g')}, 'mg' or 'm/s2'"
    )
