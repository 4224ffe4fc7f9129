"""Davenport angles, short Euler sequences, frames from axes, swing and twist, and reduction."""

import itertools

import jax
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SO2, SO3
from chasles.formulas.euler import AXES, SEQUENCES
from tests.support.backends import as_numpy, assert_close
from tests.support.catalog import SINGULAR


def bases(offsets, rng):
    """Return axes whose last is the first, turned about the second by each offset."""
    first, second, _ = np.moveaxis(SO3.random(len(offsets), rng).as_matrix(), 1, 0)
    return np.stack([first, second, SO3.from_axis_angle(second, offsets).apply(first)], 1)


@pytest.mark.parametrize("axes", AXES)
def test_davenport_angles_agree_with_scipy(backend, axes, rng):
    basis, r = bases(rng.uniform(-3, 3, 40), rng) * [[2], [0.5], [7]], SO3.random(40, rng)
    expected = [
        Rotation.as_davenport(x.to_scipy(), b, axes, True) for x, b in zip(r, basis, strict=True)
    ]
    assert_close(r.as_davenport(backend(basis), axes=axes, degrees=True), expected, 1e-11)
    for count in (1, 2, 3):
        angles, rows = rng.normal(size=(5, count)), basis[0, :count]
        expected = Rotation.from_davenport(rows, axes, angles)
        assert_close(SO3.from_davenport(backend(angles), rows, axes=axes), expected)
    assert_close(SO3.from_davenport(0.3, [0, 0, 2], axes=axes), SO3.about_z(0.3))


@pytest.mark.parametrize("axes", AXES)
def test_davenport_angles_about_coordinate_axes_are_euler_s(axes, rng):
    r = SO3.concatenate([SO3.random(20, rng), SINGULAR[8:10]])
    for sequence in SEQUENCES:
        basis = np.eye(3)[["xyz".index(letter) for letter in sequence]]
        difference = r.as_davenport(basis, axes=axes) - r.as_euler(sequence, axes=axes)
        assert_close(np.sin(difference / 2), 0, 1e-13)


@pytest.mark.parametrize("axes", AXES)
def test_davenport_angles_are_exact_at_and_near_gimbal_lock(axes, dtype, rng):
    offsets = np.concatenate([[0, np.pi, np.pi / 2, 1e-9, -1e-9], rng.uniform(-3, 3, 200)])
    basis, angles = bases(offsets, rng).astype(dtype), rng.uniform(-3, 3, (2, 20, len(offsets), 3))
    locks = np.reshape([0, np.pi], (2, 1, 1)) + offsets * (1 if axes == "extrinsic" else -1)
    angles[..., 1] = locks + 10.0 ** -np.arange(20)[:, None] * rng.normal(size=len(offsets))
    r = SO3.from_davenport(angles.astype(dtype), basis, axes=axes)
    back = SO3.from_davenport(r.as_davenport(basis, axes=axes), basis, axes=axes)
    assert back.dtype == dtype
    assert back.angle_to(r).max() < 20 * np.finfo(dtype).eps


def test_davenport_gradients_for_the_axes(autodiff, rng):
    basis, r = bases([0.7], rng)[0], SO3.random(rng=rng)

    def round_trip(basis):
        return SO3.from_davenport(r.as_davenport(basis, axes="intrinsic"), basis, axes="intrinsic")

    assert_close(autodiff.gradient(lambda x: round_trip(x).log())(autodiff(basis)), 0, 1e-13)


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        ([[1, 0, 0], [-0.01, 1, 0], [0, 0, 1]], "right angles"),
        ([[1, 0, 0], [0, 1, 0], [0, 1, 1]], "right angles"),
        (np.diag([1, 0, 1]), "an axis is zero"),
        (np.eye(4, 3), r"the basis must have shape \(\.\.\., 3, 3\)"),
    ],
)
def test_refuses_what_are_no_davenport_axes(basis, message):
    with pytest.raises(ValueError, match=message):
        SO3.from_davenport([1, 2, 3], basis, axes="intrinsic")
    with pytest.raises(ValueError, match=message):
        SO3.identity().as_davenport(basis, axes="intrinsic")


@pytest.mark.parametrize("sequence", ["x", "z", "xy", "zx", "yx"])
def test_euler_sequences_of_one_or_two_axes(backend, sequence, rng):
    angles = rng.normal(size=(4, len(sequence)))
    for axes, letters in zip(AXES, (sequence.upper(), sequence), strict=True):
        expected = Rotation.from_euler(letters, angles)
        assert_close(SO3.from_euler(backend(angles), letters, axes=axes), expected)


def test_short_euler_sequences_need_their_number_of_angles():
    assert_close(SO3.from_euler(90, "z", axes="extrinsic", degrees=True), SO3.about_z(np.pi / 2))
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 1\), not \(3,\)"):
        SO3.from_euler([1, 2, 3], "z", axes="intrinsic")
    with pytest.raises(ValueError, match="sequence must be one of 'xy'"):
        SO3.from_euler([1, 2], "zz", axes="intrinsic")
    with pytest.raises(ValueError, match="sequence must be one of 'xyx'"):
        SO3.identity().as_euler("zy", axes="intrinsic")


