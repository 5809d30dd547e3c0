"""The `dosefit` command. Its modules import numerical code only when a command runs."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from dosefit.cli.terminal import announce_compiling, say_error
from dosefit.errors import DosefitError, InputError
from dosefit.version import __version__

COMMANDS: tuple[str, ...] = (
    "inspect",
    "convert",
    "dose",
    "response",
    "forecast",
    "backtest",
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
    """Learn how one person's glucose answers to insulin and food.

    Research software, not a medical device.
    """


def main(arguments: list[str] | None = None) -> None:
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
        app(arguments, prog_name="dosefit")
    except DosefitError as error:
        say_error(error.message)
        sys.exit(2 if isinstance(error, InputError) else 3)
