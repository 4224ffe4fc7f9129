"""Findings, and the report that shows them as text, JSON or a web page."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ..trajectories import Trajectory

Severity: TypeAlias = Literal["error", "warning", "note"]
Table: TypeAlias = list[dict[str, Any]]
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One thing that an audit saw.

    `evidence` holds plain numbers, text and lists. `fix` is the option or the line of code that
    deals with it, and `sure` tells whether `Report.repaired` has done so. `code` names the kind of
    fault, `severity` is "error", "warning" or "note", and `where` gives the lines or the part.

    >>> turns = ch.Trajectory(SO3.from_wxyz([[1, 0, 0, 0], [-1, 0, 0, 0]]))
    >>> finding = ch.audit(turns).findings[0]
    >>> finding.code, finding.severity, finding.where, finding.sure
    ('sign-flips', 'note', 'sample 1', True)
    """

    code: str
    severity: Severity
    where: str
    message: str
    evidence: dict[str, Any]
    fix: str
    sure: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "evidence", plain(self.evidence))

    def __str__(self) -> str:
        facts = "; ".join(f"{name} = {shown(value)}" for name, value in self.evidence.items())
        body = [self.message, f"evidence: {facts}"]
        fix = f"{'sure fix' if self.sure else 'fix'}: {self.fix}"
        lines = [line for text in body for line in textwrap.wrap(text, 96, break_on_hyphens=False)]
        heading = f"{self.severity}: {self.code} ({self.where})"
        return "\n    ".join(map(_printable, [heading, *lines, fix]))


@dataclass(repr=False)
class Report:
    """The findings of one audit, the gravest first. Print it to read them.

    `subject` names what was audited. `tables` holds a pipeline's stages and boundaries.

    >>> report = ch.audit(ch.Trajectory(SO3.about_z([0.0, 0.1, 0.2])))
    >>> report.ok, report.summary
    (True, '0 errors, 0 warnings, 0 notes')
    """

    subject: str
    findings: list[Finding] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    scope: tuple[str, ...] = field(default=(), kw_only=True)
    """What was checked and what could not be, and what to run next, in sentences."""
    _repaired: Trajectory | None = field(default=None, compare=False)
    # The row of the audited recording that each repaired sample came from.
    _rows: Any = field(default=None, compare=False)
    _before: Trajectory | None = field(default=None, compare=False)
    _reference: Any = field(default=None, compare=False)
    _gyro: Any = field(default=None, compare=False)
    # The paths of the "reference" and the "gyro", if they were read from files.
    _names: dict[str, str] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self.findings = gravest_first(self.findings)

    @property
    def errors(self) -> list[Finding]:
        """The findings whose severity is "error"."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        """Whether there is no error. There may be warnings and notes."""
        return not self.errors

    @property
    def summary(self) -> str:
        """The numbers of errors, warnings and notes, as one line of text."""
        counts = {name: sum(f.severity == name for f in self.findings) for name in SEVERITIES}
        return ", ".join(counted(count, name) for name, count in counts.items())

    def repaired(self) -> Trajectory:
        """Return the trajectory with the sure fixes applied, and no others.

        It is in NumPy's float64, in order of time, and without the rows that have no valid pose.

        >>> turns = ch.Trajectory(SO3.from_wxyz([[1, 0, 0, 0], [-1, 0, 0, 0]]))
        >>> ch.audit(turns).repaired().rotations.as_wxyz()[:, 0]
        array([1., 1.])
        """
        if self._repaired is None:
            raise ValueError(f"the audit of {self.subject} has no trajectory that it can repair")
        return self._repaired

    def as_json(self) -> str:
        """Return strict JSON, in which a number that is not finite is null.

        >>> import json
        >>> list(json.loads(ch.audit("examples/sample.tum").as_json()))
        ['subject', 'findings', 'scope']
        """
        findings = [asdict(finding) for finding in self.findings]
        whole = {"subject": self.subject, "findings": findings, **self.tables}
        whole |= {"scope": self.scope} if self.scope else {}
        return json.dumps(plain(whole), indent=2, allow_nan=False)

    def as_html(self, figures: Iterable[str] = ()) -> str:
        """Return one web page that needs no other file. `figures` are trusted pieces of HTML.

        It opens with what is wrong, how sure that is, and what to run. With the extra `plot`, it
        also draws a trajectory before and after its repair, against the reference and the gyro.

        >>> loss = lambda p, q: ((p - q) ** 2).sum()
        >>> "when a quaternion is negated" in ch.audit_function(loss, takes="wxyz").as_html()
        True
        """
        from .page import render

        return render(self, figures)

    def __repr__(self) -> str:
        tables = [_table_text(name, rows) for name, rows in self.tables.items() if rows]
        heading = _printable(f"Audit of {self.subject}: {self.summary}")
        scope = ["\n".join(self.scope)] * bool(self.scope)
        return "\n\n".join([heading, *tables, *map(str, self.findings), *scope])


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(value: Any) -> Any:
    """Return the value in JSON's own types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def shown(value: Any) -> str:
    if isinstance(value, list):
        separator = " | " if any(isinstance(item, str) for item in value) else ", "
        return f"[{separator.join(map(shown, value))}]"
    if isinstance(value, float):
        return f"{value + 0.0:.4g}"
    return "-" if value is None else str(value)


def _printable(text: str) -> str:
    """Keep a name from a file from steering the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _table_text(name: str, rows: Table) -> str:
    cells = [list(rows[0]), *([_printable(shown(x)) for x in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n    ".join([f"{name}:", *lines])