@pytest.mark.parametrize(("i", "j"), list(itertools.permutations(range(3), 2)))
def test_a_frame_from_an_axis_and_a_plane(backend, i, j, rng):
    r, axis, other = SO3.concatenate([SO3.random(9, rng), SINGULAR]), "xyz"[i], "xyz"[j]
    u, v = r.apply(3 * np.eye(3)[i]), r.apply(np.eye(3)[j] - 2 * np.eye(3)[i])
    for plane in (axis + other, other + axis):
        assert_close(SO3.from_axes(**{plane: backend(v), axis: u}), r)


def test_from_axes_refuses_what_fixes_no_frame():
    with pytest.raises(ValueError, match="parallel"):
        SO3.from_axes(x=[1, 2, 3], xy=[-2, -4, -6])
    for names in (["x", "yz"], ["x", "y"], ["x"], ["x", "xy", "xz"]):
        with pytest.raises(TypeError, match="a plane that holds it"):
            SO3.from_axes(**dict.fromkeys(names, (1, 0, 0)))


def test_swing_and_twist_are_recovered_at_every_angle(backend, rng):
    axis, across, _ = SO3.random(rng=rng).as_matrix()
    angles = np.array([0, 1e-200, 1e-9, 1, 3, -2])
    swing, twist = (
        SO3.from_axis_angle(across, angles[:, None]),
        SO3.from_axis_angle(axis, [*angles, np.pi]),
    )
    found = backend.group(swing @ twist).swing_twist(5 * axis)
    assert_close(found[0], swing.broadcast_to((6, 7)))
    assert_close(found[1], twist.broadcast_to((6, 7)))
    tiny = backend.group(SO3.exp([1e-20, 0, 2e-20])).swing_twist([0, 0, 1])
    assert_close(SO3.stack(tiny).log(), [[1e-20, 0, 0], [0, 0, 2e-20]], 1e-35)


@pytest.mark.parametrize("axis", [[0, 0, 1], [0, 1, 0], [3, 0, -1]])
def test_swing_and_twist_of_half_turns(axis):
    swing, twist = SINGULAR.swing_twist(axis)
    assert_close(swing @ twist, SINGULAR)
    assert_close(twist.apply(axis) - axis, 0)
    assert_close(swing.log() @ axis, 0)


def test_reduce_agrees_with_scipy(backend, rng):
    r, left, right = SO3.random(30, rng), SO3.random(5, rng), SO3.random(7, rng)
    expected, *places = r.to_scipy().reduce(left.to_scipy(), right.to_scipy(), return_indices=True)
    own = backend.group(r).reshape(5, 6)
    assert_close(own.reduce(left, right).reshape(-1), expected)
    for found, place in zip(own.reduction_indices(left, right), places, strict=True):
        assert as_numpy(found).ravel().tolist() == place.tolist()
    assert_close(own.reduce(left).reshape(-1), r.to_scipy().reduce(left.to_scipy()))
    assert_close(
        r[0].reduce(right=backend.group(right)), r[0].to_scipy().reduce(right=right.to_scipy())
    )
    assert r.reduce() is r


def test_reduce_finds_the_disorientation_of_cubes(backend, dtype, rng):
    cube, r = ch.symmetry.octahedral(), SO3.random(2000, rng)
    reduced = backend.group(r, dtype).reduce(cube, cube)
    assert reduced.dtype == backend(0, dtype).dtype
    # Mackenzie's bound, and the same choice among the ties on every back end.
    assert 60 < reduced.angle(degrees=True).max() < 62.8
    assert_close(reduced, r.reduce(cube, cube), 1e-5)
    assert_close(reduced.angle(), ch.losses.geodesic(r, SO3.identity(), symmetry=cube), 1e-5)


def test_reduce_in_the_plane_and_under_transforms():
    square = SO2.from_angle([0, 90, 180, 270], degrees=True)

    def rest(angle):
        return SO2.from_angle(angle, degrees=True).reduce(square).as_angle(degrees=True)

    angles = np.array([100.0, -170, 44])
    for found in (
        rest(angles),
        jax.jit(jax.vmap(rest))(angles),
        torch.vmap(rest)(torch.tensor(angles)),
    ):
        assert_close(found, [10, 10, 44], 1e-12)


def test_reduce_refuses_what_is_no_set_and_passes_nan_on():
    for shape in (0, (2, 2)):
        with pytest.raises(ValueError, match="flat set"):
            SO3.identity().reduce(SO3.identity(shape))
    with pytest.raises(TypeError, match="expected an SO3"):
        SO3.identity().reduce(right=SO2.identity())
    assert np.isnan(SO3.identity().reduce(SO3.about_x([np.nan, 0], invalid="nan")).angle())
