import jax
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3, SO3
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import as_numpy, assert_close

TWIST = np.array([0.1, -0.2, 0.5, 1.0, 2.0, -0.5])
METHODS = ["geodesic", "decoupled", "cubic"]
T = np.arange(100) / 100


def without(rows, poses, t=T):
    kept = np.delete(np.arange(len(t)), rows)
    return ch.Trajectory(poses[kept], seconds=t[kept])


def gaps_of(tr, max_gap=None):
    return (tr.gaps(max_gap) / 1e9).round(6).tolist()


def hiding(rows, backend=np.asarray, count=20):
    xi = T[:count, None] * TWIST
    xi[rows] = np.nan
    return ch.Trajectory(SE3.exp(backend(xi), invalid="nan"), seconds=T[:count])


@pytest.mark.parametrize("lost", [1, 4, 15])
@pytest.mark.parametrize(("degrees", "count"), [(0.9, 0), (1.1, 1)])
def test_a_dropout_is_a_gap_where_its_bridge_is_a_degree_off(lost, degrees, count, backend):
    # Under a steady acceleration a, a chord of duration T is off by a T² / 8.
    acceleration = 8 * np.radians(degrees) / ((lost + 1) / 100) ** 2
    t = T[40:70]
    turn = SO3.about_x(1.0) @ SO3.about_z(backend(acceleration * (t - 0.5) ** 2 / 2))
    tr = without(range(8, 8 + lost), turn, t)
    assert gaps_of(tr) == [[0.47, round(0.48 + lost / 100, 6)]] * count
    assert gaps_of(tr, 0.2) == []


@pytest.mark.parametrize("speed", [35, 2 * np.pi / 0.12, 8 * np.pi / 0.12])
def test_a_spin_is_not_bridged_the_wrong_way_round(speed, backend):
    tr = without(range(50, 61), SO3.about_z(backend(speed * T)))
    assert gaps_of(tr) == [[0.49, 0.61]]
    with pytest.raises(ValueError, match=r"gap of 0\.12 s.*max_gap=0\.12 "):
        tr.at(0.55)
    assert tr.at(0.55, max_gap=0.12).shape == ()
    assert_close(tr.velocity(frame="body"), [[0, 0, speed]] * 89, 1e-9)


def test_dropouts_in_a_row_do_not_vouch_for_each_other():
    lost = np.setdiff1d(range(20, 80), range(20, 80, 12))
    assert len(gaps_of(without(lost, SO3.about_z(35 * T)))) == 5
    assert gaps_of(without(lost, SO3.about_z(T))) == []


def test_a_steady_spin_under_a_half_turn_is_bridged():
    assert_close(without(range(50, 61), SO3.about_z(20 * T)).at(0.55), SO3.about_z(11.0), 1e-12)


def test_a_dropout_at_an_end_is_judged_by_its_one_side():
    for rows, gap in [(range(1, 12), [0, 0.12]), (range(88, 99), [0.87, 0.99])]:
        assert gaps_of(without(rows, SO3.about_z(35 * T))) == [gap]
        assert gaps_of(without(rows, SO3.about_z(T))) == []


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_swing_of_the_position_alone_is_a_gap_in_any_unit(unit):
    path = SE3.from_translation(unit * np.sin(9 * T)[:, None] * [1, 0, 0])
    assert gaps_of(without(range(50, 60), path)) == [[0.49, 0.6]]
    assert gaps_of(without([50], path)) == []


def test_noise_at_rest_makes_no_gaps(rng):
    t = np.arange(3000) / 300
    still = SE3.exp(rng.normal(size=(3000, 6)) * np.radians(0.1))
    lost = [*range(100, 1000, 20), *range(1500, 1550), *range(2000, 2020)]
    assert gaps_of(without(lost, still, t)) == []


def test_heavy_loss_and_jitter_hide_no_dropout(rng):
    t = np.arange(600) / 30 + rng.uniform(-1e-3, 1e-3, 600)
    lost = np.flatnonzero(rng.random(590) < 0.3) + 5
    tr = without(lost, SO3.about_z(np.sin(15 * t)), t)
    error = tr.at(t[lost], outside="nan").angle_to(SO3.about_z(np.sin(15 * t[lost])), degrees=True)
    assert np.nanmax(error, initial=0) < 2
    assert len(tr.gaps()) > 100


def test_uneven_keyframes_are_no_gaps(rng):
    for times in [[0, 1, 2, 4], np.cumsum(rng.uniform(0.1, 1, 50)), np.cumsum([1, 2, 3, 4] * 5)]:
        assert gaps_of(ch.Trajectory(SE3.random(len(times), rng), seconds=times)) == []


def test_the_golf_swing(data):
    hand = ch.read_bvh(data / "bvh" / "cmu_64_01_golf_swing.bvh").trajectory("rHand")[6:]
    top = np.linalg.norm(hand.velocity(frame="body")[:, :3], axis=1).argmax()
    cut = hand[np.r_[: top - 9, top + 10 : len(hand)]]
    assert cut.gaps().tolist() == [hand.times_ns[[top - 10, top + 10]].tolist()]
    with pytest.warns(DataWarning, match="19 in gaps"):
        assert cut.resample(at=hand).poses.isclose(cut.poses).all()
    assert not len(hand.gaps())
    assert not len(hand[np.arange(len(hand)) != 20].gaps())


