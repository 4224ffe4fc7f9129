from tests.support.browser import browser, tab  # noqa: F401
