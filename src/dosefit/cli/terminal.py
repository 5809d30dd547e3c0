"""What reaches the terminal: answers on stdout, everything else on stderr."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from dosefit.core.errors import DosefitError, InputError
from dosefit.core.files import printable
from dosefit.core.options import worded

if TYPE_CHECKING:
    from dosefit.core.results import Kind, Result
    from dosefit.report.section import Figure, Section, Table
    from dosefit.report.sections import Overview

SHOWN_ROWS = 14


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


def section_for(result: "Result", everything: bool = False) -> "Section":
    from dosefit.report import section_of

    return section_of(result, detail_days=0, most_rows=sys.maxsize if everything else SHOWN_ROWS)


def section_text(source: str, section: "Section", everything: bool = False) -> str:
    """What the page says, in its order, without the figures. Diagnostics need `everything`."""
    alerts = [f"ALERT: {message}" for message in section.alerts]
    cause = section.headline
    if section.tone == "refusal" and alerts:
        return "\n".join([source, *alerts, f"No answer: {cause}"])
    if section.tone == "refusal":
        return cause if source in cause else f"{source}: {cause}"
    tables, hidden = _tables(section.body), _tables(section.diagnostics)
    if everything:
        tables, hidden = tables + hidden, []
    more = ["every row"] * any(table.is_cut for table in tables)
    more += [table.title.partition(":")[0] for table in hidden]
    paragraphs = [
        [source, section.premise],
        alerts,
        [section.headline, *(f"  {reason}" for reason in section.reasons)],
        [section.facts_title, *_aligned([fact[:3] for fact in section.facts])],
        *map(_table_lines, tables),
        [*(f"Note: {note}" for note in section.notes), *section.small_print, section.rests_on],
        [f"--all adds: {'; '.join(more)}." * bool(more)],
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs)))


def overview_text(overview: "Overview") -> str:
    from dosefit.report.section import counted

    columns = overview.columns
    rows = [["", "Source", "Result", *columns]]
    for number, name, section in overview.rows:
        alerts = len(section.alerts) * (not overview.is_worklist)
        verdict = section.verdict + f", {counted(alerts, 'alert')}" * bool(alerts)
        rows.append([str(number), name, verdict, *(section.overview.get(c, "") for c in columns)])
    return "\n".join([overview.title, *_aligned(rows)])


def _tables(parts: "Sequence[Figure | Table]") -> "list[Table]":
    """Like the page, the terminal shows no empty table."""
    from dosefit.report.section import Table

    return [part for part in parts if isinstance(part, Table) and part.rows]


def _table_lines(table: "Table") -> list[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    return [table.title, *_aligned(rows), table.caption]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


@contextmanager
def refusal_as_json(kind: "Kind", source: str, wanted: bool) -> Iterator[None]:
    try:
        yield
    except DosefitError as error:
        if wanted:
            from dosefit.core.results import Refusal

            say_json(Refusal.from_error(source, error, kind))
        raise


def announce_compiling() -> None:
    log = logging.getLogger("dosefit.compiled")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