def test_hidden_poses_are_gaps(backend):
    tr = hiding([0, 5, 10, 11, 19], backend)
    assert gaps_of(tr) == [[0, 0.01], [0.04, 0.06], [0.09, 0.12], [0.18, 0.19]]
    assert gaps_of(tr, 0.02) == [[0, 0.01], [0.09, 0.12], [0.18, 0.19]]
    assert gaps_of(hiding(slice(None), backend)) == [[0, 0.19]]
    for each in (tr.inv(), tr.change_axes(world=("ned", "enu"))):
        assert gaps_of(each) == gaps_of(tr)
    assert gaps_of(tr[:0]) == gaps_of(tr[1:2]) == []


@pytest.mark.parametrize("method", METHODS)
def test_interpolating_around_hidden_poses(method, backend):
    tr, at = hiding([0, 5, 10, 11], backend), np.array([0.01, 0.04, 0.06, 0.085, 0.12])
    assert_close(tr.at(at, method), SE3.exp(at[:, None] * TWIST), 2e-5)
    assert_close(tr.at(0.05, method, max_gap=0.02), SE3.exp(0.05 * TWIST), 1e-4)
    with pytest.raises(ValueError, match=r"0\.05 s is in a gap.*hidden"):
        tr.at(0.05, method)
    with pytest.raises(ValueError, match=r"visible poses run from 0\.01"):
        tr.at(0, method)
    with pytest.warns(DataWarning, match="left out 4 in gaps"):
        even = tr.resample(100, method=method)
    assert_close(even.poses, SE3.exp(even.seconds[:, None] * TWIST), 1e-12)
    with pytest.raises(ValueError, match=r"every pose.*hidden"):
        hiding(slice(None), backend).at(0.05, method)


@pytest.mark.parametrize("window", [None, 5])
def test_velocity_beside_hidden_poses(window, backend):
    angles = 3 * T[:20] ** 2
    angles[[0, 2, 5, 9]] = np.nan
    turns = SO3.exp(backend(angles[:, None] * [0, 0, 1]), invalid="nan")
    found = ch.Trajectory(turns, seconds=T[:20]).velocity(frame="space", window=window)
    expected = 6 * T[:20] + 0 * angles
    expected[1], expected[3:5] = np.nan, 6 * 0.035
    assert isinstance(found, backend.array_type)
    np.testing.assert_allclose(as_numpy(found)[:, 2], expected, atol=1e-12)
    all_hidden = hiding(slice(None), backend).velocity(frame="body", window=window)
    assert np.isnan(as_numpy(all_hidden)).tolist() == [[True] * 6] * 20


def test_masked_numbers_are_hidden_poses():
    positions = np.ma.masked_equal([[0, 0, 0], [1, -9999, 0], [2, 0, 0]], -9999)
    poses = SE3.from_parts(SO3.identity(), positions, invalid="nan")
    assert gaps_of(ch.Trajectory(poses, seconds=[0, 1, 2])) == [[0, 2]]


def test_gradients_pass_beside_gaps():
    def angle(speed, adopt):
        hidden = SO3.from_wxyz(adopt(np.where(T[:, None] == 0.2, 0, [1.0, 0, 0, 0])), invalid="nan")
        tr = without([50], SO3.concatenate([hidden[:21], SO3.about_z(speed * adopt(T[21:]))]))
        return tr.at(0.5).angle() + tr.velocity(frame="body")[21, 2]

    speed = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    assert_close(torch.autograd.grad(angle(speed, torch.from_numpy), speed)[0], 1.5, 1e-12)
    assert_close(jax.grad(angle)(1.0, jax.numpy.asarray), 1.5, 1e-12)


def test_a_constant_of_jit_has_its_own_gaps():
    angles = np.where(np.arange(100) == 70, np.nan, T)
    tr = without([50], SO3.about_z(jax.numpy.asarray(angles), invalid="nan"))
    assert_close(jax.jit(lambda x: x * tr.at(0.5).angle())(1.0), 0.5)
    with pytest.raises(ValueError, match="hidden"):
        jax.jit(lambda x: x * tr.at(0.7).angle())(1.0)


def test_under_jit_no_dropout_is_bridged_unasked():
    def angle(speed, max_gap):
        return without([50], SO3.about_z(speed * T)).at(0.5, max_gap=max_gap).angle()

    with pytest.raises(ValueError, match="max_gap"):
        jax.jit(angle, static_argnums=1)(1.0, None)
    assert_close(jax.jit(angle, static_argnums=1)(1.0, 0.02), 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_times_outside(method, backend):
    angles = np.where(np.arange(20) == 9, np.nan, T[:20])
    turns = SO3.exp(backend(angles[:, None] * [0, 0, 1]), invalid="nan")
    tr, at = ch.Trajectory(turns, seconds=T[:20]), [[-1, 0.055], [0.15, 2]]
    expected = {
        "hold": [[0, 0.055], [0.15, 0.19]],
        "extrapolate": at,
        "nan": [[np.nan, 0.055], [0.15, np.nan]],
    }
    for outside, angles in expected.items():
        found = tr.at(at, method, outside=outside).log()
        assert isinstance(found, backend.array_type)
        np.testing.assert_allclose(as_numpy(found)[..., 2], angles, atol=1e-12)
        one = tr.at_ns(2 * 10**9, method, outside=outside).angle()
        np.testing.assert_allclose(as_numpy(one), angles[1][1], atol=1e-12)
    assert np.isnan(as_numpy(tr.at(0.09, method, outside="nan").angle()))
    for outside in ("hold", "extrapolate"):
        with pytest.raises(ValueError, match=r"0\.09 s is in a gap"):
            tr.at([2, 0.09], method, outside=outside)
    with pytest.raises(ValueError, match="no velocity"):
        tr[:11].at(2, method, outside="extrapolate")
    with pytest.raises(ValueError, match="outside must be one of"):
        tr.at(0, method, outside="clip")
