"""The backward pass of the orientation filter: a modified Bryson-Frazier smoother.

Its results are those of the Rauch-Tung-Striebel smoother. See `kalman`.
"""

from __future__ import annotations

from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import select
from . import kalman
from .attitude_filter import Memory
from .attitude_model import ATTITUDE, GYRO
from .linear import Mat, Vec
from .so3 import Rotation3
from .strapdown import Block


class Smoothed(NamedTuple):
    adjoint: Vec  # for the end of the block before
    rotation: Rotation3
    values: Vec
    opening: Rotation3


def step(
    later: Smoothed,
    rotation: Rotation3,
    values: Vec,
    covariance: Vec,
    memory: Memory,
    block: Block,
    is_unsettled: Scalar,
) -> Smoothed:
    """Smooth a block's end. An unsettled one's `opening` comes from later, by the gyro alone."""
    adjoint, model = later.adjoint, memory.model
    error = kalman.from_upper_triangle(covariance.entries) @ adjoint
    rotation, values = Rotation3.exp(error[ATTITUDE]) @ rotation, values + error
    for row, update in zip(model.measurements()[::-1], memory.updates[::-1], strict=True):
        adjoint = kalman.adjoint_before(adjoint, row, update)
    adjoint = Vec(*(kalman.dot(row, adjoint) for row in kalman.transposed(model.transition())))
    end = select(is_unsettled > 0, later.opening, rotation)
    return Smoothed(adjoint, rotation, values, end @ block.corrected(values[GYRO]).inverse())


class SmoothedCovariance(NamedTuple):
    information: Vec  # the upper triangle, for the end of the block before
    covariance: Mat  # of the attitude


def covariance_step(
    later: SmoothedCovariance, covariance: Vec, memory: Memory
) -> SmoothedCovariance:
    information, model = kalman.from_upper_triangle(later.information.entries), memory.model
    rows = kalman.from_upper_triangle(covariance.entries).rows[ATTITUDE]
    weighted = [information @ row for row in rows]
    smoothed = kalman.symmetric_from(3, lambda i, j: rows[i][j] - weighted[i].dot(rows[j]))
    for row, update in zip(model.measurements()[::-1], memory.updates[::-1], strict=True):
        information = kalman.information_before(information, row, update)
    information = kalman.propagate(kalman.transposed(model.transition()), information, {})
    return SmoothedCovariance(kalman.upper_triangle(information), smoothed)
