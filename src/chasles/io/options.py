"""What a user can say about a file, and how messages ask for it."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike

from ..engine.errors import one_of
from ..formulas.representations import known_name

# In nanoseconds, metres, and radians.
TIME_UNITS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
TIME_UNITS |= {"min": 60 * 10**9, "h": 3600 * 10**9, "days": 86_400 * 10**9}
LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 1e-3, "um": 1e-6, "km": 1e3, "in": 0.0254, "ft": 0.3048}
ANGLE_UNITS = {"rad": 1.0, "deg": math.pi / 180}
MOST_ROWS = 10**8

Path = str | PathLike[str]
Column = str | int
Columns = str | Sequence[Column] | Mapping[str, Column | Sequence[Column]]


@dataclass
class Options:
    """The options of `read`. None leaves the matter to the file."""

    format: str | None = None
    rotation: str | None = None
    columns: Columns | None = None
    sensor: str | None = None
    topic: str | None = None
    sheet: str | None = None
    inverted: bool | None = None
    time_unit: str | None = None
    length_unit: str | None = None
    angle_unit: str | None = None
    rate: float | None = None
    times: Path | None = None
    origin: str | Sequence[float] | None = None
    counter: str | None = None
    first_row: str | None = None
    repeated: str | None = None
    sort: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in [
            ("length_unit", LENGTH_UNITS),
            ("angle_unit", ANGLE_UNITS),
            ("counter", ("wraps", "plain")),
            ("first_row", ("header", "sample")),
            ("repeated", ("first", "last")),
        ]:
            if (value := getattr(self, name)) is not None:
                setattr(self, name, str(value).lower())
                one_of(name, getattr(self, name), choices)
        if self.format is not None:
            self.format = str(self.format).lower()
        if self.time_unit is not None:
            self.time_unit = str(self.time_unit).lower()
            if not nanoseconds_in(self.time_unit):
                one_of("time_unit", self.time_unit, (*TIME_UNITS, "100us"))
        if self.sensor is not None:
            self.sensor = str(self.sensor)
        if self.rotation is not None:
            self.rotation = known_name(self.rotation)
        if self.rate is not None and self.times is not None:
            raise ValueError(f"give {option('rate')} or {option('times')}, not both")

    def allow_only(self, path: Path, what: str, *names: str) -> None:
        """Refuse the options that would have no effect on `what`, such as "a bag"."""
        others = [name for name in vars(self) if name not in (*names, "format", "repeated", "sort")]
        self.refuse(path, what, *others)

    def refuse(self, path: Path, what: str, *names: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                error = IdleOptionError(
                    path, f"{option(name)} does not apply to {what}: leave it out"
                )
                error.option = name
                raise error


def nanoseconds_in(unit: str) -> int | None:
    """Return the length of a unit of time, or of a multiple of one.

    >>> nanoseconds_in("ms"), nanoseconds_in("0.1 ms"), nanoseconds_in("frames")
    (1000000, 100000, None)
    """
    match = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?)? ?({'|'.join(TIME_UNITS)})", unit)
    length = Fraction(match[1] or 1) * TIME_UNITS[match[2]] if match else Fraction(0)
    return int(length) if length.denominator == 1 and 0 < length <= TIME_UNITS["days"] else None


def option(name: str, example: object = None) -> str:
    """Name an option as Python and the command spell it.

    >>> option("time_unit", "ms")
    "time_unit='ms' (--time-unit ms)"
    """
    flag = "--" + name.replace("_", "-")
    if example is False:
        return f"{name}=False (--not-{flag[2:]})"
    if example is None or example is True:
        return f"{name}={example or ''} ({flag})"
    return f"{name}={example!r} ({flag} {shlex.quote(str(example))})"


def some_of(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)


def choose_among(name: str, choices: Sequence[str]) -> str:
    """Ask for an option, and list its values."""
    return f"pass {option(name, choices[0])}, or another of {some_of(choices)}"


class FileError(ValueError):
    """A file cannot be read. `line` counts from 1, and is None for the file as a whole."""

    def __init__(self, path: Path, cause: str, line: int | None = None, row: str = "line") -> None:
        super().__init__(path, cause, line, row)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        where = "" if self.line is None else f", {self.args[3]} {self.line}"
        return f"{self.path}{where}: {self.cause}"


class IdleOptionError(FileError):
    """An option would have no effect."""

    option: str


class NoSamplesError(FileError):
    """The file does not seem to hold the quantity that was asked for."""


class TooFewColumnsError(FileError):
    """The rows are too short to hold a rotation."""


@contextmanager
def as_file_error(path: Path) -> Iterator[None]:
    """Name the file in a ValueError that does not."""
    try:
        yield
    except FileError:
        raise
    except ValueError as error:
        raise FileError(path, str(error)) from None
