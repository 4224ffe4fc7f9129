"""Reading numbers as people paste them: from ROS, from Python's reprs, or from a paper."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

LONGEST_TEXT = 2000

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SEPARATORS = r"""\s,;|&()\[\]{}<>"'"""
_SIGNS = str.maketrans("−–º˚", "--°°")
# What stands around the numbers and says nothing about them.
_WRAPPING = re.compile(
    r"""
    \b(?:dtype|device|grad_fn|requires_grad|weak_type) \s*=\s* [^\s,)]+
    | \b(?:\w+\.)* (?:array|tensor|float\d*|vector3?|matrix) (?=\s*\()
    | (?:-\s+)? \b(?:\w+\.)* (?:quaternion|orientation|rotation|axis) \b (?:\s*["']?[:=])?
    | \bin\b | ^---$
    """,
    re.VERBOSE | re.MULTILINE,
)
# The quaternion of a ROS pose or transform, whose position has an x, a y and a z too.
_ROS_QUATERNION = re.compile(
    rf"""\b(?:orientation|rotation)["']?\s*[:=]\s*(?:[\w.]*quaternion)?
    ((?:[{_SEPARATORS}]+[wxyz]["']?\s*[:=]\s*{_NUMBER}){{4}})(?![^{_SEPARATORS}])""",
    re.VERBOSE,
)
_REPRESENTATION = re.compile(r"\b(?:\w+\.from_(?=matrix|wxyz|xyzw))(\w+)|\b(wxyz|xyzw|rpy|ypr)\b=?")
_UNIT = re.compile(r"°|(?<![a-z])(?:deg(?:rees?)?|rad(?:ians?)?)\b")
_LABEL = re.compile(r"""\b(?:q[._]?)?([wxyz]|roll|pitch|yaw|angle)\b["']?\s*[:=]?""")
_AXIS = re.compile(r"\baxis" + 3 * f"[:={_SEPARATORS}]+({_NUMBER})")
_IMAGINARY = re.compile(rf"({_NUMBER})([ijk]?)(?![^\s+-])")


class Entry(NamedTuple):
    """Numbers, and whatever their text says about them."""

    numbers: list[float]
    labels: list[str]
    """One for each number, such as "w" or "yaw", or none at all."""
    unit: str
    """Either "deg" or "rad", or empty if none is written."""
    representation: str
    """One of "matrix", "wxyz", "xyzw", "rpy" and "ypr", or empty if none is named."""
    row_lengths: list[int]
    """How many numbers each line or bracket holds."""

    @property
    def degrees_per_unit(self) -> float:
        """The factor that takes the entry's angles to degrees."""
        return 180 / math.pi if self.unit == "rad" else 1.0


def quoted(text: str) -> str:
    """Cite the start of a user's text in a message.

    >>> quoted("one")
    '“one”'
    """
    return f"“{text[:20]}{'…' * (len(text) > 20)}”"


def _with_labels_for_ijk(text: str) -> str:
    """Rewrite a quaternion such as 0.6 + 0i + 0j - 0.8k, as Eigen prints it."""
    if not re.search(r"[\d.][ijk]\b", text):
        return text
    labels = {"": "w", "i": "x", "j": "y", "k": "z"}
    text = re.sub(r"([-+])\s+", r"\1", re.sub(r"\+\s*(?=-)", "", text))
    return _IMAGINARY.sub(lambda term: f" {labels[term[2]]}: {term[1]} ", text)


def _number(word: str, text: str) -> float:
    if not re.fullmatch(_NUMBER, word):
        written = re.search(re.escape(word), text, re.IGNORECASE)
        raise ValueError(f"{quoted(written[0] if written else word)} is not a number")
    if math.isinf(float(word)):
        raise ValueError(f"{quoted(word)} is too large")
    return float(word)


def _numbers(row: str, text: str) -> list[float]:
    return [_number(word, text) for word in re.findall(f"[^{_SEPARATORS}]+", row)]


def _labels_and_rows(bare: str, text: str) -> tuple[list[str], list[list[float]]]:
    """Split what is left of `text` without its units and wrapping. Each label has one row."""
    pieces = re.findall(r"[^\s;()\[\]]+", bare)
    if len(pieces) > 1 and any(re.fullmatch(r"[-+]?\d+,\d+", piece) for piece in pieces):
        raise ValueError("write decimals with a point, and put a space after a comma")
    before_labels, *parts = _LABEL.split(_with_labels_for_ijk(bare))
    if not parts:
        # NumPy breaks a long row between its brackets.
        rows = re.split(r"[\[\]();]" if "]" in bare else r"[\n();]", bare)
        return [], [_numbers(row, text) for row in rows]
    unlabelled, *labelled = (_numbers(row, text) for row in [before_labels, *parts[1::2]])
    if unlabelled or any(len(row) != 1 for row in labelled):
        raise ValueError("give each number a label, or none of them")
    return parts[::2], labelled


def parse(text: str) -> Entry:
    """Read numbers, with any labels and unit. A word that is not understood is a ValueError.

    >>> parse("x: 0.0 y: 0.0 z: −0.6 w: 0.8")[:2]
    ([0.0, 0.0, -0.6, 0.8], ['x', 'y', 'z', 'w'])
    >>> parse("tensor([0.5, 0, 0], device='cuda:0') rad")[:3]
    ([0.5, 0.0, 0.0], [], 'rad')
    """
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"this is longer than {LONGEST_TEXT:,} characters")
    # The tf_echo of ROS 1 prints x, y, z and w without saying so.
    rest = text.translate(_SIGNS).lower().replace("in quaternion [", "xyzw [")
    quaternions = _ROS_QUATERNION.findall(rest)
    if len(quaternions) > 1:
        raise ValueError(f"this holds {len(quaternions)} rotations: paste one")
    if quaternions:
        rest = quaternions[0]
    named = {"".join(groups) for groups in _REPRESENTATION.findall(rest)}
    units = {"rad" if unit.startswith("rad") else "deg" for unit in _UNIT.findall(rest)}
    if len(named) > 1 or len(units) > 1:
        raise ValueError(f"this mixes {' and '.join(sorted(named if len(named) > 1 else units))}")
    if "°" in rest and re.search(r"\d\s*['′]", rest):
        raise ValueError("write angles with decimals, and not with minutes and seconds")
    if re.search(r"[\])]\s*'", rest) and rest.count("'") % 2:
        raise ValueError("a transpose is not applied here: paste its result")
    if "angle" in rest:
        rest = _AXIS.sub(r" x: \1 y: \2 z: \3", rest)
    between_units = _UNIT.split(_WRAPPING.sub(" ", _REPRESENTATION.sub(" ", rest)))
    labels, rows = _labels_and_rows(" ".join(between_units), text)
    numbers = [number for row in rows for number in row]
    # A unit stands before or after the whole list, or with each number. An axis has none.
    stretches = sum(bool(re.search(r"\d", part)) for part in between_units)
    if 1 < stretches < len(numbers) and "angle" not in labels:
        raise ValueError("write the unit after the last number, or after each")
    return Entry(numbers, labels, "".join(units), "".join(named), [len(x) for x in rows if x])
