"""A formula as a function on arrays."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from . import arrays
from .arrays import Array, unify
from .errors import one_of
from .graph import PRECISIONS
from .program import MAP, Operand, Program, Traversal

# torch.compile can pass a string into its graph, but not an object of ours.
KERNELS: WeakValueDictionary[str, Kernel] = WeakValueDictionary()
_numbers = itertools.count()
_MOST_PROGRAMS = 512
_observers: list[Callable[[Any, Sequence[Array], Any], None]] = []
_lock = threading.Lock()


class Kernel:
    """Maps a formula over the broadcast batch of its operands, on their own back end.

    The formula takes one item of each operand, then any options. It is traced on first use, once
    for each float type and choice of options.
    """

    def __init__(self, name: str, formula: Callable[..., Any], *operands: Operand) -> None:
        self.name, self.formula, self.operands = name, formula, operands
        self.key = f"{name}#{next(_numbers)}"
        self._programs: dict[Any, Program] = {}
        # The NumPy back end keeps a built-in function here for the calls that it has checked.
        self.entries: dict[Any, Callable[..., Any] | None] = {}
        self._fast_paths = self.entries
        self._label: Callable[..., Any] | None = None
        KERNELS[self.key] = self

    def label(self, describe: Callable[..., Any] | None) -> None:
        """Let `observing` report the calls, each with what `describe` makes of its options."""
        self._label = describe
        # An observed call must skip the fast path, so that no other call needs to ask.
        self._fast_paths = {} if describe and _observers else self.entries

    def __call__(
        self, *operands: Array, options: tuple[Any, ...] = (), invalid: str = "raise"
    ) -> Any:
        if arrays.is_compiling():
            return self.run(MAP, operands, options, invalid)
        try:
            entry = self._fast_paths.get((options, invalid))
        except TypeError:
            raise ValueError(f"{self.name}: an option is a list or an array: {options}") from None
        if entry and (result := entry(*operands)) is not None:
            return result
        result = self.run(MAP, operands, options, invalid)
        if _observers and self._label:
            for observer in tuple(_observers):
                observer(self._label(*options), operands, result)
        return result

    def run(
        self,
        traversal: Traversal,
        operands: Sequence[Array],
        options: tuple[Any, ...],
        invalid: str,
    ) -> Any:
        """Return the output, or a tuple of several. Only a map can raise for an invalid item."""
        one_of("invalid", invalid, ("raise", "nan"))
        backend, converted = unify(operands)
        if arrays.is_compiling():
            from .libraries.torch_compile import run_while_compiling

            return run_while_compiling(self, traversal, options, converted)
        return backend.run(self, traversal, options, invalid, *converted)

    def program(
        self, options: tuple[Any, ...], float_size: int, traversal: Traversal = MAP
    ) -> Program:
        program = self._programs.get((options, float_size))
        if program is None:
            if len(self._programs) >= _MOST_PROGRAMS:
                self._programs.clear()
            program = self._programs[options, float_size] = Program(
                self.name,
                lambda *items: self.formula(*items, *options),
                self.operands,
                PRECISIONS[float_size],
            )
        return program if traversal is MAP else program.run_as(traversal)


@contextmanager
def observing(observer: Callable[[Any, Sequence[Array], Any], None]) -> Iterator[None]:
    """Pass on the label, operands and result of each call of a labelled kernel, on any thread."""

    def change(how: Callable[[Any], None]) -> None:
        with _lock:
            how(observer)
            # These are a copy, so that another thread may define a kernel meanwhile.
            for reference in KERNELS.valuerefs():
                if kernel := reference():
                    kernel.label(kernel._label)

    change(_observers.append)
    try:
        yield
    finally:
        change(_observers.remove)
