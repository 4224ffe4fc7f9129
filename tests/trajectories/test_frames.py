import itertools
import pickle

import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from tests.support.backends import assert_close

TWIST = np.array([0.2, 0.1, -0.4, 1, 0, 2])
MOUNT = SE3.from_parts(SO3.about_x(0.3), [0, 0.5, 1])


@pytest.fixture
def frames():
    slow, fast = np.linspace(0, 2, 3), np.linspace(0.5, 3, 26)
    graph = ch.FrameGraph()
    graph.add("map", "base", ch.Trajectory(SE3.exp(slow[:, None] * TWIST), seconds=slow))
    graph.add("base", "mast", MOUNT)
    graph.add("camera", "mast", ch.Trajectory(SO3.about_z(-fast), seconds=fast))
    graph.add("map", "dock", MOUNT.inv())
    return graph


def in_map(t):
    base, mount = SE3.exp(t * TWIST).as_matrix(), MOUNT.as_matrix()
    camera = base @ mount @ SE3.from_rotation(SO3.about_z(t)).as_matrix()
    dock = np.linalg.inv(mount)
    return {"map": np.eye(4), "base": base, "mast": base @ mount, "camera": camera, "dock": dock}


def test_every_pair_of_frames(frames):
    truth = in_map(1.23)
    for a, b in itertools.product(truth, repeat=2):
        found = frames.pose(a, b, [1.23])
        found = SE3.from_rotation(found) if isinstance(found, SO3) else found
        assert_close(found.as_matrix(), [np.linalg.inv(truth[a]) @ truth[b]], 1e-12)


def test_without_times(frames):
    assert frames.pose("mast", "base").isclose(MOUNT.inv())
    path = frames.pose("map", "camera")
    assert_close(path.seconds, np.linspace(0.5, 2, 16))
    assert_close(path.poses.as_matrix(), [in_map(t)["camera"] for t in path.seconds], 1e-12)


def test_a_gap_in_one_link_is_reported(frames):
    seen = np.r_[0:6, 18:21] / 10
    frames.add("camera", "tag", ch.Trajectory(SO3.identity(9), seconds=seen))
    with pytest.warns(UserWarning, match="'tag' in 'camera' has gaps"):
        assert_close(frames.pose("mast", "tag").seconds, [0.5, 1.8, 1.9, 2])


def test_errors_name_the_frames(frames):
    with pytest.raises(ValueError, match="loop: dock - map - base - mast - dock"):
        frames.add("dock", "mast", MOUNT)
    with pytest.raises(ValueError, match="loop: x - x"):
        frames.add("x", "x", MOUNT)
    with pytest.raises(ValueError, match=r"no frame 'lidar' among .*'dock'"):
        frames.pose("map", "lidar")
    with pytest.raises(ValueError, match=r"'mast' in 'camera': 0\.1 s is outside"):
        frames.pose("map", "camera", 0.1)
    frames.add("moon", "rover", MOUNT)
    with pytest.raises(ValueError, match="no link joins 'map' and 'rover'"):
        frames.pose("map", "rover")
    frames.add("dock", "door", ch.Trajectory(SO3.identity(2), seconds=[7, 8]))
    with pytest.raises(ValueError, match="no time in common: 'base' in 'map', 'door' in 'dock'"):
        frames.pose("base", "door")


def test_the_pickled_form_stays(frames):
    state = frames.__getstate__()
    assert [link[:2] for link in state["links"]][:2] == [("map", "base"), ("map", "dock")]
    copy = pickle.loads(pickle.dumps(frames))
    assert_close(copy.pose("map", "camera", times_ns=10**9).as_matrix(), in_map(1)["camera"], 1e-12)


def test_a_long_line_in_any_order():
    """Adding that searched the graph each time would never finish."""
    count, step, graph = 20_000, SE3.from_translation([1.0, 0, 0]), ch.FrameGraph()
    for i in np.random.default_rng(0).permutation(count).tolist():
        graph.add(str(i), str(i + 1), step)
    assert graph.pose(str(count), "0").translation.tolist() == [-count, 0, 0]
    assert pickle.loads(pickle.dumps(graph)).pose("5", "8").translation.tolist() == [3, 0, 0]


def test_random_trees_against_their_world_poses():
    rng = np.random.default_rng(1)
    world, graph = SE3.exp(rng.normal(size=(40, 6))), ch.FrameGraph()
    for i in rng.permutation(range(1, 40)):
        a, b = rng.permutation([i, rng.integers(i)])
        graph.add(str(a), str(b), world[a].inv() @ world[b])
    for a, b in rng.integers(40, size=(50, 2)):
        assert_close(graph.pose(str(a), str(b)), world[a].inv() @ world[b], 1e-12)


def handover(seconds, **options):
    graph = ch.FrameGraph(**options)
    graph.add("table", "hand", SE3.from_translation([0, 0, 1.0]))
    poses = SE3.from_translation(np.outer(range(6), [1.0, 0, 0]))
    parents = ["table", "table", "hand", "hand", "table", "table"]
    graph.add(parents, "cup", ch.Trajectory(poses, seconds=seconds))
    return graph


