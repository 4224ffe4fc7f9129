"""Log densities on SO3 in many digits, by other routes than the library's."""

import mpmath as mp


def _matrix(q):
    w, x, y, z = (mp.mpf(float(part)) for part in q)
    return mp.matrix(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
        ]
    ) / (w * w + x * x + y * y + z * z)


def fisher_log_densities(f, quaternions):
    """Integrate two Bessel functions of the signed singular values, after Wood (1993)."""
    with mp.workdps(24):
        f = mp.matrix(f.astype(float).tolist())
        c, b, a = sorted(mp.svd_r(f, compute_uv=False))
        c = -c if mp.det(f) < 0 else c

        def scaled_bessel(x):
            return mp.besseli(0, x) * mp.exp(-x)

        def integrand(u):
            bessels = scaled_bessel((a - b) * u) * scaled_bessel((a + b) * (1 - u))
            return bessels * mp.exp(-2 * (b + c) * u)

        cuts = [mp.mpf(8) ** -k for k in range(1, 10) if 8**k < 8 * (a + b)]
        points = sorted([0, 0.5, 1, *cuts, *(1 - x for x in cuts)])
        constant = a + b + c + mp.log(mp.quad(integrand, points, method="gauss-legendre"))
        return [float(mp.fdot(f, _matrix(q)) - constant) for q in quaternions]


def heat_log_density(sigma, q):
    """Sum the defining series, or many of its Poisson images where it would cancel to nothing."""
    with mp.workdps(120):
        t, angle = (
            mp.mpf(float(sigma)) ** 2,
            2 * mp.atan2(mp.norm(q[1:].tolist()), abs(float(q[0]))),
        )
        angle = max(angle, mp.mpf(10) ** -40)
        if sigma >= 0.2:
            halves = [degree + mp.mpf(0.5) for degree in range(150)]
            terms = [2 * h * mp.exp((0.25 - h * h) * t / 2) * mp.sin(h * angle) for h in halves]
        else:
            scale = mp.sqrt(2 * mp.pi) * t**-1.5 * mp.exp(t / 8)
            images = {k: angle + 2 * mp.pi * k for k in range(-4, 5)}
            terms = [(-1) ** k * scale * x * mp.exp(-x * x / (2 * t)) for k, x in images.items()]
        return float(mp.log(mp.fsum(terms) / mp.sin(angle / 2)))
