"""The mean of exp(-qᵀDq) over unit quaternions, and its moments.

It is the inverse Laplace transform of det(zI + D)^(-1/2) at 1 (Kume and Wood, 2005). If the least
eigenvalue of D is zero, all singularities lie on the negative real axis however large the others
are, so one fixed contour serves. That is Talbot's, with the constants of Trefethen, Weideman and
Schmelzer, "Talbot quadratures and rational approximations" (2006). The determinant is a polynomial
in D, so its derivatives do not mind equal eigenvalues.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from ...engine.graph import Scalar
from ...engine.scalars import select, sign, sqrt, variation
from ..linear import Mat, Vec
from ..symmetric import symmetric

# The error falls as 3.89⁻ⁿ, and rounding grows as 1.19ⁿ. Half of the nodes mirror the others.
_NODES = 28


@dataclass(frozen=True)
class _Complex:
    real: Scalar
    imag: Scalar

    def __add__(self, shift: Scalar) -> _Complex:
        return _Complex(self.real + shift, self.imag)

    def __neg__(self) -> _Complex:
        return _Complex(-self.real, -self.imag)

    def __mul__(self, other: _Complex | complex) -> _Complex:
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return _Complex(a * c - b * d, a * d + b * c)

    def reciprocal(self) -> _Complex:
        scale = 1 / (self.real * self.real + self.imag * self.imag)
        return _Complex(self.real * scale, -self.imag * scale)

    def root(self) -> _Complex:
        """Return the principal square root."""
        x, y = self.real, self.imag
        larger = sqrt((sqrt(x * x + y * y) + abs(x)) / 2)
        smaller = y / (2 * larger)
        return _Complex(*select(x < 0, (abs(smaller), larger * sign(y)), (larger, smaller)))


def _contour() -> Iterator[tuple[complex, complex]]:
    """Yield the nodes above the real axis, and their weights. Sums take the imaginary part."""
    for k in range(_NODES // 2):
        angle = (2 * k + 1) * math.pi / _NODES
        x = 0.6407 * angle
        z = _NODES * complex(0.5017 * angle / math.tan(x) - 0.6122, 0.2645 * angle)
        slope = complex(0.5017 * (1 / math.tan(x) - x / math.sin(x) ** 2), 0.2645)
        yield z, 2 * cmath.exp(z) * slope


def _integrand(z: complex, eigenvalues: Vec) -> _Complex:
    # A product of two factors turns by less than a whole turn, so its negative meets no cut.
    a, b, c, d = (_Complex(z.real, z.imag) + x for x in eigenvalues)
    return -((-(a * b)).root() * (-(c * d)).root()).reciprocal()


def _minor(m: Mat, rows: tuple[int, ...], columns: tuple[int, ...]) -> Scalar:
    if not rows:
        return 1.0
    return sum(
        (-1) ** k * m[rows[0]][j] * _minor(m, rows[1:], columns[:k] + columns[k + 1 :])
        for k, j in enumerate(columns)
    )


def normalizer(d: Mat, eigenvalues: Vec) -> tuple[Scalar, Scalar]:
    """Return the mean of exp(-qᵀDq), and the mean of qᵀDq under that density.

    The eigenvalues give the values, and only D the derivatives.
    """
    changes = [
        variation(sum(_minor(d, some, some) for some in combinations(range(4), size)))
        for size in range(1, 5)
    ]
    total: Scalar = 0.0
    first_moment: Scalar = 0.0
    for z, weight in _contour():
        change = _Complex(0.0, 0.0)
        for coefficient in changes:
            change = change * z + coefficient
        value = _integrand(z, eigenvalues)
        term = value * (change * value * value + 1.0).root().reciprocal()
        total, first_moment = (
            total + (term * weight).imag,
            first_moment + (term * (weight * z)).imag,
        )
    return total, 1 - first_moment / total


def moments(eigenvalues: Vec) -> tuple[Vec, Mat]:
    """Return the means of qᵢ² and of qᵢ² qⱼ², for a diagonal D."""
    total: Scalar = 0.0
    second, fourth = Vec.zero(4), Mat.zero(4, 4)
    for z, weight in _contour():
        term = _integrand(z, eigenvalues) * weight
        poles = [(_Complex(z.real, z.imag) + x).reciprocal() for x in eigenvalues]
        total += term.imag
        second += Vec.rebuilt((term * a).imag for a in poles)
        fourth += Mat.rebuilt([(term * a * b).imag for b in poles] for a in poles)
    fourth = Mat.rebuilt(
        [x * (3 if i == j else 1) for j, x in enumerate(fourth[i])] for i in range(4)
    )
    return second * (0.5 / total), symmetric(fourth) * (0.25 / total)
