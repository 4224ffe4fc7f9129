"""The links and joints of a URDF file, versions 1.0 to 1.2, as urdfdom 6 defines them."""

from __future__ import annotations

import math
import os
import re
import warnings
from dataclasses import replace
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...engine.errors import one_of
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...kinematics import Chain, Joint, Mimic
from ...kinematics.joints import record_of
from ...kinematics.mimics import leaders, narrowed_limits
from ...kinematics.tree import require_unique
from ...trajectories.trajectory import DataWarning
from ..source import chunks, encoding_of

C = TypeVar("C", bound=Chain)

# Ball joints are not in the standard, but simulators add them under these two names.
_KINDS: dict[str, Any] = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
    "fixed": "fixed",
    "planar": "planar",
    "floating": "floating",
    "spherical": "ball",
    "ball": "ball",
}
_XACRO_DIRECTIVES = {"include", "macro", "property", "arg", "if", "unless", "insert_block", "call"}
_XACRO_PREFIX = re.compile(r"xmlns:([\w.-]+)\s*=\s*[\"'][^\"']*xacro")
# The parsers of ROS let comments hold "--" and any bytes, so real files do.
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_DECLARATION = re.compile(r"\A<\?xml\s[^>]*\?>")
# Editors leave a declaration of UTF-8 or UTF-16 in place, whatever they save the file as.
_DECLARED_ENCODING = re.compile(rb"\s*<\?xml\s[^>]*encoding\s*=\s*[\"'](?!(?i:utf))([\w.-]+)")


def _blank(comment: re.Match[bytes]) -> bytes:
    return b"\n" * comment[0].count(b"\n")


def _refuse_entity(*declaration: object) -> None:
    raise ValueError("XML entities are not expanded; write their values out")


def _tree(xml: str) -> Element:
    """Build the tree without resolving prefixes, which ROS lets a file leave undeclared."""
    # With these handlers no Python runs for an element, and expat fetches no outside DTD.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.EntityDeclHandler = _refuse_entity
    parser.Parse(_DECLARATION.sub("", xml).encode(), True)
    robot = builder.close()
    if aliases := tuple(f"{x}:" for x in _XACRO_PREFIX.findall(xml) if x != "xacro"):
        for element in (x for x in robot.iter() if x.tag.startswith(aliases)):
            element.tag = f"xacro:{_tag(element)}"
    return robot


def _xml(path: str | os.PathLike[str]) -> str:
    """Return a file's text, without its comments."""
    data = _COMMENT.sub(_blank, b"".join(chunks(path)))
    if declared := _DECLARED_ENCODING.match(data):
        encoding = declared[1].decode()
    else:
        encoding = "ascii" if data.isascii() else encoding_of(path, data)
    try:
        return data.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path}: {error}") from None


def read_urdf(path: str | os.PathLike[str], chain_type: type[C]) -> C:
    return _parsed(_xml(path), path, chain_type)


def read_urdf_text(text: str, chain_type: type[C]) -> C:
    if not isinstance(text, str):
        raise TypeError(f"expected URDF as a string, not {type(text).__name__}")
    if "<" not in text:
        raise ValueError("the text holds no XML: for the name of a file, use Chain.from_urdf")
    return _parsed(_COMMENT.sub(_blank, text.encode()).decode(), "the text", chain_type)


def _parsed(xml: str, path: object, chain_type: type[C]) -> C:
    # The parsers of ROS take the text as a C string, which ends at a NUL.
    xml = xml.removeprefix("\ufeff").partition("\0")[0].lstrip()
    try:
        robot = _tree(xml)
        _require_expanded(robot)
        notes: list[str] = []
        chain = chain_type(*_joints_and_root(robot, notes))
    except expat.ExpatError as error:
        cause = f"line {error.lineno}: {expat.ErrorString(error.code)}"
        raise ValueError(f"{path} is not well-formed XML: {cause}") from None
    except (ValueError, LookupError) as error:
        raise ValueError(f"{path}: {error}") from None
    for note in notes:
        warnings.warn(f"{path}: {note}", DataWarning, stacklevel=4)
    return chain


def _tag(element: Element) -> str:
    return element.tag.rpartition(":")[2]


def _is_xacro(element: Element) -> bool:
    return element.tag.startswith("xacro:")


def _children(element: Element, tag: str) -> list[Element]:
    """Find direct children only: transmissions and plug-ins hold <joint> tags of their own."""
    prefix = element.tag.removesuffix(_tag(element))
    return [child for child in element if child.tag == prefix + tag]


def _require_expanded(robot: Element) -> None:
    """Refuse xacro that bears on the kinematics. Expanded files keep scraps of it elsewhere."""
    in_joints = [element for joint in _children(robot, "joint") for element in joint.iter()]
    signs = [
        *(f"<xacro:{_tag(x)}>" for x in robot if _is_xacro(x) and _tag(x) in _XACRO_DIRECTIVES),
        *(f"<xacro:{_tag(x)}>" for x in in_joints if _is_xacro(x)),
        *(
            repr(value)
            for element in in_joints + _children(robot, "link")
            for value in element.attrib.values()
            if "${" in value or "$(" in value
        ),
    ]
    if not _children(robot, "joint"):
        signs += [f"<xacro:{_tag(x)}>" for x in robot if _is_xacro(x)]
    if signs:
        raise ValueError(
            f"this is an unexpanded xacro file, with {signs[0]}; "
            "expand it first: xacro robot.urdf.xacro > robot.urdf"
        )


