"""`chasles orient`."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from ..io.imu import ACCEL_UNITS, read_imu
from ..io.output import check_output
from .display import long_work, show_written
from .options import (
    Reading,
    degrees_option,
    force_option,
    format_and_rotation,
    json_option,
    reading_options,
    target_option,
)


@click.command()
@click.argument("source", metavar="IMU")
@click.argument("path", metavar="OUT")
@click.option("--causal", is_flag=True, help="Use no later samples, as a live filter would.")
@click.option("--no-mag", is_flag=True, help="Leave out the magnetometer.")
@click.option(
    "--accel-unit", type=click.Choice([*ACCEL_UNITS]), help="For a file that does not state it."
)
@target_option("csv")
@degrees_option
@json_option
@force_option
@reading_options()
def orient(
    source: str,
    path: str,
    causal: bool,
    no_mag: bool,
    accel_unit: Any,
    target: str | None,
    degrees: bool,
    as_json: bool,
    force: bool,
    reading: Reading,
) -> None:
    """Estimate the orientation of an IMU from its raw samples, and write it to OUT.

    The rotations go from the sensor to east-north-up. --columns also takes gyro=, accel= and mag=.

    \b
    Examples:
      chasles orient imu.csv orientation.csv
      chasles orient run.mcap angles.csv --topic /imu --to euler-zyx-intrinsic --degrees
    """
    from ..io.writing import output_format, require_angles, write
    from ..sensors.orientation import orientation
    from ..trajectories.trajectory import Trajectory

    format, rotation = output_format(path, *format_and_rotation(target), default="csv")
    require_angles(rotation, degrees)
    check_output(path, force)
    with long_work() as notes:
        log = read_imu(source, accel_unit=accel_unit, mag=not no_mag, **reading)
        rotations = orientation(log, causal=causal).rotations
        notes.append(_note_on_the_field(rotations, log.mag))
        result = Trajectory(rotations, times_ns=log.times_ns)
        notes += write(result, path, format, rotation=rotation, degrees=degrees, force=force)
    summary = {"file": path, "format": format, "rotation": rotation, "rows": len(result)}
    show_written(summary, notes, as_json)


def _note_on_the_field(rotations: Any, mag: Any) -> str:
    """Say which way the field dips, which is the only trace of a negated sensor."""
    if mag is None:
        return "without a magnetometer, the heading starts at zero and drifts"
    up = rotations.as_matrix()[:, 2]
    way, side = ("down", "north") if np.nansum(up * mag) < 0 else ("up", "south")
    return (
        f"the field points {way}, as it does {side} of the magnetic equator; elsewhere, that would "
        "mean that accel or mag is negated"
    )
