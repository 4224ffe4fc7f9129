"""What a page of the explorer consists of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ..plot.layouts import Drawing
from .controls import Control

# Each control's value, by its name.
Values: TypeAlias = dict[str, Any]


class View(NamedTuple):
    """The main figure and any smaller one, and a table whose first row is its header."""

    figures: list[Drawing]
    table: list[list[str]]


@dataclass(frozen=True)
class Page:
    """Where controls depend on each other, `link` returns the others' values after one changed.

    It is also called at the start, with the empty name.
    """

    name: str
    title: str
    introduction: str
    sections: dict[str, list[Control]]
    view: Callable[[Values], View]
    link: Callable[[Values, str], Values] | None = None

    @property
    def controls(self) -> list[Control]:
        return [control for section in self.sections.values() for control in section]

    def defaults(self) -> Values:
        values = {control.name: control.default for control in self.controls}
        return values | self.link(values, "") if self.link else values


def fixed(value: float, digits: int = 2, unit: str = "") -> str:
    return f"{value:z.{digits}f}{unit}"
