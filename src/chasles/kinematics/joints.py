"""The description of one joint."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..engine.arrays import Array, is_traced, to_numpy, unify
from ..engine.errors import one_of
from ..groups.se3 import SE3

JointKind: TypeAlias = Literal["revolute", "prismatic", "fixed", "planar", "ball", "floating"]

# What each of a joint's coordinates adds to its name. Rotation comes first, as in a twist.
SUFFIXES = {
    "revolute": ("",),
    "prismatic": ("",),
    "fixed": (),
    "planar": (":angle", ":u", ":v"),
    "ball": (":rx", ":ry", ":rz"),
    "floating": (":rx", ":ry", ":rz", ":x", ":y", ":z"),
}


class Mimic(NamedTuple):
    """Makes a joint's value `multiplier` times that of another joint, plus `offset`.

    >>> from chasles.kinematics import Joint, Mimic
    >>> left = Joint("left", "prismatic", "palm", "finger", axis=[0, 1, 0])
    >>> opposite = Mimic("left", multiplier=-1)
    >>> right = Joint("right", "prismatic", "palm", "thumb", axis=[0, 1, 0], mimic=opposite)
    >>> ch.Chain([left, right]).forward([0.02], "thumb").translation + 0
    array([ 0.  , -0.02,  0.  ])
    """

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """One joint of a `Chain`. It places the link `child` at `parent @ origin @ motion @ after`.

    - `kind` is "revolute", "prismatic", "fixed", "planar", "ball" or "floating".
    - `parent` and `child` are the names of links. A parent of None is space itself.
    - `origin` and `after` are single poses, by default the identity.
    - `axis` (3,) is needed by revolute and prismatic joints, and is a planar joint's normal.
    - `limits` is (lower, upper), or one such pair for each coordinate, in radians or lengths.
    - `mimic` names a joint that this one follows, or is a `Mimic`.
    - `pitch` is how far a revolute joint advances along its axis for each radian.
    - `rate` is how far a revolute or prismatic joint moves for each unit of its value.

    >>> from chasles.kinematics import Joint
    >>> knee = Joint("knee", "revolute", "thigh", "shin", axis=[0, 1, 0], limits=(0, 2))
    >>> ch.Chain([knee]).limits
    array([[0., 2.]])
    """

    name: str
    kind: JointKind
    parent: str | None
    child: str
    _: KW_ONLY
    origin: SE3 | None = None
    axis: Array = None
    limits: Array = None
    mimic: Mimic | str | None = None
    pitch: float = 0.0
    rate: float = 1.0
    after: SE3 | None = None


class JointRecord(NamedTuple):
    """A checked joint in plain numbers. Pickles hold these fields by name, so they must stay."""

    name: str
    kind: str
    parent: str | None
    child: str
    origin: tuple[float, ...]  # w, x, y, z, then the translation
    axis: tuple[float, ...]
    limits: tuple[tuple[float, ...], ...]
    mimic: tuple[str, float, float] | None
    pitch: float
    rate: float
    after: tuple[float, ...]


def geometry(values: Array, name: str) -> Array:
    """Return a model's numbers in float64 on NumPy, unless that would lose their gradients."""
    if is_traced(values):
        raise ValueError(
            f"{name} needs gradients or is traced, but a model's own numbers are constants. Build "
            "it from plain numbers, and pass what is to be learned as chain.forward(q, origins=), "
            "starting from chain.origins"
        )
    return unify([to_numpy(values)], like=np.zeros(()))[1][0]


def record_of(joint: Joint) -> JointRecord:
    try:
        return _checked(joint)
    except ValueError as error:
        raise ValueError(f"joint {joint.name!r}: {error}") from None


def _checked(joint: Joint) -> JointRecord:
    one_of("the kind", joint.kind, SUFFIXES)
    if joint.child is None:
        raise ValueError("the child must be a link, since space cannot move")
    size = len(SUFFIXES[joint.kind])
    mimic: Any = None
    if joint.mimic is not None:
        given = [joint.mimic] if isinstance(joint.mimic, str) else joint.mimic
        leader, multiplier, offset = Mimic(*given)
        mimic = leader, _finite(multiplier, "the multiplier"), _finite(offset, "the mimic's offset")
    pitch, rate = _finite(joint.pitch, "the pitch"), _finite(joint.rate, "the rate")
    if size != 1 and (mimic or rate != 1):
        raise ValueError(f"a {joint.kind} joint can neither mimic another nor have a rate")
    if pitch and joint.kind != "revolute":
        raise ValueError(f"a {joint.kind} joint has no pitch")
    return JointRecord(
        joint.name,
        str(joint.kind),
        joint.parent,
        joint.child,
        _pose(joint.origin, "the origin"),
        _unit_axis(joint.axis) if joint.kind in ("revolute", "prismatic", "planar") else (),
        _limits(joint.limits, size),
        mimic,
        pitch,
        rate,
        _pose(joint.after, "the pose after it"),
    )


def _finite(value: float, name: str) -> float:
    number = value if type(value) is float else float(geometry(value, name).item())
    if not math.isfinite(number):
        raise ValueError(f"{name} is {value}")
    return number


def _pose(pose: SE3 | None, name: str) -> tuple[float, ...]:
    if pose is None:
        return (1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    numbers = geometry(SE3._data_of(pose), name)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be one finite pose, not {pose!r}")
    # The cosine of a rounded right angle is 6e-17, which folds away only as an exact zero.
    quaternion = np.where(abs(numbers[:4]) < 2e-16, 0.0, numbers[:4])
    return (*(quaternion / math.hypot(*quaternion)).tolist(), *numbers[4:].tolist())


def _unit_axis(axis: Array) -> tuple[float, ...]:
    numbers = geometry(axis, "the axis")
    if numbers.shape != (3,) or not 0 < math.hypot(*numbers) < math.inf:
        raise ValueError(f"the axis must be three finite numbers, not all zero: got {axis}")
    return tuple((numbers / math.hypot(*numbers)).tolist())


def _limits(limits: Array, size: int) -> tuple[tuple[float, ...], ...]:
    pairs = geometry((-math.inf, math.inf) if limits is None else limits, "a limit")
    if pairs.shape not in ((2,), (size, 2)):
        raise ValueError(f"the limits must have shape (2,) or ({size}, 2), not {pairs.shape}")
    rows = tuple(map(tuple, np.broadcast_to(pairs, (size, 2)).tolist()))
    for lower, upper in rows:
        if not lower <= upper or lower == math.inf or upper == -math.inf:
            raise ValueError(f"no value lies between the limits {lower} and {upper}")
    return rows
