"""Three means of a cloud of rotations."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import losses
from ...groups.so3 import SO3
from ...plot import marks
from ...plot.layouts import round_scene
from ...stats.gaussian import Gaussian
from ...stats.means import mean
from .. import sliders
from ..controls import Slider
from ..page import Page, Values, View, fixed


def _view(values: Values) -> View:
    centre = sliders.rotation(values, "centre")
    covariance = np.radians(values["spread"]) ** 2 * np.eye(3)
    cloud = Gaussian(centre, covariance, frame="body").sample(values["count"], rng=values["seed"])
    angles = cloud.as_euler("zyx", axes="intrinsic")
    means: dict[str, Any] = {
        "Karcher": mean(cloud),
        "chordal": mean(cloud, method="chordal"),
        "Euler": SO3.from_euler(angles.mean(0), "zyx", axes="intrinsic"),
    }
    x = np.array([1.0, 0, 0])
    traces = [*marks.globe(), marks.dots(cloud.apply(x), marks.GREY, "samples", 2.5)]
    table = [["", "from the centre", "from Karcher", "geodesic cost", "chordal cost"]]
    # The spokes differ in length, because the first two nearly coincide.
    styles = zip((marks.BLUE, marks.PURPLE, marks.ORANGE), (1.1, 1.25, 1.1), (8, 4, 8), strict=True)
    for (name, average), (colour, length, width) in zip(means.items(), styles, strict=True):
        spoke = average.apply([0 * x, length * x])
        style: Values = {"mode": "lines+markers", "marker": {"size": [0, 12], "opacity": 1}}
        traces.append(marks.line(spoke, colour, f"{name} mean", width, **style))
        apart = [np.degrees(average.angle_to(other)) for other in (centre, means["Karcher"])]
        costs = [loss(cloud, average).mean() for loss in (losses.geodesic_squared, losses.chordal)]
        table.append([name, *(fixed(a, unit="°") for a in apart), *(fixed(c, 6) for c in costs)])
    return View([round_scene(traces, "The x axes of samples and means", [-1, 0.55, 0.3])], table)


PAGE = Page(
    "averaging",
    "Averaging",
    "The Karcher mean has the least mean squared angle to the samples (the geodesic cost, in "
    "rad²), and the chordal mean the least squared distance between matrices. The mean of Euler "
    "angles fails near yaw 180°, where some samples read +179° and others −179°. "
    + sliders.CONVENTION,
    {
        "Centre": sliders.for_rotation("centre", 175, 10, 0),
        "Cloud": [
            Slider("spread", "spread (°)", 0, 40, 15),
            Slider("count", "count", 2, 1000, 200, digits=0),
            Slider("seed", "seed", 0, 20, 0, limits=(0, 1e9), digits=0),
        ],
    },
    _view,
)
