"""`chasles info`."""

from __future__ import annotations

import textwrap
from typing import Any

import click

from ..io.summary import summarize
from ..trajectories.clock import as_text
from .display import long_work, printable, show_result
from .options import Reading, json_option, reading_options

_MOST_NAMES = 12


@click.command()
@click.argument("file")
@json_option
@reading_options()
def info(file: str, as_json: bool, reading: Reading) -> None:
    """Show what a FILE holds and how it is read.

    For a bag without --topic, it lists the topics and the frames.

    \b
    Examples:
      chasles info groundtruth.txt
      chasles info imu.csv --rotation euler-zyx-intrinsic --rate 128
      chasles info run.mcap --topic /tf:map.base_link
    """
    with long_work() as notes:
        summary = summarize(file, **reading)
    notes += summary.pop("notes", [])
    rows = _about_bag(summary) if "topics" in summary else _about_samples(summary)
    text = "\n".join(
        textwrap.fill(
            printable(value), 100, initial_indent=f"{label:12}", subsequent_indent=" " * 12
        )
        for label, value in [("file", file), ("format", summary["format"]), *rows]
    )
    show_result(summary, notes, as_json, text)


def _about_bag(summary: dict[str, Any]) -> list[tuple[str, str]]:
    topics = [
        ("topic", "{topic}: {messages} of {type}".format(**x) + " (not read)" * (not x["readable"]))
        for x in summary["topics"]
    ]
    links = [
        (
            "link",
            "{parent}.{child}: ".format(**x) + ("fixed" if x["fixed"] else f"{x['poses']} poses"),
        )
        for x in summary["links"]
    ]
    return topics + links


def _about_samples(summary: dict[str, Any]) -> list[tuple[str, str]]:
    remarks = [
        summary["rotation"],
        "in degrees" * summary["degrees"],
        "inverted" * summary["inverted"],
    ]
    stored = ", ".join(filter(None, remarks)) + ", with covariances" * summary["covariances"]
    rows = [("samples", f"{summary['samples']} {summary['kind']}")]
    rows += [("stored as", stored)] * (summary["kind"] != "positions")
    rows += [(label, fact) for label in ("stated", "assumed") for fact in summary[label]]
    labels = {"rotation": "rates"} if summary["rotation"] == "gyro" else {}
    for role, names in summary["columns"].items():
        more = f", and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        rows += [(labels.get(role, role), ", ".join(names[:_MOST_NAMES]) + more)] * bool(names)
    if summary["start_ns"] is None:
        rows.append(("span", "no times: pass --rate or --times"))
    else:
        start, end = as_text(summary["start_ns"]), as_text(summary["end_ns"])
        rows.append(("span", f"{summary['duration']:.6g} s, from {start} to {end} s"))
    if summary["rate"]:
        gaps = f"{summary['gaps']}; the longest step is {summary['longest_step']:.6g} s"
        rows += [("rate", f"{summary['rate']:.6g} Hz"), ("gaps", gaps)]
    if summary["path_length"] is not None:
        unit = summary["length_unit"] or "(the unit is not stated)"
        rows.append(("path", f"{summary['path_length']:.6g} {unit}"))
    if summary["total_turn_degrees"] is not None:
        rows.append(("turn", f"{summary['total_turn_degrees']:.6g} deg in all"))
    return rows
