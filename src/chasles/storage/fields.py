"""Taking a value apart into named fields, and putting it together, for each kind of class."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from typing import Any

Fields = dict[str, Any]


def is_module(cls: type) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(cls, torch.nn.Module)


def fields_of(value: Any) -> Fields:
    if isinstance(value, tuple):
        return {name: getattr(value, own) for name, own in _of_tuple(type(value)).items()}
    if isinstance(value, BaseException):
        return {"args": value.args, "attributes": vars(value)}
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, own) for name, own in _arguments(type(value)).items()}
    return dict(value.__getstate__())


def built_from(cls: Any, fields: Fields) -> Any:
    if issubclass(cls, tuple):
        return _tuple(cls, fields)
    if issubclass(cls, BaseException):
        return _exception(cls, **fields)
    if dataclasses.is_dataclass(cls):
        arguments = _arguments(cls)
        return cls(**{arguments.get(name, name): x for name, x in fields.items()})  # type: ignore[operator]
    value = object.__new__(cls)
    value.__setstate__(fields)
    return value


def _arguments(cls: Any) -> dict[str, str]:
    """Map the stored names to a dataclass's own. Whether a field is private is not stored."""
    return {x.name.lstrip("_"): x.name for x in dataclasses.fields(cls) if x.init}


def _of_tuple(cls: Any) -> dict[str, str]:
    """The same for a named tuple, whose subclass may declare attributes beside the items."""
    return {own.lstrip("_"): own for own in (*cls._fields, *inspect.get_annotations(cls))}


def _tuple(cls: Any, fields: Fields) -> Any:
    beside = {name: own for name, own in _of_tuple(cls).items() if own not in cls._fields}
    value = cls(**{name: x for name, x in fields.items() if name not in beside})
    for name, own in beside.items():
        setattr(value, own, fields[name])
    return value


def _exception(cls: Any, args: tuple[Any, ...], attributes: Fields) -> Any:
    error = cls(*args)
    for name, x in attributes.items():
        if name != "__notes__" and (name.startswith("__") or hasattr(cls, name)):
            raise ValueError(f"an error cannot have the attribute {name!r}")
        setattr(error, name, x)
    return error
