"""Joints that follow others: whom they follow in the end, and how that limits the leader."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from .joints import JointRecord, Mimic

Range = tuple[float, ...]


def leaders(joints: Sequence[JointRecord]) -> dict[str, Mimic]:
    """Give each joint's value in terms of an independent joint, which may be itself."""
    by_name = {joint.name: joint for joint in joints}
    return {joint.name: _leader(joint, by_name) for joint in joints}


def _leader(joint: JointRecord, by_name: Mapping[str, JointRecord]) -> Mimic:
    seen, multiplier, offset = [joint.name], 1.0, 0.0
    while joint.mimic:
        name, factor, shift = joint.mimic
        if name in seen:
            raise ValueError(f"mimic joints form a cycle: {' -> '.join([*seen, name])}")
        if name not in by_name or len(by_name[name].limits) != 1:
            cause = "is not revolute or prismatic" if name in by_name else "does not exist"
            raise ValueError(f"joint {joint.name!r} mimics {name!r}, which {cause}")
        seen.append(name)
        joint = by_name[name]
        multiplier, offset = multiplier * factor, offset + multiplier * shift
    return Mimic(joint.name, multiplier, offset)


def narrowed_limits(
    joints: Sequence[JointRecord], mimics: Mapping[str, Mimic], may_lock: bool = True
) -> tuple[dict[str, Range], dict[str, str]]:
    """Return each leader's range in which its followers stay within their limits too.

    A follower whose limits leave no value, or only one unless it `may_lock` the leader, does not
    count. The second result says so for each of those.
    """
    own = {joint.name: joint.limits[0] for joint in joints if joint.limits}
    ranges: dict[str, Range] = {}
    contradictions = {}
    for joint in (joint for joint in joints if joint.mimic):
        mimic = mimics[joint.name]
        lower, upper = ranges.get(mimic.joint, own[mimic.joint])
        least, most = _allowed(own[joint.name], mimic)
        least, most = max(lower, least), min(upper, most)
        if least < most or (least == most and (may_lock or lower == upper)):
            ranges[mimic.joint] = least, most
        else:
            contradictions[joint.name] = (
                f"joint {joint.name!r} has the limits {own[joint.name]}, which leave no room for "
                f"{mimic.joint!r}, which it mimics, within {(lower, upper)}"
            )
    return ranges, contradictions


def _allowed(limits: Range, mimic: Mimic) -> Range:
    """Solve lower <= multiplier * value + offset <= upper for the value, rounding inwards."""
    (lower, upper), (_, multiplier, offset) = limits, mimic
    if not multiplier:
        return (-math.inf, math.inf) if lower <= offset <= upper else (math.inf, -math.inf)
    ends = []
    for limit, inwards in (lower, 1), (upper, -1):
        value = (limit - offset) / multiplier
        if lower < upper and (multiplier * value + offset - limit) * inwards < 0:
            value += inwards * 4 * math.ulp(max(abs(limit), abs(offset))) / multiplier
        ends.append(value)
    return tuple(ends if multiplier > 0 else ends[::-1])
