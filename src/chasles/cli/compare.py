"""`chasles compare`."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from ..trajectories import comparison
from .display import long_work, show_result
from .options import Reading, json_option, reading_options

_STATISTICS = ("rmse", "mean", "median", "std", "min", "max")


@click.command()
@click.argument("estimate")
@click.argument("reference")
@click.option("--scale", is_flag=True, help="Fit a scale too, as for a single camera.")
@click.option(
    "--align",
    type=click.Choice(comparison.ALIGNMENTS),
    default="best",
    show_default=True,
    help="Fit all the positions, match the first pair, or leave the estimate as it is.",
)
@click.option(
    "--max-difference",
    default=0.01,
    show_default=True,
    metavar="SECONDS",
    help="How far apart the times of a pair may be.",
)
@click.option("--offset", default=0.0, metavar="SECONDS", help="Add this to the estimate's times.")
@click.option(
    "--step",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Take relative errors over this many pairs. Default: 1.",
)
@json_option
@reading_options()
@reading_options("reference")
def compare(
    estimate: str,
    reference: str,
    scale: bool,
    align: Any,
    max_difference: float,
    offset: float,
    step: int,
    as_json: bool,
    reading: Reading,
    reference_reading: Reading,
) -> None:
    """Measure the errors of an ESTIMATE against a REFERENCE.

    The two are paired by time, or in order if they have no times, and the estimate is aligned.
    The options for reading apply to the estimate. For the reference they start with --reference-,
    as in --reference-topic. A reference without rotations, as from GPS, gives position errors only.

    \b
    Examples:
      chasles compare slam.txt groundtruth.txt --scale
      chasles compare run.mcap run.mcap --topic /odom --reference-topic /amcl_pose --json
    """
    with long_work() as notes:
        ours, theirs = reading.read(estimate), reference_reading.read(reference, or_positions=True)
        ours = ours.shifted(offset) if offset else ours
        found = comparison.compare(ours, theirs, scale, align=align, max_difference=max_difference)
    errors = {"": found.errors}
    if (found.pairs > 1 and found.angle_rmse is not None) or step > 1:
        errors["relative_"] = found.relative_errors(step)
    table = {}
    for prefix, (position, angle) in errors.items():
        if position is not None:
            table[f"{prefix}position"] = _statistics(position)
        if angle is not None:
            table[f"{prefix}angle_degrees"] = _statistics(np.degrees(angle))
    result = {
        "pairs": found.pairs,
        "position_rmse": found.position_rmse,
        "length_unit": found.length_unit,
        "angle_rmse": found.angle_rmse,
        "angle_rmse_degrees": table.get("angle_degrees", {}).get("rmse"),
        "scale": found.scale,
        "alignment": found.alignment.as_matrix().tolist(),
        "step": step,
        "errors": table,
    }
    lines = [f"{found.pairs} pairs, of {len(ours)} estimated and {len(theirs)} reference samples"]
    lines += [f"scale {found.scale:.6f}"] * scale
    lines.append(" " * 24 + "".join(f" {name:>11}" for name in _STATISTICS))
    position_label = f"position ({found.length_unit})" if found.length_unit else "position"
    for name, row in table.items():
        label = name.replace("_degrees", " (deg)").replace("position", position_label)
        lines.append(f"{label.replace('_', ' '):24}" + "".join(f" {x:11.6f}" for x in row.values()))
    show_result(result, notes, as_json, "\n".join(lines))


def _statistics(errors: Any) -> dict[str, float]:
    rmse = comparison.root_mean_square(errors)
    values = rmse, errors.mean(), np.median(errors), errors.std(), errors.min(), errors.max()
    return dict(zip(_STATISTICS, map(float, values), strict=True))
