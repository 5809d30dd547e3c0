"""Dexcom Clarity. Undated rows hold names and alert thresholds; columns keep their places in
every language; and the transmitter's own seconds run on when the clock goes back.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dosefit.readers.insulin_kinds import add_injections
from dosefit.readers.log import LOW_AND_HIGH, UNKNOWN, Log, read_each
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.table import ANY_TEXT, Table, header_row, unit_in

_CALIBRATION = "[ck]alibr.*|etalonnage|(blood )?glucose"


def recognises(document: Document) -> bool:
    return _header(document) is not None


def read(documents: Sequence[Document], options: Options) -> list[Log]:
    return read_each("clarity", documents, options, _read)


def _header(document: Document) -> int | None:
    translated = (
        index
        for index, row in enumerate(document.head)
        if len(row) >= 13 and "mm:ss" in row[1].lower() and unit_in(row[7])
    )
    return next(translated, header_row(document, "timestamp.*", "event type", "glucose value.*"))


def _read(document: Document, log: Log) -> None:
    table = Table.under(document, _header(document) or 0)
    time, kind = table.column("timestamp.*", 1), table.column("event type", 2)
    glucose = table.column("glucose value.*", 7)
    named = table.matches(kind, "firstname|lastname")
    log.person = " ".join(sorted(set(table[named].texts(table.column("patient info", 4))))) or None
    seconds = table.numbers(table.column("transmitter time.*", 12), {ANY_TEXT: np.nan})
    transmitter = np.unique(table.texts(table.column("transmitter id", 13)), return_inverse=True)[1]
    table, t_min = log.dated(table[np.lexsort((seconds, transmitter))], time)

    event = table.matches(kind, "egv|insulin|carbs")
    log.note("Entries dropped for lack of a usable time: {}.", (event & np.isnan(t_min)).sum())
    table, t_min = table[~np.isnan(t_min)], t_min[~np.isnan(t_min)]
    sensor, meter = table.matches(kind, "egv"), table.matches(kind, _CALIBRATION)
    other = table.filled(glucose) & ~meter & ~table.matches(kind, "al[ae]r.*|warn.*")
    if not sensor.any() and other.any():  # EGV in another language
        sensor = table.texts(kind) == Counter(table[other].texts(kind)).most_common(1)[0][0]
    overlaps = (np.abs(np.diff(t_min[sensor]) + 55) < 2).sum()
    log.note("Repeated hours, which only --timezone can keep apart: {}.", overlaps)
    for rows in (sensor, meter):
        values = log.once(t_min[rows], table[rows].numbers(glucose, LOW_AND_HIGH))
        log.add_glucose(t_min[rows], values, table.glucose_unit(glucose), meter=rows is meter)
    dose_u = table.numbers(table.column("insulin value.*", 8))
    dose_u[table.matches(kind, "insulin") & np.isnan(dose_u)] = UNKNOWN
    add_injections(log, table, t_min, dose_u, table.texts(table.column("event subtype", 3)))
    carbs_g = table.numbers(table.column("carb value.*", 9))
    carbs_g[table.matches(kind, "carbs") & np.isnan(carbs_g)] = UNKNOWN
    log.add_carbs(t_min, log.once(t_min, carbs_g), table)
