"""`chasles plot`."""

from __future__ import annotations

import html
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .display import long_work, show_result
from .options import Reading, force_option, reading_options
from .tabulating import Cell, as_html

if TYPE_CHECKING:
    from ..io import Recording

_MODELS = (".bvh", ".urdf")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", metavar="OUT", help="Default: FILE's name with .html, here.")
@click.option(
    "--angles",
    metavar="NAME",
    help="The Euler angles to show, such as euler-zyx-intrinsic. Default: some that keep clear of "
    "gimbal lock.",
)
@click.option(
    "--up",
    type=click.Choice(["x", "y", "z", "-x", "-y", "-z"]),
    help="The axis that points up on the screen. Default: the format's, or else z.",
)
@click.option("--open", "launch", is_flag=True, help="Also show the page in the browser.")
@force_option
@reading_options()
def plot(
    files: tuple[str, ...],
    output: str | None,
    angles: str | None,
    up: str | None,
    launch: bool,
    force: bool,
    reading: Reading,
) -> None:
    """Draw FILE on one web page that works offline.

    A trajectory gets its path, its axes on the sphere, and its angles and rates over time.
    Positions alone, as from GPS, get their path, a gyro's log its rates, a URDF file its robot, and
    a BVH file its moving skeleton. Several recordings share their figures, trajectories get one of
    their differences from the first, and the options for reading apply to each.

    \b
    Examples:
      chasles plot groundtruth.txt slam.txt -o both.html
      chasles plot groundtruth.csv imu.csv --angles euler-zxy-intrinsic
      chasles plot swing.bvh --open
    """
    from ..formulas.representations import known_name
    from ..plot.page import check_page_path, save

    euler = {}
    if angles is not None:
        if not known_name(angles).startswith("euler"):
            raise click.UsageError("--angles takes Euler angles, such as euler-zyx-intrinsic")
        _, euler["sequence"], euler["axes"] = known_name(angles).split("-")
    output = output or f"{Path(files[0]).absolute().stem}.html"
    inputs = [*files, reading.get("times")]
    if Path(output).resolve() in {Path(path).resolve() for path in inputs if path}:
        raise click.UsageError(f"{output} is also an input: name another file with --output")
    target = check_page_path(output, force)
    are_distinct = len({Path(file).name for file in files}) == len(set(files))
    names = {click.format_filename(file, are_distinct): file for file in files}
    models = {name: file for name, file in names.items() if Path(file).suffix.lower() in _MODELS}
    if reading and len(models) == len(names):
        raise click.UsageError("the options for reading do not apply to URDF and BVH files")
    with long_work() as notes:
        drawn = [_model_figure(file, name, up) for name, file in models.items()]
        preface = ""
        if recordings := _read({k: x for k, x in names.items() if k not in models}, reading):
            figures, preface = _recording_figures(recordings, reading, up, euler)
            drawn += figures
        save(drawn, output, title=", ".join(names), preface=preface, force=force)
    show_result({}, notes, False, f"Wrote {output}")
    if launch:
        click.launch(target.as_uri())


def _model_figure(file: str, name: str, up: Any) -> Any:
    from ..io.robots.bvh import read_bvh
    from ..kinematics import Chain
    from ..plot import robot, skeleton

    if Path(file).suffix.lower() == ".bvh":
        return skeleton(read_bvh(file), title=name, up=up or "y")
    return robot(Chain.from_urdf(file), title=name, up=up or "z", unit="m")


def _read(files: dict[str, str], reading: Reading) -> dict[str, Recording]:
    from ..io.reading import read_each

    paths = list(files.values())
    recordings = read_each(paths, **reading)
    origins = [x.origin for x in recordings if x.origin is not None]
    if len(set(origins)) > 1:
        # Each would count east, north and up from its own first fix.
        again = read_each(paths, **reading | {"origin": origins[0]})
        recordings = [a if a.origin is None else b for a, b in zip(recordings, again, strict=True)]
    return dict(zip(files, recordings, strict=True))


def _recording_figures(
    recordings: dict[str, Recording], reading: Reading, up: Any, euler: dict[str, Any]
) -> tuple[list[Any], str]:
    """Return the figures, and HTML that says what was read."""
    from ..io.formats import profiles
    from ..plot import overview

    samples: dict[str, Any] = {}
    rows: list[list[Cell]] = [["file", "format", "holds", "samples", "seconds"]]
    remarks, repeated = [], reading.get("repeated")
    for name, recording in recordings.items():
        for note in recording.notes(repeated):
            warnings.warn(note, stacklevel=1)
            remarks.append(name + note.removeprefix(recording.path))
        decode = {"gyro": recording.gyro, "none": recording.points}.get(recording.rotation)
        samples[name] = (decode or recording.trajectory)(repeated, reading.get("sort", False))
        holds = "rotation" if recording.positions is None and not decode else recording.sample_name
        times = recording.times_ns
        seconds = None if times is None else int(times.max() - times.min()) / 1e9
        rows.append([name, recording.format, f"{holds}s", len(recording), seconds])
        remarks += [f"Assumed for {name}: {x}" for x in recording.assumed]
    if origin := next((x.origin for x in recordings.values() if x.origin is not None), None):
        where = "latitude {:.7f}°, longitude {:.7f}° and height {:.2f} m".format(*origin)
        remarks.append(f"From GPS, x, y and z are east, north and up from {where}")
    formats = {x.format for x in recordings.values() if x.rotation != "gyro"}
    ups = {profiles()[format].up if format in profiles() else "z" for format in formats}
    up = up or (ups.pop() if len(ups) == 1 else "z")
    data = samples if len(samples) > 1 else samples.popitem()[1]
    preface = as_html(rows, 2) + "".join(f"<p>{html.escape(x)}.</p>" for x in remarks)
    return overview(data, up=up, **euler), preface
