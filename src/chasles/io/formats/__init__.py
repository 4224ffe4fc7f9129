"""The formats, one module each with its `PROFILE`, and telling which of them a file has."""

from __future__ import annotations

import os
import pkgutil
import re
from functools import cache
from importlib import import_module

from ...engine.errors import one_of
from ..options import Options, Path
from ..profile import TABLE, Profile
from ..table.layout import Layout

MESSAGE_FORMATS = ("bag", "ulog")
_ROW_OF_NUMBERS = re.compile(
    rb"(?m)^[-+\d][-+\d.,;e \t]{16}(?:[-+\d.,;e \t]{32}.*|[-+\d.,;e \t]*)$"
)
_LONGEST_TITLES = 1 << 14


@cache
def profiles() -> dict[str, Profile]:
    names = (x.name for x in pkgutil.iter_modules(__path__) if not x.name.startswith("_"))
    found = [import_module(f"{__name__}.{name}").PROFILE for name in names]
    return {profile.name: profile for profile in [*found, TABLE]}


def named(format: str) -> Profile:
    one_of("format", format, (*profiles(), *MESSAGE_FORMATS))
    return profiles()[format]


def by_file_name(path: Path) -> Profile | None:
    """Recognise what is no table by its name, or a folder by the names in it."""
    names = os.listdir(path) if os.path.isdir(path) else [os.path.basename(path)]
    for profile in profiles().values():
        pattern = profile.folder if os.path.isdir(path) else profile.file_names
        if pattern and any(re.fullmatch(rf"(?i)({pattern})(\.gz)?", name) for name in names):
            return profile
    return None


def by_sign(start: bytes) -> Profile | None:
    row = _ROW_OF_NUMBERS.search(start, 0, _LONGEST_TITLES)
    text = start[: row.end() if row else _LONGEST_TITLES].decode(errors="ignore").lower()
    return next((x for x in profiles().values() if x.sign and re.search(x.sign, text)), None)


def by_shape(layout: Layout, options: Options) -> Profile | None:
    return next((x for x in profiles().values() if x.fits and x.fits(layout, options)), None)
