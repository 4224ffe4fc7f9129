"""Giving a public class its way to be pickled and copied."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from . import migration
from .contents import packed
from .fields import fields_of, is_module

Restore = Callable[..., Any]

# The stored name of each class that has been imported.
NAMES: dict[type, str] = {}


def make_storable(name: str, cls: Any, restore: Restore) -> None:
    version = migration.version_of(name)
    if not isinstance(cls, type):
        # A constant, such as `ch.wxyz`, whose class serves others too.
        cls._stored_as = restore, (name, version, {})
        cls.__class__.__reduce__ = lambda constant: constant._stored_as
        return

    def reduce(value: Any, protocol: int) -> Any:
        # A subclass is the user's own, and pickle finds it by its path.
        if type(value) is not cls:
            return object.__reduce_ex__(value, protocol)
        if is_module(cls):
            classes, rest = _module_state(value)
            return restore, (name, version, classes), rest
        return restore, (name, version, packed(fields_of(value), protocol, restore))

    NAMES[cls] = name
    methods: dict[str, Any] = {"__reduce_ex__": reduce}
    if not is_module(cls):
        methods["__copy__"] = lambda value: copy.copy(_AsItIs(value))
        methods["__deepcopy__"] = lambda value, memo: copy.deepcopy(_AsItIs(value), memo)
    for method, function in methods.items():
        setattr(cls, method, function)
    migration.accept_unversioned(name, cls)


class _AsItIs:
    """Stands in for a value that is copied, so that its arrays and their gradients stay."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> Any:
        return object.__reduce_ex__(self.value, 4)


def _module_state(module: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Part the attributes that are our classes from the rest, which PyTorch restores itself."""
    state = module.__getstate__()
    classes = {key: NAMES[x] for key, x in state.items() if isinstance(x, type) and x in NAMES}
    return classes, {key: x for key, x in state.items() if key not in classes}
