"""Poses from measurements between pairs of them."""

from __future__ import annotations

import math
import os
import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias

import numpy as np

from ..engine.arrays import Array, to_numpy, unify
from ..engine.errors import InvalidItemError, one_of
from ..engine.sorting import sorted_union
from ..formulas.edges import checked_edge, in_order
from ..groups.generic import G, checked_group, group_kernel, tangent_matrix, value
from ..stats.gaussian import Gaussian, Order
from .least_squares import Cauchy, GemanMcClure, Huber

if TYPE_CHECKING:
    from .graph_problem import GraphProblem

Convention: TypeAlias = Literal["g2o", "gtsam"]
LossName: TypeAlias = Literal["huber", "cauchy", "geman-mcclure", "graduated"]

_LOSSES = {"huber": Huber, "cauchy": Cauchy, "geman-mcclure": GemanMcClure}
_FLOAT64 = np.zeros(0)

_checked = group_kernel(
    "PoseGraph", checked_edge, value("the measurement"), tangent_matrix("the information")
)
_reordered = group_kernel("PoseGraph", in_order, value(), tangent_matrix("the information"))


class PoseGraph(Generic[G]):
    """Measurements of gᵢ⁻¹ gⱼ between unknown values g of any one group.

    `edges` (m, 2) has each i and j, numbered from 0, and `measured` has shape (m,). The cost is
    ½ Σ rᵀ Ω r, with r = log(measured⁻¹ gᵢ⁻¹ gⱼ). The `information` Ω is (m, n, n), or (n, n) for
    all edges, and for poses needs its `order`. A `Gaussian` may stand for both.

    `guess` has a value for each node, `fixed` lists the nodes that do not move, and `ids` are the
    nodes' names in files and messages. All is held in NumPy's float64, without gradients.

    >>> turns = SO2.from_angle([100, 100, 190], degrees=True)
    >>> graph = ch.PoseGraph([[0, 1], [1, 2], [2, 0]], turns, [[1.0]])
    >>> graph.optimize().poses.as_angle(degrees=True).round(6)
    array([  0.,  90., 180.])
    """

    def __init__(
        self,
        edges: Array,
        measured: G | Gaussian[G],
        information: Array = None,
        *,
        order: Order = None,
        guess: G | None = None,
        fixed: Array = 0,
        ids: Array = None,
    ) -> None:
        if isinstance(measured, Gaussian) == (information is not None):
            raise TypeError("a PoseGraph takes either measurements and information, or a Gaussian")
        if isinstance(measured, Gaussian):
            information, measured, order = (
                _information_of(measured),
                measured.mean,
                "rotation-first",
            )
        self.edges = _integers("edges", edges)
        self.measured: G = _on_numpy(checked_group(measured))
        m = len(self.edges) if self.edges.ndim else 0
        if not m or self.edges.shape != (m, 2) or self.measured.shape != (m,):
            shapes = f"{self.edges.shape} and {self.measured.shape}"
            raise ValueError(f"edges and measured must have shapes (m, 2) and (m,), not {shapes}")
        _, (information,) = unify([information], like=_FLOAT64)
        if information.shape[:-2] not in ((), (1,), (m,)):
            raise ValueError(f"information of shape {information.shape} does not fit {m} edges")
        self._information = _checked[measured](self.measured._data, information, options=(order,))

        ids = None if ids is None else _integers("ids", ids)
        guess = None if guess is None else checked_group(guess)
        for name, given in ("ids", ids), ("guess", guess):
            if given is not None and len(given.shape) != 1:
                raise ValueError(f"{name} must have shape (nodes,), not {given.shape}")
        counts = [len(x) for x in (ids, guess) if x is not None]
        count = counts[0] if counts else int(self.edges.max()) + 1
        cause = f"there is no such node: edges hold places from 0 to {count - 1}, not ids"
        _refuse_edges(((self.edges < 0) | (self.edges >= count)).any(1), cause)
        _refuse_edges(self.edges[:, 0] == self.edges[:, 1], "the edge joins a node to itself")
        if not counts and count > 2 * m:
            unused = np.setdiff1d(np.arange(2 * m + 1), self.edges)[0]
            raise ValueError(f"no edge has node {unused}: number the nodes from 0, without gaps")
        self.ids = _integers("ids", np.arange(count) if ids is None else ids)
        if self.ids.shape != (count,) or len(sorted_union(self.ids)) < count:
            raise ValueError("ids must be a different number for each node")
        self.guess = None if guess is None else self._all_poses("guess", guess)
        self.fixed = np.unique(self._nodes("fixed", fixed))
        # The focal lengths and principal points that g2o keeps with each Sim3 vertex.
        self._cameras: Array = None

    @property
    def node_count(self) -> int:
        """How many nodes there are."""
        return len(self.ids)

    def information(self, *, order: Order = None) -> Array:
        """Return the information (m, n, n), with the `order` of its blocks for poses.

        >>> weights = np.diag([9.0, 1, 1])
        >>> graph = ch.PoseGraph([[0, 1]], SE2.identity(1), weights, order="rotation-first")
        >>> graph.information(order="translation-first")[0].diagonal()
        array([1., 1., 9.])
        """
        return _reordered[self.measured](self.measured._data, self._information, options=(order,))

    def residuals(self, poses: G) -> Array:
        """Return each edge's error r (m, n) for `poses` (nodes,), with rotation first, in radians.

        >>> graph = ch.PoseGraph([[0, 1]], SO2.from_angle([0.5]), [[1.0]])
        >>> graph.residuals(SO2.from_angle([0.0, 0.75]))
        array([[0.25]])
        """
        start, end = (self._all_poses("poses", poses)[nodes] for nodes in self.edges.T)
        return (start.inv() @ end).minus(self.measured, frame="body")

    def cost(self, poses: G) -> float:
        """Return ½ Σ rᵀ Ω r for `poses` (nodes,), without any robust loss.

        >>> graph = ch.PoseGraph([[0, 1]], SO2.from_angle([0.5]), [[16.0]])
        >>> round(graph.cost(SO2.from_angle([0.0, 0.75])), 9)
        0.5
        """
        r = self.residuals(poses)
        return float(np.einsum("mi,mij,mj->", r, self._information, r)) / 2

    def optimize(
        self,
        start: G | None = None,
        loss: LossName | None = None,
        fixed: Array = None,
        *,
        threshold: float | None = None,
        trusted: Array = None,
        tolerance: float = 1e-6,
        max_iterations: int = 200,
    ) -> GraphSolution[G]:
        """Find the poses of least cost. Without a `start`, a chordal initialisation makes one.

        The `fixed` nodes, by default the graph's own, stay at `start`, or else at the graph's
        `guess`. Without either, a single one is the identity.

        A robust `loss` gives way where √(rᵀΩr) exceeds `threshold`, by default what one sound edge
        in a thousand does. `"graduated"` drops such edges altogether, and needs no good start. The
        loss spares the edges in the mask `trusted` (m,). By default those are, in a graph of
        poses, the edges between consecutive nodes: its odometry.

        The search ends when a step promises less than `tolerance` times the cost. If that takes
        more than `max_iterations`, it warns, and the result is not `converged`. The same holds if
        the graduated loss sees signs that false edges have won.

        >>> turns = SO2.from_angle([90, 90, 90, 90, 20], degrees=True)
        >>> graph = ch.PoseGraph([[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]], turns, [[1e4]])
        >>> graph.optimize(loss="graduated").outliers
        array([False, False, False, False,  True])
        """
        from .chordal import chordal_start
        from .graduation import default_threshold, graduated

        if loss is not None:
            one_of("loss", loss, (*_LOSSES, "graduated"))
        elif trusted is not None:
            raise ValueError("trusted has no effect without a loss")
        if threshold is None:
            threshold = default_threshold(self._information.shape[-1])
        if not (0 < threshold < math.inf and 0 <= tolerance < 1 and max_iterations >= 1):
            raise ValueError("threshold and max_iterations must be positive, and tolerance below 1")
        if max_iterations % 1:
            raise ValueError(f"max_iterations must be a whole number, not {max_iterations}")
        nodes = self.fixed if fixed is None else np.unique(self._nodes("fixed", fixed))
        problem = self._problem(nodes, self._trusted(trusted))
        held = self._held(start, nodes)
        limits, doubt = (tolerance, int(max_iterations)), None

        if loss == "graduated":
            found, weights, doubt = graduated(problem, held, threshold, *limits)
        else:
            problem = replace(problem, loss=loss and _LOSSES[loss](threshold))
            found = problem.solved(chordal_start(problem, held) if start is None else held, *limits)
            # The graph's own guess may lie in a better valley.
            if start is None and self.guess is not None and problem.cost(held) < found.cost:
                found = problem.solved(held, *limits)
            weights = problem.weights(found.x)
        if doubt:
            warnings.warn(f"the map may be wrong: {doubt}", stacklevel=2)
        elif not found.converged:
            cause = f"the search did not converge in {found.iterations} iterations"
            warnings.warn(f"{cause}; its poses are the best so far", stacklevel=2)
        outliers = (problem.squares(found.x) > threshold**2) | (weights == 0)
        poses = self.measured._wrap(found.x)
        return GraphSolution(
            poses, found.cost, found.converged, found.iterations, outliers, weights, nodes, self
        )

    def write(
        self,
        path: str | os.PathLike[str],
        poses: G | None = None,
        *,
        convention: Convention = "g2o",
        force: bool = False,
    ) -> None:
        """Write a g2o file, with `poses` (nodes,) or else the `guess` as its vertices.

        `convention` is as in `read_g2o`. A file that exists is replaced only with `force`.

        >>> import tempfile
        >>> graph = ch.PoseGraph([[0, 1]], SE2.identity(1), np.eye(3), order="rotation-first")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     graph.write(f"{folder}/map.g2o", graph.optimize().poses)
        ...     ch.read_g2o(f"{folder}/map.g2o")
        <PoseGraph on SE2: 2 nodes, 1 edges>
        """
        from ..io.g2o import write_g2o

        poses = self.guess if poses is None else self._all_poses("poses", poses)
        write_g2o(self, path, poses, convention, force)

    def _all_poses(self, name: str, poses: G) -> G:
        self.measured._checked(poses)
        if poses.shape != (self.node_count,):
            raise ValueError(f"{name} must have shape ({self.node_count},), not {poses.shape}")
        poses = _on_numpy(poses)
        if not (is_known := np.isfinite(poses._data).all(1)).all():
            raise ValueError(f"{name} is not finite at node {self.ids[is_known.argmin()]}")
        return poses

    def _nodes(self, name: str, nodes: Array) -> Array:
        nodes = _integers(name, nodes)
        if (is_outside := (nodes < -self.node_count) | (nodes >= self.node_count)).any():
            cause = f"the nodes are numbered from 0 to {self.node_count - 1}"
            raise ValueError(f"{name} has node {nodes[is_outside].flat[0]}, but {cause}")
        return nodes % self.node_count

    def _trusted(self, mask: Array) -> Array:
        if mask is None:
            has_odometry = bool(self.measured._kernels.kind.lengths())
            return (abs(self.edges[:, 0] - self.edges[:, 1]) == 1) & has_odometry
        mask = np.asarray(to_numpy(mask))
        if mask.dtype != bool or mask.shape not in ((), self.measured.shape):
            raise ValueError(f"trusted must be a boolean mask of shape {self.measured.shape}")
        return np.broadcast_to(mask, self.measured.shape)

    def _held(self, start: G | None, fixed: Array) -> Array:
        """Return numbers for all nodes, of which the fixed ones stay."""
        poses = self.guess if start is None else self._all_poses("start", start)
        if poses is None and len(fixed) > 1:
            raise ValueError("to fix several nodes, give a start that says where they are")
        return np.array((poses or self.measured.identity(self.node_count))._data)

    def _problem(self, fixed: Array, is_trusted: Array) -> GraphProblem:
        from .graph_problem import GraphProblem

        is_free = np.ones(self.node_count, bool)
        is_free[fixed] = False
        if is_free.all() or not is_free.any():
            raise ValueError("at least one node must be fixed, and at least one free")
        group, data = type(self.measured), self.measured._data
        problem = GraphProblem(group, self.edges, data, self._information, is_free, is_trusted)
        is_loose = problem.pieces(True) >= 0
        if is_loose.any():
            raise ValueError(
                f"the graph is in pieces: no path joins node {self.ids[is_loose.argmax()]} to a "
                f"fixed node ({is_loose.sum()} of {self.node_count} nodes have none)"
            )
        return problem

    def __repr__(self) -> str:
        group = type(self.measured).__name__
        return f"<PoseGraph on {group}: {self.node_count} nodes, {len(self.edges)} edges>"

    def __getstate__(self) -> dict[str, Any]:
        parts = {
            name: getattr(self, name) for name in ("edges", "measured", "guess", "fixed", "ids")
        }
        return parts | {"information": self._information, "cameras": self._cameras}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = {name: part for name, part in state.items() if name != "cameras"}
        PoseGraph.__init__(self, **parts, order="rotation-first")
        self._cameras = state["cameras"]


