"""From results to their sections, and to the table of several people."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, cast

import numpy as np

from dosefit.core.errors import InputError
from dosefit.core.results import Refusal, Result, alerts_and_cause
from dosefit.record import GlucoseUnit, Record, Series
from dosefit.report.record import reading_notes, record_figures
from dosefit.report.section import Section, Table, View, counted
from dosefit.version import __version__

if TYPE_CHECKING:
    from dosefit.dosing import DoseResult

Person = tuple[Record | None, Result]
WORKLIST = "Worklist, most urgent first"

# By name, so that a report imports no method but its own. Each module has a `describe`.
_MODULES = {
    "Inspection": "inspection",
    "DoseResult": "dose",
    "ResponseResult": "response",
    "ThesisResult": "thesis",
    "ForecastResult": "forecast",
    "BacktestResult": "backtest",
    "ReplayResult": "replay",
    "SettingsResult": "settings",
    "TrialResult": "trial",
    "DesignResult": "design",
}


def section_of(result: Result, *, units: str | None = None, detail_days: int = 90) -> Section:
    """What a report says about a result. Its last `detail_days` are drawn reading by reading."""
    unit = GlucoseUnit.named(units) if units else None
    return sections_of([(result.record, result)], unit, detail_days)[0]


def sections_of(
    people: Sequence[Person], unit: GlucoseUnit | None, detail_days: int
) -> list[Section]:
    sections = []
    for record, result in people:
        section = _describe(result, View(record, unit or unit_of(record), detail_days))
        settings = {**section.settings, **_origin(record, result)}
        rests_on = f"{section.rests_on} {result.exclusion_note}".strip()
        sections.append(replace(section, settings=settings, rests_on=rests_on))
    return _with_worklist(sections, people, unit)


def unit_of(record: Record | None) -> GlucoseUnit:
    return record.unit if record else GlucoseUnit.MMOL_L


def overview_table(people: Sequence[Person]) -> Table:
    """The table that opens a report of several people, for the terminal."""
    sections = [_describe(result, View(None, unit_of(record), 0)) for record, result in people]
    sections = _with_worklist(sections, people, None)
    sources, columns = [result.source for _, result in people], overview_columns(sections)
    folder, is_worklist = shared_folder(sources), sections[0].rank is not None
    rows = []
    for position in overview_order(sections):
        source, section = sources[position], sections[position]
        alerts = f", {counted(len(section.alerts), 'alert')}" * bool(section.alerts)
        rows.append(
            [
                str(position + 1),
                source.removeprefix(folder) or source,
                section.verdict + alerts * (not is_worklist),
                *(section.overview.get(name, "") for name in columns),
            ]
        )
    return Table(WORKLIST if is_worklist else "Everyone", ["", "Source", "Result", *columns], rows)


def overview_order(sections: Sequence[Section]) -> list[int]:
    return sorted(range(len(sections)), key=lambda position: sections[position].rank or 0)


def _with_worklist(
    sections: list[Section], people: Sequence[Person], unit: GlucoseUnit | None
) -> list[Section]:
    """The overview of doses, among which some inputs may have been unreadable."""
    if {type(result).__name__ for _, result in people} - {"Refusal"} != {"DoseResult"}:
        return sections
    from dosefit.dosing.worklist import worklist

    results = cast("list[DoseResult | Refusal]", [result for _, result in people])
    for rank, entry in enumerate(worklist(results, unit)):
        why = " ".join(f"{reason}." for reason in entry.reasons.values())
        overview = {"Next dose": entry.next_dose, "Needs attention": why}
        sections[entry.position] = replace(sections[entry.position], overview=overview, rank=rank)
    return sections


def overview_columns(sections: Sequence[Section]) -> list[str]:
    return list(dict.fromkeys(name for section in sections for name in section.overview))


def shared_folder(sources: Sequence[str]) -> str:
    folders = (sources[0][: end + 1] for end, letter in enumerate(sources[0]) if letter == os.sep)
    return max((f for f in folders if all(s.startswith(f) for s in sources)), default="")


def _describe(result: Result, view: View) -> Section:
    if result.status == "refused":
        alerts, cause = alerts_and_cause(result)
        return Section(
            topic="",
            alerts=alerts,
            verdict="No answer",
            tone="refusal",
            headline=cause,
            body=record_figures(view),
            diagnostics=[reading_notes(view)],
            settings={"Reason code": cast(Refusal, result).reason},
        )
    if (kind := type(result).__name__) not in _MODULES:
        raise InputError("bad_option", f"There is no report for a {kind}.")
    return import_module(f"dosefit.report.{_MODULES[kind]}").describe(result, view)


def _origin(record: Record | None, result: Result) -> dict[str, str]:
    rows = {"Version": f"dosefit {__version__}"}
    if record:
        rows["Read as"] = f"{record.format}, with {record.insulin} insulin in pump and boluses"
        rows["SHA-256 of the data as read"] = _digest(record)
    elif scenario := getattr(result, "scenario", None):
        settings = scenario.model_dump_json().encode()
        rows["SHA-256 of the scenario"] = hashlib.sha256(settings).hexdigest()
    return rows


def _digest(record: Record) -> str:
    """Of the data alone: a file's name and layout, and the unit shown, do not change it."""
    digest = hashlib.sha256(f"{record.insulin},{record.long_acting_insulin}".encode())
    streams = [value for value in vars(record).values() if isinstance(value, Series)]
    for series in (*streams, record.clock.offsets_min):
        digest.update(f",{len(series)},".encode())
        for column in fields(series):
            values = np.nan_to_num(getattr(series, column.name), nan=-1)
            digest.update(np.rint(values * 1e4).astype("<i8"))
    return digest.hexdigest()
