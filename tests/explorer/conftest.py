from contextlib import ExitStack

import pytest

from tests.explorer.server import serving
from tests.support.browser import browser, shared_tab, tab  # noqa: F401


@pytest.fixture(scope="module")
def running():
    """Holds the server, which a test may stop and start again."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def address(running):
    return running.enter_context(serving())
