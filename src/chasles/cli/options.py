"""The options that commands share: how to read a file, and whether to replace one."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..formulas.representations import known_name

_Command = Callable[..., Any]

# Each is the keyword of `chasles.read` with the same name.
_READING: dict[str, dict[str, Any]] = {
    "format": {"metavar": "NAME", "help": "Such as tum, kitti, euroc, csv (any table) or bag."},
    "rotation": {"metavar": "NAME", "help": "What the rotation columns are, such as xyzw."},
    "columns": {
        "metavar": "LIST",
        "help": "Columns by name, or by number from 1: the rotation's, as in a,b,c,d, "
        "or time=1,position=2,3,4,rotation=5,6,7,8.",
    },
    "sensor": {"metavar": "NAME", "help": "Which of several sensors or bodies to read."},
    "topic": {"metavar": "NAME", "help": "A bag's topic, or /tf:PARENT.CHILD."},
    "sheet": {"metavar": "NAME", "help": "Which of a workbook's sheets to read."},
    "inverted": {
        "default": None,
        "help": "Whether the file's poses go from world to body. Default: only COLMAP's do.",
    },
    "time_unit": {"metavar": "UNIT", "help": "s, ms, us, ns, min, h, days, or such as 100us."},
    "length_unit": {"metavar": "UNIT", "help": "m, cm, mm, um, km, in or ft."},
    "angle_unit": {"metavar": "UNIT", "help": "rad or deg."},
    "rate": {"type": float, "metavar": "HZ", "help": "The sample rate of a file without times."},
    "times": {"metavar": "FILE", "help": "A file of one time for each pose, as KITTI has."},
    "origin": {
        "metavar": "LAT,LON,HEIGHT",
        "help": "Read latitude and longitude as east, north and up from here, or from 'first'.",
    },
    "counter": {
        "type": click.Choice(["wraps", "plain"]),
        "help": "Whether a frame counter that falls far has overflowed.",
    },
    "first_row": {
        "type": click.Choice(["header", "sample"]),
        "help": "What a first row of 0,1,2,... is.",
    },
    "repeated": {
        "type": click.Choice(["first", "last"]),
        "help": "Keep only this one of the rows that share a time.",
    },
    "sort": {
        "is_flag": True,
        "default": None,
        "help": "Sort the rows even where the clock starts again.",
    },
}

degrees_option = click.option("--degrees", is_flag=True, help="Write angles in degrees.")
force_option = click.option("--force", is_flag=True, help="Replace an existing output file.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Reading(dict[str, Any]):
    """The keywords for `chasles.read` that were given on the command line."""

    def __init__(self, given: dict[str, Any], flags: dict[str, str]) -> None:
        super().__init__(given)
        self._flags = flags

    @contextmanager
    def naming_flags(self) -> Iterator[None]:
        """Make an error inside the block name the options as this command spells them."""
        try:
            yield
        except ValueError as error:
            flag = re.compile(r"(?<=\()--[a-z-]+")
            raise ValueError(flag.sub(lambda m: self._flags.get(m[0], m[0]), str(error))) from None

    def read(self, path: str, or_positions: bool = False) -> Any:
        """Return a trajectory or, if allowed and the file has no rotation, its positions."""
        from ..io.options import Options
        from ..io.reading import read_samples

        with self.naming_flags():
            return read_samples(path, Options(**self), "poses", *["positions"] * or_positions)


def reading_options(prefix: str = "", **renamed: str) -> Callable[[_Command], _Command]:
    """Add the options for reading a file, and pass them on as one `Reading`, named `reading`.

    With the prefix "reference", they are --reference-format and so on, hidden from the help, and
    the argument is `reference_reading`. `renamed` spells single flags differently.
    """
    lead = f"{prefix}_" if prefix else ""
    flags = {_flag(name): renamed.get(name, _flag(lead + name)) for name in _READING}

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def gathered(*args: Any, **kwargs: Any) -> Any:
            values = {name: kwargs.pop(f"read_{lead}{name}") for name in _READING}
            given = {name: x for name, x in values.items() if x is not None}
            return command(*args, **kwargs, **{f"{lead}reading": Reading(given, flags)})

        for name, settings in reversed(_READING.items()):
            flag = flags[_flag(name)]
            if name == "inverted":
                flag += f"/{_flag(lead + 'not_inverted')}"
            click.option(flag, f"read_{lead}{name}", hidden=bool(prefix), **settings)(gathered)
        return gathered

    return decorate


def target_option(default: str) -> Callable[[_Command], _Command]:
    """Add --to, for a command that writes poses. `default` is the format if OUT does not tell."""
    return click.option(
        "--to",
        "target",
        metavar="NAME",
        help="A format such as tum, kitti, euroc or csv, or a representation for a CSV. "
        f"Default: by OUT's suffix, or else {default}.",
    )


def format_and_rotation(name: str | None) -> tuple[str | None, str | None]:
    """Tell whether --to names a file format or a representation."""
    from ..io.formats import MESSAGE_FORMATS, profiles
    from ..io.writing import FORMATS

    if name is None or name.lower() in (*profiles(), *MESSAGE_FORMATS):
        return name, None
    try:
        return None, known_name(name)
    except ValueError as error:
        raise ValueError(f"{error}; or a format: {', '.join(FORMATS)}") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
