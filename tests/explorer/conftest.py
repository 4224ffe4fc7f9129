import pytest

from tests.explorer.server import serving
from tests.support.browser import WINDOW, browser, watch  # noqa: F401


@pytest.fixture(scope="module")
def address():
    with serving() as address:
        yield address


@pytest.fixture(scope="module")
def shared_tab(browser):  # noqa: F811
    """One tab for all tests, so that Plotly's script and shaders are compiled once."""
    with browser.new_page() as tab:
        tab.set_default_timeout(60_000)
        yield tab, watch(tab)


@pytest.fixture
def tab(shared_tab):
    tab, faults = shared_tab
    faults.clear()
    tab.set_viewport_size(WINDOW)
    yield tab
    assert not faults
