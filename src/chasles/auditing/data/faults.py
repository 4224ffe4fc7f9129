"""The mistakes that data may have been through, each with the way to undo it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...engine.arrays import Array
from ...formulas.euler import AXES, SEQUENCES
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...io.options import option
from ..forms import Form, rotation_of
from .track import Track, with_rotations

_TAIT_BRYAN = [letters for letters in SEQUENCES if letters[0] != letters[2]]
_USUAL_EULER = [Form(f"euler-{letters}-{axes}") for letters in _TAIT_BRYAN for axes in AXES]
# Three angles of up to 2π each, read as degrees, turn no further than this.
_LARGEST_SHRUNK_TURN = math.radians(4 * math.pi)


class Fault(NamedTuple):
    """`undo` takes poses or rotations, and the file's own angles for them if there are any."""

    codes: tuple[str, ...]
    message: str
    fix: str
    undo: Callable[[Any, Array], Any]
    extra_charge: float = 0.0

    @property
    def charge(self) -> float:
        """How many faults this counts as."""
        return len(self.codes) + self.extra_charge


# The faults to undo, one after the other. No fault at all is an explanation too.
Explanation: TypeAlias = tuple[Fault, ...]


def codes_of(explanation: Explanation) -> tuple[str, ...]:
    return tuple(sorted(code for fault in explanation for code in fault.codes))


def described(explanation: Explanation) -> str:
    if not explanation:
        return "frame-change: There is no fault, and the body has other axes."
    return " ".join(f"{', '.join(f.codes)}: {f.message} Fix: {f.fix}" for f in explanation)


def undone(explanations: Sequence[Explanation], poses: Any, stored: Array) -> Any:
    """Return the poses (explanations, N) as each explanation would repair them."""
    known: dict[Explanation, Any] = {(): poses}

    def repaired(faults: Explanation) -> Any:
        if faults not in known:
            known[faults] = faults[-1].undo(repaired(faults[:-1]), stored)
        return known[faults]

    return type(poses).stack(map(repaired, explanations))


def turning_explanations(track: Track, with_positions: bool) -> list[Explanation]:
    """Return up to two faults at once, of those that no change of frames can hide."""
    orders = [_quaternion_order(track, *pair) for pair in itertools.permutations(("wxyz", "xyzw"))]
    is_stored = track.stored(slice(0)) is not None
    angles = _stored_angles(track) if is_stored else _lost_angles(track, with_positions)
    misreadings = [*orders, *angles]
    inversions = [ROTATION_INVERTED, POSE_INVERTED] if with_positions else [ROTATION_INVERTED]
    return [
        (),
        *((fault,) for fault in inversions + misreadings),
        *((a, b) for a in misreadings if len(a.codes) == 1 for b in inversions),
        *((b, a) for a in orders for b in inversions),
    ]


ROTATION_INVERTED = Fault(
    ("rotation-inverted",),
    "The rotations are inverted: they go from world to body.",
    "r.inv()",
    lambda poses, _: with_rotations(poses, rotation_of(poses).inv()),
)
POSE_INVERTED = Fault(
    ("pose-inverted",),
    "The poses are inverted: they go from world to body.",
    f"tr.inv(), or the opposite of the present {option('inverted')}",
    lambda poses, _: poses.inv(),
)


def _mirror(axis: int, part: str) -> Fault:
    signs = 1.0 - 2 * np.eye(3)[axis]

    def undo(poses: SE3, _: Array) -> SE3:
        q = poses.rotation._data * (1 if part == "positions" else np.append(1, -signs))
        positions = poses.translation * (1 if part == "rotations" else signs)
        return SE3.from_parts(SO3._wrap(q), positions)

    half_turn = f"SO3.about_{'xyz'[axis]}(180, degrees=True)"
    flipped = "rfu"[:axis] + "lbd"[axis] + "rfu"[axis + 1 :]
    fix = {
        "poses": f'tr.change_axes(world=("{flipped}", "rfu"), body=("{flipped}", "rfu"))',
        "positions": f"tr.positions * {signs.astype(int).tolist()}",
        "rotations": f"{half_turn} @ r @ {half_turn}",
    }[part]
    scope = "poses" if part == "poses" else f"{part} alone"
    message = f"The {scope} are mirrored in {'xyz'[axis]}, as between left- and right-handed axes."
    return Fault(("mirrored",), message, fix, undo)


