"""Generated pose graphs, false loop closures, and the same graphs for GTSAM."""

import numpy as np

import chasles as ch

ORDER = {"order": "rotation-first"}


def generated(group, count, rng, noise=0.02, width=10):
    """Return a graph of a sweep in rows of `width`, with links between the rows, and the truth."""
    n = group.identity().log().size
    truth = group.exp(rng.normal(size=(count, n)) * [1, 1, 1, 1, 1, 1, 0.3][:n])
    row, column = np.divmod(np.arange(count), width)
    if hasattr(truth, "translation"):
        places = np.column_stack([row, np.where(row % 2, width - 1 - column, column), 0 * row])
        truth = group.from_translation(places[:, : truth.translation.shape[1]]) @ truth
    truth, nodes = truth[0].inv() @ truth, np.arange(count)
    across = np.column_stack([nodes, nodes - 2 * column - 1])[(row > 0) & (column > 0)]
    edges = np.vstack([np.column_stack([nodes[:-1], nodes[1:]]), across])
    root = noise * (np.eye(n) + 0.15 * rng.normal(size=(len(edges), n, n)))
    errors = np.einsum("mij,mj->mi", root, rng.normal(size=(len(edges), n)))
    measured = (truth[edges[:, 0]].inv() @ truth[edges[:, 1]]).plus(errors, frame="body")
    return ch.PoseGraph(edges, measured, np.linalg.inv(root @ root.mT), **ORDER), truth


def with_false_closures(graph, count, rng, plausible=False):
    """Append edges between random nodes, each with the information of a true loop closure.

    Their measurements are random or, if `plausible`, those of true ones as well.
    """
    start = rng.integers(graph.node_count, size=count)
    end = (start + rng.integers(2, graph.node_count - 1, count)) % graph.node_count
    models = rng.choice(np.flatnonzero(abs(np.diff(graph.edges)) > 1), count)
    measured = graph.measured[models] if plausible else graph.measured.random(count, rng)
    information = graph.information(**ORDER)
    return ch.PoseGraph(
        np.vstack([graph.edges, np.column_stack([start, end])]),
        measured.concatenate([graph.measured, measured]),
        np.concatenate([information, information[models]]),
        guess=graph.guess,
        **ORDER,
    )


def share_of_size(poses, clean):
    """Return the largest distance between two solutions, over the diagonal of the clean one."""
    distances = np.linalg.norm(poses.translation - clean.translation, axis=1)
    return distances.max() / np.linalg.norm(np.ptp(clean.translation, axis=0))


def read_with_gtsam(path, is_spatial):
    """Return GTSAM's graph, with its first node held, and its start."""
    import gtsam

    graph, start = gtsam.readG2o(str(path), is_spatial)
    if is_spatial:
        graph.add(gtsam.NonlinearEqualityPose3(0, start.atPose3(0)))
    else:
        graph.add(gtsam.NonlinearEqualityPose2(0, start.atPose2(0)))
    return graph, start
