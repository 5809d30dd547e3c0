"""What reaches the terminal: answers on stdout, everything else on stderr."""

import logging
from collections.abc import Sequence

import typer

from dosefit.files import printable


def say(text: str) -> None:
    typer.echo(printable(text))


def say_error(text: str) -> None:
    typer.echo(printable(text), err=True)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def announce_compiling() -> None:
    log = logging.getLogger("dosefit.compiled")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
