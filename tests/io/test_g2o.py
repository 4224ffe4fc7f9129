import gzip

import numpy as np
import pytest
from scipy.linalg import expm, logm
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE2, SE3, SO3, Sim3
from tests.support.backends import assert_close
from tests.support.graphs import ORDER, generated, read_with_gtsam

PLANAR = """\
VERTEX_SE2 30 2 0 0.5
VERTEX_SE2 10 0 0 0
VERTEX_SE2 20 1 0 0
EDGE_SE2 10 20 1 0 0.1 11 2 3 14 5 16
EDGE_SE2 30 20 -1 0 0.2 1 0 0 1 0 1
FIX 20
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.g2o"


def numbers_of(path, tag):
    lines = path.read_text().splitlines()
    return np.array([line.split()[1:] for line in lines if line.startswith(tag)], float)


def from_upper(numbers, n):
    m = np.zeros((n, n))
    m[np.triu_indices(n)] = numbers
    return m + np.triu(m, 1).T


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: ("# café\n\n" + text.replace(" ", " \t")).encode("utf-8-sig"),
        lambda text: text.replace("\n", " # note\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.strip().encode()),
    ],
)
def test_ids_fixed_nodes_and_the_order_of_the_information(path, saved):
    path.write_bytes(saved(PLANAR))
    graph = ch.read_g2o(path)
    assert graph.ids.tolist() == [10, 20, 30]
    assert graph.edges.tolist() == [[0, 1], [2, 1]]
    assert_close(graph.guess.translation[:, 0], [0, 1, 2])
    assert_close(graph.measured.rotation.as_angle(), [0.1, 0.2])
    assert_close(graph.information(**ORDER)[0], [[16, 3, 5], [3, 11, 2], [5, 2, 14]])
    assert_close(graph.optimize().poses[1], graph.guess[1], 0)


def test_the_cost_is_g2o_s_own_for_small_errors(path, rng):
    graph, truth = generated(SE3, 20, rng, noise=1e-6)
    graph.write(path, truth)

    def pose(row):
        return np.block([[Rotation.from_quat(row[3:7]).as_matrix(), row[:3, None]], [np.eye(4)[3]]])

    vertices, cost = [pose(row[1:]) for row in numbers_of(path, "VERTEX")], 0
    for row in numbers_of(path, "EDGE"):
        delta = np.linalg.solve(vertices[int(row[0])] @ pose(row[2:]), vertices[int(row[1])])
        error = np.r_[delta[:3, 3], Rotation.from_matrix(delta[:3, :3]).as_quat(True)[:3]]
        cost += error @ from_upper(row[9:], 6) @ error / 2
    assert ch.read_g2o(path).cost(truth) == pytest.approx(cost, 1e-5)


def test_the_cost_of_similarities_is_g2o_s_own(path, rng):
    graph, truth = generated(Sim3, 12, rng)
    graph.write(path, truth)
    # g2o inverts what it reads, and its error is log(measurement · start · end⁻¹).
    vertices, cost = [expm(-Sim3.hat(row[1:8])) for row in numbers_of(path, "VERTEX")], 0
    for row in numbers_of(path, "EDGE"):
        start, end = vertices[int(row[0])], vertices[int(row[1])]
        error = Sim3.vee(logm(expm(-Sim3.hat(row[2:9])) @ start @ np.linalg.inv(end)).real)
        cost += error @ from_upper(row[9:], 7) @ error / 2
    assert ch.read_g2o(path).cost(truth) == pytest.approx(cost)
    path.write_text(path.read_text().replace(" 1.0 1.0 0.0 0.0\n", " 500 501 320 240\n"))
    ch.read_g2o(path).write(path, force=True)
    assert_close(numbers_of(path, "VERTEX")[:, 8:] - [500, 501, 320, 240], 0)


@pytest.mark.parametrize("G", [SE2, SE3])
def test_gtsam_finds_the_same_poses_and_marginals(path, G, rng):
    gtsam = pytest.importorskip("gtsam")
    graph, truth = generated(G, 60, rng)
    graph.write(path, truth, convention="gtsam")
    theirs, start = read_with_gtsam(path, G is SE3)
    values = gtsam.LevenbergMarquardtOptimizer(theirs, start).optimize()
    found = ch.read_g2o(path, convention="gtsam").optimize()
    assert found.cost == pytest.approx(theirs.error(values), 1e-5)
    order = "rotation-first" if G is SE3 else "translation-first"
    marginals = gtsam.Marginals(theirs, values)
    for node, ours in enumerate(found.uncertainty().covariance(frame="body", order=order)[1:], 1):
        assert_close(ours, marginals.marginalCovariance(node), 1e-3 * ours.max())


def test_a_round_trip_keeps_everything(path):
    path.write_text(PLANAR.replace("30", str(7 * 10**18 + 1)))
    graph = ch.read_g2o(path)
    with pytest.raises(FileExistsError):
        graph.write(path)
    graph.write(path, force=True)
    again = ch.read_g2o(path)
    assert (again.ids.tolist(), again.fixed.tolist()) == ([10, 20, 7 * 10**18 + 1], [1])
    assert_close(again.guess, graph.guess)
    assert_close(again.measured, graph.measured)
    assert_close(again.information(**ORDER), graph.information(**ORDER), 0)


def test_edges_alone_make_a_graph(path):
    path.write_text("".join(PLANAR.splitlines(True)[3:]))
    graph = ch.read_g2o(path)
    assert graph.guess is None
    assert_close(graph.optimize().poses[1], SE2.identity())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("EDGE_SE2_XY 10 20 1 1 1 0 1", "line 7: the record 'EDGE_SE2_XY' is unknown"),
        ("VERTEX_SE3:QUAT 1 0 0 0 0 0 0 1", "line 7: .* cannot be in one graph with EDGE_SE2"),
        ("EDGE_SE2 10 20 1 0 0 1 0 0 1 0", "line 7: EDGE_SE2 takes 11 numbers, not 10"),
        ("EDGE_SE2 10 20 1,5 0 0 1 0 0 1 0 1", "line 7: '1,5' is not a number"),
        ("EDGE_SE2 10 2.5 1 0 0 1 0 0 1 0 1", "line 7: '2.5' is not a vertex's id"),
        ("EDGE_SE2 10 20 nan 0 0 1 0 0 1 0 1", "line 7: a number is not finite"),
        ("EDGE_SE2 10 20 1 0 0 1 2 0 1 0 1", "line 7: .* has a negative eigenvalue"),
        ("EDGE_SE2 10 40 1 0 0 1 0 0 1 0 1", "line 7: there is no vertex 40"),
        ("EDGE_SE2 10 10 1 0 0 1 0 0 1 0 1", "line 7: the edge joins a node to itself"),
        ("VERTEX_SE2 20 0 0 0", "line 7: vertex 20 is given twice"),
        (f"VERTEX_SE2 {2**64} 0 0 0", "line 7: an id does not fit"),
        ("FIX 10 5", "line 7: there is no vertex 5"),
        ("VERTEX_SE2 40 0 0 0", "no path joins node 40"),
    ],
)
def test_a_fault_is_named_with_its_line_or_node(path, line, cause):
    path.write_text(PLANAR + line)
    with pytest.raises(ValueError, match=cause):
        ch.read_g2o(path).optimize()


@pytest.mark.parametrize("fixed", [0, 1, 2])
def test_the_fixed_node_is_kept_whatever_the_order_of_the_ids(path, fixed):
    ids = [2**62, 3, 5]
    graph = ch.PoseGraph(
        [[0, 1], [1, 2]], SE2.identity(2), np.eye(3), ids=ids, fixed=fixed, **ORDER
    )
    graph.write(path)
    read = ch.read_g2o(path)
    assert read.ids[read.fixed].tolist() == [ids[fixed]]


def test_other_refusals(path):
    path.write_text("VERTEX_SE2 0 0 0 0")
    with pytest.raises(ValueError, match="there are no edges"):
        ch.read_g2o(path)
    path.write_text(f"\nEDGE_SE3:QUAT 0 1{' 0' * 28}")
    with pytest.raises(ValueError, match="line 2: the quaternion is zero"):
        ch.read_g2o(path)
    with pytest.raises(ValueError, match="no records for SO3"):
        ch.PoseGraph([[0, 1]], SO3.identity(1), np.eye(3)).write(path, force=True)
