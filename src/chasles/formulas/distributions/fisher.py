"""The matrix Fisher distribution, worked out as the Bingham distribution of its quaternions.

The formulas are for float64: at a concentration of 10⁶, float32 cannot resolve the eigenvalues.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ...engine.errors import one_of
from ...engine.graph import Condition, Scalar
from ...engine.repetition import repeat
from ...engine.scalars import log, maximum, not_, require, select, sqrt, stop_gradient, variation
from ..element import FRAMES
from ..linear import Mat, Vec
from ..projection import davenport, jacobi
from ..quaternion import Quat
from ..so3 import Rotation3
from ..symmetric import diagonal_matrix, solve, symmetric, transformed
from . import rejection
from .normalizer import moments, normalizer

# Not far beyond this, rounding alone decides where along a ridge the density is high.
_LARGEST = 1e12
_LEAST_SCATTER = 1 / _LARGEST
_MOST_NEWTON_STEPS = 50.0


class Bingham(NamedTuple):
    """The density exp(-xᵀDx) / normalizer, where x = axes q. D is diagonal but for derivatives."""

    axes: Mat
    d: Mat
    log_normalizer: Scalar

    def log_density(self, r: Rotation3) -> Scalar:
        x = self.axes @ r.q.vec
        return -(x.dot(self.d @ x) / x.squared_norm()) - self.log_normalizer


def _eigensystem(m: Mat) -> tuple[Mat, Mat]:
    """Return axes as rows, that of the largest eigenvalue first, and the matrix along them.

    The axes have no derivative, which would be infinite at equal eigenvalues. The matrix has all.
    """
    fixed = m.mapped(stop_gradient)
    scale = maximum(fixed.flat().largest(), 1e-100)
    rotated, vectors = jacobi(fixed * (1 / scale))
    pairs = [Vec(rotated[i][i], *vectors[i]) for i in range(4)]
    for i in range(1, 4):
        pairs[0], pairs[i] = select(
            pairs[i][0] > pairs[0][0], (pairs[i], pairs[0]), (pairs[0], pairs[i])
        )
    axes = Mat.rebuilt(pair[1:].renormalized() for pair in pairs)
    return axes, transformed(m, axes)


def _diagonal(m: Mat) -> Vec:
    return Vec.rebuilt(stop_gradient(m[i][i]) for i in range(len(m)))


def _split(m: Mat, scale: Scalar) -> tuple[Mat, Mat]:
    """Split entries of at most `scale` into high parts, whose products are exact, and the rest.

    The high parts are multiples of about 2⁻²² of the scale (Ozaki and others, 2012).
    """
    large = scale * 2.0**31
    high = m.mapped(lambda x: (x + large) - large)
    return high, m - high


def _shifted_along(axes: Mat, f: Mat, shift: Scalar) -> Mat:
    """Return shift I - K along the axes, with its small entries right to their own size.

    They are differences of large numbers, so the leading bits are multiplied apart, and exactly.
    """
    scale = maximum(f.flat().largest(), abs(shift))
    parts = zip(_split(f, scale), _split(Mat([shift]), scale), strict=True)
    high, low = (Mat.identity(4) * s[0][0] - davenport(m) for m, s in parts)
    coarse, fine = _split(axes, 1.0)
    small = fine @ high + axes @ low
    return symmetric((coarse @ high + small) @ axes.T)


def _standard_form(f: Mat) -> tuple[Mat, Mat, Vec]:
    """Return the axes, D, and its eigenvalues, of which the first is zero."""
    axes, k = _eigensystem(davenport(f))
    d = _shifted_along(axes, f.mapped(stop_gradient), stop_gradient(k[0][0]))
    d = d - Mat.identity(4) * d[0][0] - k.mapped(variation)
    # Rounding may have put a tied eigenvalue ahead of the first. The contour leaves room for that.
    return axes, d, Vec(0.0, *(select(x < -1e-3, -1e-3, x) for x in _diagonal(d)[1:]))


def checked(f: Mat) -> Mat:
    require(f.flat().is_finite() & (f.flat().largest() <= _LARGEST), "f has an entry above 1e12")
    return f


def as_standard(f: Mat) -> tuple[Mat, Mat, Scalar]:
    axes, d, eigenvalues = _standard_form(f)
    return axes, d, log(normalizer(d, eigenvalues)[0])


def log_density(f: Mat, r: Rotation3) -> Scalar:
    return Bingham(*as_standard(f)).log_density(r)


def entropy(f: Mat) -> Scalar:
    total, energy = normalizer(*_standard_form(f)[1:])
    return log(total) + energy


def score(f: Mat, r: Rotation3, frame: str) -> Vec:
    one_of("frame", frame, FRAMES)
    back = r.matrix().T
    return Rotation3.vee(back @ f if frame == "body" else f @ back) * 2


def as_bingham(f: Mat, order: str) -> Mat:
    def reordered(m: Mat) -> Mat:
        return Mat.rebuilt(Quat.rebuilt(row).in_order(order) for row in m).T

    return reordered(reordered(davenport(f)))


def from_bingham(a: Mat, order: str) -> Mat:
    """Invert `as_bingham`, by projecting onto its nine orthogonal matrices of squared norm 4."""
    units = (as_bingham(Mat.square(Vec.axis(i, 9).entries), order) for i in range(9))
    require(a.flat().is_finite(), "the matrix is not finite")
    return checked(Mat.square([a.flat().dot(unit.flat()) / 4 for unit in units]))


def envelope(f: Mat) -> tuple[Mat, Vec, Scalar]:
    """Fit the angular central Gaussian of Kent, Ganeiber and Mardia (2018) around the density.

    Its parameter b solves Σ 1 / (b + 2λ) = 1, though any b up to 4 gives exact samples.
    """
    axes, _, eigenvalues = _standard_form(f)
    b: Scalar = 1.0
    for _ in range(4):
        terms = Vec.rebuilt(1 / (b + 2 * x) for x in eigenvalues)
        b += sum(terms) * (sum(terms) - 1) / terms.squared_norm()
    return axes, eigenvalues, b


def sample(axes: Mat, eigenvalues: Vec, b: Scalar, seeds: Vec) -> Rotation3:
    spreads = [1 / sqrt(1 + 2 * x / b) for x in eigenvalues]

    def propose(normals: Vec) -> tuple[Rotation3, Scalar]:
        x = Vec.rebuilt(n * s for n, s in zip(normals, spreads, strict=True)).normalized()
        energy = eigenvalues.dot(Vec.rebuilt(a * a for a in x))
        return Rotation3.rebuilt(x), 2 * log((b + 2 * energy) / 4) + (4 - b) / 2 - energy

    return Rotation3.rebuilt(axes.T @ rejection.draw(seeds, propose).q.vec).renormalized()


def scatter_terms(r: Rotation3, weight: Scalar) -> Mat:
    q = r.q.vec
    # A weight of zero hides a missing sample.
    q = select((weight <= 0) & not_(q.is_finite()), Vec.axis(0, 4), q)
    return symmetric(q.outer(q * (weight / q.squared_norm())))


def _covariance_of_squares(second: Vec, fourth: Mat) -> Mat:
    return Mat.rebuilt(row[1:] for row in (fourth - second.outer(second)).rows[1:])


def fitted(scatter: Mat) -> Mat:
    """Find the f under which qqᵀ has this mean, which maximises the likelihood."""
    axes, along = _eigensystem(scatter * (1 / scatter.trace()))
    wanted = _diagonal(along)
    is_flat: Condition = False
    for x in wanted:
        is_flat = is_flat | (x < _LEAST_SCATTER)
    require(
        not_(is_flat), "the samples do not spread about all three axes, so f would be too large"
    )

    def newton_step(last: Vec) -> tuple[Vec, Condition]:
        second, fourth = moments(Vec(0.0, *last))
        step = solve(_covariance_of_squares(second, fourth), (second - wanted)[1:])
        relative = Vec.rebuilt(dx / (1 + x) for dx, x in zip(step, last, strict=True))
        return Vec.rebuilt(maximum(0.0, x) for x in last + step), relative.largest() > 1e-8

    # The start is exact in the limit of a narrow distribution.
    start = Vec.rebuilt(0.5 / x - 0.5 / wanted[0] for x in wanted[1:])
    eigenvalues = Vec(0.0, *repeat(newton_step, start, _MOST_NEWTON_STEPS))

    # The derivative, by the implicit function theorem. Only the diagonal entries are coupled.
    second, fourth = moments(eigenvalues)
    change = along.mapped(variation)
    covariance = _covariance_of_squares(second, fourth)
    diagonal = Vec(0.0, *solve(covariance, Vec.rebuilt(change[i][i] for i in (1, 2, 3))))
    turning = Mat.rebuilt(
        [0.0 if i == j else change[i][j] / (2 * fourth[i][j]) for j in range(4)] for i in range(4)
    )
    a = transformed(diagonal_matrix(diagonal - eigenvalues) + turning, axes.T)
    # Samples that hold NaN give NaN, and no error.
    is_known = scatter.flat().is_finite()
    return from_bingham(select(is_known, a, Mat.zero(4, 4)), "wxyz") * select(
        is_known, 1.0, math.nan
    )
