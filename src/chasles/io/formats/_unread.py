"""Formats that are known but not read, so that the error can name them."""

from __future__ import annotations

import os
import re

from ..options import FileError, Path
from ..source import suffix_of

_EXPORT = "which is not read: export it as CSV"
_MARKERS = "holds the positions of markers, not poses: read it with ch.read_markers(path)"
_COLMAP = "this is a part of a COLMAP model: read its images.txt or images.bin"
_BY_SUFFIX = {
    ".bvh": "this is a whole skeleton: choose a joint with ch.read_bvh(path).trajectory(joint)",
    ".urdf": "this is a robot, not a recording: read it with ch.Chain.from_urdf(path)",
    ".c3d": f"this is C3D, which {_MARKERS}",
    ".trc": f"this is TRC, which {_MARKERS}",
    ".g2o": "this is a pose graph in g2o's format: use ch.read_g2o or chasles optimize",
    ".ply": "this is PLY, a mesh or a cloud of points, not a recording",
    **dict.fromkeys(
        [".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz"], "this is an archive: unpack it"
    ),
    **{
        suffix: f"this is {name}, {_EXPORT}"
        for suffix, name in {
            ".mat": "a MATLAB file",
            ".npy": "a NumPy file",
            ".npz": "a NumPy archive",
            ".h5": "HDF5",
            ".hdf5": "HDF5",
            ".pkl": "a pickle",
            ".gpx": "GPX",
            ".kml": "KML",
            ".fbx": "FBX",
            ".mvnx": "Xsens MVNX",
            ".mtb": "an Xsens log",
            ".tak": "an OptiTrack take",
            ".qtm": "a Qualisys capture",
            ".tlog": "a MAVLink log",
        }.items()
    },
}
_BY_SIGN = {
    r"\APathFileType\b": _BY_SUFFIX[".trc"],
    r"\A(VERTEX|EDGE)_(SE|XY)": _BY_SUFFIX[".g2o"],
    r"\AHIERARCHY\b": _BY_SUFFIX[".bvh"],
    r"^NO_OF_MARKERS\b": "this is Qualisys's 3D export, which holds markers: export 6D",
    r"\Aheader: *\n +(seq|stamp):": "this is the YAML of a ROS topic's echo: read the bag",
    r"\A# (Camera|3D point|Frame|Rig calib) list with": _COLMAP,
    r"\A\$G[A-Z]{4},": f"this is NMEA, {_EXPORT}",
    r"\A# Bundle file": f"this is Bundler's output, {_EXPORT}",
    r"\ANVM_V3": f"this is VisualSFM's NVM, {_EXPORT}",
    r"\A<(\?xml|robot|mujoco)": "this is XML, not a table",
}


def refuse_by_name(path: Path) -> None:
    if os.path.basename(path) in ("cameras.bin", "points3D.bin", "frames.bin", "rigs.bin"):
        raise FileError(path, _COLMAP)
    if cause := _BY_SUFFIX.get(suffix_of(path)):
        raise FileError(path, cause)


def refuse_by_sign(path: Path, start: bytes) -> None:
    text = start[:2048].decode(errors="ignore")
    for sign, cause in _BY_SIGN.items():
        if re.search(sign, text, re.MULTILINE):
            raise FileError(path, cause)
