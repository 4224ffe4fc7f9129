"""Every public type is stored by name, and not by the path of its module."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import sys
from pathlib import Path

import pytest

import chasles as ch
from chasles.storage.catalog import HOME_OF, HOMES, named

API_PAGES = Path(__file__).parents[2] / "docs" / "api"
# Programs, whose classes no user of the library holds.
APPLICATIONS = {"cli", "explorer", "lab"}
# Bases and type bounds, which have no instances of their own, and the class of two constants.
NOT_VALUES = {"Batch", "Group", "Pose", "Rotation", "QuaternionAlgebra"}


def is_ours(x):
    return (getattr(x, "__module__", None) or "").startswith("chasles")


def exported():
    """Yield what the packages list in `__all__`, and what the API pages show."""
    names = [m.name for m in pkgutil.iter_modules(ch.__path__) if m.ispkg]
    packages = [importlib.import_module(f"chasles.{n}") for n in names if n not in APPLICATIONS]
    for package in [ch, *packages]:
        yield from (getattr(package, name) for name in getattr(package, "__all__", ()))
    for page in API_PAGES.glob("*.md"):
        yield from map(pkgutil.resolve_name, re.findall(r"^::: (\S+)", page.read_text(), re.M))


def mentioned(annotation, module):
    """Yield our classes in an annotation, also those imported only for the type checker."""
    loaded = [m for name, m in sys.modules.items() if name.startswith("chasles")]
    for word in re.findall(r"\b[A-Z]\w+", str(annotation)):
        homes = [m for m in [sys.modules[module], *loaded] if word in vars(m)]
        if homes and isinstance(x := vars(homes[0])[word], type):
            yield x


def reached_from(x):
    """Yield what a user gets from a module, a class or a function."""
    if inspect.ismodule(x):
        own = [v for name, v in vars(x).items() if not name.startswith("_")]
        yield from (v for v in own if getattr(v, "__module__", None) == x.__name__)
    elif isinstance(x, type):
        for base in filter(is_ours, x.__mro__):
            for name, member in vars(base).items():
                if not name.startswith("_") or name == "__call__":
                    inner = [getattr(member, key, None) for key in ("fget", "func", "__func__")]
                    yield next(filter(None, inner), member)
            for name, annotation in inspect.get_annotations(base).items():
                if not name.startswith("_") or dataclasses.is_dataclass(base):
                    yield from mentioned(annotation, base.__module__)
    elif inspect.isfunction(x := inspect.unwrap(x)):
        yield from mentioned(x.__annotations__.get("return"), x.__module__)


def public_types():
    seen, waiting = {}, list(exported())
    while waiting:
        x = waiting.pop()
        if id(x) not in seen and (is_ours(x) or inspect.ismodule(x)):
            seen[id(x)] = x
            waiting += reached_from(x)
    return {x for x in seen.values() if isinstance(x, type) and x.__name__ not in NOT_VALUES}


def test_every_public_type_is_in_the_catalog():
    found = public_types()
    # One that is exported, one that only a method returns, and one that is only a field.
    assert {"Trajectory", "UncertainVector", "Errors"} <= {x.__name__ for x in found}
    missing = found - set(map(named, HOME_OF))
    listed = sorted(f"{x.__module__}.{x.__name__}" for x in missing)
    assert not missing, f"add these to src/chasles/storage/catalog.py: {listed}"


def test_no_name_is_taken_twice():
    assert sum(len(names.split()) for names in HOMES.values()) == len(HOME_OF)


@pytest.mark.parametrize("name", [name for name in HOME_OF if name[0].isupper()])
def test_each_class_has_a_state_of_its_own(name):
    cls = named(name)
    assert vars(cls)["__reduce_ex__"].__module__ == "chasles.storage.saving"
    assert not (issubclass(cls, tuple) and cls.__dictoffset__), "only its items would be stored"
    is_record = issubclass(cls, tuple | BaseException) or dataclasses.is_dataclass(cls)
    assert is_record or (cls.__getstate__ is not object.__getstate__ and cls.__setstate__)