def test_a_change_of_parent():
    original = handover(range(6))
    for graph in original, pickle.loads(pickle.dumps(original)):
        found = graph.pose("table", "cup", [[4.5, 1.5, 2], [0.5, 3.9, 5]]).translation
        assert_close(found[..., 0], [[4.5, 1, 2], [0.5, 3, 5]])
        assert_close(found[..., 2], [[0, 0, 1], [0, 1, 0]])
        assert_close(graph.pose("cup", "hand").positions[:, 2], [1, 1, 0, 0, 1, 1])
        assert graph.pose("table", "cup", []).shape == (0,)
    with pytest.raises(ValueError, match=r"5\.1 s is outside .* 0 to 5 s"):
        original.pose("table", "cup", 5.1)


def test_a_date_in_seconds_finds_the_first_pose_in_the_new_parent():
    graph, times = ch.FrameGraph(), 1714741164177519307 + np.arange(40) * 100_000_007
    graph.add("a", "b", SE3.from_translation([1.0, 0, 0]))
    tr = ch.Trajectory(SE3.identity(40), times_ns=times)
    graph.add(list("aabb" * 10), "c", tr)
    assert graph.pose("a", "c", tr.seconds).translation[:, 0].tolist() == [0, 0, 1, 1] * 10


def test_a_pose_is_not_held_over_a_gap():
    graph = handover([0, 1, 50, 51, 52, 53])
    with pytest.raises(ValueError, match="at 20 s, nor at any time between 1 and 50 s"):
        graph.pose("table", "cup", 20)
    assert_close(graph.pose("table", "cup", 20, max_gap=60).translation, [1, 0, 0])
    with pytest.warns(UserWarning, match=r"no link joins the frames \(1\)"):
        assert len(graph.pose("table", "cup")) == 6


def test_bad_changes_of_parent():
    graph, two = handover(range(6)), ch.Trajectory(SE3.identity(2), seconds=[0, 1])
    with pytest.raises(ValueError, match="3 parents for 2 poses"):
        graph.add(["a", "b", "c"], "d", two)
    with pytest.raises(TypeError, match="needs a Trajectory"):
        graph.add(["a"], "d", MOUNT)
    with pytest.raises(ValueError, match="closes a loop"):
        graph.add(["a", "table"], "hand", two)
    with pytest.raises(ValueError, match="closes a loop"):
        graph.add("cup", "hand", MOUNT)
    assert graph.frames == ["table", "hand", "cup"]


def test_the_method_and_the_unit():
    step = SE3.from_parts(SO3.about_z([0, np.pi / 2]), [[0, 0, 0], [1, 0, 0]])
    graph = ch.FrameGraph(method="decoupled")
    graph.add("a", "b", ch.Trajectory(step, seconds=[0, 1], length_unit="m"))
    graph.add("b", "c", ch.Trajectory(step, seconds=[0, 1]))
    graph = pickle.loads(pickle.dumps(graph))
    assert_close(graph.pose("a", "b", 0.5).translation, [0.5, 0, 0])
    assert_close(graph.pose("a", "b", 0.5, method="geodesic").translation[1], 0.5 - 0.5**0.5)
    assert [graph.pose("a", x).length_unit for x in "bc"] == ["m", None]
    with pytest.raises(ValueError, match="method must be one of"):
        graph.pose("a", "a", method="linear")


def test_hidden_poses_stay_gaps_along_a_route():
    t = np.arange(40) / 100
    twists = t[:, None] * TWIST
    twists[[0, 20, 21]] = np.nan
    marker = ch.Trajectory(SE3.exp(twists, invalid="nan"), seconds=t)
    graph = ch.FrameGraph()
    graph.add("room", "marker", marker)
    graph.add("marker", "tip", MOUNT)
    for ends in ("room", "tip"), ("tip", "room"):
        assert graph.pose(*ends).gaps().tolist() == [[0, 10**7], [19 * 10**7, 22 * 10**7]]
    bridged = graph.pose("room", "tip", max_gap=0.03)
    assert bridged.gaps().tolist() == [[0, 10**7]]
    assert bridged[20].isclose(SE3.exp(0.2 * TWIST) @ MOUNT)


def test_covariances_follow_a_route():
    t, spread = np.arange(5.0), {"frame": "body", "order": "rotation-first"}
    wide, turning = np.diag([1, 2, 3, 4, 5, 6]) / 1e3, np.diag([3, 2, 1]) / 1e3
    base, head = SE3.exp(t[:, None] * TWIST), SO3.about_z(t / 2)
    graph = ch.FrameGraph()
    graph.add("map", "base", ch.Trajectory(ch.Gaussian(base, wide, **spread), seconds=t))
    graph.add("base", "neck", MOUNT)
    graph.add("neck", "head", ch.Trajectory(ch.Gaussian(head, turning, frame="body"), seconds=t))
    carried = (MOUNT @ SE3.from_rotation(head)).inv().adjoint()
    expected = carried @ wide @ carried.mT + np.pad(turning, (0, 3))
    assert_close(graph.pose("map", "head").uncertainty.covariance(**spread), expected)
    back = graph.pose("head", "map").uncertainty
    assert_close(back.covariance(frame="space", order="rotation-first"), expected)

    graph.add("map", "table", MOUNT)
    graph.add(["table"] * 2 + ["base"] * 3, "cup", ch.Trajectory(SE3.identity(5), seconds=t))
    found = graph.pose("map", "cup").uncertainty.covariance(**spread)
    assert_close(found, [0 * wide] * 2 + [wide] * 3)
