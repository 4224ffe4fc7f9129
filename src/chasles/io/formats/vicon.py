"""Vicon Tracker's and Nexus's CSV: the kind of section, its rate, and then a table.

Vicon, "Tracker User Guide", on exporting CSV.
"""

from __future__ import annotations

from ..profile import Profile

_SECTION = r'\A\W*(?:objects|segments|joints)(?=[,;\t"]*\n)'

PROFILE = Profile("vicon", sign=_SECTION, stated=("the second line is the rate",), rate=_SECTION)
