import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import RotationSpline, Slerp

import chasles as ch
from chasles import SE2, SE3, SO3
from chasles.trajectories import clock
from chasles.trajectories.axes import CONVENTIONS
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

EPOCH = 1403636579758555392
TWIST = np.array([0.1, -0.2, 0.5, 1.0, 2.0, -0.5])


def screw(seconds):
    seconds = np.asarray(seconds, float)
    return ch.Trajectory(SE3.exp(seconds[:, None] * TWIST), seconds=seconds)


def same(a, b):
    assert_close(a, b, 1e-12)


def test_nanoseconds_stay_exact():
    tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), times_ns=[EPOCH + 1, EPOCH + 1001])
    assert_close(tr.at_ns(EPOCH + 301).angle(), 0.3)
    assert tr.shifted(ns=-EPOCH).times_ns.tolist() == [1, 1001]
    assert tr.shifted(0.5).times_ns[0] == EPOCH + 500_000_001


def test_its_own_seconds_give_its_own_poses(rng):
    times = EPOCH + np.cumsum(rng.integers(10**6, 2 * 10**6, 50))
    tr = ch.Trajectory(SE3.random(50, rng), times_ns=times)
    same(tr.at(tr.seconds), tr.poses)


@given(st.integers(-(2**50), 2**50))
def test_seconds_round_trip(ns):
    assert clock.from_seconds(clock.to_seconds(np.int64(ns))) == ns


def test_methods_against_scipy_and_closed_forms(rng):
    t, at = np.cumsum(rng.uniform(0.5, 1, 8)).round(6), np.linspace(1, 4, 7)
    keys = SE3.exp(rng.normal(size=(8, 6)) * 0.4)
    tr = ch.Trajectory(keys, seconds=t)
    straight = tr.at(at, "decoupled")
    assert_close(straight.rotation.as_matrix(), Slerp(t, keys.rotation.to_scipy())(at).as_matrix())
    assert_close(straight.translation.T, [np.interp(at, t, x) for x in keys.translation.T])
    curve = ch.Trajectory(keys.rotation, seconds=t).at(at, "cubic")
    assert_close(
        curve.as_matrix(), RotationSpline(t, keys.rotation.to_scipy())(at).as_matrix(), 1e-7
    )
    same(screw(t).at(at), screw(at).poses)


def test_poses_keep_their_library(backend):
    poses = SE3.exp(backend(np.arange(3.0)[:, None] * TWIST))
    tr = ch.Trajectory(poses, seconds=[0, 1, 2])
    result = tr.change_axes(world=("ned", "enu"))[1:].at([1.5])
    assert type(result.translation) is type(poses.translation)
    assert_close(result.translation, screw([1.5]).positions[:, [1, 0, 2]] * [1, 1, -1], 1e-12)
    assert ch.compare(tr, screw([0, 1, 2])).position_rmse < 1e-12


@pytest.mark.parametrize("method", ["geodesic", "decoupled", "cubic"])
def test_a_gap_is_not_bridged_unless_asked(method):
    t = np.r_[0:11, 30, 50:61] / 10
    tr = ch.Trajectory(SO3.about_z(0.4 * t + (t > 2)), seconds=t)
    assert tr.gaps().tolist() == [[10**9, 3 * 10**9], [3 * 10**9, 5 * 10**9]]
    with pytest.raises(ValueError, match=r"1\.5 s is in a gap of 2 s.*max_gap"):
        tr.at([0.5, 1.5], method)
    with pytest.warns(DataWarning, match="of 121 times, left out 78 in gaps"):
        even = tr.resample(20, method=method)
    assert_close(even.rotations.log()[:22, 2], (0.4 * even.seconds + (even.seconds > 2))[:22], 1e-9)
    assert_close(tr.at([[3.0], [0.95]], method).angle(), [[2.2], [0.38]], 1e-9)
    assert len(tr.resample(20, method=method, max_gap=2)) == 121


def test_a_span_that_nanoseconds_cannot_hold():
    tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[-9e9, 9e9])
    assert (tr.duration, len(tr.gaps(1)), ch.compare(tr[:1], tr).pairs) == (18e9, 1, 1)
    with pytest.raises(ValueError, match="292 years"):
        tr.at(0)
    with pytest.raises(ValueError, match="292 years"):
        tr.velocity(frame="body")


