"""Headless Chromium for tests and benchmarks. A conftest.py imports `browser` and `tab`."""

import shutil
from contextlib import contextmanager

import pytest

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


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


# For one module only: Playwright holds an event loop, which other tests would find running.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """A browser tab. The test fails on a console error, or on a request beyond this computer."""
    tab = browser.new_page(viewport={"width": 1280, "height": 720})
    faults = []
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield tab
    tab.close()
    assert not faults
