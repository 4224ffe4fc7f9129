import importlib
import importlib.util
import sys

from chasles.engine.imports import when_imported


def test_many_actions_wait_for_a_module_that_comes_late_or_never(tmp_path, monkeypatch):
    seen = []
    for i in range(30):
        when_imported("comes_late", lambda module, i=i: seen.append(module.number + i))
    assert importlib.util.find_spec("comes_late") is None

    (tmp_path / "comes_late.py").write_text("number = 100")
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.util.find_spec("comes_late")
    assert not seen
    importlib.import_module("comes_late")
    del sys.modules["comes_late"]
    assert seen == list(range(100, 130))


def test_an_action_that_fails_breaks_neither_the_import_nor_other_actions(
    tmp_path, monkeypatch, caplog
):
    seen = []
    when_imported("has_changed", lambda module: module.gone)
    when_imported("has_changed", seen.append)
    (tmp_path / "has_changed.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    assert seen == [importlib.import_module("has_changed")]
    when_imported("has_changed", lambda module: module.gone)
    del sys.modules["has_changed"]
    assert caplog.text.count("has no attribute 'gone'") == 2
