import copyreg

import pytest


@pytest.fixture(autouse=True)
def _our_own_exceptions(monkeypatch):
    """Dask's scheduler, which other tests import, takes over pickling all exceptions."""
    for kind in list(copyreg.dispatch_table):
        if kind.__module__.startswith("chasles."):
            monkeypatch.delitem(copyreg.dispatch_table, kind)
