import pickle

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares

import chasles as ch
from chasles import SE2, SE3, SO2, SO3, Sim3
from tests.support.backends import assert_close
from tests.support.graphs import ORDER, generated, share_of_size, with_false_closures

BODY = {"frame": "body", **ORDER}


def whitened(graph, poses, is_free):
    """Return the residuals as a function of a step, written with public methods alone."""
    roots = np.linalg.cholesky(graph.information(**ORDER)).mT

    def residuals(step):
        steps = np.zeros((len(poses), roots.shape[-1]))
        steps[is_free] = step.reshape(-1, roots.shape[-1])
        g = poses.plus(steps, frame="body")
        r = (graph.measured.inv() @ g[graph.edges[:, 0]].inv() @ g[graph.edges[:, 1]]).log()
        return (roots @ r[..., None]).ravel()

    return residuals, np.zeros(is_free.sum() * roots.shape[-1])


def rebuilt(graph, **changes):
    parts = {"edges": graph.edges, "measured": graph.measured, **ORDER}
    return ch.PoseGraph(**parts | {"information": graph.information(**ORDER)} | changes)


@pytest.mark.parametrize("G", [SO2, SE2, SO3, SE3, Sim3])
def test_the_solution_and_its_covariances_are_scipy_s(G, rng):
    graph, truth = generated(G, 16, rng, width=4)
    is_free = np.arange(16) != 5
    found = rebuilt(graph, guess=truth).optimize(fixed=5, tolerance=1e-14)
    assert found.converged
    assert_close(found.poses[5], truth[5], 0)
    assert found.cost == pytest.approx(graph.cost(found.poses))
    assert found.cost == pytest.approx(least_squares(*whitened(graph, truth, is_free)).cost, 1e-7)
    best = least_squares(*whitened(graph, found.poses, is_free), "3-point")
    assert_close(best.x, 0, 1e-6)
    n, covariance = len(best.x) // 15, found.uncertainty().covariance(**BODY)
    blocks = np.linalg.inv(best.jac.T @ best.jac).reshape(15, n, 15, n).diagonal(0, 0, 2)
    assert_close(covariance[is_free], blocks.T, 1e-5 * blocks.max())
    assert_close(covariance[5], 0, 0)
    assert_close(found.uncertainty([[-1, 3]]).covariance(**BODY), covariance[None, [15, 3]])
    assert_close(found.uncertainty(3).mean, found.poses[3], 0)


@pytest.mark.parametrize("G", [SO2, SE2, SO3, SE3, Sim3])
def test_the_start_is_exact_without_noise_whatever_the_edges_order(G, rng):
    graph, truth = generated(G, 60, rng)
    edges = rng.permuted(np.vstack([graph.edges, graph.edges[:9]]), axis=1)
    measured = truth[edges[:, 0]].inv() @ truth[edges[:, 1]]
    found = ch.PoseGraph(edges, measured, np.eye(truth.log().shape[1]), **ORDER).optimize()
    assert found.iterations == 1
    assert_close(found.poses, truth, 1e-9)


def test_several_nodes_may_be_fixed_and_then_hold_separate_pieces(rng):
    graph, truth = generated(SE2, 30, rng)
    start = SE2.concatenate([truth, SE2.random(rng=rng) @ truth])
    twice = ch.PoseGraph(
        np.vstack([graph.edges, graph.edges + 30]),
        SE2.concatenate([graph.measured] * 2),
        np.tile(graph.information(**ORDER), (2, 1, 1)),
        **ORDER,
    )
    assert twice.optimize(start, fixed=[0, 30]).cost == pytest.approx(2 * graph.optimize().cost)
    with pytest.raises(ValueError, match=r"in pieces: no path joins node 30 .* \(30 of 60"):
        twice.optimize()
    with pytest.raises(ValueError, match="give a start"):
        twice.optimize(fixed=[0, 30])


def test_the_unit_of_length_and_a_distant_origin_do_not_matter(rng):
    graph, _ = generated(SE3, 60, rng)
    units, far = np.repeat([1, 1e3], 3), SE3.from_translation([4.6e8, 5.4e9, 0])
    in_mm = rebuilt(
        graph,
        measured=SE3.from_parts(graph.measured.rotation, 1e3 * graph.measured.translation),
        information=graph.information(**ORDER) / np.outer(units, units),
        guess=far.broadcast_to(60),
    )
    moved = (far.inv() @ in_mm.optimize().poses).translation
    assert_close(moved / 1e3, graph.optimize().poses.translation, 1e-6)


