"""OpenVINS: TUM, then the upper triangles of the covariances of rotation and of position.

https://github.com/rpng/open_vins, ov_eval: Recorder.h writes them. ResultTrajectory.cpp takes the
rotation's error in the body's axes, and the position's in the world's.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...groups.so3 import SO3
from ..profile import Derived
from ..table.covariances import from_triangle, triangle_of
from ..table.layout import Layout
from ..table.names import key_of
from . import tum

NAMES = [f"{stem}{cell}" for stem in ("Pr", "Pt") for cell in (11, 12, 13, 22, 23, 33)]


def _covariance(layout: Layout, has_position: bool) -> Derived | None:
    names = list(map(key_of, layout.names))
    # The header promises covariances even where the rows have none.
    if (
        not has_position
        or not layout.numbers(19)
        or names[4:9] not in ([], ["qx", "qy", "qz", "qw", "pr11"])
    ):
        return None
    return Derived(list(range(4, 20)), _aligned)


def _aligned(cells: Array) -> Array:
    turn = SO3.from_xyzw(cells[:, :4], invalid="nan").as_matrix()
    result = np.zeros((len(cells), 6, 6))
    result[:, :3, :3] = turn @ from_triangle(3, cells[:, 4:10]) @ turn.mT
    result[:, 3:, 3:] = from_triangle(3, cells[:, 10:])
    return result


def columns_of(poses: Any, covariances: Array) -> list[Array]:
    """Return the columns of `NAMES`, for covariances (N, 6, 6) in the aligned frame."""
    turn = poses.rotation.as_matrix()
    in_body = turn.mT @ covariances[:, :3, :3] @ turn
    return triangle_of(in_body) + triangle_of(covariances[:, 3:, 3:])


PROFILE = replace(
    tum.PROFILE,
    name="openvins",
    sign=r"pr11\W+pr12",
    fits=None,
    covariance=_covariance,
    written_as="openvins",
)
