"""The trajectory along a route of links, with its hidden poses and its covariances."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from ..engine.arrays import Array, backend_of, unify
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from .links import Link, Route
from .trajectory import Trajectory


def composed(route: Route, times_ns: Array, method: str, max_gap: float | None) -> Trajectory:
    """Compose a route at sorted times (N,). Where a link has no pose, the result is hidden."""
    parts = alike([_sampled(link, times_ns, method, max_gap) for _, link in route])
    ways = zip(parts, route, strict=True)
    return reduce(
        operator.matmul, [x if entry == link.parent else x.inv() for x, (entry, link) in ways]
    )


def joined(parts: list[Trajectory]) -> Trajectory:
    """Put trajectories end to end. Beside covariances, a part without them counts as exact."""
    if len(parts) == 1:
        return parts[0]
    parts = alike(parts)
    poses = type(parts[0].poses).concatenate([part.poses for part in parts])
    times = np.concatenate([part.times_ns for part in parts])
    if all(part._covariances is None for part in parts):
        return Trajectory._of(poses, times)
    size = 6 if parts[0].has_positions else 3
    blocks = [
        np.zeros((len(x), size, size)) if x._covariances is None else x._covariances for x in parts
    ]
    _, blocks = unify(blocks, like=poses._data)
    return Trajectory._of(poses, times, backend_of(poses._data).xp.concatenate(blocks))


def _sampled(link: Link, times_ns: Array, method: str, max_gap: float | None) -> Any:
    if not isinstance(link.pose, Trajectory):
        return link.pose
    lookup, own = link.pose._lookup(method, max_gap), link.clipped(times_ns)
    covariances = link.pose._covariances
    if covariances is not None:
        # Beside a hidden pose, any covariance will do.
        known = np.where(covered := lookup.covers(own), own, own[covered.argmax()])
        covariances = lookup.blend(covariances, known)
    return Trajectory._of(lookup(own, "nan"), times_ns, covariances)


def alike(parts: list[Any]) -> list[Any]:
    """Give rotations an exact translation of zero, if any of the parts has positions."""
    if any(isinstance(getattr(part, "poses", part), SE3) for part in parts):
        return [_with_positions(part) for part in parts]
    return parts


def _with_positions(part: Any) -> Any:
    if not isinstance(part, Trajectory):
        return SE3.from_rotation(part) if isinstance(part, SO3) else part
    if part.has_positions:
        return part
    covariances = part._covariances
    if covariances is not None:
        _, (padding,) = unify([np.eye(6, 3)], like=covariances)
        covariances = padding @ covariances @ padding.T
    return Trajectory._of(SE3.from_rotation(part.poses), part.times_ns, covariances)
