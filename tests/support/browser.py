"""Headless Chromium for tests and benchmarks. A conftest.py imports the three fixtures."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # WebGL without a graphics card.
    "--enable-unsafe-swiftshader",
]
# The tests ask for no fine pictures, which take long without a graphics card.
NO_ANTIALIASING = "--webgl-antialiasing-mode=none"
ONE_PIXEL_PER_PIXEL = """Object.defineProperty(window, "Plotly", {configurable: true, set(value) {
    Object.defineProperty(window, "Plotly", {value, writable: true});
    value.setPlotConfig({plotGlPixelRatio: 1});
}})"""
WINDOW = {"width": 1280, "height": 720}
PATIENCE_MS = 60_000
# The blank pixels to the left and right of a view, and to its left without the vertical's title.
BLANK_MARGINS = """async plot => {
    const inked = () => {
        const {glplot} = plot._fullLayout.scene._scene, {width, height} = glplot.canvas;
        glplot.redraw();
        const copy = new OffscreenCanvas(width, height).getContext("2d");
        copy.drawImage(glplot.canvas, 0, 0);
        const pixels = new Uint32Array(copy.getImageData(0, 0, width, height).data.buffer);
        const columns = new Uint8Array(width);
        pixels.forEach((pixel, i) => { if (pixel !== pixels[0]) columns[i % width] = 1; });
        return [columns.indexOf(1), width - 1 - columns.lastIndexOf(1)];
    };
    const margins = inked();
    await Plotly.relayout(plot, {"scene.zaxis.title.text": ""});
    return [...margins, inked()[0]];
}"""


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags])
        yield browser
        browser.close()


# For one module only: Playwright holds an event loop, which other tests would find running.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with chromium(NO_ANTIALIASING) as browser:
        yield browser


def watch(tab):
    """Return a list that collects a tab's console errors and its requests beyond this computer."""
    faults = []
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    return faults


@pytest.fixture(scope="module")
def shared_tab(browser):
    """One tab and its faults for a module's tests, so that Plotly's script is compiled once."""
    with browser.new_page() as tab:
        tab.set_default_timeout(PATIENCE_MS)
        tab.add_init_script(ONE_PIXEL_PER_PIXEL)
        yield tab, watch(tab)


@pytest.fixture
def tab(shared_tab):
    """The tab, in a window of the usual size. The test fails on any fault that `watch` finds."""
    tab, faults = shared_tab
    faults.clear()
    tab.set_viewport_size(WINDOW)
    yield tab
    # The next test's window would otherwise redraw this page.
    tab.goto("about:blank")
    assert not faults


def camera_of(plot):
    """Return the eye and the centre (2, 3) with which a 3D view is drawn."""
    view = plot.evaluate("plot => plot._fullLayout.scene._scene.getCamera()")
    return np.array([[view[part][axis] for axis in "xyz"] for part in ("eye", "center")])


def after_dragging(plot, right):
    """Return the camera after a level drag. One as long as the view is high is a half turn."""
    eye, center = camera_of(plot)
    angle = -np.pi * right / plot.evaluate("plot => plot._fullLayout._size.h")
    turned = center + Rotation.from_euler("z", angle).apply(eye - center)
    return pytest.approx(np.array([turned, center]), abs=1e-6)


def assert_labels_are_whole(plot):
    """Check that a 3D view shows its vertical axis's title, and that no side cuts anything."""
    left, right, left_without_title = plot.evaluate(BLANK_MARGINS)
    assert 0 < left < left_without_title
    assert right > 0
