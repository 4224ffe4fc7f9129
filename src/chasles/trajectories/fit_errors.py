"""Carrying independent errors of poses into the velocity of `motion.smoothing`'s local fits.

A fit's level and slope are weighted sums of the steps in its window, and a pose is in two steps. So
the work is linear in the window, whereas to fit again for each perturbed pose would be quadratic.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.derivatives import derivative_along
from ..engine.graph import Scalar
from ..formulas import rates
from ..formulas.element import Element
from ..formulas.linear import Mat, Vec
from ..formulas.operands import vector
from ..formulas.symmetric import symmetric
from ..groups.generic import group_kernel, number, tangent, tangent_matrix, value
from ..groups.options import Frame
from ..groups.se3 import SE3
from ..motion.smoothing import smooth


def _change(a: Element, b: Element) -> Vec:
    return rates.aligned_step(a, b, 0.0)[:-1]


def _term(
    before: Element,
    g: Element,
    after: Element,
    covariance: Mat,
    weights_in: Vec,
    weights_out: Vec,
    is_centre: Scalar,
    centre: Element,
    fitted: Element,
    slope: Vec,
    frame: str,
) -> Mat:
    """Return what the error of `g` adds to the covariance of the velocity at `centre`."""
    zero = Vec.zero(g.tangent_size)

    def velocity(x: list[Scalar]) -> Vec:
        moved = g.after_aligned(g.decoupled_exp(Vec(*x)))
        into, out = (
            _change(before, moved) - _change(before, g),
            _change(moved, after) - _change(g, after),
        )
        by_level, by_slope = (
            into * a + out * b for a, b in zip(weights_in, weights_out, strict=True)
        )
        start = centre.after_aligned(g.decoupled_exp(Vec(*x) * is_centre))
        pose = start.after_aligned(g.decoupled_exp(_change(centre, fitted) + by_level))
        return pose.to_frame(frame) @ (pose.from_frame("aligned") @ (slope + by_slope))

    slopes = Mat(*(derivative_along(velocity, zero, axis) for axis in Mat.identity(len(zero))))
    return symmetric(slopes.T @ covariance @ slopes)


_add_term = group_kernel(
    "uncertain_velocity",
    lambda total, *x: total + _term(*x),
    tangent_matrix("the sum"),
    *[value()] * 3,
    tangent_matrix("the covariance"),
    *[lambda _: vector("the weights", 2)] * 2,
    number("the flag"),
    *[value()] * 2,
    tangent("the slope"),
)


def fit_covariances(times: Array, g: Any, covariances: Array, frame: Frame, window: int) -> Array:
    """Return the velocities' covariances (N, n, n), from the poses' in the aligned frame."""
    data, rows = g._data, np.arange(len(g))
    firsts = (rows - window // 2).clip(0, len(g) - window)
    responses, fit = _impulse_responses(times, window), smooth(times, g, window, "aligned")
    total, weights_in = np.zeros_like(covariances), np.zeros((len(g), 2))
    for place in range(window):
        own = firsts + place
        is_centre = (own == rows).astype(float)
        # A step counts with the weights of all later poses, and the level is from the centre.
        weights_out = weights_in - responses[own % window, rows]
        weights_out[:, 0] += is_centre
        poses = (data.take(own + i, 0, mode="clip") for i in (-1, 0, 1))
        given = *poses, covariances.take(own, 0), weights_in, weights_out, is_centre, data, *fit
        total, weights_in = _add_term[g](total, *given, options=(frame,)), weights_out
    return total


def _impulse_responses(times: Array, window: int) -> Array:
    """Return each fit's level and slope (window, N, 2) for a 1 at every window-th sample."""
    responses, places = [], np.arange(len(times))[:, None] % window
    for first in range(0, window, 3):
        combs = SE3.from_translation((places == first + np.arange(3)).astype(float))
        poses, velocities = smooth(times, combs, window, "aligned")
        responses += [*np.stack([SE3._wrap(poses).translation.T, velocities[:, 3:].T], axis=-1)]
    return np.array(responses)
