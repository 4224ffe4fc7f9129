"""Writing an LLVM function as text."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


class Writer:
    """Collects the body of one function. A word is an entry in an array of 64-bit values."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.block = "entry"
        self._numbers = itertools.count()

    def function(self, head: str) -> str:
        return "\n".join([f"define {head} {{", "entry:", *self.lines, "}", ""])

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def new_label(self) -> str:
        return f"b{next(self._numbers)}"

    def start_block(self, label: str) -> None:
        self.block = label
        self.do(f"{label}:")

    def at(self, pointer: str, index: str | int, kind: str = "i64") -> str:
        return self.let(f"getelementptr {kind}, ptr {pointer}, i64 {index}")

    def word(self, pointer: str, index: str | int, kind: str = "i64") -> str:
        return self.let(f"load {kind}, ptr {self.at(pointer, index)}")

    def set_word(self, pointer: str, index: str | int, typed_value: str) -> None:
        self.do(f"store {typed_value}, ptr {self.at(pointer, index)}")

    def copy(self, target: str, source: str, size: str | int) -> None:
        self.do(f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 false)")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")
        self.start_block(self.new_label())

    def jump_if(self, comparison: str, label: str) -> None:
        """Go to the label if a comparison of integers, such as "eq i64 %a, 0", holds."""
        otherwise = self.new_label()
        self.do(f"br i1 {self.let(f'icmp {comparison}')}, label %{label}, label %{otherwise}")
        self.start_block(otherwise)

    @contextmanager
    def unless(self, comparison: str) -> Iterator[None]:
        end = self.new_label()
        self.jump_if(comparison, end)
        yield
        self.do(f"br label %{end}")
        self.start_block(end)

    def do_while(
        self,
        kinds: Sequence[str],
        start: Sequence[str | int],
        body: Callable[..., tuple[list[str], str]],
    ) -> list[str]:
        """Write a loop that carries values, and return the last ones.

        The body takes them, and returns the next ones and whether to go round again.
        """
        before, head = self.block, self.new_label()
        self.do(f"br label %{head}")
        self.start_block(head)
        place = len(self.lines)
        following, again = body(*[self.let("phi") for _ in start])
        for i, (kind, first, later) in enumerate(zip(kinds, start, following, strict=True)):
            self.lines[place + i] += f" {kind} [{first}, %{before}], [{later}, %{self.block}]"
        self.do(f"br i1 {again}, label %{head}, label %{head}.end")
        self.start_block(f"{head}.end")
        return following

    @contextmanager
    def counting(self, start: str | int, stop: str | int) -> Iterator[tuple[str, str]]:
        """Repeat over a range. Yields the index, and a label that goes on to the next one."""
        before, head, step, end = self.block, self.new_label(), self.new_label(), self.new_label()
        self.do(f"br label %{head}")
        self.start_block(head)
        index = self.let(f"phi i64 [{start}, %{before}], [%{step}.index, %{step}]")
        self.jump_if(f"sge i64 {index}, {stop}", end)
        yield index, step
        self.do(f"br label %{step}")
        self.start_block(step)
        self.do(f"%{step}.index = add i64 {index}, 1")
        self.do(f"br label %{head}")
        self.start_block(end)
