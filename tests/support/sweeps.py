"""Worst errors against mpmath, in units of eps, relative to the largest entry of the result."""

from functools import cache, partial

import mpmath as mp
import numpy as np

import chasles as ch
from chasles import SE2, SE3, SO2, SO3, Sim3

from . import exact as x
from .backends import BACKENDS, as_numpy
from .exact import exact

EULER = [
    (a + b + c, axes)
    for a in "xyz"
    for b in "xyz"
    for c in "xyz"
    for axes in ("intrinsic", "extrinsic")
    if a != b != c
]


def angles(dtype, density):
    """Zero, then log scales towards zero and towards a half turn, and even steps between."""
    eps, tiny = np.finfo(dtype).eps, np.finfo(dtype).tiny
    return np.concatenate(
        [
            [0],
            np.geomspace(float(tiny / eps), float(eps), density // 2),
            np.geomspace(float(eps), 1, density),
            np.linspace(1, 3, density),
            np.pi - np.geomspace(0.5, 8 * float(eps), density),
        ]
    )


def twists(dtype, density, beyond_half_turn=False):
    sweep = angles(dtype, density)
    if beyond_half_turn:
        sweep = np.concatenate([sweep, np.linspace(np.pi, 4.5, density)])
    axes, linear = np.random.default_rng(density).normal(size=(2, len(sweep), 3))
    axes *= (sweep / np.linalg.norm(axes, axis=1))[:, None]
    return np.hstack([axes, linear]).astype(dtype)


def worst(actual, expected, dtype):
    errors = [
        abs(exact(a) - e).max() / (abs(e).max() or 1)
        for a, e in zip(as_numpy(actual), expected, strict=True)
    ]
    return np.max(np.array(errors, float)) / float(np.finfo(dtype).eps)


def _pose(row):
    return SE3.from_parts(SO3.from_wxyz(row[..., :4]), row[..., 4:])


def _as_poses(xi):
    return np.array([[*x.quaternion_of_rotvec(exact(row[:3])), *row[3:]] for row in xi], xi.dtype)


def _planar(xi):
    return np.column_stack([np.hypot.reduce(xi[:, :3], 1) * np.sign(xi[:, 3]), xi[:, 4:]])


def _se2_exp(xi):
    return x.se3_exp(np.array([0 * xi[0], 0, *xi, 0]))[:2, [0, 1, 3]]


def _se2_log(row):
    return x.se3_log(np.array([mp.cos(row[0] / 2), 0, 0, mp.sin(row[0] / 2), *row[1:], 0]))[2:5]


def _se2_from(row):
    return SE2.from_parts(SO2.from_angle(row[:, 0]), row[:, 1:])


def _with_log_scales(xi):
    """Add log scales that vanish with the angle, at times faster or slower, and some large ones."""
    rng, angle = np.random.default_rng(len(xi)), np.hypot.reduce(xi[:, :3], 1)
    sigma = np.minimum(angle * rng.choice([0, 1e-3, 0.3, 1, 1, 1e3], len(xi)), 3)
    sigma[1::4] = rng.uniform(0, 7, len(sigma[1::4]))
    return np.column_stack([xi, sigma * rng.choice([-1, 1], len(xi))])


def _as_similarities(xi):
    return np.column_stack([_as_poses(xi), np.exp(_with_log_scales(xi)[:, 6])])


def _sim3_log(row):
    return Sim3.from_parts(SO3.from_wxyz(row[..., :4]), row[..., 4:7], row[..., 7]).log()


def _exp_matrix(v):
    return x.matrix_of_quaternion(x.quaternion_of_rotvec(v))


# Each case: whether it goes beyond a half turn, its inputs from twists, ours, and the exact one.
VALUES = {
    "SO3 exp": (True, lambda xi: xi[:, :3], lambda v: SO3.exp(v).as_matrix(), _exp_matrix),
    "SO3 log": (
        False,
        lambda xi: _as_poses(xi)[:, :4],
        lambda q: SO3.from_wxyz(q).log(),
        x.rotvec_of_quaternion,
    ),
    "SE3 exp": (True, np.array, lambda xi: SE3.exp(xi).as_matrix()[..., :3, :], x.se3_exp),
    "SE3 log": (False, _as_poses, lambda row: _pose(row).log(), x.se3_log),
    "SE2 exp": (True, _planar, lambda xi: SE2.exp(xi).as_matrix()[:, :2], _se2_exp),
    "SE2 log": (False, _planar, lambda row: _se2_from(row).log(), _se2_log),
    "Sim3 exp": (
        True,
        _with_log_scales,
        lambda xi: Sim3.exp(xi).as_matrix()[..., :3, :],
        x.sim3_exp,
    ),
    "Sim3 log": (False, _as_similarities, _sim3_log, x.sim3_log),
}


def _jacobian(ad, side, inverted, xi):
    jacobian = x.jacobian_series(ad(xi if side == "left" else -xi))
    return x.inverse(jacobian) if inverted else jacobian


VALUES |= {
    f"{G.__name__} {side}_jacobian{inverted}": (
        not inverted,
        inputs,
        getattr(G, f"{side}_jacobian{inverted}"),
        partial(_jacobian, ad, side, inverted),
    )
    for G, inputs, ad in [
        (SO3, lambda xi: xi[:, :3], x.hat),
        (SE2, _planar, x.ad_se2),
        (SE3, np.array, x.ad_se3),
        (Sim3, _with_log_scales, x.ad_sim3),
    ]
    for side in ("left", "right")
    for inverted in ("", "_inv")
}


@cache
def _values(name, dtype, density):
    beyond, prepare, _, reference = VALUES[name]
    inputs = prepare(twists(dtype, density, beyond)).astype(dtype)
    return inputs, [reference(exact(row)) for row in inputs]


def value_error(name, dtype, density, backend=BACKENDS["numpy"]):
    inputs, expected = _values(name, dtype, density)
    return worst(VALUES[name][2](backend(inputs, dtype)), expected, dtype)


@cache
def _written_as(source, dtype, density):
    decode, encode = x.REPRESENTATIONS[source]
    rotations = [x.quaternion_of_rotvec(exact(row[:3])) for row in twists(dtype, density)]
    inputs = np.array([encode(q) for q in rotations]).astype(float).astype(dtype)
    return inputs, [decode(exact(row)) for row in inputs]


def conversion_error(source, target, dtype, density, backend=BACKENDS["numpy"]):
    inputs, rotations = _written_as(source, dtype, density)
    expected = [x.REPRESENTATIONS[target][1](q if q[0] > 0 else -q) for q in rotations]
    return worst(ch.convert(backend(inputs, dtype), source, target), expected, dtype)


def euler_errors(sequence, axes, dtype, density, backend=BACKENDS["numpy"]):
    """Return the errors from and to Euler angles, with the middle one swept to both locks."""
    middle = angles(dtype, density) - (0 if sequence[0] == sequence[2] else np.pi / 2)
    triples = np.random.default_rng(density).uniform(-np.pi, np.pi, (len(middle), 3))
    triples[:, 1] = middle
    triples = triples.astype(dtype)
    r = SO3.from_euler(backend(triples, dtype), sequence, axes=axes)
    given = [x.matrix_of_euler(exact(row), sequence, axes) for row in triples]
    stored = [x.matrix_of_quaternion(exact(q)) for q in as_numpy(r.as_wxyz())]
    found = as_numpy(r.as_euler(sequence, axes=axes))
    rebuilt = np.array([x.matrix_of_euler(exact(row), sequence, axes) for row in found])
    return worst(r.as_matrix(), given, dtype), worst(rebuilt.astype(float), stored, dtype)


def nearest_error(dtype, density):
    """Return the error times (σ₂ ± σ₃) / σ₁, the reciprocal of the problem's condition number."""
    rng, errors = np.random.default_rng(density), []
    for gap in np.geomspace(1e3 * float(np.finfo(dtype).eps), 1, density):
        for singular in ([1, gap, gap / 3], [1, 1, gap - 1], [1, 0.5, (gap - 1) / 2], [1, 1, gap]):
            u, v = SO3.random(2, rng).as_matrix()
            m = (u * singular @ v * 10 ** rng.uniform(-20, 20)).astype(dtype)
            left, values, right = mp.svd_r(mp.matrix(exact(m).tolist()))
            sign = mp.sign(mp.det(left * right))
            expected = np.array((left * mp.diag([1, 1, sign]) * right).tolist())
            error = worst([SO3.nearest(m).as_matrix()], [expected], dtype)
            errors.append(error * min(1, float((values[1] + sign * values[2]) / values[0])))
    # Near a rotation all singular values tie, which is the hardest case for an iteration.
    matrices, rotations = _written_as("matrix", dtype, density)
    expected = [x.matrix_of_quaternion(q) for q in rotations]
    return np.max([*errors, worst(SO3.nearest(matrices).as_matrix(), expected, dtype)])


def _squared_loss(q):
    return ch.losses.geodesic_squared(SO3.from_wxyz(q), SO3.identity())


DERIVATIVES = {
    **{name: VALUES[name] for name in VALUES if name.endswith(("3 exp", "3 log"))},
    "SO3 log of a matrix": (
        False,
        lambda xi: np.array([_exp_matrix(exact(row[:3])).ravel() for row in xi]).astype(float),
        lambda m: SO3.from_matrix(m.reshape(*m.shape[:-1], 3, 3)).log(),
        lambda m: x.rotvec_of_quaternion(x.quaternion_of_matrix(m.reshape(3, 3))),
    ),
    "squared geodesic loss": (
        False,
        VALUES["SO3 log"][1],
        _squared_loss,
        lambda q: x.norm(x.rotvec_of_quaternion(q)) ** 2,
    ),
}


@cache
def _derivatives(name, dtype, density):
    beyond, prepare, _, reference = DERIVATIVES[name]
    sweep = twists(dtype, density, beyond)
    # Differences cannot resolve the smallest angles, where the derivatives are those at zero.
    size = abs(sweep[:, :3]).max(1)
    inputs = prepare(sweep[(size == 0) | (size > 1e-18)]).astype(dtype)
    pairs = [x.first_and_second_derivatives(reference, exact(row)) for row in inputs]
    return inputs, *zip(*pairs, strict=True)


def derivative_errors(name, dtype, density, backend):
    """Return the errors of the first and second derivatives."""
    inputs, first, second = _derivatives(name, dtype, density)
    outputs, size = first[0].shape
    # Every entry of the derivatives comes from its own copy of the input, in one batch.
    copies = np.broadcast_to(inputs[:, None, None], (len(inputs), outputs, size, size))
    pick_output, pick_input = backend(np.eye(outputs)[:, None], dtype), backend(np.eye(size), dtype)

    def entries(copies):
        return DERIVATIVES[name][2](copies).reshape(*copies.shape[:-1], -1) * pick_output

    gradient = backend.gradient(entries)
    hessian = backend.gradient(lambda copies: gradient(copies) * pick_input)
    copies = backend(copies, dtype)
    # At zero the loss's exact gradient is zero, and its differences are not quite.
    first = [np.where(abs(row) < 1e-50, 0, row) for row in first]
    return worst(gradient(copies)[:, :, 0], first, dtype), worst(hessian(copies), second, dtype)
