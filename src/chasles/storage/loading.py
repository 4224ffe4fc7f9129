"""From the arguments of `chasles._restore` to a checked value."""

from __future__ import annotations

import reprlib
from typing import Any

from . import migration
from .catalog import HOME_OF, named
from .checks import check
from .contents import UNPACKERS, harmless
from .fields import Fields, built_from, is_module

_UPGRADE = "upgrade chasles to open it"


# Errors are ValueErrors: `torch.load` answers an UnpicklingError with the advice to trust the file.
def load(name: Any, *state: Any) -> Any:
    if type(name) is not str or (name not in HOME_OF and name not in UNPACKERS):
        raise ValueError(
            f"a stored value is of the unknown type {reprlib.repr(name)}: "
            f"if a newer version stored it, {_UPGRADE}"
        )
    is_versioned = len(state) == 2 and type(state[0]) is int and state[0] > 0
    if is_versioned and state[0] > (known := migration.version_of(name)):
        raise ValueError(
            f"this {name} was stored by a newer version of chasles, in format {state[0]}, and "
            f"this version reads up to format {known}: {_UPGRADE}"
        )
    try:
        state = harmless(state)
        version, fields = state if is_versioned else (0, migration.from_positions(name, state))
        if type(fields) is not dict:
            raise ValueError("its fields have no names")
        return _built(name, migration.upgraded(name, version, fields))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"the stored {name} is not valid: {cause}") from error


def _built(name: str, fields: Fields) -> Any:
    if name in UNPACKERS:
        return UNPACKERS[name](**fields)
    cls = named(name)
    if not isinstance(cls, type):
        if fields:
            raise ValueError("a constant has no fields")
        return cls
    if is_module(cls):
        return _bare_module(cls, fields)
    check(name, cls, fields)
    return built_from(cls, fields)


def _bare_module(cls: Any, classes: Fields) -> Any:
    """Pickle fills in the rest. The constructor would draw random numbers for the weights."""
    module = cls.__new__(cls)
    for attribute, name in classes.items():
        if attribute.startswith("__") or hasattr(cls, attribute):
            raise ValueError(f"a module cannot have the attribute {attribute!r}")
        vars(module)[attribute] = named(name)
    return module
