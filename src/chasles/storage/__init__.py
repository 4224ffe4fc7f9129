"""Pickles that outlive the layout of the code, and that `torch.load` may open unasked.

A value of any public type is stored as the call `chasles._restore(name, version, fields)`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from ..engine.imports import when_imported
from .catalog import HOMES


def restore(name: Any, *state: Any) -> Any:
    """Rebuild a stored value. The arguments come from a file, and are not trusted."""
    from .loading import load

    return load(name, *state)


restore.__module__, restore.__name__, restore.__qualname__ = "chasles", "_restore", "_restore"


def _install(names: list[str], module: Any) -> None:
    from .saving import make_storable

    for name in names:
        make_storable(name, getattr(module, name), restore)


for _home, _names in HOMES.items():
    when_imported(f"chasles.{_home}", partial(_install, _names.split()))

# The function alone: a file could fill an allowed class with any attributes.
when_imported("torch", lambda torch: torch.serialization.add_safe_globals([restore]))
