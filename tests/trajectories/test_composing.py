import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close

T = np.arange(20) / 10
TWIST = np.array([0.3, -0.2, 0.5, 1, 2, 3])
X = SE3.random(rng=1)
BODY = {"frame": "body", "order": "rotation-first"}


def screw(t, speed=1, **more):
    return ch.Trajectory(SE3.exp(np.outer(t, speed * TWIST)), seconds=t, **more)


def test_a_fixed_value_on_either_side_is_the_matrix_product():
    tr = screw(T, length_unit="m")
    matrices = tr.poses.as_matrix()
    for found, expected in [
        (tr @ X, matrices @ X.as_matrix()),
        (X @ tr, X.as_matrix() @ matrices),
    ]:
        assert_close(found.poses.as_matrix(), expected, 1e-14)
        assert (found.length_unit, found.times_ns.tolist()) == ("m", tr.times_ns.tolist())


def test_another_trajectory_is_interpolated_where_it_has_poses():
    other = screw(np.r_[3:11, 20:40] / 20 + 0.01, speed=3)
    with pytest.warns(DataWarning, match="2 outside the trajectory and 5 in gaps"):
        found = screw(T, length_unit="m").inv() @ other
    assert found.poses.isclose(screw(found.seconds, speed=2).poses).all()
    assert (len(found), found.length_unit) == (13, None)


def test_equal_times_may_repeat_and_hide_poses():
    rotations = SO3.from_rotvec([[0, 0, 0.1], [np.nan] * 3, [0, 0, 0.3]], invalid="nan")
    tr = ch.Trajectory(rotations, seconds=[0, 1, 1])
    np.testing.assert_allclose((tr @ tr).rotations.angle(), [0.2, np.nan, 0.6])


def test_without_times_they_pair_in_order():
    tr = screw(T)
    bare = ch.Trajectory(tr.poses)
    for found in (bare @ tr, tr @ bare):
        assert found.poses.isclose(screw(T, speed=2).poses).all()
        assert np.array_equal(found.times_ns, tr.times_ns)
    with pytest.raises(ValueError, match="without times, 19 and 20"):
        bare[1:] @ tr


def test_covariances_follow(rng):
    root = rng.normal(size=(6, 6)) / 100
    sigma, poses = root @ root.T, screw(T).poses
    tr = ch.Trajectory(ch.Gaussian(poses, sigma, **BODY), seconds=T)
    moved = X.inv().adjoint() @ sigma @ X.inv().adjoint().T
    for found, expected in [
        (X @ tr, sigma),
        (tr @ X, moved),
        (tr @ ch.Gaussian(X, sigma, **BODY), moved + sigma),
        (screw(T) @ tr, sigma),
    ]:
        assert_close(found.uncertainty.covariance(**BODY), np.tile(expected, (20, 1, 1)), 1e-13)


def test_what_does_not_compose_is_named():
    tr = screw(T)
    with pytest.raises(TypeError, match=r"not with SO3: use SE3\.from_rotation"):
        tr @ SO3.identity()
    with pytest.raises(TypeError, match="not with ndarray"):
        np.eye(4) @ tr
    with pytest.raises(ValueError, match="each of the 20 poses"):
        tr @ SE3.random((3, 1), rng=0)
