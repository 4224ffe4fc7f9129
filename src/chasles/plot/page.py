"""Figures as HTML that needs no network and no other file."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable
from pathlib import Path

import plotly.io
from plotly.basedatatypes import BaseFigure
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from ..io.output import atomic_output, check_output
from .layouts import CONFIG
from .turntable import SCRIPT, without_plotlys_turntable

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
  html {{ scrollbar-gutter: stable; }}
  body {{ font: 16px/1.5 system-ui, sans-serif; color: #27303b; background: #fff;
         max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }}
  h1 {{ font-size: min(1.5rem, 5vw); line-height: 1.25; overflow-wrap: anywhere; }}
  section {{ margin: 1rem 0; overflow-x: auto; }}
  section p {{ margin: 0.4rem 0; font-size: 0.9rem; overflow-wrap: anywhere; }}
  table {{ border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }}
  th, td {{ padding: 0.3rem 0.6rem; text-align: right; }}
  th {{ border-bottom: 1px solid #d5dae1; vertical-align: bottom; }}
  tr > :first-child {{ text-align: left; padding-left: 0; }}
  td:first-child {{ overflow-wrap: anywhere; min-width: 5rem; }}
  @media (max-width: 32rem) {{ table {{ font-size: 0.8rem; }} th, td {{ padding: 0.3rem; }} }}
</style>
</head>
<body>
<h1>{title}</h1>
{preface}{figures}
</body>
</html>
"""
_FRAGMENT = """<style>
  .chasles-figures {{ display: grid; grid-template-columns: repeat(2, minmax(0, 1fr));
                     column-gap: 1.5rem; color: #27303b; background: #fff; }}
  .chasles-figures > * {{ grid-column: span 2; margin: 0; }}
  .chasles-figures > figure {{ display: flex; flex-direction: column; padding: 1rem 0;
                              justify-content: space-between; border-top: 1px solid #d5dae1; }}
  .chasles-figures h2 {{ font-size: 1.1rem; margin: 0; overflow-wrap: anywhere; }}
  .chasles-figures p {{ font-size: 0.9rem; color: #566070; margin: 0.2rem 0 0;
                       overflow-wrap: anywhere; }}
  .chasles-figures > p {{ margin-bottom: 0.8rem; }}
  @media (min-width: 56rem) {{ .chasles-figures > .half {{ grid-column: span 1; }} }}
  @media (pointer: coarse), print {{ .chasles-figures > p {{ display: none; }} }}
</style>
<script>window.PlotlyConfig = {{MathJaxConfig: "local"}};</script>
<script>{plotly}</script>
<script>{turntable}</script>
<div class="chasles-figures">
<script>
  // The wheel scrolls the page. Only with Ctrl, which a pinch sets too, does it reach a figure.
  document.currentScript.parentElement.addEventListener(
    "wheel", event => event.ctrlKey || event.stopPropagation(), {{capture: true, passive: true}});
</script>
<p>Drag to zoom or to turn a view, or hold Ctrl and use the wheel. A double click resets a zoom,
and a click in a legend hides a line.</p>
{figures}
</div>"""
# A finger on a flat figure scrolls the page, until the toolbar's zoom is chosen.
_ON_TOUCH_SCREENS = """
if (matchMedia("(pointer: coarse)").matches) Plotly.relayout("{plot_id}", {dragmode: false});"""
# The camera sees 45° from top to bottom, whatever the width. In a narrow view it steps back, until
# the circle around the box's floor leaves room on both sides for the axes' labels.
_ON_NARROW_SCREENS = """
const plot = document.getElementById("{plot_id}"), {scene, _size: size} = plot._fullLayout;
const {x, y, z} = scene.camera.eye;
const radius = Math.hypot(scene.aspectratio.x, scene.aspectratio.y) / 2;
const focalLength = size.h / 2 / Math.tan(Math.PI / 8), room = Math.max(size.w / 2 - 70, 50);
const back = radius * Math.hypot(1, focalLength / room) / Math.hypot(x, y, z);
if (back > 1 && scene.xaxis.visible) {
  Plotly.relayout(plot, {"scene.camera.eye": {x: back * x, y: back * y, z: back * z}});
}"""
_TOOLBAR_PIXELS = 28
# A figure in space or in a plane is at most about square, beside this much for its margins.
_VIEW_PIXELS = 500