def with_mirrors(faults: Explanation) -> Iterator[Explanation]:
    """A mirror in only a part of the pose is rare beside another fault."""
    for part, axis in itertools.product(("poses", "positions", "rotations"), range(3)):
        is_rare = bool(faults) and part != "poses"
        yield (*faults, _mirror(axis, part)._replace(extra_charge=0.75 * is_rare))


def path_explanations() -> list[Explanation]:
    """Return the faults that positions alone can show."""
    mirrors = [(_mirror(axis, part),) for part in ("poses", "positions") for axis in range(3)]
    return [(), (POSE_INVERTED,), *mirrors, *((POSE_INVERTED, *each) for each in mirrors[:3])]


LEFT_HANDED = Fault(
    ("mirrored",), "The gyro's axes are left-handed.", "negate one of them", lambda poses, _: poses
)


def split_worlds(turn: SO3) -> Fault:
    """Positions in another world frame than the rotations. The free turn is charged for too."""

    def undo(poses: SE3, _: Array) -> SE3:
        return SE3.from_parts(poses.rotation, turn.apply(poses.translation))

    message = f"The axes were changed for only one of the two, by {turn.angle(degrees=True):.0f}°."
    fix = f"SO3.from_rotvec({numbers(turn.log())}).apply(tr.positions)"
    return Fault(("frame-change",), message, fix, undo, extra_charge=0.75)


def numbers(x: Array) -> list[float]:
    """Round for a fix, which must do just what the repair does."""
    return (x.round(6) + 0.0).tolist()


def _misreading(
    track: Track, codes: Sequence[str], message: str, fix: str, reread: Callable[[SO3, Array], SO3]
) -> Fault:
    """Numbers are misread as they are stored, which is before the reader inverts them."""
    inverted = track.recording is not None and track.recording.inverted

    def undo(poses: Any, stored: Array) -> Any:
        poses = poses.inv() if inverted else poses
        poses = with_rotations(poses, reread(rotation_of(poses), stored))
        return poses.inv() if inverted else poses

    return Fault(tuple(codes), message, fix, undo)


def _read_as(track: Track, rotation: str, step: int = 1) -> str:
    """Names in a header would contradict or reorder the option, unless they are picked by hand."""
    assert track.recording is not None
    names = track.recording.columns.get("rotation", [])
    if not names or (names[0].startswith("column ") and step > 0):
        return option("rotation", rotation)
    columns = ",".join(name.removeprefix("column ") for name in names[::step])
    return f"{option('rotation', rotation)} and {option('columns', columns)}"


def _quaternion_order(track: Track, true: str, read: str) -> Fault:
    fix = f"SO3.from_{true}(r.as_{read}(){track.past_hidden})"
    if track.recording and track.form == Form(read) and track.recording.columns.get("rotation"):
        fix = _read_as(track, true)
    message = f"Quaternions in the order {true} were read as {read}."
    order = ["wxyz".index(read[true.index(x)]) for x in "wxyz"]
    return _misreading(
        track, ["quaternion-order"], message, fix, lambda r, _: SO3._wrap(r._data.take(order, -1))
    )


def _stored_angles(track: Track) -> Iterator[Fault]:
    read = track.form
    assert read is not None
    for true in read.lookalikes():
        # The reader has done so already, and it is what the other explanations start from.
        if codes := read.mistakes_for(true):
            fixes = {
                "euler-sequence": _read_as(track, true.name),
                "angle-unit": option("angle_unit", "deg" if true.degrees else "rad"),
            }
            message = f"The angles are {_with_unit(true, codes)}, not {_with_unit(read, codes)}."
            fix = " and ".join(fixes[code] for code in codes)
            yield _misreading(track, codes, message, fix, partial(_from_stored, true))
    # Three angles can be a rotation vector, whose x comes first as a roll does, or the reverse.
    others = [Form("rotvec")] * read.is_euler + _USUAL_EULER * (read.name == "rotvec")
    for true, step in itertools.product(others, (1, -1) if read.is_euler else (1,)):
        reread = partial(_from_stored, true._replace(degrees=read.degrees), step=step)
        message, fix = f"The numbers are {true}, not {read.name}.", _read_as(track, true.name, step)
        yield _misreading(track, ["representation"], message, fix, reread)


