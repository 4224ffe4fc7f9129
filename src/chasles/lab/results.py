"""What an experiment predicts and measures, and how that is printed."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Check:
    """A prediction, which holds if the measurement is `within` that distance of it.

    `quantity` names what is measured, with its unit if that is not the radian.

    >>> Check("a right angle", predicted=1.57, measured=np.pi / 2, within=0.005).passed
    True
    """

    quantity: str
    predicted: float
    measured: float
    within: float = 1e-10

    @property
    def passed(self) -> bool:
        """Whether the prediction holds. A measurement of NaN fails."""
        return bool(abs(self.measured - self.predicted) < self.within)


@dataclass(frozen=True)
class Experiment:
    """A named group of checks, and the `lesson` that they show. Printing it gives a table.

    For a fault, `checks` are of the faulty formula, and `library` of what to use instead.

    >>> Experiment("Sum", "One and one make two.", [Check("1 + 1", 2, 1 + 1)]).passed
    True
    """

    name: str
    lesson: str
    checks: list[Check]
    library: tuple[Check, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every check holds, those of the library included."""
        return all(check.passed for check in self._labelled().values())

    def _labelled(self) -> dict[str, Check]:
        faulty = {"textbook: " * bool(self.library) + c.quantity: c for c in self.checks}
        return faulty | {f"chasles:  {check.quantity}": check for check in self.library}

    def as_dict(self) -> dict[str, Any]:
        """Return what `chasles lab --json` prints. A measurement that is not finite is None.

        >>> Experiment("Sum", "", [Check("1 + 1", 2, 1 + 1)]).as_dict()["measured"]
        {'1 + 1': 2.0}
        """
        checks = {" ".join(label.split()): check for label, check in self._labelled().items()}
        return {
            "name": self.name,
            "predicted": {label: check.predicted for label, check in checks.items()},
            "measured": {
                label: float(check.measured) if math.isfinite(check.measured) else None
                for label, check in checks.items()
            },
            "within": {label: check.within for label, check in checks.items()},
            "passed": self.passed,
        }

    def __str__(self) -> str:
        rows = [f"{'':58}{'predicted':>18}{'measured':>12}"]
        for label, check in self._labelled().items():
            predicted = f"{check.predicted:g} +- {check.within:g}"
            verdict = "ok" if check.passed else "FAILED"
            rows.append(f"{label:58}{predicted:>18}{check.measured:>12.5g}  {verdict}")
        heading = f"{self.name}: {'passed' if self.passed else 'FAILED'}"
        return "\n  ".join([heading, *textwrap.wrap(self.lesson, 92), *rows])
