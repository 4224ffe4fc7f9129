import numpy as np
import pytest
from evo.core import metrics, sync
from evo.core.trajectory import PoseTrajectory3D
from hypothesis import given
from hypothesis import strategies as st

import chasles as ch
from chasles import SE3, SO3
from chasles.trajectories.clock import pair_by_time
from chasles.trajectories.positions import Positions
from tests.support.backends import assert_close

WORLD = SE3.from_parts(SO3.from_rotvec([0.4, -1, 2]), [5, -6, 7])
some_times = st.lists(st.integers(0, 60), min_size=2, max_size=20, unique=True).map(sorted)


def in_evo(tr):
    return PoseTrajectory3D(tr.positions, tr.rotations.as_wxyz(), tr.seconds)


def evo_errors(metric, reference, estimate):
    metric.process_data((reference, estimate))
    return metric.error


@pytest.mark.parametrize("scale", [False, True])
def test_against_evo(scale, rng):
    t = np.arange(400) / 100
    truth = ch.Trajectory(SE3.exp(np.sin(t[:, None] * rng.uniform(1, 2, 6))), seconds=t)
    noisy = WORLD @ truth.poses[::3].plus(rng.normal(size=(134, 6)) * 0.02, frame="body")
    noisy = SE3.from_parts(noisy.rotation, noisy.translation * (0.5 if scale else 1))
    estimate = ch.Trajectory(noisy, seconds=t[::3] + rng.uniform(0.1, 0.11, 134))

    found = ch.compare(estimate, truth, scale)
    theirs = sync.associate_trajectories(in_evo(truth), in_evo(estimate))
    *_, factor = theirs[1].align(theirs[0], correct_scale=scale)
    assert found.pairs == theirs[0].num_poses < 134
    assert_close(found.scale, factor, 1e-12)
    kinds = metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_rad
    for i, kind in enumerate(kinds):
        assert_close(found.errors[i], evo_errors(metrics.APE(kind), *theirs), 1e-11)
        relative = metrics.RPE(kind, delta=5, all_pairs=True)
        assert_close(found.relative_errors(5)[i], evo_errors(relative, *theirs), 1e-11)


@given(some_times, some_times)
def test_pairs_as_evo_does(a, b):
    a, b = sorted([a, b], key=len)
    expected = sync.matching_time_indices(np.array(a, float), np.array(b, float), 2)
    found = pair_by_time(np.array(a) * 10**9, np.array(b) * 10**9, 2)
    assert tuple(x.tolist() for x in found) == expected


@pytest.mark.parametrize("step", [[1.0, 2, 3], [0.0, 0, 0]])
def test_orientations_settle_a_path_on_a_line_or_at_rest(step, rng):
    poses = SE3.from_parts(SO3.random(7, rng), np.arange(7)[:, None] * step + 0.1)
    found = ch.compare(ch.Trajectory(WORLD.inv() @ poses), ch.Trajectory(poses))
    assert found.alignment.isclose(WORLD)
    assert max(found.position_rmse, found.angle_rmse) < 1e-12


def test_rotations_alone_and_other_alignments(rng):
    poses = SE3.random(6, rng)
    truth, moved = ch.Trajectory(poses), ch.Trajectory(WORLD @ poses)
    found = ch.compare(ch.Trajectory(moved.rotations), truth)
    assert found.position_rmse is None
    assert max(found.angle_rmse, found.relative_errors().angle_rmse) < 1e-12
    assert ch.compare(moved, truth, align="first").position_rmse < 1e-12
    assert_close(ch.compare(moved, truth, align="none").angle_rmse, WORLD.angle())


def test_what_cannot_be_compared(rng):
    a = ch.Trajectory(SE3.random(4, rng), seconds=range(4))
    with pytest.raises(ValueError, match=r"from 100 to 103 s.*from 0 to 3 s.*--offset"):
        ch.compare(a.shifted(100), a)
    with pytest.raises(ValueError, match="3 and 4 poses"):
        ch.compare(ch.Trajectory(a.poses[:3]), a)
    with pytest.raises(ValueError, match="needs positions"):
        ch.compare(ch.Trajectory(a.rotations), a, scale=True)
    with pytest.raises(ValueError, match="below the 4 pairs"):
        ch.compare(a, a).relative_errors(4)


