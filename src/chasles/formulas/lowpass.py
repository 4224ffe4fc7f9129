"""A low-pass filter without phase shift, for uneven times: the cubic smoothing spline.

Its gain is 1 / (1 + (f / f₀)⁴), like that of a second-order Butterworth filter run both ways. It is
computed as Fraser and Potter's two-filter smoother (IEEE Trans. Autom. Control 14(4), 1969) in
information form, which needs no guess at the ends. The state is a correction to the sample and the
slope, so only the steps between samples enter. Time is in units of 1 / (2π f₀).
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import select
from .linear import Mat, Vec


class Information(NamedTuple):
    """The information matrix and vector from one side: the cost ½ zᵀ `matrix` z - `vector` · z."""

    matrix: Mat
    vector: Vec


def step(last: Information, dt: Scalar, change: Scalar, weight: Scalar) -> Information:
    """Take in the last sample, and move on by `dt`. A `dt` of zero starts afresh."""
    back = Mat([1.0, -dt], [0.0, 1.0])
    matrix = back.T @ (last.matrix + Mat([weight, 0.0], [0.0, 0.0])) @ back
    vector = back.T @ last.vector - matrix[0] * change
    noise = Mat([dt * dt / 3, dt / 2], [dt / 2, 1.0]) * abs(dt)
    (a, b), (c, d) = Mat.identity(2) + matrix @ noise
    fading = Mat([d, -b], [-c, a]) * (1 / (a * d - b * c))
    no_information = Information(Mat.zero(2, 2), Vec.zero(2))
    return select(abs(dt) > 0, Information(fading @ matrix, fading @ vector), no_information)


def correction(before: Information, after: Information, weight: Scalar) -> Scalar:
    (a, b), (_, d) = before.matrix + after.matrix
    x, y = before.vector + after.vector
    return (d * x - b * y) / select(d > 0, (a + weight) * d - b * b, 1.0)
