"""What a format fixes that its files do not say. Each file in `formats` fills this in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..engine.arrays import Array
from .options import Options, Path
from .recording import Recording
from .source import Source
from .table.covariances import covariance_names, from_triangle
from .table.layout import Layout
from .table.names import key_of


@dataclass
class Choice:
    """A table's columns, counted from 0. A format fills in the first five fields."""

    rotation: str
    """A name from `ch.convert`, "gyro" for angular rates, or "none" for positions alone."""
    values: list[int]
    position: Any = None
    """Two columns are x and y, in the plane z = 0. None leaves it, or the time, to the names."""
    time: list[int] | None = None
    frame: list[int] | None = None
    """A frame number, which counts from the start of a sequence that other files share."""
    sensor: str = ""
    is_geodetic: bool = False
    """The position is a latitude, a longitude and perhaps a height."""
    degrees: bool = False
    length_unit: str | None = None


class Derived(NamedTuple):
    """Further columns, and a function of their numbers (N, k)."""

    columns: list[int]
    of: Callable[[Array], Array]


@dataclass(frozen=True)
class Profile:
    name: str
    sign: str | None = None
    """A pattern, in lower case, for the lines down to the first row of numbers."""
    fits: Callable[[Layout, Options], bool] | None = None
    """Recognises a table that has no sign. Without a header, that is an assumption."""
    stated: tuple[str, ...] = ()
    """The conventions, for `chasles info`."""
    up: str = "z"
    """The axis of the world that points up, such as "-y". It only turns the view of a figure."""

    units: Mapping[str, str] = field(default_factory=dict)
    """Of the "time", "ticks", "position", "angle" and "gyro", where the header has none."""
    rotations: Mapping[str, str] = field(default_factory=dict)
    """What "numbered" parts, "rpy" (roll, pitch and yaw) and "angles" (x, y and z) are."""
    rate: str | None = None
    """A pattern for what the rate in hertz follows in the titles."""
    places: Callable[[Layout, bool], Choice | None] | None = None
    """Takes the layout, and whether angular rates are wanted."""
    sensor: tuple[int, ...] = ()
    """The columns that together name a row's sensor."""
    lost: Callable[[Layout, list[int]], Derived | None] | None = None
    """Tells, given the rotation's columns, which rows hold no measurement."""
    keeps_lost: bool = False
    """A row's place is its time, so a lost one stays, as NaN."""
    covariance: Callable[[Layout, bool], Derived | None] | None = None
    """In the aligned frame, rotation first. Takes whether there are positions."""

    blocks: Callable[[Source], Iterator[bytes]] = Source.blocks
    """Yields the table's lines, with a cell for each number. Each keeps its place in the file."""
    retitle: Callable[[str], str] = str
    """Makes an ordinary header of the file's start, without changing the number of lines."""

    file_names: str | None = None
    """For what is no table: patterns for its file's name and for one in its folder, and `read`."""
    folder: str | None = None
    read: Callable[[Any, Options], Recording] | None = None
    write: Callable[[Path, Any, Mapping[str, list[Any]]], bytes] | None = None
    """Takes the path, an SE3 (N,), and labels as in `Recording.labels`."""
    written_as: str = "csv"
    """The format that a changed copy gets by default."""


def _own_covariance(layout: Layout, has_position: bool) -> Derived | None:
    size, keys = 6 if has_position else 3, list(map(key_of, layout.names))
    if not set(names := covariance_names(size)) <= set(keys):
        return None
    return Derived(list(map(keys.index, names)), partial(from_triangle, size))


TABLE = Profile("csv", covariance=_own_covariance)
