"""Vicon Tracker's and Nexus's CSV: the kind of section, its rate, and then a table.

One file may hold several sections. The layout is that of public exports, not of a specification.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..profile import Profile
from ..source import Source

_OF_POSES = ("objects", "segments", "joints")
_KINDS = "|".join([*_OF_POSES, "model outputs", "trajectories", "devices", "events"])
_START = rf'\A\W*(?:{_KINDS})(?=[,;\t"]*\n)'
# After the line feed, which is far quicker to search for than the start of a line.
_TITLE = re.compile(rf'\n"?({_KINDS})[,;\t"]*(?=\n)'.encode(), re.IGNORECASE)


def _parts(source: Source) -> Iterator[tuple[int, str, bytes]]:
    """Yield the lines in runs, each with the number and the title of its section."""
    number, title = 0, ""
    for block in source.blocks():
        start = 0
        for found in _TITLE.finditer(b"\n" + block):
            yield number, title, block[start : found.start()]
            number, title, start = number + 1, found[1].decode(), found.start()
        yield number, title, block[start:]


def _blocks(source: Source) -> Iterator[bytes]:
    """Yield the first section of poses, with those above it blank; or else the first of any."""
    wanted, skipped, first, titles = 0, 0, list[bytes](), {}
    for number, title, lines in _parts(source):
        titles[number] = title
        if not wanted and title.lower() in _OF_POSES:
            wanted, first = number, []
            lines = b"\n" * skipped + lines
        if not wanted:
            first += [lines] * (number <= 1)
            skipped += lines.count(b"\n")
        elif number == wanted and lines:
            yield lines
    if others := [x for number, x in titles.items() if number not in (0, wanted or 1)]:
        source.remarks.append(f"left out the sections {', '.join(map(repr, others))}")
    yield from filter(None, first)


def _retitle(text: str) -> str:
    """A device has several rows for each of the cameras' frames, which so do not count its rate."""
    return re.sub(r"(?is)\A(\W*devices\W.*?\n\W*)frame\b", r"\1Camera frame", text)


PROFILE = Profile(
    "vicon",
    sign=_START,
    stated=("the line below a section's title is the rate",),
    rate=_START,
    blocks=_blocks,
    retitle=_retitle,
)
