from tests.support.browser import browser, shared_tab, tab  # noqa: F401
