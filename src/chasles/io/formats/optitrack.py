"""OptiTrack Motive's CSV: a line of settings, then the assets' types, names and IDs.

https://docs.optitrack.com/v3.1/motive/data-export/data-export-csv
"""

from __future__ import annotations

import re

from ..profile import Profile


def _retitle(text: str) -> str:
    text = re.sub(r'(?im)^(?=[,;\t"]*(format version|(type|id|parent)"?[,;\t]))', "# ", text)
    return re.sub(r'(?im)^([,;\t"]*)name\b', r"\1", text)


PROFILE = Profile(
    "optitrack",
    sign=r"format version\b.*\brotation type\b",
    up="y",
    units={"angle": "deg"},
    rate="export frame rate",
    retitle=_retitle,
)
