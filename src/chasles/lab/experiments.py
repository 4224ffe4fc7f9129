"""The experiments. Derivatives are central differences, so that they are measured too."""

from __future__ import annotations

from collections.abc import Callable
from math import pi

import numpy as np

from .. import losses
from ..engine.arrays import Array
from ..groups.so3 import SO3
from ..motion.interpolation import interpolate
from ..motion.rates import velocity
from . import faulty
from .results import Check, Experiment


def _zyx(angles: Array) -> SO3:
    return SO3.from_euler(angles, "zyx", axes="intrinsic")


def _matrix_error(a: SO3, b: SO3) -> float:
    return float(abs(a.as_matrix() - b.as_matrix()).max())


def _central_differences(function: Callable[[Array], Array], directions: Array) -> Array:
    """Return the derivative at zero along each direction, one to a row."""
    step = 1e-6
    rows = [function(step * d) - function(-step * d) for d in directions]
    return np.reshape(rows, (len(rows), -1)) / (2 * step)


def round_trips() -> Experiment:
    """Convert a rotation to each representation and back."""
    base = SO3.from_matrix((SO3.about_z(0.3) @ SO3.about_y(0.5) @ SO3.about_x(0.2)).as_matrix())
    returned = {
        "Euler angles": _zyx(base.as_euler("zyx", axes="intrinsic")),
        "a quaternion": SO3.from_wxyz(base.as_wxyz()),
        "a rotation vector": SO3.from_rotvec(base.as_rotvec()),
    }
    return Experiment(
        "Round trips",
        "Rz(0.3) Ry(0.5) Rx(0.2) comes back unchanged from every representation.",
        [Check(f"error through {name}", 0, _matrix_error(base, r)) for name, r in returned.items()],
    )


def gimbal_lock() -> Experiment:
    """Measure the rank of the map from Euler angles to matrices at pitch 90°."""
    angles = np.array([0.3, pi / 2, 0.5])
    jacobian = _central_differences(lambda change: _zyx(angles + change).as_matrix(), np.eye(3))
    largest, middle, least = np.linalg.svd(jacobian, compute_uv=False)
    return Experiment(
        "Gimbal lock",
        "At zyx angles (0.3, pi/2, 0.5), yaw and roll turn about one axis, so the 9x3 Jacobian of "
        "the matrix has rank 2.",
        [
            Check("largest singular value", 2, largest, 1e-8),
            Check("middle singular value", 1.414, middle, 5e-4),
            Check("least singular value", 0, least, 1e-8),
        ],
    )


def slerp_against_nlerp() -> Experiment:
    """Compare spherical linear interpolation (Shoemake, 1985) with the normalised linear kind."""

    def error(method: str, t: float) -> float:
        between = interpolate(SO3.identity(), SO3.about_z(pi / 2), t, method)  # type: ignore[arg-type]
        return _matrix_error(between, SO3.about_z(t * pi / 2))

    return Experiment(
        "Slerp against nlerp",
        "From the identity to Rz(90 deg) both take one path, but only slerp keeps a steady speed.",
        [
            Check("slerp's error at 1/4", 0, error("geodesic", 0.25)),
            Check("nlerp's error at 1/4", 1.46e-2, error("nlerp", 0.25), 5e-5),
            Check("slerp's error at 1/2", 0, error("geodesic", 0.5)),
            Check("nlerp's error at 1/2", 0, error("nlerp", 0.5)),
        ],
    )


def unnormalised_quaternion() -> Experiment:
    """Measure the determinant of the matrix made from a quaternion of norm 2."""
    cases = [
        ("90 deg about z", 2 * SO3.about_z(pi / 2).as_wxyz(), 25),
        ("(1, 1, 1, 1)", np.ones(4), 37),
        ("the identity", np.array([2.0, 0, 0, 0]), 1),
    ]
    return Experiment(
        "Quaternion left unnormalised",
        "At norm 2, the usual formula for the matrix gives no rotation, and a test at the identity "
        "does not notice. SO3.from_wxyz normalises.",
        [
            Check(f"determinant for {name}", wrong, np.linalg.det(faulty.matrix_of_quaternion(q)))
            for name, q, wrong in cases
        ],
        tuple(
            Check(f"determinant for {name}", 1, np.linalg.det(SO3.from_wxyz(q).as_matrix()))
            for name, q, _ in cases
        ),
    )


