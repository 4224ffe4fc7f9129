"""Qualisys Track Manager's 6D export: 16 columns for each body, side by side.

They are the position in mm, three angles in the project's own sequence, the residual, and the
matrix column by column. A lost body has zeros, and a residual of -1.
https://docs.qualisys.com/qtm/, "Export to TSV format".
"""

from __future__ import annotations

import re
from collections import Counter

from ..profile import Derived, Profile
from ..table.layout import Layout
from ..table.splitting import is_number, split

_HEADER = re.compile(r"(?im)^(?=.*residual).*rot\[0\].*$")
_MATRIX = [f"r{row}{column}" for column in "123" for row in "123"]
_NAMES = {f"rot[{i}]": name for i, name in enumerate(_MATRIX)} | {"residual": "residual"}
_NAMES |= {axis: f"position {axis} (mm)" for axis in "xyz"}
_NAMES |= {angle: f"{angle} (deg)" for angle in ("roll", "pitch", "yaw")}


def _retitle(text: str) -> str:
    """Name every body's columns, which the header may do for the first alone."""
    if not (header := _HEADER.search(text)):
        raise ValueError("the columns have no names: export with QTM's column headers")
    separator = max("\t;,", key=header[0].count)
    above, below = text[: header.start()], text[header.end() :]
    given = split(header[0].rstrip(separator + " "), separator)
    titles = (split(line, separator) for line in above.split("\n"))
    bodies = next((list(filter(None, x[1:])) for x in titles if x[0].upper() == "BODY_NAMES"), [])
    if header[0].lower().count("rot[0]") < len(bodies):
        # An empty column may or may not part the bodies.
        rows = (split(line, separator) for line in below.split("\n", 50)[:50])
        row = max(rows, key=lambda cells: sum(map(is_number, cells)))
        parting = [""] * (row[len(given) : len(given) + 1] == [""])
        given += (parting + given[-16:]) * (len(bodies) - 1)
    names, seen, body = [], Counter[str](), ""
    for name in given:
        prefix, _, part = name.rpartition(" ")
        if (part := part.lower()) in _NAMES:
            body = bodies[seen[part]] if seen[part] < len(bodies) else prefix or body
            name = f"{body} {_NAMES[part]}".strip()
            seen[part] += 1
        names.append(f'"{name}"' if name else "")
    return re.sub(r"(?m)^(?=.)", "# ", above) + separator.join(names) + below


def _lost(layout: Layout, values: list[int]) -> Derived | None:
    bodies = [x.removesuffix("residual") for x in layout.names if x.endswith("residual")]
    own = max(filter(layout.names[values[0]].startswith, bodies), key=len, default="")
    wanted = [own + name for name in ("residual", *_MATRIX)]
    columns = [layout.names.index(name) for name in wanted if name in layout.names]
    return Derived(columns, lambda x: (x[:, 0] < 0) | ~x[:, 1:].any(axis=1)) if columns else None


PROFILE = Profile(
    "qualisys",
    sign=r"\bno_of_bodies\b|residual\W+rot\[0\]",
    stated=("the matrix column by column, and a residual of -1 for a lost body",),
    rate=r'^# "?frequency',
    lost=_lost,
    retitle=_retitle,
)
