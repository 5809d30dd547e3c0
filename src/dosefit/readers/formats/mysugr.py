"""The mySugr logbook. Columns keep their places in every language, and name no insulin.

A bolus stands in the pen's or the pump's column, or in its two parts for the meal and for a
correction. The header of the carbs gives the grams in each of its units.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_departures, add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import json_number, unit_in, words
from dosefit.readers.tables.search import header_row, table_under

_LAYOUT = {
    "date": ("date|datum|dato|fecha|data", 0),
    "time": ("time|(uhr)?zeit|tid|hora|heure|ora|tijd", 1),
    "glucose": ("blood (sugar|glucose) measurement.*", 3),
    "pen": ("insulin injection units pen", 4),
    "basal": ("basal injection units", 5),
    "pump": ("insulin injection units pump", 6),
    "meal": ("insulin meal", 7),
    "correction": ("insulin correction", 8),
    "temp": ("temporary basal percentage", 9),
    "carbs": ("meal carbohydrates.*", 11),
}
_WORDS = (
    (add_notes, "tags", 2),
    (add_notes, NOTES, 17),
    (add_ketones, "ketones.*", 22),
    (add_departures, "medication", 24),
)
_ZONE = "time ?zone|zeitzone|tidszone|zona horaria|fuseau horaire"


def recognises(document: Document) -> bool:
    return _header(document) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("mysugr", documents, options, _read)


def _header(document: Document) -> int | None:
    translated = (
        index
        for index, row in enumerate(document.head)
        if len(row) >= 12
        and unit_in(row[3])
        and not any(map(unit_in, row[4:12]))
        and all("(" in row[column] for column in (4, 6, 7, 8, 11))
        and re.search(r"\d\W*$", row[11])
    )
    named = header_row(
        document, _LAYOUT["glucose"][0], "basal injection units|insulin (meal|inj.*)"
    )
    return next(translated, None) if named is None else named


def _read(document: Document, log: SourceLog) -> None:
    table = table_under(document, _header(document) or 0)
    at = table.positions(_LAYOUT)
    for name in ("date", "time"):
        table.require(at[name], f"the {name}")
    for name in ("pen", "basal", "pump", "meal", "correction"):
        table.require(at[name], f"the {name} doses")
    log.expect(table, {at["carbs"]: "carbs"})
    zoned = len(table) and table.matches(_ZONE, r"(gmt|utc)( \d\d? ?(\d\d)?)?").all()
    table, t_min = log.dated(table, at["date"], at["time"], *[_ZONE] * bool(zoned))
    unit = table.glucose_unit(at["glucose"])
    log.add_glucose(t_min, table.numbers(at["glucose"], LOW_AND_HIGH), unit, True, table)
    translated = table.find(_LAYOUT["glucose"][0]) is None
    for add, name, usual in _WORDS:
        add(log, table, t_min, usual if translated and table.find(name) is None else name)
    total_u, parts_u = (
        np.nansum(
            [log.checked("bolus_u", t_min, table.numbers(at[n]), table) for n in names], axis=0
        )
        for names in (("pen", "pump"), ("meal", "correction"))
    )
    differ = (total_u > 0) & (parts_u > 0) & ~np.isclose(total_u, parts_u)
    log.note("Boluses whose total and parts differ, read as the larger: {}.", differ.sum())
    log.add_boluses(t_min, np.maximum(total_u, parts_u), table)
    log.add_long_acting(t_min, table.numbers(at["basal"]), table)

    title, amounts = table.title(at["carbs"]), table.numbers(at["carbs"])
    factor = re.search(r"(\d+([.,]\d+)?)\W*$", title)
    grams = json_number(factor[1]) if factor else 1.0 if "gram" in words(title) else UNKNOWN
    log.add_carbs(t_min, amounts * np.where(amounts > 0, grams, 1), table)
    pumped = (table.numbers(at["pump"]) > 0) | (table.numbers(at["temp"]) > 0)
    if pumped.any() and not log.count("long_acting_u"):
        log.set_unknown_basal("mySugr has a pump's entries, but does not export its rates")
