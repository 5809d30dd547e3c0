"""Glooko's zip. File names stay English and columns keep their places in every language.

0.1 and 111.1 mmol/L stand for Low and High. Omnipod 5's automated basal is not exported, so time
without a basal row is unknown, unless the day's total shows that nothing is missing.

Extended boluses have no duration, and 2 h is assumed. A meal in both the food and the bolus file
counts once. A closed loop is known by the device's name, even if it ran in manual mode.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.formats.declared import ExportTable, Heading, named, only_timed, read_entries
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.entries import repeats
from dosefit.readers.logs.insulin_kinds import add_injections
from dosefit.readers.logs.log import HIGH, LOW, LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.merge import merged_basal, stream
from dosefit.readers.logs.remarks import add_notes, departures
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import Texts, unit_in
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import ABSENT
from dosefit.record import Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_KIND = re.compile(r"([a-z_]+)_data(_\d+)?[^/\\]*$", re.IGNORECASE)
_CARBS = "(carbs?$|carbs? input|kohlenhydrataufnahme|invoer koolhydraat).*"
_TIME = Heading("time ?stamp|zeitstempel|tijdstempel|marca de tiempo", 0)
_DELIVERED = "(insulin delivered|abgegebenes insulin|toegediende insuline|insulina administrada).*"
_SERIAL = r".*\bser[iy].*"  # its place shows whether a column was added
_READING = {"value": Heading(r".*\b(mg ?dl|mmol ?l)", 1, "glucose")}
_FOOD = {"carbs": Heading(".*(carb|kohlenhydrat|koolhydra|glucides|hidratos).*")}
_FOOD_FILES = ("food", "cgm_carbs", "carbs")
_DOSE = r".*\b(value|wert|waarde|valor|valeur|dos[ei]s?|units|u|e|eenh)"
_COLUMNS: dict[str, dict[str, Heading]] = {
    "cgm": _READING,
    "bg": _READING,
    "basal": {
        "type": Heading("(insulin ?)?type?", 1),
        "minutes": Heading(r".*\bminut.*", 2, "the duration of each basal rate"),
        "rate": Heading("rate.*|hoeveelheid", 4, "the basal rate"),
        "delivered": Heading(_DELIVERED, 5),
        "serial": Heading(_SERIAL, 6),
    },
    "bolus": {
        "carbs": Heading(_CARBS, 3, "the carbs"),
        "delivered": Heading(_DELIVERED, 5, "the insulin delivered"),
        "extended": Heading("(extended|verzogerte) .*", 7),
        "serial": Heading(_SERIAL, 8),
    },
    "insulin": {"basal": Heading(".*basa+l.*", 3)},
    "manual_insulin": {"dose": Heading(_DOSE, 2, "the dose of each injection")},
    "notes": {},
    "medication": {},
    **dict.fromkeys(_FOOD_FILES, _FOOD),
}
_STAMP = re.compile(r"\d.*\d:\d\d|^\d{5}[.,]\d+$")
_EXTENDED_MIN = 2 * MIN_PER_H  # assumed: the export gives no duration
_SAME_MEAL_MIN, _MISTYPED_G = 15.0, 250.0


def recognises(document: Document) -> bool:
    if _title(document):
        return bool(_kind(document))
    found = _KIND.search(document.name)
    return bool(found and found[2]) and header_row(document, _TIME.title, "seri.*n.*") is not None


def _title(document: Document) -> TextRow:
    """The cells of the row with the person's name and the range of dates, in that order."""
    for row in document.head[:5]:
        cells = sorted((c for c in row if ":" in c), key=lambda c: bool(re.search(r"\d - \d", c)))
        if len(cells) == 2 and re.search(r":.*\d.* - \d", cells[1]):
            return tuple(cells)
    return ()