def _joints_and_root(robot: Element, notes: list[str]) -> tuple[list[Joint], str | None]:
    if _tag(robot) != "robot":
        raise ValueError(f"a URDF file holds a <robot>, not a <{_tag(robot)}>")
    links = [_attribute(link, "name") for link in _children(robot, "link")]
    require_unique("links", links)
    declared, version, joints = set(links), _version(robot), []
    for element in _children(robot, "joint"):
        name = _attribute(element, "name")
        own: list[str] = []
        try:
            joints.append(_joint(name, element, declared, version, own))
        except ValueError as error:
            raise ValueError(f"joint {name!r}: {error}") from None
        notes += [f"joint {name!r}: {note}" for note in own]
    children = {joint.child for joint in joints}
    roots = [link for link in links if link not in children]
    if len(roots) > 1:
        raise ValueError(f"no joint connects the root links {', '.join(map(repr, roots))}")
    return _without_contradictions(joints, notes), roots[0] if roots else None


def _version(robot: Element) -> tuple[int, int]:
    text = robot.get("version", "1.0")
    if not (match := re.fullmatch(r"\s*0*1\.0*([012])", text)):
        raise ValueError(f'<robot version="{text}"> is not one of the versions 1.0, 1.1 and 1.2')
    return 1, int(match[1])


def _without_contradictions(joints: list[Joint], notes: list[str]) -> list[Joint]:
    """Free the mimics whose limits would lock their leader, as in many grippers' files."""
    if not any(joint.mimic for joint in joints):
        return joints
    records = [record_of(joint) for joint in joints]
    _, contradictions = narrowed_limits(records, leaders(records), may_lock=False)
    notes += [f"{cause}: ignored them" for cause in contradictions.values()]
    return [replace(x, limits=None) if x.name in contradictions else x for x in joints]


def _joint(
    name: str, element: Element, links: set[str], version: tuple[int, int], notes: list[str]
) -> Joint:
    kind = _attribute(element, "type")
    one_of("the type", kind, _KINDS)
    parent, child = (_link(element, role, links) for role in ("parent", "child"))
    origin = _part(element, "origin")
    pose = SE3.from_parts(_rotation(origin, version, notes), _numbers(origin, "xyz", 0, 0, 0))
    if kind == "fixed":
        return Joint(name, "fixed", parent, child, origin=pose)

    limit, leader = _part(element, "limit"), _part(element, "mimic")
    limits = mimic = None
    if kind in ("revolute", "prismatic"):
        limits = _limits(limit, version, notes)
    if leader is not None:
        factors = _numbers(leader, "multiplier", 1) + _numbers(leader, "offset", 0)
        mimic = Mimic(_attribute(leader, "joint"), *factors)
    axis = _numbers(_part(element, "axis"), "xyz", 1, 0, 0)
    return Joint(
        name, _KINDS[kind], parent, child, origin=pose, axis=axis, limits=limits, mimic=mimic
    )


def _rotation(origin: Element | None, version: tuple[int, int], notes: list[str]) -> SO3:
    given = {} if origin is None else origin.attrib
    if "quat_xyzw" in given:
        if version >= (1, 1) and "rpy" in given:
            raise ValueError("its <origin> has both rpy and quat_xyzw: keep one")
        if version >= (1, 1):
            return SO3.from_xyzw(_numbers(origin, "quat_xyzw", 0, 0, 0, 1))
        if "rpy" not in given:
            # ROS would take no rotation at all, which the author cannot have meant.
            raise ValueError('quat_xyzw is not part of URDF 1.0: write version="1.1" in <robot>')
        notes.append("quat_xyzw is not part of URDF 1.0, so its rpy counts")
    return SO3.from_euler(_numbers(origin, "rpy", 0, 0, 0), "xyz", axes="extrinsic")


def _limits(limit: Element | None, version: tuple[int, int], notes: list[str]) -> Any:
    if version >= (1, 2) and (limit is None or not {"lower", "upper"} <= limit.attrib.keys()):
        raise ValueError("in URDF 1.2 it needs a <limit> with both lower and upper")
    if limit is None:
        return None
    (lower,), (upper,) = _numbers(limit, "lower", 0), _numbers(limit, "upper", 0)
    if lower > upper:
        cause = f"its lower limit, {lower:g}, is above its upper limit, {upper:g}"
        if version >= (1, 2):
            raise ValueError(f"{cause}, which URDF 1.2 forbids")
        # Bullet takes this for no limits. The values in between are allowed on either reading.
        notes.append(f"{cause}: swapped them. If it has no limits, remove its <limit>")
    return sorted([lower, upper])


def _part(joint: Element, tag: str) -> Element | None:
    parts = _children(joint, tag)
    if any(part.attrib != parts[0].attrib for part in parts):
        raise ValueError(f"it has {len(parts)} <{tag}> tags that differ")
    return parts[0] if parts else None


def _link(joint: Element, role: str, links: set[str]) -> str:
    element = _part(joint, role)
    if element is None:
        raise ValueError(f"its <{role}> is missing")
    name = _attribute(element, "link")
    if name not in links:
        raise ValueError(f"its {role} {name!r} is missing: no <link> has that name")
    return name


def _attribute(element: Element, name: str) -> str:
    if not element.get(name):
        raise ValueError(f"a <{_tag(element)}> has no {name}")
    return element.attrib[name]


def _numbers(element: Element | None, name: str, *default: float) -> list[float]:
    if element is None or name not in element.attrib:
        return list(default)
    try:
        numbers = [float(word) for word in element.attrib[name].split()]
    except ValueError:
        numbers = []
    if len(numbers) != len(default) or any(map(math.isnan, numbers)):
        wanted = "a number" if len(default) == 1 else f"{len(default)} numbers"
        raise ValueError(f'<{_tag(element)} {name}="{element.get(name)}"> should hold {wanted}')
    return numbers
