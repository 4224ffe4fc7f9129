"""nerfstudio's transforms.json, which NeRF and Instant NGP use too: from camera to world.

Its cameras have y up and z back. Ours have y down and z forward, as in COLMAP, TUM and KITTI.
https://docs.nerf.studio/quickstart/data_conventions.html
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from ..options import FileError, Options, Path
from ..printing import as_unicode
from ..profile import Profile
from ..recording import Recording
from ..source import Source
from ._cameras import in_order_of_names

_FLIP = np.array([1.0, -1, -1, 1])


def _read(source: Source, options: Options) -> Recording:
    path = os.fspath(source.path)
    try:
        content = json.loads(b"".join(source.blocks()))
    except (json.JSONDecodeError, RecursionError) as error:
        raise FileError(path, f"this is not JSON: {error}") from None
    frames = content.get("frames") if isinstance(content, dict) else None
    if not isinstance(frames, list):
        raise FileError(path, "this JSON has no list of 'frames', so it is no transforms.json")
    matrices = _matrices(path, frames)
    matrices = matrices * (_FLIP[:3, None] if options.inverted else _FLIP)
    stored = Recording(
        path,
        "nerfstudio",
        "matrix",
        matrices[:, :, :3],
        np.arange(1, len(frames) + 1),
        positions=matrices[:, :, 3],
        stated=list(PROFILE.stated),
        labels={"name": [str(frame.get("file_path", "")) for frame in frames]},
        row_name="frame",
    )
    return in_order_of_names(stored, options)


def _matrices(path: Path, frames: list[Any], first: int = 1) -> Any:
    """Return [R t] (N, 3, 4) in one step if all the frames are alike, and else by halves."""
    with suppress(KeyError, TypeError, ValueError):
        found = np.array([x["transform_matrix"] for x in frames] or np.zeros((0, 3, 4)), float)
        if found.shape[1:] in ((3, 4), (4, 4)) and not (abs(found[:, 3:, :3]) > 1e-6).any():
            return found[:, :3]
    if half := len(frames) // 2:
        halves = _matrices(path, frames[:half], first), _matrices(path, frames[half:], first + half)
        return np.concatenate(halves)
    cause = "there is no 'transform_matrix' of 4 by 4 whose last row is 0 0 0 1"
    raise FileError(path, cause, first, "frame")


def _write(path: Path, poses: Any, labels: Mapping[str, list[Any]]) -> bytes:
    pairs = zip(as_unicode(labels["name"]), poses.as_matrix() * _FLIP + 0.0, strict=True)
    frames = [{"file_path": name, "transform_matrix": matrix} for name, matrix in pairs]
    style = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps({"frames": frames}, option=style)


PROFILE = Profile(
    "nerfstudio",
    sign=r'\A\s*\{\s*"',
    stated=("the cameras' y is up and z back, which reading turns to y down and z forward",),
    file_names=r".*\.json",
    read=_read,
    write=_write,
    written_as="nerfstudio",
)