def _header(document: Document) -> int:
    titled = header_row(document, _TIME.title)
    dated = (i - 1 for i, row in enumerate(document.head) if i and any(map(_STAMP.search, row)))
    return next(dated, len(document.head) - 1) if titled is None else titled


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    logs = read_each("glooko", documents, options, _read)
    kinds = {document.name: _kind(document) for document in documents}
    pumps = [log for log in logs if kinds[log.name] == "bolus"]
    pump_carbs = stream(pumps, "carbs_g")
    for log in logs:
        if kinds[log.name] in _FOOD_FILES:
            meals = stream([log], "carbs_g")
            again = repeats(meals, pump_carbs, _SAME_MEAL_MIN)
            log.note("Meals that are also beside a bolus, counted once: {}.", again.sum())
            log.streams["carbs_g"] = [meals[~again]]
    totals = stream(logs, "daily_basal_u")
    rates = merged_basal(logs)
    if len(rates):
        for log in logs:
            log.basal_u_per_h = Series()
        logs[0].set_basal(_reconciled(rates, totals, logs[0]))
    elif totals.values.any() or (
        len(stream(pumps, "bolus_u")) and not len(stream(logs, "long_acting_u"))
    ):
        fullest = max(logs, key=lambda log: log.count("glucose_mmol_l"))
        fullest.set_unknown_basal("the export has no basal rows, as with Omnipod 5 in auto mode")
    return logs


def _kind(document: Document) -> str:
    if found := _KIND.search(document.name):
        kind = found[1].lower()  # perhaps behind a prefix that the person added
        return max((k for k in _COLUMNS if f"_{kind}".endswith(f"_{k}")), key=len, default=kind)
    header = document.head[_header(document)]
    return "cgm" if len(header) == 3 and unit_in(header[1]) else ""


def _read(document: Document, log: SourceLog) -> None:
    kind = _kind(document)
    title = _title(document)
    log.person = title[0].partition(":")[2].strip() if title else None
    if kind not in _COLUMNS:
        return
    table = named(table_under(document, _header(document)), {"time": _TIME, **_COLUMNS[kind]}, log)
    if table.find("time") is None and len(table):
        stamped = (index for index, cell in enumerate(table.row(0)) if _STAMP.search(cell))
        table = replace(table, places={**table.places, "time": next(stamped, ABSENT)})
    dotted = re.match(r"\d\d?\.\d+\.\d", "".join(table[:1].texts("time")))
    order = "dmy" if dotted else None
    table, t_min = only_timed(*read_entries(table, log, "time", order=order), log)
    if not len(table):
        return
    if kind in ("notes", "medication"):
        texts, days = _other_cells(table), t_min // MIN_PER_DAY
        kept = departures(texts, days, np.arange(days.min(), days.max() + 1)) | (kind == "notes")
        log.add_remarks(t_min[kept], texts[kept])
        return
    add_notes(log, table, t_min)
    if kind in ("cgm", "basal", "bolus", "insulin"):  # the last column names the device
        device = table.find(_SERIAL) or len(table.header) - 1
        looping = table.each(device, schedules.names_a_loop, bool)
        log.add_automatic_doses(t_min[looping | table.matches(1, "autom.*")])
    if kind in ("cgm", "bg"):
        unit, values = table.glucose_unit("value"), table.numbers("value", LOW_AND_HIGH)
        mmol_l = values / unit.per_mmol_l
        values = np.select([(mmol_l > 0) & (mmol_l < 0.2), mmol_l > 110], [LOW, HIGH], values)
        log.add_glucose(t_min, values, unit, meter=kind == "bg")
    elif kind == "basal":
        _read_basal(table, t_min, log)
    elif kind == "bolus":
        _read_boluses(table, t_min, log)
    elif kind == "insulin":
        basal_u = table.numbers("basal")
        log.add("daily_basal_u", t_min[basal_u >= 0], basal_u[basal_u >= 0])
    elif kind == "manual_insulin":
        dose_u = np.nan_to_num(table.numbers("dose"), nan=UNKNOWN)
        add_injections(log, table, t_min, dose_u, _other_cells(table))
    else:
        log.add_carbs(t_min, table.numbers("carbs"), table)


