"""Pose graphs."""

from __future__ import annotations

from typing import Any

from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..estimation.pose_graph import GraphSolution
from . import marks
from .layouts import Up, finished, plane, scene
from .scales import UNKNOWN_UNIT
from .thinning import evenly

_MOST_EDGES = 30_000


def pose_graph(
    solution: GraphSolution[Any],
    before: Any = None,
    *,
    up: Up = "z",
    unit: str = UNKNOWN_UNIT,
    title: str = "Pose graph",
) -> Figure:
    """Draw a graph's edges at its solution, over the same at `before` or the graph's own guess.

    Outliers are red. Each layer has at most 30,000 edges, and a click in the legend hides it.
    `before` holds a pose (N,) for each node. `up` is the axis that points up on the screen, and
    `unit` names the unit of length.

    >>> graph = ch.PoseGraph([[0, 1]], SE2.random(1, rng=0), np.eye(3), order="rotation-first")
    >>> [trace.name for trace in ch.plot.pose_graph(graph.optimize(), SE2.identity(2)).data]
    ['before', 'after', 'fixed']
    """
    if not isinstance(solution, GraphSolution):
        raise TypeError(f"expected the result of PoseGraph.optimize, not {type(solution).__name__}")
    graph, poses, outliers = solution.graph, solution.poses, solution.outliers
    if not hasattr(poses, "translation"):
        raise ValueError("the graph has no positions: draw its poses with ch.plot.sphere")
    before = graph.guess if before is None else graph._all_poses("before", before)

    def layer(at: Any, edges: Array, colour: str, name: str) -> list[marks.Trace]:
        if at is None or not len(edges):
            return []
        return [marks.line(at.translation[edges[evenly(len(edges), _MOST_EDGES)]], colour, name, 1)]

    traces = [
        *layer(before, graph.edges[~outliers], marks.FAINT, "before"),
        *layer(poses, graph.edges[outliers], marks.AXIS_COLOURS[0], "outliers"),
        *layer(poses, graph.edges[~outliers], marks.BLUE, "after"),
        marks.dots(poses.translation[solution.fixed], marks.INK, "fixed", 6),
    ]
    is_flat = poses.translation.shape[1] == 2
    return finished(
        plane(traces, title, unit) if is_flat else scene(traces, title, up=up, unit=unit)
    )
