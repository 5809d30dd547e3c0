"""`dosefit inspect`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathsArgument, Shared, option, show_each, with_shared_options
from dosefit.cli.terminal import alerts_text, facts_text, paragraphs, table_text

if TYPE_CHECKING:
    from dosefit.readers.inspection import Inspection
    from dosefit.record import Record

SHOWN_ROWS = 14


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    everything: Annotated[
        bool, typer.Option("--all", help=f"List every row, not only the last {SHOWN_ROWS}.")
    ] = False,
    compare: Annotated[
        str | None, option("DATE", "Set the days before this date beside those from it on.")
    ] = None,
) -> None:
    """Show what was read and dropped, daily totals, finger-sticks, remarks and CGM metrics."""
    from dosefit.readers.comparison import parse_date
    from dosefit.readers.inspection import inspect_record
    from dosefit.report.comparison import comparison_table, findings
    from dosefit.report.inspection import diagnostics, tables

    day = None if compare is None else parse_date(compare)
    most_rows = sys.maxsize if everything else SHOWN_ROWS

    def describe(result: "Inspection", record: "Record") -> str:
        alerts = alerts_text(alert.message for alert in result.alerts)
        if result.comparison:
            answer = "\n".join([result.source, *findings(result.comparison, record.unit)])
            table = table_text(comparison_table(result.comparison, record.unit))
            return paragraphs(
                alerts, answer, table, *map(table_text, diagnostics(result, most_rows))
            )
        parts = tables(result, record.unit, most_rows)
        cut_short = max(len(result.days), len(result.remarks)) > most_rows
        hint = "--all lists every row." if cut_short else ""
        return paragraphs(alerts, summary(result, record, most_rows), *map(table_text, parts), hint)

    show_each("inspect", paths, shared, lambda record: inspect_record(record, day), describe)


def summary(result: "Inspection", record: "Record", most_rows: int = SHOWN_ROWS) -> str:
    """The totals, and what was dropped, repaired or is unknown."""
    from dosefit.report.inspection import diagnostics, totals
    from dosefit.report.section import View

    facts = facts_text(totals(result, View(record, record.unit, detail_days=0)))
    notes = map(table_text, diagnostics(result, most_rows))
    return paragraphs(f"{result.source} ({result.format})\n{facts}", *notes)
