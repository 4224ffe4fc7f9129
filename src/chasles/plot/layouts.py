"""Placing traces in a scene, a plane or a stack of panels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..engine.errors import one_of
from .marks import FAINT, INK, Trace, literal

# A figure as Plotly's JSON has it.
Drawing: TypeAlias = dict[str, Any]
Up: TypeAlias = Literal["x", "y", "z", "-x", "-y", "-z"]

# Without this, Plotly's toolbar links to its website.
CONFIG = {"displaylogo": False, "responsive": True}
# Each order is right-handed, and ends with the vertical axis.
_ORDERS = {"x": "yzx", "y": "zxy", "z": "xyz"}
# A zoom, or what the legend hides, then outlasts new data.
_KEPT = {"uirevision": "kept"}
_GRID = _KEPT | {
    "gridcolor": "#e8ebef",
    "zerolinecolor": FAINT,
    "automargin": True,
    "ticklabelstandoff": 4,
    "exponentformat": "none",
}


def _axis(label: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": label, "standoff": 10}, **_GRID, **more}


def _layout(title: str, **more: Any) -> dict[str, Any]:
    return {
        "title": {"text": literal(title), "x": 0, "xref": "paper", "font": {"size": 15}},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        # That button uploads the data. Only here, and not in CONFIG, does this reach a notebook.
        "modebar": {"remove": ["sendChartToCloud"]},
        # By default, a name is cut to 15 characters, and a grey line's numbers are grey on grey.
        "hoverlabel": {"namelength": -1, "bgcolor": "white", "font": {"color": INK}},
        "margin": {"l": 60, "r": 16, "t": 44, "b": 96},
        "legend": {
            "orientation": "h",
            "itemsizing": "constant",
            "tracegroupgap": 0,
            "yref": "container",
            "y": 0,
            "yanchor": "bottom",
            **_KEPT,
        },
        **more,
    }


def points_of(traces: Sequence[Trace]) -> Array:
    """Return the points (N, 3) of traces in space."""
    return np.concatenate([np.stack([trace[axis] for axis in "xyz"], 1) for trace in traces])


def bounds(points: Array) -> Array:
    """Return the lowest and the highest corner (2, 3) of points (..., 3)."""
    # NumPy reduces along a long axis much faster than along a short one.
    columns = np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T)
    is_known = np.isfinite(columns).all(0)
    if not is_known.any():
        raise ValueError("there is nothing to draw: every value is NaN")
    columns = columns if is_known.all() else columns.compress(is_known, axis=1)
    return np.stack([columns.min(1), columns.max(1)])


def extent(points: Array) -> float:
    """Return the longest side of the box around points (..., 3), or 1 if it has none."""
    return float(np.ptp(bounds(points), axis=0).max() or 1) if points.size else 1.0


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({literal(unit)})" if unit else name


def nearby_origin(box: Array, unit: str) -> tuple[Array, list[str]]:
    """Return a round offset for each coordinate that is far from zero, and the axes' labels."""
    low, longest = box[0], extent(box)
    step = 10 ** np.ceil(np.log10(longest))
    origin = np.where(abs(low) > 100 * longest, np.floor(low / step) * step, 0)
    return origin, [
        with_unit(f"{axis} {'+−'[int(at > 0)]} {abs(at):.12g}" if at else axis, unit)
        for axis, at in zip("xyz", origin, strict=True)
    ]


