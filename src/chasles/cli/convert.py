"""`chasles convert`."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections.abc import Iterator

import click

from ..engine.arrays import Array
from ..engine.errors import InvalidItemError
from ..formulas.representations import REPRESENTATIONS, known_name
from ..groups import conversion
from ..groups.so3 import SO3
from .display import long_work, show_written
from .options import Reading, force_option, format_and_rotation, json_option, reading_options
from .rows import RowError, is_number, read_rows, write_rows

_SINGULARITIES = {
    "rotvec": "the half turn",
    "mrp": "the half turn",
    "axis": "no turn or the half turn",
    "euler": "gimbal lock",
}


# Unknown options pass as arguments, because -1e-3 looks like one.
@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--from", "source", metavar="NAME", help="What the numbers or the columns are.")
@click.option("--to", "target", metavar="NAME", help="A representation, or a file format.")
@click.option("--degrees", is_flag=True, help="Write angles, and read NUMBERS, in degrees.")
@json_option
@force_option
@reading_options()
@click.argument("arguments", nargs=-1, metavar="[NUMBERS... | IN OUT]")
def convert(
    source: str | None,
    target: str | None,
    degrees: bool,
    as_json: bool,
    force: bool,
    arguments: tuple[str, ...],
    reading: Reading,
) -> None:
    """Convert a file, or rotations given as NUMBERS or on standard input.

    \b
    Each NAME is one of:
      matrix                     nine numbers, row by row
      wxyz, xyzw                 a quaternion in that order
      rotvec                     the axis times the angle
      axis-angle                 the axis, then the angle
      mrp                        modified Rodrigues parameters
      6d-columns, 6d-rows        the matrix's first two columns or rows
      euler-<sequence>-<axes>    such as euler-zyx-intrinsic or euler-xyz-extrinsic

    For numbers without --to, it shows each one, and how far its singularity is.

    For a file, --to is tum, kitti, euroc, openvins, colmap, nerfstudio or csv, or a NAME, which
    writes a CSV. A table written as a CSV keeps its rows and its other columns.

    \b
    Examples:
      chasles convert --from euler-zyx-intrinsic --to wxyz --degrees 60 30 45
      chasles convert groundtruth.csv groundtruth.txt --to tum
      chasles convert imu.txt angles.csv --to euler-zyx-intrinsic --degrees
    """
    for word in arguments:
        if word.startswith("--") or (
            word[:1] == "-" and word[1:].isalpha() and not is_number(word)
        ):
            raise click.NoSuchOption(word)
    if not arguments or not _is_file_name(arguments[0]):
        if source is None:
            raise click.UsageError("say what the numbers are with --from, or give IN and OUT files")
        if force:
            raise click.UsageError("--force is for files only")
        if reading:
            raise click.UsageError(f"--{next(iter(reading)).replace('_', '-')} is for files only")
        _convert_numbers(source, target, degrees, as_json, arguments)
    elif len(arguments) != 2:
        raise click.UsageError(f"{arguments[0]!r} is not a number: for files, give IN and OUT")
    else:
        if source is not None:
            format, rotation = format_and_rotation(source)
            name, value = ("format", format) if format else ("rotation", rotation)
            if str(reading.setdefault(name, value)).lower() != str(value).lower():
                raise click.UsageError(f"give --from or --{name}, not both")
        _convert_file(*arguments, target, degrees, as_json, force, reading)


def _is_file_name(word: str) -> bool:
    first = re.split(r"[\s,;]+", word.strip('[]()" ').replace("−", "-"))[0]
    return (
        word != "-"
        and bool(first)
        and (not is_number(first) or (first != word and os.path.isfile(word)))
    )


def _convert_file(
    source: str,
    path: str,
    target: str | None,
    degrees: bool,
    as_json: bool,
    force: bool,
    reading: Reading,
) -> None:
    from ..io.converting import convert_file

    format, rotation = format_and_rotation(target)
    with long_work() as notes:
        result = convert_file(
            source,
            path,
            format,
            to_rotation=rotation,
            degrees=degrees,
            force=force,
            reading=reading,
        )
    notes += result.pop("notes")
    show_written({"file": path, **result}, notes, as_json)


def _convert_numbers(
    source: str, target: str | None, degrees: bool, as_json: bool, numbers: tuple[str, ...]
) -> None:
    source, target = known_name(source), None if target is None else known_name(target)
    shape = REPRESENTATIONS[source].operand.shape
    try:
        rows, line_numbers = read_rows(_text(numbers), math.prod(shape), source)
        if not len(rows):
            raise click.UsageError("there are no numbers to convert")
        try:
            rows = rows.reshape(-1, *shape)
            results = conversion.convert(rows, source, target or "wxyz", degrees=degrees)
        except InvalidItemError as error:
            raise RowError(error.cause, line_numbers[error.index[0]]) from None
    except RowError as error:
        raise click.UsageError(error.cause if numbers else str(error)) from None

    if target is None:
        texts = _overviews(SO3.from_wxyz(results), degrees, as_json)
    elif as_json:
        texts = (json.dumps(item.tolist()) + "\n" for item in results + 0.0)
    else:
        texts = write_rows(results.reshape(len(rows), -1))
    for text in texts:
        click.echo(text, nl=False)


def _text(numbers: tuple[str, ...]) -> str:
    if numbers and numbers != ("-",):
        return " ".join(" ".join(numbers).splitlines())
    if sys.stdin is None or (sys.stdin.isatty() and not numbers):
        raise click.UsageError("give the numbers as arguments, or pipe in one rotation per line")
    return sys.stdin.buffer.read().decode("utf-8-sig")


def _overviews(rotations: SO3, degrees: bool, as_json: bool) -> Iterator[str]:
    table = conversion.every_representation(rotations, degrees)
    for i in range(len(rotations)):
        entries = [
            (name, values[i] + 0.0, float(distances[i]) if distances[i] < math.inf else None)
            for name, (values, distances) in table.items()
        ]
        if as_json:
            fields = {n: {"value": v.tolist(), "distance_to_singularity": d} for n, v, d in entries}
            yield json.dumps(fields) + "\n"
        else:
            lines = [_describe(*entry, degrees) for entry in entries]
            yield "\n" * (i > 0) + "\n".join(lines) + "\n"


def _describe(name: str, value: Array, distance: float | None, degrees: bool) -> str:
    if distance is None:
        remark = "no singularity"
    else:
        unit = "deg" if degrees else "rad"
        remark = f"{distance:.4g} {unit} from {_SINGULARITIES[name.split('-')[0]]}"
    rows = value.reshape(-1, 4 if value.size == 4 else 3).round(6) + 0.0
    first, *others = ("".join(f"{x:12.6f}" for x in row) for row in rows)
    return "\n".join([f"{name:20}{first:48}   {remark}", *(" " * 20 + row for row in others)])
