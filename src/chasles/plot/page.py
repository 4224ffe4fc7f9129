"""Figures as HTML that needs no network and no other file."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable
from pathlib import Path

from plotly.basedatatypes import BaseFigure
from plotly.graph_objects import Figure

from ..io.output import atomic_output, check_output
from .layouts import CONFIG

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
  body {{ font: 16px system-ui, sans-serif; color: #27303b; max-width: 64rem; margin: 2rem auto; }}
  h1 {{ font-size: 1.4rem; margin: 1rem; overflow-wrap: anywhere; }}
  body > div {{ border-top: 1px solid #d5dae1; padding: 1rem 0; }}
  section {{ margin: 1rem; overflow-x: auto; }}
  table {{ border-collapse: collapse; font-size: 0.85rem; font-variant-numeric: tabular-nums; }}
  th, td {{ padding: 0.3rem 0.6rem; text-align: right; }}
  th {{ border-bottom: 1px solid #d5dae1; vertical-align: bottom; }}
  tr > :first-child {{ text-align: left; }}
</style>
</head>
<body>
<h1>{title}</h1>
{preface}{figures}
</body>
</html>
"""


def html_fragment(figures: Figure | Iterable[Figure]) -> str:
    """Return HTML for a page's body. It holds Plotly's script once, which is about 5 MB."""
    listed = [figures] if isinstance(figures, BaseFigure) else list(figures)
    if not listed:
        raise ValueError("there is nothing to draw: there are no figures")
    for figure in listed:
        if not isinstance(figure, BaseFigure):
            raise TypeError(f"expected a figure or a list of figures, not {type(figure).__name__}")
    return "\n".join(
        figure.to_html(config=CONFIG, auto_play=False, full_html=False, include_plotlyjs=not i)
        for i, figure in enumerate(listed)
    )


def html_page(figures: Figure | Iterable[Figure], title: str = "Figures", preface: str = "") -> str:
    """Return a whole page that shows the figures, one below the other, after the HTML `preface`."""
    preface = preface and f"<section>{preface}</section>\n"
    return _PAGE.format(title=html.escape(title), preface=preface, figures=html_fragment(figures))


def check_page_path(path: str | os.PathLike[str], force: bool) -> Path:
    """Refuse a path that `save` would refuse, before any long work."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: figures are saved as HTML, so the name must end in .html")
    return check_output(path, force)


def save(
    figures: Figure | Iterable[Figure],
    path: str | os.PathLike[str],
    *,
    title: str = "",
    preface: str = "",
    force: bool = False,
) -> None:
    """Write one HTML file that works offline. Only `force` replaces an existing file.

    `preface` is HTML, such as a table, to put above the figures as it is.
    """
    check_page_path(path, force)
    page = html_page(figures, title or Path(path).stem, preface)
    with atomic_output(path, force) as file:
        # A file's name, and so a title, need not be valid Unicode.
        file.write(page.encode(errors="replace"))
