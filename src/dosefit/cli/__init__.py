"""The `dosefit` command. Its modules import numerical code only when a command runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from dosefit.cli.terminal import announce_compiling, say_error
from dosefit.core.addresses import source_name, without_secrets
from dosefit.core.errors import DosefitError, InputError
from dosefit.version import __version__

COMMANDS: tuple[str, ...] = (
    "app",
    "inspect",
    "convert",
    "dose",
    "response",
    "forecast",
    "backtest",
    "replay",
    "settings",
    "trial",
    "design",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"dosefit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn how one person's glucose responds to insulin and food.

    Research software, not a medical device.
    """


def _tune_process() -> None:
    """Settings for a short process of its own, which a library must not make."""
    # The matrices are small and people run in parallel, so BLAS's own threads only get in the way.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Imports make many objects and little garbage, and nothing is gained by collecting it at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _tune_process()
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich would double the time that --help takes
        pretty_exceptions_enable=False,  # a traceback's locals could hold a token
    )
    for name in COMMANDS:
        app.command(name)(import_module(f"dosefit.cli.{name}").command)
    announce_compiling()
    try:
        sys.exit(app(arguments, prog_name="dosefit", standalone_mode=False))
    except DosefitError as error:
        say_error(error.message)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception as error:
        # A usage error. Its class is Click's or Typer's own copy of it, by the version of Typer.
        if not hasattr(error, "show"):
            raise
        error.show(text := io.StringIO())
        say_error(_without_addresses(text.getvalue().rstrip(), arguments or sys.argv[1:]))
        sys.exit(2)


def _without_addresses(usage_error: str, arguments: list[str]) -> str:
    """Such an error repeats the arguments that it cannot place."""
    for argument in sorted(arguments, key=len, reverse=True):
        usage_error = usage_error.replace(argument, source_name(argument))
    return without_secrets(usage_error)
