"""The `chasles` command."""

from __future__ import annotations

import atexit
import gc
import signal
import sys
import warnings
from importlib import import_module

import click

from .. import __version__
from .display import printable

# Each is a click command of that name, in the module of that name.
_COMMANDS = (
    "info",
    "convert",
    "resample",
    "orient",
    "transform",
    "compare",
    "calibrate",
    "optimize",
    "audit",
    "plot",
    "explore",
    "lab",
)


class _LazyGroup(click.Group):
    """Imports only the command that runs, so that none slows the start of another."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="chasles")
def chasles() -> None:
    """3D rotations and rigid motion."""


def _tell(message: str) -> None:
    click.echo(printable(message), err=True)


def main() -> None:
    """Run the command. Bad input gets one line on standard error, and exit status 2."""
    # Searching the imported modules for garbage would take a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwinding removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"Note: {message}")
            sys.exit(chasles(prog_name="chasles", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        _tell(f"Error: {error.format_message()}")
    except (ValueError, OSError, ImportError) as error:
        _tell(f"Error: {error}")
    except click.Abort:
        sys.exit(130)
    sys.exit(2)
