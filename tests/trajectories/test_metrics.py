"""Alignment by yaw, segments, drift and NEES, against evo, closed forms and published tools."""

import pickle

import numpy as np
import pytest
from evo.core import metrics, sync
from evo.core.filters import FilterException
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE3, SO3
from chasles.trajectories.positions import Positions
from tests.support.backends import assert_close
from tests.trajectories.test_compare import WORLD, evo_errors, in_evo

T = np.arange(300) / 100
YAWED = SE3.from_parts(SO3.about_z(2.5), [5, -6, 7])
KINDS = metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_rad
ALIGNED = {"frame": "aligned", "order": "rotation-first"}


def curve(t):
    return SE3.exp(np.sin(np.outer(t, [1.1, 1.3, 1.7, 1.9, 2.3, 2.9])))


def line(x, **more):
    return ch.Trajectory(SE3.from_translation(np.outer(x, [1.0, 0, 0])), **more)


TRUTH = ch.Trajectory(curve(T), seconds=T)


@pytest.fixture
def noisy(rng):
    return ch.Trajectory(TRUTH.poses.plus(rng.normal(size=(300, 6)) / 200, frame="body"), seconds=T)


@pytest.mark.parametrize("scale", [False, True])
def test_yaw_is_the_best_turn_about_z(noisy, scale):
    estimate = YAWED @ SE3.from_rotation(SO3.about_x(0.1)) @ noisy

    def residuals(x):
        turned = Rotation.from_rotvec([0, 0, x[0]]).apply(estimate.positions)
        return ((x[4] if scale else 1) * turned + x[1:4] - TRUTH.positions).ravel()

    best = least_squares(residuals, [-2, 0, 0, 0, 1], xtol=1e-14, ftol=1e-14, gtol=1e-14)
    found = ch.compare(estimate, TRUTH, scale, align="yaw")
    assert_close(found.alignment.rotation.as_rotvec(), np.array([0, 0, best.x[0]]), 1e-7)
    assert found.position_rmse == pytest.approx(np.sqrt(2 * best.cost / 300), abs=1e-12)
    assert found.position_rmse > 3 * ch.compare(estimate, TRUTH, scale).position_rmse


@pytest.mark.parametrize("step", [[0, 0, 1.0], [0, 0, 0.0]])
def test_orientations_settle_the_yaw_of_a_lift_or_at_rest(step, rng):
    truth = ch.Trajectory(SE3.from_parts(SO3.random(7, rng), np.outer(range(7), step) + 0.1))
    assert ch.compare(YAWED.inv() @ truth, truth, align="yaw").alignment.isclose(YAWED)


def test_yaw_of_rotations_alone_leaves_the_tilt():
    truth = ch.Trajectory(TRUTH.rotations)
    found = ch.compare(YAWED.rotation @ SO3.about_x(0.1) @ truth, truth, align="yaw")
    assert found.angle_rmse == pytest.approx(0.1)


def test_a_world_upside_down_has_no_scale_by_yaw():
    up = ch.Trajectory(SE3.from_translation(np.outer(range(5), [0, 0, 1.0])))
    with pytest.raises(ValueError, match="z up in one"):
        ch.compare(up[::-1], up, True, align="yaw")


def test_aligning_the_first_pairs_only(noisy):
    estimate = WORLD @ noisy
    theirs = in_evo(TRUTH), in_evo(estimate)
    theirs[1].align(theirs[0], correct_scale=True, n=90)
    found = ch.compare(estimate, TRUTH, True, align_pairs=90)
    assert_close(found.errors.position, evo_errors(metrics.APE(), *theirs), 1e-11)
    first = ch.compare(estimate, TRUTH, align="first").alignment
    assert ch.compare(estimate, TRUTH, align_pairs=1).alignment.isclose(first)


@pytest.mark.parametrize("pairs", ["all", "consecutive"])
@pytest.mark.parametrize("along", ["reference", "estimate", None])
def test_relative_errors_against_evo(noisy, pairs, along):
    span = {"distance": 0.7, "along": along} if along else {"step": 7}
    found = ch.compare(noisy, TRUTH).relative_errors(**span, pairs=pairs)
    delta = (0.7, metrics.Unit.meters) if along else (7, metrics.Unit.frames)
    for ours, kind in zip(found, KINDS, strict=True):
        metric = metrics.RPE(kind, *delta, 0.1, pairs == "all", along == "reference")
        assert_close(ours, evo_errors(metric, in_evo(TRUTH), in_evo(noisy)), 1e-11)
        assert found.ends.tolist() == metric.delta_ids


@given(st.lists(st.integers(0, 4), min_size=2, max_size=20), st.integers(1, 9), st.booleans())
def test_segments_with_rests_and_ties_are_those_of_evo(steps, distance, every):
    path = line(np.cumsum(steps))
    try:
        poses = list(path.poses.as_matrix())
        expected = metrics.id_pairs_from_delta(poses, distance, metrics.Unit.meters, 0.25, every)
    except FilterException:
        expected = []
    found = ch.compare(path, path, align="none")
    how = {"distance": distance, "tolerance": 0.25, "pairs": "all" if every else "consecutive"}
    if not expected:
        with pytest.raises(ValueError, match="no two of the"):
            found.relative_errors(**how)
    else:
        errors = found.relative_errors(**how)
        assert list(zip(errors.starts, errors.ends, strict=True)) == expected


