"""The arguments of inverse kinematics as arrays, and its result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..groups.batch import Batch
from ..groups.options import with_article
from ..groups.se3 import SE3
from ..groups.so3 import SO3


class InverseResult(NamedTuple):
    """What `Chain.inverse` found for each target.

    - `q` (..., n) has the joint values, always within the limits.
    - `converged` (...) says whether they meet the target, within the tolerance.
    - `position_error` (...) is the distance left at `q`, in the model's unit of length.
    - `angle_error` (...) is the angle left, in radians.
    - `iterations` (...) counts the steps of all attempts.

    For a list of links, the errors have a last axis with one entry for each. What a target leaves
    free has no error.

    >>> lever = ch.Chain.from_dh(a=[1], alpha=0, d=0, convention="standard")
    >>> result = lever.inverse([0, 3, 0])
    >>> print(result.q.round(3), result.converged, result.position_error.round(3))
    [1.571] False 2.0
    """

    q: Array
    converged: Array
    position_error: Array
    angle_error: Array
    iterations: Array


class PathResult(NamedTuple):
    """What `Chain.follow` found: the fields of `InverseResult` for each point, and the `drift`.

    `drift` (...) has one number for each path: how far the joint that ends furthest from its start
    is from it, in the unit of `max_step`. After a closed path it is zero, unless no way back was
    found. The motion then cannot be repeated as it is.

    >>> lever = ch.Chain.from_dh(a=[1], alpha=0, d=0, convention="standard")
    >>> circle = SO3.about_z(np.linspace(0, 360, 100), degrees=True).apply([1, 0, 0])
    >>> result = lever.follow(circle, start=[0])
    >>> print(result.converged.all(), np.degrees(result.drift).round())
    True 360.0
    """

    q: Array
    converged: Array
    position_error: Array
    angle_error: Array
    iterations: Array
    drift: Array


class Request(NamedTuple):
    """Each link's target and any offset, then any start and posture. `kinds` names the arrays."""

    links: tuple[str | None, ...]
    is_list: bool
    kinds: tuple[str, ...]
    arrays: list[Array]


def request_of(target: Any, link: Any, offset: Array, start: Array, posture: Array) -> Request:
    is_list = link is not None and not isinstance(link, str)
    links = tuple(link) if is_list and isinstance(link, Iterable) else (link,)
    targets: Sequence[Any] = [target]
    offsets: Sequence[Array] = [offset] * len(links)
    if is_list:
        if not all(isinstance(x, str | None) for x in links):
            raise TypeError("link must be a name or a list of names; joint values go in start=")
        targets = _per_link(target, len(links), "target")
        offsets = offsets if offset is None else _per_link(offset, len(links), "offset")
    kinds, arrays = [], []
    for own, point in zip(targets, offsets, strict=True):
        kinds.append(_kind(own))
        arrays.append(own if kinds[-1] == "point" else own._data)
        if point is not None:
            kinds.append("offset")
            arrays.append(point)
    for kind, values in (("start", start), ("posture", posture)):
        if values is not None:
            kinds.append(kind)
            arrays.append(values)
    return Request(links, is_list, tuple(kinds), arrays)


def _per_link(value: Any, count: int, name: str) -> Sequence[Any]:
    """Split a list with one entry for each link, or a batch whose last axis is the links."""
    if not count:
        raise ValueError("the list of links is empty")
    if isinstance(value, list | tuple):
        if len(value) == count:
            return value
        raise ValueError(f"there are {count} links, but {len(value)} {name}s")
    shape = value.shape if isinstance(value, Batch) else tuple(np.shape(value)[:-1])
    if shape[-1:] != (count,):
        raise ValueError(f"the {name}s need a last batch axis of {count} links, not shape {shape}")
    return [value[..., i] if isinstance(value, Batch) else value[..., i, :] for i in range(count)]


def _kind(target: Any) -> str:
    if isinstance(target, SE3):
        return "pose"
    if isinstance(target, SO3):
        return "rotation"
    if isinstance(target, Batch) or target is None:
        given = "None" if target is None else with_article(type(target).__name__)
        raise TypeError(f"a target is an SE3, an SO3 or points, not {given}")
    if tuple(getattr(target, "shape", ())[-2:]) == (4, 4):
        raise ValueError(
            "Chain.inverse: points have shape (..., 3); for a matrix, use SE3.from_matrix"
        )
    return "point"
