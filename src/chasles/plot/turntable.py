"""The script that moves the camera of 3D views, in saved pages and in the explorer."""

from __future__ import annotations

from importlib.resources import files
from typing import Any

SCRIPT = files(__package__) / "turntable.js"


def without_plotlys_turntable(layout: dict[str, Any]) -> dict[str, Any]:
    """Return a layout for the script. Plotly's turntable mode would delay each of its moves."""
    if "scene" not in layout:
        return layout
    modebar = layout.get("modebar", {})
    return layout | {
        "scene": layout["scene"] | {"dragmode": "orbit"},
        "modebar": modebar | {"remove": [*modebar.get("remove", []), "tableRotation"]},
    }
