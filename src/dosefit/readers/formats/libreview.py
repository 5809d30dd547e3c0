"""Abbott LibreView and the older desktop software.

Columns keep their order in every language, but not their number, so they are counted from the
historic and the strip glucose. Only the historic glucose is the sensor's regular series.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.arrays import Floats
from dosefit.readers.log import LOW_AND_HIGH, UNKNOWN, Log, read_each
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, Row
from dosefit.readers.table import ANY_TEXT, Table, header_row, unit_in

# Each column's English name, the glucose column from which it is counted, and how far.
_COLUMNS = {
    "time": ("(device |meter )?time(stamp)?", 0, -2),
    "historic": ("historic glucose.*", 0, 0),
    "scan": ("scan glucose.*", 0, 1),
    "rapid_flag": ("non numeric rapid.*", 0, 2),
    "rapid": ("rapid acting insulin.*", 0, 3),
    "food_flag": ("non numeric food", 0, 4),
    "carbs": ("carbohydrates grams", 0, 5),
    "servings": ("carbohydrates servings", 0, 6),
    "long_flag": ("non numeric long.*", 2, -3),
    "long": ("long acting insulin.*", 2, -2),
    "strip": ("strip glucose.*", 2, 0),
    "meal": ("meal insulin.*", 2, 2),
    "correction": ("correction insulin.*", 2, 3),
    "change": ("user change insulin.*", 2, 4),
}


def recognises(document: Document) -> bool:
    return _header(document) is not None


def read(documents: Sequence[Document], options: Options) -> list[Log]:
    return read_each("libreview", documents, options, _read)


def _glucose_columns(row: Row) -> list[int]:
    """The historic, scan and strip columns, if this row is a header."""
    found = [index for index, cell in enumerate(row) if unit_in(cell)]
    fits = len(found) >= 4 and 2 <= found[0] == found[1] - 1 and 9 <= found[2] - found[0] <= 13
    return found[:3] if fits and found[3] == found[2] + 1 else []


def _header(document: Document) -> int | None:
    translated = (index for index, row in enumerate(document.head) if _glucose_columns(row))
    return next(translated, header_row(document, "record type", "historic glucose.*"))


def _positions(table: Table) -> dict[str, int]:
    named = {name: table.column(pattern, -1) for name, (pattern, _, _) in _COLUMNS.items()}
    if not (anchors := _glucose_columns(table.header)):
        return named
    usual = {name: anchors[anchor] + step for name, (_, anchor, step) in _COLUMNS.items()}
    if usual["servings"] == usual["long_flag"]:  # the desktop software has none
        usual["servings"] = -1
    return {
        name: usual[name] if index < 0 and usual[name] not in named.values() else index
        for name, index in named.items()
    }


def _read(document: Document, log: Log) -> None:
    header = _header(document) or 0
    title = document.head[0] if header else ()
    log.written_on = next((cell for cell in title if re.match(r"\d+[-./]\d+[-./]\d", cell)), "")
    log.person = document.head[1][0] if header == 2 and document.head[1] else None
    table = Table.under(document, header)
    at = _positions(table)
    table, t_min = log.dated(table, at["time"])
    unit = table.glucose_unit(at["historic"])
    log.add_glucose(t_min, table.numbers(at["historic"], LOW_AND_HIGH), unit)
    log.add_glucose(t_min, table.numbers(at["strip"], LOW_AND_HIGH), unit, meter=True)
    log.note(
        "Scans left out, as they lie between the readings: {}.", table.filled(at["scan"]).sum()
    )

    def amounts(values: Floats, *flags: str) -> Floats:
        flagged = np.any([table.numbers(at[f], {ANY_TEXT: 1}) > 0 for f in flags], axis=0)
        return log.once(t_min, np.where(np.isnan(values) & flagged, UNKNOWN, values))

    rapid_u = table.numbers(at["rapid"])
    # The dose calculator's three parts count only where no total stands beside them.
    parts_u = np.nansum([table.numbers(at[p]) for p in ("meal", "correction", "change")], axis=0)
    rapid_u = np.where(np.isnan(rapid_u) & (parts_u > 0), parts_u, rapid_u)
    log.add_boluses(t_min, amounts(rapid_u, "rapid_flag"), table)
    log.add_long_acting(t_min, amounts(table.numbers(at["long"]), "long_flag"), table)
    carbs_g = table.numbers(at["carbs"])
    served_g = table.numbers(at["servings"]) * table.numbers("grams of carbs per serving")
    carbs_g = np.where(np.isnan(carbs_g), served_g, carbs_g)
    log.add_carbs(t_min, amounts(carbs_g, "food_flag", "servings"), table)