def _lost_angles(track: Track, with_positions: bool) -> Iterator[Fault]:
    """Angles that an earlier program misread can be taken out of the rotations again."""
    poses = track.trajectory.poses
    is_shrunk = rotation_of(poses).angle().max() < _LARGEST_SHRUNK_TURN
    reads = [Form(f"euler-{letters}-intrinsic") for letters in _TAIT_BRYAN]
    pairs = list(itertools.product(reads, _USUAL_EULER))
    if is_shrunk:
        pairs += [(a._replace(degrees=True), b) for a, b in [*pairs, (Form("rotvec"),) * 2]]
    for read, true in pairs:
        # To shift the letters round is only a change of frames, which rotations alone do not show.
        is_shift = true.name[6:9] in read.name[6:9] * 2 and true.name[9:] == read.name[9:]
        is_hidden = is_shift and not (with_positions or read.degrees)
        if not is_hidden and (codes := read.mistakes_for(true)):
            message = f"Angles in {_with_unit(true, codes)} were read as {_with_unit(read, codes)}."
            unit, end = ", degrees=True" * read.degrees, f"{track.past_hidden})"
            angles = f'ch.convert(r.as_wxyz(), "wxyz", "{read.name}"{unit}{end}'
            fix = f'SO3.from_wxyz(ch.convert({angles}, "{true.name}", "wxyz"{end}{end}'
            fault = _misreading(track, codes, message, fix, partial(_from_extracted, read, true))
            # Nearly all programs put y in the middle.
            is_rare = any(x.is_euler and x.name[7] != "y" for x in (read, true))
            yield fault._replace(extra_charge=is_rare / 4)


def _with_unit(form: Form, codes: list[str]) -> str:
    unit = " in degrees" if form.degrees else " in radians"
    return form.name + unit * ("angle-unit" in codes)


def _from_extracted(read: Form, true: Form, rotations: SO3, _: Array) -> SO3:
    angles = _euler_angles(rotations, read.name[6:9]) if read.is_euler else rotations.log()
    return _from_stored(true, rotations, np.degrees(angles) if read.degrees else angles)


def _as_zyx(letters: str) -> tuple[list[int], Array]:
    """Return the order and the signs of (w, x, y, z) that rename a sequence's axes to z, y and x.

    Two kernels then serve all 24 sequences, whose compilation would outlast the audit.
    """
    (third,) = set("xyz") - set(letters[:2])
    sign = 1 if letters[:2] in "zyxz" else -1
    return [0, *map("wxyz".index, third + letters[1::-1])], np.array([1, sign, sign, sign])


def _euler_angles(rotations: SO3, letters: str) -> Array:
    order, signs = _as_zyx(letters)
    renamed = SO3._wrap(rotations._data.take(order, -1) * signs)
    return signs[1] * renamed.as_euler("zyx", axes="intrinsic")


def _from_stored(true: Form, _: SO3, angles: Array, step: int = 1) -> SO3:
    if not true.is_euler:
        return true.decode(angles[..., ::step])
    _, letters, axes = true.name.split("-")  # type: ignore[assignment]
    if axes == "extrinsic":
        letters, angles = letters[::-1], angles[..., ::-1]
    (order, signs), unit = _as_zyx(letters), math.radians(1) if true.degrees else 1
    sequence = "zyz" if letters[0] == letters[2] else "zyx"
    renamed = SO3.from_euler(angles * (signs[1] * unit), sequence, axes="intrinsic")
    return SO3._wrap((renamed._data * signs).take([*map(order.index, range(4))], -1))
