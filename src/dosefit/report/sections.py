"""From results to their sections, and to the table of several people."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import cast

import numpy as np

from dosefit.errors import InputError
from dosefit.record import GlucoseUnit, Record, Series
from dosefit.report.record import reading_notes, record_figures
from dosefit.report.section import Section, Table, View, counted
from dosefit.results import Refusal, Result
from dosefit.version import __version__

Person = tuple[Record | None, Result]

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


def sections_of(
    people: Sequence[Person], unit: GlucoseUnit | None, detail_days: int
) -> list[Section]:
    sections = []
    for record, result in people:
        own_unit = record.unit if record else GlucoseUnit.MMOL_L
        section = _describe(result, View(record, unit or own_unit, detail_days))
        sections.append(replace(section, settings={**section.settings, **_origin(record, result)}))
    return sections


def overview_table(people: Sequence[Person]) -> Table:
    """The table that opens a report of several people, for the terminal."""
    units = [record.unit if record else GlucoseUnit.MMOL_L for record, _ in people]
    results = [result for _, result in people]
    sections = [_describe(r, View(None, unit, 0)) for r, unit in zip(results, units, strict=True)]
    sources, columns = [result.source for result in results], overview_columns(sections)
    folder = shared_folder(sources)
    rows = [
        [
            str(number),
            source.removeprefix(folder) or source,
            section.verdict + f", {counted(len(section.alerts), 'alert')}" * bool(section.alerts),
            *(section.overview.get(name, "") for name in columns),
        ]
        for number, (source, section) in enumerate(zip(sources, sections, strict=True), 1)
    ]
    return Table("Everyone", ["", "Source", "Result", *columns], rows)


def overview_columns(sections: Sequence[Section]) -> list[str]:
    return list(dict.fromkeys(name for section in sections for name in section.overview))


def shared_folder(sources: Sequence[str]) -> str:
    folders = (sources[0][: end + 1] for end, letter in enumerate(sources[0]) if letter == os.sep)
    return max((f for f in folders if all(s.startswith(f) for s in sources)), default="")


def _describe(result: Result, view: View) -> Section:
    if result.status == "refused":
        refusal = cast(Refusal, result)
        return Section(
            topic="",
            verdict="No answer",
            tone="refusal",
            headline=refusal.message,
            body=record_figures(view),
            diagnostics=[reading_notes(view)],
            settings={"Reason code": refusal.reason},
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
