"""How long a figure takes to make, and a slider to answer. Needs `chromium` on PATH.

Usage: python -m benchmarks.explorer [MOVES]
"""

import statistics
import sys

import numpy as np

import chasles as ch
from chasles.explorer.pages import PAGES
from chasles.explorer.state import replay
from tests.explorer.server import serving
from tests.support.browser import CHROMIUM, chromium

from .timing import duration, print_table, race

SLIDERS = {
    "converter": "first",
    "rotations": "end-yaw",
    "poses": "tool",
    "averaging": "spread",
    "banana": "steps",
    "arm": "target-z",
}

# Moves a slider by one step, and times the read-out's change and the main figure's redrawing.
MOVE = """async (id) => {
    const changes = {subtree: true, characterData: true, childList: true};
    const table = new Promise(done => new MutationObserver((_, observer) => {
        observer.disconnect();
        done(performance.now());
    }).observe(document.querySelector("table"), changes));
    const figure = new Promise(done => document.querySelector(".stage .js-plotly-plot")
        .once("plotly_react", () => done(performance.now())));
    const thumb = document.querySelector(`#${id}-slider`);
    thumb.focus();
    const start = performance.now();
    thumb.stepDown();
    thumb.dispatchEvent(new Event("input", {bubbles: true}));
    const late = new Promise((_, fail) => setTimeout(fail, 20000, `${id} did not answer`));
    const ends = await Promise.race([Promise.all([table, figure]), late]);
    return ends.map(end => (end - start) / 1000);
}"""


def in_python(page):
    state, name = replay(page, []), SLIDERS[page.name]
    slider = page.controls[name]
    edits = [*state.edits, (name, slider.show(state.values[name] - slider.step))]
    return race({"": lambda: page.view(replay(page, edits).values)})[""]


def in_browser(tab, address, page, moves):
    tab.goto(f"{address}/{page.name}")
    tab.wait_for_selector("main[aria-busy=false]")
    times = []
    for _ in range(1 + moves):
        tab.wait_for_timeout(300)
        times.append(tab.evaluate(MOVE, SLIDERS[page.name]))
    return map(statistics.median, zip(*times[1:], strict=True))


def figures(count):
    steps = 0.01 * np.random.default_rng(0).normal(size=(count, 6))
    g, arm = ch.cumulative_product(ch.SE3.exp(steps)), ch.Chain.example_arm()
    path = ch.Trajectory(g, seconds=np.arange(count) / 200)
    x = ch.Gaussian(g, 0.01 * np.eye(6), frame="body", order="rotation-first")
    makers = {
        "frames": lambda: ch.plot.frames(g),
        "trajectory": lambda: ch.plot.trajectory(path),
        "sphere": lambda: ch.plot.sphere(path),
        "angles": lambda: ch.plot.angles(path, "zyx", axes="intrinsic"),
        "positions": lambda: ch.plot.positions(path),
        "rates": lambda: ch.plot.rates(path, frame="body"),
        "ellipsoids": lambda: ch.plot.ellipsoids(x),
        "banana": lambda: ch.plot.banana(x[0], g),
        "robot": lambda: ch.plot.robot(arm, steps),
        "two files": lambda: ch.plot.overview({"a": path, "b": path.inv()}),
        "a repair": lambda: ch.plot.before_and_after(path.inv(), path, path),
    }
    return race({name: lambda f=f: ch.plot.html_fragment(f()) for name, f in makers.items()})


def main(moves=11):
    times = {count: figures(count) for count in (100, 1_000_000)}
    print("### Making a figure and its HTML\n")
    rows = [[f"{n:,} samples", *map(duration, own.values())] for n, own in times.items()]
    print_table(["", *times[100]], rows)
    if CHROMIUM is None:
        sys.exit("there is no chromium on PATH")
    with serving() as address, chromium() as browser:
        computing = [in_python(page) for page in PAGES]
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        rows = [
            [page.title, *map(duration, [seconds, *in_browser(tab, address, page, moves)])]
            for page, seconds in zip(PAGES, computing, strict=True)
        ]
    print(f"### From a slider's move to its answer, median of {moves}\n")
    print_table(["Page", "computing in Python", "until the read-out", "until the figure"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
