"""Dead reckoning in the plane, and two Gaussians fitted to where it ends."""

from __future__ import annotations

import numpy as np

from ...engine.arrays import Array
from ...groups.se2 import SE2
from ...motion.series import cumulative_product
from ...plot import marks
from ...plot.layouts import plane
from ...plot.uncertainty import banana_region, ellipses
from ...stats.gaussian import Gaussian
from ..controls import Slider
from ..page import Page, Values, View, fixed

_STRIDE = 0.1
_DRAWS = 1000


def _mean_nearest_distance(drawn: Array, ends: Array) -> float:
    """Return the mean distance from a drawn point to the nearest true one."""
    x, y = (np.subtract.outer(drawn[:, i], ends[:, i]) for i in range(2))
    return float(np.sqrt((x * x + y * y).min(1)).mean())


def _view(values: Values) -> View:
    rng = np.random.default_rng(values["seed"])
    noise = rng.standard_normal((values["steps"], values["runs"], 2))
    turn, stride = values["turn"] * noise[..., 0], _STRIDE + values["stride"] * noise[..., 1]
    runs = cumulative_product(SE2.exp(np.stack([turn, stride, np.zeros_like(turn)], -1)))
    ends = runs[-1].translation
    curved = Gaussian.fit(runs[-1])
    centre, covariance = ends.mean(0), np.cov(ends.T)
    plain_miss = _mean_nearest_distance(rng.multivariate_normal(centre, covariance, _DRAWS), ends)
    curved_miss = _mean_nearest_distance(curved.sample(_DRAWS, rng).translation, ends)
    some = np.pad(runs[:, :12].translation.swapaxes(0, 1), [(0, 0), (1, 0), (0, 0)])
    traces = [
        banana_region(curved, 2, marks.BLUE, "Gaussian on SE2, 2σ"),
        marks.line(some, marks.GREY, "some runs", 1, hoverinfo="skip", opacity=0.6),
        marks.dots(ends, marks.INK, "end points", opacity=0.6),
        marks.line(ellipses(centre, covariance, 2), marks.ORANGE, "plain Gaussian, 2σ"),
    ]
    table = [["Gaussian", "distance (m)", "× SE2"]]
    for name, miss in [("plain", plain_miss), ("on SE2", curved_miss)]:
        table.append([name, fixed(miss, 4), fixed(miss / curved_miss)])
    return View([plane(traces, "Where the runs end", "m")], table)


PAGE = Page(
    "banana",
    "The banana",
    "A robot takes steps of 0.1 m with noise in its heading, and ends somewhere on a curve. A "
    "Gaussian on SE2 bends with it, and a plain one cannot. The table draws 1,000 points from "
    "each, and measures their mean distance to the nearest true end.",
    {
        "Runs": [
            Slider("steps", "steps", 2, 100, 60, digits=0),
            Slider("runs", "runs", 50, 600, 300, 10, digits=0),
            Slider("seed", "seed", 0, 20, 0, limits=(0, 1e9), digits=0),
        ],
        "Noise in each step": [
            Slider("turn", "turn (rad)", 0.005, 0.1, 0.08, 0.005),
            Slider("stride", "length (m)", 0.001, 0.05, 0.005, 0.001),
        ],
    },
    _view,
)
