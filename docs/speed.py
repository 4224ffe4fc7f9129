"""Copy the benchmarks' figures into speed.md, and draw its chart from them.

    python -m docs.speed           # draw the chart
    python -m docs.speed FOLDER    # first copy the figures from the outputs FOLDER/NAME.txt

A row of the page names its source in a comment: the benchmark, a part of the table's heading, the
start of the row's label, and the column of our time if that is not the first. Its speed-up is the
least in that row, so over the fastest peer. The rows in bold make the chart.
"""

import re
import sys
from html import escape
from pathlib import Path

PAGE, CHART = Path(__file__).with_suffix(".md"), Path(__file__).with_suffix(".svg")
ROW = re.compile(
    r"^\| (?P<case>[^|]+) \| (?P<peer>[^|]+) \|(?P<time>[^|]*)\| (?P<ratio>[\d.,]+)×"
    r" <!-- (?P<source>.+) --> \|",
    re.MULTILINE,
)


def measured(output, heading, label, column=None):
    """Return our time and the speed-up from one row of a benchmark's output.

    >>> output = "### Ten\\n|  | us | A | B |\\n| exp | 1 s | 9 s (9.0×) | 3 s (3.0×) |"
    >>> measured(output, "Ten", "exp")
    ('1 s', 3.0)
    """
    for section in output.split("### "):
        title, *lines = section.split("\n")
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line]
        for row in rows:
            if heading in title and re.match(rf"{re.escape(label)}(?!\w)", row[0]):
                ratios = re.findall(r"([\d.]+)×", " ".join(row[1:]))
                return row[rows[0].index(column) if column else 1], min(map(float, ratios))
    raise LookupError(f"no row {label!r} under a heading with {heading!r}")


def with_figures(page, folder):
    def row(match):
        name, *place = (part.strip() for part in match["source"].split(";"))
        try:
            time, ratio = measured((folder / f"{name}.txt").read_text(), *place)
        except (LookupError, FileNotFoundError) as error:
            print(f"Not updated: {match['case']} ({name}): {error}", file=sys.stderr)
            return match[0]
        speedup = f"{ratio:,.{int(ratio < 10)}f}× <!-- {match['source']} -->"
        return f"| {match['case']} | {match['peer']} | {time or '–'} | {speedup} |"

    return ROW.sub(row, page)


def chart(page):
    """Return an SVG with a bar for each bold row of the page."""
    rows = [row for row in ROW.finditer(page) if row["case"].startswith("**")]
    ratios = [float(row["ratio"].replace(",", "")) for row in rows]
    width, left, top, pitch = 760, 270, 30, 21
    scale, height = 330 / max(ratios), top + pitch * len(rows) + 6
    shapes = [
        f'<rect width="{width}" height="{height}" rx="4" fill="#fff"/>',
        f'<text x="{left}" y="19" font-weight="600">Speed-up over the fastest peer</text>',
    ]
    for i, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        y, end, case = top + pitch * i, left + scale * ratio, escape(row["case"].strip("*"))
        shapes += [
            f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{case}</text>',
            f'<rect x="{left}" y="{y}" width="{end - left:.1f}" height="15" fill="#2f6fd0"/>',
            f'<text x="{end + 6:.1f}" y="{y + 12}"><tspan font-weight="600">{row["ratio"]}×</tspan>'
            f' <tspan fill="#5b6572">{escape(row["peer"])}</tspan></text>',
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}"'
        ' font-family="system-ui, sans-serif" font-size="13" fill="#27303b">'
    )
    return "\n".join(
        [opening, "<title>Speed-ups over other libraries</title>", *shapes, "</svg>\n"]
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        PAGE.write_text(with_figures(PAGE.read_text(), Path(sys.argv[1])))
    CHART.write_text(chart(PAGE.read_text()))
