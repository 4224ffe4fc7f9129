"""The laws of a Lie group, each tested once for all four, against plain matrix algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import expm

from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close

FRAMES = ["body", "space", "aligned"]


@pytest.fixture
def pair(group, backend, rng):
    return group.random((2, 20), rng, like=backend(0))


@pytest.fixture
def tangents(group, rng):
    return 2 * rng.normal(size=(20, group.identity().log().size))


def test_composition_and_inverse_are_those_of_the_matrices(pair):
    a, b = pair
    assert_close(a @ b, a.as_matrix() @ b.as_matrix())
    assert_close(a.compose(b), a @ b, 0)
    assert_close(a.inv(), np.linalg.inv(as_numpy(a.as_matrix())))


def test_action_is_that_of_the_matrix(group, pair, rng):
    d = 2 if group in (SO2, SE2) else 3
    points, m = rng.normal(size=(20, d)), as_numpy(pair[0].as_matrix())
    padded = np.hstack([points, np.ones((20, m.shape[-1] - d))])
    assert_close(pair[0].apply(points), (m @ padded[..., None])[:, :d, 0])


def test_exp_is_the_matrix_exponential(group, backend, tangents):
    hat = group.hat(backend(tangents))
    assert_close(group.exp(backend(tangents)), expm(as_numpy(hat)), 1e-12)
    assert_close(group.vee(hat), tangents, 0)


def test_round_trips(group, pair):
    assert_close(group.exp(pair.log()), pair)
    assert_close(group.from_matrix(pair.as_matrix()), pair)
    assert as_numpy(pair.angle()).max() <= np.pi


def test_powers(pair):
    a = pair[0]
    assert_close(a**3, a @ a @ a, 1e-13)
    assert_close(a**-1, a.inv())
    assert_close(a**0.5 @ a**0.5, a)


def test_adjoints(group, backend, pair, tangents):
    g, xi, other = pair[0], backend(tangents), backend(tangents[::-1])
    moved = (g.adjoint() @ xi[..., None])[..., 0]
    assert_close(group.hat(moved), g.as_matrix() @ group.hat(xi) @ g.inv().as_matrix(), 1e-13)
    bracket = group.hat(xi) @ group.hat(other) - group.hat(other) @ group.hat(xi)
    assert_close(group.hat((group.ad(xi) @ other[..., None])[..., 0]), bracket)
    assert_close(group.exp(xi).adjoint(), expm(as_numpy(group.ad(xi))), 1e-12)


@pytest.mark.parametrize(("side", "frame"), [("left", "space"), ("right", "body")])
def test_jacobians_are_the_derivative_of_exp(group, backend, tangents, side, frame):
    size = tangents.shape[1]
    ahead, behind = (group.exp(tangents[:, None] + h * np.eye(size)) for h in (1e-6, -1e-6))
    jacobian = getattr(group, f"{side}_jacobian")(backend(tangents))
    assert_close(jacobian, ahead.minus(behind, frame=frame).mT / 2e-6, 1e-8)
    inverse = getattr(group, f"{side}_jacobian_inv")(backend(tangents))
    assert_close(inverse @ jacobian, np.eye(size)[None].repeat(20, 0), 1e-10)


@pytest.mark.parametrize("frame", FRAMES)
def test_minus_undoes_plus(pair, frame):
    a, b = pair
    assert_close(b.plus(a.minus(b, frame=frame), frame=frame), a, 1e-13)


def test_what_each_frame_means(group, pair, tangents):
    g, step = pair[0], group.exp(tangents)
    origin = group.from_translation(g.translation) if group in (SE2, SE3) else group.identity()
    assert_close(g.plus(tangents, frame="body"), g @ step)
    assert_close(g.plus(tangents, frame="space"), step @ g)
    assert_close(g.plus(tangents, frame="aligned"), origin @ step @ origin.inv() @ g, 1e-13)


def test_distance_and_closeness(group, pair, tangents):
    a, b = pair
    assert_close(a.distance(b), np.linalg.norm(as_numpy((a.inv() @ b).log()), axis=1))
    assert_close(a.angle_to(b), (a.inv() @ b).angle())
    assert_close(a.distance(a), 0, 0)
    nudged = a.plus(1e-7 * np.sign(tangents), frame="body")
    assert not a.isclose(nudged).any()
    assert a.isclose(nudged, atol=1e-6).all()
    assert a.isclose(a @ b @ b.inv()).all()


def test_closeness_allows_for_rounding_far_from_the_origin(rng):
    pose, step = SE3.from_parts(SO3.random(rng=rng), [4.6e7, 5.4e8, 0]), SE3.random(50, rng)
    assert pose.isclose(pose @ step @ step.inv()).all()
    assert not pose.isclose(pose @ SE3.from_translation([1e-3, 0, 0]))


@pytest.mark.parametrize("G", [SO2, SE2, SO3, SE3])
@given(st.lists(st.floats(-1.8, 1.8), min_size=6, max_size=6), st.integers(-200, 0))
def test_log_undoes_exp_to_relative_accuracy(G, numbers, exponent):
    xi = np.array(numbers[: G.identity().log().size]) * 10.0**exponent
    assert_close(G.exp(xi).log(), xi, 4e-15 * abs(xi).max() + 1e-320)


def test_random_rotations_are_uniform():
    r = SO3.random(20_000, rng=0)
    assert stats.kstest(r.angle(), lambda t: (t - np.sin(t)) / np.pi).pvalue > 0.01
    for entry in r.as_matrix().reshape(-1, 9).T:
        assert stats.kstest(entry, stats.uniform(-1, 2).cdf).pvalue > 0.001
    angles = SO2.random(20_000, rng=0).as_angle()
    assert stats.kstest(angles, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01
