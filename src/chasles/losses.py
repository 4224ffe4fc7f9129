"""Losses between two batches of rotations, both SO3 or both SO2.

Each gives one value per item (...), and treats q and -q alike. θ is the angle between the two
rotations, in radians.

`symmetry` names the turns that leave the object looking the same, in the object's own frame. The
loss is then the least over `b @ s` for those turns `s`, and for no turn at all. It is one of:

- a one-dimensional batch of rotations, as from `ch.symmetry`;
- an axis (..., 3), about which every turn counts;
- `ch.symmetry.cylindrical(axis)`, when the two ends look alike as well.
"""

from __future__ import annotations

from typing import Any, TypeVar

from .engine.arrays import Array, backend_of, beside, unify
from .engine.kernel import Kernel
from .engine.program import several
from .formulas.losses import LOSSES, as_rotation3, without_twist
from .formulas.operands import vector
from .formulas.reduction import BLOCK, nearest_element
from .groups.group import Group
from .groups.so2 import SO2
from .groups.so3 import SO3
from .symmetry import Cylindrical

__all__ = ["chordal", "geodesic", "geodesic_squared", "quaternion"]

R = TypeVar("R", SO2, SO3)


_plain = {
    kernels.group: Kernel(
        "losses",
        lambda a, b, name: LOSSES[name](as_rotation3(b.between(a))),
        kernels.item,
        kernels.item,
    )
    for kernels in (SO2._kernels, SO3._kernels)
}
_nearest = {
    kernels.group: Kernel(
        "losses",
        nearest_element,
        kernels.item,
        kernels.item,
        several(kernels.item, BLOCK),
    )
    for kernels in (SO2._kernels, SO3._kernels)
}
_about_axis = Kernel(
    "losses",
    lambda a, b, axis, name: LOSSES[name](without_twist(b.between(a), axis)),
    SO3._kernels.item,
    SO3._kernels.item,
    vector("the axis of symmetry", 3),
)


def _loss(name: str, a: Any, b: Any, symmetry: Any) -> Array:
    if not isinstance(a, (SO2, SO3)):
        raise TypeError(
            f"expected an SO3 or SO2, not {type(a).__name__}: name the representation, as in "
            "SO3.from_matrix(m), or pass a pose's .rotation"
        )
    if isinstance(symmetry, Group):
        b = _nearest_equivalent(a, b, symmetry)
    elif symmetry is not None:
        return _loss_about_axis(name, a, b, symmetry)
    return _plain[a._kernels.group](a._data, a._data_of(b), options=(name,))


def _nearest_equivalent(a: Any, b: Any, symmetry: Any) -> Any:
    """Every loss grows with the angle, so one search, without gradients, serves them all."""
    if a._data_of(symmetry).ndim > 2:
        raise ValueError(f"symmetry must be a flat set of rotations, not of shape {symmetry.shape}")
    error = a._wrap(a._data_of(b)).detach().inv().compose(a.detach())
    best = a.identity(like=error)
    padding = best.broadcast_to(-symmetry.size % BLOCK)
    turns = type(a).concatenate([symmetry.reshape(-1).like(error), padding])._data
    for first in range(0, symmetry.size, BLOCK):
        block = turns[first : first + BLOCK]
        best = a._wrap(_nearest[a._kernels.group](error._data, best._data, block))
    return b.compose(best)


def _loss_about_axis(name: str, a: Any, b: Any, symmetry: Any) -> Array:
    if isinstance(a, SO2):
        raise ValueError("in the plane, a symmetry must be a finite set of SO2 rotations")
    axis = symmetry.axis if isinstance(symmetry, Cylindrical) else symmetry
    _, (data, _) = unify([a._data, a._data_of(b)])
    axis = beside(axis, data)
    if len(axis.shape) > max(a.ndim, b.ndim) + 1:
        raise ValueError("symmetry must be an axis, or rotations as in SO3.from_matrix(matrices)")
    loss = _about_axis(a._data, b._data, axis, options=(name,))
    if isinstance(symmetry, Cylindrical):
        flipped = _about_axis(
            a._data, b.compose(symmetry.flip.like(loss))._data, axis, options=(name,)
        )
        return backend_of(loss).xp.where(flipped < loss, flipped, loss)
    return loss


def geodesic(a: R, b: R, *, symmetry: Any = None) -> Array:
    """Return the angle θ (...) between the rotations, in radians.

    Its slope is 1, and 0 where they are equal.

    >>> a, b = SO3.about_z(0.25), SO3.about_z(np.pi / 2)
    >>> print(ch.losses.geodesic(a, b, symmetry=ch.symmetry.cyclic(4, [0, 0, 1])).round(9))
    0.25
    """
    return _loss("geodesic", a, b, symmetry)


def geodesic_squared(a: R, b: R, *, symmetry: Any = None) -> Array:
    """Return θ² (...), which is smooth at zero and keeps its slope up to a half turn.

    >>> print(ch.losses.geodesic_squared(SO3.about_z(0.5), SO3.identity()).round(9))
    0.25
    """
    return _loss("geodesic_squared", a, b, symmetry)


def chordal(a: R, b: R, *, symmetry: Any = None) -> Array:
    """Return the squared Frobenius distance (...) between the matrices, which is 8 sin²(θ/2).

    Its slope vanishes at a half turn.

    >>> print(ch.losses.chordal(SO3.about_z(np.pi / 2), SO3.identity()).round(9))
    4.0
    """
    return _loss("chordal", a, b, symmetry)


def quaternion(a: R, b: R, *, symmetry: Any = None) -> Array:
    """Return the squared distance (...) between the quaternions p and ±q, whichever is nearer.

    That is 2 - 2 cos(θ/2).

    >>> print(ch.losses.quaternion(SO3.about_z(np.pi), SO3.identity()).round(9))
    2.0
    """
    return _loss("quaternion", a, b, symmetry)
