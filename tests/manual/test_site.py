"""The built manual, in Chromium."""

import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import chasles as ch
from docs.transcripts import ROOT

# Each query, and the title that its first result must show.
SEARCHES = {
    "euler": "SO3.from_euler",
    "from_euler": "SO3.from_euler",
    "as_euler": "SO3.as_euler",
    "yaw pitch roll": "SO3.from_euler",
    "axis angle": "SO3.from_axis_angle",
    "read csv": "Files",
    "read_imu": "read_imu",
    "quaternion to matrix": "Representations",
    "random rotation": "SO3.random",
    "SO3": "SO3",
    "SE3": "SE3",
    "exp": "SO3.exp",
    "explorer": "The explorer and the lab",
    "SE3.exp": "SE3.exp",
    "slerp": "interpolate",
    "average": "Means and uncertainty",
    "hand-eye": "Calibrate a camera on an arm",
    "time offset": "Calibration",
    "ATE": "Evaluate a SLAM run",
    "ik": "Solve inverse kinematics",
    "urdf": "URDF",
    "rosbag": "Bags and flight logs",
    "scipy": "SciPy",
    "gpu": "On a GPU",
    "pickle": "Storing values",
    "install": "Start here",
}
LAYOUT_FAULTS = """() => {
    const faults = [];
    for (const code of document.querySelectorAll("table code")) {
        const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) {
            for (const word of walker.currentNode.data.matchAll(/\\S+/g)) {
                const range = new Range();
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                if (range.getClientRects().length > 1) faults.push(`chopped: ${word[0]}`);
            }
        }
    }
    const edge = document.querySelector("article").getBoundingClientRect().right;
    for (const row of document.querySelectorAll("thead tr"))
        if (row.getBoundingClientRect().right > edge + 1) faults.push(`too wide: ${row.innerText}`);
    for (const image of document.querySelectorAll("article img"))
        if (!image.naturalWidth) faults.push(`no picture: ${image.src}`);
    return faults;
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "NO_MKDOCS_2_WARNING": "1"}, check=True)
    return folder


@pytest.fixture(scope="module")
def site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def first_results(tab, site):
    """Give each query with the titles that its first result shows without a further click."""
    tab.goto(f"{site}/index.html")
    box, results = tab.get_by_role("textbox", name="Search"), tab.locator(".md-search-result__item")
    for query in SEARCHES:
        box.fill("")
        box.press("End")
        results.first.wait_for(state="detached")
        box.fill(query)
        box.press("End")
        results.first.wait_for(timeout=120_000)
        yield query, results.first.locator(":scope > a :is(h1, h2)").all_inner_texts()


def copied(tab, url, text):
    """Press the copy button of the block that has this text, and read the clipboard."""
    tab.context.grant_permissions(["clipboard-read"])
    tab.goto(url)
    tab.locator(".highlight", has_text=text).first.get_by_title("Copy to clipboard").click()
    tab.get_by_text("Copied to clipboard").wait_for()
    return tab.evaluate("navigator.clipboard.readText()")


def check_search(tab, site, _):
    wrong = {
        query: found for query, found in first_results(tab, site) if SEARCHES[query] not in found
    }
    assert not wrong


def check_tables(tab, site, folder):
    assert tab.viewport_size["width"] == 1280
    # Each page would otherwise index the whole manual for its search box.
    index = json.loads((folder / "search/search_index.json").read_text())
    tab.route("**/search_index.json", lambda route: route.fulfill(json={**index, "docs": []}))
    faults = {}
    for page in sorted(folder.rglob("*.html")):
        if re.search("<table|<img", page.read_text()):
            tab.goto(f"{site}/{page.relative_to(folder).as_posix()}")
            faults[page.stem] = tab.evaluate(LAYOUT_FAULTS)
    assert len(faults) > 25
    assert not {page: found for page, found in faults.items() if found}


def check_copying(tab, site, _):
    assert copied(tab, f"{site}/index.html", "requires_grad").splitlines() == [
        "import torch",
        "v = torch.zeros(3, requires_grad=True)",
        "ch.losses.geodesic_squared(SO3.exp(v), SO3.about_z(1.0)).backward()",
        "v.grad.round(decimals=4) + 0",
    ]
    commands = copied(tab, f"{site}/howto/slam.html", "600 pairs").splitlines()
    assert [line.split()[0] for line in commands] == ["python", "chasles"]
    example = copied(tab, f"{site}/api/rotations.html", ">>> ")
    assert "SO3" in example
    assert ">>>" not in example
    exec(example, {"SO3": ch.SO3, "ch": ch, "np": np})


def check_api(_, __, folder):
    """Every public name has an entry, and every example in a docstring is shown as code."""
    entries = json.loads((folder / "search/search_index.json").read_text())["docs"]
    listed = {entry["title"] for entry in entries if entry["location"].startswith("api/")}
    modules = [ch, ch.imu, ch.losses, ch.nn, ch.plot, ch.symmetry]
    public = {name for x in modules for name in x.__all__ if callable(getattr(x, name))}
    assert public <= listed
    for page in folder.glob("api/*.html"):
        prose = re.sub(r"<pre>.*?</pre>|data-copy=\".*?\"", "", page.read_text(), flags=re.DOTALL)
        assert not re.findall(r".*(?:&gt;&gt;&gt;|<blockquote>|```|^- <code>).*", prose, re.M), page


# One test, because each process of a parallel run that got a part would build the manual again.
def test_the_built_manual(tab, site, folder, subtests):
    for check in (check_search, check_tables, check_copying, check_api):
        with subtests.test(check.__name__):
            check(tab, site, folder)