def test_takes_gaussians_either_order_and_tensors(rng):
    graph, _ = generated(SE3, 20, rng)
    information, expected = graph.information(**ORDER), graph.optimize().poses
    swapped = np.roll(information, 3, (1, 2))
    assert_close(graph.information(order="translation-first"), swapped, 0)
    uncertain = ch.Gaussian(graph.measured, np.linalg.inv(information), **BODY)
    in_space = uncertain.covariance(frame="space", **ORDER)
    for other in [
        rebuilt(graph, information=swapped, order="translation-first"),
        ch.PoseGraph(graph.edges, ch.Gaussian(graph.measured, in_space, frame="space", **ORDER)),
        rebuilt(
            graph,
            edges=torch.tensor(graph.edges),
            measured=graph.measured.like(torch.zeros(1)),
            information=torch.tensor(information, requires_grad=True),
        ),
        pickle.loads(pickle.dumps(graph)),
    ]:
        assert_close(other.optimize().poses, expected, 1e-5)


def test_a_solution_pickles(rng):
    found = generated(SE2, 20, rng)[0].optimize()
    again = pickle.loads(pickle.dumps(found))
    assert_close(again.uncertainty().covariance(**BODY), found.uncertainty().covariance(**BODY), 0)


def test_a_search_that_did_not_converge_says_so(rng):
    graph, _ = generated(SE3, 30, rng)
    with pytest.warns(UserWarning, match="did not converge in 2 iterations"):
        found = graph.optimize(SE3.random(30, rng), max_iterations=2)
    assert not found.converged


@pytest.mark.parametrize(("G", "offset"), [(SO3, 0), (SE3, 0), (SE3, 1), (SE2, 1)])
def test_the_start_ignores_a_turn_about_an_axis_that_an_edge_cannot_see(G, offset, rng):
    graph, truth = generated(G, 100, rng, noise=1e-9)
    m, n, angles = len(graph.edges), truth.log().shape[1], 1 if G is SE2 else 3
    axes = rng.normal(size=(m, n))
    axes[:, :angles] /= np.linalg.norm(axes[:, :angles], axis=1, keepdims=True)
    axes[:, angles:] *= offset
    is_closure = abs(np.diff(graph.edges)) > 1
    measured = graph.measured.plus(axes * is_closure * rng.uniform(2, 3, (m, 1)), frame="body")
    axes *= is_closure / np.linalg.norm(axes, axis=1, keepdims=True)
    information = np.eye(n) - axes[:, :, None] * axes[:, None]
    found = ch.PoseGraph(graph.edges, measured, information, **ORDER).optimize()
    assert_close(found.poses, truth, 1e-5)


