"""A density on SO3, as a map of where one axis points, coloured by the turn about it."""

from __future__ import annotations

from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..groups.so3 import SO3
from . import marks
from .inputs import as_poses, floats
from .layouts import finished, plane
from .thinning import evenly

_DOTS, _CELLS = 3000, 200_000


def _hammer(longitude: Array, latitude: Array) -> Array:
    """Return points (..., 2) of the Hammer projection, which maps equal areas to equal areas."""
    x, y = np.broadcast_arrays(2 * np.cos(latitude) * np.sin(longitude / 2), np.sin(latitude))
    return np.stack([x, y], -1) / np.sqrt(1 + np.cos(latitude) * np.cos(longitude / 2))[..., None]


def _graticule() -> list[marks.Trace]:
    sweep, quarter = np.linspace(-1, 1, 61), np.pi / 2
    meridians = _hammer(np.linspace(-np.pi, np.pi, 9)[:, None], sweep * quarter)
    parallels = _hammer(sweep * np.pi, np.radians([-60, -30, 0, 30, 60])[:, None])
    longitudes, latitudes = quarter * np.array([[0, 1, -1, 2, 0, 0], [0, 0, 0, 0, 1, -1]])
    return [
        marks.line(np.concatenate([meridians, parallels]), marks.FAINT, width=1, hoverinfo="skip"),
        marks.labels(_hammer(longitudes, latitudes), ["+x", "+y", "−y", "−x", "+z", "−z"]),
    ]


def _samples(data: Any) -> SO3:
    if hasattr(data, "sample"):
        if data.shape:
            raise ValueError(f"the map shows one distribution, not {data.shape}: index the batch")
        data = data.sample(_DOTS, rng=0)
    elif callable(data):
        cells = SO3.grid(_CELLS)
        logs = floats(data(cells))
        if logs.shape != cells.shape or not np.isfinite(logs.max()):
            raise ValueError("the function must give each rotation a log density, and not NaN")
        masses = np.exp(logs - logs.max())
        data = cells[np.random.default_rng(0).choice(len(cells), _DOTS, p=masses / masses.sum())]
    rotations = as_poses(data).rotation
    return rotations[evenly(len(rotations), _DOTS)]


def density(data: Any, axis: str = "z", *, title: str = "") -> Figure:
    """Draw a distribution on SO3 as dots, on a map of equal areas.

    A dot's place is where the body's `axis` points, and its colour is the twist about that axis,
    as in `SO3.swing_twist`. `data` is one distribution, a batch of samples, or a function from
    rotations (N,) to log densities (N,). A function is evaluated on a grid with a spacing of 4°.

    >>> dots = ch.plot.density(SO3.about_z([10, 20], degrees=True)).data[1]
    >>> dots.marker.color.round(6)
    array([10., 20.])
    """
    one_of("axis", axis, ("x", "y", "z"))
    rotations, unit = _samples(data), np.eye(3)["xyz".index(axis)]
    x, y, z = rotations.apply(unit).T
    twists = rotations.swing_twist(unit)[1].as_rotvec(degrees=True) @ unit
    bar = {"title": {"text": "twist (°)"}, "tickvals": [-180, -90, 0, 90, 180], "len": 0.7}
    places = _hammer(np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)))
    dots = marks.dots(places, twists, colorscale="Phase", cmin=-180, cmax=180, colorbar=bar)
    dots["hovertemplate"] = "twist: %{marker.color:.0f}°<extra></extra>"
    grid, names = _graticule()
    drawing = plane([grid, dots, names], title or f"Where the body's {axis} axis points")
    for name in ("xaxis", "yaxis"):
        drawing["layout"][name]["visible"] = False
    return finished(drawing, height=480)
