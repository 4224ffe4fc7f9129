"""Running products, and continuity along a series."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal

from ..engine.arrays import Array, backend_of
from ..engine.errors import one_of
from ..engine.kernel import Kernel
from ..engine.loops import Scan
from ..engine.scalars import select, sign
from ..formulas import euler_rates
from ..formulas.linear import Vec
from ..formulas.operands import element, scalar, vector
from ..formulas.ratios import units_per_radian
from ..groups.generic import G, PerGroup, axis_back, axis_first, group_kernel, number, value
from ..groups.options import Axes
from ..groups.so3 import SO3


def _scan(combine: Any, kind: Any) -> Scan:
    return Scan("cumulative_product", combine, element("the values", kind))


# By the frame that the steps are given in.
PRODUCTS = {
    "body": PerGroup(partial(_scan, lambda a, b: a @ b)),
    "space": PerGroup(partial(_scan, lambda a, b: b @ a)),
    "aligned": PerGroup(partial(_scan, lambda a, b: a.after_aligned(b))),
}


def cumulative_product(g: G, axis: int = 0, *, side: Literal["right", "left"] = "right") -> G:
    """Return the running product along a batch axis, with the shape of `g`.

    That is g₀, g₀g₁, g₀g₁g₂ and so on, or with `side="left"` g₀, g₁g₀, g₂g₁g₀.

    >>> ch.cumulative_product(SO2.from_angle([0.1, 0.2, 0.3]))
    SO2.from_angle([0.1, 0.3, 0.6])
    """
    one_of("side", side, ("right", "left"))
    data = axis_first(g, axis)
    scan = PRODUCTS["body" if side == "right" else "space"][g]
    return g._wrap(axis_back(scan(data[:1], [data[1:]]), axis))


def _forward_fill(name: str, size: int) -> Scan:
    """Put the last finite vector in the place of each one that is not."""
    # Choosing is quick and does not round, so a long series needs no tree.
    item = vector("the values", size)
    return Scan(name, lambda a, b: select(b.is_finite(), b, a), item, max_sequential=2**22)


_latest, _latest_quaternion = _forward_fill("unwrap_euler", 3), _forward_fill("align_signs", 4)
_flips = Kernel("align_signs", lambda p, q: sign(p.dot(q)), vector("p", 4), vector("q", 4))
_signed = group_kernel(
    "align_signs", lambda g, s: Vec(*(Vec(*g)[:4] * s), *Vec(*g)[4:]), value(), number("the sign")
)


def _previous(x: Array) -> Array:
    return backend_of(x).xp.concatenate([x[:1], x[:-1]])


def align_signs(g: G, axis: int = 0) -> G:
    """Remove the jumps between q and -q along a batch axis.

    The result holds the same rotations or poses, with the sign of each quaternion chosen to be
    nearest to the one before.

    >>> turn = SO3.from_matrix(SO3.about_z(np.linspace(0, 2 * np.pi, 5)).as_matrix())
    >>> ch.align_signs(turn).as_wxyz()[:, 0].round(3) + 0
    array([ 1.   ,  0.707,  0.   , -0.707, -1.   ])
    """
    data = axis_first(g, axis)
    if g._kernels.kind.dimension == 2:
        return g
    # A missing item hands on the last quaternion before it.
    q = _latest_quaternion(data[:1, ..., :4], [data[1:, ..., :4]])
    signs = _flips(_previous(q), q).cumprod(0)
    return g._wrap(axis_back(_signed[g](data, signs), axis))


_angles = vector("the angles", 3)
_unless_locked = Kernel("unwrap_euler", euler_rates.unless_locked, _angles)
_through_lock = Kernel("unwrap_euler", euler_rates.through_lock, _angles, _angles)
_changes = Kernel("unwrap_euler", euler_rates.changes_solution, _angles, _angles)
_whole_turns = Kernel("unwrap_euler", euler_rates.whole_turns, _angles, _angles)
_solution = Kernel(
    "unwrap_euler",
    lambda x, side, sequence: select(side < 0, euler_rates.other_solution(x, sequence), x),
    _angles,
    scalar("the side"),
)


def unwrap_euler(
    r: SO3, sequence: str, *, axes: Axes, degrees: bool = False, axis: int = 0
) -> Array:
    """Return Euler angles (..., 3) without jumps, for a series of rotations along `axis`.

    The arguments are those of `SO3.as_euler`, which also gives the first angles. From there they
    change as little as they can: they run past ±π, and the middle one runs through gimbal lock.

    >>> loop = SO3.about_y([60, 90, 120, 200], degrees=True)
    >>> ch.unwrap_euler(loop, "zyx", axes="intrinsic", degrees=True).round(6) + 0
    array([[  0.,  60.,   0.],
           [  0.,  90.,   0.],
           [  0., 120.,   0.],
           [  0., 200.,   0.]])
    """
    SO3._data_of(r)
    principal = SO3._wrap(axis_first(r, axis)).as_euler(sequence, axes=axes)
    free = _unless_locked(principal, options=(sequence,))
    last_free = _latest(free[:1], [free[1:]])
    angles = _through_lock(principal, last_free, options=(sequence, axes))
    sides = _changes(_previous(angles), angles, options=(sequence,)).cumprod(0)
    angles = _solution(angles, sides, options=(sequence,))
    angles = angles - 2 * math.pi * _whole_turns(_previous(angles), angles).cumsum(0)
    # The last term puts back the NaN of missing items.
    return axis_back(angles * units_per_radian(degrees) + 0 * principal, axis)