def test_segments_in_time_allow_for_jitter_and_skip_a_dropout(rng):
    t = np.r_[:35, 60:100] / 10
    stamps = 1.7e9 + t + rng.uniform(-0.004, 0.004, 75)
    found = ch.compare(line(1.5 * t, seconds=stamps), line(t, seconds=stamps))
    errors = found.relative_errors(seconds=1, tolerance=0.05)
    assert errors.starts.tolist() == [*range(25), *range(35, 65)]
    assert_close(errors.position, np.full(55, 0.5), 1e-12)
    chain = pickle.loads(pickle.dumps(found.relative_errors(seconds=1, pairs="consecutive")))
    assert t[chain.starts].tolist() == [0, 1, 2, 6, 7, 8]
    assert chain.yaw.max() < 1e-12


@pytest.mark.parametrize(("axis", "yaw", "tilt"), [([0, 0, 1], 0.01, 0), ([0, 1, 0], 0, 0.01)])
def test_yaw_and_tilt_are_about_the_axes_of_the_world(axis, yaw, tilt):
    drifting = SE3.from_rotation(SO3.from_axis_angle(axis, T / 100)) @ TRUTH
    errors = ch.compare(drifting, TRUTH, align="none").relative_errors(seconds=1)
    assert_close(np.c_[errors.yaw, errors.tilt], np.tile([yaw, tilt], (200, 1)), 1e-14)


def test_drift_of_a_steady_roll_and_a_wrong_scale():
    x = np.arange(251.0)
    estimate = line(1.02 * x) @ SE3.from_rotation(SO3.about_x(x / 1000))
    drift = pickle.loads(pickle.dumps(ch.compare(estimate, line(x)).kitti_drift()))
    # A segment ends at the first sample beyond its length, and is divided by the length asked for.
    over = (15 * 1.01 + 5 * 1.005) / 20
    assert (drift.translation, drift.rotation) == pytest.approx((0.02 * over, over / 1000))
    assert {k: x.segments for k, x in drift.by_length.items()} == {100: 15, 200: 5}


@pytest.mark.parametrize("kept", [np.r_[0:1000:45], np.r_[0:300, 600:1000]])
def test_drift_does_not_grow_where_poses_are_missing(kept):
    x = kept.astype(float)
    drift = ch.compare(line(1.02 * x), line(x)).kitti_drift()
    assert drift.translation == pytest.approx(0.02, rel=0.01)


def test_interpolating_as_evo_does(noisy):
    estimate = noisy[::3].shifted(0.0043)[:-1]
    how = {"sync_method": sync.SyncMethod.interpolation}
    theirs = sync.associate_trajectories(in_evo(TRUTH), in_evo(estimate), **how)
    found = ch.compare(estimate, TRUTH, align="none", interpolate=True)
    for ours, kind in zip(found.errors, KINDS, strict=True):
        assert_close(ours, evo_errors(metrics.APE(kind), *theirs), 1e-11)


@pytest.mark.parametrize("positions_only", [False, True])
def test_interpolating_stops_at_gaps_and_ends(positions_only):
    t = np.r_[2:20, 40:50] / 10
    reference = line(t, seconds=t)
    if positions_only:
        reference = Positions(reference.times_ns, reference.positions)
    times = np.arange(60) / 10 + 0.04
    found = ch.compare(line(times, seconds=times), reference, align="none", interpolate=True)
    assert found.indices.estimate.tolist() == [*range(2, 19), *range(40, 49)]
    assert found.indices.reference.tolist() == [*range(17), *range(18, 27)]
    assert found.position_rmse < 1e-12
    assert (
        ch.compare(line(times, seconds=times), reference, interpolate=True, max_gap=3).pairs == 47
    )


@pytest.mark.parametrize("has_times", [False, True])
def test_indices_lead_back_past_hidden_poses(has_times):
    rows = np.arange(10, 200, 7) if has_times else np.arange(300)
    blank = SE3.exp(np.full(6, np.nan), invalid="nan")
    poses = SE3.where(np.arange(len(rows)) == 2, blank, TRUTH.poses[rows])
    found = ch.compare(ch.Trajectory(poses, seconds=T[rows] if has_times else None), TRUTH)
    assert found.indices.estimate.tolist() == [0, 1, *range(3, len(rows))]
    assert found.indices.reference.tolist() == np.delete(rows, 2).tolist()


def test_lost_positions_of_a_reference_are_left_out():
    points = np.where(np.arange(300)[:, None] == 5, np.nan, TRUTH.positions)
    found = ch.compare(YAWED @ TRUTH, Positions(TRUTH.times_ns, points), align="yaw")
    assert (found.pairs, found.position_rmse < 1e-12) == (299, True)