@pytest.mark.filterwarnings("ignore:.*repeated time")
@pytest.mark.parametrize(
    ("prefix", "estimate", "reference", "expected"),
    [
        ("tum_fr1_xyz", "rgbdslam", "txt", "785 0.013470 2.057700 1.000000"),
        ("tum_fr1_xyz", "orb_mono_keyframes", "txt", "32 0.009755 2.371824 1.105622"),
        ("euroc_v1_02", "estimate", "csv", "798 0.091727 2.716771 1.000000"),
        ("kitti_00", "orb", "txt", "4541 1.303450 0.756301 1.000000"),
        ("kitti_00", "sptam", "txt", "4541 3.738488 1.725540 1.000000"),
    ],
)
def test_evos_figures_on_real_recordings(data, prefix, estimate, reference, expected):
    files = f"{prefix}_{estimate}.txt", f"{prefix}_groundtruth.{reference}"
    c = ch.compare(*(ch.read(data / "trajectories" / x) for x in files), scale="mono" in estimate)
    figures = c.position_rmse, np.degrees(c.angle_rmse), c.scale
    assert " ".join([str(c.pairs), *(f"{x:.6f}" for x in figures)]) == expected


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("align", ["best", "first", "none"])
def test_pairs_with_a_hidden_pose_are_left_out(align, timed, backend, rng):
    ours, theirs = rng.normal(size=(2, 9, 6))
    kept, seconds = [1, 2, 3, 5, 6, 7], np.arange(9) / 200 if timed else None
    expected = ch.compare(*(ch.Trajectory(SE3.exp(x[kept])) for x in (ours, theirs)), align=align)
    ours[[0, 4]], theirs[[4, 8]] = np.nan, np.nan
    both = [
        ch.Trajectory(SE3.exp(backend(x), invalid="nan"), seconds=seconds) for x in (ours, theirs)
    ]
    found = ch.compare(*both, align=align)
    assert_close(found.errors, expected.errors, 1e-12)
    assert_close(found.relative_errors(), expected.relative_errors(), 1e-12)
    with pytest.raises(ValueError, match="every pair has a hidden"):
        ch.compare(both[0][4:5], both[1][4:5])


@pytest.mark.parametrize(
    ("align", "scale"), [("best", False), ("best", True), ("first", False), ("none", False)]
)
@pytest.mark.parametrize("with_positions", [True, False])
def test_covariances_move_as_samples_do(align, scale, with_positions, backend, rng):
    mean, root = SE3.random(5, rng), rng.normal(size=(6, 6)) * 1e-5
    form = {"frame": "body", "order": "rotation-first"}
    uncertain = ch.Trajectory(ch.Gaussian(backend.group(mean), root @ root.T, **form))
    truth = WORLD @ SE3.from_parts(mean.rotation, 3 * mean.translation)
    reference = ch.Trajectory(truth if with_positions else truth.rotation)
    found = ch.compare(uncertain, reference, scale and with_positions, align=align)

    samples = mean.plus(root.T[:, None], frame="body")
    samples = SE3.from_parts(samples.rotation, found.scale * samples.translation)
    if not with_positions:
        samples, form = samples.rotation, {"frame": "body"}
    steps = (found.alignment @ samples).minus(found.estimate.poses, frame="body")
    expected = np.einsum("kni,knj->nij", steps, steps)
    assert_close(found.estimate.uncertainty.covariance(**form), expected, 1e-17)
    assert found.reference.uncertainty is None

    kept = ch.compare(reference, uncertain, align=align).reference.uncertainty
    size = steps.shape[-1]
    assert_close(kept.covariance(**form)[0], (root @ root.T)[:size, :size], 1e-20)


@pytest.mark.parametrize("scale", [False, True])
def test_a_reference_of_positions_alone(scale, rng):
    estimate = ch.Trajectory(SE3.random(9, rng), seconds=range(9), length_unit="m")
    truth = ch.Trajectory(SE3.random(7, rng), seconds=range(7), length_unit="m")
    points = Positions(truth.times_ns, truth.positions, "m", (47.0, 8.0, 400.0))
    found, expected = (ch.compare(estimate, x, scale) for x in (points, truth))
    assert_close(found.errors.position, expected.errors.position)
    assert_close(found.reference.positions, truth.positions)
    assert (found.angle_rmse, found.length_unit, found.reference.origin) == (
        None,
        "m",
        points.origin,
    )
    assert "degrees" not in repr(found)
    for action in (
        found.relative_errors,
        lambda: ch.compare(estimate, points, align="first"),
        lambda: ch.compare(ch.Trajectory(truth.rotations), points),
    ):
        with pytest.raises(ValueError, match="the reference has no rotations"):
            action()


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 2, 2.5, np.pi])
def test_positions_on_a_line_take_the_shortest_turn(angle, rng):
    line = np.arange(5.0)[:, None] * [1, 0, 0]
    estimate = ch.Trajectory(SE3.from_parts(SO3.random(5, rng), line))
    found = ch.compare(estimate, Positions(None, SO3.about_z(angle).apply(line)))
    assert_close([found.alignment.angle(), found.position_rmse], [angle, 0], 1e-7)