@dataclass(frozen=True, eq=False)
class GraphSolution(Generic[G]):
    """What `PoseGraph.optimize` found. The `cost` is that under the loss.

    `outliers` (m,) is a mask of the edges beyond the threshold, and `weights` (m,) says how much
    each edge counted, from 0 to 1. `poses` has shape (nodes,). `converged` is false if the search
    ran out of `iterations`, or if the graduated loss doubts its map.

    >>> found = ch.PoseGraph([[0, 1]], SO2.from_angle([0.5]), [[1.0]]).optimize()
    >>> found.poses.as_angle().round(9), found.converged
    (array([0. , 0.5]), True)
    """

    poses: G = field(repr=False)
    cost: float
    converged: bool
    iterations: int
    outliers: Array = field(repr=False)
    weights: Array = field(repr=False)
    fixed: Array = field(repr=False)
    graph: PoseGraph[G]

    def uncertainty(self, nodes: Array = None) -> Gaussian[G]:
        """Return the marginal distribution of each of the `nodes` (...), by default of all.

        It is relative to the fixed nodes, and to first order. Each call factors the system, so ask
        for many nodes at once.

        >>> graph = ch.PoseGraph([[0, 1], [1, 2]], SO2.from_angle([0.5, 0.5]), [[100.0]])
        >>> graph.optimize().uncertainty(2).covariance(frame="body").round(9)
        array([[0.02]])
        """
        from .sparse_inverse import SingularError, inverse_blocks, regular_factor

        graph, n = self.graph, self.graph._information.shape[-1]
        nodes = graph._nodes("nodes", np.arange(graph.node_count) if nodes is None else nodes)
        problem = graph._problem(self.fixed, graph._trusted(True)).weighted(self.weights)
        hessian, is_free = problem.normal_equations(self.poses._data)[0], problem.is_free
        covariance, places = np.zeros((*nodes.shape, n, n)), problem.pattern.places[nodes]
        try:
            factor = regular_factor(problem.blocks, hessian)
        except SingularError as error:
            node = graph.ids[problem.pattern.nodes[error.block]]
            raise ValueError(
                f"the edges leave node {node} undetermined in some direction"
            ) from None
        covariance[is_free[nodes]] = inverse_blocks(*factor, n, places[is_free[nodes]][:, None])
        return Gaussian(self.poses[nodes], covariance, frame="body", order="rotation-first")


