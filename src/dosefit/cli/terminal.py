"""What reaches the terminal: answers on stdout, everything else on stderr."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from dosefit.core.errors import InputError
from dosefit.core.files import printable
from dosefit.core.options import worded

if TYPE_CHECKING:
    from dosefit.core.results import Result
    from dosefit.report.section import Fact, Table


def say(text: str) -> None:
    _print(printable(text), to_stderr=False)


def say_json(result: "Result") -> None:
    _print(result.model_dump_json(), to_stderr=False)


def say_error(text: str) -> None:
    _print(printable(text), to_stderr=True)


def _print(text: str, to_stderr: bool) -> None:
    """A reader that stops early, such as `head`, must not keep the files from being written."""
    try:
        typer.echo(worded(text), err=to_stderr)
    except OSError as error:
        # Python flushes the stream once more when it exits, which would fail again.
        stream = sys.stderr if to_stderr else sys.stdout
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not (to_stderr or isinstance(error, BrokenPipeError)):
            message = f"Cannot write the output: {error.strerror}. Send it to another place."
            raise InputError("bad_output", message) from None


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def table_text(part: "Table") -> str:
    """A report's table, with its title and caption. Like the page, it shows no empty table."""
    if not part.rows:
        return ""
    rows = [part.header, *part.rows] if part.header else part.rows
    return "\n".join(filter(None, [part.title, table(rows), part.caption]))


def facts_text(facts: "Sequence[Fact]") -> str:
    """A report's key figures, one a line."""
    return table([(fact.label, fact.value, fact.detail) for fact in facts])


def alerts_text(messages: Iterable[str]) -> str:
    return "\n".join(f"ALERT: {message}" for message in messages)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def announce_compiling() -> None:
    log = logging.getLogger("dosefit.compiled")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
