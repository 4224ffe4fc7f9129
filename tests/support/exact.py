"""Textbook formulas in mpmath, on object arrays. They share nothing with the library."""

import mpmath as mp
import numpy as np

mp.mp.dps = 130


def exact(x):
    return np.frompyfunc(lambda v: mp.mpf(float(v)), 1, 1)(np.asarray(x))


def norm(v):
    return mp.sqrt((v * v).sum())


def eye(n):
    return exact(np.eye(n))


def hat(v):
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]]) * mp.mpf(1)


def inverse(m):
    return np.array((mp.matrix(m.tolist()) ** -1).tolist())


def jacobian_series(ad):
    """Sum adⁿ / (n + 1)!."""
    total = term = eye(len(ad))
    columns = ad.T.tolist()
    for n in range(2, 200):
        term = np.array([[mp.fdot(row, x) / n for x in columns] for row in term.tolist()])
        total = total + term
        if abs(term).max() < 1e-25:
            return total
    raise AssertionError("the series did not converge")


def ad_se3(xi):
    return np.block([[hat(xi[:3]), 0 * eye(3)], [hat(xi[3:]), hat(xi[:3])]])


def ad_se2(xi):
    return np.array([[0, 0, 0], [xi[2], 0, -xi[0]], [-xi[1], xi[0], 0]]) * mp.mpf(1)


def so3_jacobian(v):
    angle, k = norm(v), hat(v)
    with mp.extraprec(-2 * min(0, mp.mag(angle)) if angle else 0):
        third = (angle - mp.sin(angle)) / angle**3 if angle else mp.mpf(1) / 6
    return eye(3) + k * (mp.sinc(angle / 2) ** 2 / 2) + k @ k * third


def quaternion_of_rotvec(v):
    return np.array([mp.cos(norm(v) / 2), *(v * mp.sinc(norm(v) / 2) / 2)])


def rotvec_of_quaternion(q):
    q = q if q[0] >= 0 else -q
    return q[1:] * (2 * mp.atan2(norm(q[1:]), q[0]) / norm(q[1:]) if norm(q[1:]) else 2 / q[0])


def matrix_of_quaternion(q):
    q = q / norm(q)
    return eye(3) + hat(q[1:]) * (2 * q[0]) + 2 * hat(q[1:]) @ hat(q[1:])


def quaternion_of_matrix(m):
    """Project by Newton's polar iteration, then read off the quaternion."""
    for _ in range(6):
        cofactors = np.array([np.cross(m[i - 2], m[i - 1]) for i in range(3)])
        m = (m + cofactors / (m[0] @ cofactors[0])) / 2
    skew = np.array([m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]])
    if m.trace() > 0:
        q = np.array([1 + m.trace(), *skew])
    else:
        i = m.diagonal().argmax()
        q = np.array([skew[i], *(m + m.T + eye(3) * (1 - m.trace()))[i]])
    return q / norm(q)


def quaternion_of_6d(x):
    first = x[:3] / norm(x[:3])
    second = x[3:] - first * (first @ x[3:])
    second = second / norm(second)
    return quaternion_of_matrix(np.array([first, second, np.cross(first, second)]).T)


def matrix_of_euler(angles, sequence, axes):
    turns = [
        matrix_of_quaternion(quaternion_of_rotvec(eye(3)["xyz".index(letter)] * angle))
        for letter, angle in zip(sequence, angles, strict=True)
    ]
    a, b, c = turns if axes == "intrinsic" else turns[::-1]
    return a @ b @ c


def se3_exp(xi):
    """Return the top three rows of the matrix."""
    rotation = matrix_of_quaternion(quaternion_of_rotvec(xi[:3]))
    return np.column_stack([rotation, so3_jacobian(xi[:3]) @ xi[3:]])


def se3_log(quaternion_and_translation):
    omega = rotvec_of_quaternion(quaternion_and_translation[:4])
    return np.array([*omega, *inverse(so3_jacobian(omega)) @ quaternion_and_translation[4:]])


def ad_sim3(xi):
    m = 0 * eye(7)
    m[:6, :6], m[3:6, 6] = ad_se3(xi[:6]), -xi[3:6]
    m[3:6, 3:6] += eye(3) * xi[6]
    return m


def _sim3_shifting(omega, sigma):
    """Apply (exp(z) - 1) / z to the eigenvalues σ and σ ± iθ of σ I + ω̂."""
    angle = norm(omega)
    along, across = (mp.expm1(z) / z if z else mp.mpf(1) for z in (sigma, mp.mpc(sigma, angle)))
    k = hat(omega / angle if angle else omega)
    return eye(3) * along + k * across.imag + k @ k * (along - across.real)


def sim3_exp(xi):
    """Return the top three rows of the matrix."""
    linear = matrix_of_quaternion(quaternion_of_rotvec(xi[:3])) * mp.exp(xi[6])
    return np.column_stack([linear, _sim3_shifting(xi[:3], xi[6]) @ xi[3:6]])


def sim3_log(row):
    """Take a quaternion, a translation and a scale."""
    omega, sigma = rotvec_of_quaternion(row[:4]), mp.log(row[7])
    return np.array([*omega, *inverse(_sim3_shifting(omega, sigma)) @ row[4:7], sigma])


def _axis_angle(q):
    v = rotvec_of_quaternion(q)
    return np.array([*(v / norm(v) if norm(v) else eye(3)[0]), norm(v)])


# Each representation's way to a unit quaternion, and back.
REPRESENTATIONS = {
    "matrix": (quaternion_of_matrix, matrix_of_quaternion),
    "wxyz": (lambda q: q / norm(q), lambda q: q),
    "rotvec": (quaternion_of_rotvec, rotvec_of_quaternion),
    "axis-angle": (lambda x: quaternion_of_rotvec(x[:3] * x[3] / norm(x[:3])), _axis_angle),
    "mrp": (
        lambda p: np.array([1 - p @ p, *(2 * p)]) / (1 + p @ p),
        lambda q: q[1:] / (1 + q[0]) if q[0] >= 0 else -q[1:] / (1 - q[0]),
    ),
    "6d-columns": (quaternion_of_6d, lambda q: matrix_of_quaternion(q).T.ravel()[:6]),
}


def first_and_second_derivatives(function, x):
    """Differentiate by central differences, with a step far below any float's resolution."""
    h, n = mp.mpf(10) ** -30, len(x)
    steps, centre = eye(n) * h, np.ravel(function(x))
    ahead, behind = ([np.ravel(function(x + s * step)) for step in steps] for s in (1, -1))
    first = np.array([(a - b) / (2 * h) for a, b in zip(ahead, behind, strict=True)]).T
    second = np.empty((len(centre), n, n), object)
    for i in range(n):
        for j in range(i + 1):
            both = np.ravel(function(x + steps[i] + steps[j]))
            second[:, i, j] = second[:, j, i] = (both - ahead[i] - ahead[j] + centre) / h**2
    return first, second
