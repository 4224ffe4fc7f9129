"""One edge of a pose graph: a measurement of start⁻¹ end, with its information matrix."""

from __future__ import annotations

from ..engine.graph import Scalar
from ..engine.scalars import maximum, require
from .element import Element
from .gaussians import reordering
from .linear import Mat, Vec
from .symmetric import block_traces, checked_covariance, symmetric, transformed


def checked_edge(measured: Element, information: Mat, order: str | None) -> Mat:
    """Return the information with rotation first."""
    require(Vec(*measured).is_finite(), "the measurement is not finite")
    require(information.flat().is_finite(), "the information matrix is not finite")
    back = reordering(type(measured), order).T
    information = back @ information @ back.T
    scales = block_traces(information, measured.lengths())
    return checked_covariance(information, scales, "the information matrix")


def in_order(measured: Element, information: Mat, order: str | None) -> Mat:
    return transformed(information, reordering(type(measured), order))


def squared_error(start: Element, end: Element, measured: Element, information: Mat) -> Scalar:
    error = measured.between(start.between(end)).log()
    return maximum(0.0, error.dot(symmetric(information) @ error))


def normal_terms(
    start: Element, end: Element, measured: Element, information: Mat, weight: Scalar
) -> tuple[Vec, Vec]:
    """Return the edge's share of JᵀΩJ, as `packed_blocks`, and of JᵀΩr, for start and end."""
    between = start.between(end)
    error = measured.between(between).log()
    # A step ξ of the start acts as the step -Ad(between⁻¹) ξ of the end, which halves the work.
    jacobian, back = start.left_jacobian_inverse(-error), between.inverse().adjoint().T * -1.0
    weighted = jacobian.T @ symmetric(information * weight)
    at_end, pull = symmetric(weighted @ jacobian), weighted @ error
    across = back @ at_end
    return packed_blocks(across @ back.T, across, at_end), Vec(*(back @ pull), *pull)


def packed_blocks(at_start: Mat, across: Mat, at_end: Mat) -> Vec:
    """List the upper triangles of the two diagonal blocks, and then all of the block between."""
    upper = (x for m in (at_start, at_end) for i, row in enumerate(m) for x in row[i:])
    return Vec(*upper, *across.flat())
