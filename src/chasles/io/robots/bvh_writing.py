"""Writing a clip as BVH."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...engine.arrays import Array, to_numpy
from ...kinematics import Clip
from ...motion.series import unwrap_euler
from ..options import Path
from ..output import atomic_output
from ..source import suffix_of

_POSITION, _ROTATION = "Xposition Yposition Zposition", "Zrotation Xrotation Yrotation"
_DEEPEST_INDENT = 40


def write_bvh(clip: Clip, path: Path, force: bool) -> None:
    if suffix_of(path) != ".bvh" or str(path).lower().endswith(".gz"):
        raise ValueError(f"{path}: a clip is written as BVH, so the name must end in .bvh")
    for name in clip.joint_names:
        if name != name.strip() or len(name.splitlines()) != 1 or {*name} & {*"{}"}:
            raise ValueError(f"BVH cannot hold the name {name!r}: no braces, breaks or padding")
    local = clip.local_poses()
    if not np.isfinite(to_numpy(local._data)).all():
        raise ValueError("BVH cannot hold a pose that is NaN")
    places = to_numpy(local.translation)
    moves = (places != clip.offsets).any(axis=(0, 2)) | (np.array(clip.parents) < 0)
    # Positions that keep nearer to zero than to their OFFSET could be taken as added to it.
    offsets = clip.offsets.copy()
    is_unclear = (2 * (places * offsets).sum(-1) < (offsets**2).sum(-1)).all(axis=0)
    offsets[is_unclear] = places[0, is_unclear] if len(clip) else offsets[is_unclear]
    order: list[int] = []
    lines = ["HIERARCHY", *_hierarchy(clip, offsets, moves, order), "MOTION"]
    lines += [f"Frames: {len(clip)}", f"Frame Time: {clip.frame_time!r}", ""]
    angles = to_numpy(unwrap_euler(local.rotation, "zxy", axes="intrinsic", degrees=True))
    is_written = (np.arange(6) >= 3) | moves[order, None]
    values = np.concatenate([places, angles], axis=-1)[:, order][:, is_written]
    with atomic_output(path, force) as file:
        file.write("\n".join(lines).encode())
        for row in values:
            file.write(f"{_numbers(row)}\n".encode())


def _numbers(values: Array) -> str:
    return " ".join(map(repr, np.asarray(values, float).tolist()))


def _hierarchy(clip: Clip, offsets: Array, moves: Array, order: list[int]) -> Iterator[str]:
    """Yield the lines depth first, and note the joints' `order`. A rope is too deep to recurse."""
    names = clip.joint_names
    children: dict[int, list[int]] = {i: [] for i in range(-1, len(names))}
    ends: dict[int, list[list[float]]] = {i: [] for i in children}
    for joint, parent in enumerate(clip.parents):
        children[parent].append(joint)
    for joint, end in clip.end_sites:
        ends[joint].append(end)
    pending = [(root, 0, False) for root in reversed(children[-1])]
    while pending:
        joint, depth, is_done = pending.pop()
        pad = "\t" * min(depth, _DEEPEST_INDENT)
        if is_done:
            yield f"{pad}}}"
            continue
        order.append(joint)
        channels = f"6 {_POSITION} {_ROTATION}" if moves[joint] else f"3 {_ROTATION}"
        yield f"{pad}{'JOINT' if depth else 'ROOT'} {names[joint]}\n{pad}{{"
        yield f"{pad}\tOFFSET {_numbers(offsets[joint])}\n{pad}\tCHANNELS {channels}"
        for end in ends[joint]:
            yield f"{pad}\tEnd Site\n{pad}\t{{\n{pad}\t\tOFFSET {_numbers(end)}\n{pad}\t}}"
        pending.append((joint, depth, True))
        pending += [(child, depth + 1, False) for child in reversed(children[joint])]
