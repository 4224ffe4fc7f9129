import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close

Z = [0, 0, 1]
CLOSED_FORMS = {
    ch.losses.geodesic: lambda angle: angle,
    ch.losses.geodesic_squared: lambda angle: angle**2,
    ch.losses.chordal: lambda angle: 8 * np.sin(angle / 2) ** 2,
    ch.losses.quaternion: lambda angle: 4 * np.sin(angle / 4) ** 2,
}
each_loss = pytest.mark.parametrize("loss", CLOSED_FORMS)


@each_loss
@pytest.mark.parametrize("about", [SO3.about_y, SO2.from_angle])
def test_closed_forms_to_relative_accuracy(loss, about, backend):
    angles = np.array([1e-100, 1e-8, 1, 3, np.pi])
    ratio = as_numpy(loss(about(backend(angles)), about(0.0))) / CLOSED_FORMS[loss](angles)
    assert_close(ratio, 1)


def test_definitions_on_matrices_and_quaternions(rng):
    a, b = SO3.random((2, 50), rng)
    assert_close(ch.losses.chordal(a, b), ((a.as_matrix() - b.as_matrix()) ** 2).sum((1, 2)))
    both_signs = [((a.as_wxyz() + s * b.as_wxyz()) ** 2).sum(1) for s in (1, -1)]
    assert_close(ch.losses.quaternion(a, b), np.min(both_signs, 0))
    assert_close(ch.losses.chordal(SO3.about_x([1, 3]), SO3.identity()), [1.84, 7.96], 5e-3)


@each_loss
def test_opposite_quaternions_have_no_loss_and_no_gradient(loss, autodiff, rng):
    q = autodiff(rng.normal(size=(20, 4)))
    target = SO3.from_wxyz(-q)
    assert_close(loss(SO3.from_wxyz(q), target), 0, 0)
    assert_close(autodiff.gradient(lambda q: loss(SO3.from_wxyz(q), target))(q), 0, 0)


def test_slopes(autodiff):
    angles = np.array([1e-9, np.pi / 2, np.pi - 1e-3])
    for loss, expected in [
        (ch.losses.chordal, 4 * np.sin(angles)),
        (ch.losses.geodesic_squared, 2 * angles),
        (ch.losses.geodesic, 1),
    ]:
        slope = autodiff.gradient(lambda x, loss=loss: loss(SO3.about_x(x), SO3.identity()))
        assert_close(slope(autodiff(angles)), expected)


def test_hessian_of_the_squared_loss_at_zero(autodiff):
    target = SO3.random(rng=0)
    gradient = autodiff.gradient(lambda w: ch.losses.geodesic_squared(target @ SO3.exp(w), target))
    assert_close(autodiff.jacobian(gradient, autodiff([0, 0, 0])), 2 * np.eye(3))


@each_loss
def test_finite_symmetry_takes_the_least_loss(loss, backend, rng):
    a, b, turns = SO3.random((4, 5), rng), SO3.random(5, rng), ch.symmetry.octahedral()
    expected = loss(a[..., None], b[:, None] @ turns).min(-1)
    assert_close(loss(backend.group(a), b, symmetry=turns), expected)
    assert_close(loss(a, backend.group(b), symmetry=turns[1:]), expected)


def test_planar_symmetry():
    a, square = SO2.from_angle([0.1, 1.5, -3]), SO2.from_angle([90, 180, 270], degrees=True)
    result = ch.losses.geodesic(a, SO2.identity(), symmetry=square)
    assert_close(result, [0.1, np.pi / 2 - 1.5, np.pi - 3])


@each_loss
def test_axial_symmetry_compares_only_the_axis(loss, backend, rng):
    a, b, axis = SO3.random(30, rng), SO3.random(30, rng), np.array([1, 2, 2])
    tilt = np.arccos(np.vecdot(a.apply(axis), b.apply(axis)) / 9)
    assert_close(loss(backend.group(a), b, symmetry=axis), CLOSED_FORMS[loss](tilt), 1e-13)
    either_end = loss(backend.group(a), b, symmetry=ch.symmetry.cylindrical(axis))
    assert_close(either_end, CLOSED_FORMS[loss](np.minimum(tilt, np.pi - tilt)), 1e-13)


PHI = (1 + 5**0.5) / 2


@pytest.mark.parametrize(
    ("turns", "order", "corner", "corners"),
    [
        (ch.symmetry.cyclic(5, Z), 5, Z, 1),
        (ch.symmetry.dihedral(6, Z, [1, 0, 0]), 12, [1, 0, 0], 6),
        (ch.symmetry.tetrahedral(), 12, [1, 1, 1], 4),
        (ch.symmetry.octahedral(), 24, [1, 1, 1], 8),
        (ch.symmetry.icosahedral(), 60, [0, 1, PHI], 12),
    ],
)
def test_built_in_symmetries_are_groups(turns, order, corner, corners):
    assert turns.shape == (order,)
    products = (turns[:, None] @ turns).reshape(-1)
    assert (products[:, None].isclose(turns).sum(1) == 1).all()
    assert len(np.unique(turns.apply(corner).round(9) + 0, axis=0)) == corners


def test_refusals():
    r = SO3.identity()
    with pytest.raises(TypeError, match="from_matrix"):
        ch.losses.chordal(np.eye(3), np.eye(3))
    with pytest.raises(TypeError, match="expected an SO3"):
        ch.losses.chordal(r, SE3.identity())
    with pytest.raises(ValueError, match="axis of symmetry is zero"):
        ch.losses.geodesic(r, r, symmetry=[0, 0, 0])
    with pytest.raises(ValueError, match="right angles"):
        ch.symmetry.dihedral(3, Z, [1, 0, 1])
    with pytest.raises(ValueError, match="positive integer"):
        ch.symmetry.cyclic(0, Z)
    with pytest.raises(ValueError, match="from_matrix"):
        ch.losses.geodesic(r, r, symmetry=ch.symmetry.tetrahedral().as_matrix())


def test_symmetry_does_not_widen_the_float_type():
    a, b = SO3.random(2, 0, like=np.zeros(1, np.float32))
    for symmetry in (np.array([0.0, 0, 1]), ch.symmetry.cylindrical(Z), ch.symmetry.cyclic(2, Z)):
        assert ch.losses.chordal(a, b, symmetry=symmetry).dtype == np.float32


@pytest.mark.parametrize("G", [SO2, SO3])
@pytest.mark.parametrize("count", [0, 1, 11, 12, 13, 61])
def test_a_symmetry_of_any_size_is_searched_whole(G, count, rng):
    a, b, turns = G.random(200, rng), G.random(200, rng), G.random(count, rng)
    each = a[:, None].angle_to(b[:, None] @ G.concatenate([G.identity(1), turns]))
    assert_close(ch.losses.geodesic(a, b, symmetry=turns), each.min(1))
    missing = G.concatenate([G.identity(1).power(np.nan, invalid="nan"), turns])
    assert np.isnan(ch.losses.geodesic(a, b, symmetry=missing)).all()