def test_resampling_does_not_drift():
    tr = ch.Trajectory(SO3.identity(2), times_ns=[EPOCH, EPOCH + 1000 * 10**9])
    times = tr.resample(29.97).times_ns - EPOCH
    assert times.tolist() == [(2 * k * 10**11 + 2997) // 5994 for k in range(29971)]


def test_resampling_at_other_times():
    with pytest.warns(DataWarning, match="2 outside"):
        result = screw([0, 1, 2]).resample(at=screw([-1, 0.5, 2, 3]))
    same(result.poses, screw([0.5, 2]).poses)


def test_velocity_is_per_second_and_stops_at_gaps():
    tr = screw([0, 0.1, 0.25, 0.3, 20, 40, 40.1, 40.2]).shifted(ns=EPOCH)
    rates = tr.velocity(frame="body")
    assert np.isnan(rates[4]).all()
    assert_close(np.delete(rates, 4, 0), np.tile(TWIST, (7, 1)), 1e-10)


def test_selecting_and_inverting():
    tr = screw([0, 1, 1, 2, 3])
    assert tr[1:4].seconds.tolist() == tr.between(1, 2).seconds.tolist() == [1, 1, 2]
    assert tr[tr.seconds > 1].duration == 1
    assert tr.without_repeats().seconds.tolist() == [0, 1, 2, 3]
    same(tr[-1], SE3.exp(3 * TWIST))
    assert_close(tr.inv().poses.as_matrix(), np.linalg.inv(tr.poses.as_matrix()), 1e-12)


def test_it_never_shares_the_callers_times():
    times = np.array([0, 1])
    tr = ch.Trajectory(SO3.identity(2), times_ns=times)
    other = tr.resample(at=times)
    times[1] = 5
    assert tr.times_ns[1] == other.times_ns[1] == 1
    assert not tr.times_ns.flags.writeable


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("ned", "enu"), [2, 1, -3]),
        (("ned", "ros"), [2, 1, -3]),
        (("z-up", "y-up"), [1, 3, -2]),
        (("opencv", "opengl"), [1, -2, -3]),
        (("opencv", "ros"), [3, -1, -2]),
        (("ros", "unity"), [-2, 3, 1]),
        (("opengl", "unity"), [1, 2, -3]),
        (("nwu", "ENU"), [-2, 1, 3]),
    ],
)
def test_named_axes(names, expected):
    tr = ch.Trajectory(SE3.from_translation([[1.0, 2, 3]]))
    assert tr.change_axes(world=names, body=names).positions[0].tolist() == expected


def test_aerospace_and_unity_rotations():
    heading = ch.Trajectory(SO3.about_z([30.0], degrees=True))
    same(heading.change_axes(world=("ned", "enu"), body=("frd", "flu"))[0], SO3.about_z(np.pi / 3))
    x, y, z, w = q = np.array([1, 2, 3, 4]) / 30**0.5
    unity = ch.Trajectory(SO3.from_xyzw([q])).change_axes(
        world=("ros", "unity"), body=("ros", "unity")
    )
    same(unity[0], SO3.from_xyzw([-y, z, x, -w]))


def test_every_change_of_axes_can_be_undone(rng):
    tr = ch.Trajectory(SE3.random(3, rng))
    for names in itertools.combinations(CONVENTIONS, 2):
        there = tr.change_axes(world=names, body=names)
        same(there.change_axes(world=names[::-1], body=names[::-1]).poses, tr.poses)


@pytest.mark.parametrize("names", [("ned", "enu"), ("ros", "unity")])
def test_covariances_follow_a_change_of_axes(names, rng):
    mean, root = SE3.random(1, rng), rng.normal(size=(6, 6)) * 1e-4
    x = ch.Gaussian(mean, root @ root.T, frame="body", order="rotation-first")
    moved = ch.Trajectory(x, seconds=[0]).change_axes(world=names, body=names)
    points = ch.Trajectory(mean.plus(root.T, frame="body")).change_axes(world=names, body=names)
    steps = points.poses.minus(moved.poses, frame="body")
    found = moved[:1].uncertainty.covariance(frame="body", order="rotation-first")
    assert_close(found[0], steps.T @ steps, 1e-16)


