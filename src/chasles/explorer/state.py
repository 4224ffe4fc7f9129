"""A page's state, as a function of its address.

The query of the address is a list of edits, each a control's name and text. The browser appends
what the user enters. `replay` applies the list in order, and shortens it to one that gives the
same state, which becomes the new address. So the controls, the results and the address agree.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..engine.errors import InvalidItemError
from .page import Page, Source, Values

Edit: TypeAlias = tuple[str, str]


class State(NamedTuple):
    """What a page's controls hold."""

    values: Values
    """The last values that could be computed."""
    texts: dict[str, str]
    """What each control shows."""
    entered: list[str]
    """The controls that the user set. The others are computed from them."""
    errors: dict[str, str]
    """Why an entry cannot be used, by control. With any, `values` is out of date."""
    edits: list[Edit]
    """A short list of edits that gives this state."""


def _steps(page: Page, edits: Iterable[Edit]) -> Iterator[tuple[Source, dict[str, str]]]:
    """Join neighbouring edits to different inputs of one source, which take effect together."""
    source, step = None, dict[str, str]()
    for name, text in edits:
        if name not in page.controls:
            continue
        if source and (page.source_of[name] is not source or name in step):
            yield source, step
            step = {}
        source, step[name] = page.source_of[name], text
    if source:
        yield source, step


def _sentence(error: ValueError) -> str:
    cause = error.cause if isinstance(error, InvalidItemError) else str(error)
    return cause[0].upper() + cause[1:].rstrip(".") + "."


def _apply(page: Page, last: State, source: Source, step: dict[str, str]) -> State:
    """Compute from the texts as they are shown, or return the last values with the errors."""
    texts, values, errors = last.texts | step, dict(last.values), {}
    entered = list(source.inputs)
    for name in [*(source.context or ()), *entered]:
        try:
            values[name] = page.controls[name].read(texts[name])
        except ValueError as error:
            errors[name] = _sentence(error)
    try:
        derived = {} if errors else source.derive(values, list(step))
    except ValueError as error:
        errors[entered[0]] = _sentence(error)
    if errors:
        return State(last.values, texts, entered, errors, [*last.edits, *step.items()])

    if source.context is None:
        edits = last.edits[:-1] if last.edits and last.edits[-1][0] in entered else last.edits
    else:
        edits = [(name, texts[name]) for name in source.context]
    shown = derived.keys() & page.controls.keys()
    texts |= {name: page.controls[name].show(derived[name]) for name in shown}
    edits = [*edits, *((name, texts[name]) for name in entered)]
    return State(values | derived, texts, entered, {}, edits)


def replay(page: Page, edits: Iterable[Edit]) -> State:
    """Apply edits to a page's defaults. Names that the page lacks are ignored.

    An entry that cannot be used stays, with its error, until it is mended or another source
    replaces it. After a change of setting, such as the converter's convention, it is tried again.

    >>> from chasles.explorer.pages import converter
    >>> state = replay(converter.PAGE, [("rotvec", "0 0 90"), ("third", "10")])
    >>> state.texts["euler"], state.edits[1:]
    ('90  0  10', [('first', '90'), ('second', '0'), ('third', '10')])
    """
    defaults = {name: control.default_text for name, control in page.controls.items()}
    first = next(iter(page.source_of.values()))
    state = valid = _apply(page, State({}, defaults, [], {}, []), first, {})
    refused: dict[str, str] = {}
    steps = deque(_steps(page, edits))
    while steps:
        source, step = steps.popleft()
        kept = {name: text for name, text in refused.items() if name in source.inputs}
        state = _apply(page, valid, source, kept | step)
        if source.context is None and not kept and not state.errors:
            steps.extendleft(_steps(page, refused.items()))
        valid, refused = (valid, kept | step) if state.errors else (state, {})
    return state
