"""OpenSim's .sto and .mot: seconds, then a cell for each column, such as a sensor's w,x,y,z.

STOFileAdapter.h and DelimFileAdapter.h in https://github.com/opensim-org/opensim-core.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..options import Options, option
from ..profile import Choice, Profile
from ..source import Source
from ..table.columns import given_columns
from ..table.layout import Layout

_NAMES = re.compile(r"(?ims)\A(.*?^endheader[,;\s]*\n)([^\n]*)")
_PARTS = {"quaternion": ["qw", "qx", "qy", "qz"], "vec3": ["x", "y", "z"]}
_TYPE = rf"(?im)^datatype *= *({'|'.join(_PARTS)})\b"


def _retitle(text: str) -> str:
    if not (found := _NAMES.match(text)):
        raise ValueError("the line 'endheader' is missing")
    header = found[2]
    if kind := re.search(_TYPE, found[1]):
        time, *sensors = header.strip().split("\t")
        header = "\t".join([time, *(f"{x} {y}" for x in sensors for y in _PARTS[kind[1].lower()])])
    return re.sub(r"(?m)^(?=.)", "# ", found[1]) + header + text[found.end() :]


def _blocks(source: Source) -> Iterator[bytes]:
    if not re.search(_TYPE.encode(), source.start.partition(b"endheader")[0]):
        return source.blocks()
    return (x.replace(b'"', b"").replace(b",", b"\t") for x in source.blocks())


def _check(layout: Layout, options: Options, choice: Choice) -> None:
    """The analyses name a coordinate's speed, acceleration and force as they name its value."""
    title = layout.preamble.partition("\n")[0].strip("# ,;\t")
    is_chosen = options.sensor or "position" in given_columns(layout, options.columns)
    if choice.position and not is_chosen and title.lower() != "coordinates":
        listed = "position=" + ",".join(str(i + 1) for i in choice.position)
        raise ValueError(
            f"in OpenSim's table {title!r}, {layout.describe(choice.position)} may be speeds or "
            f"forces: if they are the position, pass {option('columns', listed)}"
        )


PROFILE = Profile(
    "opensim",
    sign=r"(?m)^endheader\b|^datatype *= *quaternion\b",
    units={"time": "s"},
    check=_check,
    retitle=_retitle,
    blocks=_blocks,
)
