"""Vicon Tracker's and Nexus's CSV: the kind of section, its rate, and then a table.

One file may hold several sections. The layout is that of public exports, not of a specification.
"""

from __future__ import annotations

from ..profile import Profile

_SECTION = r'\A\W*(?:objects|segments|joints)(?=[,;\t"]*\n)'

PROFILE = Profile(
    "vicon",
    sign=_SECTION,
    stated=("the second line is the rate",),
    rate=_SECTION,
    next_section=rb'(?m)^"?(Objects|Segments|Joints|Model Outputs|Trajectories|Devices)[,;\t"]*$',
)
