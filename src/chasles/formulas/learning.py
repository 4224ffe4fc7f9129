"""Decoders from a network's raw outputs to rotations. Zero gives the identity, and none fails.

6D is from Zhou and others, "On the continuity of rotation representations in neural networks"
(2019), and 9D from Levinson and others, "An analysis of SVD for deep rotation estimation" (2020).
"""

from __future__ import annotations

from collections.abc import Callable

from ..engine.scalars import precision, require, select
from .linear import Mat, Vec
from .representations import gram_schmidt
from .so3 import Rotation3


def _direction(x: Vec, axis: Vec) -> Vec:
    """Normalise axis + x. Where they cancel to rounding error, the gradient would overflow."""
    total = axis + x
    return select(total.largest() <= precision().eps, axis, total).direction("the output")


def _from_rotvec(x: Vec) -> Rotation3:
    # Rounding leaves nothing of an angle this large.
    return Rotation3.exp(select(x.largest() > 8 / precision().eps, Vec.zero(3), x))


def _from_6d(x: Vec, layout: str) -> Rotation3:
    return gram_schmidt(_direction(x[:3], Vec.axis(0)), _direction(x[3:], Vec.axis(1)), layout)[0]


def _from_9d(x: Vec) -> Rotation3:
    return Rotation3.nearest(Mat.square(_direction(x, Mat.identity(3).flat()).entries))


HEADS: dict[str, tuple[int, Callable[[Vec], Rotation3]]] = {
    "9d": (9, _from_9d),
    "6d-columns": (6, lambda x: _from_6d(x, "columns")),
    "6d-rows": (6, lambda x: _from_6d(x, "rows")),
    "wxyz": (4, lambda x: Rotation3.rebuilt(_direction(x, Vec.axis(0, 4)))),
    "xyzw": (4, lambda x: Rotation3.rebuilt(_direction(Vec(x[3], *x[:3]), Vec.axis(0, 4)))),
    "rotvec": (3, _from_rotvec),
}


def decode(x: Vec, representation: str) -> Rotation3:
    require(x.is_finite(), "the output is not finite")
    return HEADS[representation][1](x)
