"""Make the manual's shown output and pictures again, from the code on its own pages.

python -m docs.refresh              # everything; pictures need Chromium
python -m docs.refresh --text       # only the shown output
python -m docs.refresh slam ik      # only these pages
"""

import argparse
import io
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from .transcripts import NUMBER, PAGES, ROOT, agrees, match_words, run_page

WIDTH = 760


def current_output(step):
    """Return what the page should show now, or None if that takes an editor's choice."""
    if "..." not in step.shown.split():
        return step.printed
    if match := match_words(step.shown, step.printed):
        numbers = iter(match.groups())
        return NUMBER.sub(lambda _: next(numbers), step.shown)
    return None


def with_current_output(text, steps):
    for step in reversed(steps):
        if agrees(step.shown, step.printed):
            continue
        if step.span and (output := current_output(step)) is not None:
            text = text[: step.span[0]] + output + text[step.span[1] :]
        else:
            print(f"Mend by hand the output of:\n{step.source}\nIt is now:\n{step.printed}")
    return text


def photograph(figure, path):
    """Save a Plotly figure as a PNG with a palette, which keeps it to tens of kilobytes."""
    from PIL import Image

    from tests.support.browser import chromium

    figure.update_layout(width=WIDTH)
    with chromium() as browser:
        tab = browser.new_page(device_scale_factor=1.5)
        tab.set_content(
            figure.to_html(config={"displayModeBar": False}, post_script="window.drawn = true")
        )
        tab.wait_for_function("window.drawn")
        shot = tab.locator(".plotly-graph-div").screenshot()
    picture = Image.open(io.BytesIO(shot)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", help="such as README or slam; by default all")
    parser.add_argument("--text", action="store_true", help="leave the pictures")
    options = parser.parse_args()
    for page in PAGES:
        if options.pages and page.stem not in options.pages:
            continue
        text = page.read_text()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            shutil.copytree(ROOT / "examples", Path("examples"))
            steps, variables = run_page(text)
        page.write_text(with_current_output(text, steps))
        if "figure" in variables and not options.text:
            photograph(variables["figure"], page.with_suffix(".png"))


if __name__ == "__main__":
    main()
