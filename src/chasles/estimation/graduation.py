"""Finding the false edges of a pose graph, without a good start.

1. Only loop closures that their neighbours confirm are used at first. With many false ones,
   even a convex robust cost is least for a crumpled map.
2. Graduated non-convexity (Yang, Antonante, Tzoumas and Carlone, 2020) sorts those. It runs on the
   linear problems of the chordal start, rotations first, where no stage inherits a local minimum.
3. Each edge is tested against the map that the others make, and is dropped or admitted. Its own
   residual would not do: one false edge can bend a soft map until it fits.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc, chdtri

from ..engine.arrays import Array
from .chordal import chordal_start, rotation_group
from .graph_problem import GraphProblem
from .least_squares import Solution
from .sparse import Factor
from .sparse_inverse import inverse_blocks

# The band of errors across which a weight falls to zero narrows by this much at each stage.
_GROWTH, _LAST_MU = 1.4, 0.5
_MOST_ROUNDS = 100
# What happens less often than this is not put down to chance.
_RARE = 1e-3
# The map's uncertainty may explain an error as if the noise were up to twice that seen.
_NOISE_MARGIN = 4.0
_SAMPLES, _NEIGHBOURS = 48, 32


def default_threshold(n: int) -> float:
    """Return the √(rᵀΩr) that one edge in a thousand exceeds, if its information is right."""
    return math.sqrt(chdtri(n, _RARE))


def graduated(
    problem: GraphProblem, held: Array, threshold: float, tolerance: float, max_iterations: int
) -> tuple[Solution[Array], Array, str | None]:
    """Return the truncated least squares' solution, a weight of 0 or 1 per edge, and any doubt."""
    limit = threshold**2
    weights = _confirmed(problem, held, limit)
    is_seed = (weights > 0) & ~problem.is_trusted

    def cost(poses: Array) -> float:
        most = np.where(problem.is_trusted, np.inf, limit)
        return float(np.minimum(problem.squares(poses), most).sum()) / 2

    if (rotations := _rotations_of(problem)).group is not problem.group:
        weights = _graduate(rotations, held[:, : rotations.measured.shape[1]], limit, weights)[1]
    poses, weights = _graduate(problem, held, limit, weights)
    if cost(held) < cost(poses):
        poses, weights = held, problem.is_trusted | (problem.squares(held) <= limit)

    is_kept, was_admitted, iterations = weights > 0, np.zeros(len(weights), bool), 0
    for _ in range(_MOST_ROUNDS):
        weights = _connected(problem, is_kept * 1.0, problem.squares(poses))
        kept, is_kept = problem.weighted(weights), weights > 0
        found = kept.solved(poses, tolerance, max_iterations)
        poses, iterations = found.x, iterations + found.iterations
        chi2_increase, passes = _leave_one_out(problem, kept, is_kept, poses, limit)
        fails, waiting = is_kept & ~passes, ~is_kept & passes & ~was_admitted
        if fails.any():
            # A false edge strains its neighbours too, but less than itself.
            is_kept = is_kept & ~(fails & (chi2_increase >= chi2_increase[fails].max() / 2))
        elif waiting.any():
            # At least half go in, so that the rounds grow only with the log of their number.
            is_likelier = chi2_increase <= np.median(chi2_increase[waiting])
            admitted = waiting & (is_likelier | (problem.squares(poses) <= limit))
            is_kept, was_admitted = is_kept | admitted, was_admitted | admitted
        else:
            doubt = _doubt(problem, poses, is_kept, is_seed, limit)
            converged = found.converged and not doubt
            return Solution(poses, cost(poses), converged, iterations), weights, doubt
    return Solution(poses, cost(poses), False, iterations), weights, None


def _doubt(
    problem: GraphProblem, poses: Array, is_kept: Array, is_seed: Array, limit: float
) -> str | None:
    """Name a sign that false closures have won, if the result shows one."""
    seeds, dropped = is_seed.sum(), (is_seed & ~is_kept).sum()
    # Half is the breakdown point of any robust estimate.
    if dropped > 1 and 2 * dropped >= seeds:
        return f"{dropped} of the {seeds} best confirmed loop closures had to be dropped"
    n, trusted = problem.information.shape[-1], problem.is_trusted.sum()
    torn = (problem.squares(poses)[problem.is_trusted] > max(limit, chdtri(n, _RARE))).sum()
    if torn and bdtrc(torn - 1, trusted, _RARE) < _RARE:
        return f"the loop closures that were kept strain {torn} trusted edges past the threshold"
    return None


def _confirmed(problem: GraphProblem, held: Array, limit: float) -> Array:
    """Weigh 1 the trusted edges, and the closures that are about as well confirmed as the best.

    One confirms another if they close a cycle with the odometry between their ends. Many are asked,
    since false closures also come in short runs that agree.
    """
    is_open, wrap = ~problem.is_trusted, problem.group._wrap
    if is_open.all() or is_open.sum() < 2:
        return np.ones(len(is_open))
    odometry = chordal_start(problem.weighted(_connected(problem, ~is_open * 1.0, is_open)), held)
    edges, measured = problem.edges[is_open], wrap(problem.measured[is_open])
    start, end = (wrap(odometry[nodes]) for nodes in edges.T)
    # Two closures agree if they would move the later stretch of the odometry alike.
    shifts, is_forward = start @ measured @ end.inv(), edges[:, 0] < edges[:, 1]
    shifts, places = shifts.where(is_forward, shifts, shifts.inv()), np.sort(edges)
    gaps, others = KDTree(places).query(places, min(1 + _NEIGHBOURS, len(places)), p=1)
    theirs = shifts.where(is_forward[:, None], shifts[others], shifts[others].inv())
    errors = (start[:, None].inv() @ theirs @ end[:, None]).minus(measured[:, None], frame="body")
    squares = np.vecdot(errors @ problem.information[is_open], errors)
    # A closure does not confirm itself, and nor does its copy.
    confirms = (gaps > 0) & (squares <= limit * (2 + gaps))
    support = np.full(len(is_open), np.inf)
    support[is_open] = (confirms / (_NEIGHBOURS + gaps)).sum(1)
    is_supported = support > 0.75 * np.quantile(support[is_open], 2 / 3)
    return _connected(problem, is_supported * 1.0, -support)


