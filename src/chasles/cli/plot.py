"""`chasles plot`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import click

from .display import long_work, show_result
from .options import Reading, force_option, reading_options


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", metavar="OUT", help="Default: FILE's name with .html, here.")
@click.option(
    "--angles",
    default="euler-zyx-intrinsic",
    show_default=True,
    metavar="NAME",
    help="The Euler angles to show.",
)
@click.option(
    "--up",
    type=click.Choice(["x", "y", "z", "-x", "-y", "-z"]),
    help="The axis that points up on the screen. Default: z, but y for BVH.",
)
@click.option("--open", "launch", is_flag=True, help="Also show the page in the browser.")
@force_option
@reading_options()
def plot(
    files: tuple[str, ...],
    output: str | None,
    angles: str,
    up: str | None,
    launch: bool,
    force: bool,
    reading: Reading,
) -> None:
    """Draw FILE on one web page that works offline.

    A trajectory gets its path, its axes on the sphere, and its angles and rates over time. A
    gyro's log gets its rates, a URDF file its robot, and a BVH file its moving skeleton. Several
    trajectories or logs share their figures, and the options for reading apply to each.

    \b
    Examples:
      chasles plot groundtruth.txt slam.txt -o both.html
      chasles plot kitti.txt --up -y --angles euler-yxz-intrinsic
      chasles plot swing.bvh --open
    """
    from ..formulas.representations import known_name
    from ..plot.page import check_page_path, save

    if not known_name(angles).startswith("euler"):
        raise click.UsageError("--angles takes Euler angles, such as euler-zyx-intrinsic")
    _, sequence, axes = known_name(angles).split("-")
    output = output or f"{Path(files[0]).absolute().stem}.html"
    inputs = [*files, reading.get("times")]
    if Path(output).resolve() in {Path(path).resolve() for path in inputs if path}:
        raise click.UsageError(f"{output} is also an input: name another file with --output")
    target = check_page_path(output, force)
    with long_work() as notes:
        drawn = _figures(files, reading, sequence, axes, {"up": up} if up else {})
        save(drawn, output, title=", ".join(map(click.format_filename, files)), force=force)
    show_result({}, notes, False, f"Wrote {output}")
    if launch:
        click.launch(target.as_uri())


def _figures(
    files: tuple[str, ...], reading: Reading, sequence: str, axes: Any, view: dict[str, Any]
) -> list[Any]:
    from .. import plot as figures
    from ..io import Gyro
    from ..io.robots.bvh import read_bvh
    from ..kinematics import Chain

    drawn, paths, gyros = [], dict[str, Any](), dict[str, Any]()
    are_distinct = len({Path(file).name for file in files}) == len(files)
    recorded = _read([x for x in files if Path(x).suffix.lower() not in (".bvh", ".urdf")], reading)
    for file in files:
        name, suffix = click.format_filename(file, are_distinct), Path(file).suffix.lower()
        if suffix == ".bvh":
            drawn.append(figures.skeleton(read_bvh(file), title=name, **view))
        elif suffix == ".urdf":
            drawn.append(figures.robot(Chain.from_urdf(file), title=name, **view))
        else:
            samples = recorded[file]
            (gyros if isinstance(samples, Gyro) else paths)[name * (len(files) > 1)] = samples
    if reading and not paths and not gyros:
        raise click.UsageError("the options for reading do not apply to URDF and BVH files")
    if paths:
        drawn += figures.overview(paths, sequence, axes=axes, **view)
    if gyros:
        drawn.append(figures.rates(gyros, frame="body", title="The gyro's rates"))
    return drawn


def _read(files: list[str], reading: Reading) -> dict[str, Any]:
    from ..io.reading import read_each

    samples, repeated = {}, reading.get("repeated")
    for file, recording in zip(files, read_each(files, **reading), strict=True):
        for note in recording.notes(repeated):
            warnings.warn(note, stacklevel=1)
        in_order = recording.gyro if recording.rotation == "gyro" else recording.trajectory
        samples[file] = in_order(repeated, reading.get("sort", False))
    return samples
