"""Skeletons and their motion, from BVH files."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...engine.arrays import Array
from ...engine.errors import one_of
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...kinematics import Clip
from ...trajectories.trajectory import DataWarning
from ..source import read_text

_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_MOTION = re.compile(r"^[ \t]*MOTION[ \t]*$", re.MULTILINE | re.IGNORECASE)
_TIMING = re.compile(r"\s*Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:[ \t]*(\S+)", re.IGNORECASE)
# A name runs to the end of its line and may hold spaces. All else is split into words and braces.
_TOKEN = re.compile(r"(ROOT|JOINT)[ \t]+([^{}\n]*)|[{}]|[^\s{}]+", re.IGNORECASE)


@dataclass
class _Bone:
    name: str
    parent: int
    offset: list[float] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    ends: list[list[float]] = field(default_factory=list)


def read_bvh(
    path: str | os.PathLike[str],
    *,
    positions: Literal["absolute", "relative"] | None = None,
    encoding: str | None = None,
) -> Clip:
    """Read a skeleton and its motion. Lengths and axes stay as they are in the file.

    A joint's position channels replace its OFFSET if `positions` is `"absolute"`, and add to it if
    `"relative"`. By default they replace it, unless they stay nearer to zero than to it: such a
    file is ambiguous, and is refused.

    The file may be gzipped. UTF-8, UTF-16 and Windows-1252 need no `encoding`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "nod.bvh")).write_text(
    ...         "HIERARCHY\\nROOT head\\n{\\nOFFSET 0 0 0\\nCHANNELS 1 Xrotation\\n}\\n"
    ...         "MOTION\\nFrames: 2\\nFrame Time: 0.5\\n0\\n30\\n"
    ...     )
    ...     len(ch.read_bvh(path))
    2
    """
    if positions is not None:
        one_of("positions", positions, ("absolute", "relative"))
    text = read_text(path, encoding)
    try:
        clip, declared = _clip(text.rstrip("\0\x1a \t\n"), positions)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if len(clip) != declared:
        note = f"{path}: it declares {declared} frames, and holds {len(clip)}: kept all"
        warnings.warn(note, DataWarning, stacklevel=2)
    return clip


def _clip(text: str, positions: str | None) -> tuple[Clip, int]:
    """Return the clip, and the number of frames that the file declares."""
    if text.lstrip()[:9].upper() != "HIERARCHY":
        raise ValueError("a BVH file begins with HIERARCHY")
    if not (motion := _MOTION.search(text)):
        raise ValueError("there is no MOTION section: the file is truncated")
    bones = _Hierarchy(text[: motion.start()]).bones
    if positions and not any("position" in name for bone in bones for name in bone.channels):
        raise ValueError("no joint has position channels: leave out positions=")
    if not (timing := _TIMING.match(text, motion.end())):
        raise ValueError("MOTION is truncated or lacks 'Frames:' and 'Frame Time:'")
    frame_time = _number(timing[2], "Frame Time")
    if frame_time <= 0:
        raise ValueError(f"Frame Time must be positive, not {timing[2]}")
    widths = [len(bone.channels) for bone in bones]
    first_line = text.count("\n", 0, timing.end()) + 1
    values = _frames(text[timing.end() :].split("\n"), first_line, int(timing[1]), sum(widths))
    columns = np.split(values, np.cumsum(widths)[:-1], axis=1)
    poses = [_poses(bone, own, positions) for bone, own in zip(bones, columns, strict=True)]
    clip = Clip(
        [bone.name for bone in bones],
        [bone.parent for bone in bones],
        [bone.offset for bone in bones],
        frame_time,
        [(i, end) for i, bone in enumerate(bones) for end in bone.ends],
        SE3.stack(poses, axis=1),
    )
    return clip, int(timing[1])


def _number(word: str, what: str) -> float:
    try:
        if math.isfinite(number := float(word)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{what} holds {word!r}, which is not a finite number")


class _Hierarchy:
    """Reads the bones, without recursion, since a rope or a tail may be very deep."""

    def __init__(self, text: str) -> None:
        self.bones: list[_Bone] = []
        self._tokens = deque(_TOKEN.finditer(text))
        self._open: list[int] = []
        self._last = self._tokens.popleft()
        try:
            while self._tokens or self._open or not self.bones:
                self._statement(self._word())
        except ValueError as error:
            line = text.count("\n", 0, self._last.start()) + 1
            raise ValueError(f"line {line}: {error}") from None

    def _word(self) -> str:
        if not self._tokens:
            raise ValueError("the hierarchy ends early: a ROOT or a closing brace is missing")
        self._last = self._tokens.popleft()
        return self._last[1] or self._last[0]

    def _expect(self, wanted: str) -> None:
        if (word := self._word()).upper() != wanted.upper():
            raise ValueError(f"expected {wanted!r}, not {word!r}")

    def _offset(self) -> list[float]:
        return [_number(self._word(), "OFFSET") for _ in range(3)]

    def _statement(self, word: str) -> None:
        keyword, bone = word.upper(), self.bones[self._open[-1]] if self._open else None
        if keyword == ("JOINT" if bone else "ROOT"):
            if not (name := (self._last[2] or "").strip()):
                raise ValueError(f"a {keyword} has no name")
            self._expect("{")
            self.bones.append(_Bone(name, self._open[-1] if bone else -1))
            self._open.append(len(self.bones) - 1)
        elif bone and keyword == "OFFSET" and not bone.offset:
            bone.offset = self._offset()
        elif bone and keyword == "CHANNELS" and bone is self.bones[-1] and not bone.channels:
            bone.channels = self._channels()
        elif bone and keyword == "END":
            # Some writers put a name after "End Site".
            while self._word() != "{":
                pass
            self._expect("OFFSET")
            bone.ends.append(self._offset())
            self._expect("}")
        elif bone and keyword == "}":
            if not bone.offset:
                raise ValueError(f"joint {bone.name!r} has no OFFSET")
            self._open.pop()
        else:
            raise ValueError(f"unexpected {word!r}")

    def _channels(self) -> list[str]:
        if not (count := self._word()).isdecimal():
            raise ValueError(f"CHANNELS should begin with their count, not {count!r}")
        channels = []
        for _ in range(int(count)):
            channels.append(self._word().lower())
            one_of("a channel", channels[-1], _CHANNELS)
            if "position" in channels[-1] and channels[-1] in channels[:-1]:
                raise ValueError(f"the channel {self._last[0]} is listed twice")
        return channels


def _frames(lines: list[str], first_line: int, count: int, width: int) -> Array:
    if not width:
        raise ValueError("no joint has any CHANNELS")
    rows = {number: line for number, line in enumerate(lines, first_line) if line.strip()}
    # Some writers declare the number of the last frame, counted from zero.
    if len(rows) not in (count, count + 1):
        cause = "the clip is truncated" if len(rows) < count else "the count is wrong"
        raise ValueError(f"{cause}: it declares {count} frames, and holds {len(rows)}")
    try:
        values = np.loadtxt(list(rows.values()), ndmin=2, comments=None) if rows else np.empty(0)
        if np.isfinite(values).all():
            return values.reshape(len(rows), width)
    except ValueError:
        pass
    for frame, (number, line) in enumerate(rows.items()):
        where, words = f"frame {frame}, on line {number},", line.split()
        if len(words) != width:
            verb = "is truncated: it has" if len(words) < width else "has"
            raise ValueError(f"{where} {verb} {len(words)} values for {width} channels")
        for word in words:
            _number(word, where)
    raise ValueError("the frames hold something other than plain numbers")


def _poses(bone: _Bone, values: Array, positions: str | None) -> SE3:
    """Turn one joint's channels into poses. Its rotations compose in the order listed."""
    rotation, place = SO3.identity(len(values)), np.tile(bone.offset, (len(values), 1))
    for channel, column in zip(bone.channels, values.T, strict=True):
        if channel.endswith("rotation"):
            rotation = rotation @ getattr(SO3, f"about_{channel[0]}")(column.copy(), degrees=True)
        else:
            axis = "xyz".index(channel[0])
            place[:, axis] = column + (bone.offset[axis] if positions == "relative" else 0.0)
    if positions is None and _stays_nearer_to_zero(bone, place):
        raise ValueError(
            f"joint {bone.name!r} is ambiguous: its position channels stay nearer to zero than to "
            'its OFFSET. Pass positions="relative" to add them to it, or positions="absolute" to '
            "replace it"
        )
    return SE3.from_parts(rotation, place)


def _stays_nearer_to_zero(bone: _Bone, place: Array) -> bool:
    """Positions that replace an OFFSET come by it, and those that add to it keep about zero."""
    axes = [i for i, axis in enumerate("xyz") if f"{axis}position" in bone.channels]
    given, offset = place[:, axes], np.array(bone.offset)[axes]
    return bool(len(given) and (2 * given @ offset < offset @ offset).all())
