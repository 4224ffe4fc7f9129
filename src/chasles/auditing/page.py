"""A report as a web page for someone who has not read the manual."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from importlib.util import find_spec
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ..engine.arrays import Array
from ..estimation.hidden import taken_or_hidden
from ..trajectories.positions import Positions
from .data import rule
from .report import Finding, Report, counted, shown

_MESSAGES_IN_THE_VERDICT = 3
_UNITS = {"rad_s": "rad/s", "deg": "°", "s": "s", "m": "m"}
_STAGES = {"before": "before the repair", "after": "after the repair", "fitted": "of the best fit"}
_LABELS = {
    "next_best": "closest other explanation",
    "codes": "kinds of fault that fit",
    "sigma": "standard deviation",
    "pairs": "samples compared",
    "windows": "stretches compared",
    "residual": "unexplained share of the rates",
}
# Each term is explained if the pattern occurs in a finding's fixes or the names of its evidence.
_TERMS = {
    r"\btr\b": ("tr", "The audited trajectory, as from ch.read(path), after the fixes above it."),
    r"\br\.": ("r", "Its rotations: tr.rotations."),
    r"\bgyro\.": ("gyro", "The gyro, as from ch.read_gyro(path)."),
    r"\b(ch|SO3|SE3)\.": (
        "ch, SO3, SE3",
        "In Python: import chasles as ch, and from chasles import SO3, SE3.",
    ),
    r"\bmargin\b": (
        "margin",
        "How many times larger the errors are under the closest other explanation that is as "
        "simple. The larger, the clearer the case. Near 1 the two fit alike, and the "
        "audit prefers the more usual mistake and the plainer axes.",
    ),
    r"error\w*_after": (
        "error before, after",
        "The root mean square against the reference, in the world frame that suits it best. "
        "It is for all the sure repairs together. Positions are in the reference's unit.",
    ),
    r"_fitted": (
        "of the best fit",
        "What is left when frames, scale and clock are all fitted, without the worst fifth of the "
        "samples. No repair promises it.",
    ),
}


class Command(NamedTuple):
    """How the audit was run from a shell."""

    line: str
    """The command with its inputs and their options, quoted."""
    suggested_output: str
    output: str | None
    """What --fix named, if it was given."""


class _Advice(NamedTuple):
    sentence: str
    code: str = ""


class _Explanation(NamedTuple):
    code: str
    message: str
    fix: str


def render(report: Report, figures: Iterable[str] = (), command: Command | None = None) -> str:
    """Return the page. `figures` are trusted pieces of HTML."""
    drawn = ""
    if report._before is not None and report._repaired is not None and find_spec("plotly"):
        from .. import plot

        records: list[Any] = [report._before, report._repaired, report._reference]
        if not report._before.has_times and report._rows is not None:
            records = [_with_hidden_rows(x, report._rows) for x in records]
        before, after, reference = records
        drawn = plot.html_fragment(plot.before_and_after(before, after, reference, report._gyro))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": shown, "label": _label, "explanations": _explanations}
    environment.tests["prose"] = re.compile(r"[a-z]+ [a-z]").match
    headline, remarks = _what_is_wrong(report)
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        report=report,
        compared_with=_compared_with(report),
        headline=headline,
        remarks=remarks,
        certainty=" ".join(_how_sure(report)),
        advice=_what_to_run(report, command),
        terms=_terms(report.findings),
        drawn=drawn,
        repaired_in_reading=_repaired_in_reading(report),
        figures=list(figures),
    )


def _with_hidden_rows(path: Any, rows: Array) -> Any:
    """Without times, a sample's row is its place on the axis, so put back those left out."""
    if path is None or len(rows) != len(path):
        return path
    sources = np.full(rows.max() + 1, -1)
    sources[rows] = np.arange(len(path))
    if isinstance(path, Positions):
        points = np.pad(path.positions, [(0, 1), (0, 0)], constant_values=np.nan)
        return replace(path, times_ns=None, positions=points[sources])
    return taken_or_hidden(path, sources)


def _compared_with(report: Report) -> dict[str, str]:
    """Return the roles of the other records, and the names of those that came from a file."""
    given = {"reference": report._reference, "gyro": report._gyro}
    return {role: "" for role, x in given.items() if x is not None} | (report._names or {})


def _repaired_in_reading(report: Report) -> list[str]:
    """Return the codes of the repairs that came before there was a trajectory to draw."""
    repairs = [x for x in report.findings if x.sure and x.code != "sign-flips"]
    codes = [x.code for x in repairs if not any(key.endswith("_after") for key in x.evidence)]
    return list(dict.fromkeys(codes))


def _is_of_data(report: Report) -> bool:
    return bool(report.scope) or report._repaired is not None


def _what_is_wrong(report: Report) -> tuple[str, str]:
    """Return the headline and, if that is no error, what still deserves a look."""
    if report.errors:
        return _first_messages(report.errors), ""
    repaired = [x for x in report.findings if x.sure and x.code != "sign-flips"]
    remarks = repaired + [x for x in report.findings if x.severity == "warning"]
    return "No error was found.", _first_messages(remarks)


