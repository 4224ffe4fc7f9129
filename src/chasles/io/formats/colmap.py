"""COLMAP's images.txt and images.bin: poses from world to camera, at no known scale.

https://colmap.github.io/format.html
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..options import FileError, Options, Path
from ..printing import number_cells
from ..profile import Profile
from ..recording import Recording
from ..source import Source, chunks, suffix_of
from ..table.splitting import is_number
from ._cameras import in_order_of_names

_COUNT, _IMAGE = struct.Struct("<Q"), struct.Struct("<I7dI")
_POINT_BYTES = 24
_BETWEEN_CELLS = re.compile(r'[\s,;"]+')
_HEADER = """# Image list with two lines of data per image:
#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME
#   POINTS2D[] as (X, Y, POINT3D_ID)
"""
# Its line or number, its ID, the quaternion, the translation, its camera's ID, and its name.
_Image = tuple[Any, ...]


def _read(source: Source, options: Options) -> Recording:
    if os.path.isdir(path := source.path):
        paths = [os.path.join(path, f"images.{suffix}") for suffix in ("bin", "txt")]
        source = Source(next(filter(os.path.exists, paths), paths[0]))
    is_binary = suffix_of(source.path) == ".bin"
    images = list(_binary_images(source.path) if is_binary else _text_images(source))
    numbers = np.array([image[:-1] for image in images], float).reshape(-1, 10)
    stored = Recording(
        os.fspath(source.path),
        "colmap",
        "wxyz",
        numbers[:, 2:6],
        numbers[:, 0].astype(np.int64),
        positions=numbers[:, 6:9],
        inverted=True,
        stated=list(PROFILE.stated),
        labels={
            key: [image[i] for image in images]
            for key, i in [("name", -1), ("image_id", 1), ("camera_id", -2)]
        },
        row_name="image" if is_binary else "line",
    )
    return in_order_of_names(stored, options)


def _text_images(source: Source) -> Iterator[_Image]:
    may_be_points = False
    lines = (line for block in source.blocks() for line in block.decode().split("\n")[:-1])
    for number, line in enumerate(lines, 1):
        cells = _BETWEEN_CELLS.split(line.strip(' \t,;"'), 9)
        if not cells[0] or cells[0].startswith("#") or cells[0].upper() == "IMAGE_ID":
            continue
        # Files made by hand may lack the line of points, which has three numbers for each.
        if may_be_points and (len(cells) in (3, 6, 9) or _are_numbers("".join(cells[9:]))):
            may_be_points = False
            continue
        try:
            yield number, int(cells[0]), *map(float, cells[1:8]), int(cells[8]), cells[9]
        except (ValueError, IndexError):
            cause = "this is not IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"
            raise FileError(source.path, cause, number) from None
        may_be_points = True


def _are_numbers(text: str) -> bool:
    """Tell the rest of a long line of points from a name such as "1 (2).jpg", by its two ends."""
    ends = text[:200].split()[:2] + text[-200:].split()[-1:]
    return len(ends) == 3 and all(map(is_number, ends))


def _binary_images(path: Path) -> Iterator[_Image]:
    data, at = b"".join(chunks(path)), _COUNT.size
    try:
        for number in range(1, _COUNT.unpack_from(data)[0] + 1):
            end = data.index(b"\0", at + _IMAGE.size)
            yield number, *_IMAGE.unpack_from(data, at), os.fsdecode(data[at + _IMAGE.size : end])
            at = end + 1 + _COUNT.size + _POINT_BYTES * _COUNT.unpack_from(data, end + 1)[0]
    except (struct.error, ValueError, OverflowError):
        at = -1
    if at != len(data):
        raise FileError(path, "this is not COLMAP's images.bin, or it is cut short")


def _write(path: Path, poses: Any, labels: Mapping[str, list[Any]]) -> bytes:
    to_camera, count = poses.inv(), len(poses)
    numbers = np.c_[to_camera.rotation.as_wxyz(), to_camera.translation] + 0.0
    ids, cameras = labels.get("image_id", range(1, count + 1)), labels.get("camera_id", [1] * count)
    is_binary = suffix_of(path) == ".bin"
    rows = numbers.tolist() if is_binary else number_cells(numbers, separator=" ").to_pylist()
    images = zip(ids, rows, cameras, labels["name"], strict=True)
    if is_binary:
        return _COUNT.pack(count) + b"".join(
            _IMAGE.pack(i, *pose, camera) + os.fsencode(name) + b"\0" + _COUNT.pack(0)
            for i, pose, camera, name in images
        )
    lines = (f"{i} {pose} {camera} {name}\n\n" for i, pose, camera, name in images)
    return os.fsencode(_HEADER + "".join(lines))


PROFILE = Profile(
    "colmap",
    sign=r"image_id\W+qw\W+qx\W+qy\W+qz\W+tx\W+ty\W+tz\b"
    r"|(?m:^\d+( +[-+.\de]+){7} +\d+ +.*\.(png|jpe?g|tiff?|bmp)\s*$)",
    stated=("the cameras' x is right, y down and z forward",),
    up="-y",
    file_names=r"images\.bin",
    folder=r"images\.(bin|txt)",
    read=_read,
    write=_write,
    written_as="colmap",
)
