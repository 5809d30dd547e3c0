"""Abbott LibreView and the older desktop software.

Columns keep their order in every language, but not their number, so they are counted from the
historic and the strip glucose. Only the historic glucose is the sensor's regular series.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import ANY_TEXT, evident_unit, unit_in
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import TextTable

# Each column's known names, the glucose column from which it is counted, and how far.
_COLUMNS = {
    "time": (
        "(device |meter )?time(stamp)?|geratezeitstempel|horodatage.*|sello de.*|tijdst.*",
        0,
        -2,
    ),
    "historic": ("(histori.* gl|glukosewert verlauf).*", 0, 0),
    "scan": ("scan glucose.*", 0, 1),
    "rapid_flag": ("non numeric rapid.*", 0, 2),
    "rapid": ("rapid acting insulin.*", 0, 3),
    "food_flag": ("non numeric food", 0, 4),
    "carbs": ("carbohydrates grams", 0, 5),
    "servings": ("carbohydrates servings", 0, 6),
    "long_flag": ("non numeric long.*", 2, -3),
    "long": ("long acting insulin.*", 2, -2),
    "notes": (NOTES, 2, -1),
    "ketones": ("ketone.*", 2, 1),
    "strip": ("strip glucose.*", 2, 0),
    "meal": ("meal insulin.*", 2, 2),
    "correction": ("correction insulin.*", 2, 3),
    "change": ("user change insulin.*", 2, 4),
}
_INSULIN = ("rapid_flag", "rapid", "long_flag", "long", "meal", "correction", "change")
_FOOD = ("food_flag", "carbs", "servings")
_SENSOR, _INJECTION, _MEAL = 0, 4, 5  # record types


def recognises(document: Document) -> bool:
    return _header(document) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("libreview", documents, options, _read)


def _glucose_columns(row: TextRow) -> list[int]:
    """The historic, scan and strip columns, if this row is a header."""
    found = [index for index, cell in enumerate(row) if unit_in(cell) or _is_unit(cell)]
    fits = len(found) >= 4 and 2 <= found[0] == found[1] - 1 and 9 <= found[2] - found[0] <= 13
    return found[:3] if fits and found[3] == found[2] + 1 else []


def _is_unit(title: str) -> bool:
    """Whether the title ends as a glucose unit does, in a script whose words are not known."""
    return re.search(r"[^\x00-\u024f]\S* ?/ ?\S+$", title[-40:]) is not None


def _header(document: Document) -> int | None:
    named = header_row(document, "record type", "historic glucose.*")
    rows = list(enumerate(document.head))
    translated = (index for index, row in rows if _glucose_columns(row))
    freestyle = "freestyle" in " ".join(document.head[-1]).lower() if rows else False
    moved = (i for i, row in rows if freestyle and sum(unit_in(c) is not None for c in row) >= 4)
    return next(translated, next(moved, None)) if named is None else named


def _positions(table: TextTable) -> dict[str, int]:
    anchors = _glucose_columns(table.header)
    usual = {
        n: anchors[anchor] + step if anchors else -1 for n, (_, anchor, step) in _COLUMNS.items()
    }
    if usual["servings"] == usual["long_flag"]:  # the desktop software has none
        usual["servings"] = -1
    found = {name: table.find(pattern) for name, (pattern, _, _) in _COLUMNS.items()}
    in_place = (
        anchors
        and found["historic"] in (None, anchors[0])
        and found["time"] in (None, usual["time"])
    )
    at = {
        n: (usual[n] if in_place and usual[n] not in found.values() else -1) if i is None else i
        for n, i in found.items()
    }
    first = max(table[:100].texts(at["time"]), key=len, default="0:0")
    named = at["historic"] >= 0 and table.find("record type") is not None
    if not named and not (in_place and re.search(r"\d\D+\d|\d{5}", first) and _fits(table, at)):
        message = f"{table.name}: columns were moved or added, and their names are not in English."
        raise InputError("missing_column", f"{message} Give the export as it was downloaded.")
    return at


def _fits(table: TextTable, at: dict[str, int]) -> bool:
    """Whether insulin and food stand in the rows of their own record types."""
    sensor, insulin, food = (_of_type(table, at, kind) for kind in (_SENSOR, _INJECTION, _MEAL))
    has_food, has_insulin = (_any_filled(table, at, names) for names in (_FOOD, _INSULIN))
    swapped = (insulin & has_food & ~has_insulin) | (food & has_insulin & ~has_food)
    return not (swapped | (sensor & (has_food | has_insulin))).any()


def _of_type(table: TextTable, at: dict[str, int], record_type: int) -> Bools:
    column = table.find("record type")
    return table.matches(at["time"] + 1 if column is None else column, f"{record_type}( 0+)?")


def _any_filled(table: TextTable, at: dict[str, int], names: Sequence[str]) -> Bools:
    return np.logical_or.reduce([table.filled(at[name]) for name in names])


def _read(document: Document, log: SourceLog) -> None:
    header = _header(document) or 0
    above = [row for row in document.head[:header] if any(row)]
    titles = [i for i, row in enumerate(above) if sum(map(bool, row)) > 2]
    if titles:  # below the title may stand the person
        title, *rest = above[titles[-1] :]
        log.written_on = next((c for c in title if re.match(r"\d+[-./]\d+[-./]\d", c)), "")
        log.person = rest[0][0] if len(rest) == 1 else None
    table = table_under(document, header)
    at = _positions(table)
    table, t_min = log.dated(table, at["time"])
    historic = table.numbers(at["historic"], LOW_AND_HIGH)
    if unit_in(title_text := table.title(at["historic"])) or not _is_unit(title_text):
        unit = table.glucose_unit(at["historic"])
    else:
        unit = evident_unit(np.append(historic, table.numbers(at["strip"], LOW_AND_HIGH)))
    log.add_glucose(t_min, historic, unit)
    log.add_glucose(t_min, table.numbers(at["strip"], LOW_AND_HIGH), unit, meter=True)
    add_notes(log, table, t_min, at["notes"], dosed=_any_filled(table, at, _INSULIN))
    add_ketones(log, table, t_min, at["ketones"])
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
    emptied = _of_type(table, at, _INJECTION) & ~_any_filled(table, at, _INSULIN)
    log.note("Injections with no readable amount: {}.", emptied.sum())
    log.add_unsized(t_min[emptied])
    carbs_g = table.numbers(at["carbs"])
    carbs_g[_of_type(table, at, _MEAL) & ~_any_filled(table, at, _FOOD)] = UNKNOWN
    served_g = table.numbers(at["servings"]) * table.numbers("grams of carbs per serving")
    carbs_g = np.where(np.isnan(carbs_g), served_g, carbs_g)
    log.add_carbs(t_min, amounts(carbs_g, "food_flag", "servings"), table)
