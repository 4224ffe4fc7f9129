"""Qualisys Track Manager's 6D export: 16 columns for each body, side by side.

They are the position in mm, three angles in the project's own sequence, the residual, and the
matrix column by column. A lost body has zeros, and a residual of -1.
https://docs.qualisys.com/qtm/, "Export to TSV format".
"""

from __future__ import annotations

import re

from ..table.layout import Layout
from ..table.profile import Derived, Profile
from ..table.splitting import is_number, split

_HEADER = re.compile(r'(?im)^.*residual"? *([\t,;])[ "]*rot\[0\].*$')
_BODY = 16


def _retitle(text: str) -> str:
    """Name every body's columns, which the header may do for the first alone."""
    if not (header := _HEADER.search(text)):
        raise ValueError("the columns have no names: export with QTM's column headers")
    separator, above, below = header[1], text[: header.start()], text[header.end() :]
    given = [name for name in split(header[0], separator) if name]
    lead = [name.lower() for name in given].index("residual") - 6
    titles = (split(line, separator) for line in above.split("\n"))
    bodies = next((x[1:] for x in titles if x[0].upper() == "BODY_NAMES"), [])
    bodies = list(filter(None, bodies)) or [x[:-1].strip() for x in given[lead::_BODY]]
    parts = [f"position {axis} (mm)" for axis in "xyz"]
    parts += [f"{name} (deg)" for name in given[lead + 3 : lead + 6]] + ["residual"]
    parts += [f"r{row}{column}" for column in "123" for row in "123"]

    # An empty column may or may not part the bodies.
    rows = (split(line, separator) for line in below.split("\n", 50)[:50])
    row = max(rows, key=lambda cells: sum(map(is_number, cells)))
    is_parted = (
        row[lead + _BODY : lead + _BODY + 1] == [""] and len(row) >= lead + 17 * len(bodies) - 1
    )
    names = given[:lead]
    for body in bodies:
        names += [f'"{body} {part}"' for part in parts] + [""] * is_parted
    return re.sub(r"(?m)^(?=.)", "# ", above) + separator.join(names) + below


def _lost(layout: Layout, values: list[int]) -> Derived | None:
    residuals = (i for i, name in enumerate(layout.names) if name.endswith("residual"))
    if (own := next((i for i in residuals if i - 6 <= values[0] <= i + 9), None)) is None:
        return None
    return Derived(list(range(own, own + 10)), lambda x, _: (x[:, 0] < 0) | ~x[:, 1:].any(axis=1))


PROFILE = Profile(
    "qualisys",
    sign=r'\bno_of_bodies\b|residual"? *[\t,;][ "]*rot\[0\]',
    stated=("millimetres, the matrix column by column, and a residual of -1 for a lost body",),
    rate=r'^# "?frequency',
    lost=_lost,
    retitle=_retitle,
)