class Figures(list[Figure]):
    """A notebook shows each of these, where it would print a plain list as text."""

    def _ipython_display_(self) -> None:
        for figure in self:
            figure.show(config=CONFIG | {"scrollZoom": False})


def side_by_side(*pair: Figure) -> tuple[Figure, ...]:
    """Mark two figures to share a row of a page that is wide enough."""
    return tuple(figure.update_layout(meta=figure.layout.meta | {"half": True}) for figure in pair)


def _figure_element(figure: BaseFigure) -> str:
    """Set the title of one of our figures as text above it, since Plotly would not wrap it."""
    drawing = figure.to_dict()
    layout, heading, height = drawing["layout"], "", "100%"
    meta = layout["meta"] if isinstance(layout.get("meta"), dict) else {}
    if "heading" in meta and meta["heading"] == layout.get("title", {}).get("text"):
        title, caption = html.unescape(layout.pop("title")["text"]), meta.get("caption", "")
        caption = caption and f"<p>{html.escape(caption)}</p>"
        heading = f"<figcaption><h2>{html.escape(title)}</h2>{caption}</figcaption>"
        layout.setdefault("margin", {})["t"] = _TOOLBAR_PIXELS
    is_view = "scene" in layout or "scaleanchor" in layout.get("yaxis", {})
    if heading and is_view and layout.get("height", 0) > _VIEW_PIXELS:
        pixels = layout.pop("height")
        height = f"min({pixels}px, 75vw + {pixels - _VIEW_PIXELS + 40}px)"
    script = _ON_NARROW_SCREENS * bool(heading) if "scene" in layout else _ON_TOUCH_SCREENS
    # A view to which the user gave another mode or projection is left to Plotly.
    scene = layout.get("scene", {})
    if scene.get("dragmode") == "turntable" and "projection" not in scene.get("camera", {}):
        drawing["layout"] = without_plotlys_turntable(layout)
        script += '\nattachTurntable(document.getElementById("{plot_id}"));'
    graph = plotly.io.to_html(
        drawing,
        CONFIG | {"scrollZoom": True},
        auto_play=False,
        include_plotlyjs=False,
        post_script=script,
        full_html=False,
        default_height=height,
        validate=False,
    )
    kind = ' class="half"' * bool(meta.get("half"))
    return f"<figure{kind}>{heading}{graph}</figure>"


def html_fragment(figures: Figure | Iterable[Figure]) -> str:
    """Return HTML for the body of a page of your own, from one Plotly figure or several.

    It holds Plotly's script once, which is about 5 MB, and loads nothing else.

    >>> ch.plot.html_fragment([ch.plot.frames(SO3.identity())] * 2).count("<figcaption>")
    2
    """
    listed = [figures] if isinstance(figures, BaseFigure) else list(figures)
    if not listed:
        raise ValueError("there is nothing to draw: there are no figures")
    for figure in listed:
        if not isinstance(figure, BaseFigure):
            raise TypeError(f"expected a figure or a list of figures, not {type(figure).__name__}")
    return _FRAGMENT.format(
        plotly=get_plotlyjs(),
        turntable=SCRIPT.read_text(encoding="utf-8"),
        figures="\n".join(map(_figure_element, listed)),
    )


def html_page(figures: Figure | Iterable[Figure], title: str = "Figures", preface: str = "") -> str:
    """Return a whole page that shows one Plotly figure or several.

    `title` is plain text. `preface` is HTML, such as a table, to put above the figures as it is.

    >>> "<h1>a &lt; b</h1>" in ch.plot.html_page(ch.plot.frames(SO3.identity()), "a < b")
    True
    """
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
    """Write one Plotly figure or several to an HTML file that works offline.

    - `title`: plain text for the heading. By default it is the file's name.
    - `preface`: HTML, such as a table, to put above the figures as it is.
    - `force`: replace an existing file. A write that fails changes nothing.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ch.plot.save(ch.plot.frames(SO3.identity()), f"{folder}/axes.html")
    """
    check_page_path(path, force)
    page = html_page(figures, title or Path(path).stem, preface)
    with atomic_output(path, force) as file:
        # A file's name, and so a title, need not be valid Unicode.
        file.write(page.encode(errors="replace"))
