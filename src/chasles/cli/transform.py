"""`chasles transform`."""

from __future__ import annotations

import math
import re
from decimal import Decimal, InvalidOperation
from typing import Any

import click

from ..groups.se3 import SE3
from ..trajectories import Trajectory, clock
from ..trajectories.alignment import moved
from ..trajectories.gaps import visible_rows
from .copying import Copy
from .display import long_work, show_written
from .options import (
    Reading,
    degrees_option,
    force_option,
    json_option,
    reading_options,
    target_option,
)
from .poses import PoseText


def _axes(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is not None and text.count(":") != 1:
        raise click.BadParameter(f"name the old axes and the new, as in ned:enu, not {text!r}")
    return text and tuple(text.split(":"))


def _nanoseconds(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    """Read seconds exactly, since a float cannot hold the nanoseconds of a date."""
    if text is None:
        return None
    try:
        if Decimal(text).copy_abs() < clock.LATEST_NS // clock.NS_PER_SECOND:
            return round(Decimal(text) * clock.NS_PER_SECOND)
    except InvalidOperation:
        pass
    raise click.BadParameter(f"{text!r} is not a number of seconds within 292 years")


@click.command()
@click.argument("source", metavar="IN")
@click.argument("path", metavar="OUT")
@click.option("--scale", type=float, metavar="FACTOR", help="Multiply the positions by this.")
@click.option("--body", type=PoseText(), help="The pose of the new body frame in the present one.")
@click.option("--world", type=PoseText(), help="The pose of the present world in the new one.")
@click.option("--invert-body", is_flag=True, help="--body is given the other way round.")
@click.option("--invert-world", is_flag=True, help="--world is given the other way round.")
@click.option("--from-first", is_flag=True, help="Make the first pose the world's frame.")
@click.option("--world-axes", callback=_axes, metavar="OLD:NEW", help="Such as ned:enu.")
@click.option("--body-axes", callback=_axes, metavar="OLD:NEW", help="Such as opencv:ros.")
@click.option("--offset", callback=_nanoseconds, metavar="SECONDS", help="Add this to the times.")
@click.option("--start-at", callback=_nanoseconds, metavar="SECONDS", help="Or: the first time.")
@target_option("as IN")
@degrees_option
@json_option
@force_option
@reading_options()
def transform(
    source: str,
    path: str,
    target: str | None,
    degrees: bool,
    as_json: bool,
    force: bool,
    reading: Reading,
    **changes: Any,
) -> None:
    """Move the poses of IN to other frames, axes or times, and write them to OUT.

    Each pose P becomes WORLD @ P @ BODY, after its position is scaled. The axes change last, so
    both poses are in the axes of IN. Their lengths are in metres, if IN has a unit.

    \b
    A POSE is a position, a rotation or both, or a 3x4 or 4x4 matrix row by row,
    or a file that holds one of these. Angles are followed by deg or rad:
      "xyz=0.1,0,0.05 xyzw=0,0,0.7071,0.7071"
      "euler-zyx-intrinsic=90,0,0 deg"

    \b
    Examples:
      chasles transform imu.tum camera.tum --body T_imu_camera.txt
      chasles transform px4.csv ros.tum --world-axes ned:enu --body-axes frd:flu
      chasles transform slam.txt late.txt --offset 0.017
    """
    _check(changes)
    copy = Copy(path, target, degrees, force)
    with long_work() as notes:
        poses = _in_other_frames(copy.read(source, reading, notes), changes, notes)
        summary = copy.write(_on_another_clock(poses, changes), notes)
    show_written(summary, notes, as_json)


def _check(changes: dict[str, Any]) -> None:
    given = {name for name, value in changes.items() if value is not None and value is not False}
    if not given:
        raise click.UsageError("say what to change, as with --body, --world-axes or --offset")
    for side in ("body", "world"):
        if f"invert_{side}" in given and side not in given:
            raise click.UsageError(f"--invert-{side} needs --{side}")
    if {"offset", "start_at"} <= given:
        raise click.UsageError("give --offset or --start-at, not both")
    if "scale" in given and not 0 < changes["scale"] < math.inf:
        raise click.UsageError(f"--scale must be positive and finite, not {changes['scale']}")


def _in_other_frames(poses: Trajectory, changes: dict[str, Any], notes: list[str]) -> Trajectory:
    def given(side: str) -> Any:
        pose = changes[side].inv() if changes[f"invert_{side}"] else changes[side]
        if not poses.has_positions and pose.translation.any():
            notes.append(f"the file has no positions, so only the rotation of --{side} applies")
        return pose if poses.has_positions else pose.rotation

    if changes["scale"] is not None:
        if not poses.has_positions:
            raise ValueError("the file has no positions, which --scale needs")
        poses = moved(poses, SE3.identity(), changes["scale"])
    if changes["body"] is not None:
        poses = poses @ given("body")
    if changes["from_first"]:
        rows = visible_rows(poses.poses)
        if rows is not None and not len(rows):
            raise ValueError("every pose is hidden (NaN), so none can be the first")
        poses = poses[0 if rows is None else int(rows[0])].inv() @ poses
    if changes["world"] is not None:
        poses = given("world") @ poses
    if changes["world_axes"] or changes["body_axes"]:
        try:
            poses = poses.change_axes(world=changes["world_axes"], body=changes["body_axes"])
        except ValueError as error:
            raise ValueError(_as_options(str(error))) from None
    return poses


def _as_options(message: str) -> str:
    message = re.sub(r"(world|body)=\('(\w+)', '(\w+)'\),?", r"--\1-axes \2:\3", message)
    return re.sub(r"(world|body)=", r"--\1-axes", message)


def _on_another_clock(poses: Trajectory, changes: dict[str, Any]) -> Trajectory:
    if changes["start_at"] is not None:
        return poses.shifted(ns=-int(poses.times_ns[0])).shifted(ns=changes["start_at"])
    return poses if changes["offset"] is None else poses.shifted(ns=changes["offset"])
