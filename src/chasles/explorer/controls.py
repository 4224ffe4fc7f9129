"""Sliders, choices and fields. Each turns its text into a value, and a value into text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..engine.arrays import Array
from .pasting import LONGEST_TEXT, Entry, parse, quoted


def short(value: float, digits: int = 6) -> str:
    """Write a number with at most so many decimals.

    >>> short(22.50000001), short(-1e-9)
    ('22.5', '0')
    """
    return np.format_float_positional(round(value, digits) + 0.0, trim="-")


@dataclass(frozen=True)
class Slider:
    """A number in a box, with a slider from `low` to `high` in steps of `step`."""

    name: str
    label: str
    low: float
    high: float
    default: float
    step: float = 1
    limits: tuple[float, float] | None = None
    """What the box takes, if that is more than the slider's range."""
    digits: int = 3
    """The decimals of a computed value. With 0, the box takes only whole numbers."""
    kind: ClassVar = "slider"
    longest_text: ClassVar = LONGEST_TEXT

    @property
    def default_text(self) -> str:
        """What the box shows at first."""
        return self.show(self.default)

    def read(self, text: str) -> float:
        """Return the number just as it is written, or raise a ValueError that gives the rule."""
        entry = parse(text)
        if len(entry.numbers) != 1 or entry.labels or entry.representation:
            raise ValueError("enter one number, such as 2.5" if self.digits else "enter one number")
        number, is_in_degrees = entry.numbers[0], "(°)" in self.label
        if entry.unit and not is_in_degrees:
            raise ValueError("enter the number without a unit")
        number *= entry.degrees_per_unit
        low, high = self.limits or (self.low, self.high)
        if not low <= number <= high or not (self.digits or number.is_integer()):
            kind = "number" if self.digits else "whole number"
            raise ValueError(f"enter a {kind} from {short(low)} to {short(high)}")
        return number if self.digits else int(number)

    def show(self, value: float) -> str:
        """Write a computed value."""
        return short(value, self.digits)


@dataclass(frozen=True)
class Choice:
    """One of several options, each with the words that the list shows for it."""

    name: str
    label: str
    options: dict[str, str]
    default_text: str
    kind: ClassVar = "choice"

    def read(self, text: str) -> str:
        """Return the option, or raise a ValueError."""
        if text not in self.options:
            raise ValueError(f"{quoted(text)} is not in the list")
        return text

    def show(self, value: str) -> str:
        """Write a computed value."""
        return value


@dataclass(frozen=True)
class Field:
    """Several numbers, typed or pasted, and shown in so many `rows`."""

    name: str
    label: str
    rows: int = 1
    default_text: ClassVar = ""
    kind: ClassVar = "field"
    longest_text: ClassVar = LONGEST_TEXT

    def read(self, text: str) -> Entry:
        """Return the numbers with their labels and unit, or raise a ValueError."""
        return parse(text)

    def show(self, value: Array) -> str:
        """Write computed numbers. Several rows have their columns aligned."""
        write = short if self.rows == 1 else "{:z9.6f}".format
        return "\n".join("  ".join(map(write, row)) for row in np.reshape(value, (self.rows, -1)))


Control = Slider | Choice | Field
