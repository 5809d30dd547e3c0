"""Nightscout as CSV: its own fields, with a header or as the API's entries; or a web exporter's.

The API's entries.csv has no header and leaves out a finger-stick's value, so a note counts those.
"""

from collections.abc import Iterator, Sequence

from dosefit.readers.diaries.header import find_header
from dosefit.readers.json_stream import JsonObject
from dosefit.readers.logs.insulin_kinds import add_noted_doses
from dosefit.readers.logs.log import LOW_AND_HIGH, SourceLog, read_each
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.nightscout.json_export import FIELDS, MACHINE_EVENTS, read_objects
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import json_number, words
from dosefit.readers.tables.search import header_row, rows_below, sections
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit

_API_FIELDS = ("dateString", "date", "sgv")
_NO_METER = "Finger-sticks or calibrations whose value this CSV leaves out (the JSON has it): {}."


def recognises(document: Document) -> bool:
    return _header_of_fields(document) is not None or any(
        header_row(document, "date", "time", "id", *columns) is not None
        for columns in (("glucose m.*", "trend"), ("event type", "insulin u"))
    )


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("nightscout", documents, options, _read)


def _header_of_fields(document: Document) -> int | None:
    """The row that names the site's own fields; -1 for the API's entries, which have none."""
    header = header_row(document, "eventtype", "created at")
    last_cells = (cell for row in document.head[-3:] for cell in row if cell.startswith("1"))
    if header is not None or not any(1e12 < json_number(cell) < 2e12 for cell in last_cells):
        return header  # else there are entries, which have their time in milliseconds
    header = header_row(document, "date", "sgv|mbg")
    bare = any(3 <= len(row) <= 6 and json_number(row[1]) > 1e12 for row in document.head)
    return -1 if header is None and bare and find_header(document, Options()) is None else header


def _objects(document: Document, header: int, log: SourceLog) -> Iterator[list[JsonObject]]:
    known = {words(field): field for field in FIELDS}
    fields = _API_FIELDS if header < 0 else [known.get(words(t), t) for t in document.head[header]]
    for rows in rows_below(document, header):
        objects = [{f: cell for f, cell in zip(fields, row, strict=False) if cell} for row in rows]
        for item in objects:
            if "E" in item.get("date", "").upper():  # a spreadsheet's 1.71568E+12
                del item["date"]
        if "sgv" in fields and "mbg" not in fields:
            log.note(_NO_METER, sum("date" in item and "sgv" not in item for item in objects))
        yield objects


def _read(document: Document, log: SourceLog) -> None:
    if (header := _header_of_fields(document)) is not None:
        read_objects(_objects(document, header, log), log)
        return
    tables = sections(document, "time", lambda row: {"date", "time"} <= set(map(words, row)))
    table = TextTable.joined(tables)
    table = table[table.matches("date", r".*\d.*") & table.filled("time")]
    table, t_min = log.dated(table, "date", "time")
    if table.find("glucose.*") is not None:
        unit, values = table.glucose_unit("glucose.*"), table.numbers("glucose.*", LOW_AND_HIGH)
        table.require("type", "the type of each reading")
        sensor = table.matches("type", "sgv")
        sensor &= ~(values < (39 if unit is GlucoseUnit.MG_DL else 2.15))  # status codes
        meter = table.matches("type", "mbg") | table.matches("event type", "bg check")
        log.note(_NO_METER, (meter & ~table.filled("glucose.*")).sum())
        log.add_glucose(t_min[sensor], values[sensor], unit)
        log.add_glucose(t_min[meter], values[meter], unit, meter=True)
    if table.find("event type") is not None:
        table.require("insulin u", "the doses")
        log.expect(table, "carbs g", "carbs")
    add_noted_doses(log, table, t_min, table.numbers("insulin u"), "notes", same_min=0.5)
    typed = ~table.matches("event type", MACHINE_EVENTS)
    add_notes(log, table[typed], t_min[typed], dosed=table.filled("insulin u")[typed])
    log.add_carbs(t_min, log.once(t_min, table.numbers("carbs g"), 1.0), table)
    if table.matches("event type", "temp basal").any():
        log.set_unknown_basal("this export's temp basals have no rate; read the site's URL instead")