def test_an_edge_may_tell_nothing_of_one_direction(rng):
    information = np.array([np.eye(3), np.diag([1, 1, 0])])
    graph = ch.PoseGraph([[0, 1], [1, 2]], SE2.random(2, rng), information, **ORDER)
    for found in graph.optimize(), graph.optimize(loss="graduated", trusted=False):
        assert found.cost < 1e-20
        with pytest.raises(ValueError, match="node 2 undetermined"):
            found.uncertainty(1)
    askew = np.array([np.eye(3), np.eye(3) - 1 / 3])
    with pytest.raises(ValueError, match="node 2 undetermined"):
        rebuilt(graph, information=askew).optimize().uncertainty()
    with pytest.raises(ValueError, match="no path joins node 2"):
        rebuilt(graph, information=information * [[[1]], [[0]]]).optimize()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"information": [np.eye(3), np.diag([1, -1, 1])]}, "index 1: .* negative eigenvalue"),
        ({"information": np.triu(np.ones((3, 3)))}, "not symmetric"),
        ({"information": np.eye(3) * np.nan}, "NaN in the information"),
        ({"information": np.ones((5, 3, 3))}, "does not fit 2 edges"),
        ({"order": None}, "order"),
        ({"edges": [[0, 1], [1, 1]]}, "index 1: the edge joins a node to itself"),
        ({"edges": [[0, 1], [-1, 1]]}, "index 1: there is no such node"),
        ({"edges": [[0, 1], [1, 10**15]]}, "no edge has node 2"),
        ({"edges": [[0, 1], [1, 2.5]]}, "must be integers"),
        ({"edges": [[0, 1]]}, "shapes"),
        ({"guess": SE2.identity(2)}, "index 1: there is no such node"),
        ({"guess": SE2.exp(np.diag([1, np.nan, 1]), invalid="nan")}, "not finite at node 1"),
        ({"fixed": 3}, "fixed has node 3"),
        ({"ids": [4, 4, 5]}, "a different number"),
        ({"ids": 3}, r"ids must have shape \(nodes,\)"),
        ({"guess": SE2.identity()}, r"guess must have shape \(nodes,\)"),
        ({"ids": np.array([1, 2, 2**63], np.uint64)}, "ids must be below"),
        ({"edges": [[4, 5], [5, 6]], "ids": [4, 5, 6]}, "from 0 to 2, not ids"),
    ],
)
def test_bad_graphs_are_refused(changes, cause):
    graph = ch.PoseGraph([[0, 1], [1, 2]], SE2.identity(2), np.eye(3), **ORDER)
    with pytest.raises(ValueError, match=cause):
        rebuilt(graph, **changes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "l3"}, "loss must be one of"),
        ({"loss": "huber", "threshold": 0}, "must be positive"),
        ({"loss": "huber", "trusted": [1, 0]}, "boolean mask"),
        ({"trusted": True}, "no effect"),
        ({"start": SE2.identity(2)}, r"shape \(3,\)"),
        ({"fixed": []}, "at least one node must be fixed"),
    ],
)
def test_bad_options_are_refused(options, cause):
    graph = ch.PoseGraph([[0, 1], [1, 2]], SE2.identity(2), np.eye(3), **ORDER)
    with pytest.raises(ValueError, match=cause):
        graph.optimize(**options)


def test_a_singular_gaussian_is_refused():
    certain = ch.Gaussian(SE2.identity(2), [np.eye(3), np.diag([1, 0, 1])], **BODY)
    with pytest.raises(ValueError, match="index 1: the covariance is singular"):
        ch.PoseGraph([[0, 1], [1, 2]], certain)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "geman-mcclure"])
def test_a_robust_solution_is_a_minimum_of_its_loss(loss, rng):
    graph, truth = generated(SE2, 30, rng)
    graph = with_false_closures(graph, 2, rng)
    found = graph.optimize(truth, loss, threshold=4, trusted=False, tolerance=1e-13)
    rho = {
        "huber": lambda s: np.where(s < 16, s, 8 * np.sqrt(s) - 16),
        "cauchy": lambda s: 16 * np.log(1 + s / 16),
        "geman-mcclure": lambda s: 16 * s / (16 + s),
    }[loss]
    residuals, zero = whitened(graph, found.poses, np.arange(30) > 0)
    steps = [zero, *1e-4 * rng.normal(size=(30, len(zero)))]
    costs = [rho((residuals(x).reshape(-1, 3) ** 2).sum(1)).sum() / 2 for x in steps]
    assert found.cost == pytest.approx(costs[0])
    assert np.argmin(costs) == 0
    assert found.outliers[-2:].all()


