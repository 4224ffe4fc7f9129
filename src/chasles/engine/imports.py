"""Acting when an optional package is imported, without importing it ourselves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with the module: now if it is loaded, else once it is."""
    if sys.modules.get(name) is not None:
        _attempt(action, sys.modules[name])
    else:
        _waiting.setdefault(name, []).append(action)


def _attempt(action: Callable[[Any], None], module: ModuleType) -> None:
    """Never break the user's import. A warning could, where warnings are errors."""
    try:
        action(module)
    except Exception as error:
        import logging

        message = "chasles could not extend this version of %s: %r"
        logging.getLogger("chasles").warning(message, module.__name__, error)


class _Watcher:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        # Only the finders after this one: an earlier one may be asking in the same way.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            if find and (spec := find(name, path, target)) and spec.loader:
                spec.loader = _LoadThen(spec.loader)
                return spec
        return None


class _LoadThen:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for action in _waiting.pop(module.__name__, []):
            _attempt(action, module)


sys.meta_path.insert(0, _Watcher())