def _other_cells(table: ExportTable) -> Texts:
    others = table.only([i for i in range(len(table.header)) if i not in table.places.values()])
    return np.array([" ".join(others.row(row)) for row in range(len(table))], object)


def _read_basal(table: ExportTable, t_min: Floats, log: SourceLog) -> None:
    duration_min, rates, delivered_u = map(table.numbers, ("minutes", "rate", "delivered"))
    rates[np.isnan(duration_min)] = np.nan
    lasting = np.where(duration_min > 0, duration_min, np.nan)
    rates = np.where(np.isnan(rates), delivered_u / lasting * MIN_PER_H, rates)
    rates[table.matches("type", "(suspen|unterbr|onderbr|pause|arret).*")] = 0
    # Times and durations are both cut to whole minutes.
    log.set_basal(basal.changes(basal.segments(t_min, np.nan_to_num(lasting), rates, 2.0)))


def _read_boluses(table: ExportTable, t_min: Floats, log: SourceLog) -> None:
    carbs_g, dose_u, extended_u = map(table.numbers, ("carbs", "delivered", "extended"))
    extended_u = np.minimum(np.nan_to_num(extended_u), np.nan_to_num(dose_u).clip(0))
    log.note("Extended boluses spread over an assumed 2 h: {}.", (extended_u > 0).sum())
    # Meals without a bolus have this cell empty on some pumps, and 0 on others.
    unsized = np.isnan(dose_u) & ~((carbs_g > 0) & ~(dose_u == 0).any())
    uncovered = np.isnan(dose_u) & ~unsized
    log.note("Meals in the bolus file with no insulin beside them: {}.", uncovered.sum())
    log.add_boluses(t_min, np.where(unsized, UNKNOWN, dose_u - extended_u).round(6), table)
    log.add_boluses(t_min, extended_u, table, np.full(len(table), _EXTENDED_MIN))
    meals_min = np.sort(t_min[(carbs_g > 0) & (carbs_g <= _MISTYPED_G)])
    followed = meals_min.searchsorted(t_min + _SAME_MEAL_MIN) > meals_min.searchsorted(t_min)
    mistyped = (carbs_g > _MISTYPED_G) & followed & ~(dose_u > 0)
    log.note("Meals of over 250 g dropped as a smaller one corrects them: {}.", mistyped.sum())
    log.add_carbs(t_min, np.where(mistyped, np.nan, carbs_g), table)


def _reconciled(rates: Series, totals_u: Series, log: SourceLog) -> Series:
    """Holes are zero on a day whose rows add up to its total."""
    days = log.clock.wall_min(totals_u.t_min) // MIN_PER_DAY
    days, last = np.unique(days[::-1], return_index=True)
    if not len(days):
        return rates
    edges_min = log.clock.from_wall(np.column_stack([days, days + 1]).ravel() * MIN_PER_DAY)
    filled = basal.overlay(Series(edges_min[:1], np.zeros(1)), rates)
    ours_u, theirs_u = grid.basal_u(filled, edges_min)[::2], totals_u.values[::-1][last]
    agree = np.abs(ours_u - theirs_u) <= 0.1 + 0.03 * theirs_u
    log.note("Days on which basal adds up to the export's own total: {}.", agree.sum())
    log.note(
        "Days on which basal does not add up to the export's own total: {}. Time without a row is "
        "unknown (Omnipod 5 does not export automated basal).",
        (~agree).sum(),
    )
    # Outside the log's own span, a total may be that of a part day.
    start_min, end_min = edges_min.reshape(-1, 2)[agree].clip(*rates.t_min[[0, -1]]).T
    return basal.overlay(basal.segments(start_min, end_min - start_min, 0 * start_min), rates)
