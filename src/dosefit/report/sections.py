"""From results to their sections, and to the table of several people."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from dosefit.core.results import Refusal, Result, alerts_and_cause
from dosefit.record import GlucoseUnit
from dosefit.report.drawing.record import reading_notes, record_figures
from dosefit.report.section import Section, View

if TYPE_CHECKING:
    from dosefit.dosing import DoseResult


def section_of(
    result: Result, *, units: str | None = None, detail_days: int = 90, most_rows: int = 31
) -> Section:
    """What is said of a result. Its record's last `detail_days` are drawn reading by reading.

    With 0 days there are only words and tables, which takes far less time.
    """
    view = View(result.record, unit_of(result, units), detail_days, most_rows)
    if result.status == "refused":
        section = _refusal(cast(Refusal, result), view)
    else:  # by name, so that no method is imported but the result's own
        kind = "inspect" if result.kind == "convert" else result.kind
        section = import_module(f"dosefit.report.answers.{kind}").describe(result, view)
    return replace(
        section,
        alerts=[alert.message for alert in result.alerts],
        rests_on=f"{section.rests_on} {result.exclusion_note}".strip(),
        overview=section.overview or {fact.label: fact.value for fact in section.facts},
    )


def unit_of(result: Result, units: str | None) -> GlucoseUnit:
    if units:
        return GlucoseUnit.named(units)
    return result.record.unit if result.record else GlucoseUnit.MMOL_L


def _refusal(result: Refusal, view: View) -> Section:
    return Section(
        topic="",
        verdict="No answer",
        tone="refusal",
        headline=alerts_and_cause(result)[1],
        body=record_figures(view),
        diagnostics=[reading_notes(view)],
        settings={"Reason code": result.reason},
    )


class Row(NamedTuple):
    number: int
    """The person's place as given, from 1."""
    name: str
    section: Section


class Overview(NamedTuple):
    """The table of several people. That of doses is a worklist."""

    is_worklist: bool
    rows: list[Row]

    @property
    def title(self) -> str:
        return "Worklist, most urgent first" if self.is_worklist else "Everyone"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.section.overview))


def overview_of(
    results: Sequence[Result],
    sections: Sequence[Section],
    names: Sequence[str],
    units: str | None = None,
) -> Overview:
    folder = _shared_folder(names)
    rows = [
        Row(position + 1, name.removeprefix(folder) or name, sections[position])
        for position, name in enumerate(names)
    ]
    if {result.kind for result in results if not isinstance(result, Refusal)} != {"dose"}:
        return Overview(False, rows)
    from dosefit.dosing.worklist import worklist

    doses, urgent_first = cast("Sequence[DoseResult | Refusal]", results), []
    for entry in worklist(doses, GlucoseUnit.named(units) if units else None):
        row, why = rows[entry.position], " ".join(f"{text}." for text in entry.reasons.values())
        cells = {"Next dose": entry.next_dose, "Needs attention": why}
        urgent_first.append(row._replace(section=replace(row.section, overview=cells)))
    return Overview(True, urgent_first)


def _shared_folder(sources: Sequence[str]) -> str:
    start = os.path.commonprefix(list(sources))  # noqa: RUF071 (an address is no path)
    return start[: start.rfind(os.sep) + 1]
