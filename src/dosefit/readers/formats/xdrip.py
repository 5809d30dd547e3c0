"""xDrip+'s CSV in the SiDiary format: mg/dL, local time, and remarks that are not quoted.

BOLUS holds long-acting doses too, and only a remark tells them apart.
"""

import re
from collections.abc import Iterator, Sequence

from dosefit.readers.logs.insulin_kinds import add_noted_doses
from dosefit.readers.logs.log import LOW_AND_HIGH, SourceLog, read_each
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.nightscout.json_export import add_sensor
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import words
from dosefit.readers.tables.search import TextRows, header_row, rows_below, table_of
from dosefit.record import GlucoseUnit

_SENSOR = "udt cgms"
_DAY = re.compile(r"\s*(\d+[-./ ]\w+[-./ ]\d+|\d{5}(\.0)?)")


def recognises(document: Document) -> bool:
    return header_row(document, "day", "time", _SENSOR) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("xdrip", documents, options, _read)


def _whole_rows(document: Document, header: int) -> Iterator[TextRows]:
    """A remark may hold the separator, or run on over a line break."""
    titles = list(map(words, document.head[header]))
    day, width = titles.index("day"), len(titles)
    for rows in rows_below(document, header, unquoted=True):
        whole: list[Sequence[str]] = []
        last = -1
        for row in rows:
            if len(row) == width or titles[-1] != "remark":
                last = len(whole)
            elif len(row) > day and _DAY.match(row[day]):
                last, row = len(whole), [*row[: width - 1], " ".join(row[width - 1 :])]
            else:
                if last >= 0:
                    whole[last] = [*whole[last][:-1], " ".join([whole[last][-1], *row])]
                row = []
            whole.append(row)
        yield whole


def _read(document: Document, log: SourceLog) -> None:
    header = header_row(document, _SENSOR) or 0
    table = table_of(
        document.name, document.head[header], _whole_rows(document, header), header + 1
    )
    table.require("bolus", "the doses")
    log.expect(table, {"bg level": "finger-sticks", "ch gr": "carbs", "remark": "remarks"})
    dotted = "." in "".join(table[:1].texts("day")) and not log.options.date_order
    table, t_min = log.dated(table, "day", "time", order="dmy" if dotted else None)
    add_sensor(t_min, table.numbers(_SENSOR, LOW_AND_HIGH), log)
    log.add_glucose(t_min, table.numbers("bg level", LOW_AND_HIGH), GlucoseUnit.MG_DL, True, table)
    log.add_carbs(t_min, table.numbers("ch gr"), table)
    add_noted_doses(log, table, t_min, table.numbers("bolus"), "remark")
    add_notes(log, table, t_min, "remark", dosed=table.filled("bolus"))
