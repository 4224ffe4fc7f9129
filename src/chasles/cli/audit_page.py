"""The page of `chasles audit --html`, which shows the command that writes the repair."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..auditing import Report

_ABOUT_OUTPUT = ("fix", "to", "html", "as_json", "force")
_WRITABLE = (".txt", ".tum", ".kitti", ".csv")


def audit_page(report: Report) -> str:
    """Return the page for the command that is running, with all its options for reading."""
    from ..auditing.page import Command, render

    context = click.get_current_context()
    file = context.params["file"]
    words = ["chasles", "audit", "./" * file.startswith("-") + file]
    for option in context.command.params:
        value = context.params.get(option.name or "")
        is_given = value is not None and value is not False
        if isinstance(option, click.Option) and is_given and option.name not in _ABOUT_OUTPUT:
            words += [option.opts[0]] + [str(value)] * (not option.is_flag)
    source = Path(file).absolute()
    output = f"repaired_{source.stem}{source.suffix if source.suffix in _WRITABLE else '.csv'}"
    return render(
        report, command=Command(shlex.join(words), shlex.quote(output), context.params["fix"])
    )
