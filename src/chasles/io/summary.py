"""The facts about a file that `chasles info` shows."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..trajectories import clock
from .options import FileError, Options, Path
from .reading import message_format, read_frames, read_poses_or_rates
from .recording import Recording


def summarize(path: Path, **options: Any) -> dict[str, Any]:
    """Describe a file's poses, or else its rates or positions, or a bag's topics."""
    given = Options(**options)
    if message_format(path, given.format) == "bag" and given.topic is None:
        given.allow_only(path, "the list of a bag's topics")
        return _bag(path, sort=True)
    recording = read_poses_or_rates(path, "positions", **options)
    rows = recording.rows_in_order(given.repeated, sort=True)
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
        "stated": recording.stated,
        "assumed": recording.assumed,
        **_timing(times),
        **_motion(recording, given.repeated),
        "dropouts": len(recording.dropouts) + int(np.count_nonzero(~recording.is_whole())),
        "repeated_times": len(recording.repeated_rows()),
        "unsorted_times": len(recording.backward_rows()),
        "notes": recording.notes(given.repeated),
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


def _motion(recording: Recording, repeated: str | None) -> dict[str, Any]:
    facts: dict[str, Any] = dict.fromkeys(["length_unit", "path_length", "total_turn_degrees"])
    if recording.rotation == "gyro":
        return {"kind": "angular rates", **facts}
    if recording.rotation == "none":
        kind, positions = "positions", recording.points(repeated, sort=True).positions
    else:
        trajectory = recording.trajectory(repeated, sort=True)
        if trajectory.has_times:
            facts["gaps"] = len(trajectory.gaps())
        poses = trajectory.poses[~np.isnan(trajectory.poses._data[:, 0])]
        facts["total_turn_degrees"] = float(poses[:-1].angle_to(poses[1:], degrees=True).sum())
        kind, positions = (
            ("poses", poses.translation) if trajectory.has_positions else ("rotations", None)
        )
    if positions is not None:
        steps = np.diff(positions, axis=0)
        facts["path_length"] = float(np.nansum(np.sqrt(np.einsum("ij,ij->i", steps, steps))))
        facts["length_unit"] = "m" if recording.length_unit else None
    return {"kind": kind, **facts}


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
