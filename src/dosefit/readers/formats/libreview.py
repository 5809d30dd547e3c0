"""Abbott LibreView and the older desktop software.

Columns keep their order in every language, but not their number, so they are counted from the
historic and the strip glucose. Only the historic glucose is the sensor's regular series. Strips are
finger-sticks. An injection without an amount makes that insulin's total unknown.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.readers.formats.declared import ExportTable, header_in
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import ANY_TEXT, evident_unit, unit_in
from dosefit.readers.tables.search import table_under
from dosefit.readers.tables.table import ABSENT, TextTable

_TIME = "(device |meter )?time(stamp)?|geratezeitstempel|horodatage.*|sello de.*|tijdst.*"
# Each column's known names, the glucose column from which it is counted, and how far.
_COLUMNS = {
    "time": (_TIME, 0, -2),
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
_SENSOR, _INJECTION, _MEAL = "0( 0+)?", "4( 0+)?", "5( 0+)?"  # record types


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
    def is_translated(row: TextRow) -> bool:
        """Or moved as well, so that the file is refused for that."""
        return bool(_glucose_columns(row)) or (
            sum(unit_in(cell) is not None for cell in row) >= 4
            and "freestyle" in " ".join(document.head[-1]).lower()
        )

    return header_in(document, ("record type", "historic glucose.*"), is_translated)


def _named(text: TextTable) -> ExportTable:
    anchors = _glucose_columns(text.header)
    found = {name: text.find(title) for name, (title, _, _) in _COLUMNS.items()}
    usual = {n: anchors[anchor] + step for n, (_, anchor, step) in _COLUMNS.items() if anchors}
    if any(found[name] not in (None, usual.get(name)) for name in ("historic", "time")):
        usual = {}
    if usual and usual["servings"] == usual["long_flag"]:  # the desktop software has none
        del usual["servings"]
    free = {name: place for name, place in usual.items() if place not in found.values()}
    places = {name: free.get(name, ABSENT) if i is None else i for name, i in found.items()}
    typed = text.find("record type")
    places["type"] = places["time"] + 1 if typed is None else typed
    table = ExportTable(text.name, text.header, text.columns, text.row_numbers, places)
    first = max(table[:100].texts("time"), key=len, default="0:0")
    in_english = places["historic"] >= 0 and typed is not None
    if not in_english and not (usual and re.search(r"\d\D+\d|\d{5}", first) and _fits(table)):
        message = f"{table.name}: columns were moved or added, and their names are not in English."
        raise InputError("missing_column", f"{message} Give the export as it was downloaded.")
    return table


def _fits(table: ExportTable) -> bool:
    """Whether insulin and food stand in the rows of their own record types."""
    sensor, insulin, food = (table.matches("type", kind) for kind in (_SENSOR, _INJECTION, _MEAL))
    has_food, has_insulin = table.filled(*_FOOD), table.filled(*_INSULIN)
    swapped = (insulin & has_food & ~has_insulin) | (food & has_insulin & ~has_food)
    return not (swapped | (sensor & (has_food | has_insulin))).any()


def _read(document: Document, log: SourceLog) -> None:
    header = _header(document) or 0
    above = [row for row in document.head[:header] if any(row)]
    titles = [i for i, row in enumerate(above) if sum(map(bool, row)) > 2]
    if titles:  # below the title may stand the person
        title, *rest = above[titles[-1] :]
        log.written_on = next((c for c in title if re.match(r"\d+[-./]\d+[-./]\d", c)), "")
        log.person = rest[0][0] if len(rest) == 1 else None
    table, t_min = log.dated(_named(table_under(document, header)), "time")
    historic = table.numbers("historic", LOW_AND_HIGH)
    if unit_in(title_text := table.title("historic")) or not _is_unit(title_text):
        unit = table.glucose_unit("historic")
    else:
        unit = evident_unit(np.append(historic, table.numbers("strip", LOW_AND_HIGH)))
    log.add_glucose(t_min, historic, unit)
    log.add_glucose(t_min, table.numbers("strip", LOW_AND_HIGH), unit, meter=True)
    add_notes(log, table, t_min, "notes", dosed=table.filled(*_INSULIN))
    add_ketones(log, table, t_min, "ketones")
    log.note("Scans left out, as they lie between the readings: {}.", table.filled("scan").sum())

    def amounts(values: Floats, *flags: str) -> Floats:
        flagged = np.any([table.numbers(f, {ANY_TEXT: 1}) > 0 for f in flags], axis=0)
        return log.once(t_min, np.where(np.isnan(values) & flagged, UNKNOWN, values))

    rapid_u = table.numbers("rapid")
    # The dose calculator's three parts count only where no total stands beside them.
    parts_u = np.nansum([table.numbers(p) for p in ("meal", "correction", "change")], axis=0)
    rapid_u = np.where(np.isnan(rapid_u) & (parts_u > 0), parts_u, rapid_u)
    log.add_boluses(t_min, amounts(rapid_u, "rapid_flag"), table)
    log.add_long_acting(t_min, amounts(table.numbers("long"), "long_flag"), table)
    emptied = table.matches("type", _INJECTION) & ~table.filled(*_INSULIN)
    log.note("Injections with no readable amount: {}.", emptied.sum())
    log.add_unsized(t_min[emptied])
    carbs_g = table.numbers("carbs")
    carbs_g[table.matches("type", _MEAL) & ~table.filled(*_FOOD)] = UNKNOWN
    served_g = table.numbers("servings") * table.numbers("grams of carbs per serving")
    carbs_g = np.where(np.isnan(carbs_g), served_g, carbs_g)
    log.add_carbs(t_min, amounts(carbs_g, "food_flag", "servings"), table)
