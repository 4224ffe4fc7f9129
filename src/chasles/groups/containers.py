"""How our values pass through pickle."""

from __future__ import annotations

import sys
from typing import Any


def restore(name: str, *state: Any) -> Any:
    """Unpickle a value. Pickles name this as `chasles._restore`, so that classes can move."""
    cls = getattr(sys.modules["chasles"], name)
    return getattr(cls, "_unpickled", cls._wrap)(*state)


restore.__module__, restore.__name__, restore.__qualname__ = "chasles", "_restore", "_restore"


def pickled_as(name: str, *state: Any) -> tuple[Any, ...]:
    """Return the `__reduce__` of the public class `name`, whose `_wrap` takes this state."""
    # A tensor that is a view would take all of its base along.
    return restore, (name, *(x.clone() if hasattr(x, "clone") else x for x in state))
