"""`chasles resample`."""

from __future__ import annotations

from typing import Any

import click

from ..io.reading import read_any_times
from ..trajectories.lookup import METHODS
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


@click.command()
@click.argument("source", metavar="IN")
@click.argument("path", metavar="OUT")
@click.option("--rate", type=float, metavar="HZ", help="Sample at this rate from the first time.")
@click.option("--at", "other", metavar="OTHER", help="Sample at another file's times.")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="geodesic",
    show_default=True,
    help="Follow the screw, slerp with the origin on a line, or keep the velocity smooth.",
)
@click.option(
    "--max-gap",
    type=float,
    metavar="SECONDS",
    help="Bridge all steps up to this long. Default: up to five usual steps or 0.2 s, and only "
    "where that is good to about a degree.",
)
@target_option("as IN")
@degrees_option
@json_option
@force_option
@reading_options(rate="--input-rate")
@reading_options("at")
def resample(
    source: str,
    path: str,
    rate: float | None,
    other: str | None,
    method: Any,
    max_gap: float | None,
    target: str | None,
    degrees: bool,
    as_json: bool,
    force: bool,
    reading: Reading,
    at_reading: Reading,
) -> None:
    """Interpolate the poses of IN at new times, and write them to OUT.

    Times in a gap, or outside IN, are left out and counted. OTHER may hold poses, angular
    rates, or one time a line; its options start with --at-, as in --at-topic.

    \b
    Examples:
      chasles resample groundtruth.txt even.tum --rate 100
      chasles resample mocap.csv at_frames.csv --at camera.txt --method cubic
    """
    if (rate is None) == (other is None):
        raise click.UsageError("give either --rate or --at")
    copy = Copy(path, target, degrees, force)
    with long_work() as notes:
        trajectory = copy.read(source, reading, notes, resampling=True)
        with at_reading.naming_flags():
            times = None if other is None else read_any_times(other, **at_reading)
        result = trajectory.resample(rate, at=times, method=method, max_gap=max_gap)
        summary = copy.write(result, notes)
    show_written(summary, notes, as_json)
