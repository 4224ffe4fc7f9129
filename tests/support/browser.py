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
WINDOW = {"width": 1280, "height": 720}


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


def watch(tab):
    """Return a list that collects a tab's console errors and its requests beyond this computer."""
    faults = []
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    return faults


@pytest.fixture
def tab(browser):
    """A new browser tab. The test fails on any fault that `watch` finds."""
    with browser.new_page(viewport=WINDOW) as tab:
        faults = watch(tab)
        yield tab
    assert not faults
