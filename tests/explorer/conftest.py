import pytest

from tests.explorer.server import serving
from tests.support.browser import browser, tab  # noqa: F401


@pytest.fixture(scope="module")
def address():
    with serving() as address:
        yield address
