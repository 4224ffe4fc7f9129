"""Showing progress and results."""

from __future__ import annotations

import json
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

QUIET_SECONDS = 0.5
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, as a column's name may hold them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw a bar on a terminal for each read or write, once the work has proved to be long."""
    from ..io import progress

    started = time.monotonic()
    bars: dict[str, Any] = {}

    def show(label: str, done: int, total: int) -> None:
        if label not in bars:
            if done >= total or time.monotonic() - started < QUIET_SECONDS:
                return
            bar = click.progressbar(length=total, label=label, file=sys.stderr)
            bars[label] = open_bar.enter_context(bar)
        bars[label].update(done - bars[label].pos)
        if done >= total:
            open_bar.close()
            del bars[label]

    with ExitStack() as open_bar:
        token = progress.listener.set(show if sys.stderr.isatty() else None)
        try:
            yield
        finally:
            progress.listener.reset(token)


@contextmanager
def long_work() -> Iterator[list[str]]:
    """Show progress, and on success add the warnings that were raised to the list of notes."""
    notes: list[str] = []
    with progress_bars(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield notes
    notes += [str(warning.message) for warning in caught]


def show_written(result: dict[str, Any], notes: list[str], as_json: bool) -> None:
    text = "Wrote {rows} rows to {file} ({format}, {rotation})".format(**result)
    show_result(result, notes, as_json, text)


def show_result(result: dict[str, Any], notes: list[str], as_json: bool, text: str) -> None:
    """Print the notes on standard error, and then the result."""
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)
    click.echo(json.dumps({**result, "notes": notes}, indent=2) if as_json else printable(text))
