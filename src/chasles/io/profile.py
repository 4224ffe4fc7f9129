"""What a format fixes that its files do not say. Each file in `formats` fills this in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..engine.arrays import Array
from .options import Options, Path
from .recording import Recording
from .source import Source
from .table.covariances import covariance_names, from_triangle
from .table.layout import Layout
from .table.names import angle_columns, key_of, meaning

if TYPE_CHECKING:
    from .table.times import TimeSource

_MEASURED = {"time": "times in", "ticks": "ticks in", "position": "positions in"}
_MEASURED |= {"angle": "angles in", "gyro": "rates in"}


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
    """Recognises a table that has no sign, which makes the format an assumption."""
    stated: tuple[str, ...] = ()
    """For `chasles info`: the conventions that no option or header can overrule."""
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
    check: Callable[[Layout, Options, Choice], None] = lambda *_: None
    """Refuses columns whose names, in this format, mislead."""
    finish: Callable[[Recording], Recording] = lambda rows: rows
    """A last step on the rows that hold a sample."""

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

    def grounds(
        self, layout: Layout, options: Options, choice: Choice, time: TimeSource
    ) -> dict[str, Any]:
        """Return a recording's "stated" and "assumed": of the format, only what was used."""
        per = "/s" * (choice.rotation == "gyro")
        angles = [choice.values[i] for i in angle_columns(choice.rotation)] if choice.values else []
        uses = [
            (time.kind, time.columns, time.units[0], options.time_unit),
            ("position", choice.position, choice.length_unit, options.length_unit),
            (
                "gyro" if per else "angle",
                angles,
                ("deg" if choice.degrees else "rad") + per,
                options.angle_unit,
            ),
        ]
        facts = [
            f"{_MEASURED[key]} {unit}"
            for key, columns, unit, given in uses
            if columns and unit and unit == self.units.get(key) and not given
            if not any(meaning(layout.names[i]).unit for i in columns if layout.names)
        ]
        is_placed = not layout.names and choice.rotation in ("wxyz", "xyzw")
        if not options.rotation and (is_placed or choice.rotation in self.rotations.values()):
            facts.append(f"rotations as {choice.rotation}")
        facts += self.stated
        is_signed = self.sign and re.search(self.sign, layout.preamble.lower())
        if not self.fits or is_signed or options.format:
            return {"stated": [", ".join(facts)] * bool(facts), "assumed": list(time.assumed)}
        clue = "its columns' names" if layout.names else f"{layout.width} unnamed columns"
        guess = f"the format, from {clue}" + f", and so {', '.join(facts)}" * bool(facts)
        return {"stated": [], "assumed": [guess, *time.assumed]}


def _own_covariance(layout: Layout, has_position: bool) -> Derived | None:
    size, keys = 6 if has_position else 3, list(map(key_of, layout.names))
    if not set(names := covariance_names(size)) <= set(keys):
        return None
    return Derived(list(map(keys.index, names)), partial(from_triangle, size))


TABLE = Profile("csv", covariance=_own_covariance)
