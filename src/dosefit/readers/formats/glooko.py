"""Glooko's zip. File names stay English and columns keep their places in every language.

0.1 and 111.1 mmol/L stand for Low and High. Omnipod 5's automated basal is not exported, so time
without a basal row is unknown, unless the day's total shows that nothing is missing.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.arrays import Floats
from dosefit.readers import basal
from dosefit.readers.entries import repeats
from dosefit.readers.insulin_kinds import add_injections
from dosefit.readers.log import HIGH, LOW, LOW_AND_HIGH, Log, read_each
from dosefit.readers.merge import merged_basal, stream
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.table import Table, unit_in
from dosefit.record import Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_KIND = re.compile(r"([a-z_]+)_data(_\d+)?[^/\\]*$", re.IGNORECASE)
_CARBS = ".*(carb|kohlenhydrat|koolhydra|glucides|hidratos).*"
_EXTENDED_MIN = 2 * MIN_PER_H  # assumed: the export gives no duration
_SAME_MEAL_MIN, _MISTYPED_G = 15.0, 250.0


def recognises(document: Document) -> bool:
    title = document.head[0] if len(document.head) > 1 else ()
    return (
        len(title) > 1
        and ":" in title[0]
        and bool(re.search(r":.*\d.* - \d", title[1]))
        and bool(_kind(document))
    )


def read(documents: Sequence[Document], options: Options) -> list[Log]:
    logs = read_each("glooko", documents, options, _read)
    kinds = {document.name: _kind(document) for document in documents}
    pumps = [log for log in logs if kinds[log.name] == "bolus"]
    pump_carbs = stream(pumps, "carbs_g")
    for log in logs:
        if kinds[log.name] in ("food", "cgm_carbs", "carbs"):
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
    if named := _KIND.search(document.name):
        return named[1].lower()
    header = document.head[1]
    return "cgm" if len(header) == 3 and unit_in(header[1]) else ""


def _read(document: Document, log: Log) -> None:
    kind = _kind(document)
    log.person = document.head[0][0]
    if kind not in (
        "cgm",
        "bg",
        "basal",
        "bolus",
        "insulin",
        "manual_insulin",
        "food",
        "cgm_carbs",
        "carbs",
    ):
        return
    dotted = re.search(r"\d\.\d+\.\d", document.head[0][1]) and not log.options.date_order
    table, t_min = log.dated(Table.under(document, 1), 0, order="dmy" if dotted else None)
    table, t_min = table[~np.isnan(t_min)], t_min[~np.isnan(t_min)]
    if not len(table):
        return
    if kind in ("cgm", "bg"):
        unit, values = table.glucose_unit(1), table.numbers(1, LOW_AND_HIGH)
        mmol_l = values / unit.per_mmol_l
        values = np.select([(mmol_l > 0) & (mmol_l < 0.2), mmol_l > 110], [LOW, HIGH], values)
        log.add_glucose(t_min, values, unit, meter=kind == "bg")
    elif kind == "basal":
        _read_basal(table, t_min, log)
    elif kind == "bolus":
        _read_boluses(table, t_min, log)
    elif kind == "insulin":
        basal_u = table.numbers(table.column(".*basa+l.*", 3))
        log.add("daily_basal_u", t_min[basal_u >= 0], basal_u[basal_u >= 0])
    elif kind == "manual_insulin":
        dose = table.column(r".*\b(value|wert|waarde|valor|valeur|dos[ei]s?|units|u|e|eenh)", 2)
        others = [index for index in range(1, len(table.header)) if index != dose]
        labels = np.array([" ".join(row) for row in table.cells[:, others]], object)
        add_injections(log, table, t_min, table.numbers(dose), labels)
    else:
        log.add_carbs(t_min, table.numbers(_CARBS), table)


def _read_basal(table: Table, t_min: Floats, log: Log) -> None:
    duration_min, rates, delivered_u = (table.numbers(column) for column in (2, 4, 5))
    lasting = np.where(duration_min > 0, duration_min, np.nan)
    rates = np.where(np.isnan(rates), delivered_u / lasting * MIN_PER_H, rates)
    rates[table.matches(1, "(suspen|unterbr|onderbr|pause|arret).*")] = 0
    # Times and durations are both cut to whole minutes.
    log.set_basal(basal.changes(basal.segments(t_min, np.nan_to_num(lasting), rates, 2.0)))


def _read_boluses(table: Table, t_min: Floats, log: Log) -> None:
    carbs_g, dose_u, extended_u = (table.numbers(column) for column in (3, 5, 7))
    extended_u = np.minimum(np.nan_to_num(extended_u), np.nan_to_num(dose_u).clip(0))
    log.note("Extended boluses spread over an assumed 2 h: {}.", (extended_u > 0).sum())
    log.add_boluses(t_min, (dose_u - extended_u).round(6), table)
    log.add_boluses(t_min, extended_u, table, np.full(len(table), _EXTENDED_MIN))
    meals_min = np.sort(t_min[(carbs_g > 0) & (carbs_g <= _MISTYPED_G)])
    followed = meals_min.searchsorted(t_min + _SAME_MEAL_MIN) > meals_min.searchsorted(t_min)
    mistyped = (carbs_g > _MISTYPED_G) & followed & ~(dose_u > 0)
    log.note("Meals of over 250 g dropped as a smaller one corrects them: {}.", mistyped.sum())
    log.add_carbs(t_min, np.where(mistyped, np.nan, carbs_g), table)


def _reconciled(rates: Series, totals_u: Series, log: Log) -> Series:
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
