import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

import chasles as ch
from chasles.io import read_frames
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close
from tests.support.bags import START, write_tf

QUARTER = (0, 0, 0.5**0.5, 0.5**0.5)


def at(tenths):
    return START + np.rint(np.multiply(tenths, 10**8)).astype(np.int64)


def xs(frames, parent, child, tenths):
    return frames.pose(parent, child, times_ns=at(tenths)).translation[..., 0].tolist()


def test_the_origin_moves_on_a_line(tmp_path):
    step = [(0, "odom", "base", 0), (2, "odom", "base", 1, QUARTER)]
    bag = write_tf(tmp_path, "mcap", step + [(i, "base", "cam", 0) for i in range(3)])
    half = read_frames(bag).pose("odom", "base", times_ns=at(1))
    assert_close(half.translation, [0.5, 0, 0])
    assert_close(half.rotation.angle(), np.pi / 4)
    assert_close(ch.read(bag, topic="/tf:odom.cam").positions[1], [0.5, 0, 0])


def in_world(transforms, frame, time):
    """Walk to the root at one time as tf2 does, in matrices."""
    own = [x for x in transforms if x[2] == frame]
    if not own:
        return np.eye(4)
    before = [x for x in own if x[0] <= time][-1]
    after = next((x for x in own if x[0] > time and x[0] == before[0] + 2), before)
    matrix, share = np.eye(4), (time - before[0]) / 2 * (after[1] == before[1])
    matrix[:3, :3] = Slerp([0, 1], Rotation.from_quat([before[4], after[4]]))(share).as_matrix()
    matrix[:3, 3] = (1 - share) * before[3] + share * after[3]
    return in_world(transforms, before[1], time) @ matrix


@pytest.mark.parametrize("seed", range(3))
def test_trees_that_change_at_random(tmp_path, seed):
    rng, transforms, names = np.random.default_rng(seed), [], list("abcde")
    for start in range(0, 40, 8):
        order = ["world", *rng.permutation(names).tolist()]
        parents = {name: order[rng.integers(i)] for i, name in enumerate(order) if i}
        transforms += [
            (i, parents[name], name, rng.normal(size=3), Rotation.random(rng=rng).as_quat())
            for i in range(start, start + 8, 2)
            for name in names
        ]
    bag = write_tf(tmp_path, "ros1", transforms)
    frames, times = read_frames(bag), rng.integers(0, 153, 12) / 4

    def expected(a, b, times):
        return [
            np.linalg.inv(in_world(transforms, a, t)) @ in_world(transforms, b, t) for t in times
        ]

    for a, b in [("world", "a"), ("b", "c"), ("e", "d")]:
        assert_close(
            frames.pose(a, b, times_ns=at(times)).as_matrix(), expected(a, b, times), 1e-11
        )
        tr = ch.read(bag, topic=f"/tf:{a}.{b}")
        assert_close(tr.poses.as_matrix(), expected(a, b, range(0, 40, 2)), 1e-11)


def test_a_link_is_not_used_after_its_child_has_moved_on(tmp_path):
    parents = ["table", "table", "cart", "cart", "table", "table"]
    bag = write_tf(tmp_path, "ros1", [(i, name, "cup", i) for i, name in enumerate(parents)])
    frames = read_frames(bag)
    assert xs(frames, "table", "cup", [0.5, 1.5, 4.5]) == [0.5, 1, 4.5]
    with pytest.raises(ValueError, match="no link joins the frames at"):
        frames.pose("table", "cup", times_ns=at(2.5))
    with pytest.raises(ValueError, match="no link joins 'table' and 'cart'"):
        frames.pose("table", "cart", times_ns=at(2.5))
    with pytest.warns(DataWarning, match="no link joins the frames"):
        assert ch.read(bag, topic="/tf:table.cup").positions[:, 0].tolist() == [0, 1, 4, 5]


def test_frames_that_trade_places(tmp_path):
    transforms = [(0, "a", "b", 1), (1, "a", "b", 1), (2, "b", "a", 5), (3, "b", "a", 5)]
    assert xs(read_frames(write_tf(tmp_path, "ros1", transforms)), "a", "b", [0.5, 2.5]) == [1, -5]


