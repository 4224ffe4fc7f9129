"""Every public name is documented, and all that can be called has an example."""

import doctest
import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

import chasles

REFERENCE = Path(__file__).parents[1] / "docs" / "api"
# PyTorch calls this to print a module.
HOOKS = ("extra_repr",)


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("chasles")


def listed():
    """Yield what the package exports, and what the manual's reference shows."""
    for name in chasles.__all__:
        yield getattr(chasles, name)
    for page in REFERENCE.glob("*.md"):
        for name in re.findall(r"^::: (\S+)", page.read_text(), re.MULTILINE):
            yield pkgutil.resolve_name(name)


def with_members(thing):
    """Yield a function, a module's own functions, or a class and the members that it has."""
    if inspect.ismodule(thing):
        for name, member in vars(thing).items():
            if name[0] != "_" and callable(member) and member.__module__ == thing.__name__:
                yield from with_members(member)
    elif inspect.isroutine(thing):
        yield f"{thing.__module__}.{thing.__name__}", thing
    else:
        cls = thing if inspect.isclass(thing) else type(thing)
        yield f"{cls.__module__}.{cls.__name__}", cls
        for base in filter(is_ours, cls.__mro__):
            for name, member in vars(base).items():
                is_attribute = isinstance(member, property | cached_property)
                is_method = isinstance(member, classmethod | staticmethod) or inspect.isfunction(
                    member
                )
                if name[0] != "_" and name not in HOOKS and (is_attribute or is_method):
                    yield f"{base.__module__}.{base.__name__}.{name}", getattr(base, name)


def public():
    return {name: member for thing in listed() for name, member in with_members(thing)}


def docstring(thing):
    # A class must not pass on the words of its base, as a method may.
    return (thing.__doc__ if inspect.isclass(thing) else inspect.getdoc(thing)) or ""


def test_the_search_finds_each_kind_of_name():
    assert {
        "chasles.groups.so3.SO3",
        "chasles.groups.so3.SO3.from_euler",
        "chasles.groups.batch.Batch.shape",
        "chasles.losses.geodesic",
        "chasles.plot.space.frames",
    } <= public().keys()


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in public().items() if not docstring(thing)] == []


def test_all_that_can_be_called_has_an_example():
    examples = doctest.DocTestParser().get_examples
    assert [
        name
        for name, thing in public().items()
        if callable(thing) and not examples(docstring(thing))
    ] == []