def test_nees_of_honest_covariances_in_another_world_and_scale(rng):
    root = np.tril(rng.normal(size=(6, 6))) / 300 + np.eye(6) / 100
    sigma, noise = root @ root.T, rng.normal(size=(300, 6))
    offsets = noise @ root.T
    poses = TRUTH.poses.plus(offsets, frame="aligned")
    estimate = ch.Trajectory(ch.Gaussian(poses, sigma, **ALIGNED), seconds=T)
    found = ch.compare(estimate, TRUTH, align="none")

    def squared(errors, block):
        return np.einsum("ni,ij,nj->n", errors, np.linalg.inv(sigma[block, block]), errors)

    assert_close(found.angle_nees, squared(offsets[:, :3], np.s_[:3]), 1e-9)
    assert_close(found.position_nees, squared(poses.translation - TRUTH.positions, np.s_[3:]), 1e-9)
    assert found.nees == pytest.approx((noise**2).sum(1), rel=0.1)
    points = Positions(TRUTH.times_ns, TRUTH.positions)
    alone = ch.compare(estimate, points, align="none")
    assert (alone.angle_nees, alone.nees.tolist()) == (None, found.position_nees.tolist())

    sizes = np.repeat([1, 0.1], 3)
    small = SE3.from_parts(poses.rotation, poses.translation / 10)
    small = ch.Trajectory(ch.Gaussian(small, sigma * np.outer(sizes, sizes), **ALIGNED), seconds=T)
    assert_close(*(ch.compare(x, TRUTH, True).nees for x in (WORLD @ small, estimate)), 1e-8)
    assert ch.compare(TRUTH, estimate).nees is None


def test_nees_of_a_flat_robot_counts_the_directions_that_vary():
    flat = ch.Gaussian(line([0.1, 1.2]).poses, np.diag([0, 0, 1, 0.01, 0.01, 0]), **ALIGNED)
    found = ch.compare(ch.Trajectory(flat), line([0, 1]), align="none")
    assert_close(np.c_[found.nees, found.position_nees], np.array([[1.0, 1], [4, 4]]), 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.relative_errors(1, seconds=1), "only one of"),
        (lambda c: c.relative_errors(distance=np.nan), "positive and finite"),
        (lambda c: c.relative_errors(seconds=-1), "positive and finite"),
        (lambda c: c.relative_errors(seconds=1e30), "s apart, in 2.99 s"),
        (lambda c: c.relative_errors(distance=1, tolerance=10), "a share"),
        (lambda c: c.relative_errors(pairs="some"), "consecutive"),
        (lambda c: c.kitti_drift(), "shortest segment is 100"),
        (lambda c: c.kitti_drift([]), "at least one"),
        (lambda c: ch.compare(ch.Trajectory(TRUTH.rotations), TRUTH).kitti_drift(), "positions"),
        (lambda c: ch.compare(line([0, 1]), line([0, 1])).relative_errors(seconds=1), "no times"),
        (lambda c: ch.compare(line([0, 1]), TRUTH, interpolate=True), "estimate has no times"),
        (lambda c: ch.compare(TRUTH.shifted(9), TRUTH, interpolate=True), "from 9 to 11.99 s"),
        (lambda c: ch.compare(TRUTH, TRUTH, max_gap=1), "only with interpolate"),
        (lambda c: ch.compare(TRUTH, TRUTH, align_pairs=301), "the 300 pairs"),
        (lambda c: ch.compare(TRUTH, TRUTH, align="none", align_pairs=3), "'none'"),
    ],
)
def test_what_cannot_be_measured_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(ch.compare(TRUTH, TRUTH))


@pytest.mark.parametrize(
    ("run", "translation", "rotation"),
    [
        ("orb", 0.0069972880846968554, 4.4213267871745244e-05),
        ("sptam", 0.014869601828407641, 9.7338095611466832e-05),
    ],
)
def test_the_figures_of_the_kitti_devkit(data, run, translation, rotation):
    """From the devkit in double precision, on the nearest rotations to the files' matrices."""
    both = (ch.read(data / f"trajectories/kitti_00_{name}.txt") for name in (run, "groundtruth"))
    drift = ch.compare(*both).kitti_drift()
    assert (drift.translation, drift.rotation) == pytest.approx((translation, rotation), rel=1e-11)
    assert drift.segments == 3283


@pytest.mark.filterwarnings("ignore:.*repeated time")
def test_the_figures_of_rpg_trajectory_evaluation(data):
    names = "estimate.txt", "groundtruth.csv"
    both = [ch.read(data / f"trajectories/euroc_v1_02_{name}") for name in names]
    absolute = [ch.compare(*both, align="yaw", align_pairs=n).position_rmse for n in (None, 1)]
    assert absolute == pytest.approx([0.09184279052938894, 0.14161994188158247], abs=1e-12)
    errors = ch.compare(*both, align="none").relative_errors(distance=7, tolerance=0.2)
    means = [errors.position.mean(), *np.degrees([errors.angle, errors.yaw, errors.tilt]).mean(1)]
    assert means == pytest.approx(
        [0.11248492072675124, 1.3838931787146693, 1.2396030478969882, 0.4881315004913267], abs=1e-10
    )
