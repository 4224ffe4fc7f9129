"""The facts about a file that `chasles info` shows."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..trajectories import clock
from .options import FileError, Path
from .reading import is_bag, read_frames, read_poses_or_rates
from .recording import Recording


def summarize(
    path: Path, repeated: str | None = None, sort: bool = True, **options: Any
) -> dict[str, Any]:
    """Describe a file's poses, or else its angular rates, or a bag's topics, in plain values."""
    if is_bag(path, options.get("format")) and "topic" not in options:
        return _bag(path, sort)
    recording = read_poses_or_rates(path, **options)
    rows = recording.rows_in_order(repeated, sort)
    times = None if recording.times_ns is None else recording.times_ns[rows]
    return {
        "file": recording.path,
        "format": recording.format,
        "samples": len(recording.lines[rows]),
        "rotation": recording.rotation,
        "degrees": recording.degrees,
        "inverted": recording.inverted,
        "covariances": recording.covariances is not None,
        "columns": recording.columns,
        **_timing(times),
        **_motion(recording, rows),
        "dropouts": len(recording.dropouts),
        "repeated_times": len(recording.repeated_rows()),
        "unsorted_times": len(recording.backward_rows()),
        "notes": recording.notes(repeated),
    }


def _timing(times: Array) -> dict[str, Any]:
    if times is None:
        return dict.fromkeys(["start_ns", "end_ns", "duration", "rate", "gaps", "longest_step"])
    step = clock.usual_step(times)
    return {
        "start_ns": int(times[0]),
        "end_ns": int(times[-1]),
        "duration": clock.duration(times),
        "rate": clock.NS_PER_SECOND / step if step else None,
        "gaps": len(clock.find_gaps(times)),
        "longest_step": int(clock.steps(times).max(initial=0)) / clock.NS_PER_SECOND,
    }


def _motion(recording: Recording, rows: Any) -> dict[str, Any]:
    if recording.rotation == "gyro":
        return {"kind": "angular rates", "path_length": None, "total_turn_degrees": None}
    poses, length = recording.poses()[rows], None
    if recording.positions is not None:
        steps = np.diff(poses.translation, axis=0)
        length = float(np.sqrt(np.einsum("ij,ij->i", steps, steps)).sum())
    return {
        "kind": "rotations" if length is None else "poses",
        "path_length": length,
        "total_turn_degrees": float(poses[:-1].angle_to(poses[1:], degrees=True).sum()),
    }


def _bag(path: Path, sort: bool) -> dict[str, Any]:
    from .bags import contents

    topics, links, notes = contents(path), [], []
    if any(x["topic"].strip("/") in ("tf", "tf_static") and x["readable"] for x in topics):
        try:
            for parent, child, pose in read_frames(path, sort=sort).links:
                is_fixed = not hasattr(pose, "times_ns")
                count = 1 if is_fixed else len(pose)
                links.append({"parent": parent, "child": child, "fixed": is_fixed, "poses": count})
        except FileError as error:
            notes.append(str(error))
    return {
        "file": os.fspath(path),
        "format": "bag",
        "topics": topics,
        "links": links,
        "notes": notes,
    }