@pytest.mark.parametrize("G", [SE2, SO3, SE3, Sim3])
@pytest.mark.parametrize("plausible", [False, True])
def test_the_graduated_loss_names_the_false_closures(G, plausible, rng):
    graph, _ = generated(G, 200, rng, noise=0.01)
    if G is SO3:  # Rotations have no odometry to trust, so they need more edges.
        more = with_false_closures(graph, 800, rng).edges
        truth = SO3.random(200, rng)
        noise = SO3.exp(0.01 * rng.normal(size=(len(more), 3)))
        graph = ch.PoseGraph(
            more, truth[more[:, 0]].inv() @ truth[more[:, 1]] @ noise, 1e4 * np.eye(3)
        )
    m = len(graph.edges)
    found = with_false_closures(graph, m // 5, rng, plausible).optimize(loss="graduated")
    assert found.converged
    assert found.outliers[m:].all()
    assert found.outliers[:m].sum() <= 3
    assert found.poses.angle_to(graph.optimize().poses).max() < 0.02


def test_a_false_closure_that_bends_a_soft_map_until_it_fits_is_found(rng):
    steps = SE2.from_translation([1, 0]) @ SE2.exp(1e-3 * rng.normal(size=(197, 3)))
    nodes = np.arange(100)
    edges = np.vstack([np.column_stack([nodes[:-k], nodes[k:]]) for k in (1, 2)])
    measured = steps.replace(slice(99, None), steps[99:] @ SE2.from_translation([1, 0]))
    false = SE2.from_translation([90, 25])
    graph = ch.PoseGraph(
        [*edges, [0, 99]], SE2.concatenate([measured, false[None]]), 100 * np.eye(3), **ORDER
    )
    assert not graph.optimize().outliers.any()
    assert np.flatnonzero(graph.optimize(loss="graduated").outliers).tolist() == [197]


def test_the_figure_shows_the_edges_before_and_after(rng):
    graph, truth = generated(SE3, 60, rng)
    found = with_false_closures(graph, 3, rng).optimize(loss="graduated")
    traces = {trace.name: trace for trace in ch.plot.pose_graph(found, truth).data}
    for name, poses, is_shown in [
        ("before", truth, ~found.outliers),
        ("after", found.poses, ~found.outliers),
        ("outliers", found.poses, found.outliers),
    ]:
        ends = np.reshape(traces[name].x, (-1, 3))[:, :2]
        assert_close(ends, poses.translation[found.graph.edges[is_shown], 0])
    with pytest.raises(ValueError, match="no positions"):
        ch.plot.pose_graph(generated(SO3, 3, rng)[0].optimize())


# GTSAM's least cost, from the file's guess or from a chordal start.
@pytest.mark.parametrize(
    ("name", "cost"),
    [("MIT", 20.603), ("intel", 22.502), ("manhattan", 1774.521), ("parking-garage", 0.6342)],
)
def test_real_graphs_reach_their_least_cost(data, name, cost):
    found = ch.read_g2o(data / "graphs" / f"{name}.g2o", convention="gtsam").optimize()
    assert found.converged
    assert found.cost == pytest.approx(cost, 1e-4)


@pytest.mark.parametrize("name", ["intel", "sphere2500"])
@pytest.mark.parametrize("plausible", [False, True])
def test_real_graphs_survive_false_closures(data, name, plausible, rng):
    graph = ch.read_g2o(data / "graphs" / f"{name}.g2o")
    spoiled = with_false_closures(graph, len(graph.edges) // 5, rng, plausible)
    assert share_of_size(spoiled.optimize(loss="graduated").poses, graph.optimize().poses) < 0.01


def test_a_real_graph_survives_runs_of_false_closures_that_agree(data, rng):
    graph = ch.read_g2o(data / "graphs" / "intel.g2o")
    runs = rng.integers(graph.node_count - 10, size=(30, 1, 2)) + np.arange(10)[:, None]
    information = graph.information(**ORDER)
    spoiled = ch.PoseGraph(
        np.vstack([graph.edges, *runs]),
        SE2.concatenate([graph.measured, SE2.identity(300)]),
        np.concatenate([information, information[-300:]]),
        **ORDER,
    )
    assert share_of_size(spoiled.optimize(loss="graduated").poses, graph.optimize().poses) < 0.01


def test_a_count_of_iterations_may_be_written_as_a_float(rng):
    graph, _ = generated(SE2, 20, rng)
    assert graph.optimize(max_iterations=1e3).converged
    with pytest.raises(ValueError, match="whole number"):
        graph.optimize(max_iterations=2.5)


def test_a_map_that_false_closures_have_outvoted_is_not_converged(data, rng):
    graph = ch.read_g2o(data / "graphs" / "MIT.g2o")
    assert with_false_closures(graph, 4, rng).optimize(loss="graduated").converged
    with pytest.warns(UserWarning, match="may be wrong.*had to be dropped"):
        assert not with_false_closures(graph, 165, rng).optimize(loss="graduated").converged


def test_a_map_that_runs_of_false_closures_have_torn_is_not_converged(data):
    graph, rng = ch.read_g2o(data / "graphs" / "intel.g2o"), np.random.default_rng(0)
    starts = rng.integers(graph.node_count - 120, size=10)
    runs = np.c_[starts, starts + rng.integers(25, 100, 10)][:, None] + np.arange(20)[:, None]
    information = graph.information(**ORDER)
    graph = ch.PoseGraph(
        np.vstack([graph.edges, *runs]),
        SE2.concatenate([graph.measured, SE2.identity(200)]),
        np.concatenate([information, information[-1:].repeat(200, 0)]),
        **ORDER,
    )
    with pytest.warns(UserWarning, match="may be wrong.*trusted edges"):
        assert not graph.optimize(loss="graduated").converged
