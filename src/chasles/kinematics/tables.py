"""The joints of a serial chain, from the tables of textbooks: screws, or Denavit–Hartenberg's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..groups.se3 import SE3
from .joints import Joint, geometry

BASE, TIP = "base", "tip"
# Below this share of the numbers around it, a part of a screw is rounding error.
_NEGLIGIBLE = 1e-14


def joints_of_screws(
    screws: Array, home: SE3 | Array, frame: str, limits: Array, names: Sequence[str] | None
) -> list[Joint]:
    """Give each link the axes of space at rest, and its origin on its joint's axis."""
    one_of("frame", frame, ("space", "body"))
    rows, home = geometry(screws, "a screw"), _one_pose(home, "home")
    if rows.ndim != 2 or rows.shape[1] != 6:
        raise ValueError(f"screws must have one row (ω, v) for each joint, not shape {rows.shape}")
    for i, row in enumerate(rows):
        if not np.isfinite(row).all() or not row.any():
            raise ValueError(f"the screw at index {i} must be finite and not zero: got {row}")
    if frame == "body":
        rows = rows @ home.adjoint().T
    parts: list[dict[str, Any]] = []
    place = np.zeros(3)
    for omega, v in zip(rows[:, :3], rows[:, 3:], strict=True):
        rate, speed = math.hypot(*omega), math.hypot(*v)
        if rate <= _NEGLIGIBLE * speed:
            parts.append({"kind": "prismatic", "axis": v, "rate": _tidied(speed, 1.0, 1.0)})
            continue
        axis, v = omega / rate, v / rate
        # The nearest point of the axis keeps the links short, and their offsets sparse.
        step = np.cross(axis, v + np.cross(axis, place))
        place = place + step
        parts.append(
            {
                "kind": "revolute",
                "origin": SE3.from_translation(step),
                "axis": axis,
                "rate": _tidied(rate, 1.0, 1.0),
                "pitch": _tidied(axis @ v, 0.0, speed / rate + math.hypot(*home.translation)),
            }
        )
    return _in_series(parts, SE3.from_translation(-place) @ home, limits, names)


def joints_of_dh(
    columns: Sequence[Array],
    convention: str,
    prismatic: Array,
    degrees: bool,
    ends: tuple[SE3 | Array, SE3 | Array],
    limits: Array,
    names: Sequence[str] | None,
) -> list[Joint]:
    """Take the columns a, alpha, d and theta, and the poses of the base and the tool."""
    one_of("convention", convention, ("standard", "modified"))
    if np.asarray(prismatic).dtype != bool:
        raise ValueError(f"prismatic must hold True or False for each joint, not {prismatic!r}")
    given = [geometry(column, "the table") for column in (*columns, prismatic)]
    shapes = [column.shape for column in given]
    if len(set(shapes) - {()}) != 1 or len(max(shapes)) != 1 or not max(shapes)[0]:
        raise ValueError(
            f"a, alpha, d, theta and prismatic need one entry for each joint, not shapes {shapes}"
        )
    a, alpha, d, theta, slides = np.broadcast_arrays(*given)
    along_x = SE3.from_screw([1, 0, 0], [0, 0, 0], alpha, a, degrees=degrees)
    along_z = SE3.from_screw([0, 0, 1], [0, 0, 0], theta, d, degrees=degrees)
    parts: list[dict[str, Any]] = [
        {"kind": "prismatic" if is_slide else "revolute", "axis": (0, 0, 1)}
        | ({"origin": z, "after": x} if convention == "standard" else {"origin": x @ z})
        for x, z, is_slide in zip(along_x, along_z, slides, strict=True)
    ]
    base, tool = (SE3.identity() if x is None else _one_pose(x, "base or tool") for x in ends)
    parts[0]["origin"] = base @ parts[0]["origin"]
    joints = _in_series(parts, tool, limits, names)
    return [
        replace(joint, limits=np.radians(joint.limits))
        if degrees and joint.kind == "revolute" and limits is not None
        else joint
        for joint in joints
    ]


def _tidied(value: float, ideal: float, scale: float) -> float:
    """Remove rounding error, which would hide that a whole turn of a joint changes nothing."""
    return ideal if abs(value - ideal) <= _NEGLIGIBLE * scale else float(value)


def _one_pose(pose: SE3 | Array, name: str) -> SE3:
    geometry(pose._data if isinstance(pose, SE3) else pose, name)
    pose = pose if isinstance(pose, SE3) else SE3.from_matrix(pose)
    if pose.shape:
        raise ValueError(f"{name} must be one pose, not a batch of shape {pose.shape}")
    return pose.like(np.zeros(1))


def _in_series(
    parts: list[dict[str, Any]], tip: SE3, limits: Array, names: Sequence[str] | None
) -> list[Joint]:
    n = len(parts)
    names = [f"joint{i + 1}" for i in range(n)] if names is None else names
    if len(names) != n:
        raise ValueError(f"there are {n} joints, but {len(names)} names")
    pairs = geometry((-math.inf, math.inf) if limits is None else limits, "a limit")
    if pairs.shape not in ((2,), (n, 2)):
        raise ValueError(f"limits must have shape (2,) or ({n}, 2), not {pairs.shape}")
    pairs, links = np.broadcast_to(pairs, (n, 2)), [BASE, *(f"link{i + 1}" for i in range(n))]
    joints = [
        Joint(names[i], parent=links[i], child=links[i + 1], limits=pairs[i], **part)
        for i, part in enumerate(parts)
    ]
    return [*joints, Joint("tip_mount", "fixed", links[-1], TIP, origin=tip)]
