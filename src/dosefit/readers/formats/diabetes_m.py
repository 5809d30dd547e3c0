"""The entries of the Diabetes:M logbook. Zero means that nothing was entered.

The header gives no glucose unit, and insulins are only codes.
"""

from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import basal
from dosefit.readers.logs.log import LOW_AND_HIGH, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_departures, add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import evident_unit
from dosefit.readers.tables.search import header_row, table_under
from dosefit.record.units import MIN_PER_DAY

_TIME, _TRUE = "date ?time ?formatted", "true|1( 0)?|wahr|vrai|verdadero|waar"
_WANTED = f"{_TIME}|glucose|carbs|\\w+ bolus( duration)?|basal( is rate)?|is sensor"
_WANTED += f"|{NOTES}|category name|ketones|medications?"


def recognises(document: Document) -> bool:
    return header_row(document, _TIME, "glucose") is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("diabetes-m", documents, options, _read)


def _read(document: Document, log: SourceLog) -> None:
    table = table_under(document, header_row(document, _TIME) or 0, wanted=_WANTED)
    for column in ("carb bolus", "correction bolus", "basal"):
        table.require(column, f"the {column} doses")
    log.expect(table, {"carbs": "carbs", "extended bolus": "extended boluses"})
    table, t_min = log.dated(table, _TIME)

    def entered(column: str) -> Floats:
        values = table.numbers(column, LOW_AND_HIGH if column == "glucose" else None)
        return np.where(values == 0, np.nan, values)

    glucose, sensor = entered("glucose"), table.matches("is sensor", _TRUE)
    unit = evident_unit(glucose)
    log.add_glucose(t_min[sensor], glucose[sensor], unit)
    log.add_glucose(t_min[~sensor], glucose[~sensor], unit, True, table[~sensor])
    add_notes(log, table, t_min)
    add_notes(log, table, t_min, "category name")
    add_ketones(log, table, t_min, "ketones")
    add_departures(log, table, t_min, "medications?")
    for column in ("carb bolus", "correction bolus"):
        log.checked("bolus_u", t_min, np.abs(entered(column)), table)
    # A correction is negative when it takes from the meal's bolus.
    bolus_u = np.nansum([entered("carb bolus"), entered("correction bolus")], axis=0)
    log.add_boluses(t_min, bolus_u.clip(0), table)
    log.add_boluses(t_min, entered("extended bolus"), table, entered("extended bolus duration"))
    log.add_carbs(t_min, entered("carbs"), table)
    amounts, is_rate = entered("basal"), table.matches("basal is rate", _TRUE)
    if not np.isnan(amounts).all():
        table.require("basal is rate", "whether basal is a rate or an injection")
    log.add_long_acting(t_min, np.where(is_rate, np.nan, amounts), table)
    rated = is_rate & ~np.isnan(amounts + t_min)
    log.set_basal(basal.segments(t_min[rated], MIN_PER_DAY, amounts[rated]))
