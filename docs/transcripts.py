"""Run a page of the manual as its reader would, and compare what it shows with what is printed.

A `console` block holds commands after `$ `, each followed by its output. A `python` block is part
of one script, and a `text` block right after it is its output. In shown output, a line of `...`
stands for any lines.
"""

import gc
import io
import re
import runpy
import shlex
import signal
import subprocess
import warnings
from contextlib import redirect_stderr, redirect_stdout
from glob import glob
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from chasles.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/howto/*.md"))]
BLOCK = re.compile(
    r"^```console\n(?P<console>.*?)^```"
    r"|^```python\n(?P<python>.*?)^```(?:\n\n```text\n(?P<text>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]\d+)?)")


class Step(NamedTuple):
    source: str
    shown: str
    printed: str
    # Where the shown output lies in the page, if it has a place for any.
    span: tuple[int, int] | None


def run_page(text):
    """Run a page in the current folder. Return its steps, and the variables of its script."""
    steps, variables = [], {}
    for block in BLOCK.finditer(text):
        if block["console"]:
            for command in COMMAND.finditer(text, *block.span("console")):
                status, printed = run_command(command[1])
                # The audit exits with 1 when it finds an error.
                if status not in ((0, 1) if command[1].startswith("chasles audit") else (0,)):
                    raise RuntimeError(f"{command[1]} exited with {status}: {printed}")
                steps.append(Step(command[1], command[2], printed, command.span(2)))
        else:
            with redirect_stdout(io.StringIO()) as output:
                exec(block["python"], variables)
            span = block.span("text") if block["text"] is not None else None
            steps.append(Step(block["python"], block["text"] or "", output.getvalue(), span))
    return steps, variables


def run_command(line):
    """Return a command's exit status, and both of its streams as a terminal would mix them.

    Where no shell is needed it runs in this process, which saves importing and compiling again.
    """
    typed = shlex.split(line, comments=True)
    words = [path for word in typed for path in sorted(glob(word)) or [word]]
    if words[0] not in ("chasles", "python") or "-m" in words[:2] or {"<", ">", "|"} & set(words):
        done = subprocess.run(
            line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        return done.returncode, done.stdout
    output, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with (
        redirect_stdout(output),
        redirect_stderr(output),
        patch("sys.argv", words[words[0] == "python" :]),
        # The command takes itself for the owner of its process.
        patch.object(signal, "signal"),
        patch.object(gc, "set_threshold"),
        warnings.catch_warnings(),
        np.printoptions(),
    ):
        # As in a new process, whatever a test runner has set: the command's notes are warnings.
        warnings.resetwarnings()
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)
        try:
            main() if words[0] == "chasles" else runpy.run_path(words[1], run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
    return status, output.buffer.getvalue().decode()


def agrees(shown, printed):
    """Tell whether the words are the same, and the numbers are up to rounding.

    >>> agrees("rmse 0.142\\n...\\nend", "rmse  0.143\\nmean 0.1\\nend")
    True
    >>> agrees("rmse 0.142", "rmse 0.145"), agrees("600 pairs", "601 pairs"), agrees("", "Note")
    (False, False, False)
    """
    match = match_words(shown, printed)
    return bool(match) and all(map(_rounds_alike, NUMBER.findall(shown), match.groups()))


def match_words(shown, printed):
    """Match everything but the numbers. The groups are the printed ones, for each that is shown."""
    parts = re.split(r"(?m)^ *\.\.\.$", shown)
    return re.fullmatch(".*?".join(map(_pattern, parts)), printed, re.DOTALL)


def _pattern(text):
    pieces = NUMBER.split(text)
    words = (r"\s*".join(["", *map(re.escape, piece.split()), ""]) for piece in pieces[::2])
    return NUMBER.pattern.join(words)


def _rounds_alike(shown, printed):
    """Another processor may round the last digit the other way. Whole numbers are exact."""
    digits, _, exponent = shown.partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(shown) - float(printed)) <= 1.01 * last_digit * ("." in digits.rstrip("."))