def test_the_pickled_form_stays():
    tr = screw([0, 1])
    tr.at(0.5)
    assert list(tr.__getstate__()) == ["poses", "times_ns", "covariances", "length_unit", "names"]
    same(pickle.loads(pickle.dumps(tr)).at(0.5), tr.at(0.5))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: screw([0, 2, 1]), "go back at index 2"),
        (lambda: screw([0, 1])[::-1], "go back"),
        (lambda: ch.Trajectory(SO3.identity(2), seconds=[0, np.nan]), "index 1 is nan"),
        (lambda: ch.Trajectory(SO3.identity(1), seconds=[EPOCH]), "292 years"),
        (lambda: ch.Trajectory(SO3.identity(1), times_ns=[1.5]), "integers"),
        (lambda: ch.Trajectory(SO3.identity(1), times_ns=np.array(["NaT"], "M8[s]")), "0 is NaT"),
        (lambda: ch.Trajectory(SO3.identity(2), seconds=[0]), "2 poses"),
        (lambda: ch.Trajectory(SO3.identity(), seconds=0), "one batch axis"),
        (lambda: ch.Trajectory(SO3.identity(2)).at(0), "--rate.*--times"),
        (lambda: screw([0, 1]).at(1.5), "1.5 s is outside.*from 0 to 1 s"),
        (lambda: screw([0, 1, 1]).at(0.5), "repeated at index 2"),
        (lambda: screw([0, 1]).resample(0), "rate"),
        (lambda: screw([0, 1]).resample(1e9), "limit"),
        (lambda: screw([0, 1]).resample(at=[-5]), "none remains"),
        (lambda: screw([0, 1]).at(0, "spline"), "geodesic.*cubic"),
        (lambda: screw([0, 1e9]).shifted(9e9), "292 years"),
        (lambda: screw([0]).change_axes(world=("ros", "unity")), "handedness"),
        (lambda: screw([0]).change_axes(world=("ros", "ffu")), "unknown axes 'ffu'"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_planar_groups_are_refused():
    with pytest.raises(TypeError, match="SE2"):
        ch.Trajectory(SE2.identity(1), seconds=[0])


def test_impossible_times_are_refused():
    with pytest.raises(ValueError, match="292 years"):
        ch.Trajectory(SO3.identity()[None], times_ns=np.array(["3000-01-01"], "M8[s]"))
    with pytest.raises(ValueError, match="nan"):
        ch.Trajectory(SO3.identity()[None], seconds=[0]).between(0, np.nan)


@pytest.mark.parametrize(
    "action",
    [
        lambda t: ch.Trajectory(SO3.identity(3), seconds=t),
        lambda t: ch.Trajectory(SO3.identity(3), times_ns=t),
        lambda t: screw([-1e4, 5]).at(t),
        lambda t: screw([-1e4, 5]).at(t[0], outside="hold"),
        lambda t: screw([-1e4, 5]).at([t, t]),
        lambda t: screw([-1e4, 5]).at_ns(t),
        lambda t: screw([-1e4, 5]).resample(at=t),
        lambda t: screw([0, 1]).shifted(t[0]),
        lambda t: screw([0, 1, 2])[t],
    ],
)
def test_a_masked_time_is_no_time(action):
    with pytest.raises(ValueError, match="is masked"):
        action(np.ma.masked_equal([-9999, 1, 2], -9999))


def test_masked_arrays_that_hide_no_time():
    times = np.ma.masked_equal([EPOCH + 1, EPOCH + 2, EPOCH + 3], -9999)
    tr = ch.Trajectory(SO3.identity(3), times_ns=times)
    assert tr.times_ns.tolist() == times.tolist()
    assert len(tr[np.ma.masked_equal([-9999, 1, 9], -9999) < 5]) == 1


def test_a_ros_map_is_enu_beside_every_map(backend, rng):
    tr = ch.Trajectory(backend.group(SE3.random(2, rng)))
    letters = (itertools.permutations(x) for x in itertools.product("ew", "ns", "ud"))
    for name in ["z-up", "y-up", "NWU", *map("".join, itertools.chain(*letters))]:
        body = (name, "enu")
        for step in (1, -1):
            as_ros, as_enu = (
                tr.change_axes(world=(name, x)[::step], body=body) for x in ("ros", "enu")
            )
            same(as_ros.poses, as_enu.poses)


def test_resampling_blends_the_covariances(backend):
    mean = SO3.exp(backend([[0, 0, 0], [np.nan] * 3, [0, 0, 1], [0, 0, 2]]), invalid="nan")
    variances = np.array([1, np.nan, 3, 7])[:, None, None] * np.diag([1, 2, 3])
    tr = ch.Trajectory(ch.Gaussian(mean, variances, frame="space", invalid="nan"), seconds=range(4))
    for each in (tr, tr.inv().inv()):
        found = each.resample(at=np.array([0, 4, 8, 9, 12]) * 250_000_000, max_gap=2).uncertainty
        expected = np.array([1, 2, 3, 4, 7])[:, None, None] * np.diag([1, 2, 3])
        assert_close(found.covariance(frame="space"), expected, 1e-12)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames_read_back(library):
    pytest.importorskip(library)
    tr = ch.Trajectory(screw([0, 1, 2]).poses, times_ns=EPOCH + np.arange(3), length_unit="m")
    back = ch.read(getattr(tr, f"to_{library}")(rotation="euler-zyx-intrinsic", degrees=True))
    same(back.poses, tr.poses)
    assert (back.times_ns.tolist(), back.length_unit) == (tr.times_ns.tolist(), "m")


def test_writing_names_the_images(tmp_path):
    ch.Trajectory(screw([0, 1]).poses).write(tmp_path / "t.json", "nerfstudio", names=["a", "b"])
    frames = json.loads((tmp_path / "t.json").read_text())["frames"]
    assert [frame["file_path"] for frame in frames] == ["a", "b"]