def _on_numpy(g: G) -> G:
    return g.numpy().like(_FLOAT64)


def _integers(name: str, given: Array) -> Array:
    numbers = np.array(to_numpy(given))
    if numbers.size and numbers.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {numbers.dtype}")
    if int(numbers.max(initial=0)) >= 2**63:
        raise ValueError(f"{name} must be below 2⁶³, not {numbers.max()}")
    numbers = numbers.astype(np.int64)
    numbers.flags.writeable = False
    return numbers


def _refuse_edges(is_bad: Array, cause: str) -> None:
    if is_bad.any():
        index = int(is_bad.argmax())
        raise InvalidItemError(f"PoseGraph at index {index}: {cause}", cause, (index,))


def _information_of(measured: Gaussian[Any]) -> Array:
    covariance = measured.covariance(frame="body", order="rotation-first")
    _, (covariance,) = unify([covariance], like=_FLOAT64)
    _refuse_edges(~np.isfinite(covariance).all((-1, -2)), "the covariance is not finite")
    # The correlations do not depend on the unit of length.
    roots = np.sqrt(np.maximum(covariance.diagonal(0, -2, -1), np.finfo(float).tiny))
    scales = roots[..., None] * roots[..., None, :]
    is_singular = np.linalg.eigvalsh(covariance / scales)[..., 0] < 1e-14
    _refuse_edges(is_singular, "the covariance is singular")
    return np.linalg.inv(covariance / scales) / scales
