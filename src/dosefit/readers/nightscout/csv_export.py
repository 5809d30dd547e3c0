"""Nightscout as CSV: the API's entries, which have no header, and a web exporter's two sections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.readers.diaries.header import find_header
from dosefit.readers.logs.insulin_kinds import add_noted_doses
from dosefit.readers.logs.log import LOW_AND_HIGH, SourceLog, read_each
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.nightscout.json_export import MACHINE_EVENTS, add_entries
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables import dates
from dosefit.readers.tables.cells import json_number, words
from dosefit.readers.tables.search import header_row, sections, table_of
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import UTC_CLOCK, TimeReader
from dosefit.record import GlucoseUnit

_API_HEADER = ("dateString", "date", "sgv", "direction", "device")


def recognises(document: Document) -> bool:
    return _is_from_api(document) or any(
        header_row(document, "date", "time", "id", *columns) is not None
        for columns in (("glucose m.*", "trend"), ("event type", "insulin u"))
    )


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("nightscout", documents, options, _read)


def _is_from_api(document: Document) -> bool:
    rows = [row for row in document.head if any(row)][-3:]
    return (
        any(3 <= len(row) <= 6 and 1e12 < json_number(row[1]) < 2e12 for row in rows)
        and find_header(document, Options()) is None
    )


def _is_header(row: Sequence[str]) -> bool:
    return {"date", "time"} <= set(map(words, row))


def _read(document: Document, log: SourceLog) -> None:
    if _is_from_api(document):
        table = table_of(document.name, _API_HEADER, document.batches())
        table = table[table.matches("sgv", r"\d.*|low|high")]
        log.adopt_offsets(np.empty(0), np.empty(0))
        t_min = table.numbers("date") / 60_000
        rounded = table.matches("date", r"\d \d{1,9}e \d+")  # a spreadsheet's 1.71568E+12
        if rounded.any():
            in_utc = TimeReader(log.name, replace(log.options, zone=UTC_CLOCK))
            t_min[rounded] = in_utc.times(table[rounded], "datestring")
        add_entries(table, np.where(dates.in_range(t_min), t_min, np.nan), log)
        return
    table = TextTable.joined(sections(document, "time", _is_header))
    table, t_min = log.dated(
        table[table.matches("date", r".*\d.*") & table.filled("time")], "date", "time"
    )
    if table.find("glucose.*") is not None:
        unit, values = table.glucose_unit("glucose.*"), table.numbers("glucose.*", LOW_AND_HIGH)
        table.require("type", "the type of each reading")
        sensor, meter = (table.matches("type", kind) for kind in ("sgv", "mbg"))
        sensor &= ~(values < (39 if unit is GlucoseUnit.MG_DL else 2.15))  # status codes
        log.add_glucose(t_min[sensor], values[sensor], unit)
        log.add_glucose(t_min[meter], values[meter], unit, meter=True)
    if table.find("event type") is not None:
        table.require("insulin u", "the doses")
        log.expect(table, {"carbs g": "carbs"})
    add_noted_doses(log, table, t_min, table.numbers("insulin u"), "notes", same_min=0.5)
    typed = ~table.matches("event type", MACHINE_EVENTS)
    add_notes(log, table[typed], t_min[typed], dosed=table.filled("insulin u")[typed])
    log.add_carbs(t_min, log.once(t_min, table.numbers("carbs g"), 1.0), table)
    if np.any(table.matches("event type", "temp basal")):
        log.set_unknown_basal("this export's temp basals have no rate; read the site's URL instead")