@pytest.mark.parametrize(
    ("transforms", "x", "note"),
    [
        ([(None, "a", "c", 1), (None, "b", "c", 2)], 12, "replaced by a later static one in 'b'"),
        ([(None, "b", "c", 2), (None, "a", "c", 1), (None, "b", "c", 2)], 12, "'c' in 'a' are"),
        ([(None, "a", "c", 1), (None, "a", "c", 2)], 2, "changes: kept the last"),
        ([(None, "a", "c", 1), (0, "b", "c", 2)], 12, "replaced by a later moving one"),
        ([(0, "b", "c", 2), (None, "a", "c", 1)], 1, "replaced by a later static one"),
        ([(0, "a", "c", 1), (0, "b", "c", 2)], 12, "two parents at a stamp"),
    ],
)
def test_the_latest_word_on_a_frame_holds(tmp_path, transforms, x, note):
    bag = write_tf(tmp_path, "mcap", [(None, "a", "b", 10), *transforms])
    with pytest.warns(DataWarning, match=note):
        assert xs(read_frames(bag), "a", "c", 0) == x
    assert ch.io.read_recording(bag, topic="/tf:a.b").positions.tolist() == [[10, 0, 0]]


@pytest.mark.parametrize(("repeated", "x"), [("first", 1), ("last", 2)])
def test_a_route_honours_the_choice_among_repeats(tmp_path, repeated, x):
    bag = write_tf(tmp_path, "mcap", [(None, "a", "b", 0), (0, "b", "c", 1), (0, "b", "c", 2)])
    recording = ch.io.read_recording(bag, topic="/tf:a.c", repeated=repeated)
    assert recording.positions.tolist() == [[x, 0, 0]]
    assert recording.notes()[0].endswith(f"kept the {repeated} of each, for c in b")


@pytest.mark.parametrize(("storage", "x"), [("ros1", 1), ("mcap", 2)])
def test_repeated_stamps(tmp_path, storage, x):
    """ROS 1 ignores a repeated stamp. ROS 2 ignores an exact copy, and else takes the newest."""
    transforms = [(i, "a", "b", x) for i, x in [(0, 0), (1, 1), (1, 2), (1, 1), (2, 0)]]
    with pytest.warns(DataWarning, match="repeated time"):
        assert xs(read_frames(write_tf(tmp_path, storage, transforms)), "a", "b", 1) == x


@pytest.mark.parametrize("q", [(0, 0, 0, 0), (0, 0, 0.7, 0.7), (np.nan, 0, 0, 1)])
def test_what_tf2_ignores(tmp_path, q):
    transforms = [(0, "a", "b", 0), (1, "a", "b", 9, q), (2, "a", "b", 2), (1, "z", "b", 9, q)]
    bag = write_tf(tmp_path, "ros1", [*transforms, (0, "a", "a", 1), (0, "", "c", 1)])
    with pytest.warns(DataWarning) as caught:
        frames = read_frames(bag)
    assert (frames.frames, xs(frames, "a", "b", 1), len(caught)) == (["a", "b"], 1, 4)
    with pytest.raises(ValueError, match="'b' in 'z' are ignored: each has a NaN, or a quaternion"):
        ch.read(bag, topic="/tf:z.b")


@pytest.mark.parametrize("lag", [0, 1])
def test_two_publishers_are_not_mixed(tmp_path, lag):
    rivals = [
        x for i in range(0, 12, 2) for x in [(i, "odom", "base", 1), (i + lag, "map", "base", 7)]
    ]
    bag = write_tf(tmp_path, "ros1", [(None, "map", "odom", 5), (None, "base", "cam", 0), *rivals])
    assert ch.read(bag, topic="/tf:odom.base").positions[:, 0].tolist() == [1] * 6
    with pytest.raises(ValueError, match=r"run\.bag: there are two routes.*'base' in 'odom'"):
        ch.read(bag, topic="/tf:odom.cam")
    assert xs(read_frames(bag), "base", "cam", 3) == 0


def test_a_loop_of_static_transforms(tmp_path):
    bag = write_tf(tmp_path, "ros1", [(None, "a", "b", 1), (None, "b", "a", 1)])
    with pytest.raises(ValueError, match=r"run\.bag: linking 'b' to 'a' closes a loop"):
        read_frames(bag)


def test_the_frames_that_an_error_offers_can_be_read(tmp_path):
    bag = write_tf(tmp_path, "ros1", [(0, "a", "b", 1), (0, "c", "d", 2)])
    with pytest.raises(ValueError, match="name two frames") as error:
        ch.read(bag)
    topic = re.search(r"--topic (\S+)\)", str(error.value))[1]
    assert ch.read(bag, topic=topic).positions.tolist() == [[1, 0, 0]]
    with pytest.raises(ValueError, match="no link joins 'a' and 'd'"):
        ch.read(bag, topic="/tf:a.d")
