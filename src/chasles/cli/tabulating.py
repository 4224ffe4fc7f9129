"""One table as text, CSV, Markdown, LaTeX or HTML. A name in it stays text in each."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from .display import printable

Cell: TypeAlias = str | int | float | None
# The first row is the header, and the first column holds the names.
Rows: TypeAlias = Sequence[Sequence[Cell]]

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")


def _cells(rows: Rows, digits: int, escape: Callable[[str], str]) -> list[list[str]]:
    def shown(cell: Cell) -> str:
        if isinstance(cell, str):
            return escape(_one_line(cell))
        return "" if cell is None else f"{cell:.{digits * isinstance(cell, float)}f}"

    return [list(map(shown, row)) for row in rows]


def _padded(cells: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]


def as_text(rows: Rows, digits: int) -> str:
    return "\n".join("  ".join(row).rstrip() for row in _padded(_cells(rows, digits, str)))


def as_csv(rows: Rows, digits: int) -> str:
    """Keep every digit, and keep a spreadsheet from running a name as a formula."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [re.sub(r"^(?=[=+\-@])", "'", _one_line(x)) if isinstance(x, str) else x for x in row]
        for row in rows
    )
    return output.getvalue().removesuffix("\n")


def as_markdown(rows: Rows, digits: int) -> str:
    def escape(text: str) -> str:
        # An underscore within a word is no markup.
        marked = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
        return html.escape(marked, quote=False)

    header, *body = _padded(_cells(rows, digits, escape))
    rule = ["-" * len(header[0]), *("-" * (len(name) - 1) + ":" for name in header[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def as_latex(rows: Rows, digits: int) -> str:
    cells = _padded(_cells(rows, digits, lambda text: text.translate(_LATEX)))
    header, *body = (" & ".join(row) + r" \\" for row in cells)
    start = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def as_html(rows: Rows, digits: int) -> str:
    lines = (
        "".join(f"<{tag}>{cell}</{tag}>" for cell in row)
        for i, row in enumerate(_cells(rows, digits, html.escape))
        for tag in ["td" if i else "th"]
    )
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


STYLES = {"text": as_text, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
