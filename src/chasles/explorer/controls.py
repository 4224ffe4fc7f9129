"""Sliders, choices and fields of numbers. Each reads what the browser sends, and shows a value."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from dash import dcc, html

_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Slider:
    name: str
    label: str
    low: float
    high: float
    default: float
    step: float = 1

    @property
    def _rule(self) -> str:
        return f"Enter a number from {self.low:g} to {self.high:g}, in steps of {self.step:g}."

    def read(self, sent: Any) -> float:
        if not isinstance(sent, int | float) or not self.low <= sent <= self.high:
            raise ValueError(self._rule)
        return sent

    def show(self, value: float) -> float:
        return round(round(min(max(value, self.low), self.high) / self.step) * self.step, 9)

    def build(self, id: str, value: float) -> list[Any]:
        slider = dcc.Slider(
            self.low, self.high, self.step, None, self.show(value), id=id, updatemode="drag"
        )
        # The style sheet shows the rule while the browser finds the slider's field invalid.
        return [slider, html.Div(self._rule, className="rule")]


@dataclass(frozen=True)
class Choice:
    name: str
    label: str
    options: tuple[str, ...]
    default: str

    def read(self, sent: Any) -> str:
        if sent not in self.options:
            raise ValueError("Choose one from the list.")
        return sent

    def show(self, value: str) -> str:
        return value

    def build(self, id: str, value: str) -> list[Any]:
        return [dcc.Dropdown(list(self.options), value, id=id, clearable=False, searchable=False)]


@dataclass(frozen=True)
class Numbers:
    name: str
    label: str
    count: int
    rows: int = 1
    default: None = None

    def read(self, sent: Any) -> list[float]:
        """Take numbers parted by spaces, commas or brackets, as code prints them."""
        text = str(sent or "").replace("−", "-")
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"This is too long for {self.count} numbers.")
        text = re.sub(r"\b(?:[Aa]rray|tensor|np\.float\d+)\(|\bdtype=[\w.]+", " ", text)
        numbers = []
        for word in re.findall(r"[^\s,;()\[\]]+", text):
            try:
                numbers.append(float(word))
            except ValueError:
                raise ValueError(f"“{word[:20]}” is not a number.") from None
        if len(numbers) != self.count:
            raise ValueError(f"This takes {self.count} numbers, not {len(numbers)}.")
        return numbers

    def show(self, value: list[float]) -> str:
        rows = np.reshape(value, (self.rows, -1)).round(6) + 0
        pattern = "{:9.6f}" if self.rows > 1 else "{:.9g}"
        return "\n".join("  ".join(map(pattern.format, row)) for row in rows)

    def build(self, id: str, value: list[float]) -> list[Any]:
        if self.rows == 1:
            return [dcc.Input(self.show(value), id=id, spellCheck=False, autoComplete="off")]
        return [dcc.Textarea(self.show(value), id=id, rows=self.rows, spellCheck=False)]


Control = Slider | Choice | Numbers
