"""Plotly traces, as plain dictionaries: checking them would take longer than a slider may."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..groups.so3 import SO3

Trace: TypeAlias = dict[str, Any]

AXIS_COLOURS = ("#d6453d", "#2e9e57", "#2f6fd0")
BLUE, ORANGE, PURPLE, TEAL = "#1f6fb2", "#e07b1a", "#9a4fb5", "#12968c"
INK, GREY, PALE, FAINT = "#27303b", "#8a94a1", "#b4bcc7", "#d5dae1"
_PALETTE = (BLUE, ORANGE, PURPLE, TEAL, "#b8860b", "#c2457f", "#5cb3e6", "#7a5240", "#8fb032", INK)


def colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def literal(text: str) -> str:
    """Keep Plotly from reading a user's text as markup, a template or a formula."""
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def _trace(points: Array, name: str, style: dict[str, Any]) -> Trace:
    """Points (..., 2) make a flat trace, and (..., 3) one in space. A name enters the legend."""
    points = np.asarray(points, dtype=float)
    columns = points.reshape(-1, points.shape[-1]).T
    return {
        "type": "scatter3d" if len(columns) == 3 else "scatter",
        **dict(zip("xyz", columns, strict=False)),
        "name": literal(name),
        "showlegend": bool(name),
        **style,
    }


def line(points: Array, colour: str, name: str = "", width: float = 0, **more: Any) -> Trace:
    """Draw one line (N, d), or several (M, N, d)."""
    if np.ndim(points) == 3:
        points = np.pad(points, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    pen = {"color": colour, "width": width or (5 if np.shape(points)[-1] == 3 else 2)}
    return _trace(points, name, {"mode": "lines", "line": pen, **more})


def track(points: Array, colour: str, name: str, width: float, **more: Any) -> Trace:
    """Draw samples (N, d) as a line that NaN breaks, with a dot where one stands alone."""
    is_known = np.pad(~np.isnan(points).any(1), 1)
    is_alone = is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]
    if is_alone.any():
        marker = {"size": 5 * is_alone, "color": colour, "opacity": 1, "line": {"width": 0}}
        more = {"mode": "lines+markers", "marker": marker} | more
    return line(points, colour, name, width, **more)


def overlaid(colours: Sequence[str]) -> list[Trace]:
    """Return styles for `track` in which the first line shows behind others that agree with it."""
    thin = {"width": 1.4}
    wide = {"width": 3.5, "opacity": 1 if colours[0] == PALE else 0.5}
    return [wide if len(colours) > 1 else thin, *[thin] * (len(colours) - 1)]


def dots(points: Array, colour: str, name: str = "", size: float = 4, **marker: Any) -> Trace:
    style = {"mode": "markers", "marker": {"color": colour, "size": size, **marker}}
    return _trace(points, name, style)


def boxes(places: Sequence[str], quartiles: Array, colour: str, name: str) -> Trace:
    """Draw a box at each place, from its lower whisker, quartiles and upper whisker (N, 5)."""
    parts = zip(("lowerfence", "q1", "median", "q3", "upperfence"), quartiles.T, strict=True)
    style = {"line": {"color": colour, "width": 1.5}, "legendgroup": name, "offsetgroup": name}
    return {"type": "box", "x": list(places), "name": literal(name), **dict(parts), **style}


def labels(points: Array, texts: Sequence[str]) -> Trace:
    font = {"color": INK, "size": 14}
    text = {"text": list(map(literal, texts)), "textfont": font, "textposition": "middle center"}
    return _trace(points, "", {"mode": "text", "hoverinfo": "skip", **text})


def triads(poses: SE3 | SO3, size: float, legend: bool = True, **style: Any) -> list[Trace]:
    """Draw each frame's x, y and z axes in red, green and blue."""
    ends = poses.reshape(-1, 1, 1).apply(np.stack([np.zeros((3, 3)), size * np.eye(3)], 1))
    return [
        line(ends[:, i], AXIS_COLOURS[i], f"body {axis}" * legend, hoverinfo="skip", **style)
        for i, axis in enumerate("xyz")
    ]


def circle(count: int = 65) -> Array:
    """Return a closed unit circle (count, 3) about z."""
    return SO3.about_z(np.linspace(0, 2 * np.pi, count)).apply([1.0, 0, 0])


def ball(rows: int, columns: int) -> Array:
    """Return a grid (rows, columns, 3) on the unit sphere, from pole to pole and once around."""
    meridian = SO3.about_y(np.linspace(0, np.pi, rows)).apply([0, 0, 1.0])
    return SO3.about_z(np.linspace(0, 2 * np.pi, columns)).apply(meridian[:, None])


def globe(up: str = "z") -> list[Trace]:
    """Draw the unit sphere with its poles on the axis `up`, and name the axes of space."""
    meridians = ball(25, 13)[:, :12].swapaxes(0, 1).reshape(6, 2, 25, 3)
    great_circles = np.concatenate([meridians[:, 0, :-1], meridians[:, 1, ::-1]], 1)
    # Just inside, where they do not cut through what is drawn on the sphere.
    wires = 0.99 * np.concatenate([ball(7, 49)[1:-1], great_circles])
    wires = np.roll(wires, "xyz".find(up[-1:]) + 1, axis=-1)
    spokes = np.stack([np.zeros((3, 3)), 1.15 * np.eye(3)], 1)
    return [
        line(wires, FAINT, width=1.5, hoverinfo="skip"),
        line(spokes, GREY, width=2, hoverinfo="skip"),
        labels(1.25 * np.eye(3), "xyz"),
    ]


def shells(grids: Array, colour: str, name: str = "") -> Trace:
    """Draw translucent surfaces, each given as a grid of points: (M, rows, columns, 3)."""
    index = np.arange(grids.size // 3).reshape(grids.shape[:-1])
    a, b, c, d = index[:, :-1, :-1], index[:, 1:, :-1], index[:, 1:, 1:], index[:, :-1, 1:]
    corners = np.concatenate([np.stack([a, b, c]), np.stack([a, c, d])], 1).reshape(3, -1)
    style = {"type": "mesh3d", "color": colour, "opacity": 0.16, "hoverinfo": "skip"}
    return _trace(grids, name, {**style, **dict(zip("ijk", corners, strict=True))})


def bones(joints: Array, parents: Sequence[int], names: Sequence[str], width: float) -> list[Trace]:
    """Draw joints (n, 3), each linked to its parent. A root's parent is negative."""
    pairs = np.array([(p, i) for i, p in enumerate(parents) if p >= 0], dtype=int).reshape(-1, 2)
    return [
        line(joints[pairs], GREY, width=width, hoverinfo="skip"),
        dots(joints, INK, size=width / 2) | {"text": list(map(literal, names))},
    ]
