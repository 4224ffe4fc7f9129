"""From latitude, longitude and height on WGS84 to east, north and up."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.arrays import Array
from .options import LENGTH_UNITS, FileError, option
from .recording import Recording

_SEMI_MAJOR_AXIS, _FLATTENING = 6_378_137.0, 1 / 298.257223563


def in_east_north_up(rows: Recording, origin: Any, unit: str | None, has_height: bool) -> Recording:
    """Turn a recording's latitudes, longitudes and heights into metres from `origin`."""
    # A vehicle's logger has lateral and longitudinal offsets and accelerations.
    if unit in (*LENGTH_UNITS, "g") or "/" in (unit or ""):
        raise FileError(rows.path, f"a latitude is in degrees or radians, but this is in {unit}")
    to_degrees = 180 / np.pi if unit == "rad" else 1.0
    fixes = rows.positions * [to_degrees, to_degrees, rows.metres]
    # This is how receivers write that they have no fix yet.
    fixes[~fixes[:, :2].any(axis=1)] = np.nan
    if (is_off := (np.abs(fixes) > [90, 360, 1e9]).any(axis=1)).any():
        row = int(is_off.argmax())
        cause = "{:.10g} and {:.10g} are no latitude and longitude in decimal degrees"
        raise rows.error(cause.format(*fixes[row]), row)
    assumed = [] if has_height else ["every height is 0 on WGS84, as the file has none"]
    assumed += ["the heights are in m"] * (has_height and not rows.length_unit)
    if origin is None or (isinstance(origin, str) and origin.lower() == "first"):
        assumed += ["the origin is the first fix"] * (origin is None)
        zero = fixes[np.argmax(~np.isnan(fixes).any(axis=1))]
    else:
        zero = _given_origin(origin)
    return replace(
        rows,
        positions=east_north_up(fixes, zero),
        length_unit="m",
        origin=tuple(zero.tolist()),
        stated=[*rows.stated, "east, north and up from {:.9f}, {:.9f}, {:.3f} m".format(*zero)],
        assumed=rows.assumed + assumed,
    )


def _given_origin(origin: Any) -> Array:
    with suppress(TypeError, ValueError):
        zero = np.array(origin.split(",") if isinstance(origin, str) else origin, float)
        if zero.shape == (3,) and (np.abs(zero) <= [90, 360, 1e9]).all():
            return zero
    raise ValueError(
        f"{option('origin')} is 'first', or a latitude and a longitude in degrees and a height in "
        f"metres, such as 47.4,8.5,410: not {origin!r}"
    )


def east_north_up(fixes: Array, origin: Array) -> Array:
    """Return metres (N, 3) in the local tangent plane (ENU) at `origin`. Angles are in degrees."""
    latitude, longitude = np.radians(origin[:2])
    up = _normal(latitude, longitude)
    east = np.array([-np.sin(longitude), np.cos(longitude), 0.0])
    return (_to_ecef(fixes) - _to_ecef(origin)) @ np.c_[east, np.cross(up, east), up]


def _normal(latitude: Array, longitude: Array) -> Array:
    across = np.cos(latitude)
    return np.stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], -1)


def _to_ecef(fixes: Array) -> Array:
    """Convert geodetic coordinates (..., 3) to Earth-centred, Earth-fixed metres."""
    normal = _normal(np.radians(fixes[..., 0]), np.radians(fixes[..., 1]))
    squared_eccentricity = _FLATTENING * (2 - _FLATTENING)
    prime_vertical = _SEMI_MAJOR_AXIS / np.sqrt(1 - squared_eccentricity * normal[..., 2:] ** 2)
    return normal * (prime_vertical * [1, 1, 1 - squared_eccentricity] + fixes[..., 2:])