def _first_messages(findings: list[Finding]) -> str:
    messages = list(dict.fromkeys(finding.message for finding in findings))
    more = len(messages) - _MESSAGES_IN_THE_VERDICT
    rest = f" See below for {counted(more, 'more finding')}." * (more > 0)
    return " ".join(messages[:_MESSAGES_IN_THE_VERDICT]) + rest


def _how_sure(report: Report) -> Iterator[str]:
    errors, sure = report.errors, [x for x in report.errors if x.sure]
    is_open = any(x.code == "ambiguous" and x.severity != "note" for x in report.findings)
    if not _is_of_data(report):
        yield "Each finding below says where it was seen." if report.findings else ""
    elif errors and len(sure) == len(errors):
        yield "The audit is sure of this, and can repair it."
    elif sure:
        yield f"The audit is sure of the repair for {len(sure)} of the {len(errors)} errors only."
    elif rivals := [code for x in errors if not x.sure for code in x.evidence.get("codes", ())]:
        yield f"The audit is not sure, as these kinds of fault fit alike: {'; '.join(rivals)}."
    elif is_open:
        yield "The audit is not sure: the data leave questions open, which are listed below."
    elif errors and all(x.where == "gyro" for x in errors):
        yield "The fault is in the gyro's data, which the audit does not repair."
    elif errors:
        yield "The audit is not sure of a repair, so it makes none for this."
    elif not _compared_with(report):
        yield "One recording alone cannot show a wrong convention: its numbers are still valid."
    else:
        yield "What could be checked is listed at the end."
    if margins := [x.evidence for x in errors if x.evidence.get("margin")]:
        least = min(margins, key=lambda evidence: evidence["margin"])
        rival = f"The closest other explanation ({least['next_best']})"
        if math.log(least["margin"]) > rule.TIE:
            yield f"{rival} leaves errors {_rounded(least['margin'])} times as large."
        else:
            yield f"{rival} fits as well, but needs a rarer mistake or other axes for the body."
    yield from _effect(report)


def _effect(report: Report) -> Iterator[str]:
    """Quote the errors that the audit measured around its repair."""
    evidence = {key: x for each in report.findings if each.sure for key, x in each.evidence.items()}
    metres = " m" * bool(report._reference is not None and report._reference.length_unit)
    parts = []
    for key, unit in [("angle_error_deg", "°"), ("position_error", metres)]:
        before, after = (evidence.get(f"{key}_{stage}") for stage in ("before", "after"))
        if after is not None:
            old, new = (_rounded(x) + unit for x in (after if before is None else before, after))
            parts.append(
                f"the {key.split('_')[0]} error is {new}" + f" (it was {old})" * (old != new)
            )
    if parts:
        yield f"After the repair, {' and '.join(parts)}."


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"


def _what_to_run(report: Report, command: Command | None) -> Iterator[_Advice]:
    if not _is_of_data(report):
        return
    repairs = [finding for finding in report.findings if finding.sure]
    kinds = ", ".join(dict.fromkeys(finding.code for finding in repairs))
    what = f"{counted(len(repairs), 'sure repair')} ({kinds})"
    if not repairs:
        yield _Advice("There is no sure repair, so --fix would repair nothing.")
    elif command is None:
        sentence = f"For the trajectory with {what}, call this, or add --fix OUT to chasles audit:"
        yield _Advice(sentence, "report.repaired()")
    elif command.output is None:
        sentence = f"To write a new file with {what}, run:"
        yield _Advice(sentence, f"{command.line} --fix {command.suggested_output}")
    else:
        yield _Advice(f"This run had --fix, to write a file with {what}:", command.output)
    if any(not finding.sure for finding in report.errors):
        yield _Advice("An error that is not repaired has advice of its own below.")
    if not _compared_with(report):
        sentence = "To check the conventions, add another record of the motion, or a gyro's:"
        python = "ch.audit(trajectory, reference=other)"
        yield _Advice(sentence, f"{command.line} --reference FILE" if command else python)


def _label(key: str) -> str:
    """Spell out the name of a piece of evidence, with its unit last."""
    parts = re.fullmatch(rf"(.+?)(?:_({'|'.join(_UNITS)}))?(?:_({'|'.join(_STAGES)}))?", key)
    if parts is None:
        return key
    name, unit, stage = parts.groups()
    words = (
        _LABELS.get(name, name.replace("_", " ")),
        _STAGES.get(stage),
        unit and f"({_UNITS[unit]})",
    )
    return " ".join(filter(None, words))


def _explanations(candidate: str) -> Iterator[_Explanation]:
    """Split "code: Message. Fix: fix", of which a candidate with two faults has two."""
    for part in re.split(r"(?<![,:]) (?=[a-z-]+(?:, [a-z-]+)*: [A-Z])", candidate):
        text, _, fix = part.partition(" Fix: ")
        code, _, message = text.partition(": ")
        yield _Explanation(code, message, fix) if message else _Explanation("", text, fix)


def _terms(findings: list[Finding]) -> list[tuple[str, str]]:
    words = [[x.fix, *x.evidence, *x.evidence.get("candidates", ())] for x in findings]
    text = " ".join(word for each in words for word in each)
    # The meaning of r speaks of tr.
    text += " tr" * bool(re.search(r"\br\.", text))
    return [term for pattern, term in _TERMS.items() if re.search(pattern, text)]