def half_turn() -> Experiment:
    """Measure the derivatives of two losses and of the logarithm near a rotation by π."""

    def slope(loss: Callable[[SO3, SO3], Array], angle: float) -> float:
        return _central_differences(
            lambda d: loss(SO3.about_x(angle + d), SO3.identity()), [1]
        ).item()

    def ambient_slope(log: Callable[[Array], Array], angle: float) -> float:
        matrix = SO3.about_x(angle).as_matrix()
        return float(
            np.linalg.norm(_central_differences(lambda d: log(matrix + d), [SO3.hat([0, 0, 1])]))
        )

    def tangent_slope(angle: float) -> float:
        jacobian = _central_differences(
            lambda d: SO3.about_x(angle).plus(d, frame="body").log(), np.eye(3)
        )
        return float(np.linalg.norm(jacobian, 2))

    def log(matrix: Array) -> Array:
        return SO3.from_matrix(matrix).log()

    quarter, near = pi / 2, pi - 0.001
    textbook, squared = faulty.log_of_matrix, losses.geodesic_squared
    return Experiment(
        "Half turn",
        "Near a half turn about x, the chordal loss stalls, and the usual log blows up when the "
        "matrix moves along hat(z). The squared geodesic loss keeps its slope of twice the angle, "
        "and on the group the log's slope stays below pi/2.",
        [
            Check("chordal slope at pi/2", 4, slope(losses.chordal, quarter), 1e-6),
            Check("chordal slope at pi - 0.001", 0.004, slope(losses.chordal, near), 1e-6),
            Check("log's slope at pi/2", 1.57, ambient_slope(textbook, quarter), 0.005),
            Check("log's slope at pi - 0.001", 3141, ambient_slope(textbook, near), 0.5),
        ],
        (
            Check("squared geodesic slope at pi/2", 3.142, slope(squared, quarter), 5e-4),
            Check("squared geodesic slope at pi - 0.001", 6.281, slope(squared, near), 5e-4),
            # These two are (θ/2) cot(θ/2), and the last is (θ/2) / sin(θ/2).
            Check("log's slope at pi/2", 0.785, ambient_slope(log, quarter), 5e-4),
            Check("log's slope at pi - 0.001", 0.000785, ambient_slope(log, near), 5e-7),
            Check("log's steepest slope on the group there", 1.57, tangent_slope(near), 5e-4),
        ),
    )


def euler_interpolation() -> Experiment:
    """Measure how far linearly interpolated Euler angles stray from the geodesic."""
    first, last = np.array([[0, pi / 2 - 0.1, 0], [pi / 2, pi / 2 + 0.1, pi / 2]])
    a, b, t = _zyx(first), _zyx(last), np.linspace(0, 1, 1001)
    apart, geodesic = a.angle_to(b), interpolate(a, b, t)

    def measure(path: SO3, predictions: list[tuple[float, float]]) -> list[Check]:
        omega = velocity(t, path, frame="space")
        speed = np.linalg.norm(omega, axis=1)
        sweep = SO3.from_two_vectors(omega[:-1], omega[1:]).angle(degrees=True).sum()
        abreast = interpolate(a, b, a.angle_to(path) / apart)
        nearest = path[:, None].angle_to(geodesic).min(1)
        measured = {
            "highest speed": speed.max(),
            "lowest speed": speed.min(),
            "sweep of the axis, deg": sweep,
            "farthest from the geodesic abreast, deg": np.degrees(path.angle_to(abreast).max()),
            "farthest from the geodesic's nearest point, deg": np.degrees(nearest.max()),
        }
        pairs = zip(measured.items(), predictions, strict=True)
        return [Check(name, value, x, within) for (name, x), (value, within) in pairs]

    blend = faulty.blend_of_euler_angles(first, last, t)
    wrong = [(0.254, 5e-4), (0.2, 5e-4), (166, 0.5), (4.41, 0.005), (4.05, 0.005)]
    right = [(0.141, 5e-4), (0.141, 5e-4), (0, 1e-5), (0, 1e-10), (0, 1e-10)]
    return Experiment(
        "Euler angles interpolated linearly",
        "From zyx (0, pi/2 - 0.1, 0) to (pi/2, pi/2 + 0.1, pi/2), the speed looks smooth while the "
        "axis swings round and the path bulges. ch.interpolate goes straight. The point abreast is "
        "as far from the start.",
        [
            Check("angle between the ends, deg", 8.1, np.degrees(apart), 0.005),
            *measure(blend, wrong),
        ],
        tuple(measure(geodesic, right)),
    )


def run() -> list[Experiment]:
    """Run every experiment, in float64, and return each with its predictions and measurements.

    >>> [experiment.name for experiment in run() if experiment.passed][:2]
    ['Round trips', 'Gimbal lock']
    """
    return [
        round_trips(),
        gimbal_lock(),
        slerp_against_nlerp(),
        unnormalised_quaternion(),
        half_turn(),
        euler_interpolation(),
    ]
