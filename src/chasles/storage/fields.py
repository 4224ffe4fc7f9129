"""Taking a value apart into named fields, and putting it together, for each kind of class."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

Fields = dict[str, Any]


def is_module(cls: type) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(cls, torch.nn.Module)


def fields_of(value: Any) -> Fields:
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if isinstance(value, BaseException):
        return {"args": value.args, "attributes": vars(value)}
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, own) for name, own in _arguments(type(value)).items()}
    return dict(value.__getstate__())


def built_from(cls: Any, fields: Fields) -> Any:
    if issubclass(cls, tuple):
        return cls(**fields)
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


def _exception(cls: Any, args: tuple[Any, ...], attributes: Fields) -> Any:
    error = cls(*args)
    for name, x in attributes.items():
        if name != "__notes__" and (name.startswith("__") or hasattr(cls, name)):
            raise ValueError(f"an error cannot have the attribute {name!r}")
        setattr(error, name, x)
    return error
