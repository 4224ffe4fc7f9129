"""`chasles audit`."""

from __future__ import annotations

import os
from dataclasses import replace

import click

from .audit_page import audit_page
from .display import long_work, printable
from .options import Reading, force_option, json_option, reading_options


@click.command()
@click.argument("file")
@click.option("--reference", metavar="FILE", help="Another record of the motion, or of its path.")
@click.option("--gyro", metavar="FILE", help="A gyro's rates for the same motion.")
@click.option("--fix", metavar="OUT", help="Write a new file, with the sure repairs only.")
@click.option("--to", metavar="FORMAT", help="OUT's format. Default: by its suffix, or FILE's.")
@click.option("--html", metavar="OUT", help="Write the report as one web page.")
@json_option
@force_option
@reading_options()
@reading_options("reference")
@reading_options("gyro")
def audit(
    file: str,
    reference: str | None,
    gyro: str | None,
    fix: str | None,
    to: str | None,
    html: str | None,
    as_json: bool,
    force: bool,
    reading: Reading,
    reference_reading: Reading,
    gyro_reading: Reading,
) -> None:
    """Look for convention mistakes, invalid data and singularities in FILE.

    A reference or a gyro shows what valid numbers hide: a swapped quaternion order, an inverse, a
    mirror, a wrong Euler sequence or unit, an offset in time. The options for reading apply to
    FILE. For the others they start with --reference- or --gyro-, as in --gyro-rate.

    The exit status is 0 without errors, 1 with, and 2 if the input cannot be read.

    \b
    Examples:
      chasles audit slam.txt --reference groundtruth.txt --fix repaired.txt
      chasles audit quaternions.csv --gyro inertial.csv --html report.html
    """
    from .. import auditing, io
    from ..auditing.data.saving import save_repaired
    from ..io.options import Options
    from ..io.output import atomic_output, check_output
    from ..io.reading import open_file
    from ..io.writing import output_format

    for name, path, options in [
        ("reference", reference, reference_reading),
        ("gyro", gyro, gyro_reading),
        ("fix", fix, to),
    ]:
        if options and path is None:
            raise click.UsageError(f"there are options for --{name}, but no --{name}")
    inputs = [file, reference, gyro, reading.get("times"), reference_reading.get("times")]
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, (fix, html)):
        if os.path.realpath(path) in taken:
            raise click.UsageError(f"{path} is named twice: each output must be a file of its own")
        taken.add(str(check_output(path, force)))
    if fix:
        output_format(fix, to, None, "csv")

    with long_work() as notes:
        order = {name: reading[name] for name in ("repeated", "sort") if name in reading}
        truth = reference_reading.read(reference, or_positions=True) if reference else None
        with gyro_reading.naming_flags():
            rates = io.read_gyro(gyro, **gyro_reading) if gyro else None
        found, table = open_file(file, Options(**reading), "poses"), None
        if isinstance(found, io.Recording):
            recording = found
        else:
            table = found, found.all_rows(keep=bool(fix))
            recording = found.whole_rows(table[1])
        report = auditing.audit(recording, truth, rates, **order)
        names = {"reference": reference, "gyro": gyro}
        report = replace(report, _names={name: path for name, path in names.items() if path})
        if html:
            with atomic_output(html, force) as page:
                page.write(audit_page(report).encode(errors="replace"))
        if fix:
            notes += save_repaired(report, recording, table, fix, to, force)
    click.echo(report.as_json() if as_json else printable(str(report)))
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)
    raise click.exceptions.Exit(0 if report.ok else 1)
