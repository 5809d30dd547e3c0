"""The T1D-UOM records (Alsuhaymi et al., Sci Data 12, 1379, 2025; CC BY 4.0).

One file a stream, each over its own period. Dates are day first and glucose is in mmol/L. The
basal file holds pump rates (kind R) or long-acting injections (kind L).

Give one person's files together, or their glucose file inside the publisher's folders. Glucose
under 2 mmol/L is Low, and meals without a time are dropped. A bolus within 15 % of the long-acting
dose of the time, and over twice the 90th percentile of boluses, is read as long-acting. Pump basal
is unknown outside its own period; a note gives the periods of the other logs.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import basal
from dosefit.readers.logs.log import LOW, UNKNOWN, SourceLog
from dosefit.readers.logs.merge import several_people, stream
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import ANY_TEXT, words
from dosefit.readers.tables.search import header_row, rows_below, table_of
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_TIME = "(bg|basal|bolus|meal) ts"
_SIBLINGS = (
    "Insulin Data/Basal Data/UoMBasal",
    "Insulin Data/Bolus Data/UoMBolus",
    "Nutrition Data/UoMNutrition",
)
_NO_NUMBER = {ANY_TEXT: np.nan}
_LOWEST_MMOL_L = 2.0
_SAME_DOSE_MIN = 6 * MIN_PER_H


def with_siblings(files: list[Path]) -> list[Path]:
    """A lone glucose file in the publisher's folders brings that person's other files."""
    person = re.fullmatch(r"UoMGlucose(\d+)\.csv", files[0].name) if len(files) == 1 else None
    if not person:
        return files
    root = files[0].absolute().parent.parent
    siblings = (root / f"{stem}{person[1]}.csv" for stem in _SIBLINGS)
    return files + [file for file in siblings if file.is_file()]


def recognises(document: Document) -> bool:
    return header_row(document, _TIME, "value|basal dose|bolus dose|carbs g") is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    people = {m[1] for d in documents if (m := re.search(r"UoM[A-Za-z]+(\d+)[^/\\]*$", d.name))}
    if len(people) > 1:
        raise several_people(str(Path(documents[0].name).parent))
    tables = sorted(map(_table, documents), key=lambda table: words(table.title(_TIME)))
    kinds = [words(table.title(_TIME)) for table in tables]
    logs = [
        SourceLog(documents[0].name, options, format="t1d-uom", lenient=True)
        for _ in range(max(Counter(kinds).values()))
    ]
    injections = Series()
    for index, table in enumerate(tables):  # basal comes before bolus
        log = logs[kinds[:index].count(kinds[index])]  # a kind's second file may repeat its first
        table, t_min = log.dated(table, _TIME, order=options.date_order or "dmy")
        t_min[[":" not in text for text in table.texts(_TIME)]] = np.nan  # a date alone
        if table.find("bg ts") is not None:
            mmol_l = table.numbers("value", _NO_NUMBER)
            too_low = mmol_l < _LOWEST_MMOL_L
            log.note("Values under 2 mmol/L read as Low: {}.", too_low.sum())
            log.add_glucose(t_min, np.where(too_low, LOW, mmol_l), GlucoseUnit.MMOL_L)
        elif table.find("basal ts") is not None:
            injections = _read_basal(table, t_min, log)
        elif table.find("bolus ts") is not None:
            _read_boluses(table, t_min, injections, log)
        else:
            carbs_g = table.numbers("carbs g", _NO_NUMBER, "g")
            log.add_carbs(t_min, np.nan_to_num(carbs_g, nan=UNKNOWN), table)
    _note_short_logs(logs)
    return logs


def _table(document: Document) -> TextTable:
    header = header_row(document, _TIME) or 0
    return table_of(document.name, document.head[header], rows_below(document, header), header + 1)


def _note_short_logs(logs: list[SourceLog]) -> None:
    log, glucose_min = logs[0], stream(logs, "glucose_mmol_l").t_min
    nouns = {"bolus_u": "Boluses", "long_acting_u": "Injections", "carbs_g": "Meals"}
    for name, noun in nouns.items():
        t_min = stream(logs, name).t_min
        if len(t_min) and len(glucose_min):
            unlogged_min = max(t_min[0] - glucose_min[0], glucose_min[-1] - t_min[-1])
            first, last = (log.clock.to_datetime(t).date() for t in t_min[[0, -1]])
            text = f"{noun} are logged only from {first} to {last}; outside that they are unknown."
            log.note(text, bool(unlogged_min > 2 * MIN_PER_DAY))


def _read_basal(table: TextTable, t_min: Floats, log: SourceLog) -> Series:
    """Add the pump rates and the injections, and return the injections."""
    table.require("insulin kind", "the kind of basal insulin")
    dose = np.where(np.isnan(t_min), np.nan, table.numbers("basal dose", _NO_NUMBER, "u"))
    pumped, injected = (table.matches("insulin kind", kind) & ~np.isnan(dose) for kind in "rl")
    log.note(
        "Basal rows dropped for lack of a time, dose or kind: {}.", (~pumped & ~injected).sum()
    )
    log.add_long_acting(t_min[injected], dose[injected], table[injected])
    rates = basal.steps(t_min[pumped], dose[pumped])
    # Pumps log a rate at least every midnight, so a longer silence is a hole in the log.
    silent = np.diff(rates.t_min, append=np.inf) > MIN_PER_DAY + MIN_PER_H
    duration_min = np.where(silent, basal.PULSE_MIN, np.inf)
    log.set_basal(basal.segments(rates.t_min, duration_min, rates.values))
    return basal.steps(t_min[injected], dose[injected])


def _read_boluses(table: TextTable, t_min: Floats, injections: Series, log: SourceLog) -> None:
    dose_u = table.numbers("bolus dose", _NO_NUMBER, "u")
    log.note("Boluses dropped for lack of a dose: {}.", np.isnan(dose_u).sum())
    if len(injections) and (dose_u > 0).any():
        # A long-acting dose filed as a bolus has the usual injection's size, and no bolus's.
        usual_u = np.interp(t_min, injections.t_min, injections.values)
        misfiled = np.abs(dose_u - usual_u) <= 0.15 * usual_u
        misfiled &= dose_u > 2 * np.quantile(dose_u[dose_u > 0], 0.9)
        for row in np.flatnonzero(misfiled):
            if len(injections.between(t_min[row] - _SAME_DOSE_MIN, t_min[row] + _SAME_DOSE_MIN)):
                log.note("Boluses dropped as they repeat a long-acting dose: {}.")
            else:
                log.note("Boluses read as a missing long-acting dose, having its size: {}.")
                log.add_long_acting(t_min[[row]], dose_u[[row]])
        dose_u[misfiled] = np.nan
    log.add_boluses(t_min, dose_u, table)