def _rotations_of(problem: GraphProblem) -> GraphProblem:
    group = rotation_group(problem.group)
    kind = group._kernels.kind
    information = problem.information[:, : kind.tangent_size, : kind.tangent_size]
    return replace(
        problem, group=group, measured=problem.measured[:, : kind.size], information=information
    )


def _graduate(problem: GraphProblem, held: Array, limit: float, most: Array) -> tuple[Array, Array]:
    """Return a chordal estimate and its weights, which never exceed `most`."""
    weights, mu = most, 0.0
    while True:
        stage = problem.weighted(weights)
        poses = chordal_start(stage, held)
        if problem.group is rotation_group(problem.group):
            # Relaxed rotations shrink away from a fixed node, which gives its edges too much say.
            poses = stage.solved(poses, 1e-3, 2).x
        squares = problem.squares(poses)
        worst = squares[~problem.is_trusted & (weights > 0)].max(initial=0)
        if mu >= _LAST_MU or worst <= limit:
            return poses, weights
        mu = max(mu * _GROWTH, limit / (2 * worst - limit))
        ramp = np.sqrt(mu * (mu + 1) / np.maximum(squares / limit, 1e-30)) - mu
        weights = np.where(problem.is_trusted, 1.0, ramp.clip(0, most))
        weights = _connected(problem, weights, squares)


def _connected(problem: GraphProblem, weights: Array, squares: Array) -> Array:
    """Give each piece that has lost all its edges to the rest the best one back."""
    while (pieces := problem.pieces(weights > 0)).max() >= 0:
        ends = pieces[problem.edges]
        crossing = np.flatnonzero((ends[:, 0] != ends[:, 1]) & problem.is_informative)
        crossing = crossing[np.argsort(squares[crossing])]
        labels, firsts = np.unique(ends[crossing], return_index=True)
        weights[crossing[firsts[labels >= 0] // 2]] = 1.0
    return weights


def _leave_one_out(
    problem: GraphProblem, kept: GraphProblem, is_kept: Array, poses: Array, limit: float
) -> tuple[Array, Array]:
    """Return by how much each edge raises the others' Σ rᵀΩr, to first order, and if it passes.

    It passes if it agrees with their map outright, or if the map's uncertainty explains the rest.
    For that the noise is what the residuals show, where the information overstates it.
    """
    n, wrap, is_free = problem.information.shape[-1], problem.group._wrap, problem.is_free
    is_open = ~problem.is_trusted & is_free[problem.edges].any(1)
    edges, information, is_in = (x[is_open] for x in (problem.edges, problem.information, is_kept))
    between = wrap(poses[edges[:, 0]]).inv() @ wrap(poses[edges[:, 1]])
    errors = between.minus(wrap(problem.measured[is_open]), frame="body")
    at_end = problem.group.right_jacobian_inv(errors)
    jacobians = np.concatenate([-at_end @ between.inv().adjoint(), at_end], -1)
    jacobians *= is_free[edges].repeat(n, 1)[:, None]

    hessian = kept.normal_equations(poses)[0]
    factor = Factor(kept.blocks, supernodal=True)
    # The damping bounds the variance of a direction that no edge determines.
    factor.update(hessian.data, np.where(hessian.diagonal() > 0, 1e-12 * hessian.diagonal(), 1.0))
    # A fixed end, whose Jacobian is zero, borrows the place of the other.
    places = kept.pattern.places[np.where(is_free[edges], edges, edges[:, ::-1])]
    covariances = np.empty((len(edges), n, n))
    # The factor has no entries for a dropped edge, so samples stand in for its covariance.
    samples = factor.samples(np.random.default_rng(0).normal(size=(kept.blocks.size, _SAMPLES)))
    moves = samples.reshape(-1, n, _SAMPLES)[places[~is_in]].reshape(-1, 2 * n, _SAMPLES)
    moves = jacobians[~is_in] @ moves
    covariances[~is_in] = moves @ moves.mT / _SAMPLES
    joint = inverse_blocks(*factor.taken_apart(), n, places[is_in])
    covariances[is_in] = -jacobians[is_in] @ joint @ jacobians[is_in].mT

    # The excess over 1 keeps this regular for an edge that nothing else checks.
    system = (1 + 1e-6) * np.eye(n) + covariances @ information
    changed = np.linalg.solve(system, errors[..., None])[..., 0]
    alone = np.where(is_in[:, None], changed, errors)
    chi2_increase = problem.squares(poses)
    deleted_squares = chi2_increase.copy()
    chi2_increase[is_open] = np.einsum("mi,mij,mj->m", errors, information, changed)
    deleted_squares[is_open] = np.einsum("mi,mij,mj->m", alone, information, alone)
    redundancy = n * int(is_kept.sum() - is_free.sum())
    # This is the most noise that the residuals allow, since a few may be small by chance.
    noise = 2 * kept.cost(poses) / chdtri(redundancy, 0.999) if redundancy > 0 else 1.0
    return chi2_increase, problem.is_trusted | (deleted_squares <= limit) | (
        chi2_increase <= limit * min(1.0, _NOISE_MARGIN * noise)
    )