def scene(
    traces: Sequence[Trace],
    title: str,
    *,
    up: Up = "z",
    unit: str = "",
    box: Array = None,
    width: float = 1.7,
    frames: Mapping[str, Sequence[Trace]] | None = None,
) -> Drawing:
    """Show traces in space at one scale. Each of the `frames` replaces the first traces.

    `width` is the box's diagonal in the camera's units. A small square view has room for 1.2.
    """
    one_of("up", up, [sign + axis for sign in ("", "-") for axis in "xyz"])
    if box is None:
        later = [trace for frame in (frames or {}).values() for trace in frame]
        box = bounds(points_of([*traces, *later]))
    low, high = box
    longest = extent(box)
    sides = np.maximum(high - low, 0.3 * longest) + 0.06 * longest
    # WebGL has float32 only, which would turn a path in map coordinates into stairs.
    origin, names = nearby_origin(box, unit)
    ranges = ((low + high) / 2 - origin)[:, None] + sides[:, None] * [-0.5, 0.5]
    shown = dict(zip("xyz", map("xyz".index, _ORDERS[up[-1]]), strict=True))
    hover = "<br>".join(sorted(f"{names[i]}: %{{{slot}:.5g}}" for slot, i in shown.items()))

    def placed(trace: Trace) -> Trace:
        moved = {slot: trace["xyz"[i]] - origin[i] for slot, i in shown.items()}
        if trace.get("hoverinfo") != "skip":
            moved["hovertemplate"] = "%{text}<br>" * ("text" in trace) + hover
        return trace | moved

    # The camera sees a fixed height, which a tall box must not exceed.
    zoom = min(width / np.linalg.norm(sides), 1.2 / sides[shown["z"]])
    view: dict[str, Any] = {
        "aspectmode": "manual",
        "aspectratio": {slot: zoom * sides[i] for slot, i in shown.items()},
        "camera": {"eye": {"x": 1.55, "y": 1.2, "z": 0.85}, "center": {"z": -0.12}},
        "dragmode": "turntable",
    }
    for slot, i in shown.items():
        # Reversing two axes is a half turn, and not a mirror.
        step = -1 if up[0] == "-" and slot != "x" else 1
        view[f"{slot}axis"] = {
            "title": {"text": names[i], "font": {"size": 12}},
            "range": ranges[i, ::step].tolist(),
            "nticks": 3 + round(4 * sides[i] / sides.max()),
            "tickfont": {"size": 11},
            "exponentformat": "none",
            "gridcolor": FAINT,
            "zeroline": False,
            "showspikes": False,
        }
    drawing: Drawing = {
        "data": list(map(placed, traces)),
        "layout": _layout(title, scene=view, margin={"l": 0, "r": 0, "t": 44, "b": 8}),
    }
    if frames:
        drawing["frames"] = [{"name": k, "data": list(map(placed, v))} for k, v in frames.items()]
    return drawing


def round_scene(
    traces: Sequence[Trace], title: str, facing: Array = None, *, up: Up = "z"
) -> Drawing:
    """Show the unit sphere without a box, from near the direction `facing`."""
    drawing = scene(traces, title, up=up, box=np.outer([-1.3, 1.3], np.ones(3)))
    view = drawing["layout"]["scene"]
    eye = np.array([1.0, 0.7, 0.6] if facing is None else facing)
    view["camera"] = {"eye": dict(zip("xyz", 1.35 * eye / np.linalg.norm(eye), strict=True))}
    for axis in "xyz":
        view[f"{axis}axis"]["visible"] = False
    return drawing


def plane(traces: Sequence[Trace], title: str, unit: str = "") -> Drawing:
    """Show flat traces, with x and y at one scale."""
    across, upright = with_unit("x", unit), with_unit("y", unit)
    layout = _layout(title, xaxis=_axis(across), yaxis=_axis(upright, scaleanchor="x"))
    return {"data": list(traces), "layout": layout}


def panels(rows: Sequence[tuple[str, Sequence[Trace]]], title: str, along: str) -> Drawing:
    """Stack labelled panels over one horizontal axis."""
    count, space = len(rows), 0.05
    bottom = _axis(along, anchor=f"y{count}" if count > 1 else "y")
    layout, data = _layout(title, xaxis=bottom), []
    for row, (label, traces) in enumerate(rows):
        number = str(row + 1) if row else ""
        low = (count - 1 - row) * (1 + space) / count
        domain = [low, min(1, low + (1 + space) / count - space)]
        layout[f"yaxis{number}"] = _axis(label, domain=domain)
        data += [trace | {"yaxis": f"y{number}"} for trace in traces]
    return {"data": data, "layout": layout}


def finished(drawing: Drawing, height: int = 600, caption: str = "") -> Figure:
    """Make a figure. A saved page shows the plain text `caption` below its title."""
    # This tells `page` that the title is plain text, which it may set as a heading that wraps.
    meta = {"heading": drawing["layout"]["title"]["text"], "caption": caption}
    layout = drawing["layout"] | {"height": height, "template": "none", "meta": meta}
    return Figure(drawing | {"layout": layout})
