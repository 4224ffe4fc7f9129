"""nerfstudio's transforms.json, which NeRF and Instant NGP use too: from camera to world.

Its cameras have y up and z back. Ours have y down and z forward, as in COLMAP, TUM and KITTI.
https://docs.nerf.studio/quickstart/data_conventions.html
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..options import FileError, Options, Path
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
    matrices = np.reshape([_matrix(path, x, i) for i, x in enumerate(frames, 1)], (-1, 3, 4))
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


def _matrix(path: Path, frame: Any, number: int) -> Any:
    try:
        matrix = np.array(frame["transform_matrix"], float)
        if matrix.shape == (3, 4) or (
            matrix.shape == (4, 4) and not (abs(matrix[3, :3]) > 1e-6).any()
        ):
            return matrix[:3]
    except (KeyError, TypeError, ValueError):
        pass
    cause = "there is no 'transform_matrix' of 4 by 4 whose last row is 0 0 0 1"
    raise FileError(path, cause, number, "frame")


def _write(path: Path, poses: Any, labels: Mapping[str, list[Any]]) -> bytes:
    pairs = zip(labels["name"], (poses.as_matrix() * _FLIP + 0.0).tolist(), strict=True)
    frames = [{"file_path": name, "transform_matrix": matrix} for name, matrix in pairs]
    return json.dumps({"frames": frames}, indent=2).encode() + b"\n"


PROFILE = Profile(
    "nerfstudio",
    sign=r'\A\s*\{\s*"',
    stated=("the cameras' y is up and z back, which reading turns to y down and z forward",),
    file_names=r".*\.json",
    read=_read,
    write=_write,
    written_as="nerfstudio",
)
