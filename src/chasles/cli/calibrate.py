"""`chasles calibrate`."""

from __future__ import annotations

import math
import os
from typing import Any

import click

from .display import long_work, show_result
from .options import Reading, force_option, json_option, reading_options


@click.command()
@click.argument("estimate")
@click.argument("reference")
@click.option("--scale", is_flag=True, help="Fit a scale too, as for a single camera.")
@click.option("--gyro", is_flag=True, help="Take a gyro's rates from REFERENCE.")
@click.option("--out", metavar="OUT", help="Write the estimate with the calibration applied.")
@click.option("--to", metavar="FORMAT", help="OUT's format. Default: by its suffix.")
@json_option
@force_option
@reading_options()
@reading_options("reference")
def calibrate(
    estimate: str,
    reference: str,
    scale: bool,
    gyro: bool,
    out: str | None,
    to: str | None,
    as_json: bool,
    force: bool,
    reading: Reading,
    reference_reading: Reading,
) -> None:
    """Fit the frames and the time offset between an ESTIMATE and a REFERENCE.

    Both record one rigid body, at any rates and on any clocks. Each number of the result comes
    with its standard deviation, and together they make

    \b
      reference(t + time offset) ≈ world @ estimate(t) @ body

    The options for reading apply to the estimate. For the reference they start with --reference-.

    \b
    Examples:
      chasles calibrate camera.txt vicon.txt --out camera_as_vicon.tum
      chasles calibrate mocap.csv imu.csv --gyro --json
    """
    from .. import io
    from ..estimation import calibration
    from ..io.output import check_output

    if to and not out:
        raise click.UsageError("there is --to, but no --out")
    if out:
        inputs = [estimate, reference, reading.get("times"), reference_reading.get("times")]
        if os.path.realpath(out) in {os.path.realpath(path) for path in inputs if path}:
            raise click.UsageError(f"{out} is named twice: the output must be a file of its own")
        check_output(out, force)
    with long_work() as notes:
        ours = reading.read(estimate)
        if gyro:
            with reference_reading.naming_flags():
                theirs = io.read_gyro(reference, **reference_reading)
        else:
            theirs = reference_reading.read(reference, or_positions=True)
        found = calibration.calibrate(ours, theirs, scale)
        if out:
            found.apply(ours).write(out, to, force=force)
            notes.append(f"wrote {out}")
    names = "time_offset time_offset_ns scale bias undetermined pairs outliers length_unit"
    names += " angle_rmse position_rmse rate_rmse"
    result = {name: _plain(getattr(found, name)) for name in ["world", "body", *names.split()]}
    result["sigma"] = {name: _plain(x) for name, x in found.sigma._asdict().items()}
    show_result(result, notes, as_json, repr(found))


def _plain(value: Any) -> Any:
    """Return matrices for frames, and null for an infinite deviation, which JSON cannot hold."""
    value = value.as_matrix() if hasattr(value, "as_matrix") else value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value == math.inf else value
