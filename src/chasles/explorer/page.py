"""What a page of the explorer consists of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..plot.layouts import Drawing
from .controls import Control

# Each control's value by its name, and whatever else the page's sources compute.
Values: TypeAlias = dict[str, Any]


class View(NamedTuple):
    """The results that a page shows."""

    figures: list[Drawing]
    """The main figure, and any smaller one."""
    table: list[list[str]]
    """Rows of cells. The first row is the header, and may be empty."""
    labels: dict[str, str] | None = None
    """The labels that depend on the values, by control."""
    notes: dict[str, str] | None = None
    """Remarks on how an entry was read, by control."""


@dataclass(frozen=True)
class Source:
    """Controls that together determine the others, as an arm's joints determine its tip."""

    inputs: Sequence[str]
    """The names of those controls."""
    derive: Callable[[Values, list[str]], Values] = lambda values, edited: {}
    """Takes all values and the names just edited, in order, and returns the values that follow."""
    context: Sequence[str] | None = ()
    """The other controls that `derive` reads. None marks a setting, which keeps the last entry."""


@dataclass(frozen=True)
class Page:
    """Controls under headings, and the function from their values to the results."""

    name: str
    title: str
    introduction: str
    sections: dict[str, list[Control]]
    view: Callable[[Values], View]
    sources: Sequence[Source] = ()
    """Needed only where controls depend on each other. The page starts from the first."""

    @cached_property
    def controls(self) -> dict[str, Control]:
        """Every control, by its name."""
        return {control.name: control for section in self.sections.values() for control in section}

    @cached_property
    def source_of(self) -> dict[str, Source]:
        """The source that each control belongs to, by the control's name."""
        sources = self.sources or [Source(list(self.controls))]
        return {name: source for source in sources for name in source.inputs}


def fixed(value: float, digits: int = 2, unit: str = "") -> str:
    """Write a number with so many decimals, and no sign on zero.

    >>> fixed(-0.001, unit="°")
    '0.00°'
    """
    return f"{value:z.{digits}f}{unit}"
