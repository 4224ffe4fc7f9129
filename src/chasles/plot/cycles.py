"""The mean and spread of repeated movements."""

from __future__ import annotations

from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from . import marks
from .inputs import named
from .layouts import finished, panels


def band(data: Any, *, title: str = "Mean ± one standard deviation") -> Figure:
    """Draw the mean and standard deviation of repeated movements, with a panel for each channel.

    `data` is what `ch.cycles` returns, or a mapping from names to that. The values keep their unit.

    >>> t = np.linspace(0, 3, 301)
    >>> strides = ch.cycles(t, np.sin(2 * np.pi * t)[:, None], [0, 1, 2, 3])
    >>> ch.plot.band(strides).layout.xaxis.title.text
    '% of the cycle'
    """
    groups = named(data)
    names = next(iter(groups.values())).names
    rows: list[tuple[str, list[marks.Trace]]] = [
        (marks.literal(name).replace("(deg)", "(°)"), []) for name in names
    ]
    for number, (label, cycles) in enumerate(groups.items()):
        if cycles.names != names:
            raise ValueError(f"the channels differ: {names} and {cycles.names}")
        colour, x, group = marks.colour(number), cycles.percent, {"legendgroup": str(number)}
        shade: Any = {"fill": "toself", "fillcolor": colour, "opacity": 0.2, "hoverinfo": "skip"}
        for i, (mean, std) in enumerate(zip(cycles.mean.T, cycles.std.T, strict=True)):
            traces = rows[i][1]
            edges = np.flatnonzero(np.diff(np.isnan(std), prepend=True, append=True))
            for run in map(slice, edges[::2], edges[1::2]):
                upper, lower = (np.column_stack([x, mean + side * std])[run] for side in (1, -1))
                outline = np.concatenate([upper, lower[::-1]])
                traces.append(marks.line(outline, colour, width=0.1, **shade, **group))
            legend: Any = {"showlegend": bool(label) and not i, **group}
            traces.append(marks.track(np.column_stack([x, mean]), colour, label, 2, **legend))
    drawing = panels(rows, title, "% of the cycle")
    return finished(drawing, 150 + max(160 * len(rows), 240) + 20 * len(groups))
