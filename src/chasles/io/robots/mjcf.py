"""The bodies, joints and sites of an MJCF file, as MuJoCo compiles them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any, TypeVar

from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...kinematics import Chain, Joint

C = TypeVar("C", bound=Chain)

# In the order of MuJoCo's mjtJoint.
_KINDS: tuple[Any, ...] = ("floating", "ball", "prismatic", "revolute")


def read_mjcf(path: str | os.PathLike[str], chain_type: type[C]) -> C:
    try:
        import mujoco
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'MJCF needs an extra: pip install ".[mjcf]" in a clone'
        ) from error
    # MuJoCo would report a missing file as a ValueError.
    os.stat(path)
    try:
        model = mujoco.MjModel.from_xml_path(os.fspath(path))
        return chain_type(list(_joints(model)), "world")
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).strip()}") from None


def _pose(part: Any) -> SE3:
    return SE3.from_parts(SO3.from_wxyz(part.quat), part.pos)


def _joints(model: Any) -> Iterator[Joint]:
    bodies = [model.body(i).name or f"body:{i}" for i in range(model.nbody)]
    for i, name in enumerate(bodies[1:], 1):
        body = model.body(i)
        parent, origin = bodies[body.parentid[0]], _pose(body)
        own = range(body.jntadr[0], body.jntadr[0] + body.jntnum[0])
        if not own:
            yield Joint(f"{name}:fixed", "fixed", parent, name, origin=origin)
        for k in own:
            joint = model.joint(k).name or f"joint:{k}"
            child = name if k == own[-1] else f"{name}:{joint}"
            yield _moving(model.joint(k), joint, parent, child, origin)
            parent, origin = child, SE3.identity()
    for site in map(model.site, range(model.nsite)):
        if site.name:
            name = f"{site.name}:site" if site.name in bodies else site.name
            yield Joint(f"{name}:fixed", "fixed", bodies[site.bodyid[0]], name, origin=_pose(site))


def _moving(joint: Any, name: str, parent: str, child: str, body: SE3) -> Joint:
    kind = _KINDS[joint.type[0]]
    if kind == "floating":
        # Its values are the body's pose in the world, and not a change of it.
        return Joint(name, kind, parent, child)
    anchor, limits = SE3.from_translation(joint.pos), joint.range if joint.limited[0] else None
    origin = body @ anchor
    if kind != "ball":
        # The body is where the file puts it when the joint is at its `ref`.
        back = -joint.qpos0[0] * joint.axis
        origin @= SE3.exp([*back, 0, 0, 0] if kind == "revolute" else [0, 0, 0, *back])
    elif limits is not None:
        # The limit is on the whole angle. Rotation vectors in this cube all keep it.
        limits = -limits[1] / math.sqrt(3), limits[1] / math.sqrt(3)
    return Joint(
        name, kind, parent, child, origin=origin, axis=joint.axis, limits=limits, after=anchor.inv()
    )
